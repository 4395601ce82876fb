"""A sheet of an Excel or OpenDocument workbook."""

from __future__ import annotations

from collections.abc import Collection, Iterator, Mapping, Sequence
from contextlib import contextmanager
from dataclasses import replace
from functools import partial
from typing import Any, NamedTuple

import fastexcel
import numpy as np
import polars as pl

from betahat.errors import DataError, quoted, suggestion
from betahat.sources import grid, notes
from betahat.sources.base import key
from betahat.sources.cell_shapes import Row
from betahat.sources.grid import CellColumns, Shortcut, TextGrid
from betahat.sources.header import SEARCHED_ROWS, TableLayout, find_layout
from betahat.sources.options import Options, override
from betahat.sources.paths import File
from betahat.sources.table_end import TAIL_ROWS, find_end
from betahat.sources.text_file import HEAD_LINES, Span, TextBlock
from betahat.sources.workbook_details import SheetDetails, counts_from_1904, sheet_details

_EARLY_DATE = "^(?:1899-12|19[0-4][0-9]-[0-9]{2})-[0-9]{2} "
"""A workbook counts its dates from 1900 or 1904, and a time or a duration comes out as a date soon after."""


class _Candidate(NamedTuple):
    score: tuple[Any, ...]
    """First of all, how many of the wanted columns the sheet has."""
    name: str
    text: pl.DataFrame
    layout: TableLayout
    details: SheetDetails
    merged: list[pl.Expr]


class Sheet(TextGrid):
    """It is held in memory, as a sheet has at most a million rows."""

    def __init__(self, file: File, options: Options, wanted: Collection[str]) -> None:
        self.file, self.options, self.notes = file, options, {}
        with file.open() as stream:
            content = stream.read()
        with _refusing(file.label):
            book = fastexcel.read_excel(content)
            _, name, self._text, self._layout, details, merged = self._choose(book, content, wanted)
            self.names = self._layout.names
            self.notes.update(dict.fromkeys(self._layout.notes))
            self._rows = self._data_rows()
            cells = self._with_durations(book, name, self._with_exact_numbers(book, name, self._text))
            self._cells = cells.with_columns(merged)[self._rows]
        self._near_gaps = self._rows_near_gaps()
        self._text = self._text.head(10 * HEAD_LINES)
        self.unreadable = self._uncomputed(details)
        if hidden := int(self._rows.is_in(details.hidden).sum()):
            self.notes[notes.HiddenRows(hidden)] = None
        if options.dates == "excel" and counts_from_1904(content):
            self.serials = "excel-1904"

    def _choose(self, book: Any, content: bytes, wanted: Collection[str]) -> _Candidate:
        """The sheet with most of the wanted columns. Two such sheets are a question for the user."""
        tables: list[_Candidate] = []
        faults, keys = [], set(map(key, wanted))
        for name in self._candidates(book.sheet_names):
            try:
                with _refusing(subject := f"In {self.file.label}, the sheet {name!r}"):
                    if (details := sheet_details(content, book.sheet_names, name, subject)).is_chart:
                        continue
                    sheet = _load(book, name, "string")
                    merged = list(_unmerged(sheet, details.merged))
                    text = sheet.to_polars().fill_null("").with_columns(merged)
            except DataError as error:
                faults += [] if tables and not keys else [error]
                continue
            rows = text.head((self.options.header or 0) + SEARCHED_ROWS).rows()
            layout = find_layout(rows, range(1, len(rows) + 1), "row", self.options.header)
            if layout.names:
                is_table = len(layout.names) > 1 and text.height > layout.start + 1, layout.top is not None
                score = len(keys.intersection(map(key, layout.names))), sheet.visible == "visible", is_table
                tables.append(_Candidate(score, name, text, layout, details, merged))
        if faults and not (keys and any(table.score[0] == len(keys) for table in tables)):
            raise faults[0]
        if not tables:
            raise DataError(f"{self.file.label} is empty{' in that sheet' if self.options.sheet else ''}.")
        best = max(tables, key=lambda table: table.score)
        name, equals = best.name, [table.name for table in tables if table.score == best.score]
        if len(equals) > 1 and keys and best.score[0] == len(keys):
            raise DataError(
                f"In {self.file.label}, the sheets {quoted(equals)} all have these columns. "
                f"Choose one, as in {override('sheet', name)}."
            )
        if self.options.sheet is None and len(names := book.sheet_names) > 1:
            self.notes[notes.SheetChosen(name, names.index(name) + 1, len(names))] = None
        return best

    def _candidates(self, names: list[str]) -> list[str]:
        sheet = self.options.sheet
        if sheet is None:
            return names
        if isinstance(sheet, str) and (named := [name for name in names if key(name) == key(sheet)]):
            return named[:1]
        if str(sheet).isdecimal() and 1 <= int(sheet) <= len(names):
            return [names[int(sheet) - 1]]
        raise DataError(f"{self.file.label} has no sheet {sheet!r}. {suggestion(str(sheet), names, 'sheets')}")

    def _with_exact_numbers(self, book: Any, name: str, text: pl.DataFrame) -> pl.DataFrame:
        """As text, a number cell keeps only nine decimals. Spell it in full, and with an exponent, which leaves no
        doubt about its point whatever the text cells around it do."""
        numbers = _load(book, name, "float").to_polars()
        commas = self.options.decimal == "," or any(column.str.contains("[0-9],[0-9]").any() for column in text)
        # Text that looks like a number is also given as a float, but not as a boolean.
        stored = _load(book, name, "boolean").to_polars() if commas else numbers
        columns = []
        for cells, values, native in zip(text, numbers, stored, strict=True):
            fractional = (values != values.floor()) & native.is_not_null() & values.is_finite()
            columns.append(_spelt(values).zip_with(fractional.fill_null(False), cells))
        return pl.DataFrame(dict(zip(text.columns, columns, strict=True)))

    def _with_durations(self, book: Any, name: str, cells: pl.DataFrame) -> pl.DataFrame:
        """Times of day and durations as numbers of days. As text they are dates, or in ods are absent."""
        if b"mimetype" not in self.file.start and not any(column.str.contains(_EARLY_DATE).any() for column in cells):
            return cells
        durations, found = _load(book, name, "duration").to_polars(), []
        for place, column in zip(self._layout.positions, self.names, strict=True):
            days = durations[:, place].dt.total_milliseconds() / 86_400_000
            rows = self._rows.filter(days.gather(self._rows).is_not_null())
            if rows.is_empty() or days[rows[0]] > 20_000:
                continue
            # Only the type that fastexcel gives to a lone cell tells a long duration from an early date.
            lone = book.load_sheet(name, header_row=None, skip_rows=rows[0], n_rows=1).selected_columns[place]
            if lone.dtype == "duration" or (days[rows] < 1).any() or (days[rows] < 60).all():
                cells.replace_column(place, _spelt(days).fill_null(cells[:, place]).alias(cells.columns[place]))
                found.append(column)
        self.notes.update({notes.ColumnNote(tuple(found), "durations"): None} if found else {})
        return cells

    def _data_rows(self) -> pl.Series:
        layout, text = self._layout, self._text[:, : self._layout.positions[-1] + 1]
        counts = text.select(pl.sum_horizontal(pl.nth(layout.positions).str.strip_chars() != "")).to_series()
        used = (counts > 0).arg_true()
        used = used.filter(used >= layout.start)
        if used.is_empty():
            return used
        # The table cannot end above its first nearly empty row, unless in a footer.
        gaps = (counts[used[0] :] < 2).arg_true() + used[0]
        top = max(used[0], min([*gaps[:1], used[-1]]) - TAIL_ROWS - (self.options.footer or 0))
        narrow = replace(layout, width=text.width)
        end = find_end(text[top : used[-1] + 1].rows(), narrow, self.options.footer, True)
        assert end is not None
        used, rest = used.filter(used < top + end.stop), used.filter(used >= top + end.stop)
        if end.next_header is not None:
            self.notes[notes.AnotherTable(top + end.next_header + 1, "row")] = None
        elif len(rest):
            self.notes[notes.SkippedLines("below", rest[0] + 1, rest[-1] + 1, "row")] = None
        if len(used) and used[-1] - used[0] >= len(used):
            if len(layout.names) == 1:
                return pl.int_range(used[0], used[-1] + 1, eager=True)
            self.notes[notes.Found("empty")] = None
        return used

    def _rows_near_gaps(self) -> list[tuple[int, Row]]:
        """The table's rows on either side of its first empty ones, each with its place in the sheet."""
        gaps = self._rows.filter(self._rows.diff() > 1).head(10)
        near = sorted({at for row in gaps for at in range(row - TAIL_ROWS, row + TAIL_ROWS)})
        near = [at for at in near if self._rows[0] <= at <= self._rows[-1]]
        return list(zip(near, self._text[near].rows(), strict=True)) if near else []

    def _uncomputed(self, details: SheetDetails) -> dict[str, str]:
        cells = {name: details.uncomputed.get(place) for name, place in self._layout.position.items()}
        return {
            name: f"In {self.file.label}, column {name!r} has formulas that were saved without their values (first in "
            f"row {rows[0] + 1}). Open the workbook in a spreadsheet program, recalculate it and save it again."
            for name, found in cells.items()
            if found and len(rows := self._rows.filter(self._rows.is_in(found)))
        }

    def refuse_totals(self) -> None:
        size = self._cells.height
        for top in dict.fromkeys([0, max(size - HEAD_LINES, 0)]):
            place = partial(lambda top, row: f"row {self._rows[top + row] + 1}", top)
            self._refuse_totals(self._cells[top : top + HEAD_LINES].rows(), place, top + HEAD_LINES >= size)
        self._refuse_unnamed_table(
            [row for _, row in self._near_gaps], lambda row: f"row {self._near_gaps[row][0] + 1}"
        )

    def hint_for(self, name: str) -> str:
        rows = self._text.rows()
        return grid.hint_for(name, rows, range(1, len(rows) + 1), replace(self._layout, width=self._text.width))

    def _column(self, name: str) -> pl.Series:
        column = self._cells.to_series(self._layout.position[name])
        if any(key(name) == key(other) for other in self.options.text):
            return column.str.replace(r"^(-?[0-9]+\.[0-9]+)e0$", "${1}")
        return column

    def head(self, name: str) -> list[str]:
        return self._column(name).head(HEAD_LINES).to_list()

    def blocks(self, span: Span | None = None) -> Iterator[TextBlock]:
        yield TextBlock(b"")

    def cells(self, block: TextBlock, names: Sequence[str], shortcuts: Mapping[str, Shortcut]) -> CellColumns:
        return CellColumns(self._cells.height, {name: self._column(name) for name in names}, True)

    def place(self, block: TextBlock, row: int) -> str:
        return f"row {self._rows[row] + 1}"

    def spans(self) -> Sequence[Span | None]:
        return []


@contextmanager
def _refusing(subject: str) -> Iterator[None]:
    try:
        yield
    except BaseException as error:
        # A panic in Rust is no Exception, and each library has a class of its own for it.
        if not isinstance(error, fastexcel.FastExcelError) and type(error).__name__ != "PanicException":
            raise
        reason = str(error).splitlines()[0]
        raise DataError(f"{subject} cannot be read as a workbook ({reason}). Save it again as xlsx.") from None


def _spelt(values: pl.Series) -> pl.Series:
    return values.cast(pl.String).str.replace("^([^e]*)$", "${1}e0")


def _unmerged(sheet: Any, runs: Mapping[int, Sequence[tuple[int, int]]]) -> Iterator[pl.Expr]:
    """Columns in which each merged cell takes the value at its top; but a row that is otherwise empty stays so."""
    for column in sheet.selected_columns if runs else ():
        if column.absolute_index in runs:
            rows, cells = np.arange(sheet.height), pl.col(column.name)
            for first, last in runs[column.absolute_index]:
                rows[first : last + 1] = first
            yield pl.when(pl.any_horizontal(pl.all() != "")).then(cells.gather(rows)).otherwise(cells)


def _load(book: Any, name: str, dtype: str) -> Any:
    return book.load_sheet(name, header_row=None, skip_rows=0, dtypes=dtype)
