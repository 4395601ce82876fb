"""The algebra of powers and products, for all who ask what degree a term has."""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Iterable
from typing import NamedTuple

from betahat.design.transforms import transform_of
from betahat.formula.syntax import Call, Expression, Number, names_in
from betahat.formula.terms import Variable


class Atom(NamedTuple):
    """What is not itself a product or a power: a column, or a call such as log(x)."""

    expression: Expression
    column: int = 0
    """Which of its columns, if it has several."""


Powers = dict[Atom, float]


class Monomial(NamedTuple):
    """A constant times a product of powers: I(2*x^3/z) is 2 and {x: 3, z: -1}."""

    constant: float
    powers: Powers

    def raised(self, exponent: float) -> Monomial:
        try:
            constant = float(self.constant**exponent)
        except (ArithmeticError, TypeError):  # of zero, too large, or not real
            constant = float("nan")
        return Monomial(constant, {atom: power * exponent for atom, power in self.powers.items()})


def _product(monomials: Iterable[Monomial]) -> Monomial:
    constant, powers = 1.0, defaultdict[Atom, float](float)
    for factor in monomials:
        constant *= factor.constant
        for atom, power in factor.powers.items():
            powers[atom] += power
    return Monomial(constant, dict(powers))


def monomial(node: Expression, column: int = 0) -> Monomial:
    """One of an expression's columns, exactly. The second of poly(x, 3, raw=True) is x^2; log(x) is log(x)^1."""
    match node:
        case Number(value):
            return Monomial(value, {})
        case Call("neg", (inner,)):
            return _product([Monomial(-1.0, {}), monomial(inner)])
        case Call("^", (base, Number(exponent))):
            return monomial(base).raised(exponent)
        case Call("*" | "/" as operator, (left, right)):
            return _product([monomial(left), monomial(right).raised(1 if operator == "*" else -1)])
        case Call() if power := transform_of(node).power(node, column):
            return monomial(node.arguments[0]).raised(power)
    return Monomial(1.0, {Atom(node, column): 1})


def column_monomial(product: Iterable[tuple[Variable, int]]) -> Monomial:
    """Of variables multiplied together, each with which of its columns, as a design column has them."""
    return _product(monomial(variable.expression, column) for variable, column in product)


def polynomial_degree(node: Expression, base: Expression) -> float:
    """The degree of an expression in `base`, such as x or log(x); infinite if it is no polynomial in that."""
    if node == base:
        return 1
    if set(names_in(node)).isdisjoint(names_in(base)):
        return 0
    if not isinstance(node, Call):
        return float("inf")
    return transform_of(node).degree(node, [polynomial_degree(argument, base) for argument in node.arguments])


def leading_powers(*nodes: Expression) -> Powers:
    """The highest whole powers in a product, whatever their origin and unit: poly(x, 2) and I((x - 5)^2) give {x: 2}.

    A ratio, a root, a factor or a sum of several columns is an atom. A spline is an atom times its argument.
    """
    return _product(Monomial(1.0, _leading(node)) for node in nodes).powers


def _leading(node: Expression) -> Powers:
    whole: Powers = {Atom(node): 1}
    if not isinstance(node, Call):
        return whole
    if transform_of(node).spline:
        return _leading(node.arguments[0]) | whole
    varying = [argument for argument in node.arguments if names_in(argument)]
    if len(varying) == 1 and (degree := polynomial_degree(node, varying[0])) < float("inf"):
        return {atom: power * degree for atom, power in _leading(varying[0]).items()}
    powers = monomial(node).powers
    if not powers or powers == whole or any(power < 1 or power % 1 for power in powers.values()):
        return whole
    return _product(Monomial(1.0, _leading(atom.expression)).raised(power) for atom, power in powers.items()).powers
