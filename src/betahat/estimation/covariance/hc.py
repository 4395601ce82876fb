"""White's heteroskedasticity-consistent covariance HC0, and MacKinnon and White's HC1 to HC3."""

from __future__ import annotations

from functools import partial

import numpy as np

from betahat.arrays import Floats
from betahat.errors import LimitError
from betahat.estimation.covariance.sandwich import Robust, meat_root, score_scales
from betahat.estimation.estimate import Estimate
from betahat.estimation.hat import leverage, scaled_gram, weighted, whitened
from betahat.estimation.model import FittedBlock, Model
from betahat.estimation.together import Together
from betahat.spelling import option


def hc2(residuals: Floats, leverage: Floats) -> Floats:
    """The root of ω = e²/(1 - h)."""
    return residuals / np.sqrt(1 - leverage)


def hc3(residuals: Floats, leverage: Floats) -> Floats:
    """The root of ω = e²/(1 - h)²."""
    return residuals / (1 - leverage)


BY_LEVERAGE = {"HC2": hc2, "HC3": hc3}


def _white_sums(estimate: Estimate, kind: str, fitted: FittedBlock) -> Together:
    """The meat, and a list of the whitened rows that have leverage 1."""
    block, scales, alone = fitted.block, score_scales(fitted), np.empty((0, estimate.rank))
    if estimate.design.plan.by_frequency:  # the copies' squares add, and not the copies
        scales = weighted(block, fitted.residuals)
    if kind in BY_LEVERAGE:
        h = leverage(estimate, block)
        exact = np.flatnonzero(h == 1)
        alone = whitened(estimate, block, exact)
        if estimate.absorbed:  # a row that the absorbed factors fit by themselves has no bearing on the terms
            alone = alone[np.abs(alone[:, 1:]).max(axis=1, initial=0) > 1e-7 * np.abs(alone[:, 0])]
        h[exact] = -np.inf  # so that their 0/0 adds nothing
        scales = BY_LEVERAGE[kind](scales, h)
    return Together([scaled_gram(estimate, block, scales), list(alone)])


def white(model: Model, kind: str) -> Robust:
    """Σ ω z z', where ω is e² (HC0), e² n/(n - k) (HC1), e²/(1 - h) (HC2) or e²/(1 - h)² (HC3)."""
    estimate = model.estimate
    if kind in BY_LEVERAGE and estimate.absorbed and not estimate.absorbed.has_leverage:
        raise LimitError(
            f"{kind} needs each row's leverage, and the absorbed factors have too many levels for that to be found. "
            f"Use {option('cov', 'HC1')}, or {option('cluster')}."
        )
    meat, alone = model.sum_blocks(partial(_white_sums, estimate, kind))
    middle = meat_root(meat * (estimate.n / max(estimate.df_resid, 1) if kind == "HC1" else 1))
    undefined = np.transpose(alone) / np.linalg.norm(alone, axis=1) if alone else None
    return Robust(kind, middle, estimate.df_resid, undefined=undefined)
