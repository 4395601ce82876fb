"""Two-way tables of weights, D'WE for the indicator matrices D and E of two factors, and their connected pieces."""

from __future__ import annotations

from typing import Any

import numpy as np
from scipy import sparse

from betahat.arrays import Floats, Indices

CrossTable = Any
"""A NumPy array where most cells can be filled, and otherwise a sparse one, whose entries may repeat."""


def cross_table(rows: Indices, columns: Indices, weights: Floats | None, shape: tuple[int, int]) -> CrossTable:
    """The sum of the weights, or the count, for each pair of levels."""
    if shape[0] < shape[1]:
        return cross_table(columns, rows, weights, shape[::-1]).T
    if shape[0] * shape[1] <= 2 * len(rows) + 10_000:
        cells = np.bincount(rows * shape[1] + columns, weights, shape[0] * shape[1])
        return cells.astype(np.float64, copy=False).reshape(shape)
    changes = (rows[1:] != rows[:-1]) | (columns[1:] != columns[:-1])
    if np.count_nonzero(changes) < len(rows) / 2:  # a worker's years at one firm are a run of rows
        starts = np.append(0, np.flatnonzero(changes) + 1)
        weights = np.diff(starts, append=float(len(rows))) if weights is None else np.add.reduceat(weights, starts)
        rows, columns = rows[starts], columns[starts]
    weights = np.ones(len(rows)) if weights is None else weights
    if (rows[1:] < rows[:-1]).any():
        return sparse.csr_array((weights, (rows, columns)), shape)
    starts = np.append(0, np.cumsum(np.bincount(rows, minlength=shape[0])))
    return sparse.csr_array((weights.copy(), columns.astype(np.int32), starts.astype(np.int32)), shape)


def entries(table: CrossTable) -> tuple[Indices, Indices, Floats]:
    """The rows, columns and weights of the cells that are not empty."""
    listed = sparse.coo_array(table)
    return listed.row.astype(np.intp), listed.col.astype(np.intp), listed.data


def pieces(table: CrossTable) -> tuple[int, Indices]:
    """The number of connected pieces, and each column's piece. Two columns are joined if they share a row."""
    from scipy.sparse.csgraph import connected_components

    size = table.shape[1]
    count, labels = size, np.arange(size)
    # A few of the rows often join everything, and otherwise leave few links that still matter.
    for part in (table[: 1000 + 16 * size * table.shape[0] // max(table.size, 1)], table):
        if isinstance(part, np.ndarray):
            links = sparse.coo_array(part.T @ part)
            one, other = labels[links.row], labels[links.col]
        else:
            part = part.tocsr()
            other = labels.take(part.indices)
            filled = np.diff(part.indptr)
            one = np.repeat(other.take(part.indptr[:-1][filled > 0]), filled[filled > 0])
        apart = np.flatnonzero(one != other)
        graph = sparse.coo_array((np.ones(len(apart)), (one[apart], other[apart])), (count, count))
        count, joined = connected_components(graph, directed=False)
        labels = joined[labels]
        if count == 1:
            break
    return count, labels
