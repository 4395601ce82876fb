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
        for work, formula, data, seconds in (
            ("the houses report", "log(price) ~ age * type + log(area)", "example:houses", 5),
            (f"a report on {rows:,} x 16, from CSV", "y ~ .", folder / "large.csv", 20),
        ):
            page = folder / "report.html"
            process = whole_process(
                [sys.executable, "-m", "betahat", "report", formula, data, "-o", page], 1 if quick else 3
            )
            size = page.stat().st_size
            remark = f"{size / 1e6:.2f} MB of HTML, {'within' if size <= _MOST_BYTES else 'OVER'} the 3 MB allowed"
            yield Result(work, process.seconds, most_seconds=seconds, memory=process.memory, remark=remark)


def _faulty_data(rows: int) -> pl.DataFrame:
    """Curved, unequal in variance and heavy in its tails, so that the checks have work to do."""
    random = np.random.default_rng(0)
    x, group = random.normal(size=(15, rows)), random.integers(0, 8, rows)
    y = x.sum(axis=0) / 2 + 0.3 * x[0] ** 2 + 0.2 * group + random.standard_t(8, rows) * np.exp(0.3 * x[1])
    return pl.DataFrame(
        {"y": y, "group": pl.Series(list("abcdefgh")).gather(group)} | {f"x{j}": own for j, own in enumerate(x)}
    )
