"""The candidates' columns under Zellner's g-prior, from which any submodel's posterior follows.

With centred columns X of rank k, flat priors on the intercept and log sigma, and b ~ N(0, g sigma² (X'X)⁻¹):

    Bayes factor = (1 + g)^((df - k)/2) / (1 + g (1 - R²))^(df/2), against the model with no terms; df = n - 1
    b ~ t on df, about d times its least-squares value, with squared scale d S/df (X'X)⁻¹
    d = g / (1 + g), and S = SSE + SSR / (1 + g)
"""

from __future__ import annotations

import math
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any

import numpy as np

from betahat.arrays import EPS, Floats, Indices
from betahat.errors import ModelError
from betahat.selection.full_model import MOST_ERROR, Candidates
from betahat.selection.problem import Problem, set_of

_GREATEST_TOLERANCE = 1e-6


@dataclass(frozen=True, eq=False)
class Space:
    problem: Problem
    """Its vectors are the design's own columns and the response, centred, and of length 1 or 0."""
    lengths: Floats
    means: Floats
    """What was taken off each; zeros with no intercept."""
    total_weight: float
    g: float
    tolerance: float
    """A column of which the others leave no more than this duplicates them."""
    condition: float

    @staticmethod
    def of(candidates: Candidates, g: float | None) -> Space:
        problem, estimate, few = candidates.problem, candidates.full.estimate, candidates.few
        start = int(problem.intercept)
        if few:
            vectors, means = problem.vectors, few.means[start:] * start
        else:  # a search's columns are less multiples of those that they need, which would change the coefficients
            whole = np.column_stack([estimate.factor[:, start:], estimate.effects])
            means = estimate.mean_of(whole) if start else np.zeros(whole.shape[1])
            vectors = np.column_stack([whole[start:].T, np.append(np.zeros(len(means) - 1), estimate.sse**0.5)])
        lengths = np.linalg.norm(vectors, axis=1)
        varying = np.append(lengths[:-1] > problem.noise[:-1], True)
        lengths[~varying] = 1.0
        vectors, noise = vectors * (varying / lengths)[:, None], problem.noise / lengths
        condition = 1.0
        if candidates.df_resid and not few:
            spreads = np.linalg.norm(np.linalg.inv(vectors[estimate.pivots[start:] - start, :-1]), axis=0)
            condition = float(spreads.max(initial=1))
        if condition * EPS > MOST_ERROR:
            raise ModelError(
                "Some terms are so nearly collinear that their averaged coefficients would be rounding error. Centre a "
                "variable before raising it to a power, or leave out one of two near twins."
            )
        tolerance = 0.0 if problem.independent else min(0.01 / condition, _GREATEST_TOLERANCE)
        unit = replace(problem, vectors=vectors, noise=noise + 16 * EPS * (not problem.independent), floor=0.0)
        space = Space(unit, lengths, means, estimate.total_weight, g or float(problem.rows), tolerance, condition)
        # A constant term changes no fit. Held in every model, it changes no other term's prior either.
        most = min(problem.max_size + (space.constant & ~problem.kept).bit_count(), len(problem.columns))
        needs = tuple(0 if space.constant >> term & 1 else needed for term, needed in enumerate(problem.needs))
        return replace(space, problem=replace(unit, kept=problem.kept | space.constant, needs=needs, max_size=most))

    @cached_property
    def constant(self) -> int:
        """The terms that never vary."""
        varying = np.count_nonzero(self.problem.vectors, axis=1)
        return set_of(term for term, columns in enumerate(self.problem.columns) if not varying[list(columns)].any())

    @property
    def df(self) -> int:
        return self.problem.n - self.problem.intercept

    @property
    def shrinkage(self) -> float:
        return self.g / (1 + self.g)

    def log_bayes_factor(self, sse: Any, rank: Any) -> Any:
        """`sse` is 1 - R², and `rank` does not count the intercept."""
        return (self.df - rank) * (math.log1p(self.g) / 2) - self.df / 2 * np.log(1 + self.g * sse)

    def squares(self, sse: Any) -> Any:
        """S, as a share of the total sum of squares."""
        return self.shrinkage * sse + 1 / (1 + self.g)

    def coefficient_rows(self, columns: Indices) -> tuple[Floats, Floats, Floats]:
        """Coefficients of the design as combinations of the slopes, plus a known part, plus an independent part whose
        variance is sigma² times the last result. The intercept is the mean response less the slopes times the means."""
        intercept = (columns == 0) & self.problem.intercept
        rows = (columns[:, None] - self.problem.intercept == np.arange(len(self.means) - 1)).astype(float)
        rows[intercept] = -self.means[:-1]
        return rows, intercept * self.means[-1], intercept / self.total_weight
