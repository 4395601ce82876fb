"""Lags and leads as columns of a source. None reaches across a gap in time, or into another unit."""

from __future__ import annotations

from collections.abc import Iterator, Sequence
from typing import TYPE_CHECKING

import numpy as np

from betahat.formula.syntax import Name
from betahat.note import Note
from betahat.sources.base import Batch, Column, Kind, Levels, Overlay, Source, collect

if TYPE_CHECKING:
    from betahat.design.calendar import Clock
    from betahat.design.timeline import Timeline

_GATHERED_NUMBERS = 1 << 19


class Lagged(Overlay):
    """A source with lagged columns beside its own. It holds the columns that are lagged, but none of their lags."""

    def __init__(
        self,
        source: Source,
        lags: Sequence[Name],
        time: str | None,
        clock: Clock | None = None,
        unit: str | None = None,
        line: Timeline | None = None,
    ) -> None:
        """`line` gives the rows' places in time, where no `time` or `unit` does."""
        super().__init__(source)
        self.clock = clock
        self._lags = {name.key: name for name in lags}
        lagged = dict.fromkeys(name.name for name in lags)
        self._held = collect(source, list(lagged | dict.fromkeys(filter(None, (time, unit)))))
        reach = max((abs(name.lag) for name in lags), default=0)
        self._direction = 1
        """1 or -1 if the rows are one series that runs forwards or backwards without a gap, and otherwise 0."""
        if time or unit:
            from betahat.design.timeline import timeline_of

            line = timeline_of(self, time, unit, clock)
            self.clock = line.clock if time else None
        if line:
            self._direction = self._follow(line, reach)
        self._margin = min(reach, self._held.size) if self._direction else 1
        self._padded = {name: _padded(self._held.columns[name], self._margin) for name in lagged}

    def _follow(self, line: Timeline, reach: int) -> int:
        size, steps = self._held.size, np.diff(line.ticks)
        if line.units is not None:  # the units follow each other on one line, further apart than any lag reaches
            steps[line.units[1:] != line.units[:-1]] = reach + 1
        if len(line.rows) == size and (steps == 1).all():
            for direction in (1, -1):
                if (np.diff(line.rows) == direction).all():
                    return direction
        self._order, self._ticks = line.rows, np.append(0, np.cumsum(np.minimum(steps, reach + 1)))
        self._places = np.full(size, -1)
        self._places[self._order] = np.arange(len(self._order))
        return 0

    def kind(self, name: str) -> Kind:
        return self.source.kind(self._lags[name].name if name in self._lags else name)

    def notes(self, names: Sequence[str]) -> tuple[Note | str, ...]:
        return self.source.notes(list(dict.fromkeys(self._lags[n].name if n in self._lags else n for n in names)))

    def batches(self, names: Sequence[str]) -> Iterator[Batch]:
        others = [name for name in names if name not in self._lags and name not in self._held.columns]
        # Without gaps a lag is a view. Otherwise it is a copy, and so is made for a few rows at a time.
        length = max(_GATHERED_NUMBERS // max(len(names), 1), 4096)
        if not any(name in self._lags for name in names) or self._direction:
            length = max(self._held.size, 1)
        start = 0
        for batch in self.source.batches(others) if others else [Batch(self._held.size, {})]:
            for first in range(0, max(batch.size, 1), length):
                part = batch[first : first + length]
                rows = slice(start, start + part.size)
                for name in names:
                    if name in self._lags:
                        part.columns[name] = self._shifted(self._lags[name], rows)
                    elif name not in others:
                        part.columns[name] = self._held.columns[name][rows]
                start += part.size
                yield part

    def _shifted(self, name: Name, rows: slice) -> Column:
        padded = self._padded[name.name]
        if self._direction:
            shift = self._margin - self._direction * max(min(name.lag, self._margin), -self._margin)
            return padded[rows.start + shift : rows.stop + shift]
        places, last = self._places[rows], len(self._order) - 1
        if last < 0:
            return padded[np.zeros_like(places)]
        wanted = np.where(places < 0, -1, self._ticks[places] - name.lag)
        found = (places - name.lag).clip(0, last)
        if abs(name.lag) > 1:  # a gap may lie between
            across = np.flatnonzero(self._ticks[found] != wanted)
            found[across] = np.searchsorted(self._ticks, wanted[across]).clip(0, last)
        return padded[np.where(self._ticks[found] == wanted, self._order[found] + self._margin, 0)]


def _padded(column: Column, margin: int) -> Column:
    """With so many missing values at each end."""
    if isinstance(column, Levels):
        return Levels(np.pad(column.codes.astype(np.int32), margin, constant_values=-1), column.labels, column.declared)
    return np.pad(column if column.dtype.kind == "f" else column.astype(np.float64), margin, constant_values=np.nan)
