"""The origin of a forecast: the end of the series, and the other predictors from then on."""

from __future__ import annotations

from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any

import numpy as np
from numpy.typing import NDArray

from betahat.arrays import Floats, Indices
from betahat.design.calendar import Clock
from betahat.design.cases import conformed, open_new_rows
from betahat.design.plan import Plan
from betahat.design.timeline import ticks, time_order
from betahat.errors import DataError
from betahat.estimation.model import Model
from betahat.formula.syntax import Expression, Name, names_in
from betahat.sources.base import Column, Levels, collect, joined
from betahat.timeseries.back_transform import BackTransform
from betahat.timeseries.held_columns import TREND
from betahat.timeseries.order import other_variables
from betahat.timeseries.series import Series, in_time_order, with_index

MAX_STEPS = 10_000
MAX_WINDOW = 12
"""The most steps to either side that can define a turning point."""
MOST_BRIDGED = 2_000
"""How far back a forecast looks for a run of values with none missing."""


@dataclass(frozen=True, eq=False)
class ForecastOrigin:
    """The last observed value is step 0."""

    values: Floats
    """The series at each step up to 0, with NaN where it is missing."""
    first: int
    """The step at which each of `columns` begins."""
    columns: Mapping[str, Column]
    """The other predictors at each step, past 0 too if the data has rows after the series ends."""
    clock: Clock | None
    times: Floats
    """The last few times that have a row, up to step 0."""
    trend: int | None
    """The count of steps at 0, if the model's trend is that count and no column of the data."""
    trailing: int
    """The rows of the data after step 0."""
    bases: tuple[Floats, ...] = ()
    """For a series of changes, the last values of what each is a change of: as many as it reaches back."""
    original: Floats | None = None
    """Then too, the last values with every change and scale undone."""

    def time_at(self, steps: Indices) -> NDArray[Any] | None:
        return None if self.clock is None else self.clock.shown(self.clock.after(self.times, steps))


def other_inputs(plan: Plan) -> list[Name]:
    return list(
        dict.fromkeys(name for variable in other_variables(plan.formula) for name in names_in(variable.expression))
    )


def longest_lag(plan: Plan) -> int:
    """Of the other predictors."""
    return max([0, *(name.lag for name in other_inputs(plan))])


def supplied_columns(plan: Plan, counts_trend: bool) -> list[str]:
    """The predictors whose future is not known from the calendar."""
    names = dict.fromkeys(name.name for name in other_inputs(plan))
    return [name for name in names if name != plan.time and not (counts_trend and name == TREND)]


def placed(column: Column, steps: Indices, first: int, last: int) -> Column:
    """A column whose rows are at `steps`, as one value for each step from `first` to `last`."""
    inside = (steps >= first) & (steps <= last)
    result: Any = np.full(last + 1 - first, -1 if isinstance(column, Levels) else np.nan)
    result[steps[inside] - first] = (column.codes if isinstance(column, Levels) else column)[inside]
    return Levels(result, column.labels) if isinstance(column, Levels) else result


def origin_of(series: Series, reach: int, back: BackTransform) -> ForecastOrigin:
    """`reach` is the longest lag of the series in the model."""
    end = len(series.values) - 1 - int(np.argmax(series.present[::-1]))
    ticks = series.ticks
    steps = ticks - ticks[end]
    whole = series.history[: end + 1] >= reach - 1  # true somewhere, unless the formula skips lags
    bridged = min(-int(steps[end - np.argmax(whole[::-1])]), MOST_BRIDGED + 1)
    start = 1 - max(bridged + reach, MAX_WINDOW)
    first = start - longest_lag(series.plan)
    last, held, line = min(int(steps[-1]), MAX_STEPS + MAX_WINDOW), series.source.held.columns, series.line

    def until_now(part: Expression, start: int) -> Floats:
        return np.asarray(placed(series.part(part).values, steps, start, 0))

    return ForecastOrigin(
        np.asarray(placed(series.values, steps, start, 0)),
        first,
        {
            name: placed(in_time_order(held[name], line), steps, first, last)
            for name in supplied_columns(series.plan, series.source.adds_trend)
        },
        line.clock if line else None,
        line.times[max(end - 11, 0) : end + 1] if line else np.zeros(0),
        int(ticks[end]) + 1 if series.source.adds_trend else None,
        len(steps) - 1 - end,
        tuple(until_now(change.base, 1 - change.lag) for change in back.changes),
        until_now(back.original, 1 - MAX_WINDOW) if back.changes else None,
    )


def predictors_until(origin: ForecastOrigin, model: Model, last: int, future: Any) -> dict[str, Column]:
    """Each other predictor from step `origin.first` to `last`; missing where neither the data nor `future` has it."""
    plan, steps = model.estimate.design.plan, np.arange(origin.first, last + 1)
    columns = {
        name: placed(column, origin.first + np.arange(len(column)), origin.first, last)
        for name, column in origin.columns.items()
    }
    if origin.trend is not None:
        columns[TREND] = origin.trend + steps
    if origin.clock and plan.time:
        columns[plan.time] = origin.clock.after(origin.times, steps)
    if future is not None and origin.columns:
        for name, column in _future(origin, model, last, future).items():
            before, after = columns[name][: 1 - origin.first], columns[name][1 - origin.first :]
            if name == plan.time:  # the dates that are given know of holidays that the calendar cannot foresee
                column = np.where(np.isnan(np.asarray(column)), np.asarray(after), np.asarray(column))
            columns[name] = joined([before, column])
    return columns


def _future(origin: ForecastOrigin, model: Model, last: int, future: Any) -> dict[str, Column]:
    """Rows are placed by their time if they have the model's time column, and otherwise by their order."""
    plan, names = model.estimate.design.plan, list(origin.columns)
    kinds = {name: plan.kinds[name] for name in (*names, *filter(None, [plan.time]))}
    source, found = open_new_rows(with_index(future, plan.time)[0], kinds, model.conventions), {}
    for name in kinds:
        try:
            found[name] = source.find(name)
        except DataError as error:
            if name != plan.time:
                raise DataError(f"The forecast needs the future values of {name!r}. {error}") from None
    batch = collect(source, list(found.values()))
    columns = {
        name: conformed(key, batch.columns[key], source.kind(key), plan.kinds[name]) for name, key in found.items()
    }
    rows, steps = np.arange(batch.size), np.arange(1, batch.size + 1)
    if plan.time in found and origin.clock:
        clock, now = origin.clock, origin.times[-1]
        times = np.asarray(columns[plan.time], np.float64)
        rows = time_order(plan.time, times, clock.unit != "number")
        rows = rows[times[rows] > now]
        steps = ticks(plan.time, np.append(now, times[rows]), clock.unit != "number", clock)[1][1:]
    return {name: placed(columns[name][rows], steps, 1, last) for name in columns}
