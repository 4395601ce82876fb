"""The hat matrix H = ZZ', a block at a time. Z is the weighted design in coordinates that make Z'Z the identity."""

from __future__ import annotations

from collections.abc import Iterator

import numpy as np

from betahat.design.blocks import Block
from betahat.estimation.estimate import Estimate
from betahat.linalg.crossproducts import CrossProducts
from betahat.linalg.doubled import EPS, Floats

_PIECE_NUMBERS = 1 << 21
_NEAR_ONE = 1e-7


def weighted(block: Block, values: Floats) -> Floats:
    """Values, or rows of them, times the root of each row's weight."""
    return values if block.weights is None else (values.T * np.sqrt(block.weights)).T


def leverages(estimate: Estimate, block: Block) -> Floats:
    """The diagonal of H. It is exactly 1 where only rounding keeps it from being so."""
    h = estimate.reach(block)
    if block.weights is not None:
        h *= block.weights
    if h.max() > 1 - _NEAR_ONE:
        h[h > 1 - min(256 * EPS * _inflation(estimate).sum(), _NEAR_ONE)] = 1.0
    return h


def whitened(estimate: Estimate, block: Block, rows: slice | np.ndarray = slice(None)) -> Floats:
    """Rows of Z, before they are weighted."""
    cells = [own[rows] for own in block.cells]
    return estimate.design.layout.structure.times(block.numbers[:, rows], cells, estimate.working_root)


def pieces(estimate: Estimate, block: Block) -> Iterator[slice]:
    """The block's rows in runs short enough to whiten at once, however many levels the factors have."""
    step = _PIECE_NUMBERS // max(estimate.rank, 1)
    return (slice(start, start + step) for start in range(0, len(block), step))


def scaled_gram(estimate: Estimate, block: Block, scales: Floats) -> Floats:
    """The sum of s² z z' over the unweighted rows z, each with its scale s."""
    structure, root = estimate.design.layout.structure, estimate.working_root
    if structure.coded and _inflation(estimate).max() < 1e5:  # counting by cell is quicker, but loses more digits
        products = CrossProducts(structure, 1, weighted=True)
        products.add(block.numbers * scales, block.cells)
        gram: Floats = root.T @ products.matrix()[: len(root), : len(root)] @ root
        return gram
    gram = np.zeros((estimate.rank, estimate.rank))
    for rows in pieces(estimate, block):
        scaled = whitened(estimate, block, rows) * scales[rows, None]
        gram += scaled.T @ scaled
    return gram


def _inflation(estimate: Estimate) -> Floats:
    """How much each working column magnifies rounding: the diagonal of X'WX times that of its inverse."""
    result: Floats = np.square(estimate.working_root).sum(1) * np.square(estimate.solved.factor[:, :-1]).sum(0)
    return result
