"""Times with a zone. They are read in UTC, unless all are local midnights: those are days, though the clocks change."""

from __future__ import annotations

from collections.abc import Iterable

import numpy as np
from numpy.typing import ArrayLike

from betahat.arrays import Floats
from betahat.errors import DataError
from betahat.forking import require_polars
from betahat.sources.notes import ZonedTimes


def on_clock_of(zone: str, days: Floats) -> Floats:
    """Days in UTC as days by a zone's clock."""
    require_polars()
    import polars as pl

    moments = pl.Series(days * 86_400e3, nan_to_null=True).round().cast(pl.Int64).cast(pl.Datetime("ms", "UTC"))
    try:
        ahead = moments.dt.convert_time_zone(zone).dt.replace_time_zone("UTC") - moments
    except pl.exceptions.ComputeError:
        raise DataError(f"The time zone {zone!r:.60} is not known here. If it is a new one, upgrade polars.") from None
    return np.asarray(np.rint(days * 86_400e6 + ahead.dt.total_microseconds().to_numpy()) / 86_400e6)


def zoned_times(column: str, zone: str, wall_clock: Iterable[ArrayLike]) -> ZonedTimes:
    """How to read a column. `wall_clock` gives all of it, a piece at a time, as days by the zone's own clock."""
    return ZonedTimes(column, zone, zone != "UTC" and not any((np.asarray(days) % 1 > 0).any() for days in wall_clock))
