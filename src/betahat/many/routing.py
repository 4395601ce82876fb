"""Which fit predicts each new row: its group's, or the latest window that had ended by its time."""

from __future__ import annotations

from dataclasses import replace
from typing import Any

import numpy as np

from betahat.arrays import Indices
from betahat.design.cases import conformed, open_new_rows
from betahat.design.groups import Groups
from betahat.design.weights import weight_columns
from betahat.errors import DataError
from betahat.formula.syntax import Name
from betahat.many import timing
from betahat.many.fits import Fits
from betahat.many.grouping import grouped
from betahat.sources.base import Batch, Source, collect


def routed(fits: Fits, new: Any) -> tuple[Source, Batch, Indices]:
    """The new rows with their lags, and for each the place of its fit among one response's; -1 if it has none."""
    plan, keys = fits.design.plan, fits.keys
    predictors, timed = plan.formula.predictors, bool(fits.window and plan.time)
    kinds = {name: plan.kinds[name] for name in (*(name.name for name in predictors), plan.weights, plan.time) if name}
    source = open_new_rows(new, kinds | dict(zip(fits.by, keys.kinds, strict=False)), fits.conventions)

    def find(name: str, needed: bool = True) -> str | None:
        try:
            return source.find(name)
        except DataError as error:
            if needed:
                raise DataError(f"The fits need {name!r} in the new data. {error}") from None
            return None

    lags = _lags_to_make(fits, source)
    by = [str(find(name)) for name in fits.by]
    time = plan.time and find(plan.time, bool(lags))
    names = [name.key if name.key in source.names else find(name.name) for name in predictors]
    weights = [find(name, False) for name in weight_columns(plan.weights)]
    wanted = [*names, *by, time if timed or lags else None, *weights]
    batch = collect(source, list(dict.fromkeys(filter(None, wanted))) or source.names[:1])
    routing = [*by, time] if timed and time else by
    columns = keys.matched({name: batch.columns[name] for name in routing}, list(map(source.kind, routing)))
    groups, series = Groups.of(keys.columns[: len(by)] or [np.zeros(keys.per_response)])
    group = groups.find(columns[: len(by)]) if by else np.zeros(batch.size, np.intp)
    last = np.searchsorted(series, group, "right") - 1
    places = np.where(group < 0, -1, last)
    if timed and time:
        ends, times = np.asarray(keys.columns[-1]), np.asarray(columns[-1])
        distinct, ranks = np.unique(ends, return_inverse=True)
        line = group * len(distinct) + np.searchsorted(distinct, times, "right")
        latest = np.searchsorted(series * len(distinct) + ranks, line) - 1
        places = np.where((latest >= 0) & (series[latest] == group) & ~np.isnan(times), latest, -1)
    if lags and batch.size:
        _add_lags(fits, source, batch, by, time, last)
    batch.columns.update({name.key: np.empty(0) for name in lags if not batch.size})
    return source, batch, places


def _add_lags(fits: Fits, source: Source, batch: Batch, by: list[str], time: str | None, last: Indices) -> None:
    """Along the new rows of each group, by the clock of that group's fit, which is each row's `last`."""
    plan, rows = fits.design.plan, replace(batch, columns=dict(batch.columns))
    dates = time is not None and plan.kinds[str(plan.time)] == "date"
    if time:
        rows.columns[time] = conformed(time, batch.columns[time], source.kind(time), "date" if dates else "number")
    _, spans = grouped(rows, by, time, ordered=True)
    if time:
        timing.refuse_repeats(spans, time, dates, by)
    clocks = [fits.families[0].clocks[fit] if fit >= 0 else None for fit in last[spans.places(spans.starts)].tolist()]
    steps, _, faults = timing.group_ticks(spans, time, dates, clocks)
    for span, fault in faults.items():
        if clocks[span]:
            raise DataError(fault)
    lags = {name.key: Name(source.find(name.name), name.lag) for name in _lags_to_make(fits, source)}
    found = timing.lag_columns(source, spans, steps, list(lags.values()))
    batch.columns.update({key: found[name.key] for key, name in lags.items()})


def _lags_to_make(fits: Fits, source: Source) -> list[Name]:
    return [name for name in fits.design.formula.predictors if name.lag and name.key not in source.names]
