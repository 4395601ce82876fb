"""What an autoregression lacks, and advice. Each piece is tried out first, and given only if it ends the fault."""

from __future__ import annotations

import itertools
import math
from collections.abc import Callable, Iterable, Iterator
from contextlib import suppress
from typing import NamedTuple
from weakref import WeakKeyDictionary

import numpy as np

from betahat.design.calendar_seasons import Season
from betahat.design.transforms import FUNCTIONS
from betahat.diagnostics.finding import LEAST_SHARE
from betahat.diagnostics.time_order import lags_of_predictors
from betahat.errors import BetahatError
from betahat.estimation.model import Model
from betahat.formula.terms import mentions
from betahat.inference.f_tests import f_of_sums
from betahat.timeseries.alternatives import scales, written
from betahat.timeseries.held_columns import TREND
from betahat.timeseries.notes import Lacking, NoRemedy, Refit
from betahat.timeseries.order import score_orders
from betahat.timeseries.process import Process, estimate_process, residual_series, residual_test
from betahat.timeseries.seasons import seasons_of
from betahat.timeseries.series import open_series
from betahat.timeseries.stationarity import judge_stationarity

_ALPHA = 0.001
_LEAST_ROWS = 20
_LONG = 20_000
"""For a longer series, the other models are tried at its own order."""
_CHARGE = 4.0
"""Added to AIC for each change to the model, so that none is advised for a slight gain."""
_UNIT_ROOT_CHARGE = 8.0
"""Where a unit root is in question, a trend then beats a difference only past Dickey and Fuller's 5% limit."""


class Misspecification(NamedTuple):
    """What a model lacks, and the model that has it."""

    fault: Lacking
    advice: Refit | NoRemedy
    mended: Process | None


class _Faults(NamedTuple):
    root: str
    """Empty, or "explosive" or "unit root"."""
    trend: bool
    seasons: tuple[Season, ...]


class _Rival(NamedTuple):
    scale: str
    differences: tuple[int, ...]
    terms: tuple[str, ...]
    refit: Refit
    fit: Process


_FOUND: WeakKeyDictionary[Process, Misspecification | None] = WeakKeyDictionary()


def misspecification(process: Process) -> Misspecification | None:
    """None if the series shows no trend, season or unit root that the model lacks, or is no longer at hand."""
    if process not in _FOUND:
        _FOUND[process] = _misspecification(process) if process.series else None
    return _FOUND[process]


def _misspecification(process: Process) -> Misspecification | None:
    faults = _faults(process)
    if not any(faults):
        return None
    sound = (rival for rival in _rivals(process, faults) if not any(_faults(rival.fit)))
    best, periods = next(sound, None), {season.period for season in faults.seasons}
    if best is None:
        return Misspecification(Lacking(faults.root, faults.trend, tuple(sorted(periods))), NoRemedy("lacking"), None)
    if not _is_white(best.fit):
        best = next((rival for rival in itertools.islice(sound, 3) if _is_white(rival.fit)), best)
    # Many lags can mimic a trend or a season so well that only the better model shows it.
    periods |= {one.period for one in _seasons(process) if one.term in best.terms or one.period in best.differences}
    trend = faults.trend or TREND in best.terms
    return Misspecification(Lacking(faults.root, trend, tuple(sorted(periods))), best.refit, best.fit)


def _faults(process: Process) -> _Faults:
    estimate = process.model.estimate
    verdict = judge_stationarity(process).verdict if process.lags else "yes"
    if estimate.n < _LEAST_ROWS or estimate.exact:
        return _Faults("explosive" * (verdict == "no" and not estimate.exact), False, ())
    root = {"yes": "", "in doubt": "unit root", "no": "explosive"}[verdict]
    trend = not root and not process.has_trend and _improves(process, TREND)  # a unit root would inflate its t
    return _Faults(root, trend, tuple(season for season in _seasons(process) if _improves(process, season.term)))


def _seasons(process: Process) -> list[Season]:
    """Those that the model has no term for. Its terms are taken to be for the shortest."""
    return seasons_of(process.whole_series())[sum(role == "season" for role in process.roles.values()) :]


def _allows(process: Process, term: str) -> bool:
    """Where the data has a column named trend, that word does not count the steps."""
    counts = process.whole_series().source.anew(True).adds_trend
    return counts or TREND not in mentions(f"~ {term}", FUNCTIONS)[0]


def _improves(process: Process, term: str) -> bool:
    """The F test of one more term, at the same order."""
    larger = _fitted(process, Refit(written(process, added=[term]), process.order)) if _allows(process, term) else None
    old = process.model.estimate
    if larger is None or larger.model.estimate.n != old.n:
        return False
    new = larger.model.estimate
    df, gain = old.df_resid - new.df_resid, old.sse - new.sse
    if df < 1 or len(new.design.names) - len(old.design.names) > df:  # the model had some of it
        return False
    large = gain / old.sse - df / old.df_resid >= LEAST_SHARE  # beyond what chance would remove
    return bool(large and (new.exact or f_of_sums((gain, df), (new.sse, new.df_resid))[1] < _ALPHA))


def _rivals(process: Process, faults: _Faults) -> list[_Rival]:
    """Models with a logarithm, a trend, differences and seasons, the best by AIC first.

    Each gives the density of the series given its past, so they compare on the rows that all can use; that of a
    logarithm takes its Jacobian.
    """
    series, long = process.whole_series(), process.whole_series().n > _LONG
    seasons = _seasons(process)[: 0 if long else 1]
    seasonal = {tuple(season.term for season in some) for some in (faults.seasons, faults.seasons or seasons)}
    trends = [(), (TREND,)]
    ways: list[tuple[tuple[int, ...], tuple[str, ...]]]  # the lags of the differences, and the terms to add
    ways = [((), trend + terms) for trend in trends[: 2 - process.has_trend] for terms in sorted(seasonal)]
    if (faults.root or not long) and not process.model.estimate.design.formula.offsets:
        ways += [((1,), trend + terms) for trend in trends[: 2 - long] for terms in sorted(seasonal)]
        ways += [(lags, ()) for one in seasons if one.period <= 24 for lags in ((one.period,), (1, one.period))]
        ways += [((1, 1), ())] * bool(faults.root and not long)
    found = []
    for scale, (lags, terms) in itertools.product(["", *{"log"}.intersection(scales(process))], ways):
        refit = Refit(written(process, scale, lags, terms), process.order if long else None, not process.scores)
        allowed = (scale or lags or terms) and all(_allows(process, term) for term in terms)
        if allowed and (fit := _fitted(process, refit)):
            found.append(_Rival(scale, lags, terms, refit, fit))
    residuals = [
        0 * series.values if one.fit.model.estimate.exact else residual_series(one.fit).values for one in found
    ]
    shared, scores = np.isfinite(sum(residuals, series.values)), []
    for (scale, lags, terms, _, fit), errors in zip(found, residuals, strict=True):
        deviance = shared.sum() * math.log(max(float(errors[shared] @ errors[shared]), 1e-300))
        deviance += 2 * np.log(series.values[shared]).sum() if scale else 0.0
        deviance += _UNIT_ROOT_CHARGE * bool(faults.root and not lags)
        scores.append(deviance + 2 * fit.model.estimate.rank + _CHARGE * (bool(scale) + len(lags) + len(terms)))
    return [found[place] for place in np.argsort(scores, kind="stable")]


def _is_white(process: Process) -> bool:
    test = residual_test(process)
    return bool(test and not test.left and process.model.estimate.df_resid >= 2 * process.order)


def for_autocorrelation(process: Process) -> Refit | NoRemedy:
    """The smallest change first: the criterion's order, the predictors' lags, a few more lags, another series."""
    found, same = misspecification(process), written(process)
    if found and found.mended and _is_white(found.mended):
        return found.advice
    longer = [Refit(same, process.order + more) for more in (1, 2, 4, 8, 13)]
    periods = [season.period for season in seasons_of(process.whole_series()) if process.order < season.period <= 60]
    plan = process.whole_series().plan
    lags = lags_of_predictors(plan.formula, (plan.time, TREND))
    tried = [
        *([] if process.scores else [Refit(same, None, True)]),
        *([Refit(written(process, added=lags), None if process.scores else process.order)] if lags else []),
        *longer[:3],
        *(Refit(same, period + more) for period in periods for more in (0, 1)),
        *_on_other_scales(process),
        *longer[3:],
    ]
    if refit := _first(process, tried, lambda fit: _is_white(fit) and fit.stationary >= process.stationary):
        return refit
    with suppress(BetahatError):
        if not process.scores and (best := score_orders(process.whole_series(), None, "aic").best) > process.order:
            return NoRemedy("autocorrelation", best)
    return NoRemedy("autocorrelation")


def another_scale(process: Process, is_sound: Callable[[Model], bool]) -> Refit | NoRemedy:
    """A log or a root of the series, and so of its lags too."""
    found = misspecification(process)
    if found and found.mended and is_sound(found.mended.model):
        return found.advice
    return _first(process, _on_other_scales(process), lambda fit: is_sound(fit.model)) or NoRemedy("scale")


def _on_other_scales(process: Process) -> Iterator[Refit]:
    return (Refit(written(process, scale), None if process.scores else process.order) for scale in scales(process))


def _first(process: Process, refits: Iterable[Refit], passes: Callable[[Process], bool]) -> Refit | None:
    return next((refit for refit in refits if (fit := _fitted(process, refit)) and passes(fit)), None)


def _fitted(process: Process, refit: Refit) -> Process | None:
    series, criterion = process.whole_series(), process.scores.criterion if process.scores else "aic"
    try:
        opened = open_series(refit.series, series.source, series.plan.time or False)
        return estimate_process(opened, refit.order, process.max_order if refit.order is None else None, criterion)
    except BetahatError:  # too few rows, or a value that has no logarithm
        return None
