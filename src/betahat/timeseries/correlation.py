"""Autocorrelation, partial autocorrelation and the Ljung-Box test."""

from __future__ import annotations

import math
from typing import Any

import numpy as np
from scipy.special import ndtri

from betahat.arguments import whole_number
from betahat.arrays import Floats
from betahat.diagnostics.statistics import ljung_box
from betahat.errors import DataError, counted
from betahat.estimation.autoregressive.process import partial_autocorrelations
from betahat.inference.distributions import checked_level, ratio
from betahat.linalg.threads import in_threads
from betahat.table import Table
from betahat.timeseries.notes import Legend
from betahat.timeseries.series import Series

MOST_PARTIAL_LAGS = 10_000
"""The partial autocorrelations cost the square of their number."""
_MOST_DIRECT_LAGS = 64
_TASK_VALUES = 1 << 16


def lagged_products(x: Floats, earlier: Floats, lags: int) -> Floats:
    """The sum over t of x[t] earlier[t - j], for j from 0 to `lags`."""
    if lags > _MOST_DIRECT_LAGS:
        return _by_transform(x, earlier, lags)

    def task(start: int) -> Floats:
        past = earlier[max(start - lags, 0) : start + _TASK_VALUES]
        return np.correlate(past if start else np.append(np.zeros(lags), past), x[start : start + _TASK_VALUES])[::-1]

    return np.asarray(sum(in_threads(task, range(0, len(x), _TASK_VALUES))))


def _by_transform(x: Floats, earlier: Floats, lags: int) -> Floats:
    """The same at a cost that hardly grows with the lags.

    The series are cut into pieces no shorter than the longest lag, so that a piece meets only itself and the one
    before. Their short Fourier transforms stay in cache, and are summed before the one transform back.
    """
    width = 1 << (lags - 1).bit_length()
    length = max(_TASK_VALUES, 4 * width)

    def transforms(values: Floats, start: int) -> Any:
        """Of the pieces from the one before `start`, each followed by as many zeros."""
        part = values[max(start - width, 0) : start + length]
        before = 0 if start else width
        pieces = np.zeros(-(-(before + len(part)) // width) * width)
        pieces[before : before + len(part)] = part
        return np.fft.rfft(pieces.reshape(-1, width), 2 * width)

    def task(start: int) -> Any:
        now = transforms(x, start)
        past = (now if earlier is x else transforms(earlier, start)).conj()
        within, across = (np.einsum("ij,ij->j", now[1:], part) for part in (past[1:], past[:-1]))
        across[1::2] *= -1  # a shift by half the period
        return within + across

    return np.fft.irfft(sum(in_threads(task, range(0, len(x), length))))[: lags + 1]


def deviations(series: Series) -> tuple[Floats, float]:
    """The values less their mean, with 0 for missing, and the unit that they are in, so that no square overflows."""
    values, whole = series.values, series.n == len(series.values)
    largest = max(np.fmax.reduce(values), -np.fmin.reduce(values))
    unit = math.ldexp(1.0, max(math.frexp(largest)[1] - 1, -1000))
    result = values / unit
    for _ in range(2):  # the first mean of values far from zero is rounded coarsely
        result -= result.mean() if whole else result[series.present].mean()
    return result if whole else np.where(series.present, result, 0.0), unit


def usual_lags(n: int) -> int:
    return min(int(10 * math.log10(n)), n - 1)


def _pearson(x: Floats, present: Floats, pairs: Floats) -> Floats:
    """The correlation of the pairs at each lag, each side about its own mean."""
    lags, squares = len(pairs) - 1, x * x
    sums = [lagged_products(*sides, lags) for sides in ((x, present), (present, x))]
    spreads = [
        lagged_products(*sides, lags) - ratio(total**2, pairs)
        for sides, total in zip(((squares, present), (present, squares)), sums, strict=True)
    ]
    varies = (np.minimum(*spreads) > 1e-12 * squares.sum()) & (pairs > 1)
    with np.errstate(all="ignore"):
        correlation = (lagged_products(x, x, lags) - sums[0] * sums[1] / pairs) / np.sqrt(spreads[0] * spreads[1])
    return np.where(varies, correlation.clip(-1, 1), np.nan)


def correlogram(
    series: Series, lags: int | None = None, level: float = 0.95, correlation: bool = False, fitted: int | None = None
) -> Table:
    """`fitted` is the number of lags in the model whose residuals these are."""
    z = -float(ndtri((1 - checked_level(level)) / 2))
    longest = len(series.values) + series.absent - 1
    usual = min(usual_lags(series.n) + (fitted or 0), series.n - 1)
    lags = usual if lags is None else whole_number(lags, "lags", 1, 10**9)
    if lags > longest:
        raise DataError(f"The series {series.name} is too short for {counted(lags, 'lag')}: it allows {longest:,}.")
    lag, x = np.arange(lags + 1), series.spaced(deviations(series)[0], lags, 0.0)
    whole = series.n == len(x)
    present = series.spaced(series.present.astype(np.float64), lags, 0.0) if correlation or not whole else x
    pairs: Any = series.n - lag if whole else np.rint(lagged_products(present, present, lags))
    divisor = np.where(pairs > 0, pairs + lag, np.nan)  # n, where nothing is missing
    covariances = lagged_products(x, x, lags) / divisor
    acf = (covariances / covariances[0]).clip(-1, 1)
    pacf = np.full(len(acf), np.nan)
    pacf[: MOST_PARTIAL_LAGS + 1] = partial_autocorrelations(acf[: MOST_PARTIAL_LAGS + 1])
    band = np.where(lag > 0, z / np.sqrt(divisor), np.nan)
    squares = np.where((lag > 0) & (pairs > 0), acf**2, 0.0)
    columns = {
        "lag": lag,
        "acf": acf,
        "pacf": pacf,
        **({"correlation": _pearson(x, present, pairs)} if correlation else {}),
        "band": band,
        "bartlett_band": band * np.sqrt(1 + 2 * (np.cumsum(squares) - squares)),
    }
    columns["ljung_box"], columns["p_value"] = ljung_box(acf, pairs, fitted or 0)
    notes = [Legend("time", series.time_span)] if fitted is None else []
    notes += [Legend("bands", level), Legend("ljung-box", fitted)]
    if (pairs != series.n - lag).any():
        notes.append(Legend("pairs"))
    if first := int(np.argmax(np.isnan(pacf))):
        notes.append(Legend("pacf limit", first - 1) if first > MOST_PARTIAL_LAGS else Legend("pacf undefined", first))
    title = f"Autocorrelation of {series.name}, from {counted(series.n, 'value')}"
    return Table(columns, title, (*notes, *series.source.notes(list(series.plan.kinds))))
