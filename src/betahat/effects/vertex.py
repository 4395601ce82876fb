"""Where a curve turns: the vertex of a quadratic with Fieller's interval, or each turning point of another curve."""

from __future__ import annotations

from typing import Any, NamedTuple

import numpy as np

from betahat.arrays import Floats
from betahat.design.calculus import monotone_steps
from betahat.design.transforms import Monotone
from betahat.effects.grid import Points, ReferenceGrid, picked, point_count
from betahat.effects.nesting import estimable_rows
from betahat.effects.notes import ColumnMeaning, DataRange, NotEstimable, NoVertex, TurnIntervals, Unbounded
from betahat.effects.quantities import Quantities, not_estimable, response_name
from betahat.effects.slopes import SlopeScale, scales
from betahat.effects.turning import TurningPoint, turning_points
from betahat.errors import ModelError
from betahat.formula.syntax import canonical
from betahat.inference.distributions import percent, ratio
from betahat.inference.response import response_scale
from betahat.inference.statistics import with_intervals
from betahat.note import Note
from betahat.spelling import option
from betahat.table import Table


def quadratic_scale(grid: ReferenceGrid, key: str) -> SlopeScale | None:
    """The scale on which the mean is a quadratic in an input, if there is one."""
    return next((scale for scale in scales(grid, key) if scale.degree == 2), None)


class ScaleAxis(NamedTuple):
    """A scale such as x or log(x), counted from the middle of the data so that their ends are at -2 and 2."""

    scale: SlopeScale
    step: Monotone | None
    middle: float
    half: float

    @classmethod
    def of(cls, scale: SlopeScale) -> ScaleAxis:
        design, (low, high, *_) = scale.grid.design, scale.grid.estimate.spreads[scale.name.key]
        step = next(iter(monotone_steps(scale.node, design.formula.text, design.state)), None)
        left, right = (float(step.forward(end)) if step else end for end in (low, high))
        return cls(scale, step, left / 2 + right / 2, (right - left) / 4)

    def place(self, r: Any) -> Any:
        """The input's values."""
        with np.errstate(over="ignore"):
            return self.step.inverse(self.middle + r * self.half) if self.step else self.middle + r * self.half

    def reaches(self, r: Any) -> Any:
        """A root is never negative."""
        return ~(bool(self.step and self.step.only_positive) & (self.middle + r * self.half < 0))


def fieller(top: Quantities, bottom: Quantities, multiple: Any) -> tuple[Floats, Floats, Any]:
    """The roots of (a - r b)² = t² var(a - r b), and whether the ratio's interval lies between them.

    If it does not, it is all that lies outside them, or the whole line where they are NaN.
    """
    a, b, sa, sb = top.values, bottom.values, multiple * top.vcov_root, multiple * bottom.vcov_root
    vaa, vab, vbb = (np.einsum("ij,ij->i", *pair) for pair in ((sa, sa), (sa, sb), (sb, sb)))
    leading = b**2 - vbb
    # The discriminant with its a²b² cancelled by hand, since that term can be all of it but the last digits.
    discriminant = np.square(b[:, None] * sa - a[:, None] * sb).sum(axis=1) - (vaa * vbb - vab**2)
    with np.errstate(all="ignore"):
        one, two = ((a * b - vab + sign * np.sqrt(discriminant)) / leading for sign in (-1, 1))
    return np.minimum(one, two), np.maximum(one, two), leading > 0


def require_open(keys: list[str], points: Points) -> None:
    for key in set(keys).intersection(points):
        raise ModelError(f"The vertex is a value of {key}, so {key} cannot be in {option('by')} or {option('at')}.")


def vertex_table(grid: ReferenceGrid, predictor: Any, by: Any, at: Any, level: float) -> Table:
    estimate, key = grid.estimate, SlopeScale.named(grid, predictor).name.key
    scale = quadratic_scale(grid, key)
    points: Points = grid.points(by, at)
    if any(one.degree < 2 for one in scales(grid, key)):
        code = canonical(grid.inputs[key].name)
        raise ModelError(f"The model is not a quadratic in {key}, so it has no vertex. Add I({code}^2) to the formula.")
    require_open([key], points)
    points, columns, remarks = _of_quadratic(scale, points, level) if scale else _of_curve(grid, key, points, level)
    (low, high, *_), vertex, unit = estimate.spreads[key], columns["vertex"], response_scale(estimate)
    known, peak = np.isfinite(vertex), columns["kind"] != bool(unit and not unit.rising)
    position = np.select([vertex < low, vertex > high], ["below the data", "above the data"], "within the data")
    columns |= {
        "kind": np.where(known, np.where(peak, "maximum", "minimum"), "").tolist(),
        "position": np.where(known, position, "").tolist(),
        "height": _heights(grid, points, key, vertex),
    }
    if unit:
        columns["median"] = unit.median(columns["height"])
    text = grid.inputs[key].text
    dates = tuple(map(text, vertex[known])) if grid.inputs[key].kind == "date" else ()
    notes = [DataRange(key, text(low), text(high), dates), *remarks, *height_notes(grid, [key], points)]
    robust = f" from {estimate.robust.name} standard errors" if estimate.robust else ""
    title = (
        f"Vertex of {response_name(estimate)} in {key}, with Fieller's {percent(level)} interval{robust}"
        if scale
        else with_intervals(f"Turning points of {response_name(estimate)} in {key}", estimate, level)
    )
    return Table(grid.columns(points, columns) | columns, title, [*notes, *grid.beyond(points)])


def height_notes(grid: ReferenceGrid, keys: list[str], points: Points) -> list[Note]:
    unit = response_scale(grid.estimate)
    meaning = [ColumnMeaning("median" if unit.rising else "falling median", unit.name)] if unit else []
    return [ColumnMeaning("height", response_name(grid.estimate)), *meaning, *grid.held_for_means([*keys, *points])]


_Found = tuple[Points, dict[str, Any], list[Note]]
"""The point of each row; the first columns, where `kind` is true for a maximum; and notes."""


def _of_quadratic(scale: SlopeScale, points: Points, level: float) -> _Found:
    grid, estimate, key, axis = scale.grid, scale.grid.estimate, scale.name.key, ScaleAxis.of(scale)
    size, text = point_count(points), grid.inputs[key].text
    (first, nesting), (second, _) = (
        estimable_rows(grid, {**points, key: [float(axis.place(end))] * size}, scale.node) for end in (-1, 1)
    )
    # The slope is linear on this scale: at r on the axis it is b r - a.
    top, bottom = Quantities.of(estimate, -(first + second) / 2), Quantities.of(estimate, (second - first) / 2)
    if not (top.estimable & bottom.estimable).any():
        raise not_estimable(estimate, f"The vertex in {key}")
    turn = np.where(bottom.values == 0, np.nan, ratio(top.values, bottom.values))
    vertex = axis.place(np.where(axis.reaches(turn), turn, np.nan))
    at_turn = Quantities.of(estimate, (first + second) / 2 + np.nan_to_num(turn)[:, None] * (second - first) / 2)
    lower, upper, bounded = fieller(top, bottom, np.reshape(at_turn.multiples(level), (-1, 1)))
    lower, upper, known = axis.place(lower), axis.place(upper), np.isfinite(vertex)
    endless = np.where(known & np.isfinite(top.errors + bottom.errors), np.inf, np.nan)
    columns = {
        "vertex": vertex,
        "lower": np.where(bounded & known, lower, -endless),
        "upper": np.where(bounded & known, upper, endless),
        "bounded": bounded & known,
        "kind": bottom.values < 0,
    }
    notes: list[Note] = []
    for row in np.flatnonzero(~bounded & np.isinf(endless))[:8]:
        gap = (text(lower[row]), text(upper[row])) if np.isfinite(upper[row] - lower[row]) else ()
        notes.append(Unbounded(grid.label(points, row), gap))
    notes += [NoVertex(scale.text)] * (not axis.reaches(turn).all())
    if unknown := np.flatnonzero(np.isnan(turn)).tolist():
        notes.append(NotEstimable(len(unknown), "row", tuple(grid.label(points, i) for i in unknown if points)))
    return points, columns, [*notes, *nesting]


def _of_curve(grid: ReferenceGrid, key: str, points: Points, level: float) -> _Found:
    places, found = [], []
    for i in range(point_count(points)):
        turns = turning_points(scales(grid, key)[0], picked(points, [i]), level)
        found += turns or [TurningPoint(np.nan, np.nan, np.nan, False, False)]
        places += [i] * max(len(turns), 1)
    vertex, lower, upper, maximum, clear = map(np.array, zip(*found, strict=True))
    columns = {"vertex": vertex, "lower": lower, "upper": upper, "bounded": np.isfinite(upper - lower)}
    note = TurnIntervals(int(np.isfinite(vertex).sum()), bool(np.isnan(vertex).any()))
    return picked(points, places), columns | {"clear": clear, "kind": maximum}, [note]


def _heights(grid: ReferenceGrid, points: Points, key: str, vertex: Floats) -> Floats:
    """The mean at each vertex, unless that is too far out to evaluate."""
    low, high, mean, _ = grid.estimate.spreads[key]
    usable = (np.abs(vertex - mean) < 1e12 * (high - low)) & (vertex != 0 if low > 0 else vertex != -1)
    rows, _ = estimable_rows(grid, {**points, key: np.where(usable, vertex, mean).tolist()})
    return np.where(usable, Quantities.of(grid.estimate, rows).values, np.nan)
