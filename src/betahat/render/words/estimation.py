"""The notes on which rows and columns a fit was given."""

from __future__ import annotations

from betahat.errors import listing, quoted
from betahat.estimation.notes import LeftOutOfDot, RowsExcluded
from betahat.note import words

_FAULTS = {
    "empty": ("is empty", "are empty"),
    "constant": ("is constant", "are constant"),
    "identifier": ("looks like an identifier", "look like identifiers"),
    "free text": ("is free text", "are free text"),
    "no values": ("holds neither numbers, dates nor text", "hold neither numbers, dates nor text"),
}


@words(LeftOutOfDot)
def left_out_of_dot(note: LeftOutOfDot) -> str:
    by_fault = {fault: [name for name, found in note.columns if found == fault] for fault in _FAULTS}
    parts = (f"{quoted(names)} {_FAULTS[fault][len(names) > 1]}" for fault, names in by_fault.items() if names)
    way_in = " A column that the formula names is never left out." * bool(by_fault["identifier"])
    return f"Left out of the '.' in the formula: {'; '.join(parts)}.{way_in}"


@words(RowsExcluded)
def rows_excluded(note: RowsExcluded) -> str:
    return f"Excluded by request: row{'s' * (len(note.rows) > 1)} {listing(note.rows, 12)}."
