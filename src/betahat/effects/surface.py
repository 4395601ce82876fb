"""Response surfaces: the mean over two predictors, and the joint stationary point of several."""

from __future__ import annotations

from contextlib import suppress
from dataclasses import dataclass
from typing import Any, NamedTuple

import numpy as np

from betahat.arrays import Floats
from betahat.effects.grid import Points, ReferenceGrid, picked, point_count
from betahat.effects.nesting import estimable_rows
from betahat.effects.notes import Stationary
from betahat.effects.own_unit import median_columns
from betahat.effects.quantities import Quantities, not_estimable, response_name
from betahat.effects.slopes import SlopeScale, scales
from betahat.effects.vertex import ScaleAxis, height_notes, require_open
from betahat.errors import ModelError, listing
from betahat.estimation.estimate import Estimate
from betahat.estimation.model import Model
from betahat.formula.syntax import canonical
from betahat.inference.response import response_scale
from betahat.inference.statistics import with_intervals
from betahat.note import Note, worded
from betahat.table import Table


class StationaryPoint(NamedTuple):
    place: Floats
    lower: Floats
    upper: Floats
    fitted_kind: str
    """Of the fitted surface: "maximum", "minimum" or "saddle", of the response in its own unit."""
    ridge: dict[str, float]
    """If the kind is in doubt: the direction with the least clear curvature, in half-ranges of each predictor."""
    inside: bool
    height: Quantities

    @property
    def kind(self) -> str:
        return "ridge" if self.ridge else self.fitted_kind


def _second_order(grid: ReferenceGrid, keys: list[str]) -> list[SlopeScale]:
    """For each input, the scale on which the mean is of the second degree in them all together."""
    found = [next((one for one in scales(grid, key) if one.degree <= 2), None) for key in keys]
    chosen = [one for one in found if one]
    products = (nodes for one in chosen for nodes in one.products)
    degree = max((sum(one.degree_of(node) for node in nodes for one in chosen) for nodes in products), default=0)
    flat = [one for one in chosen if one.degree < 2 and not set(grid.partners(one.name.key)) & set(keys)]
    if len(chosen) < len(keys) or degree != 2 or flat:
        names = [canonical(grid.inputs[key].name) for key in keys]
        terms = f"({' + '.join(names)})^2 + {' + '.join(f'I({name}^2)' for name in names)}"
        raise ModelError(f"A stationary point needs a surface of the second degree in {listing(keys)}, as in {terms}.")
    return chosen


def stationary_point(grid: ReferenceGrid, keys: list[str], point: Points, level: float) -> StationaryPoint:
    """With the gradient g + Hu, it is u = -H⁻¹g. By the delta method, its error is -H⁻¹ times the gradient's there."""
    estimate, axes = grid.estimate, [ScaleAxis.of(scale) for scale in _second_order(grid, keys)]
    steps = np.vstack([np.zeros(len(keys)), np.eye(len(keys))])
    points = picked(point, [0] * len(steps))
    points |= {key: axis.place(steps[:, j]).tolist() for j, (key, axis) in enumerate(zip(keys, axes, strict=True))}
    rows = np.array([axis.half * estimable_rows(grid, points, axis.scale.node)[0] for axis in axes])
    gradient, bends = rows[:, 0], rows[:, 1:] - rows[:, :1]
    hessian = Quantities.of(estimate, bends.reshape(-1, rows.shape[2])).values.reshape(len(keys), -1)
    slopes = Quantities.of(estimate, gradient).values
    if np.isnan(hessian).any() or np.isnan(slopes).any():
        raise not_estimable(estimate, f"The stationary point in {listing(keys)}")
    curvatures, directions = np.linalg.eigh(hessian)
    margins = Quantities.of(estimate, np.einsum("ia,ja,ijk->ak", directions, directions, bends)).margins(level)
    singular = np.abs(curvatures) <= 1e-10 * np.abs(curvatures).max()
    clear = (np.abs(curvatures) > margins) & ~singular
    inverse = np.full(hessian.shape, np.nan) if singular.any() else directions / curvatures @ directions.T
    u = -inverse @ slopes
    margin = Quantities.of(estimate, inverse @ (gradient + np.einsum("j,ijk->ik", u, bends))).margins(level)
    ends = [axis.place(np.array([r, r - m, r + m])) for axis, r, m in zip(axes, u, margin, strict=True)]
    place, lower, upper = np.transpose(ends)
    place[[not axis.reaches(r) for axis, r in zip(axes, u, strict=True)]] = np.nan
    if not clear.all():
        lower[:], upper[:] = -np.inf, np.inf
    scale = response_scale(estimate)
    signs = np.sign(curvatures) * (-1 if scale and not scale.rising else 1)
    kind = "saddle" if np.ptp(signs) else "minimum" if signs[0] > 0 else "maximum"
    least = directions[:, np.argmin(np.where(clear, np.inf, np.abs(curvatures)))]
    least = least * np.sign(least[np.abs(least).argmax()])
    ridge = {} if clear.all() or len(set(signs[clear])) > 1 else dict(zip(keys, least.tolist(), strict=True))
    row = np.full((1, rows.shape[2]), np.nan)
    if np.isfinite(place).all():
        with suppress(ModelError):
            row = estimable_rows(grid, {**point, **{key: [x] for key, x in zip(keys, place.tolist(), strict=True)}})[0]
    inside = bool((np.abs(u) <= 2).all()) and not grid.row_means.is_beyond_rows(row)
    return StationaryPoint(place, lower, upper, kind, ridge, inside, grid.means(row))


def stationary_table(grid: ReferenceGrid, keys: list[str], by: Any, at: Any, level: float) -> Table:
    estimate, points = grid.estimate, grid.points(by, at)
    require_open(keys, points)
    found = [stationary_point(grid, keys, picked(points, [i]), level) for i in range(point_count(points))]
    heights = [one.height.columns("height", level, tested=False) for one in found]
    height = {key: np.repeat([one[key][0] for one in heights], len(keys)) for key in ("height", "lower", "upper")}
    lower, upper = np.concatenate([one.lower for one in found]), np.concatenate([one.upper for one in found])
    for limit in ("lower", "upper"):  # the delta method needs the place to be well known
        height[limit][~np.isfinite(upper - lower)] = np.nan
    columns: dict[str, Any] = {
        "predictor": keys * len(found),
        "vertex": np.concatenate([one.place for one in found]),
        "lower": lower,
        "upper": upper,
        "bounded": np.isfinite(upper - lower),
        "kind": [one.kind for one in found for _ in keys],
        "position": [f"{'within' if one.inside else 'outside'} the data" for one in found for _ in keys],
        "height": height["height"],
        "height_lower": height["lower"],
        "height_upper": height["upper"],
    }
    if scale := response_scale(estimate):
        columns |= median_columns(scale, height, "height")
    notes: list[Note] = [
        Stationary(grid.label(points, i), one.fitted_kind, tuple(one.ridge.items()), bool(np.isfinite(one.lower).all()))
        for i, one in enumerate(found[:8])
    ]
    notes += height_notes(grid, keys, points)
    groups = {key: [value for value in values for _ in keys] for key, values in points.items()}
    title = with_intervals(f"Stationary point of {response_name(estimate)} in {listing(keys)}", estimate, level)
    return Table(grid.columns(groups, columns) | columns, title, [*notes, *grid.beyond(points)])


@dataclass(frozen=True, eq=False)
class Surface:
    predictors: tuple[str, str]
    x: Floats
    y: Floats
    mean: Floats
    """On the model's scale, with a row for each y and a column for each x."""
    stationary: StationaryPoint | None
    """In these two predictors, if the surface is of the second degree in them."""
    held: str
    """A sentence on the other predictors."""


def surface(fitted: Estimate | Model, x: str, y: str, at: Any = None, level: float = 0.95, points: int = 60) -> Surface:
    """The mean over the ranges of two numbers. The others are as for a marginal mean, unless `at` gives one value."""
    grid = ReferenceGrid(fitted)
    keys, held = [grid.find(x), grid.find(y)], grid.points(at=at)
    if keys[0] == keys[1] or any(grid.inputs[key].labelled or not grid.inputs[key].span for key in keys):
        raise ModelError(f"A surface needs two different predictors that are numbers and vary, not {x} and {y}.")
    if set(keys) & set(held) or any(len(values) > 1 for values in held.values()):
        raise ModelError(f"A surface in {x} and {y} takes one value of each other predictor, and none of these two.")
    across, up = (np.linspace(*grid.estimate.spreads[key][:2], points) for key in keys)
    rows, nesting = estimable_rows(grid, grid.points(at=at, first={keys[1]: up.tolist(), keys[0]: across.tolist()}))
    found = None
    with suppress(ModelError):
        found = stationary_point(grid, keys, held, level)
    notes = worded([*grid.held_for_means([*keys, *held]), *nesting])
    mean = Quantities.of(grid.estimate, rows).values.reshape(points, points)
    return Surface((keys[0], keys[1]), across, up, mean, found, " ".join(notes))
