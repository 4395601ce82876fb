"""The greatest of several correlated |t|, for Dunnett's comparisons.

Groups of any sizes against one control have correlations λ_i λ_j. Given one common normal and s the comparisons are
then independent, so two integrals give the probability to rounding. Covariates and robust errors move the correlations
away from that form; the ratio that this makes is found on a fixed set of quasi-random directions.
"""

from __future__ import annotations

import math
from typing import NamedTuple

import numpy as np
from scipy.special import fdtr, ndtr, ndtri, stdtrit

from betahat.arrays import Floats
from betahat.effects.studentised import WIDTHS, studentised_tail
from betahat.inference.distributions import t_p_value

MOST_COMPARISONS = 200
_DIRECTIONS = 1 << 20
_BINS = 300
_NODES = 48
_MOST_LOADING = 0.995


class GreatestT:
    def __init__(self, vcov_root: Floats) -> None:
        unit = vcov_root / np.linalg.norm(vcov_root, axis=1, keepdims=True)
        correlations = unit @ unit.T
        loadings = _loadings(correlations)
        nearest = np.outer(loadings, loadings) + np.diag(1 - loadings**2)
        self._count, self._table = len(unit), _log_tail_table(loadings)
        self._rules = _direction_rules(correlations, nearest) if np.abs(correlations - nearest).max() > 1e-7 else []

    def tail(self, sizes: Floats, df: float) -> Floats:
        """P(max |T| > size), for each size."""
        found = studentised_tail(sizes * math.sqrt(2), df, self._table, self._count)
        for rule, power in zip(self._rules, (1, -1), strict=False):
            whole = rule.multiple(1.0, df)
            found *= np.array([rule.multiple(p, df) / whole for p in t_p_value(sizes, df)]) ** power
        return found

    def quantile(self, level: float, df: float) -> float:
        """The adjusted p-value is nearly proportional to the plain one, so rescaling that converges."""
        p = 1 - level
        for _ in range(100):
            p *= (ratio := (1 - level) / self.tail(-stdtrit(df, np.array([p / 2])), df)[0])
            if abs(ratio - 1) < 1e-8:
                break
        return float(-stdtrit(df, p / 2))


def _loadings(correlations: Floats) -> Floats:
    """The λ whose products are nearest the correlations, by least squares on one at a time."""
    others, loadings = correlations - np.eye(len(correlations)), np.full(len(correlations), 0.7)
    for i in [*range(len(loadings))] * 100:
        squares = max(loadings @ loadings - loadings[i] ** 2, 1e-12)
        loadings[i] = min(max(others[i] @ loadings / squares, -_MOST_LOADING), _MOST_LOADING)
    return loadings


def _log_tail_table(loadings: Floats) -> Floats:
    """log P(√2 max |Z| > w) at each width of the table, as an integral over the common normal z."""
    step = min(math.sqrt(1 - np.square(loadings).max()), 0.4) / 2
    z, sizes = np.arange(step / 2, 16, step), WIDTHS[:, None] / math.sqrt(2)
    inside = np.zeros((len(sizes), len(z)))
    for loading, count in zip(*np.unique(np.abs(loadings).round(10), return_counts=True), strict=True):
        outside = sum(ndtr((side * loading * z - sizes) / math.sqrt(1 - loading**2)) for side in (-1, 1))
        inside += count * np.log1p(-np.minimum(outside, 1 - 1e-16))
    table: Floats = np.log(-np.expm1(inside) @ np.exp(-(z**2) / 2) * step * math.sqrt(2 / math.pi))
    return table


class _DirectionRule(NamedTuple):
    """P(max |T| > c) is the integral over t > c of the density of one |T|, times Σ P(T_i is the greatest | T_i = t).

    Given T_i, the others' residuals are a length times a direction, and the length has an F distribution.
    """

    others: int
    """The number of other comparisons."""
    gauges: Floats
    """The values that `_log_gauges` takes over the directions, in bins; `shares` has each bin's part of them."""
    shares: Floats

    @classmethod
    def of(cls, others: int, logs: Floats) -> _DirectionRule:
        bins = ((logs - logs.min()) * (_BINS / (np.ptp(logs) or 1))).astype(np.intp)
        counts = np.bincount(bins)
        return cls(
            others, np.exp(np.bincount(bins, logs)[counts > 0] / counts[counts > 0]), counts[counts > 0] / len(logs)
        )

    def multiple(self, p: float, df: float) -> float:
        """In proportion to the adjusted p-value over the plain one. The integral is over p u⁴, for u from 0 to 1."""
        nodes, weights = np.polynomial.legendre.leggauss(_NODES)
        u = (nodes + 1) / 2
        room = (df + 1) / (df * stdtrit(df, max(p, 1e-100) * u**4 / 2) ** -2.0 + 1)
        greatest = fdtr(self.others, df + 1, np.divide.outer(room, self.others * self.gauges**2)) @ self.shares
        return float((2 * u**3 * weights) @ greatest)


def _direction_rules(*correlations: Floats) -> list[_DirectionRule]:
    """On the same directions, so that their errors cancel in a ratio."""
    from scipy.stats import qmc

    others, logs = len(correlations[0]) - 1, []
    sequence = qmc.Sobol(others, seed=0)
    for i in range(others + 1):
        normal = ndtri(sequence.random(_DIRECTIONS >> others.bit_length()).T + 2.0**-31)
        logs.append([_log_gauges(one, i, normal / np.linalg.norm(normal, axis=0)) for one in correlations])
    return [_DirectionRule.of(others, one) for one in np.concatenate(logs, axis=1)]


def _log_gauges(correlations: Floats, i: int, directions: Floats) -> Floats:
    """For residuals of length 1 in each direction, the least Z_i that is still the greatest in size, as a logarithm."""
    rho = np.clip(np.delete(correlations[i], i), -1 + 1e-12, 1 - 1e-12)
    values, vectors = np.linalg.eigh(np.delete(np.delete(correlations, i, 0), i, 1) - np.outer(rho, rho))
    residuals = (vectors * np.sqrt(np.maximum(values, 1e-24))) @ vectors.T @ directions
    gauges = np.maximum(residuals / (1 - rho[:, None]), residuals / (-1 - rho[:, None])).max(axis=0)
    logs: Floats = np.log(gauges)
    return logs
