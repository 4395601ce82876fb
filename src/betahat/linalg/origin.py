"""The shift of origin under which cross-products are taken, so that a large mean costs no digits."""

from __future__ import annotations

from collections.abc import Mapping
from dataclasses import dataclass, field
from typing import Any

import numpy as np

from betahat.arrays import Floats, Indices, Mask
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
    further: Mapping[int, tuple[Indices, Floats]] = field(default_factory=dict)
    """Columns, with their signs, that add to an anchor: a baseline's indicator is the constant less the others'."""

    def anchored_in(self, columns: Mask) -> Mask:
        """For each column of the design, whether all of its anchor is among these."""
        inside = columns[self.anchor[: len(columns)]]
        for j, (others, _) in self.further.items():
            inside[j] &= columns[others].all()
        return inside

    def to_working(self, rows: Any) -> Any:
        """Rows of the user's matrix (or linear combinations of its coefficients) as working rows."""
        return self._moved(rows, -self.shift)

    def from_working(self, rows: Any) -> Any:
        return self._moved(rows, self.shift)

    def _moved(self, rows: Any, shift: Floats) -> Any:
        shifted = shift[: rounded(rows).shape[-1]].nonzero()[0]
        anchors = rows[..., self.anchor[shifted]]
        for j, (others, signs) in self.further.items():
            if shift[j]:
                parts = rows[..., others]
                total = sliced.matmul(parts.reshape(-1, len(others)), signs)
                anchors[..., [shifted.searchsorted(j)]] += total.reshape(*rounded(parts).shape[:-1], 1)
        result = rows.copy()
        result[..., shifted] += anchors * shift[shifted]
        return result

    def distance(self, inverse: Floats, norms: Floats) -> Any:
        """How far the columns stand from zero, in units of what is left of them once the others are taken out.

        `inverse` is the inverse factor of the working columns, and `norms` are those columns' norms. A further,
        last axis of both and of `shift` runs over a stack of fits.
        """
        sizes = np.abs(self.shift) * norms.take(self.anchor, 0) + norms
        largest = np.maximum(np.maximum.reduce(inverse, 1, initial=0), -np.minimum.reduce(inverse, 1, initial=0))
        return np.maximum.reduce(largest * sizes, initial=0)

    def coefficients(self, working: Any, slices: int = 1) -> Any:
        """Columns of coefficients on the working columns, as coefficients on the user's."""
        k = len(working)
        anchor, shift = self.anchor[:k], self.shift[:k]
        result = working.copy()
        if slices == 1 and not isinstance(working, Doubled) and not np.count_nonzero(anchor):
            result[:1] -= shift @ working
            return result
        anchors = np.unique(np.concatenate([anchor[shift != 0], *(others for others, _ in self.further.values())]))
        change = np.where(anchor == anchors[:, None], -shift, 0.0)
        for j, (others, signs) in self.further.items():
            change[anchors.searchsorted(others), j] = -shift[j] * signs
        change[np.arange(len(anchors)), anchors] = 1.0
        changed = sliced.matmul(Doubled(change) if slices > 1 else change, working, max(slices, 3))
        result[anchors] = changed if isinstance(working, Doubled) else rounded(changed)
        return result
