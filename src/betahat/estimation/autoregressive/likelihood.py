"""The exact likelihood of a regression with AR(p) errors, from lagged cross-products that are taken once.

With a = (1, -phi), the precision matrix P of an unbroken series is Toeplitz in rho(h) = sum a(i) a(i + h), less a
corner at each end (Gohberg and Semencul). A gap is filled with any values, which are then integrated out: with m the
filled places, z'Pz loses (Pz)m' Pmm⁻¹ (Pz)m, and the log determinant gains that of Pmm, which is banded.
"""

from __future__ import annotations

import math

import numpy as np
from scipy.linalg.lapack import dpbtrf, dpotrf, dtbtrs

from betahat.arrays import Floats, Indices
from betahat.estimation.autoregressive.process import (
    FOREVER,
    coefficients,
    partial_autocorrelations,
)

_PIECE_ROWS = 4096


class Likelihood:
    """For orders up to `most`. The columns of `rows` are the design's and then the response, in any basis."""

    def __init__(self, rows: Floats, steps: Indices, most: int) -> None:
        self.n, width = rows.shape
        p = self._most = max(most, 1)
        places, starts, ends = _laid_out(steps, p)
        z = np.zeros((ends[-1] + p + 1, width))
        z[slice(p, p + self.n) if places[-1] == p + self.n - 1 else places] = rows
        inside = np.zeros(len(z) + 1, np.int8)  # will mark the places within a unit that have no row
        inside[starts], inside[ends + 1] = 1, -1
        inside = inside.cumsum(dtype=np.int8)
        inside[places] = 0
        missing = np.flatnonzero(inside)
        if len(missing):  # by straight lines, so that a smooth column stays smooth and little cancels
            after = places.searchsorted(missing).clip(1, self.n - 1)
            share = ((missing - places[after - 1]) / (places[after] - places[after - 1])).clip(0, 1)[:, None]
            z[missing] = rows[after - 1] * (1 - share) + rows[after] * share
        # The Toeplitz part is (sum a)² z'z less rho(h) times the squares of the differences at each lag h. Near a
        # unit root that keeps the digits which the lagged products themselves would lose.
        self._squares = z.T @ z
        self._differences = np.zeros((p, width**2))
        for start in range(0, len(z) - p, _PIECE_ROWS):
            piece = z[start : start + _PIECE_ROWS + p]
            self._differences += [_gram(piece[p:] - piece[p - lag : -lag]).ravel() for lag in range(1, p + 1)]
        back = np.arange(p)
        heads, tails = z[starts[:, None] + back], z[ends[:, None] - back]
        corners = np.concatenate([heads, tails]).reshape(-1, p * width)
        if len(corners) > p * width:  # fewer rows with the same cross-products
            corners = np.asarray(np.linalg.qr(corners, "r"))
        self._corners = corners.reshape(-1, p, width)
        self._hankel = np.minimum(back[:, None] + back + 1, p + 1)
        self._units = len(starts)
        self.has_gaps = bool(len(missing))
        self._gaps = _Gaps(z, missing, starts, ends, heads, tails) if len(missing) else None

    def whitened(self, partials: Floats) -> tuple[Floats, float]:
        """Z'Ω⁻¹Z and log |Ω|, for the errors' covariance Ω in units of the innovations' variance."""
        p = len(partials)
        a = np.zeros(self._most + 2)
        a[0], a[1 : p + 1] = 1.0, -coefficients(partials)
        rho, hankel, level = np.correlate(a, a, "full")[len(a) - 1 :], a[self._hankel], np.prod(1 - partials) ** 2
        gram = level * self._squares - (rho[1 : p + 1] @ self._differences[:p]).reshape(self._squares.shape)
        gram -= _gram((hankel[:p] @ self._corners).reshape(-1, len(gram)))
        log_determinant = -self._units * float(np.arange(1, p + 1) @ np.log1p(-(partials**2)))
        if self._gaps and p:
            lost, gained = self._gaps.integrated(p, rho, level, hankel.T @ hankel)
            return gram - lost, log_determinant + gained
        return gram - (_gram(self._gaps.filled) if self._gaps else 0), log_determinant

    def deviance(self, angles: Floats) -> float:
        """-2 log likelihood, but for a constant, at its best over b and sigma. The partials are tanh of the angles."""
        gram, log_determinant = self.whitened(np.tanh(angles))
        factor, failed = dpotrf(gram)
        value = math.inf if failed else 2 * self.n * math.log(factor[-1, -1]) + log_determinant
        return value if value == value else math.inf

    def yule_walker(self, order: int) -> Floats:
        """Rough partial autocorrelations of the last column."""
        correlations = np.append(1.0, 1 - self._differences[:order, -1] / (2 * self._squares[-1, -1]))
        return np.nan_to_num(partial_autocorrelations(correlations)[1:]).clip(-1 + 1e-7, 1 - 1e-7)


def filled_places(steps: Indices, most: int) -> int:
    """How many missing times a likelihood has to fill in, at the most."""
    return int(np.where(steps == FOREVER, most, steps - 1).sum())


def _laid_out(steps: Indices, p: int) -> tuple[Indices, Indices, Indices]:
    """The places of the rows, and of each unit's start and end, when units are p or more long and p apart."""
    firsts = np.flatnonzero(steps == FOREVER)
    moves = steps.copy()
    moves[firsts] = 1
    lengths = np.add.reduceat(moves, firsts)
    padded = np.maximum(lengths, p)
    moves[firsts] = p + np.append(0, 1 + (padded - lengths)[:-1])
    places = moves.cumsum()
    return places, places[firsts], places[firsts] + padded - 1


def _gram(rows: Floats) -> Floats:
    return rows.T @ rows


class _Gaps:
    """What the rows of P at the missing places need. Index p of a corner stands for a place beyond it."""

    def __init__(self, z: Floats, missing: Indices, starts: Indices, ends: Indices, *corners: Floats) -> None:
        p, units = corners[0].shape[1], starts.searchsorted(missing, "right") - 1
        self.filled = z[missing]
        self._second_differences = np.array(
            [z[missing - h] + z[missing + h] - 2 * self.filled for h in range(1, p + 1)]
        )
        later = np.append(missing, np.full(p, FOREVER))
        self._lags = np.minimum(np.lib.stride_tricks.sliding_window_view(later, p + 1) - missing[:, None], p + 1)
        self._edges = []
        for depths, rows, way in zip((missing - starts[units], ends[units] - missing), corners, (1, -1), strict=True):
            if len(near := np.flatnonzero(depths < p)):
                others = np.where(self._lags[near] > p, p, np.minimum(depths[near, None] + way * self._lags[near], p))
                self._edges.append((near, depths[near], others, rows[units[near]]))

    def integrated(self, p: int, rho: Floats, level: float, corner: Floats) -> tuple[Floats, float]:
        """(Pz)m' Pmm⁻¹ (Pz)m, and log |Pmm|."""
        band = rho.take(self._lags[:, : p + 1])
        products = level * self.filled + (rho[1 : p + 1] @ self._second_differences[:p].reshape(p, -1)).reshape(
            self.filled.shape
        )
        for near, depths, others, rows in self._edges:
            band[near] -= np.append(corner, np.zeros((len(corner), 1)), 1)[depths[:, None], others[:, : p + 1]]
            products[near] -= np.einsum("ij,ijk->ik", corner[depths], rows)
        factor, failed = dpbtrf(band.T, lower=1, overwrite_ab=1)
        if failed:
            return np.zeros(1), math.inf
        return _gram(dtbtrs(factor, products, uplo="L")[0]), 2 * float(np.log(factor[0]).sum())
