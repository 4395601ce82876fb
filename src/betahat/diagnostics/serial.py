"""Checks on the residuals in time order: autocorrelation, and a unit root."""

from __future__ import annotations

import math
from contextlib import suppress
from functools import partial
from typing import Literal, NamedTuple

import numpy as np
from numpy.lib.stride_tricks import sliding_window_view
from scipy.special import chdtrc

from betahat.arrays import Floats, Indices
from betahat.diagnostics.evidence import Evidence
from betahat.diagnostics.finding import LEAST_SHARE, Finding, Statistic, not_checked, strength, verdict_of
from betahat.diagnostics.notes import Autocorrelation, Obstacle, ShortPanel, Strength, UnitRoot
from betahat.diagnostics.remedy import Remedy
from betahat.diagnostics.statistics import breusch_godfrey, dickey_fuller, durbin_watson, engle_granger_limit, explained
from betahat.diagnostics.units import clustering, is_time, panel_unit, share_of_pairs
from betahat.errors import BetahatError
from betahat.estimation.autoregressive.rows import innovations
from betahat.estimation.covariance.hac import default_lag
from betahat.estimation.hat import in_time_order
from betahat.formula.syntax import Name, map_names, names_in
from betahat.formula.terms import Formula
from betahat.sources.base import Levels

_LONGEST = 12
_HELD = 100_000
_LEAST_UNTIMED = 0.6
"""The order of a file may only reflect how it was sorted, so a weaker correlation in it is no more than a doubt."""


class Order(NamedTuple):
    unit: str | None
    time: str | None
    """A column that the fit names, or that looks like a time and rises with each unit's rows."""
    places: Indices
    """Those of `rows`, by unit and then earliest first."""
    known: bool
    """Whether anything says that this is the order of time."""


def order_of(evidence: Evidence) -> Order:
    plan, unit, columns = evidence.estimate.design.plan, evidence.once(panel_unit), evidence.rows.batch.columns
    units = evidence.numbers(unit) if unit else np.zeros(len(evidence.rows))
    places, time = np.argsort(units, kind="stable"), plan.time
    within = np.diff(units[places]) == 0
    for name in () if time else columns:
        if name in evidence.model.source.names and not isinstance(columns[name], Levels) and is_time(evidence, name):
            times = evidence.numbers(name)
            shuffled = np.lexsort((times, units)) if unit else places
            if (np.diff(times[shuffled])[within] > 0).all():
                time = name
                break
    places = np.lexsort((evidence.numbers(time), units)) if time else places
    return Order(unit, time, places, bool(time or plan.lags or plan.unit or plan.errors or _is_hac(evidence)))


def _is_hac(evidence: Evidence) -> bool:
    return (evidence.covariance or "").startswith(("HAC", "DK"))


class _Lagged(NamedTuple):
    gram: Floats
    """E'E, where column j of E is the residual j steps earlier in the same unit, over s, and 0 if there is none."""
    left: Floats
    """The same for what the design leaves of E."""
    induced: Floats
    """The sums of the hat matrix's diagonals 1, 2, ...: by these, least squares itself correlates the residuals."""
    series: Floats
    """The earliest residuals, over s."""


def _lagged(evidence: Evidence) -> _Lagged | Obstacle:
    estimate, order, steps = evidence.estimate, evidence.once(order_of), np.diff(evidence.response)
    if not order.known and ((steps >= 0).all() or (steps <= 0).all()):
        return "sorted"
    if estimate.design.plan.by_frequency:
        return "frequencies"
    units = evidence.numbers(order.unit)[order.places] if order.unit else np.zeros(len(order.places))
    if order.time and not (np.diff(units) != 0)[np.diff(evidence.numbers(order.time)[order.places]) == 0].all():
        return "repeated times"
    longest = max(1, min(_LONGEST, estimate.df_resid // 8))
    if order.unit:
        counts = np.unique(units, return_counts=True)[1]
        if estimate.absorbed and counts.max() < 3:
            return "short units"
        longest = max(1, min(longest, int(counts.mean()) // 8))
    return _swept(evidence.on_sample, longest) if estimate.absorbed else _streamed(evidence, longest)


def _streamed(evidence: Evidence, longest: int) -> _Lagged:
    estimate, rank = evidence.estimate, evidence.estimate.rank
    gram, across, induced = np.zeros((longest + 1, longest + 1)), np.zeros((rank, longest + 1)), np.zeros(longest)
    run, rows, series = np.zeros(longest), np.zeros((longest, rank)), np.empty(0)
    for z, residuals in in_time_order(evidence.model, longest):
        run = np.concatenate([run[-longest:], residuals / estimate.sigma])
        series = np.append(series, run[longest:]) if len(series) < _HELD else series
        lagged = np.ascontiguousarray(sliding_window_view(run, longest + 1).T[::-1])
        if estimate.design.plan.unit:
            lagged *= residuals != 0  # the rows that part the units
        gram += lagged @ lagged.T
        across += (lagged @ z).T
        if estimate.n < 10_000 * rank:  # or it is next to nothing
            rows = np.vstack([rows[-longest:], z])
            induced += [np.vdot(rows[longest:], rows[longest - j : -j]) for j in range(1, longest + 1)]
    return _Lagged(gram, gram - across.T @ across, induced, series)


def _swept(evidence: Evidence, longest: int) -> _Lagged:
    """With absorbed factors, from rows in memory. Their part of the hat matrix is that of evenly crossed factors."""
    estimate, (unit, time, places, _), n = evidence.estimate, evidence.once(order_of), len(evidence.rows)
    assert estimate.absorbed is not None
    ticks = np.unique(evidence.numbers(time), return_inverse=True)[1][places] if time else np.arange(n)
    if unit:
        ticks += np.unique(evidence.numbers(unit), return_inverse=True)[1][places] * (n + longest)
    roots, q = np.sqrt(evidence.weights), evidence.orthonormal(evidence.rows)
    lagged, induced = np.zeros((longest + 1, n)), np.zeros(longest)
    lagged[0] = evidence.rows.measures.residual * roots / estimate.sigma
    for lag in range(1, longest + 1):
        found = np.searchsorted(ticks, ticks - lag)
        now, before = places[(paired := ticks[found] == ticks - lag)], places[found[paired]]
        lagged[lag, now] = lagged[0, before]
        shared = sum(
            (codes[now] == codes[before]) / totals[codes[now]] - 1 / estimate.total_weight
            for codes, totals in zip(evidence.levels(evidence.rows), estimate.absorbed.indicators.weights, strict=True)
        )
        induced[lag - 1] = np.vdot(q[now], q[before]) + np.sum(roots[now] * roots[before] * shared)
    gram, across = lagged @ lagged.T, lagged @ q
    return _Lagged(gram, gram - across @ across.T - evidence.absorbed_part(lagged), induced, lagged[0, places])


def autocorrelation(evidence: Evidence) -> Finding:
    """Regress the residuals on the design and their own past: one step of it, and up to 12 for a season."""
    if evidence.estimate.errors:
        return _of_innovations(evidence)
    estimate, plan, lagged = evidence.estimate, evidence.estimate.design.plan, evidence.once(_lagged)
    if isinstance(lagged, str):
        return not_checked(lagged)
    (gram, left, induced, series), (unit, time, places, timed) = lagged, evidence.once(order_of)
    assert plan.formula.response is not None
    response = {name.name for name in names_in(plan.formula.response.expression)}
    past = any(name.name in response for name in plan.formula.predictors)
    units = evidence.numbers(unit) if unit else np.zeros(len(places))
    if unit and past and estimate.absorbed and (periods := len(units) / len(np.unique(units))) < 30:
        return Finding("doubtful", ShortPanel(unit, periods))
    tested = evidence.on_sample.estimate if estimate.absorbed else estimate
    n, orders = tested.n, sorted({1, len(induced)})
    statistics = [Statistic(f"Breusch-Godfrey, order {p}", *breusch_godfrey(n, gram, left, p)) for p in orders]
    watson = math.nan if unit else durbin_watson(gram, series[0])
    statistics += [Statistic("Durbin-Watson", watson)] * (not unit)

    # The verdict discounts what least squares induces, which is much in a small group that has its own coefficient.
    excess = gram[1:, :1] + induced[:, None]
    shares = {p: explained(left[1 : p + 1, 1 : p + 1], excess[:p])[0][0] / gram[0, 0] for p in orders}
    p_values = {p: float(chdtrc(p, tested.df_resid * share)) for p, share in shares.items()}
    order = min(orders, key=lambda p: (shares[p] - p / n < LEAST_SHARE or p_values[p] > 0.05, p_values[p]))
    judged = strength(p_values[order], evidence.alpha, shares[order] - order / n >= LEAST_SHARE, len(orders))
    correlations = (
        np.clip(excess[:, 0] / np.maximum(gram.diagonal()[1:], 1e-9), -1, 1) if unit else gram[0, 1:] / gram[0, 0]
    )
    lag = 1 + int(np.argmax(np.abs(excess[: 1 if judged == "none" else order])))

    consequence: Literal["errors", "bias", "handled", "long memory", ""]
    verdict, remedy, alternative = verdict_of(judged), None, None
    slight = abs(correlations[lag - 1]) < _LEAST_UNTIMED or evidence.binary  # such files are often sorted by outcome
    if verdict == "problem" and slight and not timed:
        verdict = "doubtful"
    within = np.flatnonzero(np.diff(units[places]) == 0)
    if verdict == "ok":
        consequence = ""
    elif past:
        consequence, remedy = "bias", _further_lag(plan.formula, lag)
    elif _is_hac(evidence) and (
        correlations[0] > 0.8 if unit else evidence.once(unit_root).verdict in ("problem", "doubtful")
    ):
        verdict, consequence = "doubtful", "long memory"
    elif _is_hac(evidence) or share_of_pairs(evidence, places[within + 1], places[within]) >= 0.5:
        verdict = consequence = "handled"
    else:
        consequence, remedy = (
            "errors",
            clustering(evidence, unit, 10 if plan.unit and not plan.clusters else 2) if unit else None,
        )
        if remedy is None:
            length = n // len(np.unique(units))
            remedy = _further_lag(plan.formula, lag) if plan.clusters else _hac(length, correlations[0], lag)
        if verdict == "problem" and not evidence.original and unit == plan.unit:
            alternative = _autoregressive(evidence, ["AR"])
    note = Autocorrelation(
        judged,
        p_values[order],
        (time if unit else plan.time) or ("" if timed else None),
        correlations[lag - 1],
        lag,
        watson,
        consequence,
        evidence.covariance,
        unit,
    )
    return Finding(verdict, note, tuple(statistics), remedy, alternative=alternative)


def _of_innovations(evidence: Evidence) -> Finding:
    """Ljung and Box's test, over the lags of the errors and up to 12 more, as the series' length allows."""
    estimate, plan = evidence.model.estimate, evidence.model.estimate.design.plan
    assert estimate.errors is not None
    order, n = estimate.errors.order, estimate.n
    found = innovations(evidence.model)
    length = n if found.line.units is None else int(np.bincount(found.line.units).max())
    correlations, pairs = found.autocorrelations(order + max(1, min(_LONGEST, length // 8)))
    if (df := int(np.count_nonzero(pairs)) - order) < 1:
        return not_checked("short units")
    statistic = n * (n + 2) * float(np.sum(np.square(correlations) / np.maximum(pairs, 1)))
    p_value, lag = float(chdtrc(df, statistic)), 1 + int(np.argmax(np.abs(correlations)))
    judged = strength(p_value, evidence.alpha, (statistic - df) / n >= LEAST_SHARE)
    remedy = None
    if judged == "clear" and not evidence.original:
        higher = ["AR", *(f"AR({p})" for p in (max(lag, order + 1), lag + order + 1, 2 * lag + 1) if p < length / 2)]
        remedy = _autoregressive(evidence, higher) or _hac(length, estimate.errors.phi[:1].sum(), lag)
    size = correlations[lag - 1], lag, math.nan
    note = Autocorrelation(judged, p_value, plan.time or "", *size, "innovations", None, plan.unit)
    return Finding(verdict_of(judged), note, (Statistic("Ljung-Box", statistic, df, p_value),), remedy)


def _autoregressive(evidence: Evidence, names: list[str]) -> Remedy | None:
    """The first of these errors that can be fitted, and that leave no autocorrelation.

    A panel's units are seldom long enough for the order to be chosen, so there it starts from 1.
    """
    if evidence.estimate.design.plan.unit:
        names = ["AR(1)", "AR(2)", *names[1:]]
    for remedy in (Remedy(errors=name) for name in names if evidence.estimate.n <= 2 * _HELD):
        with suppress(BetahatError):
            if _of_innovations(evidence.after(remedy)).verdict != "problem":
                return remedy
    return None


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
    estimate, (unit, _, _, timed) = evidence.estimate, evidence.once(order_of)
    if evidence.binary or unit:
        return not_checked("panel" if unit else "two values")
    if estimate.errors:  # which describe a slow return to 0, but are no cure for none
        series = innovations(evidence.model).residuals[:_HELD]
        rho = 1 - np.square(np.diff(series)).sum() / (2 * series @ series)
    elif isinstance(lagged := evidence.once(_lagged), str):
        return not_checked(lagged)
    else:
        series, rho = lagged.series, 1 - durbin_watson(lagged.gram, lagged.series[0]) / 2
    if estimate.df_resid < 12:
        return not_checked("few rows")
    time = estimate.design.plan.time or ("" if timed else None)
    if rho < 0.55:
        return Finding("ok", UnitRoot("none", time, rho, math.nan, math.nan))
    trending = trending_predictors(evidence)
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
    return {code: values[0][evidence.once(order_of).places] for code, values in columns.items() if len(values) == 1}


def trending_predictors(evidence: Evidence) -> int:
    """The number of predictors that change little from one row to the next."""
    return sum(bool(np.mean(np.square(np.diff(x))) < 0.6 * x.var()) for x in _numeric(evidence).values())


def _differences(evidence: Evidence) -> Remedy | None:
    """The same model for the changes, in which a straight trend is the intercept; or else the response's own past."""
    formula, numeric = evidence.estimate.design.formula, _numeric(evidence)
    assert formula.response is not None
    if formula.offsets or any(len(term.variables) > 1 for term in formula.terms):
        return _further_lag(formula, 1)
    steady = tuple(code for code, x in numeric.items() if np.ptp(np.diff(x)) <= 0.11 * abs(np.mean(np.diff(x))))
    replaced = tuple((code, f"diff({code})") for code in numeric if code not in steady)
    return Remedy(f"diff({formula.response.code})", replaced, dropped=steady)
