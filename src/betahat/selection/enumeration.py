"""Every model that the rules allow: how many there are, and the score of each."""

from __future__ import annotations

from collections.abc import Iterator

from betahat.selection.problem import Problem, ScoredModel, set_of
from betahat.selection.projection import Projection

MOST_MODELS = 65_536


def count_models(problem: Problem, most: int) -> int:
    """The number of models, or `most + 1` if there are more than `most`."""
    count, waiting = 1, [(problem.kept, problem.everything)]
    while waiting and count <= most:
        model, free = waiting.pop()
        terms = problem.addable(model, free)
        count += len(terms)
        if model.bit_count() + 1 < problem.max_size:
            waiting += _branches(model, free, terms)
    return min(count, most + 1)


def every_model(problem: Problem) -> Iterator[ScoredModel]:
    """The score of every model, each once."""
    root = Projection.of(problem, problem.kept)
    yield root.score
    waiting = [(root, problem.kept, problem.everything)]
    while waiting:
        parent, model, free = waiting.pop()
        if terms := problem.addable(model, free):
            here = parent.including(model)
            yield from map(here.additions(terms).score, range(len(terms)))
            waiting += ((here, *branch) for branch in _branches(model, free, terms))


def _branches(model: int, free: int, terms: list[int]) -> Iterator[tuple[int, int]]:
    """Each branch takes one of `terms` and gives up those before it, so no model is in two branches."""
    free &= ~set_of(terms)
    for term in reversed(terms):
        yield model | 1 << term, free
        free |= 1 << term
