"""The new cases that a model cannot take: those with a level that it never saw, or with an impossible value."""

from __future__ import annotations

from collections.abc import Callable, Iterator
from contextlib import suppress
from typing import TYPE_CHECKING, Protocol, TypeVar

import numpy as np

from betahat.arrays import Mask
from betahat.design.blocks import Blocks, usable_rows
from betahat.design.cases import Cases
from betahat.design.design import Design
from betahat.design.evaluate import Evaluator, RowError
from betahat.design.transforms import lone_column
from betahat.sources.base import Batch
from betahat.spelling import option

if TYPE_CHECKING:
    from betahat.estimation.absorbed.sweep import Absorbed

Answer = TypeVar("Answer")

ON_ERROR = ("raise", "nan")
_PIECES = 16


class Predictor(Protocol):
    """An `Estimate`, or another kind of fit, as far as reading new cases goes."""

    @property
    def design(self) -> Design: ...
    @property
    def absorbed(self) -> Absorbed | None: ...
    def blocks(self, batch: Batch, fitting: bool) -> Blocks: ...


def screened(
    cases: Cases, on_error: str | None, answer: Callable[[Batch, Mask], Answer], refuse: Callable[[Batch], Mask]
) -> Iterator[Answer]:
    """The answer for each batch, given the rows to pass over. `on_error` is the user's choice, where there is one."""
    start = 0
    for batch in cases.batches():
        try:
            yield answer(batch, np.zeros(batch.size, bool))
        except RowError as error:
            if on_error != "nan":
                way_out = f" To get NaN for such rows, use {option('on_error', 'nan')}." * bool(on_error)
                raise RowError(error.before, start + error.row, error.after + way_out) from None
            yield answer(batch, refuse(batch))
        start += batch.size


class _Tolerant(Evaluator):
    """Gives NaN, infinity or no level where a function has no value."""

    def __init__(self, design: Design, batch: Batch) -> None:
        super().__init__(batch.columns.__getitem__, design.formula.text, design.state)
        self._needed = False


def refused_rows(estimate: Predictor, batch: Batch) -> Mask:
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


def _plainly_refused(estimate: Predictor, batch: Batch) -> Mask:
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
