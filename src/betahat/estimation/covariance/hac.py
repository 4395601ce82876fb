"""Newey and West's covariance, which is consistent under heteroskedasticity and autocorrelation (HAC)."""

from __future__ import annotations

import itertools
from functools import partial

import numpy as np

from betahat.errors import DataError, ModelError
from betahat.estimation.covariance import default_lag
from betahat.estimation.covariance.keyed import KeyedSums
from betahat.estimation.covariance.sandwich import Robust, meat_root
from betahat.estimation.hat import in_time_order
from betahat.estimation.model import FittedBlock, Model
from betahat.spelling import option


def newey_west(model: Model, chosen: int | None) -> Robust:
    """Bartlett's weights 1 - j/(L + 1) count the windows of L + 1 rows that hold two rows j apart.

    So the meat is Σ s s'/(L + 1) over every window's summed scores s, at a cost that does not grow with L.
    """
    estimate, unit = model.estimate, model.estimate.design.plan.unit
    length = _longest_unit(model, unit) if unit else estimate.n
    lag = default_lag(length) if chosen is None else chosen
    if lag >= length:
        asked, what = option("cov", f"HAC({lag})"), "periods in the longest unit" if unit else "rows"
        raise ModelError(f"The lag in {asked} must be less than the number of {what}, {length:,}.")
    meat, earlier = np.zeros((estimate.rank, estimate.rank)), np.zeros((lag + 1, estimate.rank))
    scores = (z * e[:, None] for z, e in in_time_order(model, lag))
    for block in itertools.chain(scores, [earlier[1:]]):
        rows = np.vstack([earlier, block])
        running = rows.cumsum(axis=0)
        windows = running[lag + 1 :] - running[: len(block)]
        meat += windows.T @ windows
        earlier = rows[len(block) :]
    name = "HAC" if chosen is None and not unit else f"HAC({lag})"
    return Robust(name, meat_root(meat / (lag + 1)), estimate.df_resid)


def _longest_unit(model: Model, unit: str) -> int:
    """The most rows that any unit has. Each must have a time of its own."""
    time = model.estimate.design.plan.time
    names = [unit, time] if time else [unit]
    keys, counts = model.sum_blocks(partial(_counts, names)).total()
    if time and counts.max() > 1:
        raise DataError(
            f"A unit of {unit!r} has {counts.max():,.0f} rows at one time of {time!r}, so its rows have no order. "
            f"Name the column of smaller units, or use {option('cluster', unit)} in place of {option('cov', 'HAC')}."
        )
    return int(KeyedSums.of(keys[:1], counts).total()[1].max())


def _counts(names: list[str], fitted: FittedBlock) -> KeyedSums:
    return KeyedSums.of([fitted.block.column(name) for name in names], np.ones((len(fitted.block), 1)))
