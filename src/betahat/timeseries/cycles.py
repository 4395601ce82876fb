"""The cycles of an autoregression: its pairs of complex roots, each with its share of the variance."""

from __future__ import annotations

import math
from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from betahat.arrays import Floats, Mask
from betahat.inference.distributions import percent, ratio
from betahat.note import Note
from betahat.table import Table
from betahat.timeseries.correlation import deviations
from betahat.timeseries.notes import Legend
from betahat.timeseries.roots import UNIT_TOLERANCE, Complexes, frequency, half_life, limits
from betahat.timeseries.series import Series
from betahat.timeseries.spectrum import cumulative_share

_BANDS = 1 << 13
"""The frequencies from 0 to 1/2 are cut into so many."""


def _by_frequency(roots: Complexes) -> Complexes:
    """One root of each complex pair."""
    upper = roots[roots.imag > 0]
    return upper[np.argsort(frequency(upper))]


def variance_shares(roots: Complexes, series: Series | None) -> Floats:
    """For each cycle, by frequency: the share of the periodogram nearest to its root, within half an octave of it.

    The model's own spectrum serves only where the series is not at hand. Its variance near a root goes as
    1/(1 - modulus), which the data hardly determine for a seasonal pattern.
    """
    cycles = _by_frequency(roots)
    if not len(cycles):
        return np.zeros(0)
    edges = np.linspace(0, 0.5, _BANDS + 1)
    if series:
        x = deviations(series)[0]
        total, ramp = x @ x, np.where(series.present, series.ticks - series.ticks[series.present].mean(), 0.0)
        x = series.spaced(x - ramp * (ramp @ x / (ramp @ ramp)), len(roots), 0.0)  # a trend would leak into every band
        each = math.ceil(len(x) / (2 * _BANDS))
        power = np.square(np.abs(np.fft.rfft(x, 2 * _BANDS * each)[1:])).reshape(_BANDS, each).sum(axis=1)
        power /= _BANDS * each * (total or 1.0)
    else:
        mirrored = roots / np.maximum(np.abs(roots), 1) ** 2 * (1 - 100 * UNIT_TOLERANCE)
        power = np.diff(cumulative_share(mirrored, edges))
    rivals = np.append(cycles, roots[roots.imag == 0])
    nearest = np.abs(np.exp(2j * math.pi * edges[1:, None]) - rivals).argmin(axis=1)
    centres = frequency(rivals)[nearest]
    near = (edges[1:] * math.sqrt(2) > centres) & (edges[:-1] < centres * math.sqrt(2))
    return np.bincount(nearest, power * near, len(rivals))[: len(cycles)].clip(0.0, 1.0)


class Cycles(NamedTuple):
    """Those that last come first, and then those with most variance."""

    pairs: Complexes
    means: Floats
    """Times `pairs`, the root of each cycle: the mean of those that are too close to make separate peaks."""
    shares: Floats
    lasting: Mask

    @property
    def roots(self) -> Complexes:
        return self.means @ self.pairs

    @staticmethod
    def of(roots: Complexes, shares: Floats, length: int) -> Cycles:
        """A cycle lasts if it turns three times within the series' `length`, and has over 0.5% of the variance.

        It must also keep half of its size over two steps and a quarter turn; with under 5%, over two turns.
        """
        pairs = _by_frequency(roots)
        widths, at = 1 - np.abs(pairs), frequency(pairs)  # of the peak that each would make alone
        apart = (np.abs(np.diff(pairs)) > 2 * np.minimum(widths[1:], widths[:-1])) | (at[1:] > math.sqrt(2) * at[:-1])
        groups = np.cumsum([False, *apart])[: len(pairs)]
        within = groups == np.unique(groups)[:, None]
        means, shares = within / within.sum(axis=1, keepdims=True), within @ shares
        period, life = 1 / frequency(means @ pairs), half_life(np.abs(means @ pairs))
        lasting = (3 * period <= length) & (life >= np.maximum(period * np.where(shares < 0.05, 2, 0.25), 2))
        lasting &= shares > 0.005
        order = np.lexsort((-shares, ~lasting))
        return Cycles(pairs, means[order], shares[order], lasting[order])

    def table(self, drawn: Complexes | None, level: float, notes: Sequence[Note]) -> Table:
        """With intervals if the roots of posterior draws are given."""
        frequencies, moduli = frequency(self.roots), np.abs(self.roots)
        point = {"period": 1 / frequencies, "modulus": moduli, "frequency": frequencies, "half_life": half_life(moduli)}
        notes = notes if len(moduli) else [Legend("no cycle")]
        if drawn is None:
            return Table(point | {"share": self.shares}, "Cycles", notes)
        matched = self._matched(drawn) @ self.means.T
        of_frequency, of_modulus = limits(frequency(matched), level), limits(np.abs(matched), level)
        intervals = (ratio(1, of_frequency[::-1]), of_modulus, of_frequency, half_life(of_modulus))
        columns: dict[str, Floats] = {}
        for (name, values), (lower, upper) in zip(point.items(), intervals, strict=True):
            columns |= {name: values, f"{name}_lower": lower, f"{name}_upper": upper}
        columns |= {"probability": (matched.imag > 0).mean(axis=0), "share": self.shares}
        return Table(columns, f"Cycles, with {percent(level)} posterior intervals", notes)

    def _matched(self, drawn: Complexes) -> Complexes:
        """For each draw, the root that stands for each pair: each root for one at most, and as near as can be."""
        from scipy.optimize import linear_sum_assignment

        result = np.zeros((len(drawn), len(self.pairs)), np.complex128)
        for row, roots in zip(result, drawn, strict=True):
            upper = roots[roots.imag >= 0]
            row[:] = upper[linear_sum_assignment(np.abs(self.pairs[:, None] - upper) ** 2)[1]]
        return result
