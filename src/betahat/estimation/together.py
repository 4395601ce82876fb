"""Several results that one pass gathers."""

from __future__ import annotations

from typing import Any


class Together(tuple[Any, ...]):
    """A tuple that adds member by member. A member that any block gives up on, with None, stays None."""

    def __add__(self, other: Any) -> Together:
        return Together(None if a is None or b is None else a + b for a, b in zip(self, other, strict=True))
