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
from betahat.effects.grid import Average, Grid, Points
from betahat.effects.multiplicity import ADJUSTMENTS, adjusted
from betahat.effects.quantities import (
    Quantities,
    estimable_rows,
    grid_table,
    intervals,
    not_estimable,
    percent_columns,
    response_name,
    unlogged_name,
)
from betahat.effects.slopes import Scale
from betahat.errors import DataError, LimitError, ModelError, choose, counted, listing
from betahat.estimation.estimate import Estimate
from betahat.inference.distributions import checked_level, ratio
from betahat.inference.prediction import log_response
from betahat.inference.working import working_rows
from betahat.table import Table

MOST_PAIRS = 50_000


def _compared(grid: Grid, factors: Any, by: Any, at: Any) -> tuple[list[str], dict[str, list[Any]]]:
    """The keys that are compared, and the points, in which those vary fastest."""
    keys = list(dict.fromkeys(map(grid.find, several(factors))))
    if not keys:
        raise ModelError("Name the factor whose means are wanted.")
    if both := set(keys).intersection(map(grid.find, several(by))):
        raise ModelError(f"{listing(sorted(both))} cannot be both compared and in by.")
    return keys, grid.points(by, at, {key: grid.spread(key) for key in keys})


def mean_table(grid: Grid, factors: Any, by: Any, at: Any, level: float) -> Table:
    estimate = grid.estimate
    keys, points = _compared(grid, factors, by, at)
    rows, nesting = estimable_rows(grid, points)
    found = Quantities.of(estimate, rows)
    if not found.estimable.any():
        raise not_estimable(estimate, f"The mean for each {listing(keys)}")
    columns = found.columns("mean", level, tested=False)
    notes = [grid.held(key for key in grid.inputs if key not in points), nesting, _crossed_note(grid, keys, points)]
    if logged := log_response(estimate.design):
        names = {"median": "mean", "median_lower": "lower", "median_upper": "upper"}
        columns |= {new: logged.undo(columns[old]) for new, old in names.items()}
        notes.append(f"median undoes the logarithm, and is in the unit of {logged.name}.")
    title = f"Mean of {response_name(estimate)} by {listing(keys)}, {intervals(estimate, level)}"
    return grid_table(grid, points, columns, title, notes)


def _crossed_note(grid: Grid, keys: list[str], points: Points) -> str:
    others = dict.fromkeys(other for key in keys for other in grid.partners(key) if other not in points)
    return f"The differences depend on {listing(others)}: see how with by= or at=." if others else ""


def pair_table(grid: Grid, factors: Any, by: Any, at: Any, slope: Any, adjust: Any, level: float) -> Table:
    estimate, adjustment, level = grid.estimate, choose(adjust, ADJUSTMENTS, "adjust"), checked_level(level)
    keys, points = _compared(grid, factors, by, at)
    scale = None if slope is None else Scale.named(grid, slope)
    size, each = len(points[keys[0]]), math.prod(len(set(points[key])) for key in keys)
    if each < 2:
        raise ModelError(f"A comparison needs two or more values of {listing(keys)}.")
    if (count := math.comb(each, 2) * (size // each)) > MOST_PAIRS:
        raise LimitError(f"That makes {count:,} pairs, and the limit is {MOST_PAIRS:,}. Choose some levels with at=.")
    rows, nesting = estimable_rows(grid, points) if scale is None else scale.rows(points)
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
    groups = {key: [own[place] for place in left] for key, own in points.items() if key not in keys}
    sides = {"first": [labels[place] for place in left], "second": [labels[place] for place in right]}
    depends = [other for key in keys for other in grid.partners(key)] if scale is None else scale.depends_on(points)
    unknown = int(np.isnan(values).sum())
    notes = [
        "Each difference is the first less the second. " + _adjustment_note(adjustment, each, bool(groups)),
        grid.held(key for key in dict.fromkeys(depends) if key not in points),
        nesting,
        grid.beyond(points),
        f"Not estimable from these data: {counted(unknown, 'difference')}." if unknown else "",
    ]
    what = f"the slope in {scale.text}" if scale else f"the mean of {response_name(estimate)}"
    title = f"Differences in {what} by {listing(keys)}, {intervals(estimate, level)}"
    return Table(grid.columns(groups, sides | columns) | sides | columns, title, filter(None, notes))


def widest_difference(
    grid: Grid, points: Points, level: float
) -> tuple[tuple[float, float, float], tuple[int, int], int]:
    """The greatest mean less the least, with Tukey's limits; their places; and how many means could be compared."""
    estimate, (rows, _) = grid.estimate, estimable_rows(grid, points)
    if estimate.aliased.any():
        anchor = Quantities.of(estimate, rows).estimable.argmax()
        values = Quantities.of(estimate, rows - rows[anchor]).values
    else:  # no standard errors are needed, which for thousands of levels would be all the work
        values = (rows - rows[0]) @ np.append(estimate.working_solution, 1.0)
    if (count := np.count_nonzero(~np.isnan(values))) < 2:
        raise not_estimable(estimate, f"A difference between levels of {listing(points)}")
    order = np.argsort(values, kind="stable")
    low, high = int(order[0]), int(order[count - 1])
    found = Quantities.of(estimate, rows[[high]] - rows[[low]])
    value, margin = found.values[0], found.errors[0] * adjusted(np.empty(0), estimate.df, int(count), level, "tukey")[1]
    return (value, value - margin, value + margin), (low, high), int(count)


def _adjustment_note(adjustment: str, means: int, grouped: bool) -> str:
    if adjustment == "none" or means == 2:
        return "The p-values and intervals hold for one pair at a time."
    pairs = "all pairs within a group" if grouped else "all pairs"
    return f"The p-values and intervals hold for {pairs} at once, by {adjustment.title()}'s method."


def difference_table(grid: Grid, first: Any, second: Any, level: float) -> Table:
    estimate = grid.estimate
    (one, given), (two, also) = _case(grid, first), _case(grid, second)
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
    notes = [
        "The interval bounds the difference between the means of such cases; two single cases differ more widely.",
        f"percent_change is how much greater {unlogged_name(estimate)} is in the first."
        * ("percent_change" in columns),
        f"The two cases are alike in {listing(others, 12)}. {grid.held(others)}" if others else "",
        grid.beyond({key: [*values, *also[key]] for key, values in given.items() if values and also[key]}),
    ]
    title = f"Mean of {response_name(estimate)} in the first case less that in the second, {intervals(estimate, level)}"
    return Table(columns, title, filter(None, notes))


def _case(grid: Grid, case: Any) -> tuple[Floats, dict[str, list[Any]]]:
    """The row for one case, and the values that it gives."""
    if not isinstance(case, Mapping) and hasattr(case, "to_dict") and getattr(case, "ndim", 2) == 1:
        case = case.to_dict()  # a row of a pandas frame
    if not isinstance(case, Mapping):
        return _case_in_data(grid, case), {key: [] for key in grid.inputs}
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


def _case_in_data(grid: Grid, data: Any) -> Floats:
    batches = (batch for batch in Cases(grid.design, data).batches() if batch.size)
    batch = next(batches, None)
    if batch is None or batch.size > 1 or next(batches, None):
        raise DataError("A case is a dictionary of values, or data with exactly one row.")
    row = working_rows(grid.design, batch, grid.estimate.shifts)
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
    """Other factors stand at their commonest level, or are averaged where that lets more be estimated."""
    curves = []
    averages: tuple[Average, ...] = ("commonest", "equal")
    for average in averages:
        curves.append(_curve(Grid(estimate, average), predictor, by, at, level, points))
        if not np.isnan(curves[-1].mean).any():
            break
    return min(curves, key=lambda one: int(np.isnan(one.mean).sum()))


def _curve(grid: Grid, predictor: str, by: Any, at: Any, level: float, count: int) -> Curve:
    key = grid.find(predictor)
    own = grid.inputs[key]
    x = list(own.values) if own.discrete else np.linspace(*grid.estimate.spreads[key][:2], count).tolist()
    points = grid.points([name for name in several(by) if grid.find(name) != key], at, {key: x})
    x = list(dict.fromkeys(points[key]))
    rows, nesting = estimable_rows(grid, points)
    columns = Quantities.of(grid.estimate, rows).columns("mean", level, tested=False)
    lines = {other: values[:: len(x)] for other, values in points.items() if other != key}
    labels = tuple(grid.label(lines, place) for place in range(len(rows) // len(x)))
    mean, lower, upper = (columns[name].reshape(-1, len(x)) for name in ("mean", "lower", "upper"))
    held = f"{grid.held(other for other in grid.inputs if other not in points)} {nesting}".strip()
    return Curve(
        key, not own.labelled, np.array(x, object if own.labelled else float), labels, mean, lower, upper, held
    )
