"""The predictions of many fits, each for the new rows that are routed to it."""

from __future__ import annotations

from collections.abc import Iterator
from typing import Any

import numpy as np

from betahat.arrays import Floats, Indices
from betahat.design.blocks import usable_rows
from betahat.design.cases import Cases
from betahat.design.evaluate import RowError
from betahat.design.levels import factor_levels
from betahat.design.transforms import learning_calls
from betahat.errors import DataError
from betahat.inference import notes as single
from betahat.inference.distributions import checked_level, percent
from betahat.inference.prediction import prediction_columns, predictive, ranged_inputs
from betahat.inference.response import ResponseScale
from betahat.linalg.doubled import rounded
from betahat.many import notes
from betahat.many.family import Family
from betahat.many.fits import Fits
from betahat.many.results import DOUBLED, FLOAT64, NO_FIT, require_room
from betahat.many.robust import Sandwiches
from betahat.many.routing import routed
from betahat.many.spans import Spans, stable_order
from betahat.many.stacks import solve_stack
from betahat.many.subsets import InMemory
from betahat.many.summaries import Summaries
from betahat.many.sums import read_numbers
from betahat.many.tables import t_multiples
from betahat.note import Note
from betahat.sources.base import Batch, Source
from betahat.table import Table, with_index

_CENTRE, _ERROR, _OUTSIDE, _NOISE = range(4)
"""The rows of the array that `_predicted` fills."""


def prediction_table(fits: Fits, new: Any, level: float) -> Table:
    level, keys = checked_level(level), fits.keys
    source, batch, places = routed(fits, new)
    size, responses = batch.size, max(len(keys.responses), 1)
    require_room(12 * size * responses, "The table of predictions")
    parts, counts = [], np.zeros(3, int)
    for response in range(responses):
        family, first = fits.family_of(response * keys.per_response)
        if not response or len(fits.families) > 1:
            cases = Cases(family.design, _with_rows(source, batch))
            rows = next(cases.batches())
            complete, _ = usable_rows(family.design.plan, rows, [name.key for name in family.design.formula.predictors])
            incomplete = np.full(size, complete is not None)
            incomplete[complete] = False
        chosen = np.where(places < 0, -1, places + first)
        chosen[family.results.route[chosen] == NO_FIT] = -1
        found = _predicted(family, source, batch, rows, np.where(incomplete, -1, chosen))
        parts.append(_columns(family, cases, rows, chosen, found, level))
        unknown = np.isnan(found[_CENTRE]) & (chosen >= 0)
        counts += [np.count_nonzero(rows) for rows in (chosen < 0, unknown & incomplete, unknown & ~incomplete)]
    columns = {"response": np.repeat(np.array(keys.responses, object), size)} if keys.responses else {}
    columns |= {name: np.concatenate([part[name] for part in parts]) for name in parts[0]}
    if scale := _response_scale(fits):
        with np.errstate(all="ignore"):
            columns |= scale.columns(columns, columns["noise"])
        if fits.robust:  # whose errors need not be normal, so that only each fit's own residuals could give the mean
            del columns[scale.column("mean")]
    del columns["noise"]
    remarks = [*_notes(fits, cases, counts.tolist(), int(columns["extrapolated"].sum()))]
    predicted = "responses" if keys.responses else fits.design.formula.response_name
    title = f"Predicted {predicted}, with {percent(level)} intervals"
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
            for part in predictive(estimate, Cases(estimate.design, _with_rows(source, batch[places]))):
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
        batch = spans.batch[places]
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
        for row, key in ranged_inputs(plan):
            values = np.asarray(batch.columns[key])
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
