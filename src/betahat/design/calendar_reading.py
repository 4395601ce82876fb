"""Which calendar some times are on."""

from __future__ import annotations

from dataclasses import replace

import numpy as np

from betahat.arrays import Floats, Mask
from betahat.design.calendar import (
    HOUR,
    MICROSECONDS,
    MONTH,
    Clock,
    as_days,
    day_of_month,
    in_utc,
    is_month_end,
    weekday_of,
    working_day_of,
)
from betahat.sources.zones import on_clock_of

LEAST_SINGLE_SHARE = 0.4
"""Unless this share of the times follow the one before by a single step, they are irregular rather than gappy."""
_MOST_HOLIDAYS = 0.1
"""Of the working days. Exchanges close on 3% to 7% of them."""
_SUMMER_TIMES = (
    "America/New_York", "Europe/Berlin", "Europe/London", "Europe/Helsinki", "Australia/Sydney", "Pacific/Auckland"
)  # fmt: skip
"""A zone for each of the common rules on when the clocks change."""


def clock_of(times: Floats, dates: bool, zone: str = "", within: Mask | None = None) -> Clock:
    """`times` are in order, and in UTC if they have a `zone`. `within` marks the steps that stay inside one unit."""
    gaps = np.diff(times) if within is None else np.diff(times)[within]
    if not len(gaps):
        return Clock("day" if dates else "number", 1.0)
    # On a grid the single steps are the shortest, and so many that this rank is among them despite a stray time.
    rank = int(len(gaps) * LEAST_SINGLE_SHARE * 0.75)
    typical = float(gaps[0] if gaps.min() == gaps.max() else np.partition(gaps, rank)[rank])
    single = gaps[(gaps >= 0.7 * typical) & (gaps <= 1.3 * typical)]
    mean = float(single.mean())
    if not dates:
        parts = max(round(1 / mean), 1) if mean > 1e-15 else 1
        fraction = abs(mean * parts - 1) <= 0.3 / len(single) and parts > 1
        return Clock("number", 1 / parts if fraction else typical if typical % 1 == 0 else float(f"{mean:.12g}"))
    if zone and typical > 1.5 * HOUR and _times_of_day(local := on_clock_of(zone, times)) < _times_of_day(times):
        return replace(clock_of(local, dates, within=within), zone=zone)
    uneven = np.abs(gaps / typical - np.rint(gaps / typical)).max() > 1e-6
    if uneven and within is None and (weekly := _moved_weeks(times, typical)):
        return weekly
    if monthly := _months(times, mean, bool(uneven)):
        return monthly
    if abs(mean - 1) < 0.05 and within is None and (working := _working_days(times)):
        return working
    if uneven and within is None and (summer := _summer_time(times, typical)):
        return summer
    return Clock("day", typical if typical % 1 == 0 else max(round(mean * MICROSECONDS), 1) / MICROSECONDS)


def wall_clock_zone(times: Floats, zone: str = "") -> str | None:
    """The zone whose daylight saving explains an hour that local times skip or repeat, if one does.

    `times` are in the order of their rows, since only that tells the two of a repeated hour apart.
    """
    gaps = np.diff(times)
    step = np.median(gaps[:1000]) if len(gaps) > 2 else 0
    if not 0 < step < 1.001 * HOUR:
        return None
    changes = times[1:][np.abs(np.abs(gaps - step) - HOUR) < 1e-7]
    if not (changes % 1 < 4.5 * HOUR).any() or not (zone or (weekday_of(changes) == 6).any()):
        return None
    for name in [zone] if zone else _SUMMER_TIMES:
        steady = np.diff(in_utc(name, times))
        if (steady > 1e-9).all() and np.sum(np.abs(steady - step) > 1e-7) < np.sum(np.abs(gaps - step) > 1e-7):
            return name
    return None


def _times_of_day(times: Floats) -> int:
    return int(np.count_nonzero(np.bincount(np.rint(times % 1 * 1440).astype(np.intp))))


def _months(times: Floats, mean: float, uneven: bool) -> Clock | None:
    clock = Clock("month", float(max(round(mean / MONTH), 1)))
    if abs(mean / MONTH / clock.step - 1) > clock.slack:
        return None
    days = as_days(times)
    if np.ptp(day_of_month(days).astype(np.intp)) == 0 or is_month_end(days).all():
        return clock
    if not uneven:
        return None
    for which in ("last", "first"):
        expected = working_day_of(days.astype("M8[M]"), which)
        # Holidays move some: New Year's Day is a quarter of the first days of quarters.
        if np.is_busday(days).all() and np.mean(days == expected) >= 0.7:
            return replace(clock, working_day=which, holidays=tuple(expected[days != expected].astype(int).tolist()))
    return clock


def _moved_weeks(times: Floats, typical: float) -> Clock | None:
    """Every week or two, with at least three dates in four on the usual day."""
    if typical not in (7, 14):
        return None
    phases, counts = np.unique(times % typical, return_counts=True)
    usual = float(phases[counts.argmax()])
    moved = (phases - usual + typical / 2) % typical - typical / 2
    if counts.max() < 0.75 * len(times) or not 0.5 < np.abs(moved).max() < 3.5:
        return None
    return Clock("day", typical, usual_day=usual)


def _working_days(times: Floats) -> Clock | None:
    """Days that skip the same weekdays for two weeks or more, and perhaps scattered others: the holidays."""
    counts = np.bincount(weekday_of(times[-500:]), minlength=7)
    works = counts > 0.1 * counts.max()  # an exchange may open on the odd Saturday, or have done so long ago
    week, length = "".join("01"[int(day)] for day in works), times[-1] - times[0]
    if not works[5:].any() and length < 56:  # too short to tell a weekday off from holidays
        week = Clock.week
    if not 4 <= week.count("1") <= 6 or length < (14 if week == Clock.week else 21):
        return None
    days = np.floor(times).astype(np.intp)
    every = np.arange(days[0], days[-1] + 1)
    absent = every[np.is_busday(as_days(every), week) & ~np.isin(every, days)]
    hole = np.searchsorted(days, absent)
    holidays = absent[np.bincount(hole)[hole] < week.count("1")]  # a whole working week is a gap
    odd_days = not np.is_busday(as_days(days), week).all()
    if (len(holidays) or odd_days) and len(holidays) <= 1 + _MOST_HOLIDAYS * (len(days) + len(holidays)):
        return Clock("weekday", 1.0, week, (int(days[0]), int(days[-1])), tuple(holidays.tolist()))
    return None if odd_days else Clock("weekday", 1.0, week)


def _summer_time(times: Floats, typical: float) -> Clock | None:
    """A grid of some hours that moves by an hour and back, months apart: a local clock's, written in UTC."""
    hours = round(typical / HOUR)
    if not 3 <= hours < 20 or 24 % hours:
        return None
    off = (np.diff(times) / HOUR + hours / 2) % hours - hours / 2
    changes = np.flatnonzero(np.abs(off) > 1e-3)
    alternate = np.allclose(np.abs(off[changes]), 1, atol=1e-3) and (off[changes][1:] * off[changes][:-1] < 0).all()
    in_season = np.isin(as_days(times[changes]).astype("M8[M]").astype(np.intp) % 12 + 1, (3, 4, 9, 10, 11)).all()
    if len(changes) and alternate and in_season and (np.diff(times[changes]) > 100).all():
        return Clock("day", hours / 24, zone="")
    return None
