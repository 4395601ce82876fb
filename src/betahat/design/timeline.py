"""Time: the regular grid that a time column lies on, and lags along it."""

from __future__ import annotations

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from typing import Any, Literal, NamedTuple

import numpy as np
from numpy.typing import NDArray

from betahat.arrays import Floats, Indices
from betahat.design.evaluate import date_label
from betahat.design.plan import NUMERIC, holds
from betahat.errors import DataError, counted
from betahat.formula.syntax import Name
from betahat.note import Note
from betahat.sources.base import Batch, Column, Kind, Levels, Overlay, Source, collect

Unit = Literal["number", "day", "weekday", "month"]

_MONTH = 365.2425 / 12
_MICROSECONDS = 86_400e6
_DAY_UNITS = (("week", 7), ("day", 1), ("hour", 1 / 24), ("minute", 1 / 1440))
_LEAST_SINGLE_SHARE = 0.4
"""Unless this share of the times follow the one before by a single step, they are irregular rather than gappy."""
_GATHERED_NUMBERS = 1 << 19
_ONE_DAY, _ONE_MONTH = np.timedelta64(1, "D"), np.timedelta64(1, "M")


@dataclass(frozen=True)
class Clock:
    """Times come every `step` numbers, days, days from Monday to Friday, or calendar months."""

    unit: Unit
    step: float

    def steps_between(self, times: Floats) -> Floats:
        """From each time to the next. Dates are days since 1970-01-01."""
        if self.unit == "weekday":  # a weekend falls half way between Friday and Monday
            weeks, days = _weeks_and_days(times)
            times = 5 * weeks + np.minimum(days, 4.5) + times % 1
        return np.diff(times) / (self.step * (_MONTH if self.unit == "month" else 1))

    @property
    def slack(self) -> float:
        """How far from a whole number of steps two times may be."""
        if self.unit == "month":  # months differ in length, and their first working days differ more
            return max(0.2 / self.step, 0.05)
        if self.unit != "number":  # enough for the hour of summer time
            return 0.05
        return 0.02 if round(self.step, 3) == self.step else 0.15  # twelfths of a year are written 1951.08, 1951.17

    def after(self, times: Floats, steps: NDArray[Any]) -> Floats:
        """The times so many steps after the last of `times`. The earlier ones show which day of the month is meant."""
        last = float(times[-1])
        if self.unit in ("number", "day"):
            return np.asarray(last + steps * self.step, np.float64)
        days, count = _days(times), (steps * round(self.step)).astype(np.int64)
        if self.unit == "weekday":
            return np.asarray(np.busday_offset(days[-1], count, roll="backward").astype(np.float64) + last % 1)
        months, ends, day = days[-1].astype("M8[M]") + count * _ONE_MONTH, _is_month_end(days), _day_of_month(days)
        dates = (months + _ONE_MONTH).astype("M8[D]") - _ONE_DAY
        if not ends.all():
            dates = np.minimum(dates, months + (day.max() if ends[-1] else day[-1]))
        return np.asarray(dates.astype(np.float64) + last % 1)

    def shown(self, times: Floats) -> NDArray[Any]:
        """Times as users keep them: dates, dates with a time of day, whole numbers or others."""
        whole = not (times % 1).any() and np.abs(times).max(initial=0) < 2**63
        if self.unit == "number":
            return times.astype(np.int64) if whole else times
        if whole:
            return _days(times)
        # A float64 of days holds a date to about a microsecond, so that is used only where the step needs it.
        fine = round(self.step * _MICROSECONDS) % 1000
        return (
            np.rint(times * (_MICROSECONDS if fine else 86_400e3))
            .astype(np.int64)
            .astype("M8[us]" if fine else "M8[ms]")
        )

    def __str__(self) -> str:
        if self.unit == "number":
            return f"{self.step:.6g}"
        sizes = {"month": (("year", 12), ("month", 1)), "weekday": (("weekday", 1),), "day": _DAY_UNITS}[self.unit]
        for name, size in sizes:
            if self.step >= size * 0.999 and abs(self.step / size - round(self.step / size)) < 1e-3:
                return counted(round(self.step / size), name)
        seconds = f"{self.step * 86_400:.6g}"
        return f"{seconds} second{'s' * (seconds != '1')}"


def _days(times: Floats) -> NDArray[Any]:
    return np.floor(times).astype(np.int64).astype("M8[D]")


def _weeks_and_days(times: Floats) -> tuple[Indices, Indices]:
    """With Monday as day 0."""
    days = np.floor(times).astype(np.intp) + 3
    return days // 7, days % 7


def _day_of_month(days: NDArray[Any]) -> NDArray[Any]:
    """Counted from 0."""
    return np.asarray(days - days.astype("M8[M]"))


def _is_month_end(days: NDArray[Any]) -> NDArray[np.bool_]:
    return np.asarray(_day_of_month(days + _ONE_DAY).astype(np.int64) == 0)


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
            f"and {second + 1:,}. Each row needs a time of its own: keep one series, combine the rows of each time, "
            "or name a column that holds the whole date."
        )
    return np.asarray(order, np.intp)


def ticks(name: str, times: Floats, dates: bool, clock: Clock | None = None) -> tuple[Clock, Indices]:
    """The clock of times that are in order, and each one's number of steps after the first."""
    if clock is not None and dates != (clock.unit != "number") and len(times):
        fitted, given = ("numbers", "dates") if dates else ("dates", "numbers")
        raise DataError(f"Column {name!r} held {fitted} when the model was fitted, but here it holds {given}.")
    if clock is None and len(times) > 100 and np.ptp(np.diff(times)) == 0:
        return _clock(times[:100], dates), np.arange(len(times))
    if not dates and clock is None:
        _check_not_packed_dates(name, times)
    grid = clock or _clock(times, dates)
    steps = grid.steps_between(times)
    whole = np.rint(steps)
    off = (np.abs(steps - whole) > grid.slack) | (whole < 1) | (whole > 2**40)
    if clock is None and not off.any() and np.count_nonzero(whole == 1) < _LEAST_SINGLE_SHARE * len(steps):
        off = whole > 1
    if off.any():
        before, after = (time_label(float(time), dates) for time in times[np.argmax(off) :][:2])
        raise DataError(
            f"The times in column {name!r} are irregular: {'the model steps' if clock else 'some step'} by {grid}, but "
            f"they go from {before} to {after}. Lags need a regular grid, with a few gaps at most. Correct the times, "
            "or let the order of the rows stand for time."
        )
    result = np.zeros(len(times), np.intp)
    np.cumsum(whole.astype(np.intp), out=result[1:])
    return grid, result


class Timeline(NamedTuple):
    """The rows that have a time, earliest first, with their times and their steps after the first."""

    clock: Clock
    rows: Indices
    times: Floats
    ticks: Indices


def timeline(name: str, column: Column, kind: Kind, clock: Clock | None = None) -> Timeline:
    if kind not in NUMERIC:
        raise DataError(f"The time column {name!r} must hold numbers or dates, but holds {holds(kind)}.")
    times = np.asarray(column, np.float64)
    rows = time_order(name, times, kind == "date")
    times = times[rows]
    clock, steps = ticks(name, times, kind == "date", clock)
    return Timeline(clock, rows, times, steps)


def _check_not_packed_dates(name: str, times: Floats) -> None:
    """As numbers, 195112 and 195201 are 89 apart, and every new year would pass for a gap."""
    for size, form in ((1, "%Y%m"), (100, "%Y%m%d")):
        if len(times) > 1 and times[0] >= 100_001 * size and times[-1] < 300_000 * size and not (times % 1).any():
            months, days = np.divmod(times, size)
            valid = (months % 100 >= 1) & (months % 100 <= 12) & (days <= 31) & ((days >= 1) | (size == 1))
            if valid.all() and np.ptp(np.diff(times)) > 0:
                raise DataError(
                    f"The times in column {name!r} are irregular as numbers, and look like dates, such as "
                    f"{times[0]:.0f}. Convert them, or read them with dates={form!r}."
                )


def _clock(times: Floats, dates: bool) -> Clock:
    if len(times) < 2:
        return Clock("day" if dates else "number", 1.0)
    gaps = np.diff(times)
    # On a grid the single steps are the shortest, and so many that this rank is among them despite a stray time.
    rank = int(len(gaps) * _LEAST_SINGLE_SHARE * 0.75)
    typical = float(gaps[0] if gaps.min() == gaps.max() else np.partition(gaps, rank)[rank])
    single = gaps[(gaps >= 0.7 * typical) & (gaps <= 1.3 * typical)]
    mean = float(single.mean())
    if not dates:
        parts = max(round(1 / mean), 1) if mean > 1e-15 else 1
        fraction = abs(mean * parts - 1) <= 0.3 / len(single) and parts > 1
        return Clock("number", 1 / parts if fraction else typical if typical % 1 == 0 else float(f"{mean:.12g}"))
    months = Clock("month", float(max(round(mean / _MONTH), 1)))
    if abs(mean / _MONTH / months.step - 1) <= months.slack:
        days = _days(times)
        uneven = np.abs(gaps / typical - np.rint(gaps / typical)).max() > 1e-6
        if uneven or len(np.unique(_day_of_month(days))) == 1 or _is_month_end(days).all():
            return months
    if abs(mean - 1) < 0.05 and times[-1] - times[0] >= 14 and gaps.max() > 2 and (_weeks_and_days(times)[1] < 5).all():
        return Clock("weekday", 1.0)
    return Clock("day", typical if typical % 1 == 0 else max(round(mean * _MICROSECONDS), 1) / _MICROSECONDS)


class Lagged(Overlay):
    """A source with lagged columns beside its own. It holds the columns that are lagged, but none of their lags."""

    def __init__(self, source: Source, lags: Sequence[Name], time: str | None, clock: Clock | None = None) -> None:
        super().__init__(source)
        self.clock = clock
        self._lags = {name.key: name for name in lags}
        lagged = dict.fromkeys(name.name for name in lags)
        self._held = collect(source, list(lagged | ({time: None} if time else {})))
        self._direction = self._follow(time) if time else 1
        """1 or -1 if the rows run forwards or backwards in time without a gap, and otherwise 0."""
        self._margin = min(max((name.lag for name in lags), default=0), self._held.size) if self._direction else 1
        self._padded = {name: _padded(self._held.columns[name], self._margin) for name in lagged}

    def _follow(self, time: str) -> int:
        size = self._held.size
        self.clock, self._order, _, self._ticks = timeline(
            time, self._held.columns[time], self.source.kind(time), self.clock
        )
        if len(self._order) == size and (size < 2 or self._ticks[-1] == size - 1):
            for direction in (1, -1):
                if (np.diff(self._order) == direction).all():
                    return direction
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
        length = max(self._held.size, 1) if self._direction else max(_GATHERED_NUMBERS // max(len(names), 1), 4096)
        start = 0
        for batch in self.source.batches(others) if others else [Batch(self._held.size, {})]:
            for first in range(0, max(batch.size, 1), length):
                part = batch[first : first + length]
                rows = slice(start, start + part.size)
                for name in names:
                    if name in self._lags:
                        part.columns[name] = self._earlier(self._lags[name], rows)
                    elif name not in others:
                        part.columns[name] = self._held.columns[name][rows]
                start += part.size
                yield part

    def _earlier(self, name: Name, rows: slice) -> Column:
        padded = self._padded[name.name]
        if self._direction:
            shift = self._margin - self._direction * min(name.lag, self._margin)
            return padded[rows.start + shift : rows.stop + shift]
        places = self._places[rows]
        if not len(self._order):
            return padded[np.zeros_like(places)]
        wanted = np.where(places < 0, -1, self._ticks[places] - name.lag)
        earlier = np.maximum(places - name.lag, 0)
        across_gap = np.flatnonzero(self._ticks[earlier] != wanted)
        earlier[across_gap] = np.searchsorted(self._ticks, wanted[across_gap])
        return padded[np.where(self._ticks[earlier] == wanted, self._order[earlier] + self._margin, 0)]


def _padded(column: Column, margin: int) -> Column:
    """With so many missing values at each end."""
    if isinstance(column, Levels):
        return Levels(np.pad(column.codes.astype(np.int32), margin, constant_values=-1), column.labels, column.declared)
    return np.pad(column if column.dtype.kind == "f" else column.astype(np.float64), margin, constant_values=np.nan)
