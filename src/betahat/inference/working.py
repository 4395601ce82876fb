"""Rows of the design about the fit's working origin, where a power of a year or a timestamp keeps its digits."""

from __future__ import annotations

import numpy as np

from betahat.arrays import Floats
from betahat.design.blocks import Blocks
from betahat.design.design import Design
from betahat.estimation.estimate import Combinations, Estimate
from betahat.sources.base import Batch


def working_rows(design: Design, batch: Batch, shifts: Floats) -> Floats:
    """Each case's working row, and then its offset; NaN where it lacks a value."""
    rows = np.full((batch.size, len(design.names) + 1), np.nan)
    for block in Blocks(design, batch, shifts, fitting=False, precise=True):
        if len(block):
            rows[block.rows, :-1], rows[block.rows, -1] = block.matrix(), block.offset
    return rows


def combinations(estimate: Estimate, working: Floats) -> Combinations:
    return estimate.combine(working)
