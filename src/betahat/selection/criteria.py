"""The criteria that rank models, and the order of models that tie."""

from __future__ import annotations

import math
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np
from numpy.typing import ArrayLike

from betahat.errors import ModelError
from betahat.linalg.doubled import Floats
from betahat.selection.problem import Problem, Score, members

LABELS = {"aic": "AIC", "aicc": "AICc", "bic": "BIC", "cp": "Mallows' Cp", "adj_r_squared": "adjusted R²"}

_TIE = 1e-13  # residual norms that differ by this share of the response's norm are equal


@dataclass(frozen=True, eq=False)
class Criterion:
    """A loss, `scale[k] * g(SSE) + penalty[k]` with g the logarithm or nothing. It rises with SSE and with k."""

    name: str
    problem: Problem
    logarithmic: bool
    scale: Floats
    penalty: Floats
    """Infinite where the criterion is undefined."""

    @staticmethod
    def named(name: str, problem: Problem, variance: float = math.nan) -> Criterion:
        """`variance` is the full model's s², which only Cp uses."""
        if name == "cp" and not variance > 0:
            raise ModelError(
                "Cp measures each model by the error variance of the one with every candidate, and that model fits "
                "exactly. Use criterion='aicc' or 'bic'."
            )
        n = problem.n
        k = np.arange(min(int(problem.widths.sum()), problem.vectors.shape[1]) + 2, dtype=float)
        defined = k < (n - 2 if name == "aicc" else n)
        k[~defined] = -1
        if name == "cp":
            scale, penalty = np.full(len(k), 1 / variance), 2 * k - n
        elif name == "adj_r_squared":
            scale, penalty = (n - problem.intercept) / (n - k) / problem.total, np.full(len(k), -1.0)
        else:
            scale, penalty = np.full(len(k), float(n)), (math.log(n) if name == "bic" else 2) * k - n * math.log(n)
        if name == "aicc":  # Hurvich and Tsai's correction, in which sigma counts as a parameter
            penalty += 2 * (k + 1) * (k + 2) / np.maximum(n - k - 2, 1)
        return Criterion(name, problem, name in ("aic", "aicc", "bic"), scale, np.where(defined, penalty, np.inf))

    @property
    def label(self) -> str:
        return LABELS[self.name]

    def loss(self, sse: ArrayLike, k: Any) -> Any:
        """Lower is better. Exact fits count as equally close, so the smallest of them wins."""
        sse = np.maximum(sse, self.problem.floor or np.finfo(float).tiny)
        return self.scale[k] * (np.log(sse) if self.logarithmic else sse) + self.penalty[k]

    def tied_loss(self, sse: ArrayLike, k: Any) -> Any:
        """The highest loss that is a tie with this one."""
        root = np.sqrt(np.maximum(sse, self.problem.floor))
        return self.loss(np.square(root + _TIE * self.problem.total**0.5), k)

    def value(self, sse: ArrayLike, k: Any) -> Floats:
        """The criterion as it is reported: NaN where it is undefined, and with the logarithm of an exact fit's 0."""
        loss = self.loss(sse, k)
        value = np.where(self.logarithmic & (np.asarray(sse) <= self.problem.floor), -np.inf, loss)
        return np.where(np.isfinite(loss), -value if self.name == "adj_r_squared" else value, np.nan)

    def largest_sse(self, loss: Floats, k: Any) -> Floats:
        """The most that a model with k coefficients can leave and still reach `loss`; negative if none can."""
        problem, allowed = self.problem, np.isfinite(self.penalty[k]) & (k <= self.problem.max_k)
        reach = (loss - np.where(allowed, self.penalty[k], 0)) / self.scale[k]
        most = 2 * problem.total
        sse = np.exp(np.minimum(reach, math.log(most))) if self.logarithmic else np.minimum(reach, most)
        return np.where(allowed & (sse > problem.floor), sse, -most)

    def ranked(self, scores: Sequence[Score]) -> list[Score]:
        """Best first. Ties go to fewer coefficients, then to fewer terms, then to the terms written first."""
        if len(scores) < 2:
            return list(scores)
        _, sse, k = (list(part) for part in zip(*scores, strict=True))
        losses, ties = self.loss(sse, k).tolist(), self.tied_loss(sse, k).tolist()
        groups: list[list[Score]] = []
        reach = -math.inf
        for place in sorted(range(len(scores)), key=losses.__getitem__):
            if losses[place] > reach:
                groups.append([])
                reach = ties[place]
            groups[-1].append(scores[place])
        return [score for group in groups for score in (sorted(group, key=_simplicity) if group[1:] else group)]


def _simplicity(score: Score) -> tuple[int, int, list[int]]:
    return score.k, score.model.bit_count(), members(score.model)
