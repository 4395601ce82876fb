"""Linear combinations c'b of an Estimate's coefficients. These functions are its methods.

"Weights" multiply the coefficients as the user knows them. "Rows" are the same in coordinates that lose no digits: add,
scale and average them, but read no single column. Either may end in one more column, a known part such as an offset.
"""

from __future__ import annotations

from typing import TYPE_CHECKING, NamedTuple

import numpy as np

from betahat.arrays import Floats, Mask
from betahat.design.blocks import Blocks
from betahat.linalg.doubled import Doubled, rounded
from betahat.sources.base import Batch

if TYPE_CHECKING:
    from betahat.estimation.estimate import Estimate


class Combinations(NamedTuple):
    """Linear combinations of the coefficients, one to a row."""

    values: Floats
    whitened: Floats
    """W, with classical covariance sigma² W W'."""
    estimable: Mask


def design_rows(estimate: Estimate, batch: Batch) -> Floats:
    """Each case's row, ending in its offset; NaN where the case lacks a value."""
    working = estimate._coordinates
    rows = np.full((batch.size, len(estimate.design.names) + 1), np.nan)
    for block in Blocks(estimate.design, batch, estimate._shifts, fitting=False, precise=True):
        if len(block):
            found = working.times(block, working.exact_inverse[:-1, :-1]) if working.extended else block.matrix()
            rows[block.rows, :-1], rows[block.rows, -1] = found, block.offset
    return rows


def as_rows(estimate: Estimate, weights: Floats | Doubled) -> Floats:
    """Weights as rows. If the fit is `ill_conditioned`, work out powers and products in double-double."""
    working, k = estimate._coordinates, len(estimate.design.names)
    rows: Floats = rounded(weights).copy()
    rows[..., :k] = rounded(
        working.exact_rows(weights[..., :k]) if working.extended else working.shifted(weights[..., :k])
    )
    return rows


def values(estimate: Estimate, rows: Floats) -> Floats:
    """The values of `combine` alone, whether or not they are estimable."""
    working, k = estimate._coordinates, len(estimate.design.names)
    values: Floats = rows[..., k:].sum(axis=-1)
    values += estimate.whiten(rows) @ estimate.effects if working.extended else rows[..., :k] @ working.solution
    if estimate.design.formula.intercept and not working.extended:
        values += rows[..., 0] * working.origin.shift[-1]
    return values


def whiten(estimate: Estimate, rows: Floats) -> Floats:
    """The `whitened` of `combine` alone."""
    working = estimate._coordinates
    return rows[..., estimate.pivots] if working.extended else rows[..., : len(estimate.design.names)] @ working.root


def combine(estimate: Estimate, rows: Floats) -> Combinations:
    """Rows as estimates, with NaN for the value of one that is not estimable."""
    working = estimate._coordinates
    whitened, estimable = estimate.whiten(rows), np.ones(len(rows), bool)
    if estimate.dependent.any():
        null, rows_alone = working.null_space, rows[:, : len(estimate.design.names)]
        if working.extended:
            weights, leftovers = whitened @ estimate.factor, rows_alone[:, estimate.dependent]
        else:
            weights, leftovers = working.origin.from_working(rows_alone), rows_alone @ null
        estimable = working.vanish(leftovers, np.abs(weights) @ np.abs(null), np.linalg.norm(whitened, axis=1))
    return Combinations(np.where(estimable, estimate.values(rows), np.nan), whitened, estimable)


def linear_combination(estimate: Estimate, weights: Floats | Doubled, without_aliased: bool = False) -> Combinations:
    """c'b for each row c of weights. `without_aliased` takes aliased coefficients as 0, so all is estimable."""
    rows = estimate.as_rows(weights)
    if not without_aliased:
        return estimate.combine(rows)
    if estimate.dependent.any():
        excess = np.zeros(rows.shape)
        on_null_space = rounded(weights)[:, : len(estimate.dependent)] @ estimate.null_space
        excess[:, np.flatnonzero(estimate.aliased)] = on_null_space
        rows -= estimate.as_rows(excess)
    return Combinations(estimate.values(rows), estimate.whiten(rows), np.ones(len(rows), bool))
