"""An estimate together with the source that it came from, for the questions that need the rows again."""

from __future__ import annotations

import operator
from collections.abc import Callable, Iterator, Mapping, Sequence
from dataclasses import dataclass, field, replace
from functools import cached_property, partial, reduce
from typing import TYPE_CHECKING, Any, NamedTuple, TypeVar

import numpy as np

from betahat.arrays import Floats, Indices
from betahat.design.blocks import Block
from betahat.design.evaluate import RowError
from betahat.design.frequencies import SOURCE_ROWS, Repeated
from betahat.design.plan import Plan
from betahat.errors import BetahatError, DataError, ModelError
from betahat.estimation.estimate import Estimate
from betahat.estimation.passes import Passes
from betahat.estimation.solver.summary import Recipe, Summary
from betahat.estimation.together import Together
from betahat.linalg.threads import in_threads
from betahat.note import Note
from betahat.sources.base import Batch, Kind, Source

if TYPE_CHECKING:
    from betahat.design.cases import Cases

Result = TypeVar("Result")

_TASK_ROWS = 1 << 16


class Absent(Source):
    """The columns of a loaded model's data, without their rows."""

    saved_at: str | None = None
    """The path that the model was loaded from, as it was typed."""

    def __init__(
        self, names: Sequence[str], kinds: Mapping[str, Kind], label: str, conventions: Sequence[Note] = ()
    ) -> None:
        self.conventions = tuple(conventions)
        self.names = tuple(dict.fromkeys((*names, *kinds)))
        self.label = label
        self._kinds = kinds

    def kind(self, name: str) -> Kind:
        return self._kinds[name]

    def only(self, names: Sequence[str]) -> Source:
        return self

    def check_unchanged(self) -> None:
        raise ModelError("That needs the fitted rows, and a loaded model holds none. Fit the model again on its data.")

    def batches(self, names: Sequence[str]) -> Iterator[Batch]:
        self.check_unchanged()
        return iter(())


def conventions_of(plan: Plan, source: Source) -> tuple[Note, ...]:
    if isinstance(source, Absent):
        return source.conventions
    return tuple([zoned for name, kind in plan.kinds.items() if kind == "date" and (zoned := source.zoned(name))])


class FittedBlock(NamedTuple):
    """Used rows with their residuals. `block.numbers` is reused for the next block, so copy what you keep of it."""

    block: Block
    start: int
    """The place of the block's batch in the source."""
    residuals: Floats
    """Not multiplied by the root of the weights; exactly 0 in an exact fit."""

    @property
    def rows(self) -> Indices:
        """Places in the source, from 0."""
        places: Indices | None = self.block.batch.columns.get(SOURCE_ROWS)  # type: ignore[assignment]
        return self.block.rows + self.start if places is None else self.block.take(places)

    @property
    def fitted(self) -> Floats:
        fitted: Floats = self.block.response - self.residuals
        return fitted


@dataclass(frozen=True, eq=False, repr=False)
class Model:
    estimate: Estimate
    source: Source
    executor: Any = None
    remarks: tuple[Note | str, ...] = ()
    """Notes beyond those that the estimate implies, such as that the model was selected."""
    reading: tuple[Note | str, ...] = ()
    """Notes on how the source was read."""
    last_pass: tuple[Recipe, Summary] | None = None
    saved_reach: float | None = None
    averages: Mapping[str, tuple[float, ...]] = field(default_factory=dict)
    """Averages over the rows that effects need, kept for when the rows are gone."""

    def __getstate__(self) -> dict[str, Any]:
        """A pickle has no executor, and of the data only the columns in use; or none, if those are gone or changed."""
        plan = self.estimate.design.plan
        try:
            source = self.source.only(list(dict.fromkeys([*plan.kinds, *filter(None, [plan.label])])))
        except BetahatError:
            source = self.without_rows().source
        return vars(self) | {"source": source, "executor": None}

    @property
    def has_rows(self) -> bool:
        return not isinstance(self.source, Absent)

    def map_blocks(self, function: Callable[[FittedBlock], Result], extra: Sequence[str] = ()) -> Iterator[Result]:
        """The function of each block of used rows, in order, computed on threads of this process.

        `extra` columns can be had from `block.column`, missing values and all. If the source has changed, the error
        may come only after the last result.
        """
        self.source.check_unchanged()
        sums, start = np.zeros(3), 0
        for batch in self.source.batches(self._columns(extra)):
            for block_sums, result in _on_batch(self.estimate, function, start, batch):
                sums += block_sums
                yield result
            start += batch.size
        self._check(sums)

    def sum_blocks(self, function: Callable[[FittedBlock], Result], extra: Sequence[str] = ()) -> Result:
        """The results of `map_blocks` added up with +, on the executor if there is one. `rows` has no meaning here."""
        self.source.check_unchanged()
        total = Passes(self.source, self._columns(extra), self.executor).over(partial(_sum, self.estimate, function))
        self._check(total[0] if total else np.zeros(3))
        assert total is not None
        result: Result = total[1]
        return result

    @property
    def conventions(self) -> tuple[Note, ...]:
        """What `Cases` must know to read new rows as the fitted ones were read."""
        return conventions_of(self.estimate.design.plan, self.source)

    def cases(self, data: Any) -> Cases:
        """New rows, read as the fitted ones were."""
        from betahat.design.cases import Cases

        absorbed = self.estimate.absorbed
        return Cases(self.estimate.design, data, self.conventions, absorbed.text_levels() if absorbed else None)

    @property
    def unrepeated(self) -> Model:
        """With frequency weights, each row once and with its weight: for sums that need not take the copies singly."""
        return replace(self, source=self.source.source) if isinstance(self.source, Repeated) else self

    @property
    def ordinary(self) -> Model:
        """Without any autoregressive errors. A fit that has them refuses a pass over its rows."""
        return replace(self, estimate=self.estimate.ordinary) if self.estimate.errors else self

    def without_rows(self) -> Model:
        """As it would be if it were saved and loaded."""
        plan = self.estimate.design.plan
        source = Absent(plan.formula.columns, plan.kinds, self.source.label, self.conventions)
        return replace(self, source=source, executor=None, last_pass=None)

    def _columns(self, extra: Sequence[str]) -> list[str]:
        return list(dict.fromkeys((*self.estimate.design.plan.columns, *extra)))

    def _check(self, sums: Floats) -> None:
        """The rows are the fitted ones only if they are as many, and their residuals are least squares' own."""
        estimate = self.estimate
        count, squares, across = sums
        residual = estimate.sse**0.5
        slack = estimate.residual_rounding + 1e-10 * residual
        spread = np.linalg.norm(estimate._solved.factor[:, -1])
        if count != estimate.n or not (
            abs(squares**0.5 - residual) <= slack and abs(across) <= 4 * slack * (spread + slack)
        ):
            raise rows_changed(self.source.label)

    @cached_property
    def greatest_reach(self) -> float | None:
        """The largest x'(X'WX)⁻¹x of any fitted row, or None if the rows are no longer to be had."""
        if self.saved_reach is not None:
            return self.saved_reach
        try:
            return self.ordinary.unrepeated.sum_blocks(partial(_greatest_reach, self.estimate.ordinary)).value
        except BetahatError:
            return None


class _Greatest:
    def __init__(self, value: float) -> None:
        self.value = value

    def __add__(self, other: _Greatest) -> _Greatest:
        return _Greatest(max(self.value, other.value))


def _greatest_reach(estimate: Estimate, fitted: FittedBlock) -> _Greatest:
    return _Greatest(float(estimate.variance_factor(fitted.block).max()))


def _sum(estimate: Estimate, function: Callable[[FittedBlock], Any], batch: Batch) -> Together | None:
    totals = map(Together, _on_batch(estimate, function, 0, batch))
    first = next(totals, None)
    return first and reduce(operator.add, totals, first)


def rows_changed(label: str) -> DataError:
    return DataError(f"The rows of {label} have changed since the fit. Fit the model again.")


def _on_batch(
    estimate: Estimate, function: Callable[[FittedBlock], Result], start: int, batch: Batch
) -> Iterator[tuple[Floats, Result]]:
    blocks, by_frequency = estimate.blocks(batch), estimate.design.plan.by_frequency
    response_row, length = estimate.design.layout.response_row, blocks.length()

    def task(first: int) -> list[tuple[Floats, Result]]:
        results = []
        for block in blocks.between(first, min(first + _TASK_ROWS, batch.size), length):
            if len(block):
                residuals = estimate.residuals(block)
                explained = block.numbers[response_row] - residuals
                weighted = residuals if block.weights is None else residuals * block.weights
                count = block.weights.sum() if by_frequency and block.weights is not None else len(block)
                sums = np.array([count, np.dot(weighted, residuals), np.dot(weighted, explained)])
                fitted = FittedBlock(block, start, np.zeros(len(block)) if estimate.exact else residuals)
                results.append((sums, function(fitted)))
        return results

    try:
        for results in in_threads(task, range(0, batch.size, _TASK_ROWS)):
            yield from results
    except RowError:
        raise rows_changed("the data") from None
