"""Rows with a few entries each, as SciPy's sparse matrices. `Block.entries` has the design's in that form."""

from __future__ import annotations

from typing import Any

import numpy as np
import scipy  # which imports scipy.sparse only when it is first used

from betahat.arrays import Floats, Indices


def sparse_rows(values: Any, places: Any, width: int) -> Any:
    """The matrix whose row i has `values[i]` in the columns `places[i]`."""
    rows, each = values.shape
    index = np.int32 if max(values.size, width) < 2**31 else np.intp
    starts = np.arange(rows + 1, dtype=index) * each
    return scipy.sparse.csr_array((values.ravel(), places.ravel().astype(index), starts), (rows, width))


def indicators(codes: Indices, size: int, values: Floats | None = None) -> Any:
    """The matrix that adds up rows by their codes, each times its value."""
    values = np.ones(len(codes)) if values is None else values
    return scipy.sparse.csc_array((values, codes, np.arange(len(codes) + 1)), (size, len(codes)))
