"""center() and scale(), which learn a mean and a standard deviation."""

from __future__ import annotations

from collections.abc import Sequence
from typing import Any

import numpy as np

from betahat.arrays import EPS, Floats
from betahat.design.transforms.base import Learnt, Monotone, Transform
from betahat.errors import ModelError
from betahat.formula.functions import Arguments
from betahat.formula.syntax import Call, Expression


class Moments:
    """A count, a mean, and the sum of squares about it."""

    def __init__(self, n: int, mean: float, squares: float) -> None:
        self.n, self.mean, self.squares = n, mean, squares

    @classmethod
    def of(cls, x: Floats) -> Moments:
        with np.errstate(over="ignore", invalid="ignore"):
            mean = float(x.mean()) if len(x) else 0.0
            return cls(len(x), mean, float(np.square(x - mean).sum()))

    def __add__(self, other: Moments) -> Moments:
        """Chan, Golub and LeVeque's update."""
        share, gap = other.n / max(self.n + other.n, 1), other.mean - self.mean
        return Moments(
            self.n + other.n, self.mean + gap * share, self.squares + other.squares + gap**2 * self.n * share
        )

    def mean_and_deviation(self, written: str, divides: bool, ddof: int = 1) -> Learnt:
        deviation = (self.squares / max(self.n - ddof, 1)) ** 0.5
        if not np.isfinite(deviation):
            raise ModelError(f"The values in {written} are too large to square. Rescale them.")
        if self.n and divides and deviation <= 4 * EPS * abs(self.mean):
            raise ModelError(f"{written} is undefined, since its values are constant. Leave it out.")
        return self.mean, deviation or 1.0


class Centring(Transform):
    """x less its mean and, if it `divides`, over its standard deviation, whose divisor is n - `ddof`."""

    needs_column = True
    stages = 1

    def __init__(self, name: str, *aliases: str, divides: bool, ddof: int = 1) -> None:
        self.name, self.aliases, self.divides, self._ddof = name, aliases, divides, ddof
        self.parameters = ("x", "center", "scale") if divides else ("x",)

    def bind(self, arguments: Arguments) -> Expression:
        if not arguments.flag("center", True):
            raise arguments.error(f"{self.name}() always centres. To divide alone, write the number: I(x/2.5).")
        return arguments.call(self.name if arguments.flag("scale", True) else "center", arguments["x"])

    def values(self, call: Call, arguments: Sequence[Any], learnt: Learnt) -> list[Any]:
        centred = arguments[0] - learnt[0]
        return [centred / learnt[1] if self.divides else centred]

    def derivatives(self, call: Call, arguments: Sequence[Any], place: int, learnt: Learnt) -> list[Any]:
        return [1 / learnt[1] if self.divides else 1.0]

    def monotone(self, call: Call, place: int, constants: Sequence[float], learnt: Learnt) -> Monotone | None:
        if not learnt:
            return None
        mean, unit = learnt[0], learnt[1] if self.divides else 1.0
        return Monotone(call.arguments[0], lambda x: (x - mean) / unit, lambda y: y * unit + mean)

    def degree(self, call: Call, degrees: Sequence[float]) -> float:
        return degrees[0]

    def learnt_size(self, call: Call) -> int:
        return 2

    def measure(self, call: Call, x: Floats, learnt: Learnt) -> Moments:
        return Moments.of(x)

    def conclude(self, call: Call, total: Moments, learnt: Learnt, written: str) -> Learnt:
        return total.mean_and_deviation(written, self.divides, self._ddof)


FUNCTIONS = (
    Centring("center", "centre", divides=False),
    Centring("scale", divides=True),
    Centring("standardize", "standardise", divides=True, ddof=0),
)
