"""Exact quantiles in bounded memory, by passes whose results merge.

A pass counts each distinct value. Where there are too many, it counts by their leading bits instead, and the next pass
looks only at the values in the few bins that hold a wanted rank. A frame takes one pass, and a stream seldom over two.
"""

from __future__ import annotations

from dataclasses import dataclass, replace

import numpy as np
from numpy.typing import NDArray

from betahat.arrays import Floats
from betahat.design.transforms.base import Quantiles

MOST_BINS = 1 << 16

_Keys = NDArray[np.int64]


def _in_order(bits: _Keys) -> _Keys:
    """The bits of float64s as integers that sort as the numbers do; and back again."""
    return bits ^ ((bits >> 63) & np.iinfo(np.int64).max)


@dataclass(frozen=True)
class _Histogram:
    """Sorted keys without their last `shift` bits, and how many values have each. A key may be repeated."""

    keys: _Keys
    counts: _Keys
    shift: int = 0

    def bounded(self) -> _Histogram:
        """With each key once, and as many bits dropped as leaves no more than MOST_BINS."""
        changes = (self.keys[1:] ^ self.keys[:-1]).view(np.uint64)
        more = int(np.partition(changes, -MOST_BINS)[-MOST_BINS]).bit_length() if len(changes) >= MOST_BINS else 0
        starts = np.flatnonzero(np.r_[True, changes >> np.uint64(more) > 0][: len(self.keys)])
        return _Histogram(self.keys[starts] >> more, np.add.reduceat(self.counts, starts), self.shift + more)

    def __add__(self, other: _Histogram) -> _Histogram:
        parts = self.bounded(), other.bounded()
        shift = max(part.shift for part in parts)
        keys = np.concatenate([part.keys >> (shift - part.shift) for part in parts])
        order = np.argsort(keys, kind="stable")
        return _Histogram(keys[order], np.concatenate([part.counts for part in parts])[order], shift).bounded()


@dataclass(frozen=True)
class QuantileSearch:
    """What is known before a pass. A histogram that is `sent` between processes is made small at once."""

    wanted: Quantiles
    sent: bool
    bins: _Keys | None = None
    shift: int = 0
    """The values that are still in question have one of the keys in `bins`, without their last `shift` bits."""
    ranks: _Keys | None = None
    """Among those values, from 0: the ranks just below each quantile, and then those just above."""
    n: int = 0

    def tally(self, x: Floats) -> _Histogram:
        _, low, high = self.wanted
        if np.isfinite([low, high]).any():
            x = x[(x >= low) & (x <= high)]
        keys = _in_order((x + 0.0).view(np.int64))  # the sum turns -0.0 into 0.0
        if self.bins is not None:
            keys = keys[np.isin(keys >> self.shift, self.bins)]
        keys.sort()
        histogram = _Histogram(keys, np.broadcast_to(np.int64(1), len(keys)))
        return histogram.bounded() if self.sent else histogram

    def narrowed(self, total: _Histogram) -> QuantileSearch | tuple[float, ...]:
        """The next pass; or the quantiles, by R's default rule (type 7). There are none if no value is in range."""
        reached = np.cumsum(total.counts)
        if not len(reached):
            return ()
        n = self.n or int(reached[-1])
        places = 1 + (n - 1) * np.array(self.wanted.probabilities)
        ranks = np.r_[np.floor(places), np.ceil(places)].astype(np.int64) - 1 if self.ranks is None else self.ranks
        found = np.searchsorted(reached, ranks, side="right")
        if total.shift:
            bins, which = np.unique(found, return_inverse=True)
            passed_over = reached[bins] - np.cumsum(total.counts[bins])
            return replace(self, bins=total.keys[bins], shift=total.shift, ranks=ranks - passed_over[which], n=n)
        below, above = _in_order(total.keys[found]).view(np.float64).reshape(2, -1)
        share = places % 1
        return tuple(np.where(below == above, below, (1 - share) * below + share * above).tolist())
