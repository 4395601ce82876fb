"""NumPy arrays and results as plain Python values."""

from __future__ import annotations

import dataclasses
import datetime
import math
import os
from collections.abc import Iterable, Mapping
from typing import Any

import numpy as np
from numpy.typing import ArrayLike, NDArray

from betahat.note import Note
from betahat.table.page import Tabular


def as_column(values: ArrayLike) -> NDArray[Any]:
    """A read-only array, sharing memory with `values` if that is one. Text and mixed values stay Python objects."""
    if isinstance(values, list | tuple):
        kinds = set(map(type, values))
        if all(issubclass(kind, int | float | np.number | np.bool_ | np.datetime64) for kind in kinds):
            column = np.array(values)
        elif type(None) in kinds and len(kinds) > 1 and kinds <= {int, float, np.float64, np.int64, type(None)}:
            column = np.array(values, float)
        else:
            column = np.fromiter(values, object, len(values))
    else:
        column = np.asarray(values).view()
    column.setflags(write=False)
    return column


def tidy_dates(column: NDArray[Any]) -> NDArray[Any]:
    """Dates in one of the two units that Python and polars share: days, or else microseconds."""
    coarse = np.datetime_data(column.dtype)[0] in ("Y", "M", "W", "D")
    return column.astype("datetime64[D]" if coarse else "datetime64[us]")


def python_values(column: NDArray[Any]) -> list[Any]:
    """A column as a list of Python's own numbers, text and dates."""
    values: list[Any] = (tidy_dates(column) if column.dtype.kind == "M" else column).tolist()
    if column.dtype.kind == "O":
        return [value.item() if isinstance(value, np.generic) else value for value in values]
    return values


def records(names: Iterable[str], columns: Iterable[list[Any]]) -> list[dict[str, Any]]:
    """Columns turned into rows."""
    keys = tuple(names)
    return [dict(zip(keys, row, strict=True)) for row in zip(*columns, strict=True)]


def plain(value: Any) -> Any:
    """`value` as data that JSON can hold: a table is a list of rows, a date is ISO text, NaN and infinity are None.

    Of a dataclass, the fields whose names start with an underscore are left out.

    >>> from betahat.table import Table
    >>> plain({"n": np.int64(2), "table": Table({"x": [1.5, np.nan]})})
    {'n': 2, 'table': [{'x': 1.5}, {'x': None}]}
    """
    if isinstance(value, np.ndarray | np.generic):
        return _plain_array(np.asarray(value))
    if value is None or isinstance(value, str | int):
        return value
    if isinstance(value, float):
        return value if math.isfinite(value) else None
    if isinstance(value, Note):
        return str(value)
    if isinstance(value, datetime.date):
        return value.isoformat()
    if type(value) is not dict and isinstance(value, Tabular):
        return records(value.columns, (_plain_array(value[name]) for name in value.columns))
    if isinstance(value, Mapping):
        return {str(key): plain(item) for key, item in value.items()}
    if isinstance(value, list | tuple | range):
        return [plain(item) for item in value]
    if isinstance(value, set | frozenset):
        return [plain(item) for item in sorted(value, key=str)]
    if dataclasses.is_dataclass(value):
        names = [field.name for field in dataclasses.fields(value) if not field.name.startswith("_")]
        return {name: plain(getattr(value, name)) for name in names}
    if isinstance(value, os.PathLike):
        return os.fspath(value)
    raise TypeError(f"A {type(value).__name__} has no plain form.")


def _plain_array(array: NDArray[Any]) -> Any:
    if array.dtype.kind == "f":
        return np.where(np.isfinite(array), array.astype(object), np.array(None)).tolist()
    if array.dtype.kind in "iubU":
        return array.tolist()
    return plain((tidy_dates(array) if array.dtype.kind == "M" else array).tolist())
