"""Which terms need which: an interaction its main effects, and a power its lower powers."""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Collection, Iterator, Sequence
from itertools import combinations

from betahat.design.evaluate import width
from betahat.estimation.estimate import Estimate
from betahat.formula.syntax import Call, Expression, Name, canonical, degrees, names_in
from betahat.formula.terms import Term, Variable
from betahat.linalg.origin import Origin
from betahat.selection.problem import members, set_of


def needs(terms: Sequence[Term], factors: Collection[Variable], hierarchy: bool) -> tuple[int, ...]:
    """For each term, the set of the others that it needs.

    Even without `hierarchy`, a term needs its margins: x:g alone has a slope for every level, and so is x + x:g.
    """
    if all(len(term.variables) == 1 and isinstance(term.variables[0].expression, Name) for term in terms):
        return (0,) * len(terms)
    if not hierarchy:
        place = {term.key: position for position, term in enumerate(terms)}
        return tuple(set_of(place[part.key] for part in margins(term, factors) if part.key in place) for term in terms)
    monomials = [_monomial(term, factors) for term in terms]
    by_first_atom = defaultdict(list)
    for position, monomial in enumerate(monomials):
        by_first_atom[next(iter(monomial))].append(position)
    return tuple(
        set_of(other for atom in monomial for other in by_first_atom[atom] if _divides(monomials[other], monomial))
        for monomial in monomials
    )


def margins(term: Term, factors: Collection[Variable]) -> Iterator[Term]:
    """The terms that are `term` without some of its factors. Its indicator columns span them all."""
    own = [variable for variable in term.variables if variable in factors] if factors else []
    for count in range(1, min(len(own), len(term.variables) - 1) + 1):
        for gone in combinations(own, count):
            yield Term(tuple(variable for variable in term.variables if variable not in gone))


def shared_margins(terms: Sequence[Term], factors: Collection[Variable]) -> list[Term]:
    """The margins that the formula lacks, if two terms share one, as a:b and a:c share a; otherwise none.

    The design then gives the margin's columns to the first term alone, though the second has them once the first goes.
    """
    present = {term.key for term in terms}
    missing = [part for term in terms for part in margins(term, factors) if part.key not in present]
    distinct = {part.key: part for part in missing}
    return list(distinct.values()) if len(distinct) < len(missing) else []


def remaining_shifts(estimate: Estimate, terms: Sequence[Term], needed: Sequence[int]) -> Origin:
    """What of the working origin must be put back for each set of terms to span what the user's columns do.

    x:g may stay about its origin, and so keep its digits, if no model has it without g.
    """
    spans = {term.key: own for term, own in estimate.design.terms.items()}
    anchor, shift = estimate.origin.anchor, estimate.origin.shift.copy()
    for term, others in zip(terms, needed, strict=True):
        if others and anchor[spans[term.key].start] in (spans[terms[other].key].start for other in members(others)):
            shift[spans[term.key]] = 0.0
    return Origin(shift, anchor)


def _monomial(term: Term, factors: Collection[Variable]) -> dict[str, float]:
    monomial: dict[str, float] = defaultdict(float)
    for variable in term.variables:
        lone = variable in factors or isinstance(variable.expression, Name)
        for atom, degree in ({variable.key: 1} if lone else _powers(variable.expression)).items():
            monomial[atom] += degree
    return monomial


def _powers(expression: Expression) -> dict[str, float]:
    """The whole powers in an expression, whatever their origin and unit. A ratio or a root is a variable of its own."""
    match expression:
        case Call("poly" | "rawpoly", (inner, *_)):
            return {atom: degree * width(expression) for atom, degree in _powers(inner).items()}
        case Call("center" | "scale", (inner, *_)):
            return _powers(inner)
        case Call("+", parts) if len(varying := [part for part in parts if names_in(part)]) == 1:
            return _powers(varying[0])
    found = degrees(expression)
    if not found or expression in found or any(degree < 1 or degree % 1 for degree in found.values()):
        return {canonical(expression): 1}
    powers: dict[str, float] = defaultdict(float)
    for base, degree in found.items():
        for atom, inner_degree in _powers(base).items():
            powers[atom] += degree * inner_degree
    return powers


def _divides(lower: dict[str, float], higher: dict[str, float]) -> bool:
    return lower != higher and all(degree <= higher.get(atom, 0) for atom, degree in lower.items())
