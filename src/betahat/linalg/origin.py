"""The shift of origin under which cross-products are taken, so that a large mean costs no digits."""

from __future__ import annotations

from dataclasses import dataclass

import numpy as np

from betahat.arrays import Floats, Indices
from betahat.linalg import sliced


@dataclass(frozen=True, eq=False)
class Origin:
    """Column j of the user's matrix is working column j plus `shift[j]` times working column `anchor[j]`.

    The anchor is the constant, or for a slope within a cell that cell's indicator. It comes earlier and is not itself
    shifted, so the leading columns span the same space in both forms.
    """

    shift: Floats
    anchor: Indices

    def to_working(self, rows: Floats) -> Floats:
        """Rows of the user's matrix (or linear combinations of its coefficients) as working rows."""
        k = rows.shape[-1]
        return rows - rows.take(self.anchor[:k], -1) * self.shift[:k]

    def from_working(self, rows: Floats) -> Floats:
        k = rows.shape[-1]
        return rows + rows.take(self.anchor[:k], -1) * self.shift[:k]

    def distance(self, working: Floats, norms: Floats) -> float:
        """How far the columns stand from zero, in units of what is left of them once the others are taken out.

        `working` is a basis that whitens the working columns, and `norms` are those columns' norms.
        """
        sizes = np.abs(self.shift) * norms.take(self.anchor) + norms
        return float(np.maximum.reduce(np.abs(working.T * sizes), None, initial=0))

    def coefficients(self, working: Floats, slices: int = 1) -> Floats:
        """Columns of coefficients on the working columns, as coefficients on the user's."""
        k = len(working)
        anchor, shift = self.anchor[:k], self.shift[:k]
        result = working.copy()
        if slices == 1 and not np.count_nonzero(anchor):
            result[:1] -= shift @ working
            return result
        anchors = np.unique(anchor[shift != 0])
        change = np.where(anchor == anchors[:, None], -shift, 0.0)
        change[np.arange(len(anchors)), anchors] = 1.0
        if slices == 1:
            result[anchors] = change @ working
        else:
            # Slices share one grid along a row, so first put the rows of `working` on one scale.
            scale = np.ldexp(1.0, np.frexp(np.abs(working).max(axis=1, initial=0))[1])
            result[anchors] = sliced.product(change * scale, working / scale[:, None], slices).high
        return result
