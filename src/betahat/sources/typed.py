"""Sources whose columns have types of their own: Parquet and Arrow files, and polars' lazy frames."""

from __future__ import annotations

from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from functools import cached_property, partial

import polars as pl

from betahat.errors import DataError
from betahat.progress import Progress
from betahat.sources.ahead import ahead
from betahat.sources.base import Batch, Column, Kind, Part, Source, find_column
from betahat.sources.frames import from_polars, open_frame
from betahat.sources.harmony import as_kind, without
from betahat.sources.options import Options
from betahat.sources.paths import File

SLICE_CELLS = 2_500_000
_SLICES_IN_PART = 4


class Lazy(Source):
    """A query, which is run again for each pass."""

    def __init__(self, query: pl.LazyFrame, label: str = "the data", options: Options | None = None) -> None:
        self.label = label
        self._query = query
        self._options = options or Options()
        with refusing(label):
            self._schema = query.collect_schema()
        self.names = tuple(self._schema)
        self._kinds: dict[str, Kind] = {find_column(name, self.names): "text" for name in self._options.text}

    def kind(self, name: str) -> Kind:
        if name not in self._kinds:
            sample = pl.DataFrame(schema={name: self._schema[name]})
            if self._schema[name] == pl.String:  # it may hold dates
                with refusing(self.label):
                    sample = self._query.select(_column(name)).drop_nulls().head(1000).collect()
            frame = open_frame(sample)
            assert frame is not None
            self._kinds[name] = frame.kind(name)
        return self._kinds[name]

    def is_blank(self, name: str) -> bool:
        return self._schema[name] == pl.Null

    def _selected(self, names: Sequence[str]) -> pl.LazyFrame:
        for name in names:
            self.kind(name)
        return self._query.select(map(_column, dict.fromkeys(names or self.names[:1])))

    def batches(self, names: Sequence[str]) -> Iterator[Batch]:
        with Progress(f"Reading {self.label}") as progress, refusing(self.label):
            for frame in self._selected(names).collect_batches(chunk_size=_slice_rows(names)):
                progress.update(0)
                yield self._batch(frame, names)

    def parts(self, names: Sequence[str]) -> Sequence[Part]:
        """One part: a query need not give its rows in the same order twice, so slices of it might overlap."""
        self._selected(names)
        return [partial(self.batches, names)]

    def _batch(self, frame: pl.DataFrame, names: Sequence[str]) -> Batch:
        return Batch(frame.height, {name: self._converted(frame.get_column(name)) for name in names})

    def _converted(self, series: pl.Series) -> Column:
        kind, column = from_polars(series)
        column = column if kind == "date" else without(column, self._options.missing)
        return as_kind(self._kinds[series.name], kind, column, f"In {self.label}, column {series.name!r}")


class Columnar(Lazy):
    """A Parquet or Arrow file. It is read in slices, since a streaming scan reads ahead without bound."""

    def __init__(self, file: File, form: str, options: Options, partitioned: bool = False) -> None:
        self._original, self._file = file, file.unpacked()
        with refusing(file.label):
            if form == "parquet":
                query = pl.scan_parquet(self._file.path, glob=False, hive_partitioning=partitioned)
            elif self._file.start.startswith(b"ARROW1"):
                query = pl.scan_ipc(self._file.path, glob=False, hive_partitioning=False)
            else:
                query = pl.read_ipc_stream(self._file.path).lazy()
        self._shared = not self._file.temporary and (form == "parquet" or self._file.start.startswith(b"ARROW1"))
        super().__init__(query, file.label, options)
        self.names = tuple(name for name in self.names if not name.startswith("__index_level_"))

    @cached_property
    def _size(self) -> int:
        with refusing(self.label):
            return int(self._query.select(pl.len()).collect().item())

    def check_unchanged(self) -> None:
        self._original.check_unchanged()

    def batches(self, names: Sequence[str]) -> Iterator[Batch]:
        self.check_unchanged()
        starts = range(0, self._size, _slice_rows(names))
        with Progress(f"Reading {self.label}", len(starts)) as progress:
            for done, batch in enumerate(ahead(partial(self._slice, self._selected(names), names), starts, 2), 1):
                progress.update(done)
                yield batch

    def parts(self, names: Sequence[str]) -> Sequence[Part]:
        if not self._shared:
            return Source.parts(self, names)
        self.check_unchanged()
        self._selected(names)
        starts = range(0, self._size, _slice_rows(names))
        return [
            partial(self._part, names, starts[at : at + _SLICES_IN_PART])
            for at in range(0, len(starts), _SLICES_IN_PART)
        ]

    def _part(self, names: Sequence[str], starts: range) -> Iterator[Batch]:
        self._file.check_unchanged(times=False)
        return (self._slice(self._selected(names), names, start, starts.step) for start in starts)

    def _slice(self, query: pl.LazyFrame, names: Sequence[str], start: int, rows: int | None = None) -> Batch:
        with refusing(self.label):
            return self._batch(query.slice(start, rows or _slice_rows(names)).collect(), names)


def _slice_rows(names: Sequence[str]) -> int:
    return min(max(SLICE_CELLS // max(len(names), 1), 1), 250_000)


def _column(name: str) -> pl.Expr:
    """By a pattern of its own, since polars takes a name like "*" or "^a$" for one."""
    return pl.col(f"^{pl.escape_regex(name)}$" if name == "*" or name.startswith("^") else name)


@contextmanager
def refusing(label: str) -> Iterator[None]:
    try:
        yield
    except (pl.exceptions.PolarsError, pl.exceptions.PanicException, OSError) as error:
        raise DataError(f"Cannot read {label}: {str(error).strip().splitlines()[0]}") from None
