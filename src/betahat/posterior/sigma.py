"""The posterior of sigma under normal priors on some coefficients, by Gauss-Legendre quadrature.

With x = log(sigma²/s²), v residual degrees of freedom, and the strengths a and distances d of mixture.py,

    log p(x) = -v (x + exp(-x))/2 - Σ log(1 + a² exp(x))/2 - Σ d² / (1 + a² exp(x))/2.

It may have several peaks, far apart: the data can be right, or the prior can be right and sigma large.
"""

from __future__ import annotations

import math
from dataclasses import dataclass
from functools import cached_property

import numpy as np

from betahat.arrays import Floats

_LOWEST, _HIGHEST = -30.0, 300.0
_POINTS, _WEIGHTS = np.polynomial.legendre.leggauss(6)
_STEPS = 64
"""For draws, the distribution function is tabulated at so many points in each cell. It is then right to 1e-5."""


@dataclass(frozen=True, eq=False)
class LogVariance:
    """The distribution of x. Without strengths, it is that of the reference posterior."""

    df: int
    strengths: Floats
    distances: Floats
    depth: float = 100.0
    """What is below exp(-depth) times the highest peak is left out."""

    def data_shares(self, x: Floats) -> Floats:
        """The data's share of the precision along each of the prior's directions, which are the last axis."""
        shares: Floats = 1 / (1 + np.multiply.outer(np.exp(x), self.strengths**2))
        return shares

    def _rising(self, x: Floats) -> Floats:
        rising: Floats = -(self.df * np.expm1(-x) + self.data_shares(x) @ self.distances**2) / 2
        return rising

    def _falling(self, x: Floats) -> Floats:
        falling: Floats = (np.log(self.data_shares(x)).sum(axis=-1) - self.df * x) / 2
        return falling

    @property
    def _width(self) -> float:
        """Of a cell. No peak has a smaller standard deviation, since at a peak |log p|'' < (v + 2q)/2."""
        return min(math.sqrt(2 / (self.df + 2 * len(self.strengths))), 0.5)

    @cached_property
    def _cells(self) -> tuple[Floats, float]:
        """The left ends of the cells that matter, and the greatest log p there.

        Cells are halved until they are narrow. On any cell, log p is at most its rising part at the right end plus its
        falling part at the left, so no peak is missed.
        """
        halvings = math.ceil(math.log2((_HIGHEST - _LOWEST) / self._width))
        lefts, best = np.array([_LOWEST]), -math.inf
        for width in self._width * 2.0 ** np.arange(halvings - 1, -1, -1):
            lefts = np.add.outer(lefts, [0, width]).ravel()
            lefts = lefts[lefts < _HIGHEST]
            falling, rights = self._falling(lefts), np.minimum(lefts + width, _HIGHEST)
            best = max(best, (self._rising(lefts) + falling).max())
            matters = best - self.depth - np.maximum(rights, 0)  # variances weigh each x by exp(x)
            kept = self._rising(rights) + falling > matters
            lefts, matters = lefts[kept], matters[kept]
        return lefts[self._rising(lefts) + self._falling(lefts) > matters], best

    def _height(self, x: Floats) -> Floats:
        return np.exp(self._rising(x) + self._falling(x) - self._cells[1])

    def _areas(self, lefts: Floats, widths: Floats | float) -> tuple[Floats, Floats]:
        """The nodes in some intervals, and the area under `_height` that each stands for."""
        halves = np.asarray(widths)[..., None] / 2
        x = lefts[..., None] + halves * (1 + _POINTS)
        return x, halves * _WEIGHTS * self._height(x)

    @cached_property
    def _cell_areas(self) -> Floats:
        areas: Floats = self._areas(self._cells[0], self._width)[1].sum(axis=1)
        return areas

    @cached_property
    def nodes(self) -> tuple[Floats, Floats]:
        """Values of x, and weights that add up to 1: the mean of f(x) is weights @ f(values)."""
        x, areas = self._areas(self._cells[0], self._width)
        return x.ravel(), areas.ravel() / areas.sum()

    def pdf(self, x: Floats) -> Floats:
        density: Floats = self._height(np.clip(x, _LOWEST, _HIGHEST)) / self._cell_areas.sum()
        return density

    def cdf(self, x: Floats) -> Floats:
        lefts = self._cells[0]
        cell = np.maximum(np.searchsorted(lefts, x) - 1, 0)
        part = self._areas(lefts[cell], np.clip(x - lefts[cell], 0, self._width))[1].sum(axis=-1)
        below: Floats = np.append(0, self._cell_areas.cumsum())[cell] + part
        shares: Floats = np.minimum(below / self._cell_areas.sum(), 1.0)
        return shares

    @cached_property
    def _table(self) -> tuple[Floats, Floats]:
        x = np.add.outer(self._cells[0], np.linspace(0, self._width, _STEPS + 1))
        return np.array([self.cdf(cell) for cell in x]).ravel(), x.ravel()

    def from_uniform(self, uniform: Floats) -> Floats:
        """Uniform draws as draws of x."""
        return np.interp(uniform, *self._table)
