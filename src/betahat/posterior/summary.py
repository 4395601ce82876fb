"""What is known exactly of each coefficient and of sigma: their table, their distributions and their correlations."""

from __future__ import annotations

import math
from collections.abc import Sequence
from contextlib import suppress
from dataclasses import replace
from typing import TYPE_CHECKING, Any

import numpy as np
from scipy.special import chdtri, poch, stdtr

from betahat.arrays import Floats
from betahat.errors import ModelError
from betahat.estimation.estimate import Estimate
from betahat.inference.distributions import checked_level, percent, t_quantile
from betahat.inference.expressions import require_estimable
from betahat.inference.lookup import find_coefficient, match_coefficient
from betahat.inference.statistics import t_values
from betahat.note import Note
from betahat.posterior.marginals import mixture_columns, mixture_marginal
from betahat.posterior.notes import NormalPriors, ReferencePrior, WithoutAliased
from betahat.table import Table

if TYPE_CHECKING:
    from betahat.posterior.sampling import Sampler


def marginal_table(sampler: Sampler, level: float, remarks: Sequence[Note | str] = ()) -> Table:
    """Each coefficient's distribution, and last sigma's."""
    estimate, mixture, level = sampler.estimate, sampler.mixture, checked_level(level)
    names = estimate.design.names
    numbers = mixture_columns(mixture, level) if mixture else _reference_columns(estimate, level)
    columns: dict[str, Any] = {"term": [*names, "sigma"], **numbers}
    columns = {name: column[estimate.design.shown] for name, column in columns.items()}
    prior = (
        NormalPriors(tuple(names[j] for j in mixture.prior.columns)) if mixture else ReferencePrior(estimate.df_resid)
    )
    notes = [prior, *sampler.warnings]
    if estimate.aliased.any():
        notes.append(WithoutAliased(tuple(names[j] for j in np.flatnonzero(estimate.aliased))))
    return Table(columns, f"Posterior, with {percent(level)} intervals", (*notes, *remarks))


def _reference_columns(estimate: Estimate, level: float) -> dict[str, Floats]:
    df, scale, tail = estimate.df_resid, estimate.std_errors, (1 - level) / 2
    margin = t_quantile(level, df) * scale
    lower, median, upper = np.sqrt(estimate.sse / chdtri(df, [tail, 0.5, 1 - tail]))
    spread, sigma_sd = math.inf, math.inf
    if df > 2:
        mean = math.sqrt(estimate.sse / 2) / poch((df - 1) / 2, 0.5)
        spread = math.sqrt(df / (df - 2))
        # With so many rows the difference of the moments is all rounding, and the limit is right to 5 digits.
        sigma_sd = math.sqrt(estimate.sse / (df - 2) - mean**2) if df < 1e6 else estimate.sigma / math.sqrt(2 * df)
    return {
        "median": np.append(estimate.coef, median),
        "sd": np.append(scale * spread, sigma_sd),
        "lower": np.append(estimate.coef - margin, lower),
        "upper": np.append(estimate.coef + margin, upper),
        "above_zero": np.append(stdtr(df, t_values(estimate)), 1.0),
    }


def marginal(sampler: Sampler, name: str) -> Any:
    """SciPy's distribution. Under the reference prior a coefficient is t, and sigma's square is inverse gamma."""
    from scipy import stats

    estimate, mixture = sampler.estimate, sampler.mixture
    if name == "sigma" and name not in estimate.design.names:
        if mixture:
            return mixture_marginal(mixture, None)
        return stats.gengamma(estimate.df_resid / 2, -2, scale=(estimate.sse / 2) ** 0.5)
    place = find_coefficient(estimate.design, name)
    require_estimable(estimate, {name: place})
    if mixture:
        return mixture_marginal(mixture, place)
    return stats.t(estimate.df_resid, estimate.solution[place], estimate.std_errors[place])


def sources_of(sampler: Sampler, name: str) -> dict[str, Any]:
    """Behind a coefficient's or sigma's posterior: the distributions of the "data alone" and of any "prior"."""
    from scipy import stats

    mixture, column = sampler.mixture, match_coefficient(sampler.estimate.design, name)
    if not mixture or (column is None and name != "sigma"):
        return {}
    sources, prior = {}, mixture.prior
    with suppress(ModelError):  # where it is tied to an aliased column
        sources["data alone"] = marginal(replace(sampler, mixture=None), name)
    for place in np.flatnonzero(prior.columns == column):
        sources["prior"] = stats.norm(prior.means[place], prior.sds[place])
    return sources


def correlation_table(sampler: Sampler) -> Table:
    estimate, mixture, shown = sampler.estimate, sampler.mixture, sampler.estimate.design.shown
    names, matrix = estimate.design.names[shown], (mixture or estimate).coef_correlations[shown, shown]
    label = "term" if "term" not in names else "(term)"
    return Table({label: names} | dict(zip(names, matrix, strict=True)), "Posterior correlations of the coefficients")
