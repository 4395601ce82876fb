"""The columns of a series, kept in memory since many models are tried on them."""

from __future__ import annotations

import copy
from collections.abc import Iterator, Sequence

import numpy as np

from betahat.design.transforms import FUNCTIONS
from betahat.errors import DataError
from betahat.formula.terms import mentions
from betahat.note import Note
from betahat.sources.base import Batch, Copy, Kind, Levels, Overlay, Source, collect
from betahat.sources.notes import ZonedTimes
from betahat.sources.values import days_of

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
            numbers = {name: one for name, one in read.columns.items() if isinstance(one, np.ndarray) and len(one)}
            ends = (map(extreme.reduce, numbers.values()) for extreme in (np.fmin, np.fmax))
            self._source.check_ranges(list(numbers), *ends)
            self.held = Batch(read.size, self.held.columns | copy.deepcopy(read.columns))

    def batches(self, names: Sequence[str]) -> Iterator[Batch]:
        self.hold(names)
        yield Batch(self.held.size, {name: self.held.columns[name] for name in names})

    def only(self, names: Sequence[str]) -> HeldColumns:
        narrowed = HeldColumns(Copy(self, self._from_source(names)), self.adds_trend)
        narrowed.held, narrowed.index_name = collect(self, names), self.index_name
        return narrowed


def has_column(source: Source, name: str) -> bool:
    return any(other.strip().casefold() == name.strip().casefold() for other in source.names)


class TextDates(Overlay):
    """A source in which one column of text, such as "1970 Q1" or "1991-W06", is read as dates."""

    def __init__(self, source: Source, name: str) -> None:
        super().__init__(source)
        self._name = name

    def kind(self, name: str) -> Kind:
        return "date" if name == self._name else self.source.kind(name)

    def batches(self, names: Sequence[str]) -> Iterator[Batch]:
        for batch in self.source.batches(names):
            if isinstance(column := batch.columns.get(self._name), Levels):
                days = np.append(days_of(column.labels, False), np.nan)[column.codes]
                if (unread := np.isnan(days) & (column.codes >= 0)).any():
                    label = column.labels[column.codes[unread][0]]
                    raise DataError(
                        f"The time column {self._name!r} must hold numbers or dates, but holds {label!r:.40}."
                    )
                batch = Batch(batch.size, batch.columns | {self._name: days})
            yield batch
