"""Which coefficients a picture shows, and their intervals on a common scale."""

from __future__ import annotations

from collections.abc import Sequence

import numpy as np

from betahat.arrays import Floats
from betahat.design.transforms import transform_of
from betahat.effects.findings import by_strength
from betahat.effects.grid import is_two_valued
from betahat.estimation.estimate import Estimate
from betahat.formula.syntax import names_in
from betahat.inference.distributions import t_quantile
from betahat.inference.statistics import t_values

MOST_COEFFICIENTS = 40


def estimated(estimate: Estimate) -> list[int]:
    """The columns whose coefficients users see, and the data identify."""
    return [j for j in range(len(estimate.coef))[estimate.design.shown] if not np.isnan(estimate.coef[j])]


def slopes_of(estimate: Estimate) -> list[int]:
    """The columns that mean something singly: neither the intercept, a spline's, nor the units' own dummies.

    A factor with more levels than a picture holds is taken for units, if there is anything else to draw.
    """
    design, known = estimate.design, set(estimated(estimate)).difference(np.flatnonzero(estimate.own_dummies))
    slopes, many = [], []
    for term, place in design.terms.items():
        columns = [j for j in range(place.start, place.stop) if j in known]
        if len(columns) > MOST_COEFFICIENTS and len(term.variables) == 1 and term.variables[0] in design.factors:
            many += columns
        elif not any(transform_of(one.expression).curve for one in term.variables):
            slopes += columns
    return slopes or many


def leading_predictors(estimate: Estimate) -> list[str]:
    """The strongest first, and without the factor of the units' own dummies unless there is nothing else."""
    columns, keys = estimate.design.layout.columns, by_strength(estimate)
    own = (columns[j] for j in np.flatnonzero(estimate.own_dummies) if len(columns[j].cell) == 1)
    units = {name.key for column in own for name in names_in(column.cell[0][0].expression)}
    return [key for key in keys if key not in units] or keys


def strongest(estimate: Estimate, columns: Sequence[int], most: int) -> list[int]:
    """Those with the largest t, still in their order."""
    sizes = np.nan_to_num(np.abs(t_values(estimate)[list(columns)]))
    return [columns[place] for place in np.sort(np.argsort(-sizes, kind="stable")[:most])]


def intervals(estimate: Estimate, columns: Sequence[int], level: float, scaled: bool) -> Floats:
    """The estimates, lower limits and upper limits, in three rows."""
    margins = t_quantile(level, estimate.coef_df) * estimate.std_errors
    found = np.array([estimate.coef, estimate.coef - margins, estimate.coef + margins])
    return (found * natural_steps(estimate.ordinary) if scaled else found)[:, list(columns)]


def natural_steps(estimate: Estimate) -> Floats:
    """For each column, a change that makes its coefficient comparable with the others.

    That is 1 for a factor's level, the step between a number's values if it has only two, and otherwise its standard
    deviation, also where it is crossed with a level. With absorbed factors, it is the one within their levels.
    """
    columns = estimate.centre(estimate.factor)
    sds = np.linalg.norm(columns, axis=0) * np.sqrt(estimate.n / max(estimate.n - 1, 1) / estimate.total_weight)
    layout = estimate.design.layout.columns
    for j, name in enumerate(estimate.design.names):
        if name in estimate.spreads and is_two_valued(estimate, name):
            sds[j] = estimate.spreads[name].high - estimate.spreads[name].low
    plain = {column.product: sd for column, sd in zip(layout, sds, strict=True) if not column.cell} | {(): 1.0}
    return np.array([plain.get(column.product, sd) for column, sd in zip(layout, sds, strict=True)])
