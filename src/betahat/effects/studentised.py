"""The tail of the greatest of several normal differences over s, from a table of their tail with s known."""

from __future__ import annotations

import math

import numpy as np
from scipy.special import log_ndtr

from betahat.arrays import Floats

STEP, _WIDEST = 0.025, 20.0
WIDTHS = STEP * np.arange(round(_WIDEST / STEP) + 3)
"""At which a table has the log of the tail. Past their end, Bonferroni's bound is the tail to within rounding."""


@np.errstate(under="ignore")
def studentised_tail(q: Floats, df: float, table: Floats, count: int) -> Floats:
    """P(W/s > q) for the greatest W of `count` differences, as the mean of P(W > q s) over s = sqrt(chi²/df).

    The integrand is smooth in log s and dies away on both sides, so the trapezoid rule converges geometrically.
    """
    tail = np.where(q == np.inf, 0.0, np.where(q == 0, 1.0, np.nan))
    below, above = 32 / df + 8 / math.sqrt(2 * df), min(9 / math.sqrt(2 * df), 2.5)
    nodes = np.linspace(0, 1, 800 if df < 10 else 200)
    step = (below + above) * nodes[1]
    log_total = math.log(step * np.exp(_log_density((below + above) * nodes - below, df)).sum())
    wanted = np.flatnonzero(np.isfinite(q) & (q > 0))
    for start in range(0, len(wanted), 512):
        piece = q[wanted[start : start + 512], None]
        peak = -np.log(np.hypot(1, piece / math.sqrt(2 * df)))
        low, high = peak - below, np.minimum(peak + 3, 0) + above
        u = low + (high - low) * nodes
        logs = _log_density(u, df) + _log_tail(piece * np.exp(u), table, count) - log_total
        tail[wanted[start : start + 512]] = np.exp(logs).sum(axis=1) * (high - low)[:, 0] * nodes[1]
    return np.minimum(tail, 1.0)


def _log_density(u: Floats, df: float) -> Floats:
    """Of log s, up to a constant."""
    return df * (u - np.expm1(2 * u) / 2)


def _log_tail(w: Floats, table: Floats, count: int) -> Floats:
    """By cubic interpolation in the table."""
    place = np.clip((np.minimum(w, _WIDEST) / STEP).astype(np.intp), 1, len(table) - 3)
    x = np.minimum(w, _WIDEST) / STEP - place
    a, b, c, d = (table[place + shift] for shift in (-1, 0, 1, 2))
    result: Floats = x * (x - 1) * (d * (x + 1) - a * (x - 2)) / 6 + (x + 1) * (x - 2) * (b * (x - 1) - c * x) / 2
    far = w > _WIDEST
    result[far] = math.log(2 * count) + log_ndtr(-w[far] / math.sqrt(2))
    return result
