"""Absorbed factors, from a frame to p-values, beside fixest and pyfixest."""

from __future__ import annotations

import numpy as np
import polars as pl

X = "x0 + x1 + x2 + x3 + x4"


def panel(n: int, firms: int, mixing: str, seed: int = 0) -> pl.DataFrame:
    """Workers over 10 years. Firms are drawn at "random", follow in a "ring", or have "few" movers between them."""
    rng = np.random.default_rng(seed)
    workers = n // 10
    worker, year = np.divmod(np.arange(n), 10)
    if mixing == "few":  # 4% move in a year, nine in ten of them to a near firm
        near = rng.random((workers, 10)) < 0.9
        steps = np.where(near, rng.integers(-5, 6, near.shape), rng.integers(0, firms, near.shape))
        steps *= rng.random(near.shape) < 0.04
        firm = ((rng.integers(0, firms, (workers, 1)) + steps.cumsum(axis=1)) % firms).ravel()
    else:
        firm = rng.integers(0, firms, n) if mixing == "random" else np.arange(n) % firms
    effects = rng.normal(size=workers)[worker] + rng.normal(size=firms)[firm] + rng.normal(size=10)[year]
    x = rng.normal(size=(5, n)) + 0.3 * effects
    y = rng.normal(size=5) @ x + effects + rng.normal(size=n)
    return pl.DataFrame(
        {"y": y, **{f"x{j}": x[j] for j in range(5)}, "worker": worker, "firm": firm, "year": year + 2010}
    )
