"""The methods of a fit for a laboratory: calibration, and planned contrasts."""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from typing import TYPE_CHECKING, Any

from betahat.api.effects import Names, Values, grid_of
from betahat.table import Table

if TYPE_CHECKING:
    from betahat.api.fit import Fit


def calibrate(fit: Fit, y: Any, replicates: Any = 1, at: Values | None = None, level: float = 0.95) -> Table:
    """The value of the predictor that gives an observed response, with the interval that inverts the prediction band.

    Args:
        y: A reading in the unit of the response's column, or the readings of several samples.
        replicates: How many measurements each reading is the mean of; `math.inf` for a stated mean, such as a target.
        at: The value of every other predictor; and, where the weights are a column, the weight of a measurement.
        level: The coverage of the intervals.

    >>> standards = {"conc": [0, 2, 4, 6, 8, 10], "signal": [0.1, 4.2, 7.9, 12.3, 15.8, 20.1]}
    >>> found = bh.fit("signal ~ conc", standards).calibrate(10, replicates=3)
    >>> [round(float(found[name][0]), 2) for name in ("estimate", "lower", "upper")]
    [4.97, 4.77, 5.17]
    """
    from betahat.effects.calibration import Calibration

    return Calibration(fit._model.estimate, at, replicates, level).table(y)


def contrast(
    fit: Fit,
    factor: Names,
    weights: Mapping[Any, Any] | Sequence[float],
    by: Names | None = None,
    at: Values | None = None,
    level: float = 0.95,
    average: str = "equal",
    slope: str | None = None,
    adjust: str = "none",
) -> Table:
    """A sum of marginal means, each times a weight; or with `slope`, of the slopes in that.

    `weights` is a dictionary by level, in which a level that is left out counts 0; or a list with a number for each
    level in order; or a dictionary of such by name, which `adjust` ("holm" or "bonferroni") takes as one family.

    >>> fit = bh.fit("body_mass_g ~ species + sex", bh.example("penguins"))
    >>> fit.contrast("species", {"Gentoo": 1, "Adelie": -0.5, "Chinstrap": -0.5})["estimate"].round()
    array([1364.])
    """
    from betahat.effects.comparisons import Comparisons

    return Comparisons(grid_of(fit, average, factor, by, at), factor, by, at, slope, level).contrasts(weights, adjust)
