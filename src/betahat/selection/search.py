"""Run one search to its end, to its time limit or to Ctrl-C."""

from __future__ import annotations

import math
import time
from collections.abc import Callable, Iterator
from dataclasses import dataclass, replace
from typing import Any

from betahat.arguments import switch, whole_number
from betahat.errors import BetahatError, LimitError, ModelError, choose, counted
from betahat.selection.best_so_far import BestSoFar
from betahat.selection.branch_and_bound import MOST_COLUMNS, branch_and_bound
from betahat.selection.criteria import LABELS, Criterion
from betahat.selection.full_model import Candidates
from betahat.selection.notes import Stop
from betahat.selection.options import criterion_name
from betahat.selection.problem import Problem, ScoredModel
from betahat.selection.projection import score
from betahat.selection.stepwise import SearchStep, walk
from betahat.spelling import either, option

METHODS = ("best", "forward", "backward", "stepwise")
MOST_TOP = 1000
MOST_UNBOUNDED = 2_000_000
"""The most models that the exact search takes on where there are too many candidates for its bounds to work."""


@dataclass(frozen=True, eq=False)
class Outcome:
    """What a search found."""

    criterion: Criterion
    best: list[ScoredModel]
    """The chosen model and, from the exact search, its runners-up."""
    by_size: list[ScoredModel]
    steps: list[SearchStep]
    examined: int
    stopped: Stop
    """Why the search was cut short; empty if it was not."""


@dataclass(frozen=True)
class Search:
    """How to search."""

    method: str
    criterion: str
    top: int
    each_size: bool

    @staticmethod
    def checked(method: Any, criterion: Any, top: Any, each_size: Any) -> Search:
        method = choose(method, METHODS, "method")
        if switch(each_size, "each_size") and method != "best":
            raise BetahatError(
                f"Only {option('method', 'best')} finds the best of each size. A {method} search has a path."
            )
        return Search(method, criterion_name(criterion), whole_number(top, "top", 1, MOST_TOP), bool(each_size))

    def criterion_for(self, candidates: Candidates) -> Criterion:
        """On the candidates' problem, with its limit on coefficients."""
        problem, df_resid, has_max_size = candidates.problem, candidates.df_resid, candidates.max_size is not None
        n, terms = problem.n, len(problem.columns)
        kept = score(problem, problem.kept).k
        if kept >= n - 2 * (self.criterion == "aicc"):
            raise ModelError(
                f"With {counted(n, 'usable row')}, {LABELS[self.criterion]} is undefined even for the smallest model, "
                f"which has {counted(kept, 'coefficient')}. Keep fewer terms, or use more rows."
            )
        most = n - 1
        if not df_resid:
            if self.method == "backward":
                raise ModelError(
                    f"A backward search starts from all {counted(terms, 'term')}, which fit the {n:,} usable rows "
                    f"exactly. Use {option('method', 'forward')} or stepwise."
                )
            # Every criterion rewards an exact fit without bound, and some set of n columns always gives one.
            most = max(kept, min(n - 2, n if has_max_size else kept + int(n / math.log(n))))
        problem = replace(problem, max_k=most)
        if self.method == "best" and is_too_large(problem, df_resid):
            many = f"more than {MOST_COLUMNS}" if df_resid else f"enough to fit the {n:,} rows exactly"
            raise LimitError(
                f"The {terms - problem.kept.bit_count():,} candidate terms are {many}, so the exact search would have "
                f"to try nearly every model, and its limit for that is {MOST_UNBOUNDED:,}. Use "
                f"{option('method', 'forward')} or stepwise, or a small {either('max_size', '--max-size')}."
            )
        return Criterion.named(self.criterion, problem, candidates.variance)

    def run(self, criterion: Criterion, deadline: float, report: Callable[[int], None]) -> Outcome:
        """`deadline` is by `time.monotonic`; `report` is told the number of models examined so far."""
        problem = criterion.problem
        so_far = BestSoFar(criterion, self.top, self.each_size)
        steps: list[SearchStep] = []

        def stepping() -> Iterator[int]:
            yield 1
            for step in walk(criterion, self.method):
                steps.append(step)
                yield sum(len(moves.terms) for moves in step.tried)

        examined = 0
        stopped: Stop = ""
        try:
            for count in branch_and_bound(so_far) if self.method == "best" else stepping():
                examined += count
                report(examined)
                if time.monotonic() > deadline and not (steps and steps[-1].taken is None):
                    stopped = "time limit"
                    break
        except KeyboardInterrupt:
            stopped = "interrupted"
        best = so_far.best or [score(problem, problem.kept)]
        if steps:
            last = steps[-1].taken or steps[-1].origin
            best = [last] if last.model.bit_count() <= problem.max_size else best
        return Outcome(criterion, best, so_far.by_size, steps, examined, stopped)


def is_too_large(problem: Problem, df_resid: int) -> bool:
    """Whether the exact search would have no bounds to work with, and too many models to try."""
    free = len(problem.columns) - problem.kept.bit_count()
    if free <= MOST_COLUMNS and df_resid:
        return False
    room = min(problem.max_size - problem.kept.bit_count(), problem.max_k - score(problem, problem.kept).k)
    return room > 30 or sum(math.comb(free, size) for size in range(room + 1)) > MOST_UNBOUNDED
