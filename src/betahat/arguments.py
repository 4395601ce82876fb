"""Checks of what users pass as arguments."""

from __future__ import annotations

import math
import numbers
from collections.abc import Iterable
from typing import Any

import numpy as np

from betahat.errors import BetahatError


def _is_finite(value: Any) -> bool:
    try:
        return isinstance(value, numbers.Real) and not isinstance(value, bool) and math.isfinite(value)
    except OverflowError:  # an int too large for a float
        return False


def finite_number(value: Any, name: str) -> float:
    if not _is_finite(value):
        raise BetahatError(f"{name} must be a finite number, not {value!r:.60}.")
    return float(value)


def whole_number(value: Any, name: str, least: int, most: float = math.inf) -> int:
    """A count may be written as 1e6."""
    if not _is_finite(value) or value % 1 or not least <= value <= most:
        span = f"of {least} or more" if most == math.inf else f"from {least} to {most:,}"
        raise BetahatError(f"{name} must be a whole number {span}, not {value!r:.60}.")
    return int(value)


def switch(value: Any, name: str, way_out: str = "") -> bool:
    if not isinstance(value, bool | np.bool_):
        raise BetahatError(f"{name} must be True or False, not {value!r:.60}. {way_out}".strip())
    return bool(value)


def seed_number(seed: Any) -> int:
    """One number from which a simulation can be repeated. A Generator gives one, and None a fresh one."""
    if seed is None or isinstance(seed, np.random.Generator):
        return int(np.random.default_rng(seed).integers(1 << 63))
    return whole_number(seed, "seed", 0)


def entropy(seed: Any) -> int:
    """The seed, scrambled. Data that a user made with default_rng(0) must not come back as the errors of seed=0."""
    return int(np.random.default_rng(seed_number(seed)).integers(1 << 63))


def several(values: Any) -> list[Any]:
    """One value, or many, or None, as a list."""
    if isinstance(values, np.ndarray):
        return list(np.atleast_1d(values))
    if isinstance(values, Iterable) and not isinstance(values, str | bytes):
        return list(values)
    return [] if values is None else [values]
