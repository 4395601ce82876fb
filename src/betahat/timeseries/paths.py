"""Paths of the future: each from its own draw of the coefficients and sigma, with shocks of its own."""

from __future__ import annotations

from collections import deque
from collections.abc import Iterator
from typing import Any

import numpy as np

from betahat.arrays import Floats, Mask
from betahat.design.design import Design
from betahat.design.evaluate import RowError
from betahat.design.plan import make_plan
from betahat.errors import DataError, ModelError, counted, quoted
from betahat.inference.working import combinations, working_rows
from betahat.sources.base import Batch, Column, Levels
from betahat.timeseries.order import other_terms
from betahat.timeseries.process import Parameters, Process
from betahat.timeseries.recent import MAX_STEPS, MOST_BRIDGED, other_inputs, predictors_until

CEILING = 1e280
"""An explosive path is held here, where a sum of lags cannot yet overflow."""


def bridged_steps(process: Process) -> int:
    """The steps since the last run of as many values as the model has lags; 0 if the series ends in one."""
    reach, missing = len(process.phi), np.isnan(process.recent.values[::-1])
    holes = np.concatenate([[0], np.cumsum(missing)])
    whole = np.flatnonzero(holes[reach:] == holes[: len(holes) - reach])
    if not len(whole) or whole[0] > MOST_BRIDGED:
        raise DataError(
            f"A forecast starts from {counted(reach, 'value')} in a row, and the last {MOST_BRIDGED:,} steps of "
            f"{process.name} have no such run. Use a lower order, or fill in the missing values."
        )
    return int(whole[0])


def _missing(column: Column) -> Mask:
    return column.codes < 0 if isinstance(column, Levels) else ~np.isfinite(column)


def steps_supplied(process: Process, future: Any) -> int:
    """How far the other predictors are known; 0 if the model needs none."""
    recent, plan = process.recent, process.model.estimate.design.plan
    if not recent.columns:
        return 0
    columns = predictors_until(recent, plan, MAX_STEPS, future)
    known = {name: int(np.argmax([*_missing(columns[name][1 - recent.first :]), True])) for name in recent.columns}
    return min(MAX_STEPS, *(known[name.name] + name.lag for name in other_inputs(plan) if name.name in known))


def paths(process: Process, last: int, future: Any, draws: Parameters) -> Iterator[Floats]:
    """For steps 1 to `last`: first the plain recursion, then each draw's value. Every array is a new one."""
    estimate, bridged = process.model.estimate, bridged_steps(process)
    rows, offsets = _other_columns(process, 1 - bridged, last, future)
    coef = np.vstack([estimate.working_solution, draws.coef]).T.copy()
    sigma = np.append(0.0, draws.sigma)
    past = deque(_start(process, rows[:bridged] @ coef[:, 0] + offsets[:bridged], sigma, draws.random))
    others = np.flatnonzero(rows.any(axis=0))
    of_others = coef[others]
    for row, offset in zip(rows[bridged:, others], offsets[bridged:], strict=True):
        values = offset + np.einsum("i,ij->j", row, of_others) + sigma * draws.random.standard_normal(len(sigma))
        for lag, column in process.lags.items():
            values += coef[column] * past[-lag]
        past.append(values.clip(-CEILING, CEILING))
        yield past[-1]
        past.popleft()


def _start(process: Process, drift: Floats, sigma: Floats, random: np.random.Generator) -> list[Any]:
    """The last values. One that is missing is drawn given all the others, at the estimated coefficients.

    Each shock since the last whole run is linear in the missing values, so those are normal about the values that
    make the shocks' sum of squares least.
    """
    reach, bridged = len(process.phi), len(drift)
    values = process.recent.values[len(process.recent.values) - reach - bridged :]
    start: list[Any] = list(values)
    if bridged:
        missing = np.flatnonzero(np.isnan(values))
        shocks = np.zeros((bridged, len(values)))
        for step, row in enumerate(shocks):
            row[step : step + reach + 1] = np.append(-process.phi[::-1], 1.0)
        triangle: Any = np.linalg.qr(
            np.column_stack([shocks[:, missing], drift - shocks @ np.nan_to_num(values)]), mode="r"
        )
        needed = slice(int(np.searchsorted(missing, bridged)), len(missing))
        noise = sigma * random.standard_normal((len(missing[needed]), len(sigma)))
        drawn = np.linalg.solve(triangle[needed, needed], triangle[needed, -1:] + noise)
        for place, own in zip(missing[needed], drawn, strict=True):
            start[place] = own
    return start[bridged:]


def _other_columns(process: Process, first: int, last: int, future: Any) -> tuple[Floats, Floats]:
    """The working rows for these steps, were the lags of the series 0; and the offsets, with the response's origin."""
    estimate, recent = process.model.estimate, process.recent
    design = estimate.design
    columns, inputs = predictors_until(recent, design.plan, last, future), {}
    for name in other_inputs(design.plan):
        inputs[name.key] = own = columns[name.name][
            first - name.lag - recent.first : last + 1 - name.lag - recent.first
        ]
        if (missing := _missing(own)).any():
            raise _lacking(process, name.name, first + int(np.argmax(missing)) - name.lag, last - name.lag, future)
    formula = design.formula.rewritten(term.code for term in other_terms(design.formula))
    rows, offsets = np.zeros((last + 1 - first, len(design.names))), np.zeros(last + 1 - first)
    rows[:, : design.formula.intercept] = 1.0
    rows, shift = estimate.origin.to_working(rows), estimate.origin.shift
    if inputs:
        plan = make_plan(formula, process.model.source, time=design.plan.time)
        smaller = Design(plan, tuple(design.factors[variable] for variable in plan.factors), design.state)
        own_columns = [column for column in range(len(design.names)) if column not in process.lags.values()]
        shifts = np.zeros(len(smaller.layout.shifted))
        shifts[smaller.layout.base[:-1]] = shift[own_columns]
        try:
            found = working_rows(smaller, Batch(len(rows), inputs), shifts)
        except RowError as error:
            raise DataError(f"{error.args[0]} at step {first + error.row:,} of the forecast{error.args[2]}") from None
        rows[:, own_columns], offsets = found[:, :-1], found[:, -1]
        _check_estimable(process, rows, first)
    return rows, offsets + shift[-1]


def _check_estimable(process: Process, rows: Floats, first: int) -> None:
    """Where only the other predictors duplicate each other, they must go on doing so."""
    estimate, lags = process.model.estimate, list(process.lags.values())
    if estimate.aliased.any() and not estimate.solved.basis[lags, :-1][:, estimate.aliased].any():
        typical = rows.copy()
        typical[:, lags] += process.recent.values[-1]
        if not (estimable := combinations(estimate, typical).estimable).all():
            raise ModelError(
                f"Step {first + int(np.argmin(estimable)):,} cannot be forecast: the fitted rows had no such "
                "combination of predictors, so its effect is not estimable. See the aliased columns of the fit."
            )


def _lacking(process: Process, name: str, step: int, last: int, future: Any) -> DataError:
    times = process.recent.time_at(np.array([step]))
    when = "" if times is None else f" ({times[0]})"
    if step <= 0:
        where = f"{counted(-step, 'step')} before the last value" if step else "at the last value"
        return DataError(
            f"The forecast needs {name!r} {where} of {process.name}{when}, where it is missing. Fill it in."
        )
    if future is not None:
        return DataError(
            f"The forecast needs the future values of {name!r} for {counted(last, 'step')}, and has none for "
            f"step {step:,}{when}."
        )
    return DataError(
        f"The forecast needs the future values of {quoted(process.recent.columns)}, for {counted(last, 'step')}. Give "
        f"them as future= (--future), one row for each step, or as last rows of the data that lack {process.name}."
    )
