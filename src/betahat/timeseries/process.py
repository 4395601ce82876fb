"""A fitted autoregression, with its cycles and its residuals."""

from __future__ import annotations

import math
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any, NamedTuple

import numpy as np

from betahat.arguments import entropy, whole_number
from betahat.arrays import Floats
from betahat.errors import ModelError, choose
from betahat.estimation.autoregressive.process import characteristic_roots
from betahat.estimation.model import Model
from betahat.estimation.refitting import plan_notes, restrict
from betahat.formula.terms import Variable
from betahat.inference.distributions import checked_level
from betahat.posterior.draws import check_size
from betahat.posterior.sampling import Sampler
from betahat.table import Table
from betahat.timeseries.back_transform import BackTransform
from betahat.timeseries.correlation import correlogram
from betahat.timeseries.cycles import Cycles, variance_shares
from betahat.timeseries.notes import Legend, LjungBox, OrderChosen, TimeSpan
from betahat.timeseries.order import (
    CRITERIA,
    MAX_ORDER,
    Scores,
    check_linear,
    fit_order,
    lag_columns,
    other_terms,
    score_orders,
)
from betahat.timeseries.origin import ForecastOrigin, origin_of
from betahat.timeseries.roots import UNIT_TOLERANCE, Complexes, usual_draws
from betahat.timeseries.series import Series, in_time_order
from betahat.timeseries.term_roles import Role, roles_of

MAX_DRAWS = 1_000_000


class Parameters(NamedTuple):
    """Draws from the posterior."""

    coef: Floats
    """One to a column, such that a design row times a column is a draw of that row's mean."""
    phi: Floats
    """One to a row."""
    sigma: Floats
    random: np.random.Generator
    """A stream of its own, for whatever is drawn next."""


@dataclass(frozen=True, eq=False, repr=False)
class Process:
    model: Model
    order: int
    origin: ForecastOrigin
    time_span: TimeSpan | str
    """Text after loading."""
    scores: Scores | None
    """None if the order was given."""
    series: Series | None
    """None after loading."""
    saved_shares: Floats | None = None
    max_order: int | None = None
    """As the user gave it."""

    @property
    def name(self) -> str:
        """The series, as the formula has it."""
        response = self.model.estimate.design.formula.response
        return response.name if response else ""

    @property
    def has_predictors(self) -> bool:
        """Besides the lags of the series."""
        formula = self.model.estimate.design.formula
        return bool(other_terms(formula) or formula.offsets)

    @cached_property
    def lags(self) -> dict[int, int]:
        return lag_columns(self.model.estimate.design)

    def _by_lag(self, coef: Floats) -> Floats:
        """From a row for each of `lags` to a column for each of lags 1, 2, ..., with 0 for those that are skipped."""
        phi = np.zeros((coef.shape[1], max(self.lags, default=0)))
        phi[:, [lag - 1 for lag in self.lags]] = coef.T
        return phi

    @cached_property
    def phi(self) -> Floats:
        """The coefficients of the lags, from lag 1."""
        return self._by_lag(self.model.estimate.solution[list(self.lags.values()), None]).ravel()

    @cached_property
    def roots(self) -> Complexes:
        """The roots of the characteristic equation."""
        return characteristic_roots(self.phi)

    @cached_property
    def cycle_shares(self) -> Floats:
        """Of the variance that the other predictors leave in the series, the share that goes with each cycle."""
        if self.saved_shares is not None and len(self.saved_shares) == np.count_nonzero(self.roots.imag > 0):
            return self.saved_shares
        series, formula = self.series, self.model.estimate.design.formula
        if series and self.roots.imag.any() and self.has_predictors:
            series = _residuals(series, restrict(self.model, other_terms(formula)))
        return variance_shares(self.roots, series)

    @cached_property
    def cycles(self) -> Cycles:
        return Cycles.of(self.roots, self.cycle_shares, self.model.estimate.n + len(self.phi))

    @property
    def back_transform(self) -> BackTransform:
        """A model saved in format 1 does not hold what its changes would be added to."""
        return BackTransform.of(self.model.estimate, bool(self.origin.bases))

    @cached_property
    def roles(self) -> dict[Variable, Role]:
        return roles_of(self.model.estimate, self.origin)

    @property
    def has_trend(self) -> bool:
        return not {"line", "trend"}.isdisjoint(self.roles.values())

    @property
    def largest_modulus(self) -> float:
        return float(np.abs(self.roots).max(initial=0))

    @property
    def stationary(self) -> bool:
        """Whether every root of the fitted equation lies inside the unit circle."""
        return self.largest_modulus < 1 - UNIT_TOLERANCE

    @property
    def unit(self) -> str:
        """What periods are counted in."""
        clock = self.origin.clock
        if clock is None:
            return "rows"
        if clock.unit != "number":
            return f"steps of {clock}"
        time = self.model.estimate.design.plan.time
        return f"the unit of the column {time}" if clock.step == 1 else f"steps, each {clock} of the column {time}"

    def draws(self, count: int | None, seed: int | None) -> Parameters:
        estimate, count = self.model.estimate, usual_draws(len(self.phi)) if count is None else count
        sampler = Sampler(estimate, whole_number(count, "draws", 1, MAX_DRAWS), entropy(seed))
        check_size(count, 4 * max(len(estimate.solution), len(self.phi)), "Ask for fewer draws.")
        unit = np.eye(len(estimate.solution))
        coef, sigma = sampler.combinations(estimate.values(unit), estimate.whiten(unit))
        phi = self._by_lag(estimate.as_rows(unit[list(self.lags.values())]) @ coef)
        return Parameters(coef, phi, sigma, sampler.generator(1))

    def whole_series(self) -> Series:
        if self.series is None:
            raise ModelError("That needs the whole series, and a loaded model holds only its end. Fit it again.")
        return self.series


def estimate_process(series: Series, order: Any, max_order: Any, criterion: Any) -> Process:
    criterion, scores = choose(criterion, CRITERIA, "criterion"), None
    check_linear(series.plan.formula)
    if order is None:
        most = None if max_order is None else whole_number(max_order, "max_order", 0, MAX_ORDER)
        scores = score_orders(series, most, criterion)
        order = scores.best
    elif max_order is not None:
        raise ModelError("Give either the order, or the max_order up to which it is chosen, but not both.")
    order = whole_number(order, "order", 0, MAX_ORDER)
    model = fit_order(series, order)
    remarks = (OrderChosen(criterion),) if scores else ()
    model = replace(model, remarks=remarks, reading=(*model.reading, *plan_notes(series.plan)))
    reach = max(lag_columns(model.estimate.design), default=0)
    origin = origin_of(series, reach, BackTransform.of(model.estimate))
    return Process(model, order, origin, series.time_span, scores, series, None, max_order)


def cycles(process: Process, level: float = 0.95, draws: int | None = None, seed: int | None = 0) -> Table:
    drawn = characteristic_roots(process.draws(draws, seed).phi)
    notes = Legend("cycles", process.unit), Legend("cycle probability")
    return process.cycles.table(drawn, checked_level(level), notes)


def residual_series(process: Process) -> Series:
    series = process.whole_series()
    if process.model.estimate.exact:
        raise ModelError("The fit is exact, so its residuals have no autocorrelation.")
    return _residuals(series, process.model)


def _residuals(series: Series, model: Model) -> Series:
    residuals = np.full(series.source.held.size, np.nan)
    for rows, values in model.map_blocks(lambda block: (block.rows, block.residuals)):
        residuals[rows] = values
    return replace(series, name=f"the residuals of {series.name}", values=in_time_order(residuals, series.line))


def residual_correlogram(process: Process, lags: int | None = None, level: float = 0.95) -> Table:
    return correlogram(residual_series(process), lags, level, fitted=len(process.lags))


def residual_test(process: Process) -> LjungBox | None:
    """Ljung and Box's test for autocorrelation that the model leaves; None if it cannot be made."""
    if not process.series or process.model.estimate.exact:
        return None
    p_values = residual_correlogram(process)["p_value"]
    return None if math.isnan(p_values[-1]) else LjungBox(len(p_values) - 1, float(p_values[-1]))
