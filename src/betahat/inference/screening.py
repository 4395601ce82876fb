"""The new cases that a model cannot take: those with a level that it never saw, or with an impossible value."""

from __future__ import annotations

from contextlib import suppress

import numpy as np

from betahat.arrays import Indices, Mask
from betahat.design.blocks import usable_rows
from betahat.design.design import Design
from betahat.design.evaluate import Evaluator, RowError
from betahat.design.transforms import lone_column
from betahat.estimation.estimate import Estimate
from betahat.sources.base import Batch

_PIECES = 16


class _Tolerant(Evaluator):
    """Gives NaN, infinity or no level where a function has no value."""

    def __init__(self, design: Design, batch: Batch) -> None:
        super().__init__(batch.columns.__getitem__, design.formula.text, design.state)
        self._needed = False


def some_rows(batch: Batch, rows: Indices) -> Batch:
    return Batch(len(rows), {key: column[rows] for key, column in batch.columns.items()})


def refused_rows(estimate: Estimate, batch: Batch) -> Mask:
    """The rows that have every value, and yet would be an error."""
    design, formula = estimate.design, estimate.design.formula
    needed = [name.key for name in (*formula.predictors, *formula.absorbed_inputs)]
    complete, _ = usable_rows(design.plan, batch, needed)
    rows = np.arange(batch.size) if complete is None else complete
    refused = np.zeros(batch.size, bool)
    refused[rows] = _plainly_refused(estimate, batch[rows])
    # Any others are found by trying. A piece that fails is tried again in smaller ones.
    pending = [rows[~refused[rows]]]
    while pending:
        piece = pending.pop()
        try:
            for _ in estimate.blocks(batch[piece], fitting=False) if len(piece) else ():
                pass
        except RowError:
            refused[piece] = len(piece) == 1
            pending += np.array_split(piece, min(len(piece), _PIECES)) if len(piece) > 1 else []
    return refused


def _plainly_refused(estimate: Estimate, batch: Batch) -> Mask:
    """The usual causes, for all rows at once."""
    design, refused = estimate.design, np.zeros(batch.size, bool)
    evaluator = _Tolerant(design, batch)
    for variable in (*design.formula.variables, *design.formula.offsets):
        if levels := design.factors.get(variable):
            column = lone_column(variable.expression)
            found = evaluator.levels(variable.expression, column is not None and design.plan.is_date(column))
            refused |= ~np.append(np.isin(found.labels, levels), False)[found.codes]
        else:
            refused |= ~np.isfinite(evaluator.values(variable.expression)[-1])
    with suppress(RowError):
        for codes in estimate.absorbed.codes(batch) if estimate.absorbed and batch.size else ():
            refused |= codes < 0
    return refused
