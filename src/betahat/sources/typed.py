"""Sources whose columns have types of their own: Parquet and Arrow files, and polars' lazy frames."""

from __future__ import annotations

import datetime
import json
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from functools import cached_property, partial

import polars as pl

from betahat.errors import DataError
from betahat.progress import Progress
from betahat.sources.ahead import ahead
from betahat.sources.base import Batch, Column, Kind, Levels, Part, Source, find_column, joined, notes_on
from betahat.sources.harmony import as_kind, without
from betahat.sources.options import Options
from betahat.sources.paths import File
from betahat.sources.values import dates_from_text, from_polars, from_values, zone_note, zone_of, zoneless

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
        self.local: dict[str, bool] = {}
        """For each column with a time zone, whether it is read in local time. No one batch can tell."""
        self._notes: dict[str, str] = {}

    def kind(self, name: str) -> Kind:
        if name not in self._kinds:
            with refusing(self.label):
                self._kinds[name] = self._judged(name)
        return self._kinds[name]

    def _judged(self, name: str) -> Kind:
        dtype, column = self._schema[name], _column(name)
        sample = pl.Series(dtype=dtype)
        if dtype == pl.String:  # it may hold dates
            sample = self._query.select(column).filter(column != "").head(1000).collect().to_series()
        if zone_of(dtype):
            self.local[name] = self._query.select((column.dt.time() == datetime.time()).all()).collect().item()
        return dates_from_text(*from_polars(sample))[0]

    def notes(self, names: Sequence[str]) -> tuple[str, ...]:
        return notes_on(names, self._notes | {name: zone_note(name, local) for name, local in self.local.items()})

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
        kind, column = from_polars(zoneless(series, self.local[series.name]) if series.name in self.local else series)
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
        self._form = form
        self._declared: dict[str, Levels] = {}
        """A categorical column's levels in their own order, with no rows."""
        super().__init__(query, file.label, options)
        self.names = tuple(name for name in self.names if not name.startswith("__index_level_"))

    def _judged(self, name: str) -> Kind:
        if self._schema[name] == pl.Categorical and self._shared:
            self._find_order(name)
        if self._schema[name].is_integer() and self._form == "parquet" and name in self._categorical_in_pandas:
            return "category"
        return super()._judged(name)

    @cached_property
    def _categorical_in_pandas(self) -> set[str]:
        """Parquet stores categories that are numbers as plain numbers."""
        try:
            columns = json.loads(pl.read_parquet_metadata(self._file.path)["pandas"])["columns"]
            return {column["field_name"] for column in columns if column["pandas_type"] == "categorical"}
        except (ValueError, LookupError, TypeError):
            return set()

    def _find_order(self, name: str) -> None:
        """polars does not give the order of a stored dictionary; and a Categorical that it wrote itself has none."""
        try:
            import pyarrow.dataset
        except ImportError:
            self._notes[name] = f"The levels of {name!r} are in natural order. For their stored order, install pyarrow."
            return
        stored = pyarrow.dataset.dataset(self._file.path, format=self._form)
        if not any(key.startswith(b"_PL_") for key in stored.schema.field(name).metadata or ()):
            levels = from_values(stored.head(1, columns={name: pyarrow.dataset.field(name)}).column(0))[1][:0]
            if isinstance(levels, Levels):
                self._declared[name] = levels

    def _converted(self, series: pl.Series) -> Column:
        column, order = super()._converted(series), self._declared.get(series.name)
        if order is None or not isinstance(column, Levels):
            return column
        return joined([order, Levels(column.codes, column.labels, True)])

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
