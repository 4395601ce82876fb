"""A batch of rows to cache-sized blocks of the design, with the rows that cannot be used left out."""

from __future__ import annotations

import math
import operator
from collections import Counter
from collections.abc import Callable, Iterator, Mapping, Sequence
from dataclasses import dataclass
from functools import reduce
from typing import Any

import numpy as np
from numpy.typing import NDArray

from betahat.arrays import Floats, Indices, Mask
from betahat.design.design import Design
from betahat.design.evaluate import Evaluator, RowError
from betahat.design.levels import factor_levels, recoding
from betahat.design.plan import Plan
from betahat.errors import listing, suggestion
from betahat.formula.terms import Variable
from betahat.linalg.doubled import Doubled, rounded
from betahat.sources.base import Batch, Column, Levels
from betahat.spelling import option

EXCLUDED = "excluded"
_BLOCK_NUMBERS = 5 << 17
_MOST_BLOCK_NUMBERS = 1 << 22


def usable_rows(plan: Plan, batch: Batch, columns: Sequence[str]) -> tuple[Indices | None, Counter[str]]:
    """The rows that have a value in each column and a weight above zero (None for all), and the others by cause."""
    dropped: Counter[str] = Counter()
    usable = np.ones(batch.size, bool)
    left = batch.size
    for key in columns:
        column = batch.columns[key]
        tests: dict[str, Any] = {missing(key): has_value(column)}
        if key == plan.weights:
            tests["zero weight"] = column != 0
        for cause, passed in tests.items():
            usable &= passed
            if (now := int(np.count_nonzero(usable))) < left:
                dropped[cause], left = left - now, now
    return np.flatnonzero(usable) if dropped else None, dropped


def has_value(column: Column) -> Mask:
    return column.codes >= 0 if isinstance(column, Levels) else np.asarray(column == column)


def missing(key: str) -> str:
    """The cause under which a row that lacks this column is counted."""
    return f"missing {key}"


def with_excluded(plan: Plan, dropped: Counter[str]) -> Counter[str]:
    """Excluded rows reach a pass as rows with no response. This counts them under their own cause, and first."""
    count = len(plan.excluded)
    return Counter({EXCLUDED: count}) + (dropped - Counter({missing(plan.columns[0]): count}))


def by_cause(dropped: Mapping[str, int]) -> str:
    """Rows that were left out, as in "2 excluded and 3 with missing age"."""
    return listing(f"{count:,} {cause if cause == EXCLUDED else f'with {cause}'}" for cause, count in dropped.items())


def check_finite(plan: Plan, key: str, values: NDArray[Any]) -> None:
    """Refuse an infinite value, or a negative weight, in rows that are otherwise complete."""
    if np.isinf(values).any():
        raise infinite_value(key, values, int(np.argmax(np.isinf(values))))
    if key == plan.weights and (values < 0).any():
        row = int(np.argmax(values < 0))
        raise RowError(f"The weight {key!r} is {values[row]:g}", row, ". Weights cannot be negative.")


def infinite_value(key: str, values: NDArray[Any], row: int) -> RowError:
    return RowError(f"Column {key!r} is {values[row]}", row, ". Correct that value, or make it missing.")


@dataclass(slots=True)
class Block:
    """Some used rows of the design, in working form (see Origin). Its arrays are reused for the next block."""

    design: Design
    batch: Batch
    span: slice
    kept: Indices | None
    """Which rows of the span are used; None for all."""
    dropped: Counter[str]
    lows: Floats
    highs: Floats
    """The range of each numeric input."""
    numbers: Any = None
    low: Any = None
    """What rounding to float64 took off `numbers`, in a precise block."""
    shifts: Any = None
    codes: Sequence[Indices] = ()
    """Each row's level of each factor."""
    cells: Sequence[Indices] = ()
    """Each row's cell in each of the structure's `coded`."""
    levels: Sequence[Indices] = ()
    """Each row's level of each absorbed factor."""
    response: Any = None
    """The left-hand side as the formula has it, before offsets and shifts."""
    offset: Any = 0.0
    weights: Floats | None = None

    def __len__(self) -> int:
        return self.span.stop - self.span.start if self.kept is None else len(self.kept)

    @property
    def rows(self) -> Indices:
        """The rows' places in the batch."""
        return np.arange(self.span.start, self.span.stop) if self.kept is None else self.kept + self.span.start

    def take(self, column: Any) -> Any:
        """This block's rows of one of the batch's columns."""
        return column[self.span] if self.kept is None else column[self.span][self.kept]

    def column(self, key: str) -> Column:
        found: Column = self.take(self.batch.columns[key])
        return found

    def times(self, right: Floats) -> Floats:
        """The working matrix times a vector or matrix, at a cost that does not grow with a factor's levels."""
        product: Floats = self.design.layout.structure.times(self.numbers, self.cells, right)
        return product

    def matrix(self) -> Floats:
        """The working matrix written out, one row for each row of the block."""
        return self.design.layout.structure.matrix(self.numbers, self.cells)[:, : len(self.design.names)]

    def entries(self, written: bool = True) -> tuple[list[int], Indices, Mask]:
        """The working matrix in sparse form: for each entry of a row, its row of `numbers`; its column; and whether it
        is there, as it is not at a baseline. Without the `written` columns, only the large factors' are left."""
        structure, k = self.design.layout.structure, len(self.design.names)
        used = (structure.columns < k) & written
        coded = [run.columns.take(self.cells[run.coded]) for run in structure.runs]
        columns = np.column_stack([np.tile(structure.columns[used], (len(self), 1)), *coded])
        present = columns < k
        return [*structure.rows[used], *(run.row for run in structure.runs)], columns * present, present


class Blocks:
    """The blocks of one batch. `shifts` has one value for each row of the layout's `shifted`; None asks for means.

    With `fitting` false only the predictors are read. `precise` does the arithmetic in double-double, and only a
    pass that is `summing` gets its numbers so. A level that the design lacks is an error, but in such a pass the
    block comes with no numbers instead, so that its levels can still be counted. A `correction` changes each
    block's numbers last, as sweeping out absorbed factors does.
    """

    def __init__(
        self,
        design: Design,
        batch: Batch,
        shifts: Floats | None,
        *,
        fitting: bool = True,
        precise: bool = False,
        summing: bool = False,
        correction: Callable[[Block], None] | None = None,
    ) -> None:
        plan = design.plan
        self._design, self._batch, self._shifts = design, batch, shifts
        self._fitting, self._precise, self._summing = fitting, precise, summing
        self._needed = plan.columns if fitting else plan.predictors
        if correction and not fitting:
            self._needed = (*self._needed, *(name.key for name in plan.formula.absorbed_inputs))
        self._correction = correction
        present = batch.columns if fitting else set(self._needed)
        absent = None if fitting else np.ndarray(batch.size, buffer=bytes(8), strides=(0,))  # one 0 for all rows
        self._inputs: list[Any] = [batch.columns[key] if key in present else absent for key in plan.numeric]
        self._gaps = False
        for key in (*plan.categorical, *plan.keys):
            self._gaps |= key in present and _has_gaps(batch.columns[key])
        self.factors: list[Levels] = []
        self._recodings = []
        for variable, known in zip(plan.factors, design.levels, strict=True):
            self.factors.append(factor_levels(plan, variable, batch, design.state))
            labels = self.factors[-1].labels
            self._recodings.append(None if labels == known else recoding(labels, known))

    def length(self) -> int:
        """Rows to a block: few enough to stay in cache, and enough to pay for the block's calls and tables."""
        structure = self._design.layout.structure
        longest = 16_384 if structure.coded or self._precise else 32_768  # the longer a sum, the more it is rounded
        wanted = max(min(_BLOCK_NUMBERS // structure.height, longest), structure.largest_table, 4096)
        return min(wanted, max(_MOST_BLOCK_NUMBERS // structure.height, 2048))

    def __iter__(self) -> Iterator[Block]:
        return self.between(0, self._batch.size, self.length())

    def between(self, start: int, stop: int, length: int) -> Iterator[Block]:
        height = self._design.layout.structure.height
        buffer = np.empty(height * min(length, stop - start))
        for first in range(start, stop, length):
            span = slice(first, min(first + length, stop))
            block = Block(self._design, self._batch, span, None, NONE_DROPPED, _EMPTY, _EMPTY)
            try:
                numbers = self._read(block, buffer)
                if len(block):
                    self._build(block, numbers)
            except RowError as error:
                raise error.at(block.rows[error.row]) from None
            yield block

    def _read(self, block: Block, buffer: Floats) -> Floats:
        """Copy in the numeric inputs. Their ranges show for free whether any row needs a closer look."""
        plan, span = self._design.plan, block.span
        numbers = self._copied([column[span] for column in self._inputs], block, buffer)
        weighted = self._fitting and plan.weights is not None
        least_weight = block.lows[plan.numeric.index(plan.weights)] if weighted else 1.0
        if not self._gaps and least_weight > 0 and math.isfinite(sum(block.lows.tolist()) + sum(block.highs.tolist())):
            return numbers
        clean = {key for key, low in zip(plan.numeric, block.lows.tolist(), strict=True) if low == low}
        suspect = [key for key in self._needed if key not in clean or (weighted and key == plan.weights)]
        part = Batch(len(block), {key: self._batch.columns[key][span] for key in suspect})
        block.kept, block.dropped = usable_rows(plan, part, suspect)
        if block.kept is not None:
            numbers = self._copied([column[span].take(block.kept) for column in self._inputs], block, buffer)
        for place, key in enumerate(plan.numeric):
            if key == plan.weights or np.isinf(block.lows[place]) or np.isinf(block.highs[place]):
                check_finite(plan, key, numbers[1 + place])
        return numbers

    def _copied(self, columns: list[Any], block: Block, buffer: Floats) -> Floats:
        size, stop = len(block), 1 + len(columns)
        numbers = buffer[: self._design.layout.structure.height * size].reshape(-1 if size else stop, size)
        if columns:
            np.concatenate(columns, out=buffer[size : size * stop])
        inputs = numbers[1:stop]
        block.lows = np.minimum.reduce(inputs, 1, initial=np.inf)
        block.highs = np.maximum.reduce(inputs, 1, initial=-np.inf)
        return numbers

    def _build(self, block: Block, floats: Floats) -> None:
        design, layout, formula = self._design, self._design.layout, self._design.plan.formula
        codes = self._codes(block) if self.factors else []
        if codes is None:
            return
        numbers: Any = Doubled(floats) if self._precise else floats
        numbers[0] = 1.0
        evaluator = Evaluator(block.column, formula.text, design.state, self._precise)
        known: dict[Variable, list[Any]] = {}
        try:
            for (factors, _), row in layout.products.items():
                for variable, _ in factors:
                    if variable not in known:
                        known[variable] = evaluator.values(variable.expression)
                with np.errstate(over="raise"):
                    numbers[row] = reduce(operator.mul, [known[variable][which] for variable, which in factors])
        except FloatingPointError:
            name = ":".join(variable.name for variable, _ in factors)
            raise RowError(f"{name} is too large for a float64", 0, " or soon after. Rescale its columns.") from None
        for offset in formula.offsets:
            block.offset = evaluator.values(offset.expression)[0] + block.offset
        if self._fitting and formula.response:
            block.response = evaluator.values(formula.response.expression)[0]
            numbers[layout.response_row] = block.response - block.offset if formula.offsets else block.response
            if design.plan.weights is not None:
                block.weights = np.asarray(block.column(design.plan.weights), np.float64)
                if design.plan.by_frequency and (block.weights % 1).any():
                    raise _not_a_count(design.plan.weights, block.weights)
        else:
            numbers[layout.response_row] = 0.0
        bases = len(layout.shifted)
        block.shifts = self._shifts
        if block.shifts is None:
            block.shifts = np.add.reduce(rounded(numbers)[:bases], 1) * (layout.shifted / len(block))
        if self._precise:
            numbers[: layout.response_row].shift(block.shifts[: layout.response_row, None])
            numbers[layout.response_row : bases] -= block.shifts[layout.response_row :, None]
        else:
            numbers[:bases] -= block.shifts[:, None]
        block.numbers, block.codes = numbers, codes
        if layout.codings:
            cells = {coding: coding.of(codes) for coding in layout.codings}
            for coding, row, rows in layout.written:
                indicators = cells[coding] == np.arange(1, coding.cells + 1)[:, None]
                numbers[rows] = numbers[row] * indicators if row else indicators
            block.cells = [cells[coded.coding] for coded in layout.structure.coded]
        if self._correction:
            self._correction(block)
        if self._precise and not self._summing:
            block.low = numbers.low
            block.numbers, block.response, block.offset = map(rounded, (numbers, block.response, block.offset))

    def _codes(self, block: Block) -> list[Indices] | None:
        """Each row's place among the design's levels of each factor."""
        result = []
        for place, (factor, table) in enumerate(zip(self.factors, self._recodings, strict=True)):
            theirs = block.take(factor.codes)
            codes = theirs.astype(np.intp, copy=False) if table is None else table.take(theirs)
            if table is not None and codes.min() < 0:
                if self._summing:
                    return None
                row = int(np.argmin(codes))
                label, levels = factor.labels[theirs[row]], self._design.levels[place]
                raise RowError(
                    f"{self._design.plan.factors[place].name} is {label!r}",
                    row,
                    f", a level that the model was not fitted on. {suggestion(label, levels, 'levels')}",
                )
            result.append(codes)
        return result


NONE_DROPPED: Counter[str] = Counter()
"""Shared, so never added to in place."""
_EMPTY: Floats = np.empty(0)


def _not_a_count(name: str, weights: Floats) -> RowError:
    row = int(np.argmax(weights % 1 > 0))
    way_out = f"A frequency is a whole number of rows; for a survey's weights, use {option('weighting', 'sampling')}."
    return RowError(f"The weight {name!r} is {weights[row]:g}", row, f". {way_out}")


def _has_gaps(column: Column) -> bool:
    if isinstance(column, Levels):
        return bool(column.codes.min(initial=0) < 0)
    return column.dtype.kind == "f" and bool(np.isnan(column.min(initial=0)))
