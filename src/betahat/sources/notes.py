"""Notes on how a text file or a sheet was read.

Notes are saved with models and printed in reports, so they give the numbers of lines and never what the lines say.
"""

from __future__ import annotations

from typing import Literal

from betahat.note import Note


class Separated(Note):
    separator: str


class ReadAsWindows1252(Note):
    pass


class NoHeader(Note):
    pass


class SkippedLines(Note):
    where: Literal["above", "heading", "below"]
    first: int
    """From 1; or, in a long file, from -1 at its last line."""
    last: int
    unit: str = "line"


class SkippedRows(Note):
    kind: Literal["empty", "comment", "ragged"]


class RemarksAfterRows(Note):
    pass


class AnotherTable(Note):
    header: int
    unit: str = "line"


class RowNames(Note):
    pass


class UnnamedColumns(Note):
    count: int


class UnnamedDates(Note):
    pass


class SheetChosen(Note):
    name: str
    number: int
    count: int


class HiddenRows(Note):
    count: int


class ColumnNote(Note):
    names: tuple[str, ...]


class InPercent(ColumnNote):
    """12% was read as 0.12."""


class InUnit(ColumnNote):
    unit: str


class DurationsInDays(ColumnNote):
    pass


class Flagged(ColumnNote):
    pass


class ReadAsMissing(ColumnNote):
    spelling: str
    among_levels: bool = False


class LevelLikeMissing(ColumnNote):
    level: str


class DecimalMark(ColumnNote):
    mark: str
    from_elsewhere: bool = False


class DateOrder(ColumnNote):
    order: str


class ShortYears(ColumnNote):
    pass


class MayBeDayNumbers(ColumnNote):
    pass
