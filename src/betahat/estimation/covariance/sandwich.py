"""What the sandwich covariances share. With X = QR the bread is R⁻¹, so only the meat of Q's rows is added up."""

from __future__ import annotations

import numpy as np

from betahat.arrays import EPS, Floats
from betahat.estimation.model import FittedBlock


def score_scales(fitted: FittedBlock) -> Floats:
    """What multiplies a row of the design to give its score: w e."""
    weights = fitted.block.weights
    return fitted.residuals if weights is None else fitted.residuals * weights


def meat_root(meat: Floats) -> Floats:
    """A square M with M M' = meat, in which directions that hold only rounding are exactly 0."""
    sizes = np.sqrt(np.maximum(meat.diagonal(), 0))
    divisors = np.where(sizes > 0, sizes, 1.0)
    values, vectors = np.linalg.eigh(meat / divisors / divisors[:, None])
    values[values < 8 * len(values) * EPS * values.max(initial=0)] = 0.0
    root: Floats = sizes[:, None] * vectors * np.sqrt(values)
    return root
