"""What a reader must know of a search, in sentences."""

from __future__ import annotations

from collections.abc import Iterator

from betahat.errors import counted, listing
from betahat.selection.full_model import Candidates
from betahat.selection.search import Outcome, Search

_CAUTION = (
    "p-values, intervals and R² take no account of the search, so they flatter the model; "
    "a noise check shows what the search finds by luck."
)


def headline(candidates: Candidates, search: Search, outcome: Outcome) -> str:
    method = "Best subset" if search.method == "best" else f"{search.method.capitalize()} search"
    size, total = outcome.best[0].model.bit_count(), len(candidates.formula.terms)
    cut = ", cut short" if outcome.stopped else ""
    return f"{method} by {outcome.criterion.label}{cut}: {size:,} of {counted(total, 'term')}"


def remark(candidates: Candidates, search: Search, outcome: Outcome) -> str:
    """For the printout of the chosen model's fit."""
    method = "best-subset" if search.method == "best" else search.method
    cut = f" that {outcome.stopped}" if outcome.stopped else ""
    return (
        f"This model was selected by {outcome.criterion.label} from "
        f"{counted(len(candidates.formula.terms), 'candidate term')}, in a {method} search{cut}. Its {_CAUTION}"
    )


def search_notes(candidates: Candidates, search: Search, outcome: Outcome) -> Iterator[str]:
    problem, chosen, full = outcome.criterion.problem, outcome.best[0], candidates.full.estimate
    examined = counted(outcome.examined, "model")
    if outcome.stopped:
        yield f"The search {outcome.stopped} after {examined}. This is the best so far, and a better one may exist."
        if search.method == "best" and full.aliased.any() and full.df_resid:
            yield "Each aliased candidate multiplies the work. Write a set of 0/1 columns as one factor, or drop one."
    elif search.method != "best":
        yield f"Examined {examined}. A {search.method} search can miss the best one; method='best' cannot."
    elif not candidates.beyond_precision:
        yield "This is the proven optimum: every other model was either scored or ruled out by a bound."
    if problem.kept:
        yield f"In every model: {listing(candidates.names(problem.kept))}."
    if problem.max_size < len(problem.columns):
        yield f"Only models of at most {counted(problem.max_size, 'term')} could be chosen."
    if not full.df_resid:
        yield (
            f"The candidates can fit the {problem.n:,} rows exactly, which proves nothing, so the search was held to "
            f"{counted(problem.max_k, 'coefficient')}; max_size sets another limit. With so many candidates, every "
            "criterion admits some by luck."
        )
    elif search.criterion == "aic" and 4 * chosen.k > problem.n:
        yield "With so few rows for each coefficient AIC favours large models; criterion='aicc' corrects for that."
    if chosen.sse <= problem.floor:
        yield "The chosen model fits exactly. Among exact fits, the one with the fewest coefficients ranks first."
    yield f"The chosen model's {_CAUTION}"


def shared_notes(candidates: Candidates) -> Iterator[str]:
    """For a search and for a list of submodels alike."""
    full = candidates.full.estimate
    dropped = listing(f"{count:,} with {cause}" for cause, count in full.sample.dropped.items())
    yield f"Every model was scored on the same {counted(full.n, 'row')}{f' (dropped: {dropped})' if dropped else ''}."
    aliased = [term.name for term, columns in full.design.terms.items() if full.aliased[columns].any()]
    if aliased and full.df_resid:
        yield (
            f"Other candidates duplicate all or part of {listing(aliased)}. k counts only the coefficients that can "
            "be estimated, and of equivalent models the one with the earlier terms ranks first."
        )
    if not candidates.formula.intercept:
        yield "With no intercept, R² and F are uncentred here for every model, so that they can be compared."
    if candidates.beyond_precision:
        yield (
            "Some candidates are so nearly collinear that the scores of the models that have them all are only rough. "
            "Centre a variable before raising it to a power, or use poly()."
        )
    yield from candidates.full.reading
