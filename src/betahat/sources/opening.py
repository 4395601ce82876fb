"""Whatever a user passes as data, as a Source."""

from __future__ import annotations

from collections.abc import Collection
from typing import Any

from betahat.errors import DataError
from betahat.sources.base import Source
from betahat.sources.frames import open_frame


def open_source(data: Any, wanted: Collection[str] = (), factors: Collection[str] = ()) -> Source:
    """Open `data`. `wanted` names columns that it should have, and `factors` those of them used only as factors."""
    if isinstance(data, Source):
        return data
    frame = open_frame(data)
    if frame is None:
        raise DataError(f"A {type(data).__name__} cannot be used as data. Pass a path, a frame or a mapping of arrays.")
    return frame
