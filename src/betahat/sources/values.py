"""One column of any library as numbers or levels, without a copy where possible."""

from __future__ import annotations

import datetime
import numbers
import re
from collections.abc import Iterable, Mapping, Set
from contextlib import suppress
from decimal import Decimal
from typing import TYPE_CHECKING, Any

import numpy as np
from numpy.typing import NDArray

from betahat.errors import DataError, quoted
from betahat.sources.base import (
    AS_DAYS,
    IN_UTC,
    Column,
    Kind,
    Levels,
    number_label,
    tidy,
)

if TYPE_CHECKING:
    import polars as pl

_BOOLEAN = ("False", "True")
_LONG_COLUMN = 250_000
_ISO_DATE = re.compile(r"\d{4}-\d\d-\d\d([T ]\d\d:\d\d(:\d\d(\.\d+)?)?Z?)?")


def dates_from_text(kind: Kind, column: Column) -> tuple[Kind, Column]:
    """Text that is all ISO dates is dates, as it would be in a file."""
    if kind == "text" and isinstance(column, Levels) and column.labels and all(map(_ISO_DATE.fullmatch, column.labels)):
        with suppress(ValueError):
            moments = np.array([*(label.removesuffix("Z") for label in column.labels), "NaT"], "M8[us]")
            return "date", from_numpy(moments)[1][column.codes]
    return kind, column


def from_values(values: Any) -> tuple[Kind, Column]:
    """A column from any one-dimensional container."""
    library = type(values).__module__.partition(".")[0]
    if library == "pandas":
        import pandas as pd

        return from_pandas(pd.Series(values))
    if library == "pyarrow" and hasattr(values.type, "ordered"):
        coded = values.combine_chunks() if hasattr(values, "chunks") else values
        codes = coded.indices.cast("int32").fill_null(-1).to_numpy()
        return "category", _levels(codes, map(_label, coded.dictionary.to_pylist()), True)
    if library in ("polars", "pyarrow"):
        import polars as pl

        return from_polars(pl.Series(values))
    if isinstance(values, np.ma.MaskedArray):
        values = values.tolist()
    if isinstance(values, np.ndarray):
        return from_numpy(values)
    if isinstance(values, Mapping | Set):
        raise DataError(f"A {type(values).__name__} does not say which value is in which row. Give a list.")
    return _from_objects(list(values))


def _levels(codes: NDArray[np.integer[Any]], labels: Iterable[str | None], declared: bool = False) -> Levels:
    """Labels are spelt as they would be when read from a file, where a blank is missing."""
    return Levels(codes, (), declared).relabelled([label and tidy(label) for label in labels])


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
        return _from_objects(values.tolist())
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
        return "date", _days(values, present)
    elif all(isinstance(value, datetime.timedelta | datetime.time) for value in present):
        return "number", from_numpy(np.array(list(map(_span, values)), "m8[us]"))[1]
    if kind == "number":
        try:
            number = {value: float(value) for value in present}
        except OverflowError:
            raise DataError(f"{quoted([max(present, key=abs)])[:30]}... is too large a number.") from None
        return kind, np.array([number.get(value, np.nan) for value in values])
    ordered = [False, True] if kind == "boolean" else present
    code_of = dict.fromkeys(distinct, -1) | {value: code for code, value in enumerate(ordered)}
    codes = np.fromiter(map(code_of.__getitem__, values), np.int32, len(values))
    return kind, _levels(codes, map(_label, ordered), kind == "boolean")


def _is_missing(value: Any) -> bool:
    return value is None or type(value).__name__ == "NAType" or bool(value != value)


def _label(value: Any) -> str | None:
    if value is None or isinstance(value, str):
        return value and str(value)
    if isinstance(value, bytes):
        return value.decode(errors="backslashreplace")
    if isinstance(value, datetime.datetime):
        return str(value).removesuffix(" 00:00:00")
    return number_label(value) if isinstance(value, float) and np.isfinite(value) else str(value)


def _days(values: list[Any], present: list[Any]) -> Column:
    """Times with a zone are taken in UTC; but local midnights are days, a whole day apart though the clocks change."""
    local = all(value.time() == datetime.time() for value in present if getattr(value, "tzinfo", None))

    def moment(value: Any) -> Any:
        if getattr(value, "tzinfo", None):
            return (value if local else value.astimezone(datetime.UTC)).replace(tzinfo=None)
        return None if _is_missing(value) else value

    return from_numpy(np.array(list(map(moment, values)), "M8[us]"))[1]


def _span(value: Any) -> Any:
    """A time of day is the time since midnight."""
    if isinstance(value, datetime.time):
        return datetime.datetime.combine(datetime.date.min, value, None) - datetime.datetime.min
    return None if _is_missing(value) else value


def zone_of(dtype: Any) -> Any:
    """The time zone of any library's type, unless it is UTC."""
    dtype = getattr(dtype, "pyarrow_dtype", dtype)
    zone = getattr(dtype, "tz", None) or getattr(dtype, "time_zone", None)
    return None if str(zone) == "UTC" else zone


def zone_note(name: str, local: bool) -> str:
    return f"{name!r} {AS_DAYS if local else IN_UTC}."


def has_only_midnights(series: Any) -> bool:
    """Of a pandas series with a time zone."""
    local = series.dropna().dt.tz_localize(None)
    return bool((local == local.dt.normalize()).all())


def without_zone(series: Any, local: bool) -> Any:
    return (series if local else series.dt.tz_convert("UTC")).dt.tz_localize(None)


def zoneless(times: Any, local: bool) -> Any:
    """The same for a polars series or expression."""
    return (times if local else times.dt.convert_time_zone("UTC")).dt.replace_time_zone(None)


def from_pandas(series: Any) -> tuple[Kind, Column]:
    dtype = series.dtype
    if isinstance(dtype, np.dtype) and dtype.kind != "O":
        return from_numpy(series.to_numpy())
    if dtype.name == "category":
        return "category", _levels(series.array.codes, map(_label, series.array.categories.tolist()), True)
    if dtype.name.startswith("Sparse"):
        return from_pandas(series.sparse.to_dense())
    if hasattr(dtype, "pyarrow_dtype") and dtype.kind not in "fiuU":
        return from_values(series.array.__arrow_array__())
    if dtype.name.startswith("period"):
        return from_pandas(series.dt.to_timestamp())
    if getattr(dtype, "tz", None) is not None:
        return from_pandas(without_zone(series, has_only_midnights(series)))
    if dtype.kind in "fiu":
        narrow = dtype.kind == "f" and dtype.itemsize == 4
        return "number", series.to_numpy(np.float32 if narrow else np.float64, na_value=np.nan)
    try:
        codes, distinct = series.factorize()
    except (TypeError, NotImplementedError):
        return "other", np.full(len(series), np.nan)
    if distinct.inferred_type == "string":
        return "text", _levels(codes, distinct.tolist())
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
        return "category", _levels(_codes(series.to_physical()), dtype.categories.to_list(), True)
    if dtype == pl.Boolean:
        return "boolean", Levels(_codes(series.cast(pl.Int8)), _BOOLEAN, True)
    if dtype == pl.String:
        own = pl.Categories.random()
        cast = pl.Categorical(own)  # the labels last only as long as the column so cast does
        long = len(series) > _LONG_COLUMN  # a query takes longer to start, but uses every core
        coded = series.to_frame().lazy().cast(cast).collect().to_series() if long else series.cast(cast)
        return "text", _levels(_codes(coded.to_physical()), own.to_series().to_list())
    if dtype == pl.Categorical:
        # Its codes index a table that other columns share, so keep only those in use.
        used = series.unique().drop_nulls()
        shared = used.to_physical().to_numpy()
        own_code = np.full(int(shared.max(initial=0)) + 2, -1, np.int32)
        own_code[shared] = np.arange(len(shared))
        return "category", _levels(own_code.take(_codes(series.to_physical())), used.to_list())
    if isinstance(dtype, pl.Datetime) and dtype.time_zone:
        series = zoneless(series, (series.dt.time() == datetime.time()).all())
    if dtype == pl.Time:
        series = series.cast(pl.Duration("ns"))
    if dtype.is_temporal():
        return from_numpy(series.to_numpy())
    if dtype == pl.Binary:  # as some databases store text
        return from_polars(series.cast(pl.String))
    return "other", np.full(len(series), np.nan)


def _codes(physical: pl.Series) -> NDArray[np.integer[Any]]:
    import polars as pl

    return (physical.cast(pl.Int32).fill_null(-1) if physical.has_nulls() else physical).to_numpy()
