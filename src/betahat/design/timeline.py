"""Time: the regular grid that a time column lies on, and lags along it."""

from __future__ import annotations

import math
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from typing import Any, Literal

import numpy as np
from numpy.typing import NDArray

from betahat.design.evaluate import date_label
from betahat.errors import DataError, counted
from betahat.formula.syntax import Name
from betahat.linalg.doubled import Floats, Indices
from betahat.sources.base import Batch, Column, Kind, Levels, Source, collect

_BATCH_ROWS = 1 << 16
_SLACK = 0.15
"""How far from a whole number of steps two times may be, as when months are written 1951.08, 1951.17."""


@dataclass(frozen=True)
class Clock:
    """Times come every `step` numbers, days or calendar months."""

    unit: Literal["number", "day", "month"]
    step: float

    def positions(self, times: Floats) -> Floats:
        """Times (dates as days since 1970-01-01) in this clock's unit."""
        return _months(times) if self.unit == "month" else times

    def after(self, time: float, steps: NDArray[Any]) -> Floats:
        """The times so many steps later. The last day of a month stays the last day."""
        if self.unit != "month":
            return np.asarray(time + steps * self.step, np.float64)
        day = np.datetime64(math.floor(time), "D")
        month = day.astype("M8[M]")
        months = month + (steps * round(self.step)).astype(np.int64)
        ends = (months + 1).astype("M8[D]") - 1
        dates = ends if (day + 1).astype("M8[M]") != month else np.minimum(months + (day - month), ends)
        return np.asarray(dates.astype(np.float64) + time % 1)

    def __str__(self) -> str:
        if self.unit == "number":
            return f"{self.step:.6g}"
        larger = (("year", 12), ("month", 1)) if self.unit == "month" else _DAY_UNITS
        for name, size in larger:
            if self.step >= size * 0.999 and abs(self.step / size - round(self.step / size)) < 1e-3:
                return counted(round(self.step / size), name)
        return f"{self.step * 86_400:.6g} seconds"


_DAY_UNITS = (("week", 7), ("day", 1), ("hour", 1 / 24), ("minute", 1 / 1440))


def _months(days: Floats) -> Floats:
    return np.floor(days).astype(np.int64).astype("M8[D]").astype("M8[M]").astype(np.float64)


def time_label(time: float, dates: bool) -> str:
    return date_label(time) if dates else f"{time:.15g}"


def time_order(name: str, times: NDArray[Any], dates: bool) -> Indices:
    """The rows that have a time, earliest first. A repeated time is an error."""
    if (times[1:] > times[:-1]).all() and np.isfinite(times[:: max(len(times) - 1, 1)]).all():
        return np.arange(len(times))
    order: Indices = np.argsort(times, kind="stable")
    order = order[np.isfinite(times[order])]
    repeats = np.flatnonzero(np.diff(times[order]) == 0)
    if len(repeats):
        first, second = order[repeats[0] : repeats[0] + 2]
        raise DataError(
            f"The time {time_label(float(times[first]), dates)} is repeated in column {name!r}, in rows {first + 1:,} "
            f"and {second + 1:,}. Each row needs a time of its own: keep one series, or combine the rows of each time."
        )
    return order


def ticks(name: str, times: Floats, dates: bool, clock: Clock | None = None) -> tuple[Clock, Indices]:
    """The clock of times that are in order, and each one's number of steps after the first."""
    found = clock or _clock(times, dates)
    gaps = np.diff(found.positions(times))
    steps = gaps / found.step
    whole = np.rint(steps)
    slack = _SLACK if found.unit == "number" and found.step % 1 else 0.01
    off = (np.abs(steps - whole) > slack) | (whole < 1) | (whole > 2**40)
    if clock is None and np.count_nonzero(whole == 1) < len(gaps) / 10:
        off |= whole == 1  # so rare a step is a stray time, not the series' own
    if off.any():
        before, after = (time_label(float(time), dates) for time in times[np.argmax(off) :][:2])
        usual = clock or Clock(found.unit, float(np.median(gaps)))
        raise DataError(
            f"The times in column {name!r} are irregular: they mostly step by {usual}, but go from {before} to {after}. "
            "Lags need a regular grid, which may have gaps. Correct the times, or take the rows in order without time=."
        )
    return found, np.concatenate([np.zeros(min(len(times), 1)), np.cumsum(whole)]).astype(np.intp)


def _clock(times: Floats, dates: bool) -> Clock:
    if len(times) < 2:
        return Clock("day" if dates else "number", 1.0)
    gaps = np.diff(times)
    shortest = gaps.min()
    if dates and shortest >= 25 and (gaps % shortest).any() and (months := np.diff(_months(times))).min() >= 1:
        return Clock("month", float(months.min()))
    if dates and shortest >= 28 and len(set(times - _months(times).astype("M8[M]").astype("M8[D]").astype(float))) == 1:
        return Clock("month", float(np.diff(_months(times)).min()))
    single = gaps[gaps <= shortest * (1 + 2 * _SLACK)]
    exact = not (single % 1).any()
    return Clock("day" if dates else "number", float(shortest if exact else single.mean()))


class Lagged(Source):
    """A source with lagged columns beside its own. It holds the unlagged columns; lags are made a batch at a time."""

    def __init__(self, source: Source, lags: Sequence[Name], time: str | None, clock: Clock | None = None) -> None:
        self.source = source
        self._lags = {name.key: name for name in lags}
        self.names = source.names
        self.label = source.label
        self._held = collect(source, list(dict.fromkeys([*(name.name for name in lags), *([time] if time else [])])))
        self.clock = clock
        self._order: Indices | None = None
        """None while the rows are in order with no gaps."""
        if time:
            times, dates = np.asarray(self._held.columns[time], np.float64), source.kind(time) == "date"
            order = time_order(time, times, dates)
            self.clock, self._ticks = ticks(time, times[order], dates, clock)
            self._tick_of_row = np.full(self._held.size, -1)
            self._tick_of_row[order] = self._ticks
            if not np.array_equal(self._tick_of_row, np.arange(self._held.size)):
                self._order = order

    def kind(self, name: str) -> Kind:
        return self.source.kind(self._lags[name].name if name in self._lags else name)

    def check_unchanged(self) -> None:
        self.source.check_unchanged()

    def notes(self, names: Sequence[str]) -> tuple[str, ...]:
        return self.source.notes(list(dict.fromkeys(self._lags[n].name if n in self._lags else n for n in names)))

    def batches(self, names: Sequence[str]) -> Iterator[Batch]:
        others = [name for name in names if name not in self._lags and name not in self._held.columns]
        start = 0
        for batch in self.source.batches(others) if others else [Batch(self._held.size, {})]:
            for first in range(0, max(batch.size, 1), _BATCH_ROWS):
                part = batch[first : first + _BATCH_ROWS]
                for name in names:
                    if name not in part.columns:
                        part.columns[name] = self._shifted(self._lags.get(name, Name(name)), start, start + part.size)
                start += part.size
                yield part

    def _shifted(self, name: Name, start: int, stop: int) -> Column:
        column = self._held.columns[name.name]
        if not name.lag or (self._order is None and start >= name.lag) or start == stop:
            return column[start - name.lag : stop - name.lag]
        if self._order is None or not len(self._order):
            rows = np.arange(start, stop) - name.lag
            found = (rows >= 0) & (self._order is None)
        else:
            wanted = self._tick_of_row[start:stop] - name.lag
            places = np.searchsorted(self._ticks, wanted)
            rows, found = self._order[places], self._ticks[places] == wanted
        if isinstance(column, Levels):
            codes = column.codes.take(rows, mode="clip").astype(np.intp)
            return Levels(np.where(found, codes, -1), column.labels, column.declared)
        return np.where(found, column.take(rows, mode="clip"), np.nan)
