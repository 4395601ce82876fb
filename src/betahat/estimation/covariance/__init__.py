"""Covariances of the coefficients other than the classical s² (X'WX)⁻¹, which is `Estimate.vcov` by default."""

from __future__ import annotations

import re
from dataclasses import replace

import numpy as np

from betahat.errors import ModelError
from betahat.estimation.covariance.cluster import clustered
from betahat.estimation.covariance.hac import newey_west
from betahat.estimation.covariance.hc import white
from betahat.estimation.model import Model
from betahat.spelling import option

_SPELLING = re.compile(r"(classical|HC[0-3]|HAC)|HAC *\( *(?:lags? *= *)?([0-9]{1,9}) *\)", re.IGNORECASE)


def parse_covariance(cov: object, has_clusters: bool) -> tuple[str, int | None]:
    """The kind of covariance that `cov` names, and the lag chosen for HAC."""
    found = _SPELLING.fullmatch(cov.strip()) if isinstance(cov, str) else None
    if not found:
        hint = f" For clustered errors, name the column of groups with {option('cluster')}."
        raise ModelError(
            f"cov must be 'classical', 'HC0', 'HC1', 'HC2', 'HC3', 'HAC' or, with a chosen lag, 'HAC(4)'; "
            f"not {cov!r:.40}.{hint * ('clu' in str(cov).lower())}"
        )
    kind = (found[1] or "HAC").upper()
    if has_clusters and kind in ("HC2", "HC3", "HAC"):
        raise ModelError(
            f"{option('cov', cov)} cannot be combined with {option('cluster')}. Clustered errors already allow for "
            "unequal variance, and for any correlation within a cluster: leave cov out."
        )
    return kind, int(found[2]) if found[2] else None


def with_covariance(model: Model, cov: str = "classical") -> Model:
    """The model with the covariance that `cov` and its plan's cluster column ask for, at the cost of one pass."""
    estimate = model.estimate
    cluster = estimate.design.plan.cluster
    kind, lag = parse_covariance(cov, cluster is not None)
    if cluster is not None:
        robust = clustered(model, cluster, corrected=kind != "HC0")
    elif kind == "HAC":
        robust = newey_west(model, lag)
    elif kind != "CLASSICAL" or estimate.design.plan.weighting == "sampling":
        robust = white(model, "HC1" if kind == "CLASSICAL" else kind)
    else:
        return model
    if not estimate.df_resid:
        robust = replace(robust, undefined=np.eye(estimate.rank))
    return replace(model, estimate=replace(estimate, robust=robust))
