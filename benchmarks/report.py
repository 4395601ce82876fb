"""The whole `betahat report` command, from the start of its process to the finished file."""

from __future__ import annotations

import sys
import tempfile
from collections.abc import Iterator
from pathlib import Path

import numpy as np
import polars as pl

from benchmarks.harness import Result, whole_process

_MOST_BYTES = 3_000_000


def run(quick: bool) -> Iterator[Result]:
    with tempfile.TemporaryDirectory() as name:
        folder, rows = Path(name), 30_000 if quick else 1_000_000
        _faulty_data(rows).write_csv(folder / "large.csv", float_precision=5)
        _panel(rows).write_csv(folder / "panel.csv", float_precision=5)
        absorbing = "y ~ x0 + x1 + x2 + x3 + x4 | worker + year"
        for work, formula, data, seconds in (
            ("the houses report", "log(price) ~ age * type + log(area)", "example:houses", 5),
            (f"a report on {rows:,} x 16, from CSV", "y ~ .", folder / "large.csv", 20),
            (f"a report on {rows:,} rows, absorbing {rows // 10:,} levels", absorbing, folder / "panel.csv", 20),
        ):
            page = folder / "report.html"
            process = whole_process(
                [sys.executable, "-m", "betahat", "report", formula, data, "-o", page], 1 if quick else 3
            )
            size = page.stat().st_size
            remark = f"{size / 1e6:.2f} MB of HTML, {'within' if size <= _MOST_BYTES else 'OVER'} the 3 MB allowed"
            yield Result(work, process.seconds, most_seconds=seconds, memory=process.memory, remark=remark)


def _panel(rows: int) -> pl.DataFrame:
    random, (worker, year) = np.random.default_rng(0), np.divmod(np.arange(rows), 10)
    x = random.normal(size=(5, rows))
    y = x.sum(axis=0) + random.normal(size=rows // 10)[worker] + 0.1 * year + random.normal(size=rows)
    return pl.DataFrame({"y": y, "worker": worker, "year": year} | {f"x{j}": column for j, column in enumerate(x)})


def _faulty_data(rows: int) -> pl.DataFrame:
    """Curved, unequal in variance and heavy in its tails, so that the checks have work to do."""
    random = np.random.default_rng(0)
    x, group = random.normal(size=(15, rows)), random.integers(0, 8, rows)
    y = x.sum(axis=0) / 2 + 0.3 * x[0] ** 2 + 0.2 * group + random.standard_t(8, rows) * np.exp(0.3 * x[1])
    return pl.DataFrame(
        {"y": y, "group": pl.Series(list("abcdefgh")).gather(group)} | {f"x{j}": column for j, column in enumerate(x)}
    )
