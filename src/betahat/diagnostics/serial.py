"""Checks on the residuals in time order: autocorrelation, and a unit root."""

from __future__ import annotations

import math
from functools import partial
from typing import Literal, NamedTuple

import numpy as np
from numpy.lib.stride_tricks import sliding_window_view
from scipy.special import chdtrc

from betahat.arrays import Floats
from betahat.diagnostics.evidence import Evidence
from betahat.diagnostics.finding import LEAST_SHARE, Finding, Statistic, not_checked, strength, verdict_of
from betahat.diagnostics.notes import Autocorrelation, Obstacle, Strength, UnitRoot
from betahat.diagnostics.remedy import Remedy
from betahat.diagnostics.statistics import breusch_godfrey, dickey_fuller, durbin_watson, engle_granger_limit, explained
from betahat.diagnostics.units import is_time, share_of_pairs
from betahat.estimation.covariance.hac import default_lag
from betahat.estimation.hat import in_time_order
from betahat.formula.syntax import Name, map_names, names_in
from betahat.formula.terms import Formula

_LONGEST = 12
_HELD = 100_000
_LEAST_UNTIMED = 0.6
"""The order of a file may only reflect how it was sorted, so a weaker correlation in it is no more than a doubt."""


class _Lagged(NamedTuple):
    gram: Floats
    """E'E, where column j of E is the residual j rows earlier, over s, and 0 before the start."""
    across: Floats
    """Q'E"""
    induced: Floats
    """The sums of the hat matrix's diagonals 1, 2, ...: by these, least squares itself correlates the residuals."""
    series: Floats
    """The earliest residuals, over s."""


def _lagged(evidence: Evidence) -> _Lagged | Obstacle:
    estimate, steps = evidence.estimate, np.diff(evidence.response)
    if not evidence.once(is_timed) and ((steps >= 0).all() or (steps <= 0).all()):
        return "sorted"
    if estimate.design.plan.by_frequency:
        return "frequencies"
    if estimate.design.plan.unit:
        return "panel"
    rank, longest = estimate.rank, max(1, min(_LONGEST, estimate.df_resid // 8))
    gram, across, induced = np.zeros((longest + 1, longest + 1)), np.zeros((rank, longest + 1)), np.zeros(longest)
    run, rows, series = np.zeros(longest), np.zeros((longest, rank)), np.empty(0)
    for z, residuals in in_time_order(evidence.model):
        run = np.concatenate([run[-longest:], residuals / estimate.sigma])
        rows = np.vstack([rows[-longest:], z])
        series = np.append(series, run[longest:]) if len(series) < _HELD else series
        lagged = np.ascontiguousarray(sliding_window_view(run, longest + 1)[:, ::-1])
        gram += lagged.T @ lagged
        across += z.T @ lagged
        induced += [np.vdot(rows[longest:], rows[longest - j : -j]) for j in range(1, longest + 1)]
    return _Lagged(gram, across, induced, series)


def is_timed(evidence: Evidence) -> bool:
    """Whether the fit's options, or a column of times that rises with the rows, say that their order is time's."""
    plan = evidence.estimate.design.plan
    if plan.time or plan.lags or _is_hac(evidence):
        return True
    times = (name for name in (*plan.numeric, *evidence.others) if is_time(evidence, name))
    return any((np.diff(evidence.numbers(name)) > 0).all() for name in times)


def _is_hac(evidence: Evidence) -> bool:
    robust = evidence.estimate.robust
    return robust is not None and robust.name.startswith("HAC")


def autocorrelation(evidence: Evidence) -> Finding:
    """Regress the residuals on the design and their own past: one step of it, and up to 12 for a season."""
    estimate, plan, lagged = evidence.estimate, evidence.estimate.design.plan, evidence.once(_lagged)
    if isinstance(lagged, str):
        return not_checked(lagged)
    n, (gram, across, induced, series) = estimate.n, lagged
    orders = sorted({1, len(induced)})
    statistics = [Statistic(f"Breusch-Godfrey, order {p}", *breusch_godfrey(n, gram, across, p)) for p in orders]
    statistics.append(Statistic("Durbin-Watson", durbin_watson(gram, series[0])))

    # The verdict discounts what least squares induces, which is much in a small group that has its own coefficient.
    excess, left = gram[1:, :1] + induced[:, None], (gram - across.T @ across)[1:, 1:]
    shares = {p: explained(left[:p, :p], excess[:p])[0][0] / gram[0, 0] for p in orders}
    p_values = {p: float(chdtrc(p, estimate.df_resid * share)) for p, share in shares.items()}
    order = min(orders, key=lambda p: (shares[p] - p / n < LEAST_SHARE or p_values[p] > 0.05, p_values[p]))
    judged = strength(p_values[order], evidence.alpha, shares[order] - order / n >= LEAST_SHARE, len(orders))
    correlations = gram[0, 1:] / gram[0, 0]
    lag = 1 + int(np.argmax(np.abs(excess[: 1 if judged == "none" else order])))

    assert plan.formula.response is not None
    response, places = plan.formula.response, evidence.time_order
    past = {name.name for name in names_in(response.expression)} & {name.name for name in plan.formula.predictors}
    consequence: Literal["errors", "bias", "handled", "long memory", ""]
    verdict, remedy = verdict_of(judged), None
    slight = abs(correlations[lag - 1]) < _LEAST_UNTIMED or evidence.binary  # such files are often sorted by outcome
    if verdict == "problem" and slight and not evidence.once(is_timed):
        verdict = "doubtful"
    if verdict == "ok":
        consequence = ""
    elif past:
        consequence, remedy = "bias", _further_lag(plan.formula, lag)
    elif _is_hac(evidence) and evidence.once(unit_root).verdict != "ok":
        verdict, consequence = "doubtful", "long memory"
    elif _is_hac(evidence) or share_of_pairs(evidence, places[1:], places[:-1]) >= 0.5:
        verdict = consequence = "handled"
    else:
        consequence = "errors"
        remedy = _further_lag(plan.formula, lag) if plan.clusters else _hac(n, correlations[0], lag)
    time, robust = plan.time or ("" if evidence.once(is_timed) else None), evidence.covariance
    size = correlations[lag - 1], lag, statistics[-1].statistic
    note = Autocorrelation(judged, p_values[order], time, *size, consequence, robust)
    return Finding(verdict, note, tuple(statistics), remedy)


def _further_lag(formula: Formula, lag: int) -> Remedy | None:
    """This lag of the response or, if the model has it, the first that it lacks."""
    response, present = formula.response, {variable.expression for variable in formula.variables}
    assert response is not None
    for steps in (lag, *range(1, _LONGEST + 2)):
        shifted = map_names(response.expression, partial(_earlier, steps))
        if shifted not in present:
            return Remedy(added=(f"lag({response.code}, {steps})",))
    return None


def _earlier(steps: int, name: Name) -> Name:
    return Name(name.name, name.lag + steps)


def _hac(n: int, rho: float, lag: int) -> Remedy:
    """With Andrews's lag for Bartlett's weights under an AR(1), where that is far past the default."""
    rho = min(abs(rho), 0.97)
    wanted = min(max(round(1.1447 * (4 * rho**2 * n / (1 - rho**2) ** 2) ** (1 / 3)), 2 * lag), n // 4)
    return Remedy(cov=f"HAC({wanted})" if wanted > 2 * default_lag(n) else "HAC")


def unit_root(evidence: Evidence) -> Finding:
    """Engle and Granger's test. The residuals must show that they return to 0, but only if they are slow to."""
    estimate, lagged = evidence.estimate, evidence.once(_lagged)
    if evidence.binary:
        return not_checked("two values")
    if isinstance(lagged, str) or estimate.df_resid < 12:
        return not_checked(lagged if isinstance(lagged, str) else "few rows")
    series, timed = lagged.series, evidence.once(is_timed)
    time = estimate.design.plan.time or ("" if timed else None)
    rho = 1 - durbin_watson(lagged.gram, series[0]) / 2
    if rho < 0.55:
        return Finding("ok", UnitRoot("none", time, rho, math.nan, math.nan))
    trending = _trending(evidence)
    t = dickey_fuller(series, min(_LONGEST, len(series) // 12))
    limit = engle_granger_limit(len(series), min(trending, 5))
    least = min(1 - 25 / estimate.n, 0.8) if timed and trending else 0.8  # a unit root keeps n (1 - r) under about 25
    judged: Strength = "none"
    if t > limit and rho >= least and estimate.n >= 25 and not estimate.design.plan.clusters:
        judged = "clear"
    elif t > limit or (t > limit - 0.6 and rho >= 0.7):
        judged = "doubtful"
    remedy = _differences(evidence) if judged == "clear" else None
    return Finding(verdict_of(judged), UnitRoot(judged, time, rho, t, limit), (Statistic("Engle-Granger", t),), remedy)


def _numeric(evidence: Evidence) -> dict[str, Floats]:
    """The main effects that are one number, in time order, by their code."""
    design = evidence.estimate.design
    variables = (term.variables[0] for term in design.formula.terms if len(term.variables) == 1)
    columns = {one.code: evidence.values(one) for one in variables if one not in design.factors}
    return {code: values[0][evidence.time_order] for code, values in columns.items() if len(values) == 1}


def _trending(evidence: Evidence) -> int:
    """The number of predictors that change little from one row to the next."""
    return sum(bool(np.mean(np.square(np.diff(x))) < 0.6 * x.var()) for x in _numeric(evidence).values())


def _differences(evidence: Evidence) -> Remedy | None:
    """The same model for the changes, in which a straight trend is the intercept; or else the response's own past."""
    formula, numeric = evidence.estimate.design.formula, _numeric(evidence)
    assert formula.response is not None
    if formula.offsets or any(len(term.variables) > 1 for term in formula.terms):
        return _further_lag(formula, 1)
    steady = tuple(code for code, x in numeric.items() if np.ptp(np.diff(x)) <= 0.11 * abs(np.mean(np.diff(x))))
    replaced = tuple((code, f"I({code} - lag({code}, 1))") for code in numeric if code not in steady)
    return Remedy(f"I({formula.response.code} - lag({formula.response.code}, 1))", replaced, dropped=steady)
