"""Which terms need which: an interaction its main effects, and a power its lower powers."""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Collection, Iterator, Sequence
from functools import reduce
from itertools import combinations
from operator import or_

from betahat.design.powers import Powers, leading_powers
from betahat.design.transforms import transform_of
from betahat.formula.syntax import Name, names_in
from betahat.formula.terms import Term, Variable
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
    monomials = [leading_powers(*(variable.expression for variable in term.variables)) for term in terms]
    by_first_atom = defaultdict(list)
    for position, monomial in enumerate(monomials):
        by_first_atom[next(iter(monomial))].append(position)
    return tuple(
        set_of(other for atom in monomial for other in by_first_atom[atom] if _divides(monomials[other], monomial))
        for monomial in monomials
    )


def without_spanned(terms: Sequence[Term], needed: Sequence[int], adding: bool) -> tuple[int, ...]:
    """`needed`, less the terms that a curve has in itself: ns(x) and poly(x, 3) span x, and so can do without it.

    A search that is `adding` terms would never add x after ns(x), and so not reach x:z. If that is on offer, x stays.
    """
    spanned = [
        set_of(i for i in members(lower) if _spans(term, terms[i])) for term, lower in zip(terms, needed, strict=True)
    ]
    if not any(spanned):
        return tuple(needed)
    result = list(needed)
    for j in sorted(range(len(terms)), key=lambda j: needed[j].bit_count()):  # each after those that it needs
        result[j] &= ~reduce(or_, (spanned[i] for i in members(needed[j])), spanned[j])
        result[j] = reduce(or_, (result[i] for i in members(result[j])), result[j])
    still = reduce(or_, result)
    return tuple(lower & still for lower in needed) if adding else tuple(result)


def _spans(term: Term, lower: Term) -> bool:
    """Whether a term that it needs differs from it only within its curves, and keeps something of each."""
    curves = [one for one in term.variables if transform_of(one.expression).several and one not in lower.variables]
    others = set(term.variables).difference(curves)
    inside = [set(names_in(one.expression)) for one in lower.variables if one not in others]
    kept = all(any(set(names_in(curve.expression)) == names for names in inside) for curve in curves)
    return bool(curves) and others <= set(lower.variables) and kept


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
