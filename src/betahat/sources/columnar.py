"""Parquet and Arrow files."""

from __future__ import annotations

import json
import os
import tempfile
import threading
from collections.abc import Iterator, Sequence
from contextlib import ExitStack, contextmanager, nullcontext
from functools import cached_property, partial
from importlib.util import find_spec
from typing import Any

import polars as pl

from betahat.errors import DataError
from betahat.sources.base import Batch, Column, Levels, Part, Source, joined
from betahat.sources.frames import Frame
from betahat.sources.lazy import Lazy, refusing
from betahat.sources.notes import StoredOrderUnknown
from betahat.sources.paths import File
from betahat.sources.prefetch import prefetched
from betahat.sources.typed import Typed, slice_rows
from betahat.sources.values import from_values

_SLICES_IN_PART = 4
_standard_error = threading.RLock()


def open_columnar(original: File, form: str) -> Typed:
    """polars streams the file. If that has a type which polars lacks or would lose, pyarrow reads it."""
    file, has_pyarrow = original.unpacked(), find_spec("pyarrow")
    if form == "arrow" and has_pyarrow and not _suits_polars(file):
        return ArrowFile(original, file, form)
    try:
        with refusing(file.label), _without_backtraces():
            scanned = ColumnarFile(original, file, form)
        if not (has_pyarrow and scanned.has_long_decimals()):
            return scanned
    except DataError as error:
        if not isinstance(error.__context__, pl.exceptions.PanicException):
            raise
    if not has_pyarrow:
        raise DataError(f"{file.label} is damaged, or has a type that only pyarrow reads: pip install pyarrow")
    return ArrowFile(original, file, form)


def _suits_polars(file: File) -> bool:
    """Of an Arrow file. polars reads a dictionary of numbers or dates as plain ones, and no 256-bit decimal."""
    import pyarrow as pa

    try:
        types = [str(field.type) for field in pa.ipc.open_file(file.path).schema]
    except Exception:  # pandas' extension types raise errors of their own
        return file.start.startswith(b"ARROW1")  # the stream format is held whole in any case
    return not any(kind.startswith(("dictionary", "decimal256")) and "string" not in kind for kind in types)


@contextmanager
def _without_backtraces() -> Iterator[None]:
    """Rust writes a panic straight to standard error, even one that Python then catches."""
    with _standard_error, ExitStack() as stack:
        try:
            held, real = stack.enter_context(tempfile.TemporaryFile()), stack.enter_context(open(os.dup(2), "wb"))
        except OSError:  # no folder to write in, or no standard error
            yield
            return
        try:
            os.dup2(held.fileno(), 2)
            yield
        finally:
            os.dup2(real.fileno(), 2)
        held.seek(0)
        real.write(held.read())  # what other threads wrote meanwhile


class ArrowFile(Frame):
    """The columns in use are held in memory."""

    def __init__(self, original: File, file: File, form: str) -> None:
        import pyarrow as pa

        self._original = original

        def column(name: str) -> Any:
            values = read([name]).column(name)
            values.validate(full=True)
            return values

        try:
            if form == "parquet":
                from pyarrow import parquet

                stored = parquet.ParquetFile(file.path)
                names, size, read = stored.schema_arrow.names, stored.metadata.num_rows, stored.read
            elif file.start.startswith(b"ARROW1"):
                from pyarrow import feather

                read = partial(feather.read_table, file.path)
                names, size = pa.ipc.open_file(file.path).schema.names, read([0]).num_rows
            else:
                table = pa.ipc.open_stream(file.path).read_all()
                names, size, read = table.column_names, table.num_rows, table.select
        except Exception as error:
            raise DataError(f"Cannot read {file.label}: {error!s:.200}") from None
        super().__init__(_data_columns(names), column, size, file.label)

    def check_unchanged(self) -> None:
        self._original.check_unchanged()


def _data_columns(names: Sequence[str]) -> tuple[str, ...]:
    return tuple(name for name in names if not name.startswith("__index_level_"))


class ColumnarFile(Lazy):
    """It is read in slices, since a streaming scan reads ahead without bound."""

    def __init__(self, original: File, file: File, form: str) -> None:
        self._original, self._file, self._form = original, file, form
        self._seekable = form == "parquet" or file.start.startswith(b"ARROW1")
        self._orders: dict[str, Levels] = {}
        """A categorical column's levels in their stored order, with no rows."""
        super().__init__(self._scan(), file.label)
        self.names = _data_columns(self.names)

    def _scan(self) -> pl.LazyFrame:
        if not self._seekable:
            return pl.read_ipc_stream(self._file.path).lazy()
        scan = pl.scan_parquet if self._form == "parquet" else pl.scan_ipc
        return scan(self._file.path, glob=False, hive_partitioning=False)

    def __getstate__(self) -> dict[str, Any]:
        """A worker makes its own query, as its version of polars may not read ours."""
        return {name: value for name, value in vars(self).items() if name not in ("_query", "_schema")}

    @contextmanager
    def _reading(self) -> Iterator[None]:
        """polars trusts the offsets in an Arrow file, and panics at damaged ones."""
        with refusing(self.label), _without_backtraces() if self._form == "arrow" else nullcontext():
            yield

    def has_long_decimals(self) -> bool:
        return any(isinstance(dtype, pl.Decimal) and dtype.precision > 38 for dtype in self._schema.values())

    def _judge(self, name: str) -> None:
        if self._schema[name] == pl.Categorical:
            self._find_order(name)
        elif self._form == "parquet" and name in self._categorical_in_pandas:
            self._kinds[name] = "category"
            return
        super()._judge(name)

    @cached_property
    def _categorical_in_pandas(self) -> set[str]:
        """Parquet stores categories that are not text as plain values."""
        try:
            columns = json.loads(pl.read_parquet_metadata(self._file.path)["pandas"])["columns"]
            return {column["field_name"] for column in columns if column["pandas_type"] == "categorical"}
        except (ValueError, LookupError, TypeError):
            return set()

    def _find_order(self, name: str) -> None:
        """polars does not give the order of a stored dictionary; and a Categorical that it wrote itself has none."""
        try:
            import pyarrow.dataset
            import pyarrow.parquet
        except ImportError:
            self._notes[name] = StoredOrderUnknown(name)
            return
        path = self._file.path
        try:
            field = pyarrow.dataset.dataset(path, format=self._form).schema.field(name)
            if not self._size or any(key.startswith(b"_PL_") for key in field.metadata or ()):
                return
            if self._form == "parquet":
                first = next(pyarrow.parquet.ParquetFile(path).iter_batches(1, columns=[name])).column(name)
            else:
                first = pyarrow.ipc.open_file(path).get_batch(0).column(name).slice(0, 1)
            first.validate(full=True)
        except Exception as error:
            raise DataError(f"Cannot read {self.label}: {error!s:.200}") from None
        if isinstance(levels := from_values(first)[1], Levels):
            self._orders[name] = levels[:0]

    def _converted(self, name: str, values: Any) -> Column:
        column, order = super()._converted(name, values), self._orders.get(name)
        if order is None or not isinstance(column, Levels):
            return column
        return joined([order, Levels(column.codes, column.labels, True)])

    @cached_property
    def _size(self) -> int:
        with self._reading():
            return int(self._query.select(pl.len()).collect().item())

    def _total_rows(self) -> int:
        return self._size

    def check_unchanged(self) -> None:
        self._original.check_unchanged()

    def _slice(self, names: Sequence[str], rows: int, start: int) -> Batch:
        with self._reading():
            return self._batch(self._selected(names).slice(start, rows).collect(), names)

    def _unscreened(self, names: Sequence[str]) -> Iterator[Batch]:
        rows = slice_rows(names)
        return prefetched(partial(self._slice, names, rows), range(0, self._size, rows), 2)

    def parts(self, names: Sequence[str]) -> Sequence[Part]:
        if self._file.temporary or not self._seekable:
            return Source.parts(self, names)
        self._settle_all(names)
        starts = range(0, self._size, slice_rows(names))
        firsts = range(0, len(starts), _SLICES_IN_PART)
        return [partial(self._part, names, starts[first : first + _SLICES_IN_PART]) for first in firsts]

    def _part(self, names: Sequence[str], starts: range) -> Iterator[Batch]:
        self._file.check_unchanged(times=False)
        self._query = self._scan()
        return (self._screened_slice(self._slice(names, starts.step, start), names, start) for start in starts)
