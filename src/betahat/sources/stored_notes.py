"""Notes on how frames and typed files were read."""

from __future__ import annotations

from betahat.note import Note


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
