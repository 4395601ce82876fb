"""The probability of an event, such as "price > 20000", for new cases.

The event's limits are carried to the scale of the model's response, where a new case is t (or normal) about its
prediction. A monotone transform changes no probability, so this is exact for a model of log(price) as well.
"""

from __future__ import annotations

import math
from collections.abc import Iterator
from dataclasses import dataclass
from itertools import pairwise
from typing import Any

import numpy as np
from scipy.special import stdtr

from betahat.arrays import Floats
from betahat.design.calculus import monotone_steps
from betahat.design.design import Design
from betahat.design.evaluate import Evaluator, RowError
from betahat.design.transforms import Monotone
from betahat.errors import BetahatError, DataError, FormulaError, ModelError
from betahat.estimation.estimate import Spread
from betahat.estimation.model import Model
from betahat.formula.syntax import Call, Expression, Name, map_names, names_in
from betahat.inference.distributions import ratio
from betahat.inference.expressions import ConditionParser, constant
from betahat.inference.notes import CaseWeights, ExtrapolatedRows, Unanswered
from betahat.inference.prediction import joined_tables, predictions
from betahat.note import Note
from betahat.posterior.notes import PredictiveT
from betahat.sources.base import find_column
from betahat.table import Table, with_index


def _layers(design: Design, node: Expression, text: str) -> tuple[list[Expression], list[Monotone]]:
    """An expression and all that it is a monotone function of, from the outside in, with the steps between."""
    try:
        steps = monotone_steps(node, text, design.state)
    except DataError:
        raise FormulaError("This is not a finite number.", text, node.start, node.stop) from None
    return [node, *(step.inner for step in steps)], steps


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
    nodes, steps = _layers(design, response.expression, design.formula.text)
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
        parts, undoing = _layers(design, named, text)
        depth = next((depth for depth, part in enumerate(parts) if part in nodes), None)
        if depth is None or names_in(other):
            raise refused(f"The model of {response.name} does not give the distribution of this.", node)
        redoing = steps[: nodes.index(parts[depth])][::-1]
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
        steps = _layers(design, design.formula.response.expression, design.formula.text)[1]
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
    cases, chances, tables = model.cases(new), [], []
    for part, table in predictions(model, cases, 0.95):
        chances.append(asked.probability(part.centre, part.scale, estimate.df_resid))
        tables.append(table)
    predicted = joined_tables(tables)
    columns = {"probability": np.concatenate(chances)}
    columns |= {name: predicted[name] for name in ("prediction", "extrapolated")}
    notes: list[Note] = [PredictiveT(estimate.df_resid)]
    if weights := estimate.design.plan.weights:
        notes.append(CaseWeights(weights, cases.weights, estimate.design.plan.weighting))
    if lacking := int(np.isnan(columns["prediction"]).sum()):
        notes.append(Unanswered("probability", lacking, "either"))
    if far := int(columns["extrapolated"].sum()):
        notes.append(ExtrapolatedRows(far, "either"))
    return with_index(Table(columns, f"Probability that {asked.text}", notes), cases.source.index)
