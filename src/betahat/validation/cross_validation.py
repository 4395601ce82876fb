"""Cross-validation of a fit: each fold is predicted by the fit to the sum of the other folds' summaries."""

from __future__ import annotations

import math
from collections.abc import Iterable, Iterator, Sequence
from contextlib import contextmanager
from dataclasses import replace
from functools import cached_property, partial
from typing import Any, NamedTuple

import numpy as np

from betahat.arrays import Indices
from betahat.design.plan import Plan
from betahat.design.transforms import learning_calls, transform_of
from betahat.errors import BetahatError, ModelError, counted
from betahat.estimation.estimate import Estimate
from betahat.estimation.exclusion import Excluding
from betahat.estimation.fitting import least_squares
from betahat.estimation.fold_sums import PartSummaries, by_part
from betahat.estimation.model import Model
from betahat.estimation.passes import Passes
from betahat.inference.statistics import r_squared
from betahat.note import Note
from betahat.sources.base import Batch, Source
from betahat.spelling import option
from betahat.validation.errors import ErrorSums, Scored
from betahat.validation.folds import FOLD, Folds
from betahat.validation.notes import Caveat, OneFoldDominates, SharedState
from betahat.validation.scoring import Scorer


class Validated(NamedTuple):
    scorer: Scorer
    """Of the model that was fitted to all rows."""
    folds: Folds
    by_fold: list[Scored]
    total: Scored
    notes: list[Note]


def folds_of(model: Model, folds: Any, seed: Any, split: Any, chosen: Model | None = None) -> Folds:
    """For a search, `model` has its rows, and the `chosen` one its covariance."""
    model.source.check_unchanged()
    estimate, robust = model.estimate, (chosen or model).estimate.robust
    series = bool(robust and robust.name.startswith("HAC"))
    found = Folds.of(estimate.design.plan, model.source, folds, seed, split, estimate.n, series)
    if estimate.errors and not found.forward:
        raise ModelError(
            f"With {estimate.errors.name} errors, rows can only be held out forward in time: "
            f"use {option('split', 'time')} and a number of folds."
        )
    return replace(found, complete=not estimate.sample.dropped)


def as_fitted(estimate: Estimate, folds: Folds) -> tuple[float, float]:
    """RMSE and R² in all rows as fitted. NaN forward in time, where the held-out rows are not like the others."""
    if folds.forward:
        return math.nan, math.nan
    return math.sqrt(estimate.sse / estimate.total_weight), r_squared(estimate)


class Training:
    """The fits of one model to the folds' training sets."""

    def __init__(self, model: Model, folds: Folds, wider: Training | None = None) -> None:
        """`wider` is that of a model with further terms."""
        self._model, self._folds, self._dealt = model, folds, folds.dealt(model.source)
        known = wider._summaries if wider else None
        self._summaries: PartSummaries = PartSummaries(model, self._dealt, FOLD, folds.parts, known)
        # Knots among times to come would leave a part of the curve with no rows.
        self._relearns = folds.forward and bool(_placed_by_rows(model.estimate.design.plan))
        response = model.estimate.design.formula.response
        if self._relearns and response and learning_calls(response.expression):
            raise ModelError(f"{response.name} would be on another scale in each fold. Use the response as it is.")

    @cached_property
    def codes(self) -> Indices:
        """Each row's part; -1 if it is not used."""
        return np.concatenate([np.asarray(batch.columns[FOLD], np.int16) for batch in self._dealt.batches([])])

    def _rows(self, part: int) -> Source:
        held_out: Any = np.flatnonzero(~self._folds.trains(part, self.codes)) + 1
        return Excluding(self._model.source, self._model.estimate.design.plan.columns[0], held_out)

    def estimates(self, parts: Iterable[int]) -> Iterator[tuple[int, Estimate]]:
        """For these parts, in order."""
        folds, pending = self._folds, set(parts)
        while pending:
            for part, summary in zip(folds.tested, folds.training(self._summaries.parts), strict=True):
                if part in pending:
                    with in_fold(folds, part):
                        estimate = self._fitted(part, summary)
                    if estimate is None:
                        break
                    pending.remove(part)
                    yield part, estimate

    def _fitted(self, part: int, summary: Any) -> Estimate | None:
        design = self._model.estimate.design
        estimate: Estimate | None
        if self._relearns or self._summaries.lies_far_off(summary):
            plan = replace(design.plan, excluded=())
            estimate, _, _ = least_squares(plan, self._rows(part), design.clock, saturated=True)
        else:
            estimate = self._summaries.solved(summary, lambda: self._rows(part))
        if estimate and design.plan.errors:
            from betahat.estimation.autoregressive.fitting import with_errors

            return with_errors(Model(estimate, self._rows(part))).estimate
        return estimate

    def scores(self, scorer: Scorer, parts: Iterable[int]) -> dict[int, Scored]:
        """From the parts' own summaries where those can tell, and for the others from one more pass."""
        found, by_rows = {}, {}
        for part, estimate in self.estimates(parts):
            sums = None if scorer.scale or estimate.errors else self._summaries.held_out(part, estimate)
            if sums:
                found[part] = Scored(ErrorSums(*sums))
            else:
                by_rows[part] = scorer.with_estimate(estimate)

        def scored(part: int, rows: Batch) -> Scored:
            return by_rows[part].of_complete(rows) if part in by_rows else Scored()

        passes = Passes(self._dealt, self._model.estimate.design.plan.columns)
        rest = passes.over(partial(by_part, scored, FOLD, self._folds.parts)) if by_rows else None
        return found | {part: rest.sums[part] for part in by_rows if rest}


@contextmanager
def in_fold(folds: Folds, part: int) -> Iterator[None]:
    """Say of an error that it is a training set's, and not the whole data's."""
    try:
        yield
    except BetahatError as error:
        which = f"{'before' if folds.forward else 'outside'} fold {folds.labels[part - folds.forward]}"
        raise ModelError(f"In the rows {which}: {error}") from None


def cross_validate(model: Model, folds: Folds) -> Validated:
    scorer = Scorer.of(model)
    return validated(
        model.estimate, model.estimate.design.plan, scorer, folds, Training(model, folds).scores(scorer, folds.tested)
    )


def validated(estimate: Estimate, plan: Plan, scorer: Scorer, folds: Folds, scores: dict[int, Scored]) -> Validated:
    """The folds' scores, put together. `estimate` is fitted to all rows, and `plan` has any candidates too."""
    by_fold = [scores[part] for part in folds.tested]
    total = sum(by_fold, Scored())
    if not total.errors.rows:
        raise _nothing_predicted(estimate, folds)
    notes = [folds.note, *scorer.notes(total, in_folds=True), *_dominant(folds.labels, by_fold, total.errors)]
    if not folds.forward and (calls := _placed_by_rows(plan)):
        notes.append(SharedState(calls))
    if plan.weights and not plan.by_frequency:
        notes.append(Caveat("weighted"))
    if any(name.lag for name in plan.formula.inputs):
        notes.append(Caveat("lags"))
    if plan.errors and plan.time:
        notes.append(Caveat("forecasts"))
    return Validated(scorer, folds, by_fold, total, notes)


def _nothing_predicted(estimate: Estimate, folds: Folds) -> ModelError:
    n, spare = estimate.n, estimate.df_resid
    if folds.split == "rows" and n // folds.parts > spare:
        cause = f"a training set has at most {counted(n - n // folds.parts, 'row')} for {n - spare:,} coefficients"
        other = f", or {option('folds', math.ceil(n / spare))} or more" if spare else ""
    else:
        cause = "each has a level, or a combination of values, that the rows fitted for its fold lack"
        other = {"rows": "", "column": ", or a number of folds in place of the column"}.get(
            folds.split, f", or {option('split', 'rows')}" * (not estimate.errors)
        )
    return ModelError(f"No held-out row can be predicted: {cause}. Use fewer terms{other}.")


def _placed_by_rows(plan: Plan) -> tuple[str, ...]:
    """The calls whose knots or breaks are learnt. What others learn only changes the columns' unit or basis."""
    calls = (call for variable in plan.formula.variables for call in learning_calls(variable.expression))
    return tuple(plan.written(call) for call in calls if transform_of(call).spline or transform_of(call).gives_factor)


def _dominant(labels: Sequence[str], by_fold: Sequence[Scored], total: ErrorSums) -> Iterator[Note]:
    worst = max(range(len(by_fold)), key=lambda fold: by_fold[fold].errors.squares)
    sums = by_fold[worst].errors
    others = sum((one.errors for fold, one in enumerate(by_fold) if fold != worst), ErrorSums())
    if sums.squares > others.squares and sums.rmse > 3 * others.rmse > 0:
        yield OneFoldDominates(labels[worst], sums.squares / total.squares, others.rmse)
