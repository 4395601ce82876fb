"""Multiple linear regression, whole: from a file or a frame and a formula to the fit, and what it says.

>>> import betahat as bh
>>> fit = bh.fit("log(price) ~ age * type + log(area)", bh.example("houses"))
>>> round(fit.r_squared, 2)
0.74
"""

from betahat.api.examples import example
from betahat.api.fit import Fit, fit
from betahat.api.loading import load
from betahat.errors import BetahatError, DataError, FormulaError, LimitError, ModelError
from betahat.table import Table
from betahat.version import __version__

__all__ = [
    "BetahatError",
    "DataError",
    "Fit",
    "FormulaError",
    "LimitError",
    "ModelError",
    "Table",
    "__version__",
    "example",
    "fit",
    "load",
]
