"""The design's columns: their names, R's rule for coding factors, and where each stands in a block."""

from __future__ import annotations

import math
from collections import defaultdict
from collections.abc import Sequence
from functools import lru_cache
from itertools import product
from typing import NamedTuple

import numpy as np

from betahat.arrays import Floats, Indices
from betahat.design.levels import absorbing_hint
from betahat.design.plan import Plan
from betahat.design.transforms import transform_of, width
from betahat.errors import LimitError
from betahat.formula.syntax import Name
from betahat.formula.terms import MAX_COLUMNS, Term, Variable
from betahat.linalg.origin import Origin
from betahat.linalg.structure import Coded, Coding, Structure

_MOST_WRITTEN_OUT = 6
"""Up to this many cells, indicator columns are cheaper to write out than to count."""
_PLAIN = Coding((), (), ())

Product = tuple[tuple[Variable, int], ...]
"""Numeric variables multiplied together, each with which of its columns."""


class DesignColumn(NamedTuple):
    name: str
    product: Product
    cell: tuple[tuple[Variable, str], ...]
    """The level of each factor where this column is not zero."""

    def times(self, other: DesignColumn) -> DesignColumn:
        return DesignColumn(f"{self.name}:{other.name}", self.product + other.product, self.cell + other.cell)

    @property
    def key(self) -> frozenset[tuple[str, int | str]]:
        """The same in every design that has this column."""
        parts: tuple[tuple[Variable, int | str], ...] = (*self.product, *self.cell)
        return frozenset((variable.key, which) for variable, which in parts)


class Layout:
    """Where each design column stands in a block, which holds one row of `numbers` for each quantity.

    Those rows are the constant, the numeric inputs, the response, the `products`, and the indicators that are `written`
    out. The matrix that they stand for has the design's columns, the response, and the constant if it is no column.
    """

    def __init__(self, plan: Plan, levels: Sequence[Sequence[str]]) -> None:
        self._levels = dict(zip(plan.factors, levels, strict=True))
        self._input_rows = {key: 1 + place for place, key in enumerate(plan.numeric)}
        self._intercept = plan.formula.intercept
        filled_in = plan.formula.absorbed or plan.errors  # sweeping and whitening leave no column sparse
        self._most_written_out = math.inf if filled_in else _MOST_WRITTEN_OUT
        self.response_row = 1 + len(plan.numeric)
        self.products: dict[tuple[Product, bool], int] = {}
        """Each product's row, by the product and by whether it may be shifted: its cells must have indicators."""
        self.columns = [DesignColumn("Intercept", (), ())] if self._intercept else []
        self.slices: list[slice] = []
        """Each term's columns."""
        self._base = [0] * len(self.columns)
        self._anchor = [0] * len(self.columns)
        self._runs: dict[Coding, dict[int, list[int]]] = defaultdict(dict)
        if self._intercept:
            self._runs[_PLAIN][0] = [0]
        codings = _codings(plan, self._levels)
        _check_width(plan, codings)
        for term, coding in zip(plan.formula.terms, codings, strict=True):
            self._add(term, coding)
        self.names = tuple(column.name for column in self.columns)
        whole = (runs[0] for coding, runs in self._runs.items() if 0 in runs and not any(coding.skips))
        self.adding_to_one: list[int] = next(whole, [])
        """Columns that plainly add up to the constant: the intercept, or all of a factor's indicators."""
        self.contrasted = {
            f for coding in codings for f, skip in zip(coding.factors, coding.skips, strict=True) if skip
        }
        """The factors whose baseline has no column in some term."""
        self.does_arithmetic = bool(plan.formula.offsets or self.products) or not isinstance(
            getattr(plan.formula.response, "expression", None), Name
        )
        self._place()

    def _add(self, term: Term, coding: Coding) -> None:
        start, runs = len(self.columns), self._runs[coding]
        indicators = runs.get(0)
        for column in self._columns_of(term, coding):
            row = self._row(column.product, shifted=indicators is not None)
            run = runs.setdefault(row, [])
            self._anchor.append(indicators[len(run)] if indicators and row else 0)
            self._base.append(row)
            run.append(len(self.columns))
            self.columns.append(column)
        self.slices.append(slice(start, len(self.columns)))

    def _columns_of(self, term: Term, coding: Coding) -> list[DesignColumn]:
        """Every product of one column of each variable, with the first variable's varying fastest."""
        skips = iter(coding.skips)
        columns: list[DesignColumn] = []
        for variable in term.variables:
            name, node = variable.name, variable.expression
            if variable in self._levels:
                skip = next(skips)
                levels = self._levels[variable][skip:]
                parts = [DesignColumn(f"{name}[{'T.' * skip}{level}]", (), ((variable, level),)) for level in levels]
            elif transform_of(node).several:
                parts = [DesignColumn(f"{name}[{i + 1}]", ((variable, i),), ()) for i in range(width(node))]
            else:
                parts = [DesignColumn(name, ((variable, 0),), ())]
            columns = parts if variable is term.variables[0] else [one.times(two) for two in parts for one in columns]
        return columns

    def _row(self, numeric: Product, shifted: bool) -> int:
        if not numeric:
            return 0
        lone = numeric[0][0].expression
        if shifted and len(numeric) == 1 and isinstance(lone, Name):
            return self._input_rows[lone.key]
        return self.products.setdefault((numeric, shifted), self.response_row + 1 + len(self.products))

    def _place(self) -> None:
        k = len(self.columns)
        self.shifted: Floats = np.array(
            [False, *[True] * len(self._input_rows), self._intercept, *(shifted for _, shifted in self.products)], float
        )
        """1 for each row, up to those written out, that may be shifted."""
        self._further: dict[int, tuple[Indices, Floats]] = {}
        if not all(shifted for _, shifted in self.products):
            self._anchor_nested_slopes()
        height = len(self.shifted)
        row_of = {k: self.response_row} if self._intercept else {k: self.response_row, k + 1: 0}
        self.written: list[tuple[Coding, int, slice]] = []
        """Indicators of a coding's cells, the row that multiplies them, and the rows that they take."""
        coded: list[Coded] = []
        written: list[Coded] = []
        for coding, runs in self._runs.items():
            if runs and coding.factors:
                group = Coded(coding, {row: np.array(run) for row, run in runs.items()})
                (coded if coding.cells > self._most_written_out else written).append(group)
        row_of |= {run[0]: row for row, run in self._runs[_PLAIN].items()}
        plain = Coded(_PLAIN, {row: np.array([column]) for column, row in row_of.items()})
        for group in written:
            for row, run in group.columns.items():
                self.written.append((group.coding, row, slice(height, height + len(run))))
                row_of |= {column: height + place for place, column in enumerate(run.tolist())}
                height += len(run)
        columns = np.array(sorted(row_of))
        rows = np.array([row_of[column] for column in columns])
        self.structure = Structure(k + 2 - self._intercept, height, rows, columns, tuple(coded), (plain, *written))
        self.codings = [group.coding for group in (*coded, *written)]
        self.base: Indices = np.array([*self._base, self.response_row])
        """For each design column and the response, the row whose shift it takes."""
        self.anchor: Indices = np.array([*self._anchor, 0])

    def _anchor_nested_slopes(self) -> None:
        """In g + g:x, x may be shifted though the baseline has no indicator: that is the constant less the others."""
        indicators = {frozenset(column.cell): j for j, column in enumerate(self.columns) if not column.product}
        users = defaultdict(list)
        for j, row in enumerate(self._base):
            if row and not self.shifted[row]:
                users[row].append(j)

        def expanded(j: int) -> list[tuple[int, float]]:
            """The columns, with their signs, that add up to the indicator of a column's cell; j for one it lacks."""
            choices = [
                [((), 1.0), *((((factor, other),), -1.0) for other in self._levels[factor][1:])]
                if level == self._levels[factor][0]
                else [(((factor, level),), 1.0)]
                for factor, level in self.columns[j].cell
            ]
            parts = ((sum((cell for cell, _ in part), ()), math.prod(s for _, s in part)) for part in product(*choices))
            return [(indicators.get(frozenset(cell), j), sign) for cell, sign in parts]

        for row, columns in users.items():
            anchors = {j: expanded(j) for j in columns}
            if all(i < j for j, parts in anchors.items() for i, _ in parts):
                self.shifted[row] = 1.0
                for j, (first, *rest) in anchors.items():
                    self._anchor[j] = first[0]
                    if rest:
                        self._further[j] = np.array([i for i, _ in rest]), np.array([sign for _, sign in rest])

    def origin(self, shifts: Floats) -> Origin:
        return Origin(shifts.take(self.base), self.anchor, self._further)


@lru_cache(maxsize=32)
def layout_of(plan: Plan, levels: tuple[tuple[str, ...], ...]) -> Layout:
    return Layout(plan, levels)


def _codings(plan: Plan, levels: dict[Variable, Sequence[str]]) -> list[Coding]:
    """A factor's baseline has no column where the term without that factor is spanned by an earlier term."""
    if not levels:
        return [_PLAIN] * len(plan.formula.terms)
    place = {variable: i for i, variable in enumerate(levels)}
    earlier: dict[frozenset[Variable], set[int]] = defaultdict(set)  # sets of factors as bit masks, by numeric part
    if plan.formula.intercept:
        earlier[frozenset()].add(0)
    codings = []
    for term in plan.formula.terms:
        factors = [variable for variable in term.variables if variable in levels]
        mask = sum(1 << place[factor] for factor in factors)
        others = earlier[frozenset(term.variables).difference(factors)]
        margins = [mask ^ (1 << place[factor]) for factor in factors]
        skips = [int(margin in others or any(not margin & ~other for other in others)) for margin in margins]
        sizes = [max(len(levels[factor]) - skip, 0) for factor, skip in zip(factors, skips, strict=True)]
        codings.append(Coding(tuple(place[factor] for factor in factors), tuple(skips), tuple(sizes)))
        others.add(mask)
    return codings


def _check_width(plan: Plan, codings: Sequence[Coding]) -> None:
    widths = [
        coding.cells * math.prod(width(variable.expression) for variable in term.variables)
        for term, coding in zip(plan.formula.terms, codings, strict=True)
    ]
    total = sum(widths) + plan.formula.intercept
    if total > MAX_COLUMNS:
        widest = plan.formula.terms[widths.index(max(widths))]
        way_out = absorbing_hint(plan.formula, widest) * all(v in plan.factors for v in widest.variables)
        raise LimitError(
            f"The model has {total:,} design columns, and the limit is {MAX_COLUMNS:,}. The widest term is "
            f"{widest.name}, with {max(widths):,}; leave it out if it is an identifier, or merge some of its levels."
            + way_out
        )
