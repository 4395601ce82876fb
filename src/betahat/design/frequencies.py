"""Rows repeated by their frequency weights."""

from __future__ import annotations

from collections.abc import Iterator, Sequence

import numpy as np

from betahat.errors import LimitError
from betahat.sources.base import Batch, Overlay, Source

SOURCE_ROWS = "\0rows"
"""The key, in a batch of repeated rows, of each one's place in the source."""
MOST_REPEATED = 200_000_000
_REPEATED_BATCH = 1 << 18


class Repeated(Overlay):
    """Each row as often as its frequency weight says, with a weight of 1. Passes by row then need no special case."""

    def __init__(self, source: Source, weights: str) -> None:
        super().__init__(source)
        self._weights = weights

    def batches(self, names: Sequence[str]) -> Iterator[Batch]:
        start = total = 0
        for batch in self.source.batches(list(dict.fromkeys((*names, self._weights)))):
            # A weight that is missing or wrong keeps its row and its value, for the fit to judge.
            weights = np.asarray(batch.columns[self._weights], np.float64)
            counted = (weights > 1) & (weights < np.inf)
            ends = np.cumsum(np.where(counted, weights, 1.0))
            if (total := total + int(ends[-1:].sum())) > MOST_REPEATED:
                raise LimitError(
                    f"That takes the rows one by one, and the frequency weights stand for over {MOST_REPEATED:,}. "
                    "Ask it of the same model with precision weights, or of a sample."
                )
            for first in range(0, int(ends[-1:].sum()), _REPEATED_BATCH):
                rows = np.searchsorted(ends, np.arange(first, min(first + _REPEATED_BATCH, ends[-1])), "right")
                columns = {name: batch.columns[name][rows] for name in names}
                ones = np.where(counted[rows], 1.0, weights[rows])
                yield Batch(len(rows), columns | {self._weights: ones, SOURCE_ROWS: rows + start})
            start += batch.size
