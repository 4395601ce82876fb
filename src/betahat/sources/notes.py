"""Notes on how the data was read.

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


class ZonedTimes(Note):
    """A column of times with a zone, read by that zone's clock if `local`, and otherwise in UTC."""

    column: str
    zone: str
    """Such as "Asia/Tokyo" or "UTC"; empty where the values give only their offsets."""
    local: bool


class PercentAsWritten(Note):
    """A model saved in format 1 took 12% for 12, so new rows must be read in that way."""

    column: str


class MidnightsRefused(Note):
    """A model saved in format 1 whose times were in UTC refuses new ones that are all local midnights."""

    column: str


class StoredOrderUnknown(Note):
    column: str


class PartlyLabelled(Note):
    column: str
    labels: tuple[tuple[str, str], ...]
    """Each code in use that has a label, with it."""


class InSomeFiles(Note):
    files: tuple[str, ...]
    note: Note | str


class UnevenColumns(Note):
    columns: tuple[str, ...]
