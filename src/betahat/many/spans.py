"""Rows put in order, so that each fit's rows are a span of them. Groups' spans are apart, and windows' overlap."""

from __future__ import annotations

from collections.abc import Iterator
from dataclasses import dataclass, replace
from itertools import pairwise
from typing import Any

import numpy as np

from betahat.arrays import Indices
from betahat.sources.base import Batch


def ranges(starts: Indices, stops: Indices) -> Indices:
    """np.arange(start, stop) for each pair, joined."""
    lengths = stops - starts
    ends = lengths.cumsum()
    result: Indices = np.arange(ends[-1] if len(ends) else 0) + np.repeat(stops - ends, lengths)
    return result


def stable_order(codes: Indices) -> Indices:
    """A stable argsort of small whole numbers, but quicker: each is sorted with its place in its low bits."""
    bits = max(len(codes) - 1, 1).bit_length()
    kind = np.uint32 if bits + int(codes.max(initial=0)).bit_length() <= 32 else np.uint64
    packed: Any = codes.astype(kind)
    packed <<= bits
    packed |= np.arange(len(codes), dtype=kind)
    packed.sort()
    packed &= (1 << bits) - 1
    return np.asarray(packed, np.intp)


@dataclass(frozen=True, eq=False)
class Spans:
    """Fit number `fits[i]` has the rows `order[starts[i]:stops[i]]` of the batch. Neither bound ever falls."""

    batch: Batch
    order: Indices | None
    """None if the rows are in order as they stand."""
    fits: Indices
    starts: Indices
    stops: Indices

    def __len__(self) -> int:
        return len(self.fits)

    def __getitem__(self, which: Any) -> Spans:
        return replace(self, fits=self.fits[which], starts=self.starts[which], stops=self.stops[which])

    def places(self, rows: Any) -> Any:
        """Positions in the order, as rows of the batch."""
        return rows if self.order is None else self.order[rows]

    def rows_of(self, i: int) -> Indices:
        """One span's rows of the batch."""
        rows: Indices = self.places(np.arange(self.starts[i], self.stops[i]))
        return rows

    def _added(self) -> Indices:
        """Where each span's rows begin, less those that the span before it has too."""
        firsts: Indices = np.maximum(self.starts, np.append(0, self.stops[:-1]))
        return firsts

    def chunks(self, rows: int, overlapping: bool = True) -> Iterator[Spans]:
        """Runs of spans with about so many rows. Unless `overlapping`, a row counts once for each span that has it."""
        if not len(self):
            return
        sizes = (self.stops - (self._added() if overlapping else self.starts)).cumsum()
        cuts = np.searchsorted(sizes, np.arange(0, sizes[-1], rows) + sizes[0], "right")[1:]
        for start, stop in pairwise(np.unique([0, *cuts.tolist(), len(self)]).tolist()):
            yield self[start:stop]

    def covered(self, overlapping: bool = True) -> tuple[Any, Indices, Indices]:
        """The batch's rows that the spans cover, and the spans' bounds among those. A shared row may come only once."""
        firsts = self._added() if overlapping else self.starts
        stops = (self.stops - firsts).cumsum()
        unbroken = np.array_equal(firsts[1:], self.stops[:-1])
        rows = slice(int(firsts[0]), int(self.stops[-1])) if unbroken else ranges(firsts, self.stops)
        return self.places(rows), stops - (self.stops - self.starts), stops
