"""Rows grouped by the values of some columns, however many groups there are: firms, or pairs of state and year."""

from __future__ import annotations

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from functools import cached_property
from itertools import groupby
from typing import Any

import numpy as np

from betahat.arrays import Indices
from betahat.sources.base import Column, Levels, joined


@dataclass(frozen=True, eq=False)
class Groups:
    """The different combinations of some columns' values. Numbers come in rising order, and text in its labels'."""

    keys: tuple[Column, ...]
    """For each column, its value in each group."""

    def __len__(self) -> int:
        return len(self.keys[0])

    def __reduce__(self) -> tuple[object, ...]:
        return Groups, (self.keys,)

    @classmethod
    def of(cls, columns: Sequence[Column]) -> tuple[Groups, Indices]:
        """The groups, and each row's group. No value may be missing."""
        first, *rest = columns
        distinct, codes = _distinct(first)
        keys = [distinct]
        for column in rest:
            distinct, more = _distinct(column)
            pairs, codes = _distinct(codes * len(distinct) + more)
            earlier, last = np.divmod(pairs, len(distinct))
            keys = [*(key[earlier] for key in keys), distinct[last]]
        return cls(tuple(keys)), codes

    @classmethod
    def union(cls, parts: Sequence[Groups]) -> tuple[Groups, list[Indices]]:
        """All the groups, and the place among them of each part's."""
        whole, codes = cls.of([joined(keys) for keys in zip(*(part.keys for part in parts), strict=True)])
        return whole, np.split(codes, np.cumsum([len(part) for part in parts[:-1]]))

    def find(self, columns: Sequence[Column]) -> Indices:
        """Each row's group; -1 if it has a missing value, or belongs to none."""
        (first, _, _), *rest = self._lookups
        codes: Indices = first(columns[0])
        for column, (lookup, size, of_pairs) in zip(columns[1:], rest, strict=True):
            more = lookup(column)
            codes = of_pairs(np.where((codes < 0) | (more < 0), -1, codes * size + more))
        return codes

    @cached_property
    def _lookups(self) -> list[tuple[Any, int, Any]]:
        """For each column: its values to codes, their number, and its pairs with the earlier columns to codes."""
        lookups, codes = [], np.zeros(len(self), np.intp)
        for key in self.keys:
            distinct, more = _distinct(key)
            pairs, codes = _distinct(codes * len(distinct) + more)
            lookups.append((_lookup(distinct), len(distinct), _lookup(pairs)))
        return lookups


def joined_keys(columns: Sequence[Column]) -> Column:
    """`joined`, without matching up the labels of blocks that share them."""
    runs = []
    for _, group in groupby(columns, lambda column: id(getattr(column, "labels", None))):
        run = list(group)
        factors = [column for column in run if isinstance(column, Levels)]
        runs.append(
            Levels(np.concatenate([part.codes for part in factors]), factors[0].labels) if factors else joined(run)
        )
    return joined(runs)


def _distinct(column: Column) -> tuple[Any, Indices]:
    """A column's different values, and each row's place among them."""
    if isinstance(column, Levels):
        used, codes = _distinct(column.codes)
        return Levels(used, column.labels, column.declared), codes
    if not len(column):
        return column, np.empty(0, np.intp)
    low, high = column.min(), column.max()
    if float(high) - float(low) < 4 * len(column) + 1000 and (column.dtype.kind != "f" or not (column % 1).any()):
        offsets = column.astype(np.intp, copy=False) if low == 0 else _less(column, low)
        present = np.zeros(int(high) - int(low) + 1, bool)
        present[offsets] = True
        used = np.flatnonzero(present)
        codes = offsets if len(used) == len(present) else (np.cumsum(present) - 1).take(offsets)
        return used.astype(column.dtype) + low, codes
    starts = np.flatnonzero(column[1:] != column[:-1]) + 1
    if len(starts) > len(column) / 2:
        return np.unique(column, return_inverse=True)
    starts = np.append(0, starts)  # a panel's rows come in runs, which are quicker to sort than its rows
    distinct, codes = np.unique(column[starts], return_inverse=True)
    return distinct, np.repeat(codes, np.diff(starts, append=len(column)))


def _less(column: Any, low: Any) -> Indices:
    """Without overflow in a narrow type, or rounding in a wide one."""
    wide = column.astype(np.intp if column.dtype.kind != "f" else np.float64) if column.itemsize < 8 else column
    offsets: Indices = (wide - low).astype(np.intp, copy=False)
    return offsets


def _lookup(distinct: Column) -> Callable[[Column], Indices]:
    """From a column to each row's place among these values, or -1."""
    if isinstance(distinct, Levels):
        places = {distinct.labels[code]: place for place, code in enumerate(distinct.codes.tolist())}

        def of_labels(column: Any) -> Any:
            return np.array([*(places.get(label, -1) for label in column.labels), -1], np.intp).take(column.codes)

        return of_labels

    def of_numbers(column: Any) -> Indices:
        present = column == column
        values, codes = _distinct(column if present.all() else np.where(present, column, distinct[0]))
        near = np.minimum(np.searchsorted(distinct, values), len(distinct) - 1)
        return np.where(present, np.where(distinct[near] == values, near, -1).take(codes), -1)

    return of_numbers
