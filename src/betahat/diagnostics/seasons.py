"""A trend or a season that the model of a series lacks."""

from __future__ import annotations

from contextlib import suppress

import numpy as np

from betahat.design.calendar import MONTH, Clock
from betahat.design.calendar_seasons import USUAL_PERIODS, are_years, counted_season, date_seasons
from betahat.diagnostics.added_terms import TermTest, offer, term_tests
from betahat.diagnostics.evidence import Evidence
from betahat.diagnostics.finding import Finding, Statistic, not_checked, strength, verdict_of
from betahat.diagnostics.notes import TrendAndSeason
from betahat.diagnostics.remedy import Remedy
from betahat.diagnostics.time_order import (
    has_trend,
    order_of,
    residual_correlation,
    trending_predictors,
)
from betahat.diagnostics.unit_root import unit_root
from betahat.errors import BetahatError
from betahat.formula.syntax import backticked
from betahat.inference.distributions import f_p_value

_ALPHA = 0.001


def trend_and_season(evidence: Evidence) -> Finding:
    """The F tests of the time itself, and of each season that the series holds three times."""
    unit, time, *_ = evidence.once(order_of)
    if unit or time is None or not np.ptp(evidence.numbers(time)):
        return not_checked("panel" if unit else "no time")
    offers = [offer(evidence, "season", code) for code in _seasons(evidence, time)]
    if not has_trend(evidence, time):
        offers.append(offer(evidence, "trend", backticked(time)))
    found = [
        _discounted(evidence, one, len(offers)) if one.subject == "trend" and one.strength != "none" else one
        for one in term_tests(evidence, offers, _ALPHA, len(offers))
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


def _seasons(evidence: Evidence, time: str) -> list[str]:
    """The times may be a sample, or on no grid, so their step is taken to be one of the shortest between them."""
    times, code = np.unique(evidence.numbers(time)), backticked(time)
    step, seasons = float(np.quantile(np.diff(times), 0.02)), []
    if evidence.model.source.kind(time) == "date":
        clock = Clock("month", round(step / MONTH)) if step > 27 else Clock("day", step)
        step, seasons = 12 * MONTH / clock.per_year, date_seasons(clock, code)
    elif are_years(times):
        period = max(round(1 / step), 1)
        step, seasons = 1 / period, [counted_season(period, f"round({period} * {code})")]
    elif step == 1 and not (times % 1).any():  # only a guess, so it takes a fourth turn
        seasons = [counted_season(period, code) for period in USUAL_PERIODS if 4 * period <= np.ptp(times) + 1]
    return [season.term for season in seasons if season.is_held_by(round(np.ptp(times) / step) + 1)]


def _discounted(evidence: Evidence, score: TermTest, tests: int) -> TermTest:
    """Residuals with a memory seem to drift, so F is divided by (1 + r)/(1 - r). A unit root comes first."""
    addition, p_value = score.addition, score.statistic.p_value
    wanders = False
    with suppress(BetahatError):
        trial = evidence.after(Remedy(added=(addition.code,)))
        r = min(max(residual_correlation(trial.on_sample) + 4 / len(trial.rows), 0), 0.999)  # 4/n is its bias
        p_value = max(p_value, float(f_p_value(addition.f * (1 - r) / (1 + r), 1, addition.df_resid)))
        if unit_root(evidence).verdict == "problem" and not trial.estimate.exact:
            wanders = trending_predictors(evidence) > 0 or unit_root(trial).verdict == "problem"
    statistic = Statistic(f"F for {addition.code}, allowing for autocorrelation", addition.f, 1, p_value)
    judged = strength(p_value, 0 if wanders else _ALPHA, score.strength != "small", tests)
    return score._replace(statistic=statistic, strength=judged)
