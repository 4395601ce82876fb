"""One column of any library as numbers or levels, without a copy where possible."""

from __future__ import annotations

import datetime
import json
import numbers
import re
from collections.abc import Iterable, Mapping, Sequence, Set
from contextlib import suppress
from decimal import Decimal
from importlib.util import find_spec
from typing import TYPE_CHECKING, Any

import numpy as np
from numpy.typing import NDArray

from betahat import forking
from betahat.errors import DataError, quoted
from betahat.forking import require_polars
from betahat.sources.base import Column, Kind, Levels, number_label, tidy

if TYPE_CHECKING:
    import polars as pl

_BOOLEAN = ("False", "True")
_LONG_COLUMN = 250_000
_ISO_DATE = re.compile(
    r"(\d{4}-\d\d-\d\d|\d{8}(?=T))((?:[T ]\d\d:\d\d(:\d\d(\.\d+)?)?|T\d{6})(?P<zone>Z| ?[-+]\d\d(:?\d\d)?)?)?"
)
_UTC = ("UTC", "Etc/UTC", "Z", "+00", "+0000", "+00:00")


def from_values(values: Any, local: bool = False, dates: bool = True) -> tuple[Kind, Column]:
    """A column from any one-dimensional container. Zoned times are read by their own clock if `local`, else in UTC.

    Text that is all ISO dates is dates, as it would be in a file, unless `dates` is false.
    """
    library = type(values).__module__.partition(".")[0]
    if isinstance(values, np.ndarray) and not hasattr(values, "mask"):
        kind, column = _from_numpy(values, local)
    elif library == "polars":
        kind, column = from_polars(values, local)
    elif library == "pandas" or hasattr(values, "iloc"):
        kind, column = _from_pandas(values, local)
    elif library == "pyarrow":
        kind, column = _from_arrow(values, local)
    elif isinstance(values, Mapping | Set):
        raise DataError(f"A {type(values).__name__} does not say which value is in which row. Give a list.")
    else:
        kind, column = _from_objects(values.tolist() if isinstance(values, np.ndarray) else list(values), local)
    labels = column.labels if kind == "text" and dates and isinstance(column, Levels) else ()
    if labels and all(map(_ISO_DATE.fullmatch, labels)) and np.isfinite(days := _iso_days(labels, local)).all():
        return "date", np.append(days, np.nan)[column.codes]  # type: ignore[union-attr]
    return kind, column


def _iso_days(labels: Sequence[str], local: bool) -> NDArray[Any]:
    if all(len(label) == 10 for label in labels):  # for which polars need not be loaded
        with suppress(ValueError):
            return np.array(labels, "M8[D]").astype(np.float64)
    return days_of(labels, local)


def days_of(labels: Sequence[str], local: bool) -> NDArray[Any]:
    """Dates in any spelling that needs no order to be given; NaN for other text."""
    require_polars()
    import polars as pl

    from betahat.sources.dates import to_days

    return to_days(pl.Series(labels, dtype=pl.String), None, not local)


def value_at(values: Any, row: int) -> Any:
    value = getattr(values, "iloc", values)[row]
    return value.as_py() if hasattr(value, "as_py") else value


def zone_of(values: Any, days: Column) -> str | None:
    """For values that were read as these days in UTC: their zone, "" if they give only offsets, or None for neither."""
    dtype = getattr(values, "dtype", getattr(values, "type", None))
    dtype = getattr(dtype, "pyarrow_dtype", dtype)
    zone = getattr(dtype, "tz", None) or getattr(dtype, "time_zone", None)
    if zone is None and len(days) and str(dtype).lower().startswith(("none", "object", "str", "large_str", "<u")):
        first = value_at(values, int(np.isnan(np.asarray(days)).argmin()))
        if isinstance(first, str) and (match := _ISO_DATE.fullmatch(tidy(first))) and match["zone"]:
            return "UTC" if np.array_equal(np.asarray(from_values(values, True)[1]), np.asarray(days), True) else ""
        zone = getattr(first, "tzinfo", None)
    if zone is None:
        return None
    return "UTC" if str(zone) in _UTC else str(zone) if re.fullmatch(r"[A-Za-z][\w/+-]*", str(zone)) else ""


def _from_arrow(values: Any, local: bool) -> tuple[Kind, Column]:
    """polars converts the common types. It lacks the others, and would panic at some."""
    import pyarrow as pa
    import pyarrow.compute as pc

    dtype, types = values.type, pa.types
    if types.is_dictionary(dtype):
        coded = values.combine_chunks() if hasattr(values, "chunks") else values
        codes = coded.indices.cast("int32").fill_null(-1).to_numpy()
        return "category", _levels(codes, map(_label, coded.dictionary.to_pylist()), True)
    if getattr(dtype, "extension_name", "") == "pandas.period":
        return _from_pandas(values.to_pandas(), local)
    if types.is_run_end_encoded(dtype):
        return _from_arrow(pc.run_end_decode(values), local)
    if types.is_timestamp(dtype):
        return _from_numpy((pc.local_timestamp(values) if local else values).to_numpy(zero_copy_only=False))
    if types.is_interval(dtype) and not any(span and span.months for span in values.to_pylist()):
        spans = values.to_pylist()
        return "number", np.array([span.days + span.nanoseconds / 86_400e9 if span else np.nan for span in spans])
    if types.is_nested(dtype) or types.is_interval(dtype):
        return "other", np.full(len(values), np.nan)
    if types.is_decimal256(dtype) or isinstance(dtype, pa.BaseExtensionType):
        return _from_objects(values.to_pylist(), local)

    import polars as pl

    if getattr(values, "num_chunks", 1) > 1:
        require_polars()
    return from_polars(pl.Series(values), local)


def _levels(codes: NDArray[np.integer[Any]], labels: Iterable[str | None], declared: bool = False) -> Levels:
    """Labels are spelt as they would be when read from a file, where a blank is missing."""
    return Levels(codes, (), declared).relabelled([label and tidy(label) for label in labels])


def _from_numpy(values: NDArray[Any], local: bool = False) -> tuple[Kind, Column]:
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
        return _from_objects(values.tolist(), local)
    return "other", np.full(len(values), np.nan)


def _from_objects(values: list[Any], local: bool = False) -> tuple[Kind, Column]:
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
        return "date", _days(values, local)
    elif all(isinstance(value, datetime.timedelta | datetime.time) for value in present):
        return "number", _from_numpy(np.array(list(map(_span, values)), "m8[us]"))[1]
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


def _days(values: list[Any], local: bool) -> Column:
    def moment(value: Any) -> Any:
        if getattr(value, "tzinfo", None):
            return (value if local else value.astimezone(datetime.UTC)).replace(tzinfo=None)
        return None if _is_missing(value) else value

    return _from_numpy(np.array(list(map(moment, values)), "M8[us]"))[1]


def _span(value: Any) -> Any:
    """A time of day is the time since midnight."""
    if isinstance(value, datetime.time):
        return datetime.datetime.combine(datetime.date.min, value, None) - datetime.datetime.min
    return None if _is_missing(value) else value


def _from_pandas(series: Any, local: bool) -> tuple[Kind, Column]:
    if not hasattr(series, "iloc"):
        import pandas as pd

        series = pd.Series(series)
    dtype = series.dtype
    if isinstance(dtype, np.dtype) and dtype.kind != "O":
        return _from_numpy(series.to_numpy())
    if dtype.name == "category":
        return "category", _levels(series.array.codes, map(_label, series.array.categories.tolist()), True)
    if dtype.name.startswith("Sparse"):
        return _from_pandas(series.sparse.to_dense(), local)
    if hasattr(dtype, "pyarrow_dtype") and dtype.kind not in "fiuU":
        return _from_arrow(series.array.__arrow_array__(), local)
    if dtype.name.startswith("period"):
        return _from_pandas(series.dt.to_timestamp(), local)
    if getattr(dtype, "tz", None) is not None:
        return _from_numpy((series.dt.tz_localize(None) if local else series.dt.tz_convert(None)).to_numpy())
    if dtype.kind in "fiu":
        return "number", series.to_numpy(f"f{dtype.itemsize if dtype.kind == 'f' else 8}", na_value=np.nan)
    try:
        codes, distinct = series.factorize()
    except (TypeError, NotImplementedError):
        return "other", np.full(len(series), np.nan)
    if distinct.inferred_type == "string":
        return "text", _levels(codes, distinct.tolist())
    kind, column = _from_objects([*distinct.tolist(), None], local)
    return kind, column[codes]


def from_polars(series: pl.Series, local: bool = False) -> tuple[Kind, Column]:
    dtype = series.dtype
    if (name := type(dtype).__name__) in ("Float64", "Int64", "Float32", "Float16") or (
        name == "Int32" and not series.has_nulls()
    ):
        return "number", series.to_numpy()

    import polars as pl

    if forking.forked and series.n_chunks() > 1:
        require_polars()
    if dtype.is_numeric() or dtype == pl.Null:
        return "number", series.cast(pl.Float64).to_numpy()
    if isinstance(dtype, pl.Enum):
        return "category", _levels(_codes(series.to_physical()), dtype.categories.to_list(), True)
    if dtype == pl.Boolean:
        return "boolean", Levels(_codes(series.cast(pl.Int8)), _BOOLEAN, True)
    if dtype == pl.String:
        categories = pl.Categories.random()
        cast = pl.Categorical(categories)  # the labels last only as long as the column so cast does
        long = len(series) > _LONG_COLUMN and not forking.forked  # a query starts slowly, but uses every core
        coded = series.to_frame().lazy().cast(cast).collect().to_series() if long else series.cast(cast)
        return "text", _levels(_codes(coded.to_physical()), categories.to_series().to_list())
    if dtype == pl.Categorical:  # its codes index a table that other columns share, and their order means nothing
        require_polars()
        used = series.unique().drop_nulls()
        shared = used.to_physical().to_numpy()
        places = np.full(int(shared.max(initial=0)) + 2, -1, np.int32)
        places[shared] = np.arange(len(shared))
        return "category", _levels(places.take(_codes(series.to_physical())), used.to_list())
    if local and isinstance(dtype, pl.Datetime):
        series = series.dt.replace_time_zone(None)
    if dtype == pl.Time:
        series = series.cast(pl.Duration("ns"))
    if dtype.is_temporal():
        return _from_numpy(series.to_numpy())
    if isinstance(dtype, pl.Extension) and dtype.ext_name() == "pandas.period" and find_spec("pandas"):
        import pandas as pd

        counts = series.ext.storage().fill_null(np.iinfo(np.int64).min).to_numpy()  # which pandas takes for missing
        return _from_pandas(pd.PeriodIndex.from_ordinals(counts, **json.loads(dtype.ext_metadata() or "{}")), local)
    if dtype == pl.Binary:  # as some databases store text
        return _from_objects(series.to_list())
    return "other", np.full(len(series), np.nan)


def _codes(physical: pl.Series) -> NDArray[np.integer[Any]]:
    import polars as pl

    return (physical.cast(pl.Int32).fill_null(-1) if physical.has_nulls() else physical).to_numpy()
