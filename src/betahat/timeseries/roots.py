"""The difference equation y(t) = phi1 y(t-1) + ... + phip y(t-p): its roots, stationarity and cycles."""

from __future__ import annotations

import math
from typing import Any

import numpy as np
from numpy.typing import NDArray

from betahat.arrays import Floats, Mask
from betahat.inference.distributions import ratio
from betahat.table import Table
from betahat.timeseries.notes import Legend

Complexes = NDArray[np.complex128]

UNIT_TOLERANCE = 1e-9
"""A modulus this near to 1 is 1, as that of an exact sine wave is but for rounding."""


def are_stationary(phi: Floats) -> Mask:
    """For each row, whether all roots are inside the unit circle.

    They are exactly when Durbin and Levinson's recursion, run backwards, meets no partial autocorrelation outside ±1.
    """
    result, rows = np.zeros(len(phi), bool), np.arange(len(phi))
    while phi.shape[1]:
        inside = np.abs(phi[:, -1]) < 1 - UNIT_TOLERANCE
        rows, last, phi = rows[inside], phi[inside, -1:], phi[inside, :-1]
        phi = (phi + last * phi[:, ::-1]) / (1 - last**2)
    result[rows] = True
    return result


def frequency(roots: Complexes) -> Floats:
    """In cycles a step, from 0 to 1/2."""
    return np.abs(np.angle(roots)) / (2 * math.pi)


def half_life(modulus: Floats) -> Floats:
    """The steps in which a swing dies down to half; infinite if it never does."""
    with np.errstate(divide="ignore"):
        return np.where(modulus < 1 - UNIT_TOLERANCE, math.log(0.5) / np.log(modulus), np.inf)


def usual_draws(order: int) -> int:
    """As many posterior draws as can have their roots found in a moment."""
    return min(4000, max(200, 10**6 // (order + 5) ** 2))


def limits(draws: Any, level: float) -> Any:
    """The central interval of each column, or NaN if there are no draws."""
    if not len(draws):
        return np.full((2, *draws.shape[1:]), np.nan)
    return np.quantile(draws, [(1 - level) / 2, (1 + level) / 2], axis=0)


def root_table(roots: Complexes) -> Table:
    roots = roots[np.lexsort((-roots.imag, -np.abs(roots)))]
    columns = {"real": roots.real, "imaginary": roots.imag, "modulus": np.abs(roots)}
    columns["period"] = ratio(1, frequency(roots))
    return Table(columns, "Roots of the characteristic equation", [Legend("roots")])
