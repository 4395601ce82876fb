"""A trend or a season that the model of a series lacks."""

from __future__ import annotations

from collections.abc import Iterator
from contextlib import suppress

import numpy as np

from betahat.design.transforms import transform_of
from betahat.diagnostics.evidence import Evidence
from betahat.diagnostics.finding import Finding, Statistic, not_checked, strength, verdict_of
from betahat.diagnostics.further import Offer, TermTest, scores
from betahat.diagnostics.notes import TrendAndSeason
from betahat.diagnostics.remedy import Remedy
from betahat.diagnostics.serial import order_of, trending_predictors, unit_root
from betahat.errors import BetahatError
from betahat.formula.syntax import backticked, names_in
from betahat.inference.distributions import f_p_value
from betahat.selection import candidates

_ALPHA = 0.001
_USUAL_PERIODS = (4, 7, 12, 24)
_YEAR = 365.25


def trend_and_season(evidence: Evidence) -> Finding:
    """The F tests of the time itself, and of each season that the series holds three times."""
    unit, time, *_ = evidence.once(order_of)
    if unit or time is None or not np.ptp(evidence.numbers(time)):
        return not_checked("panel" if unit else "no time")
    offers = [Offer("season", candidates.written(evidence.model, code)) for code in _seasons(evidence, time)]
    if not has_trend(evidence, time):
        offers.append(Offer("trend", candidates.written(evidence.model, backticked(time))))
    found = [
        _discounted(evidence, one, len(offers)) if one.subject == "trend" and one.strength != "none" else one
        for one in scores(evidence, offers, _ALPHA, len(offers))
    ]
    if not found:
        return not_checked("no season")
    best = min(
        found,
        key=lambda one: (one.strength != "clear", -one.gain if one.strength == "clear" else one.statistic.p_value),
    )
    verdict, code = verdict_of(best.strength), best.addition.code
    note = TrendAndSeason(best.strength, best.statistic.p_value, time, "trend" if best.subject == "trend" else "season")
    if verdict == "ok":
        return Finding(verdict, note, (best.statistic,))
    return Finding(verdict, note, (best.statistic,), Remedy(added=(code,)), (code,), gain=best.gain)


def has_trend(evidence: Evidence, time: str) -> bool:
    """Whether a predictor is the time, or a function of it that keeps rising or falling."""
    design, places = evidence.estimate.design, evidence.once(order_of).places
    for variable in (one for one in design.formula.variables if one not in design.factors):
        steps = np.diff(evidence.values(variable)[0][places])
        along = transform_of(variable.expression).spline and names_in(variable.expression)[0].key == time
        if along or (steps > 0).all() or (steps < 0).all():
            return True
    return False


def _seasons(evidence: Evidence, time: str) -> Iterator[str]:
    times, code = np.unique(evidence.numbers(time)), backticked(time)
    step, span = np.quantile(np.diff(times), 0.02), np.ptp(times)
    if evidence.model.source.kind(time) == "date":
        if step < 0.3 and span >= 3:
            yield f"hour({code})"
        if step < 1.1 and span >= 21:
            yield f"weekday({code})"
        if step < 100 and span + step >= 3 * _YEAR - 5:
            yield f'fourier({code}, "year", 3)' if step < 20 else f"{'month' if step < 80 else 'quarter'}({code})"
    elif 1000 < times[0] < times[-1] < 2200:  # years, and perhaps their fractions
        if (period := round(1 / step)) in (2, 4, 12) and span + step >= 2.99:
            yield f"C(round({period} * {code}) %% {period})"
    elif step == 1 and not (times % 1).any():
        yield from (f"C({code} %% {period})" for period in _USUAL_PERIODS if 4 * period <= span + 1)


def _discounted(evidence: Evidence, score: TermTest, tests: int) -> TermTest:
    """Residuals with a memory seem to drift, so F is divided by (1 + r)/(1 - r). A unit root comes first."""
    addition, p_value = score.addition, score.statistic.p_value
    wanders = False
    with suppress(BetahatError):
        trial = evidence.after(Remedy(added=(addition.code,)))
        residuals = trial.on_sample.scaled[trial.once(order_of).places]
        r = float(
            np.clip(residuals[1:] @ residuals[:-1] / (residuals @ residuals + 1e-300) + 4 / len(residuals), 0, 0.999)
        )
        p_value = max(p_value, float(f_p_value(addition.f * (1 - r) / (1 + r), 1, addition.df_resid)))
        if unit_root(evidence).verdict == "problem" and not trial.estimate.exact:
            wanders = trending_predictors(evidence) > 0 or unit_root(trial).verdict == "problem"
    statistic = Statistic(f"F for {addition.code}, allowing for autocorrelation", addition.f, 1, p_value)
    judged = strength(p_value, 0 if wanders else _ALPHA, score.strength != "small", tests)
    return score._replace(statistic=statistic, strength=judged)
