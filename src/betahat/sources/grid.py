"""A file whose cells are written as text, and so have to be interpreted."""

from __future__ import annotations

from abc import ABC, abstractmethod
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass
from typing import Any

import polars as pl

from betahat.sources.blocks import Block, Span
from betahat.sources.options import Options
from betahat.sources.paths import File

PART_BYTES = 32 << 20
MOST_PARTS = 2000


@dataclass(frozen=True)
class Shortcut:
    """How a clean column can be parsed straight to numbers. A grid may ignore it, and give text."""

    dtype: type[pl.DataType]
    decimal: str = "."
    missing: str | None = None


@dataclass(frozen=True)
class Cells:
    size: int
    columns: dict[str, pl.Series]


class Grid(ABC):
    file: File
    options: Options
    names: tuple[str, ...]
    notes: dict[str, None]
    """An ordered set, which grows as the file is read."""
    expects_point = True
    """Whether 1.234 has a decimal point, if nothing in the file says otherwise."""
    may_have_totals = True
    total_bytes: int | None = None
    _head: Sequence[Any] | None = None

    @abstractmethod
    def head(self, name: str) -> list[str]:
        """A column's first few hundred cells."""

    @abstractmethod
    def blocks(self, span: Span | None = None) -> Iterator[Block]:
        """The blocks of a span, or of the whole file."""

    @abstractmethod
    def cells(self, block: Block, names: Sequence[str], shortcuts: Mapping[str, Shortcut]) -> Cells:
        """Some columns of a block. Several threads may call this at once."""

    @abstractmethod
    def place(self, block: Block, row: int) -> str:
        """Where a block's row is in the file, in words."""

    def spans(self) -> Sequence[Span | None]:
        """Runs of rows that a worker can read for itself; none if only this process can read the file."""
        return [] if self.file.temporary else [None]

    def note_footer(self) -> None:  # noqa: B027 (only a text file has a footer that is not seen on opening)
        """Note what lies under the data, without reading the rows above it."""

    def forget_head(self) -> None:
        self._head = None

    def __getstate__(self) -> dict[str, Any]:
        return self.__dict__ | {"_head": None}
