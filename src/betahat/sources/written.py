"""The source for a grid of text. It settles how each column is written, and streams the rows."""

from __future__ import annotations

from collections import Counter
from collections.abc import Callable, Collection, Iterator, Sequence
from contextlib import suppress
from dataclasses import replace
from functools import cache, cached_property, partial
from itertools import chain, groupby
from typing import Any

import numpy as np
import polars as pl

from betahat.errors import DataError, quoted
from betahat.note import Note
from betahat.progress import Progress
from betahat.sources import dates, numbers
from betahat.sources.base import Batch, Column, Kind, Part, Source, key
from betahat.sources.blocks import HEAD_LINES, Span, TextBlock
from betahat.sources.grid import CellColumns, Grid, Shortcut
from betahat.sources.notes import ColumnNote, PercentAsWritten, Trait, ZonedTimes
from betahat.sources.options import override
from betahat.sources.prefetch import prefetched
from betahat.sources.readings import Converter, Misfit, Reading, judge, present
from betahat.sources.screening import Screen
from betahat.sources.zones import zoned_times

_CONSULTED_COLUMNS = 100
_SCANNED_BYTES = 32 << 20


class AmbiguousDatesError(DataError):
    """Another file of the same glob may settle them."""


class Written(Source):
    def __init__(self, grid: Grid, factors: Collection[str]) -> None:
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
        self._noted: set[str] = set()
        self._scanned: dict[str, list[pl.Series]] = {}
        self._scans = 0
        self._screened = False
        self._extremes: dict[str, Any] = {}

    def __getstate__(self) -> dict[str, Any]:
        return self.__dict__ | {"_scanned": {}, "_unique": set()}

    @property
    def screens_totals(self) -> bool:
        return self.grid.screens_totals and self._options.footer != 0

    @screens_totals.setter
    def screens_totals(self, screens: bool) -> None:
        self.grid.screens_totals = screens

    def find(self, name: str) -> str:
        try:
            return name if name in self._unique else super().find(name)
        except DataError as error:
            if name.startswith("#") and name[1:].strip() == self.names[0]:
                return self.names[0]  # the mark was taken for that of a comment
            way = "" if key(name) in map(key, self.names) else self.grid.way_to(name)
            hints = [way] if way else [f"{self.label}: {note}" for note in self.grid.notes]
            raise DataError("\n".join([str(error), *hints])) from None

    def as_they_are(self, names: Collection[str]) -> Source:
        factors = self._factors.difference(map(key, names))
        return self if factors == self._factors else Written(self.grid, factors)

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
        if name in self._verbatim:
            return Reading("text", verbatim=True)
        head = self.grid.head(name)
        values = present(head, self._options) or self._first_values(name)
        factor = key(name) in self._factors
        if not values and any(cell.strip().lower() not in (*numbers.MISSING, *self._options.missing) for cell in head):
            return Reading("text", factor=factor)  # marks alone, such as stars or ticks, are levels
        reading = judge(values, factor, self._options)
        if reading.kind == "number" and values and dates.DATE_NAME.search(name) and dates.are_serials(values):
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
        if missing and missing.strip() not in ("NA", "NaN", "nan", "", *self._options.missing):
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
        found = (judge(values, False, self._options).evidence for values in heads)
        return {one.decimal for one in found if one.decimal and not (one.point and one.comma)}

    def _decimal(self, name: str, example: str) -> str:
        """The decimal mark of a column whose values, like `example`, can be read both ways."""
        if name not in self._decimals:
            marks = set(self._marks)
            usual = self.grid.expects_point and "." in example
            if usual and "," not in marks:
                return self._decimals.setdefault(name, ".")
            decimal = marks.pop() if len(marks) == 1 and not usual else None
            shown = (numbers.evidence(numbers.undressed(cells)[0]).decimal for cells in self._scan(name))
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
        example = None
        for cells in chain([pl.Series(values)], self._scan(name)):
            cells = cells.unique(maintain_order=True)
            days = np.array([dates.to_days(cells, order) for order in orders])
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

    def check_unchanged(self) -> None:
        self.grid.file.check_unchanged()

    def batches(self, names: Sequence[str]) -> Iterator[Batch]:
        self.check_unchanged()
        names = self._prepared(names)
        with Progress(f"Reading {self.label}", self.grid.total_bytes) as progress:
            threads = min(max(pl.thread_pool_size(), 2), 8)
            read = partial(self._batch, names=names)
            for batch, last, done in prefetched(read, self.grid.blocks(), threads):
                progress.update(done)
                if batch.size:
                    yield batch
                if last:
                    break
        self.check_unchanged()

    def parts(self, names: Sequence[str]) -> Sequence[Part]:
        self.check_unchanged()
        names = self._prepared(names)
        if not (spans := self.grid.spans()):
            return super().parts(names)
        # A worker's notes stay with it, so those that the two ends of the file give are made here.
        if not self._noted.issuperset(names):
            self._noted.update(names)
            self.grid.note_footer()
            for name in names:
                with suppress(Misfit):
                    self._converter(name)(pl.Series(self.grid.head(name), dtype=pl.String))
        return [partial(self._part, span, names) for span in spans]

    def _prepared(self, names: Sequence[str]) -> list[str]:
        if self.screens_totals and not self._screened:
            self.grid.refuse_totals()
            self._screened = True
        for name in names:
            self.reading(name)
        return list(dict.fromkeys(names))

    def _part(self, span: Span | None, names: Sequence[str]) -> Iterator[Batch]:
        self.grid.file.check_unchanged(times=False)
        for block in self.grid.blocks(span):
            batch, last, _ = self._batch(block, names)
            if batch.size:
                yield batch
            if last:
                return

    def _converter(self, name: str) -> Converter:
        note, settle = partial(self._note, name), partial(self._decimal, name)
        return Converter(name, self.reading(name), self._options, note, settle)

    def _batch(self, block: TextBlock, names: Sequence[str]) -> tuple[Batch, bool, int]:
        """A block's rows, whether the table ends with them, and the bytes read so far."""
        shortcuts = {name: shortcut for name in names if (shortcut := self._shortcuts.get(name))}
        cells = self.grid.cells(block, names, shortcuts)
        batch = Batch(cells.size, {})
        for name, series in cells.columns.items():
            batch.columns[name] = self._converted(name, cells, partial(self.grid.place, block))
            if name in shortcuts and series.dtype == pl.String and not block.last:
                self._revise_shortcut(name, shortcuts[name], series)
        self._screen(block, batch, cells.last)
        return batch, cells.last, block.done

    def _converted(self, name: str, cells: CellColumns, place: Callable[[int], str]) -> Column:
        try:
            return self._converter(name)(cells.columns[name])
        except Misfit as misfit:
            values = quoted((value.strip()[:40] for value in misfit.values), 4)
            where = f"{'first ' if len(misfit.values) > 1 else ''}in {place(misfit.row)}"
            numeric = (other for other in cells.columns if (one := self._readings.get(other)) and one.kind == "number")
            row = {str(cells.columns[other][misfit.row]) for other in numeric}
            way_out = misfit.way_out
            if sum(word[:1].isalpha() and not numbers.is_missing(word) for word in row - {"None"}) == len(row) > 1:
                way_out = f"If that row starts another table, put an empty row above it. If not: {way_out}"
            problem = f"column {name!r} {misfit.problem} {values} ({where}). {way_out}"
            if misfit.values[0].strip() == name:
                problem = (
                    f"the header is repeated {where}, as when files are joined. "
                    "Delete it there, or pass the files one by one, as a glob"
                )
            raise DataError(f"In {self.label}, {problem}.") from None

    def faults(self, names: Sequence[str]) -> dict[str, str]:
        """Why each of these columns that cannot be read cannot, all found in one pass."""
        found: dict[str, str] = {}
        for block, cells in self._cells(names):
            place = cache(partial(self.grid.place, block))
            screen = Screen(self.label, replace(self._options, footer=0), place)
            for name in (name for name in names if name not in found):
                try:
                    column = self._converted(name, cells, place)
                    screen.check({name: column} if self.kind(name) == "number" else {})
                except DataError as error:
                    found[name] = str(error)
        return found

    def _screen(self, block: TextBlock, batch: Batch, last: bool) -> None:
        names = [name for name in batch.columns if self._readings[name].kind != "date"]

        def everything() -> Iterator[dict[str, Any]]:
            for other, cells in self._cells(names):
                yield {name: self._converted(name, cells, partial(self.grid.place, other)) for name in names}

        first = not block.index and not block.span.start
        options = self._options if self.screens_totals and (first or last) else replace(self._options, footer=0)
        place = partial(self.grid.place, block)
        runs = None if first and last else everything
        has_footer = last and self.grid.takes_footer
        screen = Screen(self.label, options, place, everything=runs, has_footer=has_footer, extremes=self._extremes)
        screen.check({name: batch.columns[name] for name in names}, last=last)

    def _revise_shortcut(self, name: str, shortcut: Shortcut, cells: pl.Series) -> None:
        """After a late surprise, spare later blocks a failed attempt. This changes the speed, never a value."""
        if shortcut.decimal != ".":
            return
        cells = cells.filter(cells != (shortcut.missing or ""))
        for dtype in (shortcut.dtype, pl.Float64) if self.grid.expects_point else (shortcut.dtype,):
            if not cells.cast(dtype, strict=False).has_nulls() and (
                dtype == pl.Int64 or self._readings[name].decimal != ","
            ):
                self._shortcuts[name] = replace(shortcut, dtype=dtype)
                return
        self._shortcuts.pop(name, None)


def _is_marked(value: str) -> bool:
    return "." in value or "," in value
