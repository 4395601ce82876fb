"""The best linear unbiased prediction of a later case (Goldberger): x'b, plus what is left of the last residuals."""

from __future__ import annotations

from dataclasses import replace
from typing import NamedTuple

import numpy as np

from betahat.arrays import Floats, Indices
from betahat.estimation.autoregressive.errors import ArErrors
from betahat.estimation.autoregressive.process import FOREVER, forecast_weights
from betahat.estimation.estimate import Estimate
from betahat.sources.base import Batch

_NUDGE = 1e-10
"""For derivatives by phi: too small to make any fitted errors explosive."""


class Carried(NamedTuple):
    """For the cases that come a whole number of steps after their series' last row."""

    rows: Indices
    residuals: Floats
    """The expected error."""
    mean_error: Floats
    """The standard error of x'b plus that, from the uncertainty of b and, to first order, of phi."""
    noise: Floats
    """The variance of the error about its expected value."""


def carried(estimate: Estimate, batch: Batch) -> Carried:
    errors = estimate.errors
    assert errors is not None
    rows, units, steps = _horizons(errors, batch)
    distinct, which = np.unique(steps, return_inverse=True)
    states = errors.ends.states @ errors.inverse_root  # in the coordinates of the estimate's `whiten`
    residuals = states[units, :, -1] * estimate.sse**0.5
    weights, variances = (part[which] for part in forecast_weights(errors.phi, distinct))
    whitened = estimate.whiten(estimate.design_rows(batch)[rows]) if len(rows) else np.zeros((0, estimate.rank))
    for j in range(weights.shape[1]):
        whitened -= weights[:, j, None] * states[units, j, :-1]
        variances += weights[:, j] * np.vecdot(errors.ends.covariances[units, j], weights)
    slopes = np.zeros((len(rows), errors.order))
    for j, nudge in enumerate(np.eye(errors.order) * _NUDGE):
        slopes[:, j] = np.vecdot(forecast_weights(errors.phi + nudge, distinct)[0][which] - weights, residuals) / _NUDGE
    mean_error = np.sqrt(estimate.std_errors_of(whitened) ** 2 + np.vecdot(slopes @ np.nan_to_num(errors.vcov), slopes))
    return Carried(rows, np.vecdot(weights, residuals), mean_error, variances * estimate.sigma**2)


def _horizons(errors: ArErrors, batch: Batch) -> tuple[Indices, Indices, Indices]:
    """Those cases, their units, and their steps ahead."""
    design, ends = errors.ordinary.design, errors.ends
    time, unit = design.plan.time, design.plan.unit
    if design.clock is None or time is None or not {time, unit or time} <= batch.columns.keys():
        return np.zeros(0, np.intp), np.zeros(0, np.intp), np.zeros(0, np.intp)
    units = ends.units.find([batch.columns[unit]]) if ends.units and unit else np.zeros(batch.size, np.intp)
    times = np.asarray(batch.columns[time], np.float64)
    rows = np.flatnonzero((units >= 0) & (times > ends.times[units]) & np.isfinite(times))
    pairs = np.column_stack([ends.times[units[rows]], times[rows]]).ravel()
    # Holidays to come are not known, so each working day is a step.
    steps = replace(design.clock, span=()).steps_between(pairs)[::2]
    whole = np.rint(steps)
    on_grid = (whole >= 1) & (np.abs(steps - whole) <= design.clock.slack)
    return rows[on_grid], units[rows[on_grid]], np.minimum(whole[on_grid], FOREVER).astype(np.intp)
