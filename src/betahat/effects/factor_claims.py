"""What can be said of a factor, a dummy, or a number that takes two values."""

from __future__ import annotations

import math
from contextlib import suppress

import numpy as np

from betahat.arrays import Floats
from betahat.effects.averaging import grid_rows
from betahat.effects.claims import AverageEffect, Case, Contrast, FactorEffect, Interval, Variation
from betahat.effects.dependence import dependence, differences, f_statistic
from betahat.effects.grid import picked
from betahat.effects.marginal import MOST_TABULATED, MarginalEffects, Told
from betahat.effects.means import mean_table
from betahat.effects.multiplicity import tukey
from betahat.effects.quantities import Quantities
from betahat.errors import BetahatError

_MOST_COMPARED = 200


def factor_claim(effects: MarginalEffects, key: str) -> Told | None:
    grid, estimate, (points, cases) = effects.grid, effects.estimate, effects.values(key)
    table = None
    if len(points) == 1 and len(cases) <= MOST_TABULATED:
        with suppress(BetahatError):  # differences can be estimable where the means are not
            table = mean_table(grid, key, None, None, effects.level)
            table = table if 2 * np.isnan(table["mean"]).sum() < len(table) else None
    grid.row_means.lacking = False
    if len(cases) == 2:
        (found,) = effects.intervals(effects.effect_rows(key, None, {}))
        of, lacking = Contrast(cases[1], cases[0]), grid.row_means.lacking
        if not math.isnan(found.value):
            variation = effects.variation(key, ends=True)
            return AverageEffect((key,), effects.between(points, found), of, found, variation, at_means=lacking), table
        if len(points) > 1:
            return None
    shares = grid.inputs[key].shares if len(points) == 1 else [estimate.spreads[one].mean for one in points]
    chosen = np.argsort(np.negative(shares), kind="stable")[:_MOST_COMPARED].tolist()
    rows = grid_rows(grid, picked(points, chosen), changing=list(points))
    extra = dependence(grid, [key]) if len(points) == 1 else differences(estimate, rows)
    within = effects.duplicates(key) if len(points) == 1 and extra.df < len(cases) - 1 else ()
    # A factor whose own term is absorbed has only its interactions left, which its partners' claims tell.
    if not extra.df or any(
        dependence(grid, [key, other]).df == extra.df for other in grid.partners(key) if effects.duplicates(key)
    ):
        return None
    test, gap = f_statistic(estimate, extra), None
    if (clear := test.p < 1 - effects.level) and not grid.row_means.lacking:
        gap = _clearest_gap(effects, rows, [cases[i] for i in chosen], len(cases))
    outcome = effects.outcome
    if gap:
        pair = [cases.index(case) for case in gap[0][::-1]]
        outcome = effects.between(picked(points, pair), gap[1])
    compared = len(chosen) == len(cases) and bool(estimate.combine(rows - rows[0]).estimable.all())
    variation = effects.variation(key) if len(points) == 1 else Variation()
    claim = FactorEffect(tuple(points), outcome, len(cases), test, clear, gap, variation, within, compared)
    return claim, table


def _clearest_gap(
    effects: MarginalEffects, rows: Floats, cases: list[Case], count: int
) -> tuple[Contrast, Interval] | None:
    """The pair with the largest t, if that is significant by Tukey's method for all `count` levels."""
    multiple = tukey(effects.level, count, effects.estimate.df)
    best, largest, left = None, multiple, np.arange(len(rows))
    while len(left) > 1:  # each set of levels that can be compared with one another
        found = Quantities.of(effects.estimate, rows[left] - rows[left[0]])
        first = left == left[0]
        usable = first | ~np.isnan(found.errors)
        values, root = np.nan_to_num(found.values[usable]), np.nan_to_num(found.vcov_root[usable])
        gaps, covariance = np.subtract.outer(values, values), root @ root.T
        errors = np.sqrt(np.maximum(np.add.outer(*[covariance.diagonal()] * 2) - 2 * covariance, 0))
        t = gaps / (errors + (1e-9 * np.ptp(values) or 1.0))  # an exact fit has no errors
        pair = np.unravel_index(t.argmax(), t.shape)
        if t[pair] > largest:
            (high, low), largest = left[usable][list(pair)], t[pair]
            df = float(np.max(Quantities.of(effects.estimate, rows[[high]] - rows[[low]]).df))
            interval = Interval.about(gaps[pair], tukey(effects.level, count, df) * errors[pair])
            best = None if interval.spans_zero else (Contrast(cases[high], cases[low]), interval)
        left = left[~(first | found.estimable)]
    return best
