"""Autocorrelation, and the choice of an autoregression's order, against statsmodels."""

from __future__ import annotations

from collections.abc import Iterator
from functools import partial
from typing import Any

import numpy as np
from scipy.signal import lfilter

import betahat as bh
from benchmarks.harness import Result, compare, extra_memory

_ORDERS = 30


def _series(n: int, *phi: float) -> Any:
    return 50 + lfilter([1.0], [1.0, *np.negative(phi)], np.random.default_rng(0).normal(size=n))


def _their_order(y: Any) -> object:
    from statsmodels.tsa.ar_model import ar_select_order

    return ar_select_order(y, _ORDERS, ic="aic")


def _their_acf(y: Any, lags: int, missing: str = "none") -> object:
    from statsmodels.tsa.stattools import acf

    return acf(y, nlags=lags, fft=True, missing=missing)


def run(quick: bool) -> Iterator[Result]:
    n = 10_000 if quick else 200_000
    for kind, phi in (("a damped cycle", (1.4, -0.7)), ("nearly a random walk", (0.999,))):
        y = _series(n, *phi)
        ours = partial(bh.ar, "y", {"y": y}, max_order=_ORDERS)
        yield compare(
            f"choose among {_ORDERS} orders and refit, {n:,} points of {kind}",
            ours,
            {"statsmodels": partial(_their_order, y)},
            target=100,
            memory=extra_memory(ours),
            most_memory=8 * n * _ORDERS // 2,
            remark=f"the matrix of lags would take {8 * n * _ORDERS / 1e6:.0f} MB",
        )
    y = _series(100_000 if quick else 10_000_000, 1.4, -0.7)
    for lags in (40, 5000):
        ours, theirs = partial(bh.acf, "y", {"y": y}, lags), partial(_their_acf, y, lags)
        yield compare(f"acf, {lags:,} lags of {len(y):,} points", ours, {"statsmodels": theirs}, target=2)
    y[::97] = np.nan
    ours, theirs = partial(bh.acf, "y", {"y": y}, 40), partial(_their_acf, y, 40, "conservative")
    yield compare(f"acf, 40 lags of {len(y):,} points, 1% missing", ours, {"statsmodels": theirs}, target=2)
