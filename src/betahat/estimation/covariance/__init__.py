"""Covariances of the coefficients other than the classical s² (X'WX)⁻¹, which is `Estimate.vcov` by default."""

from __future__ import annotations

import re
from dataclasses import replace

import numpy as np

from betahat.design.timeline import timeline_of
from betahat.errors import ModelError
from betahat.estimation.covariance.cluster import clustered, driscoll_kraay
from betahat.estimation.covariance.cr2 import bias_reduced
from betahat.estimation.covariance.hac import newey_west
from betahat.estimation.covariance.hc import white
from betahat.estimation.model import Model
from betahat.spelling import option

_SPELLING = re.compile(r"(classical|HC[0-3]|CR2)|(HAC|DK)(?: *\( *(?:lags? *= *)?([0-9]{1,9}) *\))?", re.IGNORECASE)


def parse_covariance(cov: object, ways: int) -> tuple[str, int | None]:
    """The kind of covariance that `cov` names for errors clustered in so many ways, and the lag chosen for it."""
    found = _SPELLING.fullmatch(cov.strip()) if isinstance(cov, str) else None
    if not found:
        hint = f" For clustered errors, name the column of groups with {option('cluster')}."
        raise ModelError(
            "cov must be 'classical', 'HC0', 'HC1', 'HC2', 'HC3', 'CR2', 'HAC', 'DK' or, with a chosen lag, 'HAC(4)' "
            f"or 'DK(4)'; not {cov!r:.40}.{hint * ('clu' in str(cov).lower())}"
        )
    kind = (found[1] or found[2]).upper()
    if ways and kind in ("HC2", "HC3", "HAC", "DK"):
        few = f" For few or uneven clusters, use {option('cov', 'CR2')}." * kind.startswith("HC")
        raise ModelError(
            f"{option('cov', cov)} cannot be combined with {option('cluster')}. Clustered errors already allow for "
            f"unequal variance, and for any correlation within a cluster: leave cov out.{few}"
        )
    if kind == "CR2" and ways != 1:
        raise ModelError(
            f"{option('cov', 'CR2')} is for clusters in one way. Name one column with {option('cluster')}."
        )
    return kind, int(found[3]) if found[3] else None


def with_covariance(model: Model, cov: str = "classical") -> Model:
    """The model with the covariance that `cov` and its plan's clusters ask for, mostly at the cost of one pass."""
    estimate, plan = model.estimate, model.estimate.design.plan
    kind, lag = parse_covariance(cov, len(plan.clusters))
    if plan.time and not (plan.lags or plan.unit):
        spread_out = model.executor is not None or hasattr(model.source, "map_parts")
        if kind == "HAC" or not (kind == "DK" or plan.clusters or plan.formula.absorbed or spread_out):
            timeline_of(model.unrepeated.source, plan.time, irregular=True)  # one series, so no time may repeat
    if kind == "CR2":
        robust = bias_reduced(model.unrepeated)
    elif plan.clusters:
        robust = clustered(model.unrepeated, corrected=kind != "HC0")
    elif kind == "DK":
        robust = driscoll_kraay(model.unrepeated, lag)
    elif kind == "HAC":
        robust = newey_west(model, lag)
    elif kind != "CLASSICAL" or plan.weighting == "sampling":
        robust = white(model.unrepeated, "HC1" if kind == "CLASSICAL" else kind)
    else:
        return model
    if not estimate.df_resid:
        robust = replace(robust, undefined=np.eye(estimate.rank))
    return replace(model, estimate=replace(estimate, robust=robust))
