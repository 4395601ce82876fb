"""The cycles of an autoregression: one for each pair of complex roots, with its share of the variance."""

from __future__ import annotations

import math
from typing import NamedTuple

import numpy as np

from betahat.arrays import Floats, Mask
from betahat.inference.distributions import percent, ratio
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
        x = series.spaced(deviations(series)[0], len(series.values), 0.0)
        each = math.ceil(len(x) / (2 * _BANDS))
        power = np.square(np.abs(np.fft.rfft(x, 2 * _BANDS * each)[1:])).reshape(_BANDS, each).sum(axis=1)
    else:
        mirrored = roots / np.maximum(np.abs(roots), 1) ** 2 * (1 - 100 * UNIT_TOLERANCE)
        power = np.diff(cumulative_share(mirrored, edges))
    rivals = np.append(cycles, roots[roots.imag == 0])
    nearest = np.abs(np.exp(2j * math.pi * edges[1:, None]) - rivals).argmin(axis=1)
    centres = frequency(rivals)[nearest]
    near = (edges[1:] * math.sqrt(2) > centres) & (edges[:-1] < centres * math.sqrt(2))
    shares: Floats = np.bincount(nearest, power * near, len(rivals)) / (power.sum() or 1.0)
    return shares[: len(cycles)]


class Cycles(NamedTuple):
    """Those that last come first, and then those with most variance."""

    roots: Complexes
    shares: Floats
    lasting: Mask

    @staticmethod
    def of(roots: Complexes, shares: Floats, length: int) -> Cycles:
        """A cycle lasts if it turns twice within the series' `length`, and keeps half of its size over a step and over
        a quarter turn; or, if it has under a twentieth of the variance, over two turns."""
        cycles = _by_frequency(roots)
        period, life = 1 / frequency(cycles), half_life(np.abs(cycles))
        lasting = (2 * period <= length) & (life >= np.maximum(period * np.where(shares < 0.05, 2, 0.25), 1))
        order = np.lexsort((-shares, ~lasting))
        return Cycles(cycles[order], shares[order], lasting[order])

    def table(self, drawn: Complexes | None, level: float, unit: str) -> Table:
        """With intervals if the roots of posterior draws are given."""
        frequencies, moduli = frequency(self.roots), np.abs(self.roots)
        point = {"period": 1 / frequencies, "modulus": moduli, "frequency": frequencies, "half_life": half_life(moduli)}
        notes = [Legend("cycles", unit) if len(moduli) else "No root is complex, so the model has no cycle."]
        if drawn is None:
            return Table(point | {"share": self.shares}, "Cycles", notes)
        matched = self._matched(drawn)
        of_frequency, of_modulus = limits(frequency(matched), level), limits(np.abs(matched), level)
        intervals = (ratio(1, of_frequency[::-1]), of_modulus, of_frequency, half_life(of_modulus))
        columns: dict[str, Floats] = {}
        for (name, values), (lower, upper) in zip(point.items(), intervals, strict=True):
            columns |= {name: values, f"{name}_lower": lower, f"{name}_upper": upper}
        columns |= {"probability": (matched.imag > 0).mean(axis=0), "share": self.shares}
        caption = "probability is the posterior probability that the pair of roots is complex, and so a cycle at all."
        title = f"Cycles, with {percent(level)} posterior intervals"
        return Table(columns, title, [*notes, caption] if len(moduli) else notes)

    def _matched(self, drawn: Complexes) -> Complexes:
        """For each draw, the root that stands for each cycle: each root for one at most, and as near as can be."""
        from scipy.optimize import linear_sum_assignment

        result = np.zeros((len(drawn), len(self.roots)), np.complex128)
        for row, roots in zip(result, drawn, strict=True):
            upper = roots[roots.imag >= 0]
            row[:] = upper[linear_sum_assignment(np.abs(self.roots[:, None] - upper) ** 2)[1]]
        return result
