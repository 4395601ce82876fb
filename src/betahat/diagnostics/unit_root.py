"""Whether the residuals of a series wander, so that the regression may be spurious."""

from __future__ import annotations

import math

import numpy as np

from betahat.diagnostics.evidence import Evidence
from betahat.diagnostics.finding import Finding, Statistic, not_checked, verdict_of
from betahat.diagnostics.notes import Strength, UnitRoot
from betahat.diagnostics.remedy import Remedy
from betahat.diagnostics.statistics import dickey_fuller, durbin_watson, engle_granger_limit
from betahat.diagnostics.time_order import (
    HELD_RESIDUALS,
    LONGEST_LAG,
    further_lag,
    lagged_residuals,
    numeric_predictors,
    order_of,
    trending_predictors,
)
from betahat.estimation.autoregressive.rows import innovations


def unit_root(evidence: Evidence) -> Finding:
    """Engle and Granger's test. The residuals must show that they return to 0, but only if they are slow to."""
    estimate, (unit, _, _, timed) = evidence.estimate, evidence.once(order_of)
    if evidence.binary or unit:
        return not_checked("panel" if unit else "two values")
    if estimate.errors:  # which describe a slow return to 0, but are no cure for none
        series = innovations(evidence.model).residuals[:HELD_RESIDUALS]
        rho = 1 - np.square(np.diff(series)).sum() / (2 * series @ series)
    elif isinstance(lagged := evidence.once(lagged_residuals), str):
        return not_checked(lagged)
    else:
        series, rho = lagged.series, 1 - durbin_watson(lagged.gram, lagged.series[0]) / 2
    if estimate.df_resid < 12:
        return not_checked("few rows")
    time = estimate.design.plan.time or ("" if timed else None)
    if rho < 0.55:
        return Finding("ok", UnitRoot("none", time, rho, math.nan, math.nan))
    trending = trending_predictors(evidence)
    t = dickey_fuller(series, min(LONGEST_LAG, len(series) // 12))
    limit = engle_granger_limit(len(series), min(trending, 5))
    least = min(1 - 25 / estimate.n, 0.8) if timed and trending else 0.8  # a unit root keeps n (1 - r) under about 25
    judged: Strength = "none"
    if t > limit and rho >= least and estimate.n >= 25 and not estimate.design.plan.clusters:
        judged = "clear"
    elif t > limit or (t > limit - 0.6 and rho >= 0.7):
        judged = "doubtful"
    remedy = _differences(evidence) if judged == "clear" else None
    return Finding(verdict_of(judged), UnitRoot(judged, time, rho, t, limit), (Statistic("Engle-Granger", t),), remedy)


def _differences(evidence: Evidence) -> Remedy | None:
    """The same model for the changes, in which a straight trend is the intercept; or else the response's own past."""
    formula, numeric = evidence.formula, numeric_predictors(evidence)
    if formula.offsets or any(len(term.variables) > 1 for term in formula.terms):
        return further_lag(evidence, 1)
    steady = tuple(code for code, x in numeric.items() if np.ptp(np.diff(x)) <= 0.11 * abs(np.mean(np.diff(x))))
    replaced = tuple((code, f"diff({code})") for code in numeric if code not in steady)
    return Remedy(f"diff({evidence.left_side.code})", replaced, dropped=steady)
