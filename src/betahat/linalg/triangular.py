"""Cholesky's factor and its inverse.

Importing `scipy.linalg` takes longer than a small fit, and its calls hold the GIL, so NumPy serves all but large
matrices, on which its copies would cost too much.
"""

from __future__ import annotations

import numpy as np

from betahat.arrays import Floats

_SMALL, _LARGE = 48, 600


def cholesky(matrix: Floats) -> Floats | None:
    """Upper triangular R with R'R = matrix, or None if it is not positive definite."""
    if len(matrix) < _LARGE:
        try:
            return np.linalg.cholesky(matrix, upper=True).astype(np.float64, copy=False)
        except np.linalg.LinAlgError:
            return None
    from scipy.linalg.lapack import dpotrf

    factor, failed = dpotrf(matrix, clean=1)
    return None if failed else factor


def inverse(factor: Floats) -> Floats:
    """Of an upper triangle with no zero on its diagonal."""
    if len(factor) < _SMALL:  # elimination finds no row to swap, so it only substitutes
        return np.linalg.inv(factor).astype(np.float64, copy=False)
    if len(factor) < _LARGE:
        half, halves = len(factor) // 2, np.zeros(factor.shape)
        top = halves[:half, :half] = inverse(factor[:half, :half])
        bottom = halves[half:, half:] = inverse(factor[half:, half:])
        halves[:half, half:] = -top @ factor[:half, half:] @ bottom
        return halves
    from scipy.linalg.lapack import dtrtri

    result: Floats = dtrtri(factor)[0]
    return result
