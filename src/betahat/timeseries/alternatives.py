"""Other series that `ar` could be given in place of a fitted one."""

from __future__ import annotations

import numpy as np

from betahat.estimation.estimate import Estimate
from betahat.formula.syntax import Name, names_in
from betahat.timeseries.order import other_terms, response_lag
from betahat.timeseries.recent import Recent, other_inputs
from betahat.timeseries.series import TREND


class Alternatives:
    """Each keeps the other predictors, and is None where it does not apply."""

    def __init__(self, estimate: Estimate, order: int, recent: Recent) -> None:
        formula = self._formula = estimate.design.formula
        assert formula.response
        self._seasonal_lags = [lag for term in formula.terms if (lag := response_lag(formula, term)) > order]
        node, code = formula.response.expression, formula.response.code
        columns = {name.name for name in names_in(node)}
        lows = [
            estimate.spreads[name.key].low
            for name in formula.inputs
            if name.name in columns and name.key in estimate.spreads
        ]
        least = min(lows, default=-1) if isinstance(node, Name) and not formula.offsets else -1
        scales = ("log", "sqrt") if least > 0 else ("sqrt", "log1p") if least == 0 else ()
        lacks_trend = not has_trend(estimate, recent)
        self.same = self._written(code)
        self.scales = [self._written(f"{scale}({code})") for scale in scales]
        self.trend = self._written(code, TREND) if lacks_trend else None
        self.growth = self._written(f"log({code})", *[TREND] * lacks_trend) if least > 0 else None
        self.changes = None if formula.offsets else self._written(f"I({code} - lag({code}))")
        self.log_changes = self._written(f"I(log({code}) - lag(log({code})))") if least > 0 else None

    def _written(self, response: str, *added: str) -> str:
        formula = self._formula
        terms = [
            *(term.code for term in other_terms(formula)),
            *(f"lag({response},{lag})" for lag in self._seasonal_lags),
            *added,
        ]
        assert formula.response
        right = formula.rewritten(terms).removeprefix(f"{formula.response.code} ~ ")
        return response if right == "1" else f"{response} ~ {right}"


def has_trend(estimate: Estimate, recent: Recent) -> bool:
    """Whether the model has the counted trend, the time column, or another column that moves in equal steps."""
    plan = estimate.design.plan
    if recent.trend is not None or any(name.name == plan.time for name in other_inputs(plan)):
        return True
    steps = (np.diff(column[~np.isnan(column)]) for column in recent.columns.values() if isinstance(column, np.ndarray))
    return any(len(step) > 2 and step[0] and np.allclose(step, step[0], rtol=0.12, atol=0) for step in steps)
