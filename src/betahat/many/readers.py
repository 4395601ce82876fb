"""The rows of each fit: from a batch that is held in order, or from passes over a source."""

from __future__ import annotations

from abc import ABC, abstractmethod
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass, replace
from functools import cached_property, partial
from operator import itemgetter
from typing import Any

import numpy as np

from betahat.arrays import Indices, Mask
from betahat.design.evaluate import RowError
from betahat.design.groups import Groups
from betahat.estimation.passes import Passes
from betahat.estimation.pile import Merge, Part, Pile
from betahat.linalg.threads import in_threads
from betahat.many.grouping import known_groups
from betahat.many.spans import Spans, stable_order
from betahat.many.subsets import ChosenRows, Matching
from betahat.sources.base import Batch, Source, joined

GATHERED_NUMBERS = 1 << 25
"""At most about so many are held at once for the fits that need the single solver."""


class Reader(ABC):
    @abstractmethod
    def map(self, fits: Indices, task: Callable[[Spans], Part], merge: Merge[Part], rows: int) -> Part:
        """The task's results on these fits' rows, about so many rows at a time, merged."""

    @abstractmethod
    def gather(self, fits: Indices) -> Iterator[tuple[int, Batch, Indices]]:
        """Each of these fits with its rows, and their places in the source."""

    @abstractmethod
    def source_of(self, fit: int, source: Source) -> Source:
        """One fit's rows, with all of the source's columns."""


@dataclass(frozen=True, eq=False)
class HeldRows(Reader):
    spans: Spans
    lags: tuple[str, ...] = ()

    @cached_property
    def _places(self) -> Indices | None:
        fits = self.spans.fits
        return None if (fits[1:] > fits[:-1]).all() else np.argsort(fits)

    def of(self, fits: Indices) -> Spans:
        if len(fits) == len(self.spans):
            return self.spans
        places = self._places
        return self.spans[np.searchsorted(self.spans.fits, fits) if places is None else np.sort(places[fits])]

    def map(self, fits: Indices, task: Callable[[Spans], Part], merge: Merge[Part], rows: int) -> Part:
        spans = self.of(fits)
        order, batch = spans.order, spans.batch
        if order is None or not len(order) / 2 < (spans.stops - spans.starts).sum() <= len(order):
            return merge(list(in_threads(task, list(spans.chunks(rows, overlapping=False)))))
        # A whole column is put in order within the cache, as a chunk of every column is not.
        columns = dict(zip(batch.columns, in_threads(itemgetter(order), list(batch.columns.values())), strict=True))
        try:
            return HeldRows(replace(self.spans, batch=Batch(len(order), columns), order=None)).map(
                fits, task, merge, rows
            )
        except RowError as error:
            raise error.at(order[error.row]) from None

    def gather(self, fits: Indices) -> Iterator[tuple[int, Batch, Indices]]:
        spans = self.of(fits)
        for i, fit in enumerate(spans.fits.tolist()):
            rows = spans.rows_of(i)
            yield fit, spans.batch[rows], rows

    def source_of(self, fit: int, source: Source) -> Source:
        rows = np.sort(self.of(np.array([fit])).rows_of(0))
        return ChosenRows(source, rows, {key: self.spans.batch.columns[key][rows] for key in self.lags})


class StreamedRows(Reader):
    def __init__(self, source: Source, columns: Sequence[str], executor: Any, by: Sequence[str]) -> None:
        self._source, self._columns, self._by = source, columns, by
        self.passes = Passes(source, columns, executor)
        self.groups, self.sizes = Groups((np.zeros(1),)), np.ones(1, np.intp)

    def with_source(self, source: Source) -> StreamedRows:
        """Without the executor, and without any rows that a pass has kept."""
        other = StreamedRows(source, self._columns, None, self._by)
        other.groups, other.sizes = self.groups, self.sizes
        return other

    def _spans(self, fits: Indices) -> Callable[[Batch], Spans]:
        wanted: Mask = np.zeros(len(self.groups), bool)
        wanted[fits] = True
        return partial(known_groups, self.groups, self._by, wanted)

    def map(self, fits: Indices, task: Callable[[Spans], Part], merge: Merge[Part], rows: int) -> Part:
        pile = self.passes.over(partial(_on_batch, self._spans(fits), task, merge, rows))
        assert pile is not None
        return pile.merged()

    def gather(self, fits: Indices) -> Iterator[tuple[int, Batch, Indices]]:
        passes = self.sizes[fits].cumsum() * len(self._columns) // GATHERED_NUMBERS
        for some in np.split(fits, np.flatnonzero(np.diff(passes)) + 1) if len(fits) else ():
            found = self.passes.over(partial(_Gathered.of, self._spans(some), self._columns))
            assert found is not None
            owners, places = np.concatenate(found.fits), np.concatenate(found.places)
            columns = {name: joined([batch.columns[name] for batch in found.batches]) for name in self._columns}
            sizes = np.bincount(owners)[some]
            spans = Spans(
                Batch(len(places), columns), stable_order(owners), some, sizes.cumsum() - sizes, sizes.cumsum()
            )
            for fit, batch, rows in HeldRows(spans).gather(some):
                yield fit, batch, places[rows]

    def source_of(self, fit: int, source: Source) -> Source:
        return Matching(source, self._by, Groups(tuple(key[[fit]] for key in self.groups.keys))) if self._by else source


def _on_batch(
    spans_of: Callable[[Batch], Spans], task: Callable[[Spans], Part], merge: Merge[Part], rows: int, batch: Batch
) -> Pile[Part]:
    return Pile(tuple(in_threads(task, list(spans_of(batch).chunks(rows, overlapping=False)))), merge)


@dataclass(frozen=True)
class _Gathered:
    read: int
    batches: tuple[Batch, ...]
    fits: tuple[Indices, ...]
    places: tuple[Indices, ...]

    @classmethod
    def of(cls, spans_of: Callable[[Batch], Spans], names: Sequence[str], batch: Batch) -> _Gathered:
        spans = spans_of(batch)
        assert spans.order is not None
        rows = replace(batch, columns={name: batch.columns[name] for name in names})[spans.order]
        return cls(batch.size, (rows,), (np.repeat(spans.fits, spans.stops - spans.starts),), (spans.order,))

    def __add__(self, other: _Gathered) -> _Gathered:
        places = self.places + tuple(places + self.read for places in other.places)
        return _Gathered(self.read + other.read, self.batches + other.batches, self.fits + other.fits, places)
