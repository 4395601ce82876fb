"""Whether the shocks to an autoregression die away."""

from __future__ import annotations

import numpy as np

from betahat.diagnostics.statistics import dickey_fuller_limit
from betahat.inference.distributions import ratio
from betahat.timeseries.notes import Instability, Stationarity
from betahat.timeseries.process import Process
from betahat.timeseries.roots import UNIT_TOLERANCE, are_stationary


def stationary_probability(process: Process, draws: int = 10_000, seed: int | None = 0) -> float:
    return float(are_stationary(process.draws(draws, seed).phi).mean())


def dickey_fuller(process: Process) -> tuple[float, float]:
    """The augmented t = (sum of phi - 1) / its standard error, and its 10% limit."""
    estimate = process.model.estimate
    weights = np.zeros((1, len(estimate.solution)))
    weights[0, list(process.lags.values())] = 1.0
    total = estimate.linear_combination(weights, without_aliased=True)
    t = ratio(total.values - 1, estimate.std_errors_of(total.whitened))
    return t.item(), dickey_fuller_limit(estimate.n, 2 if process.has_trend else int(estimate.centred))


def judge_stationarity(process: Process, seed: int | None = 0) -> Stationarity:
    """The posterior alone would call most random walks stationary, so a test must reject a unit root as well."""
    probability = stationary_probability(process, seed=seed)
    if not process.stationary:
        return Stationarity("no", process.largest_modulus, probability, None)
    t, limit = dickey_fuller(process)
    doubt = t > limit or probability < 0.95
    return Stationarity("in doubt" if doubt else "yes", process.largest_modulus, probability, t if t > limit else None)


def instability(process: Process) -> Instability | None:
    if process.stationary:
        return None
    return Instability(process.largest_modulus if process.largest_modulus > 1 + UNIT_TOLERANCE else 1.0)
