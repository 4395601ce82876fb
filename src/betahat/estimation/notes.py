"""Notes on which rows and columns a fit was given."""

from __future__ import annotations

from betahat.design.plan import Unusable
from betahat.note import Note


class LeftOutOfDot(Note):
    columns: tuple[tuple[str, Unusable], ...]


class RowsExcluded(Note):
    rows: tuple[int, ...]
