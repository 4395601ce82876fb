"""Notes on how the data was read.

Notes are saved with models and printed in reports, so they give the numbers of lines and never what the lines say.
"""

from __future__ import annotations

from typing import Literal

from betahat.note import Note


class Separated(Note):
    separator: str


class Found(Note):
    """What a file turned out to have, where there is no more to say of it."""

    what: Literal["cp1252", "no header", "row names", "unnamed dates", "remarks", "empty", "comment", "ragged"]


class SkippedLines(Note):
    where: Literal["above", "heading", "below"]
    first: int
    """From 1; or, in a long file, from -1 at its last line."""
    last: int
    unit: str = "line"


class AnotherTable(Note):
    header: int
    unit: str = "line"


class UnnamedColumns(Note):
    count: int


class SheetChosen(Note):
    name: str
    number: int
    count: int


class HiddenRows(Note):
    count: int


Trait = Literal[
    "date order", "day numbers", "decimal", "decimal elsewhere", "durations", "flags", "level", "missing",
    "missing level", "percent", "short years", "unit",
]  # fmt: skip


class ColumnNote(Note):
    """How some columns are written. The detail is the order, mark, spelling or unit."""

    names: tuple[str, ...]
    trait: Trait
    detail: str = ""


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
