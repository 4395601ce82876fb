"""The columns that bring an answer about log(y), sqrt(y) or 1/y back to the unit of y."""

from __future__ import annotations

import math
from typing import Any

import numpy as np

from betahat.arrays import Floats
from betahat.effects.quantities import Quantities, response_name
from betahat.estimation.estimate import Estimate
from betahat.inference.response import ResponseScale, response_scale


def ratio_name(estimate: Estimate) -> str:
    """What a percent change is a change in."""
    scale = response_scale(estimate)
    return scale.ratio_of if scale and scale.log_of_base else response_name(estimate)


def percent_columns(estimate: Estimate, columns: dict[str, Any], name: str, step: float = 1.0) -> dict[str, Any]:
    """For a log response, `step` times the changes in the column `name` as percentages; otherwise nothing."""
    scale = response_scale(estimate)
    if not scale or not scale.log_of_base:
        return {}
    with np.errstate(over="ignore"):
        change, *ends = (100 * np.expm1(columns[old] * step * scale.log_of_base) for old in (name, "lower", "upper"))
    return {"percent_change": change, "percent_lower": np.minimum(*ends), "percent_upper": np.maximum(*ends)}


def median_columns(scale: ResponseScale, columns: dict[str, Any], name: str) -> dict[str, Any]:
    """The means in the column `name`, and their limits, with the scale undone."""
    lower, upper = scale.limits(columns["lower"], columns["upper"])
    return {"median": scale.median(columns[name]), "median_lower": lower, "median_upper": upper}


def scale_without_ratios(estimate: Estimate) -> ResponseScale | None:
    """The response's scale, unless percent changes already give its differences in the response's own terms."""
    scale = response_scale(estimate)
    return None if scale is None or scale.proportional else scale


def median_contrasts(
    estimate: Estimate, scale: ResponseScale, rows: Floats, weights: Any, multiples: Any, name: str
) -> dict[str, Any]:
    """Sums of the medians at some rows times each row of `weights`, with intervals by the delta method."""
    means = Quantities.of(estimate, rows)
    medians, rates, _ = _derivatives(estimate, scale, means.values)
    unknown = abs(weights) @ np.isnan(rates).astype(float) > 0
    root = np.nan_to_num(rates)[:, None] * np.nan_to_num(means.vcov_root)
    errors = np.sqrt(np.maximum((weights * (weights @ (root @ root.T))).sum(axis=1), 0))
    errors[abs(weights) @ np.isnan(means.errors).astype(float) > 0] = np.nan
    return _limits(name, np.where(unknown, np.nan, weights @ np.nan_to_num(medians)), multiples * errors)


def median_slopes(estimate: Estimate, scale: ResponseScale, rows: Floats, slopes: Floats, level: float) -> Any:
    """The slope of the median where the model's mean is that of `rows`, with its interval by the delta method."""
    _, rates, bends = _derivatives(estimate, scale, Quantities.of(estimate, rows).values)
    values = Quantities.of(estimate, slopes).values
    gradient = Quantities.of(estimate, rates[:, None] * slopes + (bends * values)[:, None] * rows)
    return _limits("slope", rates * values, gradient.margins(level))


def _limits(name: str, values: Floats, margins: Floats) -> dict[str, Any]:
    return {f"median_{name}": values, "median_lower": values - margins, "median_upper": values + margins}


def _derivatives(estimate: Estimate, scale: ResponseScale, means: Floats) -> tuple[Floats, Floats, Floats]:
    """The median with its first two derivatives, by central differences; NaN past the end of the scale."""
    step = 1e-4 * (math.sqrt(estimate.sst / estimate.total_weight) or 1.0)
    points = means + step * np.array([[-1], [0], [1]])
    below, at, above = np.where(scale.beyond(points).any(axis=0), np.nan, scale.undo(points))
    return at, (above - below) / (2 * step), (above - 2 * at + below) / step**2
