"""How the data was read."""

from __future__ import annotations

from betahat.errors import counted, listing, quoted
from betahat.note import words
from betahat.sources import notes
from betahat.sources.options import SEPARATORS, override


@words(notes.Separated)
def _separated(note: notes.Separated) -> str:
    word = {sign: word for word, sign in SEPARATORS.items()}.get(note.separator, repr(note.separator))
    return f"The columns are separated by {'space' if word == 'aligned' else word}s."


@words(notes.Found)
def _found(note: notes.Found) -> str:
    return {
        "cp1252": "The text is not UTF-8 and was read as Windows-1252. If letters look wrong, give its encoding.",
        "no header": "No row names the columns, so they are V1, V2 and so on.",
        "row names": "The header is one name short, so the first column is taken for row names, as R writes them.",
        "unnamed dates": "Left out the first column, which holds dates but has no name. Name it to use it as time.",
        "remarks": "Some rows end in a remark, which is ignored.",
        "empty": "Empty rows were skipped.",
        "comment": "Comment lines, which start with '#', were skipped.",
        "ragged": "Rows of the wrong length were left out.",
    }[note.what]


@words(notes.SkippedLines)
def _skipped_lines(note: notes.SkippedLines) -> str:
    lines = f"{note.unit} {note.first}" if note.first == note.last else f"{note.unit}s {note.first} to {note.last}"
    if note.first < 0:
        lines = f"the last {counted(-note.first, note.unit)}"
    where = {"above": "above the table", "heading": "between the names and the data", "below": "under the data"}
    return f"Skipped {lines}, {where[note.where]}."


@words(notes.AnotherTable)
def _another_table(note: notes.AnotherTable) -> str:
    return (
        f"Another table starts in {note.unit} {note.header}, and was not read. "
        f"To read it, use {override('header', note.header)}."
    )


@words(notes.UnnamedColumns)
def _unnamed_columns(note: notes.UnnamedColumns) -> str:
    return f"Left out {counted(note.count, 'column')} without a name or beside the table."


@words(notes.SheetChosen)
def _sheet(note: notes.SheetChosen) -> str:
    return f"Read the sheet {note.name!r}, number {note.number} of {note.count}."


@words(notes.HiddenRows)
def _hidden(note: notes.HiddenRows) -> str:
    return f"The table has {counted(note.count, 'hidden row')}, read like the others."


@words(notes.ColumnNote)
def _column(note: notes.ColumnNote) -> str:
    detail, mark = note.detail, "a decimal comma" if note.detail == "," else "a decimal point"
    predicate = {
        "date order": f"has {detail} dates",
        "day numbers": f"is read as numbers; if they are a spreadsheet's dates, use {override('dates', 'excel')}",
        "decimal": f"has {mark}",
        "decimal elsewhere": f"is read with {mark}, as elsewhere in the file",
        "durations": "has times of day or durations, read in days",
        "flags": "has a flag or a remark after some numbers; they are read without it",
        "level": f"has the level {detail!r}; if that means missing, use {override('missing', detail)}",
        "missing": f"has {detail!r}, read as missing",
        "missing level": f"has {detail!r}, read as missing; to keep it as a level, use {override('text', note.names)}",
        "percent": "is in percent: 12% is read as 0.12",
        "short years": "has two-digit years, read as 1969 to 2068",
        "unit": f"is in {detail}",
    }[note.trait]
    return f"{'Each of ' if len(note.names) > 1 else ''}{quoted(note.names)} {predicate}."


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
