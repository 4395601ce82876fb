"""The greatest of several correlated |t|, for Dunnett's comparisons, with any correlations.

P(max |T| > c) is the integral over t > c of the density of one |T|, times the sum over i of P(T_i is the greatest,
given T_i = t). Given T_i, the others' residuals are a length times a direction. The length has an F distribution, so
only the direction needs a rule of integration, and the error is relative: a tiny p-value keeps its digits.
"""

from __future__ import annotations

import numpy as np
from scipy.special import fdtr, ndtri, stdtrit

from betahat.arrays import Floats
from betahat.inference.distributions import t_p_value

MOST_COMPARISONS = 200
_DIRECTIONS = 1 << 20
_BINS = 500
_NODES = 48


class GreatestT:
    def __init__(self, vcov_root: Floats) -> None:
        from scipy.stats import qmc

        unit = vcov_root / np.linalg.norm(vcov_root, axis=1, keepdims=True)
        correlations, self._others = unit @ unit.T, len(unit) - 1
        each = _DIRECTIONS >> self._others.bit_length() if self._others > 1 else 2
        sequence = qmc.Sobol(self._others, seed=0)
        logs = np.concatenate([_log_gauges(correlations, i, sequence.random(each)) for i in range(len(unit))])
        bins = ((logs - logs.min()) * (_BINS / (np.ptp(logs) or 1))).astype(np.intp)
        counts = np.bincount(bins)
        self._gauges = np.exp(np.bincount(bins, logs)[counts > 0] / counts[counts > 0])
        self._shares = counts[counts > 0] / each

    def tail(self, sizes: Floats, df: float) -> Floats:
        """P(max |T| > size), for each size."""
        whole = self._adjusted(1.0, df)
        return np.array([self._adjusted(p, df) / whole for p in t_p_value(sizes, df)])

    def quantile(self, level: float, df: float) -> float:
        """The adjusted p-value is nearly proportional to the plain one, so rescaling that converges."""
        p, target = 1 - level, (1 - level) * self._adjusted(1.0, df)
        for _ in range(100):
            p *= (ratio := target / self._adjusted(p, df))
            if abs(ratio - 1) < 1e-8:
                break
        return float(-stdtrit(df, p / 2))

    def _adjusted(self, p: float, df: float) -> float:
        """The integral is taken over the plain p-value of t, as p u⁴ for u from 0 to 1."""
        if not p > 1e-290:
            return p * (self._others + 1)
        nodes, weights = np.polynomial.legendre.leggauss(_NODES)
        u = (nodes + 1) / 2
        room = (df + 1) / (df * stdtrit(df, p * u**4 / 2) ** -2.0 + 1)
        greatest = fdtr(self._others, df + 1, np.divide.outer(room, self._others * self._gauges**2)) @ self._shares
        return float(p * (2 * u**3 * weights) @ greatest)


def _log_gauges(correlations: Floats, i: int, uniform: Floats) -> Floats:
    """For residuals of length 1 in each direction, the least Z_i that is still the greatest in size, as a logarithm."""
    rho = np.clip(np.delete(correlations[i], i), -1 + 1e-12, 1 - 1e-12)
    values, vectors = np.linalg.eigh(np.delete(np.delete(correlations, i, 0), i, 1) - np.outer(rho, rho))
    normal = ndtri(uniform.T + 2.0**-31)
    residuals = (vectors * np.sqrt(np.maximum(values, 1e-24)))[:, ::-1] @ normal
    gauges = np.maximum(residuals / (1 - rho[:, None]), residuals / (-1 - rho[:, None])).max(axis=0)
    logs: Floats = np.log(gauges / np.linalg.norm(normal, axis=0))
    return logs
