"""Predictions set against what was observed: the one way, for new data and for the rows of a fold alike."""

from __future__ import annotations

from collections.abc import Callable, Iterator
from dataclasses import dataclass, replace
from functools import partial
from typing import TYPE_CHECKING, Any, NamedTuple

import numpy as np

from betahat.arrays import Floats, Indices, Mask
from betahat.design.blocks import check_finite, usable_rows
from betahat.design.cases import Cases
from betahat.design.design import Design
from betahat.design.evaluate import Evaluator, RowError
from betahat.design.levels import factor_levels
from betahat.errors import DataError
from betahat.estimation.estimate import Estimate
from betahat.estimation.model import Model
from betahat.formula.syntax import names_in
from betahat.inference.distributions import t_quantile
from betahat.inference.prediction import has_case_interval, predictive_of
from betahat.inference.response import ResponseScale, response_scale
from betahat.inference.smearing import Errors, smearing
from betahat.note import Note
from betahat.sources.base import Batch
from betahat.validation.errors import ErrorSums, Scored
from betahat.validation.notes import Caveat, ErrorsInOwnUnit, Incomplete, Unpredicted

if TYPE_CHECKING:
    from betahat.estimation.absorbed.sweep import Absorbed


class Predicted(NamedTuple):
    """For each row, on the scale of the response and with any offset. A `centre` of NaN is no prediction."""

    centre: Floats
    lower: Floats | None = None
    upper: Floats | None = None
    variance: Floats | float | None = None
    """Of a case about its mean. Without it, a transformed response is undone to its median and not to its mean."""


@dataclass(frozen=True, eq=False)
class Scorer:
    """A model of any kind, as far as scoring goes."""

    design: Design
    predict: Callable[[Batch], Predicted]
    """It is given only complete rows, whose levels the design has."""
    scale: ResponseScale | None = None
    centred: bool = True
    """Whether R² is about the mean."""
    by_mean: bool = False
    """Whether `predict` gives a variance."""
    shape: Errors | None = None
    """The errors' distribution, for the mean in the response's own unit; normal if None."""
    absorbed: Absorbed | None = None

    @classmethod
    def of(cls, model: Model, level: float | None = None) -> Scorer:
        """A least-squares fit's predictions, as `predict` gives them; with a `level`, their intervals too."""
        estimate, scale = model.estimate, response_scale(model.estimate)
        shape = smearing(model) if scale and scale.has_mean and not scale.linear else None
        predict = partial(_predict, estimate, level if has_case_interval(estimate) else None)
        return cls(estimate.design, predict, scale, estimate.centred, True, shape, estimate.absorbed)

    def with_estimate(self, estimate: Estimate) -> Scorer:
        """For the same model, fitted to some of its rows."""
        predict = partial(_predict, estimate, None)
        return replace(self, design=estimate.design, predict=predict, absorbed=estimate.absorbed)

    def scored(self, batch: Batch) -> Scored:
        plan = self.design.plan
        present = [key for key in (*(name.key for name in plan.formula.inputs), plan.weights) if key in batch.columns]
        kept, _ = usable_rows(plan, batch, list(filter(None, present)))
        rows: Indices = np.arange(batch.size) if kept is None else kept
        whole, incomplete = batch if kept is None else batch[rows], batch.size - len(rows)
        if not whole.size:
            return Scored(incomplete=incomplete)
        try:
            return replace(self.of_complete(whole), incomplete=incomplete)
        except RowError as error:
            raise error.at(rows[error.row]) from None

    def of_complete(self, batch: Batch) -> Scored:
        """For rows that have every value."""
        plan, formula = self.design.plan, self.design.formula
        assert formula.response is not None
        for key in (*(name.key for name in names_in(formula.response.expression)), plan.weights):
            if key in batch.columns and key in plan.numeric:
                check_finite(plan, key, np.asarray(batch.columns[key]))
        evaluator = Evaluator(batch.columns.__getitem__, formula.text, self.design.state)
        observed = evaluator.values(formula.response.expression)[0]
        varying = observed - sum(evaluator.values(offset.expression)[0] for offset in formula.offsets)
        weights = np.asarray(batch.columns.get(plan.weights or "", np.ones(batch.size)), np.float64)
        shares = np.ones(batch.size) if plan.weighting == "precision" else weights
        counts = weights if plan.by_frequency else np.ones(batch.size)
        if plan.by_frequency and (broken := counts % 1 > 0).any():
            raise RowError(f"The frequency {plan.weights!r} is not a whole number", int(broken.argmax()), ".")

        def sums(values: Floats, errors: Floats) -> ErrorSums:
            known = np.isfinite(errors)
            return ErrorSums.of(values[known], errors[known], weights[known], int(counts[known].sum()))

        centre, lower, upper, variance = self._predicted(batch)
        errors, own_unit = sums(varying, observed - centre), ErrorSums()
        if scale := self.scale:
            undone = scale.undo(observed)
            by_mean = self.by_mean and scale.has_mean
            own_unit = sums(
                undone, undone - (scale.mean(centre, variance, self.shape) if by_mean else scale.median(centre))
            )
        inside, bounded = (lower <= observed) & (observed <= upper), ~np.isnan(lower + centre)
        return Scored(
            errors, own_unit, int(counts.sum()) - errors.rows, 0, float(shares @ inside), float(shares @ bounded)
        )

    def _predicted(self, batch: Batch) -> Any:
        """The four parts of `Predicted` as rows, with NaN for what is not known."""
        rows, result = np.flatnonzero(~self._has_unseen_level(batch)), np.full((4, batch.size), np.nan)
        try:
            found = self.predict(batch if len(rows) == batch.size else batch[rows]) if len(rows) else ()
        except RowError as error:
            raise error.at(rows[error.row]) from None
        for row, values in zip(result, found, strict=False):
            row[rows] = np.nan if values is None else values
        return result

    def _has_unseen_level(self, batch: Batch) -> Mask:
        design, unseen = self.design, np.zeros(batch.size, bool)
        for factor, levels in design.factors.items():
            column = factor_levels(design.plan, factor, batch, design.state)
            unseen |= ~np.append(np.isin(column.labels, levels), True)[column.codes]
        for codes in self.absorbed.codes(batch) if self.absorbed else ():
            unseen |= codes < 0
        return unseen

    def notes(self, scored: Scored, in_folds: bool = False) -> Iterator[Note]:
        predicted = scored.errors.rows
        if scored.unpredicted:
            yield Unpredicted(scored.unpredicted, predicted + scored.unpredicted, in_folds)
        if scored.incomplete:
            plan = self.design.plan
            yield Incomplete(scored.incomplete, bool(plan.lags), bool(plan.weights))
        if (scale := self.scale) and not scale.linear:
            yield ErrorsInOwnUnit(scale.name, self.by_mean and scale.has_mean, predicted - scored.own_unit.rows)
        if not self.centred:
            yield Caveat("uncentred")
        if self.design.formula.offsets:
            yield Caveat("offset")


def _predict(estimate: Estimate, level: float | None, batch: Batch) -> Predicted:
    plan = estimate.design.plan
    weighted = plan.weighting == "precision" and plan.weights in batch.columns
    found = predictive_of(estimate, batch, weighted, np.zeros(batch.size, bool), mean_errors=level is not None)
    margin = np.nan if level is None else t_quantile(level, found.df) * found.scale
    return Predicted(found.centre, found.centre - margin, found.centre + margin, found.noise)


def score(scorer: Scorer, cases: Cases) -> tuple[Scored, list[Note | str]]:
    """`cases` must be `observed`."""
    total, start = Scored(), 0
    for batch in cases.batches():
        try:
            total += scorer.scored(batch)
        except RowError as error:
            raise error.at(start + error.row) from None
        start += batch.size
    if not total.errors.rows:
        reasons = " ".join(str(note) for note in scorer.notes(total) if isinstance(note, Unpredicted | Incomplete))
        raise DataError(f"No row of {cases.source.label} can be scored. {reasons or 'It has none.'}")
    return total, [*scorer.notes(total), *[Caveat("weighted")] * cases.weights, *cases.notes()]
