"""Rows that mask one another: each looks harmless while the others hold the fit, so only a resistant fit shows them.

The design is given as Q, with orthonormal columns, and the response as the least-squares residuals.
"""

from __future__ import annotations

import math
from typing import NamedTuple

import numpy as np
from scipy.special import betainc, betaln, stdtrit

from betahat.arrays import Floats, Indices, Mask

_RIDGE = 1e-9
"""Keeps a subset solvable that lacks a level. The level's rows then get a huge variance, and so are never outliers."""
_SEARCHED_ROWS = 400
_MOST_SHARE = 0.35


class SubsetFit(NamedTuple):
    residuals: Floats
    leverage: Floats
    """x'(X'X)⁻¹x with X the subset, for every row."""
    sse: float
    inverse: Floats


def subset_fit(q: Floats, e: Floats, kept: Mask) -> SubsetFit:
    """Least squares on the kept rows, by taking the others out of Q'Q = I and Q'e = 0."""
    out = q[~kept]
    inverse = np.linalg.inv((1 + _RIDGE) * np.eye(q.shape[1]) - out.T @ out).astype(np.float64)
    residuals = e + q @ (inverse @ (out.T @ e[~kept]))
    sse = max(float(residuals[kept] @ residuals[kept]), 1e-16 * float(e @ e))
    return SubsetFit(residuals, np.einsum("ij,ij->i", q @ inverse, q), sse, inverse)


def least_trimmed_squares(q: Floats, e: Floats, rng: np.random.Generator) -> Floats:
    """The residuals from the fit that suits its closest half of the rows, by Rousseeuw and Van Driessen's steps."""
    k = q.shape[1]
    rows = rng.permutation(len(e))[: max(_SEARCHED_ROWS, 5 * k)]
    x, y, half, ridge = q[rows], e[rows], (len(rows) + k + 1) // 2, _RIDGE * np.eye(k)
    subsets = rng.random((min(200, max(20, 6_000_000 // (len(rows) * k * k))), len(rows))).argsort()[:, :k]
    for step in range(8):
        part = x[subsets]
        slopes = np.linalg.solve(part.mT @ part + ridge, part.mT @ y[subsets, None])[..., 0]
        squares = np.square(y - slopes @ x.T)
        subsets = np.argpartition(squares, half - 1)[:, :half]
        ranked = np.argsort(np.take_along_axis(squares, subsets, 1).sum(axis=1))
        subsets = subsets[ranked[: 10 if step > 1 else None]]
    residuals: Floats = e - q @ slopes[ranked[0]]
    return residuals


class Masked(NamedTuple):
    places: Indices
    """The furthest first."""
    chance: float
    """Bonferroni's bound on the chance that any set of so many rows would stand as far out."""
    sizes: Floats
    """Each one's |t| in the fit of the others, and then the largest among those others."""


NONE_MASKED = Masked(np.empty(0, np.intp), 1.0, np.empty(0))


def masked_rows(q: Floats, e: Floats, seed: int) -> Masked:
    """Let the rows back in from a resistant start, the closest first, and stop where the rest stand out most."""
    (n, k), total = q.shape, float(e @ e)
    distances = np.abs(least_trimmed_squares(q, e, np.random.default_rng(seed)))
    best, least, count = np.ones(n, bool), math.inf, (n - k - 1) // 2
    while count > 0:
        kept = np.ones(n, bool)
        kept[np.argpartition(-distances, count - 1)[:count]] = False
        fit = subset_fit(q, e, kept)
        distances = np.abs(fit.residuals) / np.sqrt(np.where(kept, 1.0, 1 + fit.leverage))
        if count <= _MOST_SHARE * n and (chance := _log_chance(n, k, count, fit.sse / total)) < least:
            best, least = kept, chance
        count = min(count - 1, int(count * (0.95 if n < _SEARCHED_ROWS else 0.7)))
    while not best.all():
        fit, df, out = subset_fit(q, e, best), int(best.sum()) - k, np.flatnonzero(~best)
        t = np.abs(fit.residuals) / np.sqrt(fit.sse / df * np.where(best, 1.0, 1 + fit.leverage))
        close = t[out] < -stdtrit(df, 0.1 / n)
        if not close.any():
            out, chance = out[np.argsort(-t[out])], _log_chance(n, k, len(out), fit.sse / total)
            return Masked(out, math.exp(min(chance, 50)), np.append(t[out], t[best].max()))
        best[out[close]] = True
    return NONE_MASKED


def _log_chance(n: int, k: int, count: int, left: float) -> float:
    """Leaving out `count` given rows leaves a Beta share of SSE, and there are C(n, count) such sets."""
    a, b, left = (n - k - count) / 2, count / 2, min(left, 1 - 1e-12)
    tail = betainc(a, b, left)
    leading = a * math.log(left) + (b - 1) * math.log1p(-left) - math.log(a) - betaln(a, b)
    return float((math.log(tail) if tail > 1e-300 else leading) - math.log(n + 1) - betaln(n - count + 1, count + 1))
