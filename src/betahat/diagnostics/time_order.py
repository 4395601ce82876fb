"""The rows in the order of time, and the products of their residuals with earlier ones."""

from __future__ import annotations

from collections.abc import Collection
from typing import NamedTuple

import numpy as np
from numpy.lib.stride_tricks import sliding_window_view

from betahat.arrays import Floats, Indices
from betahat.design.transforms import transform_of
from betahat.diagnostics.evidence import Evidence
from betahat.diagnostics.notes import Obstacle
from betahat.diagnostics.remedy import Remedy
from betahat.diagnostics.units import is_time, panel_unit
from betahat.estimation.hat import in_time_order
from betahat.formula.syntax import Expression, Name, map_names, names_in
from betahat.formula.terms import Formula
from betahat.sources.base import Levels

LONGEST_LAG = 12
HELD_RESIDUALS = 100_000


class Order(NamedTuple):
    unit: str | None
    time: str | None
    """A column that the fit names, or that looks like a time and rises with each unit's rows."""
    places: Indices
    """Those of `rows`, by unit and then earliest first."""
    known: bool
    """Whether anything says that this is the order of time."""


def order_of(evidence: Evidence) -> Order:
    plan, unit, columns = evidence.plan, evidence.once(panel_unit), evidence.rows.batch.columns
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
    return Order(unit, time, places, bool(time or plan.lags or plan.unit or plan.errors or has_hac_errors(evidence)))


def has_hac_errors(evidence: Evidence) -> bool:
    return (evidence.covariance or "").startswith(("HAC", "DK"))


class LaggedResiduals(NamedTuple):
    gram: Floats
    """E'E, where column j of E is the residual j steps earlier in the same unit, over s, and 0 if there is none."""
    left: Floats
    """The same for what the design leaves of E."""
    induced: Floats
    """The sums of the hat matrix's diagonals 1, 2, ...: by these, least squares itself correlates the residuals."""
    series: Floats
    """The earliest residuals, over s."""


def lagged_residuals(evidence: Evidence) -> LaggedResiduals | Obstacle:
    estimate, order, steps = evidence.estimate, evidence.once(order_of), np.diff(evidence.response)
    if not order.known and ((steps >= 0).all() or (steps <= 0).all()):
        return "sorted"
    if estimate.design.plan.by_frequency:
        return "frequencies"
    units = evidence.numbers(order.unit)[order.places] if order.unit else np.zeros(len(order.places))
    if order.time and not (np.diff(units) != 0)[np.diff(evidence.numbers(order.time)[order.places]) == 0].all():
        return "repeated times"
    longest = max(1, min(LONGEST_LAG, estimate.df_resid // 8))
    if order.unit:
        counts = np.unique(units, return_counts=True)[1]
        if estimate.absorbed and counts.max() < 3:
            return "short units"
        longest = max(1, min(longest, int(counts.mean()) // 8))
    return _within_levels(evidence.on_sample, longest) if estimate.absorbed else _streamed(evidence, longest)


def _streamed(evidence: Evidence, longest: int) -> LaggedResiduals:
    """In one pass, which carries the last rows of each block over to the next."""
    estimate, rank = evidence.estimate, evidence.estimate.rank
    gram, across, induced = np.zeros((longest + 1, longest + 1)), np.zeros((rank, longest + 1)), np.zeros(longest)
    run, rows, series = np.zeros(longest), np.zeros((longest, rank)), np.empty(0)
    for z, residuals in in_time_order(evidence.model, longest):
        run = np.concatenate([run[-longest:], residuals / estimate.sigma])
        series = np.append(series, run[longest:]) if len(series) < HELD_RESIDUALS else series
        lagged = np.ascontiguousarray(sliding_window_view(run, longest + 1).T[::-1])
        if estimate.design.plan.unit:
            lagged *= residuals != 0  # the rows that part the units
        gram += lagged @ lagged.T
        across += (lagged @ z).T
        if estimate.n < 10_000 * rank:  # or it is next to nothing
            rows = np.vstack([rows[-longest:], z])
            induced += [np.vdot(rows[longest:], rows[longest - j : -j]) for j in range(1, longest + 1)]
    return LaggedResiduals(gram, gram - across.T @ across, induced, series)


def _within_levels(evidence: Evidence, longest: int) -> LaggedResiduals:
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
    return LaggedResiduals(gram, gram - across @ across.T - evidence.absorbed_part(lagged), induced, lagged[0, places])


def moves_slowly(x: Floats) -> bool:
    """Whether it changes little from one row to the next: its correlation at lag 1 is over about 0.7."""
    return bool(np.mean(np.square(np.diff(x))) < 0.6 * x.var())


def residual_correlation(evidence: Evidence) -> float:
    """At lag 1, over `rows`."""
    residuals = evidence.standardized[evidence.once(order_of).places]
    return float(residuals[1:] @ residuals[:-1] / (residuals @ residuals + 1e-300))


def numeric_predictors(evidence: Evidence) -> dict[str, Floats]:
    """The main effects that are one number, in time order, by their code."""
    design = evidence.design
    variables = (term.variables[0] for term in design.formula.terms if len(term.variables) == 1)
    columns = {one.code: evidence.values(one) for one in variables if one not in design.factors}
    return {code: values[0][evidence.once(order_of).places] for code, values in columns.items() if len(values) == 1}


def trending_predictors(evidence: Evidence) -> int:
    return sum(map(moves_slowly, numeric_predictors(evidence).values()))


def has_trend(evidence: Evidence, time: str) -> bool:
    """Whether a predictor is the time, or a function of it that keeps rising or falling."""
    design, places = evidence.design, evidence.once(order_of).places
    for variable in (one for one in design.formula.variables if one not in design.factors):
        steps = np.diff(evidence.values(variable)[0][places])
        along = transform_of(variable.expression).spline and names_in(variable.expression)[0].key == time
        if along or (steps > 0).all() or (steps < 0).all():
            return True
    return False


def further_lag(evidence: Evidence, lag: int) -> Remedy | None:
    """This lag of the response or, if the model has it, the first that it lacks; or else the predictors' first lags."""
    response, present = evidence.left_side, {variable.expression for variable in evidence.formula.variables}
    for steps in (lag, *range(1, LONGEST_LAG + 2)):
        if _earlier(response.expression, steps) not in present:
            return Remedy(added=(f"lag({response.code}, {steps})",))
    added = lags_of_predictors(evidence.formula, (evidence.once(order_of).time,))
    return Remedy(added=added) if added else None


def lags_of_predictors(formula: Formula, times: Collection[str | None]) -> tuple[str, ...]:
    """The first lags that a model lacks of its main effects, but for those made from the response or the `times`.

    Beside lags of the response, a predictor's effect must linger as a shock does, unless its own lag takes that back.
    """
    assert formula.response is not None
    barred = {*times, *(name.name for name in names_in(formula.response.expression))}
    present = {variable.expression for variable in formula.variables}
    return tuple(
        f"lag({variable.code})"
        for variable, *more in (term.variables for term in formula.terms)
        if not more and _earlier(variable.expression, 1) not in present
        if not any(name.lag or name.name in barred for name in names_in(variable.expression))
    )


def _earlier(expression: Expression, steps: int) -> Expression:
    return map_names(expression, lambda name: Name(name.name, name.lag + steps))
