"""Paths of the future: each from its own draw of the coefficients and sigma, with shocks of its own."""

from __future__ import annotations

from collections import deque
from collections.abc import Iterator
from typing import Any

import numpy as np

from betahat.arrays import Floats
from betahat.design.evaluate import Evaluator, RowError
from betahat.errors import DataError, ModelError, counted, quoted
from betahat.sources.base import Batch, Column, Levels
from betahat.spelling import option
from betahat.timeseries.order import response_lag
from betahat.timeseries.origin import MAX_STEPS, MOST_BRIDGED, other_inputs, predictors_until
from betahat.timeseries.process import Parameters, Process
from betahat.timeseries.series import is_missing

CEILING = 1e280
"""An explosive path is held here, where a sum of lags cannot yet overflow."""


def bridged_steps(process: Process) -> int:
    """The steps since the last run of as many values as the model has lags; 0 if the series ends in one."""
    reach, missing = len(process.phi), np.isnan(process.origin.values[::-1])
    holes = np.concatenate([[0], np.cumsum(missing)])
    whole = np.flatnonzero(holes[reach:] == holes[: len(holes) - reach])
    if not len(whole) or whole[0] > MOST_BRIDGED:
        raise DataError(
            f"A forecast starts from {counted(reach, 'value')} in a row, and the last {MOST_BRIDGED:,} steps of "
            f"{process.name} have no such run. Use a lower order, or fill in the missing values."
        )
    return int(whole[0])


def steps_supplied(process: Process, future: Any) -> int:
    """How far the other predictors are known; 0 if the model needs none."""
    origin, plan = process.origin, process.model.estimate.design.plan
    if not origin.columns:
        return 0
    columns = predictors_until(origin, process.model, MAX_STEPS, future)
    known = {name: int(np.argmax([*is_missing(columns[name][1 - origin.first :]), True])) for name in origin.columns}
    return max(min(MAX_STEPS, *(known[name.name] + name.lag for name in other_inputs(plan) if name.name in known)), 0)


def paths(process: Process, last: int, future: Any, draws: Parameters) -> Iterator[Floats]:
    """For steps 1 to `last`: first the plain recursion, then each draw's value. Every array is a new one."""
    estimate, bridged = process.model.estimate, bridged_steps(process)
    rows = _rows_without_lags(process, 1 - bridged, last, future)
    coef = np.column_stack([estimate.values(np.eye(len(draws.coef))), draws.coef])
    phi = np.vstack([process.phi, draws.phi]).T.copy()
    sigma = np.append(0.0, draws.sigma)
    past = deque(_start(process, estimate.values(rows[:bridged]), sigma, draws.random))
    others = np.flatnonzero(rows[:, :-1].any(axis=0))
    of_others = coef[others]
    for row, offset in zip(rows[bridged:, others], rows[bridged:, -1], strict=True):
        values = offset + np.einsum("i,ij->j", row, of_others) + sigma * draws.random.standard_normal(len(sigma))
        for lag in process.lags:
            values += phi[lag - 1] * past[-lag]
        past.append(values.clip(-CEILING, CEILING))
        yield past[-1]
        past.popleft()


def _start(process: Process, drift: Floats, sigma: Floats, random: np.random.Generator) -> list[Any]:
    """The last values. One that is missing is drawn given all the others, at the estimated coefficients.

    Each shock since the last whole run is linear in the missing values, so those are normal about the values that
    make the shocks' sum of squares least.
    """
    reach, bridged = len(process.phi), len(drift)
    values = process.origin.values[len(process.origin.values) - reach - bridged :]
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
        for place, value in zip(missing[needed], drawn, strict=True):
            start[place] = value
    return start[bridged:]


def _rows_without_lags(process: Process, first: int, last: int, future: Any) -> Floats:
    """The design rows of these steps, were the lags of the series 0."""
    estimate, origin, size = process.model.estimate, process.origin, last + 1 - first
    design = estimate.design
    lead = max([0, *(-name.lag for name in other_inputs(design.plan))])
    columns = predictors_until(origin, process.model, last + lead, future)
    # The formula may be undefined at a lag of 0, as log(y) is. So the rows are built at the means, and then moved.
    inputs: dict[str, Column] = {key: np.full(size, spread.mean) for key, spread in estimate.spreads.items()}
    inputs |= dict.fromkeys(design.plan.categorical, Levels(np.zeros(size, np.intp), ("False",)))
    for name in other_inputs(design.plan):
        start = first - name.lag - origin.first
        inputs[name.key] = columns[name.name][start : start + size]
        if (missing := is_missing(inputs[name.key])).any():
            raise _lacking(process, name.name, first + int(np.argmax(missing)) - name.lag, last - name.lag, future)
    try:
        rows = estimate.design_rows(Batch(size, inputs))
    except RowError as error:
        raise DataError(f"{error.before} at step {first + error.row:,} of the forecast{error.after}") from None
    # Where only the other predictors duplicate each other, they must go on doing so.
    checked = estimate.aliased.any() and not estimate.null_space[list(process.lags.values())].any()
    if checked and not (estimable := estimate.combine(rows).estimable).all():
        raise ModelError(
            f"Step {first + int(np.argmin(estimable)):,} cannot be forecast: the fitted rows had no such "
            "combination of predictors, so its effect is not estimable. See the aliased columns of the fit."
        )
    lags = np.zeros(rows.shape[1])
    evaluator = Evaluator(lambda key: inputs[key][:1], design.formula.text, design.state)
    for term, span in design.terms.items():
        if response_lag(design.formula, term):
            lags[span] = evaluator.values(term.variables[0].expression)[0]
    return rows - estimate.as_rows(lags)


def _lacking(process: Process, name: str, step: int, last: int, future: Any) -> DataError:
    times = process.origin.time_at(np.array([step]))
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
        f"The forecast needs the future values of {quoted(process.origin.columns)}, for {counted(last, 'step')}. Give "
        f"them as {option('future')}, one row for each step, or as last rows of the data that lack {process.name}."
    )
