"""The spectrum that a stationary autoregression implies: sigma² / |1 - sum of phi_j exp(-2 pi i f j)|²."""

from __future__ import annotations

import math

import numpy as np

from betahat.arrays import Floats
from betahat.timeseries.roots import Complexes


def density(phi: Floats, sigma: Floats, frequencies: Floats) -> Floats:
    """One row for each row of `phi`. Over frequencies from -1/2 to 1/2 it adds up to the variance of the series."""
    waves = np.exp(-2j * math.pi * np.outer(np.arange(1, phi.shape[1] + 1), frequencies))
    result: Floats = (sigma[:, None] / np.abs(1 - phi @ waves)) ** 2
    return result


def cumulative_share(roots: Complexes, frequencies: Floats) -> Floats:
    """The share of the variance at frequencies up to each of these, exactly, however sharp the peaks.

    By partial fractions the autocovariance at lag k is the sum of A r^k over the roots r. The integral of its cosine
    series up to the angle w is w + 2 sum of r^k sin(kw)/k for each root, and that sum is a difference of logarithms.
    """
    roots = roots[roots != 0]
    if not len(roots):
        return 2 * frequencies
    roots = roots * (1 - 1e-7 * np.triu(roots[:, None] == roots, 1).sum(axis=0))  # the fractions need distinct roots
    differences = (roots[:, None] - roots) / roots[:, None] + np.eye(len(roots))
    logs = -(np.log(differences) + np.log(1 - np.outer(roots, roots))).sum(axis=1)
    weights = np.exp(logs - logs.real.max())
    turns = np.exp(2j * math.pi * frequencies)[:, None]
    sums = (np.log(1 - roots / turns) - np.log(1 - roots * turns)) @ weights
    result: Floats = (2 * frequencies + sums.imag / weights.sum().real / math.pi).clip(0, 1)
    return result


def peaks_and_troughs(phi: Floats) -> tuple[Floats, Floats, Floats]:
    """The frequencies of the peaks, those at 0 and 1/2 too, and of the troughs below and above each.

    The density's denominator is a Chebyshev series in cos(2 pi f), so they are the roots of a polynomial.
    """
    if not phi.any():
        return np.zeros(0), np.zeros(0), np.zeros(0)
    polynomial = np.append(1.0, -phi)
    series = np.correlate(polynomial, polynomial, "full")[len(phi) :]  # but for the constant, half the denominator
    cosines = np.polynomial.Chebyshev(series).trim().deriv().roots()
    inner = cosines.real[(cosines.imag == 0) & (np.abs(cosines.real) < 1)]
    turning = np.unique([0.0, 0.5, *(np.arccos(inner) / (2 * math.pi))])
    heights = np.pad(density(phi[None], np.ones(1), turning)[0], 1)
    places = np.flatnonzero((heights[1:-1] > heights[:-2]) & (heights[1:-1] > heights[2:]))
    return turning[places], turning.take(places - 1, mode="clip"), turning.take(places + 1, mode="clip")
