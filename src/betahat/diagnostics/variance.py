"""Unequal variance: the tests of Breusch and Pagan, in Koenker's form, and of Glejser."""

from __future__ import annotations

import math
from collections.abc import Iterator
from typing import NamedTuple

import numpy as np
from scipy.special import betainc, chdtrc, ndtri

from betahat.arrays import Floats
from betahat.design.levels import factor_levels
from betahat.diagnostics.evidence import Evidence
from betahat.diagnostics.finding import Finding, Remedy, Statistic, not_checked
from betahat.diagnostics.sums import explained
from betahat.table import number

_LEAST_VARIATION = 0.1
"""The rows' standard deviations must differ from their mean by this share of it, as a root mean square."""
_SQUARED, _ABSOLUTE = 1, 2
"""The places of e² and |r| in `ResidualSums.extras`."""


def unequal_variance(evidence: Evidence) -> list[Finding]:
    """Regress the residuals' size on the predictors; on the fitted value and its square; on the predictors' squares.

    The verdict takes Glejser's |r| for the size, since one wild row can swamp e², and so hide a plain pattern.
    """
    estimate, sums = evidence.estimate, evidence.sums
    n, extras = estimate.n, sums.extras
    gram = np.eye(estimate.rank) if isinstance(sums.gram, float) else sums.gram
    ones = sums.across[:1]
    regressions = [explained(np.block([[n, ones], [ones.T, gram]]), np.vstack([extras[0, :3], sums.across.T]))]
    for columns in ([0, 3, 4, 5], [0, *range(6, len(extras))]):
        regressions.append(explained(extras[np.ix_(columns, columns)], extras[columns, :3]))
    means = extras[0, :3] / n
    variances = np.maximum(extras.diagonal()[:3] / n - means**2, 1e-12)
    scores = [(np.maximum(squares - n * means**2, 0) / variances, rank - 1) for squares, rank in regressions]
    if not any(df for _, df in scores):
        return not_checked("The model has no predictor along which the variance could change.")
    plain, rank = scores[0][0][_SQUARED], scores[0][1]

    # Residuals' sizes in a small group are correlated, which raises n R² by about n/(n - k) with nothing amiss.
    tests = [(score[_ABSOLUTE] * (1 if i else estimate.df_resid / n), df) for i, (score, df) in enumerate(scores) if df]
    glejser = [Statistic("Glejser", score, df, _tail(score / n, df, n)) for score, df in tests]
    strongest = min(glejser, key=lambda own: own.p_value)
    statistics = (Statistic("Breusch-Pagan", plain, rank, chdtrc(rank, plain)), strongest) if rank else (strongest,)
    real = [own.statistic - own.df for own in glejser if own.p_value < evidence.alpha / len(tests)]
    if not real:
        return [Finding("ok", "No sign that the residuals' spread changes.", "", statistics)]
    if max(real) * variances[_ABSOLUTE] / n < (_LEAST_VARIATION * means[_ABSOLUTE]) ** 2:
        return [Finding("ok", "The residuals' spread changes, but too little to matter.", "", statistics)]
    best = max(_patterns(evidence), key=lambda pattern: pattern.gain)
    low, high = np.quantile(best.variances, [0.05, 0.95] if best.smooth else [0, 1])
    text = f"The residuals' spread changes with {best.driver}, by a factor of about {number((high / low) ** 0.5, 2)}."
    remedy = Remedy(best.gain, weights=1 / best.variances)
    if estimate.robust:
        text += f" The {estimate.robust.name} standard errors allow for that."
        return [Finding("handled", text, "", statistics, best.driver, remedy)]
    return [
        Finding(
            "problem",
            f"{text} Standard errors may be wrong, unless they are robust ones.",
            'use cov="HC3"',
            statistics,
            best.driver,
            remedy,
        )
    ]


def _tail(r_squared: float, df: int, n: int) -> float:
    """The F test's p, from R² being Beta. With few rows, chi-squared for n R² would miss many a fault."""
    return float(betainc(max(n - 1 - df, 1) / 2, df / 2, max(1 - r_squared, 0)))


class _Pattern(NamedTuple):
    driver: str
    variances: Floats
    smooth: bool
    gain: float


def _patterns(evidence: Evidence) -> Iterator[_Pattern]:
    """The variance as a function of each thing that might drive it."""
    design, batch = evidence.estimate.design, evidence.rows.batch
    squares = np.maximum(evidence.scaled**2, 1e-8)
    squares /= squares.mean()

    def pattern(driver: str, variances: Floats, smooth: bool, df: int) -> _Pattern:
        gain = len(squares) - np.sum(np.log(variances) + squares / variances) - df * math.log(len(squares))
        return _Pattern(driver, variances, smooth, float(gain))

    keys = [name.key for name in design.formula.predictors] + [design.plan.weights]
    drivers = {key: evidence.numbers(key) for key in design.plan.numeric if key in keys}
    for driver, values in (drivers | {"the fitted value": evidence.rows.measures.fitted}).items():
        yield pattern(driver, _smooth_variance(values, squares), True, 2)
    for factor, levels in design.factors.items():
        codes = factor_levels(design.plan, factor, batch[:], design.state).codes
        shrunk = (np.bincount(codes, squares) + 1) / (np.bincount(codes) + 1)
        yield pattern(factor.name, shrunk[codes], False, len(levels) - 1)


def _smooth_variance(driver: Floats, squares: Floats) -> Floats:
    """A log variance that is quadratic in the driver's normal scores, by Fisher scoring with short steps."""
    _, places, counts = np.unique(driver, return_inverse=True, return_counts=True)
    basis = np.vander(ndtri((counts.cumsum() - counts / 2) / len(driver))[places], 3)
    solver, logs = np.linalg.pinv(basis, 1e-9), np.zeros(len(driver))
    for _ in range(12):
        step = basis @ (solver @ (squares * np.exp(-logs) - 1))
        logs += step / max(np.abs(step).max(), 1)
    variances: Floats = np.exp(logs)
    return variances
