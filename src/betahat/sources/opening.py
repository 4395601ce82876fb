"""Whatever a user passes as data, as a Source. Each reader is imported when it is first needed."""

from __future__ import annotations

import os
from collections.abc import Collection, Sequence
from dataclasses import replace
from typing import TYPE_CHECKING, Any

from betahat.errors import DataError
from betahat.sources.base import Source
from betahat.sources.frames import open_frame
from betahat.sources.options import Files, Options

if TYPE_CHECKING:
    from betahat.sources.paths import File


def open_source(data: Any, wanted: Collection[str] = (), factors: Collection[str] = ()) -> Source:
    """Open `data`. `wanted` names columns that it should have, and `factors` those of them used only as factors."""
    if isinstance(data, Source):
        return data
    if isinstance(data, Files):
        return _open_files(data.paths, data.options, wanted, factors)
    if is_file(data):
        return _open_files([data], Options(), wanted, factors)
    frame = open_frame(data, wanted=wanted)
    if frame is not None:
        return frame
    if isinstance(data, list | tuple) and data and all(map(is_file, data)):
        return _open_files(data, Options(), wanted, factors)
    return _open_other(data, wanted)


def is_file(data: Any) -> bool:
    """Whether it is a path or an open file. A frame with a column named "read" is neither."""
    return isinstance(data, (str, os.PathLike)) or (hasattr(type(data), "__enter__") and hasattr(data, "read"))


def _open_other(data: Any, wanted: Collection[str]) -> Source:
    library, name = type(data).__module__.partition(".")[0], type(data).__name__
    if library.startswith("dask") and name == "DataFrame":
        from betahat.sources.dask_frames import Partitioned

        return Partitioned(data)
    if library == "polars" and name == "LazyFrame":
        from betahat.sources.typed import Lazy

        return Lazy(data)
    if hasattr(data, "__arrow_c_stream__") and name != "Series":
        import polars as pl

        from betahat.sources.typed import refusing

        with refusing("the data"):
            return open_source(pl.DataFrame(data))  # a stream can be read only once, so it is held
    if library == "pandas" and name == "Series" and data.name is not None:
        return open_source(data.to_frame(), wanted)
    problem = "No data was given" if data is None else f"A {name} cannot be used as data"
    raise DataError(f"{problem}. Pass a path, a frame or a mapping of arrays.")


def _open_files(places: Sequence[Any], options: Options, wanted: Collection[str], factors: Collection[str]) -> Source:
    source = _opened(places, options, wanted, factors)
    if all(isinstance(place, str | os.PathLike) for place in places):
        source.origin = Files(tuple(places), options)
    return source


def _opened(places: Sequence[Any], options: Options, wanted: Collection[str], factors: Collection[str]) -> Source:
    if len(places) == 1 and isinstance(places[0], str) and places[0].startswith("example:"):
        from betahat.sources.examples import example_source

        if options != Options():
            raise DataError(f"{places[0]} is already read, and takes no options for reading.")
        return example_source(places[0].removeprefix("example:"))

    from betahat.sources.paths import find_files

    files = find_files(places)
    if len(files) == 1:
        return _open_file(files[0], options, wanted, factors, False)

    from betahat.sources.several import Several

    if len({file.label for file in files}) < len(files):
        top = os.path.commonpath([file.path for file in files])
        files = [replace(file, label=os.path.relpath(file.path, top)) for file in files]
    return Several((_open_file(file, options, wanted, factors, True) for file in files), wanted, factors)


def _open_file(
    file: File, options: Options, wanted: Collection[str], factors: Collection[str], several: bool
) -> Source:
    form = options.format or file.format
    if options.sheet is not None and form != "excel":
        raise DataError(f"{file.label} is not a workbook, so it has no sheet {options.sheet!r}.")
    if form in ("parquet", "arrow"):
        from betahat.sources.typed import Columnar

        return Columnar(file, form, options, partitioned=several)
    if form not in ("text", "excel", "json"):
        from betahat.sources.statistical import Statistical

        return Statistical(file, form, options, wanted)

    from betahat.sources.written import Written

    if form == "excel":
        from betahat.sources.sheets import Sheet

        return Written(Sheet(file, options, wanted), factors)
    if form == "json":
        from betahat.sources.json_rows import JsonRows

        return Written(JsonRows(file, options, wanted), factors)

    from betahat.sources.delimited import Delimited

    return Written(Delimited(file, options, wanted), factors)
