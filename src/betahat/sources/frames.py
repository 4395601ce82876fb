"""Data in memory: pandas and polars frames, Arrow tables and mappings of arrays, without a copy where possible."""

from __future__ import annotations

import datetime
import numbers
import re
from collections.abc import Callable, Iterator, Mapping, Sequence
from contextlib import suppress
from decimal import Decimal
from typing import TYPE_CHECKING, Any

import numpy as np
from numpy.typing import NDArray

from betahat.errors import BetahatError, DataError, quoted
from betahat.sources.base import Batch, Column, Held, Kind, Levels, Part, Source, number_label
from betahat.table import Table

if TYPE_CHECKING:
    import polars as pl

_BOOLEAN = ("False", "True")
_PART_ROWS = 250_000
_ISO_DATE = re.compile(r"\d{4}-\d\d-\d\d([T ]\d\d:\d\d(:\d\d(\.\d+)?)?)?")


class Frame(Source):
    """Named columns in memory. Each is converted when first asked for, and kept."""

    def __init__(
        self, names: Sequence[str], fetch: Callable[[str], tuple[Kind, Column]], size: int, label: str = "the data"
    ) -> None:
        self.names = tuple(names)
        self.size = size
        self.label = label
        self._fetch = fetch
        self._columns: dict[str, Column] = {}
        self._stamps: dict[str, tuple[Kind, object]] = {}

    def _column(self, name: str) -> Column:
        if name not in self._columns:
            try:
                kind, column = dates_from_text(*self._fetch(name))
            except BetahatError:
                raise
            except Exception as error:  # each library has its own error for a column that is gone
                raise _changed(name) from error
            stamp = kind, _stamp(column)
            if self._stamps.setdefault(name, stamp) != stamp or len(column) != self.size:
                raise _changed(name)
            self._columns[name] = column
        return self._columns[name]

    def check_unchanged(self) -> None:
        """Each column is fetched afresh when it is next needed, and is checked then."""
        self._columns = {}

    def kind(self, name: str) -> Kind:
        if name not in self._stamps:
            self._column(name)
        return self._stamps[name][0]

    def batches(self, names: Sequence[str]) -> Iterator[Batch]:
        yield Batch(self.size, {name: self._column(name) for name in names})

    def parts(self, names: Sequence[str]) -> Sequence[Part]:
        whole = next(self.batches(names))
        return [Held(whole[start : start + _PART_ROWS]) for start in range(0, max(self.size, 1), _PART_ROWS)]


def dates_from_text(kind: Kind, column: Column) -> tuple[Kind, Column]:
    """Text that is all ISO dates is dates, as it would be in a file."""
    if kind == "text" and isinstance(column, Levels) and column.labels and all(map(_ISO_DATE.fullmatch, column.labels)):
        with suppress(ValueError):
            return "date", from_numpy(np.array([*column.labels, "NaT"], "M8[us]"))[1][column.codes]
    return kind, column


def _changed(name: str) -> DataError:
    return DataError(f"Column {name!r} has changed since the fit. Fit the model again.")


def _stamp(column: Column) -> object:
    """A thousand or so evenly spaced values, which show a reordering. Readers check the rest by their sums."""
    sample = column if len(column) < 2048 else column[:: len(column) // 1024]
    if isinstance(sample, Levels):
        return [sample.labels[code] if code >= 0 else None for code in sample.codes[:: len(sample) // 64 + 1].tolist()]
    return sample.tobytes()


def open_frame(data: Any, label: str = "the data") -> Frame | None:
    """The source for an in-memory frame of any kind, or None if `data` is not one."""
    libraries = {kind.__module__.partition(".")[0] for kind in type(data).__mro__ if kind.__name__ == "DataFrame"}
    if "polars" in libraries:
        return Frame(data.columns, lambda name: from_polars(data.get_column(name)), data.height, label)
    if "pandas" in libraries:
        return _pandas_frame(data, label)
    if isinstance(data, Table):
        return _mapping_frame({name: data[name] for name in data}, label)
    if isinstance(data, Mapping):
        return _mapping_frame(data, label)
    if isinstance(data, np.ndarray) and data.dtype.names:
        return _mapping_frame({name: data[name] for name in data.dtype.names}, label)
    if isinstance(data, list | tuple) and data and all(isinstance(row, Mapping) for row in data):
        return _mapping_frame({key: [row.get(key) for row in data] for row in data for key in row}, label)
    if hasattr(data, "column_names") and hasattr(data, "num_rows"):
        return Frame(data.column_names, lambda name: from_values(data.column(name)), data.num_rows, label)
    return None


def _pandas_frame(data: Any, label: str) -> Frame:
    keys = data.columns.tolist()
    names = [str(key) for key in keys]
    key_of = dict(zip(names, keys, strict=True))
    return Frame(names, lambda name: from_pandas(data[key_of[name]]), len(data), label)


def _mapping_frame(data: Mapping[Any, Any], label: str) -> Frame:
    """A single value among the columns stands for every row, so that one case needs no brackets."""
    key_of = {str(key): key for key in data}
    sizes = {name: len(data[key]) for name, key in key_of.items() if _is_column(data[key])}
    size = max(sizes.values(), default=1)
    for name, length in sizes.items():
        if length != size:
            longest = max(sizes, key=lambda other: sizes[other])
            raise DataError(f"The columns differ in length: {name!r} has {length:,} values, {longest!r} has {size:,}.")

    def fetch(name: str) -> tuple[Kind, Column]:
        try:
            return from_values(data[key_of[name]] if name in sizes else [data[key_of[name]]] * size)
        except DataError as error:
            raise DataError(f"Column {name!r}: {error}") from None

    return Frame(list(key_of), fetch, size, label)


def _is_column(values: Any) -> bool:
    return hasattr(values, "__len__") and not isinstance(values, str | bytes) and getattr(values, "ndim", 1) > 0


def from_values(values: Any) -> tuple[Kind, Column]:
    """A column from any one-dimensional container."""
    library = type(values).__module__.partition(".")[0]
    if library == "pandas":
        import pandas as pd

        return from_pandas(pd.Series(values))
    if library in ("polars", "pyarrow"):
        import polars as pl

        series = pl.Series(values)
        if library == "pyarrow" and series.dtype == pl.Categorical:
            chunks = getattr(values, "chunks", [values])
            declared = dict.fromkeys(label for chunk in chunks for label in chunk.dictionary.to_pylist())
            series = series.cast(pl.String).cast(pl.Enum([label for label in declared if label is not None]))
        return from_polars(series)
    if isinstance(values, np.ma.MaskedArray):
        values = values.tolist()
    if isinstance(values, np.ndarray):
        return from_numpy(values)
    return _from_objects(list(values))


def from_numpy(values: NDArray[Any]) -> tuple[Kind, Column]:
    if values.ndim == 2 and values.shape[1] == 1:
        values = np.asarray(values)[:, 0]
    code = values.dtype.kind if values.ndim == 1 else "V"
    if code in "fiu":
        return "number", values if values.dtype.itemsize <= 8 else values.astype(np.float64)
    if code == "b":
        return "boolean", Levels(values.astype(np.int8), _BOOLEAN, True)
    if code in "Mm":
        elapsed = values - np.datetime64(0, "D") if code == "M" else values
        return "date" if code == "M" else "number", elapsed / np.timedelta64(1, "D")
    if code in "OUST":
        return _from_objects((values.astype(str) if code == "S" else values).tolist())
    return "other", np.full(len(values), np.nan)


def _from_objects(values: list[Any]) -> tuple[Kind, Column]:
    """Python objects: numbers, dates or booleans if they all are, and otherwise text."""
    try:
        distinct = list(dict.fromkeys(values))
    except TypeError:
        return "other", np.full(len(values), np.nan)
    present = [value for value in distinct if not _is_missing(value)]
    kind: Kind = "text"
    if present and all(isinstance(value, bool | np.bool_) for value in present):
        kind = "boolean"
    elif all(isinstance(value, numbers.Real | Decimal) for value in present):
        kind = "number"
    elif all(isinstance(value, datetime.date | np.datetime64) for value in present):
        kind = "date"
    if kind in ("number", "date"):
        try:
            number = {value: float(value) if kind == "number" else _days(value) for value in present}
        except OverflowError:
            raise DataError(f"{quoted([max(present, key=abs)])[:30]}... is too large a number.") from None
        return kind, np.array([number.get(value, np.nan) for value in values])
    labels = _BOOLEAN if kind == "boolean" else tuple(dict.fromkeys(map(_label, present)))
    place = {label: code for code, label in enumerate(labels)}
    code_of = dict.fromkeys(distinct, -1) | {value: place[_label(value)] for value in present}
    codes = np.fromiter(map(code_of.__getitem__, values), np.int32, len(values))
    return kind, Levels(codes, labels, kind == "boolean")


def _is_missing(value: Any) -> bool:
    return value is None or type(value).__name__ == "NAType" or bool(value != value)


def _label(value: Any) -> str:
    return number_label(value) if isinstance(value, float) and np.isfinite(value) else str(value)


def _days(value: Any) -> float:
    """Days since 1970-01-01 on the clock's own face: a time zone is dropped, so local midnights stay a day apart."""
    moment = np.datetime64(value.replace(tzinfo=None) if isinstance(value, datetime.datetime) else value, "us")
    return float((moment - np.datetime64(0, "D")) / np.timedelta64(1, "D"))


def from_pandas(series: Any) -> tuple[Kind, Column]:
    dtype = series.dtype
    if isinstance(dtype, np.dtype) and dtype.kind != "O":
        return from_numpy(series.to_numpy())
    if dtype.name == "category":
        labels = tuple(map(_label, series.array.categories.tolist()))
        return "category", Levels(series.array.codes, labels, True)
    if dtype.name.startswith("period"):
        return from_pandas(series.dt.to_timestamp())
    if getattr(dtype, "tz", None) is not None:
        return from_pandas(series.dt.tz_localize(None))
    if dtype.kind in "fiu":
        narrow = dtype.kind == "f" and dtype.itemsize == 4
        return "number", series.to_numpy(np.float32 if narrow else np.float64, na_value=np.nan)
    try:
        codes, distinct = series.factorize()
    except (TypeError, NotImplementedError):
        return "other", np.full(len(series), np.nan)
    if distinct.inferred_type == "string":
        return "text", Levels(codes, tuple(distinct.tolist()))
    kind, column = _from_objects([*distinct.tolist(), None])
    return kind, column[codes]


def from_polars(series: pl.Series) -> tuple[Kind, Column]:
    dtype = series.dtype
    if (name := type(dtype).__name__) in ("Float64", "Int64", "Float32") or (
        name == "Int32" and not series.has_nulls()
    ):
        return "number", series.to_numpy()

    import polars as pl

    if dtype.is_numeric() or dtype == pl.Null:
        return "number", series.cast(pl.Float64).to_numpy()
    if isinstance(dtype, pl.Enum):
        return "category", Levels(_codes(series.to_physical()), tuple(dtype.categories.to_list()), True)
    if dtype == pl.Boolean:
        return "boolean", Levels(_codes(series.cast(pl.Int8)), _BOOLEAN, True)
    if dtype == pl.String:
        own = pl.Categories.random()
        cast = pl.Categorical(own)  # the labels last only as long as the column so cast does
        long = len(series) > _PART_ROWS  # a query takes longer to start, but uses every core
        coded = series.to_frame().lazy().cast(cast).collect().to_series() if long else series.cast(cast)
        return "text", Levels(_codes(coded.to_physical()), tuple(own.to_series().to_list()))
    if dtype == pl.Categorical:
        # Its codes index a table that other columns share, so keep only those in use.
        used = series.unique().drop_nulls()
        shared = used.to_physical().to_numpy()
        own_code = np.full(int(shared.max(initial=0)) + 2, -1, np.int32)
        own_code[shared] = np.arange(len(shared))
        return "category", Levels(own_code.take(_codes(series.to_physical())), tuple(used.to_list()))
    if isinstance(dtype, pl.Datetime):
        return from_numpy(series.dt.replace_time_zone(None).to_numpy())
    if isinstance(dtype, pl.Date | pl.Duration):
        return from_numpy(series.to_numpy())
    return "other", np.full(len(series), np.nan)


def _codes(physical: pl.Series) -> NDArray[np.integer[Any]]:
    import polars as pl

    return (physical.cast(pl.Int32).fill_null(-1) if physical.has_nulls() else physical).to_numpy()
