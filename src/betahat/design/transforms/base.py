"""What a formula function can be asked."""

from __future__ import annotations

import math
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import Any, NamedTuple

import numpy as np

from betahat.arrays import Floats
from betahat.errors import DataError
from betahat.formula.functions import Function
from betahat.formula.syntax import Call, Expression
from betahat.sources.base import Levels

Learnt = tuple[float, ...]
"""The constants that one call has learnt from the fitted rows."""


Test = Callable[[Expression], bool]


class Quantiles(NamedTuple):
    """Those wanted of the values from `low` to `high`."""

    probabilities: tuple[float, ...]
    low: float = -math.inf
    high: float = math.inf


class RowError(DataError):
    """A fault in one row, with the text before and after "in row 7".

    Each reader that knows where its rows begin moves `row` on. `values` are the row's, as in ("x is 0",), for a message
    about a point that has no row number.
    """

    def __init__(self, before: str, row: int, after: str, values: Sequence[str] = ()) -> None:
        super().__init__(before, row, after, values)
        self.before, self.row, self.after, self.values = before, row, after, values

    def at(self, row: int) -> RowError:
        return RowError(self.before, int(row), self.after, self.values)

    def __str__(self) -> str:
        return f"{self.before} in row {self.row + 1:,}{self.after}"


@dataclass(frozen=True)
class Monotone:
    """A monotone function of `inner`. Past the end of its domain it is infinite, and so is its inverse."""

    inner: Expression
    forward: Callable[[Any], Any]
    inverse: Callable[[Any], Any]
    rising: bool = True
    needs_positive: bool = False
    """Whether it is defined, but not monotone, if `inner` can be negative."""
    only_positive: bool = False
    """Whether it takes values of one sign only."""

    @classmethod
    def linear(cls, inner: Expression, slope: float, shift: float = 0.0) -> Monotone | None:
        return cls(inner, lambda x: slope * x + shift, lambda y: (y - shift) / slope, slope > 0) if slope else None

    @classmethod
    def power(
        cls, inner: Expression, power: float, multiple: float = 1.0, needs_positive: bool = True
    ) -> Monotone | None:
        def forward(x: Any) -> Any:
            # Every value of x is above a negative limit, so the limit's image must lie beyond all of theirs.
            beyond = x < 0 < power or (x == np.inf and power < 0)
            return multiple * (-np.inf if beyond else np.power(np.maximum(x, 0), power))

        def inverse(y: Any) -> Any:
            return np.power(np.maximum(y / multiple, 0), 1 / power)

        return cls(inner, forward, inverse, power * multiple > 0, needs_positive, True) if power * multiple else None


class Transform(Function):
    """A function or an operator. Arguments and values are float64 arrays or, in a precise pass, double-doubles."""

    way_out = "Rescale the values, or drop those rows."
    """What to do about a row in which it has no finite value."""
    several = False
    """Whether it gives numbered columns, as poly(x, 2)[1] and poly(x, 2)[2]."""
    curve = False
    """Whether those columns draw one curve in its argument, and their coefficients mean nothing singly."""
    spline = False
    """Whether that curve is made of polynomials joined at knots. Its argument is then among its shapes."""
    calendar = False
    """Whether it reads a date by the calendar and the clock, which for zoned times must be the local ones."""
    rescales = False
    """Whether it is a scale on which its argument is commonly measured, as a logarithm or a root is."""
    stages = 0
    """The passes over the rows that it takes to learn its constants, unless those are `quantiles`."""

    def misuse(self, call: Call, as_number: bool, is_factor: Test, is_date: Test) -> str | None:
        """What is wrong with the kinds of its arguments, or with its being used `as_number`."""
        return None

    def width(self, call: Call) -> int:
        return 1

    def values(self, call: Call, arguments: Sequence[Any], learnt: Learnt) -> list[Any]:
        """One array for each of its columns."""
        raise NotImplementedError

    def needed_rows(self, place: int, earlier: Sequence[Any]) -> Any:
        """A mask of the rows in which the argument at `place` is used, given those before it; None for all."""
        return None

    def levels(self, call: Call, argument: Any, learnt: Learnt) -> Levels:
        """If it gives a factor: from Levels if it `relabels`, else from numbers. A row that has no level gets -1."""
        raise NotImplementedError

    def knots(self, call: Call, learnt: Learnt) -> Learnt:
        """Where a spline's pieces meet, in order and with the boundary's two, or where a step function jumps."""
        return ()

    def period(self, call: Call) -> float:
        """The length of its cycle, in its argument's unit; 0 if it has none."""
        return 0.0

    def baseline(self, call: Call) -> str | None:
        """The level that the call puts first."""
        return None

    def derivatives(self, call: Call, arguments: Sequence[Any], place: int, learnt: Learnt) -> list[Any]:
        """The partial derivative of each column with respect to the argument at `place`."""
        raise NotImplementedError

    def monotone(self, call: Call, place: int, constants: Sequence[float], learnt: Learnt) -> Monotone | None:
        """The call as an invertible function of the argument at `place`, the others being `constants`."""
        return None

    def degree(self, call: Call, degrees: Sequence[float]) -> float:
        """Its degree as a polynomial in something, given its arguments' degrees, which are not all 0."""
        return math.inf

    def power(self, call: Call, column: int) -> int | None:
        """p, if this column is exactly its first argument to the power p."""
        return None

    def quantiles(self, call: Call) -> Quantiles | None:
        """Those that it learns of its argument. They are then the `total` that `conclude` is given."""
        return None

    def learns(self, call: Call) -> bool:
        return bool(self.stages or self.quantiles(call))

    def learnt_size(self, call: Call) -> int:
        wanted = self.quantiles(call)
        return len(wanted.probabilities) if wanted else 0

    def measure(self, call: Call, x: Floats, learnt: Learnt) -> Any:
        """What the next stage needs of some rows, as a value that adds with +. `learnt` is empty at the first."""
        raise NotImplementedError

    def conclude(self, call: Call, total: Any, learnt: Learnt, written: str) -> Learnt:
        """`learnt` with the further constants that all rows' measures give. `written` is the call, for errors."""
        raise NotImplementedError
