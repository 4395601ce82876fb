"""The scores of a search as tables."""

from __future__ import annotations

from collections.abc import Iterable, Iterator, Sequence
from typing import Any

import numpy as np

from betahat.inference.distributions import f_p_value, ratio
from betahat.note import Note
from betahat.selection.criteria import Criterion
from betahat.selection.full_model import Candidates
from betahat.selection.problem import Problem, ScoredModel, members
from betahat.selection.search import Outcome
from betahat.table import Table

NO_TERMS = "(none)"
START, STOP = "start", "stop"


def statistics(problem: Problem, scores: Sequence[ScoredModel]) -> dict[str, Any]:
    """Each model's number of terms and of coefficients, SSE, R² and overall F."""
    k = np.array([score.k for score in scores], np.intp)
    sse = np.array([score.sse for score in scores], float)
    df = k - problem.intercept
    sse = np.where(sse <= problem.floor, 0.0, np.where(df > 0, np.minimum(sse, problem.total), problem.total))
    f = ratio(ratio(problem.total - sse, df), ratio(sse, problem.n - k))
    return {
        "size": np.array([score.model.bit_count() for score in scores], np.intp),
        "k": k + problem.absorbed_df,
        "sse": sse,
        "r_squared": problem.r_squared(sse),
        "f": f,
        "p_value": f_p_value(f, df, problem.n - k),
    }


def values(criterion: Criterion, scores: Sequence[ScoredModel]) -> Any:
    return criterion.value([score.sse for score in scores], np.array([score.k for score in scores], np.intp))


def model_table(
    candidates: Candidates,
    criterion: Criterion,
    scores: Sequence[ScoredModel],
    title: str,
    notes: Iterable[Note | str] = (),
) -> Table:
    """One row for each model. `delta` is how much worse than the best of them it is."""
    problem, names = criterion.problem, [term.name for term in candidates.formula.terms]
    scores = candidates.rescored(scores)
    basics = statistics(problem, scores)
    columns: dict[str, Any] = {
        "terms": [" + ".join([names[term] for term in members(score.model)]) or NO_TERMS for score in scores]
    }
    columns |= {name: basics[name] for name in ("size", "k", "r_squared")}
    columns["adj_r_squared"] = values(Criterion.named("adj_r_squared", problem), scores)
    columns["f"] = basics["f"]
    columns |= {name: values(Criterion.named(name, problem), scores) for name in ("aic", "bic")}
    columns[criterion.name] = ranked_by = values(criterion, scores)
    best = ranked_by[scores.index(criterion.ranked(scores)[0])] if scores else 0.0
    columns["delta"] = np.abs(difference(ranked_by, best))
    return Table(columns, title, notes)


def difference(value: Any, reference: Any) -> Any:
    """The first less the second, where two exact fits are equal although each has minus infinity."""
    with np.errstate(invalid="ignore"):
        return np.where(value == reference, 0.0, value - reference)


def leading(outcome: Outcome, count: int) -> list[ScoredModel]:
    """The chosen model, and the best of the others that were examined."""
    criterion, chosen = outcome.criterion, outcome.best[0]
    others = {score.model: score for score in outcome.best[1:]}
    for step in outcome.steps:
        others[step.origin.model] = step.origin
        for moves in step.tried:
            nearest = np.argsort(criterion.losses(moves.sse, moves.k), kind="stable")[: count + 1]
            others |= {score.model: score for score in map(moves.score, nearest)}
    others.pop(chosen.model, None)
    allowed = [score for score in others.values() if score.model.bit_count() <= criterion.problem.max_size]
    return [chosen, *criterion.ranked(allowed)][:count]


def path_table(candidates: Candidates, outcome: Outcome) -> Table:
    """The model that a stepwise search started from, and each step that it took."""
    taken = [(number, step.origin, step.taken) for number, step in enumerate(outcome.steps, 1) if step.taken]
    start = [(0, step.origin, step.origin) for step in outcome.steps[:1]]
    moves: list[Any] = [(number, *candidates.rescored(scores)) for number, *scores in start + taken]
    return Table(_move_columns(candidates, outcome.criterion, moves, START), "Steps taken")


def trace_table(candidates: Candidates, outcome: Outcome) -> Table:
    """Everything that was tried at each step, best first. To stop is one of the choices."""
    moves = list(_tried(outcome))
    columns = _move_columns(candidates, outcome.criterion, moves, STOP)
    chosen = [(step.taken or step.origin).model for step in outcome.steps]
    columns["taken"] = np.array([score.model == chosen[number - 1] for number, _, score in moves], bool)
    return Table(columns, "What each step tried")


def _tried(outcome: Outcome) -> Iterator[tuple[int, ScoredModel, ScoredModel]]:
    for number, step in enumerate(outcome.steps, 1):
        options = [moves.score(move) for moves in step.tried for move in range(len(moves.terms))]
        for score in outcome.criterion.ranked([step.origin, *options]):
            yield number, step.origin, score


def _move_columns(
    candidates: Candidates, criterion: Criterion, moves: Sequence[tuple[int, ScoredModel, ScoredModel]], no_move: str
) -> dict[str, Any]:
    names = ["", *(term.name for term in candidates.formula.terms)]
    before, after = [move[1] for move in moves], [move[2] for move in moves]
    basics, value, earlier = statistics(criterion.problem, after), values(criterion, after), values(criterion, before)
    return {
        "step": np.array([move[0] for move in moves], np.intp),
        "action": [
            no_move if new.model == old.model else "add" if new.model > old.model else "drop" for _, old, new in moves
        ],
        "term": [names[(new.model ^ old.model).bit_length()] for _, old, new in moves],
        **{name: basics[name] for name in ("size", "k", "r_squared")},
        criterion.name: value,
        "change": difference(value, earlier),
    }
