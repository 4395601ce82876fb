"""Bisection of many intervals at once."""

from __future__ import annotations

from collections.abc import Callable
from typing import Any

import numpy as np

from betahat.arrays import Floats


def bisected(holds: Callable[[Floats], Any], inside: Floats, outside: Floats, steps: int = 44) -> Floats:
    """The last point on the way from each `inside` to its `outside` at which something still holds."""
    for _ in range(steps):
        middle = inside / 2 + outside / 2
        held = holds(middle)
        inside, outside = np.where(held, middle, inside), np.where(held, outside, middle)
    return inside
