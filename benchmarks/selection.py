"""Model search against R's lmSubsets and leaps.

Each time is for the whole job, from data in memory to the chosen model. The peers get a ready matrix where they take
one, and each of their runs checks that they reach the same residual sum of squares. How long an exact search takes
depends much on the data, so each shape is drawn with five seeds.
"""

from __future__ import annotations

import os
import statistics
import subprocess
import sys
import tempfile
import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from functools import partial
from pathlib import Path
from typing import Any

import numpy as np
from scipy.linalg import toeplitz

import betahat as bh
from benchmarks.harness import Result, compare, extra_memory, r_seconds

Peers = dict[str, float | None]

_PATIENCE = 6.0  # seconds, after which a peer is stopped
_R_STARTS = 2.0
_FIRST_CALL = """
import time, betahat as bh
from benchmarks.selection import _data
data, select = _data(1000, {predictors}, 0.5, 0), bh.select
start = time.perf_counter()
select("y ~ .", data, "{method}")
print(time.perf_counter() - start)
"""


def run(quick: bool) -> Iterator[Result]:
    seeds = range(1 if quick else 5)
    for shape in [(20, 0.8)] if quick else [(50, 0), (70, 0), (50, 0.8), (60, 0.8)]:
        yield from _over_seeds("best by AIC", (1000, *shape), seeds, {}, _best, target=3)
    for shape in [(20, 0.8)] if quick else [(40, 0), (40, 0.8)]:
        yield from _over_seeds("best of each size", (1000, *shape), seeds, {"each_size": True}, _each_size, target=2)
    size = (500, 20, 0) if quick else (5000, 100, 0)
    yield from _over_seeds("forward", size, seeds, {"method": "forward"}, _forward, target=2)

    for method in ("forward", "best"):
        predictors = 10 if quick else 50
        work, code = f"{method}, 1,000 x {predictors}", _FIRST_CALL.format(predictors=predictors, method=method)
        with tempfile.TemporaryDirectory() as cache:
            fresh = partial(subprocess.check_output, [sys.executable, "-c", code], cwd=Path(__file__).parents[1])
            for call in ["first call after installing"] * (method == "best") + ["first call in a process"]:
                yield Result(f"{work}: {call}", float(fresh(env=os.environ | {"NUMBA_CACHE_DIR": cache})))
        yield compare(
            f"{work}: repeated", partial(bh.select, "y ~ .", _data(1000, predictors, 0.5, 0), method), budget=0.5
        )

    for predictors in (300,) if quick else (300, 3000):
        ours = partial(bh.select, "y ~ .", _data(100, predictors, 0, 0), "forward")
        yield compare(
            f"forward, 100 x {predictors:,}", ours, budget=0.5, memory=extra_memory(ours), most_memory=600_000_000
        )

    terms = 30 if quick else 500
    importance = bh.fit("y ~ .", _data(5000, terms, 0.5, 0)).importance
    yield compare(f"importance of {terms} terms", importance, budget=0.5)
    with _busy_processes(2):
        crowded = compare(f"importance of {terms} terms, beside two busy processes", importance, most_seconds=2)
    yield crowded


@contextmanager
def _busy_processes(count: int) -> Iterator[None]:
    processes = [subprocess.Popen([sys.executable, "-c", "while True: pass"]) for _ in range(count)]
    try:
        yield
    finally:
        for process in processes:
            process.kill()
            process.wait()


def _over_seeds(
    search: str,
    shape: tuple[int, int, float],
    seeds: range,
    options: dict[str, Any],
    peers: Callable[[bh.Selection, Any], Peers],
    target: float,
) -> Iterator[Result]:
    """The median over the seeds, and the seed on which betahat's lead is least."""
    runs = []
    for seed in seeds:
        data = _data(*shape, seed)
        ours, start = partial(bh.select, "y ~ .", data, **options), time.perf_counter()
        found = ours()
        seconds = time.perf_counter() - start
        if seconds < 0.5 or seed == 0:  # the first may have loaded the kernel
            seconds = compare("", ours, budget=0.2).seconds
        runs.append(Result("", seconds, peers(found, data)))
    rows, predictors, neighbours = shape
    work = f"{search}, {rows:,} x {predictors}, {f'neighbours at {neighbours}' if neighbours else 'independent'}"
    worst = min(runs, key=lambda one: (one.ratio or 0, -one.seconds))
    typical = {
        name: seconds and statistics.median(one.peers[name] or 0 for one in runs)
        for name, seconds in worst.peers.items()
    }
    for label, seconds, theirs in (
        (f"median of {len(runs)} seeds", statistics.median(one.seconds for one in runs), typical),
        ("worst seed", worst.seconds, worst.peers),
    ):
        stopped = _PATIENCE in theirs.values()
        remarks = [f"betahat's slowest seed took {max(one.seconds for one in runs):.3g} s"] * (theirs is typical)
        remarks += ["the peer was stopped unfinished, so the ratio is larger"] * stopped
        undecided = stopped and target * seconds > _PATIENCE
        yield Result(f"{work}: {label}", seconds, theirs, None if undecided else target, remark="; ".join(remarks))


def _best(found: bh.Selection, data: Any) -> Peers:
    return {"lmSelect": _r("lmSubsets", "deviance(lmSelect(x, y, penalty = 'AIC'))", found.fit.sse, data)}


def _each_size(found: bh.Selection, data: Any) -> Peers:
    total = float((1 - found.sizes["r_squared"][1:]).sum() * found.fit.sst)
    return {"lmSubsets": _r("lmSubsets", "sum(lmSubsets(x, y)$submodel$RSS, na.rm = TRUE)", total, data)}


def _forward(found: bh.Selection, data: Any) -> Peers:
    search = f"regsubsets(x, y, nvmax = {len(data) - 1}, method = 'forward')"
    return {"leaps": _r("leaps", f"{search}$ress[{len(found.terms) + 1}]", found.fit.sse, data)}


def _data(rows: int, predictors: int, neighbours: float, seed: int) -> dict[str, np.ndarray]:
    """Half of the coefficients are zero, and half so weak that on independent predictors t is about 2.5."""
    random = np.random.default_rng([predictors, seed])
    x = random.standard_normal((rows, predictors))
    if neighbours:
        x = x @ np.linalg.cholesky(toeplitz(neighbours ** np.arange(predictors))).T
    coefficients = random.permutation(np.arange(predictors) % 2) * 2.5 / rows**0.5
    y = x @ coefficients + random.standard_normal(rows)
    return {"y": y} | {f"x{j}": column.copy() for j, column in enumerate(x.T)}


def _r(package: str, code: str, sse: float, data: dict[str, np.ndarray]) -> float | None:
    checked = f"stopifnot(abs({code} / {sse!r} - 1) < 1e-9)"
    once = f"took <- system.time({checked})[[3]]; if (took > 0.1) {{ cat(took); quit() }}"  # only quick ones repeat
    setup = f"x <- as.matrix(d[-1]); y <- d$y; {once}"
    seconds = r_seconds(checked, {"d": data}, setup=setup, packages=[package], patience=_PATIENCE + _R_STARTS)
    return seconds and min(seconds, _PATIENCE)
