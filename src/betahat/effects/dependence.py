"""F tests, under the fit's own covariance, that the mean does not depend on a predictor or on two together."""

from __future__ import annotations

from collections.abc import Sequence
from typing import Any

import numpy as np

from betahat.arrays import Floats
from betahat.design.transforms import width
from betahat.effects.claims import FStatistic
from betahat.effects.grid import ReferenceGrid
from betahat.estimation.estimate import Estimate
from betahat.estimation.subsets import Extra, estimable_part, extra_sum_of_squares
from betahat.inference.distributions import f_p_value
from betahat.inference.f_tests import f_test

NO_TEST = FStatistic(np.nan, 0, np.nan, np.nan)


def f_statistic(estimate: Estimate, extra: Extra) -> FStatistic:
    if not extra.df:
        return NO_TEST
    f, df_resid = f_test(estimate, extra)
    return FStatistic(f, extra.df, df_resid, float(f_p_value(f, extra.df, df_resid)))


def dependence(grid: ReferenceGrid, keys: Sequence[str]) -> Extra:
    """What the terms in which all these inputs act together add to the rest.

    Where such a term has a column for every level of one of them, as g has in 0 + g and in g/x, the hypothesis is that
    its coefficients are equal across those levels, and not that they are 0.
    """
    layout = grid.design.layout
    places = sorted(set(range(len(layout.slices))).intersection(*(grid.terms_with[key] for key in keys)))
    places = [place for place in places if all(other in grid.partners_in(place, keys[0]) for other in keys[1:])]
    terms = []
    for place in places:
        first, sizes = dict(layout.columns[layout.slices[place].start].cell), []
        for one in grid.products[place]:
            skip = grid.levels[one].index(first[one]) if one in first else 0
            size = len(grid.levels[one]) - skip if one in first else width(one.expression)
            sizes.append((size, one in first and not skip and not set(grid.keys[one]).isdisjoint(keys)))
        terms.append((layout.slices[place], sizes))
    if not any(whole for _, sizes in terms for _, whole in sizes):
        return extra_sum_of_squares(grid.estimate, [j for term, _ in terms for j in range(term.start, term.stop)])
    rows = []
    for term, sizes in terms:
        contrasts: Any = np.ones((1, 1))
        for size, whole in sizes:
            contrasts = np.kron(np.diff(np.eye(size), int(whole), axis=0), contrasts)
        rows.append(np.pad(contrasts, ((0, 0), (term.start, len(layout.names) - term.stop))))
    return estimable_part(grid.estimate, np.vstack(rows))


def differences(estimate: Estimate, rows: Floats) -> Extra:
    """For the hypothesis that those of the rows that can be compared with the first all have its value."""
    _, whitened, estimable = estimate.combine(rows[1:] - rows[0])
    _, sizes, directions = np.linalg.svd(whitened[estimable], full_matrices=False)
    return Extra.of(estimate, directions[sizes > 1e-10 * sizes.max(initial=0)])
