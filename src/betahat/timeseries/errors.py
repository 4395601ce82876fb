"""The autoregressive errors of a regression, as tables: their coefficients and cycles, and what to beware of."""

from __future__ import annotations

from collections.abc import Iterator

import numpy as np

from betahat.estimation.autoregressive.errors import ArErrors
from betahat.estimation.autoregressive.process import characteristic_roots
from betahat.formula.syntax import Name
from betahat.inference.distributions import checked_level, percent, t_columns
from betahat.note import Note
from betahat.table import Table
from betahat.timeseries.cycles import Cycles, variance_shares
from betahat.timeseries.notes import (
    Drifting,
    ErrorCycles,
    FlatLikelihood,
    LastingErrors,
    OrderChosen,
    ShortUnits,
    Undamped,
)
from betahat.timeseries.roots import frequency, usual_draws

_DICKEY_FULLER = 3.41
"""About a fitted trend, a unit root gives coefficients that add up to within so many standard errors of 1, mostly."""
_LEAST_ROWS_A_UNIT = 50


def phi_table(errors: ArErrors, level: float) -> Table:
    columns = {"lag": np.arange(1, errors.order + 1), "estimate": errors.phi}
    columns |= t_columns(errors.phi, np.sqrt(errors.vcov.diagonal()), errors.ordinary.df_resid, level)
    return Table(columns, f"The errors' coefficients, with {percent(level)} intervals")


def cycles_of(errors: ArErrors) -> Cycles:
    roots, length = characteristic_roots(errors.phi), (errors.ordinary.n + errors.missing) // len(errors.ends.times)
    return Cycles.of(roots, variance_shares(roots, None), length)


def cycle_table(errors: ArErrors, level: float, seed: int | None) -> Table:
    cycles, level, design = cycles_of(errors), checked_level(level), errors.ordinary.design
    drawn = None
    if len(cycles.pairs) and not np.isnan(errors.vcov).any():
        random, count = np.random.default_rng(seed), usual_draws(errors.order)
        drawn = characteristic_roots(random.multivariate_normal(errors.phi, errors.vcov, count, check_valid="ignore"))
    step = f"steps of {design.clock} in {design.plan.time}" if design.clock else "rows"
    return cycles.table(drawn, level, [ErrorCycles(step, drawn is not None)])


def cautions(errors: ArErrors) -> Iterator[Note]:
    design, n = errors.ordinary.design, errors.ordinary.n
    if errors.searched is not None:
        yield OrderChosen("bic")
    total, each, unit = float(errors.phi.sum()), n / len(errors.ends.times), design.plan.unit
    if unit and len(errors.ends.times) > 1 and total > 0.5 ** (1 / each):
        yield LastingErrors(unit, total, each)
    elif total > 0.5 and (1 - total) ** 2 < _DICKEY_FULLER**2 * errors.vcov.sum():
        yield Drifting(total, n)
    cycles = cycles_of(errors)
    turns = frequency(cycles.roots)
    if (seasons := cycles.lasting & (cycles.shares > 0.1) & (np.abs(cycles.roots) > 0.9**turns)).any():
        yield Undamped(float(1 / turns[seasons].min()))
    if errors.order and unit and each < _LEAST_ROWS_A_UNIT and Name(unit) in design.formula.predictors:
        yield ShortUnits(unit, each)
    if np.isnan(errors.vcov).any():
        yield FlatLikelihood()
