"""Whatever a user passes as data, as a Source. Each reader is imported when it is first needed."""

from __future__ import annotations

import os
from collections.abc import Collection, Iterator, Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from typing import TYPE_CHECKING, Any

from betahat.errors import DataError
from betahat.forking import require_polars
from betahat.sources.base import Batch, Source, Subset
from betahat.sources.frames import open_frame
from betahat.sources.options import Files, Options
from betahat.sources.typed import Typed

if TYPE_CHECKING:
    from betahat.sources.paths import File


def open_source(data: Any, wanted: Collection[str] = (), factors: Collection[str] = ()) -> Source:
    """Open `data`. `wanted` names columns that it should have, and `factors` those of them used only as factors."""
    if isinstance(data, Source):
        return data
    options = None
    if isinstance(data, Files):
        data, options = data.paths if len(data.paths) > 1 else data.paths[0], data.options
    if is_file(data):
        return _open_places([data], options or Options(), wanted, factors)
    if isinstance(data, (list, tuple)) and data and all(map(is_file, data)):
        return _open_places(data, options or Options(), wanted, factors)
    return (open_frame(data, wanted=wanted) or _open_other(data, wanted)).configured(options, factors)


def is_file(data: Any) -> bool:
    """Whether it is a path or an open file. A frame with a column named "read" is neither."""
    return isinstance(data, (str, os.PathLike)) or (hasattr(type(data), "__enter__") and hasattr(data, "read"))


def _open_other(data: Any, wanted: Collection[str]) -> Typed:
    library, name = type(data).__module__.partition(".")[0], type(data).__name__
    if library.startswith("dask") and name == "DataFrame":
        from betahat.sources.dask_frames import DaskFrame

        return DaskFrame(data)
    if library == "polars" and name == "LazyFrame":
        from betahat.sources.lazy import open_query

        return open_query(data, wanted)
    if hasattr(data, "__arrow_c_stream__") and name != "Series":
        data = _whole_stream(data)
    elif library == "pandas" and name == "Series" and data.name is not None:
        data = data.to_frame()
    if frame := open_frame(data, wanted=wanted):
        return frame
    problem = "No data was given" if data is None else f"A {name} cannot be used as data"
    raise DataError(f"{problem}. Pass a path, a frame or a mapping of arrays.")


def _whole_stream(data: Any) -> Any:
    """A reader can be read only once, and a database need not keep to one order. pyarrow keeps an enum's order."""
    try:
        import pyarrow as pa
    except ImportError:
        import polars as pl

        from betahat.sources.lazy import refusing

        with refusing("the data"):
            return pl.DataFrame(data)
    try:
        return pa.RecordBatchReader.from_stream(data).read_all()
    except Exception as error:  # each database has its own errors
        raise DataError(f"Cannot read the data: {error!s:.200}") from None


@dataclass(frozen=True, repr=False)
class _FoundFiles(Files):
    """With what the names stood for at the time, if all of that is on disk to stay."""

    found: tuple[str, ...] = ()
    root: str = ""

    def reopening(self, source: Source, names: Sequence[str]) -> Source | None:
        return _Reopening(source, names) if self.found else None


def _open_places(places: Sequence[Any], options: Options, wanted: Collection[str], factors: Collection[str]) -> Source:
    require_polars()
    found: tuple[str, ...] = ()
    if len(places) == 1 and isinstance(places[0], str) and places[0].startswith("example:"):
        from betahat.sources.examples import example_source

        if options != Options():
            raise DataError(f"{places[0]} is already read, and takes no options for reading.")
        source, root = example_source(places[0].removeprefix("example:")), ""
    else:
        from betahat.sources.paths import find_files

        files, root = find_files(places)
        source = _open_files(files, root, options, wanted, factors)
        found = () if any(file.temporary for file in files) else tuple(file.path for file in files)
    if all(isinstance(place, str | os.PathLike) for place in places):
        source.origin = _FoundFiles(tuple(places), options, found, root)
    return source


def _open_files(
    files: Sequence[File], root: str, options: Options, wanted: Collection[str], factors: Collection[str]
) -> Source:
    if len(files) == 1 and (files[0].temporary or os.path.dirname(files[0].path) == root):
        return _open_file(files[0], options, wanted, factors)

    from betahat.sources.multiple_files import MultipleFiles
    from betahat.sources.partitions import partition_of

    if len({file.label for file in files}) < len(files):
        files = [replace(file, label=os.path.relpath(file.path, root)) for file in files]
    partitions = [partition_of(file.path, root) if file.format in ("parquet", "arrow") else {} for file in files]
    if len(files) == 1 and not partitions[0]:
        return _open_file(files[0], options, wanted, factors)
    return MultipleFiles((_open_file(file, options, wanted, factors) for file in files), partitions, wanted, factors)


def _open_file(file: File, options: Options, wanted: Collection[str], factors: Collection[str]) -> Source:
    form = options.format or file.format
    if options.sheet is not None and form != "excel":
        raise DataError(f"{file.label} is not a workbook, so it has no sheet {options.sheet!r}.")
    if form in ("parquet", "arrow"):
        from betahat.sources.columnar import open_columnar

        return open_columnar(file, form).configured(options, factors)
    if form not in ("text", "excel", "json"):
        from betahat.sources.statistical import StatisticalFile

        return StatisticalFile(file, form, options, wanted).configured(options, factors)

    from betahat.sources.text_source import TextSource

    if form == "excel":
        from betahat.sources.sheets import Sheet

        return TextSource(Sheet(file, options, wanted), factors)
    if form == "json":
        from betahat.sources.json_rows import JsonRows

        return TextSource(JsonRows(file, options, wanted), factors)

    from betahat.sources.delimited import Delimited

    return TextSource(Delimited(file, options), factors)


class _Reopening(Subset):
    """The files are opened only when rows are needed, so that a fit can be unpickled where they are not."""

    @cached_property
    def _opened(self) -> Source:
        from betahat.sources.paths import find_files

        origin = self.origin
        assert isinstance(origin, _FoundFiles)
        require_polars()
        factors = [name for name in self.names if self.kind(name) in ("text", "category")]
        source = _open_files(find_files(origin.found)[0], origin.root, origin.options, self.names, factors)
        for name in self.names:
            if (zoned := self.zoned(name)) and zoned.local and source.zoned(name):
                source.set_clock(name, True)
        return source

    def __getstate__(self) -> dict[str, Any]:
        return {name: value for name, value in vars(self).items() if name != "_opened"}

    def check_unchanged(self) -> None:
        self._opened.check_unchanged()

    def batches(self, names: Sequence[str]) -> Iterator[Batch]:
        return self._opened.batches(names)
