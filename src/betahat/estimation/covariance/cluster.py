"""Covariances from scores summed by group: Liang and Zeger's, in one way or several, and Driscoll and Kraay's."""

from __future__ import annotations

import operator
from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property, partial, reduce
from itertools import combinations
from typing import Any

import numpy as np

from betahat.arrays import Floats
from betahat.design.blocks import Block
from betahat.design.groups import Groups
from betahat.design.sparse import sparse_rows
from betahat.errors import ModelError
from betahat.estimation.coordinates import WELL_CONDITIONED
from betahat.estimation.covariance.factors import (
    Factor,
    SingletonRows,
    counted_parameters,
    factors_of,
    find_singletons,
    is_nested,
    level_clusters,
    own_columns,
)
from betahat.estimation.covariance.keyed import KeyedSums
from betahat.estimation.covariance.sandwich import Clusters, Robust, meat_root, score_scales
from betahat.estimation.estimate import Estimate
from betahat.estimation.hat import pieces, whitened
from betahat.estimation.model import FittedBlock, Model
from betahat.estimation.subsets import extra_sum_of_squares
from betahat.estimation.together import Together
from betahat.linalg.doubled import Doubled, rounded
from betahat.linalg.sliced import matmul
from betahat.sources.base import Column
from betahat.spelling import option


@dataclass(frozen=True, eq=False)
class ClusterScores:
    """The scores summed within each combination of the clusters, and which of the model's factors are nested."""

    model: Model
    keys: Sequence[Column]
    sums: Any
    """Whitened; or if the model has a large factor, those of the working columns in a sparse matrix."""
    factors: Sequence[Factor]
    nested: Sequence[Factor]
    singletons: SingletonRows

    @classmethod
    def of(cls, model: Model, ways: Sequence[str]) -> ClusterScores:
        estimate, factors = model.estimate, factors_of(model.estimate)
        singletons = find_singletons(model, factors)
        # A slope for each level of one way is still estimated across the clusters of another.
        pairs = [(factor, way) for factor in factors for way in ways if factor.has_effects or len(ways) == 1]
        nested = {factor for factor, way in pairs if factor.is_within(way, estimate.design)}
        pairs = [pair for pair in pairs if pair[0] not in nested]
        scores, *found = model.sum_blocks(partial(_block_sums, estimate, ways, pairs, singletons))
        nested |= {factor for (factor, _), met in zip(pairs, found, strict=True) if is_nested(met)}
        keys, sums = scores.total()
        result = cls(model, keys, sums, factors, [factor for factor in factors if factor in nested], singletons)
        for way, count in zip(ways, result.counts, strict=True):
            if count < 2:
                which = "that are not alone in a level of a factor" if singletons.rows else "used"
                role = "cluster" if estimate.design.plan.clusters else "time"
                values = "only one value" if count else "no value"
                raise ModelError(f"The {role} column {way!r} has {values} in the rows {which}. It needs many.")
        return result

    @cached_property
    def counts(self) -> tuple[int, ...]:
        return tuple(len(key if len(self.keys) == 1 else Groups.of([key])[0]) for key in self.keys)

    @cached_property
    def own(self) -> tuple[int, ...]:
        return own_columns(self.model.estimate.design, self.nested)

    def correction(self, corrected: bool = True) -> float:
        """G/(G - 1) for the way with fewest clusters, and if `corrected` times (n - 1)/(n - k)."""
        fewest, n = min(self.counts), self.model.estimate.n - self.singletons.rows
        nested = self.nested if self.model.estimate.design.plan.clusters else ()  # periods' effects count, as in fixest
        k = counted_parameters(self.model, self.factors, nested, self.singletons) if corrected else 1
        return fewest / (fewest - 1) * (n - 1) / max(n - k, 1)

    def robust(self, name: str, middle: Floats, repaired: bool = False) -> Robust:
        clusters = Clusters(self.counts, self.own, self.singletons.rows, repaired)
        return Robust(name, middle, min(self.counts) - 1, clusters=clusters)


def beyond(estimate: Estimate, columns: Sequence[int]) -> Floats:
    """Orthonormal rows that span the whitened combinations which put no weight on these columns."""
    return extra_sum_of_squares(estimate, slice(None), list(columns)).directions


def clustered(model: Model, corrected: bool) -> Robust:
    """Σ s s' over the clusters' summed scores s. Several ways add by inclusion and exclusion (Cameron and others)."""
    estimate, ways = model.estimate, model.estimate.design.plan.clusters
    scores = ClusterScores.of(model, ways)
    meat = _meat(estimate, scores.sums) * (-1) ** (len(ways) + 1)
    for size in range(1, len(ways)):
        for keys in combinations(scores.keys, size):
            meat += _meat(estimate, KeyedSums.of(keys, scores.sums).total()[1]) * (-1) ** (size + 1)
    name, meat = "clustered" if corrected else "clustered HC0", meat * scores.correction(corrected)
    if len(ways) > 1:
        return scores.robust(name, *_repaired_root(estimate, meat, scores.own))
    if not scores.own:
        return scores.robust(name, meat_root(meat))
    basis = beyond(estimate, scores.own)
    return scores.robust(name, basis.T @ meat_root(basis @ meat @ basis.T))


def _repaired_root(estimate: Estimate, meat: Floats, own: Sequence[int]) -> tuple[Floats, bool]:
    """The root of a meat whose negative eigenvalues are taken as 0, and whether the slopes' part had any.

    The slopes come first, as in Cholesky's method, so that dummies change them no more than absorbed factors would.
    """
    dummies = [j for j, column in enumerate(estimate.design.layout.columns) if not column.product]
    slopes = beyond(estimate, [*own, *dummies])
    others = extra_sum_of_squares(estimate, dummies, list(own)).directions
    values, vectors = np.linalg.eigh(slopes @ meat @ slopes.T)
    positive = values > 1e-13 * np.abs(values).max(initial=0)
    roots, turned = np.sqrt(values[positive]), slopes.T @ vectors[:, positive]
    across = others @ meat @ turned / roots
    left, axes = np.linalg.eigh(others @ meat @ others.T - across @ across.T)
    root = np.hstack([turned * roots + others.T @ across, others.T @ axes * np.sqrt(np.maximum(left, 0))])
    negative = np.append(values, [] if estimate.absorbed and len(dummies) == 1 else left)
    return root, bool((negative < -1e-10 * np.abs(meat).max(initial=0)).any())


def driscoll_kraay(model: Model, chosen: int | None) -> Robust:
    """Newey and West's meat (see hac.py) of the scores summed within each of the T periods; by default L is T^(1/4)."""
    from scipy.sparse import diags_array

    estimate, time = model.estimate, model.estimate.design.plan.time
    if time is None:
        raise ModelError(
            f"{option('cov', 'DK')} adds up the rows of each period. Name the periods with {option('time')}."
        )
    scores = ClusterScores.of(model, [time])
    (periods,) = scores.counts
    lag = int(periods**0.25) if chosen is None else chosen
    if lag >= periods:
        asked = option("cov", f"DK({lag})")
        raise ModelError(f"The lag in {asked} must be less than the number of periods, {periods:,}.")
    windows = diags_array([1.0] * (lag + 1), offsets=range(-lag, 1), shape=(periods + lag, periods), format="csr")
    meat = _meat(estimate, windows @ scores.sums) / (lag + 1)
    return scores.robust(f"DK({lag})", meat_root(meat * scores.correction()))


def _block_sums(
    estimate: Estimate,
    ways: Sequence[str],
    pairs: Sequence[tuple[Factor, str]],
    singletons: SingletonRows,
    fitted: FittedBlock,
) -> Together:
    block, scales, used = fitted.block, score_scales(fitted), singletons.others(fitted.block)
    keys = [block.column(way) for way in ways]

    def summed(rows: Any) -> KeyedSums:
        scores = whitened(estimate, block, rows)
        scores *= scales[rows, None]
        return KeyedSums.of([key[rows] for key in keys], scores)

    if estimate.rank > max(32, 2 * len(estimate.design.layout.structure.columns)):  # mostly large factors' levels
        total = KeyedSums.of([key[used] for key in keys], _sparse_scores(estimate, block, scales)[used])
    else:
        runs = pieces(estimate, len(block))
        total = reduce(operator.add, (summed(run if isinstance(used, slice) else used[run]) for run in runs))
    return Together([total, *(level_clusters(factor, way, block, used) for factor, way in pairs)])


def _sparse_scores(estimate: Estimate, block: Block, scales: Floats) -> Any:
    """The scores of the working columns, which unlike whitened ones are zero at all of a factor's other levels.

    Where float64 would not do, a second set of columns has what is left once each score is rounded to a grid on which
    sums are exact. By Cauchy and Schwarz, no sum of a column's scores passes its norm times the residuals'.
    """
    rows, columns, present = block.entries()
    k, working = len(estimate.design.names), estimate._coordinates
    scales = scales[:, None] * present
    if working.extended:
        exact = Doubled(block.numbers, block.low)[rows].T * scales
        step = np.ldexp(1.0, np.frexp(working.norms * estimate.sse**0.5)[1] - 50).take(columns)
        on_grid = np.rint(exact.high / step) * step
        scores, columns = np.hstack([on_grid, (exact - on_grid).high]), np.hstack([columns, columns + k])
    else:
        scores = block.numbers[rows].T * scales
    return sparse_rows(scores, columns, k * (1 + working.extended))


def _meat(estimate: Estimate, sums: Any) -> Floats:
    """Σ s s' over the rows of summed scores, once they are whitened."""
    if isinstance(sums, np.ndarray):
        return sums.T @ sums
    working, k = estimate._coordinates, len(estimate.design.names)
    if working.condition < WELL_CONDITIONED and sums.nnz < 0.05 * k * sums.shape[0]:
        meat: Floats = working.root.T @ (sums.T @ sums).toarray() @ working.root
        return meat
    meat = np.zeros((estimate.rank, estimate.rank))
    for rows in pieces(estimate, sums.shape[0]):
        piece = sums[rows].toarray()
        scores = rounded(matmul(Doubled(piece[:, :k]) + piece[:, k:] if working.extended else piece, working.whitener))
        meat += scores.T @ scores
    return meat
