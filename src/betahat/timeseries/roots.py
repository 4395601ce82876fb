"""The difference equation y(t) = phi1 y(t-1) + ... + phip y(t-p): its roots, stationarity and cycles."""

from __future__ import annotations

import math
from typing import Any

import numpy as np
from numpy.typing import NDArray

from betahat.arrays import Floats, Mask
from betahat.inference.distributions import percent, ratio
from betahat.table import Table

Complexes = NDArray[np.complex128]

UNIT_TOLERANCE = 1e-9
"""A modulus this near to 1 is 1, as that of an exact sine wave is but for rounding."""


def characteristic_roots(phi: Floats) -> Complexes:
    """For each row of coefficients, the roots of z^p - phi1 z^(p-1) - ... - phip: the companion's eigenvalues."""
    order = phi.shape[1]
    roots = np.zeros(phi.shape, np.complex128)
    for row, own in zip(roots, phi, strict=True):
        companion = np.eye(order, k=-1)
        companion[:1] = own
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


def _matched(cycles: Complexes, drawn: Complexes) -> Complexes:
    """For each draw, the root that stands for each cycle: each root for one at most, and as near as can be in all."""
    from scipy.optimize import linear_sum_assignment

    result = np.zeros((len(drawn), len(cycles)), np.complex128)
    for row, roots in zip(result, drawn, strict=True):
        upper = roots[roots.imag >= 0]
        row[:] = upper[linear_sum_assignment(np.abs(cycles[:, None] - upper) ** 2)[1]]
    return result


def cycle_table(roots: Complexes, drawn: Complexes | None, level: float, unit: str) -> Table:
    """One row for each pair of complex roots, the most lasting first; with intervals if there are posterior draws."""
    cycles = roots[roots.imag > 0]
    cycles = cycles[np.argsort(-np.abs(cycles), kind="stable")]
    frequencies, moduli = frequency(cycles), np.abs(cycles)
    notes = [
        f"period and half_life are in {unit}. At each step a swing shrinks to the fraction modulus, so the first "
        "cycle lasts longest."
        if len(cycles)
        else "No root is complex, so the model has no cycle."
    ]
    if drawn is None:
        point = {"period": 1 / frequencies, "modulus": moduli, "frequency": frequencies, "half_life": half_life(moduli)}
        return Table(point, "Cycles", notes)
    matched = _matched(cycles, drawn)
    frequency_limits, modulus_limits = limits(frequency(matched), level), limits(np.abs(matched), level)
    columns: dict[str, Floats] = {}
    for name, values, (lower, upper) in (
        ("period", 1 / frequencies, ratio(1, frequency_limits[::-1])),
        ("modulus", moduli, modulus_limits),
        ("frequency", frequencies, frequency_limits),
        ("half_life", half_life(moduli), half_life(modulus_limits)),
    ):
        columns |= {name: values, f"{name}_lower": lower, f"{name}_upper": upper}
    columns["probability"] = (matched.imag > 0).mean(axis=0)
    if len(cycles):
        notes.append(
            "probability is the posterior probability that the pair of roots is complex, and so a cycle at all."
        )
    return Table(columns, f"Cycles, with {percent(level)} posterior intervals", notes)
