"""The methods of `Fit` that look for trouble: in single rows, among the predictors, and in the model's form."""

from __future__ import annotations

from collections.abc import Sequence
from typing import TYPE_CHECKING

from betahat.arguments import seed_number, switch
from betahat.diagnostics import influence
from betahat.table import Table

if TYPE_CHECKING:
    from betahat.api.diagnosis import Diagnosis
    from betahat.api.fit import Fit
    from betahat.render.collinearity import Collinearity


def rows(fit: Fit, dfbetas: bool = False) -> Table:
    """Each row's fitted value, residuals, leverage and Cook's distance. This reads the data again.

    `row` is the row's number in the source, counted from 1, so rows that were dropped leave gaps. With `dfbetas`,
    further columns say by how many standard errors the row moves each coefficient.

    >>> rows = bh.fit("log(price) ~ log(area) + age", bh.example("houses")).rows()
    >>> rows.columns
    ('row', 'fitted', 'residual', 'standardized', 'studentized', 'leverage', 'cooks_distance')
    >>> rows.take(abs(rows["studentized"]) > 6)["row"]
    array([ 182, 1554])
    """
    return influence.RowTables(fit._model, switch(dfbetas, "dfbetas")).whole()


def collinearity(fit: Fit) -> Collinearity:
    """Each term's variance inflation factor, generalised for terms of several columns, with advice in `notes`.

    `se_factor` is how many times as wide the overlap makes the term's intervals. The table also has `correlations`,
    `conditions` and `posterior_correlations`. No row is read.

    >>> found = bh.fit("price ~ area + bedrooms + type", bh.example("houses")).collinearity()
    >>> found.columns, found["df"]
    (('term', 'df', 'vif', 'vif_per_df', 'se_factor', 'verdict', 'overlaps'), array([1, 1, 4]))
    """
    from betahat.render.collinearity import Collinearity

    return Collinearity(fit._model.estimate)


def diagnose(fit: Fit, coordinates: Sequence[str] | None = None, seed: int = 0) -> Diagnosis:
    """Check the model against its rows, and name the remedy for each fault. This reads the data again.

    `follow()` on the result carries the advice out.

    Args:
        coordinates: Two columns that place the rows on a map; by default, those named as longitude and latitude.
        seed: For the sample that a few checks use when there are many rows.

    >>> found = bh.fit("price ~ log(area) + age", bh.example("houses")).diagnose()
    >>> found["check"][0], found["verdict"][0], found["subject"][0]
    ('response scale', 'problem', 'log(price)')
    """
    from betahat.api.diagnosis import Diagnosis
    from betahat.diagnostics.checkup import run_checks

    return Diagnosis(run_checks(fit._model, coordinates, seed_number(seed)))
