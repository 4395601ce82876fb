"""Each row's place in time: its unit, if it is in a panel, and its number of steps on the calendar."""

from __future__ import annotations

from contextlib import suppress
from dataclasses import replace
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from betahat.arrays import Floats, Indices, Mask
from betahat.design.calendar import Clock, in_utc
from betahat.design.calendar_reading import LEAST_SINGLE_SHARE, clock_of, wall_clock_zone
from betahat.design.evaluate import date_label
from betahat.design.groups import Groups
from betahat.design.plan import NUMERIC, holds
from betahat.errors import DataError
from betahat.sources.base import Column, Kind, Levels, Source, collect
from betahat.spelling import option


class IrregularTimes(DataError):
    """Times that lie on no calendar."""


class Timeline(NamedTuple):
    """The rows that have a time (and a unit), by unit and then earliest first."""

    clock: Clock
    rows: Indices
    times: Floats
    ticks: Indices
    """The steps after the earliest time of all."""
    units: Indices | None = None
    """Numbered from 0."""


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
            f"and {second + 1:,}. Each row needs a time of its own: keep one series (a fit of several takes their "
            f"column as {option('unit')}), combine the rows of each time, or name a column that holds the whole date."
        )
    return np.asarray(order, np.intp)


def ticks(
    name: str, times: Floats, dates: bool, clock: Clock | None = None, zone: str = "", within: Mask | None = None
) -> tuple[Clock, Indices]:
    """The clock of times that are in order, and each one's number of steps after the first.

    Steps that are not `within` a unit need not be whole, or forwards.
    """
    if clock is not None and dates != (clock.unit != "number") and len(times):
        fitted, given = ("numbers", "dates") if dates else ("dates", "numbers")
        raise DataError(f"Column {name!r} held {fitted} when the model was fitted, but here it holds {given}.")
    if clock is None and len(times) > 100 and np.ptp(np.diff(times)) == 0:
        return clock_of(times[:100], dates), np.arange(len(times))
    if not dates and clock is None:
        _check_not_packed_dates(name, times)
    grid = clock or clock_of(times, dates, zone, within)
    steps = grid.steps_between(times)
    whole, inside = np.rint(steps), np.ones(len(steps), bool) if within is None else within
    off = inside & ((np.abs(steps - whole) > grid.slack) | (whole < 1) | (whole > 2**40))
    if clock is None and not off.any() and np.sum(inside & (whole == 1)) < LEAST_SINGLE_SHARE * inside.sum():
        off = inside & (whole > 1)
    if off.any():
        before, after = (time_label(float(time), dates) for time in times[np.argmax(off) :][:2])
        raise IrregularTimes(
            f"The times in column {name!r} are irregular: {'the model steps' if clock else 'some step'} by {grid}, but "
            f"they go from {before} to {after}. Lags need a regular grid, with a few gaps at most. Correct the times, "
            "or let the order of the rows stand for time."
        )
    result = np.zeros(len(times), np.intp)
    np.cumsum(whole.astype(np.intp), out=result[1:])
    return grid, result


def _check_not_packed_dates(name: str, times: Floats) -> None:
    """As numbers, 195112 and 195201 are 89 apart, and every new year would pass for a gap."""
    for size, form in ((1, "%Y%m"), (100, "%Y%m%d")):
        if len(times) > 1 and times[0] >= 100_001 * size and times[-1] < 300_000 * size and not (times % 1).any():
            months, days = np.divmod(times, size)
            valid = (months % 100 >= 1) & (months % 100 <= 12) & (days <= 31) & ((days >= 1) | (size == 1))
            if valid.all() and np.ptp(np.diff(times)) > 0:
                raise IrregularTimes(
                    f"The times in column {name!r} are irregular as numbers, and look like dates, such as "
                    f"{times[0]:.0f}. Convert them, or read them with dates={form!r}."
                )


def _numbers(name: str, column: Column, kind: Kind) -> Floats:
    if kind not in NUMERIC:
        raise DataError(f"The time column {name!r} must hold numbers or dates, but holds {holds(kind)}.")
    return np.asarray(column, np.float64)


def timeline_of(
    source: Source, time: str | None, unit: str | None = None, clock: Clock | None = None, irregular: bool = False
) -> Timeline:
    """Of a series or a panel. Without `time`, the order of a unit's rows is time.

    Times on no calendar are an error, unless they may be `irregular`: each different time is then one step.
    """
    held = collect(source, list(dict.fromkeys(filter(None, (time, unit)))) or source.names[:1])
    times = _numbers(time, held.columns[time], source.kind(time)) if time else np.arange(held.size, dtype=np.float64)
    dates, rows, units = bool(time and source.holds_dates(time)), np.flatnonzero(np.isfinite(times)), None
    if unit:
        column = held.columns[unit]
        rows = rows[(column.codes >= 0 if isinstance(column, Levels) else column == column)[rows]]
        units = Groups.of([column if len(rows) == held.size else column[rows]])[1]
    if not time:
        if units is not None:
            order = np.argsort(units, kind="stable")
            rows, units = rows[order], units[order]
        steps = np.arange(len(rows)) - (0 if units is None else _firsts(units))
        return Timeline(Clock("number", 1.0), rows, steps + 1.0, steps, units)
    zoned, fitted = source.zoned(time), clock
    zone = zoned.zone if zoned and zoned.zone != "UTC" else ""
    in_zone = bool(zoned and not zoned.local)
    steady, wall = _without_summer_time(times, rows, units, zone, clock) if dates and not in_zone else (times, None)
    if wall and clock:
        clock = replace(clock, zone=None, wall_clock=False)
    if units is None:
        rows = time_order(time, steady, dates)
        distinct, codes = steady[rows], np.arange(len(rows))
    else:
        groups, codes = Groups.of([steady[rows]])
        distinct = np.asarray(groups.keys[0])
        order, repeat = _sorted(units * len(distinct) + codes)
        if len(repeat):
            raise _repeated(source, time, str(unit), held.columns[str(unit)], times, rows[repeat])
        rows, units, codes = rows[order], units[order], codes[order]
    try:
        clock, steps = _panel_ticks(time, distinct, codes, units, dates, clock, zone * in_zone)
    except IrregularTimes:
        if not irregular:
            raise
        return Timeline(Clock("number", 1.0), rows, times[rows], codes, units)
    clock = fitted or (replace(clock, zone=wall, wall_clock=True) if wall else clock)
    return Timeline(clock, rows, times[rows], steps, units)


def _without_summer_time(
    times: Floats, rows: Indices, units: Indices | None, zone: str, clock: Clock | None
) -> tuple[Floats, str | None]:
    """Local times that skip an hour in spring or repeat one in autumn, in UTC; and the zone of their clock."""
    if not len(rows) or (clock and (clock.unit != "day" or clock.step > 0.05)):
        return times, None
    longest = rows if units is None else rows[units == np.bincount(units).argmax()]
    wall = clock.zone if clock and clock.wall_clock else wall_clock_zone(times[_as_they_passed(times, longest)], zone)
    if not wall:
        return times, None
    steady, each = times.copy(), [rows]
    distinct, codes = np.unique(times[rows], return_inverse=True)
    steady[rows] = in_utc(wall, distinct)[codes]
    if units is not None:
        each = np.split(rows[np.argsort(units, kind="stable")], np.bincount(units).cumsum()[:-1])
    for part in (_as_they_passed(times, part) for part in each):
        steady[part] = in_utc(wall, times[part])
    return steady, wall


def _as_they_passed(times: Floats, rows: Indices) -> Indices:
    """Rows that run forwards or backwards show the order of a repeated hour. In any other, it stays a repeated time."""
    rows = rows if times[rows[0]] <= times[rows[-1]] else rows[::-1]
    return rows if (np.diff(times[rows]) > -0.05).all() else rows[np.unique(times[rows], return_index=True)[1]]


def _firsts(units: Indices) -> Indices:
    """For each of the sorted rows, the place of its unit's first."""
    counts = np.bincount(units)
    return np.repeat(counts.cumsum() - counts, counts)


def _sorted(keys: Indices) -> tuple[Any, Indices]:
    """The order of the keys, and the places of two equal ones if there are any."""
    if (keys[1:] > keys[:-1]).all():
        return slice(None), keys[:0]
    if keys.max() < 4 * len(keys):  # a panel that is nearly full needs no sort
        table = np.full(keys.max() + 1, -1)
        table[keys] = np.arange(len(keys))
        if len(order := table[table >= 0]) == len(keys):
            return order, keys[:0]
    order = np.argsort(keys)
    equal = keys[order[:-1][np.diff(keys[order]) == 0]]
    return order, np.flatnonzero(keys == equal[0])[:2] if len(equal) else equal


def _repeated(source: Source, time: str, unit: str, units: Column, times: Floats, rows: Indices) -> DataError:
    first, second = rows.tolist()
    if isinstance(units, Levels):
        label = repr(units.labels[units.codes[first]])
    else:
        label = date_label(units[first]) if source.holds_dates(unit) else str(units[first]).removesuffix(".0")
    return DataError(
        f"The time {time_label(float(times[first]), source.holds_dates(time))} is repeated in column {time!r} for "
        f"{unit} {label}, in rows {first + 1:,} and {second + 1:,}. Each row of a unit needs a time of its own: "
        "combine those rows, or name columns that tell the units and the times apart."
    )


def _panel_ticks(
    name: str, distinct: Floats, codes: Indices, units: Indices | None, dates: bool, clock: Clock | None, zone: str
) -> tuple[Clock, Indices]:
    """Units share one calendar, so a day that one lacks and another has is a gap, and no holiday.

    But if few rows then follow another by one step, each unit may keep that step from a start of its own, as firms'
    financial years do.
    """
    if units is None:
        return ticks(name, distinct, dates, clock, zone)
    within, shared = units[1:] == units[:-1], None
    with suppress(IrregularTimes):
        grid, steps = ticks(name, distinct, dates, clock, zone)
        shared = grid, steps[codes]
        if clock or np.sum(within & (np.diff(shared[1]) == 1)) >= LEAST_SINGLE_SHARE * within.sum():
            return shared
    times = distinct[codes]
    try:
        if not dates and clock is None:
            _check_not_packed_dates(name, distinct)
        grid, steps = ticks(name, times, dates, clock, zone, within)
    except IrregularTimes:
        if shared is None:
            raise
        return shared
    firsts = _firsts(units)
    starts = np.append(0, np.cumsum(grid.steps_between(distinct)))[codes[firsts]]
    return grid, steps - steps[firsts] + np.floor(starts + grid.slack).astype(np.intp)
