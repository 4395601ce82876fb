"""Which terms need which: an interaction its main effects, and a power its lower powers."""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Collection, Iterator, Sequence
from itertools import combinations

from betahat.design.powers import Powers, leading_powers
from betahat.formula.syntax import Name
from betahat.formula.terms import Term, Variable
from betahat.selection.problem import set_of


def needs(terms: Sequence[Term], factors: Collection[Variable], hierarchy: bool) -> tuple[int, ...]:
    """For each term, the set of the others that it needs.

    Even without `hierarchy`, a term needs its margins: x:g alone has a slope for every level, and so is x + x:g.
    """
    if all(len(term.variables) == 1 and isinstance(term.variables[0].expression, Name) for term in terms):
        return (0,) * len(terms)
    if not hierarchy:
        place = {term.key: position for position, term in enumerate(terms)}
        return tuple(set_of(place[part.key] for part in margins(term, factors) if part.key in place) for term in terms)
    monomials = [leading_powers(*(variable.expression for variable in term.variables)) for term in terms]
    by_first_atom = defaultdict(list)
    for position, monomial in enumerate(monomials):
        by_first_atom[next(iter(monomial))].append(position)
    return tuple(
        set_of(other for atom in monomial for other in by_first_atom[atom] if _divides(monomials[other], monomial))
        for monomial in monomials
    )


def margins(term: Term, factors: Collection[Variable]) -> Iterator[Term]:
    """The terms that are `term` without some of its factors. Its indicator columns span them all."""
    crossed = [variable for variable in term.variables if variable in factors] if factors else []
    for count in range(1, min(len(crossed), len(term.variables) - 1) + 1):
        for gone in combinations(crossed, count):
            yield Term(tuple(variable for variable in term.variables if variable not in gone))


def shared_margins(terms: Sequence[Term], factors: Collection[Variable]) -> list[Term]:
    """The margins that the formula lacks, if two terms share one, as a:b and a:c share a; otherwise none.

    The design then gives the margin's columns to the first term alone, though the second has them once the first goes.
    """
    present = {term.key for term in terms}
    missing = [part for term in terms for part in margins(term, factors) if part.key not in present]
    distinct = {part.key: part for part in missing}
    return list(distinct.values()) if len(distinct) < len(missing) else []


def _divides(lower: Powers, higher: Powers) -> bool:
    return lower != higher and all(degree <= higher.get(atom, 0) for atom, degree in lower.items())
