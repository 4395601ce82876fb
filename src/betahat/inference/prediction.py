"""Predictions for new cases: the interval for their mean, and the wider one for a single case."""

from __future__ import annotations

from collections.abc import Iterator
from dataclasses import dataclass
from typing import Any

import numpy as np

from betahat.arrays import Floats, Mask
from betahat.design.blocks import Block
from betahat.design.cases import Cases
from betahat.design.design import Design
from betahat.design.evaluate import RowError
from betahat.design.transforms import Logarithm, transform_of, unwrapped
from betahat.errors import DataError
from betahat.estimation import hat
from betahat.estimation.estimate import Estimate
from betahat.estimation.model import Model
from betahat.formula.syntax import Call, Name
from betahat.inference.distributions import checked_level, percent, t_quantile
from betahat.inference.notes import (
    CaseWeights,
    ExtrapolatedRows,
    LevelsInPrediction,
    OnlyRangesChecked,
    PastEndOfScale,
    PredictionIntervals,
    ScaleUndone,
    Unanswered,
)
from betahat.inference.response import response_scale
from betahat.inference.smearing import smearing
from betahat.inference.statistics import typical_error
from betahat.linalg.threads import in_threads
from betahat.note import Note
from betahat.sources.base import Batch
from betahat.table import Table, notes_of, with_index

_TASK_ROWS = 1 << 16


@dataclass(frozen=True)
class LogResponse:
    """A response that is the logarithm of `name`."""

    name: str
    logarithm: Logarithm

    @property
    def log_of_base(self) -> float:
        return self.logarithm.log_of_base

    @property
    def proportional(self) -> bool:
        """Whether a difference of the response is a ratio of `name`, as it is not for log1p."""
        return not self.logarithm.shift

    def undo(self, values: Any) -> Any:
        assert self.logarithm.inverse is not None
        with np.errstate(over="ignore"):
            return self.logarithm.inverse(values)

    def columns(self, predicted: dict[str, Any], variance: Any) -> dict[str, Any]:
        """A table's prediction, lower and upper in the original unit; `variance` gives the mean of a lognormal."""
        centre, stem = predicted["prediction"], "original" if self.name == "mean" else self.name
        logs = {"median": centre, "mean": centre + variance * self.log_of_base / 2}
        logs |= {name: predicted[name] for name in ("lower", "upper")}
        return {f"{stem}_{name}": self.undo(values) for name, values in logs.items()}


def log_response(design: Design) -> LogResponse | None:
    node = design.formula.response and unwrapped(design.formula.response.expression)
    if not isinstance(node, Call) or not isinstance(logarithm := transform_of(node), Logarithm):
        return None
    inner = node.arguments[0]
    return LogResponse(inner.key if isinstance(inner, Name) else design.plan.written(inner), logarithm)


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

    @property
    def scale(self) -> Floats:
        """The spread of a new case: the root of s²(1 + x'Vx)."""
        return np.sqrt(self.noise + self.mean_error**2)


def predictive(estimate: Estimate, cases: Cases) -> Iterator[Predictive]:
    start = 0
    for batch in cases.batches():
        try:
            yield _of_batch(estimate, batch, cases.weights)
        except RowError as error:
            raise error.at(start + error.row) from None
        start += batch.size


def _of_batch(estimate: Estimate, batch: Batch, weighted: bool) -> Predictive:
    design = estimate.design
    centre, mean_error, factor = np.full((3, batch.size), np.nan)
    outside, missing = np.zeros(batch.size, bool), np.ones(batch.size, bool)
    blocks = estimate.blocks(batch, fitting=False)
    predictors = {name.key for name in design.formula.predictors}
    ranges = [(place, key) for place, key in enumerate(design.plan.numeric) if key in predictors]
    lows, highs = estimate.sample.lows, estimate.sample.highs

    def task(first: int) -> None:
        for block in blocks.between(first, min(first + _TASK_ROWS, batch.size), blocks.length()):
            if not len(block):
                continue
            rows = block.span if block.kept is None else block.rows
            with np.errstate(over="ignore", invalid="ignore"):
                centre[rows], mean_error[rows], factor[rows] = _of_block(estimate, block)
            missing[rows] = False
            for place, key in ranges:
                if block.lows[place] < lows[place] or block.highs[place] > highs[place]:
                    values = np.asarray(block.column(key))
                    outside[rows] |= (values < lows[place]) | (values > highs[place])

    list(in_threads(task, range(0, batch.size, _TASK_ROWS)))
    noise = np.full(batch.size, typical_error(estimate) ** 2)
    if weighted and design.plan.weights:
        weights = np.asarray(batch.columns[design.plan.weights], np.float64)
        if (weights < 0).any():
            raise DataError(f"The weight {design.plan.weights!r} of a new case is negative.")
        with np.errstate(divide="ignore", invalid="ignore"):
            noise = estimate.sigma**2 / weights
    return Predictive(centre, mean_error, noise, factor, outside, missing)


def _of_block(estimate: Estimate, block: Block) -> tuple[Floats, Floats, Floats]:
    centre, factor = estimate.predicted(block), estimate.variance_factor(block)
    if estimate.robust and estimate.absorbed:
        error = np.full(len(block), np.nan)
    elif estimate.robust:
        parts = (hat.whitened(estimate, block, rows) for rows in hat.pieces(estimate, len(block)))
        error = np.concatenate(list(map(estimate.std_errors_of, parts)))
    else:
        error = estimate.sigma * np.sqrt(factor + estimate.level_variance_factor(block))
    if estimate.absorbed:
        unknown = ~estimate.absorbed.indicators.is_estimable(block.levels)
        centre[unknown] = error[unknown] = np.nan
    if estimate.aliased.any():
        unknown = ~estimate.estimable(block, factor)
        centre[unknown] = error[unknown] = np.nan
    return centre, error, factor


def prediction_tables(model: Model, new: Any, level: float) -> Iterator[Table]:
    """One table for each batch of the new data; the notes of each count all rows so far."""
    level = checked_level(level)
    return (table for _, table in predictions(model, model.cases(new), level))


def predictions(model: Model, cases: Cases, level: float) -> Iterator[tuple[Predictive, Table]]:
    """Each batch's predictive distribution, with its table."""
    estimate, start = model.estimate, 0
    multiple, scale = t_quantile(level, estimate.df), response_scale(estimate)
    errors = smearing(model) if scale and scale.has_mean and not scale.linear else None
    response = estimate.design.formula.response
    title = f"Predicted {response.name if response else ''}, with {percent(level)} intervals"
    counts = np.zeros(5, int)
    nothing = np.zeros(0)
    empty = Predictive(nothing, nothing, nothing, nothing, nothing > 0, nothing > 0)
    parts = predictive(estimate, cases)
    for part in _at_least_one(parts, empty):
        centre, margin = part.centre, multiple * part.mean_error
        wider = multiple * part.scale if _has_case_interval(estimate) else np.nan
        # No fitted row need be read for a case no farther out than the fitted rows' mean.
        far = part.variance_factor * estimate.total_weight > estimate.rank
        far &= ~part.outside
        limit = model.greatest_reach if far.any() else np.inf
        far &= part.variance_factor > (np.inf if limit is None else limit * (1 + 1e-7))
        columns = {
            "prediction": centre,
            "mean_lower": centre - margin,
            "mean_upper": centre + margin,
            "lower": centre - wider,
            "upper": centre + wider,
            "extrapolated": part.outside | far,
        }
        cut = False
        if scale:
            columns |= scale.columns(columns, part.noise, errors)
            cut = scale.beyond(centre) | scale.beyond(columns["lower"]) | scale.beyond(columns["upper"])
        flags = (part.missing, np.isnan(centre) & ~part.missing, part.outside, far, cut)
        counts += [np.count_nonzero(rows) for rows in flags]
        undone = scale and scale.note(errors)
        table = Table(columns, title, _notes(estimate, cases, undone, counts.tolist(), limit is None))
        yield part, with_index(table, cases.source.index, slice(start, start + len(table)))
        start += len(table)


def _has_case_interval(estimate: Estimate) -> bool:
    """Errors are robust for unequal variance or correlation, which spoil it; or else only for a survey's weights."""
    return estimate.robust is None or estimate.design.plan.weighting == "sampling"


def _at_least_one(parts: Iterator[Predictive], otherwise: Predictive) -> Iterator[Predictive]:
    yield next(parts, otherwise)
    yield from parts


def _notes(
    estimate: Estimate, cases: Cases, undone: ScaleUndone | None, counts: list[int], unchecked: bool
) -> Iterator[Note | str]:
    missing, unknown, outside, far, cut = counts
    if estimate.absorbed and (estimate.robust or not estimate.absorbed.has_leverage):
        yield LevelsInPrediction("robust" if estimate.robust else "too many levels")
    else:
        yield PredictionIntervals(estimate.robust.name if estimate.robust else None, _has_case_interval(estimate))
    if undone:
        yield undone
        if cut:
            yield PastEndOfScale(undone.name, cut)
    if weights := estimate.design.plan.weights:
        yield CaseWeights(weights, cases.weights, estimate.design.plan.weighting)
    counted = (
        Unanswered("prediction", missing, "missing"),
        Unanswered("prediction", unknown, "not estimable"),
        ExtrapolatedRows(outside, "range"),
        ExtrapolatedRows(far, "combination"),
    )
    yield from (note for note in counted if note.rows)
    yield from cases.notes()
    if unchecked:
        yield OnlyRangesChecked()


def prediction_table(model: Model, new: Any, level: float) -> Table:
    level, cases = checked_level(level), model.cases(new)
    return with_index(joined_tables([table for _, table in predictions(model, cases, level)]), cases.source.index)


def joined_tables(tables: list[Table]) -> Table:
    """Tables of the same columns as one, with the title and notes of the last."""
    last = tables[-1]
    if len(tables) == 1:
        return last
    return Table({name: np.concatenate([table[name] for table in tables]) for name in last}, last.title, notes_of(last))
