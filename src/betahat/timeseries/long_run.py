"""Where an autoregression settles: its mean, and the long-run effects of its other predictors."""

from __future__ import annotations

import math
from dataclasses import replace
from typing import Any

import numpy as np

from betahat.arrays import Floats
from betahat.errors import ModelError
from betahat.formula.syntax import canonical, map_names, names_in
from betahat.formula.terms import Term
from betahat.inference.distributions import checked_level, percent, t_quantile
from betahat.table import Table
from betahat.timeseries.notes import Legend
from betahat.timeseries.order import other_terms
from betahat.timeseries.process import Process
from betahat.timeseries.stationarity import instability, judge_stationarity


def lasting_columns(process: Process) -> dict[str, list[int]]:
    """The columns of each predictor that can stay changed, with those of its lags; and of a straight trend."""
    design = process.model.estimate.design
    groups: dict[tuple[frozenset[str], int], list[tuple[int, int]]] = {}
    for term in other_terms(design.formula):
        roles = [process.roles[variable] for variable in term.variables]
        if set(roles) == {"predictor"} or roles == ["line"]:
            lag, key = _without_lag(term)
            for place, column in enumerate(range(design.terms[term].start, design.terms[term].stop)):
                groups.setdefault((key, place), []).append((abs(lag), column))
    return {design.names[min(group)[1]]: [column for _, column in group] for group in groups.values()}


def _without_lag(term: Term) -> tuple[int, frozenset[str]]:
    lag = min((name.lag for variable in term.variables for name in names_in(variable.expression)), default=0)
    moved = (map_names(one.expression, lambda name: replace(name, lag=name.lag - lag)) for one in term.variables)
    return lag, frozenset(map(canonical, moved))


def _long_run(process: Process, groups: list[list[int]]) -> tuple[Floats, Floats, Floats]:
    """The sum of each group of coefficients; that over 1 - sum of phi; and its standard error by the delta method."""
    estimate = process.model.estimate
    remainder, weights = 1 - float(process.phi.sum()), np.zeros((len(groups), len(estimate.solution)))
    for row, columns in zip(weights, groups, strict=True):
        row[columns] = 1.0
    totals = estimate.linear_combination(weights).values
    weights[:, list(process.lags.values())] = np.nan_to_num(totals)[:, None] / remainder
    gradient = estimate.linear_combination(weights / remainder, without_aliased=True)
    return totals, totals / remainder, np.where(np.isnan(totals), np.nan, estimate.std_errors_of(gradient.whitened))


def long_run_table(process: Process, level: float = 0.95) -> Table:
    estimate, groups, level = process.model.estimate, lasting_columns(process), checked_level(level)
    if not groups:
        raise ModelError("The model has no other predictor that could stay changed, and so no long-run effect.")
    if not process.stationary:
        raise ModelError(f"Only a stationary series settles after a change. {instability(process)}")
    totals, effects, errors = _long_run(process, list(groups.values()))
    margin = t_quantile(level, estimate.df) * errors
    table: dict[str, Any] = {"term": list(groups), "short_run": totals, "estimate": effects, "std_error": errors}
    doubt = bool(process.lags) and judge_stationarity(process).verdict != "yes"
    notes = [Legend("long run", process.name), *[Legend("long run in doubt")] * doubt]
    title = f"Long-run effects, with {percent(level)} intervals"
    return Table(table | {"lower": effects - margin, "upper": effects + margin}, title, notes)


def process_mean(process: Process, level: float = 0.95) -> tuple[float, float, float]:
    """c / (1 - sum of phi), the long-run effect of the constant, and its limits; NaN if the series has no one level."""
    estimate = process.model.estimate
    if not process.stationary or process.has_predictors:
        return math.nan, math.nan, math.nan
    if not estimate.design.formula.intercept:
        return 0.0, 0.0, 0.0
    _, mean, error = (values.item() for values in _long_run(process, [[0]]))
    margin = t_quantile(level, estimate.df) * error
    return mean, mean - margin, mean + margin
