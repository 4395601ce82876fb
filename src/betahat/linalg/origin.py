"""The shift of origin under which cross-products are taken, so that a large mean costs no digits."""

from __future__ import annotations

from dataclasses import dataclass
from typing import Any

import numpy as np

from betahat.arrays import Floats, Indices
from betahat.linalg import sliced
from betahat.linalg.doubled import Doubled, rounded


@dataclass(frozen=True, eq=False)
class Origin:
    """Column j of the user's matrix is working column j plus `shift[j]` times working column `anchor[j]`.

    The anchor is the constant, or for a slope within a cell that cell's indicator. It comes earlier and is not itself
    shifted, so the leading columns span the same space in both forms.
    """

    shift: Floats
    anchor: Indices

    def to_working(self, rows: Any) -> Any:
        """Rows of the user's matrix (or linear combinations of its coefficients) as working rows."""
        k = rounded(rows).shape[-1]
        return rows - rows[..., self.anchor[:k]] * self.shift[:k]

    def from_working(self, rows: Any) -> Any:
        shifted = self.shift[: rounded(rows).shape[-1]].nonzero()[0]
        result = rows.copy()
        result[..., shifted] += rows[..., self.anchor[shifted]] * self.shift[shifted]
        return result

    def distance(self, inverse: Floats, norms: Floats) -> float:
        """How far the columns stand from zero, in units of what is left of them once the others are taken out.

        `inverse` is the inverse factor of the working columns, and `norms` are those columns' norms.
        """
        sizes = np.abs(self.shift) * norms.take(self.anchor) + norms
        largest = np.maximum(np.maximum.reduce(inverse, 1, initial=0), -np.minimum.reduce(inverse, 1, initial=0))
        return float(np.maximum.reduce(largest * sizes, initial=0))

    def coefficients(self, working: Any, slices: int = 1) -> Any:
        """Columns of coefficients on the working columns, as coefficients on the user's."""
        k = len(working)
        anchor, shift = self.anchor[:k], self.shift[:k]
        result = working.copy()
        if slices == 1 and not isinstance(working, Doubled) and not np.count_nonzero(anchor):
            result[:1] -= shift @ working
            return result
        anchors = np.unique(anchor[shift != 0])
        change = np.where(anchor == anchors[:, None], -shift, 0.0)
        change[np.arange(len(anchors)), anchors] = 1.0
        changed = sliced.matmul(Doubled(change) if slices > 1 else change, working, max(slices, 3))
        result[anchors] = changed if isinstance(working, Doubled) else rounded(changed)
        return result
