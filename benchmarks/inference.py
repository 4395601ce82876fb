"""ANOVA against statsmodels and car, and posterior draws against the normals that they are made from."""

from __future__ import annotations

import sys
from collections.abc import Iterator
from typing import Any

import numpy as np
import pandas as pd

import betahat as bh
from benchmarks.harness import Result, compare, r_seconds


def run(quick: bool) -> Iterator[Result]:
    yield from _anova(20_000 if quick else 200_000)
    yield _draws(100_000 if quick else 1_000_000)


def _anova(n: int) -> Iterator[Result]:
    rng = np.random.default_rng(0)
    codes = {name: rng.choice(size, n, p=rng.dirichlet([8] * size)) for name, size in (("a", 3), ("b", 4), ("c", 5))}
    data = pd.DataFrame({name: pd.Categorical(np.char.add(name, own.astype(str))) for name, own in codes.items()})
    data["y"] = codes["a"] + 0.1 * codes["b"] * codes["c"] + rng.normal(size=n)
    formula = "y ~ a * b * c"

    def statsmodels() -> object:
        import statsmodels.api as sm

        return sm.stats.anova_lm(sm.OLS.from_formula(formula, data).fit(), typ=2)

    columns = {name: data[name].tolist() for name in data}
    car = r_seconds(f"Anova(lm({formula}, d), type = 2)", {"d": columns}, packages=["car"])
    work = f"fit and type 2 ANOVA, {n:,} rows, 3 x 4 x 5 cells"
    peers = {"statsmodels": statsmodels, "car": car}
    repeated = compare(f"{work}, repeated", lambda: bh.fit(formula, data).anova(), peers, target=20)
    caches = _caches()

    def afresh() -> object:
        for cache in caches:
            cache.cache_clear()
        return bh.fit(formula, data).anova()

    yield compare(f"{work}, first call with this formula", afresh, repeated.peers, target=20)
    yield repeated


def _caches() -> set[Any]:
    """The functions that remember a parsed formula, its plan and its layout."""
    packages = ("betahat.formula", "betahat.design", "betahat.estimation", "betahat.inference")
    modules = [module for name, module in sys.modules.items() if name.startswith(packages)]
    return {member for module in modules for member in vars(module).values() if hasattr(member, "cache_clear")}


def _draws(draws: int) -> Result:
    rng = np.random.default_rng(0)
    fit = bh.fit("y ~ .", {name: rng.normal(size=100) for name in ["y", *(f"x{j}" for j in range(9))]})
    peers = {"NumPy's normals": lambda: np.random.default_rng(0).standard_normal((draws, 10))}
    work = f"{draws:,} posterior draws of 10 coefficients"
    return compare(work, lambda: fit.posterior(draws, seed=0).coef, peers, target=0.5)
