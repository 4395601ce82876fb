"""A file whose cells are written as text, and so have to be interpreted."""

from __future__ import annotations

from abc import ABC, abstractmethod
from collections.abc import Callable, Iterator, Mapping, Sequence
from dataclasses import dataclass
from types import MappingProxyType
from typing import Any

import polars as pl

from betahat.errors import quoted
from betahat.note import Note
from betahat.sources.base import key
from betahat.sources.cell_shapes import Row
from betahat.sources.header import TableLayout
from betahat.sources.options import Options, override
from betahat.sources.paths import File
from betahat.sources.screening import Screen, TotalsError
from betahat.sources.table_end import refuse_totals, unnamed_table
from betahat.sources.text_file import Span, TextBlock

PART_BYTES = 32 << 20
MOST_PARTS = 2000


@dataclass(frozen=True)
class Shortcut:
    """How a clean column can be parsed straight to numbers. A grid may ignore it, and give text."""

    dtype: type[pl.DataType]
    decimal: str = "."
    missing: str | None = None


@dataclass(frozen=True)
class CellColumns:
    size: int
    columns: dict[str, pl.Series]
    last: bool = False
    """Whether the table ends here, though the file may go on."""


class TextGrid(ABC):
    file: File
    options: Options
    names: tuple[str, ...]
    notes: dict[Note, None]
    """An ordered set, which grows as the file is read."""
    expects_point = True
    """Whether 1.234 has a decimal point, if nothing in the file says otherwise."""
    screens_totals = True
    takes_footer = True
    serials = "excel"
    """Where its day numbers count from."""
    total_bytes: int | None = None
    unreadable: Mapping[str, str] = MappingProxyType({})
    """Why some columns cannot be used."""
    _layout: TableLayout
    _head: Sequence[Any] | None = None

    @abstractmethod
    def head(self, name: str) -> list[str]:
        """A column's first few hundred cells."""

    @abstractmethod
    def blocks(self, span: Span | None = None) -> Iterator[TextBlock]:
        """The blocks of a span, or of the whole file."""

    @abstractmethod
    def cells(self, block: TextBlock, names: Sequence[str], shortcuts: Mapping[str, Shortcut]) -> CellColumns:
        """Some columns of a block. Several threads may call this at once."""

    @abstractmethod
    def place(self, block: TextBlock, row: int) -> str:
        """Where a block's row is in the file, in words."""

    def refuse_totals(self) -> None:  # noqa: B027 (JSON has no labels of rows)
        """Among the rows that were read on opening."""

    def _refuse_totals(self, rows: Sequence[Row], place: Callable[[int], str], last: bool) -> None:
        if self.screens_totals and self.options.footer != 0:
            used = [at for at, row in enumerate(rows) if not self._layout.is_empty(row)]
            kept = [rows[at] for at in used]
            screen = Screen(
                self.file.label, self.options, lambda row: place(used[row]), kept.__getitem__, has_footer=True
            )
            refuse_totals(kept, self._layout, screen, last)

    def _refuse_unnamed_table(self, rows: Sequence[Row], place: Callable[[int], str]) -> None:
        if self.screens_totals and self.options.footer != 0 and (row := unnamed_table(rows, self._layout)):
            raise TotalsError(
                f"In {self.file.label}, another table without names seems to start in {place(row)}: after a gap, the "
                "rows are unlike those above. Delete it, or put its names above it; or, if every row is data, use "
                f"{override('footer', 0)}."
            )

    def hint_for(self, name: str) -> str:
        """How to reach a column that the table lacks, if the file has its name elsewhere."""
        return ""

    def spans(self) -> Sequence[Span | None]:
        """Runs of rows that a worker can read for itself; none if only this process can read the file."""
        return [] if self.file.temporary else [None]

    def note_footer(self) -> None:  # noqa: B027 (only a text file has a footer that is not seen on opening)
        """Note what lies under the data, without reading the rows above it."""

    def forget_head(self) -> None:
        self._head = None

    def __getstate__(self) -> dict[str, Any]:
        return self.__dict__ | {"_head": None}


def hint_for(name: str, rows: Sequence[Row], lines: Sequence[int], layout: TableLayout) -> str:
    """A name in another row of the heading means the column under it. One outside the heading starts another table."""
    wanted, names = key(name), dict(zip(layout.positions, layout.names, strict=True))
    for index, row in enumerate(rows):
        if places := [place for place, cell in enumerate(row) if key(cell) == wanted]:
            if layout.top is None or not layout.top <= index < layout.start or len(row) != layout.width:
                return f"If the row that has {name!r} names the columns, use {override('header', lines[index])}."
            if meant := [names[place] for place in places if place in names]:
                return f"The heading has several rows, and {name!r} stands over {quoted(meant)}."
    return ""
