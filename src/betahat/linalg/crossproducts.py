"""Cross-products of a design, added up a block of rows at a time without the design matrix being built.

A block is a few rows of `numbers`, one per numeric column, and for each large factor the cell of every row. A coded
column is one row of numbers where the cell is its own and 0 elsewhere, so its cross-products are sums by cell.
"""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property
from itertools import combinations_with_replacement
from typing import Any

import numpy as np

from betahat.linalg import sliced
from betahat.linalg.doubled import Doubled, Floats, Indices


@dataclass(frozen=True, eq=False)
class Coded:
    """The columns that share one coding of the rows into cells 1 to `cells`. Cell 0 belongs to no column."""

    cells: int
    columns: dict[int, Indices]
    """For each row of numbers that it multiplies, the column of each cell."""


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

    @cached_property
    def largest_table(self) -> int:
        largest = sorted(coded.cells for coded in self.coded)[-2:]
        return int(np.prod(largest))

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


class CrossProducts:
    """A running sum. With `slices` above 1 the numbers come, and the sums are kept, in double-double."""

    def __init__(self, structure: Structure, slices: int, weighted: bool) -> None:
        self._structure = structure
        self._slices = slices
        self._weighted = weighted
        self._tables: dict[tuple[int, int, int, int], Any] = {}
        self.dense: Any = 0.0
        """numbers @ numbers.T"""

    def add(self, numbers: Any, cells: Sequence[Indices]) -> None:
        """Take in a block whose numbers, the constant too, are already multiplied by the root of the weights."""
        self.dense = (numbers @ numbers.T if self._slices == 1 else sliced.gram(numbers, self._slices)) + self.dense
        if not cells:
            return
        codings = self._structure.coded
        for a, b in combinations_with_replacement(range(len(codings)), 2):
            if a == b:
                joint, size = cells[a], codings[a].cells + 1
                partners = {*self._structure.rows.tolist(), *codings[a].columns}
            else:
                joint = cells[a] * (codings[b].cells + 1) + cells[b]
                size, partners = (codings[a].cells + 1) * (codings[b].cells + 1), set(codings[b].columns)
            for i, j in {(min(i, j), max(i, j)) for i in codings[a].columns for j in partners}:
                sums = self._sums(joint, size, numbers, i, j)
                self._tables[a, b, i, j] = sums + self._tables.get((a, b, i, j), 0.0)

    def _sums(self, cells: Indices, size: int, numbers: Any, i: int, j: int) -> Any:
        times_one = i == 0 and not self._weighted
        if times_one and j == 0:
            counts = np.bincount(cells, minlength=size).astype(np.float64)
            return counts if self._slices == 1 else Doubled(counts)
        values = numbers[j] if times_one else numbers[i] * numbers[j]
        if self._slices == 1:
            return np.bincount(cells, values, size)
        return sliced.sums_by_cell(cells, values, size, self._slices)

    def matrix(self) -> Any:
        """The cross-products of the structure's columns, once a block has been added."""
        structure = self._structure
        if not structure.coded and self._slices == 1:  # the rows are then in the order of the columns
            return self.dense.take(structure.rows, 0).take(structure.rows, 1)
        zeros: Floats = np.zeros((structure.size, structure.size))
        result: Any = zeros if self._slices == 1 else Doubled(zeros)
        result[np.ix_(structure.columns, structure.columns)] = self.dense[np.ix_(structure.rows, structure.rows)]
        runs = [(a, row, own) for a, coded in enumerate(structure.coded) for row, own in coded.columns.items()]
        for a, i, own in runs:
            for j, column in zip(structure.rows.tolist(), structure.columns.tolist(), strict=True):
                result[own, column] = result[column, own] = self._tables[a, a, min(i, j), max(i, j)][1:]
        for (a, i, own), (b, j, other) in combinations_with_replacement(runs, 2):
            table = self._tables[a, b, min(i, j), max(i, j)]
            if a == b:
                result[own, other] = result[other, own] = table[1:]
            else:
                table = table.reshape(len(own) + 1, len(other) + 1)[1:, 1:]
                result[np.ix_(own, other)], result[np.ix_(other, own)] = table, table.T
        return result
