"""Notes on how new cases were read."""

from __future__ import annotations

from betahat.note import Note


class ByLocalClock(Note):
    column: str
    zone: str
    """Empty for the clock of each value's own zone."""
