"""Multiple linear regression, whole: from a file or a frame and a formula to the fit, and what it says.

>>> import betahat as bh
>>> fit = bh.fit("log(price) ~ age * type + log(area)", bh.example("houses"))
>>> round(fit.r_squared, 2)
0.74
"""

import importlib
from typing import TYPE_CHECKING

from betahat.version import __version__

# A name is imported when it is first used, so that a program pays only for what it calls.
_HOMES = {
    "api.averaging": ("Average", "average"),
    "api.comparing": ("compare", "side_by_side"),
    "api.errors": ("ErrorProcess",),
    "api.examples": ("example",),
    "api.fit": ("Fit", "fit"),
    "api.loading": ("load",),
    "api.many": ("ManyFits", "fit_many"),
    "api.population": ("Population", "population"),
    "api.posterior": ("Posterior",),
    "api.reading": ("columns", "read"),
    "api.selection": ("Selection", "select", "submodels"),
    "api.validation": ("CrossValidation", "Score"),
    "api.series": ("Autoregression", "ar"),
    "api.correlogram": ("Correlogram", "acf"),
    "api.shrinkage": ("Shrinkage", "shrink"),
    "render.collinearity": ("Collinearity",),
    "api.diagnosis": ("Diagnosis",),
    "errors": ("BetahatError", "DataError", "FormulaError", "LimitError", "ModelError"),
    "posterior.draws": ("Draws",),
    "effects.findings": ("Findings",),
    "inference.f_tests": ("FTest",),
    "posterior.region": ("Region",),
    "render.equations": ("Equations",),
    "selection.noise": ("NoiseCheck",),
    "table": ("Table",),
}

if TYPE_CHECKING:
    from betahat.api.averaging import Average, average
    from betahat.api.comparing import compare, side_by_side
    from betahat.api.correlogram import Correlogram, acf
    from betahat.api.diagnosis import Diagnosis
    from betahat.api.errors import ErrorProcess
    from betahat.api.examples import example
    from betahat.api.fit import Fit, fit
    from betahat.api.loading import load
    from betahat.api.many import ManyFits, fit_many
    from betahat.api.population import Population, population
    from betahat.api.posterior import Posterior
    from betahat.api.reading import columns, read
    from betahat.api.selection import Selection, select, submodels
    from betahat.api.series import Autoregression, ar
    from betahat.api.shrinkage import Shrinkage, shrink
    from betahat.api.validation import CrossValidation, Score
    from betahat.effects.findings import Findings
    from betahat.errors import BetahatError, DataError, FormulaError, LimitError, ModelError
    from betahat.inference.f_tests import FTest
    from betahat.posterior.draws import Draws
    from betahat.posterior.region import Region
    from betahat.render.collinearity import Collinearity
    from betahat.render.equations import Equations
    from betahat.selection.noise import NoiseCheck
    from betahat.table import Table
else:

    def __getattr__(name: str) -> object:
        for home, names in _HOMES.items():
            if name in names:
                globals()[name] = getattr(importlib.import_module(f"betahat.{home}"), name)
                return globals()[name]
        raise AttributeError(f"module 'betahat' has no attribute {name!r}")

    def __dir__() -> list[str]:
        return __all__


__all__ = [
    "Autoregression",
    "Average",
    "BetahatError",
    "Collinearity",
    "Correlogram",
    "CrossValidation",
    "DataError",
    "Diagnosis",
    "Draws",
    "Equations",
    "ErrorProcess",
    "FTest",
    "Findings",
    "Fit",
    "FormulaError",
    "LimitError",
    "ManyFits",
    "ModelError",
    "NoiseCheck",
    "Population",
    "Posterior",
    "Region",
    "Score",
    "Selection",
    "Shrinkage",
    "Table",
    "__version__",
    "acf",
    "ar",
    "average",
    "columns",
    "compare",
    "example",
    "fit",
    "fit_many",
    "load",
    "population",
    "read",
    "select",
    "shrink",
    "side_by_side",
    "submodels",
]
