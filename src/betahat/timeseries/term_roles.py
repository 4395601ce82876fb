"""What an autoregression's other terms stand for: a trend, a season, or a predictor of their own."""

from __future__ import annotations

from typing import Literal

import numpy as np

from betahat.design.evaluate import Evaluator
from betahat.design.transforms import transform_of
from betahat.estimation.estimate import Estimate
from betahat.formula.syntax import Call, Name, names_in, walk
from betahat.formula.terms import Variable
from betahat.sources.base import Column, Levels
from betahat.timeseries.held_columns import TREND
from betahat.timeseries.order import other_terms
from betahat.timeseries.origin import ForecastOrigin

Role = Literal["line", "trend", "season", "predictor"]
"""A line is a trend that is straight."""


def roles_of(estimate: Estimate, origin: ForecastOrigin) -> dict[Variable, Role]:
    """For each variable of the other terms."""
    plan = estimate.design.plan
    steady = {plan.time, TREND if origin.trend is not None else None}
    steady |= {name for name, column in origin.columns.items() if _is_steady(column)}

    def role(variable: Variable) -> Role:
        node, names = variable.expression, names_in(variable.expression)
        if plan.is_factor(node) and len(names) == 1 and _is_periodic(origin.columns.get(names[0].name)):
            return "season"
        if len(names) != 1 or names[0].name not in steady:
            return "predictor"
        if isinstance(node, Name):
            return "line"
        if any(isinstance(part, Call) and transform_of(part).spline for part in walk(node)):
            return "trend"
        low, high, *_ = estimate.spreads[names[0].key]
        times = np.unique(np.linspace(low, high, 997).round(6 if high - low < 200 and low % 1 else 0))
        evaluator = Evaluator(lambda _: times, plan.formula.text, estimate.design.state)
        values = evaluator.levels(node).codes if plan.is_factor(node) else evaluator.values(node)[0]
        moves = np.sign(np.diff(values))
        if np.count_nonzero(np.diff(moves[moves != 0])) > 2:  # it turns again and again
            return "season"
        return "predictor" if plan.is_factor(node) or len(np.unique(values)) < 3 else "trend"

    return {variable: role(variable) for term in other_terms(plan.formula) for variable in term.variables}


def _is_steady(column: Column) -> bool:
    """Whether it moves in equal steps, as a column of years does."""
    steps = np.diff(column[~np.isnan(column)]) if isinstance(column, np.ndarray) else np.zeros(0)
    return bool(len(steps) > 2 and steps[0] and np.allclose(steps, steps[0], rtol=0.12, atol=0))


def _is_periodic(column: Column | None) -> bool:
    """Whether it goes through four or more values, and then repeats them, as a column of months does."""
    if column is None:
        return False
    values = column.codes if isinstance(column, Levels) else column
    period = len(np.unique(values))
    return period >= 4 and bool((values[period:] == values[:-period]).all())
