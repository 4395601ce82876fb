"""Influence, robust covariance and the checks, on a model that is already fitted."""

from __future__ import annotations

from collections.abc import Iterator

import numpy as np

import betahat as bh
from benchmarks.harness import Result, compare, extra_memory, r_seconds


def run(quick: bool) -> Iterator[Result]:
    n, k = (20_000 if quick else 1_000_000), 16
    rng = np.random.default_rng(0)
    data = {f"x{j}": rng.normal(size=n) for j in range(k)}
    data["y"] = sum(data.values()) + rng.normal(size=n)
    fit, size, fitted = bh.fit("y ~ .", data), f"{n:,} x {k}", "fit <- lm(y ~ ., d)"

    code = "infl <- lm.influence(fit, do.coef = FALSE); rstudent(fit, infl); cooks.distance(fit, infl)"
    yield compare(f"rows(), {size}", fit.rows, {"R": r_seconds(code, {"d": data}, setup=fitted)}, target=2)

    sandwich = r_seconds('vcovHC(lm(y ~ ., d), "HC3")', {"d": data}, packages=["sandwich"])
    yield compare(f"fit with HC3, {size}", lambda: bh.fit("y ~ .", data, cov="HC3"), {"R sandwich": sandwich})

    yield compare(f"diagnose(), {size}", fit.diagnose, memory=extra_memory(fit.diagnose), most_seconds=1)

    curved = bh.fit("y ~ .", data | {"y": data["y"] + data["x0"] ** 2 + data["x1"] * data["x2"]})
    yield compare(f"diagnose() with two faults, {size}", curved.diagnose, most_seconds=1)
