"""How the data was read."""

from __future__ import annotations

from betahat.errors import counted, listing, quoted
from betahat.note import Note, words
from betahat.sources import notes
from betahat.sources.options import SEPARATORS, override


@words(notes.Separated)
def _separated(note: notes.Separated) -> str:
    word = {sign: word for word, sign in SEPARATORS.items()}.get(note.separator, repr(note.separator))
    return f"The columns are separated by {'space' if word == 'aligned' else word}s."


@words(notes.ReadAsWindows1252)
def _windows_1252(note: Note) -> str:
    return "The text is not UTF-8 and was read as Windows-1252. If letters look wrong, give its encoding."


@words(notes.NoHeader)
def _no_header(note: Note) -> str:
    return "No row names the columns, so they are V1, V2 and so on."


@words(notes.SkippedLines)
def _skipped_lines(note: notes.SkippedLines) -> str:
    lines = f"{note.unit} {note.first}" if note.first == note.last else f"{note.unit}s {note.first} to {note.last}"
    if note.first < 0:
        lines = f"the last {counted(-note.first, note.unit)}"
    where = {"above": "above the table", "heading": "between the names and the data", "below": "under the data"}
    return f"Skipped {lines}, {where[note.where]}."


@words(notes.SkippedRows)
def _skipped_rows(note: notes.SkippedRows) -> str:
    return {
        "empty": "Empty rows were skipped.",
        "comment": "Comment lines, which start with '#', were skipped.",
        "ragged": "Rows of the wrong length were left out.",
    }[note.kind]


@words(notes.RemarksAfterRows)
def _remarks(note: Note) -> str:
    return "Some rows end in a remark, which is ignored."


@words(notes.AnotherTable)
def _another_table(note: notes.AnotherTable) -> str:
    return (
        f"Another table starts in {note.unit} {note.header}, and was not read. "
        f"To read it, use {override('header', note.header)}."
    )


@words(notes.RowNames)
def _row_names(note: Note) -> str:
    return "The header is one name short, so the first column is taken for row names, as R writes them."


@words(notes.UnnamedColumns)
def _unnamed_columns(note: notes.UnnamedColumns) -> str:
    return f"Left out {counted(note.count, 'column')} without a name or beside the table."


@words(notes.UnnamedDates)
def _unnamed_dates(note: Note) -> str:
    return "Left out the first column, which holds dates but has no name. Name it to use it as time."


@words(notes.SheetChosen)
def _sheet(note: notes.SheetChosen) -> str:
    return f"Read the sheet {note.name!r}, number {note.number} of {note.count}."


@words(notes.HiddenRows)
def _hidden(note: notes.HiddenRows) -> str:
    return f"The table has {counted(note.count, 'hidden row')}, read like the others."


def _about(note: notes.ColumnNote, predicate: str) -> str:
    return f"{'Each of ' if len(note.names) > 1 else ''}{quoted(note.names)} {predicate}."


@words(notes.InPercent)
def _percent(note: notes.InPercent) -> str:
    return _about(note, "is in percent: 12% is read as 0.12")


@words(notes.InUnit)
def _unit(note: notes.InUnit) -> str:
    return _about(note, f"is in {note.unit}")


@words(notes.DurationsInDays)
def _durations(note: notes.DurationsInDays) -> str:
    return _about(note, "has times of day or durations, read in days")


@words(notes.Flagged)
def _flagged(note: notes.Flagged) -> str:
    return _about(note, "has a flag or a remark after some numbers; they are read without it")


@words(notes.ReadAsMissing)
def _missing(note: notes.ReadAsMissing) -> str:
    way_out = f"; to keep it as a level, use {override('text', note.names)}" if note.among_levels else ""
    return _about(note, f"has {note.spelling!r}, read as missing{way_out}")


@words(notes.LevelLikeMissing)
def _level(note: notes.LevelLikeMissing) -> str:
    return _about(note, f"has the level {note.level!r}; if that means missing, use {override('missing', note.level)}")


@words(notes.DecimalMark)
def _decimal(note: notes.DecimalMark) -> str:
    mark = "a decimal comma" if note.mark == "," else "a decimal point"
    return _about(note, f"is read with {mark}, as elsewhere in the file" if note.from_elsewhere else f"has {mark}")


@words(notes.DateOrder)
def _order(note: notes.DateOrder) -> str:
    return _about(note, f"has {note.order} dates")


@words(notes.ShortYears)
def _short_years(note: notes.ShortYears) -> str:
    return _about(note, "has two-digit years, read as 1969 to 2068")


@words(notes.MayBeDayNumbers)
def _day_numbers(note: notes.MayBeDayNumbers) -> str:
    return _about(note, f"is read as numbers; if they are a spreadsheet's dates, use {override('dates', 'excel')}")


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
