"""Where centring eases collinearity: between a power or product and its lower terms, and nowhere else."""

from __future__ import annotations

from collections.abc import Callable, Collection
from typing import NamedTuple

import numpy as np

from betahat.design.powers import column_monomial, monomial
from betahat.design.transforms import transform_of
from betahat.estimation.estimate import Estimate
from betahat.formula.syntax import Call, Expression, names_in
from betahat.formula.terms import Term, Variable

_Monomial = frozenset[tuple[Expression, float]]


class CentredFormula(NamedTuple):
    terms: list[Term]
    """The terms whose overlap it eases."""
    formula: str


def centring(
    estimate: Estimate, inflated: Collection[Term], overlap: Callable[[Term, Term], float], least: float
) -> CentredFormula | None:
    """The same model with those variables centred whose higher terms `overlap` their lower ones by `least` or more."""
    formula = estimate.design.formula
    terms = {_monomial(term): term for term in formula.terms}
    lower_terms: dict[Expression, dict[Term, Term]] = {}
    codes = _off_centre(estimate)
    for atom in codes:
        steps = {term: _lowered(powers, atom) for powers, term in terms.items() if atom in dict(powers)}
        if all(lower in terms for lower in steps.values() if lower):  # otherwise centring would give another model
            lower_terms[atom] = {term: terms[lower] for term, lower in steps.items() if lower}
    pairs = [pair for steps in lower_terms.values() for pair in steps.items() if not set(pair).isdisjoint(inflated)]
    higher = {term for term, lower in pairs if overlap(term, lower) >= least / 2}
    eased = {term for pair in pairs if pair[0] in higher for term in pair}
    atoms = {atom: codes[atom] for atom, steps in lower_terms.items() if higher & steps.keys()}
    if not atoms:
        return None
    spelt = (":".join(_centred(variable, atoms) for variable in term.variables) for term in formula.terms)
    return CentredFormula([term for term in formula.terms if term in eased], formula.rewritten(spelt))


def _monomial(term: Term) -> _Monomial:
    powers = column_monomial((variable, 0) for variable in term.variables).powers
    return frozenset((atom.expression, power) for atom, power in powers.items())


def _lowered(powers: _Monomial, atom: Expression) -> _Monomial:
    lowered = ((base, power - (base == atom)) for base, power in powers)
    return frozenset((base, power) for base, power in lowered if power)


def _off_centre(estimate: Estimate) -> dict[Expression, str]:
    """The numeric main effects whose mean is over half a standard deviation from 0, and how each is spelt."""
    design, found = estimate.design, {}
    if not estimate.centred or estimate.errors:
        return {}
    several = {
        name
        for one in design.formula.variables
        if transform_of(one.expression).several
        for name in names_in(one.expression)
    }
    for term, columns in design.terms.items():
        variable, column = term.variables[0], estimate.factor[:, columns.start : columns.stop]
        if len(term.variables) == 1 == column.shape[1] and not design.plan.is_factor(variable.expression):
            powers = monomial(variable.expression).powers
            far = np.square(estimate.centre(column)).sum() < 0.8 * np.square(column).sum()
            if far and [*powers.values()] == [1] and several.isdisjoint(names_in(variable.expression)):
                found[next(iter(powers)).expression] = variable.code
    return found


def _centred(variable: Variable, atoms: dict[Expression, str]) -> str:
    powers = {atom.expression: power for atom, power in monomial(variable.expression).powers.items()}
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
