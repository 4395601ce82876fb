"""Calculus on a formula's expressions: exact derivatives by the chain rule, and inverses."""

from __future__ import annotations

from typing import Any

import numpy as np

from betahat.design.evaluate import Evaluator, State
from betahat.design.transforms import Monotone, transform_of, width
from betahat.formula.syntax import Call, Expression, Name, canonical, names_in


def varies_smoothly(node: Expression, name: Name) -> bool:
    """Whether the input enters other than through steps: comparisons and factors."""
    if not isinstance(node, Call):
        return node == name
    return not transform_of(node).stepwise and any(varies_smoothly(argument, name) for argument in node.arguments)


def derivatives(node: Expression, name: Name, evaluator: Evaluator) -> list[Any]:
    """The derivative of each of the expression's columns with respect to an input. NaN or infinite at a corner."""
    if not isinstance(node, Call):
        return [float(node == name)]
    totals: list[Any] = [0.0] * width(node)
    if varies_smoothly(node, name):
        arguments, evaluators = evaluator.arguments(node)
        for place, argument in enumerate(node.arguments):
            if varies_smoothly(argument, name):
                (inner,) = derivatives(argument, name, evaluators[place])
                if (needed := transform_of(node).needed_rows(place, arguments)) is not None:
                    inner = np.where(needed, inner, 0.0)
                with np.errstate(divide="ignore", invalid="ignore"):
                    outer = transform_of(node).derivatives(node, arguments, place, evaluator.learnt(node))
                totals = [total + partial * inner for total, partial in zip(totals, outer, strict=True)]
    return totals


def monotone_steps(node: Expression, text: str, state: State) -> list[Monotone]:
    """The invertible functions that make up an expression, from the outside in: for log(y + 1), log and then + 1.

    The last one's `inner` is a column, or else something that cannot be undone. `text` is what it was read from.
    """
    steps = []
    evaluator = Evaluator(lambda key: None, text, state)
    while isinstance(node, Call):
        varying = [place for place, argument in enumerate(node.arguments) if names_in(argument)]
        if len(varying) != 1 or transform_of(node).stepwise:
            break
        constants = [float(evaluator.values(argument)[0]) for argument in node.arguments if not names_in(argument)]
        step = transform_of(node).monotone(node, varying[0], constants, state.get(canonical(node), ()))
        if step is None:
            break
        steps.append(step)
        node = step.inner
    return steps
