"""Comparisons, &, |, ! and %in%, which give 0 or 1."""

from __future__ import annotations

from collections.abc import Callable, Sequence
from typing import Any

import numpy as np

from betahat.design.transforms.base import Learnt, Transform
from betahat.design.transforms.settings import value_of
from betahat.formula.functions import Arguments, Function
from betahat.formula.syntax import Call, Expression, Number, Text, listed
from betahat.linalg.doubled import rounded


class Comparison(Transform):
    stepwise = True

    def __init__(self, name: str, test: Callable[[Any, Any], Any]) -> None:
        self.name, self._test = name, test

    def values(self, call: Call, arguments: Sequence[Any], learnt: Learnt) -> list[Any]:
        left, right = map(rounded, arguments)
        return [np.where(np.isnan(left) | np.isnan(right), np.nan, self._test(left, right))]


class Not(Function):
    name = "!"

    def bind(self, arguments: Arguments) -> Expression:
        return arguments.call("==", arguments["x"], Number(0.0))


class Membership(Function):
    """x %in% c(1, 2) is x == 1 | x == 2."""

    name = "%in%"
    parameters = ("x", "values")

    def bind(self, arguments: Arguments) -> Expression:
        def any_of(values: Sequence[Expression]) -> Expression:
            if half := len(values) // 2:  # by halves, so that a long list nests no deeper than its logarithm
                return arguments.call("|", any_of(values[:half]), any_of(values[half:]))
            value = values[0] if isinstance(values[0], Text) else Number(value_of(arguments, values[0], "the list"))
            return arguments.call("==", arguments["x"], value)

        return any_of(listed(arguments["values"]))


FUNCTIONS = ()
INNER = (
    Not(),
    Membership(),
    Comparison("==", np.equal),
    Comparison("!=", np.not_equal),
    Comparison("<", np.less),
    Comparison("<=", np.less_equal),
    Comparison(">", np.greater),
    Comparison(">=", np.greater_equal),
    Comparison("&", np.logical_and),
    Comparison("|", np.logical_or),
)
