"""The functions of the formula language, each one object. No file outside this package knows one by its name."""

from __future__ import annotations

from betahat.design.transforms.arithmetic import Identity, Negation, Offset, Power, Product, Quotient, Sum
from betahat.design.transforms.base import Learnt, Monotone, Transform
from betahat.design.transforms.comparisons import COMPARISONS, Comparison
from betahat.design.transforms.elementwise import ELEMENTWISE, Elementwise, Logarithm
from betahat.design.transforms.factors import AsFactor, LowerCase
from betahat.design.transforms.lags import Lag
from betahat.design.transforms.polynomials import OrthogonalPolynomial, Polynomial, RawPolynomial
from betahat.design.transforms.scaling import Centring
from betahat.formula.functions import Functions
from betahat.formula.syntax import Call, Expression, Name, walk

FUNCTIONS = Functions(
    (
        Identity(),
        *ELEMENTWISE,
        Centring("center", "centre", divides=False),
        Centring("scale", divides=True),
        LowerCase(),
        Offset(),
        OrthogonalPolynomial(),
        Lag(),
        AsFactor(),
    ),
    inner=(RawPolynomial(), Sum(), Negation(), Product(), Quotient(), Power(), *COMPARISONS),
)
_TRANSFORMS = {name: function for name, function in FUNCTIONS.items() if isinstance(function, Transform)}
_NO_FUNCTION = Transform()


def transform_of(node: Expression) -> Transform:
    """The outermost function of an expression. A column or a constant has one with none of the properties."""
    return _TRANSFORMS[node.function] if isinstance(node, Call) else _NO_FUNCTION


def width(node: Expression) -> int:
    """The number of columns of a numeric variable."""
    return transform_of(node).width(node) if isinstance(node, Call) else 1


def is_comparison(node: Expression) -> bool:
    return isinstance(transform_of(node), Comparison)


def learning_calls(node: Expression) -> list[Call]:
    """The calls whose meaning is fixed by the fitted rows, inner ones first."""
    return [part for part in walk(node) if isinstance(part, Call) and transform_of(part).stages]


def unwrapped(node: Expression) -> Expression:
    """Without the I() or offset() round it."""
    while isinstance(node, Call) and isinstance(transform_of(node), Identity):
        node = node.arguments[0]
    return node


def lone_column(node: Expression) -> Name | None:
    """The column whose values are a factor's levels: g for g, C(g) and lower(g); None for C(x > 0) or log(x)."""
    while isinstance(node, Call) and transform_of(node).gives_factor:
        node = node.arguments[0]
    return node if isinstance(node, Name) else None


__all__ = [
    "FUNCTIONS",
    "AsFactor",
    "Centring",
    "Elementwise",
    "Learnt",
    "Logarithm",
    "LowerCase",
    "Monotone",
    "Polynomial",
    "Transform",
    "is_comparison",
    "learning_calls",
    "lone_column",
    "transform_of",
    "unwrapped",
    "width",
]
