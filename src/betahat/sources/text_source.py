"""The source for a grid of text, which converts and screens its rows a block at a time."""

from __future__ import annotations

from collections.abc import Callable, Collection, Iterator, Sequence
from contextlib import suppress
from dataclasses import replace
from functools import cache, partial
from typing import Any

import polars as pl

from betahat.errors import DataError, quoted
from betahat.progress import Progress
from betahat.sources import numbers
from betahat.sources.base import Batch, Column, Part, Source, key
from betahat.sources.converter import BadCellsError, Converter
from betahat.sources.grid import CellColumns, Shortcut, TextGrid
from betahat.sources.prefetch import prefetched
from betahat.sources.screening import Screen
from betahat.sources.text_columns import TextColumns
from betahat.sources.text_file import Span, TextBlock


class TextSource(TextColumns):
    def __init__(self, grid: TextGrid, factors: Collection[str]) -> None:
        super().__init__(grid, factors)
        self._noted: set[str] = set()
        self._screened = False
        self._extremes: dict[str, Any] = {}

    @property
    def screens_totals(self) -> bool:
        return self.grid.screens_totals and self._options.footer != 0

    @screens_totals.setter
    def screens_totals(self, screens: bool) -> None:
        self.grid.screens_totals = screens

    def as_they_are(self, names: Collection[str]) -> Source:
        factors = self._factors.difference(map(key, names))
        return self if factors == self._factors else TextSource(self.grid, factors)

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
                with suppress(BadCellsError):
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
        except BadCellsError as bad:
            values = quoted((value.strip()[:40] for value in bad.values), 4)
            where = f"{'first ' if len(bad.values) > 1 else ''}in {place(bad.row)}"
            numeric = (other for other in cells.columns if (one := self._readings.get(other)) and one.kind == "number")
            row = {str(cells.columns[other][bad.row]) for other in numeric}
            way_out = bad.way_out
            if sum(word[:1].isalpha() and not numbers.is_missing(word) for word in row - {"None"}) == len(row) > 1:
                way_out = f"If that row starts another table, put an empty row above it. If not: {way_out}"
            problem = f"column {name!r} {bad.problem} {values} ({where}). {way_out}"
            if bad.values[0].strip() == name:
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
