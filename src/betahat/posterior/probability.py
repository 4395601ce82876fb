"""The probability of an event, such as "price > 20000", for new cases.

The event's limits are carried to the scale of the model's response, where a new case is t (or normal) about its
prediction. A monotone transform changes no probability, so this is exact for a model of log(price) as well.
"""

from __future__ import annotations

import math
from collections.abc import Callable, Iterator
from dataclasses import dataclass
from itertools import pairwise
from typing import Any

import numpy as np
from scipy.special import stdtr

from betahat.arrays import Floats
from betahat.design.cases import Cases
from betahat.design.design import Design
from betahat.design.evaluate import Evaluator, RowError
from betahat.errors import BetahatError, FormulaError, ModelError, counted
from betahat.estimation.estimate import Spread
from betahat.estimation.model import Model
from betahat.formula.syntax import Call, Expression, Name, canonical, map_names, names_in
from betahat.inference.calculus import INVERSES
from betahat.inference.distributions import ratio
from betahat.inference.expressions import ConditionParser, constant
from betahat.inference.prediction import joined_tables, prediction_tables, predictive
from betahat.sources.base import find_column
from betahat.table import Table


@dataclass(frozen=True)
class Step:
    """A monotone function of `inner`. Past the end of its domain it is infinite, and so is its inverse."""

    inner: Expression
    forward: Callable[[Any], Any]
    inverse: Callable[[Any], Any]
    rising: bool = True
    needs_positive: bool = False
    """Whether it is defined, but not monotone, if `inner` can be negative."""
    only_positive: bool = False
    """Whether it takes values of one sign only."""


def _linear(inner: Expression, slope: float, shift: float) -> Step | None:
    return Step(inner, lambda y: slope * y + shift, lambda z: (z - shift) / slope, slope > 0) if slope else None


def _power(inner: Expression, power: float, multiple: float = 1.0, needs_positive: bool = True) -> Step | None:
    def raised(y: Any, exponent: float) -> Any:
        return np.power(np.maximum(y, 0), exponent)

    def forward(y: Any) -> Any:
        # Every value is above a negative limit, and so all of the normal's range must be beyond its image.
        return multiple * (-np.inf if y < 0 < power or (y == np.inf and power < 0) else raised(y, power))

    rising = power * multiple > 0
    return (
        Step(inner, forward, lambda z: raised(z / multiple, 1 / power), rising, needs_positive, True)
        if power * multiple
        else None
    )


def _step(node: Expression, text: str, design: Design) -> Step | None:
    """The outermost function of an expression, if it is monotone in its one argument that holds a name."""
    if not isinstance(node, Call) or len(varying := [part for part in node.arguments if names_in(part)]) != 1:
        return None
    inner, function = varying[0], node.function
    others = [constant(part, text) for part in node.arguments if part is not inner]
    first = node.arguments[0] is inner
    match function:
        case "I" | "+":
            return _linear(inner, 1.0, sum(others))
        case "neg" | "*":
            return _linear(inner, others[0] if others else -1.0, 0.0)
        case "/":
            return _linear(inner, 1 / others[0], 0.0) if first and others[0] else _power(inner, -1.0, others[0])
        case "^" if first:
            return _power(inner, others[0], needs_positive=others[0] % 1 == 0)
        case "sqrt":
            return _power(inner, 0.5, needs_positive=False)
        case "exp":
            return Step(inner, np.exp, lambda z: np.log(np.maximum(z, 0)))
        case "center" | "scale" if canonical(node) in design.state:
            mean, deviation = design.state[canonical(node)]
            slope = 1 / deviation if function == "scale" else 1.0
            return Step(inner, lambda y: (y - mean) * slope, lambda z: z / slope + mean)
        case _ if function in INVERSES:
            least = -1.0 if function == "log1p" else 0.0
            return Step(inner, lambda y: getattr(np, function)(np.maximum(y, least)), INVERSES[function])
    return None


def unwrapped(design: Design, node: Expression, text: str) -> tuple[list[Expression], list[Step]]:
    """An expression and all that it is a monotone function of, from the outside in, with the steps between."""
    nodes: list[Expression] = [node]
    steps: list[Step] = []
    while step := _step(nodes[-1], text, design):
        nodes.append(step.inner)
        steps.append(step)
    return nodes, steps


@dataclass(frozen=True)
class Event:
    """Disjoint intervals on the scale of the response."""

    text: str
    intervals: tuple[tuple[float, float], ...]

    def probability(self, centre: Floats, scale: Any, df: float) -> Floats:
        """Under Student's t, which is the normal for infinite `df`. Each area is taken in its own tail."""
        total = np.where(np.isnan(centre + scale), np.nan, 0.0)
        for interval in self.intervals:
            low, high = (limit if math.isinf(limit) else ratio(limit - centre, scale) for limit in interval)
            side = np.where(low > 0, -1.0, 1.0)
            total += np.abs(stdtr(df, side * high) - stdtr(df, side * low))
        return total


def read_event(design: Design, text: str, spreads: dict[str, Spread] | None = None) -> Event:
    """`spreads` gives the fitted ranges, by which a power of the response is known to be monotone."""
    response = design.formula.response
    assert response is not None
    nodes, steps = unwrapped(design, response.expression, design.formula.text)
    plainest = design.plan.written(nodes[-1])
    columns = [name.name for name in names_in(response.expression)]

    def refused(message: str, node: Expression) -> FormulaError:
        example = f"An event compares {plainest} with numbers, as in '{plainest} > 10' or '5 < {plainest} < 10'."
        return FormulaError(f"{message} {example}", text, node.start, node.stop)

    def column(name: Name) -> Name:
        try:
            return Name(find_column(name.name, columns), name.lag)
        except BetahatError:
            raise refused(f"{name.name!r} is not the response.", name) from None

    def half_line(node: Expression) -> tuple[float, bool]:
        """The limit on the response's scale, and whether the event is above it."""
        if not isinstance(node, Call) or node.function not in ("<", "<=", ">", ">="):
            exact = isinstance(node, Call) and node.function in ("==", "!=")
            raise refused("Any one value has probability 0." if exact else "This is not a comparison.", node)
        left, right = node.arguments
        side, other = (left, right) if names_in(left) else (right, left)
        named, _ = map_names(side, column), map_names(other, column)
        own, undoing = unwrapped(design, named, text)
        depth = next((depth for depth, part in enumerate(own) if part in nodes), None)
        if depth is None or names_in(other):
            raise refused(f"The model of {response.name} does not give the distribution of this.", node)
        redoing = steps[: nodes.index(own[depth])][::-1]
        limit, above = np.float64(constant(other, text)), (node.function[0] == ">") == (side is left)
        for step in (*undoing[:depth], *redoing):
            if step.needs_positive and not _positive(design, step.inner, spreads):
                raise refused("A power is monotone only where its base is positive, which this may not be.", side)
            above = above == step.rising
        with np.errstate(all="ignore"):
            for step in undoing[:depth]:
                limit = step.inverse(limit)
            for step in redoing:
                limit = step.forward(limit)
        return float(limit), above

    whole = ConditionParser(text).whole()
    lines = {part: half_line(part) for part in _comparisons(whole)}

    def holds(node: Expression, low: float) -> bool:
        if node in lines:
            limit, above = lines[node]
            return (low >= limit) == above
        assert isinstance(node, Call)
        return (all if node.function == "&" else any)(holds(part, low) for part in node.arguments)

    limits = sorted({-math.inf, math.inf, *(limit for limit, _ in lines.values())})
    return Event(" ".join(text.split()), tuple(pair for pair in pairwise(limits) if holds(whole, pair[0])))


def _comparisons(node: Expression) -> Iterator[Expression]:
    if isinstance(node, Call) and node.function in ("&", "|"):
        for part in node.arguments:
            yield from _comparisons(part)
    else:
        yield node


def _positive(design: Design, node: Expression, spreads: dict[str, Spread] | None) -> bool:
    """Whether an expression is positive at both ends of its columns' ranges.

    A stated model has no ranges. There it is positive if the response is a logarithm or a power of it.
    """
    if spreads is None:
        assert design.formula.response is not None
        steps = unwrapped(design, design.formula.response.expression, design.formula.text)[1]
        with np.errstate(all="ignore"):
            return any(step.inner == node and (step.only_positive or step.inverse(-np.inf) == 0) for step in steps)
    try:
        ends = Evaluator(lambda key: np.array(spreads[key][:2]), design.formula.text, design.state).values(node)[0]
    except (KeyError, RowError):
        return False
    return bool((ends >= 0).all())


def probability_table(model: Model, event: str, new: Any) -> Table:
    estimate = model.estimate
    estimate.require_classical("The probability of an event")
    if not estimate.df_resid:
        raise ModelError("There are as many coefficients as rows, so sigma is unknown, and so is any probability.")
    asked = read_event(estimate.design, event, dict(estimate.spreads))
    cases = Cases(estimate.design, new, model.reading)
    parts = [asked.probability(part.centre, part.scale, estimate.df_resid) for part in predictive(estimate, cases)]
    predicted = joined_tables(list(prediction_tables(model, cases.source, 0.95)))
    columns = {"probability": np.concatenate([np.zeros(0), *parts])}
    columns |= {name: predicted[name] for name in ("prediction", "extrapolated")}
    notes = [
        f"From the predictive t distribution on {estimate.df_resid:,} df, which allows for the uncertainty of the "
        "coefficients and of sigma. Far in a tail it leans wholly on the errors being normal."
    ]
    if weights := estimate.design.plan.weights:
        notes.append(
            f"Each new case has its own weight, {weights}." if cases.weights else "Each new case has weight 1."
        )
    if lacking := int(np.isnan(columns["prediction"]).sum()):
        notes.append(f"No probability for {counted(lacking, 'row')} with a missing value, or not estimable.")
    if far := int(columns["extrapolated"].sum()):
        notes.append(f"Extrapolated: {counted(far, 'row')} beyond the fitted rows.")
    return Table(columns, f"Probability that {asked.text}", notes)
