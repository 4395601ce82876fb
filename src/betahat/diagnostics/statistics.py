"""The textbook statistics of regression diagnostics. They return numbers, and judge nothing.

Those over all rows take sums that add up block by block, so that they are exact in flat memory.
"""

from __future__ import annotations

import math
from typing import Any, NamedTuple

import numpy as np
from scipy.special import betainc, chdtrc, exprel, fdtrc, ndtr, stdtr

from betahat.arrays import Floats, Indices
from betahat.inference.distributions import ratio


class Test(NamedTuple):
    statistic: float
    df: float
    p_value: float


def explained(gram: Floats, across: Floats) -> tuple[Floats, int]:
    """y'X (X'X)⁻ X'y for each column of `across` = X'Y, and the rank of `gram` = X'X."""
    sizes = np.sqrt(np.where(gram.diagonal() > 0, gram.diagonal(), 1.0))
    values, vectors = np.linalg.eigh(gram / sizes / sizes[:, None])
    kept = values > 1e-10 * values.max(initial=0)
    coordinates = vectors[:, kept].T @ (across / sizes[:, None])
    return (np.square(coordinates) / values[kept, None]).sum(axis=0), int(kept.sum())


def _r_squared(xx: Floats, xy: Floats, yy: float) -> tuple[float, int]:
    """R² and its degrees of freedom, where the first column of X is the constant."""
    squares, rank = explained(xx, xy[:, None])
    of_mean = xy[0] ** 2 / xx[0, 0]
    return float(max(squares[0] - of_mean, 0) / max(yy - of_mean, 1e-12 * xx[0, 0])), rank - 1


def breusch_pagan(xx: Floats, xy: Floats, yy: float) -> Test:
    """Koenker's form: n R² of y = e² on X, against χ². X starts with the constant, so n is xx[0, 0]."""
    r_squared, df = _r_squared(xx, xy, yy)
    statistic = xx[0, 0] * r_squared
    return Test(statistic, df, chdtrc(df, statistic))


def glejser(xx: Floats, xy: Floats, yy: float, shrinkage: float = 1.0) -> Test:
    """n R² of y = |e| on X. The p-value is the F test's, since χ² would miss many a fault in few rows."""
    (r_squared, df), n = _r_squared(xx, xy, yy), xx[0, 0]
    r_squared *= shrinkage
    return Test(n * r_squared, df, betainc(max(n - 1 - df, 1) / 2, df / 2, max(1 - r_squared, 0)))


def breusch_godfrey(n: int, lagged: Floats, left: Floats, order: int) -> Test:
    """n R² of e on the design and e's last `order` values, against χ² on `order`.

    `lagged` is E'E, where column j of E is e, j rows earlier. `left` is the same for what the design leaves of E.
    """
    past = slice(1, order + 1)
    statistic = n * explained(left[past, past], lagged[past, :1])[0][0] / lagged[0, 0]
    return Test(statistic, order, chdtrc(order, statistic))


def durbin_watson(lagged: Floats, first: float) -> float:
    """Σ (eₜ - eₜ₋₁)² / Σ e², from E'E as for `breusch_godfrey`, and the first residual."""
    return float((lagged[0, 0] + lagged[1, 1] - 2 * lagged[0, 1] - first**2) / lagged[0, 0])


def ljung_box(acf: Floats, pairs: Floats, fitted: int = 0) -> tuple[Floats, Floats]:
    """Q = sum of n (n + 2) r² / (n - j) over the lags j up to each, and its p-value on chi-squared.

    Both arrays start at lag 0. n - j is the number of `pairs` at lag j, and each `fitted` lag takes 1 off the df.
    """
    lag = np.arange(len(acf))
    n, tested = pairs + lag, (lag > 0) & (pairs > 0)
    q = np.cumsum(np.where(tested, ratio(n * (n + 2.0) * acf**2, pairs), 0.0))
    df = np.cumsum(tested) - fitted
    return np.where(tested, q, np.nan), np.where(tested & (df > 0), chdtrc(np.maximum(df, 1), q), np.nan)


def diebold_mariano(differences: Floats, lags: int) -> float:
    """The p-value against a mean difference in loss of 0 or more, with Newey and West's variance.

    Such a variance has about 1.5 n / (lags + 1) degrees of freedom.
    """
    n, deviations = len(differences), differences - differences.mean()
    lags = min(lags, n // 2)
    products = np.correlate(deviations, deviations, "full")[n - 1 : n + lags]
    variance = (2 * products @ (1 - np.arange(lags + 1) / (lags + 1)) - products[0]) / n**2
    if n < 3 or variance <= 0:
        return 1.0 if n < 3 or differences.mean() >= 0 else 0.0
    return float(stdtr(min(1.5 * n / (lags + 1), n - 1), differences.mean() / math.sqrt(variance)))


def dickey_fuller(series: Floats, most_lags: int) -> float:
    """The t value of c in Δeₜ = a + c eₜ₋₁ + Σ bⱼ Δeₜ₋ⱼ, with the number of lags that BIC chooses."""
    steps = np.lib.stride_tricks.sliding_window_view(np.diff(series), most_lags + 1)[:, ::-1]
    n = len(steps)
    columns = np.column_stack([np.ones(n), series[most_lags:-1], steps[:, 1:], steps[:, 0]])
    triangle = np.asarray(np.linalg.qr(columns, mode="r"))
    sse = np.maximum(np.square(triangle[::-1, -1]).cumsum()[::-1][2:], 1e-20 * n * series.var())
    k = 2 + int(np.argmin(n * np.log(sse) + np.arange(len(sse)) * math.log(n)))
    row = np.linalg.pinv(triangle[:k, :k])[1]
    return float(row @ triangle[:k, -1] / math.sqrt(row @ row * sse[k - 2] / (n - k)))


def engle_granger_limit(n: int, trending: int) -> float:
    """The 5% point of `dickey_fuller` on the residuals from so many trending predictors. The 1% point is 0.6 lower.

    This curve is within 0.05 of MacKinnon's values for up to five predictors and 30 rows or more.
    """
    return -math.sqrt(8.25 + 2.83 * trending) - (3 + 2.9 * trending) / n


def dickey_fuller_limit(n: int, deterministic: int) -> float:
    """MacKinnon's (2010) 10% point of the t value, for 0, 1 or 2 `deterministic` terms: a constant, then a trend."""
    a, b, c = ((-1.61682, 0.2656, -2.714), (-2.56677, -1.5384, -2.809), (-3.12705, -2.5856, -3.925))[deterministic]
    return a + b / n + c / n**2


def box_cox(y: Floats, powers: Floats) -> Floats:
    """(u^λ - 1)/λ for u = y over its geometric mean, a column for each λ. Their SSEs compare as likelihoods do."""
    logs = np.log(y)
    logs -= logs.mean()
    scaled: Floats = logs[:, None] * exprel(logs[:, None] * powers)
    return scaled


def cooks_distance(standardized: Floats, leverage: Floats, k: int) -> Floats:
    """D = r² h / (k (1 - h))"""
    return standardized * standardized * leverage / (k * (1 - leverage))


def intraclass_correlation(values: Floats, groups: Indices) -> tuple[float, Test]:
    """(MSB - MSW) / (MSB + (m - 1) MSW) for groups of typical size m, and the one-way test F = MSB/MSW."""
    counts, n = np.bincount(groups), len(values)
    means, df = np.bincount(groups, values) / counts, len(counts) - 1
    between = counts @ np.square(means - values.mean()) / df
    within = max(np.square(values - means[groups]).sum() / (n - df - 1), 1e-12)
    size, f = (n - counts @ counts / n) / df, between / within
    return float((f - 1) / (f + size - 1)), Test(f, df, fdtrc(df, n - df - 1, f))


def morans_i(residuals: Floats, links: Any, q: Floats) -> tuple[Test, float]:
    """I = e'We / e'e for weights W whose rows sum to 1, and its mean if the errors are independent.

    Cliff and Ord's moments for residuals come from tr(SM) and tr(SMSM), with S = (W + W')/2 and M = I - QQ'.
    """
    moran, symmetric = float(residuals @ (links @ residuals) / (residuals @ residuals)), (links + links.T) / 2
    linked = symmetric @ q
    inner, df = q.T @ linked, len(q) - np.square(q).sum()
    mean = float(-np.trace(inner) / df)
    square = np.square(symmetric.data).sum() - 2 * np.square(linked).sum() + np.square(inner).sum()
    sd = math.sqrt(max(2 * (square - df * mean**2) / (df * (df + 2)), 1e-30))
    return Test(moran, math.nan, float(ndtr((mean - moran) / sd))), mean


def variance_inflation(columns: Floats, inverse_rows: Floats) -> float:
    """The log of Fox and Monette's generalised VIF, det(C₁₁) det((C⁻¹)₁₁), from roots of those two blocks."""
    volumes = (np.diagonal(np.linalg.qr(root, mode="r")) for root in (columns, inverse_rows.T))
    return max(float(sum(2 * np.log(np.abs(diagonal)).sum() for diagonal in volumes)), 0.0)
