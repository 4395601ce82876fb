"""Regression with autoregressive errors, against R's arima. Each line is the seed on which betahat does worst."""

from __future__ import annotations

import statistics
import subprocess
import sys
import time
from collections.abc import Iterator
from dataclasses import replace
from functools import partial
from typing import Any

import numpy as np
from scipy.signal import lfilter

import betahat as bh
from benchmarks.harness import Result, compare, r_seconds

FORMULA = "y ~ x1 + x2 + x3 + x4 + x5"
ARIMA = 'arima(d$y, c(2, 0, 0), xreg = as.matrix(d[paste0("x", 1:5)]), method = "ML")'


def _rows(n: int, seed: int, missing: float) -> dict[str, Any]:
    rng = np.random.default_rng(seed)
    x = rng.normal(size=(5, n))
    y = 1 + rng.normal(size=5) @ x + lfilter([1.0], [1.0, -1.0, 0.3], rng.normal(size=n))
    y[rng.random(n) < missing] = np.nan
    return {f"x{j}": column for j, column in enumerate(x, 1)} | {"t": np.arange(n), "y": y}


def _ours(data: dict[str, Any]) -> object:
    return bh.fit(FORMULA, data, time="t", errors="AR(2)").se


def _first_call(n: int) -> float:
    """In a fresh process, once the imports are done."""
    command = [sys.executable, "-m", "benchmarks.errors", str(n)]
    return float(subprocess.run(command, capture_output=True, text=True, check=True).stdout)


def run(quick: bool) -> Iterator[Result]:
    n = 5000 if quick else 100_000
    for missing, target in ((0.0, 20), (0.01, None)):
        work = f"AR(2) errors, {n:,} x 5" + f", {missing:.0%} missing" * bool(missing)
        sets = [_rows(n, seed, missing) for seed in range(1 if quick or missing else 2)]
        results = [
            compare(work, partial(_ours, data), {"R arima": r_seconds(ARIMA, {"d": data})}, 0.5, target=target)
            for data in sets
        ]
        yield (worst := min(results, key=lambda result: result.ratio or 0))
        if not missing:
            first = statistics.median(_first_call(n) for _ in range(1 if quick else 3))
            yield replace(worst, work="  its first call in a process", seconds=first)


if __name__ == "__main__":
    rows, _ = _rows(int(sys.argv[1]), 0, 0.0), bh.fit
    start = time.perf_counter()
    _ours(rows)
    print(time.perf_counter() - start)
