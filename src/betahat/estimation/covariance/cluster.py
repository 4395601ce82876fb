"""The cluster-robust covariance of Liang and Zeger."""

from __future__ import annotations

import itertools
from dataclasses import dataclass
from functools import partial
from typing import Any

import numpy as np

from betahat.arrays import Floats
from betahat.design.blocks import Block
from betahat.errors import ModelError
from betahat.estimation.covariance.sandwich import meat_root, score_scales
from betahat.estimation.estimate import WELL_CONDITIONED, Estimate, Robust
from betahat.estimation.hat import pieces, whitened
from betahat.estimation.model import FittedBlock, Model
from betahat.linalg.doubled import Doubled, rounded
from betahat.linalg.sliced import matmul
from betahat.sources.base import Column, Levels, joined


@dataclass(frozen=True)
class _ClusterSums:
    """Scores summed by cluster, in parts that are merged only once they have doubled, so the work stays linear."""

    parts: tuple[tuple[Column, Any], ...]
    """Keys, with a row of scores for each: in a sparse matrix if the model has a large factor."""

    def __add__(self, other: _ClusterSums) -> _ClusterSums:
        both = _ClusterSums(self.parts + other.parts)
        return both.merged() if sum(sums.size for _, sums in both.parts) > 3 * self.parts[0][1].size else both

    def merged(self) -> _ClusterSums:
        from scipy.sparse import csc_array, issparse, vstack

        keys, scores = _joined_keys([keys for keys, _ in self.parts]), [sums for _, sums in self.parts]
        _, first, places = np.unique(keys.codes if isinstance(keys, Levels) else keys, True, True)
        indicators = csc_array((np.ones(len(places)), places, np.arange(len(places) + 1)))
        sums = indicators.tocsr() @ vstack(scores) if issparse(scores[0]) else indicators @ np.vstack(scores)
        return _ClusterSums(((keys[first], sums),))


def _joined_keys(columns: list[Column]) -> Column:
    """`joined`, without matching up the labels of blocks that share them."""
    runs = []
    for _, group in itertools.groupby(columns, lambda column: id(getattr(column, "labels", None))):
        run = list(group)
        factors = [column for column in run if isinstance(column, Levels)]
        runs.append(
            Levels(np.concatenate([part.codes for part in factors]), factors[0].labels) if factors else joined(run)
        )
    return joined(runs)


def _is_sparse(estimate: Estimate) -> bool:
    """Whether most of the columns are the levels of large factors."""
    return estimate.rank > max(32, 2 * len(estimate.design.layout.structure.columns))


def _cluster_sums(estimate: Estimate, cluster: str, fitted: FittedBlock) -> _ClusterSums:
    block, scales = fitted.block, score_scales(fitted)
    keys, total = block.column(cluster), _ClusterSums(())
    if _is_sparse(estimate):
        return _ClusterSums(((keys, _sparse_scores(estimate, block, scales)),)).merged()
    for rows in pieces(estimate, len(block)):
        part = _ClusterSums(((keys[rows], whitened(estimate, block, rows) * scales[rows, None]),)).merged()
        total = total + part if total.parts else part
    return total


def _sparse_scores(estimate: Estimate, block: Block, scales: Floats) -> Any:
    """The scores of the working columns, which unlike whitened ones are zero at all of a factor's other levels.

    Where float64 would not do, a second set of columns has what is left once each score is rounded to a grid on which
    sums are exact. By Cauchy and Schwarz, no sum of a column's scores passes its norm times the residuals'.
    """
    from scipy.sparse import csr_array

    structure, k = estimate.design.layout.structure, len(estimate.design.names)
    used = structure.columns < k
    coded = [run.columns.take(block.cells[run.coded]) for run in structure.runs]
    columns = np.column_stack([np.tile(structure.columns[used], (len(block), 1)), *coded])
    rows, present = [*structure.rows[used], *(run.row for run in structure.runs)], columns < k
    columns[~present] = 0
    scales = scales[:, None] * present
    if estimate._extended:
        exact = Doubled(block.numbers, block.low)[rows].T * scales
        step = np.ldexp(1.0, np.frexp(estimate._norms * estimate.sse**0.5)[1] - 50).take(columns)
        on_grid = np.rint(exact.high / step) * step
        scores, columns = np.hstack([on_grid, (exact - on_grid).high]), np.hstack([columns, columns + k])
    else:
        scores = block.numbers[rows].T * scales
    starts = np.arange(0, scores.size + 1, scores.shape[1], dtype=np.int32)
    places = columns.ravel().astype(np.int32)
    return csr_array((scores.ravel(), places, starts), (len(block), k * (1 + estimate._extended)))


def _sparse_meat(estimate: Estimate, sums: Any) -> Floats:
    """Σ s s' over the whitened rows of a sparse matrix of summed scores."""
    root, k = estimate._working_root, len(estimate.design.names)
    if estimate.condition < WELL_CONDITIONED and sums.nnz < 0.05 * k * sums.shape[0]:
        meat: Floats = root.T @ (sums.T @ sums).toarray() @ root
        return meat
    meat = np.zeros((estimate.rank, estimate.rank))
    for rows in pieces(estimate, sums.shape[0]):
        piece = sums[rows].toarray()
        scores = (
            rounded(matmul(Doubled(piece[:, :k]) + piece[:, k:], estimate._whitener))
            if estimate._extended
            else piece @ root
        )
        meat += scores.T @ scores
    return meat


def clustered(model: Model, cluster: str, corrected: bool) -> Robust:
    """G/(G - 1) Σ s s' over the G clusters' summed scores s, by default times (n - 1)/(n - k); t is on G - 1."""
    estimate = model.estimate
    _, sums = model.sum_blocks(partial(_cluster_sums, estimate, cluster)).merged().parts[0]
    groups = sums.shape[0]
    if groups < 2:
        raise ModelError(f"The cluster column {cluster!r} has only one value in the rows used. It needs many groups.")
    factor = groups / (groups - 1) * ((estimate.n - 1) / max(estimate.df_resid, 1) if corrected else 1)
    meat = _sparse_meat(estimate, sums) if _is_sparse(estimate) else sums.T @ sums
    return Robust("clustered" if corrected else "clustered HC0", meat_root(factor * meat), groups - 1)
