"""The source for a grid of text. It settles how each column is written, and streams the rows."""

from __future__ import annotations

from collections.abc import Collection, Iterator, Sequence
from contextlib import suppress
from dataclasses import replace
from functools import partial
from itertools import chain

import numpy as np
import polars as pl

from betahat.errors import DataError, quoted
from betahat.progress import Progress
from betahat.sources import dates, numbers
from betahat.sources.ahead import ahead
from betahat.sources.base import AS_DAYS, IN_UTC, Batch, Kind, Part, Source, key
from betahat.sources.blocks import HEAD_LINES, Block, Span
from betahat.sources.grid import Grid, Shortcut
from betahat.sources.options import override
from betahat.sources.readings import Converter, Misfit, Reading, judge, present
from betahat.sources.totals import TotalsError

_CONSULTED_COLUMNS = 100
_ALL_MIDNIGHT = f"^(?:{dates.MIDNIGHT.pattern})$"


class AmbiguousDatesError(DataError):
    """Another file of the same glob may settle them."""


class Written(Source):
    def __init__(self, grid: Grid, factors: Collection[str]) -> None:
        self.grid = grid
        self.names, self.label = grid.names, grid.file.label
        self._options = grid.options
        self._factors = set(map(key, factors))
        self._verbatim = {self.find(name) for name in grid.options.text}
        self._readings: dict[str, Reading] = {}
        self._shortcuts: dict[str, Shortcut] = {}
        self._decimals: dict[str, str] = {}
        self._notes: dict[tuple[str, str], None] = {}
        self._noted: set[str] = set()

    def find(self, name: str) -> str:
        try:
            return super().find(name)
        except DataError as error:
            raise DataError("\n".join([str(error), *(f"{self.label}: {note}" for note in self.grid.notes)])) from None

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

    def _settled(self, name: str) -> Reading:
        if name in self._verbatim:
            return Reading("text", verbatim=True)
        head = self.grid.head(name)
        values = present(head, self._options) or self._first_values(name)
        factor = key(name) in self._factors
        reading = judge(values, factor, self._options)
        if reading.kind == "number" and values and dates.may_be_serials(name, values):
            if self._options.dates == "excel":
                return Reading("date", order="excel")
            self._note(name, f"is read as numbers; if they are a spreadsheet's dates, use {override('dates', 'excel')}")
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
            self._note(name, f"has {missing!r}, read as missing")
        if reading.decimal == "," and not self._options.decimal:
            self._note(name, "has a decimal comma")
        if all(map(numbers.WHOLE.fullmatch, values)):
            return Shortcut(pl.Int64, missing=missing)
        decimal = reading.decimal or ("." if self.grid.expects_point else None)
        return Shortcut(pl.Float64, decimal, missing) if decimal else None

    def _scan(self, name: str) -> Iterator[pl.Series]:
        """All of a column's cells, for a question that its first ones leave open."""
        for block in self.grid.blocks():
            cells = self.grid.cells(block, [name], {}).columns[name].drop_nulls().str.strip_chars()
            yield cells.filter(~cells.str.to_lowercase().is_in(numbers.MISSING) & ~cells.is_in(self._options.missing))

    def _first_values(self, name: str) -> list[str]:
        values: list[str] = []
        for cells in self._scan(name):
            values += cells.head(HEAD_LINES).to_list()
            if len(values) >= HEAD_LINES // 10:
                break
        return values

    def _decimal(self, name: str, example: str) -> str:
        """The decimal mark of a column whose values, like `example`, can be read both ways."""
        if name not in self._decimals:
            others = (other for other in self.names[:_CONSULTED_COLUMNS] if other != name)
            found = (judge(present(self.grid.head(other), self._options), False, self._options) for other in others)
            marks = {
                reading.evidence.decimal
                for reading in found
                if not reading.evidence.point or not reading.evidence.comma
            }
            marks.discard(None)
            usual = self.grid.expects_point and "." in example
            if usual and "," not in marks:
                return self._decimals.setdefault(name, ".")
            decimal = marks.pop() if len(marks) == 1 and not usual else None
            own = (numbers.evidence(numbers.undressed(cells)[0]).decimal for cells in self._scan(name))
            decimal = decimal or next(filter(None, own), None) or ("." if usual and "." in marks else None)
            if decimal is None:
                digits = example.replace(".", "").replace(",", "")
                raise DataError(
                    f"In {self.label}, column {name!r} has values like {example!r}, which is ambiguous: it could be "
                    f"{digits}, with a thousands separator, or {example.replace(',', '.')}. Say which is the decimal "
                    f"mark, with {override('decimal', '.')}, or with ','."
                )
            self._decimals[name] = decimal
            self._note(name, f"has {example!r}, where {decimal!r} is the decimal mark as elsewhere in the file")
        return self._decimals[name]

    def _with_order(self, name: str, reading: Reading, values: list[str]) -> Reading:
        orders = dates.possible_orders(values)
        order = reading.order or self._options.dates
        if orders and order is None:
            order = self._date_order(name, orders, values)
            if order is None:
                return replace(reading, order=orders[0], any_order=True)
            self._note(name, f"has {order} dates")
        if not reading.order and dates.has_short_year(values[0]):
            self._note(name, "has two-digit years, read as 1969 to 2068")
        if not reading.offsets and not all(cells.str.contains(_ALL_MIDNIGHT).all() for cells in self._scan(name)):
            reading = replace(reading, offsets=True)
        if reading.offsets and any(map(dates.OFFSET.fullmatch, values[:50])):
            self._note(name, IN_UTC)
        elif not reading.offsets and not all(value.endswith(("Z", "+00", "+0000", "+00:00")) for value in values):
            self._note(name, AS_DAYS)
        return replace(reading, order=order)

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
            f"{' or '.join(orders)}. Say which, as in {override('dates', orders[0])}."
        )

    def _note(self, name: str, text: str) -> None:
        self._notes[text, name] = None

    def notes(self, names: Sequence[str]) -> tuple[str, ...]:
        columns: dict[str, list[str]] = {}
        for text, name in sorted(self._notes):
            if name in names:
                columns.setdefault(text, []).append(name)
        about = (f"{'Each of ' if len(own) > 1 else ''}{quoted(own)} {text}." for text, own in columns.items())
        return (*self.grid.notes, *about)

    def check_unchanged(self) -> None:
        self.grid.file.check_unchanged()

    def batches(self, names: Sequence[str]) -> Iterator[Batch]:
        self.check_unchanged()
        names = self._prepared(names)
        with Progress(f"Reading {self.label}", self.grid.total_bytes) as progress:
            threads = min(max(pl.thread_pool_size(), 2), 8)
            for done, batch in ahead(
                lambda block: (block.done, self._batch(block, names)), self.grid.blocks(), threads
            ):
                progress.update(done)
                if batch.size:
                    yield batch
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
        for name in names:
            self.reading(name)
        return list(dict.fromkeys(names))

    def _part(self, span: Span | None, names: Sequence[str]) -> Iterator[Batch]:
        self.grid.file.check_unchanged(times=False)
        return (batch for block in self.grid.blocks(span) if (batch := self._batch(block, names)).size)

    def _converter(self, name: str) -> Converter:
        note, settle = partial(self._note, name), partial(self._decimal, name)
        return Converter(name, self._readings[name], self._options, note, settle)

    def _batch(self, block: Block, names: Sequence[str], checked: bool = True) -> Batch:
        shortcuts = {name: shortcut for name in names if (shortcut := self._shortcuts.get(name))}
        cells = self.grid.cells(block, names, shortcuts)
        batch = Batch(cells.size, {})
        for name, series in cells.columns.items():
            try:
                batch.columns[name] = self._converter(name)(series)
            except Misfit as misfit:
                values = quoted((value.strip()[:40] for value in misfit.values), 4)
                where = f"{'first ' if len(misfit.values) > 1 else ''}in {self.grid.place(block, misfit.row)}"
                message = f"In {self.label}, column {name!r} {misfit.problem} {values} ({where}). {misfit.way_out}."
                if misfit.values[0].strip() == name:
                    message = (
                        f"In {self.label}, the header is repeated {where}, as when files are joined. "
                        "Delete it there, or pass the files one by one, as a glob."
                    )
                raise DataError(message) from None
            if name in shortcuts and series.dtype == pl.String and not block.last:
                self._revise_shortcut(name, shortcuts[name], series)
        if checked and block.last and self.grid.may_have_totals and self._options.footer != 0:
            self._check_for_sums(batch, block.only)
        return batch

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

    def _check_for_sums(self, batch: Batch, whole: bool) -> None:
        """Refuse a last row that holds the sums of those above, though nothing calls it a total."""
        columns = {
            name: np.asarray(column, np.float64)
            for name, column in batch.columns.items()
            if self._readings[name].kind == "number"
        }
        if batch.size < 5 or not columns:
            return
        values = np.array(list(columns.values()))
        last, largest = values[:, -1], np.fmax.reduce(np.abs(values[:, :-1]), axis=1) / 4
        size = np.abs(last) / 4  # quartered, so that no comparison overflows
        if not (size > 1.5 * largest).any():
            return
        others = () if whole else (self._batch(block, list(columns), False) for block in self.grid.blocks())
        with np.errstate(all="ignore"):
            sums = sum((np.nansum(np.array(list(one.columns.values()), np.float64), axis=1) for one in others), 0.0)
            above = (np.nansum(values, axis=1) if whole else sums) - last
            summed = (np.abs(above - last) <= 1e-5 * np.abs(last)) & (last != 0) & np.isfinite(last)
        # Small whole numbers can add up by chance, so one column alone must stand far above the rest.
        if (summed & (size > (1.5 if summed.sum() > 1 else 4) * largest)).any():
            what = f"its last row is the sum of those above in {quoted(np.array(list(columns))[summed])}"
            raise TotalsError.at_end(self.label, what, (self._options.footer or 0) + 1)


def _is_marked(value: str) -> bool:
    return "." in value or "," in value
