"""Which coefficients a picture shows, and their intervals on a common scale."""

from __future__ import annotations

from collections.abc import Sequence

import numpy as np

from betahat.arrays import Floats
from betahat.effects.grid import is_two_valued
from betahat.estimation.estimate import Estimate
from betahat.inference.statistics import coefficient_table, t_values


def slopes_of(estimate: Estimate) -> list[int]:
    """The columns that have a coefficient, less the intercept."""
    return [int(j) for j in estimate.kept if j or not estimate.design.formula.intercept]


def strongest(estimate: Estimate, columns: Sequence[int], most: int) -> list[int]:
    """Those with the largest t, still in their order."""
    sizes = np.nan_to_num(np.abs(t_values(estimate)[list(columns)]))
    return [columns[place] for place in np.sort(np.argsort(-sizes, kind="stable")[:most])]


def intervals(estimate: Estimate, columns: Sequence[int], level: float, scaled: bool) -> Floats:
    """The estimates, lower limits and upper limits, in three rows."""
    table = coefficient_table(estimate, level)
    found = np.array([table[name] for name in ("estimate", "lower", "upper")])
    return (found * natural_steps(estimate) if scaled else found)[:, list(columns)]


def natural_steps(estimate: Estimate) -> Floats:
    """For each column, a change that makes its coefficient comparable with the others.

    That is 1 for a factor's level, the step between a number's values if it has only two, and otherwise its standard
    deviation, also where it is crossed with a level.
    """
    columns = estimate.centre(estimate.factor)
    sds = np.linalg.norm(columns, axis=0) * np.sqrt(estimate.n / max(estimate.n - 1, 1) / estimate.total_weight)
    layout = estimate.design.layout.columns
    for j, name in enumerate(estimate.design.names):
        if name in estimate.spreads and is_two_valued(estimate, name):
            sds[j] = estimate.spreads[name].high - estimate.spreads[name].low
    plain = {column.product: sd for column, sd in zip(layout, sds, strict=True) if not column.cell} | {(): 1.0}
    return np.array([plain.get(column.product, sd) for column, sd in zip(layout, sds, strict=True)])
