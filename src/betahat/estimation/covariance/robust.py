"""Which sandwich a kind of covariance is."""

from __future__ import annotations

from dataclasses import replace

import numpy as np

from betahat.estimation.covariance.cluster import clustered, driscoll_kraay
from betahat.estimation.covariance.cr2 import bias_reduced
from betahat.estimation.covariance.hac import newey_west
from betahat.estimation.covariance.hc import white
from betahat.estimation.covariance.sandwich import Robust
from betahat.estimation.model import Model


def robust_covariance(model: Model, kind: str, lag: int | None) -> Robust:
    """The plan's clusters, or its sampling weights, make even the "CLASSICAL" kind a robust one."""
    estimate = model.estimate
    if kind == "CR2":
        robust = bias_reduced(model.unrepeated)
    elif estimate.design.plan.clusters:
        robust = clustered(model.unrepeated, corrected=kind != "HC0")
    elif kind == "DK":
        robust = driscoll_kraay(model.unrepeated, lag)
    elif kind == "HAC":
        robust = newey_west(model, lag)
    else:
        robust = white(model.unrepeated, "HC1" if kind == "CLASSICAL" else kind)
    return robust if estimate.df_resid else replace(robust, undefined=np.eye(estimate.rank))
