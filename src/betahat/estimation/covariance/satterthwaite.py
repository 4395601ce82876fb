"""The degrees of freedom of tests on CR2, which depend on the design and on what is tested, but not on the response.

With independent errors of equal variance, the covariance of the adjusted scores of clusters g and h is P(g) if they
are the same, and otherwise -B(g)'B(h). The mean and the variance of CR2 follow from those. Satterthwaite's rule
matches them to a chi-square's, and Pustejovsky and Tipton's, for a joint test, to a Wishart's (Hotelling's T²).
"""

from __future__ import annotations

import math
from dataclasses import dataclass

import numpy as np

from betahat.arrays import Floats

_PIECE_NUMBERS = 1 << 21


@dataclass(frozen=True, eq=False)
class Satterthwaite:
    """Only sums of squares over a stack's first axis are used, so a long stack is replaced by its QR triangle."""

    basis: Floats
    """Orthonormal rows, from whitened coordinates to those of the rest."""
    mean: Floats
    """The sum of P."""
    within: Floats
    """The stack of P."""
    across: Floats
    """The stack of B."""
    diagonal: Floats
    """The stack of B'B, which a sum over all pairs of clusters has in place of P."""

    @classmethod
    def of(cls, basis: Floats, within: Floats, across: Floats) -> Satterthwaite:
        return cls(basis, within.sum(axis=0), *map(_shortened, (within, across, across.mT @ across)))

    def df(self, whitened: Floats) -> Floats:
        """For each row c: (Σ c'Pc)² over the sum of the squared covariances of all pairs of clusters."""
        result, step = np.empty(len(whitened)), max(_PIECE_NUMBERS // max(self.across.size, 1), 1)
        for start in range(0, len(whitened), step):
            rows = whitened[start : start + step] @ self.basis.T
            with np.errstate(all="ignore"):
                rows /= np.sqrt(np.vecdot(rows @ self.mean, rows))[:, None]
                images = np.tensordot(rows, self.across, (1, 2))
                within, diagonal = (np.vecdot(rows @ stack, rows) for stack in (self.within, self.diagonal))
                pairs = np.square(images.mT @ images).sum(axis=(1, 2))
                result[start : start + step] = 1 / (pairs + (within**2).sum(axis=0) - (diagonal**2).sum(axis=0))
        return np.maximum(result, 1.0)

    def joint(self, whitened: Floats, clusters: int) -> tuple[float, float]:
        """The multiple of Wald's F, and its denominator df: (v - q + 1)/v and v - q + 1 for a Wishart on v df."""
        rows, q = whitened @ self.basis.T, len(whitened)
        if not 0 < q <= min(clusters, len(self.basis)) or not np.isfinite(rows).all():
            return math.nan, math.nan
        rows = np.linalg.qr(rows.T)[0].T
        values, vectors = np.linalg.eigh(rows @ self.mean @ rows.T)
        if values[0] < 1e-10:
            return math.nan, math.nan
        rows = (vectors / np.sqrt(values)).T @ rows
        images, variance = self.across @ rows.T, 0.0
        for one in images.transpose(1, 2, 0):
            pairs = np.tensordot(one, images, 1)
            variance += np.vdot(pairs, pairs + pairs.transpose(2, 1, 0))
        for sign, stack in ((1, self.within), (-1, self.diagonal)):
            small = rows @ stack @ rows.T
            variance += sign * (np.vdot(small, small) + np.square(small.trace(axis1=1, axis2=2)).sum())
        wishart = q * (q + 1) / float(variance)
        return ((wishart - q + 1) / wishart, wishart - q + 1) if wishart > q - 1 else (math.nan, math.nan)


def _shortened(stack: Floats) -> Floats:
    count, *shape = stack.shape
    size = math.prod(shape)
    if not count > size > 0:
        return stack
    return np.asarray(np.linalg.qr(stack.reshape(count, size), mode="r")).reshape(size, *shape)
