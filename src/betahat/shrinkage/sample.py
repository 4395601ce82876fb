"""The rows, read into a small matrix for each fold: their own if they are few, and else a root of their cross-products.

Either has the design's columns, the response and the constant, weighted, and gives any sum of squares that the rows do.
"""

from __future__ import annotations

import math
from collections import Counter
from collections.abc import Iterator
from contextlib import suppress
from dataclasses import dataclass, replace
from functools import partial
from itertools import compress
from typing import Any, NamedTuple

import numpy as np

from betahat.arrays import Floats, Indices
from betahat.design.blocks import Blocks, by_cause, check_finite, usable_rows, with_excluded
from betahat.design.design import Design
from betahat.design.evaluate import RowError, State
from betahat.design.frequencies import Repeated
from betahat.design.levels import Tally, check_levels, factor_levels
from betahat.design.plan import Plan
from betahat.design.powers import column_monomial
from betahat.errors import DataError, LimitError
from betahat.estimation.exclusion import Excluding
from betahat.estimation.fold_sums import MOST_NUMBERS, cross_products
from betahat.estimation.passes import Passes
from betahat.estimation.planning import with_time
from betahat.estimation.state import learn_state
from betahat.formula.syntax import names_in
from betahat.sources.base import Batch, Source
from betahat.spelling import option
from betahat.validation.folds import FOLD, Folds

_ROWS_NOISE, _PRODUCTS_NOISE = 1e-12, 2e-6
_MOST_DIGITS_LOST = 3
_MOST_HELD, _SMALL_PRODUCTS = 1 << 27, 1 << 22  # numbers
_LEAST_SIZE, _GREATEST_SIZE = 1e-120, 1e120
_LARGEST_SQUARED = 1e140


@dataclass(frozen=True)
class RowFacts:
    """The usable rows' count, ranges and levels."""

    n: int
    dropped: Counter[str]
    lows: Floats
    highs: Floats
    tallies: list[Tally]
    plan: Plan

    @classmethod
    def of(cls, plan: Plan, state: State, batch: Batch) -> RowFacts:
        lows, highs = _ranges([batch.columns[key] for key in plan.numeric])
        clean = set(compress(plan.numeric, ~np.isnan(lows))) - {plan.weights}
        kept, dropped = usable_rows(plan, batch, [key for key in plan.columns if key not in clean])
        rows: Any = slice(None) if kept is None else kept
        if kept is not None:
            lows, highs = _ranges([batch.columns[key][kept] for key in plan.numeric])
        try:
            for key in (*compress(plan.numeric, np.isinf(lows) | np.isinf(highs)), *filter(None, [plan.weights])):
                check_finite(plan, key, np.asarray(batch.columns[key][rows]))
        except RowError as error:
            raise error.at(np.arange(batch.size)[rows][error.row]) from None
        tallies = []
        for factor in plan.factors:
            column = factor_levels(plan, factor, batch, state)
            counts = np.bincount(column.codes[rows].astype(np.intp) + 1, minlength=len(column.labels) + 1)
            tallies.append(Tally.of(factor, column, counts[1:]))
        return cls(batch.size - dropped.total(), dropped, lows, highs, tallies, plan)

    def __add__(self, other: RowFacts) -> RowFacts:
        tallies = list(map(Tally.merged, self.tallies, other.tallies, self.plan.factors))
        ranges = np.minimum(self.lows, other.lows), np.maximum(self.highs, other.highs)
        return RowFacts(self.n + other.n, self.dropped + other.dropped, *ranges, tallies, self.plan)


def _ranges(columns: list[Any]) -> Floats:
    """NaN for a column that lacks a value. Short columns are taken many at a time."""
    result = np.empty((2, len(columns)))
    step = 1 + (1 << 16) // (len(columns[0]) + 1) if columns else 1
    for start in range(0, len(columns), step):
        some = np.array(columns[start : start + step], float) if step > 1 else np.asarray(columns[start], float)[None]
        result[:, start : start + step] = some.min(axis=1, initial=np.inf), some.max(axis=1, initial=-np.inf)
    return result


class Split(NamedTuple):
    """A matrix whose first rows stand for the training set, and whose others for the rows that are held out."""

    matrix: Floats
    training: int


@dataclass(frozen=True, eq=False)
class FoldedRows:
    design: Design
    source: Source
    survey: RowFacts
    folds: Folds | None
    values: Floats
    """The rows, or each part's cross-products."""
    parts: Indices | None
    """Each row's part; None with cross-products."""
    shifts: Floats
    """What was taken off each column."""

    @classmethod
    def read(cls, plan: Plan, source: Source, folds: Any, seed: Any, split: Any) -> FoldedRows:
        """The last three are as the user gave them."""
        source, clock = with_time(plan, source)
        if plan.excluded:
            source = Excluding(source, plan.columns[0], plan.excluded)
        if plan.weights and plan.by_frequency:
            source = Repeated(source, plan.weights)
        passes = Passes(source, plan.columns)
        state = learn_state(plan, passes)
        survey = _checked(passes.over(partial(RowFacts.of, plan, state)), source)
        levels = tuple(map(Tally.levels, survey.tallies, plan.factors))
        for factor, labels in zip(plan.factors, levels, strict=True):
            check_levels(plan, factor, labels)
        design, complete = Design(plan, levels, state, clock), not survey.dropped
        if folds is None:
            dealer = Folds(plan, "rows", ("all",), 0, complete=complete)
        else:
            dealer = replace(Folds.of(plan, source, folds, seed, split, survey.n), complete=complete)
        dealt = dealer.dealt(source)
        if _holds_rows(design, survey, dealer.parts):
            values, parts, shifts = _rows(design, dealt, survey.n)
        else:
            (values, shifts, _), parts = cross_products(design, dealt, FOLD, dealer.parts), None
        largest = max(values.max(), -values.min()) ** (0.5 if parts is None else 1)
        if not (largest < _LARGEST_SQUARED and np.abs(shifts).max() < _LARGEST_SQUARED):
            raise DataError("The squares of some of the model's columns are too large for a float64. Rescale them.")
        return cls(design, source, survey, None if folds is None else dealer, values, parts, shifts)

    @property
    def noise(self) -> float:
        """The share of a column that rounding may have put into it."""
        return _PRODUCTS_NOISE if self.parts is None else _ROWS_NOISE

    def whole(self) -> Split:
        matrix = _root(self.values.sum(axis=0)) if self.parts is None else self.values.copy()
        return Split(matrix, len(matrix))

    def splits(self) -> Iterator[Split]:
        """One for each fold, in matrices of their own."""
        if not (folds := self.folds):
            return
        if self.parts is None:
            for part, training in zip(folds.tested, folds.training(list(self.values)), strict=True):
                yield Split(np.vstack([_root(training), _root(self.values[part])]), len(training))
            return
        for part in folds.tested:
            rows = np.flatnonzero(folds.trains(part, self.parts))
            yield Split(self.values[np.append(rows, np.flatnonzero(self.parts == part))], len(rows))


def _checked(survey: RowFacts | None, source: Source) -> RowFacts:
    if survey is None or not (survey.n or survey.dropped):
        raise DataError(f"There are no rows in {source.label}.")
    plan = survey.plan
    if plan.excluded:
        survey = replace(survey, dropped=with_excluded(plan, survey.dropped))
    if not survey.n:
        raise DataError(f"No row of {source.label} can be used (dropped: {by_cause(survey.dropped)}).")
    source.check_ranges(plan.numeric, survey.lows, survey.highs)
    sizes = np.maximum(np.abs(survey.lows), np.abs(survey.highs))
    for key in compress(plan.numeric, (sizes > _GREATEST_SIZE) | ((sizes > 0) & (sizes < _LEAST_SIZE))):
        raise DataError(f"The values of {key!r} are too large or too small to be squared in a float64. Rescale them.")
    return survey


def _holds_rows(design: Design, survey: RowFacts, parts: int) -> bool:
    """Whether to hold the rows: if they are smaller than cross-products, or those are too large or too rough."""
    n, size = survey.n, len(design.names) + 2
    far, too_large = _far_column(design, survey), parts * size**2 > MOST_NUMBERS
    if n * size <= _MOST_HELD:
        return bool(far) or too_large or n <= size or (n <= parts * size and parts * size**2 > _SMALL_PRODUCTS)
    if far:
        raise LimitError(
            f"{far} varies too little beside its size to be summed over {n:,} rows. Take a round number near their "
            "middle off its columns, or wrap each in center()."
        )
    if too_large:
        most = MOST_NUMBERS // size**2
        fewer = f", or {option('folds', most)}"
        raise LimitError(
            f"{n:,} rows of {size - 2:,} columns are too large for {parts:,} folds. Use fewer terms, or at most "
            f"{_MOST_HELD // size:,} rows{fewer * (most > 1)}."
        )
    return False


def _far_column(design: Design, survey: RowFacts) -> str | None:
    """A column whose variation cross-products would lose. They centre only a plain column, and only on an intercept."""
    ranges = zip(design.plan.numeric, survey.lows.tolist(), survey.highs.tolist(), strict=True)
    lost = {key: math.log10(max(high, -low) / (high - low)) for key, low, high in ranges if high > low}
    for term, span in design.terms.items():
        if design.formula.intercept and len(term.variables) == span.stop - span.start == 1:
            continue
        for column in design.layout.columns[span]:
            powers = column_monomial(column.product).powers.items()
            digits = (abs(power) * lost.get(x.key, 0) for atom, power in powers for x in names_in(atom.expression))
            if sum(digits) > _MOST_DIGITS_LOST:
                return term.name
    return None


def _rows(design: Design, dealt: Source, n: int) -> tuple[Floats, Indices, Floats]:
    k = len(design.names)
    matrix, parts, weights = np.ones((n, k + 2)), np.zeros(n, np.intp), np.ones(n)
    start = done = 0
    for batch in dealt.batches(design.plan.columns):
        try:
            for block in filter(len, Blocks(design, batch, np.zeros(len(design.layout.shifted)))):
                rows, done = slice(done, done + len(block)), done + len(block)
                matrix[rows, :k], matrix[rows, k] = block.matrix(), block.response - block.offset
                parts[rows], weights[rows] = (
                    block.take(batch.columns[FOLD]),
                    1.0 if block.weights is None else block.weights,
                )
        except RowError as error:
            raise error.at(start + error.row) from None
        start += batch.size
    shifts = matrix[0] * design.formula.intercept  # to take off a row is exact for values far from 0
    shifts[[0, -1]] = 0.0
    matrix -= shifts
    if design.plan.weights:
        matrix *= np.sqrt(weights)[:, None]
    return matrix, parts, shifts


def _root(gram: Floats) -> Floats:
    """A square R with R'R = gram."""
    norms = np.sqrt(np.maximum(gram.diagonal(), 0))
    units = np.where(norms > 0, norms, 1.0)
    scaled = gram / units / units[:, None]
    for ridge in (1e-15, 1e-14, 1e-13):  # for columns that others span; it is about what rounding does anyway
        with suppress(np.linalg.LinAlgError):
            root: Floats = np.linalg.cholesky(scaled + ridge * np.eye(len(gram))).T * norms
            return root
    values, vectors = np.linalg.eigh(scaled)
    return np.asarray((vectors * np.sqrt(np.maximum(values, 0))).T * norms)
