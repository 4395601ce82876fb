"""Averages over only the cells that exist, where one factor is nested in another."""

from __future__ import annotations

import math
from collections.abc import Iterator, Sequence
from itertools import permutations

import numpy as np

from betahat.arrays import Floats, Mask
from betahat.effects.averaging import grid_rows, level_weights
from betahat.effects.grid import Points, ReferenceGrid, picked
from betahat.effects.notes import Nested
from betahat.effects.parts import TermPart
from betahat.formula.syntax import Expression

_MOST_NUMBERS = 20_000_000


def estimable_rows(
    grid: ReferenceGrid, points: Points, per: Expression | None = None, changing: Sequence[str] | None = None
) -> tuple[Floats, list[Nested]]:
    """As `grid_rows`, but a level of an outer factor is averaged over just the inner levels that lie in it."""
    estimate = grid.estimate
    rows = grid_rows(grid, points, per, changing)
    if grid.average == "commonest" or not estimate.aliased.any():
        return rows, []
    factors = [key for key, one in grid.inputs.items() if one.labelled and one.counted]
    sizes = [len(grid.inputs[key].values) for key in factors]
    if len(factors) < 2 or math.prod(sizes) * (rows.shape[1] + 100) > _MOST_NUMBERS:
        return rows, []
    if estimate.combine(rows if changing is None else rows - rows[0]).estimable.all():
        return rows, []
    every = grid_rows(ReferenceGrid(estimate, apart=grid.apart), grid.points(factors))
    nestings = list(_nestings(estimate.combine(every).estimable.reshape(sizes)))
    if not nestings:
        return rows, []
    nested = sorted({axis for inner, outer, _ in nestings for axis in (inner, outer)})
    weights = np.ones([size if axis in nested else 1 for axis, size in enumerate(sizes)])
    for axis in nested:
        shares = _shares(grid, factors[axis]).reshape([-1 if other == axis else 1 for other in range(len(sizes))])
        for pairs in (pairs for inner, _, pairs in nestings if inner == axis):
            shares = shares * pairs
        weights *= shares / np.maximum(shares.sum(axis=axis, keepdims=True), 1e-300)
    keys, present = [factors[axis] for axis in nested], weights.ravel() > 0
    cells = {key: np.array(values, object)[present] for key, values in grid.points(keys).items()}
    rows = grid_rows(grid, points, per, changing and [*changing, *keys])
    for place in range(len(rows)):
        chosen = np.ones(present.sum(), bool)
        for key in set(points) & set(cells):
            chosen &= cells[key] == points[key][place]
        if chosen.any():
            within = picked(points, [place] * chosen.sum()) | {
                key: list(values[chosen]) for key, values in cells.items()
            }
            found = grid_rows(grid, within, per, changing and [*changing, *keys])
            rows[place] = np.average(found, axis=0, weights=weights.ravel()[present][chosen])
    return rows, [Nested(tuple((factors[inner], factors[outer]) for inner, outer, _ in nestings))]


def _shares(grid: ReferenceGrid, key: str) -> Floats:
    factor = next(
        one for one, levels in grid.levels.items() if grid.keys[one] == [key] and levels == grid.inputs[key].values
    )
    means = grid.row_means.of_product([TermPart(factor)], {}) if grid.average == "rows" else None
    return level_weights(grid, key) if means is None else means.high[0]


def _nestings(present: Mask) -> Iterator[tuple[int, int, Mask]]:
    """Each pair of factors where a level of the first meets just one level of the second, and which do meet."""
    for inner, outer in permutations(range(present.ndim), 2):
        pairs = present.any(axis=tuple(set(range(present.ndim)) - {inner, outer}), keepdims=True)
        if (pairs.sum(axis=outer) == 1).all():
            yield inner, outer, np.asarray(pairs)
