"""The proven best models, by branch and bound.

The kernel is fast because it works on an inverse, which aliased or nearly collinear terms do not have. So this outer
search branches on such terms first, by projection: once one of two near twins is in the model or out of it, what is
left of the other is harmless. Each part that has become well conditioned goes to the kernel.
"""

from __future__ import annotations

from collections.abc import Iterator

import numpy as np

from betahat.selection.best_so_far import BestSoFar
from betahat.selection.compiler import HANDFUL, PLAIN_COLUMNS
from betahat.selection.problem import members, set_of
from betahat.selection.projection import Projection
from betahat.selection.stepwise import walk
from betahat.selection.subtree import Subtree, SubtreeSearch

MOST_COLUMNS = 250
"""The most free columns that the kernel takes on."""
_MOST_INFLATION = 1e8
_LEAST_SHARE = 1e-12  # of the base's SSE; the kernel's rounding would swamp a smaller residual
_PATIENCE = 20_000  # the kernel's nodes after which better models to beat are worth looking for
_OUTER_NODE = 50  # what a step of this search costs, in those


def branch_and_bound(so_far: BestSoFar) -> Iterator[int]:
    """Fill `so_far`. Yields, every few milliseconds, how many more models have been examined."""
    problem = so_far.problem
    yield from _follow(so_far, "forward")
    patience: float = _PATIENCE - 2 * len(problem.columns) ** 2  # a large search is sure to be long
    waiting = [(Projection.of(problem, problem.kept), problem.kept, problem.everything & ~problem.kept)]
    while waiting:
        parent, model, free = waiting.pop()
        if model.bit_count() > problem.max_size:
            continue
        base = parent.including(model)
        free &= ~_spanned(base, free)
        outcome = _examine(so_far, base, free)
        if isinstance(outcome, int):
            taken = problem.needs[outcome] | 1 << outcome
            waiting.append((base, model, free & ~(problem.needed_by[outcome] | 1 << outcome)))
            waiting.append((base, model | taken, free & ~taken))
        patience -= _OUTER_NODE
        for count in SubtreeSearch(outcome, so_far) if isinstance(outcome, Subtree) else [1]:
            yield count
            patience -= count
            if patience < 0:
                patience = np.inf
                yield from _improve(so_far)


def _examine(so_far: BestSoFar, base: Projection, free: int) -> int | Subtree | None:
    """What to do with the models between `base` and all of `free`: branch on a term, call the kernel, or nothing."""
    problem, score = so_far.problem, base.score
    size, terms = base.model.bit_count(), members(free)
    if len(terms) <= 1 or size + 1 >= problem.max_size or score.k + 1 >= problem.max_k:
        so_far.offer(score)
        so_far.offer_all(base.additions(problem.addable(base.model, free)))
        return None
    widest = terms[int(problem.widths[terms].argmax())]
    width = int(problem.widths[terms].sum())
    if len(terms) > min(MOST_COLUMNS, problem.n - score.k):  # too many for their joint fit to bound anything
        return widest

    whole = base.including(free)
    sizes = np.arange(size, min(size + len(terms), problem.max_size) + 1)
    if whole.score.sse > so_far.limits(sizes, np.array([score.k])).max():
        return None
    if width > (PLAIN_COLUMNS if len(problem.columns) <= HANDFUL else MOST_COLUMNS):
        return widest
    alone = problem.widths[terms] if problem.independent else base.additions(terms).k - score.k
    if not alone.all():  # a term that adds nothing itself, but that others need
        return terms[int(alone.argmin())]
    if whole.score.k - score.k < alone.sum():
        shared = alone - (whole.score.k - whole.removals(terms).k)
        return terms[int(shared.argmax())]
    subtree = Subtree.of(base, free)
    inflation = subtree.inflation
    if inflation.sum() > _MOST_INFLATION:
        terms = [term for term, value in zip(terms, inflation, strict=True) if value >= inflation.max() / 100]
    elif subtree.sse > _LEAST_SHARE or score.sse <= problem.floor:
        return subtree
    return terms[int(whole.removals(terms).sse.argmax())]


def _spanned(base: Projection, free: int) -> int:
    """The free terms that add nothing to `base` and that no other needs: they could only pad a model."""
    problem = base.problem
    columns = problem.columns_of(free)
    left = set(base.unexplained(columns))
    if len(left) == len(columns):
        return 0
    useful = set_of(term for term in members(free) if not left.isdisjoint(problem.columns[term]))
    return set_of(term for term in members(free & ~useful) if not problem.needed_by[term] & useful)


def _follow(so_far: BestSoFar, method: str) -> Iterator[int]:
    """Offer what a stepwise search meets, so that the bounds have something to beat from the start."""
    for step in walk(so_far.criterion, method, to_the_end=so_far.each_size):
        so_far.offer(step.origin)
        if step.taken is None:
            for moves in step.tried:
                so_far.offer_all(moves)
        yield sum(len(moves.terms) for moves in step.tried)


def _improve(so_far: BestSoFar) -> Iterator[int]:
    """Search the other ways too, and then around each leader until nothing nearby is better."""
    problem = so_far.problem
    if not so_far.each_size:
        yield from _follow(so_far, "stepwise")
    if problem.widths.sum() <= min(problem.max_k, MOST_COLUMNS):
        yield from _follow(so_far, "backward")
    visited: set[int] = set()
    while fresh := [score.model for score in (*so_far.best, *so_far.by_size) if score.model not in visited]:
        visited.add(fresh[0])
        here = Projection.of(problem, fresh[0])
        for moves in here.additions(problem.addable(here.model)), here.removals(problem.removable(here.model)):
            so_far.offer_all(moves)
            yield len(moves.terms)
