"""Predictions for new cases: the interval for their mean, and the wider one for a single case."""

from __future__ import annotations

import math
from collections.abc import Iterator
from dataclasses import dataclass
from typing import Any

import numpy as np

from betahat.arrays import Floats, Mask
from betahat.design.blocks import Block
from betahat.design.cases import Cases
from betahat.design.design import Design
from betahat.design.evaluate import RowError
from betahat.errors import DataError, counted
from betahat.estimation.estimate import Estimate
from betahat.estimation.model import Model
from betahat.formula.syntax import Call, Name
from betahat.inference.distributions import checked_level, percent, t_quantile
from betahat.linalg.threads import in_threads
from betahat.sources.base import Batch
from betahat.table import Table

_TASK_ROWS = 1 << 16
_LOG_OF_BASE = {"log": 1.0, "log1p": 1.0, "log2": math.log(2), "log10": math.log(10)}


@dataclass(frozen=True)
class LogResponse:
    """A response that is the logarithm of `name`."""

    name: str
    function: str

    @property
    def log_of_base(self) -> float:
        return _LOG_OF_BASE[self.function]

    def undo(self, values: Any) -> Any:
        with np.errstate(over="ignore"):
            return (np.expm1 if self.function == "log1p" else np.exp)(values * self.log_of_base)

    def columns(self, predicted: dict[str, Any], variance: Any) -> dict[str, Any]:
        """A table's prediction, lower and upper in the original unit; `variance` gives the mean of a lognormal."""
        centre, stem = predicted["prediction"], "original" if self.name == "mean" else self.name
        logs = {"median": centre, "mean": centre + variance * self.log_of_base / 2}
        logs |= {name: predicted[name] for name in ("lower", "upper")}
        return {f"{stem}_{name}": self.undo(values) for name, values in logs.items()}


def log_response(design: Design) -> LogResponse | None:
    node = design.formula.response and design.formula.response.expression
    while isinstance(node, Call) and node.function == "I":
        node = node.arguments[0]
    if not isinstance(node, Call) or node.function not in _LOG_OF_BASE:
        return None
    inner = node.arguments[0]
    return LogResponse(inner.key if isinstance(inner, Name) else design.plan.written(inner), node.function)


@dataclass(frozen=True)
class Predictive:
    """The predictive t distribution of each row of a batch. NaN where a row is missing or not estimable."""

    centre: Floats
    mean_error: Floats
    """The standard error of the mean, under the fit's covariance."""
    noise: Floats
    """The variance of a case about its mean: s² over its weight."""
    reach: Floats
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
    centre, mean_error, reach = np.full((3, batch.size), np.nan)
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
                centre[rows], mean_error[rows], reach[rows] = _of_block(estimate, block)
            missing[rows] = False
            for place, key in ranges:
                if block.lows[place] < lows[place] or block.highs[place] > highs[place]:
                    values = np.asarray(block.column(key))
                    outside[rows] |= (values < lows[place]) | (values > highs[place])

    list(in_threads(task, range(0, batch.size, _TASK_ROWS)))
    noise = np.full(batch.size, estimate.sigma**2)
    if weighted and design.plan.weights:
        weights = np.asarray(batch.columns[design.plan.weights], np.float64)
        if (weights < 0).any():
            raise DataError(f"The weight {design.plan.weights!r} of a new case is negative.")
        with np.errstate(divide="ignore", invalid="ignore"):
            noise /= weights
    return Predictive(centre, mean_error, noise, reach, outside, missing)


def _of_block(estimate: Estimate, block: Block) -> tuple[Floats, Floats, Floats]:
    centre = block.times(estimate.working_solution) + (block.offset + estimate.origin.shift[-1])
    reach = estimate.reach(block)
    if estimate.robust:
        error = np.linalg.norm(estimate.scatter(block.times(estimate.working_root)), axis=1)
    else:
        error = estimate.sigma * np.sqrt(reach)
    null = estimate.null_combinations
    if null.size:
        largest = np.abs(block.numbers) + np.abs(np.resize(block.shifts, len(block.numbers)))[:, None]
        sizes = block.design.layout.structure.times(largest, block.cells, np.abs(null))
        unknown = ~estimate.is_estimable(block.times(null), sizes, np.sqrt(reach))
        centre[unknown] = error[unknown] = np.nan
    return centre, error, reach


def prediction_tables(model: Model, new: Any, level: float) -> Iterator[Table]:
    """One table for each batch of the new data; the notes of each count all rows so far."""
    estimate = model.estimate
    multiple = t_quantile(checked_level(level), estimate.df)
    cases, logged = Cases(estimate.design, new, model.reading), log_response(estimate.design)
    response = estimate.design.formula.response
    title = f"Predicted {response.name if response else ''}, with {percent(level)} intervals"
    counts = np.zeros(4, int)
    nothing = np.zeros(0)
    empty = Predictive(nothing, nothing, nothing, nothing, nothing > 0, nothing > 0)
    parts = predictive(estimate, cases)
    for part in _at_least_one(parts, empty):
        centre, margin = part.centre, multiple * part.mean_error
        wider = multiple * part.scale if estimate.robust is None else np.nan
        # No fitted row need be read for a case no farther out than the fitted rows' mean.
        far = part.reach * estimate.total_weight > estimate.rank
        far &= ~part.outside
        limit = model.greatest_reach if far.any() else np.inf
        far &= part.reach > (np.inf if limit is None else limit * (1 + 1e-7))
        columns = {
            "prediction": centre,
            "mean_lower": centre - margin,
            "mean_upper": centre + margin,
            "lower": centre - wider,
            "upper": centre + wider,
            "extrapolated": part.outside | far,
        }
        if logged:
            columns |= logged.columns(columns, part.noise if estimate.robust is None else np.nan)
        counts += [
            np.count_nonzero(rows) for rows in (part.missing, np.isnan(centre) & ~part.missing, part.outside, far)
        ]
        yield Table(columns, title, _notes(estimate, cases, counts.tolist(), limit is None))


def _at_least_one(parts: Iterator[Predictive], otherwise: Predictive) -> Iterator[Predictive]:
    yield next(parts, otherwise)
    yield from parts


def _notes(estimate: Estimate, cases: Cases, counts: list[int], unchecked: bool) -> Iterator[str]:
    if estimate.robust:
        yield (
            f"mean_lower and mean_upper use {estimate.robust.name} standard errors. The interval for a single case "
            "holds only for the classical model, with errors of equal variance, and is left out."
        )
    else:
        yield "mean_lower and mean_upper bound the mean of all such cases; lower and upper bound a single new case."
    if logged := log_response(estimate.design):
        yield (
            f"In the unit of {logged.name}, undoing the logarithm gives the median. The mean is larger, by the factor "
            "exp(s²/2) that normal errors imply."
        )
    if weights := estimate.design.plan.weights:
        yield f"Each new case has its own weight, {weights}." if cases.weights else "Each new case is given weight 1."
    causes = (
        "No prediction for {} with a missing value.",
        "No prediction for {} not estimable from the fitted rows, which had no such combination of predictors.",
        "Extrapolated: {} with a predictor outside its fitted range.",
        "Extrapolated: {} whose combination of predictors lies farther out than that of any fitted row.",
    )
    yield from (cause.format(counted(count, "row")) for cause, count in zip(causes, counts, strict=True) if count)
    yield from cases.notes()
    if unchecked:
        yield "The fitted rows are no longer at hand, so only each predictor's range was checked for extrapolation."


def joined_tables(tables: list[Table]) -> Table:
    """The tables of `prediction_tables` as one."""
    last = tables[-1]
    if len(tables) == 1:
        return last
    return Table({name: np.concatenate([table[name] for table in tables]) for name in last}, last.title, last.notes)
