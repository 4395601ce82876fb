"""The seasons that a series could have: those of its calendar, or else one that its values show."""

from __future__ import annotations

import numpy as np

from betahat.design.calendar_seasons import USUAL_PERIODS, Season, are_years, counted_season, date_seasons
from betahat.formula.syntax import backticked
from betahat.inference.f_tests import f_of_sums
from betahat.timeseries.held_columns import TREND
from betahat.timeseries.series import Series

_SCREENED = 50_000


def seasons_of(series: Series) -> list[Season]:
    """The shortest first, of those that the series holds three times."""
    line = series.line
    if line and line.clock.unit != "number":
        seasons = date_seasons(line.clock, backticked(series.plan.time or ""))
    elif line and are_years(line.times):
        seasons = [counted_season(round(1 / line.clock.step), TREND)]
    else:
        seasons = _by_values(series)
    return [season for season in seasons if season.is_held_by(series.ticks[-1] + 1)]


def _by_values(series: Series) -> list[Season]:
    """With no calendar: the usual period by which the changes differ most clearly in their means, if any."""
    values, ticks = series.values[-_SCREENED:], series.ticks[-_SCREENED:]
    known = (np.diff(ticks) == 1) & np.isfinite(np.diff(values))
    changes, ticks = np.diff(values)[known], ticks[1:][known]
    if len(changes) < 12 or not np.ptp(changes):
        return []
    changes = (changes - changes.mean()) / np.ptp(changes)
    found, total = [], changes @ changes
    for period in (period for period in USUAL_PERIODS if 3 * period <= len(changes) + 1):
        between = np.sum(np.bincount(ticks % period, changes) ** 2 / np.maximum(np.bincount(ticks % period), 1))
        left, df = max(total - between, 1e-12 * total), len(changes) - period
        if f_of_sums((between, period - 1), (left, df))[1] < 0.001:
            found.append((len(changes) * np.log(left) + period * np.log(len(changes)), period))  # BIC
    return [counted_season(min(found)[1], TREND)] if found else []
