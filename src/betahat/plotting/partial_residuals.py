"""What an effect plot shows: a predictor's fitted curves, one for each group, and the partial residuals about them."""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np

from betahat.arrays import Floats
from betahat.effects.grid import OTHER, Input, ReferenceGrid
from betahat.effects.means import Curve, curve
from betahat.errors import ModelError
from betahat.estimation.estimate import Estimate
from betahat.plotting.scatters import Scatters
from betahat.spelling import option
from betahat.table import number

MOST_GROUPS = 6


@dataclass(frozen=True, eq=False)
class Groups:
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
    groups: Groups
    input: Input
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
    like: Groups | None = None,
) -> Effect:
    """Without `rows` there are curves only. `like` gives another model's groups, as far as this one knows them."""
    grid = ReferenceGrid(estimate)
    key, held = grid.find(predictor), grid.points(at=at)
    groups = like if like and like.key in grid.inputs else _groups(grid, rows, "" if by is None else grid.find(by))
    if key == groups.key or key in held or groups.key in held:
        raise ModelError(
            f"The predictor, the one in {option('by')}, and those in {option('at')} must all be different."
        )
    if any(len(values) > 1 for values in held.values()):
        raise ModelError(
            f"In a picture, {option('at')} gives one value for each predictor. For several lines, use {option('by')}."
        )
    lines = curve(estimate, key, at=held | ({groups.key: list(groups.values)} if groups.key else {}), level=level)
    varied = grid.inputs[key]
    if np.count_nonzero((~np.isnan(lines.mean)).any(axis=0)) < 2:
        raise ModelError(f"The effect of {key} cannot be estimated apart from the other terms, so it cannot be drawn.")
    if rows is None or groups.of_rows is None:
        return Effect(lines, groups, varied)
    x = _places(grid, rows, key, varied.values) if varied.discrete else rows.column(key).values
    places = np.arange(len(lines.x)) if varied.discrete else lines.x
    y = np.full(len(x), np.nan)
    for group, mean in enumerate(lines.mean):
        members = groups.of_rows == group
        y[members] = np.interp(x[members], places, mean) + rows.measures.residual[members]
    return Effect(lines, groups, varied, x, y)


def commonest(factor: Input, most: int) -> list[int]:
    """The places of the largest levels, in their order."""
    return sorted(np.argsort(np.negative(factor.shares), kind="stable")[:most].tolist())


def _groups(grid: ReferenceGrid, rows: Scatters | None, key: str) -> Groups:
    if not key:
        return Groups("", [None], [""], "", None if rows is None else np.zeros(len(rows.sample)))
    varied = grid.inputs[key]
    if varied.discrete:
        values = [varied.values[place] for place in commonest(varied, MOST_GROUPS)]
        title = key if len(values) == len(varied.values) else f"{key} (top {len(values)} of {len(varied.values):,})"
        return Groups(
            key, values, list(map(varied.text, values)), title, _places(grid, rows, key, values) if rows else None
        )
    if rows is None:  # the median is not in a saved model
        values = grid.spread(key)
        return Groups(key, values, list(map(varied.text, values)), key, None)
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
    return Groups(key, values, labels, f"{key}, split at its median", above(column, median).astype(float))


def _places(grid: ReferenceGrid, rows: Scatters, key: str, values: Sequence[Any]) -> Floats:
    """Each drawn row's place among some of a discrete input's values."""
    places = {value: place for place, value in enumerate(values)}
    if not grid.inputs[key].labelled:
        return np.array([places.get(value, np.nan) for value in rows.column(key).values.tolist()])
    factor, known = rows.predictor(key), set(grid.inputs[key].values)
    recoding = np.array([places.get(label if label in known else OTHER, np.nan) for label in factor.labels])
    result: Floats = recoding[factor.values.astype(int)]
    return result
