"""The values of an expression on some rows, in float64 or in double-double."""

from __future__ import annotations

import operator
from collections.abc import Callable, Mapping
from functools import reduce
from typing import Any

import numpy as np

from betahat.errors import DataError, listing
from betahat.formula.functions import ELEMENTWISE
from betahat.formula.syntax import Call, Expression, Name, Number, Text, canonical, names_in
from betahat.linalg.doubled import Doubled, rounded
from betahat.sources.base import Levels, number_label

State = Mapping[str, tuple[float, ...]]
"""By canonical call: the mean and standard deviation for center and scale; for poly, those and its recurrence."""

_ARITHMETIC: dict[str, Callable[..., Any]] = {
    "I": lambda x: x,
    "offset": lambda x: x,
    "neg": operator.neg,
    "+": lambda *parts: reduce(operator.add, parts),
    "*": operator.mul,
    "/": operator.truediv,
}
_TESTS: dict[str, Callable[..., Any]] = {
    "==": np.equal,
    "!=": np.not_equal,
    "<": np.less,
    "<=": np.less_equal,
    ">": np.greater,
    ">=": np.greater_equal,
    "&": np.logical_and,
    "|": np.logical_or,
}
_WAYS_OUT = {
    "log": "A logarithm needs values above zero: drop those rows, shift the values, or for counts use log1p().",
    "sqr": "A square root needs values of zero or more.",
    "/": "That divides by zero: drop those rows, or change the term.",
}


class RowError(DataError):
    """A fault in one row. Each reader that knows where its rows begin moves `row` on."""

    def __init__(self, before: str, row: int, after: str) -> None:
        super().__init__(before, row, after)
        self.row = row

    def at(self, row: int) -> RowError:
        return RowError(self.args[0], int(row), self.args[2])

    def __str__(self) -> str:
        return f"{self.args[0]} in row {self.row + 1:,}{self.args[2]}"


def is_test(expression: Expression) -> bool:
    return isinstance(expression, Call) and expression.function in _TESTS


class Evaluator:
    """`columns` gives the values under a key; `text` is what the expressions were read from.

    When `precise`, arithmetic is in double-double; a logarithm and its like are still their float64 values.
    """

    def __init__(self, columns: Callable[[str], Any], text: str, state: State, precise: bool = False) -> None:
        self._columns = columns
        self._text = text
        self._state = state
        self._precise = precise

    def values(self, expression: Expression) -> list[Any]:
        """One array for each column that the expression gives: several for a polynomial, else one."""
        if isinstance(expression, Name):
            return [self._number(expression)]
        with np.errstate(all="raise", under="ignore"):
            return self._checked(expression) if _is_polynomial(expression) else [self._number(expression)]

    def _lifted(self, values: Any) -> Any:
        values = np.asarray(values, np.float64)
        return Doubled(values) if self._precise else values

    def _number(self, node: Expression) -> Any:
        if isinstance(node, Number):
            return self._lifted(node.value)
        if isinstance(node, Name):
            column = self._columns(node.key)
            return self._lifted(
                _by_level(column, lambda label: label == "True") if isinstance(column, Levels) else column
            )
        return self._checked(node)

    def _checked(self, node: Any) -> Any:
        if any(isinstance(argument, Text) for argument in node.arguments):
            return self._lifted(self._compared_with_text(node))
        arguments = [self._number(argument) for argument in node.arguments]
        try:
            return self._apply(node, arguments)
        except FloatingPointError:
            with np.errstate(all="ignore"):
                result = self._apply(node, arguments)
        present = reduce(np.logical_and, [np.isfinite(rounded(argument)) for argument in arguments])
        broken = np.flatnonzero(present & ~np.isfinite(rounded(result[-1] if _is_polynomial(node) else result)))
        if len(broken):
            raise self._undefined(node, int(broken[0]))
        return result

    def _undefined(self, node: Call, row: int) -> DataError:
        written = self._text[node.start : node.stop]
        way_out = _WAYS_OUT.get(node.function[:3], "Rescale the values, or drop those rows.")
        where = [f"{name.key} is {rounded(self._number(name))[row]:.10g}" for name in names_in(node)]
        if not where:
            return DataError(f"{written} has no finite value.")
        return RowError(f"{written} has no finite value", row, f", where {listing(where)}. {way_out}")

    def _apply(self, node: Call, arguments: list[Any]) -> Any:
        function, x = node.function, arguments[0]
        if function in _ARITHMETIC:
            return _ARITHMETIC[function](*arguments)
        if function in ELEMENTWISE:
            return self._lifted(getattr(np, function)(rounded(x)))
        if function in _TESTS:
            left, right = map(rounded, arguments)
            return self._lifted(np.where(np.isnan(left) | np.isnan(right), np.nan, _TESTS[function](left, right)))
        if function == "^":
            power = node.arguments[1]
            if isinstance(power, Number) and power.value % 1 == 0 and 0 < abs(power.value) <= 64:
                whole = _power(x, int(abs(power.value)))
                return whole if power.value > 0 else self._lifted(1.0) / whole
            return self._lifted(np.power(rounded(x), rounded(arguments[1])))
        if function == "rawpoly":
            return [_power(x, degree + 1) for degree in range(width(node))]
        mean, deviation, *recurrence = self._state[canonical(node)]
        if function == "poly":
            return [self._lifted(column) for column in _orthogonal((rounded(x) - mean) / deviation, recurrence)]
        return x - mean if function == "center" else (x - mean) / deviation

    def _compared_with_text(self, node: Call) -> Any:
        left, right = node.arguments
        text, other = (left, right) if isinstance(left, Text) else (right, left)
        assert isinstance(text, Text)
        equal = _by_level(self.levels(other), lambda label: label == text.value)
        return equal if node.function == "==" else 1 - equal

    def levels(self, node: Expression, dates: bool = False) -> Levels:
        """The expression as a factor."""
        if isinstance(node, Call) and node.function == "C":
            return self.levels(node.arguments[0], dates)
        if isinstance(node, Call) and node.function == "lower":
            inner = self.levels(node.arguments[0])
            places: dict[str, int] = {}
            merged = [places.setdefault(label.strip().lower(), len(places)) for label in inner.labels]
            return Levels(np.array([*merged, -1]).take(inner.codes), tuple(places), inner.declared)
        column = self._columns(node.key) if isinstance(node, Name) else rounded(self.values(node)[0])
        return column if isinstance(column, Levels) else numbers_as_levels(column, dates)


def _is_polynomial(node: Expression) -> bool:
    return isinstance(node, Call) and node.function in ("poly", "rawpoly")


def width(node: Expression) -> int:
    """The number of columns of a numeric variable."""
    match node:
        case Call("poly" | "rawpoly", (_, Number(degree))):
            return int(degree)
    return 1


def _by_level(column: Levels, test: Callable[[str], bool]) -> Any:
    return np.array([*map(test, column.labels), np.nan], np.float64).take(column.codes)


def _power(x: Any, exponent: int) -> Any:
    if exponent == 1:
        return x
    half = _power(x, exponent // 2)
    return half * half * x if exponent % 2 else half * half


def _orthogonal(z: Any, recurrence: list[float]) -> list[Any]:
    """Orthonormal polynomials by their three-term recurrence: b[j+1] p[j+1] = (z - a[j]) p[j] - b[j] p[j-1]."""
    centres, norms = recurrence[: len(recurrence) // 2], recurrence[len(recurrence) // 2 :]
    columns = [0.0, 1 / norms[0]]
    for j, centre in enumerate(centres):
        columns.append(((z - centre) * columns[-1] - norms[j] * columns[-2]) / norms[j + 1])
    return columns[2:]


def date_label(days: float) -> str:
    moment = np.datetime64(round(days * 86_400_000), "ms")
    return str(np.datetime_as_string(moment, unit="auto" if days % 1 else "D"))


def numbers_as_levels(values: Any, dates: bool) -> Levels:
    if values.dtype.kind in "iu" and len(values) and int(values.max()) - int(low := values.min()) < 1 << 16:
        offsets = np.subtract(values, low, dtype=np.intp, casting="unsafe")
        present = np.bincount(offsets) > 0
        codes = offsets if present.all() else (np.cumsum(present) - 1).take(offsets)
        distinct = [int(low) + offset for offset in np.flatnonzero(present).tolist()]
    else:
        finite = np.isfinite(values)
        unique = np.unique(values[finite])
        codes = np.where(finite, np.searchsorted(unique, values), -1)
        distinct = list(unique) if unique.dtype == np.float32 else unique.tolist()
    return Levels(codes, tuple(map(date_label if dates else number_label, distinct)))
