"""Forecasts and turning points, from posterior predictive paths."""

from __future__ import annotations

import math
from collections import deque
from collections.abc import Iterator, Sequence
from functools import reduce
from itertools import tee
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from betahat.arguments import whole_number
from betahat.arrays import Floats
from betahat.errors import ModelError, counted
from betahat.inference.distributions import checked_level, percent
from betahat.inference.response import ResponseScale
from betahat.note import Note
from betahat.table import Table
from betahat.timeseries.notes import Legend, TimeSpan
from betahat.timeseries.origin import MAX_STEPS, MAX_WINDOW, predictors_until
from betahat.timeseries.paths import CEILING, bridged_steps, paths, steps_supplied
from betahat.timeseries.process import Process
from betahat.timeseries.stationarity import instability

DRAWS = 20_000
_USUAL_STEPS = 10
_ONE_SD = math.erf(0.5**0.5)
"""The share of a normal distribution that lies within a standard deviation of its mean."""


def _horizon(process: Process, steps: int | None, future: Any, beyond: int = 0) -> int:
    """By default as far as the other predictors are known, if the model has any, less the steps looked `beyond`."""
    if steps is not None:
        return whole_number(steps, "steps", 1, MAX_STEPS)
    supplied = steps_supplied(process, future)
    return max(supplied - beyond, 1) if supplied else _USUAL_STEPS


class Fan(NamedTuple):
    centre: Floats
    """The recursion without shocks, at each step."""
    limits: Floats
    """Levels by 2 by steps."""

    @classmethod
    def of(cls, rows: Any) -> Fan:
        """From `centre_and_quantiles` at each step."""
        found = np.transpose(rows)
        return cls(found[0], found[1:].reshape(-1, 2, len(rows)))

    def undone(self, scale: ResponseScale) -> Fan:
        """A monotone scale keeps the quantiles."""
        return Fan(scale.median(self.centre), np.stack(scale.limits(self.limits[:, 0], self.limits[:, 1]), axis=1))


def centre_and_quantiles(values: Floats, levels: Sequence[float]) -> Floats:
    """Over the last axis, which has the paths: the first of them is the recursion."""
    tails = [(1 + side * level) / 2 for level in levels for side in (-1, 1)]
    with np.errstate(invalid="ignore"):
        return np.concatenate([values[..., :1], np.quantile(values[..., 1:], tails, axis=-1).T], axis=-1)


def fans(
    process: Process, steps: int | None, future: Any, levels: Sequence[float], draws: int, seed: int | None
) -> tuple[Fan, Fan]:
    """The forecast of the series, and the same with any changes added up."""
    steps, levels, back = _horizon(process, steps, future), list(map(checked_level, levels)), process.back_transform
    drawn, again = tee(paths(process, steps, future, process.draws(draws, seed)))
    rows, sums = [], []
    for step, (values, total) in enumerate(zip(drawn, back.added_up(again, process.origin.bases), strict=True)):
        rows.append(centre_and_quantiles(values, levels))
        sums.append(centre_and_quantiles(total, levels) if back.changes else rows[-1])
        if not np.abs(rows[-1]).max() < CEILING * 1e-10:
            cause = instability(process) or "Too many of the plausible models are explosive."
            raise ModelError(
                f"The forecast grows past any number after {counted(step, 'step')}; ask for fewer. {cause}"
            )
    return Fan.of(rows), Fan.of(sums)


def times_ahead(process: Process, count: int, future: Any) -> NDArray[Any] | None:
    """Of steps 0 to `count`."""
    origin, time = process.origin, process.model.estimate.design.plan.time
    if origin.clock is None or time is None:
        return None
    return origin.clock.shown(np.asarray(predictors_until(origin, process.model, count, future)[time][-origin.first :]))


def _steps(process: Process, count: int, future: Any) -> dict[str, Any]:
    times = times_ahead(process, count, future)
    return {"step": np.arange(1, count + 1)} | ({} if times is None else {"time": times[1:]})


def _notes(process: Process, future: Any) -> Iterator[Note]:
    origin = process.origin
    if unstable := instability(process):
        yield unstable
    if origin.clock is None:
        yield Legend("time", TimeSpan(None, "", "", "", 0, 0, 0))
    elif origin.clock.span:
        yield Legend("holidays")
    if origin.trailing:
        yield Legend("trailing rows", process.name)
    if bridged_steps(process):
        yield Legend("bridged")
    if origin.columns or future is not None:
        yield Legend("future certain" if origin.columns else "future unused")


def forecast_table(
    process: Process, steps: int | None, future: Any, level: float, draws: int, seed: int | None
) -> Table:
    fan, sums = fans(process, steps, future, [level, _ONE_SD], draws, seed)
    columns = _steps(process, len(fan.centre), future)
    columns |= zip(("prediction", "lower", "upper"), (fan.centre, *fan.limits[0]), strict=True)
    notes = [Legend("paths", int(draws))]
    if back := process.back_transform:
        scale, original = back.scale, sums.undone(back.scale)
        undone = {"median": original.centre}
        if scale.has_mean and not scale.linear:
            # A few explosive draws would swamp the paths' own mean and variance, but not their quantiles.
            with np.errstate(over="ignore", invalid="ignore"):
                undone["mean"] = scale.mean(sums.centre, (np.ptp(sums.limits[1], axis=0) / 2) ** 2)
        undone["lower"], undone["upper"] = original.limits[0]
        if back.changes:
            notes.append(Legend("added up", scale.name))
        if not scale.linear:
            notes.append(Legend("median" if scale.has_mean else "no mean", scale.name))
        if any(np.isnan(base).any() for base in process.origin.bases):
            notes.append(Legend("no base", scale.name))
        if scale.has_mean and np.isinf([*undone.values()]).any():
            notes.append(Legend("overflow"))
            undone = {what: np.where(np.isinf(values), np.nan, values) for what, values in undone.items()}
        columns |= {scale.column(what): values for what, values in undone.items()}
    title = f"Forecast of {process.name}, with {percent(level)} intervals"
    return Table(columns, title, (*notes, *_notes(process, future)))


def turning_table(process: Process, steps: int | None, future: Any, window: int, draws: int, seed: int | None) -> Table:
    window = whole_number(window, "window", 1, MAX_WINDOW)
    steps = _horizon(process, steps, future, beyond=window)
    drawn = process.draws(draws, seed)
    around: deque[Any] = deque(process.origin.values[-window:], maxlen=2 * window + 1)
    draws, counts = len(drawn.sigma), []
    waiting = np.ones((2, draws), bool)
    for values in paths(process, steps + window, future, drawn):
        around.append(values[1:])
        if len(around) == around.maxlen:
            others = [value for place, value in enumerate(around) if place != window]
            turns = waiting & [around[window] > reduce(np.fmax, others), around[window] < reduce(np.fmin, others)]
            waiting &= ~turns
            counts.append(np.count_nonzero(turns, axis=1))
    (peak, trough), (peak_by, trough_by) = np.transpose(counts) / draws, np.cumsum(counts, axis=0).T / draws
    columns = {"peak": peak, "trough": trough, "peak_by": peak_by, "trough_by": trough_by}
    notes = Legend("turning point", window), Legend("turning shares", draws)
    title = f"The next peak and trough of {process.name}"
    return Table(_steps(process, steps, future) | columns, title, (*notes, *_notes(process, future)))
