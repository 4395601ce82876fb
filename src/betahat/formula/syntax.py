"""Expressions: what stands inside a call such as I(...), on the left of the tilde, or in a hypothesis."""

from __future__ import annotations

import math
import re
from collections.abc import Callable, Iterator
from dataclasses import dataclass, field, replace
from datetime import UTC, datetime
from typing import Any

NAME = r"(?:\.(?=[^\W\d]))?[^\s\d\x00-\x40\[-^`{-\x7f](?:[\w.]|[^\s\x00-\x7f])*"
"""A name that needs no backticks: letters of any script, digits, dots and underscores, not led by a digit."""

COMPARISONS = ("==", "!=", "<", "<=", ">", ">=")
CONSTANTS = {"pi": math.pi, "TRUE": 1.0, "True": 1.0, "FALSE": 0.0, "False": 0.0}
"""What these names mean in arithmetic, unless the data have such a column."""


@dataclass(frozen=True)
class Node:
    """`start` and `stop` place a node in its text, and play no part in its identity."""

    start: int = field(default=0, compare=False, kw_only=True)
    stop: int = field(default=0, compare=False, kw_only=True)


@dataclass(frozen=True)
class Name(Node):
    """A column, `lag` steps back in time, or ahead if that is negative."""

    name: str
    lag: int = 0

    @property
    def key(self) -> str:
        """The name under which a batch holds these values."""
        return f"{'lag' if self.lag > 0 else 'lead'}({self.name},{abs(self.lag)})" if self.lag else self.name


@dataclass(frozen=True)
class Number(Node):
    value: float


@dataclass(frozen=True)
class Text(Node):
    value: str

    @property
    def days(self) -> float | None:
        """Since 1970-01-01, if the text is a date such as 2024-03-15, perhaps with a time and an offset from UTC."""
        try:
            moment = datetime.fromisoformat(self.value) if re.match(r"\d{4}-\d\d-\d\d", self.value) else None
        except ValueError:
            return None
        return moment.replace(tzinfo=moment.tzinfo or UTC).timestamp() / 86_400 if moment else None


@dataclass(frozen=True)
class Call(Node):
    """A function or an operator. "+" takes any number of arguments, and a - b is a + neg(b)."""

    function: str
    arguments: tuple[Expression, ...]
    settings: Any = ()
    """A tuple of constants that only the function reads, such as a spline's degree and knots."""


Expression = Name | Number | Text | Call

LIST = "c"
"""The function of a list of values, c(1, 2) or [1, 2], which only another call or %in% can take."""


def listed(expression: Expression) -> tuple[Expression, ...]:
    """The members of a list. Anything else is a list of one."""
    return expression.arguments if isinstance(expression, Call) and expression.function == LIST else (expression,)


def walk(expression: Expression) -> Iterator[Expression]:
    """Every node, arguments before their call."""
    if isinstance(expression, Call):
        for argument in expression.arguments:
            yield from walk(argument)
    yield expression


def names_in(expression: Expression) -> list[Name]:
    if isinstance(expression, Name):
        return [expression]
    return list(dict.fromkeys(node for node in walk(expression) if isinstance(node, Name)))


def calls_in(expression: Expression) -> list[Call]:
    """Each after those inside it."""
    return [node for node in walk(expression) if isinstance(node, Call)] if isinstance(expression, Call) else []


def map_names(expression: Expression, change: Callable[[Name], Expression]) -> Expression:
    if isinstance(expression, Name):
        return change(expression)
    if isinstance(expression, Call):
        return replace(expression, arguments=tuple(map_names(argument, change) for argument in expression.arguments))
    return expression


def backticked(name: str) -> str:
    """A column's name as a formula must spell it."""
    bare = (name.isascii() and name.isidentifier()) or re.fullmatch(NAME, name)
    return name if bare else f"`{name.replace('`', '``')}`"


def canonical(expression: Expression) -> str:
    """One spelling for all the ways to write an expression."""
    match expression:
        case Name(name, lag):
            return Name(backticked(name), lag).key if lag else backticked(name)
        case Number(value) | Text(value):
            return repr(value)
        case Call(function, arguments, settings):
            return f"{function}({','.join([*map(canonical, arguments), *map(repr, settings)])})"
