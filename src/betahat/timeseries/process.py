"""A fitted autoregression, and what its difference equation says: the mean, the cycles and the spectrum."""

from __future__ import annotations

import math
import numbers
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any, NamedTuple

import numpy as np

from betahat.arguments import entropy, finite_number, whole_number
from betahat.arrays import Floats
from betahat.errors import BetahatError, ModelError, choose
from betahat.estimation.model import Model
from betahat.estimation.refitting import plan_notes, restrict
from betahat.formula.terms import Variable
from betahat.inference.distributions import checked_level, percent, ratio, t_quantile
from betahat.posterior.draws import check_size
from betahat.posterior.sampling import Sampler
from betahat.table import Table, number
from betahat.timeseries import recent, roots, spectrum
from betahat.timeseries.correlation import correlogram
from betahat.timeseries.cycles import Cycles, variance_shares
from betahat.timeseries.notes import Instability, Legend, LjungBox, OrderChosen, Stationarity, StationaryDraws, TimeSpan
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
from betahat.timeseries.terms import Role, roles_of
from betahat.timeseries.undoing import Undoing

MAX_DRAWS = 1_000_000
SPECTRUM_DRAWS = 4000
_MACKINNON = ((-1.61682, 0.2656, -2.714), (-2.56677, -1.5384, -2.809), (-3.12705, -2.5856, -3.925))
"""Of 1, 1/n and 1/n²: with no constant, with one, and with a trend too."""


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
    recent: Recent
    time_span: TimeSpan | str
    scores: Scores | None
    """None if the order was given."""
    series: Series | None
    """None after loading."""
    saved_shares: Floats | None = None
    max_order: int | None = None
    """As the user gave it."""

    @property
    def time_sentence(self) -> str:
        return str(self.time_span)

    @property
    def name(self) -> str:
        """The series, as the formula has it."""
        response = self.model.estimate.design.formula.response
        return response.name if response else ""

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
    def zeros(self) -> roots.Complexes:
        """The roots of the characteristic equation."""
        return roots.characteristic_roots(self.phi[None]).ravel()

    @cached_property
    def cycle_shares(self) -> Floats:
        """Of the variance that the other predictors leave in the series, the share that goes with each cycle."""
        if self.saved_shares is not None and len(self.saved_shares) == np.count_nonzero(self.zeros.imag > 0):
            return self.saved_shares
        series, formula = self.series, self.model.estimate.design.formula
        if series and self.zeros.imag.any() and (other_terms(formula) or formula.offsets):
            series = _residuals(series, restrict(self.model, other_terms(formula)))
        return variance_shares(self.zeros, series)

    @cached_property
    def cycles(self) -> Cycles:
        return Cycles.of(self.zeros, self.cycle_shares, self.model.estimate.n + len(self.phi))

    @property
    def undoing(self) -> Undoing:
        """A model saved in format 1 does not hold what its changes would be added to."""
        return Undoing.of(self.model.estimate, bool(self.recent.bases))

    @cached_property
    def roles(self) -> dict[Variable, Role]:
        return roles_of(self.model.estimate, self.recent)

    @property
    def has_trend(self) -> bool:
        return not {"line", "trend"}.isdisjoint(self.roles.values())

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
        unit = np.eye(len(estimate.solution))
        coef, sigma = sampler.combinations(estimate.values(unit), estimate.whiten(unit))
        phi = self._by_lag(estimate.as_rows(unit[list(self.lags.values())]) @ coef)
        return Parameters(coef, phi, sigma, sampler.generator(1))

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
    remarks = (OrderChosen(criterion),) if scores else ()
    model = replace(model, remarks=remarks, reading=(*model.reading, *plan_notes(series.plan)))
    reach = max(lag_columns(model.estimate.design), default=0)
    ending = recent.end_of(series, reach, Undoing.of(model.estimate))
    return Process(model, order, ending, series.time_span, scores, series, None, max_order)


class ProcessMean(NamedTuple):
    """The level that the series settles about; NaN, with the reason, if there is none."""

    value: float
    lower: float = math.nan
    upper: float = math.nan
    reason: str = ""


def process_mean(process: Process, level: float = 0.95) -> ProcessMean:
    """c / (1 - sum of phi), with the delta method's interval."""
    estimate = process.model.estimate
    formula = estimate.design.formula
    if not process.stationary:
        return ProcessMean(math.nan, reason="the fit is not stationary")
    if other_terms(formula) or formula.offsets:
        return ProcessMean(math.nan, reason="the level moves with the other predictors")
    if not formula.intercept:
        return ProcessMean(0.0, 0.0, 0.0)
    remainder = 1 - float(process.phi.sum())
    mean = float(estimate.solution[0]) / remainder
    gradient = estimate.linear_combination(np.array([[1.0, *[mean] * len(process.lags)]]) / remainder)
    margin = t_quantile(level, estimate.df) * estimate.std_errors_of(gradient.whitened).item()
    return ProcessMean(mean, mean - margin, mean + margin)


def stationary_probability(process: Process, draws: int = 10_000, seed: int | None = 0) -> float:
    return float(roots.are_stationary(process.draws(draws, seed).phi).mean())


def dickey_fuller(process: Process) -> tuple[float, float]:
    """The augmented t = (sum of phi - 1) / its standard error, and MacKinnon's (2010) 10% limit for it."""
    estimate = process.model.estimate
    weights = np.zeros((1, len(estimate.solution)))
    weights[0, list(process.lags.values())] = 1.0
    total = estimate.linear_combination(weights, without_aliased=True)
    surface = _MACKINNON[2 if process.has_trend else int(estimate.centred)]
    t = ratio(total.values - 1, estimate.std_errors_of(total.whitened))
    return t.item(), sum(coefficient / estimate.n**power for power, coefficient in enumerate(surface))


def stationarity(process: Process, seed: int | None = 0) -> Stationarity:
    """The posterior alone would call most random walks stationary, so a test must reject a unit root as well."""
    probability = stationary_probability(process, seed=seed)
    if not process.stationary:
        return Stationarity("no", process.largest_modulus, probability, None)
    t, limit = dickey_fuller(process)
    doubt = t > limit or probability < 0.95
    return Stationarity("in doubt" if doubt else "yes", process.largest_modulus, probability, t if t > limit else None)


def instability(process: Process) -> Instability | None:
    if process.stationary:
        return None
    return Instability(process.largest_modulus if process.largest_modulus > 1 + roots.UNIT_TOLERANCE else 1.0)


def cycles(process: Process, level: float = 0.95, draws: int | None = None, seed: int | None = 0) -> Table:
    drawn = roots.characteristic_roots(process.rooted_draws(draws, seed).phi)
    return process.cycles.table(drawn, checked_level(level), process.unit)


def has_main_cycle(process: Process) -> bool:
    """Whether the first of the cycles is worth telling."""
    return bool(process.cycles.lasting.any())


def _require_stationary(process: Process) -> None:
    if not process.stationary:
        raise ModelError(f"Only a stationary series has a spectrum. {instability(process)}")


def _stationary_draws(process: Process, draws: Parameters) -> tuple[Floats, Floats, StationaryDraws]:
    """The coefficients and sigmas of the draws that have a spectrum."""
    _require_stationary(process)
    kept = roots.are_stationary(draws.phi)
    formula = process.model.estimate.design.formula
    note = StationaryDraws(int(kept.sum()), len(kept), bool(other_terms(formula) or formula.offsets))
    return draws.phi[kept], draws.sigma[kept], note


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
    title = f"Spectrum of {process.name}, with {percent(level)} intervals"
    return Table(columns, title, (Legend("spectrum", process.unit), note))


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
    note = "share is that of the model's variance between the troughs to either side, at the frequencies low and high."
    table = Table(columns, "Peaks of the spectrum", note if len(at) else "The spectrum is flat.")
    return table.take(np.argsort(-columns["share"], kind="stable"))


def share_table(process: Process, low: Any, high: Any, level: float, draws: int | None, seed: int | None) -> Table:
    level, ends = (
        checked_level(level),
        np.sort(_frequencies([finite_number(low, "low"), finite_number(high, "high")])),
    )
    phi, _, note = _stationary_draws(process, process.rooted_draws(draws, seed))
    shares = [
        np.diff(spectrum.cumulative_share(zeros, ends)) for zeros in (process.zeros, *roots.characteristic_roots(phi))
    ]
    lower, upper = roots.limits(np.array(shares)[1:], level)
    columns = {"low": ends[:1], "high": ends[1:], "share": shares[0], "lower": lower, "upper": upper}
    periods = " to ".join(number(1 / end) if end else "∞" for end in ends[::-1].tolist())
    title = f"Share of the variance of {process.name} at periods from {periods}, with its {percent(level)} interval"
    return Table(columns, title, [note])


def residual_series(process: Process) -> Series:
    series = process.rows_held()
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
