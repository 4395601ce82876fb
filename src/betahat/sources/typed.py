"""What sources share whose columns have types of their own, and so need no parsing."""

from __future__ import annotations

from collections.abc import Callable, Collection, Iterable, Iterator, Sequence
from typing import Any

import numpy as np

from betahat.note import Note
from betahat.sources.base import Batch, Column, Kind, Levels, Source, key
from betahat.sources.kinds import as_kind, without
from betahat.sources.notes import ZonedTimes
from betahat.sources.options import Options
from betahat.sources.screening import Screen
from betahat.sources.values import from_values, zone_of
from betahat.sources.zones import zoned_times

SLICE_CELLS = 2_500_000
_NO_OPTIONS = Options()


def slice_rows(names: Sequence[str]) -> int:
    return min(max(SLICE_CELLS // max(len(names), 1), 1), 250_000)


class Typed(Source):
    _searches_every_row = True
    """For codes. It costs little beside decoding the rows."""

    def __init__(self, names: Iterable[str], label: str) -> None:
        self.names, self.label = tuple(names), label
        self.options = _NO_OPTIONS
        self._factors: Collection[str] = ()
        self._kinds: dict[str, Kind] = {}
        self._zones: dict[str, ZonedTimes] = {}
        self._notes: dict[str, Note] = {}
        self._screened: set[str] = set()
        self._extremes: dict[str, Any] = {}
        self.screens_totals = False

    def configured(self, options: Options | None, factors: Collection[str]) -> Source:
        """As a user's data: read with these options, and screened for totals and for codes that mean missing."""
        self._factors, self.screens_totals = factors and set(map(key, factors)), True
        if options:
            self.options = options
            self._kinds |= {self.find(name): "text" for name in options.text}
        return self

    def zoned(self, name: str) -> ZonedTimes | None:
        self.kind(name)
        return self._zones.get(name)

    def set_clock(self, name: str, local: bool) -> None:
        self._zones[name] = ZonedTimes(name, self._zones[name].zone, local)

    def notes(self, names: Sequence[str]) -> tuple[Note | str, ...]:
        notes = self._notes | {name: zoned for name, zoned in self._zones.items() if zoned.zone != "UTC"}
        return tuple(notes[name] for name in names if name in notes) if notes else ()

    def _settle(self, name: str, sample: Any, pieces: Iterable[Any]) -> tuple[Kind, Column]:
        """Take a column's kind from a sample, which is returned converted. Only zoned times need all its pieces."""
        kind, column = from_values(sample)
        if kind == "date" and (zone := zone_of(sample, column)) is not None:
            self._zones[name] = zoned_times(name, zone, (np.asarray(from_values(piece, True)[1]) for piece in pieces))
        self._kinds[name] = kind
        return kind, column

    def _converted(self, name: str, values: Any) -> Column:
        """A piece of a column whose kind is settled."""
        local = name in self._zones and self._zones[name].local
        return self._conformed(name, *from_values(values, local, dates=self._kinds[name] == "date"))

    def _conformed(self, name: str, kind: Kind, column: Column) -> Column:
        column = column if kind == "date" else without(column, self.options.missing)
        return as_kind(self._kinds[name], kind, column, f"In {self.label}, column {name!r}")

    def _amounts(self, batch: Batch) -> dict[str, Any]:
        return {
            name: column
            for name, column in batch.columns.items()
            if self._kinds[name] == "number" and not (self._factors and key(name) in self._factors)
        }

    def _screen(
        self,
        batch: Batch,
        start: int = 0,
        cells: Callable[[int], Iterable[object]] | None = None,
        whole: Callable[[], Iterator[Batch]] | None = None,
        last: bool = True,
    ) -> Batch:
        """`cells` gives all that a row of the source holds, and `whole` all its batches, if there are several."""
        if self.screens_totals and not self._screened.issuperset(batch.columns):
            levels = {name: column for name, column in batch.columns.items() if isinstance(column, Levels)}
            screen = Screen(
                self.label,
                self.options,
                lambda row: f"row {start + row + 1:,}",
                lambda row: cells(start + row) if cells else (),
                None if whole is None else lambda: map(self._amounts, whole()),
                extremes=self._extremes,
            )
            screen.check(self._amounts(batch) | levels, self._searches_every_row, last)
        return batch
