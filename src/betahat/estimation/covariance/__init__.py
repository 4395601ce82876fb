"""The covariances of the coefficients, and the names that they go by. The robust ones are imported on first use."""

from __future__ import annotations

import re
from dataclasses import replace
from typing import TYPE_CHECKING

from betahat.errors import ModelError
from betahat.spelling import option

if TYPE_CHECKING:
    from betahat.estimation.model import Model

_SPELLING = r"(?i)(classical|HC[0-3]|CR2)|(HAC|DK)(?: *\( *(?:lags? *= *)?([0-9]{1,9}) *\))?"


def parse_covariance(cov: object, ways: int) -> tuple[str, int | None]:
    """The kind of covariance that `cov` names for errors clustered in so many ways, and the lag chosen for it."""
    if isinstance(cov, str) and cov == "classical":
        return "CLASSICAL", None
    found = re.fullmatch(_SPELLING, cov.strip()) if isinstance(cov, str) else None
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


def default_lag(n: int) -> int:
    """Newey and West's rule of thumb, 4 (n/100)^(2/9) rounded down."""
    return min(int(4 * (n / 100) ** (2 / 9)), n - 1)


def lag_of(name: str, n: int) -> int | None:
    """The lag of the covariance of this name, such as "HAC" or "DK(4)", on n rows; None for a kind without one."""
    return default_lag(n) if name == "HAC" else int(name[:-1].partition("(")[2]) if "(" in name else None


def with_covariance(model: Model, cov: str = "classical") -> Model:
    """The model with the covariance that `cov` and its plan's clusters ask for, mostly at the cost of one pass."""
    plan = model.estimate.design.plan
    kind, lag = parse_covariance(cov, len(plan.clusters))
    if plan.time and not (plan.lags or plan.unit):
        spread_out = model.executor is not None or hasattr(model.source, "map_parts")
        if kind == "HAC" or not (kind == "DK" or plan.clusters or plan.formula.absorbed or spread_out):
            from betahat.design.timeline import timeline_of

            timeline_of(model.unrepeated.source, plan.time, irregular=True)  # one series, so no time may repeat
    if kind == "CLASSICAL" and not plan.clusters and plan.weighting != "sampling":
        return model
    from betahat.estimation.covariance.robust import robust_covariance

    return replace(model, estimate=replace(model.estimate, robust=robust_covariance(model, kind, lag)))
