"""Rows of the reference grid as estimates, and the columns and notes that every table of effects shares."""

from __future__ import annotations

import math
from collections.abc import Iterable, Iterator
from dataclasses import dataclass
from itertools import permutations
from typing import Any

import numpy as np

from betahat.arrays import Floats, Mask
from betahat.effects.grid import Grid, Points
from betahat.errors import ModelError, counted, listing
from betahat.estimation.estimate import Estimate
from betahat.formula.syntax import Name
from betahat.inference.distributions import percent, t_columns
from betahat.inference.prediction import log_response
from betahat.inference.working import combinations
from betahat.table import Table

_MOST_NESTED_NUMBERS = 20_000_000


@dataclass(frozen=True, eq=False)
class Quantities:
    """Linear combinations of the coefficients; NaN where they are not estimable."""

    values: Floats
    scatter: Floats
    """S, with covariance S S'."""
    df: int

    @classmethod
    def of(cls, estimate: Estimate, rows: Floats) -> Quantities:
        """Each row has a weight for each working column, and then a known part."""
        finite = np.asarray(np.isfinite(rows).all(axis=1))
        values, whitened, estimable = combinations(estimate, np.where(finite[:, None], rows[:, :-1], 0.0))
        values[np.abs(values) <= estimate.noise * np.linalg.norm(whitened, axis=1)] = 0.0
        scatter = estimate.scatter(whitened)
        scatter[~(finite & estimable)] = np.nan
        return cls(np.where(finite, values + rows[:, -1], np.nan), scatter, estimate.df)

    @property
    def estimable(self) -> Mask:
        return ~np.isnan(self.values)

    @property
    def errors(self) -> Floats:
        return np.where(self.estimable, np.linalg.norm(self.scatter, axis=1), np.nan)

    def columns(self, name: str, level: float, tested: bool = True) -> dict[str, Any]:
        """The estimates under `name`, with their standard errors, t tests and intervals."""
        columns = {name: self.values} | t_columns(self.values, self.errors, self.df, level)
        return {key: own for key, own in columns.items() if tested or key not in ("t", "p_value")}


def percent_columns(estimate: Estimate, columns: dict[str, Any], name: str, step: float = 1.0) -> dict[str, Any]:
    """For a log response, `step` times the changes in the column `name` as percentages; otherwise nothing."""
    logged = log_response(estimate.design)
    names = {"percent_change": name, "percent_lower": "lower", "percent_upper": "upper"} if logged else {}
    scale = step * (logged.log_of_base if logged else 0)
    with np.errstate(over="ignore"):
        return {new: 100 * np.expm1(columns[old] * scale) for new, old in names.items()}


def response_name(estimate: Estimate) -> str:
    response = estimate.design.formula.response
    return response.name if response else ""


def unlogged_name(estimate: Estimate) -> str:
    """What a percent change is a change in."""
    logged = log_response(estimate.design)
    if logged is None:
        return response_name(estimate)
    return f"1 + {logged.name}" if logged.function == "log1p" else logged.name


def intervals(estimate: Estimate, level: float) -> str:
    """The end of a title."""
    return f"with {percent(level)} intervals" + (
        f" and {estimate.robust.name} standard errors" if estimate.robust else ""
    )


def not_estimable(estimate: Estimate, what: str) -> ModelError:
    aliased = listing((estimate.design.names[j] for j in np.flatnonzero(estimate.aliased)), 4)
    if not aliased:
        return ModelError(f"{what} is undefined there. Choose another value with at=.")
    return ModelError(
        f"{what} cannot be estimated: it needs combinations of predictors that the data never had (aliased: "
        f"{aliased}). Ask within groups with by= or at=, or leave out the term that duplicates another."
    )


def grid_table(grid: Grid, points: Points, columns: dict[str, Any], title: str, notes: Iterable[str]) -> Table:
    """The points beside their answers, which are the first of `columns`."""
    unknown = np.flatnonzero(np.isnan(next(iter(columns.values())))).tolist()
    labels = listing((f"({grid.label(points, place)})" for place in unknown), 4)
    blank = f"Not estimable from these data, in {counted(len(unknown), 'row')}: {labels}." if len(unknown) else ""
    return Table(grid.columns(points, columns) | columns, title, filter(None, [*notes, grid.beyond(points), blank]))


def estimable_rows(grid: Grid, points: Points, slope: Name | None = None) -> tuple[Floats, str]:
    """`Grid.rows`, but where one factor is nested in another, averaged over only the cells that exist; and a note."""
    rows, estimate = grid.rows(points, slope), grid.estimate
    if grid.average != "equal" or not estimate.aliased.any() or Quantities.of(estimate, rows).estimable.all():
        return rows, ""
    factors = [key for key, own in grid.inputs.items() if own.labelled]
    sizes = [len(grid.inputs[key].values) for key in factors]
    if len(factors) < 2 or math.prod(sizes) * (rows.shape[1] + 100) > _MOST_NESTED_NUMBERS:
        return rows, ""
    every = grid.points(factors)
    present = Quantities.of(estimate, grid.rows(every)).estimable.reshape(sizes)
    nestings = list(_nestings(present))
    possible, weights = np.ones(sizes, bool), np.ones(sizes)
    for _, _, pairs in nestings:
        possible &= pairs
    if not nestings or (possible != present).any():
        return rows, ""
    for inner in {inner for inner, _, _ in nestings}:
        _, _, pairs = max((one for one in nestings if one[0] == inner), key=lambda one: sizes[one[1]])
        weights /= np.maximum(pairs.sum(axis=inner, keepdims=True), 1)
    cells = {key: np.array(values, object)[present.ravel()] for key, values in every.items()}
    for place in range(len(rows)):
        chosen = np.ones(present.sum(), bool)
        for key in set(points) & set(cells):
            chosen &= cells[key] == points[key][place]
        if chosen.any():
            own = {key: [values[place]] * int(chosen.sum()) for key, values in points.items()}
            own |= {key: list(values[chosen]) for key, values in cells.items()}
            rows[place] = np.average(grid.rows(own, slope), axis=0, weights=weights[present][chosen])
    nested = listing(f"{factors[inner]} is nested in {factors[outer]}" for inner, outer, _ in nestings)
    return rows, f"Only the combinations that exist are averaged, since {nested}."


def _nestings(present: Mask) -> Iterator[tuple[int, int, Mask]]:
    """Each pair of factors where a level of the first meets just one level of the second, and which do meet."""
    for inner, outer in permutations(range(present.ndim), 2):
        pairs = present.any(axis=tuple(set(range(present.ndim)) - {inner, outer}), keepdims=True)
        if (pairs.sum(axis=outer) == 1).all():
            yield inner, outer, np.asarray(pairs)
