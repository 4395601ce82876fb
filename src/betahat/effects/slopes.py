"""The slope of the mean in one predictor."""

from __future__ import annotations

import math
from dataclasses import dataclass
from typing import Any

import numpy as np

from betahat.design.calculus import varies_smoothly
from betahat.design.powers import polynomial_degree
from betahat.design.transforms import Logarithm, transform_of
from betahat.effects.grid import Points, ReferenceGrid
from betahat.effects.nesting import estimable_rows
from betahat.effects.notes import ColumnMeaning, DependsOn, RateAtPoint
from betahat.effects.own_unit import median_slopes, percent_columns, ratio_name, scale_without_ratios
from betahat.effects.parts import summands
from betahat.effects.quantities import Quantities, grid_table, not_estimable, response_name
from betahat.errors import ModelError
from betahat.formula.syntax import Call, Expression, Name, canonical, names_in, walk
from betahat.inference.statistics import with_intervals
from betahat.note import Note
from betahat.spelling import either, option
from betahat.table import Table


@dataclass(frozen=True)
class SlopeScale:
    """What a slope is per unit of: an input, or a function of it in the formula, such as log(x)."""

    grid: ReferenceGrid
    node: Expression

    @classmethod
    def named(cls, grid: ReferenceGrid, text: Any) -> SlopeScale:
        scale = cls(grid, grid.expression(text))
        key = scale.name.key
        if not scale.smooth:
            instead = either("means() or difference()", "--means or --difference")
            raise ModelError(f"{key} enters the model as a factor or in steps, so it has no slope. Use {instead}.")
        if transform_of(scale.node).several or not varies_smoothly(scale.node, scale.name):
            raise ModelError(f"There is no slope per unit of {text}. Ask for the slope in {key}.")
        return scale

    @property
    def name(self) -> Name:
        return names_in(self.node)[0]

    @property
    def text(self) -> str:
        if isinstance(self.node, Name):
            return self.node.key
        # The log(a) that is part of log(a/b) stands nowhere in the formula.
        in_formula = any(self.node in walk(node) for nodes in self.products for node in nodes)
        return self.grid.design.plan.written(self.node) if in_formula else canonical(self.node)

    @property
    def dated(self) -> bool:
        return isinstance(self.node, Name) and self.grid.inputs[self.node.key].kind == "date"

    @property
    def products(self) -> list[list[Expression]]:
        """The variables of each term that the input enters."""
        grid = self.grid
        return [[one.expression for one in grid.products[place]] for place in grid.terms_with[self.name.key]]

    @property
    def smooth(self) -> bool:
        varies = (varies_smoothly(node, self.name) for nodes in self.products for node in nodes)
        return not self.grid.inputs[self.name.key].labelled and any(varies)

    @property
    def degree(self) -> float:
        """Of the model's mean, as a polynomial in this scale."""
        return max(sum(map(self.degree_of, nodes)) for nodes in self.products)

    def degree_of(self, node: Expression) -> float:
        return max(polynomial_degree(part, self.node) for part in summands(node))

    def per_percent(self, rise: float) -> float | None:
        """On the scale log(x), the step that a rise in x of so many percent makes."""
        function = transform_of(self.node)
        if isinstance(function, Logarithm) and not function.shift and isinstance(self.node, Call):
            return math.log1p(rise / 100) / function.log_of_base if self.node.arguments == (self.name,) else None
        return None

    @property
    def is_only_way_in(self) -> bool:
        """Whether the model reads the input through this scale alone, as ns(log(x), 3) does."""
        parts = [one for nodes in self.products for node in nodes for part in summands(node) for one in walk(part)]
        return parts.count(self.node) == parts.count(self.name)

    def depends_on(self, points: Points) -> list[str]:
        """The inputs that the slope depends on, and that `points` leaves open."""
        keys = [*self.grid.partners(self.name.key), *([self.name.key] if self.degree > 1 else [])]
        return [key for key in keys if key not in points]


def scales(grid: ReferenceGrid, key: str) -> list[SlopeScale]:
    """An input, and then each logarithm or root of it that the formula has."""
    plain = SlopeScale(grid, grid.inputs[key].name)
    parts = (part for nodes in plain.products for node in nodes for part in summands(node))
    calls = (node for part in parts for node in walk(part) if isinstance(node, Call))
    others = (call for call in calls if transform_of(call).rescales and call.arguments == (plain.node,))
    return [plain, *(SlopeScale(grid, call) for call in dict.fromkeys(others))]


def slope_table(scale: SlopeScale, points: Points, level: float, remarks: tuple[Note, ...] = ()) -> Table:
    grid, estimate, key = scale.grid, scale.grid.estimate, scale.name.key
    rows, nesting = estimable_rows(grid, points, scale.node)
    found, open_keys = Quantities.of(estimate, rows), scale.depends_on(points)
    if grid.average == "rows" and key in open_keys and not np.isfinite(rows).all():
        other = "".join(f", or ask for the slope in {one.text}" for one in scales(grid, key)[1:2] if one != scale)
        raise ModelError(
            f"The slope in {scale.text} has no average, since it is infinite or undefined in some rows, as that of a "
            f"root is at 0. Give {key} a value with {option('at')}{other}."
        )
    if not found.estimable.any():
        raise not_estimable(estimate, f"The slope in {scale.text}")
    columns = found.columns("slope", level)
    step, response = scale.per_percent(1), ratio_name(estimate)
    columns |= percent_columns(estimate, columns, "slope", step or 1.0)
    notes: list[Note] = [*remarks, *[DependsOn("slope", tuple(open_keys))] * bool(open_keys)]
    notes += [*grid.held(open_keys), *nesting]
    if "percent_change" in columns:
        unit = f"each further {'day' if scale.dated else 'unit'} of {scale.text}" if step is None else f"1% more {key}"
        notes.append(ColumnMeaning("percent_change", response, unit))
        if step is None and (columns["percent_change"] < 0).any():
            change = columns["percent_change"] / 100
            columns |= {"retained": 1 + change, "depreciation": -change}
            notes.append(ColumnMeaning("retained", response, unit))
        notes += [RateAtPoint()] * (scale.degree > 1)
    if own_unit := scale_without_ratios(estimate):
        columns |= median_slopes(estimate, own_unit, estimable_rows(grid, points)[0], rows, level)
        notes.append(ColumnMeaning("median_slope", own_unit.name))
    averaged = open_keys and grid.average == "rows" and not grid.row_means.lacking
    title = f"{'Average slope' if averaged else 'Slope'} of {response_name(estimate)} in {scale.text}"
    return grid_table(grid, points, columns, with_intervals(title, estimate, level), notes)
