"""A series as pictures show it, with no more points than can be seen."""

from __future__ import annotations

from typing import Any

import numpy as np

from betahat.arrays import Floats
from betahat.timeseries.series import Series

MOST_POINTS = 4000


def trace(series: Series, last: int | None = None) -> tuple[Any, Floats]:
    """Times and values for a line that breaks at each gap. A long series keeps the extremes of each stretch."""
    line, values = series.line, series.values
    start = 0 if last is None else max(len(values) - int(np.argmax(series.present[::-1])) - last, 0)
    times: Any = line.times if line else np.arange(1, len(values) + 1)
    times, values = times[start:], values[start:]
    gaps = np.flatnonzero(np.diff(series.ticks[start:]) > 1) + 1
    if len(values) > 2 * MOST_POINTS:
        starts = np.linspace(0, len(values), MOST_POINTS // 2, endpoint=False).astype(int)
        extremes = np.column_stack([np.fmin.reduceat(values, starts), np.fmax.reduceat(values, starts)])
        times, values = times[starts].repeat(2), extremes.ravel()
        gaps = np.flatnonzero(np.diff(times) > 6 * np.median(np.diff(times[::2]))) + 1
    times, values = np.insert(times, gaps, times[gaps - 1]), np.insert(values, gaps, np.nan)
    return (line.clock.shown(times) if line else times), values


def lagged_pairs(values: Floats, lag: int) -> tuple[Floats, Floats]:
    """Values, and those `lag` steps later. Many are thinned at random: every so many could keep step with a cycle."""
    both = np.flatnonzero(~np.isnan(values[:-lag] + values[lag:]))
    if len(both) > MOST_POINTS:
        both = np.random.default_rng(0).choice(both, MOST_POINTS, replace=False)
    return values[both], values[both + lag]
