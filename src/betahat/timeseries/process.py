"""A fitted autoregression, and what its difference equation says: the mean, the cycles and the spectrum."""

from __future__ import annotations

import math
import numbers
from collections.abc import Mapping
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any, NamedTuple

import numpy as np

from betahat.arguments import entropy, finite_number, whole_number
from betahat.arrays import Floats
from betahat.errors import BetahatError, ModelError, choose, counted
from betahat.estimation import saved
from betahat.estimation.model import Model
from betahat.inference.distributions import checked_level, percent, ratio, t_quantile
from betahat.posterior.draws import check_size
from betahat.posterior.sampling import Sampler
from betahat.table import Table, number, plain
from betahat.timeseries import recent, roots, spectrum
from betahat.timeseries.correlation import correlogram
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
from betahat.timeseries.recent import Recent
from betahat.timeseries.series import Series, in_time_order

MAX_DRAWS = 1_000_000
SPECTRUM_DRAWS = 4000


class Parameters(NamedTuple):
    """From the posterior, one to a row."""

    coef: Floats
    """On the working columns."""
    phi: Floats
    sigma: Floats
    random: np.random.Generator
    """A stream of its own, for whatever is drawn next."""


@dataclass(frozen=True, eq=False, repr=False)
class Process:
    model: Model
    order: int
    recent: Recent
    time_sentence: str
    scores: Scores | None
    """None if the order was given."""
    series: Series | None
    """None after loading."""

    @property
    def name(self) -> str:
        """The series, as the formula has it."""
        response = self.model.estimate.design.formula.response
        return response.name if response else ""

    @cached_property
    def lags(self) -> dict[int, int]:
        return lag_columns(self.model.estimate.design)

    def phi_of(self, coef: Floats) -> Floats:
        """Each row of coefficients as those of lags 1, 2, ..., with 0 for a lag that the model skips."""
        phi = np.zeros((len(coef), max(self.lags, default=0)))
        phi[:, [lag - 1 for lag in self.lags]] = coef[:, list(self.lags.values())]
        return phi

    @cached_property
    def phi(self) -> Floats:
        """The coefficients of the lags, from lag 1."""
        return self.phi_of(self.model.estimate.solution[None]).ravel()

    @cached_property
    def zeros(self) -> roots.Complexes:
        """The roots of the characteristic equation."""
        return roots.characteristic_roots(self.phi[None]).ravel()

    @property
    def largest_modulus(self) -> float:
        return float(np.abs(self.zeros).max(initial=0))

    @property
    def stationary(self) -> bool:
        """Whether every root of the fitted equation lies inside the unit circle."""
        return self.largest_modulus < 1 - roots.UNIT_TOLERANCE

    @property
    def unit(self) -> str:
        clock = self.recent.clock
        if clock is None:
            return "rows"
        if clock.unit != "number":
            return f"steps of {clock}"
        time = self.model.estimate.design.plan.time
        return f"the unit of the column {time}" if clock.step == 1 else f"steps, each {clock} of the column {time}"

    def draws(self, count: int, seed: int | None) -> Parameters:
        estimate = self.model.estimate
        sampler = Sampler(estimate, whole_number(count, "draws", 1, MAX_DRAWS), entropy(seed))
        check_size(count, 4 * max(len(estimate.solution), len(self.phi)), "Ask for fewer draws.")
        coef, sigma = sampler.combinations(estimate.working_solution, estimate.working_root)
        return Parameters(coef.T, self.phi_of(coef.T), sigma, sampler.generator(1))

    def rooted_draws(self, count: int | None, seed: int | None) -> Parameters:
        """By default as many as can have their roots found in a moment."""
        return self.draws(min(4000, max(200, 10**6 // (len(self.phi) + 5) ** 2)) if count is None else count, seed)

    def rows_held(self) -> Series:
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
    if scores:
        chosen = f"The order was chosen by {criterion.upper()} on these data; tests and intervals take it as given."
        model = replace(model, remarks=(chosen,))
    reach = max(lag_columns(model.estimate.design), default=0)
    return Process(model, order, recent.end_of(series, reach), series.time_sentence(), scores, series)


class Mean(NamedTuple):
    """The level that the series settles about; NaN, with the reason, if there is none."""

    value: float
    lower: float = math.nan
    upper: float = math.nan
    reason: str = ""


def process_mean(process: Process, level: float = 0.95) -> Mean:
    """c / (1 - sum of phi), with the delta method's interval."""
    estimate = process.model.estimate
    formula = estimate.design.formula
    if not process.stationary:
        return Mean(math.nan, reason="the fit is not stationary")
    if other_terms(formula) or formula.offsets:
        return Mean(math.nan, reason="the level moves with the other predictors")
    if not formula.intercept:
        return Mean(0.0, 0.0, 0.0)
    remainder = 1 - float(process.phi.sum())
    mean = float(estimate.solution[0]) / remainder
    whitened = estimate.origin.to_working(np.array([[1.0, *[mean] * len(process.lags)]])) @ estimate.working_root
    margin = t_quantile(level, estimate.df) * float(np.linalg.norm(estimate.scatter(whitened))) / remainder
    return Mean(mean, mean - margin, mean + margin)


def stationary_probability(process: Process, draws: int = 10_000, seed: int | None = 0) -> float:
    return float(roots.are_stationary(process.draws(draws, seed).phi).mean())


def instability(process: Process) -> str:
    """The sentence on a fit that is not stationary; empty for one that is."""
    modulus = process.largest_modulus
    if process.stationary:
        return ""
    if modulus <= 1 + roots.UNIT_TOLERANCE:
        return "The fit has a unit root, so it is not stationary: a shock never dies away."
    assert process.model.estimate.design.formula.response
    code = process.model.estimate.design.formula.response.code
    return (
        f"The fit is explosive, not stationary: a root has modulus {number(modulus, 3 + _leading_zeros(modulus - 1))}, "
        f"so a shock doubles every {number(math.log(2) / math.log(modulus), 3)} steps. If the series only trends or "
        f"wanders, add a trend, or model its changes, I({code} - lag({code}))."
    )


def _leading_zeros(value: float) -> int:
    return max(0, -math.floor(math.log10(value)))


def cycles(process: Process, level: float = 0.95, draws: int | None = None, seed: int | None = 0) -> Table:
    drawn = roots.characteristic_roots(process.rooted_draws(draws, seed).phi)
    return roots.cycle_table(process.zeros, drawn, checked_level(level), process.unit)


def _require_stationary(process: Process) -> None:
    if not process.stationary:
        raise ModelError(f"Only a stationary series has a spectrum. {instability(process)}")


def _stationary_draws(process: Process, draws: Parameters) -> tuple[Floats, Floats, str]:
    """The coefficients and sigmas of the draws that have a spectrum, and a sentence on them."""
    _require_stationary(process)
    kept = roots.are_stationary(draws.phi)
    which = "" if kept.all() else f", from the {counted(int(kept.sum()), 'stationary draw')} of {len(kept):,}"
    formula = process.model.estimate.design.formula
    held = " The other predictors are held fixed." if other_terms(formula) or formula.offsets else ""
    return draws.phi[kept], draws.sigma[kept], f"lower and upper are posterior limits{which}.{held}"


def spectrum_table(process: Process, frequencies: Any, level: float, draws: int, seed: int | None) -> Table:
    level, at = checked_level(level), np.linspace(0, 0.5, 501) if frequencies is None else _frequencies(frequencies)
    phi, sigma, note = _stationary_draws(process, process.draws(draws, seed))
    pieces = np.array_split(at, 1 + len(at) * len(phi) // (1 << 20))
    lower, upper = np.hstack([roots.limits(spectrum.density(phi, sigma, piece), level) for piece in pieces])
    columns = {
        "frequency": at,
        "period": ratio(1, at),
        "density": spectrum.density(process.phi[None], np.array([process.model.estimate.sigma]), at)[0],
        "lower": lower,
        "upper": upper,
        "cumulative_share": spectrum.cumulative_share(process.zeros, at),
    }
    units = (
        f"frequency is in cycles a step, and period in {process.unit}. cumulative_share is the share of the variance "
        "at frequencies up to that one."
    )
    return Table(columns, f"Spectrum of {process.name}, with {percent(level)} intervals", (units, note))


def _frequencies(values: Any) -> Floats:
    listed = np.ravel(np.array(values, object)).tolist()
    if not listed or not all(isinstance(value, numbers.Real) and 0 <= float(value) <= 0.5 for value in listed):
        raise BetahatError(
            f"Frequencies are in cycles a step, from 0 to 0.5, such as 1/12 for a period of 12; not {values!r:.60}."
        )
    return np.array(listed, np.float64)


def peak_table(process: Process) -> Table:
    _require_stationary(process)
    at, low, high = spectrum.peaks_and_troughs(process.phi)
    columns = {
        "frequency": at,
        "period": ratio(1, at),
        "density": spectrum.density(process.phi[None], np.array([process.model.estimate.sigma]), at)[0],
        "low": low,
        "high": high,
        "share": spectrum.cumulative_share(process.zeros, high) - spectrum.cumulative_share(process.zeros, low),
    }
    note = "share is that of the variance between the troughs to either side, at the frequencies low and high."
    table = Table(columns, "Peaks of the spectrum", note if len(at) else "The spectrum is flat.")
    return table.take(np.argsort(-columns["density"], kind="stable"))


def share_table(process: Process, low: Any, high: Any, level: float, draws: int | None, seed: int | None) -> Table:
    level, ends = (
        checked_level(level),
        np.sort(_frequencies([finite_number(low, "low"), finite_number(high, "high")])),
    )
    phi, _, note = _stationary_draws(process, process.rooted_draws(draws, seed))
    shares = [
        np.diff(spectrum.cumulative_share(own, ends)) for own in (process.zeros, *roots.characteristic_roots(phi))
    ]
    lower, upper = roots.limits(np.array(shares)[1:], level)
    columns = {"low": ends[:1], "high": ends[1:], "share": shares[0], "lower": lower, "upper": upper}
    periods = " to ".join(number(1 / end) if end else "∞" for end in ends[::-1].tolist())
    title = f"Share of the variance of {process.name} at periods from {periods}, with its {percent(level)} interval"
    return Table(columns, title, note)


def residual_series(process: Process) -> Series:
    series = process.rows_held()
    if process.model.estimate.exact:
        raise ModelError("The fit is exact, so its residuals have no autocorrelation.")
    residuals = np.full(series.source.held.size, np.nan)
    for rows, own in process.model.map_blocks(lambda block: (block.rows, block.residuals)):
        residuals[rows] = own
    return replace(series, name=f"the residuals of {series.name}", values=in_time_order(residuals, series.line))


def residual_correlogram(process: Process, lags: int | None = None, level: float = 0.95) -> Table:
    return correlogram(residual_series(process), lags, level, fitted=len(process.lags))


def encode(process: Process) -> dict[str, Any]:
    return {
        "fit": saved.encode(process.model),
        "order": process.order,
        "recent": recent.encode(process.recent),
        "time": process.time_sentence,
        "scores": plain(process.scores),
    }


def decode(content: Mapping[str, Any]) -> Process:
    model, order, scored = saved.decode(content["fit"]), content["order"], content["scores"]
    design = model.estimate.design
    check_linear(design.formula)
    lags = lag_columns(design)
    saved.require(type(order) is int and 0 <= order <= MAX_ORDER and set(range(1, order + 1)) <= set(lags))
    saved.require(isinstance(content["time"], str) and model.estimate.df_resid and not model.estimate.robust)
    scores = None
    if scored is not None:
        sse = saved.array(scored["sse"], -1)
        ranks = saved.array(scored["ranks"], len(sse)).astype(np.intp)
        scores = Scores(choose(scored["criterion"], CRITERIA, "criterion"), int(scored["n"]), sse, ranks)
        saved.require((sse >= 0).all() and scores.n > ranks.max() and scores.best == order)
    ending = recent.decode(content["recent"], design.plan, max(lags, default=0))
    return Process(model, order, ending, content["time"], scores, None)
