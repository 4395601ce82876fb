"""Other series that `ar` could be given in place of a fitted one."""

from __future__ import annotations

import numpy as np

from betahat.estimation.estimate import Estimate
from betahat.formula.syntax import Name, names_in
from betahat.timeseries.order import other_terms, response_lag
from betahat.timeseries.recent import Recent, other_inputs
from betahat.timeseries.series import TREND


class Alternatives:
    """Each keeps the other predictors, and is None or empty where it does not apply."""

    def __init__(self, estimate: Estimate, order: int, recent: Recent, season: int) -> None:
        """`season` is the number of steps after which the series repeats, or 0."""
        formula = self._formula = estimate.design.formula
        assert formula.response
        self._seasonal_lags = [lag for term in formula.terms if (lag := response_lag(formula, term)) > order]
        node, code = formula.response.expression, formula.response.code
        columns = {name.name for name in names_in(node)}
        spreads = [estimate.spreads.get(name.key) for name in formula.inputs if name.name in columns]
        lows, highs = ([getattr(spread, end, -1) for spread in spreads] for end in ("low", "high"))
        # Over a range of under a factor of 1.5, another scale would be nearly the same series.
        rescalable = isinstance(node, Name) and not formula.offsets and max(highs) > 1.5 * min(lows)
        least = min(lows) if rescalable else -1
        scales = ("log", "sqrt") if least > 0 else ("sqrt", "log1p") if least == 0 else ()
        lacks_trend = not has_trend(estimate, recent)
        self.same = self._written(code)
        self.scales = [self._written(f"{scale}({code})") for scale in scales]
        self.trend = self._written(code, TREND) if lacks_trend else None
        self.growth = self._written(f"log({code})", *[TREND] * lacks_trend) if least > 0 else None
        bases = [] if formula.offsets else [*[f"log({code})"] * (least > 0), code]
        self.changes = [self._written(f"I({base} - lag({base}))") for base in bases]
        self.seasonal_changes = [self._written(f"I({base} - lag({base},{season}))") for base in bases if season]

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
