"""How each column of a grid of text is written: its type, its decimal mark, the order of its dates."""

from __future__ import annotations

import re
from collections import Counter
from collections.abc import Collection, Iterator, Sequence
from dataclasses import replace
from functools import cached_property
from itertools import chain, groupby
from typing import Any

import numpy as np
import polars as pl

from betahat.errors import DataError
from betahat.note import Note
from betahat.sources import numbers
from betahat.sources.base import Kind, Source, key
from betahat.sources.column_types import Reading, column_type, present
from betahat.sources.converter import UNREMARKABLE
from betahat.sources.grid import CellColumns, Shortcut, TextGrid
from betahat.sources.notes import ColumnNote, PercentAsWritten, Trait, ZonedTimes
from betahat.sources.options import override
from betahat.sources.text_file import HEAD_LINES, TextBlock
from betahat.sources.zones import zoned_times

_DATE_NAME = re.compile("date|datum|fecha|day|week|month|time|period", re.IGNORECASE)
_CONSULTED_COLUMNS = 100
_SCANNED_BYTES = 32 << 20


class AmbiguousDatesError(DataError):
    """Another file of the same glob may settle them."""


class TextColumns(Source):
    """Each column is settled when it is first asked for: by its first values, or failing that by all of them."""

    def __init__(self, grid: TextGrid, factors: Collection[str]) -> None:
        self.grid = grid
        self.names, self.label = grid.names, grid.file.label
        self._options = grid.options
        self._factors = set(map(key, factors))
        self._unique = {name for name, count in Counter(self.names).items() if count == 1}
        self._verbatim = {self.find(name) for name in grid.options.text}
        self._readings: dict[str, Reading] = {}
        self._shortcuts: dict[str, Shortcut] = {}
        self._decimals: dict[str, str] = {}
        self._zones: dict[str, ZonedTimes] = {}
        self._notes: set[tuple[Trait, str, str]] = set()
        self._scanned: dict[str, list[pl.Series]] = {}
        self._scans = 0

    def __getstate__(self) -> dict[str, Any]:
        return self.__dict__ | {"_scanned": {}, "_unique": set()}

    def find(self, name: str) -> str:
        try:
            return name if name in self._unique else super().find(name)
        except DataError as error:
            if name.startswith("#") and name[1:].strip() == self.names[0]:
                return self.names[0]  # the mark was taken for that of a comment
            way = "" if key(name) in map(key, self.names) else self.grid.hint_for(name)
            hints = [way] if way else [f"{self.label}: {note}" for note in self.grid.notes]
            raise DataError("\n".join([str(error), *hints])) from None

    def kind(self, name: str) -> Kind:
        return self.reading(name).kind

    def reading(self, name: str) -> Reading:
        if name not in self._readings:
            self._readings[name] = self._settled(name)
        return self._readings[name]

    def adopt(self, name: str, reading: Reading) -> None:
        """Read a column as another file's is read."""
        self._readings[name] = reading
        self._shortcuts.pop(name, None)

    def zoned(self, name: str) -> ZonedTimes | None:
        self.reading(name)
        return self._zones.get(name)

    def set_clock(self, name: str, local: bool) -> None:
        self._readings[name] = replace(self.reading(name), offsets=not local)
        self._zones[name] = ZonedTimes(name, self._zones[name].zone, local)

    def keep_percent(self, name: str) -> None:
        self._readings[name] = replace(self.reading(name), fractions=False)

    def _settled(self, name: str) -> Reading:
        if name in self.grid.unreadable:
            raise DataError(self.grid.unreadable[name])
        if name in self._verbatim:
            return Reading("text", verbatim=True)
        head = self.grid.head(name)
        values = present(head, self._options) or self._first_values(name)
        factor = key(name) in self._factors
        if not values and any(cell.strip().lower() not in (*numbers.MISSING, *self._options.missing) for cell in head):
            return Reading("text", factor=factor)  # marks alone, such as stars or ticks, are levels
        reading = column_type(values, factor, self._options)
        if reading.kind == "number" and values and _DATE_NAME.search(name) and numbers.are_serials(values):
            if (order := self._given_order) and order.startswith("excel"):
                return Reading("date", order=order)
            self._note(name, "day numbers")
        if reading.kind == "date":
            try:
                return self._with_order(name, reading, values)
            except AmbiguousDatesError:
                if factor:
                    return Reading("text", factor=True)
                raise
        if reading.kind != "number":
            return reading
        found = reading.evidence
        decimal = self._options.decimal or found.decimal
        if found.point and found.comma and not self._options.decimal:
            decimal = "," if 2 * sum("," in value for value in values) > sum(map(_is_marked, values)) else "."
        reading = replace(reading, decimal=decimal or (self._decimal(name, found.either) if found.either else None))
        if shortcut := self._shortcut(name, reading, head, values):
            self._shortcuts[name] = shortcut
        return reading

    def _shortcut(self, name: str, reading: Reading, head: Sequence[str], values: Sequence[str]) -> Shortcut | None:
        spellings = set(head).difference(values, [""]) if len(values) < len(head) else set()
        if reading.unit or len(spellings) > 1 or present(list(spellings), self._options):
            return None
        missing = spellings.pop() if spellings else None
        if missing and missing.strip() not in (*UNREMARKABLE, *self._options.missing):
            self._note(name, "missing", missing.strip())
        if reading.decimal == "," and not self._options.decimal:
            self._note(name, "decimal", ",")
        if all(map(numbers.WHOLE.fullmatch, values)):
            return Shortcut(pl.Int64, missing=missing)
        decimal = reading.decimal or ("." if self.grid.expects_point else None)
        return Shortcut(pl.Float64, decimal, missing) if decimal else None

    @property
    def _given_order(self) -> str | None:
        return self.grid.serials if self._options.dates == "excel" else self._options.dates

    def _cells(self, names: Sequence[str]) -> Iterator[tuple[TextBlock, CellColumns]]:
        for block in self.grid.blocks():
            yield block, (cells := self.grid.cells(block, names, {}))
            if cells.last:
                return

    def _scan(self, name: str) -> Iterator[pl.Series]:
        """All of a column's values, for a question that its first ones leave open.

        A wide file may raise such a question for every column, so each read also takes ever more of those that follow.
        """
        if name not in self._scanned:
            room = (
                _SCANNED_BYTES * len(self.names) // max(self.grid.file.size * (10 if self.grid.file.packing else 1), 1)
            )
            start, self._scans = self.names.index(name), self._scans + 1
            if len(names := list(dict.fromkeys(self.names[start : start + min(4 ** (self._scans - 1), room)]))) > 1:
                blocks = list(self._cells(names))
                self._scanned = {name: [cells.columns[name] for _, cells in blocks] for name in names}
        for column in self._scanned.get(name) or (cells.columns[name] for _, cells in self._cells([name])):
            column = column.drop_nulls().str.strip_chars()
            absent = filter(numbers.is_missing, column.filter(~column.str.contains("[1-9]")).unique())
            yield column.filter(~column.is_in([*absent, *self._options.missing]))

    def _first_values(self, name: str) -> list[str]:
        values: list[str] = []
        for cells in self._scan(name):
            values += cells.head(HEAD_LINES).to_list()
            if len(values) >= HEAD_LINES // 10:
                break
        return values

    @cached_property
    def _marks(self) -> set[str]:
        """The decimal marks that the first columns show beyond doubt."""
        heads = (present(self.grid.head(name), self._options) for name in self.names[:_CONSULTED_COLUMNS])
        found = (column_type(values, False, self._options).evidence for values in heads)
        return {one.decimal for one in found if one.decimal and not (one.point and one.comma)}

    def _decimal(self, name: str, example: str) -> str:
        """The decimal mark of a column whose values, like `example`, can be read both ways."""
        if name not in self._decimals:
            marks = set(self._marks)
            usual = self.grid.expects_point and "." in example
            if usual and "," not in marks:
                return self._decimals.setdefault(name, ".")
            decimal = marks.pop() if len(marks) == 1 and not usual else None
            shown = (numbers.evidence(numbers.without_signs(cells)[0]).decimal for cells in self._scan(name))
            decimal = decimal or next(filter(None, shown), None) or ("." if usual and "." in marks else None)
            if decimal is None:
                digits = example.replace(".", "").replace(",", "")
                raise DataError(
                    f"In {self.label}, column {name!r} has values like {example!r}, which is ambiguous: it could be "
                    f"{digits}, with a thousands separator, or {example.replace(',', '.')}. Say which is the decimal "
                    f"mark, with {override('decimal', '.')} or {override('decimal', ',')}."
                )
            self._decimals[name] = decimal
            self._note(name, "decimal elsewhere", decimal)
        return self._decimals[name]

    def _with_order(self, name: str, reading: Reading, values: list[str]) -> Reading:
        from betahat.sources import dates

        orders = dates.possible_orders(values)
        order, any_order = reading.order or self._given_order, False
        if orders and order is None:
            order = self._date_order(name, orders, values)
            if order:
                self._note(name, "date order", order)
            order, any_order = order or orders[0], order is None
        if not reading.order and dates.has_short_year(values[0]):
            self._note(name, "short years")
        if (zone := dates.zone_of(values[:: len(values) // 50 + 1])) is not None:
            pieces = chain([pl.Series(values)], self._scan(name))
            self._zones[name] = zoned_times(name, zone, (dates.to_days(cells, order, False) for cells in pieces))
            reading = replace(reading, offsets=not self._zones[name].local)
        return replace(reading, order=order, any_order=any_order)

    def _date_order(self, name: str, orders: Sequence[str], values: list[str]) -> str | None:
        """The one order in which all the dates exist; None if the order makes no difference."""
        from betahat.sources.dates import to_days

        example = None
        for cells in chain([pl.Series(values)], self._scan(name)):
            cells = cells.unique(maintain_order=True)
            days = np.array([to_days(cells, order) for order in orders])
            valid = np.isfinite(days)
            failures = (valid.any(axis=0) & ~valid).sum(axis=1)
            differ = np.flatnonzero(valid.all(axis=0) & (days != days[0]).any(axis=0))
            example = example or (cells[int(differ[0])] if len(differ) else None)
            orders = [order for order, count in zip(orders, failures, strict=True) if count == failures.min()]
            if len(orders) == 1 or failures.min():
                return orders[0]
        if example is None:
            return None
        raise AmbiguousDatesError(
            f"In {self.label}, column {name!r} has ambiguous dates like {example!r}, which could be "
            f"{' or '.join(orders)}. Say which, with {' or '.join(override('dates', order) for order in orders)}."
        )

    def _note(self, name: str, trait: Trait, detail: str = "") -> None:
        self._notes.add((trait, detail, name))

    def notes(self, names: Sequence[str]) -> tuple[Note, ...]:
        asked = set(names)
        percent = {name: one.fractions for name in names if (one := self._readings.get(name)) and one.unit == "%"}
        traits = sorted(self._notes | {("percent", "", name) for name in filter(percent.get, percent)})
        about: list[Note] = [
            ColumnNote(tuple(name for _, _, name in alike), *trait)
            for trait, alike in groupby((one for one in traits if one[2] in asked), lambda one: one[:2])
        ]
        about += [PercentAsWritten(name) for name, fractions in percent.items() if not fractions]
        about += [zone for name, zone in self._zones.items() if name in asked and zone.zone != "UTC"]
        return (*self.grid.notes, *about)


def _is_marked(value: str) -> bool:
    return "." in value or "," in value
