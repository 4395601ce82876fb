"""How a model's terms are made up: which contain which, and which factors they code against a baseline."""

from __future__ import annotations

from collections import defaultdict

from betahat.design.design import Design
from betahat.formula.terms import Term, Variable


def containing(design: Design) -> dict[Term, list[Term]]:
    """For each term, the interactions that have all its variables and more."""
    terms = design.formula.terms
    using: dict[Variable, set[int]] = defaultdict(set)
    for place, term in enumerate(terms):
        for variable in term.variables:
            using[variable].add(place)
    return {
        term: [terms[other] for other in sorted(set.intersection(*(using[v] for v in term.variables)) - {place})]
        for place, term in enumerate(terms)
    }


def contrasted_factors(design: Design) -> list[frozenset[Variable]]:
    """For each column, the factors whose level it sets against the baseline."""
    found = [frozenset[Variable]()] * len(design.names)
    for term in design.layout.slices:
        first = design.layout.columns[term.start]
        factors = frozenset(factor for factor, level in first.cell if level != design.factors[factor][0])
        found[term] = [factors] * (term.stop - term.start)
    return found
