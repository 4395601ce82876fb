"""Sums by key, such as each cluster's scores, gathered over the blocks of a pass."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np

from betahat.design.groups import Groups, joined_keys
from betahat.design.sparse import indicators
from betahat.sources.base import Column


@dataclass(frozen=True)
class KeyedSums:
    """Its parts are merged only once they have tripled in size, so the work stays linear in the rows."""

    parts: tuple[tuple[Sequence[Column], Any], ...]
    """Columns of keys, with a row of sums for each key, in an array or a sparse matrix."""

    @classmethod
    def of(cls, keys: Sequence[Column], values: Any = None) -> KeyedSums:
        """With no values, it keeps only the different keys."""
        groups, codes = Groups.of(keys)
        if values is None or not values.shape[1]:
            return cls(((groups.keys, np.empty((len(groups), 0))),))
        adding = indicators(codes, len(groups))
        return cls(((groups.keys, (adding if isinstance(values, np.ndarray) else adding.tocsr()) @ values),))

    def __add__(self, other: KeyedSums) -> KeyedSums:
        both = KeyedSums(self.parts + other.parts)
        sizes = [sums.shape[0] for _, sums in both.parts]
        return KeyedSums((both.total(),)) if sum(sizes) > 3 * sizes[0] else both

    def total(self) -> tuple[Sequence[Column], Any]:
        """Each key once, numbers in rising order, and its sums."""
        from scipy import sparse

        if len(self.parts) == 1:
            return self.parts[0]
        keys, sums = zip(*self.parts, strict=True)
        stacked = np.vstack(sums) if isinstance(sums[0], np.ndarray) else sparse.vstack(sums)
        return KeyedSums.of([joined_keys(pieces) for pieces in zip(*keys, strict=True)], stacked).parts[0]
