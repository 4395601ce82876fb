"""Times with a zone. They are read in UTC, unless all are local midnights: those are days, though the clocks change."""

from __future__ import annotations

from collections.abc import Iterable

import numpy as np
from numpy.typing import ArrayLike

from betahat.sources.stored_notes import ZonedTimes


def zoned_times(column: str, zone: str, wall_clock: Iterable[ArrayLike]) -> ZonedTimes:
    """How to read a column. `wall_clock` gives all of it, a piece at a time, as days by the zone's own clock."""
    return ZonedTimes(column, zone, zone != "UTC" and not any((np.asarray(days) % 1 > 0).any() for days in wall_clock))
