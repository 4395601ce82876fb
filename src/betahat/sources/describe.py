"""How a source was read: each column's type, missing count, and range or levels."""

from __future__ import annotations

from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass, field
from typing import Any

import numpy as np

from betahat.errors import DataError, counted, listing
from betahat.sources.base import Column, Kind, Levels, Source, natural_order
from betahat.sources.kinds import moment_label
from betahat.sources.screening import TotalsError
from betahat.table import Table

_MOST_LEVELS = 10_000
_SHOWN_LEVELS = 5


@dataclass
class _Tally:
    kind: Kind
    rows: int = 0
    missing: int = 0
    low: float = np.nan
    high: float = np.nan
    levels: dict[str, None] = field(default_factory=dict)
    declared: bool = False

    def add(self, column: Column) -> None:
        self.rows += len(column)
        if isinstance(column, Levels):
            counts = np.bincount(column.codes.astype(np.intp) + 1, minlength=1)
            self.missing += int(counts[0])
            self.declared = column.declared
            if len(self.levels) <= _MOST_LEVELS:
                self.levels.update(dict.fromkeys(column.labels[code] for code in np.flatnonzero(counts[1:])))
        elif len(column):
            self.missing += int(np.isnan(column).sum())
            self.low = float(np.fmin(self.low, np.fmin.reduce(column)))
            self.high = float(np.fmax(self.high, np.fmax.reduce(column)))

    @property
    def values(self) -> str:
        if self.kind == "other":
            return "cannot enter a model"
        if self.missing == self.rows:
            return "none"
        if self.kind == "number":
            return f"{self.low:.10g} to {self.high:.10g}"
        if self.kind == "date":
            return f"{moment_label(self.low)} to {moment_label(self.high)}"
        if len(self.levels) > _MOST_LEVELS:
            return f"more than {_MOST_LEVELS:,} levels"
        levels = list(self.levels) if self.declared else natural_order(self.levels)
        shown = (level if len(level) <= 24 else level[:21] + "..." for level in levels)
        return f"{counted(len(levels), 'level')}: {listing(shown, _SHOWN_LEVELS)}"


def describe(source: Source) -> Table:
    """A column that cannot be read is listed with the reason, so that one fault does not hide the rest."""
    counts = Counter(source.names)
    problems = {
        name: f"{count} columns are named {name!r}. Rename all but one." for name, count in counts.items() if count > 1
    }
    rows, tallies = _tallies(source, [name for name in counts if name not in problems], problems)
    found = [tallies.get(name) for name in source.names]
    columns: dict[str, Any] = {
        "column": source.names,
        "type": [tally.kind if tally else "unreadable" for tally in found],
        "missing": [tally.missing if tally else None for tally in found],
        "values": [tally.values if tally else "see below" for tally in found],
    }
    title = f"{counted(rows, 'row')} and {counted(len(source.names), 'column')} in {source.label}"
    return Table(columns, title, [*source.notes(list(tallies)), *problems.values()])


def _tallies(source: Source, names: Sequence[str], problems: dict[str, str]) -> tuple[int, dict[str, _Tally]]:
    """One pass if all is well. After a fault, the source names the columns that it concerns, or halving finds them."""
    try:
        rows, tallies = 0, {name: _Tally(source.kind(name)) for name in names}
        for batch in source.batches(names):
            rows += batch.size
            for name, tally in tallies.items():
                tally.add(batch.columns[name])
    except DataError as error:
        if not names or isinstance(error, TotalsError):
            raise
        if hasattr(source, "faults") and (faults := source.faults(names)):
            problems |= faults
            return _tallies(source, [name for name in names if name not in faults], problems)
        if len(names) == 1:
            problems[names[0]] = str(error)
            return _tallies(source, [], problems)
        half = len(names) // 2
        (rows, first), (_, second) = (_tallies(source, part, problems) for part in (names[:half], names[half:]))
        return rows, first | second
    return rows, tallies
