"""The best models found so far, and how good another must be to join them."""

from __future__ import annotations

import numpy as np

from betahat.arrays import Floats, Indices
from betahat.selection.criteria import Criterion
from betahat.selection.problem import ScoredModel
from betahat.selection.projection import Moves, Projection


class BestSoFar:
    """The `count` best models and, on request, the best of each size.

    A model with a term that adds nothing to its span is a smaller model under another name, and is passed over.
    """

    def __init__(self, criterion: Criterion, count: int, each_size: bool) -> None:
        self.criterion = criterion
        self.problem = criterion.problem
        self.count = count
        self.each_size = each_size
        self.best: list[ScoredModel] = []
        self.seen: set[int] = set()
        self.changes = 0
        self._by_size: dict[int, ScoredModel] = {}
        self._largest = self.problem.max_size
        self._bar = np.inf
        self._size_bars = np.full(len(self.problem.columns) + 1, np.inf if each_size else -np.inf)

    @property
    def by_size(self) -> list[ScoredModel]:
        """The best of each size, up to the first exact fit."""
        return [score for size, score in sorted(self._by_size.items()) if size <= self._largest]

    def limits(self, sizes: Indices, k: Indices) -> Floats:
        """The largest SSE that is of interest, for each number of terms (rows) and of coefficients (columns)."""
        bars = np.where(sizes <= self.problem.max_size, np.maximum(self._size_bars[sizes], self._bar), -np.inf)
        return self.criterion.largest_sse(bars[:, None], np.minimum(k, len(self.criterion.scale) - 1))

    def offer_all(self, moves: Moves) -> None:
        losses = self.criterion.losses(moves.sse, moves.k)
        for move in np.argsort(losses, kind="stable"):
            score = moves.score(move)
            if losses[move] > max(self._bar, self._size_bars[score.model.bit_count()]):
                break
            self.offer(score)

    def offer(self, score: ScoredModel) -> None:
        criterion, size = self.criterion, score.model.bit_count()
        if score.model in self.seen or size > self.problem.max_size or score.k > self.problem.max_k:
            return
        loss, _ = criterion.loss(score)
        if loss == np.inf or loss > max(self._bar, self._size_bars[size]):
            return
        if not self._is_padded(score):
            if loss <= self._bar:
                self.best = criterion.ranked([*self.best, score])[: self.count]
                if len(self.best) == self.count:
                    _, self._bar = criterion.loss(self.best[-1])
            if loss <= self._size_bars[size]:
                self._lead_size(score, size)
            self.changes += 1
        self.seen.add(score.model)

    def _lead_size(self, score: ScoredModel, size: int) -> None:
        rivals = [self._by_size[size], score] if size in self._by_size else [score]
        leader = self._by_size[size] = self.criterion.ranked(rivals)[0]
        _, self._size_bars[size] = self.criterion.loss(leader)
        if leader.sse <= self.problem.floor:
            self._largest = size
            self._size_bars[size + 1 :] = -np.inf

    def _is_padded(self, score: ScoredModel) -> bool:
        problem = self.problem
        if not problem.has_aliased(score):
            return False
        removals = Projection.of(problem, score.model).removals(problem.removable(score.model))
        return bool((removals.k == score.k).any())
