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
from betahat.diagnostics.notes import Spread
from betahat.diagnostics.remedy import Remedy
from betahat.diagnostics.statistics import breusch_pagan, glejser

_MOST_DRIVERS = 4
_LEAST_VARIATION = 0.1
"""The rows' standard deviations must differ from their mean by this share of it, as a root mean square."""


def unequal_variance(evidence: Evidence) -> Finding:
    """Regress the residuals' size on the predictors; on the fitted value and its square; on the predictors' squares.

    The verdict takes Glejser's |r| for the size, since one wild row can swamp e², and so hide a plain pattern.
    """
    estimate, sums, n = evidence.estimate, evidence.sums, evidence.estimate.n
    # Residuals' sizes in a small group are correlated, which raises n R² by about n/(n - k) with nothing amiss.
    tests = [glejser(*sums.regression("absolute", "design"), estimate.df_resid / n)]
    tests += [glejser(*sums.regression("absolute", on)) for on in ("fitted", "squares")]
    tests = [test for test in tests if test.df]
    if not tests:
        return not_checked("no predictor")
    strongest, textbook = (
        min(tests, key=lambda test: test.p_value),
        breusch_pagan(*sums.regression("squared", "design")),
    )
    statistics = (Statistic("Glejser", *strongest), *[Statistic("Breusch-Pagan", *textbook)] * bool(textbook.df))
    _, (total, *_), squares = sums.regression("absolute", "fitted")
    explained = max(test.statistic - test.df for test in tests) / n * (squares / n - (total / n) ** 2)
    judged = strength(strongest.p_value, evidence.alpha, explained >= (_LEAST_VARIATION * total / n) ** 2, len(tests))
    robust = evidence.covariance
    if verdict_of(judged) == "ok":
        return Finding("ok", Spread(judged, strongest.p_value, "", math.nan, robust), statistics)
    best = max(_patterns(evidence), key=lambda pattern: pattern.gain)
    low, high = np.quantile(best.variances, [0.05, 0.95] if best.smooth else [0, 1])
    note = Spread(judged, strongest.p_value, best.driver, (high / low) ** 0.5, robust)
    verdict = "handled" if robust else verdict_of(judged)
    remedy = Remedy(cov="HC3") if not robust else None
    return Finding(verdict, note, statistics, remedy, (best.driver,), weights=1 / best.variances)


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
    if len(drivers) > _MOST_DRIVERS:
        sizes = np.abs(evidence.scaled) - np.abs(evidence.scaled).mean()
        drivers = dict(sorted(drivers.items(), key=lambda pair: -_promise(pair[1], sizes))[:_MOST_DRIVERS])
    for driver, values in (drivers | {"the fitted value": evidence.rows.measures.fitted}).items():
        yield pattern(driver, _smooth_variance(values, squares), True, 2)
    for factor, levels in design.factors.items():
        codes = factor_levels(design.plan, factor, batch[:], design.state).codes
        shrunk = (np.bincount(codes, squares) + 1) / (np.bincount(codes) + 1)
        yield pattern(factor.name, shrunk[codes], False, len(levels) - 1)


def _promise(driver: Floats, sizes: Floats) -> float:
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
