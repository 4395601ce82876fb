"""Calculus on a formula's expressions: exact derivatives by the chain rule, inverses and degrees."""

from __future__ import annotations

import math
from collections.abc import Callable
from typing import Any

import numpy as np

from betahat.design.evaluate import Evaluator, State, is_test, width
from betahat.formula.syntax import Call, Expression, Name, Number, canonical, names_in

_DERIVATIVES: dict[str, Callable[[Any], Any]] = {
    **dict.fromkeys(("I", "offset", "center"), lambda x: 1.0),
    "neg": lambda x: -1.0,
    "log": lambda x: 1 / x,
    "log2": lambda x: 1 / (x * math.log(2)),
    "log10": lambda x: 1 / (x * math.log(10)),
    "log1p": lambda x: 1 / (1 + x),
    "exp": np.exp,
    "sqrt": lambda x: 0.5 / np.sqrt(x),
    "abs": lambda x: x / np.abs(x),
    "sin": np.cos,
    "cos": lambda x: -np.sin(x),
}
INVERSES: dict[str, Callable[[Any], Any]] = {
    "log": np.exp,
    "log2": np.exp2,
    "log10": lambda u: np.power(10.0, u),
    "log1p": np.expm1,
    "sqrt": lambda u: np.square(np.maximum(u, 0)),
}


def varies_smoothly(node: Expression, name: Name) -> bool:
    """Whether the input enters other than through steps: comparisons and factors."""
    if not isinstance(node, Call):
        return node == name
    steps = is_test(node) or node.function in ("C", "lower")
    return not steps and any(varies_smoothly(argument, name) for argument in node.arguments)


def derivatives(node: Expression, name: Name, evaluator: Evaluator, state: State) -> list[Any]:
    """The derivative of each of the expression's columns with respect to an input. NaN or infinite at a corner."""

    def value(part: Expression) -> Any:
        return evaluator.values(part)[0]

    def slope(part: Expression) -> Any:
        return derivatives(part, name, evaluator, state)[0]

    if not varies_smoothly(node, name):
        return [0.0] * width(node)
    match node:
        case Call("+", parts):
            return [sum(map(slope, parts))]
        case Call("*", (u, v)):
            return [slope(u) * value(v) + value(u) * slope(v)]
        case Call("/", (u, v)):
            return [(slope(u) - value(node) * slope(v)) / value(v)]
        case Call("^", (u, v)):
            of_base = value(v) * value(u) ** (value(v) - 1) * slope(u) if varies_smoothly(u, name) else 0.0
            return [of_base + (value(node) * np.log(value(u)) * slope(v) if varies_smoothly(v, name) else 0.0)]
        case Call("scale", (u,)):
            return [slope(u) / state[canonical(node)][1]]
        case Call("rawpoly", (u, _)):
            return [(power + 1) * value(u) ** power * slope(u) for power in range(width(node))]
        case Call("poly", (u, _)):
            mean, deviation, *recurrence = state[canonical(node)]
            slopes = _orthogonal_slopes((value(u) - mean) / deviation, evaluator.values(node), recurrence)
            return [own * slope(u) / deviation for own in slopes]
        case Call(function, (u,)):
            return [_DERIVATIVES[function](value(u)) * slope(u)]
    return [1.0]


def _orthogonal_slopes(z: Any, values: list[Any], recurrence: list[float]) -> list[Any]:
    """The three-term recurrence, differentiated: b[j+1] p'[j+1] = p[j] + (z - a[j]) p'[j] - b[j] p'[j-1]."""
    centres, norms = recurrence[: len(values)], recurrence[len(values) :]
    slopes: list[Any] = [0.0, 0.0]
    for j, (centre, p) in enumerate(zip(centres, [1 / norms[0], *values], strict=False)):
        slopes.append((p + (z - centre) * slopes[-1] - norms[j] * slopes[-2]) / norms[j + 1])
    return slopes[2:]


def polynomial_degree(node: Expression, scale: Expression) -> float:
    """The degree of an expression in `scale`, such as x or log(x); infinite if it is no polynomial in that."""
    if node == scale:
        return 1
    if set(names_in(node)).isdisjoint(names_in(scale)):
        return 0
    match node:
        case Call("I" | "offset" | "neg" | "center" | "scale" | "+", parts):
            return max(polynomial_degree(part, scale) for part in parts)
        case Call("*", parts):
            return sum(polynomial_degree(part, scale) for part in parts)
        case Call("/", (u, v)) if not polynomial_degree(v, scale):
            return polynomial_degree(u, scale)
        case Call("^" | "poly" | "rawpoly", (u, Number(power))) if power > 0 and power % 1 == 0:
            return polynomial_degree(u, scale) * power
    return math.inf
