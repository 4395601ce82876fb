"""Sums over the residuals that add up block by block, so the tests built on them are exact in flat memory."""

from __future__ import annotations

from dataclasses import dataclass, fields
from typing import Literal

import numpy as np
from scipy.special import stdtrit

from betahat.arrays import Floats
from betahat.diagnostics.influence import Influence
from betahat.estimation.estimate import Estimate
from betahat.estimation.hat import pieces, scaled_gram, whitened
from betahat.estimation.model import FittedBlock

MEAN_SIZE = 0.8
"""Of a standard normal; it stands in for the size of a residual that is undefined."""


@dataclass(frozen=True, eq=False)
class ResidualSums:
    powers: Floats
    """Σ r⁰ to Σ r⁴ over the standardized residuals r that are defined."""
    outliers: int
    """The number of rows past `outlier_limit`."""
    sizes: Floats
    """Cross-products of the columns 1, e² and |r|."""
    across: Floats
    """The whitened design times those."""
    gram: Floats | float
    """The cross-products of the whitened design without its weights; 0 if it has none, and they are the identity."""

    @classmethod
    def of(cls, estimate: Estimate, fitted: FittedBlock, measures: Influence, alpha: float) -> ResidualSums:
        block, defined = fitted.block, measures.leverage < 1
        r, ones = np.where(defined, measures.standardized, 0.0), np.ones(len(block))
        squares = r * r
        powers = np.array([np.count_nonzero(defined), r.sum(), r @ r, r @ squares, squares @ squares])
        sizes = np.array([ones, squares * (1 - measures.leverage), np.where(defined, np.abs(r), MEAN_SIZE)])
        across = sum(sizes[:, rows] @ whitened(estimate, block, rows) for rows in pieces(estimate, len(block)))
        gram = 0.0 if block.weights is None else scaled_gram(estimate, block, ones)
        outliers = np.count_nonzero(np.abs(measures.studentized) > outlier_limit(estimate, alpha))
        return cls(powers, int(outliers), sizes @ sizes.T, np.asarray(across), gram)

    def __add__(self, other: ResidualSums) -> ResidualSums:
        return ResidualSums(*(getattr(self, one.name) + getattr(other, one.name) for one in fields(self)))

    def regression(self, size: Literal["squared", "absolute"]) -> tuple[Floats, Floats, float]:
        """X'X, X'y and y'y for y = e² or |r|, where X is the constant and the design."""
        y, sizes, ones = 1 if size == "squared" else 2, self.sizes, self.across[:1]
        gram = np.eye(self.across.shape[1]) if isinstance(self.gram, float) else self.gram
        return np.block([[sizes[0, 0], ones], [ones.T, gram]]), np.append(sizes[0, y], self.across[y]), sizes[y, y]

    @property
    def shape(self) -> tuple[float, float]:
        """Skewness and excess kurtosis."""
        _, mean, second, third, fourth = self.powers / self.powers[0]
        variance = max(second - mean**2, 1e-30)
        skewness = (third - 3 * mean * second + 2 * mean**3) / variance**1.5
        kurtosis = (fourth - 4 * mean * third + 6 * mean**2 * second - 3 * mean**4) / variance**2
        return float(skewness), float(kurtosis - 3)


def outlier_limit(estimate: Estimate, alpha: float) -> float:
    """Bonferroni's limit: the largest of n studentized residuals passes it with a chance of at most alpha."""
    return float(-stdtrit(estimate.df_resid - 1, alpha / (2 * estimate.n)))
