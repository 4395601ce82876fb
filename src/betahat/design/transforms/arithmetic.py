"""The arithmetic operators, and I() and offset(), which only wrap them."""

from __future__ import annotations

import math
import operator
from collections.abc import Sequence
from functools import reduce
from typing import Any

import numpy as np

from betahat.design.transforms.base import Learnt, Monotone, Transform
from betahat.formula.syntax import Call, Number
from betahat.linalg.doubled import Doubled, rounded


class Sum(Transform):
    name = "+"

    def values(self, call: Call, arguments: Sequence[Any], learnt: Learnt) -> list[Any]:
        return [reduce(operator.add, arguments)]

    def derivatives(self, call: Call, arguments: Sequence[Any], place: int, learnt: Learnt) -> list[Any]:
        return [1.0]

    def monotone(self, call: Call, place: int, constants: Sequence[float], learnt: Learnt) -> Monotone | None:
        return Monotone.linear(call.arguments[place], 1.0, sum(constants))

    def degree(self, call: Call, degrees: Sequence[float]) -> float:
        return max(degrees)


class Identity(Sum):
    """The sum of one part."""

    name = "I"
    aliases: tuple[str, ...] = ("as.numeric", "as.double", "float")

    def power(self, call: Call, column: int) -> int:
        return 1


class Offset(Identity):
    name = "offset"
    aliases = ()
    whole_term = is_offset = True


class Negation(Sum):
    name = "neg"

    def values(self, call: Call, arguments: Sequence[Any], learnt: Learnt) -> list[Any]:
        return [-arguments[0]]

    def derivatives(self, call: Call, arguments: Sequence[Any], place: int, learnt: Learnt) -> list[Any]:
        return [-1.0]

    def monotone(self, call: Call, place: int, constants: Sequence[float], learnt: Learnt) -> Monotone | None:
        return Monotone.linear(call.arguments[0], -1.0)


class Product(Transform):
    name = "*"

    def values(self, call: Call, arguments: Sequence[Any], learnt: Learnt) -> list[Any]:
        return [arguments[0] * arguments[1]]

    def derivatives(self, call: Call, arguments: Sequence[Any], place: int, learnt: Learnt) -> list[Any]:
        return [arguments[1 - place]]

    def monotone(self, call: Call, place: int, constants: Sequence[float], learnt: Learnt) -> Monotone | None:
        return Monotone.linear(call.arguments[place], constants[0])

    def degree(self, call: Call, degrees: Sequence[float]) -> float:
        return sum(degrees)


class Quotient(Transform):
    name = "/"
    way_out = "That divides by zero: drop those rows, or change the term."

    def values(self, call: Call, arguments: Sequence[Any], learnt: Learnt) -> list[Any]:
        return [arguments[0] / arguments[1]]

    def derivatives(self, call: Call, arguments: Sequence[Any], place: int, learnt: Learnt) -> list[Any]:
        u, v = arguments
        return [-u / v / v if place else 1 / v]

    def monotone(self, call: Call, place: int, constants: Sequence[float], learnt: Learnt) -> Monotone | None:
        if place:
            return Monotone.power(call.arguments[1], -1.0, constants[0])
        return Monotone.linear(call.arguments[0], 1 / constants[0]) if constants[0] else None

    def degree(self, call: Call, degrees: Sequence[float]) -> float:
        return math.inf if degrees[1] else degrees[0]


class Remainder(Transform):
    """With the sign of the divisor, in R and in Python alike."""

    name = "%%"
    way_out = Quotient.way_out

    def values(self, call: Call, arguments: Sequence[Any], learnt: Learnt) -> list[Any]:
        return [np.mod(*map(rounded, arguments))]

    def derivatives(self, call: Call, arguments: Sequence[Any], place: int, learnt: Learnt) -> list[Any]:
        return [-np.floor_divide(*arguments) if place else 1.0]


class WholeQuotient(Transform):
    name = "%/%"
    way_out = Quotient.way_out
    stepwise = True

    def values(self, call: Call, arguments: Sequence[Any], learnt: Learnt) -> list[Any]:
        return [np.floor_divide(*map(rounded, arguments))]


class Power(Transform):
    name = "^"

    def values(self, call: Call, arguments: Sequence[Any], learnt: Learnt) -> list[Any]:
        exponent = _whole_exponent(call)
        if not 0 < abs(exponent) <= 64:
            return [np.power(rounded(arguments[0]), rounded(arguments[1]))]
        raised = whole_power(arguments[0], abs(exponent))
        return [raised if exponent > 0 else _reciprocal(raised)]

    def derivatives(self, call: Call, arguments: Sequence[Any], place: int, learnt: Learnt) -> list[Any]:
        u, v = arguments
        return [u**v * np.log(u) if place else v * u ** (v - 1)]

    def monotone(self, call: Call, place: int, constants: Sequence[float], learnt: Learnt) -> Monotone | None:
        (constant,) = constants
        if not place:
            return Monotone.power(call.arguments[0], constant, needs_positive=constant % 1 == 0)
        if constant <= 0 or constant == 1:
            return None
        rate = math.log(constant)
        return Monotone(
            call.arguments[1], lambda x: np.exp(rate * x), lambda y: np.log(np.maximum(y, 0)) / rate, rate > 0
        )

    def degree(self, call: Call, degrees: Sequence[float]) -> float:
        return degrees[0] * _whole_exponent(call) if _whole_exponent(call) > 0 else math.inf


def _whole_exponent(call: Call) -> int:
    """0 if the exponent is not written as a whole number."""
    exponent = call.arguments[1]
    return int(exponent.value) if isinstance(exponent, Number) and exponent.value % 1 == 0 else 0


def _reciprocal(x: Any) -> Any:
    return (Doubled(np.ones(())) if isinstance(x, Doubled) else 1.0) / x


def whole_power(x: Any, exponent: int) -> Any:
    """By repeated squaring, which keeps a double-double's digits."""
    if exponent == 1:
        return x
    half = whole_power(x, exponent // 2)
    return half * half * x if exponent % 2 else half * half


FUNCTIONS = (Identity(), Offset())
INNER = (Sum(), Negation(), Product(), Quotient(), Power(), Remainder(), WholeQuotient())
