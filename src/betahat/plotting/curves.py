"""The mean along one predictor, with its limits."""

from __future__ import annotations

from dataclasses import dataclass
from typing import Any

import numpy as np

from betahat.arguments import several
from betahat.arrays import Floats
from betahat.effects.grid import Average, ReferenceGrid
from betahat.effects.means import grid_for
from betahat.effects.nesting import estimable_rows
from betahat.estimation.estimate import Estimate
from betahat.note import worded


@dataclass(frozen=True, eq=False)
class Curve:
    """The mean along one predictor. `mean`, `lower` and `upper` have a row for each line, on the model's scale."""

    predictor: str
    numeric: bool
    x: Any
    """Numbers, days for a date, or else a factor's labels."""
    labels: tuple[str, ...]
    mean: Floats
    lower: Floats
    upper: Floats
    held: str
    """A sentence on the other predictors."""


def curve(
    estimate: Estimate,
    predictor: str,
    by: Any = None,
    at: Any = None,
    level: float = 0.95,
    points: int = 100,
    average: Average = "commonest",
) -> Curve:
    """Other numbers stand at their means. Factors stand at their commonest level, unless averaging estimates more.

    With `average` "equal", these are the marginal means.
    """
    curves = []
    averages: tuple[Average, ...] = (average, "equal")
    for one in averages:
        grid = grid_for(estimate, one, *[predictor] * (average != "commonest"), by=by, at=at)
        curves.append(_curve(grid, predictor, by, at, level, points))
        if not np.isnan(curves[-1].mean).any():
            break
    return min(curves, key=lambda one: int(np.isnan(one.mean).sum()))


def _curve(grid: ReferenceGrid, predictor: str, by: Any, at: Any, level: float, count: int) -> Curve:
    key = grid.find(predictor)
    drawn = grid.inputs[key]
    x = list(drawn.values)
    if not drawn.discrete:  # over several powers of ten, even steps would cut the corner of a logarithm
        low, high, *_ = grid.estimate.spreads[key]
        x = np.union1d(np.linspace(low, high, count), np.geomspace(low, high, count) if drawn.skewed else []).tolist()
    points = grid.points([name for name in several(by) if grid.find(name) != key], at, {key: x})
    x = list(dict.fromkeys(points[key]))
    rows, nesting = estimable_rows(grid, points)
    columns = grid.means(rows).columns("mean", level, tested=False)
    lines = {other: values[:: len(x)] for other, values in points.items() if other != key}
    labels = tuple(grid.label(lines, place) for place in range(len(rows) // len(x)))
    mean, lower, upper = (columns[name].reshape(-1, len(x)) for name in ("mean", "lower", "upper"))
    held = " ".join(worded([*grid.held_for_means(points), *nesting]))
    return Curve(
        key, not drawn.labelled, np.array(x, object if drawn.labelled else float), labels, mean, lower, upper, held
    )
