"""The stationary process u(t) = phi1 u(t-1) + ... + phip u(t-p) + e(t), where the innovations e have variance 1.

Its state is its last p values, newest first. A series is given as rows in time order, with the `steps` from the row
before to each; those before the first row of a unit are FOREVER.
"""

from __future__ import annotations

import math
from collections.abc import Iterator
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from betahat.arrays import Floats, Indices

FOREVER = 1 << 42


def coefficients(partials: Floats) -> Floats:
    """phi from the partial autocorrelations."""
    phi = partials.copy()
    for j in range(1, len(phi)):
        phi[:j] -= partials[j] * phi[j - 1 :: -1]
    return phi


def partial_autocorrelations(acf: Floats) -> Floats:
    """Durbin and Levinson's recursion. NaN from the lag at which no stationary series has these autocorrelations."""
    result = np.full(len(acf), np.nan)
    result[0] = variance = 1.0
    phi = np.zeros(len(acf))
    for k in range(1, len(acf)):
        last = (acf[k] - phi[1:k] @ acf[k - 1 : 0 : -1]) / variance if variance > 1e-14 else math.nan
        if not abs(last) <= 1:
            break
        phi[1:k] -= last * phi[k - 1 : 0 : -1]
        result[k] = phi[k] = last
        variance *= 1 - last**2
    return result


def companion(phi: Floats) -> Floats:
    """F, which takes the state one step on. Independent errors have a state of one value, which F forgets."""
    matrix = np.eye(max(len(phi), 1), k=-1)
    matrix[0, : len(phi)] = phi
    return matrix


def characteristic_roots(phi: Floats) -> NDArray[np.complex128]:
    """The roots of z^p - phi1 z^(p-1) - ... - phip, which are F's eigenvalues; of each row, if `phi` has several."""
    found = [np.linalg.eigvals(companion(row))[: len(row)] for row in np.atleast_2d(phi)]
    return np.array(found, np.complex128).reshape(phi.shape)


def largest_modulus(phi: Floats) -> float:
    return float(np.abs(characteristic_roots(phi)).max(initial=0))


def _doublings(phi: Floats, steps: Indices) -> Iterator[tuple[Indices, Floats, Floats]]:
    """For h = 1, 2, 4, ...: the steps with that bit, F^h, and the covariance that h innovations add to the state."""
    power = companion(phi)
    added = np.zeros_like(power)
    added[0, 0] = 1.0
    for bit in range(int(steps.max(initial=0)).bit_length()):
        yield np.flatnonzero(steps >> bit & 1), power, added
        power, added = power @ power, power @ added @ power.T + added


def _transitions(phi: Floats, steps: Indices) -> tuple[Floats, Floats]:
    """The same two matrices for any steps."""
    p = max(len(phi), 1)
    powers, noises = np.tile(np.eye(p), (len(steps), 1, 1)), np.zeros((len(steps), p, p))
    for which, power, added in _doublings(phi, steps):
        powers[which], noises[which] = power @ powers[which], power @ noises[which] @ power.T + added
    return powers, noises


def forecast_weights(phi: Floats, steps: Indices) -> tuple[Floats, Floats]:
    """So many steps after a known state: the weights of that state in the expected value, and the variance about it."""
    weights, variances = np.zeros((len(steps), max(len(phi), 1))), np.zeros(len(steps))
    weights[:, 0] = 1.0
    for which, power, added in _doublings(phi, steps):
        variances[which] += np.vecdot(weights[which] @ added, weights[which])
        weights[which] = weights[which] @ power
    return weights, variances


class Filtered(NamedTuple):
    innovations: Floats
    """Each row less its best prediction from the earlier rows, over the `spreads`."""
    spreads: Floats
    """The standard deviation of that difference: above 1 in a unit's first p rows, and after a gap."""
    states: Floats
    """For each unit, the expected state of each column at its last row: units by p by columns."""
    covariances: Floats
    """Of those states; 0 if the last p values are known."""


def kalman_filter(phi: Floats, rows: Floats, steps: Indices) -> Filtered:
    """After p rows without a gap the state is known. So the filter runs only from a gap to there, on all at once."""
    size, p = len(rows), max(len(phi), 1)
    places, back = np.arange(size), np.arange(p)
    known = places - np.maximum.accumulate(np.where(steps == 1, 0, places)) >= p - 1
    innovations, spreads = rows.copy(), np.ones(size)
    for lag, coefficient in enumerate(phi, 1):
        innovations[lag:] -= coefficient * rows[:-lag]
    is_last = np.roll(steps == FOREVER, -1)
    lasts = np.flatnonzero(is_last)
    states, covariances = rows.take(lasts[:, None] - back, 0, mode="clip"), np.zeros((len(lasts), p, p))

    at = np.flatnonzero((steps == FOREVER) | ((steps > 1) & np.roll(known, 1)))
    state, covariance = rows.take(at[:, None] - 1 - back, 0, mode="clip"), np.zeros((len(at), p, p))
    distinct = np.unique(np.append(steps[steps > 1], 1))
    powers, noises = _transitions(phi, distinct)
    while len(at):
        which = distinct.searchsorted(steps[at])
        power = powers[which]
        state, covariance = power @ state, power @ covariance @ power.mT + noises[which]
        surprise, gain = rows[at] - state[:, 0], covariance[:, :, :1] / covariance[:, :1, :1]
        spreads[at] = np.sqrt(covariance[:, 0, 0])
        innovations[at] = surprise / spreads[at, None]
        state, covariance = state + gain * surprise[:, None], covariance - gain * covariance[:, :1]
        if (ending := is_last[at] & ~known[at]).any():
            units = lasts.searchsorted(at[ending])
            states[units], covariances[units] = state[ending], covariance[ending]
        going = ~(is_last[at] | known[at])
        at, state, covariance = at[going] + 1, state[going], covariance[going]
    return Filtered(innovations, spreads, states, covariances)
