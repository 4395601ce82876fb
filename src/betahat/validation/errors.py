"""Sums over the errors of some predictions, and the figures that follow from them. The sums add."""

from __future__ import annotations

import math
from dataclasses import dataclass

import numpy as np

from betahat.arrays import EPS, Floats


@dataclass(frozen=True)
class ErrorSums:
    """All but `rows` are weighted. An error is the observed value less the predicted one."""

    rows: int = 0
    weight: float = 0.0
    mean: float = 0.0
    spread: float = 0.0
    """The observed values' sum of squares about their `mean`."""
    errors: float = 0.0
    squares: float = 0.0
    sizes: float = math.nan
    """Of the errors' absolute values, which no summary gives."""

    @classmethod
    def of(cls, observed: Floats, errors: Floats, weights: Floats, rows: int) -> ErrorSums:
        if not rows:
            return cls()
        weight, moved = float(weights.sum()), observed - observed[0]
        mean = float(weights @ moved) / weight
        with np.errstate(over="ignore"):
            sums = [weights @ values for values in ((moved - mean) ** 2, errors, errors**2, np.abs(errors))]
        return cls(rows, weight, float(observed[0]) + mean, *map(float, sums))

    def __add__(self, other: ErrorSums) -> ErrorSums:
        if not self.rows or not other.rows:
            return self if self.rows else other
        weight, gap = self.weight + other.weight, other.mean - self.mean
        return ErrorSums(
            self.rows + other.rows,
            weight,
            self.mean + gap * other.weight / weight,
            self.spread + other.spread + gap * gap * self.weight * (other.weight / weight),
            self.errors + other.errors,
            self.squares + other.squares,
            self.sizes + other.sizes,
        )

    @property
    def rmse(self) -> float:
        return math.sqrt(self.squares / self.weight) if self.rows else math.nan

    @property
    def mae(self) -> float:
        return self.sizes / self.weight if self.rows else math.nan

    @property
    def mean_error(self) -> float:
        return self.errors / self.weight if self.rows else math.nan

    def r_squared(self, centred: bool = True) -> float:
        """1 - SSE/SST, with SST about these rows' own mean, or about 0."""
        about_zero = self.weight * self.mean * self.mean
        total = self.spread if centred else self.spread + about_zero
        return 1 - self.squares / total if self.rows > centred and total > (8 * EPS) ** 2 * about_zero else math.nan


@dataclass(frozen=True)
class Scored:
    """What predicting some rows came to."""

    errors: ErrorSums = ErrorSums()
    own_unit: ErrorSums = ErrorSums()
    """In the unit of the column that the response transforms, if it does."""
    unpredicted: int = 0
    incomplete: int = 0
    covered: float = 0.0
    with_interval: float = 0.0
    """The rows that were inside their intervals, and those that had one."""

    def __add__(self, other: Scored) -> Scored:
        return Scored(*(ours + theirs for ours, theirs in zip(vars(self).values(), vars(other).values(), strict=True)))

    @property
    def coverage(self) -> float:
        return self.covered / self.with_interval if self.with_interval else math.nan
