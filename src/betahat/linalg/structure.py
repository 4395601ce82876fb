"""Where the columns of a design stand in a block of rows, and products with a block that never write it out.

A block is a few rows of `numbers`, one per numeric column, and for each large factor the cell of every row. A coded
column is one row of numbers where the cell is its own and 0 elsewhere, so its cross-products are sums by cell.
"""

from __future__ import annotations

import math
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from functools import cached_property, reduce
from typing import Any, NamedTuple

import numpy as np

from betahat.arrays import Floats, Indices
from betahat.linalg import sliced
from betahat.linalg.doubled import Doubled, rounded, zeros_like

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


class Run(NamedTuple):
    """The coded columns that are one row of numbers, each in its own cell."""

    coded: int
    row: int
    columns: Indices
    """The column of each cell. Cell 0 has none, and is given the one past the last."""


class Entries(NamedTuple):
    """Parts of a symmetric matrix over the structure's columns, with one more row of zeros."""

    diagonal: Floats
    beside: Floats
    """Its columns for the structure's `columns`, and then for each run but the last."""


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

    @cached_property
    def runs(self) -> list[Run]:
        """The coded columns, the longest run last."""
        runs = [
            Run(place, row, np.append(self.size, columns))
            for place, coded in enumerate(self.coded)
            for row, columns in coded.columns.items()
        ]
        return sorted(runs, key=lambda run: len(run.columns))

    def times(self, numbers: Any, cells: Sequence[Indices], right: Any) -> Any:
        """A block's leading columns times a vector or a matrix, in the precision of `right`."""
        by_row = zeros_like(right, self.height, *rounded(right).shape[1:])
        by_row[self.rows] = _rows_of(right, self.columns)
        result = sliced.matmul(numbers.T, by_row)
        for run in self.runs:
            cell = cells[run.coded]
            if len(cell) < len(run.columns) or isinstance(right, Doubled):
                picked = _rows_of(right, run.columns[cell])
            else:
                picked = _rows_of(right, run.columns).take(cell, 0)
            result += (picked.T * numbers[run.row]).T if run.row else picked
        return result

    def entries_of(self, root: Floats) -> Entries:
        """As much of root @ root.T as `quadratic` needs. No row has two cells of one run, so the longest is spared."""
        columns = np.concatenate([self.columns, *(run.columns for run in self.runs[:-1])])
        beside = np.zeros((self.size + 1, len(columns)))
        for start in range(0, len(columns), 512):
            beside[: len(root), start : start + 512] = root @ _rows_of(root, columns[start : start + 512]).T
        return Entries(np.pad(np.einsum("ij,ij->i", root, root), (0, self.size + 1 - len(root))), beside)

    def quadratic(self, numbers: Floats, cells: Sequence[Indices], middle: Entries) -> Floats:
        """x'Mx for each row x of a block."""
        dense, beside = numbers[self.rows], middle.beside[:, : len(self.columns)]
        result: Floats = np.einsum("ij,ij->j", beside[self.columns] @ dense, dense)
        for place, run in enumerate(self.runs):
            columns, values, start = run.columns.take(cells[run.coded]), numbers[run.row], len(self.columns)
            across = np.einsum("ji,ij->j", beside.take(columns, 0), dense)
            for other in self.runs[:place]:
                places = columns * middle.beside.shape[1] + (start + cells[other.coded])
                across += middle.beside.take(places) * numbers[other.row]
                start += len(other.columns)
            result += values * (2 * across + middle.diagonal.take(columns) * values)
        return result

    def matrix(self, numbers: Floats, cells: Sequence[Indices]) -> Floats:
        """A block written out in full."""
        length = numbers.shape[1]
        result = np.zeros((self.size + 1, length))
        result[self.columns] = numbers[self.rows]
        for run in self.runs:
            result[run.columns.take(cells[run.coded]), np.arange(length)] = numbers[run.row]
        return result[:-1].T


def _rows_of(matrix: Any, rows: Indices) -> Any:
    """Some rows of a matrix, with zeros for those past its end."""
    if not len(matrix):
        return zeros_like(matrix, len(rows), *rounded(matrix).shape[1:])
    picked = matrix[np.minimum(rows, len(matrix) - 1)]
    picked[rows >= len(matrix)] = 0.0
    return picked
