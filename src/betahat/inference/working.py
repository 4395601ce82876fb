"""Rows of the design about the fit's working origin, where a power of a year or a timestamp keeps its digits."""

from __future__ import annotations

from typing import NamedTuple

import numpy as np

from betahat.arrays import Floats, Mask
from betahat.design.blocks import Blocks
from betahat.design.design import Design
from betahat.estimation.estimate import Estimate
from betahat.sources.base import Batch


def working_rows(design: Design, batch: Batch, shifts: Floats) -> Floats:
    """Each case's working row, and then its offset; NaN where it lacks a value."""
    rows = np.full((batch.size, len(design.names) + 1), np.nan)
    for block in Blocks(design, batch, shifts, fitting=False, precise=True):
        if len(block):
            rows[block.rows, :-1], rows[block.rows, -1] = block.matrix(), block.offset
    return rows


class Combinations(NamedTuple):
    """Linear combinations of the coefficients, one to a row."""

    values: Floats
    """NaN where not estimable."""
    whitened: Floats
    """W, with classical covariance sigma² W W'."""
    estimable: Mask


def combinations(estimate: Estimate, working: Floats) -> Combinations:
    """Working rows, or sums and differences of them, as estimates."""
    whitened, values = working @ estimate.working_root, working @ estimate.working_solution
    if estimate.design.formula.intercept:
        values += working[:, 0] * estimate.origin.shift[-1]
    null = estimate.null_combinations
    sizes = np.abs(estimate.origin.from_working(working)) @ np.abs(null)
    estimable = estimate.is_estimable(working @ null, sizes, np.linalg.norm(whitened, axis=1))
    return Combinations(np.where(estimable, values, np.nan), whitened, estimable)
