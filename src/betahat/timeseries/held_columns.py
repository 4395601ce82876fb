"""The columns of a series, kept in memory since many models are tried on them."""

from __future__ import annotations

import copy
from collections.abc import Iterator, Sequence

import numpy as np

from betahat.design.transforms import FUNCTIONS
from betahat.formula.terms import mentions
from betahat.note import Note
from betahat.sources.base import Batch, Copy, Kind, Source, collect
from betahat.sources.notes import ZonedTimes

TREND = "trend"


class HeldColumns(Source):
    """A source that keeps a copy of each column that is read, and can add a column `trend`."""

    def __init__(self, source: Source, trend: bool) -> None:
        self.label, self.origin, self.index = source.label, source.origin, source.index
        self._source, self.adds_trend, self.held = source, trend, Batch(0, {})
        self.names = (*source.names, *[TREND] * trend)
        self.index_name: str | None = None
        """The column that was made from a pandas index, if one was."""

    def _from_source(self, names: Sequence[str]) -> list[str]:
        return [name for name in names if not (self.adds_trend and name == TREND)]

    def kind(self, name: str) -> Kind:
        return self._source.kind(name) if self._from_source([name]) else "number"

    def zoned(self, name: str) -> ZonedTimes | None:
        return self._source.zoned(name) if self._from_source([name]) else None

    def notes(self, names: Sequence[str]) -> tuple[Note | str, ...]:
        return self._source.notes(self._from_source(names))

    def anew(self, trend: bool) -> HeldColumns:
        """For another formula: with the columns that were read, but for `trend`, which is yet to be counted."""
        twin, names = HeldColumns(self._source, trend and not has_column(self._source, TREND)), list(self.held.columns)
        twin.held = Batch(self.held.size, {name: self.held.columns[name] for name in self._from_source(names)})
        twin.index_name = self.index_name
        return twin

    def makes_columns(self, formula: str) -> bool:
        """Whether a fit of this formula reads a column that is not in the data: the trend, or a pandas index."""
        return bool(self.index_name) or (
            TREND in mentions(formula, FUNCTIONS)[0] and not has_column(self._source, TREND)
        )

    def localised(self, name: str) -> HeldColumns:
        twin = copy.copy(self)
        twin._source = self._source.localised(name)
        twin.held = Batch(self.held.size, {key: column for key, column in self.held.columns.items() if key != name})
        return twin

    def hold(self, names: Sequence[str]) -> None:
        if unread := [name for name in self._from_source(names) if name not in self.held.columns]:
            self._source.check_unchanged()
            read = collect(self._source, unread)
            self.held = Batch(read.size, self.held.columns | copy.deepcopy(read.columns))
            numbers = {name: np.asarray(read.columns[name]) for name in unread if self.kind(name) == "number"}
            if read.size:
                lows, highs = ([end.reduce(x) for x in numbers.values()] for end in (np.fmin, np.fmax))
                self._source.check_ranges(list(numbers), lows, highs)

    def batches(self, names: Sequence[str]) -> Iterator[Batch]:
        self.hold(names)
        yield Batch(self.held.size, {name: self.held.columns[name] for name in names})

    def only(self, names: Sequence[str]) -> HeldColumns:
        narrowed = HeldColumns(Copy(self, self._from_source(names)), self.adds_trend)
        narrowed.held, narrowed.index_name = collect(self, names), self.index_name
        return narrowed


def has_column(source: Source, name: str) -> bool:
    return any(other.strip().casefold() == name.strip().casefold() for other in source.names)
