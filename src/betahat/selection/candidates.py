"""Terms that could be added to a fitted model: squares, interactions, unused columns, and groups typed as text."""

from __future__ import annotations

import math
from collections import Counter
from contextlib import suppress
from dataclasses import dataclass, replace
from itertools import combinations
from typing import Literal

import numpy as np

from betahat.design.plan import Plan, Unusable, make_plan
from betahat.design.powers import Atom, monomial
from betahat.design.transforms import FUNCTIONS, is_comparison, transform_of
from betahat.effects.grid import is_two_valued
from betahat.errors import BetahatError, LimitError, ModelError
from betahat.estimation.dot import unusable_columns
from betahat.estimation.estimate import Estimate
from betahat.estimation.exclusion import as_opened
from betahat.estimation.model import Model
from betahat.formula.parser import parse_formula
from betahat.formula.syntax import Name, backticked, names_in
from betahat.formula.terms import Variable, mentions

MOST_CANDIDATES = 20_000


@dataclass(frozen=True, eq=False)
class Candidate:
    """One or more terms that would enter a model together."""

    code: str
    """As a formula spells them."""
    kind: Literal["square", "interaction", "column", "group"]
    products: tuple[tuple[Variable, ...], ...]
    """The variables of each term; a square has its variable twice."""
    plan: Plan
    """A plan that knows those variables."""

    @property
    def variables(self) -> tuple[Variable, ...]:
        return tuple(dict.fromkeys(variable for product in self.products for variable in product))

    @property
    def columns(self) -> tuple[str, ...]:
        """The keys of the columns that it reads."""
        return tuple(dict.fromkeys(name.key for one in self.variables for name in names_in(one.expression)))


def squares(estimate: Estimate) -> list[Candidate]:
    """The square of each numeric main effect that is not itself a power, and takes more than two values."""
    plan = estimate.design.plan
    powers = {variable: monomial(variable.expression).powers for variable in _main_effects(estimate)}
    found = []
    for variable, of_atoms in powers.items():
        if (
            plan.is_factor(variable.expression)
            or transform_of(variable.expression).several
            or [*of_atoms.values()] != [1]
        ):
            continue
        (atom,) = of_atoms
        node = atom.expression
        flat = is_comparison(node) or (isinstance(node, Name) and is_two_valued(estimate, node.key))
        if not flat and {atom: 2} not in powers.values():
            found.append(Candidate(f"I({variable.code}^2)", "square", ((variable, variable),), plan))
    return found


def interactions(estimate: Estimate, most: int | None = None) -> list[Candidate]:
    """Each pair of main effects that the model does not cross; with `most`, only among the strongest of them."""
    plan, mains = estimate.design.plan, _main_effects(estimate)
    if most is not None and math.comb(len(mains), 2) > most:
        strongest = set(_by_strength(estimate)[: (1 + math.isqrt(1 + 8 * most)) // 2])
        mains = [variable for variable in mains if variable in strongest]
    if math.comb(len(mains), 2) > MOST_CANDIDATES:
        raise LimitError(
            f"The model's {len(mains):,} predictors make {math.comb(len(mains), 2):,} pairs, and the limit is "
            f"{MOST_CANDIDATES:,}. Turn the interactions off, and name the ones of interest as groups."
        )
    present = {term.key for term in plan.formula.terms}
    inputs = {variable: set(names_in(variable.expression)) for variable in mains}
    plain = {Atom(variable.expression): variable for variable in mains}
    roots = {
        one: [plain[atom] for atom, d in monomial(one.expression).powers.items() if d > 1 and atom in plain]
        for one in mains
    }

    def lacks_lower_power(one: Variable, other: Variable) -> bool:
        return any(frozenset((root.key, other.key)) not in present for root in roots[one])

    return [
        Candidate(f"{a.code}:{b.code}", "interaction", ((a, b),), plan)
        for a, b in combinations(mains, 2)
        if frozenset((a.key, b.key)) not in present
        and inputs[a].isdisjoint(inputs[b])
        and not (lacks_lower_power(a, b) or lacks_lower_power(b, a))
    ]


def unused_columns(model: Model) -> tuple[list[Candidate], dict[str, Unusable]]:
    """Each column of the data that the model does not use; and apart from them, those that "." would leave out."""
    plan, source = model.estimate.design.plan, as_opened(model.source)
    used = {name.key for name in plan.formula.inputs} | {*plan.role_columns, plan.label} - {plan.time}
    names = []
    for name, count in Counter(source.names).items():
        with suppress(BetahatError):  # a column that cannot be read spoils no other
            if count == 1 and name not in used and source.kind(name):
                names.append(name)
    unusable = unusable_columns(source, names)
    found = [replace(written(model, backticked(name)), kind="column") for name in names if name not in unusable]
    return found, {backticked(name): fault for name, fault in unusable.items()}


def written(model: Model, text: str) -> Candidate:
    """The terms that `text` spells, as one candidate."""
    if not isinstance(text, str) or "~" in text.split("`")[0]:
        raise ModelError(f"A group of terms is the right-hand side of a formula, such as 'a + a:b', not {text!r}.")
    formula = model.estimate.design.formula
    assert formula.response is not None
    whole = f"{formula.response.code} ~ {text}"
    names = mentions(whole, FUNCTIONS)[0]
    # Matching a formula to all the columns takes long where they are thousands, and there is a candidate for each.
    exact = not parse_formula(whole, FUNCTIONS).has_dot and all(model.source.names.count(name) == 1 for name in names)
    plan = make_plan(whole, model.source, columns=tuple(dict.fromkeys(names)) if exact else None)
    if not plan.formula.terms or plan.formula.offsets or not plan.formula.intercept:
        raise ModelError(f"The group {text!r} must add terms, and leave the intercept and the offset as they are.")
    terms = plan.formula.terms
    return Candidate(" + ".join(term.code for term in terms), "group", tuple(term.variables for term in terms), plan)


def _main_effects(estimate: Estimate) -> list[Variable]:
    return [
        term.variables[0]
        for term, columns in estimate.design.terms.items()
        if len(term.variables) == 1 and not estimate.dependent[columns].all()
    ]


def _by_strength(estimate: Estimate) -> list[Variable]:
    """The main effects, by the mean of their coefficients' squared t values, up to a common factor."""
    variances = np.square(estimate.inverse_factor).sum(axis=1)
    strengths = np.square(estimate.solution) / np.where(variances > 0, variances, 1.0)
    means = {term.variables: strengths[columns].mean() for term, columns in estimate.design.terms.items()}
    return sorted(_main_effects(estimate), key=lambda variable: -means[variable,])
