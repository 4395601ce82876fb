"""Functions of one number. An entry in FUNCTIONS is all that a new one needs."""

from __future__ import annotations

import math
from collections.abc import Callable, Sequence
from typing import Any

import numpy as np

from betahat.design.transforms.base import Learnt, Monotone, Transform
from betahat.design.transforms.settings import number
from betahat.formula.functions import Arguments
from betahat.formula.syntax import Call, Expression, Number
from betahat.linalg.doubled import rounded

_OfNumber = Callable[[Any], Any]


_EVERYWHERE = (-math.inf, math.inf)


class Elementwise(Transform):
    """`inverse` is given for a function that rises from its `domain` on to its `image`. NumPy's name is an alias."""

    def __init__(
        self,
        name: str,
        function: _OfNumber,
        derivative: _OfNumber,
        inverse: _OfNumber | None = None,
        domain: tuple[float, float] = _EVERYWHERE,
        image: tuple[float, float] = _EVERYWHERE,
        rescales: bool = False,
        aliases: tuple[str, ...] = (),
    ) -> None:
        self.name, self.aliases, self.rescales = name, (function.__name__.strip("_"), *aliases), rescales
        self.function, self.derivative, self.inverse = function, derivative, inverse
        self.domain, self.image = domain, image
        if math.isfinite(domain[1]):
            self.way_out = f"{name}() needs values between {domain[0]:g} and {domain[1]:g}: rescale or drop those rows."

    def values(self, call: Call, arguments: Sequence[Any], learnt: Learnt) -> list[Any]:
        return [self.function(rounded(arguments[0]))]

    def derivatives(self, call: Call, arguments: Sequence[Any], place: int, learnt: Learnt) -> list[Any]:
        return [self.derivative(arguments[0])]

    def monotone(self, call: Call, place: int, constants: Sequence[float], learnt: Learnt) -> Monotone | None:
        if (inverse := self.inverse) is None:
            return None
        low, high = self.domain

        def forward(x: Any) -> Any:
            return np.where(x < low, -np.inf, np.where(x > high, np.inf, self.function(np.clip(x, low, high))))[()]

        return Monotone(call.arguments[0], forward, lambda y: inverse(np.clip(y, *self.image)))


class Logarithm(Elementwise):
    """The logarithm of x + `shift`, in the base whose natural logarithm is `log_of_base`."""

    way_out = "A logarithm needs values above zero: drop those rows, shift the values, or for counts use log1p()."

    def __init__(self, function: np.ufunc, inverse: _OfNumber, base: float = math.e, shift: float = 0.0) -> None:
        self.log_of_base, self.shift = math.log(base), shift
        self.parameters = ("x", "base") if function is np.log else ("x",)
        super().__init__(
            function.__name__,
            function,
            lambda x: 1 / ((x + shift) * self.log_of_base),
            inverse,
            (0 - shift, math.inf),
            rescales=True,
        )

    def bind(self, arguments: Arguments) -> Expression:
        if "base" not in arguments:
            return super().bind(arguments)
        base = number(arguments, "base")
        if not 0 < base < math.inf or base == 1:
            raise arguments.error("The base of a logarithm must be above 0, and not 1.")
        if name := {2: "log2", 10: "log10", math.e: "log"}.get(base):
            return arguments.call(name, arguments["x"])
        return arguments.call("/", super().bind(arguments), Number(math.log(base)))


class SquareRoot(Elementwise):
    way_out = "A square root needs values of zero or more."

    def __init__(self) -> None:
        super().__init__("sqrt", np.sqrt, lambda x: 0.5 / np.sqrt(x), lambda y: np.maximum(y, 0) ** 2, rescales=True)

    def monotone(self, call: Call, place: int, constants: Sequence[float], learnt: Learnt) -> Monotone | None:
        return Monotone.power(call.arguments[0], 0.5, needs_positive=False)


class Step(Transform):
    """A function that gives whole numbers."""

    stepwise = True

    def __init__(self, name: str, function: np.ufunc, *aliases: str) -> None:
        self.name, self.aliases, self._function = name, (function.__name__, *aliases), function

    def values(self, call: Call, arguments: Sequence[Any], learnt: Learnt) -> list[Any]:
        return [self._function(rounded(arguments[0]))]


class Round(Transform):
    """To the nearer of the two numbers with so many digits, as float64 holds them; a tie goes to the even one."""

    name = "round"
    parameters = ("x", "digits")
    synonyms = {"decimals": "digits"}  # noqa: RUF012
    stepwise = True

    def bind(self, arguments: Arguments) -> Expression:
        return arguments.call(self.name, arguments["x"], settings=(arguments.whole_number("digits", -15, 15, 0),))

    def values(self, call: Call, arguments: Sequence[Any], learnt: Learnt) -> list[Any]:
        x, (digits,) = rounded(arguments[0]), call.settings
        up, down = 10.0 ** max(digits, 0), 10.0 ** max(-digits, 0)  # both are exact, as 0.1 is not
        lower = np.floor(x * up / down)
        below, above = lower * down / up, np.ceil(x * up / down) * down / up
        return [np.where((x - below < above - x) | ((x - below == above - x) & (lower % 2 == 0)), below, above)]


def _logit(p: Any) -> Any:
    return np.log(p / (1 - np.asarray(p)))


def _expit(x: Any) -> Any:
    return np.exp(-np.logaddexp(0, -x))


_UNIT, _PROPORTION, _POSITIVE, _ANGLE = (-1.0, 1.0), (0.0, 1.0), (0.0, math.inf), (-math.pi / 2, math.pi / 2)

FUNCTIONS = (
    Logarithm(np.log, np.exp),
    Logarithm(np.log2, np.exp2, base=2),
    Logarithm(np.log10, lambda y: np.power(10.0, y), base=10),
    Logarithm(np.log1p, np.expm1, shift=1),
    Elementwise("exp", np.exp, np.exp, np.log, image=_POSITIVE),
    Elementwise("expm1", np.expm1, np.exp, np.log1p, image=(-1.0, math.inf)),
    SquareRoot(),
    Elementwise("asinh", np.arcsinh, lambda x: 1 / np.hypot(1, x), np.sinh, rescales=True),
    Elementwise("cbrt", np.cbrt, lambda x: 1 / (3 * np.cbrt(x) ** 2), lambda y: y**3, rescales=True),
    Elementwise("logit", _logit, lambda p: 1 / (p * (1 - p)), _expit, _PROPORTION, rescales=True, aliases=("qlogis",)),
    Elementwise("plogis", _expit, lambda x: _expit(x) * _expit(-x), _logit, image=_PROPORTION),
    Elementwise("sinh", np.sinh, np.cosh, np.arcsinh),
    Elementwise("cosh", np.cosh, np.sinh),
    Elementwise("tanh", np.tanh, lambda x: 4 * _expit(2 * x) * _expit(-2 * x), np.arctanh, image=_UNIT),
    Elementwise("atanh", np.arctanh, lambda x: 1 / (1 - x * x), np.tanh, _UNIT),
    Elementwise("abs", np.abs, lambda x: x / np.abs(x)),
    Elementwise("sin", np.sin, np.cos),
    Elementwise("cos", np.cos, lambda x: -np.sin(x)),
    Elementwise("tan", np.tan, lambda x: 1 / np.cos(x) ** 2),
    Elementwise("asin", np.arcsin, lambda x: 1 / np.sqrt(1 - x * x), np.sin, _UNIT, _ANGLE),
    Elementwise("atan", np.arctan, lambda x: 1 / (1 + x * x), np.tan, image=_ANGLE),
    Step("floor", np.floor),
    Step("ceiling", np.ceil),
    Step("trunc", np.trunc, "as.integer", "int"),
    Step("sign", np.sign),
    Round(),
)
