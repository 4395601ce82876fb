"""Rows of the design, or of its derivative, at the points of a grid and averaged over whatever they leave open."""

from __future__ import annotations

import math
from collections.abc import Iterable, Iterator, Sequence
from itertools import product
from typing import Any

import numpy as np

from betahat.arrays import Floats
from betahat.design.calculus import varies_smoothly
from betahat.design.evaluate import RowError
from betahat.design.powers import polynomial_degree
from betahat.design.transforms import width
from betahat.effects.grid import Points, ReferenceGrid, point_count
from betahat.effects.parts import TermPart, outside_domain
from betahat.errors import LimitError, ModelError, listing
from betahat.formula.syntax import Expression, names_in
from betahat.formula.terms import Variable
from betahat.linalg.doubled import Doubled
from betahat.sources.base import Batch, Column

_PIECE_NUMBERS = 1 << 20
_MOST_ENUMERATED = 10_000


def grid_rows(
    grid: ReferenceGrid, points: Points, per: Expression | None = None, changing: Iterable[str] | None = None
) -> Floats:
    """The row at each point, for `Estimate.combine`; or its derivative with respect to `per`.

    Rows that are only to be subtracted need just the terms of the inputs that are `changing` between them.
    """
    design, k = grid.design, len(grid.design.names)
    keys = [name.key for name in names_in(per)] if per else changing
    terms = range(len(grid.products)) if keys is None else {place for key in keys for place in grid.terms_with[key]}
    slices = [*design.layout.slices, *[slice(k, k + 1)] * len(design.formula.offsets)]
    given = {key: grid.column(key, values) for key, values in points.items()}
    rows = np.zeros((point_count(points), k + 1))
    step = _PIECE_NUMBERS // (k + 1)
    try:
        with np.errstate(all="ignore"):
            for piece in (slice(start, start + step) for start in range(0, len(rows), step)):
                cases = Batch(len(rows[piece]), {key: column[piece] for key, column in given.items()})
                weights: Any = Doubled(rows[piece]) if grid.estimate.ill_conditioned else rows[piece]
                weights[:, 0] = float(design.formula.intercept and keys is None)
                for place in terms:
                    weights[:, slices[place]] += _Term(grid, place, slices[place], cases).columns(per)
                rows[piece] = grid.estimate.as_rows(weights)
    except RowError as error:
        raise outside_domain(error) from None
    return rows + grid.average_level[0] if keys is None and grid.average_level else rows


def level_weights(grid: ReferenceGrid, key: str) -> Floats:
    """The weight on each of the values that stand for an input."""
    known = grid.inputs[key]
    shares = np.array(known.shares)
    if grid.average == "proportional" and not known.counted:
        raise ModelError(
            f"{key} enters the model only inside an expression, so the fit has not counted its rows at each level. "
            "Give it a value, or average over the rows or equally."
        )
    if known.labelled and grid.average == "commonest":
        return np.array(np.arange(len(shares)) == shares.argmax(), np.float64)
    return np.full(len(shares), 1 / len(shares)) if known.labelled and grid.average == "equal" else shares


class _Term:
    """One term at some points. Its arrays have an axis for the points, then one for each variable, the last first."""

    def __init__(self, grid: ReferenceGrid, place: int, columns: slice, cases: Batch) -> None:
        self._grid, self._variables, self._cases = grid, grid.products[place], cases
        layout = grid.design.layout.columns
        first = layout[columns.start].cell if columns.start < len(layout) else ()
        self._skips = {factor: grid.levels[factor].index(label) for factor, label in first}
        self._precise = grid.estimate.ill_conditioned

    def columns(self, per: Expression | None) -> Any:
        plain = [TermPart(variable) for variable in self._variables]
        if per is None:
            return self._averaged(plain)
        (name,) = names_in(per)
        return sum(  # the product rule
            self._averaged([*plain[:i], TermPart(variable, per), *plain[i + 1 :]])
            for i, variable in enumerate(self._variables)
            if varies_smoothly(variable.expression, name)
        )

    def _averaged(self, parts: Sequence[TermPart]) -> Any:
        """Parts that differ from row to row are averaged jointly, unless holding them comes to the same."""
        varying = [part for part in parts if any(self._degree(part, key) for key in self._open([part]))]
        means = None
        # Far from the origin the means of x and x² nearly cancel, so both must come from the same sums.
        if self._grid.average == "rows" and varying and (self._precise or not self._is_simple(varying)):
            means = self._over_rows(varying)
            self._grid.row_means.lacking |= means is None and not self._is_simple(varying)
        found = self._held(parts) if means is None else means * self._held([p for p in parts if p not in varying])
        return found.reshape(len(found), -1)

    def _open(self, parts: Iterable[TermPart]) -> list[str]:
        keys = self._grid.keys_of(part.variable for part in parts)
        return [key for key in keys if key not in self._cases.columns]

    def _degree(self, part: TermPart, key: str) -> float:
        """Of a part, as a polynomial in an input."""
        node, name = part.variable.expression, self._grid.inputs[key].name
        if part.variable in self._grid.levels:
            return math.inf if key in self._grid.keys[part.variable] else 0
        if part.per is None or name not in names_in(part.per):
            return polynomial_degree(node, name)
        degree = polynomial_degree(node, part.per) - 1
        return degree if part.per == name or not degree else math.inf

    def _is_simple(self, parts: Sequence[TermPart]) -> bool:
        """Whether they are linear in one number, or read one input whose values have known shares."""
        keys = [key for key in self._open(parts) if any(self._degree(part, key) for part in parts)]
        known = self._grid.inputs[keys[0]]
        if len(keys) > 1:
            return False
        if known.labelled:
            return known.counted and self._grid.design.plan.weights is None
        return known.discrete or sum(self._degree(part, keys[0]) for part in parts) == 1

    def _over_rows(self, parts: Sequence[TermPart]) -> Any:
        grid, cases = self._grid, self._cases.columns
        given = {key: cases[key] for key in grid.keys_of(part.variable for part in parts) if key in cases}
        if (means := grid.row_means.of_product(parts, given)) is None:
            return None
        sizes = {one: len(grid.levels.get(one, ())) or width(one.expression) for one, _ in parts}
        shaped = self._shaped(means, sizes)
        return shaped if self._precise else shaped.high

    def _shaped(self, values: Any, sizes: dict[Variable, int]) -> Any:
        """With these variables on their axes, less the baselines that have no column."""
        order = self._variables[::-1]
        kept = (slice(self._skips.get(one, 0) if one in sizes else 0, None) for one in order)
        return values.reshape(len(values), *(sizes.get(one, 1) for one in order))[:, *kept]

    def _held(self, parts: Sequence[TermPart]) -> Any:
        """Each open input is averaged apart from the others: a lone factor by its weights, any other by enumeration."""
        grid, size = self._grid, self._cases.size
        uses = [key for part in parts for key in grid.keys[part.variable]]
        lone = {
            one: key
            for one, _ in parts
            if one in grid.levels and (key := grid.lone_key(one)) and key in self._open(parts)
            if uses.count(key) == 1 and grid.inputs[key].values == grid.levels[one]
        }
        total: Any = 0.0
        for held, weight in self._enumerated([key for key in self._open(parts) if key not in lone.values()]):
            batch = Batch(size, {**self._cases.columns, **held})
            found: Any = np.full((1,) * (1 + len(self._variables)), weight)
            for part in parts:
                one = part.variable
                values = level_weights(grid, lone[one])[None] if one in lone else self._values(part, batch)
                found = found * self._shaped(values, {one: len(values.T)})
            total = total + found
        return total

    def _values(self, part: TermPart, batch: Batch) -> Any:
        design = self._grid.design
        # The values come first even for a derivative, since they refuse a point outside the domain.
        columns = TermPart(part.variable).columns(design, batch, self._precise)
        if part.variable in design.factors:
            return columns.T
        columns = part.numbers(design, batch, self._precise) if part.per else columns
        values = Doubled(np.empty((batch.size, len(columns))))
        for j, column in enumerate(columns):
            values[:, j] = column
        return values if self._precise else values.high

    def _enumerated(self, keys: Sequence[str]) -> Iterator[tuple[dict[str, Column], float]]:
        """Each combination of the values that stand for these inputs, as columns, with its weight."""
        grid = self._grid
        weights = [level_weights(grid, key) for key in keys]
        if math.prod(map(np.count_nonzero, weights)) > _MOST_ENUMERATED:
            raise LimitError(f"There are too many combinations of {listing(keys)} to average. Give them values.")
        columns = [grid.column(key, grid.inputs[key].values) for key in keys]
        for places in product(*map(np.flatnonzero, weights)):
            chosen = zip(keys, columns, places, strict=True)
            held = {key: column[np.full(self._cases.size, place)] for key, column, place in chosen}
            yield held, math.prod(shares[place] for shares, place in zip(weights, places, strict=True))
