"""The finished average: all that its tables, its predictions and its saved file need, and none of the rows."""

from __future__ import annotations

from dataclasses import dataclass
from functools import cached_property
from typing import NamedTuple

import numpy as np

from betahat.arrays import Floats, Mask
from betahat.averaging.mixture import ModelMixture
from betahat.averaging.quantiles import distribution, quantiles
from betahat.design.design import Design
from betahat.estimation.model import Model
from betahat.inference.new_rows import NewRows
from betahat.note import Note


class Estimates(NamedTuple):
    """Posterior means and standard deviations, one for each column of the design, with the means' simulation errors."""

    mean: Floats
    sd: Floats
    error: Floats


class Inclusion(NamedTuple):
    """One of each for each term."""

    prior: Floats
    posterior: Floats
    error: Floats


class Leader(NamedTuple):
    model: int
    r_squared: float
    probability: float


@dataclass(frozen=True, eq=False)
class Averaged:
    reader: NewRows
    mixture: ModelMixture
    estimates: Estimates
    inclusion: Inclusion
    leading: tuple[Leader, ...]
    log_count: float
    draws: int
    """0 for the exact average."""
    notes: tuple[Note | str, ...]
    reach: Model | float | None
    """The greatest x'(X'WX)⁻¹x of a fitted row, or the model that can find it; None if the terms fit any response."""

    @property
    def design(self) -> Design:
        return self.reader.design

    @property
    def greatest_reach(self) -> float | None:
        return self.reach.greatest_reach if isinstance(self.reach, Model) else self.reach

    @cached_property
    def column_inclusion(self) -> Floats:
        by_column = np.repeat(self.inclusion.posterior, self.mixture.space.problem.widths)
        return np.append(np.ones(int(self.design.formula.intercept)), by_column)

    @cached_property
    def undetermined(self) -> Mask:
        return self.mixture.undetermined_coefficients()

    def intervals(self, level: float) -> Floats:
        """Each coefficient's lower and upper quantile, with the point mass at 0 of the models that lack its term."""
        mixture, tail = self.mixture, (1 - level) / 2
        limits, df = np.zeros((2, len(self.column_inclusion))), mixture.space.df
        for columns, centres, squares in mixture.coefficients(np.flatnonzero(self.column_inclusion > tail)):
            weights, scales = mixture.weights[:, None] * (squares > 0), np.sqrt(np.where(squares > 0, squares, 1.0))
            share, found = self.column_inclusion[columns], weights.any(axis=0)
            weights[:, found] /= weights[:, found].sum(axis=0)
            for limit, sign in zip(limits, (1, -1), strict=True):  # the upper limit is the lower one of -b
                negative = share * distribution(weights, sign * centres, scales, df, np.zeros(len(columns)))[0]
                wanted = np.where(negative > tail, tail, tail - (1 - share)) / share
                away = found & ((negative > tail) | (negative + 1 - share < tail))
                lower = quantiles(weights[:, away], sign * centres[:, away], scales[:, away], df, wanted[away])
                limit[columns[away]] = sign * lower
        return np.where(self.undetermined, np.nan, limits)
