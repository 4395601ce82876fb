"""The marginal means of a factor's levels, and the difference between the means of two cases."""

from __future__ import annotations

from collections.abc import Mapping
from typing import Any

import numpy as np

from betahat.arguments import several
from betahat.arrays import Floats
from betahat.design.transforms import lone_column
from betahat.effects.grid import Average, Points, ReferenceGrid
from betahat.effects.nesting import estimable_rows
from betahat.effects.notes import ColumnMeaning, DependsOn, TwoCases
from betahat.effects.own_unit import median_columns, median_contrasts, percent_columns, ratio_name, scale_without_ratios
from betahat.effects.quantities import Quantities, grid_table, not_estimable, response_name
from betahat.errors import DataError, ModelError, listing
from betahat.estimation.estimate import Estimate
from betahat.estimation.model import Model
from betahat.formula.syntax import Name, names_in
from betahat.inference.response import response_scale
from betahat.inference.statistics import with_intervals
from betahat.note import Note
from betahat.spelling import option
from betahat.table import Table


def grid_for(
    fitted: Estimate | Model, average: Average, *compared: Any, by: Any = None, at: Any = None
) -> ReferenceGrid:
    """The grid in which each factor that a question names, such as month(date) or cut(x, 4), is an input."""
    grid, apart = ReferenceGrid(fitted, average), []
    if all(lone_column(factor.expression) for factor in grid.levels):
        return grid
    set_at = [grid.expression(name) for name in at] if isinstance(at, Mapping) else []
    for node in [grid.expression(name) for names in (*compared, by) for name in several(names)] + set_at:
        users = [one for one in grid.keys if node == one.expression or node in names_in(one.expression)]
        apart += users if len(users) == 1 and not (isinstance(node, Name) and node in set_at) else []
    return ReferenceGrid(grid.row_means, average, apart=dict.fromkeys(apart))


def compared_points(grid: ReferenceGrid, factors: Any, by: Any, at: Any) -> tuple[list[str], dict[str, list[Any]]]:
    """The keys that are compared, and the points, in which those vary fastest."""
    keys = list(dict.fromkeys(map(grid.find, several(factors))))
    if not keys:
        raise ModelError("Name the factor whose means are wanted.")
    if both := set(keys).intersection(map(grid.find, several(by))):
        raise ModelError(f"{listing(sorted(both))} cannot be both compared and in {option('by')}.")
    return keys, grid.points(by, at, {key: grid.spread(key) for key in keys})


def mean_table(grid: ReferenceGrid, factors: Any, by: Any, at: Any, level: float) -> Table:
    estimate = grid.estimate
    keys, points = compared_points(grid, factors, by, at)
    rows, nesting = estimable_rows(grid, points)
    found = grid.means(rows)
    if not found.estimable.any():
        raise not_estimable(estimate, f"The mean for each {listing(keys)}")
    columns = found.columns("mean", level, tested=False)
    notes: list[Note] = [*grid.held_for_means(points), *nesting]
    if crossed := crossed_with(grid, keys, points):
        notes.append(DependsOn("differences", tuple(crossed)))
    if scale := response_scale(estimate):
        columns |= median_columns(scale, columns, "mean")
        notes.append(ColumnMeaning("median", scale.name))
    title = with_intervals(f"Mean of {response_name(estimate)} by {listing(keys)}", estimate, level)
    return grid_table(grid, points, columns, title, notes)


def crossed_with(grid: ReferenceGrid, keys: list[str], points: Points) -> list[str]:
    return list(dict.fromkeys(other for key in keys for other in grid.partners(key) if other not in points))


def difference_table(model: Model, average: Average, first: Any, second: Any, level: float) -> Table:
    estimate, grid = model.estimate, ReferenceGrid(model, average)
    absorbed = [name.key for name in estimate.design.formula.absorbed_inputs if name.key not in grid.inputs]
    cases = [_as_dictionary(first), _as_dictionary(second)]
    levels = [[case.pop(key, None) for key in absorbed] if isinstance(case, dict) else object() for case in cases]
    if absorbed and levels[0] != levels[1]:
        raise ModelError(
            f"This fit compares cases within the same {listing(absorbed)}, which it absorbs. Give each case as a "
            "dictionary of the other predictors."
        )
    (one, given), (two, also) = (_case(model, grid, case) for case in cases)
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
        notes.append(ColumnMeaning("percent_change", ratio_name(estimate), "the first case against the second"))
    if scale := scale_without_ratios(estimate):
        rows, multiples = np.vstack([one, two]), found.multiples(level)
        columns |= median_contrasts(estimate, scale, rows, np.array([[1.0, -1.0]]), multiples, "difference")
        notes.append(ColumnMeaning("median_difference", scale.name))
    notes += grid.beyond({key: [*values, *also[key]] for key, values in given.items() if values and also[key]})
    title = with_intervals(
        f"Mean of {response_name(estimate)} in the first case less that in the second", estimate, level
    )
    return Table(columns, title, notes)


def _as_dictionary(case: Any) -> Any:
    """A row of a pandas frame may leave predictors out, as a dictionary may. Other data stay as they are."""
    if not isinstance(case, Mapping) and hasattr(case, "to_dict") and getattr(case, "ndim", 2) == 1:
        return case.to_dict()
    return dict(case) if isinstance(case, Mapping) and not isinstance(case, Table) else case


def _case(model: Model, grid: ReferenceGrid, case: Any) -> tuple[Floats, dict[str, list[Any]]]:
    """The row for one case, and the values that it gives."""
    if not isinstance(case, dict):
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
    batches = (batch for batch in model.cases(data).batches() if batch.size)
    batch = next(batches, None)
    if batch is None or batch.size > 1 or next(batches, None):
        raise DataError("A case is a dictionary of values, or data with exactly one row.")
    row = model.estimate.design_rows(batch)
    if np.isnan(row).any():
        raise DataError("One of the two cases has a missing value. Fill it in, or leave that predictor out of both.")
    return row
