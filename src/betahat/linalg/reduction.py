"""Cross-products past float64, for little more than the cost of float64, where only a few columns cancel.

A column that the earlier ones nearly explain is replaced, row by row and in long arithmetic, by what they leave of it:
Z = WC', with C unit lower triangular. Z is well conditioned, so float64 serves for Z'Z, and W'W follows from that.
"""

from __future__ import annotations

from dataclasses import dataclass

import numpy as np

from betahat.arrays import Floats, Indices
from betahat.linalg import sliced
from betahat.linalg.doubled import Doubled

_WEAK = 30
"""A column is replaced if the earlier ones leave less of it than one part in this."""
_MOST_COLUMNS = 12
_MOST_CANCELLED = 4e6
_ERROR = 2.0**-16
"""Of a reduced value, in units of float64's error in the terms that it adds up."""


@dataclass(frozen=True, eq=False)
class Reduction:
    weak: Indices
    """The columns that are replaced, each after those that it depends on."""
    combinations: Floats
    """Their rows of C."""

    @classmethod
    def of(cls, inverse: Floats, norms: Floats) -> Reduction | None:
        """From a sample's inverse Cholesky factor and its columns' norms; None if it would not pay or not suffice."""
        cancelled = np.linalg.norm(inverse * norms[:, None], axis=0)
        weak = np.flatnonzero(inverse.diagonal() * norms > _WEAK)
        if not 0 < len(weak) <= _MOST_COLUMNS or cancelled.max() > _MOST_CANCELLED:
            return None
        return cls(weak, (inverse[:, weak] / inverse[weak, weak]).T)

    def placed(self, rows: Indices, height: int) -> Reduction:
        """The same for a block of this height, in which column j is row `rows[j]`."""
        combinations = np.zeros((len(self.weak), height))
        combinations[:, rows[: self.combinations.shape[1]]] = self.combinations
        return Reduction(rows[self.weak], combinations)

    def reduced(self, rows: Doubled) -> Floats:
        """Z', written over W'."""
        rows.high[self.weak] = sliced.combinations(self.combinations, rows)
        return rows.high

    def restored(self, gram: Floats) -> Doubled:
        """W'W from Z'Z: each weak column gets back what was taken off it."""
        result = Doubled(gram.copy())
        for j, combination in zip(self.weak.tolist(), self.combinations, strict=True):
            back = -combination
            back[j] = 1.0
            products = sliced.matmul(result, back, sliced.MAX_SLICES)
            products[j : j + 1] = sliced.matmul(products[None], back, sliced.MAX_SLICES)
            result[j] = result[:, j] = products
        return result

    def errors(self, factor: Floats, inverse: Floats, norms: Floats) -> tuple[Floats, Floats, float]:
        """The inverse factor and the norms of Z, from the factor, its inverse and the norms of W, since it is Z'Z
        that is rounded; and the error of Z itself, in units of float64's."""
        change = np.eye(len(norms))
        change[self.weak] = self.combinations
        reduced_norms = np.linalg.norm(factor @ change.T, axis=0)
        reduced_inverse: Floats = np.linalg.solve(change.T, inverse).astype(np.float64, copy=False)
        cancelled = np.linalg.norm(change * norms, axis=1) / reduced_norms
        spread = np.linalg.norm(reduced_inverse * reduced_norms[:, None], axis=1)
        return reduced_inverse, reduced_norms, _ERROR * float(cancelled @ spread)
