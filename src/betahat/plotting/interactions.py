"""Which pairs of predictors act together, and the means that an interaction plot shows."""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from typing import Any, NamedTuple

import numpy as np

from betahat.arrays import Floats
from betahat.effects.findings import by_strength
from betahat.effects.grid import ReferenceGrid
from betahat.effects.means import grid_for
from betahat.effects.slopes import scales
from betahat.errors import ModelError
from betahat.estimation.estimate import Estimate
from betahat.plotting.curves import curve
from betahat.plotting.partial_residuals import MOST_GROUPS, commonest, held_at
from betahat.plotting.response import OwnUnitAxis, own_unit

_MOST_ACROSS = 15


class CellMeans(NamedTuple):
    factors: tuple[str, str]
    """The one along the axis, and the one that has a line for each level."""
    levels: tuple[list[str], list[str]]
    curves: Floats
    """For each line: the marginal means, and their lower and upper limits, in the response's own unit."""
    response: OwnUnitAxis
    held: str
    cut: bool
    """Whether some levels were left out."""


def pairs_of(estimate: Estimate, discrete: bool, crossed: bool = True) -> list[tuple[str, str]]:
    """Pairs of factors, the one with more levels first, or else of numbers. Those that share a term come first."""
    grid = grid_for(estimate, "equal", *(ranked := by_strength(estimate)))
    keys = [key for key in map(grid.find, ranked) if grid.inputs[key].discrete == discrete]
    pairs = [(a, b) for a in keys for b in grid.partners(a) if b in keys[keys.index(a) :]]
    pairs += [(keys[0], keys[1])] if not crossed and len(keys) > 1 else []
    return [_in_order(grid, pair) for pair in pairs]


def _in_order(grid: ReferenceGrid, pair: Sequence[str]) -> tuple[str, str]:
    first, second = sorted(pair, key=lambda key: (-len(grid.inputs[key].values), list(grid.inputs).index(key)))
    return first, second


def is_curved(grid: ReferenceGrid, key: str) -> bool:
    """Whether the mean is a parabola in this number, on some scale."""
    return any(scale.degree == 2 for scale in scales(grid, key))


def cell_means(estimate: Estimate, across: str, lines: str, at: Mapping[str, Any] | None, level: float) -> CellMeans:
    grid = grid_for(estimate, "equal", across, lines, at=at)
    across, lines = grid.find(across), grid.find(lines)
    held, inputs = held_at(grid, at, across, lines), [grid.inputs[across], grid.inputs[lines]]
    for key, one in zip((across, lines), inputs, strict=True):
        if not one.discrete:
            raise ModelError(
                f"An interaction plot needs two factors, and {key} is a number. "
                f"Draw the kind 'effect', or fit C({key})."
            )
    first, second = (
        [one.values[place] for place in commonest(one, most)]
        for one, most in zip(inputs, (_MOST_ACROSS, MOST_GROUPS), strict=True)
    )
    found = curve(estimate, across, at=held | {lines: second, across: first}, level=level, average="equal")
    if np.isnan(found.mean).all():
        raise ModelError(f"The means of {across} by {lines} cannot be estimated apart from the other terms.")
    response = own_unit(estimate)
    curves = response.undo(np.stack([found.mean, found.lower, found.upper], axis=1))
    levels = list(map(inputs[0].text, first)), list(map(inputs[1].text, second))
    cut = len(first) * len(second) < len(inputs[0].values) * len(inputs[1].values)
    return CellMeans((across, lines), levels, np.where(np.isinf(curves), np.nan, curves), response, found.held, cut)
