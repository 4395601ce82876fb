"""Tables as Excel workbooks."""

from __future__ import annotations

import datetime
import io
import math
from collections.abc import Iterable
from pathlib import Path
from typing import Any

from betahat.errors import LimitError
from betahat.table.cells import label
from betahat.table.page import Tabular
from betahat.table.values import python_values

_MOST_ROWS, _MOST_COLUMNS, _MOST_CHARACTERS = 1_048_575, 16_384, 32_767


class _Exact(float):
    """XlsxWriter formats numbers to 16 digits, and some need 17 to come back unchanged."""

    def __format__(self, spec: str) -> str:
        return repr(float(self))


def write_workbook(tables: Iterable[Tabular], path: Path) -> None:
    """One sheet of values under a frozen header, and a second for the title and notes if there are any."""
    import xlsxwriter

    packed = io.BytesIO()  # so that a full disk is an ordinary OSError, raised below
    book = xlsxwriter.Workbook(packed, {"in_memory": True})
    sheet = book.add_worksheet("Table")
    bold = book.add_format({"bold": True, "bottom": 1})
    dates = {
        datetime.date: book.add_format({"num_format": "yyyy-mm-dd"}),
        datetime.datetime: book.add_format({"num_format": "yyyy-mm-dd hh:mm:ss"}),
    }
    remarks: dict[str, None] = {}
    written = 0
    for table in tables:
        if written + len(table) > _MOST_ROWS or len(table.columns) > _MOST_COLUMNS:
            raise _too_large(f"A sheet holds {_MOST_ROWS:,} rows of {_MOST_COLUMNS:,} columns")
        for place, name in enumerate(table.columns):
            values = python_values(table[name])
            if not written:
                _write_text(sheet, 0, place, name, bold)
                longest = max((len(label(value)) for value in values[:100]), default=0)
                sheet.set_column(place, place, min(60, max(12, len(name), longest) + 2))
            for row, value in enumerate(values, written + 1):
                _write(sheet, row, place, value, dates)
        written += len(table)
        remarks |= dict.fromkeys(filter(None, (table.title, *table.notes)))
    sheet.freeze_panes(1, 0)
    if remarks:
        notes = book.add_worksheet("Notes")
        for row, remark in enumerate(remarks):
            _write_text(notes, row, 0, remark)
    book.close()
    path.write_bytes(packed.getbuffer())


def _write(sheet: Any, row: int, place: int, value: Any, dates: dict[Any, Any]) -> None:
    """Each type goes through its own method: `sheet.write` would turn text into formulas and links."""
    if isinstance(value, bool):
        sheet.write_boolean(row, place, value)
    elif isinstance(value, int | float) and math.isfinite(value):
        sheet.write_number(row, place, _Exact(value))
    elif type(value) in dates and value.year > 1900:  # Excel's calendar starts in 1900, and gets that year wrong
        sheet.write_datetime(row, place, value, dates[type(value)])
    elif text := label(value):
        _write_text(sheet, row, place, text)


def _write_text(sheet: Any, row: int, place: int, text: str, *style: Any) -> None:
    if len(text) > _MOST_CHARACTERS:
        raise _too_large(f"A cell holds {_MOST_CHARACTERS:,} characters")
    if text.startswith("<r>") and text.endswith("</r>"):  # XlsxWriter would take this for its own XML
        sheet.write_rich_string(row, place, text[:1], text[1:2], text[2:], *style)
    else:
        sheet.write_string(row, place, text, *style)


def _too_large(limit: str) -> LimitError:
    return LimitError(f"{limit} in Excel, and this table has more. Save it as .csv or .parquet.")
