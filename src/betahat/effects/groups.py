"""Each group's own intercept and slopes."""

from __future__ import annotations

import math
from dataclasses import dataclass
from functools import cache, partial, reduce
from itertools import product
from typing import Any

import numpy as np

from betahat.arguments import several
from betahat.arrays import Floats
from betahat.design.evaluate import RowError
from betahat.design.layout import Product
from betahat.design.transforms import transform_of
from betahat.effects.grid import Points, ReferenceGrid, picked, point_count
from betahat.effects.notes import GroupTooSmall, OthersHeld
from betahat.effects.parts import TermPart, outside_domain
from betahat.effects.quantities import Quantities
from betahat.errors import LimitError, ModelError, listing
from betahat.formula.syntax import names_in
from betahat.formula.terms import Variable
from betahat.inference.statistics import with_intervals
from betahat.linalg.doubled import Doubled
from betahat.note import Note
from betahat.sources.base import Batch
from betahat.spelling import option
from betahat.table import Table

_MOST_NUMBERS = 50_000_000
_MOST_BY_DEFAULT = 60


@dataclass(frozen=True, eq=False)
class GroupCoefficients:
    groups: tuple[str, ...]
    """Such as "type = detached"."""
    names: tuple[str, ...]
    """Of each group's coefficients; the intercept's is empty."""
    table: Table
    """Those coefficients, group after group."""
    offsets: tuple[str, ...]


def group_coefficients(grid: ReferenceGrid, by: Any, at: Any, level: float) -> GroupCoefficients:
    """Within a group, the model has one coefficient for each distinct product of the numbers that `at` leaves open."""
    estimate, design, levels, points = grid.estimate, grid.design, grid.levels, grid.points(at=at)
    count, k = point_count(points), len(design.names)
    stated, shares = _stated(grid, points, count), cache(partial(_shares, grid))
    factors = [factor for factor in _chosen_factors(grid, by, bool(points)) if factor not in stated]
    offsets = [offset for offset in design.formula.offsets if offset in stated]
    left = [tuple(part for part in column.product if part[0] not in stated) for column in design.layout.columns]
    products: dict[frozenset[tuple[Variable, int]], Product] = {}
    for numeric in sorted(left + [()] * len(offsets), key=bool):
        products.setdefault(frozenset(numeric), numeric)
    places = {key: place for place, key in enumerate(products)}
    sizes = [len(levels[factor]) for factor in factors]
    if count * math.prod(sizes) * len(products) * (k + 100) > _MOST_NUMBERS:
        raise LimitError(
            f"{count * math.prod(sizes):,} equations are too many for this model. Give fewer factors in {option('by')}."
        )
    rows = np.zeros((*sizes, len(products), k + 1))
    at_points = Doubled(np.ones((count, k + 1)))
    codes = {factor: {label: code for code, label in enumerate(levels[factor])} for factor in levels}
    for j, (column, numeric) in enumerate(zip(design.layout.columns, left, strict=True)):
        cell = {factor: codes[factor][label] for factor, label in column.cell}
        averaged = tuple(factor for factor in cell if factor not in factors and factor not in stated)
        weight = shares(averaged)[*(cell[factor] for factor in averaged)]
        rows[*(cell.get(factor, slice(None)) for factor in factors), places[frozenset(numeric)], j] = weight
        for variable, which in (part for part in (*column.product, *cell.items()) if part[0] in stated):
            at_points[:, j] = at_points[:, j] * stated[variable][which]
    if offsets:
        rows[..., 0, k], at_points[:, k] = 1.0, sum(stated[offset][0] for offset in offsets)
    weights: Any = rows.reshape(-1, k + 1)
    if points:
        weights = ((at_points if estimate.ill_conditioned else at_points.high)[:, None] * weights).reshape(-1, k + 1)
    columns = Quantities.of(estimate, estimate.as_rows(weights)).columns("estimate", level)
    names = tuple(map(_product_name, products.values()))
    cells: list[Any] = list(product(range(count), *(levels[factor] for factor in factors)))
    first = grid.columns(picked(points, [cell[0] for cell in cells for _ in names]), ("term", *columns))
    for place, factor in enumerate(factors, 1):
        name = f"{factor.name} (predictor)" if factor.name in ("term", *columns) else factor.name
        first[name] = [cell[place] for cell in cells for _ in names]
    first["term"] = [name or "Intercept" for _ in cells for name in names]
    others = [factor.name for factor in levels if factor not in factors and factor not in stated]
    gone = grid.row_means.lacking
    notes: list[Note] = [OthersHeld((), tuple(others), "proportional" if gone else "rows", gone)] if others else []
    notes += [*grid.held_for_means(grid.inputs), *grid.beyond(points)]
    if np.isnan(columns["estimate"]).any():
        notes.append(GroupTooSmall())
    labels = (
        [grid.label(points, i)] * bool(points) + [f"{f.name} = {label}" for f, label in zip(factors, cell, strict=True)]
        for i, *cell in cells
    )
    table = Table(first | columns, with_intervals("Each group's own coefficients", estimate, level), notes)
    open_offsets = tuple(offset.name for offset in design.formula.offsets if offset not in stated)
    return GroupCoefficients(tuple(map(", ".join, labels)), names, table, open_offsets)


def _stated(grid: ReferenceGrid, points: Points, count: int) -> dict[Variable, Any]:
    """The columns, at each point, of the variables that the points settle. A factor has one for each level."""
    batch, found = Batch(count, {key: grid.column(key, values) for key, values in points.items()}), {}
    for variable, keys in grid.keys.items():
        if set(keys).isdisjoint(points):
            continue
        if lacking := [key for key in keys if key not in points]:
            raise ModelError(
                f"{variable.name} also needs a value of {listing(lacking)}. Give it one, or write a product as a:b."
            )
        try:
            found[variable] = TermPart(variable).columns(grid.design, batch, grid.estimate.ill_conditioned)
        except RowError as error:
            raise outside_domain(error) from None
    return found


def _shares(grid: ReferenceGrid, factors: tuple[Variable, ...]) -> Floats:
    """The share of the rows in each cell of some factors, with an axis for each."""
    means = grid.row_means.of_product([TermPart(factor) for factor in reversed(factors)], {})
    if means is not None:
        return means.high.reshape([len(grid.levels[factor]) for factor in factors])
    grid.row_means.lacking |= len(factors) > 1 or grid.design.plan.weights is not None
    counts = dict(zip(grid.levels, grid.estimate.sample.counts, strict=True))
    return reduce(np.multiply.outer, (np.divide(counts[factor], grid.estimate.n) for factor in factors), np.ones(()))


def _chosen_factors(grid: ReferenceGrid, by: Any, stated: bool) -> list[Variable]:
    """By default all factors, or if that makes many groups, those that change a slope, or else the first."""
    design, levels = grid.design, grid.levels
    if not levels and not stated:
        raise ModelError(
            f"The model has no factor, and so no groups. State values of a predictor with {option('at')}, or make a "
            "factor of a column of numbers with C(x)."
        )
    if by is None:
        if math.prod(map(len, levels.values())) <= _MOST_BY_DEFAULT:
            return list(levels)
        sloped = {factor for column in design.layout.columns if column.product for factor, _ in column.cell}
        return [factor for factor in levels if factor in sloped] or list(levels)[:1]
    chosen = []
    for name in several(by):
        node = grid.expression(name)
        found = [factor for factor in levels if node == factor.expression or [node] == names_in(factor.expression)]
        if not found:
            raise ModelError(
                f"{name} is not a factor in this model. The factors are {listing(f.name for f in levels)}."
            )
        chosen += found
    return list(dict.fromkeys(chosen))


def _product_name(numeric: Product) -> str:
    def name(variable: Variable, which: int) -> str:
        return f"{variable.name}[{which + 1}]" if transform_of(variable.expression).several else variable.name

    return ":".join(name(*part) for part in numeric)
