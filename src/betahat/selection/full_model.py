"""From a formula and data to a search problem: one pass over the rows, for the model with every candidate."""

from __future__ import annotations

from collections.abc import Iterable, Sequence
from dataclasses import dataclass, replace
from typing import Any

import numpy as np

from betahat.arguments import several, switch
from betahat.arrays import EPS, Floats
from betahat.design.design import Design
from betahat.design.plan import Plan, make_plan
from betahat.errors import BetahatError, LimitError, ModelError, counted
from betahat.estimation.estimate import Estimate
from betahat.estimation.model import Model
from betahat.estimation.refitting import fit_model, refit, restrict
from betahat.estimation.subsets import subset_factor
from betahat.formula.terms import Formula, Term
from betahat.inference.lookup import find_terms
from betahat.selection.few_rows import FewRows, few_rows, within_span
from betahat.selection.hierarchy import margins, needs, shared_margins, without_spanned
from betahat.selection.problem import Problem, ScoredModel, members, set_of
from betahat.sources.base import Source
from betahat.spelling import either, option

MOST_ERROR = 1e-6
"""The relative error of float64 in a nearly collinear column, past which scores are taken from fits of their own."""
MOST_REFITS = 4096


@dataclass(frozen=True, eq=False)
class Candidates:
    """The terms to choose from, the rows on which all are scored, and the same as a `Problem`."""

    formula: Formula
    full: Model
    """The model with every candidate or, if `wide`, with none."""
    problem: Problem
    max_size: int | None
    hierarchy: bool
    df_resid: int = 0
    aliased: int = 0
    """The terms that others duplicate; none where the candidates could fit any response."""
    few: FewRows | None = None
    beyond_precision: bool = False
    """Whether rounding the factor to float64 could change a score: the fit itself works in more digits."""

    @staticmethod
    def read(
        plan: Plan,
        source: Source,
        keep: str | Iterable[str],
        max_size: int | None,
        hierarchy: bool,
        executor: Any,
        method: str = "",
    ) -> Candidates:
        """For a search, by its `method`, a curve needs no term that it spans. Otherwise each model has one form."""
        hierarchy = switch(hierarchy, "hierarchy")
        written, terms, factors = plan.formula, plan.formula.terms, set(plan.factors)
        needed = needs(terms, factors, hierarchy)
        if method and hierarchy:
            needed = without_spanned(terms, needed, method in ("forward", "stepwise"))
        kept = set_of(terms.index(term) for text in several(keep) for term in find_terms(written, text))
        for term in members(kept):
            kept |= needed[term]
        most = len(terms) if max_size is None else min(max_size, len(terms))
        if kept.bit_count() > most:
            raise BetahatError(
                f"Every model has {counted(kept.bit_count(), 'term')}, those kept and those that they need, which is "
                f"more than {option('max_size', most)} allows. Raise {either('max_size', '--max-size')}."
            )
        if hidden := shared_margins(terms, factors):
            text = written.rewritten(term.code for term in (*terms, *hidden))
            plan = replace(plan, formula=make_plan(text, source).formula)
        few = few_rows(plan, source)
        full = few.base if few else fit_model(plan, source, executor, saturated=True)
        rules = Problem(np.empty((0, 0)), np.empty(0), (), needed, kept, 0, written.intercept, most, 0)
        return Candidates(written, full, rules, max_size, hierarchy).posed(few or full.estimate)

    def posed(self, rows: Estimate | FewRows) -> Candidates:
        """With the problem that these rows pose: all that were read, or a training set."""
        terms, design = self.formula.terms, rows.design
        if isinstance(rows, FewRows):
            table, noise, condition, n, absorbed = rows.columns, rows.noise, 0.0, len(rows.matrix), (0, 0.0)
        else:
            table, noise, condition = _columns(rows, terms, self.problem.needs)
            n = rows.df_resid + rows.rank
            absorbed = rows.n - n, rows.absorbed_ss
        vectors, noise, columns = _vectors(design, table, noise, terms)
        problem = replace(self.problem, vectors=vectors, noise=noise, columns=columns, n=n, max_k=n, floor=0.0)
        problem = replace(problem, absorbed_df=absorbed[0], absorbed_ss=absorbed[1])
        if isinstance(rows, FewRows):
            problem, whole = within_span(problem)
            df_resid, live = n - whole.score.k, set(whole.live)
            duplicates = [not live.issuperset(places) for places in columns]
        else:
            problem, df_resid = replace(problem, floor=_floor(rows, vectors[-1])), rows.df_resid
            by_key = {term.key: bool(rows.dependent[span].any()) for term, span in design.terms.items()}
            duplicates = [by_key[term.key] for term in terms]
        if problem.total <= problem.floor:
            constant = f"constant{' within the absorbed levels' * bool(design.formula.absorbed)}"
            raise ModelError(f"The response is {constant}, so no term can explain it and there is nothing to select.")
        return replace(
            self,
            problem=problem,
            df_resid=df_resid,
            aliased=set_of(np.flatnonzero(duplicates)) if df_resid else 0,
            few=rows if isinstance(rows, FewRows) else None,
            beyond_precision=bool(df_resid and condition * EPS > MOST_ERROR),
        )

    @property
    def wide(self) -> bool:
        return self.few is not None

    @property
    def variance(self) -> float:
        """The s² of the model with every candidate."""
        return self.problem.vectors.item(-1, -1) ** 2 / self.df_resid if self.df_resid else np.nan

    def terms(self, model: int) -> tuple[Term, ...]:
        return tuple(self.formula.terms[term] for term in members(model))

    def names(self, model: int) -> tuple[str, ...]:
        return tuple(term.name for term in self.terms(model))

    def fitted(self, model: int) -> Model:
        terms = self.terms(model)
        text = self.formula.rewritten(term.code for term in terms)
        return replace(refit(self.full, text) if self.wide else restrict(self.full, terms), reading=self.full.reading)

    def rescored(self, scores: Sequence[ScoredModel]) -> list[ScoredModel]:
        """The scores, from fits of their own if those of the search are only rough."""
        if not self.beyond_precision:
            return list(scores)
        if len(models := {score.model for score in scores}) > MOST_REFITS:
            raise LimitError(
                f"Some candidates are so nearly collinear that each of the {len(models):,} models needs a fit of its "
                f"own, and the limit is {MOST_REFITS:,}. Centre a variable before raising it to a power, or leave out "
                "one of two near twins."
            )
        fits = ((model, self.fitted(model).estimate) for model in models)
        exact = {model: ScoredModel(model, estimate.sse, estimate.rank) for model, estimate in fits}
        return [exact[score.model] for score in scores]


def _columns(estimate: Estimate, terms: tuple[Term, ...], needed: Sequence[int]) -> tuple[Floats, Floats, float]:
    """X, the constant and y in the coordinates of the factor, one to a row; their noise; and their condition number.

    The last coordinate is what the full model leaves, which only the response has.
    """
    place = {term.key: position for position, term in enumerate(estimate.design.formula.terms)}
    given = {
        term.key: [place[terms[i].key] for i in members(others)] for term, others in zip(terms, needed, strict=True)
    }
    factor, condition = subset_factor(estimate, [given.get(key, []) for key in place])
    table = np.zeros((factor.shape[1] + 2, estimate.rank + 1))
    table[:-2, :-1], table[-1, :-1], table[-1, -1] = factor.T, estimate.effects, estimate.sse**0.5
    table[-2, :-1] = 0.0 if estimate.constant is None else estimate.constant
    # An empty column has no noise, but must still count as aliased.
    return table, np.append(estimate.column_noise + estimate.dependent * 1e-300, [0.0, 0.0]), condition


def _vectors(
    design: Design, table: Floats, noise: Floats, terms: tuple[Term, ...]
) -> tuple[Floats, Floats, tuple[tuple[int, ...], ...]]:
    """Each term's rows of the table, the noise of each, and which are whose.

    A term gets a copy of any column that it would have were it not for another term: those of a hidden margin and,
    with no intercept, the constant that the first factor holds for all.
    """
    intercept, constant, factors = design.formula.intercept, len(design.names), design.factors
    spans = {term.key: range(span.start, span.stop) for term, span in design.terms.items()}
    hidden = spans.keys() - {term.key for term in terms}
    holder = next((term for term in design.terms if all(variable in factors for variable in term.variables)), None)
    sources: list[int] = []
    columns = []
    for term in terms:
        parts = [term, *margins(term, factors)]
        rows = [column for part in parts if part is term or part.key in hidden for column in spans[part.key]]
        pure = not intercept and holder and all(variable in factors for variable in term.variables)
        if holder and pure and all(part.key != holder.key for part in parts):
            rows.append(constant)
        columns.append(tuple(range(len(sources), len(sources) + len(rows))))
        sources += rows
    vectors, noise = np.ascontiguousarray(table[[*sources, -1], intercept:]), noise[[*sources, -1]]
    if noise.any() or constant in sources or len(set(sources)) < len(sources):
        noise = 2 * noise + 8 * EPS * table.shape[1] ** 0.5 * np.linalg.norm(vectors, axis=1)
    return vectors, noise, tuple(columns)


def _floor(estimate: Estimate, response: Floats) -> float:
    """The SSE up to which a submodel counts as exact. None does unless the full model is."""
    if not estimate.exact:
        return 0.0
    norms = np.linalg.norm(estimate.factor[estimate.design.formula.intercept :], axis=0)
    arithmetic = 64 * EPS * (np.linalg.norm(response) + norms @ np.abs(estimate.solution))
    return float(4 * estimate.noise + arithmetic) ** 2
