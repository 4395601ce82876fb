"""Every turning point of a spline, or of any other smooth curve, within the data."""

from __future__ import annotations

from typing import Any, NamedTuple

import numpy as np

from betahat.arrays import Floats
from betahat.design.transforms import knots
from betahat.effects.grid import Points, along
from betahat.effects.nesting import estimable_rows
from betahat.effects.quantities import Quantities, not_estimable
from betahat.effects.roots import bisected
from betahat.effects.slopes import SlopeScale

_POINTS = 2000
_STEPS = 30


class TurningPoint(NamedTuple):
    place: float
    lower: float
    upper: float
    """The stretch about it in which the slope is not clearly different from 0. Infinite at the end of the data."""
    maximum: bool
    clear: bool
    """Whether the slope clearly has one sign before that stretch, and the other after it."""


def turning_points(scale: SlopeScale, point: Points, level: float) -> list[TurningPoint]:
    """Of the curve at one point of the other inputs. For a quadratic, the limits would be Fieller's."""
    grid, key = scale.grid, scale.name.key
    low, high, *_ = grid.estimate.spreads[key]

    def slopes(x: Floats) -> Quantities:
        return Quantities.of(grid.estimate, estimable_rows(grid, along(point, key, x), scale.node)[0])

    def flat(x: Floats) -> Any:
        found = slopes(x)
        return ~(np.abs(found.values) > found.margins(level))

    inner = [at for nodes in scale.products for node in nodes for at in knots(node, grid.design.state)]
    edges = np.unique(np.clip([low, high, *inner], low, high))  # knots crowd where the data do
    x = np.interp((np.arange(_POINTS) + 0.5) / _POINTS, np.linspace(0, 1, len(edges)), edges)
    signs = np.sign(slopes(x).values)
    if np.isnan(signs).any():
        raise not_estimable(grid.estimate, f"The slope in {key}")
    x, signs = x[signs != 0], signs[signs != 0]
    if not len(before := np.flatnonzero(signs[1:] != signs[:-1])):
        return []
    places = bisected(lambda x: slopes(x).values * signs[before] > 0, x[before], x[before + 1], _STEPS)
    clear = np.concatenate([[-1], np.flatnonzero(~flat(x)), [len(x)]])
    left, right = (clear[np.searchsorted(clear, before, "right") + side] for side in (-1, 0))
    inside = np.minimum(x[left + 1], places), np.maximum(x[right - 1], places)
    limits = bisected(flat, np.concatenate(inside), x.take(np.append(left, right), mode="clip"), _STEPS).reshape(2, -1)
    lower, upper = np.where(left < 0, -np.inf, limits[0]), np.where(right == len(x), np.inf, limits[1])
    sides = np.append(signs, 0)
    certain = (sides[left] == signs[before]) & (sides[right] == -signs[before])
    columns = places, lower, upper, signs[before] > 0, certain
    return [TurningPoint(*row) for row in zip(*(column.tolist() for column in columns), strict=True)]
