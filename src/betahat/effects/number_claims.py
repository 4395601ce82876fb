"""What can be said of a numeric predictor: its slope, or else its turns or its extremes."""

from __future__ import annotations

import math
from contextlib import suppress
from dataclasses import replace

import numpy as np

from betahat.arrays import Floats
from betahat.design.transforms import transform_of
from betahat.effects.averaging import grid_rows
from betahat.effects.claims import AverageEffect, Case, Claim, Contrast, Extremes, Interval, Turns, Variation
from betahat.effects.coefficients import step_along
from betahat.effects.dependence import dependence, f_statistic
from betahat.effects.grid import Input
from betahat.effects.marginal import MOST_GROUPS, MOST_TABULATED, MarginalEffects, Told
from betahat.effects.multiplicity import scheffe
from betahat.effects.quantities import Quantities, not_estimable
from betahat.effects.shape import CurveShape, jumps, shape
from betahat.effects.slopes import SlopeScale, scales, slope_table
from betahat.effects.vertex import quadratic_scale, vertex_table
from betahat.errors import BetahatError
from betahat.table import Table, number

_MOST_TURNS = 2
_MOST_SPLINE_TURNS = 4


def number_claim(effects: MarginalEffects, key: str) -> Told | None:
    grid, straight = effects.grid, effects.straight(key)
    plain, *others = scales(grid, key)
    plain = next((scale for scale in others if scale.per_percent(1) and scale.is_only_way_in), plain)
    if straight == plain:
        return _of_slope(effects, plain)
    curve, steps = shape(plain, effects.level), jumps(grid, key)
    most = _MOST_SPLINE_TURNS if _is_spline(plain) else _MOST_TURNS
    if not plain.smooth or steps is None or len(curve.turns) > most + 2 * len(steps):
        return _of_extremes(effects, key, curve.x, curve.rows), None
    if curve.turns and not steps:
        return _of_turns(effects, plain, curve)
    grid.row_means.lacking = False
    told = _of_slope(effects, plain, curve._replace(directions=[-1, 1], doubtful_turn=None) if steps else curve, steps)
    if told is None:  # the slope of a root has no average where the data reach 0
        return _of_slope(effects, straight) if straight else (_of_extremes(effects, key, curve.x, curve.rows), None)
    claim = told[0]
    flat = claim.average.spans_zero and not (claim.along or claim.variation.clear or steps)
    wavy = plain.degree > 2 and not straight
    if flat and wavy and f_statistic(effects.estimate, dependence(grid, [key])).p < 1 - effects.level:
        return _of_extremes(effects, key, curve.x, curve.rows), None
    return told


def _is_spline(scale: SlopeScale) -> bool:
    return any(transform_of(node).spline for nodes in scale.products for node in nodes)


def cycle_claim(effects: MarginalEffects, key: str, period: float) -> Claim:
    """Waves are told over the first whole cycle in the data."""
    low, high, *_ = effects.estimate.spreads[key]
    known, first = effects.grid.inputs[key], math.ceil(low)
    whole = period >= 4 and not (low % 1 or high % 1) and (known.kind == "date" or not period % 1)
    x = np.arange(first, first + period, math.ceil(period / 400)) if whole else low + np.linspace(0, period, 241)
    cycle = f"{number(period, 5)} day{'s' * (period != 1)}" if known.kind == "date" else number(period, 5)
    x, shown = x[x <= high], replace(known, span=max(period, 31 * whole), skewed=False)
    return _of_extremes(
        effects, key, x, grid_rows(effects.grid, {key: x.tolist()}, changing=[key]), shown, cycle, whole
    )


def _of_slope(
    effects: MarginalEffects,
    scale: SlopeScale,
    curve: CurveShape | None = None,
    steps: dict[float, Floats] | None = None,
) -> tuple[AverageEffect, Table | None] | None:
    grid, key, curved = effects.grid, scale.name.key, curve is not None
    (average,) = effects.intervals(effects.effect_rows(key, scale, {}))
    lacking, variation = grid.row_means.lacking, effects.variation(key, scale, ends=True)
    if math.isnan(average.value) and (curved or not variation.ends):
        return None if curved else _of_largest_groups(effects, scale, variation)
    slopes = _along(effects, scale, curve.directions) if curve else {}
    along = tuple((Case((key,), grid.inputs[key].text(x)), slope) for x, slope in slopes.items())
    outcomes = tuple(effects.starting_at({key: [x]}) for x in slopes)
    by = [key] if curved else [other for other, _ in variation.clear]
    found = [(grid.inputs[key].text(at), effects.intervals(row[None])[0]) for at, row in sorted((steps or {}).items())]
    jumped = tuple((place, jump) for place, jump in found if not math.isnan(jump.value))
    step, turn = step_along(scale, curved), curve.doubtful_turn if curve else None
    claim = AverageEffect(
        (key,), effects.outcome, step, average, variation, along, curved, lacking, turn, jumped, outcomes
    )
    return claim, _slope_table(effects, scale, by[0]) if by else None


def _along(effects: MarginalEffects, scale: SlopeScale, directions: list[int]) -> dict[float, Interval]:
    """The slope low and high in the data, if the two clearly differ; but none in a direction not borne out."""
    key = scale.name.key
    low, high = effects.values(key)[0][key]
    values = [low, min(max(effects.grid.inputs[key].rounded(low / 2 + high / 2), low), high), high]
    rows = effects.effect_rows(key, scale, {key: values})
    slopes = effects.intervals(rows)
    kept = [i for i, one in enumerate(slopes) if one.spans_zero or np.sign(one.value) in directions]
    if len(kept) < 2:
        return {}
    (bend,) = effects.intervals(rows[kept[-1:]] - rows[kept[:1]])
    ends = (kept[0], kept[-1]) if bend.lower > 0 or bend.upper < 0 else ()
    return {values[i]: slopes[i] for i in ends}


def _of_largest_groups(
    effects: MarginalEffects, scale: SlopeScale, variation: Variation
) -> tuple[AverageEffect, None] | None:
    """Where some small groups have no slope of their own there is no average, so the largest groups are told."""
    key = scale.name.key
    factors = [other for other in effects.grid.partners(key) if effects.grid.inputs[other].discrete]
    if not factors:
        return None
    partner = effects.grid.inputs[max(factors, key=lambda other: len(effects.grid.inputs[other].values))]
    values = [partner.values[i] for i in partner.commonest(MOST_GROUPS)]
    found = effects.intervals(effects.effect_rows(key, scale, {partner.name.key: values}))
    ends = [(Case((partner.name.key,), partner.text(value)), one) for value, one in zip(values, found, strict=True)]
    if not (ends := [end for end in ends if not math.isnan(end[1].value)][:2]):
        return None
    unknown = Interval(math.nan, math.nan, math.nan)
    variation = variation._replace(ends=tuple(ends), outcomes=())
    return AverageEffect((key,), effects.outcome, step_along(scale), unknown, variation), None


def _of_turns(effects: MarginalEffects, scale: SlopeScale, curve: CurveShape) -> Told:
    grid, key = effects.grid, scale.name.key
    known, quadratic = grid.inputs[key], quadratic_scale(grid, key)
    table = vertex_table(grid, key, None, None, effects.level)
    nearest = [np.argmin(np.nan_to_num(np.abs(table["vertex"] - turn), nan=np.inf)) for turn in curve.turns]
    found = np.array([table[name][nearest] for name in ("vertex", "lower", "upper")]).T
    places, limits = [], []
    for turn, (place, lower, upper) in zip(curve.turns, found.tolist(), strict=True):
        if not quadratic:  # rounded, but not so far that the limits meet
            coarse = replace(known, span=min(known.span, 5 * (upper - lower)) or known.span) if lower < upper else known
            place, lower, upper = (
                coarse.rounded(x) if math.isfinite(x) else x for x in (place if place == place else turn, lower, upper)
            )
        places.append(known.text(place))
        limits.append(
            (known.text(lower), known.text(upper))
            if math.isfinite(upper - lower) and upper - lower > 1e-6 * known.span
            else ()
        )
    rises, variation, others = curve.directions[0] > 0, effects.variation(key), max(len(table) - len(places), 0)
    claim = Turns((key,), effects.outcome, rises, tuple(places), tuple(limits), variation, not quadratic, others)
    return claim, table if others else _slope_table(effects, scale, key)


def _of_extremes(
    effects: MarginalEffects,
    key: str,
    x: Floats,
    rows: Floats,
    shown: Input | None = None,
    cycle: str = "",
    exact: bool = False,
) -> Claim:
    """For waves and jumps: the highest mean against the lowest, with Scheffé's interval, which allows for that."""
    estimate, shown = effects.estimate, shown or effects.grid.inputs[key]
    test, heights = (
        f_statistic(estimate, dependence(effects.grid, [key])),
        Quantities.of(estimate, rows - rows[0]).values,
    )
    if not test.df or np.isnan(heights).any():
        raise not_estimable(estimate, f"The effect of {key}")
    places = (heights.argmin(), heights.argmax())[:: 1 if effects.outcome.rising else -1]
    ends = np.clip([x[i] if exact else shown.rounded(x[i]) for i in places], x[0], x[-1]).tolist()
    found = Quantities.of(estimate, np.diff(grid_rows(effects.grid, {key: ends}, changing=[key]), axis=0))
    gap = Interval.about(found.values[0], found.errors[0] * scheffe(effects.level, test.df, test.df_resid))
    pair = Contrast(*(Case((key,), shown.text(end)) for end in reversed(ends)))
    outcome = effects.outcome if cycle else effects.between({key: ends}, gap)
    return Extremes((key,), outcome, test, (pair, gap), effects.variation(key), cycle)


def _slope_table(effects: MarginalEffects, scale: SlopeScale, by: str) -> Table | None:
    points = effects.values(by)[0]
    if len(points) == 1 and len(points[by]) <= MOST_TABULATED:
        with suppress(BetahatError):
            return slope_table(scale, points, effects.level)
    return None
