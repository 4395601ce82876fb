"""The cluster-robust covariance of Liang and Zeger."""

from __future__ import annotations

import itertools
from dataclasses import dataclass
from functools import partial

import numpy as np

from betahat.arrays import Floats
from betahat.errors import ModelError
from betahat.estimation.covariance.sandwich import meat_root, score_scales
from betahat.estimation.estimate import Estimate, Robust
from betahat.estimation.hat import pieces, whitened
from betahat.estimation.model import FittedBlock, Model
from betahat.sources.base import Column, Levels, joined


@dataclass(frozen=True)
class _ClusterSums:
    """Scores summed by cluster, in parts that are merged only once they have doubled, so the work stays linear."""

    parts: tuple[tuple[Column, Floats], ...]

    def __add__(self, other: _ClusterSums) -> _ClusterSums:
        both = _ClusterSums(self.parts + other.parts)
        return both.merged() if sum(len(sums) for _, sums in both.parts) > 3 * len(self.parts[0][1]) else both

    def merged(self) -> _ClusterSums:
        from scipy.sparse import csc_array

        keys, scores = _joined_keys([keys for keys, _ in self.parts]), np.vstack([sums for _, sums in self.parts])
        _, first, places = np.unique(keys.codes if isinstance(keys, Levels) else keys, True, True)
        indicators = csc_array((np.ones(len(places)), places, np.arange(len(places) + 1)))
        return _ClusterSums(((keys[first], indicators @ scores),))


def _joined_keys(columns: list[Column]) -> Column:
    """`joined`, without matching up the labels of blocks that share them."""
    runs = []
    for _, group in itertools.groupby(columns, lambda column: id(getattr(column, "labels", None))):
        run = list(group)
        factors = [column for column in run if isinstance(column, Levels)]
        runs.append(
            Levels(np.concatenate([own.codes for own in factors]), factors[0].labels) if factors else joined(run)
        )
    return joined(runs)


def _cluster_sums(estimate: Estimate, cluster: str, fitted: FittedBlock) -> _ClusterSums:
    block, scales = fitted.block, score_scales(fitted)
    keys, total = block.column(cluster), _ClusterSums(())
    for rows in pieces(estimate, len(block)):
        part = _ClusterSums(((keys[rows], whitened(estimate, block, rows) * scales[rows, None]),)).merged()
        total = total + part if total.parts else part
    return total


def clustered(model: Model, cluster: str, corrected: bool) -> Robust:
    """G/(G - 1) Σ s s' over the G clusters' summed scores s, by default times (n - 1)/(n - k); t is on G - 1."""
    estimate = model.estimate
    _, sums = model.sum_blocks(partial(_cluster_sums, estimate, cluster)).merged().parts[0]
    groups = len(sums)
    if groups < 2:
        raise ModelError(f"The cluster column {cluster!r} has only one value in the rows used. It needs many groups.")
    factor = groups / (groups - 1) * ((estimate.n - 1) / max(estimate.df_resid, 1) if corrected else 1)
    return Robust("clustered" if corrected else "clustered HC0", meat_root(factor * sums.T @ sums), groups - 1)
