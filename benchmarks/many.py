"""Many fits: by group, on windows and of several responses. Each line is the seed on which betahat does worst."""

from __future__ import annotations

import statistics
import subprocess
import sys
import time
from collections.abc import Iterator
from dataclasses import replace

import numpy as np
import polars as pl

import betahat as bh
from benchmarks.harness import Call, Result, compare

PREDICTORS = ["x1", "x2", "x3"]
FORMULA = "y ~ x1 + x2 + x3"
WORKS = {
    "small": ("50,000 groups of 20, to p-values", 10),
    "large": ("1,000 groups of 1,000, to p-values", 2.5),
    "shuffled": ("the same, rows in any order", None),
    "windows": ("1,000,000 windows of 250, to standard errors", 2),
    "responses": ("1,000 responses on 10,000 x 10, to p-values", 1),
}


def _rows(n: int, rng: np.random.Generator) -> pl.DataFrame:
    x = rng.normal(size=(3, n))
    return pl.DataFrame(dict(zip(PREDICTORS, x, strict=True)) | {"y": 1 + rng.normal(size=3) @ x + rng.normal(size=n)})


def _with_polars_ds(data: pl.DataFrame) -> object:
    import polars_ds as pds

    return data.group_by("g").agg(pds.lin_reg_report(*PREDICTORS, target="y", add_bias=True))


def _with_polars_statistics(data: pl.DataFrame) -> object:
    import polars_statistics as ps

    return data.group_by("g").agg(ps.ols_summary("y", *PREDICTORS))


def _rolling_with_polars_ds(data: pl.DataFrame) -> object:
    import polars_ds as pds

    return data.select(pds.rolling_lin_reg(*PREDICTORS, target="y", window_size=250, add_bias=True))


def contenders(work: str, seed: int) -> tuple[Call, dict[str, Call]]:
    rng = np.random.default_rng(seed)
    if work == "windows":
        data = _rows(1_000_249, rng)
        return lambda: bh.fit_many(FORMULA, data, window=250).se, {"polars-ds": lambda: _rolling_with_polars_ds(data)}
    if work == "responses":
        x = rng.normal(size=(10, 10_000))
        y = rng.normal(size=(1000, 10)) @ x + rng.normal(size=(1000, 10_000))
        xs, ys = ({f"{name}{i}": row for i, row in enumerate(rows)} for name, rows in (("x", x), ("y", y)))
        data, design = pl.DataFrame(xs | ys), np.column_stack([np.ones(10_000), x.T])
        formula = f"cbind({', '.join(ys)}) ~ {' + '.join(xs)}"
        return lambda: bh.fit_many(formula, data).p_values, {"NumPy lstsq": lambda: np.linalg.lstsq(design, y.T)}
    groups = np.arange(1_000_000) // (20 if work == "small" else 1000)
    data = _rows(1_000_000, rng).with_columns(g=rng.permutation(groups) if work == "shuffled" else groups)
    name, peer = ("polars-statistics", _with_polars_statistics) if work == "small" else ("polars-ds", _with_polars_ds)
    return lambda: bh.fit_many(FORMULA, data, by="g").p_values, {name: lambda: peer(data)}


def _first_call(work: str) -> float:
    """In a fresh process, once the imports are done."""
    command = [sys.executable, "-m", "benchmarks.many", work]
    return float(subprocess.run(command, capture_output=True, text=True, check=True).stdout)


def run(quick: bool) -> Iterator[Result]:
    for work, (name, target) in WORKS.items():
        seeds = range(1 if quick else 3)
        results = [compare(name, *contenders(work, seed), budget=0.3, target=target) for seed in seeds]
        worst = min(results, key=lambda result: result.ratio or 0)
        yield replace(worst, remark=f"the worst of {len(seeds)} seeds" * (not quick))
        first = statistics.median(_first_call(work) for _ in range(1 if quick else 2))
        yield replace(worst, work="  its first call in a process", seconds=first, target=None)


if __name__ == "__main__":
    ours, fit_many = contenders(sys.argv[1], 0)[0], bh.fit_many
    start = time.perf_counter()
    ours()
    print(time.perf_counter() - start)
