"""The normal quantile plot of the standardized residuals, and its envelope."""

from __future__ import annotations

import math
from typing import NamedTuple

import numpy as np
from scipy.special import betaincinv, ndtri

from betahat.arrays import Floats, Indices
from betahat.diagnostics.influence import influence_for_checks
from betahat.estimation.model import FittedBlock
from betahat.plotting.scatters import Scatters

_TIED = 1e-9


class NormalPlot(NamedTuple):
    """The points in rising order, and the number of residuals that they stand for."""

    expected: Floats
    observed: Floats
    rows: Indices
    n: int


def normal_plot(scatters: Scatters) -> NormalPlot:
    """Of large data, each drawn row is placed by its rank among all rows, which takes one more pass."""
    values = scatters.measures.standardized
    order = np.argsort(values, kind="stable")[: np.count_nonzero(~np.isnan(values))]
    observed = values[order]
    ranks, count = _ranks(scatters, observed) if scatters.thinned else (np.arange(1.0, len(order) + 1), len(order))
    return NormalPlot(normal_scores(ranks, count), observed, scatters.measures.row[order], count)


def normal_scores(ranks: Floats, n: int) -> Floats:
    """The plotting positions of R's qqnorm."""
    a = 3 / 8 if n <= 10 else 1 / 2
    scores: Floats = ndtri((ranks - a) / (n + 1 - 2 * a))
    return scores


def _ranks(scatters: Scatters, observed: Floats) -> tuple[Floats, int]:
    """Drawn rows that are tied share out the ranks of all the rows tied with them."""
    edges = np.array([observed - _TIED, observed + _TIED])

    def below(fitted: FittedBlock) -> Indices:
        values = np.sort(influence_for_checks(scatters.estimate, fitted).standardized)
        return np.append(np.searchsorted(values, edges), np.count_nonzero(~np.isnan(values)))

    totals = sum(scatters.model.map_blocks(below), np.zeros(edges.size + 1, np.intp))
    (low, high), (first, last) = totals[:-1].reshape(2, -1), np.searchsorted(observed, edges)
    share = (np.arange(len(observed)) - first + 0.5) / (last - first)
    return low + 0.5 + share * (high - low), int(totals[-1])


def envelope(n: int) -> tuple[Floats, Floats, Floats]:
    """Normal scores, and limits that all of n normal residuals keep within at least 19 times in 20.

    The i-th smallest of n uniforms is Beta(i, n + 1 - i). Every rank is given the same small tail area, by Weine,
    McPeek and Abney's (2023) approximation to the level that makes the band hold for all ranks at once.
    """
    log = math.log(max(n, 16))
    local = -math.log(0.95) / (2 * log * math.log(log)) * (1 - 1.3 * math.log(math.log(log)) / math.log(log))
    lower_half = np.geomspace(1, (n + 1) / 2, 60).round()
    ranks = np.union1d(lower_half, n + 1 - lower_half)
    lower = ndtri(betaincinv(ranks, n + 1 - ranks, local / 2))
    return normal_scores(ranks, n), lower, -lower[::-1]
