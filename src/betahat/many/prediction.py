"""Predictions in which each new row goes to its group's fit, or to the latest window that had ended by its time."""

from __future__ import annotations

from collections.abc import Iterator
from dataclasses import replace
from typing import Any

import numpy as np

from betahat.arrays import Floats, Indices
from betahat.design.cases import Cases, conformed, open_new_rows
from betahat.design.design import Design
from betahat.design.evaluate import RowError
from betahat.design.groups import Groups
from betahat.design.levels import factor_levels
from betahat.design.transforms import learning_calls
from betahat.design.weights import weight_columns
from betahat.errors import DataError
from betahat.formula.syntax import Name
from betahat.inference import notes as single
from betahat.inference.distributions import checked_level, percent
from betahat.inference.prediction import prediction_columns, predictive
from betahat.inference.response import ResponseScale
from betahat.linalg.doubled import rounded
from betahat.many import notes, timing
from betahat.many.family import Family
from betahat.many.fits import Fits
from betahat.many.grouping import grouped
from betahat.many.readers import InMemory
from betahat.many.results import DOUBLED, FLOAT64, NO_FIT, require_room
from betahat.many.robust import Sandwiches
from betahat.many.spans import Spans, rows_of, stable_order
from betahat.many.stacks import solve_stack
from betahat.many.summaries import Summaries
from betahat.many.sums import read_numbers
from betahat.many.tables import t_multiples
from betahat.note import Note
from betahat.sources.base import Batch, Source, collect
from betahat.table import Table, with_index

_CENTRE, _ERROR, _OUTSIDE, _NOISE = range(4)


def prediction_table(fits: Fits, new: Any, level: float) -> Table:
    level, keys = checked_level(level), fits.keys
    source, batch, places = _routed(fits, new)
    size, responses = batch.size, max(len(keys.responses), 1)
    require_room(12 * size * responses, "The table of predictions")
    parts, counts = [], np.zeros(3, int)
    for response in range(responses):
        family, first = fits.family_of(response * keys.per_response)
        if not response or len(fits.families) > 1:
            cases = Cases(family.design, _with_rows(source, batch))
            rows = next(cases.batches())
            incomplete = ~_complete(family.design, rows)
        chosen = np.where(places < 0, -1, places + first)
        chosen[family.results.route[chosen] == NO_FIT] = -1
        found = _predicted(family, source, batch, rows, np.where(incomplete, -1, chosen))
        parts.append(_columns(family, cases, rows, chosen, found, level))
        unknown = np.isnan(found[_CENTRE]) & (chosen >= 0)
        counts += [np.count_nonzero(rows) for rows in (chosen < 0, unknown & incomplete, unknown & ~incomplete)]
    columns = {"response": np.repeat(np.array(keys.responses, object), size)} if keys.responses else {}
    columns |= {name: np.concatenate([part[name] for part in parts]) for name in parts[0]}
    response_name = fits.design.formula.response.name if fits.design.formula.response else ""
    if scale := _response_scale(fits):
        with np.errstate(all="ignore"):
            columns |= scale.columns(columns, columns["noise"])
        if fits.robust:  # whose errors need not be normal, so that only each fit's own residuals could give the mean
            del columns[scale.column("mean")]
    del columns["noise"]
    remarks = [*_notes(fits, cases, counts.tolist(), int(columns["extrapolated"].sum()))]
    title = f"Predicted {'responses' if keys.responses else response_name}, with {percent(level)} intervals"
    return with_index(Table(columns, title, remarks), source.index, np.tile(np.arange(size), responses))


def _response_scale(fits: Fits) -> ResponseScale | None:
    """How to undo the response, if that is the same for every fit."""
    response = fits.design.formula.response
    if fits.keys.responses or response is None or learning_calls(response.expression):
        return None
    scale = ResponseScale.of(fits.design, None)
    return None if scale is None or any(step.needs_positive for step in scale.steps) else scale


def _with_rows(source: Source, batch: Batch) -> Source:
    rows = InMemory(source, batch)
    rows.names = tuple(batch.columns)
    return rows


def _complete(design: Design, rows: Batch) -> Any:
    columns = (rows.columns[name.key] for name in design.formula.predictors)
    tests = [column == column if isinstance(column, np.ndarray) else column.codes >= 0 for column in columns]
    return np.all([np.ones(rows.size, bool), *tests], 0)


def _routed(fits: Fits, new: Any) -> tuple[Source, Batch, Indices]:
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

    lags = [name for name in predictors if name.lag and name.key not in source.names]
    by = [str(find(name)) for name in fits.by]
    time = plan.time and find(plan.time, bool(lags))
    names = [name.key if name.key in source.names else find(name.name) for name in predictors]
    wanted = [
        *names,
        *by,
        time if timed or lags else None,
        *(find(name, False) for name in weight_columns(plan.weights)),
    ]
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
        _add_lags(fits, source, batch, by, time, columns[-1] if timed else None, last, lags)
    batch.columns.update({name.key: np.empty(0) for name in lags if not batch.size})
    return source, batch, places


def _add_lags(
    fits: Fits,
    source: Source,
    batch: Batch,
    by: list[str],
    time: str | None,
    times: Any,
    last: Indices,
    lags: list[Name],
) -> None:
    """Along the new rows of each group, by the clock of that group's fit."""
    dates = time is not None and fits.design.plan.kinds[str(fits.design.plan.time)] == "date"
    rows = replace(batch, columns=dict(batch.columns))
    if time:
        rows.columns[time] = times if times is not None else _as_times(batch, source, time, dates)
    _, spans = grouped(rows, by, time, ordered=True)
    if time:
        timing.refuse_repeats(spans, time, dates, by)
    clocks = [fits.families[0].clocks[fit] if fit >= 0 else None for fit in last[spans.places(spans.starts)].tolist()]
    steps, _, faults = timing.group_ticks(spans, time, dates, clocks)
    for span, fault in faults.items():
        if clocks[span]:
            raise DataError(fault)
    theirs = [Name(source.find(name.name), name.lag) for name in lags]
    found = timing.lag_columns(spans, steps, theirs)
    batch.columns.update({name.key: found[their.key] for name, their in zip(lags, theirs, strict=True)})


def _as_times(batch: Batch, source: Source, time: str, dates: bool) -> Any:
    return conformed(time, batch.columns[time], source.kind(time), "date" if dates else "number")


def _predicted(family: Family, source: Source, batch: Batch, rows: Batch, chosen: Indices) -> Floats:
    """For each row, the prediction, its error, whether it is out of range, and the variance at the mean weight."""
    found, results = np.full((4, batch.size), np.nan), family.results
    order = np.flatnonzero(chosen >= 0)
    order = order[stable_order(chosen[order])]
    fits, starts, sizes = np.unique(chosen[order], return_index=True, return_counts=True)
    spans, left = Spans(rows, order, fits, starts, starts + sizes), np.ones(len(fits), bool)
    for route in (FLOAT64, DOUBLED):
        plain = np.flatnonzero((results.route[fits] == route) & ~results.aliased[:, fits].any(0))
        for some in family.pieces(plain, len(plain)):
            left[some] = _of_stack(family, family.summaries(fits[some], route), spans[some], found)
    for i in np.flatnonzero(left).tolist():
        estimate, places = family.estimate(int(fits[i])), spans.rows_of(i)
        for variable, levels in estimate.design.factors.items():
            column = factor_levels(family.design.plan, variable, rows, {})
            places = places[np.array([label in levels for label in column.labels])[column.codes[places]]]
        try:
            for part in predictive(estimate, Cases(estimate.design, _with_rows(source, rows_of(batch, places)))):
                found[:, places] = part.centre, part.mean_error, part.outside, part.noise
        except RowError as error:
            raise error.at(places[error.row]) from None
    return found


@np.errstate(all="ignore")
def _of_stack(family: Family, summaries: Summaries, spans: Spans, found: Floats) -> Any:
    """Fill in the rows of these fits. Returns which fits are too ill-conditioned for that."""
    columns, sums, plan = family.columns, summaries.sums, family.design.plan
    k, stack = columns.k, solve_stack(columns, sums)
    rank = family.results.rank[sums.fits]
    meat = Sandwiches.of(summaries.meat, k, family.covariance[0], sums.n, rank) if len(summaries.meat) else None
    sigma = np.sqrt(stack.sse / np.where(sums.n > rank, sums.n - rank, np.nan))
    noise = sigma**2 * sums.n / rounded(sums.gram)[columns.at[columns.constant, columns.constant]]
    every, owners = spans.covered()[0], np.repeat(np.arange(len(spans)), spans.stops - spans.starts)
    for start in range(0, len(every), step := max((1 << 19) // k**2, 256)):
        places, fit = every[start : start + step], owners[start : start + step]
        batch = rows_of(spans.batch, places)
        try:
            numbers, _ = read_numbers(columns, batch, family.design.layout.does_arithmetic, fitting=False)
        except RowError as error:
            raise error.at(places[error.row]) from None
        x = rounded(numbers.working(columns, lambda row, fit=fit: sums.shifts[row, fit]))[:k]  # type: ignore[misc]
        z = np.einsum("in,ijn->jn", x, stack.working[:k, :k, fit])
        centre = np.einsum("in,in->n", x, stack.working_solution[:, fit]) + sums.shifts[columns.row_of[k], fit]
        if meat is None:
            errors = np.linalg.norm(z, axis=0) * sigma[fit]
        else:
            (variances,), (undefined,) = meat.variances(z[None], fit)
            errors = np.where(undefined | np.isnan(sigma[fit]), np.nan, np.sqrt(variances))
        for first, codes in zip(columns.first_level, numbers.codes, strict=False):
            centre[sums.counts[first + codes, fit] == 0] = np.nan
        outside = np.zeros(len(fit), bool)
        for name in plan.formula.predictors:
            if name.key in plan.numeric:
                row, values = plan.numeric.index(name.key), np.asarray(batch.columns[name.key])
                outside |= (values < sums.lows[row, fit]) | (values > sums.highs[row, fit])
        found[:, places] = centre + numbers.offset, errors + 0 * centre, outside, noise[fit]
    return stack.inflation > 1e8


@np.errstate(all="ignore")
def _columns(family: Family, cases: Cases, rows: Batch, fits: Indices, found: Floats, level: float) -> dict[str, Any]:
    results, weights = family.results, family.design.plan.weights
    centre, errors, noise = found[_CENTRE], found[_ERROR], found[_NOISE]
    if weights and cases.weights:
        if (np.asarray(rows.columns[weights]) < 0).any():
            raise DataError(f"The weight {weights!r} of a new case is negative.")
        noise = results.sse[fits] / results.df_resid[fits] / np.asarray(rows.columns[weights])
    if len(results.df) and family.design.plan.weighting != "sampling":
        noise = np.full(len(fits), np.nan)
    multiples = t_multiples(level, results.df_of_tests[fits])
    near, wide = multiples * errors, multiples * np.sqrt(noise + errors**2)
    return prediction_columns(centre, near, wide, found[_OUTSIDE] == 1) | {"noise": noise}


def _notes(fits: Fits, cases: Cases, counts: list[int], outside: int) -> Iterator[Note | str]:
    plan = fits.design.plan
    yield single.PredictionIntervals(fits.robust, plan.weighting == "sampling")
    if fits.window:
        yield notes.LatestWindow(plan.time)
    if (scale := _response_scale(fits)) and not fits.robust:
        yield scale.note()
    if plan.weights:
        yield single.CaseWeights(plan.weights, cases.weights, plan.weighting)
    counted = (
        notes.Unrouted(counts[0], fits.by, fits.window is not None),
        single.Unanswered("prediction", counts[1], "missing"),
        single.Unanswered("prediction", counts[2], "not estimable"),
        notes.OutsideOwnRange(outside),
    )
    yield from (note for note in counted if note.rows)
    yield from cases.notes()
