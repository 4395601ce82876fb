"""The coefficient table and the statistics of the whole fit."""

from __future__ import annotations

import math
from typing import Any

import numpy as np

from betahat.arrays import Floats
from betahat.estimation.estimate import Estimate
from betahat.inference.distributions import f_p_value, percent, ratio, t_columns
from betahat.table import Table


def t_values(estimate: Estimate) -> Floats:
    t: Floats = ratio(estimate.solution, estimate.std_errors)
    return t


def coefficient_table(estimate: Estimate, level: float) -> Table:
    columns: dict[str, Any] = {"term": estimate.design.names, "estimate": estimate.coef}
    columns |= t_columns(estimate.coef, estimate.std_errors, estimate.coef_df, level)
    columns = {name: column[estimate.design.shown] for name, column in columns.items()}
    return Table(columns, with_intervals("Coefficients", estimate, level))


def with_intervals(title: str, estimate: Estimate, level: float) -> str:
    robust = f" and {estimate.robust.name} standard errors" if estimate.robust else ""
    return f"{title}, with {percent(level)} intervals{robust}"


def typical_error(estimate: Estimate) -> float:
    """The standard deviation of the error of a row of mean weight: s over the root of that weight."""
    if estimate.errors:  # s is that of the innovations
        return estimate.sigma * math.sqrt(estimate.errors.variance_ratio)
    return estimate.sigma / math.sqrt(estimate.total_weight / estimate.n)


def cancellation(estimate: Estimate) -> float:
    """The largest column times its coefficient, against the response's variation: large if terms nearly cancel."""
    sizes = np.abs(estimate.solution) * np.sqrt(np.einsum("ij,ij->j", estimate.factor, estimate.factor))
    return float(sizes.max(initial=0)) / math.sqrt(estimate.sst) if estimate.sst else 0.0


def r_squared(estimate: Estimate) -> float:
    """SSR/SST, where SSR has what any absorbed factors explain."""
    return float(ratio(estimate.ssr + estimate.absorbed_ss, estimate.sst + estimate.absorbed_ss))


def within_r_squared(estimate: Estimate) -> float:
    """The share that the terms explain of what the absorbed factors leave; NaN if there are none."""
    return float(ratio(estimate.ssr, estimate.sst)) if estimate.absorbed else math.nan


def adjusted_r_squared(estimate: Estimate) -> float:
    total = estimate.sst + estimate.absorbed_ss
    return float(1 - ratio(estimate.sse * (estimate.n - estimate.centred), total * estimate.df_resid))


def wald(estimate: Estimate, values: Floats, whitened: Floats) -> float:
    """F for the hypothesis that some independent combinations are all zero; NaN if their covariance is singular."""
    root = estimate.vcov_root(whitened)
    if not len(values) or not np.isfinite(root).all():
        return math.nan
    if not root.any():
        return math.inf if values.any() else math.nan
    sizes = np.linalg.norm(whitened, axis=1)
    left, singular, _ = np.linalg.svd(root / sizes[:, None], full_matrices=False)
    if len(singular) < len(values) or singular[-1] <= singular[0] * (1e-7 if estimate.robust else 1e-15):
        return math.nan
    return float(np.square(left.T @ (values / sizes) / singular).mean())


def wald_test(estimate: Estimate, values: Floats, whitened: Floats) -> tuple[float, float]:
    """Wald's F with its denominator df, both corrected for few clusters where the covariance provides for that."""
    multiple, df = estimate.joint_df(whitened) if len(values) else (1.0, estimate.df)
    return multiple * wald(estimate, values, whitened), df


def overall_test(estimate: Estimate) -> tuple[float, float]:
    """F = (SSR/p) / (SSE/(n - k)), or under a robust covariance Wald's form of it; and its denominator df."""
    if estimate.robust is None:
        return float(ratio(ratio(estimate.ssr, estimate.df_model), estimate.sigma**2)), estimate.df
    from betahat.estimation.subsets import complement  # which the summary of a plain fit does not need

    directions = np.eye(estimate.rank) if estimate.constant is None else complement(estimate.constant[:, None])
    return wald_test(estimate, directions @ estimate.effects, directions)


def overall_f(estimate: Estimate) -> float:
    return overall_test(estimate)[0]


def overall_p_value(estimate: Estimate) -> float:
    f, df = overall_test(estimate)
    return float(f_p_value(f, estimate.df_model, df))


def information(sse: Any, n: int, k: Any, penalty: float) -> Any:
    """n log(SSE/n) + penalty k: AIC for a penalty of 2, BIC for log n."""
    with np.errstate(divide="ignore"):
        return n * np.log(np.divide(sse, n)) + penalty * k


def _criterion(estimate: Estimate, penalty: float) -> float:
    """With autoregressive errors, the likelihood has the determinant of their covariance too."""
    determinant = estimate.errors.log_determinant if estimate.errors else 0.0
    return float(information(estimate.sse, estimate.n, estimate.parameters, penalty)) + determinant


def aic(estimate: Estimate) -> float:
    return _criterion(estimate, 2)


def bic(estimate: Estimate) -> float:
    return _criterion(estimate, math.log(estimate.n))


def log_likelihood(estimate: Estimate) -> float:
    n = estimate.n
    return float(estimate.sample.log_weights - n * (math.log(2 * math.pi) + 1) - _criterion(estimate, 0)) / 2
