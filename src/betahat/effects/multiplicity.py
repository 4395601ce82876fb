"""P-values and intervals that hold for a family of comparisons at once."""

from __future__ import annotations

import math
from functools import lru_cache
from typing import Any

import numpy as np
from scipy.special import fdtri, log_ndtr, ndtr

from betahat.arrays import Floats
from betahat.effects.dunnett import GreatestT
from betahat.effects.studentised import STEP, WIDTHS, studentised_tail
from betahat.inference.distributions import adjusted_p_values, t_p_value, t_quantile

ADJUSTMENTS = ("tukey", "dunnett", "holm", "bonferroni", "none")


def adjusted(
    t: Floats, df: Any, level: float, adjustment: str, means: int = 0, vcov_root: Floats | None = None
) -> tuple[Floats, Floats]:
    """The p-values of a family of comparisons, and the half-widths of their intervals in standard errors.

    `df` is one number, or one for each. Tukey's method needs the number of `means`, and Dunnett's the covariance.
    """
    count, df = len(t), np.broadcast_to(df, len(t))
    family = 1 if adjustment == "none" else max(math.comb(means, 2) if adjustment == "tukey" else count, 1)
    p_values, multiples = t_p_value(t, df), t_quantile(1 - (1 - level) / family, df)
    if adjustment == "holm":  # which has no intervals of its own, so they are Bonferroni's
        p_values = adjusted_p_values(p_values, adjustment)
    elif family > 1 and (adjustment == "tukey" or vcov_root is not None):
        greatest = GreatestT(vcov_root) if vcov_root is not None else None
        for one in np.unique(df[df > 0]).tolist():
            these, size = df == one, np.abs(t[df == one])
            p_values[these] = greatest.tail(size, one) if greatest else range_tail(size * math.sqrt(2), means, one)
            multiples[these] = greatest.quantile(level, one) if greatest else tukey(level, means, one)
    else:
        p_values *= family
    return np.minimum(p_values, 1.0), multiples


def tukey(level: float, means: int, df: float) -> float:
    """The half-width, in standard errors, of intervals that hold for all differences among some means at once."""
    return range_quantile(level, means, df) / math.sqrt(2) if means > 2 and df > 0 else t_quantile(level, df)


def scheffe(level: float, df: int, df_resid: float) -> float:
    """The half-width, in standard errors, of intervals that hold for every combination of `df` estimates at once."""
    return math.sqrt(df * fdtri(df, df_resid, level))


def range_tail(q: Floats, means: int, df: float) -> Floats:
    """P(Q > q) for the studentised range."""
    return studentised_tail(q, df, _range_table(means), math.comb(means, 2))


@lru_cache(maxsize=32)
def range_quantile(level: float, means: int, df: float) -> float:
    """It lies between the quantile for one difference and Bonferroni's for all."""
    low, high = (math.sqrt(2) * t_quantile(1 - (1 - level) / count, df) for count in (1, math.comb(means, 2)))
    for _ in range(3):
        q = np.geomspace(low, high, 17)
        tail = range_tail(q, means, df)
        place = min(max(int(np.sum(tail > 1 - level)), 1), 16)
        low, high = q[place - 1], q[place]
    return float(np.interp(-math.log(1 - level), -np.log(tail), q))


@lru_cache(maxsize=8)
def _range_table(means: int) -> Floats:
    """log P(range > w) = log ∫ k φ(z) Φ(z)^(k-1) (1 - (1 - Φ(z - w)/Φ(z))^(k-1)) dz, where z is the greatest of k.

    With z taken about w/2, both z and z - w lie on one lattice, so Φ is computed only along that.
    """
    half, stride = STEP / 2, 20 if means <= 8 else 8
    halves, offsets = np.arange(len(WIDTHS))[:, None], np.arange(-640, 640, stride)
    middle = len(halves) + 640
    z = half * np.arange(-middle, middle)
    below = ndtr(z)
    greatest = means * np.exp((means - 1) * log_ndtr(z) - z**2 / 2) / math.sqrt(2 * math.pi)
    top, bottom = middle + offsets + halves, middle + offsets - halves
    with np.errstate(divide="ignore"):
        some_lower = -np.expm1((means - 1) * np.log1p(-below[bottom] / below[top]))
    result: Floats = np.log(np.vecdot(greatest[top], some_lower) * half * stride)
    return result
