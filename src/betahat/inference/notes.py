"""What a reader must know to take a fit's numbers rightly, in sentences."""

from __future__ import annotations

from collections.abc import Iterator

import numpy as np

from betahat.errors import listing
from betahat.estimation.estimate import Estimate

_MOST_ALIASED = 8


def fit_notes(estimate: Estimate) -> Iterator[str]:
    design = estimate.design
    plan = design.plan
    aliased = np.flatnonzero(estimate.aliased)
    for j in aliased[:_MOST_ALIASED]:
        yield f"{design.names[j]} is aliased, and has no coefficient: {_duplicated(estimate, int(j))}."
    if len(aliased) > _MOST_ALIASED:
        yield f"Also aliased: {listing(design.names[j] for j in aliased[_MOST_ALIASED:])}."
    if estimate.exact and not estimate.ssr:
        yield "The response is constant, so R², F and the tests of the slopes are 0/0, and undefined."
    elif not estimate.df_resid:
        yield "There are as many coefficients as rows, so the fit is exact, and sigma and every test are undefined."
    elif estimate.exact:
        yield (
            "The fit is exact: the residuals are no more than the rounding of the data, so sigma is 0, "
            "and the test of a coefficient of 0 is undefined."
        )
    if not estimate.centred:
        yield (
            "With no intercept, R² and F are uncentred: they measure variation about 0, not about the mean, "
            "and cannot be compared with those of a model that has one."
        )
    if plan.lags:
        yield (
            f"Lags follow {plan.time}, in steps of {design.clock}."
            if plan.time
            else "Lags follow the order of the rows. Name a time column to follow that instead."
        )
    if estimate.robust:
        yield from estimate.robust.notes


def _duplicated(estimate: Estimate, j: int) -> str:
    design = estimate.design
    others = [design.names[i] for i in np.flatnonzero(estimate.solved.basis[:j, j])]
    if others == ["Intercept"] and design.formula.intercept:
        return "it is constant, and so duplicates the Intercept"
    if others:
        return f"it is a {'multiple' if len(others) == 1 else 'combination'} of {listing(others)}"
    if not estimate.solved.factor[:, j].any():
        column = design.layout.columns[j]
        return "no row has that combination of levels" if column.cell and not column.product else "it is 0 in every row"
    return "it is a combination of earlier columns"
