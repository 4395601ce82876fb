"""Bell and McCaffrey's bias-reduced cluster-robust covariance, CR2.

A cluster's residuals e are replaced by (I - ZZ')^(-1/2) e, for its weighted rows Z of an orthonormal design. Since
Z' f(ZZ') = f(Z'Z) Z', each cluster needs only Z'Z and Z'e, however many rows it has. Effects that are nested in the
clusters drop out (Pustejovsky and Tipton, 2018); other absorbed effects are written out as columns.
"""

from __future__ import annotations

import operator
from dataclasses import dataclass, replace
from functools import partial, reduce
from itertools import combinations
from typing import Any

import numpy as np

from betahat.arrays import Floats
from betahat.design.blocks import Block
from betahat.design.groups import Groups
from betahat.design.sparse import indicators
from betahat.errors import LimitError
from betahat.estimation.covariance.cluster import ClusterScores, beyond
from betahat.estimation.covariance.keyed import KeyedSums
from betahat.estimation.covariance.sandwich import Robust, meat_root
from betahat.estimation.covariance.satterthwaite import Satterthwaite
from betahat.estimation.estimate import Estimate
from betahat.estimation.hat import project, weighted
from betahat.estimation.model import FittedBlock, Model
from betahat.spelling import option

_MOST_NUMBERS = 50_000_000
_PIECE_NUMBERS = 1 << 22
_NEAR_ONE = 1e-10


def bias_reduced(model: Model) -> Robust:
    estimate, (way,) = model.estimate, model.estimate.design.plan.clusters
    scores = ClusterScores.of(model, [way])
    absorbed = [factor for factor in scores.factors if factor.absorbed is not None]
    nested = [place for place, factor in enumerate(absorbed) if factor in scores.nested]
    crossed = [place for place in range(len(absorbed)) if place not in nested]
    # Sweeping out a crossed factor spreads a term's dummies over all clusters, so those then cannot drop out.
    basis = beyond(estimate, ([0] if nested else []) if crossed else scores.own)
    k, levels = len(basis), sum(absorbed[place].size for place in crossed)
    (clusters,), width = scores.counts, k + levels
    if max(clusters * width**2, levels * sum(absorbed[place].size for place in nested)) > _MOST_NUMBERS:
        raise LimitError(
            f"CR2 needs a square table, for each of the {clusters:,} clusters, of the {width:,} columns and levels "
            f"that cross them, and that passes the limit of {_MOST_NUMBERS:,} numbers. Leave {option('cov')} out."
        )
    dummies = _Dummies.of(estimate, nested, crossed) if crossed else None
    sums = model.sum_blocks(partial(_cluster_products, estimate, way, basis, dummies)).total()[1]
    products = sums.reshape(-1, width + 1, width + 1)
    grams, totals = products[:, :-1, :-1], products[:, :-1, -1:]
    if dummies:
        whitener = _whitener(grams.sum(axis=0), k, dummies.weights)
        grams, totals = whitener.T @ grams @ whitener, whitener.T @ totals
    values, vectors = np.linalg.eigh(grams)
    regular = values < 1 - _NEAR_ONE  # the pseudo-inverse leaves out what a cluster fits exactly
    stretches = regular / np.sqrt(np.where(regular, 1 - values, 1.0))
    leading = vectors[:, :k]
    adjusted = ((leading * stretches[:, None]) @ (vectors.mT @ totals))[:, :, 0]
    within = (leading * (values * regular)[:, None]) @ leading.mT
    across = (vectors * (values * stretches)[:, None]) @ leading.mT
    robust = scores.robust("CR2", basis.T @ meat_root(adjusted.T @ adjusted))
    return replace(robust, satterthwaite=Satterthwaite.of(basis, within, across))


@dataclass(frozen=True, eq=False)
class _Dummies:
    """The indicators of the `crossed` absorbed factors, less their fit on the `nested` ones or else on the constant."""

    crossed: dict[int, int]
    """Each factor's first column."""
    nested: dict[int, Floats]
    """Each factor's effects on the indicators."""
    weights: Floats

    @classmethod
    def of(cls, estimate: Estimate, nested: list[int], crossed: list[int]) -> _Dummies:
        from scipy.sparse import csr_array

        from betahat.linalg.indicators import Indicators, LevelSums

        assert estimate.absorbed is not None
        whole, effects = estimate.absorbed.indicators, []
        weights = [whole.weights[factor] for factor in crossed]
        if nested:
            tables = {(i, j): whole.table(nested[i], nested[j]) for i, j in combinations(range(len(nested)), 2)}
            sums = [np.hstack([csr_array(whole.table(f, g)).toarray() for g in crossed]) for f in nested]
            part = Indicators([whole.weights[factor] for factor in nested], tables)
            effects = part.effects(LevelSums(sums, np.concatenate(weights)))
        starts = np.cumsum([0, *map(len, weights)]).tolist()
        return cls(
            dict(zip(crossed, starts, strict=False)), dict(zip(nested, effects, strict=True)), np.hstack(weights)
        )

    def rows(self, block: Block, rows: slice, total_weight: float) -> Floats:
        levels = [codes[rows] for codes in block.levels]
        result = np.zeros((len(levels[0]), len(self.weights)))
        for factor, start in self.crossed.items():
            result[np.arange(len(result)), start + levels[factor]] = 1.0
        fit: Any = sum(effects.take(levels[factor], 0) for factor, effects in self.nested.items())
        result -= fit if self.nested else self.weights / total_weight
        return result


def _whitener(gram: Floats, k: int, weights: Floats) -> Floats:
    """Keeps the first k columns, which are orthonormal and orthogonal to the dummies, and makes those so too."""
    scale = 1 / np.sqrt(weights)
    values, vectors = np.linalg.eigh(gram[k:, k:] * scale * scale[:, None])
    kept = values > _NEAR_ONE
    whitener = np.eye(len(gram), k + int(kept.sum()))
    whitener[k:, k:] = scale[:, None] * vectors[:, kept] / np.sqrt(values[kept])
    return whitener


def _cluster_products(
    estimate: Estimate, way: str, basis: Floats, dummies: _Dummies | None, fitted: FittedBlock
) -> KeyedSums:
    """The weighted cross-products of [Z e] in each cluster."""
    block, roots = fitted.block, weighted(fitted.block, np.ones(len(fitted.block)))
    z, step = (
        project(estimate, block, basis.T),
        _PIECE_NUMBERS // (len(basis) + 1 + len(dummies.weights if dummies else ())),
    )

    def summed(rows: slice) -> KeyedSums:
        more = [dummies.rows(block, rows, estimate.total_weight)] if dummies else []
        values = np.column_stack([z[rows], *more, fitted.residuals[rows]]) * roots[rows, None]
        groups, codes = Groups.of([block.column(way)[rows]])
        products = [indicators(codes, len(groups), column) @ values for column in values.T.copy()]
        return KeyedSums(((groups.keys, np.hstack(products)),))

    return reduce(operator.add, (summed(slice(start, start + step)) for start in range(0, len(block), step)))
