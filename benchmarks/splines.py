"""Two splines against mgcv's bam(discrete=TRUE) with as many columns, on data in memory."""

from __future__ import annotations

import subprocess
import sys
from collections.abc import Iterator
from functools import partial
from pathlib import Path
from typing import Any

import numpy as np

import betahat as bh
from benchmarks.harness import Result, compare, r_seconds

_FIRST_CALL = """
import time
from betahat import fit
from benchmarks.splines import _data, _p_values
data = _data({rows}, 0)
start = time.perf_counter()
_p_values(data, 9)
print(time.perf_counter() - start)
"""


def run(quick: bool) -> Iterator[Result]:
    rows = 10_000 if quick else 1_000_000
    for seed in range(1 if quick else 2):
        data = _data(rows, seed)
        for df in (5, 9):
            smooths = " + ".join(f"s({name}, bs = 'cr', k = {df + 1})" for name in "xz")
            code = f"bam(y ~ {smooths}, data = d, discrete = TRUE)"
            peers = {"mgcv": r_seconds(code, {"d": data}, packages=["mgcv"])}
            work = f"two splines of {df} columns, {rows:,} rows, seed {seed}"
            yield compare(work, partial(_p_values, data, df), peers, target=3)
    command = [sys.executable, "-c", _FIRST_CALL.format(rows=rows)]
    yield Result("the first call in a process", float(subprocess.check_output(command, cwd=Path(__file__).parents[1])))


def _data(rows: int, seed: int) -> dict[str, Any]:
    rng = np.random.default_rng(seed)
    x, z = rng.uniform(0, 10, rows), rng.normal(size=rows)
    return {"y": np.sin(x) + np.tanh(z) + rng.normal(size=rows), "x": x, "z": z}


def _p_values(data: dict[str, Any], df: int) -> object:
    return bh.fit(f"y ~ ns(x, {df}) + ns(z, {df})", data).p_values
