"""Which notes a search needs."""

from __future__ import annotations

from collections.abc import Iterator

from betahat.note import Note
from betahat.selection.full_model import Candidates
from betahat.selection.notes import Caution, Extent, Headline
from betahat.selection.search import Outcome, Search, is_too_large


def headline(candidates: Candidates, search: Search, outcome: Outcome) -> Headline:
    size, total = outcome.best[0].model.bit_count(), len(candidates.formula.terms)
    return Headline(search.method, outcome.criterion.label, outcome.stopped, size, total)


def search_notes(candidates: Candidates, search: Search, outcome: Outcome) -> Iterator[Note]:
    problem, chosen = outcome.criterion.problem, outcome.best[0]
    if outcome.stopped or search.method != "best" or not candidates.beyond_precision:
        yield Extent(search.method, outcome.stopped, outcome.examined, not is_too_large(problem, candidates.df_resid))
    if outcome.stopped and search.method == "best" and candidates.aliased:
        yield Caution("slowed by aliasing")
    if problem.kept:
        yield Caution("kept", candidates.names(problem.kept))
    if problem.max_size < len(problem.columns):
        yield Caution("max size", (problem.max_size,))
    if not candidates.df_resid:
        yield Caution("saturated", (problem.n, problem.max_k))
    elif search.criterion == "aic" and 4 * chosen.k > problem.n:
        yield Caution("few rows")
    if chosen.sse <= problem.floor:
        yield Caution("exact")
    if chosen.model != problem.kept:
        yield Caution("flattered")


def shared_notes(candidates: Candidates) -> Iterator[Note | str]:
    """For a search and for a list of submodels alike."""
    sample = candidates.full.estimate.sample
    yield Caution("same rows", (sample.n, tuple(sample.dropped.items())))
    if candidates.aliased:
        yield Caution("aliased", candidates.names(candidates.aliased))
    if not candidates.formula.intercept:
        yield Caution("uncentred")
    if candidates.beyond_precision:
        yield Caution("rough")
    yield from candidates.full.reading
