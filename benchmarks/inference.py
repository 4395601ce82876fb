"""ANOVA against statsmodels and car, and posterior draws against the normals that they are made from."""

from __future__ import annotations

from collections.abc import Iterator

import numpy as np
import pandas as pd

import betahat as bh
from benchmarks.harness import Result, compare, r_seconds


def run(quick: bool) -> Iterator[Result]:
    yield _anova(20_000 if quick else 200_000)
    yield _draws(100_000 if quick else 1_000_000)


def _anova(n: int) -> Result:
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
    return compare(work, lambda: bh.fit(formula, data).anova(), {"statsmodels": statsmodels, "car": car}, target=20)


def _draws(draws: int) -> Result:
    rng = np.random.default_rng(0)
    fit = bh.fit("y ~ .", {name: rng.normal(size=100) for name in ["y", *(f"x{j}" for j in range(9))]})
    peers = {"NumPy's normals": lambda: np.random.default_rng(0).standard_normal((draws, 10))}
    work = f"{draws:,} posterior draws of 10 coefficients"
    return compare(work, lambda: fit.posterior(draws, seed=0).coef, peers, target=0.5)
