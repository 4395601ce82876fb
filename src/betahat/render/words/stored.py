"""The notes on frames and typed files."""

from __future__ import annotations

from betahat.errors import listing, quoted
from betahat.note import words
from betahat.sources import stored_notes as notes


@words(notes.ZonedTimes)
def _zoned_times(note: notes.ZonedTimes) -> str:
    if note.local:
        return f"{note.column!r} has time zones, and is read by its local clock."
    return f"{note.column!r} has time zones, and is read in UTC."


@words(notes.PercentAsWritten)
def _percent_as_written(note: notes.PercentAsWritten) -> str:
    return f"{note.column!r} is in percent: 12% is read as 12."


@words(notes.MidnightsRefused)
def _midnights_refused(note: notes.MidnightsRefused) -> str:
    return f"In the new data {note.column!r} has only local midnights, but the fitted times were in UTC."


@words(notes.StoredOrderUnknown)
def _stored_order_unknown(note: notes.StoredOrderUnknown) -> str:
    return f"The levels of {note.column!r} are in natural order. For their stored order, install pyarrow."


@words(notes.PartlyLabelled)
def _partly_labelled(note: notes.PartlyLabelled) -> str:
    shown = listing((f"{code} = {label!r}" for code, label in note.labels), 4)
    return f"{note.column!r} is read as numbers, since only some values have labels: {shown}."


@words(notes.InSomeFiles)
def _in_some_files(note: notes.InSomeFiles) -> str:
    return f"{quoted(note.files, 3)}: {note.note}"


@words(notes.UnevenColumns)
def _uneven_columns(note: notes.UnevenColumns) -> str:
    return f"Only some of the files have {quoted(note.columns)}."
