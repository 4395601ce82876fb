"""The response as pictures and headlines show it: in its own unit, and on the rows as they are."""

from __future__ import annotations

import math
from collections.abc import Callable
from typing import Any, NamedTuple

import numpy as np

from betahat.design.design import Design
from betahat.estimation.estimate import Estimate
from betahat.inference.distributions import ratio
from betahat.inference.response import ResponseScale, response_scale
from betahat.inference.statistics import r_squared, typical_error


class OwnUnitAxis(NamedTuple):
    name: str
    undo: Callable[[Any], Any]
    centre: str
    """What a fitted value is in that unit: the "mean" or the "median"."""


def own_unit(model: Estimate | Design) -> OwnUnitAxis:
    """A Design is that of a stated population."""
    design = model if isinstance(model, Design) else model.design
    scale = ResponseScale.of(model, None) if isinstance(model, Design) else response_scale(model)
    if scale is None:
        return OwnUnitAxis(design.formula.response_name, np.asarray, "mean")
    return OwnUnitAxis(scale.name, scale.undo, "mean" if scale.linear else "median")


def explained(estimate: Estimate) -> float:
    """R² of the rows as they are, which with autoregressive errors is not that of the whitened ones."""
    errors = estimate.errors
    return float(1 - ratio(errors.residual_ss, errors.ordinary.sst)) if errors else r_squared(estimate)


def error_at_centre(estimate: Estimate) -> tuple[float, float]:
    """In the response's own unit, half the span of one typical error to each side of its mean; and that centre.

    NaN if the fit does not know the mean, or if the span runs past the end of the scale.
    """
    scale, plain = response_scale(estimate), estimate.ordinary
    if scale is None or not plain.centred or plain.design.formula.offsets:
        return math.nan, math.nan
    values = plain.mean_of(plain.effects) + typical_error(estimate) * np.array([-1.0, 0.0, 1.0])
    low, centre, high = np.where(scale.beyond(values), np.nan, scale.undo(values))
    return abs(high - low) / 2, centre
