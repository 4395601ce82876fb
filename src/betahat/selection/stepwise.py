"""Forward, backward and stepwise search: take the best single step until none improves the criterion."""

from __future__ import annotations

from collections.abc import Iterator
from dataclasses import dataclass

import numpy as np

from betahat.arrays import Mask
from betahat.selection.criteria import Criterion
from betahat.selection.problem import ScoredModel
from betahat.selection.projection import Moves, Projection


@dataclass(frozen=True, eq=False)
class SearchStep:
    """The moves that were tried from one model, and the model that was taken: None where the search stopped."""

    origin: ScoredModel
    tried: tuple[Moves, ...]
    taken: ScoredModel | None


def walk(criterion: Criterion, method: str, *, to_the_end: bool = False) -> Iterator[SearchStep]:
    """The steps of a search. `to_the_end` goes on while any move is left, even for the worse."""
    problem = criterion.problem
    here = Projection.of(problem, problem.everything if method == "backward" else problem.kept)
    visited = {here.model}
    while True:
        origin, tried = here.score, []
        if method != "backward" and origin.sse > problem.floor:
            moves = here.additions(problem.addable(here.model))
            tried.append(_only(moves, moves.k <= problem.max_k))
        if method != "forward":
            tried.append(here.removals(problem.removable(here.model)))
        elif problem.has_aliased(origin) and not to_the_end:  # a term leaves once later ones span it, as ns(x) does x
            moves = here.removals(problem.removable(here.model))
            tried.append(_only(moves, moves.k == origin.k))
        taken = _choice(criterion, origin, tried, to_the_end)
        if taken is None or taken.model in visited:
            yield SearchStep(origin, tuple(tried), None)
            return
        yield SearchStep(origin, tuple(tried), taken)
        visited.add(taken.model)
        here = here.including(taken.model) if taken.model > here.model else Projection.of(problem, taken.model)


def _only(moves: Moves, which: Mask) -> Moves:
    return Moves(moves.origin, moves.terms[which], moves.sse[which], moves.k[which])


def _choice(criterion: Criterion, origin: ScoredModel, tried: list[Moves], to_the_end: bool) -> ScoredModel | None:
    problem = criterion.problem
    too_large = origin.model.bit_count() > problem.max_size or criterion.penalty[origin.k] == np.inf
    options = [] if to_the_end or too_large else [origin]
    for moves in tried:
        if not len(moves.terms):
            continue
        if origin.model >> int(moves.terms[0]) & 1 and len(idle := (moves.k == origin.k).nonzero()[0]):
            return moves.score(idle[-1])  # an aliased term leaves first, as in R's step
        losses = criterion.losses(moves.sse, moves.k)
        _, tie = criterion.loss(moves.score(losses.argmin()))
        options += map(moves.score, (losses <= tie).nonzero()[0])
    choice = criterion.ranked(options)[0] if options else origin
    return None if choice.model == origin.model else choice
