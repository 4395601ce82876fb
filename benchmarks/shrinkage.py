"""The lasso with 10 folds, against R's cv.glmnet and scikit-learn's LassoCV. The peers get a ready matrix."""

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
from benchmarks.shrinkage import _data
data, shrink = _data({rows}, {predictors}, 0), bh.shrink
start = time.perf_counter()
shrink("y ~ .", data)
print(time.perf_counter() - start)
"""


def run(quick: bool) -> Iterator[Result]:
    shapes = [(200, 10, 2)] if quick else [(100_000, 100, 5), (1000, 50, 2), (300, 3000, 1)]
    for rows, predictors, target in shapes:
        work = f"lasso, {rows:,} x {predictors:,}"
        for seed in range(1 if quick else 3):
            data = _data(rows, predictors, seed)
            ours = partial(bh.shrink, "y ~ .", data)
            if rows > 10_000:
                x = np.column_stack([data[f"x{j}"] for j in range(predictors)])
                peers: dict[str, Any] = {"LassoCV": partial(_lasso_cv, x, data["y"])}
            else:
                setup = 'x <- as.matrix(d[names(d) != "y"])'
                peers = {"cv.glmnet": r_seconds("cv.glmnet(x, d$y)", {"d": data}, setup=setup, packages=["glmnet"])}
            memory = {"memory": extra_memory(ours), "most_memory": 500_000_000} if predictors > rows else {}
            yield compare(f"{work}, seed {seed}", ours, peers, target=target, **memory)
        code = _FIRST_CALL.format(rows=rows, predictors=predictors)
        first = subprocess.check_output([sys.executable, "-c", code], cwd=Path(__file__).parents[1])
        yield Result(f"{work}: first call in a process", float(first))
        yield compare(f"ridge, {rows:,} x {predictors:,}", partial(bh.shrink, "y ~ .", data, "ridge"))
    houses = bh.example("houses")
    yield compare("lasso with factors, the houses", partial(bh.shrink, "log(price) ~ .", houses), budget=0.5)


def _data(rows: int, predictors: int, seed: int) -> dict[str, Any]:
    """Ten predictors matter. Any two have a correlation of 0, 0.2 or 0.5, by the seed."""
    rng = np.random.default_rng(seed)
    x = rng.normal(size=(predictors, rows)) + seed % 3 / 2 * rng.normal(size=rows)
    y = rng.choice([-1, 1], 10) @ x[:10] + 2 * rng.normal(size=rows)
    return {f"x{j}": column for j, column in enumerate(x)} | {"y": y}


def _lasso_cv(x: Any, y: Any) -> object:
    from sklearn.linear_model import LassoCV

    return LassoCV(cv=10).fit(x, y)
