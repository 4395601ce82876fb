"""Quantiles of mixtures of t distributions that share their degrees of freedom, for many mixtures at once."""

from __future__ import annotations

from functools import lru_cache

import numpy as np
from scipy.special import stdtr, stdtrit

from betahat.arrays import Floats

_CELLS = 1 << 13
_MOST_STEPS = 60
_CLOSE = 3e-4
"""After a step this small, in units of the components' scales, Newton's method is within about its square."""


@lru_cache(maxsize=4)
def _table(df: int) -> tuple[Floats, Floats]:
    """The t distribution function at equal steps of z/(1 + |z|), and its rises. It is 20 times as quick as SciPy's."""
    inner = np.linspace(-1, 1, _CELLS + 1)[1:-1]
    values = np.concatenate([[0.0], stdtr(float(df), inner / (1 - np.abs(inner))), [1.0]])
    return values, np.diff(values, append=1.0)


def distribution(weights: Floats, centres: Floats, scales: Floats, df: int, at: Floats) -> tuple[Floats, Floats]:
    """Each mixture's distribution function and density. A mixture is a column; `weights` may be one column for all."""
    values, rises = _table(df)
    z = (at - centres) / scales
    squeeze = 1 / (1 + np.abs(z))
    places = (z * squeeze + 1) * (_CELLS / 2)
    cells = places.astype(np.intp)
    rise = rises.take(cells)
    below, density = values.take(cells) + (places - cells) * rise, rise * np.square(squeeze) / scales
    return np.einsum("ij,ij->j", weights, below), np.einsum("ij,ij->j", weights, density) * (_CELLS / 2)


def quantiles(weights: Floats, centres: Floats, scales: Floats, df: int, probability: Floats | float) -> Floats:
    """By Newton's method, kept inside the range of the components' own quantiles."""
    wanted = np.broadcast_to(probability, centres.shape[1:])
    multiple = stdtrit(float(df), probability)
    own = centres + multiple * scales
    low, high = own.min(axis=0, where=weights > 0, initial=np.inf), own.max(axis=0, where=weights > 0, initial=-np.inf)
    mean = np.einsum("ij,ij->j", weights, centres)
    spread = np.sqrt(np.einsum("ij,ij->j", weights, np.square(scales) + np.square(centres - mean)))
    result: Floats = np.clip(mean + multiple * spread, low, high)
    open_ = np.flatnonzero((high > low) & np.isfinite(spread))
    close = _CLOSE * scales.min(axis=0, where=weights > 0, initial=np.inf)
    for _ in range(_MOST_STEPS):
        if not len(open_):
            break
        some = slice(None) if len(open_) == len(result) else open_
        at, shares = result[open_], weights if weights.shape[1] == 1 else weights[:, some]
        below, density = distribution(shares, centres[:, some], scales[:, some], df, at)
        excess = below - wanted[open_]
        low[open_], high[open_] = np.where(excess < 0, at, low[open_]), np.where(excess < 0, high[open_], at)
        with np.errstate(divide="ignore", invalid="ignore", over="ignore"):
            newton = at - excess / density
        inside = (low[open_] <= newton) & (newton <= high[open_])
        result[open_] = np.where(inside, newton, (low[open_] + high[open_]) / 2)
        open_ = open_[~(inside & (np.abs(newton - at) <= close[open_]))]
    return result
