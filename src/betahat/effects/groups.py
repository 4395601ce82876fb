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
from betahat.design.layout import Product
from betahat.design.transforms import transform_of
from betahat.effects.grid import ReferenceGrid
from betahat.effects.notes import GroupTooSmall, OthersHeld
from betahat.effects.parts import TermPart
from betahat.effects.quantities import Quantities, intervals
from betahat.errors import LimitError, ModelError, listing
from betahat.formula.syntax import names_in
from betahat.formula.terms import Variable
from betahat.note import Note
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


def group_coefficients(grid: ReferenceGrid, by: Any, level: float) -> GroupCoefficients:
    """Within a group, the model has one coefficient for each distinct product of numeric variables."""
    estimate, design, levels = grid.estimate, grid.design, grid.levels
    factors, shares = _chosen_factors(grid, by), cache(partial(_shares, grid))
    products: dict[frozenset[tuple[Variable, int]], Product] = {}
    for column in sorted(design.layout.columns, key=lambda column: bool(column.product)):
        products.setdefault(frozenset(column.product), column.product)
    places = {key: place for place, key in enumerate(products)}
    sizes, k = [len(levels[factor]) for factor in factors], len(design.names)
    if math.prod(sizes) * len(products) * (k + 100) > _MOST_NUMBERS:
        raise LimitError(
            f"{math.prod(sizes):,} equations are too many for this model. Give fewer factors in {option('by')}."
        )
    rows = np.zeros((*sizes, len(products), k + 1))
    codes = {factor: {label: code for code, label in enumerate(levels[factor])} for factor in levels}
    for j, column in enumerate(design.layout.columns):
        cell = dict(column.cell)
        groups = (codes[factor][cell[factor]] if factor in cell else slice(None) for factor in factors)
        averaged = tuple(factor for factor in cell if factor not in factors)
        weight = shares(averaged)[*(codes[factor][cell[factor]] for factor in averaged)]
        rows[*groups, places[frozenset(column.product)], j] = weight
    columns = Quantities.of(estimate, estimate.as_rows(rows.reshape(-1, k + 1))).columns("estimate", level)
    names = tuple(map(_product_name, products.values()))
    cells = list(product(*(levels[factor] for factor in factors)))
    first: dict[str, Any] = {}
    for place, factor in enumerate(factors):
        name = f"{factor.name} (predictor)" if factor.name in ("term", *columns) else factor.name
        first[name] = [cell[place] for cell in cells for _ in names]
    first["term"] = [name or "Intercept" for _ in cells for name in names]
    others = [factor.name for factor in levels if factor not in factors]
    gone = grid.row_means.lacking
    notes: list[Note] = [OthersHeld((), tuple(others), "proportional" if gone else "rows", gone)] if others else []
    if np.isnan(columns["estimate"]).any():
        notes.append(GroupTooSmall())
    labels = (", ".join(f"{f.name} = {label}" for f, label in zip(factors, cell, strict=True)) for cell in cells)
    title = f"Each group's own coefficients, {intervals(estimate, level)}"
    return GroupCoefficients(tuple(labels), names, Table(first | columns, title, notes))


def _shares(grid: ReferenceGrid, factors: tuple[Variable, ...]) -> Floats:
    """The share of the rows in each cell of some factors, with an axis for each."""
    means = grid.row_means.of_product([TermPart(factor) for factor in reversed(factors)], {})
    if means is not None:
        return means.high.reshape([len(grid.levels[factor]) for factor in factors])
    grid.row_means.lacking |= len(factors) > 1 or grid.design.plan.weights is not None
    counts = dict(zip(grid.levels, grid.estimate.sample.counts, strict=True))
    return reduce(np.multiply.outer, (np.divide(counts[factor], grid.estimate.n) for factor in factors), np.ones(()))


def _chosen_factors(grid: ReferenceGrid, by: Any) -> list[Variable]:
    """By default all factors, or if that makes many groups, those that change a slope, or else the first."""
    design, levels = grid.design, grid.levels
    if not levels:
        raise ModelError("The model has no factor, and so no groups. To make one of a column of numbers, write C(x).")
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
