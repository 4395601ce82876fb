"""The delta method: a smooth function g of the coefficients has about the variance ∇g' V ∇g, under any covariance V."""

from __future__ import annotations

from collections.abc import Iterator, Sequence
from contextlib import suppress
from typing import Any

import numpy as np

from betahat.arrays import Floats
from betahat.design.calculus import derivatives
from betahat.design.evaluate import Evaluator, RowError
from betahat.design.transforms import transform_of
from betahat.errors import BetahatError, FormulaError
from betahat.estimation.estimate import Estimate
from betahat.formula.syntax import Call, Expression, Name, Number, names_in, walk
from betahat.inference.distributions import percent, t_columns, t_quantile
from betahat.inference.expressions import (
    ConditionParser,
    NotLinear,
    coefficient_finder,
    coefficients_in,
    estimated,
    linear_form,
    require_estimable,
)
from betahat.inference.lookup import flattened
from betahat.inference.notes import DeltaMethod, UncertainDivisor
from betahat.table import Table


def derived_table(estimate: Estimate, expressions: Sequence[Any], level: float) -> Table:
    texts = flattened(expressions)
    if not texts:
        raise BetahatError("Give at least one expression in the coefficients, such as 'exp(age) - 1'.")
    nodes = [ConditionParser(text, coefficient_finder(estimate.design)).whole() for text in texts]
    values, rows = zip(*map(lambda node, text: _linearised(estimate, node, text), nodes, texts), strict=True)
    labels, whitened = [" ".join(text.split()) for text in texts], np.array(rows)
    columns: dict[str, Any] = {"expression": labels, "estimate": np.array(values)}
    columns |= t_columns(columns["estimate"], estimate.std_errors_of(whitened), estimate.df_of(whitened), level)
    del columns["t"], columns["p_value"]
    divisors = {
        text[divisor.start : divisor.stop]: None
        for node, text in zip(nodes, texts, strict=True)
        for divisor in _divisors(node)
        if _may_be_zero(estimate, divisor, text, level)
    }
    notes = [DeltaMethod(estimate.robust.name if estimate.robust else None), *map(UncertainDivisor, divisors)]
    return Table(columns, f"Functions of the coefficients, with {percent(level)} intervals", notes)


def _linearised(estimate: Estimate, node: Expression, text: str) -> tuple[float, Floats]:
    """The value at the estimates, and the gradient there in whitened form."""

    def refused(message: str, part: Expression = node) -> FormulaError:
        return FormulaError(message, text, part.start, part.stop)

    if not (places := coefficients_in(estimate.design, node, text)):
        raise refused("This uses no coefficient.")
    for part in walk(node):
        if transform_of(part).stepwise and names_in(part):
            raise refused("The delta method needs a smooth function. For a comparison, derive the difference.", part)
    with suppress(NotLinear):  # a linear one keeps its digits, and may be estimable where its parts are not
        form = linear_form(estimate.design, node, text)
        found = estimated(estimate, form[None, :-1], [text])
        return found.values[0] + form[-1], found.whitened[0]
    require_estimable(estimate, places)
    evaluator = Evaluator(lambda key: estimate.solution[[places[key]]], text, {})
    gradient = np.zeros((1, len(estimate.solution)))
    try:
        value = evaluator.values(node)[0][0]
        with np.errstate(all="ignore"):
            for name, place in places.items():
                gradient[:, place] += derivatives(node, Name(name), evaluator)[0]
    except RowError as error:
        raise refused(f"{error.before} at the estimates.") from None
    if not 0 < np.abs(gradient).max() < 1e150:
        raise refused("The delta method needs a slope at the estimates that is neither 0 nor huge, and this has none.")
    return value, estimate.linear_combination(gradient).whitened[0]


def _divisors(node: Expression) -> Iterator[Expression]:
    for part in walk(node):
        match part:
            case Call("/", (_, divisor)) | Call("^", (divisor, Call("neg", _))) if names_in(divisor):
                yield divisor
            case Call("^", (divisor, Number(power))) if power < 0 and names_in(divisor):
                yield divisor


def _may_be_zero(estimate: Estimate, node: Expression, text: str, level: float) -> bool:
    with suppress(FormulaError):
        value, row = _linearised(estimate, node, text)
        return bool(abs(value) <= t_quantile(level, estimate.df_of(row[None])) * estimate.std_errors_of(row[None]))
    return False
