"""The difference equation y(t) = phi1 y(t-1) + ... + phip y(t-p): its roots, stationarity and cycles."""

from __future__ import annotations

import math
from typing import Any

import numpy as np
from numpy.typing import NDArray

from betahat.arrays import Floats, Mask
from betahat.inference.distributions import ratio
from betahat.table import Table

Complexes = NDArray[np.complex128]

UNIT_TOLERANCE = 1e-9
"""A modulus this near to 1 is 1, as that of an exact sine wave is but for rounding."""


def characteristic_roots(phi: Floats) -> Complexes:
    """For each row of coefficients, the roots of z^p - phi1 z^(p-1) - ... - phip: the companion's eigenvalues."""
    order = phi.shape[1]
    roots = np.zeros(phi.shape, np.complex128)
    for row, coefficients in zip(roots, phi, strict=True):
        companion = np.eye(order, k=-1)
        companion[:1] = coefficients
        row[:] = np.linalg.eigvals(companion)
    return roots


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


def limits(draws: Any, level: float) -> Any:
    """The central interval of each column, or NaN if there are no draws."""
    if not len(draws):
        return np.full((2, *draws.shape[1:]), np.nan)
    return np.quantile(draws, [(1 - level) / 2, (1 + level) / 2], axis=0)


def root_table(roots: Complexes) -> Table:
    roots = roots[np.lexsort((-roots.imag, -np.abs(roots)))]
    columns = {"real": roots.real, "imaginary": roots.imag, "modulus": np.abs(roots)}
    note = (
        "The series is stationary if every modulus is below 1. A pair of complex roots is a cycle, a positive root a "
        "steady decay or growth, and a negative root an alternation."
    )
    return Table(columns | {"period": ratio(1, frequency(roots))}, "Roots of the characteristic equation", note)
