"""The hat matrix H = ZZ', a block at a time. Z is the weighted design in coordinates that make Z'Z the identity."""

from __future__ import annotations

from collections.abc import Iterator
from typing import Any

import numpy as np

from betahat.arrays import EPS, Floats
from betahat.design.blocks import Block
from betahat.design.groups import Groups, joined_keys
from betahat.estimation.coordinates import WELL_CONDITIONED
from betahat.estimation.estimate import Estimate
from betahat.estimation.model import FittedBlock, Model
from betahat.linalg.crossproducts import CrossProducts
from betahat.linalg.doubled import Doubled, rounded
from betahat.linalg.sliced import matmul

_PIECE_NUMBERS = 1 << 21
_NEAR_ONE = 1e-7


def weighted(block: Block, values: Floats) -> Floats:
    """Values, or rows of them, times the root of each row's weight."""
    return values if block.weights is None else (values.T * np.sqrt(block.weights)).T


def leverage(estimate: Estimate, block: Block) -> Floats:
    """h = w x'(X'WX)⁻¹x, the diagonal of H. It is exactly 1 where only rounding keeps it from being so."""
    h = estimate.variance_factor(block) + estimate.level_variance_factor(block)
    if block.weights is not None and not estimate.design.plan.by_frequency:  # each copy has its own
        h *= block.weights
    if h.max() > 1 - _NEAR_ONE:
        rounding = min(256 * EPS * estimate.rank * estimate.condition**2 + 1e-9 * bool(estimate.absorbed), _NEAR_ONE)
        h[h > 1 - rounding] = 1.0
    return h


def whitened(estimate: Estimate, block: Block, rows: slice | np.ndarray = slice(None)) -> Floats:
    """Rows of Z, before they are weighted."""
    return estimate._coordinates.times(block, estimate._coordinates.whitener, rows)


def project(estimate: Estimate, block: Block, directions: Floats) -> Floats:
    """`whitened` times a vector or a matrix, at a cost that does not grow with a factor's levels."""
    return estimate._coordinates.times(block, matmul(estimate._coordinates.whitener, directions))


def pieces(estimate: Estimate, count: int) -> Iterator[slice]:
    """So many rows, in runs short enough to whiten at once, however many levels the factors have."""
    step = _PIECE_NUMBERS // max(estimate.rank, 128)
    return (slice(start, start + step) for start in range(0, count, step))


def scaled_gram(estimate: Estimate, block: Block, scales: Floats) -> Floats:
    """The sum of s² z z' over the unweighted rows z, each with its scale s."""
    structure, root = estimate.design.layout.structure, estimate._coordinates.root
    if structure.coded and estimate.condition < WELL_CONDITIONED:  # counting by cell is quicker, but loses more digits
        products = CrossProducts(structure, 1, weighted=True)
        products.add(block.numbers * scales, block.codes)
        gram: Floats = root.T @ products.matrix()[: len(root), : len(root)] @ root
        return gram
    gram = np.zeros((estimate.rank, estimate.rank))
    for rows in pieces(estimate, len(block)):
        scaled = whitened(estimate, block, rows) * scales[rows, None]
        gram += np.dot(scaled.T, scaled)
    return gram


def in_time_order(model: Model, gap: int = 0) -> Iterator[tuple[Floats, Floats]]:
    """Runs of weighted rows of Z with their weighted residuals, earliest first. Held only if they need sorting.

    A panel comes unit by unit, with `gap` rows of zeros between units, and one for each period that a unit skips. So
    rows that are up to `gap` places apart are that many periods apart, and in the same unit.
    """
    estimate, plan = model.estimate, model.estimate.design.plan
    keys = [name for name in (plan.unit, plan.time) if name]
    structure = estimate.design.layout.structure
    height = structure.height

    def packed(fitted: FittedBlock) -> Floats:
        block = fitted.block
        lows = block.low if estimate._coordinates.extended else ()
        return np.vstack([block.numbers, *lows, fitted.residuals, weighted(block, np.ones(len(block))), *block.cells])

    if not plan.unit and (not plan.time or _ascends(model, plan.time)):
        runs = (rows[:, run] for rows in model.map_blocks(packed) for run in pieces(estimate, rows.shape[1]))
    else:
        blocks, *columns = zip(
            *model.map_blocks(lambda part: (packed(part), *map(part.block.column, keys))), strict=True
        )
        codes = [Groups.of([joined_keys(column)])[1] for column in columns]
        order, held = np.lexsort(codes[::-1]), np.hstack([*blocks, np.zeros((len(blocks[0]), 1))])
        if plan.unit:
            skipped = np.clip(np.diff(codes[1][order]) - 1, 0, gap) if plan.time else 0
            zeros = np.where(np.diff(codes[0][order]), gap, skipped)
            order = np.insert(order, np.repeat(np.arange(1, len(order)), zeros), -1)
        runs = (held[:, order[run]] for run in pieces(estimate, len(order)))
    for rows in runs:
        numbers: Any = rows[:height]
        rest = rows[height:]
        if estimate._coordinates.extended:
            numbers, rest = Doubled(numbers, rest[:height]), rest[height:]
        residuals, roots, *cells = rest
        z = rounded(structure.times(numbers, [cell.astype(np.intp) for cell in cells], estimate._coordinates.whitener))
        yield z * roots[:, None], residuals * roots


def _ascends(model: Model, time: str) -> bool:
    latest = np.empty(0)
    for batch in model.source.batches([time]):
        times = np.concatenate([latest, np.asarray(batch.columns[time])])
        times = times[~np.isnan(times)]
        if (times[1:] < times[:-1]).any():
            return False
        latest = times[-1:]
    return True
