"""The values of an expression on some rows, in float64 or in double-double."""

from __future__ import annotations

from collections.abc import Callable, Mapping
from copy import copy
from functools import reduce
from typing import Any

import numpy as np

from betahat.design.transforms import Learnt, is_comparison, transform_of
from betahat.design.transforms.base import RowError as RowError
from betahat.errors import DataError, FormulaError, listing
from betahat.formula.syntax import Call, Expression, Name, Number, Text, canonical, names_in
from betahat.linalg.doubled import Doubled, rounded
from betahat.sources.base import Levels, number_label

State = Mapping[str, Learnt]
"""What each call has learnt from the fitted rows, by the call's canonical spelling."""

_MILLISECONDS = 86_400_000


class Evaluator:
    """`columns` gives the values under a key; `text` is what the expressions were read from.

    When `precise`, arithmetic is in double-double; a logarithm and its like are still their float64 values.
    """

    def __init__(self, columns: Callable[[str], Any], text: str, state: State, precise: bool = False) -> None:
        self._columns = columns
        self._text = text
        self._state = state
        self._precise = precise
        self._needed: Any = True
        """The rows in which a value must be finite: not those for which ifelse() takes its other branch."""

    def values(self, expression: Expression) -> list[Any]:
        """One array for each column that the expression gives: several for a polynomial, else one."""
        if not isinstance(expression, Call):
            return [self._number(expression)]
        with np.errstate(all="raise", under="ignore"):
            return self._called(expression)

    def levels(self, node: Expression, dates: bool = False) -> Levels:
        """The expression as a factor."""
        if not isinstance(node, Call) or not (transform := transform_of(node)).gives_factor:
            column = self._columns(node.key) if isinstance(node, Name) else rounded(self.values(node)[0])
            return column if isinstance(column, Levels) else numbers_as_levels(column, dates)
        inner = node.arguments[0]
        argument: Any = self.levels(inner, dates) if transform.relabels else rounded(self.values(inner)[0])
        levels = transform.levels(node, argument, self.learnt(node))
        if levels.codes.min(initial=0) < 0:
            present = argument.codes >= 0 if transform.relabels else np.isfinite(argument)
            if len(broken := np.flatnonzero(present & (levels.codes < 0) & self._needed)):
                raise self._undefined(node, int(broken[0]), "level")
        return levels

    def learnt(self, call: Call) -> Learnt:
        return self._state[canonical(call)] if transform_of(call).learns(call) else ()

    def arguments(self, call: Call) -> tuple[list[Any], list[Evaluator]]:
        """The values of a call's arguments, and for each an evaluator that minds only the rows in which it is used."""
        values: list[Any] = []
        evaluators = []
        for place, argument in enumerate(call.arguments):
            evaluator = self
            if (needed := transform_of(call).needed_rows(place, values)) is not None:
                evaluator = copy(self)
                evaluator._needed = self._needed & needed
            values += evaluator.values(argument)
            evaluators.append(evaluator)
        return values, evaluators

    def _lifted(self, values: Any) -> Any:
        if isinstance(values, Doubled):
            return values
        values = np.asarray(values, np.float64)
        return Doubled(values) if self._precise else values

    def _number(self, node: Expression) -> Any:
        if isinstance(node, Name):
            column = self._columns(node.key)
            return self._lifted(_indicator(column, "True") if isinstance(column, Levels) else column)
        if isinstance(node, Text):
            raise FormulaError("Quoted text can only be compared with a column.", self._text, node.start, node.stop)
        return self._lifted(node.value) if isinstance(node, Number) else self._called(node)[0]

    def _called(self, call: Call) -> list[Any]:
        transform = transform_of(call)
        arguments = self._sides(call) if is_comparison(call) else self.arguments(call)[0]
        try:
            columns = transform.values(call, arguments, self.learnt(call))
        except FloatingPointError:
            with np.errstate(all="ignore"):
                columns = transform.values(call, arguments, self.learnt(call))
            present = reduce(np.logical_and, [np.isfinite(rounded(argument)) for argument in arguments])
            if len(broken := np.flatnonzero(present & self._needed & ~np.isfinite(rounded(columns[-1])))):
                raise self._undefined(call, int(broken[0])) from None
        return list(map(self._lifted, columns))

    def _undefined(self, call: Call, row: int, lacks: str = "finite value") -> DataError:
        def shown(column: Any) -> str:
            return repr(column.labels[column.codes[row]]) if isinstance(column, Levels) else f"{column[row]:.10g}"

        fault = f"{self._text[call.start : call.stop]} has no {lacks}"
        where = [f"{name.key} is {shown(self._columns(name.key))}" for name in names_in(call)]
        if not where:
            return DataError(f"{fault}.")
        return RowError(fault, row, f", where {listing(where)}. {transform_of(call).way_out}", where)

    def _sides(self, comparison: Call) -> list[Any]:
        """Both sides as numbers, to the precision that the coarser is stored in: a float32's 0.1 is not above 0.1."""
        for step in (1, -1):
            text, other = comparison.arguments[::step]
            if isinstance(text, Text):
                return self._against_text(text, other)[::step]
        sides = [rounded(self._number(side)) for side in comparison.arguments]
        if coarsest := min(max(map(self._float_bytes, names_in(side)), default=8) for side in comparison.arguments) % 8:
            with np.errstate(over="ignore"):
                return [side.astype(f"f{coarsest}") for side in sides]
        return sides

    def _float_bytes(self, name: Name) -> int:
        column = self._columns(name.key)
        return min(column.itemsize, 8) if isinstance(column, np.ndarray) and column.dtype.kind == "f" else 8

    def _against_text(self, text: Text, other: Expression) -> list[Any]:
        factor = transform_of(other).gives_factor or (
            isinstance(other, Name) and isinstance(self._columns(other.key), Levels)
        )
        if factor or text.days is None:
            return [1.0, _indicator(self.levels(other), text.value)]
        return [np.rint(days * _MILLISECONDS) for days in (text.days, rounded(self._number(other)))]


def _indicator(column: Levels, level: str) -> Any:
    return np.array([*(label == level for label in column.labels), np.nan], np.float64).take(column.codes)


def date_label(days: float) -> str:
    moment = np.datetime64(round(days * _MILLISECONDS), "ms")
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
        distinct = list(unique) if unique.dtype in (np.float16, np.float32) else unique.tolist()
    return Levels(codes, tuple(map(date_label if dates else number_label, distinct)))
