"""Marginal means, differences among them or between two cases, and the mean along one predictor."""

from __future__ import annotations

import math
from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any

import numpy as np

from betahat.arguments import several
from betahat.arrays import Floats
from betahat.design.cases import Cases
from betahat.effects.grid import Average, Points, ReferenceGrid
from betahat.effects.multiplicity import ADJUSTMENTS, adjusted
from betahat.effects.nesting import estimable_rows
from betahat.effects.notes import Adjusted, ColumnMeaning, DependsOn, NotEstimable, TwoCases
from betahat.effects.quantities import (
    Quantities,
    grid_table,
    intervals,
    not_estimable,
    percent_columns,
    response_name,
    unlogged_name,
)
from betahat.effects.slopes import SlopeScale
from betahat.errors import DataError, LimitError, ModelError, choose, listing
from betahat.estimation.estimate import Estimate
from betahat.estimation.model import Model
from betahat.inference.distributions import checked_level, ratio
from betahat.inference.prediction import log_response
from betahat.note import Note, worded
from betahat.spelling import option
from betahat.table import Table

MOST_PAIRS = 50_000


def _compared(grid: ReferenceGrid, factors: Any, by: Any, at: Any) -> tuple[list[str], dict[str, list[Any]]]:
    """The keys that are compared, and the points, in which those vary fastest."""
    keys = list(dict.fromkeys(map(grid.find, several(factors))))
    if not keys:
        raise ModelError("Name the factor whose means are wanted.")
    if both := set(keys).intersection(map(grid.find, several(by))):
        raise ModelError(f"{listing(sorted(both))} cannot be both compared and in {option('by')}.")
    return keys, grid.points(by, at, {key: grid.spread(key) for key in keys})


def mean_table(grid: ReferenceGrid, factors: Any, by: Any, at: Any, level: float) -> Table:
    estimate = grid.estimate
    keys, points = _compared(grid, factors, by, at)
    rows, nesting = estimable_rows(grid, points)
    found = Quantities.of(estimate, rows)
    if not found.estimable.any():
        raise not_estimable(estimate, f"The mean for each {listing(keys)}")
    columns = found.columns("mean", level, tested=False)
    notes: list[Note] = [*grid.held(key for key in grid.inputs if key not in points), *nesting]
    if crossed := _crossed_with(grid, keys, points):
        notes.append(DependsOn("differences", tuple(crossed)))
    if logged := log_response(estimate.design):
        names = {"median": "mean", "median_lower": "lower", "median_upper": "upper"}
        columns |= {new: logged.undo(columns[old]) for new, old in names.items()}
        notes.append(ColumnMeaning("median", logged.name))
    title = f"Mean of {response_name(estimate)} by {listing(keys)}, {intervals(estimate, level)}"
    return grid_table(grid, points, columns, title, notes)


def _crossed_with(grid: ReferenceGrid, keys: list[str], points: Points) -> list[str]:
    return list(dict.fromkeys(other for key in keys for other in grid.partners(key) if other not in points))


def pair_table(grid: ReferenceGrid, factors: Any, by: Any, at: Any, slope: Any, adjust: Any, level: float) -> Table:
    estimate, adjustment, level = grid.estimate, choose(adjust, ADJUSTMENTS, "adjust"), checked_level(level)
    keys, points = _compared(grid, factors, by, at)
    scale = None if slope is None else SlopeScale.named(grid, slope)
    size, each = len(points[keys[0]]), math.prod(len(set(points[key])) for key in keys)
    if each < 2:
        raise ModelError(f"A comparison needs two or more values of {listing(keys)}.")
    if (count := math.comb(each, 2) * (size // each)) > MOST_PAIRS:
        raise LimitError(
            f"That makes {count:,} pairs, and the limit is {MOST_PAIRS:,}. Choose some levels with {option('at')}."
        )
    rows, nesting = estimable_rows(grid, points, scale.node if scale else None, keys)
    left, right = (np.add.outer(np.arange(0, size, each), side).ravel() for side in np.triu_indices(each, 1))
    parts = (
        Quantities.of(estimate, rows[left[i : i + 1024]] - rows[right[i : i + 1024]]) for i in range(0, count, 1024)
    )
    values, errors = np.hstack([(part.values, part.errors) for part in parts])
    if np.isnan(values).all():
        raise not_estimable(estimate, f"A difference between levels of {listing(keys)}")
    t = ratio(values, errors)
    p_values, margins = np.empty((2, count))
    for family in np.split(np.arange(count), size // each):  # the means that take part in no comparison do not count
        known = family[~np.isnan(values[family])]
        p_values[family], multiple = adjusted(
            t[family], estimate.df, len({*left[known], *right[known]}), level, adjustment
        )
        margins[family] = multiple * errors[family]
    labels = [", ".join(grid.inputs[key].text(points[key][place]) for key in keys) for place in range(size)]
    columns = {"difference": values, "std_error": errors, "t": t, "p_value": p_values}
    columns |= {"lower": values - margins, "upper": values + margins}
    if scale is None:
        columns |= percent_columns(estimate, columns, "difference")
    groups = {key: [values[place] for place in left] for key, values in points.items() if key not in keys}
    sides = {"first": [labels[place] for place in left], "second": [labels[place] for place in right]}
    depends = _crossed_with(grid, keys, points) if scale is None else scale.depends_on(points)
    notes: list[Note] = [Adjusted(adjustment if each > 2 else "none", bool(groups))]
    notes += [*grid.held(depends), *nesting, *grid.beyond(points)]
    if unknown := int(np.isnan(values).sum()):
        notes.append(NotEstimable(unknown, "difference"))
    what = f"the slope in {scale.text}" if scale else f"the mean of {response_name(estimate)}"
    title = f"Differences in {what} by {listing(keys)}, {intervals(estimate, level)}"
    return Table(grid.columns(groups, sides | columns) | sides | columns, title, notes)


def difference_table(model: Model, average: Average, first: Any, second: Any, level: float) -> Table:
    estimate, grid = model.estimate, ReferenceGrid(model, average)
    (one, given), (two, also) = _case(model, grid, first), _case(model, grid, second)
    if unmatched := sorted(set(given) ^ set(also)):
        raise ModelError(f"Only one of the two cases gives {listing(unmatched)}. Give a value in both, or in neither.")
    found = Quantities.of(estimate, one - two)
    if not found.estimable.all():
        raise not_estimable(estimate, "The difference between these cases")
    columns = found.columns("difference", level)
    columns |= percent_columns(estimate, columns, "difference")
    columns |= dict(
        zip(("first_mean", "second_mean"), Quantities.of(estimate, np.vstack([one, two])).values[:, None], strict=True)
    )
    others = [key for key in grid.inputs if key not in given]
    notes: list[Note] = [TwoCases(tuple(others)), *grid.held(others)]
    if "percent_change" in columns:
        notes.append(ColumnMeaning("percent_change", unlogged_name(estimate), "the first case against the second"))
    notes += grid.beyond({key: [*values, *also[key]] for key, values in given.items() if values and also[key]})
    title = f"Mean of {response_name(estimate)} in the first case less that in the second, {intervals(estimate, level)}"
    return Table(columns, title, notes)


def _case(model: Model, grid: ReferenceGrid, case: Any) -> tuple[Floats, dict[str, list[Any]]]:
    """The row for one case, and the values that it gives."""
    if not isinstance(case, Mapping) and hasattr(case, "to_dict") and getattr(case, "ndim", 2) == 1:
        case = case.to_dict()  # a row of a pandas frame, which may leave predictors out as a dictionary may
    if not isinstance(case, Mapping) or isinstance(case, Table):
        return _case_in_data(model, case), {key: [] for key in grid.inputs}
    given, unknown = {}, None
    for name, value in case.items():
        try:
            key = grid.find(name)
        except ModelError as error:
            unknown = unknown or error
            continue
        given[key] = grid.checked(key, several(value))
        if len(given[key]) != 1:
            raise DataError(f"A case has one value for each predictor, but {name} has {len(given[key])}.")
    if unknown and len(given) < len(grid.inputs):  # in a whole row of data, other columns cannot be misspellings
        raise unknown
    return estimable_rows(grid, given)[0], given


def _case_in_data(model: Model, data: Any) -> Floats:
    batches = (batch for batch in Cases(model.estimate.design, data, model.conventions).batches() if batch.size)
    batch = next(batches, None)
    if batch is None or batch.size > 1 or next(batches, None):
        raise DataError("A case is a dictionary of values, or data with exactly one row.")
    row = model.estimate.design_rows(batch)
    if np.isnan(row).any():
        raise DataError("One of the two cases has a missing value. Fill it in, or leave that predictor out of both.")
    return row


@dataclass(frozen=True, eq=False)
class Curve:
    """The mean along one predictor. `mean`, `lower` and `upper` have a row for each line, on the model's scale."""

    predictor: str
    numeric: bool
    x: Any
    """Numbers, days for a date, or else a factor's labels."""
    labels: tuple[str, ...]
    mean: Floats
    lower: Floats
    upper: Floats
    held: str
    """A sentence on the other predictors."""


def curve(
    estimate: Estimate, predictor: str, by: Any = None, at: Any = None, level: float = 0.95, points: int = 100
) -> Curve:
    """Other numbers stand at their means. Factors stand at their commonest level, unless averaging estimates more."""
    curves = []
    averages: tuple[Average, ...] = ("commonest", "equal")
    for average in averages:
        curves.append(_curve(ReferenceGrid(estimate, average), predictor, by, at, level, points))
        if not np.isnan(curves[-1].mean).any():
            break
    return min(curves, key=lambda one: int(np.isnan(one.mean).sum()))


def _curve(grid: ReferenceGrid, predictor: str, by: Any, at: Any, level: float, count: int) -> Curve:
    key = grid.find(predictor)
    drawn = grid.inputs[key]
    x = list(drawn.values) if drawn.discrete else np.linspace(*grid.estimate.spreads[key][:2], count).tolist()
    points = grid.points([name for name in several(by) if grid.find(name) != key], at, {key: x})
    x = list(dict.fromkeys(points[key]))
    rows, nesting = estimable_rows(grid, points)
    columns = Quantities.of(grid.estimate, rows).columns("mean", level, tested=False)
    lines = {other: values[:: len(x)] for other, values in points.items() if other != key}
    labels = tuple(grid.label(lines, place) for place in range(len(rows) // len(x)))
    mean, lower, upper = (columns[name].reshape(-1, len(x)) for name in ("mean", "lower", "upper"))
    held = " ".join(worded([*grid.held(other for other in grid.inputs if other not in points), *nesting]))
    return Curve(
        key, not drawn.labelled, np.array(x, object if drawn.labelled else float), labels, mean, lower, upper, held
    )
