"""Forecasts and turning points, from posterior predictive paths."""

from __future__ import annotations

from collections import deque
from collections.abc import Iterator, Sequence
from functools import reduce
from typing import Any

import numpy as np

from betahat.arguments import whole_number
from betahat.arrays import Floats
from betahat.errors import ModelError, counted
from betahat.inference.distributions import checked_level, percent
from betahat.inference.prediction import log_response
from betahat.note import Note
from betahat.table import Table
from betahat.timeseries.notes import Legend, TimeSpan
from betahat.timeseries.paths import CEILING, bridged_steps, paths, steps_supplied
from betahat.timeseries.process import Process, instability
from betahat.timeseries.recent import MAX_STEPS, MAX_WINDOW

DRAWS = 20_000
_USUAL_STEPS = 10


def _horizon(process: Process, steps: int | None, future: Any, beyond: int = 0) -> int:
    """By default as far as the other predictors are known, if the model has any, less the steps looked `beyond`."""
    if steps is not None:
        return whole_number(steps, "steps", 1, MAX_STEPS)
    supplied = steps_supplied(process, future)
    return max(supplied - beyond, 1) if supplied else _USUAL_STEPS


def fan(
    process: Process, steps: int | None, future: Any, levels: Sequence[float], draws: int, seed: int | None
) -> tuple[Floats, Floats]:
    """The recursion at each step, and for each level the lower and upper limits: levels by 2 by steps."""
    steps = _horizon(process, steps, future)
    tails = [(1 + side * checked_level(level)) / 2 for level in levels for side in (-1, 1)]
    found = np.zeros((1 + len(tails), steps))
    for step, values in enumerate(paths(process, steps, future, process.draws(draws, seed))):
        found[:, step] = values[0], *np.quantile(values[1:], tails)
        if not np.abs(found[:, step]).max() < CEILING * 1e-10:
            cause = instability(process) or "Too many of the plausible models are explosive."
            raise ModelError(
                f"The forecast grows past any number after {counted(step, 'step')}; ask for fewer. {cause}"
            )
    return found[0], found[1:].reshape(len(levels), 2, steps)


def _steps(process: Process, count: int) -> dict[str, Any]:
    steps = np.arange(1, count + 1)
    times = process.recent.time_at(steps)
    return {"step": steps} | ({} if times is None else {"time": times})


def _notes(process: Process, future: Any) -> Iterator[Note]:
    recent = process.recent
    if unstable := instability(process):
        yield unstable
    if recent.clock is None:
        yield Legend("time", TimeSpan(None, "", "", "", 0, 0, 0))
    if recent.trailing:
        yield Legend("trailing rows", process.name)
    if bridged_steps(process):
        yield Legend("bridged")
    if recent.columns or future is not None:
        yield Legend("future certain" if recent.columns else "future unused")


def forecast_table(
    process: Process, steps: int | None, future: Any, level: float, draws: int, seed: int | None
) -> Table:
    prediction, ((lower, upper),) = fan(process, steps, future, [level], draws, seed)
    columns = _steps(process, len(prediction)) | {"prediction": prediction, "lower": lower, "upper": upper}
    notes = [Legend("paths", int(draws))]
    if logged := log_response(process.model.estimate.design):
        undone = logged.undo(np.array([prediction, lower, upper]))
        notes += [Legend("median", logged.name), *[Legend("overflow")] * bool(np.isinf(undone).any())]
        names = (f"{logged.name}_{name}" for name in ("median", "lower", "upper"))
        columns |= zip(names, np.where(np.isinf(undone), np.nan, undone), strict=True)
    title = f"Forecast of {process.name}, with {percent(level)} intervals"
    return Table(columns, title, (*notes, *_notes(process, future)))


def turning_table(process: Process, steps: int | None, future: Any, window: int, draws: int, seed: int | None) -> Table:
    window = whole_number(window, "window", 1, MAX_WINDOW)
    steps = _horizon(process, steps, future, beyond=window)
    drawn = process.draws(draws, seed)
    around: deque[Any] = deque(process.recent.values[-window:], maxlen=2 * window + 1)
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
    return Table(_steps(process, steps) | columns, title, (*notes, *_notes(process, future)))
