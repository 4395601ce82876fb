"""The slope of the mean in one predictor, and the vertex where that slope is zero."""

from __future__ import annotations

import math
from collections.abc import Iterator
from dataclasses import dataclass
from typing import Any

import numpy as np

from betahat.arrays import Floats
from betahat.design.evaluate import Evaluator
from betahat.effects.grid import Grid, Points
from betahat.effects.quantities import (
    Quantities,
    estimable_rows,
    grid_table,
    intervals,
    not_estimable,
    percent_columns,
    response_name,
    unlogged_name,
)
from betahat.errors import ModelError, listing
from betahat.formula.syntax import Call, Expression, Name, canonical, names_in, walk
from betahat.inference.calculus import INVERSES, derivatives, polynomial_degree, varies_smoothly
from betahat.inference.distributions import percent, ratio, t_quantile
from betahat.inference.prediction import LogResponse, log_response
from betahat.table import Table


@dataclass(frozen=True)
class Scale:
    """What a slope is per unit of: an input, or a function of it in the formula, such as log(x)."""

    grid: Grid
    node: Expression

    @classmethod
    def named(cls, grid: Grid, text: Any) -> Scale:
        scale = cls(grid, grid.expression(text))
        key = scale.name.key
        if grid.inputs[key].labelled or not any(varies_smoothly(node, scale.name) for node in scale.expressions):
            raise ModelError(
                f"{key} enters the model as a factor or in steps, so it has no slope. Use means() or difference()."
            )
        if isinstance(scale.node, Call) and (
            scale.node.function.endswith("poly") or not varies_smoothly(scale.node, scale.name)
        ):
            raise ModelError(f"There is no slope per unit of {text}. Ask for the slope in {key}.")
        return scale

    @property
    def name(self) -> Name:
        return names_in(self.node)[0]

    @property
    def text(self) -> str:
        return self.node.key if isinstance(self.node, Name) else self.grid.design.plan.written(self.node)

    @property
    def unit(self) -> str:
        dated = isinstance(self.node, Name) and self.grid.inputs[self.node.key].kind == "date"
        return f"day of {self.text}" if dated else f"unit of {self.text}"

    @property
    def expressions(self) -> list[Expression]:
        return [variable.expression for variables in self.grid.products for variable in variables]

    @property
    def degree(self) -> float:
        """Of the model's mean, as a polynomial in this scale."""
        return max(sum(polynomial_degree(one.expression, self.node) for one in own) for own in self.grid.products)

    def per_percent(self, rise: float) -> float | None:
        """On the scale log(x), the step that a rise in x of so many percent makes."""
        match self.node:
            case Call("log" | "log2" | "log10" as function, (Name(name),)):
                return math.log1p(rise / 100) / LogResponse(name, function).log_of_base
        return None

    def depends_on(self, points: Points) -> list[str]:
        """The inputs that the slope depends on, and that `points` leaves open."""
        keys = [*self.grid.partners(self.name.key), *([self.name.key] if self.degree > 1 else [])]
        return [key for key in keys if key not in points]

    def rows(self, points: Points) -> tuple[Floats, str]:
        """The derivatives of the design's rows on this scale, which by the chain rule are d/dx over du/dx."""
        if isinstance(self.node, Name):
            return estimable_rows(self.grid, points, self.name)
        key, size = self.name.key, max(map(len, points.values()), default=1)
        x = np.array(points.get(key, [self.grid.estimate.spreads[key].mean] * size))
        rows, note = estimable_rows(self.grid, {**points, key: x.tolist()}, self.name)
        with np.errstate(all="ignore"):
            rate = derivatives(self.node, self.name, self._evaluator(x), self.grid.design.state)[0]
            return rows / np.reshape(rate, (-1, 1)), note

    def values(self, x: Floats) -> Floats:
        result: Floats = self._evaluator(x).values(self.node)[0]
        return result

    def _evaluator(self, x: Floats) -> Evaluator:
        return Evaluator(lambda _: x, self.grid.design.formula.text, self.grid.design.state)


def scales(grid: Grid, key: str) -> list[Scale]:
    """An input, and then each logarithm or root of it that the formula has."""
    own = Scale(grid, grid.inputs[key].name)
    calls = (node for expression in own.expressions for node in walk(expression) if isinstance(node, Call))
    others = (call for call in calls if call.function in INVERSES and call.arguments == (own.node,))
    return [own, *(Scale(grid, call) for call in dict.fromkeys(others))]


def slope_table(scale: Scale, points: Points, level: float) -> Table:
    grid, estimate = scale.grid, scale.grid.estimate
    rows, nesting = scale.rows(points)
    found = Quantities.of(estimate, rows)
    if not found.estimable.any():
        raise not_estimable(estimate, f"The slope in {scale.text}")
    columns = found.columns("slope", level)
    step = scale.per_percent(1)
    columns |= percent_columns(estimate, columns, "slope", step or 1.0)
    if "percent_change" in columns and step is None:
        change = columns["percent_change"] / 100
        columns |= {"retained": 1 + change, "depreciation": -change}
    open_keys = scale.depends_on(points)
    hint = f"This slope depends on {listing(open_keys)}: see how with by= or at=." if open_keys else ""
    title = f"Slope of {response_name(estimate)} in {scale.text}, {intervals(estimate, level)}"
    return grid_table(grid, points, columns, title, [hint, grid.held(open_keys), nesting, *_percent_notes(scale)])


def _percent_notes(scale: Scale) -> Iterator[str]:
    if not log_response(scale.grid.design):
        return
    response = unlogged_name(scale.grid.estimate)
    if scale.per_percent(1) is not None:
        yield f"percent_change is the change in {response} for 1% more {scale.name.key}."
    else:
        yield (
            f"retained is the share of {response} that is kept for each further {scale.unit}, and depreciation the "
            "share that is lost, which is negative for growth."
        )
    if scale.degree > 1:
        yield "The slope changes along the curve, so that rate holds at the point, and only roughly over a whole step."


def quadratic_scale(grid: Grid, key: str) -> Scale | None:
    """The scale on which the mean is a quadratic in an input, if there is one."""
    return next((scale for scale in scales(grid, key) if scale.degree == 2), None)


def fieller(top: Quantities, bottom: Quantities, multiple: float) -> tuple[Floats, Floats, Any]:
    """The roots of (a - r b)² = t² var(a - r b), and whether the ratio's interval lies between them.

    If it does not, it is all that lies outside them, or the whole line where they are NaN.
    """
    a, b, sa, sb = top.values, bottom.values, multiple * top.scatter, multiple * bottom.scatter
    vaa, vab, vbb = (np.einsum("ij,ij->i", *pair) for pair in ((sa, sa), (sa, sb), (sb, sb)))
    leading = b**2 - vbb
    # The discriminant with its a²b² cancelled by hand, since that term can be all of it but the last digits.
    discriminant = np.square(b[:, None] * sa - a[:, None] * sb).sum(axis=1) - (vaa * vbb - vab**2)
    with np.errstate(all="ignore"):
        one, two = ((a * b - vab + sign * np.sqrt(discriminant)) / leading for sign in (-1, 1))
    return np.minimum(one, two), np.maximum(one, two), leading > 0


def vertex_table(grid: Grid, predictor: Any, by: Any, at: Any, level: float) -> Table:
    estimate, key = grid.estimate, Scale.named(grid, predictor).name.key
    scale, points = quadratic_scale(grid, key), grid.points(by, at)
    if scale is None:
        code = canonical(grid.inputs[key].name)
        straight = any(one.degree < 2 for one in scales(grid, key))
        way_out = f"Add I({code}^2) to the formula." if straight else "Look at its slopes() at several values."
        raise ModelError(f"The model is not a quadratic in {key}, so it has no vertex. {way_out}")
    if key in points:
        raise ModelError(f"The vertex is a value of {key}, so {key} cannot be in by or at.")
    low, high, *_ = estimate.spreads[key]
    size = max(map(len, points.values()), default=1)
    ends = np.array([0.75 * low + 0.25 * high, 0.25 * low + 0.75 * high])
    (first, nesting), (second, _) = (scale.rows({**points, key: [end] * size}) for end in ends.tolist())
    # The slope is linear on this scale: at the middle plus r half-spans it is b r - a.
    top, bottom = Quantities.of(estimate, -(first + second) / 2), Quantities.of(estimate, (second - first) / 2)
    if not (top.estimable & bottom.estimable).any():
        raise not_estimable(estimate, f"The vertex in {key}")
    left, right = scale.values(ends)

    def place(r: Floats) -> Floats:
        u: Floats = (left + right) / 2 + r * (right - left) / 2
        with np.errstate(over="ignore"):
            return INVERSES[scale.node.function](u) if isinstance(scale.node, Call) else u

    turn = np.where(bottom.values == 0, np.nan, ratio(top.values, bottom.values))
    unreached = (getattr(scale.node, "function", "") == "sqrt") & (turn < (left + right) / (left - right))
    vertex = place(np.where(unreached, np.nan, turn))
    lower, upper, bounded = fieller(top, bottom, t_quantile(level, estimate.df))
    lower, upper, known = place(lower), place(upper), np.isfinite(vertex)
    endless = np.where(known & np.isfinite(top.errors + bottom.errors), np.inf, np.nan)
    position = np.select([vertex < low, vertex > high], ["below the data", "above the data"], "within the data")
    columns = {
        "vertex": vertex,
        "lower": np.where(bounded & known, lower, -endless),
        "upper": np.where(bounded & known, upper, endless),
        "bounded": bounded & known,
        "kind": np.where(known, np.where(bottom.values > 0, "minimum", "maximum"), "").tolist(),
        "position": np.where(known, position, "").tolist(),
        "height": _heights(grid, points, key, vertex),
    }
    text = grid.inputs[key].text
    notes = [
        f"The data have {key} from {text(low)} to {text(high)}. "
        f"height is the mean of {response_name(estimate)} at the vertex."
    ]
    for row in np.flatnonzero(~bounded & np.isinf(endless))[:8]:
        where = f" for {grid.label(points, row)}" if points else ""
        gap = (
            f", and rules out only {text(lower[row])} to {text(upper[row])}"
            if np.isfinite(upper[row] - lower[row])
            else ""
        )
        notes.append(f"The curvature{where} is not clearly different from 0, so the interval is unbounded{gap}.")
    if unreached.any():
        notes.append(f"The curve has no vertex where it would turn only at a negative {scale.text}.")
    if grid.inputs[key].kind == "date":
        notes.append(f"The table counts days since 1970-01-01. As a date: {listing(map(text, vertex[known]))}.")
    notes += [grid.held(other for other in grid.inputs if other != key and other not in points), nesting]
    robust = f" from {estimate.robust.name} standard errors" if estimate.robust else ""
    title = f"Vertex of {response_name(estimate)} in {key}, with Fieller's {percent(level)} interval{robust}"
    return grid_table(grid, points, columns, title, notes)


def _heights(grid: Grid, points: Points, key: str, vertex: Floats) -> Floats:
    """The mean at each vertex, unless that is too far out to evaluate."""
    low, high, mean, _ = grid.estimate.spreads[key]
    usable = (np.abs(vertex - mean) < 1e12 * (high - low)) & (vertex != 0 if low > 0 else vertex != -1)
    rows, _ = estimable_rows(grid, {**points, key: np.where(usable, vertex, mean).tolist()})
    return np.where(usable, Quantities.of(grid.estimate, rows).values, np.nan)
