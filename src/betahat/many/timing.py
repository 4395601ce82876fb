"""Time within each group: its windows, and its lags."""

from __future__ import annotations

from collections.abc import Callable, Sequence
from typing import Any

import numpy as np
from numpy.typing import NDArray

from betahat.arrays import Indices
from betahat.design.calendar import Clock
from betahat.design.lagged import Lagged
from betahat.design.timeline import Timeline, ticks, time_label
from betahat.errors import DataError
from betahat.formula.syntax import Name
from betahat.many.request import Window
from betahat.many.spans import Spans, ranges
from betahat.many.subsets import InMemory
from betahat.sources.base import Column, Source, collect
from betahat.spelling import option

_DAY = 86_400_000_000


def times_of(groups: Spans, time: str) -> NDArray[Any]:
    """In the order of the spans, which follow each other without a gap."""
    return np.asarray(groups.batch.columns[time][groups.places(slice(None))])


def repeats(groups: Spans, time: str) -> Indices:
    """The positions whose time is also that of the next row of their group."""
    times = times_of(groups, time)
    same = times[1:] == times[:-1]
    same[groups.stops[:-1] - 1] = False
    return np.flatnonzero(same)


def refuse_repeats(groups: Spans, time: str, dates: bool, by: Sequence[str]) -> None:
    if len(found := repeats(groups, time)):
        first, second = groups.places(found[0] + np.arange(2)) + 1
        label = time_label(float(times_of(groups, time)[found[0]]), dates)
        raise DataError(
            f"The time {label} is repeated in column {time!r}{' within one group' * bool(by)}, in rows {first:,} and "
            f"{second:,}. Each row needs a time of its own: name the column that tells the series apart in "
            f"{option('by')}, or combine the rows of each time."
        )


def windows_of(groups: Spans, window: Window, time: str | None, admit: Callable[[int], None]) -> tuple[Spans, Indices]:
    """Every full window, and its group. `admit` is told their number as soon as that is known."""
    if window.unit == "rows" or (window.unit == "all" and not (time and len(repeats(groups, time)))):
        first_stops = groups.starts + max(window.size, 1)
        counts = np.maximum((groups.stops - first_stops) // window.step + 1, 0)
        admit(int(counts.sum()))
        group = np.repeat(np.arange(len(groups)), counts)
        stops = np.arange(len(group)) * window.step
        stops += np.repeat(first_stops - (counts.cumsum() - counts) * window.step, counts)
        starts = stops - window.size if window.size else groups.starts[group]
    else:
        assert time is not None
        stops = np.delete(np.arange(groups.stops[-1]), repeats(groups, time)) + 1  # the last row of each time
        group = np.searchsorted(groups.stops, stops)
        starts = groups.starts[group]
        if window.is_span:
            full, starts = _spanned(groups, window, time, group, stops)
            starts, stops, group = starts[full], stops[full], group[full]
        chosen = (np.arange(len(group)) - np.searchsorted(group, group)) % window.step == 0
        starts, stops, group = starts[chosen], stops[chosen], group[chosen]
        admit(len(group))
    return Spans(groups.batch, groups.order, np.arange(len(group)), starts, stops), group


def _spanned(groups: Spans, window: Window, time: str, group: Indices, stops: Indices) -> tuple[Any, Indices]:
    """Whether each window is full, and its first row: it has the times after its end less the span."""
    times = np.rint(times_of(groups, time) * float(_DAY)).astype(np.int64)
    ends, firsts = times[stops - 1], times[groups.starts]
    edges = ends - window.size if window.unit == "microseconds" else _months_before(ends, window.size)
    # A window is full if it could have held no earlier row, had the series begun earlier at its shortest step.
    gaps = np.diff(ends)[group[1:] == group[:-1]]
    step = int(gaps.min()) if len(gaps) else 0
    monthly = window.unit == "months" and step >= 27 * _DAY
    before = _months_before(firsts, round(step / _DAY / 30.44)) if monthly else firsts - step
    distinct, ranks = np.unique(times, return_inverse=True)
    ranks += np.repeat(np.arange(len(groups)), groups.stops - groups.starts) * (len(distinct) + 1)
    starts = np.searchsorted(ranks, np.searchsorted(distinct, edges, "right") + group * (len(distinct) + 1))
    return edges >= before[group], np.maximum.accumulate(starts)


def _months_before(times: NDArray[np.int64], months: int) -> NDArray[np.int64]:
    """The same day so many months earlier. From the last day of a month, that is the last day of the other."""
    days, rest = np.divmod(times, _DAY)
    month = days.astype("M8[D]").astype("M8[M]").astype(np.int64)

    def first_day(months: NDArray[np.int64]) -> NDArray[np.int64]:
        return months.astype("M8[M]").astype("M8[D]").astype(np.int64)

    last = first_day(month - months + 1) - 1
    same = np.minimum(first_day(month - months) + days - first_day(month), last)
    result: NDArray[np.int64] = np.where(days == first_day(month + 1) - 1, last, same) * _DAY + rest
    return result


def group_ticks(
    groups: Spans, time: str | None, dates: bool, known: Sequence[Clock | None] = ()
) -> tuple[Indices, list[Clock | None], dict[int, str]]:
    """Each row's steps after the first of its group, each span's clock, and what is wrong with those that have none."""
    steps = ranges(np.zeros(len(groups), np.intp), groups.stops - groups.starts)
    clocks: list[Clock | None] = list(known) or [None] * len(groups)
    faults: dict[int, str] = {}
    if time is None:
        return steps, clocks, faults
    times = times_of(groups, time).astype(np.float64)
    seen: dict[tuple[bytes, Clock | None], tuple[Clock, Indices]] = {}  # most groups of a panel have the same times
    for i, (start, stop) in enumerate(zip(groups.starts.tolist(), groups.stops.tolist(), strict=True)):
        pattern = times[start:stop].tobytes(), clocks[i]
        try:
            if pattern not in seen:
                seen[pattern] = ticks(time, times[start:stop], dates, clocks[i])
            clocks[i], steps[start:stop] = seen[pattern]
        except DataError as error:
            faults[i] = str(error)
    return steps, clocks, faults


def lag_columns(source: Source, groups: Spans, steps: Indices, lags: Sequence[Name]) -> dict[str, Column]:
    """The lags for the rows of the batch. They are those of a panel whose units are the groups."""
    units = np.repeat(np.arange(len(groups)), groups.stops - groups.starts)
    line = Timeline(Clock("number", 1.0), groups.places(np.arange(len(steps))), steps.astype(float), steps, units)
    return collect(Lagged(InMemory(source, groups.batch), lags, None, line=line), [name.key for name in lags]).columns
