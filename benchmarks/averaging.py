"""Model averaging against R's BMS, which enumerates too.

Our time is from data in memory to the table of coefficients with their intervals. Strong terms let whole branches be
skipped, so the response of pure noise is the hard case.
"""

from __future__ import annotations

import subprocess
import sys
from collections.abc import Iterator
from functools import partial
from pathlib import Path
from typing import Any

import numpy as np

import betahat as bh
from benchmarks.harness import Result, compare, extra_memory, r_seconds

_FIRST_CALL = """
import time, betahat as bh
from benchmarks.averaging import _data
data, average = _data({terms}, 0, 0), bh.average
start = time.perf_counter()
average("y ~ .", data).table
print(time.perf_counter() - start)
"""


def run(quick: bool) -> Iterator[Result]:
    terms, target = (10, None) if quick else (18, 50)
    code = 'bms(d, mcmc = "enumerate", user.int = FALSE)'
    for seed, slope in enumerate([0.0] if quick else [0.0, 0.1, 0.5]):
        data = _data(terms, slope, seed)
        peers = {"BMS": r_seconds(code, {"d": data}, packages=["BMS"])}
        yield compare(f"{terms} terms, slopes of {slope:g}", partial(_table, data), peers, target=target)
        if not seed:
            fresh = [sys.executable, "-c", _FIRST_CALL.format(terms=terms)]
            seconds = float(subprocess.check_output(fresh, cwd=Path(__file__).parents[1]))
            yield Result(f"{terms} terms, slopes of 0: first call in a process", seconds, peers, target)
    if quick:
        return
    for slope in (0.0, 0.1):
        ours = partial(_table, _data(25, slope, 0))
        yield compare(f"25 terms, slopes of {slope:g}", ours, most_seconds=10, memory=extra_memory(ours))
    yield compare("50 terms, sampled", partial(_table, _data(50, 0.1, 0)))
    data = _data(18, 0.1, 0)
    yield compare("18 terms: 1,000 predictions", partial(bh.average("y ~ .", data).predict, data))


def _table(data: dict[str, Any]) -> bh.Table:
    return bh.average("y ~ .", data).table


def _data(terms: int, slope: float, seed: int) -> dict[str, Any]:
    """1,000 rows, in which every third predictor has the slope. BMS wants the response first."""
    random = np.random.default_rng(seed)
    x = random.normal(size=(terms, 1000)) + random.normal(size=1000)
    return {"y": slope * x[::3].sum(axis=0) + random.normal(size=1000)} | {f"x{j}": x[j] for j in range(terms)}
