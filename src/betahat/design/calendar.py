"""Calendars: the regular grids that times can lie on. Dates are days since 1970-01-01."""

from __future__ import annotations

from collections.abc import Mapping
from dataclasses import dataclass, replace
from typing import Any, Literal, get_args

import numpy as np
from numpy.typing import NDArray

from betahat.arrays import Floats, Indices
from betahat.errors import counted
from betahat.sources.zones import on_clock_of

Unit = Literal["number", "day", "weekday", "month"]

MONTH = 365.2425 / 12
HOUR = 1 / 24
MILLISECONDS, MICROSECONDS = 86_400e3, 86_400e6
_DAY_UNITS = (("week", 7), ("day", 1), ("hour", HOUR), ("minute", 1 / 1440))
_DAY_NAMES = ("Monday", "Tuesday", "Wednesday", "Thursday", "Friday", "Saturday", "Sunday")
_ONE_DAY, _ONE_MONTH = np.timedelta64(1, "D"), np.timedelta64(1, "M")


@dataclass(frozen=True)
class Clock:
    """Times come every `step` numbers, days, working days, or calendar months."""

    unit: Unit
    step: float
    week: str = "1111100"
    """The working days, from Monday."""
    span: tuple[int, ...] = ()
    """If holidays are stepped over: the first and the last day between which they are known."""
    holidays: tuple[int, ...] = ()
    """The working days that were passed over."""
    working_day: Literal["", "first", "last"] = ""
    """Of the month."""
    usual_day: float | None = None
    """A date of a weekly series that no holiday has moved, if some were."""
    zone: str | None = None
    """The grid is that of this zone's clock, though the times are in UTC. Empty if the zone is unknown."""
    wall_clock: bool = False
    """Or the reverse: the grid is in UTC, and the times are by the clock of `zone`."""

    @classmethod
    def decoded(cls, content: Mapping[str, Any]) -> Clock:
        """From the saved fields, of which format 1 has the first two. Raises ValueError if they make no clock."""
        days = {name: tuple(map(int, content.get(name, ()))) for name in ("span", "holidays")}
        clock = cls(**{**content, **days, "step": float(content["step"])})
        if not (
            clock.unit in get_args(Unit)
            and 0 < clock.step < np.inf
            and len(clock.span) in (0, 2)
            and all(abs(day) < 10**6 for day in (*clock.span, *clock.holidays, clock.usual_day or 0))
            and isinstance(clock.usual_day, int | float | None)
            and clock.working_day in ("", "first", "last")
            and isinstance(clock.zone, str | None)
        ):
            raise ValueError("not a clock")
        np.busdaycalendar(clock.week)
        return clock

    def steps_between(self, times: Floats) -> Floats:
        """From each time to the next."""
        if self.zone:
            times = (in_utc if self.wall_clock else on_clock_of)(self.zone, times)
        if self.unit == "weekday":
            return self._working_steps(times) + np.diff(times % 1)
        if self.usual_day is not None:
            return self._weekly_steps((times - self.usual_day) / self.step)
        return np.diff(times) / (self.step * (MONTH if self.unit == "month" else 1))

    def _weekly_steps(self, places: Floats) -> Floats:
        """A date belongs to the nearest week or, if that is taken, to an empty one next to it."""
        weeks = np.rint(places)
        steps = np.diff(weeks, prepend=weeks[:1] - 2, append=weeks[-1:] + 2)
        moved = (places - weeks) * self.step
        weeks += (moved > 0.5) & (steps[:-1] == 0) & (steps[1:] > 1)
        weeks -= (moved < -0.5) & (steps[1:] == 0) & (steps[:-1] > 1)
        return np.diff(np.where(np.abs(places - weeks) * self.step < 4.5, weeks, places))

    def _working_steps(self, times: Floats) -> Floats:
        days = as_days(times)
        skipped = np.busday_count(days[:-1] + _ONE_DAY, days[1:], self.week, as_days(np.array(self.holidays)))
        if not self.span:  # a day off lies half way between two working days
            off = ~np.is_busday(days, self.week)
            return np.asarray(skipped + 1 - 0.5 * (off[1:] | off[:-1]))
        unknown = (times[:-1] < self.span[0]) | (times[1:] >= self.span[1] + 1)
        return np.where(unknown & (skipped >= 0) & (skipped < self.week.count("1")), 1.0, skipped + 1.0)

    @property
    def slack(self) -> float:
        """How far from a whole number of steps two times may be."""
        if self.unit == "month":  # months differ in length, and their first working days differ more
            return max(0.2 / self.step, 0.05)
        if self.unit != "number":  # enough for the hour of summer time
            return max(0.05, 1.001 * HOUR / self.step * (self.zone == ""))
        return 0.02 if round(self.step, 3) == self.step else 0.15  # twelfths of a year are written 1951.08, 1951.17

    def after(self, times: Floats, steps: NDArray[Any]) -> Floats:
        """The times so many steps after the last of `times`. The earlier ones show which day of the month is meant."""
        if self.zone:
            there, back = (in_utc, on_clock_of) if self.wall_clock else (on_clock_of, in_utc)
            return back(self.zone, replace(self, zone=None).after(there(self.zone, times), steps))
        last = float(times[-1])
        if self.unit in ("number", "day"):
            usual = last if self.usual_day is None else self.usual_day
            start = last if usual == last else usual + round((last - usual) / self.step) * self.step
            return np.where(steps == 0, last, start + steps * self.step)
        days, count = as_days(times), (steps * round(self.step)).astype(np.int64)
        if self.unit == "weekday":
            closed = self._closed_until(int(last) + 8 * int(count.max(initial=0)))
            dates = np.busday_offset(days[-1], count, "backward", self.week, closed)
        else:
            dates = self._day_in(days[-1].astype("M8[M]") + count * _ONE_MONTH, days)
        return np.where(steps == 0, last, dates.astype(np.float64) + last % 1)

    def _day_in(self, months: NDArray[Any], earlier: NDArray[Any]) -> NDArray[Any]:
        if self.working_day:
            closed = as_days(np.array(self.holidays))
            new_years = months.astype("M8[Y]").astype("M8[D]")[: len(months) * (closed == closed.astype("M8[Y]")).any()]
            return working_day_of(months, self.working_day, np.append(closed, new_years))
        dates, ends, day = _last_day(months), is_month_end(earlier), day_of_month(earlier)
        return dates if ends.all() else np.asarray(np.minimum(dates, months + (day.max() if ends[-1] else day[-1])))

    def _closed_until(self, end: int) -> NDArray[Any]:
        """The known holidays, and later days that fall on a rule which held each of the last 3 to 5 times."""
        known = as_days(np.array(self.holidays))
        if not self.span:
            return known
        first, last = self.span
        days = as_days(np.arange(max(first, last - 40 * 365), max(end, last) + 1))
        days = days[np.is_busday(days, self.week)]
        past = int(np.searchsorted(days, np.datetime64(last, "D"), "right"))
        closed, found = np.isin(days[:past], known), [known]
        for rule in _holiday_rules(days):
            for key in np.unique(rule[:past][closed]):
                latest = closed[rule[:past] == key][-5:]
                if len(latest) >= 3 and latest.all():
                    found.append(days[past:][rule[past:] == key])
        return np.concatenate(found)

    @property
    def per_year(self) -> float:
        """The steps in a year, if the times are dates."""
        if self.unit == "weekday":
            return 12 * MONTH * self.week.count("1") / 7
        return 12 * (1 if self.unit == "month" else MONTH) / self.step

    def shown(self, times: Floats) -> NDArray[Any]:
        """Times as users keep them: dates, dates with a time of day, whole numbers or others."""
        whole = not (times % 1).any() and np.abs(times).max(initial=0) < 2**63
        if self.unit == "number":
            return times.astype(np.int64) if whole else times
        if whole:
            return as_days(times)
        # A float64 of days holds a date to about a microsecond, so that is used only where the step needs it.
        fine = round(self.step * MICROSECONDS) % 1000
        per_day, unit = (MICROSECONDS, "us") if fine else (MILLISECONDS, "ms")
        return np.rint(times * per_day).astype(np.int64).astype(f"M8[{unit}]")

    def __str__(self) -> str:
        if self.unit == "number":
            return f"{self.step:.6g}"
        day = "trading day" if self.span else "weekday" if self.week == Clock.week else "working day"
        sizes = {"month": (("year", 12), ("month", 1)), "weekday": ((day, 1),), "day": _DAY_UNITS}[self.unit]
        for name, size in sizes:
            if self.step >= size * 0.999 and abs(self.step / size - round(self.step / size)) < 1e-3:
                return counted(round(self.step / size), name)
        seconds = f"{self.step * 86_400:.6g}"
        return f"{seconds} second{'s' * (seconds != '1')}"

    @property
    def described(self) -> str:
        """The step, and what else there is to the calendar."""
        days_off = " or ".join(f"{name}s" for name, works in zip(_DAY_NAMES, self.week, strict=True) if works == "0")
        closed = counted(len(self.holidays), "other day")
        details = [
            (self.span or self.week != Clock.week) and f"no {days_off}",
            self.span and self.holidays and f"lags step over {closed} without a value, as holidays",
            self.working_day and f"on the {self.working_day} working day",
            self.usual_day is not None and f"on {_DAY_NAMES[weekday_of(self.usual_day)]}s, but for some moved dates",
            self.wall_clock and "across the changes of daylight saving",
            self.zone is not None and not self.wall_clock and f"by {self.zone or 'local'} time, and shown in UTC",
        ]
        said = "; ".join(detail for detail in details if isinstance(detail, str) and detail)
        return f"{self} ({said})" if said else str(self)


def as_days(times: NDArray[Any]) -> NDArray[Any]:
    return np.asarray(np.floor(times).astype(np.int64).astype("M8[D]"))


def weekday_of(times: Any) -> Any:
    """With Monday as 0."""
    return (np.floor(times).astype(np.intp) + 3) % 7


def day_of_month(days: NDArray[Any]) -> NDArray[Any]:
    """Counted from 0."""
    return np.asarray(days - days.astype("M8[M]"))


def _last_day(months: NDArray[Any]) -> NDArray[Any]:
    return np.asarray((months + _ONE_MONTH).astype("M8[D]") - _ONE_DAY)


def is_month_end(days: NDArray[Any]) -> NDArray[np.bool_]:
    return np.asarray(days == _last_day(days.astype("M8[M]")))


def working_day_of(months: NDArray[Any], which: str, holidays: Any = ()) -> NDArray[Any]:
    """The "first" or the "last"."""
    if which == "first":
        return np.asarray(np.busday_offset(months.astype("M8[D]"), 0, "forward", holidays=holidays))
    return np.asarray(np.busday_offset(_last_day(months), 0, "backward", holidays=holidays))


def in_utc(zone: str, times: Floats) -> Floats:
    """From a zone's clock. In the hour that comes twice, a time is the second if the one before it is no earlier."""
    early, late = (times + near - on_clock_of(zone, near) for near in (times - 1, times + 1))
    again = np.append(False, times[1:] < np.maximum.accumulate(times)[:-1] + 1e-9)
    fits_early, fits_late = (np.abs(on_clock_of(zone, guess) - times) < 1e-7 for guess in (early, late))
    return np.asarray(np.rint(np.where(fits_late & (again | ~fits_early), late, early) * MILLISECONDS) / MILLISECONDS)


def _holiday_rules(days: NDArray[Any]) -> list[Indices]:
    """Keys that a holiday keeps from year to year: a date, a date on one weekday (as when it is made up for on a
    Monday), the nth or the last such weekday of a month, and the days since Easter."""
    months, number = days.astype("M8[M]"), days.astype(np.intp)
    month, day = months.astype(np.intp) % 12, day_of_month(days).astype(np.intp)
    left, weekday = (_last_day(months) - days).astype(np.intp), 7 * month + weekday_of(number)
    last = np.where(left < 7, weekday, -1)
    return [31 * month + day, 31 * weekday + day, 5 * weekday + day // 7, last, _since_easter(days)]


def _since_easter(days: NDArray[Any]) -> Indices:
    """Easter is the Sunday after the full moon that the Gregorian epact gives."""
    years = days.astype("M8[Y]")
    year = years.astype(np.intp) + 1970
    golden, century = year % 19, year // 100
    moon = (19 * golden + 15 + century - century // 4 - (8 * century + 13) // 25) % 30
    moon -= (moon == 29) | ((moon == 28) & (golden > 10))
    full = (years.astype("M8[M]") + 2 * _ONE_MONTH).astype("M8[D]").astype(np.intp) + 20 + moon
    return np.asarray(days.astype(np.intp) - (full + 7 - (weekday_of(full) + 1) % 7))
