"""Absorbed factors, from a frame to p-values, beside fixest and pyfixest."""

from __future__ import annotations

import os
import subprocess
import sys
import tempfile
from collections.abc import Iterator
from pathlib import Path

import numpy as np
import polars as pl

import betahat as bh
from benchmarks.harness import Result, compare, extra_memory, r_seconds, whole_process

X = "x0 + x1 + x2 + x3 + x4"
ALL = "worker + firm + year"

_PYFIXEST = """
import sys, timeit, pandas, pyfixest
data = pandas.read_parquet(sys.argv[1])
def fit(): return pyfixest.feols(sys.argv[2], data, vcov="iid", demeaner=pyfixest.LsmrDemeaner()).pvalue()
print(sorted(timeit.repeat(fit, number=1, repeat=4)[1:])[1])
"""


def panel(n: int, firms: int, mixing: str, seed: int = 0) -> pl.DataFrame:
    """Workers over 10 years. Firms are drawn at "random", follow in a "ring", or have "few" movers between them."""
    rng = np.random.default_rng(seed)
    workers = n // 10
    worker, year = np.divmod(np.arange(n), 10)
    if mixing == "few":  # 4% move in a year, nine in ten of them to a near firm
        near = rng.random((workers, 10)) < 0.9
        steps = np.where(near, rng.integers(-5, 6, near.shape), rng.integers(0, firms, near.shape))
        steps *= rng.random(near.shape) < 0.04
        firm = ((rng.integers(0, firms, (workers, 1)) + steps.cumsum(axis=1)) % firms).ravel()
    else:
        firm = rng.integers(0, firms, n) if mixing == "random" else np.arange(n) % firms
    effects = rng.normal(size=workers)[worker] + rng.normal(size=firms)[firm] + rng.normal(size=10)[year]
    x = rng.normal(size=(5, n)) + 0.3 * effects
    y = rng.normal(size=5) @ x + effects + rng.normal(size=n)
    return pl.DataFrame(
        {"y": y, **{f"x{j}": x[j] for j in range(5)}, "worker": worker, "firm": firm, "year": year + 2010}
    )


def _fixest(formula: str, frame: pl.DataFrame, vcov: str = '"iid"', setup: str = "") -> float | None:
    code, variable = f"pvalue(feols({formula}, d, vcov = {vcov}))", "BETAHAT_FIXEST_RSCRIPT"
    return r_seconds(
        code, {"d": frame}, setup=f"setFixest_nthreads(0); {setup}", packages=["fixest"], variable=variable
    )


def _pyfixest(formula: str, frame: pl.DataFrame) -> float | None:
    """In the Python that BETAHAT_PYFIXEST_PYTHON names, since it pins libraries of its own."""
    with tempfile.TemporaryDirectory() as folder:
        frame.write_parquet(path := Path(folder, "d.parquet"))
        python = os.environ.get("BETAHAT_PYFIXEST_PYTHON", sys.executable)
        finished = subprocess.run([python, "-c", _PYFIXEST, path, formula], capture_output=True, text=True)
    return None if finished.returncode else float(finished.stdout.split()[-1])


def _line(work: str, factors: str, frame: pl.DataFrame, target: float | None = None, hard: bool = False) -> Result:
    formula = f"y ~ {X} | {factors}"
    setup = "d$worker <- as.character(d$worker)" if frame["worker"].dtype == pl.String else ""
    peers = {"fixest": _fixest(formula, frame, setup=setup)}
    if hard:
        peers["pyfixest's LSMR"] = _pyfixest(formula, frame)
    return compare(work, lambda: bh.fit(formula, frame).p_values, peers, target=target)


def run(quick: bool) -> Iterator[Result]:
    n, firms = (50_000, 217) if quick else (1_000_000, 4347)
    mixed = panel(n, firms, "random", seed=1)
    yield _line(f"{n:,} rows, {n // 10:,} workers", "worker", mixed, 4)
    yield _line("workers and 10 years", "worker + year", mixed, 2.5)
    yield _line(f"workers, {firms:,} firms and years, well mixed", ALL, mixed, 2)
    yield _line("the same, in a ring", ALL, panel(n, firms, "ring", seed=2), 6, hard=True)
    yield _line("the same, with few movers", ALL, panel(n, firms, "few", seed=3), 4, hard=True)
    yield _line("well mixed, rows shuffled", ALL, mixed.sample(fraction=1, shuffle=True, seed=0))
    yield _line(f"well mixed, {n // 10:,} firms", ALL, panel(n, n // 10, "random", seed=4))
    yield _line("workers and years, text IDs", "worker + year", mixed.with_columns(worker=pl.format("w{}", "worker")))
    formula = f"y ~ {X} | worker + year"
    peers = {"fixest": _fixest(formula, mixed, "~worker")}
    yield compare("workers and years, clustered", lambda: bh.fit(formula, mixed, cluster="worker").p_values, peers)
    with tempfile.TemporaryDirectory() as folder:
        mixed.write_parquet(path := Path(folder, "d.parquet"))
        process = whole_process([sys.executable, "-m", "betahat", "fit", f"y ~ {X} | {ALL}", path])
    yield Result("the whole command on Parquet, well mixed", process.seconds, memory=process.memory)
    larger = panel(10 * n, firms, "random", seed=5)

    def ten_times() -> object:
        return bh.fit(f"y ~ {X} | {ALL}", larger).p_values

    yield compare(f"{10 * n:,} rows, well mixed", ten_times, memory=extra_memory(ten_times))
