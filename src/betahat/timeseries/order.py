"""The fit of an autoregression by conditional least squares, and the choice of its order."""

from __future__ import annotations

import math
from dataclasses import dataclass

import numpy as np

from betahat.arrays import Floats, Indices
from betahat.design.design import Design
from betahat.design.plan import make_plan
from betahat.errors import DataError, FormulaError, LimitError, ModelError, counted
from betahat.estimation.model import Model
from betahat.estimation.refitting import fit_model
from betahat.formula.syntax import names_in
from betahat.formula.terms import Formula, Term, Variable
from betahat.inference.statistics import information
from betahat.note import Note
from betahat.spelling import either, option
from betahat.table import Table
from betahat.timeseries.back_transform import steps_back
from betahat.timeseries.correlation import deviations, lagged_products, usual_lags
from betahat.timeseries.notes import Legend, OtherOrder
from betahat.timeseries.series import Series

MAX_ORDER = 500
CRITERIA = ("aic", "bic")
_ROWS_PER_COEFFICIENT = 3
"""By default no order is tried with fewer: near saturation the criteria fall without bound."""


def response_lag(formula: Formula, term: Term) -> int:
    """j if the term is the response j steps back, and otherwise 0."""
    assert formula.response
    return steps_back(formula.response.expression, term.variables[0].expression) if len(term.variables) == 1 else 0


def lag_columns(design: Design) -> dict[int, int]:
    """For each lag of the response, its column."""
    return {lag: columns.start for term, columns in design.terms.items() if (lag := response_lag(design.formula, term))}


def other_terms(formula: Formula) -> list[Term]:
    return [term for term in formula.terms if not response_lag(formula, term)]


def other_variables(formula: Formula) -> list[Variable]:
    """Those of the other terms, and the offsets."""
    return [*(variable for term in other_terms(formula) for variable in term.variables), *formula.offsets]


def check_linear(formula: Formula) -> None:
    """The past of the series must enter as plain lags, or there is no linear difference equation."""
    assert formula.response
    if formula.absorbed:
        raise ModelError(
            "An autoregression absorbs no factor. Write it as a term, with + in place of |; for lags within the units "
            f"of a panel, {either('call fit()', 'use betahat fit')} with {option('unit')} and {option('time')}."
        )
    columns = {name.name for name in names_in(formula.response.expression)}
    for variable in other_variables(formula):
        if any(name.lag and name.name in columns for name in names_in(variable.expression)):
            raise FormulaError(
                f"In an autoregression the past of the series enters only as lag({formula.response.code}, k), in a "
                f"term of its own. For any other use of it, {either('call fit()', 'use betahat fit')}.",
                formula.text,
                variable.expression.start,
                variable.expression.stop,
            )
    if (longest := max((response_lag(formula, term) for term in formula.terms), default=0)) > MAX_ORDER:
        raise LimitError(f"The formula has lag {longest:,} of the series, and the limit is {MAX_ORDER:,}.")


def _usable_rows(series: Series, most: int) -> Indices:
    """For each order up to `most`, the number of rows that have all that it needs."""
    history = series.history if series.complete is None else series.history[series.complete]
    return len(history) - np.cumsum(np.bincount(history[history < most] + 1, minlength=most + 1))


def fit_order(series: Series, order: int, lags_last: bool = False) -> Model:
    """The ordinary fit on lags 1 to `order` and the formula's own terms, on every row that has them.

    Of two columns that duplicate each other the later is aliased; `lags_last` makes that the lag.
    """
    formula = series.plan.formula
    lags = [f"lag({series.response.code},{lag})" for lag in range(1, order + 1)]
    others = [term.code for term in formula.terms if not 0 < response_lag(formula, term) <= order]
    rows, least = int(_usable_rows(series, order)[-1]), formula.intercept + len(lags) + len(others)
    if rows > least:
        text = formula.rewritten([*others, *lags] if lags_last else [*lags, *others])
        model = fit_model(make_plan(text, series.source, time=series.plan.time), series.source, saturated=True)
        if model.estimate.df_resid:
            return model
        least = len(model.estimate.design.names)
    holes = rows < series.n - order
    raise DataError(
        f"The series {series.name} is too short for order {order}: of its {counted(series.n, 'value')}, {rows:,} can "
        f"be fitted{', given its gaps and missing values' * holes}, and estimating {counted(least, 'coefficient')} and "
        f"sigma takes at least {least + 1:,}. Use {'a lower order' if order else 'fewer terms'}, or more data."
    )


@dataclass(frozen=True, eq=False)
class Scores:
    """Orders 0, 1, ... fitted to the same `n` rows."""

    criterion: str
    n: int
    sse: Floats
    ranks: Indices

    def by(self, criterion: str) -> Floats:
        result: Floats = information(self.sse, self.n, self.ranks, 2 if criterion == "aic" else math.log(self.n))
        return result

    @property
    def best(self) -> int:
        return int(np.argmin(self.by(self.criterion)))

    def table(self) -> Table:
        orders = np.arange(len(self.sse))
        columns = {"order": orders, "sigma": np.sqrt(self.sse / (self.n - self.ranks))}
        columns |= {name: self.by(name) for name in CRITERIA} | {"chosen": orders == self.best}
        best = {name: int(np.argmin(self.by(name))) for name in CRITERIA}
        notes: list[Note] = [OtherOrder(name, order) for name, order in best.items() if order != self.best]
        larger = min(2 * self.best, (self.n + self.best) // (_ROWS_PER_COEFFICIENT + 1), MAX_ORDER)
        if larger > self.best == orders[-1]:
            notes.append(Legend("highest order", larger))
        return Table(columns, f"Orders by {self.criterion.upper()}, all on the same {counted(self.n, 'row')}", notes)


def score_orders(series: Series, most: int | None, criterion: str) -> Scores:
    formula = series.plan.formula
    if most is None:
        most = _default_max_order(series, fit_order(series, 0).estimate.rank if formula.terms else formula.intercept)
    plain = formula.intercept and not formula.terms and not formula.offsets
    rows = int(_usable_rows(series, most)[-1])
    sse = _sse_of_plain_lags(series, most) if plain and rows > most + 1 else None
    if sse is not None:
        return Scores(criterion, rows, sse, np.arange(1, most + 2))
    return _nested_scores(series, fit_order(series, most, lags_last=True), most, criterion)


def highest_order(rows: Indices, others: int) -> int:
    """Of the orders 0, 1, ... that have so many `rows`, the last with enough, whose gaps cost at most half of them."""
    orders = np.arange(len(rows))
    enough = (rows >= _ROWS_PER_COEFFICIENT * (orders + others)) & ((2 * rows >= rows[0]) | (orders < 2))
    return int(np.count_nonzero(enough)) - 1


def _default_max_order(series: Series, others: int) -> int:
    """10 log10 n, or less where the rows would be too few."""
    rows = _usable_rows(series, usual_lags(series.n))
    if (most := highest_order(rows, others)) < 1:
        raise DataError(
            f"The series {series.name} is too short to choose an order for: of its {counted(series.n, 'value')}, "
            f"{rows[1]:,} can be fitted on the one before. State the order, or use more data."
        )
    return most


def _nested_scores(series: Series, largest: Model, most: int, criterion: str) -> Scores:
    """With the lags last, leaving out those past p adds the squares of their effects to the SSE."""
    estimate, written = largest.estimate, series.plan.formula
    fixed = {response_lag(written, term) for term in written.terms}
    enters = np.zeros(len(estimate.design.names), np.intp)
    for lag, column in lag_columns(estimate.design).items():
        enters[column] = 0 if lag in fixed else lag
    columns = estimate.kept[np.argsort(enters[estimate.kept], kind="stable")]
    effects = np.linalg.qr(estimate.factor[:, columns])[0].T @ estimate.effects
    ranks = np.searchsorted(enters[columns], np.arange(most + 1), side="right")
    left_out = np.append(np.cumsum(effects[::-1] ** 2)[::-1], 0.0)[ranks]
    return Scores(criterion, estimate.n, estimate.sse + np.where(left_out > estimate.noise**2, left_out, 0.0), ranks)


def _sse_of_plain_lags(series: Series, most: int) -> Floats | None:
    """The same sums of squares for a series alone, without forming a lag; None if float64 would be too coarse.

    The products of lags i + 1 and j + 1 are those of i and j but for one term at each end of a run of usable rows,
    so the first row of the cross-products gives all the others.
    """
    x, unit = deviations(series)
    x, used = series.spaced(x, most, 0.0), series.spaced(series.history >= most, most, False)
    starts, stops = np.flatnonzero(np.diff(used, prepend=False, append=False)).reshape(-1, 2).T
    gained, lost = (x[ends[:, None] - np.arange(1, most + 1)] for ends in (starts, stops))
    change, now = gained.T @ gained - lost.T @ lost, x * used
    gram = np.zeros((most + 1, most + 1))
    gram[0] = gram[:, 0] = lagged_products(now, x, most)
    for i in range(most):
        gram[i + 1, 1:] = gram[i, :-1] + change[i]
    sums = np.cumsum([now.sum(), *(gained - lost).sum(axis=0)])
    gram -= np.outer(sums, sums) / np.count_nonzero(used)
    if not 1e-100 < unit < 1e100 or np.linalg.eigvalsh(gram)[0] < 1e-7 * np.einsum("i,i", x, x):
        return None
    effects = np.linalg.cholesky(np.roll(gram, -1, axis=(0, 1)))[-1]  # with the series after its lags
    return np.cumsum((effects[::-1] * unit) ** 2)[::-1]
