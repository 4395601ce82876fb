"""Smooths for pictures: local lines through a cloud, and the means of groups."""

from __future__ import annotations

from typing import NamedTuple

import numpy as np

from betahat.arrays import Floats, Indices
from betahat.inference.distributions import ratio, t_quantile

_SPAN = 0.6
_FEWEST_POINTS = 10
_FEWEST_VALUES = 7


class Smooth(NamedTuple):
    """A mean at each x, with its pointwise 95% limits."""

    x: Floats
    centre: Floats
    lower: Floats
    upper: Floats
    separate: bool = False
    """Whether these are the means of groups, with nothing between them."""


def smooth(x: Floats, y: Floats) -> Smooth | None:
    """Local lines, or if x takes few values the mean at each. None if there are too few points to show a trend."""
    values, codes = np.unique(x, return_inverse=True)
    if len(x) < _FEWEST_POINTS or len(values) < 2:
        return None
    if len(values) < _FEWEST_VALUES:
        return group_means(codes, y, len(values))._replace(x=values)
    grid = np.union1d(np.linspace(values[0], values[-1], 36), np.quantile(x, np.linspace(0.02, 0.98, 24)))
    weights = loess_weights(x, grid, min(1.0, _SPAN + 15 / len(x)))
    centre = weights @ y
    squares = np.square(y - np.interp(x, grid, centre))
    # Each point's own squared residual stands for its variance, so that the band is honest where the spread is unequal.
    margin = t_quantile(0.95, len(x) - 4) * np.sqrt(np.square(weights) @ squares * len(x) / (len(x) - 4))
    return Smooth(grid, centre, centre - margin, centre + margin)


def loess_weights(x: Floats, grid: Floats, span: float) -> Floats:
    """Cleveland's local line at each grid point, as weights on y: tricube over the nearest `span` of the points."""
    offsets = (x - grid[:, None]) / np.ptp(x)
    distances = np.abs(offsets)
    nearest = max(int(span * len(x)), 2) - 1
    # Where x is heavily tied, a window must still reach a few different values.
    third = np.partition(np.abs(np.unique(x) - grid[:, None]) / np.ptp(x), 2, axis=1)[:, 2:3]
    scaled = distances / np.maximum(np.partition(distances, nearest, axis=1)[:, nearest, None], 1.2 * third)
    kernel = np.maximum(1 - scaled * scaled * scaled, 0)
    kernel *= kernel * kernel
    kernel /= kernel.sum(axis=1, keepdims=True)
    middle = (kernel * offsets).sum(axis=1, keepdims=True)
    offsets -= middle
    spread = (kernel * offsets * offsets).sum(axis=1, keepdims=True)
    weights: Floats = kernel * (1 - middle * offsets / np.where(spread > 0, spread, np.inf))
    return weights


def group_means(codes: Indices, y: Floats, groups: int) -> Smooth:
    """Limits come from the spread within groups, pooled, since a group may have one member. An empty group is NaN."""
    counts = np.bincount(codes, minlength=groups)
    means = ratio(np.bincount(codes, y, groups), counts)
    df = len(y) - int(np.count_nonzero(counts))
    margin = t_quantile(0.95, df) * np.sqrt(ratio(ratio(np.square(y - means[codes]).sum(), df), counts))
    return Smooth(np.arange(groups, dtype=float), means, means - margin, means + margin, separate=True)
