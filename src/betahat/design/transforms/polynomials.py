"""poly(): R's orthonormal polynomials or, with raw=True, plain powers."""

from __future__ import annotations

from collections.abc import Sequence
from typing import Any

import numpy as np

from betahat.arrays import Floats
from betahat.design.transforms.arithmetic import whole_power
from betahat.design.transforms.base import Learnt, Transform
from betahat.design.transforms.scaling import Moments
from betahat.errors import ModelError
from betahat.formula.functions import Arguments
from betahat.formula.syntax import Call, Expression, Number
from betahat.linalg import factor, sliced
from betahat.linalg.doubled import Doubled, rounded
from betahat.linalg.origin import Origin

MAX_DEGREE = 20


class Polynomial(Transform):
    """A column for each degree, up to the call's second argument."""

    several = whole_term = needs_column = True

    def width(self, call: Call) -> int:
        degree = call.arguments[1]
        assert isinstance(degree, Number)
        return int(degree.value)

    def degree(self, call: Call, degrees: Sequence[float]) -> float:
        return degrees[0] * self.width(call)


class RawPolynomial(Polynomial):
    name = "rawpoly"

    def values(self, call: Call, arguments: Sequence[Any], learnt: Learnt) -> list[Any]:
        return [whole_power(arguments[0], column + 1) for column in range(self.width(call))]

    def derivatives(self, call: Call, arguments: Sequence[Any], place: int, learnt: Learnt) -> list[Any]:
        return [(column + 1) * arguments[0] ** column for column in range(self.width(call))]

    def power(self, call: Call, column: int) -> int:
        return column + 1


class OrthogonalPolynomial(Polynomial):
    """In z = (x - mean)/sd, by the three-term recurrence b[j+1] p[j+1] = (z - a[j]) p[j] - b[j] p[j-1].

    It learns the mean and the standard deviation, and then the centres a and the norms b.
    """

    name = "poly"
    parameters = ("x", "degree", "raw")
    stages = 2

    def bind(self, arguments: Arguments) -> Expression:
        degree = Number(arguments.whole_number("degree", 1, MAX_DEGREE))
        return arguments.call(RawPolynomial.name if arguments.flag("raw") else self.name, arguments["x"], degree)

    def _recurrence(self, call: Call, x: Any, learnt: Learnt) -> tuple[Any, Learnt, Learnt]:
        """z, a and b."""
        return (rounded(x) - learnt[0]) / learnt[1], learnt[2 : 2 + self.width(call)], learnt[2 + self.width(call) :]

    def values(self, call: Call, arguments: Sequence[Any], learnt: Learnt) -> list[Any]:
        z, a, b = self._recurrence(call, arguments[0], learnt)
        p = [0.0, 1 / b[0]]
        for j in range(len(a)):
            p.append(((z - a[j]) * p[-1] - b[j] * p[-2]) / b[j + 1])
        return p[2:]

    def derivatives(self, call: Call, arguments: Sequence[Any], place: int, learnt: Learnt) -> list[Any]:
        """The recurrence, differentiated: b[j+1] p'[j+1] = p[j] + (z - a[j]) p'[j] - b[j] p'[j-1]."""
        z, a, b = self._recurrence(call, arguments[0], learnt)
        p, slopes = [1 / b[0], *self.values(call, arguments, learnt)], [0.0, 0.0]
        for j in range(len(a)):
            slopes.append((p[j] + (z - a[j]) * slopes[-1] - b[j] * slopes[-2]) / b[j + 1])
        return [slope / learnt[1] for slope in slopes[2:]]

    def learnt_size(self, call: Call) -> int:
        return 3 + 2 * self.width(call)

    def _slices(self, call: Call) -> int:
        return min(2 + self.width(call) // 5, sliced.MAX_SLICES)

    def measure(self, call: Call, x: Floats, learnt: Learnt) -> Moments | Doubled:
        """First the moments, and then the cross-products of 1, z, z², ..."""
        if not learnt:
            return Moments.of(x)
        size = self.width(call) + 1
        total = Doubled(np.zeros((size, size)))
        for start in range(0, len(x), 8192):
            z = (x[start : start + 8192] - learnt[0]) / learnt[1]
            powers = Doubled(np.ones((size, len(z))))
            for degree in range(size - 1):
                powers[degree + 1] = powers[degree] * z if degree else z
            total = total + sliced.gram(powers, self._slices(call))
        return total

    def conclude(self, call: Call, total: Moments | Doubled, learnt: Learnt, written: str) -> Learnt:
        """The recurrence comes from Cholesky's factor of the cross-products (Golub and Welsch)."""
        if isinstance(total, Moments):
            return total.mean_and_deviation(written, divides=True)
        size = len(total)
        unshifted = Origin(np.zeros(size), np.zeros(size, np.intp))
        found = factor.precise(total, unshifted, self._slices(call), lambda _: np.zeros(size))
        if found.aliased.any():
            most = int(np.argmax(found.aliased)) - 1
            raise ModelError(f"{written} needs more distinct values; those of the rows used allow degree {most}.")
        diagonal = found.factor.diagonal()
        centres = np.diff(found.factor.diagonal(1) / diagonal[:-1], prepend=0.0)
        return *learnt, *map(float, (*centres, diagonal[0], *(diagonal[1:] / diagonal[:-1])))


FUNCTIONS = (OrthogonalPolynomial(),)
INNER = (RawPolynomial(),)
