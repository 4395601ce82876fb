"""From a fit by least squares to that with autoregressive errors."""

from __future__ import annotations

import math
import re
from dataclasses import replace

import numpy as np
from scipy.linalg.lapack import dpotrf

from betahat.arrays import Floats, Indices
from betahat.design.groups import Groups
from betahat.design.plan import Plan
from betahat.errors import LimitError, ModelError, counted
from betahat.estimation.autoregressive import optimiser
from betahat.estimation.autoregressive.errors import ArErrors, Ends
from betahat.estimation.autoregressive.likelihood import Likelihood, filled_places
from betahat.estimation.autoregressive.process import (
    FOREVER,
    coefficients,
    kalman_filter,
    largest_modulus,
)
from betahat.estimation.autoregressive.rows import Ordered, in_order
from betahat.estimation.model import Model
from betahat.formula.syntax import names_in
from betahat.sources.base import collect
from betahat.spelling import either, option

MOST_ORDER = 60
MOST_SEARCHED = 25
MOST_NUMBERS = 250_000_000
_SPELLING = re.compile(r"AR *(?:\( *([0-9]{1,9}) *\)|([0-9]{1,9}))?", re.IGNORECASE)
_MEMORY = 1000
"""A unit's last state comes from so many rows at the most. Earlier ones would matter only if no p of these adjoined."""


def order_of(errors: object) -> int | None:
    """The order that `errors` names; None if it is to be chosen."""
    found = _SPELLING.fullmatch(errors.strip()) if isinstance(errors, str) else None
    if not found:
        raise ModelError(
            f"The errors can be autoregressive: of a given order, as in {option('errors', 'AR(2)')}, or of one that is "
            f"chosen, with {option('errors', 'AR')}; not {errors!r:.40}. Robust standard errors go by {option('cov')}."
        )
    order = found[1] or found[2]
    if order and int(order) > MOST_ORDER:
        raise LimitError(
            f"The errors' order can be {MOST_ORDER} at the most. For a long season, add terms such as fourier()."
        )
    return int(order) if order else None


def check_plan(plan: Plan, cov: str = "classical", searching: bool = False) -> None:
    """Refuse what does not go with autoregressive errors."""
    if plan.errors is None:
        return
    response = {name.name for name in names_in(plan.formula.response.expression)} if plan.formula.response else set()
    hac = option("cov", "HAC")
    if plan.weights:
        reason = f"weights: the process has one variance at all times. Transform the response, or use {hac}"
    elif plan.clusters or cov.strip().lower() != "classical":
        reason = "robust standard errors: each is a cure for correlated errors in itself. Choose one of the two"
    elif plan.formula.absorbed:
        reason = "absorbed factors: the levels' means change with the errors' coefficients. Write them as terms"
    elif any(name.name in response and name.lag > 0 for name in plan.formula.predictors):
        reason = (
            "a lag of the response among the predictors: both describe the same memory, and the standard errors would "
            f"be wrong. Leave the lag out, or add further lags with {either('ar()', repr('betahat ar'))}"
        )
    elif searching:
        reason = "a search: each candidate would need its own errors. Compare a few fits by their AIC"
    else:
        return
    raise ModelError(f"{option('errors', plan.errors)} cannot be combined with {reason}.")


def with_errors(model: Model) -> Model:
    """`model` is fitted by least squares. The rows are read once more, and held."""
    ordinary, plan = model.estimate, model.estimate.design.plan
    order = order_of(plan.errors)
    most = min(int(10 * math.log10(ordinary.n)), ordinary.df_resid // 5, MOST_SEARCHED) if order is None else order
    if ordinary.df_resid < 2 * most + 2:
        raise ModelError(
            f"{counted(ordinary.n, 'row')} and {counted(ordinary.rank, 'coefficient')} leave too few residuals for "
            f"{plan.errors} errors, which need {2 * most + 2}. Use fewer terms or a lower order."
        )
    if ordinary.exact:
        raise ModelError(f"The model fits exactly, so it has no errors to describe. Leave {option('errors')} out.")
    _check_size(ordinary.n * (ordinary.rank + 1))
    rows = in_order(model)
    within = rows.steps[rows.steps != FOREVER]
    if most and not (within == 1).any():
        raise ModelError(
            "No two usable rows are one step apart in time, so they cannot show how an error follows the one before. "
            f"Keep only the times that have data, or leave {option('errors')} out."
        )
    firsts = np.flatnonzero(rows.steps == FOREVER)
    span = int((np.maximum.reduceat(rows.line.ticks, firsts) - rows.line.ticks[firsts]).max())
    if order is None:
        most = min(most, (span + 1) // 2)
    elif order > span:
        raise ModelError(
            f"No {plan.unit} has rows over {counted(span, 'step')} apart, so the errors' order cannot be {order}."
        )
    likelihood, angles = _best(rows, order, most)
    partials = np.tanh(angles)
    gram, log_determinant = likelihood.whitened(partials)
    root, failed = dpotrf(gram, clean=1)
    if failed or np.abs(angles).max(initial=0) > optimiser.EDGE - 0.5 or root[-1, -1] ** 2 < 1e-11:
        raise ModelError(
            "The residuals follow their own past almost exactly, as a smooth curve or a wave does, so no stationary "
            "errors describe them. Give the formula that curve, or fit the changes with diff()."
        )
    phi = coefficients(partials)
    errors = ArErrors(
        phi,
        optimiser.phi_covariance(likelihood, angles),
        log_determinant,
        root,
        replace(ordinary, design=replace(ordinary.design, clock=rows.line.clock)) if plan.time else ordinary,
        _ends(model, rows, phi),
        int(within.sum()) - len(within),
        most if order is None else None,
    )
    return replace(model, estimate=errors.estimate(), last_pass=None)


def _check_size(numbers: int) -> None:
    if numbers > MOST_NUMBERS:
        raise LimitError(
            f"Autoregressive errors hold the rows and their gaps in memory: here {numbers:,} numbers, where the limit "
            f"is {MOST_NUMBERS:,}. Use fewer rows or terms, or {option('cov', 'HAC')}, which holds none."
        )


def _best(rows: Ordered, order: int | None, most: int) -> tuple[Likelihood, Floats]:
    """A gap that outlasts the errors' memory is shortened to that, which changes the likelihood only by rounding."""
    first = rows.steps == FOREVER
    longest, allowed = int(rows.steps[~first].max(initial=1)), 256
    while True:
        steps: Indices = np.where(first, FOREVER, np.minimum(rows.steps, allowed))
        _check_size((len(steps) + filled_places(steps, most) * (most + 1)) * rows.z.shape[1])
        likelihood = Likelihood(rows.z, steps, most)
        angles = optimiser.of_order(likelihood, optimiser.order_by_bic(likelihood, most) if order is None else order)
        if longest <= allowed or largest_modulus(coefficients(np.tanh(angles))) ** allowed < 1e-12:
            return likelihood, angles
        allowed *= 8


def _ends(model: Model, rows: Ordered, phi: Floats) -> Ends:
    firsts = np.flatnonzero(rows.steps == FOREVER)
    lasts = np.append(firsts[1:], len(rows.steps)) - 1
    behind = np.repeat(lasts, lasts - firsts + 1) - np.arange(len(rows.steps))
    recent = np.flatnonzero(behind <= _MEMORY)
    filtered = kalman_filter(phi, rows.z[recent], np.where(behind[recent] == _MEMORY, FOREVER, rows.steps[recent]))
    unit = model.estimate.design.plan.unit
    units = Groups((collect(model.source, [unit]).columns[unit][rows.line.rows[lasts]],)) if unit else None
    return Ends(units, rows.line.times[lasts], filtered.states, filtered.covariances)
