"""Advice for an autoregression. Each piece is tried out first, and given only if it ends the fault."""

from __future__ import annotations

from collections.abc import Callable, Iterable
from contextlib import suppress

from betahat.errors import BetahatError
from betahat.estimation.model import Model
from betahat.timeseries.notes import NoRemedy, Refit
from betahat.timeseries.order import score_orders
from betahat.timeseries.process import Process, estimate_process, residual_test
from betahat.timeseries.series import open_series


def for_instability(process: Process) -> Refit | NoRemedy:
    others = process.alternatives
    tried = (others.growth, others.trend, *others.seasonal_changes, *others.changes)
    return _first(process, _at_same_order(process, tried), lambda fit: fit.stationary) or NoRemedy("instability")


def for_autocorrelation(process: Process) -> Refit | NoRemedy:
    """The smallest change first: the order that the criterion would choose, a few more lags, another series."""
    others = process.alternatives
    longer = [Refit(others.same, process.order + more) for more in (1, 2, 4, 8, 13)]
    tried = [
        *([] if process.scores else [Refit(others.same, None)]),
        *longer[:3],
        *_at_same_order(process, (others.trend, *others.scales, *others.seasonal_changes, *others.changes)),
        *longer[3:],
        *(Refit(text, None) for text in others.changes + others.seasonal_changes if not process.scores),
    ]

    def is_white(fit: Process) -> bool:
        test = residual_test(fit)
        enough_rows = fit.model.estimate.df_resid >= 2 * fit.order
        return bool(test and not test.left and enough_rows and fit.stationary >= process.stationary)

    if refit := _first(process, tried, is_white):
        return refit
    with suppress(BetahatError):
        if not process.scores and (best := score_orders(process.rows_held(), None, "aic").best) > process.order:
            return NoRemedy("autocorrelation", best)
    return NoRemedy("autocorrelation")


def another_scale(process: Process, is_sound: Callable[[Model], bool]) -> Refit | NoRemedy:
    """A log or a root of the series, and so of its lags too."""
    tried = _at_same_order(process, process.alternatives.scales)
    return _first(process, tried, lambda fit: is_sound(fit.model)) or NoRemedy("scale")


def _at_same_order(process: Process, series: Iterable[str | None]) -> list[Refit]:
    return [Refit(text, None if process.scores else process.order) for text in series if text]


def _first(process: Process, refits: Iterable[Refit], passes: Callable[[Process], bool]) -> Refit | None:
    series, scores = process.series, process.scores
    for refit in refits if series else ():
        assert series
        most = len(scores.sse) - 1 if scores and refit.order is None else None
        with suppress(BetahatError):  # too few rows, or a value that has no logarithm
            opened = open_series(refit.series, series.source, series.plan.time or False)
            if passes(estimate_process(opened, refit.order, most, scores.criterion if scores else "aic")):
                return refit
    return None
