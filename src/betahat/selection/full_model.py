"""From a formula and data to a search problem: one pass over the rows, for the model with every candidate."""

from __future__ import annotations

from collections.abc import Iterable
from dataclasses import dataclass
from typing import Any

import numpy as np

from betahat.arguments import several
from betahat.arrays import EPS, Floats
from betahat.design.plan import make_plan
from betahat.errors import BetahatError, ModelError, counted
from betahat.estimation.estimate import Estimate
from betahat.estimation.fitting import open_plan
from betahat.estimation.model import Model
from betahat.estimation.refitting import fit_model
from betahat.formula.terms import Formula, Term
from betahat.inference.lookup import find_terms
from betahat.linalg.factor import users_basis
from betahat.linalg.origin import Origin
from betahat.selection.hierarchy import margins, needs, remaining_shifts, shared_margins
from betahat.selection.options import switch
from betahat.selection.problem import Problem, members, set_of

_MOST_ERROR = 1e-3


@dataclass(frozen=True, eq=False)
class Candidates:
    """The terms to choose from, the model that has them all, and the same as a `Problem`."""

    formula: Formula
    full: Model
    problem: Problem
    max_size: int | None
    hierarchy: bool
    beyond_precision: bool
    """Whether rounding the factor to float64 could change a score: the fit itself works in more digits."""

    @staticmethod
    def read(
        formula: str,
        data: Any,
        keep: str | Iterable[str],
        max_size: int | None,
        hierarchy: bool,
        weights: str | None,
        time: str | None,
        executor: Any,
    ) -> Candidates:
        hierarchy = switch(hierarchy, "hierarchy")
        plan, source = open_plan(formula, data, weights, time)
        written, factors = plan.formula, set(plan.factors)
        needed = needs(written.terms, factors, hierarchy)
        kept = set_of(written.terms.index(term) for text in several(keep) for term in find_terms(written, text))
        for term in members(kept):
            kept |= needed[term]
        most = len(written.terms) if max_size is None else min(max_size, len(written.terms))
        if kept.bit_count() > most:
            raise BetahatError(
                f"max_size is {most}, but keep puts {counted(kept.bit_count(), 'term')} in every model, "
                "with those that they need. Raise max_size, which counts them."
            )
        if hidden := shared_margins(written.terms, factors):
            plan = make_plan(written.rewritten(term.code for term in (*written.terms, *hidden)), source, weights, time)
        full = fit_model(plan, source, executor, saturated=True)
        estimate = full.estimate
        origin = remaining_shifts(estimate, written.terms, needed)
        factor = origin.from_working(estimate.solved.factor[estimate.kept, :-1])
        vectors, noise, columns = _vectors(estimate, factor, written.terms, {term.key for term in hidden})
        floor = _floor(estimate, vectors[-1])
        problem = Problem(vectors, noise, columns, needed, kept, estimate.n, written.intercept, most, estimate.n, floor)
        if problem.total <= floor:
            raise ModelError("The response is constant, so no term can explain it and there is nothing to select.")
        return Candidates(written, full, problem, max_size, hierarchy, _too_fine(estimate, factor, origin))

    def terms(self, model: int) -> tuple[Term, ...]:
        return tuple(self.formula.terms[term] for term in members(model))

    def names(self, model: int) -> tuple[str, ...]:
        return tuple(term.name for term in self.terms(model))


def _too_fine(estimate: Estimate, factor: Floats, origin: Origin) -> bool:
    root = users_basis(estimate.solved.working, origin, estimate.solved.aliased)[:-1, estimate.kept]
    norms = np.linalg.norm(factor[estimate.design.formula.intercept :], axis=0)
    return bool(estimate.df_resid and (norms * np.linalg.norm(root, axis=1)).max(initial=0) * EPS > _MOST_ERROR)


def _vectors(
    estimate: Estimate, factor: Floats, terms: tuple[Term, ...], hidden: set[frozenset[str]]
) -> tuple[Floats, Floats, tuple[tuple[int, ...], ...]]:
    """Each term's columns in the coordinates of the factor, the noise of each, and which are whose.

    A term gets its own copy of any column that it would have were it not for another term: those of a hidden margin
    and, with no intercept, the constant that the first factor holds for all.
    """
    design, intercept = estimate.design, estimate.design.formula.intercept
    k, factors = len(design.names), design.factors
    spans = {term.key: range(span.start, span.stop) for term, span in design.terms.items()}
    holder = next((term for term in design.terms if all(variable in factors for variable in term.variables)), None)
    sources: list[int] = []
    columns = []
    for term in terms:
        parts = [term, *margins(term, factors)]
        own = [column for part in parts if part is term or part.key in hidden for column in spans[part.key]]
        pure = not intercept and holder and all(variable in factors for variable in term.variables)
        if holder and pure and all(part.key != holder.key for part in parts):
            own.append(k)
        columns.append(tuple(range(len(sources), len(sources) + len(own))))
        sources += own

    # The last coordinate is what the full model leaves, which only the response has.
    table = np.zeros((k + 2, estimate.rank + 1))
    table[:k, :-1], table[-1, :-1], table[-1, -1] = factor.T, estimate.effects, estimate.sse**0.5
    table[k, :-1] = 0.0 if estimate.constant is None else estimate.constant
    vectors = np.ascontiguousarray(table[[*sources, -1], intercept:])
    noise = np.zeros(len(vectors))
    if estimate.aliased.any() or k in sources or len(set(sources)) < len(sources):
        of_inputs = np.append(estimate.solved.noise[:-1], [0.0, 0.0])[[*sources, -1]]
        noise = 2 * of_inputs + 8 * EPS * (estimate.rank + 1) ** 0.5 * np.linalg.norm(vectors, axis=1)
    return vectors, noise, tuple(columns)


def _floor(estimate: Estimate, response: Floats) -> float:
    """The SSE up to which a submodel counts as exact. None does unless the full model is."""
    if not estimate.exact:
        return 0.0
    norms = np.linalg.norm(estimate.factor[estimate.design.formula.intercept :], axis=0)
    arithmetic = 64 * EPS * (np.linalg.norm(response) + norms @ np.abs(estimate.solution))
    return float(4 * estimate.noise + arithmetic) ** 2
