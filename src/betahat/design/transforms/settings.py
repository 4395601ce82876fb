"""The constants that a call is given beside its data: numbers, lists of them, and a choice of contrasts."""

from __future__ import annotations

import math
import operator
from collections.abc import Callable
from contextlib import suppress

from betahat.formula.functions import Arguments, Function
from betahat.formula.syntax import CONSTANTS, LIST, Call, Expression, Name, Number, Text, listed

_NAMES = CONSTANTS | dict.fromkeys(("Inf", "inf", "np.inf", "math.inf"), math.inf)
_ARITHMETIC: dict[str, Callable[..., float]] = {
    "+": lambda *parts: sum(parts),
    "neg": operator.neg,
    "*": operator.mul,
    "/": operator.truediv,
    "^": math.pow,
    **{function.__name__: function for function in (math.exp, math.log, math.log2, math.log10, math.sqrt)},
}


class List(Function):
    name = LIST
    aliases = ("array",)
    variadic = makes_setting = True

    def bind(self, arguments: Arguments) -> Expression:
        return arguments.call(self.name, *(member for part in arguments.positional for member in listed(part)))


class Treatment(Function):
    """patsy's way to name a baseline."""

    name = "Treatment"
    parameters = ("reference",)
    makes_setting = True

    def bind(self, arguments: Arguments) -> Expression:
        return arguments.call(self.name, *arguments.values())


def value_of(arguments: Arguments, node: Expression, what: str) -> float:
    """Of a number, a date, or arithmetic such as 365.25/7."""
    match node:
        case Number(value):
            return value
        case Text() if node.days is not None:
            return node.days
        case Name(name) if name in _NAMES:
            return _NAMES[name]
        case Call(function, parts) if function in _ARITHMETIC:
            values = [value_of(arguments, part, what) for part in parts]
            with suppress(ArithmeticError, ValueError):
                if not math.isnan(value := _ARITHMETIC[function](*values)):
                    return value
    raise arguments.error(
        f"Write {what} out in numbers: a formula cannot read a variable of the program or the data here."
    )


def number(arguments: Arguments, name: str) -> float:
    return value_of(arguments, arguments[name], name)


def numbers(arguments: Arguments, name: str) -> tuple[float, ...]:
    """In rising order; none if the argument is not given."""
    members = listed(arguments[name]) if name in arguments else ()
    return tuple(sorted(value_of(arguments, member, name) for member in members))


def label(arguments: Arguments, node: Expression) -> Text | Number:
    """A level, whose quotes may be left out."""
    match node:
        case Name(value) | Text(value):
            return Text(value)
        case Number():
            return node
    raise arguments.error('A level is one word or number, as in C(g, baseline="north").')


FUNCTIONS = (List(), Treatment())
