"""Where the columns of a design stand in a block of rows, and products with a block that never write it out.

A block is a few rows of `numbers`, one per numeric column, and for each large factor the cell of every row. A coded
column is one row of numbers where the cell is its own and 0 elsewhere, so its cross-products are sums by cell.
"""

from __future__ import annotations

import math
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from functools import cached_property, reduce
from typing import Any

import numpy as np

from betahat.arrays import Floats, Indices

_MOST_SHARED_GROUPS = 2048
"""Up to this many groups, one table over several factors is cheaper than a table for each."""


@dataclass(frozen=True)
class Coding:
    """Factors crossed into cells, the first varying fastest."""

    factors: tuple[int, ...]
    """Places among the design's factors."""
    skips: tuple[int, ...]
    """1 where the baseline has no column, else 0."""
    sizes: tuple[int, ...]

    @property
    def cells(self) -> int:
        return math.prod(self.sizes)

    @property
    def levels(self) -> dict[int, int]:
        return {factor: size + skip for factor, skip, size in zip(self.factors, self.skips, self.sizes, strict=True)}

    def of(self, codes: Sequence[Indices] | Mapping[int, Indices]) -> Indices:
        """Each row's cell, counted from 1; 0 where the row is at a baseline that has no column."""
        if len(self.factors) == 1:
            return codes[self.factors[0]] if self.skips[0] else codes[self.factors[0]] + 1
        cells: Any = 1
        stride = 1
        for factor, skip, size in zip(self.factors, self.skips, self.sizes, strict=True):
            steps = np.concatenate([np.full(skip, -self.cells), np.arange(size) * stride])
            cells = cells + steps.take(codes[factor])
            stride *= size
        result: Indices = np.maximum(cells, 0)
        return result


@dataclass(frozen=True, eq=False)
class Coded:
    """The columns that share one coding."""

    coding: Coding
    columns: dict[int, Indices]
    """For each row of numbers that it multiplies, the column of each cell."""


@dataclass(eq=False)
class Grouping:
    """Rows grouped by the levels of some factors. The cross-products of two codings are margins of sums by group."""

    levels: dict[int, int]
    """The number of levels of each factor."""
    margins: list[tuple[Coded, Coded]]

    @cached_property
    def size(self) -> int:
        return math.prod(self.levels.values())

    @cached_property
    def pairs(self) -> set[tuple[int, int]]:
        """The rows of numbers whose products are summed."""
        return {(min(i, j), max(i, j)) for one, other in self.margins for i in one.columns for j in other.columns}

    def of(self, codes: Sequence[Indices]) -> Indices:
        """Each row's group."""
        first, *rest = self.levels
        return reduce(lambda groups, factor: groups * self.levels[factor] + codes[factor], rest, codes[first])

    @cached_property
    def cells(self) -> list[Indices]:
        """For each margin, where each group falls in the table of the one coding's cells by the other's."""
        codes = dict(zip(self.levels, np.indices(tuple(self.levels.values())).reshape(-1, self.size), strict=True))
        return [
            a.coding.of(codes) if a is b else a.coding.of(codes) * (b.coding.cells + 1) + b.coding.of(codes)
            for a, b in self.margins
        ]


@dataclass(frozen=True, eq=False)
class Structure:
    """Where the columns of a matrix stand in a block. Row 0 of the numbers is the constant."""

    size: int
    height: int
    """The number of rows of numbers."""
    rows: Indices
    columns: Indices
    """Row `rows[i]` of the numbers is column `columns[i]`."""
    coded: tuple[Coded, ...]
    """The other columns."""
    written: tuple[Coded, ...]
    """What the `columns` are made of."""

    @cached_property
    def groupings(self) -> list[Grouping]:
        """As few as give the cross-products of every coded column with every column."""
        found: list[Grouping] = []
        for place, one in enumerate(self.coded):
            for other in (*self.coded[place:], *self.written):
                levels = one.coding.levels | other.coding.levels
                for grouping in found:
                    both = grouping.levels | levels
                    if grouping.levels == levels or math.prod(both.values()) <= _MOST_SHARED_GROUPS:
                        grouping.levels = both
                        grouping.margins.append((one, other))
                        break
                else:
                    found.append(Grouping(levels, [(one, other)]))
        return found

    @cached_property
    def largest_table(self) -> int:
        return max((grouping.size for grouping in self.groupings), default=1)

    def times(self, numbers: Floats, cells: Sequence[Indices], right: Floats) -> Floats:
        """A block's leading columns times a vector or a matrix, with one row for each row of the block."""
        padded = np.zeros((self.size + 1, *right.shape[1:]))
        padded[: len(right)] = right
        by_row = np.zeros((self.height, *right.shape[1:]))
        np.add.at(by_row, self.rows, padded[self.columns])
        result: Floats = numbers.T @ by_row
        for coded, cell in zip(self.coded, cells, strict=True):
            for row, columns in coded.columns.items():
                picked = padded[np.append(self.size, columns)].take(cell, 0)
                result += (picked.T * numbers[row]).T if row else picked
        return result

    def quadratic(self, numbers: Floats, cells: Sequence[Indices], middle: Floats) -> Floats:
        """x'Mx for each row x of a block, where the symmetric M has a row for each column and then a row of zeros."""
        dense = numbers[self.rows]
        result: Floats = np.einsum("ij,ij->j", middle[np.ix_(self.columns, self.columns)] @ dense, dense)
        beside = middle[:, self.columns]
        runs = [
            (np.append(self.size, columns).take(cell), numbers[row])
            for coded, cell in zip(self.coded, cells, strict=True)
            for row, columns in coded.columns.items()
        ]
        for place, (own, values) in enumerate(runs):
            across = np.einsum("ji,ij->j", beside.take(own, 0), dense)
            for other, others in runs[:place]:
                across += middle.take(own * len(middle) + other) * others
            result += values * (2 * across + middle.diagonal().take(own) * values)
        return result

    def matrix(self, numbers: Floats, cells: Sequence[Indices]) -> Floats:
        """A block written out in full."""
        length = numbers.shape[1]
        result = np.zeros((self.size + 1, length))
        result[self.columns] = numbers[self.rows]
        for coded, cell in zip(self.coded, cells, strict=True):
            for row, columns in coded.columns.items():
                result[np.append(self.size, columns).take(cell), np.arange(length)] = numbers[row]
        return result[:-1].T
