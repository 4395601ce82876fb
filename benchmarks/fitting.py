"""From a formula and a frame in memory to p-values."""

from __future__ import annotations

import itertools
from collections.abc import Callable, Iterator
from typing import Any

import numpy as np
import polars as pl

import betahat as bh
from benchmarks.harness import Result, compare, extra_memory, r_seconds


def numeric(n: int, k: int, seed: int = 0) -> tuple[str, pl.DataFrame]:
    """Predictors with their own means and units, and coefficients that are standard normal in those units."""
    rng = np.random.default_rng(seed)
    x = rng.normal(size=(k, n))
    y = 1 + rng.normal(size=k) @ x + rng.normal(size=n)
    columns = {f"x{j}": (x[j] + rng.normal()) * 10 ** rng.uniform(-1, 2) for j in range(k)}
    return f"y ~ {' + '.join(columns)}", pl.DataFrame({"y": y, **columns})


def _polars_ds(frame: pl.DataFrame) -> Callable[[], Any]:
    names = frame.columns[1:]

    def call() -> Any:
        import polars_ds

        return frame.select(polars_ds.lin_reg_report(*names, target="y", add_bias=True))

    return call


def _statsmodels(formula: str, frame: pl.DataFrame) -> Callable[[], Any]:
    table = frame.to_pandas()

    def call() -> Any:
        import statsmodels.formula.api as smf

        return smf.ols(formula, table).fit().pvalues

    return call


def run(quick: bool) -> Iterator[Result]:
    scale = 20 if quick else 1
    for n, k in ((30, 2), (1070, 3)):
        yield from _small(n, k)
    for rows, k, target in ((1_000_000, 20, 2), (1_200_000, 16, 3), (100_000, 200, 3), (80_000, 240, 3)):
        n = rows // scale
        formula, frame = numeric(n, k)

        def ours(formula: str = formula, frame: pl.DataFrame = frame) -> Any:
            return bh.fit(formula, frame).p_values

        peers = {"polars-ds": _polars_ds(frame), "statsmodels": _statsmodels(formula, frame)}
        memory = {"memory": extra_memory(ours), "most_memory": 100_000_000} if k == 20 else {}
        yield compare(f"{n:,} x {k}", ours, peers, target=target, **memory)
    yield from _cancelling(1_000_000 // scale)
    yield from _factors(1_000_000 // scale)


def _small(n: int, k: int) -> Iterator[Result]:
    """A parsed formula and its plan are cached, which is most of the work of a small fit."""
    formula, frame = numeric(n, k)
    peers = {"polars-ds": _polars_ds(frame), "statsmodels": _statsmodels(formula, frame)}
    spellings = itertools.cycle([f"{' ' * (i % 40)}{formula}{' ' * (i // 40)}" for i in range(1600)])  # past any cache
    yield compare(f"{n:,} x {k}, a new formula", lambda: bh.fit(next(spellings), frame).p_values, peers)
    yield compare(f"{n:,} x {k}, the same formula again", lambda: bh.fit(formula, frame).p_values, peers)


def _cancelling(n: int) -> Iterator[Result]:
    """Sums of squares in float64 lose digits on all of these. On near twins they lose too many to be a peer."""
    formula, frame = numeric(n, 20)
    rng = np.random.default_rng(1)
    twins = frame.with_columns(x1=pl.col("x0") * (1 + 1e-6 * pl.Series(rng.normal(size=n))))
    yield _against_arrays(f"{n:,} x 20, two columns equal to six digits", formula, twins)
    x, coefficients, errors = rng.normal(5, 1, (20, n)), rng.normal(size=20), 0.01 * rng.normal(size=n)

    def framed() -> pl.DataFrame:
        return pl.DataFrame({"y": coefficients @ x + errors} | {f"x{j}": x[j].copy() for j in range(20)})

    work, frame = f"{n:,} x 20, means of 5, an R² of 0.99999", framed()
    yield compare(work, lambda: bh.fit(formula, frame).p_values, {"polars-ds": _polars_ds(frame)})
    x[1] = x[0] + 1e-6 * rng.normal(size=n)
    yield _against_arrays(f"{work}, x1 = x0 + 1e-6 noise", formula, framed())


def _against_arrays(work: str, formula: str, frame: pl.DataFrame) -> Result:
    y, x = frame["y"].to_numpy(), np.column_stack([np.ones(len(frame)), frame.drop("y").to_numpy()])

    def statsmodels() -> Any:
        import statsmodels.api as sm

        return sm.OLS(y, x).fit().pvalues

    return compare(work, lambda: bh.fit(formula, frame).p_values, {"statsmodels, on arrays": statsmodels}, target=4)


def _factors(n: int) -> Iterator[Result]:
    rng = np.random.default_rng(2)
    a, b, g, h = rng.normal(size=n), rng.normal(size=n), rng.integers(0, 50, n), rng.integers(0, 20, n)
    y = a * rng.normal(size=50)[g] + b + rng.normal(size=50)[g] + rng.normal(size=20)[h] + rng.normal(size=n)
    text = pl.DataFrame({"y": y, "a": a, "b": b, "g": g, "h": h}).with_columns(
        pl.format("g{}", "g").alias("g"), pl.format("h{}", "h").alias("h")
    )
    coded = text.cast({name: pl.Enum(text[name].unique().sort()) for name in "gh"})
    for frame, how, target in ((coded, "as categories", 2), (text, "as text", None)):
        setup = "" if target else "d$g <- as.character(d$g); d$h <- as.character(d$h)"
        fixest = r_seconds(
            'pvalue(feols(y ~ b | g[a] + h, d, vcov = "iid"))',
            {"d": text},
            setup=f"setFixest_nthreads(0); {setup}",
            packages=["fixest"],
            variable="BETAHAT_FIXEST_RSCRIPT",
        )
        work = f"y ~ a*g + b + h, {n:,} rows, 50 and 20 levels {how}"
        yield compare(work, lambda d=frame: bh.fit("y ~ a*g + b + h", d).p_values, {"fixest": fixest}, target=target)
