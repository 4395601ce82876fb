"""What the checks look at, each part gathered once, and the same for a model to which a remedy has been applied."""

from __future__ import annotations

from collections.abc import Callable, Iterator, Mapping, Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any, TypeVar

import numpy as np

from betahat.arrays import Floats, Indices
from betahat.design.blocks import Block
from betahat.design.design import Design
from betahat.design.evaluate import Evaluator
from betahat.design.plan import Plan, make_plan
from betahat.diagnostics.influence import influence_for_checks
from betahat.diagnostics.notes import Move, Row
from betahat.diagnostics.remedy import Remedy
from betahat.diagnostics.residual_sums import ResidualSums
from betahat.diagnostics.sample import SAMPLE_ROWS, RowSample, RowSampler
from betahat.errors import DataError
from betahat.estimation.autoregressive.rows import innovations_model
from betahat.estimation.covariance import with_covariance
from betahat.estimation.estimate import Estimate
from betahat.estimation.exclusion import row_labels
from betahat.estimation.fitting import least_squares
from betahat.estimation.hat import whitened
from betahat.estimation.model import FittedBlock, Model
from betahat.estimation.refitting import covariance_option
from betahat.formula.terms import Formula, Variable
from betahat.inference.distributions import ratio, t_p_value
from betahat.linalg.indicators import LevelSums
from betahat.sources.base import Batch, Kind, Levels, Source

Result = TypeVar("Result")


@dataclass(frozen=True, eq=False)
class Evidence:
    model: Model
    alpha: float
    """The chance of a false alarm that a check is allowed."""
    others: tuple[str, ...] = ()
    """Columns outside the model that the sample should hold."""
    coordinates: tuple[str, str] | None = None
    seed: int = 0
    original: Evidence | None = None
    """In a trial of remedies, the evidence on the user's own model."""
    remedy: Remedy = Remedy()  # noqa: RUF009 (it is frozen)
    """In a trial, all that has been changed since then."""
    row_numbers: Indices | None = None
    """In a trial on rows held in memory, their numbers in the source."""

    @cached_property
    def _checked(self) -> Model:
        """The model, or with autoregressive errors the regression whose residuals are their innovations."""
        return innovations_model(self.model)

    @property
    def estimate(self) -> Estimate:
        return self._checked.estimate

    @property
    def design(self) -> Design:
        return self.estimate.design

    @property
    def plan(self) -> Plan:
        return self.design.plan

    @property
    def formula(self) -> Formula:
        return self.design.formula

    @property
    def left_side(self) -> Variable:
        assert self.formula.response is not None
        return self.formula.response

    @property
    def covariance(self) -> str | None:
        """The name of the fit's robust covariance, if it has one."""
        return self.estimate.robust.name if self.estimate.robust else None

    @property
    def _extra(self) -> tuple[str, ...]:
        return tuple(dict.fromkeys((*self.others, *(self.coordinates or ()))))

    @cached_property
    def _pass(self) -> tuple[RowSample, ResidualSums]:
        size = SAMPLE_ROWS if self.row_numbers is None else self.estimate.n
        sampler = RowSampler(self._checked, self._extra, size, self.seed)
        total: list[ResidualSums] = []

        def of_block(fitted: FittedBlock) -> tuple[RowSample, ResidualSums]:
            measures = influence_for_checks(self.estimate, fitted)
            if self.row_numbers is not None:
                measures = measures._replace(row=self.row_numbers[measures.row - 1])
            return sampler.of_block(fitted, measures), ResidualSums.of(self.estimate, fitted, measures, self.alpha)

        def samples() -> Iterator[RowSample]:
            for sample, sums in self._checked.map_blocks(of_block, self._extra):
                total[:] = [total[0] + sums if total else sums]
                yield sample

        return sampler.merged(samples()), total[0]

    @property
    def sample(self) -> RowSample:
        """The random rows and the extreme ones."""
        return self._pass[0]

    @property
    def sums(self) -> ResidualSums:
        """Exact, over all rows."""
        return self._pass[1]

    @cached_property
    def rows(self) -> RowSample:
        """The random rows alone: all rows, unless there are very many."""
        return self.sample if self.sample.random.all() else self.sample.take(np.flatnonzero(self.sample.random))

    @property
    def complete(self) -> bool:
        return len(self.rows) == self.estimate.n

    def numbers(self, key: str) -> Floats:
        """A column over `rows`: a factor's as its codes, with NaN for missing."""
        column = self.rows.batch.columns[key]
        if isinstance(column, Levels):
            return np.where(column.codes < 0, np.nan, column.codes)
        return np.asarray(column, np.float64)

    def values(self, variable: Variable) -> list[Floats]:
        """The columns of a numeric variable over `rows`."""
        evaluator = Evaluator(self.rows.batch.columns.__getitem__, "", self.design.state)
        return evaluator.values(variable.expression)

    @property
    def weights(self) -> Floats:
        name = self.plan.weights
        return np.ones(len(self.rows)) if name is None else self.numbers(name)

    @cached_property
    def response(self) -> Floats:
        """The left-hand side over `rows`."""
        return self.values(self.left_side)[0]

    @cached_property
    def binary(self) -> bool:
        """Whether the response has only two values."""
        return len(np.unique(self.response)) <= 2

    @cached_property
    def standardized(self) -> Floats:
        """The standardized residuals over `rows`, with 0 where they are undefined."""
        return np.nan_to_num(self.rows.measures.standardized, posinf=0, neginf=0)

    def blocks(self, rows: RowSample | None = None) -> Iterator[Block]:
        """The design over these rows, by default `rows`."""
        batch = (self.rows if rows is None else rows).batch
        return iter(self.estimate.blocks(Batch(batch.size, dict(batch.columns))))

    def orthonormal(self, rows: RowSample) -> Floats:
        """These rows of Q, where the weighted design is QR."""
        parts = []
        for block in self.blocks(rows):
            q = whitened(self.estimate, block)
            parts.append(q if block.weights is None else q * np.sqrt(block.weights)[:, None])
        return np.vstack(parts)

    def levels(self, rows: RowSample) -> list[Indices]:
        """These rows' levels of each absorbed factor."""
        return self.estimate.absorbed.codes(rows.batch) if self.estimate.absorbed else []

    def absorbed_part(self, columns: Floats) -> Floats:
        """What absorbed factors explain, beyond the constant, of the cross-products of weighted whole columns."""
        if not (absorbed := self.estimate.absorbed):
            return np.zeros((len(columns), len(columns)))
        roots = np.sqrt(self.weights)
        centred = (columns - np.outer(columns @ roots / (roots @ roots), roots)) * roots
        sums: Any = [
            np.transpose([np.bincount(codes, column) for column in centred]) for codes in self.levels(self.rows)
        ]
        return absorbed.indicators.explained(LevelSums(sums, np.square(columns).sum(axis=1)))

    def once(self, function: Callable[[Evidence], Result]) -> Result:
        """`function(self)`, computed only for the first of the checks that share it."""
        if function not in self._shared:
            self._shared[function] = function(self)
        result: Result = self._shared[function]
        return result

    @cached_property
    def _shared(self) -> dict[object, Any]:
        return {}

    @cached_property
    def on_sample(self) -> Evidence:
        """The evidence on the same formula, fitted by least squares to `rows` alone."""
        return self if self.complete and not self.estimate.errors else self._in_memory(self.rows, Remedy())

    @cached_property
    def with_extremes(self) -> Evidence:
        """As `on_sample`, with the few worst rows too, so that no remedy is credited with mending an unseen row."""
        if self.complete or self.estimate.errors:
            return self
        kept, measures = self.sample.random.copy(), self.sample.measures
        if self.estimate.n > 10 * SAMPLE_ROWS > 2000 * self.estimate.rank and not self.estimate.absorbed:
            kept[np.arange(len(kept)) % 3 > 0] = False  # or the trials would take longer than all else
        for values in (np.abs(measures.studentized), measures.cooks_distance):
            kept[np.argsort(-values)[:3]] = True
        return self._in_memory(self.sample.take(np.flatnonzero(kept)), Remedy())

    def after(self, remedy: Remedy, weights: Floats | None = None) -> Evidence:
        """The evidence on `rows` once a remedy is applied, and their weights are multiplied by `weights`."""
        key = remedy, weights is None
        if key not in self._shared:
            in_order = self.estimate.errors or remedy.errors  # which a sample would break
            self._shared[key] = self._refitted(remedy) if in_order else self._in_memory(self.rows, remedy, weights)
        trial: Evidence = self._shared[key]
        return trial

    def whole_fit(self, remedy: Remedy) -> Model:
        """The model with a remedy applied, on all its rows."""
        return self.after(remedy).model if self.complete else remedy.applied(self.model)

    def _refitted(self, remedy: Remedy) -> Evidence:
        """A trial that reads the source again."""
        original, whole = self.original or self, self.remedy.then(remedy)
        errors = self.estimate.errors
        kept = errors and not (remedy.cov or remedy.cluster or remedy.errors)  # a search for the order would be slow
        model = (replace(whole, errors=errors.name) if errors and kept else whole).applied(original.model)
        return replace(self, model=model, original=original, remedy=whole, row_numbers=None)

    def _in_memory(self, rows: RowSample, remedy: Remedy, factors: Floats | None = None) -> Evidence:
        """A trial on these rows alone, with their weights multiplied by `factors`."""
        plan, original = self.model.estimate.design.plan, self.original or self
        if remedy.exclude:
            rows = rows.take(np.flatnonzero(~np.isin(rows.measures.row, remedy.exclude)))
        columns, weights = dict(rows.batch.columns), plan.weights
        kinds = {**{name: original.model.source.kind(name) for name in self._extra}, **plan.kinds}
        if factors is not None:
            weights = "w" * (1 + max(map(len, (*kinds, *columns))))  # a name that no column has
            columns[weights], kinds[weights] = self.weights * factors, "number"
        held, whole = _RowsInMemory(Batch(len(rows), columns), kinds), self.remedy.then(remedy)
        text = remedy.spelt_out(self.model)  # a dot would reach the further columns of the sample
        also = tuple(dict.fromkeys((*plan.formula.inputs, *plan.also)))
        # Rows with a frequency are held as often as they occur.
        changes: dict[str, Any] = {
            "weights": weights,
            "weighting": "precision" if plan.by_frequency else plan.weighting,
            "errors": None,
            "cluster": remedy.cluster or plan.roles["cluster"],
        }
        trial = make_plan(text, held, also=also, **plan.roles | changes)
        if not columns.keys() >= set(trial.columns):
            if not original.complete:
                raise BeyondSampleError
            return self._refitted(remedy)
        estimate, recipe, summary = least_squares(trial, held)
        cov = remedy.cov or (None if remedy.cluster else covariance_option(self.model)) or "classical"
        last_pass = None if estimate.absorbed else (recipe, summary)
        model = with_covariance(Model(estimate, held, last_pass=last_pass), cov)
        return replace(self, model=model, original=original, remedy=whole, row_numbers=rows.measures.row)

    def labelled(self, rows: Sequence[int]) -> tuple[Row, ...]:
        labels = row_labels((self.original or self).model, rows)
        return tuple(map(Row, rows, labels or [""] * len(rows)))


class BeyondSampleError(DataError):
    """A sample lacks the rows that a further lag needs, so a remedy cannot be tried, though it may well be sound."""


def moves(before: Estimate, after: Estimate, lost: bool = True) -> tuple[Move, ...]:
    """The coefficient that differs most between two fits, and the next if that too moves by a standard error.

    Without `lost`, those that the second fit cannot estimate are passed over.
    """
    place = {name: j for j, name in enumerate(after.design.names)}
    p_values = [t_p_value(ratio(fit.coef, fit.std_errors), fit.coef_df) for fit in (before, after)]
    errors = np.where(before.std_errors > 0, before.std_errors, np.linalg.norm(before.inverse_factor, axis=1))
    found = []
    for j in before.kept[int(before.design.formula.intercept and bool(before.rank > 1 or before.absorbed)) :]:
        name, old = before.design.names[j], float(before.coef[j])
        new, p = (after.coef[place[name]], p_values[1][place[name]]) if name in place else (np.nan, np.nan)
        distance = float(np.nan_to_num(abs(new - old) / errors[j], nan=np.inf))
        if not np.isnan(old) and (lost or not np.isnan(new)):
            found.append(Move(name, old, float(new), distance, float(p_values[0][j]), float(p)))
    found.sort(key=lambda move: -move.distance)
    return (*found[:1], *(move for move in found[1:2] if move.distance >= 1))


class _RowsInMemory(Source):
    """Rows in memory, with their lags already beside them."""

    def __init__(self, batch: Batch, kinds: Mapping[str, Kind]) -> None:
        self._batch, self._kinds, self.names = batch, kinds, tuple(kinds)

    def kind(self, name: str) -> Kind:
        return self._kinds[name]

    def batches(self, names: Sequence[str]) -> Iterator[Batch]:
        if not self._batch.columns.keys() >= set(names):
            raise BeyondSampleError
        yield Batch(self._batch.size, {name: self._batch.columns[name] for name in names})
