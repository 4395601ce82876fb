"""P-values and intervals that hold for a family of comparisons at once."""

from __future__ import annotations

import math
from functools import lru_cache

import numpy as np
from scipy.special import log_ndtr, logsumexp

from betahat.arrays import Floats
from betahat.inference.distributions import t_p_value, t_quantile

ADJUSTMENTS = ("tukey", "bonferroni", "none")
_STEP, _WIDEST = 0.01, 56.0
"""The table of the normal range, whose tail is under the least float64 at its end."""


def adjusted(t: Floats, df: int, means: int, level: float, adjustment: str) -> tuple[Floats, float]:
    """The p-values of all differences among some means, and the half-width of their intervals in standard errors."""
    if adjustment == "tukey" and means > 2 and df > 0:
        return range_tail(np.abs(t) * math.sqrt(2), means, df), range_quantile(level, means, df) / math.sqrt(2)
    family = 1 if adjustment == "none" else max(math.comb(means, 2), 1)
    return np.minimum(family * t_p_value(t, df), 1.0), t_quantile(1 - (1 - level) / family, df)


def range_tail(q: Floats, means: int, df: int) -> Floats:
    """P(Q > q) for the studentised range, as the mean of P(range > q s) over s = sqrt(chi²/df).

    The integrand is smooth in log s and dies away on both sides, so the trapezoid rule converges geometrically.
    """
    tail = np.where(q == np.inf, 0.0, np.where(q == 0, 1.0, np.nan))
    below, above = 32 / df + 8 / math.sqrt(2 * df), min(9 / math.sqrt(2 * df), 2.5)
    nodes = np.linspace(0, 1, 800 if df < 10 else 200)
    step = (below + above) * nodes[1]
    log_total = logsumexp(_log_density((below + above) * nodes - below, df)) + math.log(step)
    wanted = np.flatnonzero(np.isfinite(q) & (q > 0))
    for start in range(0, len(wanted), 512):
        own = q[wanted[start : start + 512], None]
        peak = -np.log(np.hypot(1, own / math.sqrt(2 * df)))
        low, high = peak - below, np.minimum(peak + 3, 0) + above
        u = low + (high - low) * nodes
        logs = _log_density(u, df) + _log_range_tail(own * np.exp(u), means) - log_total
        tail[wanted[start : start + 512]] = np.exp(logs).sum(axis=1) * (high - low)[:, 0] * nodes[1]
    return np.minimum(tail, 1.0)


@lru_cache(maxsize=32)
def range_quantile(level: float, means: int, df: int) -> float:
    """It lies between the quantile for one difference and Bonferroni's for all."""
    low, high = (math.sqrt(2) * t_quantile(1 - (1 - level) / count, df) for count in (1, math.comb(means, 2)))
    for _ in range(10):
        q = np.geomspace(low, high, 17)
        place = min(max(int(np.sum(range_tail(q, means, df) > 1 - level)), 1), 16)
        low, high = q[place - 1], q[place]
    return float(low + high) / 2


def _log_density(u: Floats, df: int) -> Floats:
    """Of log s, up to a constant."""
    return df * (u - np.expm1(2 * u) / 2)


def _log_range_tail(w: Floats, means: int) -> Floats:
    """By cubic interpolation in the table."""
    table = _range_table(means)
    place = np.clip((np.minimum(w, _WIDEST) / _STEP).astype(np.intp), 1, len(table) - 3)
    x = np.minimum(w, _WIDEST) / _STEP - place
    a, b, c, d = (table[place + shift] for shift in (-1, 0, 1, 2))
    result: Floats = x * (x - 1) * (d * (x + 1) - a * (x - 2)) / 6 + (x + 1) * (x - 2) * (b * (x - 1) - c * x) / 2
    return result


@lru_cache(maxsize=8)
def _range_table(means: int) -> Floats:
    """log P(range > w): given that the greatest of k normals is z, some other is under z - w."""
    w = np.arange(0, _WIDEST + 2 * _STEP, _STEP)[:, None]
    step = 0.25 if means <= 8 else 0.1
    z = w / 2 + np.arange(-8, 8, step)
    top = log_ndtr(z)
    share = np.minimum(log_ndtr(z - w) - top, 0)
    with np.errstate(divide="ignore"):
        some = np.log(-np.expm1((means - 1) * np.log1p(-np.exp(np.maximum(share, -600))))) + np.minimum(share + 600, 0)
    logs = (means - 1) * top - z**2 / 2 + some
    result: Floats = logsumexp(logs, axis=1) + math.log(means * step / math.sqrt(2 * math.pi))
    return result
