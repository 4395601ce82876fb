"""What an Estimate says of each row in a block. These functions are its methods; hat.py has the rows' leverage."""

from __future__ import annotations

from typing import TYPE_CHECKING, Any

import numpy as np

from betahat.arrays import Floats, Mask
from betahat.design.blocks import Block, Blocks
from betahat.sources.base import Batch

if TYPE_CHECKING:
    from betahat.estimation.estimate import Estimate


def blocks(estimate: Estimate, batch: Batch, fitting: bool = True) -> Blocks:
    """A batch's rows of the design; with `fitting` false, from the predictors alone."""
    correction: Any = estimate.absorbed.sweep(batch, fitting) if estimate.absorbed else None
    if estimate.errors and fitting and not (correction := estimate.errors.whitening):
        estimate.require_independent("That")  # Model.ordinary has the rows, and autoregressive/ the innovations
    precise = estimate._coordinates.extended or (estimate.design.layout.does_arithmetic and estimate.ill_conditioned)
    return Blocks(estimate.design, batch, estimate._shifts, fitting=fitting, precise=precise, correction=correction)


def residuals(estimate: Estimate, block: Block) -> Floats:
    """y - x'b for fitted rows, not weighted."""
    working = estimate._coordinates
    if working.extended:
        return working.times(block, working.exact_inverse[:, -1]) / estimate._solved.working.item(-1, -1)
    residuals: Floats = block.numbers[estimate.design.layout.response_row] - block.times(working.solution)
    return residuals


def predicted(estimate: Estimate, block: Block) -> Floats:
    """x'b, with any offset."""
    working = estimate._coordinates
    column = working.exact_inverse[:, -1] if working.extended else None
    explained = working.times(block, working.solution if column is None else -column[:-1] / column[-1])
    predicted: Floats = explained + (block.offset + working.origin.shift[-1])
    return predicted


def variance_factor(estimate: Estimate, block: Block) -> Floats:
    """x'(X'WX)⁻¹x. Times its weight, that is a fitted row's leverage."""
    working = estimate._coordinates
    if working.inverse_entries is not None:
        return estimate.design.layout.structure.quadratic(block.numbers, block.cells, working.inverse_entries)
    total = np.zeros(len(block))
    for start in range(0, estimate.rank, 256):
        whitened = working.times(block, working.whitener[:, start : start + 256])
        total += np.einsum("ij,ij->i", whitened, whitened)
    return total


def level_variance_factor(estimate: Estimate, block: Block) -> Floats | float:
    """What the effects of the rows' absorbed levels add to `variance_factor`; NaN past `absorbed.has_leverage`."""
    if not estimate.absorbed or not block.levels:
        return 0.0
    return estimate.absorbed.indicators.variance_factor(block.levels) - 1 / estimate.total_weight


def estimable(estimate: Estimate, block: Block, variance_factors: Floats) -> Mask:
    """Whether each row keeps to the dependences among the columns that the fitted rows had."""
    working = estimate._coordinates
    null = working.null_space
    largest = np.abs(block.numbers) + np.abs(np.resize(block.shifts, len(block.numbers)))[:, None]
    sizes = estimate.design.layout.structure.times(largest, block.cells, np.abs(null))
    return working.vanish(block.times(null), sizes, np.sqrt(variance_factors))


def whiten_products(estimate: Estimate, products: Floats) -> Floats:
    """Sums of some values times each column of the blocks, as sums of those values times each column of Q."""
    return products @ estimate._coordinates.root
