"""A sheet of an Excel or OpenDocument workbook."""

from __future__ import annotations

from collections.abc import Collection, Iterator, Mapping, Sequence
from typing import Any

import fastexcel
import numpy as np
import polars as pl

from betahat.errors import DataError, quoted, suggestion
from betahat.sources.base import key
from betahat.sources.blocks import HEAD_LINES, Block, Span
from betahat.sources.grid import Cells, Grid, Shortcut
from betahat.sources.layout import SEARCHED_ROWS, TAIL_ROWS, Layout, data_end, find_layout
from betahat.sources.options import Options, override
from betahat.sources.paths import File
from betahat.sources.totals import check_first_row, check_last_rows
from betahat.sources.xlsx import check_extent, merged_down, sheet_xml

_FIRST_DAYS = "^(?:1899-12|1900-0[12]|1904-0[12])-[0-9]{2} "
"""A workbook counts its dates from one of two origins, and a time without a date comes out near that origin."""


class Sheet(Grid):
    """It is held in memory, as a sheet has at most a million rows."""

    def __init__(self, file: File, options: Options, wanted: Collection[str]) -> None:
        self.file, self.options, self.notes = file, options, {}
        self._merged: dict[str, list[pl.Expr]] = {}
        with file.open() as stream:
            content = stream.read()
        try:
            book = fastexcel.read_excel(content)
            name, text, self._layout = self._choose(book, content, wanted)
            cells = self._with_spans(book, name, self._with_exact_numbers(book, name, text))
        except fastexcel.FastExcelError as error:
            reason = str(error).splitlines()[0]
            raise DataError(f"{file.label} cannot be read as a workbook ({reason}). Save it again as xlsx.") from None
        self.names = self._layout.names
        self.notes.update(dict.fromkeys(self._layout.notes))
        self._rows = self._data_rows(text)
        self._cells = cells[self._rows]
        check_first_row(self._cells.head(HEAD_LINES).rows(), options.footer, file.label)

    def _choose(self, book: Any, content: bytes, wanted: Collection[str]) -> tuple[str, pl.DataFrame, Layout]:
        """The sheet with most of the wanted columns. Two such sheets are a question for the user."""
        tables = []
        header = None if self.options.header is None else self.options.header - 1
        for name in self._candidates(book.sheet_names):
            check_extent(xml := sheet_xml(content, name), f"In {self.file.label}, the sheet {name!r}")
            sheet = _load(book, name, "string")
            text = sheet.to_polars().fill_null("")
            self._merged[name] = list(_unmerged(sheet, merged_down(xml)))
            text = text.with_columns(self._merged[name])
            layout = find_layout(text.head((header or 0) + SEARCHED_ROWS).rows(), wanted, header, False)
            if layout.names:
                is_table = len(layout.names) > 1 and text.height > layout.start + 1
                tables.append(((layout.found, sheet.visible == "visible", is_table), name, text, layout))
        if not tables:
            raise DataError(f"{self.file.label} is empty{' in that sheet' if self.options.sheet else ''}.")
        score, name, text, layout = max(tables, key=lambda table: table[0])
        equals = [table[1] for table in tables if table[0] == score]
        if len(equals) > 1 and wanted and layout.found == len(set(map(key, wanted))):
            raise DataError(
                f"In {self.file.label}, the sheets {quoted(equals)} all have these columns. "
                f"Choose one, as in {override('sheet', name)}."
            )
        if self.options.sheet is None and (others := [other for other in book.sheet_names if other != name]):
            self.notes[f"Read the sheet {name!r}, and not {quoted(others, last='or')}."] = None
        return name, text, layout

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

    def _with_spans(self, book: Any, name: str, cells: pl.DataFrame) -> pl.DataFrame:
        """Times of day and durations as numbers of days. As text they are dates, or in ods are absent."""
        if b"mimetype" in self.file.start or any(column.str.contains(_FIRST_DAYS).any() for column in cells):
            for place, spans in enumerate(_load(book, name, "duration").to_polars()):
                days = spans.dt.total_milliseconds() / 86_400_000
                if (days < 1).any() or (days.is_not_null().any() and (days < 60).all()):
                    cells.replace_column(place, _spelt(days).fill_null(cells[:, place]).alias(cells.columns[place]))
                    self.notes["Times of day and durations are read in days."] = None
        return cells.with_columns(self._merged[name])

    def _data_rows(self, text: pl.DataFrame) -> pl.Series:
        layout, footer = self._layout, self.options.footer
        filled = text.select(pl.any_horizontal(pl.nth(layout.positions).str.strip_chars() != "")).to_series()
        used = filled.arg_true()
        used = used.filter(used >= layout.start)
        if used.is_empty():
            return used
        top = max(layout.start, used[-1] - TAIL_ROWS - (footer or 0))
        kept = range(layout.positions[-1] + 1)
        tail = [[row[at] for at in kept] for row in text[top : used[-1] + 1].rows()]
        end, notes = data_end(tail, layout, footer)
        check_last_rows(tail[:end], layout, footer, self.file.label)
        self.notes.update(dict.fromkeys(notes))
        used = used.filter(used < top + end)
        if len(used) and used[-1] - used[0] >= len(used):
            if len(layout.names) == 1:
                return pl.int_range(used[0], used[-1] + 1, eager=True)
            self.notes["Empty rows were skipped."] = None
        return used

    def _column(self, name: str) -> pl.Series:
        column = self._cells.to_series(self._layout.position(name))
        if any(key(name) == key(other) for other in self.options.text):
            return column.str.replace(r"^(-?[0-9]+\.[0-9]+)e0$", "${1}")
        return column

    def head(self, name: str) -> list[str]:
        return self._column(name).head(HEAD_LINES).to_list()

    def blocks(self, span: Span | None = None) -> Iterator[Block]:
        yield Block(b"")

    def cells(self, block: Block, names: Sequence[str], shortcuts: Mapping[str, Shortcut]) -> Cells:
        return Cells(self._cells.height, {name: self._column(name) for name in names})

    def place(self, block: Block, row: int) -> str:
        return f"row {self._rows[row] + 1}"

    def spans(self) -> Sequence[Span | None]:
        return []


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
