"""Whatever a user passes as data, as a Source."""

from __future__ import annotations

import os
from collections.abc import Collection
from pathlib import Path
from typing import Any

from betahat.errors import DataError
from betahat.sources.base import Source
from betahat.sources.frames import open_frame


def open_source(data: Any, wanted: Collection[str] = (), factors: Collection[str] = ()) -> Source:
    """Open `data`. `wanted` names columns that it should have, and `factors` those of them used only as factors."""
    if isinstance(data, Source):
        return data
    if isinstance(data, str) and data.startswith("example:"):
        from betahat.sources.examples import example_source

        return example_source(data.removeprefix("example:"))
    label = "the data"
    if isinstance(data, str | os.PathLike):
        import polars as pl

        path = Path(data)
        if not path.is_file():
            raise DataError(f"There is no file {str(path)!r}.")
        label = path.name
        if path.suffix == ".parquet":
            data = pl.read_parquet(path)
        else:
            data = pl.read_csv(path, infer_schema_length=None, null_values=["NA", ""])
    frame = open_frame(data, label)
    if frame is None:
        raise DataError(f"A {type(data).__name__} cannot be used as data. Pass a path, a frame or a mapping of arrays.")
    return frame
