"""CSV and its relatives. A regular block goes to polars; any other is split by the standard library."""

from __future__ import annotations

import io
from collections.abc import Callable, Iterator, Mapping, Sequence
from dataclasses import replace
from functools import partial
from itertools import islice, pairwise, takewhile
from typing import IO

import polars as pl

from betahat.errors import DataError, counted
from betahat.sources import grid, notes
from betahat.sources.base import key
from betahat.sources.cell_shapes import filled, is_value
from betahat.sources.grid import CellColumns, Shortcut, TextGrid
from betahat.sources.header import SEARCHED_ROWS
from betahat.sources.numbers import is_missing
from betahat.sources.options import ALIGNED, NO_SEPARATOR, SEPARATORS, Options, override
from betahat.sources.paths import File
from betahat.sources.records import Record, regular_rows, split
from betahat.sources.separators import FIRST_LINES, choose_separator, split_head
from betahat.sources.table_end import TAIL_ROWS, End, find_end
from betahat.sources.text_file import HEAD_BYTES, Span, TextBlock, TextFile

_WHOLE_LINES = 20
_ROWS_AT_ONCE = 2000


class Delimited(TextGrid):
    _head: list[Record] | None

    def __init__(self, file: File, options: Options) -> None:
        self.file, self.options = file, options
        self._text = TextFile.of(file, options.encoding, options.quotes)
        lines, whole = self._text.head(options.header or 0)
        self._separator, self._layout, self._skip = choose_separator(lines, options)
        if not self._layout.names:
            where = f" in line {options.header}" if options.header else ""
            raise DataError(f"{file.label} is empty{where}: it names no columns.")
        self.names = self._layout.names
        self.expects_point = self._separator != ";"
        self.total_bytes = file.size if self._text.seekable else None
        self.notes = {}
        if self._separator not in (",", NO_SEPARATOR) and not options.separator:
            self.notes[notes.Separated(self._separator)] = None
        if self._text.encoding == "cp1252" and not options.encoding:
            self.notes[notes.Found("cp1252")] = None
        self.notes.update(dict.fromkeys(self._layout.notes))
        self._head = self._first_records(lines, whole)

    def _first_records(self, lines: Sequence[str], whole: bool) -> list[Record]:
        records = list(self._split(lines[self._skip :]))
        end = find_end([record.cells for record in records], self._layout, self.options.footer, whole)
        self._head_is_all = end is not None
        least = self._layout.positions[-1] + 1
        return [record for record in records[: end.stop if end else None] if len(record.cells) >= least]

    def _head_records(self) -> list[Record]:
        if self._head is None:
            self._head = self._first_records(*self._text.head(self._skip))
        return self._head

    def head(self, name: str) -> list[str]:
        position = self._layout.position[name]
        return [record.cells[position] for record in self._head_records()]

    def refuse_totals(self) -> None:
        records = self._head_records()[: None if self._head_is_all else FIRST_LINES]
        rows = [record.cells for record in records]
        self._refuse_totals(rows, lambda row: f"line {self._skip + 1 + records[row].line}", self._head_is_all)

    def hint_for(self, name: str) -> str:
        lines = self._lines(self._text.utf8(next(self.blocks(Span())).data))
        first = next((at for at, line in enumerate(lines) if key(name) in line.casefold()), None)
        if first is None:
            return ""
        lines = lines[: first + SEARCHED_ROWS]
        records = list(split_head(lines, self._separator, self.options.quotes))
        if way := grid.hint_for(name, [one.cells for one in records], [one.line + 1 for one in records], self._layout):
            return way
        for word, sign in SEPARATORS.items():
            if key(name) in map(key, choose_separator(lines, replace(self.options, separator=sign))[1].names):
                return f"There is such a column with {override('separator', word)}."
        return ""

    def blocks(self, span: Span | None = None) -> Iterator[TextBlock]:
        return self._text.blocks(span or Span(self._skip))

    def cells(self, block: TextBlock, names: Sequence[str], shortcuts: Mapping[str, Shortcut]) -> CellColumns:
        """A second table breaks the regular pattern, so only an irregular block is searched for one."""
        whole = self._data(block)
        for start in ([self._tail_start(whole)] if block.last else [len(whole)]) + [0]:
            data, finish = self._up_to_end(block, whole, start)
            if data and self._separator != ALIGNED and (quick := self._regular_cells(data, names, shortcuts)):
                return replace(quick, last=finish())
            if not start:
                break
        positions = [self._layout.position[name] for name in names]
        rows = ([record.cells[at] for at in positions] for record in self._records(block, data))
        size, columns = 0, {name: pl.Series(dtype=pl.String) for name in names}
        while some := list(islice(rows, _ROWS_AT_ONCE)):
            size += len(some)
            for column, cells in zip(columns.values(), zip(*some, strict=True), strict=True):
                column.append(pl.Series(cells, dtype=pl.String))
        return CellColumns(size, columns, finish())

    def _regular_cells(
        self, data: bytes, names: Sequence[str], shortcuts: Mapping[str, Shortcut]
    ) -> CellColumns | None:
        count = partial(regular_rows, data, self._separator, self._layout.width, self.options.quotes)
        # When polars reads every column it refuses a long row, and a short one leaves a null in the last column.
        self_checking = len(names) == self._layout.width and self._separator != " " and b'"' not in data
        size = None if self_checking else count()
        if not names or (size is None and not self_checking):
            return None if size is None else CellColumns(size, {})
        for tried in (shortcuts, {}) if shortcuts else ({},):
            if (frame := self._parsed(data, names, tried)) is not None:
                columns = {name: frame.get_column(str(self._layout.position[name])) for name in names}
                if self_checking:
                    size = count() if columns[self.names[-1]].has_nulls() else frame.height
                return CellColumns(frame.height, columns) if size == frame.height else None
        return None

    def _parsed(self, data: bytes, names: Sequence[str], shortcuts: Mapping[str, Shortcut]) -> pl.DataFrame | None:
        # With decimal commas polars still takes 1.234 for a fraction, and the choice holds for all its columns.
        decimals = {shortcut.decimal for shortcut in shortcuts.values() if shortcut.dtype == pl.Float64}
        comma = decimals == {","} and self._separator != "," and b"." not in data
        chosen = {name: str(self._layout.position[name]) for name in names}
        quick = {chosen[name]: one for name, one in shortcuts.items() if comma or one.decimal == "."}
        schema = {str(at): quick[str(at)].dtype if str(at) in quick else pl.String for at in range(self._layout.width)}
        # polars unpacks what starts like a zlib stream, such as "x^2"; and it passes over a first line that is empty.
        guarded = data[:1] in b"x(\x1f\r\n"
        try:
            return pl.read_csv(
                self._separator.join(schema).encode() + b"\n" + data if guarded else data,
                has_header=guarded,
                schema=schema,
                separator=self._separator,
                quote_char='"' if self.options.quotes else None,
                null_values={column: one.missing for column, one in quick.items() if one.missing} or None,
                decimal_comma=comma,
                columns=None if len(chosen) == len(schema) else sorted(map(int, chosen.values())),
            )
        except (pl.exceptions.PolarsError, OSError):
            return None

    def _data(self, block: TextBlock) -> bytes:
        """A block in UTF-8, ending in a newline."""
        data = self._text.utf8(block.data)
        if not block.span.start and not block.span.skip and not block.index:
            data = data.removeprefix("\ufeff".encode())
        data = data.rstrip(b"\x1a\0") if data.endswith((b"\x1a", b"\0")) else data
        return data if not data or data.endswith(b"\n") else data + b"\n"

    def _up_to_end(self, block: TextBlock, data: bytes, start: int) -> tuple[bytes, Callable[[], bool]]:
        """The table's part of a block, whose end is looked for from the byte `start`. And the call that, once this
        reading is accepted, notes what was left out, checks the last rows and tells whether the table has ended."""
        lines = self._lines(data[start:])
        records = list(self._split(lines))
        sound = list(takewhile(lambda record: not record.broken, records))
        last = block.last and len(sound) == len(records)
        end = find_end([record.cells for record in sound], self._layout, self.options.footer, last)

        def first_line() -> int:
            return self._text.first_line(block) + data.count(b"\n", 0, start)

        def finish() -> bool:
            def place(row: int) -> str:
                return f"line {first_line() + records[row].line}"

            rows = [record.cells for record in sound[: end.stop if end else None]]
            if end:
                self._note_end(block, records, end, first_line)
                if not self._head_is_all:
                    top = max(end.stop - TAIL_ROWS, 0)
                    self._refuse_totals(rows[top:], lambda row: place(top + row), True)
            self._refuse_unnamed_table(rows, place)
            return end is not None

        if end is None:
            return data, finish
        kept = data[:start] + "".join(lines[: records[end.stop].line]).encode() if records[end.stop :] else data
        return kept, finish

    def _note_end(self, block: TextBlock, records: Sequence[Record], end: End, first_line: Callable[[], int]) -> None:
        if block.span.stop is not None:
            raise DataError(
                f"In {self.file.label} the table ends near line {first_line() + records[end.stop].line}, and workers "
                "cannot tell what comes after. Delete the rest of the file, or fit without an executor."
            )
        if end.next_header is not None:
            self.notes[notes.AnotherTable(first_line() + records[end.next_header].line)] = None
        elif rest := [record.line for record in records[end.stop :] if filled(record.cells)]:
            # To number the last lines of a long file would take another pass, so they are counted from its end.
            first = first_line() if self.file.size <= HEAD_BYTES else -rest[-1] - 1
            self.notes[notes.SkippedLines("below", first + rest[0], first + rest[-1])] = None

    def _tail_start(self, data: bytes) -> int:
        """A line's start, outside any quotes, some way above the last line with more than separators in it."""
        start = len(data.rstrip(b" \r\n" + self._separator.encode()))
        for _ in range(TAIL_ROWS + (self.options.footer or 0)):
            start = max(data.rfind(b"\n", 0, start), 0)
        odd = self.options.quotes and data.count(b'"', start) % 2
        while odd and start:
            start, stop = max(data.rfind(b"\n", 0, start), 0), start
            odd ^= data.count(b'"', start, stop) % 2
        return start and start + 1

    def _lines(self, data: bytes) -> list[str]:
        return io.StringIO(self._text.decode(data), newline="").readlines()

    def _split(self, lines: Sequence[str]) -> Iterator[Record]:
        return split(lines, self._separator, self.options.quotes)

    def _records(self, block: TextBlock, data: bytes) -> Iterator[Record]:
        """The rows of data in a block, each with a cell for every named column."""
        layout, ragged = self._layout, self.options.ragged
        least = layout.positions[-1] + 1
        lines = self._lines(data)
        for record in self._split(lines):
            cells = record.cells
            if record.broken:
                raise DataError(
                    f"{self._line(block, record)} opens a quotation that is not closed: "
                    f"{lines[record.line].strip()!r:.80}. The file may be cut off. Correct it; or, if quotation marks "
                    f"are plain text here, use {override('quotes', False)}."
                )
            # An empty cell too many is harmless, unless a comma inside a number has pushed it there.
            too_long = len(cells) > layout.width and (
                self._separator == "," or any(map(str.strip, cells[layout.width :]))
            )
            if layout.width == 1 and not too_long:
                yield record._replace(cells=cells or [""])
            elif not any(map(str.strip, cells)) or (layout.is_empty(cells) and not too_long):
                self.notes[notes.Found("empty")] = None
            elif len(cells) >= least and not too_long:
                yield record
            elif cells[0].startswith("#") and cells[0][1:2] in ("", " ", "#"):
                self.notes[notes.Found("comment")] = None
            elif too_long and self._ends_in_remark(cells):
                self.notes[notes.Found("remarks")] = None
                yield record
            elif ragged == "drop":
                self.notes[notes.Found("ragged")] = None
            elif ragged == "fill" and not too_long:
                yield record._replace(cells=cells + [""] * least)
            else:
                raise self._ragged(block, record, lines[record.line].strip(), too_long)

    def _ends_in_remark(self, cells: Sequence[str]) -> bool:
        """Words after a whole row. Had a stray separator pushed the cells on, the last number would be among them."""
        last, extra = self._layout.width - 1, filled(cells[self._layout.width :])
        column = [cells[last], *(row for record in self._head_records()[:20] for row in record.cells[last : last + 1])]
        is_whole = all(is_value(cell) or is_missing(cell.strip()) for cell in column)
        return is_whole and bool(extra) and not any(is_value(cell) or is_missing(cell) for cell in extra)

    def _ragged(self, block: TextBlock, record: Record, line: str, too_long: bool) -> DataError:
        cause = "A value may hold the separator without quotes around it" if too_long else "The row may be cut off"
        if len(record.cells) == 1 and not is_value(line):
            cause = "If it is the title of other data, split the file there. Otherwise the row may be cut off"
        fill = "" if too_long else f"; {override('ragged', 'fill')} reads the absent cells as missing"
        return DataError(
            f"{self._line(block, record)} has {counted(len(record.cells), 'field')} where the table has "
            f"{self._layout.width}: {line!r:.80}. {cause}. Correct this ragged row, or leave such rows out with "
            f"{override('ragged', 'drop')}{fill}."
        )

    def _line(self, block: TextBlock, record: Record) -> str:
        return f"In {self.file.label}, line {self._text.first_line(block) + record.line}"

    def place(self, block: TextBlock, row: int) -> str:
        record = next(islice(self._records(block, self._data(block)), row, None))
        return f"line {self._text.first_line(block) + record.line}"

    def spans(self) -> Sequence[Span | None]:
        count = min(2 * round(self.file.size / grid.PART_BYTES / 2), grid.MOST_PARTS)  # workers mostly come in pairs
        if count < 2 or not self._text.seekable or self.file.temporary:
            return super().spans()
        with self.file.open() as stream:
            top = sum(len(stream.readline()) for _ in range(self._skip))
            offsets = [top + (self.file.size - top) * part // count for part in range(1, count)]
            cuts = sorted({cut for offset in offsets if (cut := self._cut(stream, offset))})
        return [Span(0 if start else self._skip, start or 0, stop) for start, stop in pairwise([0, *cuts, None])]

    def note_footer(self) -> None:
        if self._text.seekable:
            with self.file.open() as stream:
                start = stream.seek(max(self.file.size - HEAD_BYTES, 0))
                start += len(stream.readline()) if start else 0
            for block in self.blocks(Span(0, start) if start else None):
                data = self._data(block)
                self._up_to_end(block, data, self._tail_start(data))[1]()

    def _cut(self, stream: IO[bytes], offset: int) -> int | None:
        """A place between two records: the middle of a run of lines that are each a whole record.

        If a quoted cell ever holds such a run, the part before the cut ends inside quotes, and is refused.
        """
        stream.seek(offset)
        stream.readline()
        run: list[int] = []
        for line in islice(iter(stream.readline, b""), 50 * _WHOLE_LINES):
            record = next(self._split([line.decode("latin-1")]))
            run = [*run, stream.tell()] if len(record.cells) == self._layout.width else []
            if len(run) == 2 * _WHOLE_LINES:
                return run[_WHOLE_LINES]
        return None
