"""The vertex of a quadratic, with Fieller's interval."""

from __future__ import annotations

from typing import Any

import numpy as np

from betahat.arrays import Floats
from betahat.design.calculus import monotone_steps
from betahat.effects.grid import Points, ReferenceGrid
from betahat.effects.nesting import estimable_rows
from betahat.effects.notes import ColumnMeaning, NoVertex, Unbounded, VertexRange
from betahat.effects.quantities import Quantities, grid_table, not_estimable, response_name
from betahat.effects.slopes import SlopeScale, scales
from betahat.errors import ModelError
from betahat.formula.syntax import canonical
from betahat.inference.distributions import percent, ratio, t_quantile
from betahat.note import Note
from betahat.spelling import option
from betahat.table import Table


def quadratic_scale(grid: ReferenceGrid, key: str) -> SlopeScale | None:
    """The scale on which the mean is a quadratic in an input, if there is one."""
    return next((scale for scale in scales(grid, key) if scale.degree == 2), None)


def fieller(top: Quantities, bottom: Quantities, multiple: float) -> tuple[Floats, Floats, Any]:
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


def vertex_table(grid: ReferenceGrid, predictor: Any, by: Any, at: Any, level: float) -> Table:
    estimate, key = grid.estimate, SlopeScale.named(grid, predictor).name.key
    scale, points = quadratic_scale(grid, key), grid.points(by, at)
    if scale is None:
        code = canonical(grid.inputs[key].name)
        straight = any(one.degree < 2 for one in scales(grid, key))
        way_out = f"Add I({code}^2) to the formula." if straight else "Look at its slope at several values."
        raise ModelError(f"The model is not a quadratic in {key}, so it has no vertex. {way_out}")
    if key in points:
        raise ModelError(f"The vertex is a value of {key}, so {key} cannot be in {option('by')} or {option('at')}.")
    low, high, *_ = estimate.spreads[key]
    size = max(map(len, points.values()), default=1)
    ends = np.array([0.75 * low + 0.25 * high, 0.25 * low + 0.75 * high])
    (first, nesting), (second, _) = (
        estimable_rows(grid, {**points, key: [end] * size}, scale.node) for end in ends.tolist()
    )
    # The slope is linear on this scale: at the middle plus r half-spans it is b r - a.
    top, bottom = Quantities.of(estimate, -(first + second) / 2), Quantities.of(estimate, (second - first) / 2)
    if not (top.estimable & bottom.estimable).any():
        raise not_estimable(estimate, f"The vertex in {key}")
    steps = monotone_steps(scale.node, grid.design.formula.text, grid.design.state)
    left, right = (steps[0].forward(end) if steps else end for end in ends)

    def place(r: Floats) -> Floats:
        u: Floats = (left + right) / 2 + r * (right - left) / 2
        with np.errstate(over="ignore"):
            return steps[0].inverse(u) if steps else u

    turn = np.where(bottom.values == 0, np.nan, ratio(top.values, bottom.values))
    unreached = any(step.only_positive for step in steps) & (turn < (left + right) / (left - right))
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
    dates = tuple(map(text, vertex[known])) if grid.inputs[key].kind == "date" else ()
    notes: list[Note] = [
        VertexRange(key, text(low), text(high), dates),
        ColumnMeaning("height", response_name(estimate)),
    ]
    for row in np.flatnonzero(~bounded & np.isinf(endless))[:8]:
        gap = (text(lower[row]), text(upper[row])) if np.isfinite(upper[row] - lower[row]) else ()
        notes.append(Unbounded(grid.label(points, row), gap))
    notes += [NoVertex(scale.text)] * bool(unreached.any())
    notes += [*grid.held(other for other in grid.inputs if other != key and other not in points), *nesting]
    robust = f" from {estimate.robust.name} standard errors" if estimate.robust else ""
    title = f"Vertex of {response_name(estimate)} in {key}, with Fieller's {percent(level)} interval{robust}"
    return grid_table(grid, points, columns, title, notes)


def _heights(grid: ReferenceGrid, points: Points, key: str, vertex: Floats) -> Floats:
    """The mean at each vertex, unless that is too far out to evaluate."""
    low, high, mean, _ = grid.estimate.spreads[key]
    usable = (np.abs(vertex - mean) < 1e12 * (high - low)) & (vertex != 0 if low > 0 else vertex != -1)
    rows, _ = estimable_rows(grid, {**points, key: np.where(usable, vertex, mean).tolist()})
    return np.where(usable, Quantities.of(grid.estimate, rows).values, np.nan)
