"""What an effect plot shows: a predictor's fitted curves, one for each group, and the partial residuals about them."""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from typing import Any

import numpy as np

from betahat.arrays import Floats
from betahat.design.evaluate import Evaluator
from betahat.design.transforms import transform_of
from betahat.design.weights import weight_expression
from betahat.effects.averaging import grid_rows
from betahat.effects.grid import OTHER, Input, ReferenceGrid
from betahat.effects.means import grid_for
from betahat.effects.quantities import Quantities
from betahat.errors import ModelError, listing
from betahat.estimation.estimate import Estimate
from betahat.formula.syntax import Name, names_in, walk
from betahat.inference.distributions import t_quantile
from betahat.inference.statistics import typical_error
from betahat.plotting.curves import Curve, curve
from betahat.plotting.scatters import Scatters
from betahat.spelling import option
from betahat.table import number

MOST_GROUPS = 6


class NoEffect(ModelError):
    """The data cannot tell this predictor's effect from the others'."""


@dataclass(frozen=True, eq=False)
class Lines:
    """The lines of an effect plot: at each value of the predictor `key`, or just one if that is empty."""

    key: str
    values: Sequence[Any]
    labels: Sequence[str]
    title: str
    of_rows: Floats | None
    """Each drawn row's group; NaN if its group is not shown."""


@dataclass(frozen=True, eq=False)
class Effect:
    curve: Curve
    groups: Lines
    input: Input
    grid: ReferenceGrid
    held: Mapping[str, Sequence[Any]]
    """The values that the user gave to other predictors."""
    relative: bool
    """Whether the limits are those of a difference: from the predictor's mean, or from its first level."""
    x: Floats | None = None
    """Each drawn row's value of the predictor, or its place among the levels."""
    y: Floats | None = None
    """Its group's curve there, plus its residual. With no other predictors, that is the response itself."""


def effect(
    estimate: Estimate,
    rows: Scatters | None,
    predictor: str,
    by: str | None,
    at: Mapping[str, Any] | None,
    level: float,
    like: Lines | None = None,
) -> Effect:
    """Without `rows` there are curves only. `like` gives another model's groups, as far as this one knows them."""
    grid = grid_for(estimate, "commonest", predictor, by=by, at=at)
    key = grid.find(predictor)
    groups = like if like and like.key in grid.inputs else _groups(grid, rows, "" if by is None else grid.find(by))
    held, varied = held_at(grid, at, key, groups.key), grid.inputs[key]
    fixed = held | ({groups.key: list(groups.values)} if groups.key else {})
    if estimate.own_dummies.any() or any(one.name == key for one in grid.apart):  # no one unit stands for all
        grid.average = "equal"
    if not varied.discrete and _is_jagged(grid, key):
        along = np.unique(rows.column(key).values) if rows else np.linspace(*estimate.spreads[key][:2], 1000)
        fixed[key] = along.tolist()
    lines = curve(estimate, key, at=fixed, level=level, average=grid.average)
    if np.count_nonzero((~np.isnan(lines.mean)).any(axis=0)) < 2:
        raise NoEffect(f"The effect of {key} cannot be estimated apart from the other terms, so it cannot be drawn.")
    relative = bool(estimate.robust and (estimate.absorbed or estimate.own_dummies.any()))
    found = Effect(_relative(grid, lines, fixed, level) if relative else lines, groups, varied, grid, held, relative)
    if rows is None or groups.of_rows is None:
        return found
    x = _places(grid, rows, key, varied.values) if varied.discrete else rows.column(key).values
    places = np.arange(len(lines.x)) if varied.discrete else lines.x
    y = np.full(len(x), np.nan)
    for group, mean in enumerate(lines.mean):
        members = groups.of_rows == group
        y[members] = np.interp(x[members], places, mean) + rows.errors[members]
    return replace(found, x=x, y=y)


def held_at(grid: ReferenceGrid, at: Mapping[str, Any] | None, first: str, second: str) -> dict[str, list[Any]]:
    """One value for each predictor in `at`, in a picture in which two others vary."""
    held = grid.points(at=at)
    if first == second or first in held or second in held:
        raise ModelError(
            f"The predictor, the one in {option('by')}, and those in {option('at')} must all be different."
        )
    if any(len(values) > 1 for values in held.values()):
        raise ModelError(
            f"In a picture, {option('at')} gives one value for each predictor. For several lines, use {option('by')}."
        )
    return held


def _is_jagged(grid: ReferenceGrid, key: str) -> bool:
    """Whether the curve has jumps or seasons, which an even grid would miss."""
    calls = (node for one, keys in grid.keys.items() if key in keys for node in walk(one.expression))
    return any(transform.stepwise or transform.calendar for transform in map(transform_of, calls))


def _relative(grid: ReferenceGrid, lines: Curve, fixed: Mapping[str, Any], level: float) -> Curve:
    """The units' own effects have no robust error, but they cancel from a difference along the predictor."""
    key = lines.predictor

    def rows_at(values: Sequence[Any]) -> Floats:
        points = grid.points(at={other: fixed[other] for other in fixed if other != key}, first={key: values})
        return grid_rows(grid, points, changing=[key]).reshape(len(lines.mean), len(values), -1)

    differences = rows_at(lines.x.tolist()) - rows_at(grid.inputs[key].values[:1])
    margins = Quantities.of(grid.estimate, np.vstack(list(differences))).margins(level).reshape(lines.mean.shape)
    margins[~differences.any(axis=2)] = 0.0
    return replace(lines, lower=lines.mean - margins, upper=lines.mean + margins)


def case_margins(found: Effect, level: float) -> tuple[Floats, bool]:
    """Half the width of the prediction band, for each line; and whether it is only that of a row of mean weight."""
    estimate, lines = found.grid.estimate, found.curve
    plan = estimate.design.plan
    estimate.require_independent("A prediction band")
    if estimate.absorbed or found.relative:
        raise ModelError("A prediction band would differ for each level that has its own effect. Predict given cases.")
    if estimate.robust and (plan.weighting != "sampling" or np.ndim(estimate.coef_df)):
        raise ModelError(
            "A prediction band needs errors of equal variance, or weights that say how it varies, and this fit uses "
            f"{estimate.robust.name} standard errors."
        )
    sd: Any = typical_error(estimate)
    unknown = bool(plan.weights and plan.weighting == "precision")
    if plan.weights and unknown and lines.numeric:
        node = weight_expression(plan.weights, str) or Name(plan.weights)
        if {name.key for name in names_in(node)} == {lines.predictor}:
            (weights,) = Evaluator(lambda _: lines.x, plan.weights, {}).values(node)
            sd, unknown = estimate.sigma / np.sqrt(np.where(weights > 0, weights, np.nan)), False
    return np.hypot(lines.upper - lines.mean, t_quantile(level, estimate.df) * sd), unknown


def cases_along(found: Effect, needed: Sequence[str], extra: Mapping[str, Any]) -> dict[str, list[Any]]:
    """The cases that the lines stand for, one line after another, in the columns that another model needs."""
    grid, key, groups = found.grid, found.curve.predictor, found.groups
    points = grid.points(
        at={**found.held, **({groups.key: list(groups.values)} if groups.key else {})},
        first={key: found.curve.x.tolist()},
    )
    averaged = grid.average != "commonest" or grid.estimate.aliased.any()
    values = dict(extra)
    for name, one in grid.inputs.items():
        if not one.labelled:
            values[name] = grid.estimate.spreads[name].mean
        elif not averaged:
            values[name] = one.values[int(np.argmax(one.shares))]
    if lacking := [name for name in needed if name not in points and name not in values]:
        raise ModelError(f"The population also needs a value of {listing(lacking)}. Give it with {option('at')}.")
    return {name: [value] * len(points[key]) for name, value in values.items()} | points


def commonest(factor: Input, most: int) -> list[int]:
    """The places of the largest levels, in their order."""
    return sorted(factor.commonest(most))


def _groups(grid: ReferenceGrid, rows: Scatters | None, key: str) -> Lines:
    if not key:
        return Lines("", [None], [""], "", None if rows is None else np.zeros(len(rows.sample)))
    varied = grid.inputs[key]
    if varied.discrete:
        values = [varied.values[place] for place in commonest(varied, MOST_GROUPS)]
        title = key if len(values) == len(varied.values) else f"{key} (top {len(values)} of {len(varied.values):,})"
        return Lines(
            key, values, list(map(varied.text, values)), title, _places(grid, rows, key, values) if rows else None
        )
    if rows is None:  # the median is not in a saved model
        values = grid.spread(key)
        return Lines(key, values, list(map(varied.text, values)), key, None)
    column = rows.column(key).values
    typical = column[rows.sample.random]
    median = float(np.median(typical))
    ties_go_down = median < typical.max()
    above = np.greater if ties_go_down else np.greater_equal
    halves = [typical[~above(typical, median)], typical[above(typical, median)]]
    if not len(halves[0]):
        raise ModelError(f"{key} is {varied.text(median)} in nearly every row, so it cannot be split at its median.")
    cut = varied.text(median) if varied.kind == "date" else number(median)
    labels = [f"{sign} {cut}" for sign in ("≤>" if ties_go_down else "<≥")]
    values = [float(np.median(half)) for half in halves]
    return Lines(key, values, labels, f"{key}, split at its median", above(column, median).astype(float))


def _places(grid: ReferenceGrid, rows: Scatters, key: str, values: Sequence[Any]) -> Floats:
    """Each drawn row's place among some of a discrete input's values."""
    places = {value: place for place, value in enumerate(values)}
    if not grid.inputs[key].labelled:
        return np.array([places.get(value, np.nan) for value in rows.column(key).values.tolist()])
    factor, known = rows.predictor(key), set(grid.inputs[key].values)
    recoding = np.array([places.get(label if label in known else OTHER, np.nan) for label in factor.labels])
    result: Floats = recoding[factor.values.astype(int)]
    return result
