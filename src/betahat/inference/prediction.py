"""Predictions for new cases: the interval for their mean, and the wider one for a single case."""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Callable, Iterable, Iterator
from dataclasses import dataclass
from typing import Any, Final

import numpy as np

from betahat.arrays import Floats, Mask
from betahat.design.blocks import Block
from betahat.design.cases import Cases
from betahat.design.design import Design
from betahat.design.evaluate import Evaluator, RowError
from betahat.design.plan import Plan
from betahat.design.transforms import knots, transform_of
from betahat.errors import choose
from betahat.estimation import hat
from betahat.estimation.autoregressive.forecast import carried
from betahat.estimation.estimate import Estimate
from betahat.estimation.model import Model
from betahat.formula.syntax import names_in
from betahat.inference.distributions import checked_level, percent, t_quantile
from betahat.inference.notes import (
    CarriedForward,
    CaseWeights,
    ExtrapolatedRows,
    LevelsInPrediction,
    OnlyRangesChecked,
    PastEndOfScale,
    PredictionIntervals,
    ScaleUndone,
    Unanswered,
)
from betahat.inference.predictions_shown import MOST_SHOWN, Predictions, with_cases
from betahat.inference.response import response_scale
from betahat.inference.screening import ON_ERROR, refused_rows, screened
from betahat.inference.smearing import smearing
from betahat.inference.statistics import typical_error
from betahat.linalg.threads import in_threads
from betahat.note import Note
from betahat.sources.base import Batch
from betahat.table import Table, notes_of, with_index

_TASK_ROWS = 1 << 16
_UNANSWERED: Final = ("missing", "refused", "not estimable")
_EXTRAPOLATED: Final = ("range", "knots", "combination")


@dataclass(frozen=True)
class Predictive:
    """The predictive t distribution of each row of a batch. NaN where a row is missing or not estimable."""

    centre: Floats
    mean_error: Floats
    """The standard error of the mean, under the fit's covariance."""
    noise: Floats
    """The variance of a case about its mean: s² over its weight."""
    variance_factor: Floats
    """x'(X'WX)⁻¹x"""
    outside: Mask
    """Whether a predictor is outside its fitted range."""
    missing: Mask
    refused: Mask
    """Whether it was passed over for an unseen level or an impossible value."""
    df: Any
    """The degrees of freedom: one number, or under CR2 one for each row."""
    batch: Batch
    carried: int = 0
    """How many rows have what is left of the last residuals of autoregressive errors."""

    @property
    def scale(self) -> Floats:
        """The spread of a new case: the root of s²(1 + x'Vx)."""
        return np.sqrt(self.noise + self.mean_error**2)


def predictive(estimate: Estimate, cases: Cases, on_error: str | None = None) -> Iterator[Predictive]:
    """`on_error` is the user's choice, where there is one: "raise" or "nan"."""
    return screened(
        cases,
        on_error,
        lambda batch, refused: predictive_of(estimate, batch, cases.weights, refused),
        lambda batch: refused_rows(estimate, batch) | _impossible_weights(estimate, batch, cases.weights),
    )


def _impossible_weights(estimate: Estimate, batch: Batch, weighted: bool) -> Mask:
    name = estimate.design.plan.weights
    return np.asarray(batch.columns[name]) < 0 if weighted and name else np.zeros(batch.size, bool)


def predictive_of(
    estimate: Estimate, whole: Batch, weighted: bool, refused: Mask, mean_errors: bool = True
) -> Predictive:
    """Without `mean_errors`, which cost the most, those are NaN."""
    design = estimate.design
    centre, mean_error, factor = np.full((3, whole.size), np.nan)
    df = np.full(whole.size, np.nan) if isinstance(estimate.coef_df, np.ndarray) else None
    outside, missing = np.zeros(whole.size, bool), ~refused
    taken = np.flatnonzero(~refused) if np.count_nonzero(refused) else None
    batch = whole if taken is None else whole[taken]
    blocks = estimate.blocks(batch, fitting=False)
    ranges = ranged_inputs(design.plan)
    lows, highs = estimate.sample.lows, estimate.sample.highs

    def task(first: int) -> None:
        for block in blocks.between(first, min(first + _TASK_ROWS, batch.size), blocks.length()):
            if not len(block):
                continue
            rows: Any = block.span if block.kept is None else block.rows
            rows = rows if taken is None else taken[rows]
            with np.errstate(over="ignore", invalid="ignore"):
                centre[rows], mean_error[rows], factor[rows] = _of_block(estimate, block, mean_errors)
            if df is not None:
                df[rows] = _by_piece(estimate, block, estimate.df_of)
            missing[rows] = False
            for place, key in ranges:
                if block.lows[place] < lows[place] or block.highs[place] > highs[place]:
                    values = np.asarray(block.column(key))
                    outside[rows] |= (values < lows[place]) | (values > highs[place])

    list(in_threads(task, range(0, batch.size, _TASK_ROWS)))
    noise = np.full(whole.size, typical_error(estimate) ** 2)
    if weighted and design.plan.weights:
        if (negative := _impossible_weights(estimate, whole, weighted) & ~refused).any():
            raise RowError(f"The weight {design.plan.weights!r} of a new case is negative", int(negative.argmax()), ".")
        with np.errstate(divide="ignore", invalid="ignore"):
            weights = np.asarray(whole.columns[design.plan.weights], np.float64)
            noise = np.where(refused, np.nan, estimate.sigma**2 / weights)
    later = np.zeros(0, np.intp)
    if estimate.errors:
        later, *parts = carried(estimate, batch)
        later = later if taken is None else taken[later]
        answered = ~np.isnan(centre[later])
        later, (residuals, errors, variances) = later[answered], (part[answered] for part in parts)
        centre[later], mean_error[later], noise[later] = centre[later] + residuals, errors, variances
    dfs = estimate.df if df is None else df
    return Predictive(centre, mean_error, noise, factor, outside, missing, refused, dfs, whole, len(later))


def _by_piece(estimate: Estimate, block: Block, function: Callable[[Floats], Floats]) -> Floats:
    """A function of the whitened rows, of which only a few are held at once."""
    return np.concatenate([function(hat.whitened(estimate, block, rows)) for rows in hat.pieces(estimate, len(block))])


def _of_block(estimate: Estimate, block: Block, mean_errors: bool) -> tuple[Floats, Floats, Floats]:
    centre, factor = estimate.predicted(block), estimate.variance_factor(block)
    if not mean_errors or (estimate.robust and estimate.absorbed):
        error = np.full(len(block), np.nan)
    elif estimate.robust:
        error = _by_piece(estimate, block, estimate.std_errors_of)
    else:
        error = estimate.sigma * np.sqrt(factor + estimate.level_variance_factor(block))
    if estimate.absorbed:
        unknown = ~estimate.absorbed.indicators.is_estimable(block.levels)
        centre[unknown] = error[unknown] = np.nan
    if estimate.rank < len(estimate.dependent):
        unknown = ~estimate.estimable(block, factor)
        centre[unknown] = error[unknown] = np.nan
    return centre, error, estimate.ordinary.variance_factor(block) if estimate.errors else factor


def prediction_tables(model: Model, new: Any, level: float, on_error: str = "raise") -> Iterator[Table]:
    """One table for each batch of the new data; the notes of each count all rows so far."""
    level, on_error = checked_level(level), choose(on_error, ON_ERROR, "on_error")
    return (table for _, table in predictions(model, model.cases(new), level, on_error))


def predictions(
    model: Model, cases: Cases, level: float, on_error: str | None = None, kind: type[Table] = Table
) -> Iterator[tuple[Predictive, Table]]:
    """Each batch's predictive distribution, with its table."""
    estimate, start, scale = model.estimate, 0, response_scale(model.estimate)
    errors = smearing(model) if scale and scale.has_mean and not scale.linear else None
    title = f"Predicted {estimate.design.formula.response_name}, with {percent(level)} intervals"
    counts: dict[str, int] = defaultdict(int)
    for part in _at_least_one(predictive(estimate, cases, on_error), estimate):
        multiple = t_quantile(level, part.df)
        centre, margin = part.centre, multiple * part.mean_error
        wider = multiple * part.scale if has_case_interval(estimate) else np.nan
        # No fitted row need be read for a case no farther out than the fitted rows' mean.
        far = part.variance_factor * estimate.total_weight > estimate.rank
        past = past_knots(estimate.design, part.batch, np.isfinite(centre))
        beyond = part.outside | past
        limit: float | None = np.inf
        if np.count_nonzero(far := far & ~beyond):
            limit = model.greatest_reach
            far &= part.variance_factor > (np.inf if limit is None else limit * (1 + 1e-7))
        columns = prediction_columns(centre, margin, wider, beyond | far)
        flags: dict[str, Mask] = {}
        unanswered = int(np.count_nonzero(np.isnan(centre)))
        if np.count_nonzero(columns["extrapolated"]):
            flags |= {"range": part.outside, "knots": past, "combination": far}
        if unanswered:
            flags |= {"missing": part.missing, "refused": part.refused}
            flags["not estimable"] = np.isnan(centre) & ~part.missing & ~part.refused
        if scale:
            columns |= scale.columns(columns, part.noise, errors)
            flags["cut"] = scale.beyond(centre) | scale.beyond(columns["lower"]) | scale.beyond(columns["upper"])
        for cause, rows in flags.items():
            counts[cause] += int(np.count_nonzero(rows))
        counts["carried"] += part.carried
        counts["answered"] += len(centre) - unanswered
        undone = scale.note(errors) if scale else None
        table = kind(columns, title, _notes(estimate, cases, undone, counts, limit is None))
        yield part, with_index(table, cases.source.index, slice(start, start + len(table)))
        start += len(table)


def prediction_columns(centre: Floats, of_mean: Any, of_case: Any, extrapolated: Mask) -> dict[str, Any]:
    """From the half-widths of the intervals for the mean and for a single case."""
    mean = {"mean_lower": centre - of_mean, "mean_upper": centre + of_mean}
    case = {"lower": centre - of_case, "upper": centre + of_case}
    return {"prediction": centre, **mean, **case, "extrapolated": extrapolated}


def past_knots(design: Design, batch: Batch, rows: Mask) -> Mask:
    """Whether each row is among these, and outside the boundary of a spline."""
    past = np.zeros(batch.size, bool)
    for node in design.plan.calls:
        if (ends := knots(node, design.state)) and rows.any():
            evaluator = Evaluator(lambda key: batch.columns[key][rows], design.formula.text, design.state)
            (x,) = evaluator.values(node.arguments[0])
            past[rows] |= (x < ends[0]) | (x > ends[-1])
    return past


def has_case_interval(estimate: Estimate) -> bool:
    """Errors are robust for unequal variance or correlation, which spoil it; or else only for a survey's weights."""
    return estimate.robust is None or estimate.design.plan.weighting == "sampling"


def _at_least_one(parts: Iterator[Predictive], estimate: Estimate) -> Iterator[Predictive]:
    if (first := next(parts, None)) is None:
        nothing, none = np.zeros(0), np.zeros(0, bool)
        first = Predictive(nothing, nothing, nothing, nothing, none, none, none, estimate.df, Batch(0, {}))
    yield first
    yield from parts


def _notes(
    estimate: Estimate, cases: Cases, undone: ScaleUndone | None, counts: dict[str, int], unchecked: bool
) -> Iterator[Note | str]:
    if estimate.absorbed and (estimate.robust or not estimate.absorbed.has_leverage):
        yield LevelsInPrediction("robust" if estimate.robust else "too many levels")
    else:
        yield PredictionIntervals(estimate.robust.name if estimate.robust else None, has_case_interval(estimate))
    if estimate.errors and estimate.errors.order and counts["answered"]:
        plan = estimate.design.plan
        yield CarriedForward(plan.time, plan.unit, counts["carried"], counts["answered"] - counts["carried"])
    if undone:
        yield undone
        if cut := counts["cut"]:
            yield PastEndOfScale(undone.name, cut)
    if weights := estimate.design.plan.weights:
        yield CaseWeights(weights, cases.weights, estimate.design.plan.weighting)
    for cause in _UNANSWERED:
        if counts[cause]:
            yield Unanswered("prediction", counts[cause], cause)
    for reason in _EXTRAPOLATED:
        if counts[reason]:
            yield ExtrapolatedRows(counts[reason], reason)
    yield from cases.notes()
    if unchecked:
        yield OnlyRangesChecked()


def prediction_table(model: Model, new: Any, level: float, on_error: str = "raise") -> Table:
    level, on_error, cases = checked_level(level), choose(on_error, ON_ERROR, "on_error"), model.cases(new)
    parts = ((part.batch, table) for part, table in predictions(model, cases, level, on_error, Predictions))
    return whole_table(model.estimate.design, cases, parts)


def whole_table(design: Design, cases: Cases, parts: Iterable[tuple[Batch, Table]]) -> Table:
    """The batches' tables as one, which prints beside its cases unless they are many."""
    tables, batches, size = [], [], 0
    for batch, table in parts:
        tables.append(table)
        size += batch.size * len(batch.columns)
        batches += [batch] * (size <= MOST_SHOWN)
    shown = joined_tables(tables)
    if size <= MOST_SHOWN:
        shown = with_cases(shown, design.plan, batches)
    return with_index(shown, cases.source.index)


def joined_tables(tables: list[Table]) -> Table:
    """Tables of the same columns as one, with the title and notes of the last."""
    last = tables[-1]
    if len(tables) == 1:
        return last
    columns = {name: np.concatenate([table[name] for table in tables]) for name in last}
    return type(last)(columns, last.title, notes_of(last))


def ranged_inputs(plan: Plan) -> list[tuple[int, str]]:
    """The place and key of each numeric input that a new case can take out of its fitted range.

    One that enters only as a season, as a date does in month(date), is not among them: a later value is nothing new.
    """
    seasonal: dict[str, bool] = {}
    for variable in (*plan.formula.variables, *plan.formula.offsets):
        function = transform_of(variable.expression)
        periodic = function.calendar and (function.gives_factor or function.several)
        seasonal |= {name.key: periodic and seasonal.get(name.key, True) for name in names_in(variable.expression)}
    predictors = {key for key in plan.predictors if not seasonal.get(key)}
    return [(place, key) for place, key in enumerate(plan.numeric) if key in predictors]
