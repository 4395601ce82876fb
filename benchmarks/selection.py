"""Model search against R's lmSubsets, leaps and step.

Each time is for the whole job, from data in memory to the chosen model. The peers get a ready matrix where they take
one, and each of their runs checks that they reach the same residual sum of squares.
"""

from __future__ import annotations

from collections.abc import Iterator
from functools import partial

import numpy as np
from scipy.linalg import toeplitz

import betahat as bh
from benchmarks.harness import Result, compare, r_seconds

_MATRIX = "x <- as.matrix(d[-1]); y <- d$y"
_PATIENCE = 100.0


def run(quick: bool) -> Iterator[Result]:
    best = [(20, 0.8)] if quick else [(50, 0), (60, 0), (70, 0), (50, 0.5), (70, 0.5), (50, 0.8), (60, 0.8), (70, 0.8)]
    for predictors, neighbours in best:
        data = _data(1000, predictors, neighbours)
        ours = partial(bh.select, "y ~ .", data)
        peer = _r("lmSubsets", "deviance(lmSelect(x, y, penalty = 'AIC'))", ours().fit.sse, data)
        remark = "lmSelect was stopped unfinished, so the ratio is larger" if peer == _PATIENCE else ""
        yield compare(f"best by AIC, {_shape(data, neighbours)}", ours, {"lmSelect": peer}, target=3, remark=remark)

    for predictors, neighbours in [(20, 0.8)] if quick else [(40, 0), (50, 0), (40, 0.8), (50, 0.8)]:
        data = _data(1000, predictors, neighbours)
        ours = partial(bh.select, "y ~ .", data, each_size=True)
        found = ours()
        total = float((1 - found.sizes["r_squared"][1:]).sum() * found.fit.sst)
        peers = {"lmSubsets": _r("lmSubsets", "sum(lmSubsets(x, y)$submodel$RSS, na.rm = TRUE)", total, data)}
        if predictors <= 40 and not neighbours:
            search = f"regsubsets(x, y, nvmax = {predictors}, really.big = TRUE)"
            peers["leaps"] = _r("leaps", f"sum({search}$ress[-1])", total, data)
        yield compare(f"best of each size, {_shape(data, neighbours)}", ours, peers, target=2)

    data = _data(500, 20, 0) if quick else _data(5000, 100, 0)
    ours = partial(bh.select, "y ~ .", data, "forward")
    fit = ours().fit
    search = f"regsubsets(x, y, nvmax = {len(data) - 1}, method = 'forward')"
    stepping = "step(lm(y ~ 1, d), reformulate(colnames(x)), direction = 'forward', trace = 0)"
    peers = {
        "leaps": _r("leaps", f"{search}$ress[{len(fit.terms) + 1}]", fit.sse, data),
        "step": _r("stats", f"deviance({stepping})", fit.sse, data),
    }
    yield compare(f"forward, {_shape(data, 0)}", ours, peers, target=2)


def _data(rows: int, predictors: int, neighbours: float) -> dict[str, np.ndarray]:
    """Half of the coefficients are zero, and half so weak that on independent predictors t is about 2.5."""
    random = np.random.default_rng(predictors)
    x = random.multivariate_normal(
        np.zeros(predictors), toeplitz(neighbours ** np.arange(predictors)), rows, method="cholesky"
    )
    coefficients = random.permutation(np.arange(predictors) % 2) * 2.5 / rows**0.5
    y = x @ coefficients + random.standard_normal(rows)
    return {"y": y} | {f"x{j}": column.copy() for j, column in enumerate(x.T)}


def _shape(data: dict[str, np.ndarray], neighbours: float) -> str:
    return f"{len(data['y']):,} x {len(data) - 1}, {f'neighbours at {neighbours}' if neighbours else 'independent'}"


def _r(package: str, code: str, sse: float, data: dict[str, np.ndarray]) -> float | None:
    checked = f"stopifnot(abs({code} / {sse!r} - 1) < 1e-9)"
    return r_seconds(checked, {"d": data}, setup=_MATRIX, packages=[package], patience=_PATIENCE)
