"""Whether the residuals depend on those before them."""

from __future__ import annotations

import math
from contextlib import suppress

import numpy as np
from scipy.special import chdtrc

from betahat.diagnostics.evidence import Evidence
from betahat.diagnostics.finding import DOUBT, LEAST_SHARE, Finding, Statistic, not_checked, strength, verdict_of
from betahat.diagnostics.notes import Autocorrelation, Consequence, ShortPanel
from betahat.diagnostics.remedy import Remedy
from betahat.diagnostics.statistics import (
    breusch_godfrey,
    durbin_watson,
    explained,
    ljung_box,
)
from betahat.diagnostics.time_order import (
    HELD_RESIDUALS,
    LONGEST_LAG,
    further_lag,
    has_hac_errors,
    lagged_residuals,
    order_of,
)
from betahat.diagnostics.unit_root import unit_root
from betahat.diagnostics.units import clustering, share_of_pairs
from betahat.errors import BetahatError
from betahat.estimation.autoregressive.rows import innovations
from betahat.estimation.covariance import default_lag
from betahat.formula.syntax import names_in

_SHORT_PANEL = 30
_LEAST_UNTIMED = 0.6
"""The order of a file may only reflect how it was sorted, so a weaker correlation in it is no more than a doubt."""


def autocorrelation(evidence: Evidence) -> Finding:
    """Regress the residuals on the design and their own past: one step of it, and up to 12 for a season."""
    estimate = evidence.estimate
    if estimate.errors:
        return _of_innovations(evidence)
    if isinstance(lagged := evidence.once(lagged_residuals), str):
        return not_checked(lagged)
    (gram, left, induced, series), (unit, time, _, timed) = lagged, evidence.once(order_of)
    if unit and estimate.absorbed and _has_lagged_response(evidence):
        periods = len(evidence.rows) / len(np.unique(evidence.numbers(unit)))
        if periods < _SHORT_PANEL:
            return Finding("doubtful", ShortPanel(unit, periods))
    tested = evidence.on_sample.estimate if estimate.absorbed else estimate
    n, orders = tested.n, sorted({1, len(induced)})
    statistics = [Statistic(f"Breusch-Godfrey, order {p}", *breusch_godfrey(n, gram, left, p)) for p in orders]
    watson = math.nan if unit else durbin_watson(gram, series[0])
    statistics += [Statistic("Durbin-Watson", watson)] * (not unit)

    # The verdict discounts what least squares induces, which is much in a small group that has its own coefficient.
    excess = gram[1:, 0] + induced
    shares = {p: explained(left[1 : p + 1, 1 : p + 1], excess[:p, None])[0][0] / gram[0, 0] for p in orders}
    p_values = {p: float(chdtrc(p, tested.df_resid * share)) for p, share in shares.items()}
    order = min(orders, key=lambda p: (shares[p] - p / n < LEAST_SHARE or p_values[p] > DOUBT, p_values[p]))
    judged = strength(p_values[order], evidence.alpha, shares[order] - order / n >= LEAST_SHARE, len(orders))
    correlations = (excess / np.maximum(gram.diagonal()[1:], 1e-9)).clip(-1, 1) if unit else gram[0, 1:] / gram[0, 0]
    lag = 1 + int(np.argmax(np.abs(excess[: 1 if judged == "none" else order])))

    verdict, remedy, alternative = verdict_of(judged), None, None
    slight = abs(correlations[lag - 1]) < _LEAST_UNTIMED or evidence.binary  # such files are often sorted by outcome
    if verdict == "problem" and slight and not timed:
        verdict = "doubtful"
    consequence: Consequence = "" if verdict == "ok" else _consequence(evidence, correlations[0])
    match consequence:
        case "long memory":
            verdict = "doubtful"
        case "handled":
            verdict = "handled"
        case "bias":
            remedy = further_lag(evidence, lag)
        case "errors":
            remedy = _robust_errors(evidence, n, correlations[0], lag)
            if verdict == "problem" and not evidence.original and unit == evidence.plan.unit:
                alternative = _autoregressive(evidence, ["AR"])
    time, size = (time if unit else evidence.plan.time) or ("" if timed else None), (correlations[lag - 1], lag, watson)
    note = Autocorrelation(judged, p_values[order], time, *size, consequence, evidence.covariance, unit)
    return Finding(verdict, note, tuple(statistics), remedy, alternative=alternative)


def _has_lagged_response(evidence: Evidence) -> bool:
    response = {name.name for name in names_in(evidence.left_side.expression)}
    return any(name.name in response for name in evidence.formula.predictors)


def _consequence(evidence: Evidence, rho: float) -> Consequence:
    """What the autocorrelation, `rho` at lag 1, does to this fit."""
    unit, _, places, _ = evidence.once(order_of)
    if _has_lagged_response(evidence):
        return "bias"
    if has_hac_errors(evidence):
        long = rho > 0.8 if unit else evidence.once(unit_root).verdict in ("problem", "doubtful")
        return "long memory" if long else "handled"
    within = np.flatnonzero(np.diff(evidence.numbers(unit)[places]) == 0) if unit else np.arange(len(places) - 1)
    return "handled" if share_of_pairs(evidence, places[within + 1], places[within]) >= 0.5 else "errors"


def _robust_errors(evidence: Evidence, n: int, rho: float, lag: int) -> Remedy | None:
    """Clustered by the unit if there are enough, or else HAC. A fit that has other clusters gets a lag instead."""
    plan, unit = evidence.plan, evidence.once(order_of).unit
    if unit and (remedy := clustering(evidence, unit, 10 if plan.unit and not plan.clusters else 2)):
        return remedy
    length = n // len(np.unique(evidence.numbers(unit))) if unit else n
    return further_lag(evidence, lag) if plan.clusters else _hac(length, rho, lag)


def _of_innovations(evidence: Evidence) -> Finding:
    """Ljung and Box's test, over the lags of the errors and up to 12 more, as the series' length allows."""
    estimate, plan = evidence.model.estimate, evidence.model.estimate.design.plan
    assert estimate.errors is not None
    order, n = estimate.errors.order, estimate.n
    found = innovations(evidence.model)
    length = n if found.line.units is None else int(np.bincount(found.line.units).max())
    correlations, pairs = found.autocorrelations(order + max(1, min(LONGEST_LAG, length // 8)))
    if (df := int(np.count_nonzero(pairs[1:])) - order) < 1:
        return not_checked("short units")
    statistic, p_value = (float(by_lag[pairs > 0][-1]) for by_lag in ljung_box(correlations, pairs, order))
    lag = 1 + int(np.nanargmax(np.abs(correlations * pairs)[1:]))
    judged = strength(p_value, evidence.alpha, (statistic - df) / n >= LEAST_SHARE)
    remedy = None
    if judged == "clear" and not evidence.original:
        higher = ["AR", *(f"AR({p})" for p in (max(lag, order + 1), lag + order + 1, 2 * lag + 1) if p < length / 2)]
        remedy = _autoregressive(evidence, higher) or _hac(length, estimate.errors.phi[:1].sum(), lag)
    size = correlations[lag], lag, math.nan
    note = Autocorrelation(judged, p_value, plan.time or "", *size, "innovations", None, plan.unit)
    return Finding(verdict_of(judged), note, (Statistic("Ljung-Box", statistic, df, p_value),), remedy)


def _autoregressive(evidence: Evidence, names: list[str]) -> Remedy | None:
    """The first of these errors that can be fitted, and that leave no autocorrelation.

    A panel's units are seldom long enough for the order to be chosen, so there it starts from 1.
    """
    if evidence.plan.unit:
        names = ["AR(1)", "AR(2)", *names[1:]]
    for remedy in (Remedy(errors=name) for name in names if evidence.estimate.n <= 2 * HELD_RESIDUALS):
        with suppress(BetahatError):
            if _of_innovations(evidence.after(remedy)).verdict != "problem":
                return remedy
    return None


def _hac(n: int, rho: float, lag: int) -> Remedy:
    """With Andrews's lag for Bartlett's weights under an AR(1), where that is far past the default."""
    rho = min(abs(rho), 0.97)
    wanted = min(max(round(1.1447 * (4 * rho**2 * n / (1 - rho**2) ** 2) ** (1 / 3)), 2 * lag), n // 4)
    return Remedy(cov=f"HAC({wanted})" if wanted > 2 * default_lag(n) else "HAC")
