"""The notes on new cases."""

from __future__ import annotations

from betahat.design import notes
from betahat.note import words


@words(notes.ByLocalClock)
def _by_local_clock(note: notes.ByLocalClock) -> str:
    clock = f"the clock of {note.zone}" if note.zone else "its local clock"
    return f"{note.column!r} has time zones, and is read by {clock}, as the fitted times were not in UTC."
