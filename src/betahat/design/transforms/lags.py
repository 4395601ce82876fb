"""lag(), lead() and diff(). A lag moves down to the columns as it is read: lag(log(x)) is log(lag(x))."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import replace
from typing import Any

from betahat.design.transforms import scaling
from betahat.design.transforms.base import Learnt, Transform
from betahat.formula.functions import Arguments, Function
from betahat.formula.syntax import Call, Expression, map_names, walk

MAX_LAG = 1_000_000


def _lagged(expression: Expression, steps: int) -> Expression:
    return map_names(expression, lambda name: replace(name, lag=name.lag + steps))


class Lag(Function):
    """`direction` is 1 for earlier values, and -1 for later ones."""

    parameters = ("x", "k")
    synonyms = {"n": "k"}  # noqa: RUF012
    needs_column = True

    def __init__(self, name: str, direction: int) -> None:
        self.name, self._direction = name, direction

    def bind(self, arguments: Arguments) -> Expression:
        return _lagged(arguments["x"], self._direction * arguments.whole_number("k", 0, MAX_LAG))


class Difference(Transform):
    """x less its lag, which is the second argument. Its one setting is the number of steps."""

    name = "diff"
    parameters = ("x", "k", "differences")
    synonyms = {"lag": "k"}  # noqa: RUF012
    needs_column = True

    def bind(self, arguments: Arguments) -> Expression:
        x, steps = arguments["x"], arguments.whole_number("k", 1, MAX_LAG)
        centrings = {function.name for function in scaling.FUNCTIONS}  # x and its lag would get different means
        if any(isinstance(node, Call) and node.function in centrings for node in walk(x)):
            raise arguments.error("Take the difference first, and centre or scale that: scale(diff(x)).")
        for _ in range(arguments.whole_number("differences", 1, 4)):
            x = arguments.call(self.name, x, _lagged(x, steps), settings=(steps,))
        return x

    def values(self, call: Call, arguments: Sequence[Any], learnt: Learnt) -> list[Any]:
        return [arguments[0] - arguments[1]]

    def derivatives(self, call: Call, arguments: Sequence[Any], place: int, learnt: Learnt) -> list[Any]:
        return [-1.0 if place else 1.0]

    def degree(self, call: Call, degrees: Sequence[float]) -> float:
        return max(degrees)


FUNCTIONS = (Lag("lag", 1), Lag("lead", -1), Difference())
