"""Results by key, such as sums by group, gathered over the batches of a pass."""

from __future__ import annotations

from collections.abc import Callable, Sequence, Sized
from dataclasses import dataclass
from typing import Generic, TypeVar

Part = TypeVar("Part", bound=Sized)
Merge = Callable[[Sequence[Part]], Part]


@dataclass(frozen=True)
class Pile(Generic[Part]):
    """Piles add with +. Their parts are merged only once those outgrow the first, so that the work stays linear."""

    parts: tuple[Part, ...]
    merge: Merge[Part]

    def __add__(self, other: Pile[Part]) -> Pile[Part]:
        parts = self.parts + other.parts
        due = len(parts) > 1 and sum(map(len, parts)) > 3 * len(parts[0]) + 1000
        return Pile((self.merge(parts),) if due else parts, self.merge)

    def merged(self) -> Part:
        return self.merge(self.parts)
