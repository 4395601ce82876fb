"""The sentences on series and autoregressions."""

from __future__ import annotations

import math
import shlex
from collections.abc import Callable
from typing import Any

from betahat.errors import counted, listing
from betahat.formula.syntax import backticked
from betahat.inference.distributions import percent
from betahat.note import words
from betahat.render.summary import proportion
from betahat.spelling import either, literal, option
from betahat.table import number
from betahat.table.cells import p_clause
from betahat.timeseries import notes


@words(notes.TimeSpan)
def _time_span(note: notes.TimeSpan) -> str:
    span = f"{note.column}, from {note.first} to {note.last} in steps of {note.step}"
    parts = [
        "the order of the rows" if note.column is None else span,
        note.absent and f"{counted(note.absent, 'time')} without a row",
        note.missing and f"{counted(note.missing, 'value')} missing",
        note.untimed and f"{counted(note.untimed, 'row')} without a time left out",
    ]
    return "; ".join(part for part in parts if part)


def _turning_point(window: int) -> str:
    side = "the value" if window == 1 else f"the {window} values"
    return (
        f"A peak is a value higher than {side} before it and {side} after it, and a trough is lower than those. The "
        "next is the first from step 1 on."
    )


_LEGENDS: dict[str, str | Callable[[Any], str]] = {
    "time": "Time is {}.",
    "bands": lambda level: (
        f"For independent values, {percent(level)} of the acf and pacf lie within ± band. bartlett_band is the wider "
        "limit for the acf that allows for correlation at the shorter lags."
    ),
    "ljung-box": lambda fitted: (
        "ljung_box and p_value test that there is no autocorrelation up to that lag"
        + (f", with degrees of freedom less the {counted(fitted, 'fitted lag')}." if fitted else ".")
    ),
    "pairs": "Each lag uses the pairs in which both values are present, and is undefined if there are none.",
    "pacf limit": "The pacf is computed up to lag {:,}.",
    "pacf undefined": (
        "The pacf is undefined from lag {:,}: no stationary series has the autocorrelations up to there."
    ),
    "paths": lambda draws: (
        f"The intervals come from {counted(draws, 'simulated path')}, and include the uncertainty in the "
        "coefficients and in sigma."
    ),
    "median": (
        "In the unit of {}, undoing the scale gives the median. The mean allows for the spread about that, as if it "
        "were normal before the scale is undone. For a total, add up the means."
    ),
    "no mean": "In the unit of {}, undoing the scale gives the median. No finite mean follows from this scale.",
    "added up": "The columns for {0} add up each path's changes, from the last values of {0}.",
    "no base": "A step whose change would be added to a missing value of {} is left out.",
    "holidays": (
        "The dates skip holidays that fell by the same rule in each of the last three years or more. Any other "
        "holiday would move them on, and not change the values."
    ),
    "long run": (
        "estimate is how far {} moves in the end if the term rises by 1 and stays there (for a trend, its slope). "
        "short_run is the sum of the term's coefficients over its lags, before the series feeds back on itself."
    ),
    "long run in doubt": "A unit root is not ruled out, and with one there is no long run: take these as rough.",
    "overflow": "A value too large for any number in that unit is left out.",
    "trailing rows": "Steps count from the last value of {}, and not from the later rows that have none.",
    "bridged": ("Some of the last values are missing. Each path draws them from what the values around them imply."),
    "future certain": "The future values of the other predictors are taken as certain.",
    "future unused": "The model has no predictor that needs future values, so those given were not used.",
    "turning point": _turning_point,
    "turning shares": lambda draws: (
        "Peak and trough are the probabilities that the next one falls at that step; the last two columns, that it "
        f"has come by then. They are shares of {counted(draws, 'simulated path')}."
    ),
    "cycles": (
        "Period and half-life are in {}. At each step a swing shrinks to the fraction modulus. Share is the part of "
        "the variance in the data, beyond any other predictors, at periods near that one. Cycles that last come "
        "first, by share."
    ),
    "cycle probability": (
        "Probability is the posterior probability that the pair of roots is complex, and so a cycle at all."
    ),
    "no cycle": "No root is complex, so the model has no cycle.",
    "roots": (
        "The series is stationary if every modulus is below 1. A pair of complex roots is a cycle, a positive root a "
        "steady decay or growth, and a negative root an alternation."
    ),
    "peaks": (
        "share is that of the model's variance between the troughs to either side, at the frequencies low and high."
    ),
    "flat spectrum": "The spectrum is flat.",
    "spectrum": (
        "frequency is in cycles a step, and period in {}. cumulative_share is the share of the variance at "
        "frequencies up to that one."
    ),
    "highest order": lambda order: (
        f"The best order is the highest that was tried; {option('max_order', order)} may find a better one."
    ),
}


@words(notes.Legend)
def _legend(note: notes.Legend) -> str:
    legend = _LEGENDS[note.topic]
    return legend.format(note.detail) if isinstance(legend, str) else legend(note.detail)


@words(notes.OrderChosen)
def _order_chosen(note: notes.OrderChosen) -> str:
    return f"The order was chosen by {note.criterion.upper()} on these data; tests and intervals take it as given."


@words(notes.OtherOrder)
def _other_order(note: notes.OtherOrder) -> str:
    return f"{note.criterion.upper()} would choose order {note.order}."


@words(notes.StationaryDraws)
def _stationary_draws(note: notes.StationaryDraws) -> str:
    which = f", from the {counted(note.kept, 'stationary draw')} of {note.drawn:,}" * (note.kept < note.drawn)
    held = " The other predictors are held fixed." * note.has_predictors
    return f"lower and upper are posterior limits{which}.{held}"


def _argument(series: str) -> str:
    return either(literal(series), shlex.quote(series))


@words(notes.Instability)
def _instability(note: notes.Instability) -> str:
    if note.modulus == 1:
        return "The fit has a unit root, so it is not stationary: a shock never dies away."
    digits = 3 + max(0, -math.floor(math.log10(note.modulus - 1)))
    return (
        f"The fit is explosive, not stationary: a root has modulus {number(note.modulus, digits)}, so a shock doubles "
        f"every {number(math.log(2) / math.log(note.modulus), 3)} steps."
    )


@words(notes.Lacking)
def _lacking(note: notes.Lacking) -> str:
    parts = [*["a trend"] * note.trend, *(f"a season of {period:,} steps" for period in note.seasons)]
    root = {"explosive": "the fit is not stationary", "unit root": "a unit root is not ruled out"}.get(note.root)
    text = ", and ".join(filter(None, [f"the series has {listing(parts)} that the model lacks" * bool(parts), root]))
    return f"{text[0].upper()}{text[1:]}."


@words(notes.Advised)
def _advised(note: notes.Advised) -> str:
    advice = f"To end this, {note.advice}" if isinstance(note.advice, notes.Refit) else str(note.advice).capitalize()
    return f"{note.fault} {advice}."


@words(notes.Contest)
def _contest(note: notes.Contest) -> str:
    rival = {"naive": "the naive forecast", "seasonal": "the seasonal naive forecast", "mean": "the mean so far"}
    change = abs(note.ratio - 1)
    size = f"{change:.0%}" if change >= 0.0095 else "under 1%"
    if note.outcome == "lost":
        error = f"is {size} larger" if note.ratio < 3 else f"is {number(note.ratio, 2)} times as large"
        error = error if math.isfinite(note.ratio) else "is larger"
        return f"The model does not beat {rival[note.rival]}: over all steps its error {error}."
    if note.outcome == "unclear":
        return (
            f"The model does not clearly beat {rival[note.rival]}: its error is {size} smaller, which could be chance."
        )
    but = f", though not at step{'s' * (len(note.lost) > 1)} {listing(map(str, note.lost))}" * bool(note.lost)
    return f"The model beats {rival[note.rival]}: over all steps its error is {size} smaller{but}."


@words(notes.Coverage)
def _coverage(note: notes.Coverage) -> str:
    verdict = ", so they were too narrow" * note.narrow
    return f"Its {percent(note.level)} intervals held {note.held:.0%} of the values{verdict}."


@words(notes.BacktestDesign)
def _backtest_design(note: notes.BacktestDesign) -> str:
    order = "the order as given"
    if note.orders:
        order = f"the order chosen again ({' to '.join(map(str, dict.fromkeys(note.orders)))})"
    rivals = ["naive repeats the last value"]
    rivals += [f"seasonal repeats the last {note.season:,}"] * bool(note.season)
    rivals += ["mean is the mean so far"] * note.has_mean
    known = " The other predictors' later values were taken as known." * note.has_predictors
    return (
        f"At each of {counted(note.origins, 'origin')} near the end, the model was fitted to the values so far, with "
        f"{order}; its terms are those chosen with the whole series in view.{known} Of the simple forecasts, "
        f"{listing(rivals)}."
    )


@words(notes.Stationarity)
def _stationarity(note: notes.Stationarity) -> str:
    share = note.probability  # of draws, and so never quite a certainty
    chance = "over 0.999" if share > 0.999 else "under 0.001" if share < 0.001 else f"{share:.3f}"
    modulus = number(note.modulus, 4 if abs(note.modulus - 1) > 1e-3 else 8)
    text = f"{note.verdict}: the largest root has modulus {modulus}; posterior probability {chance}"
    if note.unit_root_t is None:
        return text
    return f"{text}; a unit root is not ruled out (Dickey-Fuller t = {note.unit_root_t:.2f}, p > 0.1)"


@words(notes.LjungBox)
def _ljung_box(note: notes.LjungBox) -> str:
    verdict = "autocorrelation is left" if note.left else "no sign of autocorrelation"
    return f"{verdict} (Ljung-Box to lag {note.lags}, {p_clause(note.p_value)})"


@words(notes.Refit)
def _refit(note: notes.Refit) -> str:
    order = f" with {option('order', note.order)}"
    if note.order is None:
        order = ", and let the order be chosen" * note.drops_order
    return f"fit {_argument(note.series)}{order}"


@words(notes.NoRemedy)
def _no_remedy(note: notes.NoRemedy) -> str:
    if note.better_order:
        return f"AIC prefers {option('order', note.better_order)}; some would remain, so take the intervals as rough"
    return {
        "lacking": "no trend, season, scale or differencing that was tried ends this, so forecast only a few steps",
        "autocorrelation": "no order or scale that was tried ends this, so take the intervals as rough",
        "scale": "no other scale of the series that was tried ends this, so take the intervals as rough",
    }[note.fault]


@words(notes.Drifting)
def _drifting(note: notes.Drifting) -> str:
    return (
        f"The errors are slow to return to 0: their coefficients add up to {proportion(note.total)}, which "
        f"{note.rows:,} rows can hardly tell from 1. The standard errors of the intercept, a trend and any slowly "
        "changing term may be much too small. Compare a model of the changes, with diff()."
    )


@words(notes.LastingErrors)
def _lasting_errors(note: notes.LastingErrors) -> str:
    return (
        f"The errors' coefficients add up to {proportion(note.total)}, so over the {number(note.rows, 3)} rows of an "
        f"average {note.unit} an error hardly returns to 0. It acts as a lasting effect of that {note.unit}, which the "
        f"model takes to be unrelated to the predictors. Compare a fit that absorbs it, with | {backticked(note.unit)} "
        f"and {option('cluster', note.unit)}, or one of the changes, with diff()."
    )


@words(notes.Undamped)
def _undamped(note: notes.Undamped) -> str:
    return (
        f"The errors swing with a period of {number(note.period, 3)} steps, and hardly die down. If that is a season "
        "which the formula lacks, add its terms, such as month() or fourier()."
    )


@words(notes.ShortUnits)
def _short_units(note: notes.ShortUnits) -> str:
    return (
        f"Each {note.unit} has its own coefficients and, on average, {number(note.rows, 3)} rows. Fitting those makes "
        f"the errors' correlation look smaller than it is. Standard errors by {option('cluster', note.unit)}, in "
        f"place of {option('errors')}, do not depend on it."
    )


@words(notes.FlatLikelihood)
def _flat(note: notes.FlatLikelihood) -> str:
    return "The rows do not determine the errors' coefficients, which so have no standard errors. Lower the order."


@words(notes.ErrorCycles)
def _cycles(note: notes.ErrorCycles) -> str:
    posterior = (
        " Probability is that of the roots being complex, and so a cycle at all. It and the intervals take the "
        "posterior of the errors' coefficients as normal."
    )
    return (
        f"Period and half-life are in {note.step}; each step shrinks a swing to the fraction modulus. Share is the "
        f"part of the fitted errors' variance at periods near that one.{posterior * note.with_intervals}"
    )
