"""A model's factors as clustered errors see them, whether absorbed or terms: their singletons, and their nesting."""

from __future__ import annotations

import math
from collections.abc import Sequence
from dataclasses import dataclass
from functools import partial
from itertools import combinations
from typing import Any

import numpy as np

from betahat.arrays import Indices, Mask
from betahat.design.blocks import Block
from betahat.design.design import Design
from betahat.design.transforms import lone_column
from betahat.estimation.covariance.keyed import KeyedSums
from betahat.estimation.estimate import Estimate
from betahat.estimation.model import FittedBlock, Model
from betahat.estimation.together import Together
from betahat.formula.terms import Term
from betahat.sources.base import Levels


@dataclass(frozen=True, eq=False)
class Factor:
    """The levels of an absorbed term, or the cells of a term's factors."""

    term: Term
    absorbed: int | None
    """Its place among the absorbed factors."""
    places: tuple[int, ...]
    """Otherwise, those of its factors among the design's."""
    shape: tuple[int, ...]

    @property
    def size(self) -> int:
        return math.prod(self.shape)

    @property
    def has_effects(self) -> bool:
        """Whether each level has its own intercept, and not a slope."""
        return self.absorbed is not None or len(self.places) == len(self.term.variables)

    def codes(self, block: Block) -> Indices:
        if self.absorbed is not None:
            return block.levels[self.absorbed]
        return np.asarray(np.ravel_multi_index([block.codes[place] for place in self.places], self.shape))

    def is_within(self, column: str, design: Design) -> bool:
        """Whether its very spelling puts each level within one value of the column."""
        variables = (one for one in self.term.variables if self.absorbed is not None or one in design.plan.factors)
        return any(name and name.key == column for name in (lone_column(one.expression) for one in variables))

    def counts(self, estimate: Estimate) -> Indices | None:
        """The rows at each level, if the fit has counted them."""
        if estimate.absorbed and self.absorbed is not None:
            return estimate.absorbed.counts[self.absorbed]
        return np.array(estimate.sample.counts[self.places[0]]) if len(self.places) == 1 else None


def factors_of(estimate: Estimate) -> list[Factor]:
    design, groups = estimate.design, estimate.absorbed.groups if estimate.absorbed else []
    found = [Factor(term, place, (), (len(groups[place]),)) for place, term in enumerate(design.formula.absorbed)]
    for term in design.formula.terms:
        if places := tuple(place for place, one in enumerate(design.plan.factors) if one in term.variables):
            found.append(Factor(term, None, places, tuple(len(design.levels[place]) for place in places)))
    return found


@dataclass(frozen=True, eq=False)
class SingletonRows:
    """Rows that are alone in a level, or are once other such rows are gone. Each is fitted exactly."""

    rows: int
    levels: Sequence[tuple[Factor, Mask]]
    """The levels that have no other rows."""

    def others(self, block: Block) -> Any:
        """The index of a block's other rows."""
        single = np.logical_or.reduce([gone.take(factor.codes(block)) for factor, gone in self.levels])
        return np.flatnonzero(~single) if single.any() else slice(None)


def find_singletons(model: Model, factors: Sequence[Factor]) -> SingletonRows:
    """Each level keeps the sums of its rows' codes in every factor. Where one row is left, those are its codes."""
    factors = [factor for factor in factors if factor.has_effects]
    counts = [factor.counts(model.estimate) for factor in factors]
    if all(count is not None and not (count == 1).any() for count in counts):
        return SingletonRows(0, ())
    if len(factors) == 1 and counts[0] is not None:
        return SingletonRows(int(np.count_nonzero(counts[0] == 1)), [(factors[0], counts[0] == 1)])
    tables = [np.zeros((factor.size, 1 + len(factors)), np.intp) for factor in factors]
    for table, sums in zip(tables, model.sum_blocks(partial(_code_sums, factors)), strict=True):
        (levels,), totals = sums.total()
        table[np.asarray(levels)] = totals
    removed, touched = 0, [np.arange(factor.size) for factor in factors]
    while len(alone := np.vstack([t[at[t[at, 0] == 1]] for t, at in zip(tables, touched, strict=True)])):
        alone = np.unique(alone, axis=0)
        removed, touched = removed + len(alone), list(alone.T[1:])
        for table, levels in zip(tables, touched, strict=True):
            np.subtract.at(table, levels, alone)
    return SingletonRows(removed, [(factor, table[:, 0] == 0) for factor, table in zip(factors, tables, strict=True)])


def _code_sums(factors: Sequence[Factor], fitted: FittedBlock) -> Together:
    block = fitted.block
    codes = [factor.codes(block) for factor in factors]
    values = np.column_stack([np.ones(len(block)), *codes])
    if block.weights is not None and block.design.plan.by_frequency:
        values *= np.minimum(block.weights, 2)[:, None]
    return Together([KeyedSums.of([levels], values) for levels in codes])


def level_clusters(factor: Factor, cluster: str, block: Block, rows: Any) -> KeyedSums | None:
    """The pairs of level and cluster in some rows of a block; None if a level is in two clusters."""
    codes, keys = factor.codes(block)[rows], block.column(cluster)[rows]
    values, last = keys.codes if isinstance(keys, Levels) else keys, np.empty(factor.size, np.intp)
    last[codes] = places = np.arange(len(codes))
    last = last.take(codes)
    if (values.take(last) != values).any():
        return None
    return KeyedSums.of([codes[last == places], keys[last == places]])


def is_nested(pairs: KeyedSums | None) -> bool:
    """Whether the `level_clusters` of all rows have each level once."""
    return pairs is not None and np.bincount(np.asarray(pairs.total()[0][0])).max(initial=0) <= 1


def counted_parameters(model: Model, factors: Sequence[Factor], nested: Sequence[Factor], single: SingletonRows) -> int:
    """The k of the small-sample factor. Singletons' effects do not count, and all the nested ones count as 1."""
    estimate = model.estimate
    factors, nested = ([factor for factor in some if factor.has_effects] for some in (factors, nested))
    if len(nested) == len(factors) and all(factor.absorbed is not None for factor in factors):
        return estimate.rank
    if len(nested) > 1:
        rank = _rank(model.sum_blocks(partial(_cells, nested, single)).total()[0])
    elif nested and single.levels:
        rank = int(np.count_nonzero(~dict(single.levels)[nested[0]]))
    else:
        rank = nested[0].size if nested else 1
    return estimate.parameters - single.rows - rank + 1


def _cells(factors: Sequence[Factor], single: SingletonRows, fitted: FittedBlock) -> KeyedSums:
    rows = single.others(fitted.block)
    return KeyedSums.of([factor.codes(fitted.block)[rows] for factor in factors])


def _rank(cells: Sequence[Any]) -> int:
    """Of the indicators of some factors, from the combinations of their levels that occur."""
    from betahat.linalg.indicators import Indicators
    from betahat.linalg.tables import cross_table

    codes = [(np.cumsum(np.bincount(levels) > 0) - 1).take(levels) for levels in cells]
    counts = [np.bincount(levels).astype(float) for levels in codes]
    pairs = combinations(range(len(codes)), 2)
    tables = {(f, g): cross_table(codes[f], codes[g], None, (len(counts[f]), len(counts[g]))) for f, g in pairs}
    return Indicators(counts, tables).rank[0]


def own_columns(design: Design, nested: Sequence[Factor]) -> tuple[int, ...]:
    """The columns that give single clusters their own intercepts or slopes: nested terms, and their margins."""
    own = {0} if design.formula.intercept and any(factor.has_effects for factor in nested) else set()
    for whole in (set(factor.term.variables) for factor in nested if factor.absorbed is None):
        for term, columns in design.terms.items():
            if whole.difference(design.plan.factors) <= set(term.variables) <= whole:
                own.update(range(columns.start, columns.stop))
    return tuple(sorted(own))
