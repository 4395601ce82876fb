"""Newey and West's covariance, which is consistent under heteroskedasticity and autocorrelation (HAC)."""

from __future__ import annotations

import itertools

import numpy as np

from betahat.errors import ModelError
from betahat.estimation.covariance.sandwich import meat_root
from betahat.estimation.estimate import Robust
from betahat.estimation.hat import in_time_order
from betahat.estimation.model import Model
from betahat.spelling import option


def default_lag(n: int) -> int:
    """Newey and West's rule of thumb, 4 (n/100)^(2/9) rounded down."""
    return min(int(4 * (n / 100) ** (2 / 9)), n - 1)


def lag_of(name: str, n: int) -> int | None:
    """The lag of the covariance of this name, "HAC" or "HAC(4)", on n rows; None for any other kind."""
    return default_lag(n) if name == "HAC" else int(name[4:-1]) if name.startswith("HAC(") else None


def newey_west(model: Model, chosen: int | None) -> Robust:
    """Bartlett's weights 1 - j/(L + 1) count the windows of L + 1 rows that hold two rows j apart.

    So the meat is Σ s s'/(L + 1) over every window's summed scores s, at a cost that does not grow with L.
    """
    estimate = model.estimate
    lag = default_lag(estimate.n) if chosen is None else chosen
    if lag >= estimate.n:
        asked = option("cov", f"HAC({lag})")
        raise ModelError(f"The lag in {asked} must be less than the number of rows, {estimate.n:,}.")
    meat, earlier = np.zeros((estimate.rank, estimate.rank)), np.zeros((lag + 1, estimate.rank))
    scores = (z * e[:, None] for z, e in in_time_order(model))
    for block in itertools.chain(scores, [earlier[1:]]):
        rows = np.vstack([earlier, block])
        running = rows.cumsum(axis=0)
        windows = running[lag + 1 :] - running[: len(block)]
        meat += windows.T @ windows
        earlier = rows[len(block) :]
    return Robust("HAC" if chosen is None else f"HAC({lag})", meat_root(meat / (lag + 1)), estimate.df_resid)
