"""From a large file to p-values: against parsing alone, at ten times the rows, and on Dask workers."""

from __future__ import annotations

import sys
import tempfile
from collections.abc import Iterator
from contextlib import ExitStack
from functools import partial
from pathlib import Path

import numpy as np
import polars as pl

import betahat as bh
from benchmarks.harness import Process, Result, compare, side_by_side, whole_process

NUMBERS = [f"x{column}" for column in range(1, 10)]
FORMULA = f"y ~ {' + '.join(NUMBERS)}"
MOST_MEMORY = 500_000_000
SAME_MEMORY = 1.15  # allocators and the timing of threads move a peak by about this much


def run(quick: bool) -> Iterator[Result]:
    rows = 100_000 if quick else 5_000_000
    frame = simulated(rows)
    with tempfile.TemporaryDirectory() as name:
        folder = Path(name)
        numbers, factors = folder / "numbers.csv", folder / "factors.csv"
        frame.drop("g", "h").write_csv(numbers)
        frame.write_csv(factors)
        yield against_parsing(f"{rows:,} x 10 CSV", FORMULA, numbers, 1.25)
        yield against_parsing("the same with two text factors", f"{FORMULA} + g + h", factors, 1.5)
        for suffix in ("parquet", "csv"):
            yield ten_times(frame.drop("g", "h").lazy(), folder / f"repeated.{suffix}")
        yield from on_workers(numbers, rows)
        yield from on_workers(folder / "repeated.csv", 10 * rows)


def simulated(rows: int) -> pl.DataFrame:
    random = np.random.default_rng(0)
    columns = {name: random.normal(size=rows).round(5) for name in NUMBERS}
    response = (sum(columns.values()) / 3 + random.normal(size=rows)).round(5)
    factors = {
        name: pl.Series([f"{name}{level}" for level in range(levels)]).gather(random.integers(levels, size=rows))
        for name, levels in (("g", 50), ("h", 20))
    }
    return pl.DataFrame({"y": response, **columns, **factors})


def p_values(formula: str, path: Path, executor: object = None) -> object:
    return bh.fit(formula, path, executor=executor).p_values


def as_command(formula: str, path: Path, repeats: int) -> Process:
    return whole_process([sys.executable, "-m", "betahat", "fit", formula, path], repeats)


def against_parsing(work: str, formula: str, path: Path, within: float) -> Result:
    return compare(
        work,
        partial(p_values, formula, path),
        {"polars, parsing alone": partial(pl.read_csv, path)},
        target=1 / within,
        memory=as_command(formula, path, 1).memory,
        most_memory=MOST_MEMORY,
        remark=f"{path.stat().st_size / 1e6:,.0f} MB; the memory is the whole command's peak",
    )


def ten_times(rows: pl.LazyFrame, path: Path) -> Result:
    """Times are taken within this process, so that starting Python does not flatter the ratio."""
    seconds, peaks = [], []
    for copies in (1, 10):
        getattr(pl.concat([rows] * copies), f"sink_{path.suffix[1:]}")(path)
        seconds.append(compare("", partial(p_values, FORMULA, path)).seconds)
        peaks.append(as_command(FORMULA, path, 1).memory)
    return Result(
        f"ten times the rows, {path.suffix[1:]}",
        seconds[1],
        most_seconds=11 * seconds[0],
        memory=peaks[1],
        most_memory=int(SAME_MEMORY * peaks[0]),
        remark=f"{seconds[1] / seconds[0]:.1f} times the time, {peaks[1] / peaks[0]:.2f} times the memory",
    )


def on_workers(path: Path, rows: int) -> Iterator[Result]:
    try:
        from distributed import Client, LocalCluster
    except ImportError:
        return
    with ExitStack() as stack:
        calls = {}
        for workers in (1, 2):
            cluster = LocalCluster(
                n_workers=workers,
                threads_per_worker=1,
                host="127.0.0.1",
                dashboard_address="127.0.0.1:0",
                scheduler_kwargs={"dashboard": False},
                env={"POLARS_MAX_THREADS": "1"},
            )
            client = stack.enter_context(Client(stack.enter_context(cluster), set_as_default=False))
            calls[str(workers)] = partial(p_values, FORMULA, path, client)
        one, two = side_by_side(calls).values()
    assert two is not None
    yield Result(f"two single-threaded Dask workers, {rows:,} rows", two, {"one worker": one}, target=1.7)
