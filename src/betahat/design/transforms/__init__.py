"""The functions of the formula language, each one object. No file outside this package knows one by its name."""

from __future__ import annotations

from collections.abc import Mapping

from betahat.design.transforms.arithmetic import (
    Identity,
    Negation,
    Offset,
    Power,
    Product,
    Quotient,
    Remainder,
    Sum,
    WholeQuotient,
)
from betahat.design.transforms.base import Learnt, Monotone, Transform
from betahat.design.transforms.calendar import CALENDAR, Fourier, FourierLessSine
from betahat.design.transforms.choices import EXTREMES, IfElse, TwoLevels
from betahat.design.transforms.comparisons import COMPARISONS, Comparison, Membership, Not
from betahat.design.transforms.elementwise import ELEMENTWISE, Elementwise, Logarithm
from betahat.design.transforms.factors import AsFactor, LowerCase, Relevel
from betahat.design.transforms.intervals import Cut
from betahat.design.transforms.lags import Difference, Lag
from betahat.design.transforms.polynomials import OrthogonalPolynomial, Polynomial, RawPolynomial
from betahat.design.transforms.scaling import CENTRINGS, Centring
from betahat.design.transforms.settings import List, Treatment
from betahat.design.transforms.spellings import SPELLINGS, advice
from betahat.design.transforms.splines import BSpline, NaturalSpline
from betahat.formula.functions import Functions
from betahat.formula.syntax import Call, Expression, Name, canonical, names_in, walk
from betahat.formula.terms import Formula

FUNCTIONS = Functions(
    (
        Identity(),
        *ELEMENTWISE,
        *CENTRINGS,
        LowerCase(),
        Offset(),
        OrthogonalPolynomial(),
        NaturalSpline(),
        BSpline(),
        Cut(),
        Lag("lag", 1),
        Lag("lead", -1),
        Difference(CENTRINGS),
        *CALENDAR,
        Fourier(),
        IfElse(),
        *EXTREMES,
        AsFactor(),
        Relevel(),
        List(),
        Treatment(),
        *SPELLINGS,
    ),
    inner=(
        RawPolynomial(),
        Sum(),
        Negation(),
        Product(),
        Quotient(),
        Power(),
        Remainder(),
        WholeQuotient(),
        *COMPARISONS,
        Not(),
        Membership(),
        TwoLevels(),
        FourierLessSine(),
    ),
    advice=advice,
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
    return [part for part in walk(node) if isinstance(part, Call) and transform_of(part).learns(part)]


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


def calendar_columns(formula: Formula) -> set[str]:
    """The columns that are read by the calendar and the clock."""
    variables = [variable for term in (*formula.terms, *formula.absorbed) for variable in term.variables]
    variables += [*formula.offsets, *([formula.response] if formula.response else [])]
    calls = (node for variable in variables for node in walk(variable.expression) if transform_of(node).calendar)
    return {name.name for call in calls for name in names_in(call)}


def unwrapped(node: Expression) -> Expression:
    """Without the I() or offset() round it."""
    while isinstance(node, Call) and isinstance(transform_of(node), Identity):
        node = node.arguments[0]
    return node


def lone_column(node: Expression) -> Name | None:
    """The column whose values are a factor's levels: g for g, C(g) and lower(g); None for C(x > 0) or log(x)."""
    while isinstance(node, Call) and transform_of(node).relabels:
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
    "breaks",
    "calendar_columns",
    "differenced",
    "is_comparison",
    "knots",
    "learning_calls",
    "lone_column",
    "transform_of",
    "unwrapped",
    "width",
]
