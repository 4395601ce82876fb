"""What a fit knows of its autoregressive errors, and the correction that turns least squares into their GLS."""

from __future__ import annotations

import math
from collections.abc import Callable
from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np

from betahat.arrays import Floats
from betahat.design.blocks import Block
from betahat.design.groups import Groups
from betahat.estimation.autoregressive.process import FOREVER, forecast_weights
from betahat.estimation.estimate import Estimate
from betahat.linalg import triangular
from betahat.linalg.doubled import Doubled, rounded
from betahat.linalg.factor import Factorisation
from betahat.linalg.sliced import matmul


@dataclass(frozen=True, eq=False)
class Ends:
    """Where the series, or each unit's, stops: all that a prediction needs of the fitted rows."""

    units: Groups | None
    times: Floats
    states: Floats
    """Those of the Kalman filter, for the columns of Z."""
    covariances: Floats


@dataclass(frozen=True, eq=False)
class ArErrors:
    """Z is the orthonormal basis of [X y] that least squares gives: Q, and the residuals over their norm."""

    phi: Floats
    vcov: Floats
    """Of phi."""
    log_determinant: float
    """Of the errors' covariance Ω, in units of the innovations' variance."""
    root: Floats
    """Upper triangular U with U'U = Z'Ω⁻¹Z."""
    ordinary: Estimate
    """Least squares on the same rows. Its `factor` holds the columns' own means and spreads."""
    ends: Ends
    missing: int
    """The times inside the series that have no usable row."""
    searched: int | None = None
    """The largest order that was tried, if the order was chosen."""
    whitening: Callable[[Block], None] | None = None
    """Only in the regression of the innovations: what whitens a block of fitted rows."""

    @property
    def order(self) -> int:
        return len(self.phi)

    @property
    def name(self) -> str:
        return f"AR({self.order})"

    @cached_property
    def variance_ratio(self) -> float:
        """The errors' variance over the innovations'."""
        return float(forecast_weights(self.phi, np.array([FOREVER]))[1][0])

    @cached_property
    def inverse_root(self) -> Floats:
        return triangular.inverse(self.root)

    @property
    def residual_ss(self) -> float:
        """The sum of the squares of y - x'b, on the response's scale."""
        return self.ordinary.sse * math.fsum((self.inverse_root[:, -1] * self.root[-1, -1]) ** 2)

    def estimate(self) -> Estimate:
        """The whitened rows have the factor UR. U is well conditioned, so the digits of least squares are kept."""
        ordinary, solved = self.ordinary, self.ordinary._solved
        used = np.ix_(~solved.aliased, ~solved.aliased)
        root, inverse = np.eye(len(solved.aliased)), np.eye(len(solved.aliased))
        root[used], inverse[used] = self.root, self.inverse_root
        coordinates = ordinary._coordinates
        working = matmul(coordinates.exact_inverse if coordinates.extended else solved.working, inverse)
        low = working.low if isinstance(working, Doubled) else None
        whitened = Factorisation(
            root @ solved.factor, rounded(working), solved.basis @ inverse, solved.aliased, solved.noise, low
        )
        constant = None if ordinary.constant is None else self.root[:-1, :-1] @ ordinary.constant
        return replace(ordinary, _solved=whitened, constant=constant, errors=self)
