"""The spectrum of a fitted autoregression, its peaks and its shares of the variance, with posterior intervals."""

from __future__ import annotations

import numbers
from typing import Any

import numpy as np

from betahat.arguments import finite_number
from betahat.arrays import Floats
from betahat.errors import BetahatError, ModelError
from betahat.estimation.autoregressive.process import characteristic_roots
from betahat.inference.distributions import checked_level, percent, ratio
from betahat.table import Table, number
from betahat.timeseries import spectrum
from betahat.timeseries.notes import Legend, StationaryDraws
from betahat.timeseries.process import Parameters, Process
from betahat.timeseries.roots import are_stationary, limits
from betahat.timeseries.stationarity import instability

SPECTRUM_DRAWS = 4000


def _require_stationary(process: Process) -> None:
    if not process.stationary:
        raise ModelError(f"Only a stationary series has a spectrum. {instability(process)}")


def _stationary_draws(process: Process, draws: Parameters) -> tuple[Floats, Floats, StationaryDraws]:
    """The coefficients and sigmas of the draws that have a spectrum."""
    _require_stationary(process)
    kept = are_stationary(draws.phi)
    return draws.phi[kept], draws.sigma[kept], StationaryDraws(int(kept.sum()), len(kept), process.has_predictors)


def _density_columns(process: Process, at: Floats) -> dict[str, Floats]:
    density = spectrum.density(process.phi[None], np.array([process.model.estimate.sigma]), at)[0]
    return {"frequency": at, "period": ratio(1, at), "density": density}


def spectrum_table(process: Process, frequencies: Any, level: float, draws: int, seed: int | None) -> Table:
    level, at = checked_level(level), np.linspace(0, 0.5, 501) if frequencies is None else _frequencies(frequencies)
    phi, sigma, note = _stationary_draws(process, process.draws(draws, seed))
    pieces = np.array_split(at, 1 + len(at) * len(phi) // (1 << 20))
    lower, upper = np.hstack([limits(spectrum.density(phi, sigma, piece), level) for piece in pieces])
    columns = _density_columns(process, at) | {"lower": lower, "upper": upper}
    columns["cumulative_share"] = spectrum.cumulative_share(process.roots, at)
    title = f"Spectrum of {process.name}, with {percent(level)} intervals"
    return Table(columns, title, (Legend("spectrum", process.unit), note))


def _frequencies(values: Any) -> Floats:
    listed = np.ravel(np.array(values, object)).tolist()
    if not listed or not all(isinstance(value, numbers.Real) and 0 <= float(value) <= 0.5 for value in listed):
        raise BetahatError(
            f"Frequencies are in cycles a step, from 0 to 0.5, such as 1/12 for a period of 12; not {values!r:.60}."
        )
    return np.array(listed, np.float64)


def peak_table(process: Process) -> Table:
    _require_stationary(process)
    at, low, high = spectrum.peaks_and_troughs(process.phi)
    shares = spectrum.cumulative_share(process.roots, high) - spectrum.cumulative_share(process.roots, low)
    columns = _density_columns(process, at) | {"low": low, "high": high, "share": shares}
    table = Table(columns, "Peaks of the spectrum", [Legend("peaks" if len(at) else "flat spectrum")])
    return table.take(np.argsort(-shares, kind="stable"))


def share_table(process: Process, low: Any, high: Any, level: float, draws: int | None, seed: int | None) -> Table:
    level = checked_level(level)
    ends = np.sort(_frequencies([finite_number(low, "low"), finite_number(high, "high")]))
    phi, _, note = _stationary_draws(process, process.draws(draws, seed))
    shares = [np.diff(spectrum.cumulative_share(roots, ends)) for roots in (process.roots, *characteristic_roots(phi))]
    lower, upper = limits(np.array(shares)[1:], level)
    columns = {"low": ends[:1], "high": ends[1:], "share": shares[0], "lower": lower, "upper": upper}
    periods = " to ".join(number(1 / end) if end else "∞" for end in ends[::-1].tolist())
    title = f"Share of the variance of {process.name} at periods from {periods}, with its {percent(level)} interval"
    return Table(columns, title, [note])
