"""ifelse(), pmin() and pmax(), which take each row's value from one of their arguments."""

from __future__ import annotations

from collections.abc import Sequence
from functools import reduce
from typing import Any

import numpy as np

from betahat.design.transforms.base import Learnt, Test, Transform
from betahat.formula.functions import Arguments
from betahat.formula.syntax import Call, Expression, Text
from betahat.linalg.doubled import rounded
from betahat.sources.base import Levels


class IfElse(Transform):
    name = "ifelse"
    aliases = ("where", "if_else")
    parameters = ("test", "yes", "no")

    def bind(self, arguments: Arguments) -> Expression:
        test, yes, no = arguments.require(*self.parameters, example="ifelse(x > 0, log(x), 0)")
        if isinstance(yes, Text) and isinstance(no, Text):
            return arguments.call(TwoLevels.name, test, settings=(no.value, yes.value))
        if isinstance(yes, Text) or isinstance(no, Text):
            raise arguments.error("ifelse() chooses between two numbers or two quoted levels. For more, use cut().")
        return arguments.call(self.name, test, yes, no)

    def needed_rows(self, place: int, earlier: Sequence[Any]) -> Any:
        if not place:
            return None
        test = rounded(earlier[0])
        return np.abs(test) > 0 if place == 1 else test == 0

    def values(self, call: Call, arguments: Sequence[Any], learnt: Learnt) -> list[Any]:
        test, yes, no = map(rounded, arguments)
        return [np.where(np.isnan(test), np.nan, np.where(test != 0, yes, no))]

    def derivatives(self, call: Call, arguments: Sequence[Any], place: int, learnt: Learnt) -> list[Any]:
        return [1.0 * self.needed_rows(place, arguments) if place else 0.0]


class TwoLevels(Transform):
    """ifelse() with two quoted levels. Its settings are the one for false and the one for true."""

    name = "ifelse levels"
    gives_factor = stepwise = needs_column = True

    def misuse(self, call: Call, as_number: bool, is_factor: Test, is_date: Test) -> str | None:
        return "With quoted levels, ifelse() gives a factor, but a number is needed here." if as_number else None

    def levels(self, call: Call, argument: Any, learnt: Learnt) -> Levels:
        return Levels(np.where(np.isnan(argument), -1, argument != 0), call.settings).relabelled(call.settings)


class Extreme(Transform):
    """The least or the greatest of its arguments, in each row."""

    variadic = True

    def __init__(self, name: str, function: np.ufunc) -> None:
        self.name, self.aliases, self._function = name, (function.__name__,), function

    def bind(self, arguments: Arguments) -> Expression:
        if len(arguments.positional) < 2:
            raise arguments.error(f"{self.name}() compares two or more values in each row, as in {self.name}(x, 0).")
        return arguments.call(self.name, *arguments.positional)

    def values(self, call: Call, arguments: Sequence[Any], learnt: Learnt) -> list[Any]:
        return [reduce(self._function, map(rounded, arguments))]

    def derivatives(self, call: Call, arguments: Sequence[Any], place: int, learnt: Learnt) -> list[Any]:
        x, rival = arguments[place], reduce(self._function, [*arguments[:place], *arguments[place + 1 :]])
        return [np.where(x == rival, np.nan, self._function(x, rival) == x)]


FUNCTIONS = (IfElse(), Extreme("pmin", np.minimum), Extreme("pmax", np.maximum))
INNER = (TwoLevels(),)
