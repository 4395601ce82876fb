"""Functions of one number. An entry in ELEMENTWISE is all that a new one needs."""

from __future__ import annotations

import math
from collections.abc import Callable, Sequence
from typing import Any

import numpy as np

from betahat.design.transforms.base import Learnt, Monotone, Transform
from betahat.formula.syntax import Call
from betahat.linalg.doubled import rounded

_OfNumber = Callable[[Any], Any]


class Elementwise(Transform):
    """`inverse` is given for a rising function, whose domain begins at `least`. NumPy's name for it is an alias."""

    def __init__(
        self,
        name: str,
        function: np.ufunc,
        derivative: _OfNumber,
        inverse: _OfNumber | None = None,
        least: float = -math.inf,
        rescales: bool = False,
    ) -> None:
        self.name, self.aliases, self.rescales = name, (function.__name__,), rescales
        self.function, self.derivative, self.inverse, self.least = function, derivative, inverse, least

    def values(self, call: Call, arguments: Sequence[Any], learnt: Learnt) -> list[Any]:
        return [self.function(rounded(arguments[0]))]

    def derivatives(self, call: Call, arguments: Sequence[Any], place: int, learnt: Learnt) -> list[Any]:
        return [self.derivative(arguments[0])]

    def monotone(self, call: Call, place: int, constants: Sequence[float], learnt: Learnt) -> Monotone | None:
        if self.inverse is None:
            return None
        return Monotone(call.arguments[0], lambda x: self.function(np.maximum(x, self.least)), self.inverse)


class Logarithm(Elementwise):
    """The logarithm of x + `shift`, in the base whose natural logarithm is `log_of_base`."""

    way_out = "A logarithm needs values above zero: drop those rows, shift the values, or for counts use log1p()."

    def __init__(self, function: np.ufunc, inverse: _OfNumber, base: float = math.e, shift: float = 0.0) -> None:
        self.log_of_base, self.shift = math.log(base), shift
        super().__init__(
            function.__name__, function, lambda x: 1 / ((x + shift) * self.log_of_base), inverse, 0 - shift, True
        )


class SquareRoot(Elementwise):
    way_out = "A square root needs values of zero or more."

    def __init__(self) -> None:
        super().__init__("sqrt", np.sqrt, lambda x: 0.5 / np.sqrt(x), lambda y: np.maximum(y, 0) ** 2, 0.0, True)

    def monotone(self, call: Call, place: int, constants: Sequence[float], learnt: Learnt) -> Monotone | None:
        return Monotone.power(call.arguments[0], 0.5, needs_positive=False)


ELEMENTWISE = (
    Logarithm(np.log, np.exp),
    Logarithm(np.log2, np.exp2, base=2),
    Logarithm(np.log10, lambda y: np.power(10.0, y), base=10),
    Logarithm(np.log1p, np.expm1, shift=1),
    Elementwise("exp", np.exp, np.exp, lambda y: np.log(np.maximum(y, 0))),
    SquareRoot(),
    Elementwise("asinh", np.arcsinh, lambda x: 1 / np.hypot(1, x), np.sinh, rescales=True),
    Elementwise("abs", np.abs, lambda x: x / np.abs(x)),
    Elementwise("sin", np.sin, np.cos),
    Elementwise("cos", np.cos, lambda x: -np.sin(x)),
)
