"""Cross-products of a design, added up a block of rows at a time without the design matrix being built."""

from __future__ import annotations

from collections.abc import Sequence
from functools import cached_property
from typing import Any

import numpy as np

from betahat.arrays import Floats, Indices
from betahat.linalg import sliced
from betahat.linalg.doubled import Doubled
from betahat.linalg.reduction import Reduction
from betahat.linalg.structure import Structure


class CrossProducts:
    """A running sum. With `slices` above 1 the numbers come, and the sums are kept, in double-double."""

    def __init__(self, structure: Structure, slices: int, weighted: bool, reduction: Reduction | None = None) -> None:
        self._structure = structure
        self._slices = slices
        self._weighted = weighted
        self._tables: dict[tuple[int, int, int], Any] = {}
        self._reduction = reduction and reduction.placed(structure.rows, structure.height)
        self._dense: Any = 0.0

    @cached_property
    def dense(self) -> Any:
        """numbers @ numbers.T, once all the blocks have been added."""
        return self._reduction.restored(self._dense) if self._reduction else self._dense

    def add(self, numbers: Any, codes: Sequence[Indices]) -> None:
        """Take in a block whose numbers, the constant too, are already multiplied by the root of the weights."""
        if self._reduction:
            numbers = self._reduction.reduced(numbers)
        # Unlike @, np.dot releases the GIL even where its result is small.
        gram = sliced.gram(numbers, self._slices) if isinstance(numbers, Doubled) else np.dot(numbers, numbers.T)
        self._dense = gram + self._dense
        for place, grouping in enumerate(self._structure.groupings):
            groups = grouping.of(codes)
            for i, j in grouping.pairs:
                if i or self._weighted:
                    sums = self._sums(groups, numbers[i] * numbers[j], grouping.size)
                else:
                    sums = self._sums(groups, numbers[j] if j else None, grouping.size)
                self._tables[place, i, j] = sums + self._tables.get((place, i, j), 0.0)

    def _sums(self, groups: Indices, values: Any, size: int) -> Any:
        """The sum of the values in each group, or with None the count."""
        if self._slices == 1:
            return np.bincount(groups, values, size)
        if values is None:
            return Doubled(np.bincount(groups, minlength=size).astype(np.float64))
        return sliced.sums_by_cell(groups, values, size, self._slices)

    def matrix(self) -> Any:
        """The cross-products of the structure's columns, once a block has been added."""
        structure = self._structure
        if not structure.coded and self._slices == 1:  # the rows are then in the order of the columns
            return self.dense.take(structure.rows, 0).take(structure.rows, 1)
        zeros: Floats = np.zeros((structure.size, structure.size))
        result: Any = zeros if self._slices == 1 else Doubled(zeros)
        result[np.ix_(structure.columns, structure.columns)] = self.dense[np.ix_(structure.rows, structure.rows)]
        for place, grouping in enumerate(structure.groupings):
            for (one, other), cells in zip(grouping.margins, grouping.cells, strict=True):
                shape = (one.coding.cells + 1, 1 if one is other else other.coding.cells + 1)
                for i, ours in one.columns.items():
                    for j, theirs in other.columns.items():
                        sums = self._sums(cells, self._tables[place, min(i, j), max(i, j)], shape[0] * shape[1])
                        if one is other:
                            result[ours, theirs] = sums[1:]
                        else:
                            table = sums.reshape(*shape)[1:, 1:]
                            result[ours[:, None], theirs], result[theirs[:, None], ours] = table, table.T
        return result
