"""The fits of one design, each solved by the cheapest route that gives a single fit's digits.

All are first solved together in float64. Those that the single solver's rule would not accept are summed again and
solved together in double-double. What is still in doubt, or has constants of its own to learn, goes to that solver.
"""

from __future__ import annotations

from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass, field
from functools import cached_property, partial
from typing import Any

import numpy as np

from betahat.arrays import Indices
from betahat.design.blocks import usable_rows
from betahat.design.calendar import Clock
from betahat.design.design import Design
from betahat.design.evaluate import RowError
from betahat.design.frequencies import Repeated
from betahat.design.plan import Plan
from betahat.errors import BetahatError, DataError, ModelError
from betahat.estimation.covariance import parse_covariance, with_covariance
from betahat.estimation.estimate import Estimate
from betahat.estimation.fitting import least_squares
from betahat.estimation.model import Model
from betahat.linalg.threads import in_threads, one_core
from betahat.many import notes
from betahat.many.readers import HeldRows, Reader
from betahat.many.recording import record_estimate, record_stack
from betahat.many.request import Responses
from betahat.many.results import DOUBLED, FLOAT64, SINGLE, Results
from betahat.many.robust import Meats, Whitening, meats
from betahat.many.rolling import window_sums
from betahat.many.spans import Spans
from betahat.many.stacks import solve_stack
from betahat.many.subsets import InMemory
from betahat.many.summaries import Summaries, estimate_of
from betahat.many.sums import Columns, Sums, group_sums, merged
from betahat.note import Note
from betahat.progress import Progress
from betahat.sources.base import Batch, Source

WIDEST_STACK = 64
"""With more columns the single solver is quicker, since it does not write out a factor's indicators."""


@dataclass(eq=False)
class Family:
    design: Design
    """With the levels of all the fits together."""
    cov: str
    results: Results
    source: Source
    reader: Reader | None
    """None once the rows are gone."""
    windows: bool = False
    single_precision: bool = False
    clocks: Sequence[Clock | None] = ()
    """For each fit, if there are lags."""
    responses: Responses | None = None
    """If each fit is of another response."""
    kept: dict[int, Summaries] = field(default_factory=dict)
    """By route. Windows keep none until they are saved, since their rows are fewer numbers."""
    singles: dict[int, Estimate] = field(default_factory=dict)

    @cached_property
    def columns(self) -> Columns:
        return Columns(self.design, inputs=True)

    @cached_property
    def covariance(self) -> tuple[str, int | None]:
        return parse_covariance(self.cov, bool(self.design.plan.clusters))

    @property
    def stacks(self) -> bool:
        design, plan = self.design, self.design.plan
        return 0 < len(design.names) <= WIDEST_STACK and not (design.state or plan.clusters or plan.by_frequency)

    def fit(self, fits: Indices) -> None:
        """Fill in the results of these fits, which are in order."""
        for route in (FLOAT64, DOUBLED) if self.stacks else ():
            if not len(fits):
                break
            if self.windows:
                columns = Columns(self.design, inputs=False)
                fits = np.concatenate(list(self._by_chunk(columns, fits, route, partial(self._record, columns, route))))
            else:
                fits = self.keep(route, self._of_groups(fits, route))
        self.fit_singly(fits)

    def keep(self, route: int, found: Summaries) -> Indices:
        """Record the fits that this route solves, and keep their summaries. Returns the others."""
        record = partial(self._record, self.columns, route)
        self.kept[route] = found
        return np.concatenate(list(in_threads(record, self.pieces(found, len(found.sums)))))

    def pieces(self, whole: Any, size: int) -> list[Any]:
        step = max(250_000 // self.columns.size**2, 256)
        return [whole[start : start + step] for start in range(0, size, step)]

    def _chunk_rows(self, route: int) -> int:
        return max((1 << 18) // self.columns.size // (1 if route == FLOAT64 else 8), 1024)

    def _of_groups(self, fits: Indices, route: int) -> Summaries:
        assert self.reader is not None
        task, merge = partial(group_sums, self.columns, route == DOUBLED), partial(merged, self.columns)
        sums = self.reader.map(fits, task, merge, self._chunk_rows(route))
        if len(sums) != len(fits):
            raise self.changed()
        return self._with_meat(self.columns, self.reader, sums, route)

    def _by_chunk(
        self, columns: Columns, fits: Indices, route: int, finish: Callable[[Summaries], Any]
    ) -> Iterator[Any]:
        """`finish` of the summaries of a few thousand windows at a time."""
        assert isinstance(self.reader, HeldRows)
        spans = self.reader.of(fits)
        rows = max(150_000 // columns.pairs // (1 if route == FLOAT64 else 2), 256)

        def task(chunk: Spans) -> Any:
            sums = window_sums(columns, route == DOUBLED, chunk)
            if self.covariance[0] == "CLASSICAL" or len(chunks) == 1:
                return finish(self._with_meat(columns, HeldRows(chunk), sums, route))
            with one_core():
                return finish(self._with_meat(columns, HeldRows(chunk), sums, route))

        # Each chunk reads its first window whole, so long windows come in long chunks.
        chunks = list(spans.chunks(max(rows, int((spans.stops - spans.starts).max()) // 32)))
        with Progress("Fitting windows", len(chunks)) as progress:
            for done, result in enumerate(in_threads(task, chunks)):
                progress.update(done)
                yield result

    def _with_meat(self, columns: Columns, reader: Reader, sums: Sums, route: int) -> Summaries:
        kind, lag = self.covariance
        if kind == "CLASSICAL":
            return Summaries(sums, np.empty((0, len(sums))))
        stacks = (solve_stack(columns, piece) for piece in self.pieces(sums, len(sums)))
        inverses, solutions = zip(*((stack.working[:-1, :-1], stack.working_solution) for stack in stacks), strict=True)
        whitening = Whitening(sums.fits, sums.shifts, np.dstack(inverses), np.hstack(solutions))
        task = partial(meats, columns, kind, lag, whitening, route == DOUBLED)
        return Summaries(sums, reader.map(sums.fits, task, Meats.merged, self._chunk_rows(DOUBLED)).sums)

    def _record(self, columns: Columns, route: int, found: Summaries) -> Indices:
        stack = solve_stack(columns, found.sums, self.single_precision)
        return record_stack(self.results, columns, route, found, stack, self.covariance[0])

    def fit_singly(self, fits: Indices, rows: Iterator[tuple[int, Batch, Indices]] | None = None) -> None:
        assert self.reader is not None
        results = self.results
        with Progress("Fitting", len(fits)) as progress:
            for done, (fit, batch, rows_at) in enumerate(rows or self.reader.gather(fits)):
                progress.update(done)
                try:
                    estimate = self._single(fit, batch, rows_at)
                except RowError:
                    raise
                except BetahatError as error:
                    results.n[fit], reason = self._refusal(fit, batch, error)
                    results.refuse({fit: reason})
                    continue
                if not self.windows:
                    self.singles[fit] = estimate
                record_estimate(results, self.design, fit, estimate)

    def _single(self, fit: int, batch: Batch, rows: Indices) -> Estimate:
        source = InMemory(self.source, batch)
        try:
            estimate = least_squares(self.plan(fit), source, self.clocks[fit] if self.clocks else None)[0]
        except RowError as error:
            raise error.at(rows[error.row]) from None
        if estimate.n == 1 < len(estimate.design.names):
            raise ModelError("One row is too few.")
        return with_covariance(self.model(estimate, source), self.cov).estimate

    def model(self, estimate: Estimate, rows: Source) -> Model:
        plan = estimate.design.plan
        repeated = plan.weights and plan.by_frequency and self.reader and Repeated(rows, plan.weights)
        return Model(estimate, repeated or rows)

    def _refusal(self, fit: int, batch: Batch, error: BetahatError) -> tuple[int, Note]:
        plan, k = self.plan(fit), len(self.design.names)
        kept, _ = usable_rows(plan, batch, plan.columns)
        n = batch.size if kept is None else len(kept)
        if plan.weights and plan.by_frequency:
            n = int(np.asarray(batch.columns[plan.weights])[kept].sum())
        few = n < 2 or (n < k and not plan.factors)
        return n, notes.TooFewRows(n, k) if few and n < k else notes.Refused(str(error).splitlines()[0])

    def plan(self, fit: int) -> Plan:
        return self.responses.plan(fit, self.source) if self.responses else self.design.plan

    def changed(self) -> DataError:
        return DataError(f"The rows of {self.source.label} have changed since the fit. Fit the models again.")

    def summaries(self, fits: Indices, route: int) -> Summaries:
        """Of some fits in order, all of which took this route."""
        if route in self.kept:
            return self.kept[route][np.searchsorted(self.kept[route].sums.fits, fits)]
        found = Summaries.joined(list(self._by_chunk(self.columns, fits, route, lambda found: found)))
        for piece in self.pieces(found.sums, len(fits)):
            self._require_same(piece.fits, solve_stack(self.columns, piece).sse)
        return found

    def _require_same(self, fits: Any, sse: Any) -> None:
        """A frame's columns are not copied, so they may have been written over."""
        if not np.allclose(sse, self.results.sse[fits], rtol=1e-9, atol=0):
            raise self.changed()

    def estimate(self, fit: int) -> Estimate:
        route = int(self.results.route[fit])
        if route != SINGLE:
            found, clock = self.summaries(np.array([fit]), route), self.clocks[fit] if self.clocks else None
            return estimate_of(found, self.columns, self.plan(fit), clock, self.covariance)
        if fit in self.singles:
            return self.singles[fit]
        assert self.reader is not None
        estimate = self._single(*next(self.reader.gather(np.array([fit]))))
        self._require_same(fit, estimate.sse)
        return estimate
