"""A series: the response of a formula, held in memory in the order of time."""

from __future__ import annotations

from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any, Literal

import numpy as np

from betahat.arrays import EPS, Floats, Indices, Mask
from betahat.design.blocks import check_finite, usable_rows
from betahat.design.calendar import as_days
from betahat.design.calendar_reading import clock_of
from betahat.design.evaluate import Evaluator
from betahat.design.lagged import Lagged
from betahat.design.plan import Plan
from betahat.design.timeline import Timeline, time_label, timeline_of
from betahat.design.transforms import FUNCTIONS, learning_calls
from betahat.errors import DataError, FormulaError, LimitError, ModelError, counted, quoted
from betahat.estimation.planning import open_plan
from betahat.formula.syntax import Expression, Name, backticked, names_in
from betahat.formula.terms import Variable, mentions
from betahat.sources.base import Batch, Column, Levels, Source, collect
from betahat.sources.opening import open_source
from betahat.spelling import option
from betahat.timeseries.held_columns import TREND, HeldColumns, TextDates, has_column
from betahat.timeseries.notes import TimeSpan

_MOST_EMPTY_STEPS = 50_000_000

TimeColumn = str | Literal[False] | None
"""None takes the one date column, if there is exactly one; False takes the order of the rows."""


@dataclass(frozen=True, eq=False)
class Series:
    plan: Plan
    """The formula as it was written, without the lags that an autoregression adds."""
    source: HeldColumns
    line: Timeline | None
    """None where the order of the rows is time."""
    name: str
    values: Floats
    """In the order of time, with NaN for missing. A time that has no row has no value here."""
    complete: Mask | None = None
    """Which values have all their other predictors; None for all."""
    days_off: int = 0
    """The empty rows that were left out as weekends or holidays."""

    def __getstate__(self) -> dict[str, Any]:
        return vars(self) | {"source": self.source.only(list(self.plan.kinds))}

    @property
    def response(self) -> Variable:
        assert self.plan.formula.response
        return self.plan.formula.response

    @cached_property
    def present(self) -> Mask:
        return ~np.isnan(self.values)

    @cached_property
    def n(self) -> int:
        return int(np.count_nonzero(self.present))

    def part(self, expression: Expression) -> Series:
        """Something inside the response as a series, as y is inside diff(log(y))."""
        values = _values(self.plan, self.source, self.line, expression)
        return replace(self, name=self.plan.written(expression), values=values)

    @property
    def ticks(self) -> Indices:
        return self.line.ticks if self.line else np.arange(len(self.values))

    @property
    def absent(self) -> int:
        """The number of times on the grid that have no row."""
        return int(self.line.ticks[-1]) + 1 - len(self.values) if self.line else 0

    def spaced(self, values: Any, reach: int, filler: Any = np.nan) -> Any:
        """One value for each step, the gaps filled. A gap is cut to `reach`, which no lag up to that can tell."""
        if not self.absent:
            return values
        places = np.concatenate([[0], np.cumsum(np.minimum(np.diff(self.ticks), reach + 1))])
        if places[-1] - len(values) > max(_MOST_EMPTY_STEPS, 4 * len(values)):
            raise LimitError(
                f"For {counted(reach, 'lag')}, the gaps in {self.name} hold more than the limit of "
                f"{_MOST_EMPTY_STEPS:,} empty steps. Use fewer lags."
            )
        result = np.full(places[-1] + 1, filler)
        result[places] = values
        return result

    @cached_property
    def history(self) -> Indices:
        """For each value, how many steps just before it have a value too; -1 where it is missing."""
        places = np.arange(len(self.values))
        if self.n == len(places) and not self.absent:
            return places
        follows = np.concatenate([[False], self.present[:-1] & (np.diff(self.ticks) == 1)])
        return np.where(self.present, places - np.maximum.accumulate(np.where(follows, 0, places)), -1)

    @property
    def time_span(self) -> TimeSpan:
        first_changes = max([0, *(name.lag for name in names_in(self.response.expression))])  # none could have a value
        missing = int(np.count_nonzero(~self.present[first_changes:]))
        line, gaps = self.line, (self.absent, missing, self.source.held.size - len(self.values) - self.days_off)
        if line is None:
            return TimeSpan(None, "", "", "", *gaps)
        first, last = (time_label(float(line.times[end]), line.clock.unit != "number") for end in (0, -1))
        return TimeSpan(self.plan.time, first, last, line.clock.described, *gaps)


def open_series(text: str, data: Any, time: TimeColumn = None) -> Series:
    """`text` is a column's name, an expression such as "log(y)", or a formula."""
    if not isinstance(text, str) or not text.strip():
        raise FormulaError(f"Name the series first and the data second, as in ('y', data), not {text!r:.40}.")
    if not (time is None or time is False or isinstance(time, str)):
        raise ModelError("time must name a column, as in time='date', or be False for the order of the rows.")
    formula = text if "~" in text else f"{text} ~ 1"
    try:
        names, factors = mentions(formula, FUNCTIONS)
    except FormulaError:  # it may yet be a column's name
        names, factors = (text,), frozenset()
    wanted = [name for name in names if name != TREND or name == names[0]]
    data, index = with_index(data, time)
    opened = open_source(data, (*wanted, *([time] if time else [])), factors)
    if time and has_column(opened, time) and opened.kind(opened.find(time)) in ("text", "category"):
        opened = TextDates(opened, opened.find(time))
    if has_column(opened, text) or (names == (text,) and not set(text) & set("~(`")):
        formula, names = f"{backticked(opened.find(text))} ~ 1", (opened.find(text),)
    source = (opened if isinstance(opened, HeldColumns) else HeldColumns(opened, False)).anew(TREND in names[1:])
    source.index_name = index or source.index_name
    dates = [] if time is not None else [index] if index else _date_columns(opened, names[:1])
    plan, localised = open_plan(formula, source, time=dates[0] if len(dates) == 1 else time or None)
    source = localised if isinstance(localised, HeldColumns) else source
    source.hold(list(plan.kinds))
    if not source.held.size:
        raise DataError(f"There are no rows in {source.label}.")
    line = every_row = _timeline(plan, source, by_default=time is None)
    if line and line.clock.unit != "number":
        line = _without_days_off(plan, source, line)
    if source.adds_trend:
        trend = source.held.columns[TREND] = np.full(source.held.size, np.nan)
        trend[line.rows if line else slice(None)] = 1 + (line.ticks if line else np.arange(len(trend)))
    days_off = len(every_row.rows) - len(line.rows) if line and every_row else 0
    return replace(_evaluated(plan, source, line), days_off=days_off)


def with_index(data: Any, time: TimeColumn) -> tuple[Any, str | None]:
    """pandas keeps times in the index. If they are there, the data with them as a column, and that column's name."""
    if not hasattr(data, "reset_index") or hasattr(data, "npartitions"):
        return data, None
    frame = data.to_frame() if data.ndim == 1 else data
    name = "index" if frame.index.name is None else str(frame.index.name)
    dates = frame.index.inferred_type in ("datetime64", "period", "date", "datetime")
    if name in frame.columns or not (dates or name == time):
        return frame, None
    return frame.reset_index(names=name), name


def _date_columns(source: Source, besides: Sequence[str]) -> list[str]:
    unique = [name for name, count in Counter(source.names).items() if count == 1 and name not in besides]
    return [name for name in unique if source.holds_dates(name)]


def _timeline(plan: Plan, source: HeldColumns, by_default: bool) -> Timeline | None:
    if plan.time is None:
        return None
    try:
        line = timeline_of(source, plan.time)
        if not len(line.rows):
            raise DataError(f"The time column {plan.time!r} is missing in every row.")
    except DataError as error:
        way_out = (
            f" {quoted([plan.time])} was taken for time as the only date column; {option('time', False)} takes the "
            "order of the rows instead."
        )
        raise DataError(f"{error}{way_out * by_default}") from None
    return line


def _without_days_off(plan: Plan, source: HeldColumns, line: Timeline) -> Timeline:
    """A weekend or a holiday that is kept as an empty row loses its time, and so counts as if it had no row."""
    assert plan.time and plan.formula.response
    keys = [name.name for name in names_in(plan.formula.response.expression)]
    empty = np.all([is_missing(source.held.columns[key])[line.rows] for key in keys], axis=0)
    if line.clock.step != 1 or not empty.any() or empty.all():
        return line
    clock = clock_of(line.times[~empty], dates=True)
    if clock.unit != "weekday":
        return line
    off = empty & ~np.is_busday(as_days(line.times), clock.week, as_days(np.array(clock.holidays)))
    times = np.array(source.held.columns[plan.time])
    times[line.rows[off]] = np.nan
    source.held.columns[plan.time] = times
    return timeline_of(source, plan.time)


def is_missing(column: Column) -> Mask:
    return column.codes < 0 if isinstance(column, Levels) else ~np.isfinite(column)


def _evaluated(plan: Plan, source: HeldColumns, line: Timeline | None) -> Series:
    response = plan.formula.response
    assert response
    for call in learning_calls(response.expression):
        message = f"{call.function}() changes no autocorrelation and no lag's coefficient. Leave it out of the series."
        raise FormulaError(message, plan.formula.text, call.start, call.stop)
    batch = _inputs(plan, source, line, plan.formula.inputs)
    for key, column in batch.columns.items():
        if isinstance(column, np.ndarray):
            check_finite(plan, key, column)
    kept, _ = usable_rows(plan, batch, [name.key for name in plan.formula.predictors])
    complete = None if kept is None else in_time_order(np.bincount(kept, minlength=batch.size) > 0, line)
    series = Series(plan, source, line, response.name, _values(plan, source, line, response.expression), complete)
    _check_varies(series)
    return series


def _inputs(plan: Plan, source: HeldColumns, line: Timeline | None, names: Sequence[Name]) -> Batch:
    lags = [name for name in names if name.lag]
    lagged = Lagged(source, lags, plan.time, line and line.clock) if lags else source
    return collect(lagged, [name.key for name in names])


def _values(plan: Plan, source: HeldColumns, line: Timeline | None, expression: Expression) -> Any:
    columns = _inputs(plan, source, line, names_in(expression)).columns
    return in_time_order(Evaluator(columns.__getitem__, plan.formula.text, {}).values(expression)[0], line)


def in_time_order(column: Column, line: Timeline | None) -> Any:
    return column[line.rows] if line else column


def _check_varies(series: Series) -> None:
    if series.n < 2:
        raise DataError(f"The series {series.name} is too short: it has {counted(series.n, 'value')}.")
    low, high = float(np.fmin.reduce(series.values)), float(np.fmax.reduce(series.values))
    if high - low <= 4 * EPS * max(abs(low), abs(high)):
        raise DataError(f"The series {series.name} is constant, at {high:.10g}, so it has no autocorrelation to study.")
