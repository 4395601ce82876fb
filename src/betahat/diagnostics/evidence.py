"""What the checks look at, each part gathered once, and the same for a model to which a remedy has been applied."""

from __future__ import annotations

from collections.abc import Callable, Iterator, Mapping, Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any, TypeVar

import numpy as np

from betahat.arrays import Floats
from betahat.design.blocks import Block, Blocks
from betahat.design.plan import make_plan
from betahat.diagnostics.finding import Remedy
from betahat.diagnostics.influence import influence
from betahat.diagnostics.sample import SAMPLE_ROWS, RowSample, Sampler
from betahat.diagnostics.sums import ResidualSums
from betahat.errors import DataError
from betahat.estimation.estimate import Estimate
from betahat.estimation.fitting import least_squares
from betahat.estimation.model import FittedBlock, Model
from betahat.sources.base import Batch, Kind, Source

Result = TypeVar("Result")

_TRIAL_ALPHA = 0.02
"""Laxer than a first alarm's, so that one which was only just raised does not end by chance."""


@dataclass(frozen=True, eq=False)
class Evidence:
    model: Model
    alpha: float
    """The chance of a false alarm that each check is allowed."""
    others: tuple[str, ...] = ()
    """Columns outside the model that the sample should hold."""
    coordinates: tuple[str, str] | None = None
    seed: int = 0
    suspects: frozenset[str] | None = None
    """In a trial of remedies, the only further terms that are still of interest."""

    @property
    def estimate(self) -> Estimate:
        return self.model.estimate

    @cached_property
    def _pass(self) -> tuple[RowSample, ResidualSums]:
        size = SAMPLE_ROWS if self.suspects is None else self.estimate.n
        sampler = Sampler(self.model, self.others, size, self.seed)
        total: list[ResidualSums] = []

        def of_block(fitted: FittedBlock) -> tuple[RowSample, ResidualSums]:
            measures = influence(self.estimate, fitted)
            return sampler.of_block(fitted, measures), ResidualSums.of(self.estimate, fitted, measures, self.alpha)

        def samples() -> Iterator[RowSample]:
            for sample, sums in self.model.map_blocks(of_block, self.others):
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
        """A numeric column over `rows`."""
        return np.asarray(self.rows.batch.columns[key], np.float64)

    @property
    def weights(self) -> Floats:
        name = self.estimate.design.plan.weights
        return np.ones(len(self.rows)) if name is None else self.numbers(name)

    @cached_property
    def response(self) -> Floats:
        """The left-hand side over `rows`."""
        return np.concatenate([block.response for block in self.blocks()])

    @cached_property
    def scaled(self) -> Floats:
        """The standardized residuals over `rows`, with 0 where they are undefined."""
        return np.nan_to_num(self.rows.measures.standardized, posinf=0, neginf=0)

    def blocks(self) -> Iterator[Block]:
        """The design over `rows`."""
        batch = self.rows.batch
        return iter(Blocks(self.estimate.design, Batch(batch.size, dict(batch.columns)), self.estimate.shifts))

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
        """The evidence on the same model, fitted to `rows` alone."""
        return self.after(Remedy(0.0), frozenset())

    def with_worst(self, suspects: frozenset[str]) -> Evidence:
        """As `on_sample`, with the few worst rows too, so that no remedy is credited with mending an unseen row."""
        kept, measures = self.sample.random.copy(), self.sample.measures
        for sizes in (np.abs(measures.studentized), measures.cooks_distance):
            kept[np.argsort(-sizes)[:3]] = True
        kept |= measures.leverage == 1
        return self._refitted(self.sample.take(np.flatnonzero(kept)).batch, Remedy(0.0), suspects)

    def after(self, remedy: Remedy, suspects: frozenset[str]) -> Evidence:
        """The evidence on a model that has the remedy, fitted to `rows` in memory."""
        return self._refitted(self.rows.batch, remedy, suspects)

    def _refitted(self, batch: Batch, remedy: Remedy, suspects: frozenset[str]) -> Evidence:
        plan, source = self.estimate.design.plan, self.model.source
        formula, columns = plan.formula, dict(batch.columns)
        kinds = {**plan.kinds, **{name: source.kind(name) for name in self.others}}

        def added(values: Floats) -> str:
            name = "v" * (1 + max(map(len, (*kinds, *columns))))
            columns[name], kinds[name] = values, "number"
            return name

        assert formula.response is not None
        terms = [term.code for term in formula.terms] + ([remedy.term] if remedy.term else [])
        if remedy.predictor is not None:
            terms.append(added(remedy.predictor))
        response = remedy.response if remedy.values is None else added(remedy.values)
        text = (response or formula.response.code) + formula.rewritten(terms).removeprefix(formula.response.code)
        weights = plan.weights if remedy.weights is None else added(self.weights * remedy.weights)
        held = _Held(Batch(batch.size, columns), kinds)
        estimate, recipe, summary = least_squares(make_plan(text, held, weights, plan.time), held)
        model = Model(estimate, held, last_pass=(recipe, summary))
        return replace(self, model=model, alpha=_TRIAL_ALPHA, suspects=suspects)


class _Held(Source):
    """Rows in memory, with their lags already beside them."""

    def __init__(self, batch: Batch, kinds: Mapping[str, Kind]) -> None:
        self._batch, self._kinds, self.names = batch, kinds, tuple(kinds)

    def kind(self, name: str) -> Kind:
        return self._kinds[name]

    def batches(self, names: Sequence[str]) -> Iterator[Batch]:
        if not self._batch.columns.keys() >= set(names):
            raise DataError("The sample does not hold the rows that a further lag needs.")
        yield Batch(self._batch.size, {name: self._batch.columns[name] for name in names})
