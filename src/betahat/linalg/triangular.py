"""Cholesky's factor and its inverse.

Importing `scipy.linalg` takes longer than a small fit, so NumPy serves small matrices. It has no triangular inverse
and copies more, so large ones go to SciPy.
"""

from __future__ import annotations

import numpy as np

from betahat.arrays import Floats

_LARGE = 100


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
    """Of an upper triangle with no zero on its diagonal. Elimination finds no row to swap, so it only substitutes."""
    if len(factor) < _LARGE:
        return np.linalg.inv(factor).astype(np.float64, copy=False)
    from scipy.linalg.lapack import dtrtri

    result: Floats = dtrtri(factor)[0]
    return result
