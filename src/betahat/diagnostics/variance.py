"""Unequal variance: the tests of Breusch and Pagan, and of Glejser."""

from __future__ import annotations

import math
from collections.abc import Iterator
from typing import NamedTuple

import numpy as np
from scipy.special import ndtri

from betahat.arrays import Floats
from betahat.design.levels import factor_levels
from betahat.diagnostics.evidence import Evidence
from betahat.diagnostics.finding import Finding, Statistic, not_checked, strength, verdict_of
from betahat.diagnostics.influence import has_leverage
from betahat.diagnostics.notes import UnequalSpread
from betahat.diagnostics.remedy import Remedy
from betahat.diagnostics.residual_sums import MEAN_SIZE
from betahat.diagnostics.statistics import breusch_pagan, glejser
from betahat.diagnostics.units import clustering, panel_unit

_MOST_DRIVERS = 4
_LEAST_VARIATION = 0.1
"""The rows' standard deviations must differ from their mean by this share of it, as a root mean square."""


def unequal_variance(evidence: Evidence) -> Finding:
    """Regress the residuals' size on the predictors; on the fitted value and its square; on the predictors' squares.

    The verdict takes Glejser's |r| for the size, since one wild row can swamp e², and so hide a plain pattern.
    """
    estimate, sums, n = evidence.estimate, evidence.sums, evidence.estimate.n
    # Residuals' sizes in a small group are correlated, which raises n R² by about n/(n - k) with nothing amiss.
    shrinkage, on_rows = estimate.df_resid / n, list(_on_rows(evidence))
    tests = [glejser(*sums.regression("absolute"), shrinkage)]
    tests += [glejser(*regression, shrinkage if estimate.absorbed else 1) for regression in on_rows]
    counts = [n, *[len(evidence.rows)] * len(on_rows)]
    if not any(test.df for test in tests):
        return not_checked("no predictor")
    share = max((test.statistic - test.df) / count for test, count in zip(tests, counts, strict=True))
    tests = [test for test in tests if test.df]
    strongest, textbook = min(tests, key=lambda test: test.p_value), breusch_pagan(*sums.regression("squared"))
    statistics = (Statistic("Glejser", *strongest), *[Statistic("Breusch-Pagan", *textbook)] * bool(textbook.df))
    mean, square = sums.sizes[2, ::2] / n
    large = share * (square - mean**2) >= (_LEAST_VARIATION * mean) ** 2
    judged = strength(strongest.p_value, 2 * evidence.alpha, large, len(tests))
    robust = evidence.covariance
    if verdict_of(judged) == "ok":
        return Finding("ok", UnequalSpread(judged, strongest.p_value, "", math.nan, robust), statistics)
    best = max(_patterns(evidence), key=lambda pattern: pattern.gain)
    low, high = np.quantile(best.variances, [0.05, 0.95] if best.smooth else [0, 1])
    note = UnequalSpread(judged, strongest.p_value, best.driver, (high / low) ** 0.5, robust)
    verdict = "handled" if robust else verdict_of(judged)
    weights = None if estimate.errors else 1 / best.variances
    return Finding(verdict, note, statistics, robust_errors(evidence), (best.driver,), weights=weights)


def robust_errors(evidence: Evidence) -> Remedy | None:
    """A covariance that allows for unequal variance, if the fit lacks one. Absorbed units need clusters."""
    estimate = evidence.estimate
    if estimate.robust:
        return None
    if estimate.absorbed and (unit := evidence.once(panel_unit)) and (remedy := clustering(evidence, unit)):
        return remedy
    return Remedy(cov="HAC" if estimate.errors else "HC3" if has_leverage(estimate) else "HC1")


def _on_rows(evidence: Evidence) -> Iterator[tuple[Floats, Floats, float]]:
    """X'X, X'y and y'y for |r| on the fitted value, its square and the log weight; and on the predictors' squares."""
    estimate, measures = evidence.estimate, evidence.rows.measures
    sizes = np.where(measures.leverage < 1, np.abs(evidence.standardized), MEAN_SIZE)

    def standard(x: Floats) -> Floats:
        return np.asarray((x - x.mean()) / (np.ptp(x) or 1.0))

    level = standard(measures.fitted) * bool(estimate.df_model or estimate.absorbed)  # or it would be rounding alone
    keys = (name.key for name in estimate.design.formula.predictors if name.key in estimate.design.plan.numeric)
    predictors = [standard(evidence.numbers(key)) for key in keys]
    unswept = predictors if estimate.absorbed else []
    for columns in ([level, level**2, np.log(evidence.weights)], [*map(np.square, predictors), *unswept]):
        x = np.array([np.ones(len(sizes)), *columns])
        yield x @ x.T, x @ sizes, float(sizes @ sizes)


class _Pattern(NamedTuple):
    driver: str
    variances: Floats
    smooth: bool
    gain: float


def _patterns(evidence: Evidence) -> Iterator[_Pattern]:
    """The variance as a function of each thing that might drive it."""
    design, batch = evidence.design, evidence.rows.batch
    squares = np.maximum(evidence.standardized**2, 1e-8)
    squares /= squares.mean()

    def pattern(driver: str, variances: Floats, smooth: bool, df: int) -> _Pattern:
        gain = len(squares) - np.sum(np.log(variances) + squares / variances) - df * math.log(len(squares))
        return _Pattern(driver, variances, smooth, float(gain))

    keys = [name.key for name in design.formula.predictors] + [design.plan.weights]
    drivers = {key: evidence.numbers(key) for key in design.plan.numeric if key in keys}
    if len(drivers) > _MOST_DRIVERS:
        sizes = np.abs(evidence.standardized) - np.abs(evidence.standardized).mean()
        drivers = dict(sorted(drivers.items(), key=lambda pair: -_association(pair[1], sizes))[:_MOST_DRIVERS])
    for driver, values in (drivers | {"the fitted value": evidence.rows.measures.fitted}).items():
        yield pattern(driver, _smooth_variance(values, squares), True, 2)
    for factor, levels in design.factors.items():
        codes = factor_levels(design.plan, factor, batch[:], design.state).codes
        shrunk = (np.bincount(codes, squares) + 1) / (np.bincount(codes) + 1)
        yield pattern(factor.name, shrunk[codes], False, len(levels) - 1)


def _association(driver: Floats, sizes: Floats) -> float:
    """How well the residuals' centred sizes go with a predictor, or with its distance from its mean."""
    both = driver - driver.mean(), np.abs(driver - driver.mean())
    return max(abs(float(sizes @ x)) / (float(x.std()) or 1.0) for x in both)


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
