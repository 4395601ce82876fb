"""The posterior under normal priors on some coefficients: given sigma it is normal, so it is a mixture of normals.

Write the coefficients as b + s R⁻¹u, so that the likelihood makes u normal about 0 with variance t = sigma²/s². The
priors (means m, standard deviations D) bear on the rows A of R⁻¹. With the singular values s D⁻¹A = U diag(a) V' and
d = U'D⁻¹(m - b), they say that each e = a V'u - d is standard normal. So given sigma, with the data's share of the
precision k = 1/(1 + t a²), each coordinate of V'u is normal with mean t a d k and variance t k, and the rest of u is
as the data left it. Call a the strengths, and d the distances.
"""

from __future__ import annotations

import math
from collections.abc import Callable
from dataclasses import dataclass
from functools import cached_property
from typing import Any, NamedTuple

import numpy as np
from scipy.linalg.lapack import dgejsv
from scipy.special import ndtr

from betahat.arrays import Floats
from betahat.estimation.estimate import Estimate
from betahat.posterior.prior import NormalPrior
from betahat.posterior.sigma import LogVariance


class Normals(NamedTuple):
    """Mixtures of normal distributions, one to a row, with a column for each value of sigma."""

    centres: Floats
    offsets: Floats
    """Each component's mean, less its row's centre."""
    sds: Floats
    weights: Floats

    def _scores(self, x: Any) -> Floats:
        scores: Floats = ((x - self.centres)[..., None] - self.offsets) / self.sds
        return scores

    def pdf(self, x: Any) -> Floats:
        with np.errstate(over="ignore"):
            density: Floats = (np.exp(-(self._scores(x) ** 2) / 2) / self.sds) @ self.weights / math.sqrt(2 * math.pi)
        return density

    def cdf(self, x: Any) -> Floats:
        return np.asarray(ndtr(self._scores(x)) @ self.weights).clip(max=1.0)

    def sf(self, x: Any) -> Floats:
        return np.asarray(ndtr(-self._scores(x)) @ self.weights).clip(max=1.0)

    def ppf(self, probability: Any) -> Floats:
        about_zero, scale = self._replace(centres=0 * self.centres), self.sds[..., self.weights.argmax()]
        return self.centres + inverse(about_zero.cdf, probability, scale)

    def mean(self) -> Floats:
        return self.centres + self.offsets @ self.weights

    def sd(self) -> Floats:
        deviations = self.offsets - (self.offsets @ self.weights)[..., None]
        return np.sqrt((self.sds**2 + deviations**2) @ self.weights)


def inverse(cdf: Callable[[Floats], Floats], probability: Any, scale: Any) -> Floats:
    """Quantiles, by bisection on the scale of asinh, which reaches far into heavy tails."""
    place = np.zeros(np.broadcast_shapes(np.shape(probability), np.shape(scale)))
    for step in 128 / 2.0 ** np.arange(54):
        place += np.where(cdf(scale * np.sinh(place)) < probability, step, -step)
    quantiles: Floats = scale * np.sinh(place)
    return quantiles


class Linear(NamedTuple):
    """Combinations of the coefficients, one to a row: centre + along @ y + rest @ z sigma/s.

    Here z is standard normal, and y is V'u less its mean at the likeliest sigma.
    """

    centres: Floats
    along: Floats
    rest: Floats

    def take(self, rows: list[int]) -> Linear:
        return Linear(*(part[rows] for part in self))


@dataclass(frozen=True, eq=False)
class SigmaMixture:
    estimate: Estimate
    prior: NormalPrior
    _left: Floats
    """U"""
    _right: Floats
    """V"""
    log_variance: LogVariance

    @classmethod
    def of(cls, estimate: Estimate, prior: NormalPrior) -> SigmaMixture:
        rows = estimate.sigma * estimate.inverse_factor[prior.columns] / prior.sds[:, None]
        # Jacobi's method keeps the digits of the small singular values where one prior is far tighter than another.
        values, right, left, scaling = dgejsv(rows.T, joba=0, jobr=0)[:4]
        distances = (prior.means - estimate.solution[prior.columns]) / prior.sds @ left
        log_variance = LogVariance(estimate.df_resid, values * (scaling[0] / scaling[1]), distances)
        return cls(estimate, prior, left, right, log_variance)

    @property
    def has_variance(self) -> bool:
        """Whether sigma has one, and with it the coefficients that have no prior."""
        return self.estimate.df_resid + len(self.prior.columns) > 2

    @cached_property
    def likeliest(self) -> Floats:
        """The x = log(sigma²/s²) of the heaviest node."""
        x, weights = self.log_variance.nodes
        return np.asarray(x[weights.argmax()])

    def given(self, x: Floats) -> tuple[Floats, Floats]:
        """The means and standard deviations of y, with a row for each x."""
        a, d = self.log_variance.strengths, self.log_variance.distances
        shares, usual = self.log_variance.data_shares(x), self.log_variance.data_shares(self.likeliest)
        change = (np.exp(self.likeliest) * np.expm1(x - self.likeliest))[:, None]
        return (change * shares * a) * (usual * d), np.sqrt(np.exp(x)[:, None] * shares)

    def of_whitened(self, values: Floats, whitened: Floats) -> Linear:
        """The combinations with these least-squares values and whitened rows."""
        a, d, x = self.log_variance.strengths, self.log_variance.distances, self.likeliest
        rows = self.estimate.sigma * whitened
        along = rows @ self._right
        rest = rows - along @ self._right.T
        rest[np.linalg.norm(rest, axis=1) < 1e-13 * np.linalg.norm(rows, axis=1)] = 0.0
        return Linear(values + along @ (np.exp(x) * self.log_variance.data_shares(x) * a * d), along, rest)

    def of_weights(self, weights: Floats) -> Linear:
        """The combinations with these weights on the coefficients.

        A coefficient whose prior is tighter than its estimate is m + DUe. From b it would be lost in b's rounding.
        """
        prior, log_variance = self.prior, self.log_variance
        tight = prior.sds < self.estimate.std_errors[prior.columns]
        held, others = weights[:, prior.columns] * tight, weights.copy()
        others[:, prior.columns[tight]] = 0.0
        found = self.estimate.linear_combination(others, without_aliased=True)
        centres, along, rest = self.of_whitened(found.values, found.whitened)
        on_errors = (held * prior.sds) @ self._left
        errors = -log_variance.distances * log_variance.data_shares(self.likeliest)
        return Linear(
            centres + held @ prior.means + on_errors @ errors, along + on_errors * log_variance.strengths, rest
        )

    @cached_property
    def coefficients(self) -> Linear:
        """NaN where aliased."""
        unknown = np.isnan(self.estimate.coef)
        found = self.of_weights(np.eye(len(unknown)))
        for part in found:
            part[unknown] = np.nan
        return found

    def normals(self, linear: Linear) -> Normals:
        x, weights = self.log_variance.nodes
        means, sds = self.given(x)
        variances = linear.along**2 @ sds.T**2 + np.outer(np.vecdot(linear.rest, linear.rest), np.exp(x))
        return Normals(linear.centres, linear.along @ means.T, np.sqrt(variances), weights)

    @property
    def coef_correlations(self) -> Floats:
        """The covariance is the mean of the covariances given sigma, plus the covariance of the means."""
        (x, weights), (_, along, rest) = self.log_variance.nodes, self.coefficients
        means, sds = self.given(x)
        between = along @ (means - weights @ means).T * np.sqrt(weights)
        root = np.hstack([between, along * np.sqrt(weights @ sds**2), rest * np.sqrt(weights @ np.exp(x))])
        root /= np.linalg.norm(root, axis=1, keepdims=True)
        return np.clip(root @ root.T, -1, 1)

    def draw(self, linear: Linear, generator: np.random.Generator, out: Floats) -> Floats:
        """Fill `out` with independent draws of the combinations, a row for each, and return those of sigma."""
        x = self.log_variance.from_uniform(generator.random(out.shape[1:]))
        normals, (means, sds) = generator.standard_normal((self.estimate.rank, len(x))), self.given(x)
        y = means.T + sds.T * (self._right.T @ normals)
        np.add(linear.along @ y + linear.rest @ normals * np.exp(x / 2), linear.centres[:, None], out=out)
        return self.estimate.sigma * np.exp(x / 2)
