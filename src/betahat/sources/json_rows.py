"""JSON Lines, which stream, and one JSON document of rows or columns, which is read whole."""

from __future__ import annotations

import io
import json
from collections.abc import Collection, Iterator, Mapping, Sequence
from typing import Any

import polars as pl

from betahat.errors import DataError
from betahat.sources.base import key
from betahat.sources.grid import CellColumns, Shortcut, TextGrid
from betahat.sources.options import Options
from betahat.sources.paths import File
from betahat.sources.text_file import HEAD_LINES, Span, TextBlock, TextFile


class JsonRows(TextGrid):
    """Values are taken as text, since JSON has no dates, and "NA" or "12.5" often stand among its numbers."""

    takes_footer = False
    _head: list[dict[str, Any]] | None

    def __init__(self, file: File, options: Options, wanted: Collection[str]) -> None:
        self.file, self.options, self.notes = file, options, {}
        self._text = TextFile.of(file, options.encoding)
        lines, whole = self._text.head()
        used = [text for line in lines if (text := line.strip())] or [""]
        self._is_document = len(used) == 1 or used[0].startswith("[") or used[0].endswith(("{", "[", "],"))
        self.total_bytes = file.size if self._text.seekable else None
        names = dict.fromkeys(name for row in self._first_rows() for name in row)
        if (self._is_document or not whole) and not (wanted and set(map(key, wanted)) <= set(map(key, names))):
            names = dict.fromkeys(name for block in self.blocks() for _, row in self._objects(block) for name in row)
        if not names:
            raise DataError(f"{file.label} is empty.")
        self.names = tuple(names)

    def _first_rows(self) -> list[dict[str, Any]]:
        if self._head is None:
            block = next(self.blocks()) if self._is_document else TextBlock("".join(self._text.head()[0]).encode())
            self._head = [row for _, row in self._objects(block)][:HEAD_LINES]
        return self._head

    def head(self, name: str) -> list[str]:
        return [_spelt(row.get(name)) for row in self._first_rows()]

    def blocks(self, span: Span | None = None) -> Iterator[TextBlock]:
        blocks = self._text.blocks(Span())
        return iter([TextBlock(b"".join(block.data for block in blocks))]) if self._is_document else blocks

    def cells(self, block: TextBlock, names: Sequence[str], shortcuts: Mapping[str, Shortcut]) -> CellColumns:
        data = self._text.utf8(block.data)
        if not self._is_document and data.startswith(b"{") and data.rstrip().endswith(b"}"):
            try:
                frame = pl.read_ndjson(data, schema=dict.fromkeys(names or self.names[:1], pl.String))
            except pl.exceptions.PolarsError:
                pass  # the standard library also takes NaN, and says which line is wrong
            else:
                return CellColumns(frame.height, {name: frame.get_column(name) for name in names}, block.last)
        rows = [row for _, row in self._objects(block)]
        columns = {name: pl.Series([_spelt(row.get(name)) for row in rows], dtype=pl.String) for name in names}
        return CellColumns(len(rows), columns, block.last)

    def _objects(self, block: TextBlock) -> Iterator[tuple[int, dict[str, Any]]]:
        """Each row, with its line in the block or its place in the array."""
        text = self._text.decode(self._text.utf8(block.data)).removeprefix("\ufeff")
        for number, line in enumerate([text] if self._is_document else io.StringIO(text, newline="\n")):
            if not line.strip():
                continue
            try:
                value = json.loads(line)
            except (ValueError, RecursionError) as error:
                inner = getattr(error, "lineno", 1) - 1 if self._is_document else 0
                raise self._refusal(block, number + inner, "is cut off or is not valid JSON") from None
            for place, row in enumerate(_rows(value)) if self._is_document else [(number, value)]:
                if not isinstance(row, dict):
                    raise self._refusal(block, number, "holds something other than objects")
                yield place, row

    def _refusal(self, block: TextBlock, line: int, problem: str) -> DataError:
        return DataError(
            f"In {self.file.label}, line {self._text.first_line(block) + line} {problem}. "
            'Write one object such as {"y": 1.5, "x": 2} on each line, or one array of such objects.'
        )

    def place(self, block: TextBlock, row: int) -> str:
        number = list(self._objects(block))[row][0]
        return f"object {number + 1}" if self._is_document else f"line {self._text.first_line(block) + number}"


def _rows(document: Any) -> list[Any]:
    """From an array of rows, which an object may wrap; from an object of columns, as pandas writes; or one row."""
    if not isinstance(document, dict):
        return document if isinstance(document, list) else [document]
    arrays = [value for value in document.values() if isinstance(value, list)]
    tables = [array for array in arrays if array and all(isinstance(row, dict) for row in array)]
    if len(tables) == 1:
        return tables[0]
    if len(arrays) == len(document) and len(set(map(len, arrays))) == 1:
        return [dict(zip(document, row, strict=True)) for row in zip(*arrays, strict=True)]
    if all(isinstance(column, dict) for column in document.values()):
        rows: dict[str, dict[str, Any]] = {}
        for name, column in document.items():
            for row, value in column.items():
                rows.setdefault(row, {})[name] = value
        return list(rows.values())
    return [document]


def _spelt(value: Any) -> str:
    return "" if value is None else value if isinstance(value, str) else json.dumps(value)
