"""Other models that `ar` could be given in place of a fitted one, as the text that a user would type."""

from __future__ import annotations

from collections.abc import Sequence

import numpy as np

from betahat.formula.syntax import Name
from betahat.formula.terms import Term
from betahat.timeseries.order import other_terms, response_lag
from betahat.timeseries.process import Process


def scales(process: Process) -> tuple[str, ...]:
    """The functions that could be taken of the series, the most usual first."""
    series = process.whole_series()
    if not isinstance(series.response.expression, Name) or series.plan.formula.offsets:
        return ()
    low, high = np.nanmin(series.values), np.nanmax(series.values)
    if high <= 1.5 * low:  # another scale would be nearly the same series
        return ()
    return ("log", "sqrt") if low > 0 else ("sqrt", "log1p") if low == 0 else ()


def written(process: Process, scale: str = "", differences: Sequence[int] = (), added: Sequence[str] = ()) -> str:
    """The model on another scale, with differences at some lags, and with further terms.

    A difference is taken of the numeric predictors too, and turns a straight trend into the intercept.
    """
    design, roles = process.model.estimate.design, process.roles
    formula = design.formula
    assert formula.response

    def changes(code: str) -> str:
        for lag in differences:
            code = f"diff({code})" if lag == 1 else f"diff({code}, {lag})"
        return code

    def code_of(term: Term) -> str:
        first, span = term.variables[0], design.terms[term]
        if not differences or len(term.variables) > 1 or first in design.factors or span.stop - span.start > 1:
            return term.code
        return {"line": "", "predictor": changes(term.code)}.get(roles[first], term.code)

    response = changes(f"{scale}({formula.response.code})" if scale else formula.response.code)
    further = [lag for term in formula.terms if (lag := response_lag(formula, term)) > process.order]
    terms = [*filter(None, map(code_of, other_terms(formula))), *(f"lag({response},{lag})" for lag in further), *added]
    right = formula.rewritten(terms).removeprefix(f"{formula.response.code} ~ ")
    return response if right == "1" else f"{response} ~ {right}"
