"""The criteria that rank models, and the order of models that tie."""

from __future__ import annotations

import math
import sys
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np
from numpy.typing import ArrayLike

from betahat.arrays import Floats
from betahat.errors import ModelError
from betahat.selection.problem import Problem, ScoredModel, members
from betahat.spelling import option

LABELS = {"aic": "AIC", "aicc": "AICc", "bic": "BIC", "cp": "Mallows' Cp", "adj_r_squared": "adjusted R²"}

_TINY = sys.float_info.min
_TIE = 1e-13  # residual norms are equal if they differ by this share of the response's norm,
_WIDEST_TIE = 1e-9  # and by no more than this share of their own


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
                f"exactly. Use {option('criterion', 'aicc')} or bic."
            )
        n = problem.rows
        k = np.arange(min(int(problem.widths.sum()), problem.vectors.shape[1]) + 2, dtype=float)
        k += problem.absorbed_df
        defined = k < (n - 2 if name == "aicc" else n)
        k[~defined] = -1
        if name == "cp":
            scale, penalty = np.full(len(k), 1 / variance), 2 * k - n
        elif name == "adj_r_squared":
            scale, penalty = 1 / (n - k) / problem.response_variance, np.zeros(len(k))
        else:
            scale, penalty = np.full(len(k), float(n)), (math.log(n) if name == "bic" else 2) * k - n * math.log(n)
        if name == "aicc":  # Hurvich and Tsai's correction, in which sigma counts as a parameter
            penalty += 2 * (k + 1) * (k + 2) / np.maximum(n - k - 2, 1)
        return Criterion(name, problem, name in ("aic", "aicc", "bic"), scale, np.where(defined, penalty, np.inf))

    @property
    def label(self) -> str:
        return LABELS[self.name]

    def losses(self, sse: ArrayLike, k: Any) -> Any:
        """Lower is better. Exact fits count as equally close, so the smallest of them wins."""
        sse = np.maximum(sse, self.problem.floor or _TINY)
        return self.scale[k] * (np.log(sse) if self.logarithmic else sse) + self.penalty[k]

    def loss(self, score: ScoredModel) -> tuple[float, float]:
        """One model's loss, at a tenth of the cost of `losses`, and the highest loss that ties with it."""
        sse, scale = max(score.sse, self.problem.floor or _TINY), self.scale.item(score.k)
        loss = scale * (math.log(sse) if self.logarithmic else sse) + self.penalty.item(score.k)
        tie = 2 * min(_TIE * math.sqrt(self.problem.total / sse), _WIDEST_TIE)
        return loss, loss + scale * (tie if self.logarithmic else tie * sse) + 4 * math.ulp(loss)

    def value(self, sse: ArrayLike, k: Any) -> Floats:
        """The criterion as it is reported: NaN where it is undefined, and with the logarithm of an exact fit's 0."""
        loss = self.losses(sse, k)
        value = np.where(self.logarithmic & (np.asarray(sse) <= self.problem.floor), -np.inf, loss)
        return np.where(np.isfinite(loss), 1 - value if self.name == "adj_r_squared" else value, np.nan)

    def largest_sse(self, loss: Floats, k: Any) -> Floats:
        """The most that a model with k coefficients can leave and still reach `loss`; negative if none can."""
        problem, allowed = self.problem, np.isfinite(self.penalty[k]) & (k <= self.problem.max_k)
        reach = (loss - np.where(allowed, self.penalty[k], 0)) / self.scale[k]
        most = 2 * problem.total
        sse = np.exp(np.minimum(reach, math.log(most))) if self.logarithmic else np.minimum(reach, most)
        return np.where(allowed & (sse > problem.floor), sse, -most)

    def ranked(self, scores: Sequence[ScoredModel]) -> list[ScoredModel]:
        """Best first. Ties go to fewer coefficients, then to fewer terms, then to the terms written first."""
        if len(scores) < 2:
            return list(scores)
        losses = [self.loss(score) for score in scores]
        groups: list[list[ScoredModel]] = []
        reach = -math.inf
        for place in sorted(range(len(scores)), key=losses.__getitem__):
            if losses[place][0] > reach:
                groups.append([])
                reach = losses[place][1]
            groups[-1].append(scores[place])
        return [score for group in groups for score in (sorted(group, key=_simplicity) if group[1:] else group)]


def _simplicity(score: ScoredModel) -> tuple[int, int, list[int]]:
    return score.k, score.model.bit_count(), members(score.model)
