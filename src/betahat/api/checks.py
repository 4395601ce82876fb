"""The methods of `Fit` that look for trouble: in single rows, among the predictors, and in the model's form."""

from __future__ import annotations

from betahat.diagnostics import influence
from betahat.errors import BetahatError
from betahat.estimation.model import Model
from betahat.table import Table


def rows(fit: Model, dfbetas: bool = False) -> Table:
    """Each row's fitted value, residuals, leverage and Cook's distance. This reads the data again.

    `row` is the row's number in the source, counted from 1, so rows that were dropped leave gaps. With `dfbetas`,
    further columns say by how many standard errors the row moves each coefficient.

    >>> rows = bh.fit("log(price) ~ log(area) + age", bh.example("houses")).rows()
    >>> rows.columns
    ('row', 'fitted', 'residual', 'standardized', 'studentized', 'leverage', 'cooks_distance')
    >>> rows.take(abs(rows["studentized"]) > 6)["row"]
    array([ 182, 1499, 1554])
    """
    if not isinstance(dfbetas, bool):
        raise BetahatError(f"dfbetas must be True or False, not {dfbetas!r:.40}.")
    return influence.RowTables(fit, dfbetas).whole()


def press(fit: Model) -> float:
    """The sum of squared errors in predicting each row from the others; NaN if a row has leverage 1.

    >>> fit = bh.fit("log(price) ~ log(area) + age", bh.example("houses"))
    >>> fit.sse < fit.press
    True
    """
    return influence.press(fit).value


def predicted_r_squared(fit: Model) -> float:
    """1 - PRESS/SST: the share of variation explained in rows that the fit has not seen.

    >>> fit = bh.fit("log(price) ~ log(area) + age", bh.example("houses"))
    >>> fit.predicted_r_squared < fit.r_squared
    True
    """
    return influence.press(fit).r_squared(fit.estimate)
