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
    "api.examples": ("example",),
    "api.fit": ("Fit", "fit"),
    "api.loading": ("load",),
    "api.selection": ("Selection", "select", "submodels"),
    "errors": ("BetahatError", "DataError", "FormulaError", "LimitError", "ModelError"),
    "inference.findings": ("Findings",),
    "render.equations": ("Equations",),
    "selection.noise": ("NoiseCheck",),
    "table": ("Table",),
}

if TYPE_CHECKING:
    from betahat.api.examples import example
    from betahat.api.fit import Fit, fit
    from betahat.api.loading import load
    from betahat.api.selection import Selection, select, submodels
    from betahat.errors import BetahatError, DataError, FormulaError, LimitError, ModelError
    from betahat.inference.findings import Findings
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
    "BetahatError",
    "DataError",
    "Equations",
    "Findings",
    "Fit",
    "FormulaError",
    "LimitError",
    "ModelError",
    "NoiseCheck",
    "Selection",
    "Table",
    "__version__",
    "example",
    "fit",
    "load",
    "select",
    "submodels",
]
