"""The maximum of the likelihood, over angles whose tanh are the partial autocorrelations: any angles are stationary."""

from __future__ import annotations

import math
from operator import itemgetter

import numpy as np

from betahat.arrays import Floats
from betahat.estimation.autoregressive.likelihood import Likelihood
from betahat.estimation.autoregressive.process import coefficients

EDGE = 11.0
"""The angle of a partial autocorrelation that is 1 to nine places."""
_MOST_STEPS = 200


def _nudges(likelihood: Likelihood, angles: Floats) -> Floats:
    """For differences: a hundredth of each angle's standard error, roughly, as the rows of a matrix."""
    return np.diag(0.01 / np.sqrt(likelihood.n / np.cosh(angles) ** 2 + 1))


def _slopes(likelihood: Likelihood, angles: Floats, value: float, last: bool = False) -> tuple[Floats, Floats]:
    """The deviance's first and second derivatives along each angle, or the `last` alone."""
    nudges = _nudges(likelihood, angles)[-1 if last else 0 :]
    sizes = nudges.sum(axis=1)
    up, down = (np.array([likelihood.deviance(angles + way * nudge) for nudge in nudges]) for way in (1, -1))
    with np.errstate(invalid="ignore"):
        return (up - down) / (2 * sizes), (up + down - 2 * value) / sizes**2


def maximise(likelihood: Likelihood, angles: Floats, tolerance: float = 1e-11) -> tuple[Floats, float]:
    """The best angles near these, and their deviance, by BFGS. It stops when a step promises less than `tolerance`.

    SciPy's optimisers take longer to import than the whole fit takes.
    """
    value = likelihood.deviance(angles)
    gradient, curvatures = _slopes(likelihood, angles, value)
    inverse = np.diag(1 / np.fmax(np.abs(curvatures), 1.0))
    for _ in range(_MOST_STEPS):
        if not np.isfinite(gradient).all() or not gradient @ inverse @ gradient > tolerance:
            break
        step = -inverse @ gradient
        step /= max(np.abs(step).max(), 1.0)
        for halvings in range(12):
            trial = (angles + step / 2**halvings).clip(-EDGE, EDGE)
            if (lower := likelihood.deviance(trial)) < value:
                break
        else:  # what is left is rounding
            break
        moved, before, angles, value = trial - angles, gradient, trial, lower
        gradient = _slopes(likelihood, angles, value)[0]
        if np.isfinite(gradient).all() and (bend := moved @ (gradient - before)) > 0:
            turn = np.eye(len(angles)) - np.outer(moved, gradient - before) / bend
            inverse = turn @ inverse @ turn.T + np.outer(moved, moved) / bend
    return angles, value


def of_order(likelihood: Likelihood, order: int) -> Floats:
    """From Yule and Walker's estimate. With gaps there may be several peaks, so independence is tried too."""
    start = np.arctanh(likelihood.yule_walker(order))
    if likelihood.has_gaps:
        start = min((maximise(likelihood, one, 1e-3) for one in (start, np.zeros(order))), key=itemgetter(1))[0]
    return maximise(likelihood, start)[0]


def order_by_bic(likelihood: Likelihood, most: int) -> int:
    """Each order starts from the one before. AIC would add needless lags, which make the intervals too narrow.

    A lag must lower the deviance by log n to be chosen. One that promises under a quarter of that is passed over.
    """
    angles, penalty = np.zeros(0), math.log(likelihood.n)
    best, deviance = 0, likelihood.deviance(angles)
    least = deviance
    for order in range(1, most + 1):
        angles = np.append(angles, 0.0)
        slope, curvature = _slopes(likelihood, angles, deviance, last=True)
        if not slope.item() ** 2 < curvature.item() * penalty / 2:
            angles, deviance = maximise(likelihood, angles, 0.02)
            if deviance + penalty * order < least:
                best, least = order, deviance + penalty * order
    return best


def phi_covariance(likelihood: Likelihood, angles: Floats) -> Floats:
    """The inverse of the observed information, taken from the angles to phi; NaN if the peak is flat."""
    nudges, p = _nudges(likelihood, angles), len(angles)
    value, hessian = likelihood.deviance(angles), np.zeros((p, p))
    for i, j in zip(*np.tril_indices(p), strict=True):
        both = nudges[i] + nudges[j]
        hessian[i, j] = hessian[j, i] = likelihood.deviance(angles + both) + likelihood.deviance(angles - both)
    with np.errstate(invalid="ignore"):
        hessian -= 2 * value
        hessian = hessian / 2 - np.add.outer(hessian.diagonal(), hessian.diagonal()) / 8
    if not np.isfinite(hessian).all() or (np.linalg.eigvalsh(hessian) < 1e-9).any():
        return np.full((p, p), math.nan)
    moves = [coefficients(np.tanh(angles + nudge)) - coefficients(np.tanh(angles - nudge)) for nudge in nudges]
    jacobian = np.reshape(moves, (p, p)) / 2
    return 2 * jacobian.T @ np.linalg.solve(hessian, jacobian)
