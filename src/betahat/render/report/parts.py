"""What the reports share in putting their parts together."""

from __future__ import annotations

import math
import re
from collections.abc import Iterable

from betahat.errors import LimitError, ModelError
from betahat.render.report.document import Part
from betahat.table import Table

NO_ROWS = "This needs the rows, which a saved model does not hold. Fit the model to its data to see it."
_MOST_ROWS = 300


def as_far_as_applies(parts: Iterable[Part]) -> list[Part]:
    """The parts, up to one that the model cannot give; the reason stands in its place. Any other error is a fault."""
    made: list[Part] = []
    try:
        for part in parts:
            made.append(part)  # one by one, to keep those before an error
    except (ModelError, LimitError) as reason:
        made.append(str(reason))
    return made


def without(table: Table, *names: str) -> Table:
    """A table less some columns, the notes on those columns, and hints that only a programmer could use."""
    gone = [name for name in names if name in table]
    notes = [note for note in table.notes if note.partition(" ")[0] not in gone and not re.search(r"\w= ", note)]
    return Table({name: table[name] for name in table if name not in gone}, table.title, notes)


def first_rows(table: Table, most: int = _MOST_ROWS) -> Table:
    if len(table) <= most:
        return table
    note = f"These are the first {most:,} of {len(table):,} rows."
    return Table({name: table[name][:most] for name in table}, table.title, (note, *table.notes))


def share_words(value: float) -> str:
    """Never 100% for what falls short of it."""
    if math.isnan(value):
        return "undefined"
    decimals = 1 if value <= 0.999 or value >= 1 else min(-math.floor(math.log10(1 - value)) - 2, 9)
    return f"{100 * value:.{decimals}f}%".replace("100.0%", "100%")
