"""Whether the residuals are normal."""

from __future__ import annotations

import numpy as np

from betahat.diagnostics.evidence import Evidence
from betahat.diagnostics.finding import Finding, Statistic, not_checked, strength, verdict_of
from betahat.diagnostics.notes import Shape

_LEAST_SKEWNESS, _LEAST_KURTOSIS = 0.5, 1.0
MOST_SHAPIRO = 5000


def normality(evidence: Evidence) -> Finding:
    """Shapiro and Wilk's test on the standardized residuals, weighed by their skewness and kurtosis."""
    from scipy.stats import shapiro

    if evidence.binary:
        return not_checked("two values")
    residuals = evidence.standardized[evidence.rows.measures.leverage < 1]
    if evidence.estimate.df_resid < 5 or len(residuals) < 5 or np.ptp(residuals) < 1e-9:
        return not_checked("few rows")
    w, p_value = shapiro(np.random.default_rng(evidence.seed).permutation(residuals)[:MOST_SHAPIRO])
    skewness, kurtosis = evidence.sums.shape
    statistics = (
        Statistic("Shapiro-Wilk", w, p_value=p_value),
        Statistic("skewness", skewness),
        Statistic("excess kurtosis", kurtosis),
    )
    judged = strength(p_value, evidence.alpha, abs(skewness) >= _LEAST_SKEWNESS or abs(kurtosis) >= _LEAST_KURTOSIS)
    note = Shape(judged, p_value, skewness, kurtosis, evidence.estimate.df_resid >= 100)
    return Finding(verdict_of(judged), note, statistics)
