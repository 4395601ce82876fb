"""Where centring eases collinearity: between a power or product and its lower terms, and nowhere else."""

from __future__ import annotations

from collections import Counter
from collections.abc import Callable, Collection
from typing import NamedTuple

import numpy as np

from betahat.estimation.estimate import Estimate
from betahat.formula.syntax import Call, Expression, Number, degrees
from betahat.formula.terms import Term, Variable

_Monomial = frozenset[tuple[Expression, float]]


class Centring(NamedTuple):
    terms: list[Term]
    """The terms whose overlap it eases."""
    formula: str


def centring(
    estimate: Estimate, inflated: Collection[Term], overlap: Callable[[Term, Term], float], least: float
) -> Centring | None:
    """The same model with those variables centred whose higher terms `overlap` their lower ones by `least` or more."""
    formula = estimate.design.formula
    terms = {_monomial(term): term for term in formula.terms}
    lower_terms: dict[Expression, dict[Term, Term]] = {}
    codes = _off_centre(estimate)
    for atom in codes:
        steps = {term: _lowered(own, atom) for own, term in terms.items() if atom in dict(own)}
        if all(lower in terms for lower in steps.values() if lower):  # otherwise centring would give another model
            lower_terms[atom] = {term: terms[lower] for term, lower in steps.items() if lower}
    pairs = [pair for own in lower_terms.values() for pair in own.items() if not set(pair).isdisjoint(inflated)]
    higher = {term for term, lower in pairs if overlap(term, lower) >= least / 2}
    eased = {term for pair in pairs if pair[0] in higher for term in pair}
    atoms = {atom: codes[atom] for atom, own in lower_terms.items() if higher & own.keys()}
    if not atoms:
        return None
    spelt = (":".join(_centred(variable, atoms) for variable in term.variables) for term in formula.terms)
    return Centring([term for term in formula.terms if term in eased], formula.rewritten(spelt))


def _monomial(term: Term) -> _Monomial:
    powers: Counter[Expression] = Counter()
    for variable in term.variables:
        powers.update(degrees(variable.expression))
    return frozenset(powers.items())


def _lowered(monomial: _Monomial, atom: Expression) -> _Monomial:
    lowered = ((own, power - (own == atom)) for own, power in monomial)
    return frozenset((own, power) for own, power in lowered if power)


def _off_centre(estimate: Estimate) -> dict[Expression, str]:
    """The numeric main effects whose mean is over half a standard deviation from 0, and how each is spelt."""
    design, constant = estimate.design, estimate.constant
    if constant is None:
        return {}
    found = {}
    for term, columns in design.terms.items():
        variable, column = term.variables[0], estimate.factor[:, columns.start : columns.stop]
        if len(term.variables) == 1 == column.shape[1] and not design.plan.is_factor(variable.expression):
            ((atom, power), *rest) = [*degrees(variable.expression).items()] or [(Number(0), 0)]
            along = float(constant @ column[:, 0]) ** 2 / float(constant @ constant)
            plain = getattr(atom, "function", "") not in ("poly", "rawpoly")
            if plain and power == 1 and not rest and along > 0.2 * np.square(column).sum():
                found[atom] = variable.code
    return found


def _centred(variable: Variable, atoms: dict[Expression, str]) -> str:
    powers = degrees(variable.expression)
    if not powers.keys() & atoms.keys():
        return variable.code
    offset = variable.expression.start

    def spelt(atom: Expression) -> str:
        if atom in atoms:
            return f"center({atoms[atom]})"
        text = variable.code[atom.start - offset : atom.stop - offset]
        return f"({text})" if isinstance(atom, Call) else text

    product = " * ".join(spelt(atom) + (f"^{power:g}" if power != 1 else "") for atom, power in powers.items())
    return product if list(powers.values()) == [1] else f"I({product})"
