"""The seasons that a series could have, by its calendar, and the terms that would allow for them."""

from __future__ import annotations

from typing import NamedTuple

import numpy as np
from scipy.special import fdtrc

from betahat.formula.syntax import backticked
from betahat.timeseries.series import TREND, Series

_USUAL_PERIODS = (4, 7, 12, 24)
_MOST_LEVELS = 24
_SCREENED = 50_000


class Season(NamedTuple):
    period: int
    """In steps, to the nearest."""
    term: str


def seasons_of(series: Series) -> list[Season]:
    """The shortest first, of those that the series holds three times."""
    return [season for season in _by_calendar(series) if 2 <= season.period <= (series.ticks[-1] + 1) / 3]


def _by_calendar(series: Series) -> list[Season]:
    line, time = series.line, backticked(series.plan.time or "")
    if line is None:
        return _by_values(series)
    clock = line.clock
    if clock.unit == "number":
        years = line.times[0] > 1000 and line.times[-1] < 2200
        return [_counted(round(1 / clock.step))] if years else _by_values(series)
    yearly = Season(round(clock.per_year), f'fourier({time}, "year", {3 if clock.per_year > 20 else 2})')
    if clock.unit == "month":
        return [Season(yearly.period, f"{'quarter' if clock.step == 3 else 'month'}({time})")] * (12 % clock.step == 0)
    if clock.unit == "weekday":
        return [Season(clock.week.count("1"), f"weekday({time})"), yearly]
    if clock.step > 1.01:
        return [yearly]
    daily = Season(round(1 / clock.step), f"hour({time})")
    return [daily, Season(round(7 / clock.step), f"weekday({time})"), yearly]


def _counted(period: int) -> Season:
    return Season(period, f"C({TREND} %% {period})" if period <= _MOST_LEVELS else f"fourier({TREND}, {period}, 3)")


def _by_values(series: Series) -> list[Season]:
    """With no calendar: the usual period by which the changes differ most clearly in their means, if any."""
    values, ticks = series.values[-_SCREENED:], series.ticks[-_SCREENED:]
    known = (np.diff(ticks) == 1) & np.isfinite(np.diff(values))
    changes, ticks = np.diff(values)[known], ticks[1:][known]
    if len(changes) < 12 or not np.ptp(changes):
        return []
    changes = (changes - changes.mean()) / np.ptp(changes)
    found, total = [], changes @ changes
    for period in (period for period in _USUAL_PERIODS if 3 * period <= len(changes) + 1):
        between = np.sum(np.bincount(ticks % period, changes) ** 2 / np.maximum(np.bincount(ticks % period), 1))
        left, df = max(total - between, 1e-12 * total), len(changes) - period
        if fdtrc(period - 1, df, between / (period - 1) / (left / df)) < 0.001:
            found.append((len(changes) * np.log(left) + period * np.log(len(changes)), period))  # BIC
    return [_counted(min(found)[1])] if found else []
