"""The functions of the formula language, each one object. No file outside this package knows one by its name."""

from __future__ import annotations

from collections.abc import Mapping
from typing import cast

from betahat.design.transforms.arithmetic import Identity
from betahat.design.transforms.base import Learnt, Monotone, Transform
from betahat.design.transforms.comparisons import Comparison
from betahat.design.transforms.elementwise import Elementwise, Logarithm
from betahat.design.transforms.factors import AsFactor, LowerCase
from betahat.design.transforms.lags import Difference
from betahat.design.transforms.scaling import Centring
from betahat.design.transforms.spellings import advice
from betahat.formula.functions import Functions
from betahat.formula.syntax import Call, Expression, Name, calls_in, canonical

_COMMON = ("arithmetic", "elementwise", "scaling", "factors", "comparisons", "lags", "settings", "spellings")
_ON_FIRST_USE = ("polynomials", "choices", "intervals", "splines", "calendar")

FUNCTIONS = Functions([f"{__name__}.{family}" for family in (*_COMMON, *_ON_FIRST_USE)], advice)
_NO_FUNCTION = Transform()


def transform_of(node: Expression) -> Transform:
    """The outermost function of an expression. A column or a constant has one with none of the properties."""
    return cast("Transform", FUNCTIONS[node.function]) if isinstance(node, Call) else _NO_FUNCTION


def width(node: Expression) -> int:
    """The number of columns of a numeric variable."""
    return transform_of(node).width(node) if isinstance(node, Call) else 1


def is_comparison(node: Expression) -> bool:
    return isinstance(transform_of(node), Comparison)


def learning_calls(node: Expression) -> list[Call]:
    """The calls whose meaning is fixed by the fitted rows, inner ones first."""
    return [call for call in calls_in(node) if transform_of(call).learns(call)]


def knots(node: Expression, state: Mapping[str, Learnt]) -> Learnt:
    """Of a spline, in order. Past the first and the last, which are its boundary, it extrapolates."""
    return _joints(node, state) if transform_of(node).spline else ()


def breaks(node: Expression, state: Mapping[str, Learnt]) -> Learnt:
    """The values of its argument at which cut() moves to another level."""
    return _joints(node, state) if transform_of(node).stepwise else ()


def _joints(node: Expression, state: Mapping[str, Learnt]) -> Learnt:
    assert isinstance(node, Call)
    return transform_of(node).knots(node, state.get(canonical(node), ()))


def differenced(node: Expression) -> tuple[Expression, int] | None:
    """e and k, if the expression is diff(e, k)."""
    node = unwrapped(node)
    if isinstance(node, Call) and isinstance(transform_of(node), Difference):
        return node.arguments[0], node.settings[0]
    return None


def unwrapped(node: Expression) -> Expression:
    """Without the I() or offset() round it."""
    while isinstance(node, Call) and isinstance(transform_of(node), Identity):
        node = node.arguments[0]
    return node


def without_as_factor(node: Expression) -> Expression:
    """Without the C() round it."""
    return node.arguments[0] if isinstance(node, Call) and isinstance(transform_of(node), AsFactor) else node


def lone_column(node: Expression) -> Name | None:
    """The column whose values are a factor's levels: g for g, C(g) and lower(g); None for C(x > 0) or log(x)."""
    while isinstance(node, Call) and transform_of(node).relabels:
        node = node.arguments[0]
    return node if isinstance(node, Name) else None


__all__ = [
    "FUNCTIONS",
    "Centring",
    "Elementwise",
    "Learnt",
    "Logarithm",
    "LowerCase",
    "Monotone",
    "Transform",
    "breaks",
    "differenced",
    "is_comparison",
    "knots",
    "learning_calls",
    "lone_column",
    "transform_of",
    "unwrapped",
    "width",
    "without_as_factor",
]
