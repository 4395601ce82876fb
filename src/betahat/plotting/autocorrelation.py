"""The autocorrelations of a fit's residuals, in time order and within each unit."""

from __future__ import annotations

import math

import numpy as np

from betahat.design.timeline import Timeline, timeline_of
from betahat.errors import DataError, ModelError
from betahat.estimation.autoregressive.rows import Innovations, innovations
from betahat.estimation.hat import weighted
from betahat.estimation.model import FittedBlock, Model
from betahat.inference.distributions import checked_level, t_quantile
from betahat.table import Table
from betahat.timeseries.correlation import usual_lags


def correlograms(model: Model, level: float) -> dict[str, Table]:
    """Of the "residuals" and, with autoregressive errors, of the "innovations". Each has lag, acf and band."""
    multiple = t_quantile(checked_level(level), math.inf)
    if not model.estimate.errors:
        return {"residuals": _correlogram(_in_time_order(model), multiple)}
    found = innovations(model)
    return {
        "residuals": _correlogram(found._replace(values=found.residuals), multiple),
        "innovations": _correlogram(found, multiple),
    }


def _in_time_order(model: Model) -> Innovations:
    design, plan = model.estimate.design, model.estimate.design.plan
    if plan.by_frequency:
        raise ModelError("Rows with frequency weights are in no order of time, so they have no autocorrelation.")

    def residuals(fitted: FittedBlock) -> tuple[np.ndarray, np.ndarray]:
        plain = plan.weighting == "sampling"
        return fitted.rows, fitted.residuals if plain else weighted(fitted.block, fitted.residuals)

    rows, values = map(np.concatenate, zip(*model.map_blocks(residuals), strict=True))
    try:
        line = timeline_of(model.source, plan.time, plan.unit, design.clock, irregular=True)
    except DataError as error:
        raise ModelError(f"The residuals have no single order in time. {error}") from None
    used = np.isin(line.rows, rows)
    values = values[np.searchsorted(rows, line.rows[used])]
    units = None if line.units is None else line.units[used]
    return Innovations(Timeline(line.clock, line.rows[used], line.times[used], line.ticks[used], units), values, values)


def _correlogram(series: Innovations, multiple: float) -> Table:
    acf, pairs = series.autocorrelations(max(min(usual_lags(len(series.values)), int(np.ptp(series.line.ticks))), 1))
    if not pairs[1:].any():
        raise ModelError("No two rows are near each other in time, so the residuals have no autocorrelation to draw.")
    lags = np.arange(len(pairs))
    band = multiple / np.sqrt(np.where(lags * pairs > 0, pairs + lags, np.nan))
    return Table({"lag": lags, "acf": acf, "band": band})
