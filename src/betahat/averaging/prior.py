"""The prior over models: each number of terms is equally likely, and so is each allowed model of that size.

Under a hierarchy the allowed models of a size are no longer a binomial coefficient, so they are counted. Counts are
logarithms, in an array by size: the coefficients of a polynomial, which multiply for unrelated groups of terms.
"""

from __future__ import annotations

from collections import Counter
from dataclasses import dataclass
from functools import reduce

import numpy as np

from betahat.arrays import Floats
from betahat.errors import LimitError
from betahat.selection.problem import Problem, members, set_of
from betahat.spelling import option

_MOST_WORK = 1_000_000

Needs = tuple[int, ...]


@dataclass(frozen=True, eq=False)
class ModelPrior:
    log_by_size: Floats
    """The log probability of one model, by its number of terms; -inf for a size that is not allowed."""
    inclusion: Floats
    log_count: float
    """Of all the allowed models."""

    @staticmethod
    def of(problem: Problem) -> ModelPrior:
        counting, terms = _Counting(), len(problem.needs)

        def having(forced: int) -> Floats:
            counts = np.append(np.full(forced.bit_count(), -np.inf), counting.of(_without(problem.needs, forced)))
            return counts[sizes]

        sizes = np.arange(problem.kept.bit_count(), problem.max_size + 1)
        counts, log_by_size = having(problem.kept), np.full(terms + 1, -np.inf)
        log_by_size[sizes] = -counts - np.log(len(sizes))
        inclusion, alike = np.ones(terms), dict[tuple[int, int], float]()
        for term in members(problem.everything & ~problem.kept):
            relations = problem.needs[term], problem.needed_by[term]
            if relations not in alike:
                alike[relations] = np.exp(having(problem.kept | 1 << term | problem.needs[term]) - counts).mean()
            inclusion[term] = alike[relations]
        return ModelPrior(log_by_size, inclusion, float(np.logaddexp.reduce(counts)))


class _Counting:
    """The sets of terms that have all that their terms need. A pattern of needs is counted once, however often met."""

    def __init__(self) -> None:
        self.known: dict[Needs, Floats] = {}
        self.work = 0

    def of(self, needs: Needs) -> Floats:
        if needs not in self.known:
            self.known[needs] = self._count(needs)
        return self.known[needs]

    def _count(self, needs: Needs) -> Floats:
        self.work += len(needs) + 20
        if self.work > _MOST_WORK:
            raise LimitError(
                "These interactions allow too many patterns of terms to count, which the prior on the model's size "
                f"needs. Leave out the interactions of the highest order, or put the lower terms in {option('keep')}."
            )
        everything, groups = (1 << len(needs)) - 1, _related_groups(needs)
        if groups != [everything]:
            free = len(needs) - sum(group.bit_count() for group in groups)
            binomials = np.append(0, np.log(np.arange(free, 0, -1) / np.arange(1, free + 1)).cumsum())
            return reduce(_product, (self.of(_without(needs, everything & ~group)) for group in groups), binomials)
        # The term that most others need is in, and is then needed no more; or it is out, and they are too.
        term = Counter(other for needed in needs for other in members(needed)).most_common(1)[0][0]
        dependants = set_of(other for other, needed in enumerate(needs) if needed >> term & 1)
        counts = np.append(-np.inf, self.of(_without(needs, 1 << term)))
        lacking = self.of(_without(needs, 1 << term | dependants))
        counts[: len(lacking)] = np.logaddexp(counts[: len(lacking)], lacking)
        return counts


def _without(needs: Needs, gone: int) -> Needs:
    """The other terms' needs of each other, numbered afresh so that like patterns come out alike."""
    left = {term: needed & ~gone for term, needed in enumerate(needs) if not gone >> term & 1}
    place = {term: new for new, term in enumerate(members(reduce(int.__or__, left.values(), 0)))}
    renumbered = {term: needed and set_of(place[other] for other in members(needed)) for term, needed in left.items()}
    return (*(renumbered.pop(term) for term in place), *sorted(renumbered.values()))


def _related_groups(needs: Needs) -> list[int]:
    """The sets of two or more terms that needs connect."""
    groups: list[int] = []
    for term, needed in enumerate(needs):
        if needed:
            joined = reduce(int.__or__, (group for group in groups if group & (needed | 1 << term)), needed | 1 << term)
            groups = [*(group for group in groups if not group & joined), joined]
    return groups


def _product(first: Floats, second: Floats) -> Floats:
    """Of two polynomials, given the logarithms of their coefficients."""
    shorter, longer = sorted((first, second), key=len)
    result = np.full(len(first) + len(second) - 1, -np.inf)
    for power, coefficient in enumerate(shorter):
        part = result[power : power + len(longer)]
        np.logaddexp(part, longer + coefficient, out=part)
    return result
