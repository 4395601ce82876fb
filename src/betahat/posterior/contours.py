"""Regions of highest density under normal priors. They are not ellipsoids, and under conflict may be in pieces.

The density is exact. The probability inside one of its contours is a share of a fixed, evenly spread set of points.
"""

from __future__ import annotations

import math
from dataclasses import dataclass
from functools import cached_property

import numpy as np
from scipy.linalg import qr, solve_triangular
from scipy.special import logsumexp, ndtri, softmax

from betahat.arrays import Floats
from betahat.posterior.mixture import Linear, SigmaMixture

POINTS = 1 << 15
MOST_COEFFICIENTS, HIGHEST_LEVEL = 100, 0.999
_GRID = 150


def _lower_root(rows: Floats) -> Floats:
    """Cholesky's factor of rows @ rows.T, without forming that."""
    upper: Floats = qr(rows.T, mode="economic")[1]
    return upper.T * np.copysign(1.0, upper.diagonal())


@dataclass(frozen=True, eq=False)
class Contours:
    """A mixture of multivariate normals, in coordinates z where the heaviest is standard: origin + root @ z."""

    origin: Floats
    root: Floats
    weights: Floats
    means: Floats
    roots: Floats
    """Lower triangular roots of the components' covariances."""

    @classmethod
    def of(cls, mixture: SigmaMixture, linear: Linear) -> Contours:
        x, weights = mixture.log_variance.nodes
        x, weights = x[weights > 1e-10], weights[weights > 1e-10]
        (means, sds), rest = mixture.given(x), _lower_root(linear.rest)
        wide = (np.hstack([linear.along * sd, rest * math.exp(at / 2)]) for at, sd in zip(x, sds, strict=True))
        roots = np.array([_lower_root(root) for root in wide])
        root = roots[weights.argmax()]
        standard = np.array([solve_triangular(root, one, lower=True) for one in roots])
        return cls(
            linear.centres, root, weights, solve_triangular(root, linear.along @ means.T, lower=True).T, standard
        )

    @cached_property
    def _inverse_roots(self) -> Floats:
        return np.asarray(np.linalg.inv(self.roots), np.float64)

    @cached_property
    def _precisions(self) -> Floats:
        return self._inverse_roots.mT @ self._inverse_roots

    def _parts(self, z: Floats) -> Floats:
        """The log of each component's part of the density, a column for each, up to a constant."""
        pairs = zip(self.means, self._inverse_roots, strict=True)
        squares = np.column_stack([np.square((z - mean) @ inverse.T).sum(axis=1) for mean, inverse in pairs])
        log_determinants = np.log(np.diagonal(self.roots, axis1=1, axis2=2)).sum(axis=1)
        parts: Floats = np.log(self.weights) - log_determinants - squares / 2
        return parts

    def _log_density(self, z: Floats) -> Floats:
        return np.concatenate([logsumexp(self._parts(rows), axis=1) for rows in np.array_split(z, len(z) // 4096 + 1)])

    @cached_property
    def _sample(self) -> tuple[Floats, Floats]:
        """Sobol's points as draws, and their log densities, from the least dense."""
        from scipy.stats import qmc

        uniform = qmc.Sobol(len(self.origin) + 1, scramble=False).random(POINTS) + 0.5 / POINTS
        z, components = ndtri(uniform[:, 1:]), np.searchsorted(self.weights.cumsum(), uniform[:, 0])
        for one in np.unique(components):
            z[components == one] = self.means[one] + z[components == one] @ self.roots[one].T
        heights = self._log_density(z)
        return z[np.argsort(heights)], np.sort(heights)

    def outside(self, point: Floats) -> float:
        """The probability of a lower density than at this point."""
        with np.errstate(over="ignore", invalid="ignore"):
            height = self._log_density(solve_triangular(self.root, point - self.origin, lower=True)[None])[0]
        return 0.0 if math.isnan(height) else float(np.searchsorted(self._sample[1], height)) / POINTS

    def _inside(self, level: float) -> tuple[Floats, float]:
        """The points in a region, and the log density at its edge."""
        z, heights = self._sample
        first = min(round((1 - level) * POINTS), POINTS - 1)
        return z[first:], float(heights[first - 1 : first + 1].mean())

    def _climbed(self, z: Floats, direction: Floats, edge: float = math.inf) -> Floats:
        """From z, as far in a direction as the log density is above `edge`; without an edge, up to the peak.

        By Jensen's inequality a quadratic touches the log density at z from below. Each step solves that instead.
        """
        pulls = (self._precisions @ self.means[:, :, None])[:, :, 0]
        for _ in range(200):
            parts = self._parts(z[None])[0]
            height, shares = np.logaddexp.reduce(parts), softmax(parts)
            precision = np.tensordot(shares, self._precisions, 1)
            peak, towards = np.linalg.solve(precision, np.column_stack([shares @ pulls, direction])).T
            room = max(2 * (height - edge) + (peak - z) @ precision @ (peak - z), 0.0)
            z, before = peak + towards * math.sqrt(room and room / (direction @ towards)), z
            if np.abs(z - before).max() < 1e-7:
                break
        return z

    def mode(self) -> Floats:
        return self.origin + self.root @ self._climbed(self._sample[0][-1], 0 * self.origin)

    def _reach(self, level: float, rows: Floats) -> Floats:
        """The least and the greatest of each row @ z in a region."""
        inside, edge = self._inside(level)

        def farthest(row: Floats) -> float:
            return float(row @ self._climbed(inside[(inside @ row).argmax()], row / np.abs(row).max(), edge))

        return np.array([(-farthest(-row), farthest(row)) for row in rows]).T

    def extent(self, level: float) -> Floats:
        return self.origin + self._reach(level, self.root)

    def boundary(self, level: float, points: int) -> Floats:
        """Points on the closed curve round a region of two coefficients. A row of NaN parts its pieces."""
        from contourpy import contour_generator

        (inside, edge), (lows, highs) = self._inside(level), self._reach(level, np.eye(2))
        even = np.linspace(lows - (highs - lows) / 20, highs + (highs - lows) / 20, _GRID)
        x, y = np.sort(np.vstack([even, np.quantile(inside, np.linspace(0, 1, _GRID // 2), axis=0)]), axis=0).T
        heights = self._log_density(np.dstack(np.meshgrid(x, y)).reshape(-1, 2)).reshape(len(y), len(x))
        lines = contour_generator(x, y, heights, line_type="Separate").lines(edge)
        rows = []
        for line, places in zip(lines, np.array_split(np.arange(points + 1), len(lines)), strict=True):
            corners = np.asarray(line)
            lengths = np.append(0, np.linalg.norm(np.diff(corners, axis=0), axis=1).cumsum())
            steps = np.linspace(0, lengths[-1], max(len(places) - 1, 0))
            rows += [np.column_stack([np.interp(steps, lengths, side) for side in corners.T]), np.full((1, 2), np.nan)]
        boundary: Floats = self.origin + np.vstack(rows)[:points] @ self.root.T
        return boundary
