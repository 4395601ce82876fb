"""Ten folds against scikit-learn's ten refits, and against the one fit whose time they should at most treble."""

from __future__ import annotations

from collections.abc import Iterator
from functools import partial
from time import perf_counter

import numpy as np

import betahat as bh
from benchmarks.harness import Result, compare, extra_memory


def run(quick: bool) -> Iterator[Result]:
    rows = 20_000 if quick else 1_000_000
    for seed in range(1 if quick else 3):
        random = np.random.default_rng(seed)
        x = random.standard_normal((20, rows))
        y = 100 + random.standard_normal(20) @ x + random.standard_normal(rows)
        data, work = {"y": y} | {f"x{j}": column for j, column in enumerate(x)}, f"10 folds, {rows:,} x 20"
        fit, once = bh.fit("y ~ .", data), compare("", partial(bh.fit, "y ~ .", data), budget=0.5).seconds
        targets = {"most_seconds": 3 * once, "remark": f"one fit takes {once:.3g} s"}
        if not seed:
            start = perf_counter()
            fit.cross_validate()
            yield Result(f"{work}: first call", perf_counter() - start)
        peers = {} if seed else {"scikit-learn": partial(_refits, x.T, y)}
        yield compare(
            f"{work}: seed {seed}", fit.cross_validate, peers, memory=extra_memory(fit.cross_validate), **targets
        )
    yield compare(f"{work}: log(y), in its own unit too", bh.fit("log(y) ~ .", data).cross_validate)
    yield compare(f"{work}: of a forward search", bh.select("y ~ .", data, "forward").cross_validate)
    yield compare(f"score, {rows:,} x 20", partial(fit.score, data))


def _refits(x: np.ndarray, y: np.ndarray) -> object:
    from sklearn.linear_model import LinearRegression
    from sklearn.model_selection import cross_val_predict

    return cross_val_predict(LinearRegression(), x, y, cv=10)
