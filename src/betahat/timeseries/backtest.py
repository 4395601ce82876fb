"""A backtest: the model is fitted again at each of a run of origins, and its forecasts meet what came next."""

from __future__ import annotations

import math
from collections.abc import Iterator
from dataclasses import dataclass, replace
from typing import Any

import numpy as np
from scipy.special import ndtri

from betahat.arguments import entropy, whole_number
from betahat.arrays import Floats, Indices
from betahat.diagnostics.statistics import diebold_mariano
from betahat.errors import DataError, ModelError, counted
from betahat.inference.distributions import checked_level, percent, ratio
from betahat.linalg.threads import single_threaded_blas
from betahat.sources.base import Batch, collect
from betahat.table import Table
from betahat.timeseries.correlation import usual_lags
from betahat.timeseries.forecast import Fan, centre_and_quantiles
from betahat.timeseries.notes import BacktestDesign, Contest, Coverage
from betahat.timeseries.order import Scores, fit_order, highest_order, other_terms, response_lag
from betahat.timeseries.paths import CEILING
from betahat.timeseries.process import Process
from betahat.timeseries.seasons import seasons_of
from betahat.timeseries.series import in_time_order

MAX_HORIZON = 1000
MAX_ORIGINS = 10_000
_USUAL_ORIGINS = 200
_DRAWS = 1000
_CHUNK = 8192
_RIDGE = 1e-14
"""On a unit diagonal. It lets Cholesky's factor pass a column that duplicates others, whose pivot is then as small."""


@dataclass(frozen=True, eq=False)
class Trials:
    """Origins by steps, in the original unit of the series."""

    actual: Floats
    forecasts: dict[str, Floats]
    """By forecaster, the model first: its centre, its lower and its upper limit."""
    orders: Indices


class _Refits:
    """Least squares on the steps up to an origin, from cross-products to which each origin adds its row.

    The columns are the other terms, lags 1 to `reach`, and last the series less any offset.
    """

    def __init__(self, process: Process, reach: int, ahead: int) -> None:
        series = process.whole_series()
        formula = series.plan.formula
        self.written = [lag for term in formula.terms if (lag := response_lag(formula, term))]
        self.reach = max([reach, *self.written])
        others = self._others(process)
        self.centre = float(np.nanmean(series.values)) if process.model.estimate.centred else 0.0
        self.unit = float(np.nanmax(np.abs(series.values - self.centre)))
        self.pad = self.reach + ahead
        self.y = self.on_grid(process, (series.values - self.centre) / self.unit)
        self.x = np.column_stack([self.on_grid(process, column) for column in others.T])
        self.x[:, -1] /= self.unit
        self.others, self._added = others.shape[1] - 1, 0
        size = self.others + self.reach + 1
        self._gram, self._n, self._partial = np.zeros((size, size)), 0, np.zeros((0, size))

    def on_grid(self, process: Process, values: Floats) -> Floats:
        return np.pad(process.whole_series().spaced(values, self.pad), self.pad, constant_values=np.nan)

    @staticmethod
    def _others(process: Process) -> Floats:
        """Orthonormal columns for the other terms, and then the offset, in time order."""
        series = process.whole_series()
        formula = series.plan.formula
        if not process.has_predictors:
            return np.tile([1.0] * formula.intercept + [0.0], (len(series.values), 1))
        plain = replace(series.plan, formula=replace(formula, terms=tuple(other_terms(formula))))
        model = fit_order(replace(series, plan=plain), 0)
        rows = np.full((series.source.held.size, model.estimate.rank + 1), np.nan)
        batch = collect(model.source, model.estimate.design.plan.columns)
        used = np.concatenate(list(model.map_blocks(lambda block: block.rows)))
        found = model.estimate.design_rows(Batch(len(used), {k: v[used] for k, v in batch.columns.items()}))
        rows[used] = np.column_stack([model.estimate.whiten(found), found[:, -1]])
        return np.asarray(in_time_order(rows, series.line))

    def advance(self, origin: int) -> None:
        """Rows that have every lag go into the sums. The few that lack some are kept, for the orders that they suit."""
        for start in range(max(self._added, self.pad), origin + 1, _CHUNK):
            t = np.arange(start, min(start + _CHUNK, origin + 1))
            lags = self.y[t[:, None] - np.arange(1, self.reach + 1)]
            rows = np.column_stack([self.x[t, :-1], lags, self.y[t] - self.x[t, -1]])
            whole = np.isfinite(rows).all(axis=1)
            complete = rows[whole]
            self._gram += complete.T @ complete
            self._n += len(complete)
            if len(partial := rows[~whole & np.isfinite(rows[:, -1])]):
                self._partial = np.vstack([self._partial, partial])
        self._added = origin + 1

    def lags_of(self, order: int) -> Indices:
        return np.array([*self.written, *(lag for lag in range(1, order + 1) if lag not in self.written)], np.intp)

    def rows_by_order(self, most: int) -> Indices:
        known = np.isfinite(self._partial[:, self.others : self.others + most])
        return np.append(self._n + len(known), self._n + np.logical_and.accumulate(known, axis=1).sum(axis=0))

    def factor(self, order: int) -> tuple[Floats, Floats, int]:
        """Cholesky's R of the columns at this order, each over its norm; those norms; and the number of rows."""
        columns = np.array([*range(self.others), *(self.others - 1 + self.lags_of(order)), -1])
        partial = self._partial[:, columns]
        partial = partial[np.isfinite(partial).all(axis=1)]
        gram = self._gram[np.ix_(columns, columns)] + partial.T @ partial
        norms = np.sqrt(np.where(gram.diagonal() > 0, gram.diagonal(), 1.0))
        scaled = gram / np.outer(norms, norms) + _RIDGE * len(columns) * np.eye(len(columns))
        return np.linalg.cholesky(scaled).T, norms, self._n + len(partial)

    def best_order(self, most: int, criterion: str) -> int:
        factor, _, n = self.factor(most)
        sizes = np.array([self.others + len(self.lags_of(order)) for order in range(most + 1)])
        sse, ranks = np.cumsum(factor[::-1, -1] ** 2)[::-1][sizes], np.append(0, np.cumsum(_kept(factor)))[sizes]
        return Scores(criterion, n, sse, ranks).best if n > ranks[-1] else -1

    def paths(self, origin: int, order: int, steps: int, random: np.random.Generator) -> Iterator[Floats]:
        """As a forecast draws them: the plain recursion first. NaN from a step that cannot be forecast."""
        factor, norms, n = self.factor(order)
        kept, lags = _kept(factor), self.lags_of(order)
        df = n - int(kept.sum())
        sigma = np.append(0.0, factor[-1, -1] / np.sqrt(random.chisquare(df, _DRAWS)) if df > 0 else [np.nan] * _DRAWS)
        noise = sigma * random.standard_normal((len(kept), len(sigma))) * kept[:, None]
        inverse = np.linalg.inv(factor[:-1, :-1]) / norms[:-1, None]
        coef = inverse @ (factor[:-1, -1:] + noise) * norms[-1]
        rows = self.x[origin + 1 : origin + 1 + steps]
        # A level or a dummy that no row so far has shown has no estimate.
        unseen = np.abs(rows[:, :-1] @ inverse[: self.others, : self.others]).max(axis=1, initial=0) > 1e4
        values = np.empty((self.reach + steps, len(sigma)))
        values[: self.reach] = self.y[origin + 1 - self.reach : origin + 1, None]
        values[self.reach :] = rows[:, :-1] @ coef[: self.others] + rows[:, -1:]
        values[self.reach :] += sigma * norms[-1] * random.standard_normal((steps, len(sigma)))
        values[self.reach :][unseen | (df < 1)] = np.nan
        for step in range(self.reach, len(values)):
            values[step] += np.einsum("ij,ij->j", coef[self.others :], values[step - lags])
            yield values[step].clip(-math.sqrt(CEILING), math.sqrt(CEILING), out=values[step]) * self.unit + self.centre


def _kept(factor: Floats) -> Any:
    """The predictors that do not duplicate earlier ones."""
    return factor.diagonal()[:-1] ** 2 > 1000 * _RIDGE * len(factor)


def trials(process: Process, steps: int, origins: int, season: int, level: float, seed: int | None) -> Trials:
    """From each of the last so many steps that have a later value."""
    series, scores, back = process.whole_series(), process.scores, process.back_transform
    reach = usual_lags(series.n) if process.max_order is None else process.max_order
    margin = max([steps, season, *(change.lag for change in back.changes)])
    refits = _Refits(process, reach if scores else process.order, margin)
    original = refits.on_grid(process, series.part(back.original).values)
    bases = [(refits.on_grid(process, series.part(change.base).values), change.lag) for change in back.changes]
    present, random = np.flatnonzero(np.isfinite(refits.y)), np.random.default_rng(entropy(seed))
    starts = present[:-1][-origins:]
    found, orders = np.full((3, len(starts), steps), np.nan), np.full(len(starts), process.order)
    for place, origin in enumerate(starts.tolist()):
        refits.advance(origin)
        if scores:
            most = process.max_order
            if most is None:
                rows = refits.rows_by_order(usual_lags(int(np.searchsorted(present, origin)) + 1))
                most = highest_order(rows, refits.others + len(refits.written)) or -1
            orders[place] = refits.best_order(most, scores.criterion) if most >= 0 else -1
        if orders[place] >= 0:
            paths = refits.paths(origin, int(orders[place]), steps, random)
            sums = back.added_up(paths, [base[origin + 1 - lag : origin + 1] for base, lag in bases])
            fan = Fan.of(centre_and_quantiles(np.array(list(sums)), [level])).undone(back.scale)
            found[:, place] = fan.centre, *fan.limits[0]
    ahead, z = np.arange(1, steps + 1), -float(ndtri((1 - level) / 2))
    forecasts = {"model": found, "naive": _naive(original, starts, ahead, 1, z)}
    forecasts |= {"seasonal": _naive(original, starts, ahead, season, z)} if season else {}
    return Trials(original[starts[:, None] + ahead], forecasts | {"mean": _mean(original, starts, steps, z)}, orders)


def _naive(y: Floats, origins: Indices, ahead: Indices, period: int, z: float) -> Floats:
    """The last value at that point of the period, with the limits of a random walk from one period to the next."""
    turns = -(-ahead // period)
    centre = y[origins[:, None] + ahead - period * turns]
    margin = z * np.sqrt(_running_mean((y[period:] - y[:-period]) ** 2)[origins - period, None] * turns)
    return np.array([centre, centre - margin, centre + margin])


def _mean(y: Floats, origins: Indices, steps: int, z: float) -> Floats:
    """The mean so far, with limits from the spread so far."""
    last = y[origins[-1]]
    mean, square = (_running_mean((y - last) ** power)[origins, None].repeat(steps, axis=1) for power in (1, 2))
    margin = z * np.sqrt(np.maximum(square - mean**2, 0))
    return np.array([mean + last, mean + last - margin, mean + last + margin])


def _running_mean(values: Floats) -> Floats:
    return np.asarray(ratio(np.nancumsum(values), np.cumsum(np.isfinite(values))))


def backtest_table(process: Process, steps: Any, origins: Any, season: Any, level: float, seed: int | None) -> Table:
    series, level = process.whole_series(), checked_level(level)
    if season is None:
        found = seasons_of(series.part(process.back_transform.original))
        season = found[0].period if found and found[0].period <= MAX_HORIZON else 0
    elif (season := whole_number(season, "season", 0, MAX_HORIZON)) == 1:  # that is the naive forecast
        season = 0
    usual = min(max(series.n // 3, 1), _USUAL_ORIGINS)
    origins = min(usual if origins is None else whole_number(origins, "origins", 1, MAX_ORIGINS), series.n - 1)
    if steps is None:
        steps = min(season if 7 <= season <= 24 else 8 if season == 4 else 10, max(origins // 2, 1))
    elif whole_number(steps, "steps", 1, MAX_HORIZON) > origins:
        raise ModelError(
            f"A backtest of {counted(steps, 'step')} needs at least as many origins, and has {origins:,}. Ask for "
            "fewer steps, or more origins."
        )
    with single_threaded_blas(), np.errstate(over="ignore", invalid="ignore"):
        return _judged(process, trials(process, int(steps), origins, season, level, seed), season, level)


def _judged(process: Process, tried: Trials, season: int, level: float) -> Table:
    """Every forecaster is judged on the same cases."""
    errors = {name: tried.actual - forecast[0] for name, forecast in tried.forecasts.items()}
    used = ~np.isnan(sum(errors.values(), tried.forecasts["model"][1]))
    if not used.any():
        raise DataError(f"The series {process.name} is too short for a backtest: the model fits at no earlier origin.")
    squares = {name: np.where(used, error, 0.0) ** 2 for name, error in errors.items()}
    if squares["mean"].sum() >= squares["naive"].sum():  # it is the one to beat only if the series has little memory
        del squares["mean"]
    counts, origins = used.sum(axis=0), used.any(axis=1)
    columns: dict[str, Any] = {"step": np.arange(1, len(counts) + 1), "n": counts}
    contests = []
    for name, square in squares.items():
        _, lower, upper = tried.forecasts[name]
        prefix, held = f"{name}_" * (name != "model"), used & (lower <= tried.actual) & (tried.actual <= upper)
        columns[f"{prefix}rmse"] = np.sqrt(ratio(square.sum(axis=0), counts))
        if name == "model":
            columns["mae"] = ratio(np.abs(np.where(used, errors[name], 0.0)).sum(axis=0), counts)
            coverage = Coverage(level, float(held.sum() / used.sum()), origins.sum() / max(len(counts) / 3, 1))
        else:
            lost = np.flatnonzero(columns["rmse"] >= columns[f"{prefix}rmse"]) + 1
            p_value = diebold_mariano((squares["model"] - square).sum(axis=1)[origins], len(counts))
            size = math.sqrt(squares["model"].sum() / square.sum()) if square.any() else math.inf
            contests.append(Contest(name, size, p_value, tuple(lost.tolist())))
        columns[f"{prefix}coverage"] = ratio(held.sum(axis=0), counts)
    orders = (int(tried.orders[origins].min()), int(tried.orders[origins].max())) if process.scores else None
    design = BacktestDesign(int(origins.sum()), orders, season, "mean" in squares, bool(process.origin.columns))
    title = f"Backtest of the forecasts of {process.back_transform.scale.name}, with {percent(level)} intervals"
    return Table(columns, title, (*contests, coverage, design))
