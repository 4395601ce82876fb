"""Where the mean rises and falls along one predictor.

A parabola must come down again, even through data that only level off. So a stretch of the fitted curve counts only
if a straight line through its own rows slopes the same way, as in Simonsohn's (2018) test of two lines.
"""

from __future__ import annotations

from functools import partial
from itertools import pairwise
from typing import NamedTuple

import numpy as np
from scipy.special import stdtrit

from betahat.arrays import Floats
from betahat.design.powers import monomial
from betahat.design.transforms import is_comparison, transform_of
from betahat.effects.averaging import grid_rows
from betahat.effects.claims import DoubtfulTurn
from betahat.effects.grid import ReferenceGrid
from betahat.effects.quantities import Quantities
from betahat.effects.slopes import SlopeScale
from betahat.estimation.estimate import Estimate
from betahat.estimation.model import FittedBlock
from betahat.formula.syntax import Call, names_in, walk

_BINS = 240


class CurveShape(NamedTuple):
    x: Floats
    rows: Floats
    """The mean at each x, up to a constant."""
    directions: list[int]
    """Of each stretch that is borne out, in order: 1 for rising and -1 for falling. Both, if the rows are gone."""
    turns: list[float]
    """Where one of them gives way to the next."""
    doubtful_turn: DoubtfulTurn | None = None


def shape(scale: SlopeScale, level: float) -> CurveShape:
    """The curve is taken at even steps of the scale, which is the input or its logarithm."""
    grid, key = scale.grid, scale.name.key
    estimate, known = grid.estimate, grid.inputs[key]
    x = (np.geomspace if scale.per_percent(1) else np.linspace)(*estimate.spreads[key][:2], _BINS + 1)
    rows = grid_rows(grid, {key: x.tolist()}, changing=[key])
    rises = Quantities.of(estimate, np.diff(rows, axis=0))
    if not rises.estimable.all():
        return CurveShape(x, rows, [], [])
    heights, signs = np.append(0.0, np.cumsum(rises.values)), np.sign(rises.values)
    clear = np.abs(rises.values) > rises.margins(level)
    edges = [0, *(np.flatnonzero(signs[1:] != signs[:-1]) + 1).tolist(), _BINS]
    stretches = [(start, stop) for start, stop in pairwise(edges) if clear[start:stop].any()]
    doubtful = None
    if len({signs[start] for start, _ in stretches}) > 1:
        sums = partial(_binned, estimate, key, x, heights)
        t = grid.row_means.from_pass(f"stretches of {key}", sums, partial(_t_values, edges, _scatter(estimate)))
        if len(edges) == 3:
            doubtful = DoubtfulTurn(known.text(known.rounded(x[edges[1]])), t is not None)
        if t is None:
            return CurveShape(x, rows, [-1, 1], [], doubtful)
        least = stdtrit(estimate.df, level)  # one-sided, since the curve has named the direction
        stretches = [(start, stop) for start, stop in stretches if t[edges.index(start)] * signs[start] > least]
    directions, turns = [int(signs[start]) for start, _ in stretches[:1]], []
    for (_, stop), (start, _) in pairwise(stretches):
        if signs[start] != directions[-1]:
            turns.append(float(x[stop + np.argmax(directions[-1] * heights[stop : start + 1])]))
            directions.append(int(signs[start]))
    return CurveShape(x, rows, directions, turns, doubtful)


def jumps(grid: ReferenceGrid, key: str) -> dict[float, Floats] | None:
    """At each threshold where the mean jumps, the design row just above less that just below.

    None if some step is more than a comparison of the input with a number.
    """
    name, (low, high, *_) = grid.inputs[key].name, grid.estimate.spreads[key]
    nodes = (
        part
        for nodes in SlopeScale(grid, name).products
        for one in nodes
        for part in walk(one)
        if name in names_in(part)
    )
    steps = [node for node in nodes if isinstance(node, Call) and transform_of(node).stepwise]
    found = {}
    for step in steps:
        if not is_comparison(step) and is_comparison(step.arguments[0]):
            continue
        numbers = [monomial(side) for side in step.arguments if side != name]
        if step.function not in ("<", "<=", ">", ">=") or len(numbers) != 1 or numbers[0].powers:
            return None
        at, near = numbers[0].constant, 1e-6 * (high - low)
        rows = grid_rows(grid, {key: [at - near, at + near, low, high]}, changing=[key])
        across, whole = np.linalg.norm(grid.estimate.whiten(rows[1::2] - rows[::2]), axis=1)
        if across > 1e-4 * whole:  # a hinge has a corner, but no jump
            found[at] = rows[1] - rows[0]
    return found


def _scatter(estimate: Estimate) -> float:
    """Of a row about the curve. Autocorrelated errors average out slowly, so theirs is the long-run deviation."""
    return estimate.sigma / min(1 - float(np.sum(estimate.errors.phi)) if estimate.errors else 1, 1)


def _binned(estimate: Estimate, key: str, x: Floats, heights: Floats, fitted: FittedBlock) -> Floats:
    """In each bin of the predictor, the sums that a line through the partial residuals needs. u is counted in bins."""
    block, values = fitted.block, np.asarray(fitted.block.column(key), np.float64)
    errors = estimate.residuals(block) if estimate.errors else fitted.residuals
    u, residuals = np.interp(values, x, np.arange(len(x))), np.interp(values, x, heights) + errors
    w = np.ones(len(u)) if block.weights is None else block.weights
    bins = np.clip(np.rint(u).astype(np.intp), 0, _BINS)
    return np.array([np.bincount(bins, w * one, _BINS + 1) for one in (1, u, u * u, residuals, u * residuals)])


def _t_values(edges: list[int], sigma: float, sums: Floats) -> Floats:
    """Each stretch's slope over its standard error. It runs between the bins with rows that are nearest its ends."""
    filled = np.flatnonzero(sums[0])
    ends = [filled[np.abs(filled - edge).argmin()] for edge in edges]
    t = np.zeros(len(ends) - 1)
    for i, (start, stop) in enumerate(pairwise(ends)):
        w, u, uu, r, ur = sums[:, start : stop + 1].sum(axis=1)
        if start < stop:
            with np.errstate(all="ignore"):
                t[i] = (ur - u * r / w) / (sigma * np.sqrt(uu - u * u / w))
    return t
