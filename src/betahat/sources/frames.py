"""Data in memory: pandas and polars frames, Arrow tables and mappings of arrays."""

from __future__ import annotations

from collections.abc import Callable, Collection, Iterator, Mapping, Sequence
from contextlib import suppress
from typing import Any

import numpy as np

from betahat.errors import DataError
from betahat.sources.base import (
    Batch,
    Column,
    Held,
    Kind,
    Levels,
    Part,
    Source,
    key,
    notes_on,
)
from betahat.sources.values import dates_from_text, from_pandas, from_polars, from_values, zone_note, zone_of
from betahat.table import Table

_PART_ROWS = 250_000


class Frame(Source):
    """Named columns in memory. Each is converted when first asked for, and kept."""

    def __init__(
        self,
        names: Sequence[str],
        get: Callable[[str], Any],
        convert: Callable[[Any], tuple[Kind, Column]],
        size: int,
        label: str,
    ) -> None:
        self.names = tuple(names)
        self.size = size
        self.label = label
        self._get, self._convert = get, convert
        self._notes: dict[str, str] = {}
        self._columns: dict[str, Column] = {}
        self._stamps: dict[str, tuple[Kind, object]] = {}

    def _column(self, name: str) -> Column:
        if name not in self._columns:
            try:
                values = self._get(name)
                kind, column = dates_from_text(*self._convert(values))
            except DataError as error:
                raise DataError(f"Column {name!r}: {error}") from None
            except Exception as error:  # each library has its own error for a column that is gone
                raise _changed(name) if name in self._stamps else _unreadable(name, error) from error
            stamp = kind, _stamp(column)
            if self._stamps.setdefault(name, stamp) != stamp or len(column) != self.size:
                raise _changed(name)
            if kind == "date" and zone_of(getattr(values, "dtype", getattr(values, "type", None))):
                self._notes[name] = zone_note(name, not (np.asarray(column) % 1 > 0).any())
            self._columns[name] = column
        return self._columns[name]

    def check_unchanged(self) -> None:
        """Each column is fetched afresh when it is next needed, and is checked then."""
        self._columns = {}

    def kind(self, name: str) -> Kind:
        if name not in self._stamps:
            self._column(name)
        return self._stamps[name][0]

    def holds_dates(self, name: str) -> bool:
        """A column that starts with a word need not be converted to tell."""
        with suppress(Exception):  # whatever is wrong with the column, converting it will say
            values = self._get(name)
            first = getattr(values, "iloc", values)[0]
            if isinstance(first, str) and first[:1].isalpha():
                return False
        return super().holds_dates(name)

    def batches(self, names: Sequence[str]) -> Iterator[Batch]:
        yield Batch(self.size, {name: self._column(name) for name in names})

    def notes(self, names: Sequence[str]) -> tuple[str, ...]:
        return notes_on(names, self._notes) if self._notes else ()

    def parts(self, names: Sequence[str]) -> Sequence[Part]:
        whole = next(self.batches(names))
        return [Held(whole[start : start + _PART_ROWS]) for start in range(0, max(self.size, 1), _PART_ROWS)]


def _changed(name: str) -> DataError:
    return DataError(f"Column {name!r} has changed since the fit. Fit the model again.")


def _unreadable(name: str, error: Exception) -> DataError:
    return DataError(f"Column {name!r} cannot be read ({error!s:.100}). Convert it to numbers, dates or text.")


def _stamp(column: Column) -> object:
    """A thousand or so evenly spaced values, which show a reordering. Readers check the rest by their sums."""
    sample = column if len(column) < 2048 else column[:: len(column) // 1024]
    if isinstance(sample, Levels):
        return [sample.labels[code] if code >= 0 else None for code in sample.codes[:: len(sample) // 64 + 1].tolist()]
    return sample.tobytes()


def open_frame(data: Any, label: str = "the data", wanted: Collection[str] = ()) -> Frame | None:
    """The source for an in-memory frame of any kind, or None if `data` is not one."""
    libraries = {kind.__module__.partition(".")[0] for kind in type(data).__mro__ if kind.__name__ == "DataFrame"}
    if "polars" in libraries:
        return Frame(data.columns, data.get_column, from_polars, data.height, label)
    if "pandas" in libraries:
        return _pandas_frame(data, label, wanted)
    if isinstance(data, Table):
        return _mapping_frame({name: data[name] for name in data}, label)
    if isinstance(data, Mapping):
        return _mapping_frame(data, label)
    if isinstance(data, np.ndarray) and data.dtype.names:
        return _mapping_frame({name: data[name] for name in data.dtype.names}, label)
    if isinstance(data, list | tuple) and data and all(isinstance(row, Mapping) for row in data):
        names = dict.fromkeys(name for row in data for name in row)
        return _mapping_frame({name: [row.get(name) for row in data] for name in names}, label)
    if hasattr(data, "column_names") and hasattr(data, "num_rows"):
        return Frame(data.column_names, data.column, from_values, data.num_rows, label)
    return None


def _pandas_frame(data: Any, label: str, wanted: Collection[str]) -> Frame:
    """A level of the index is a column too, if it is asked for by a name that no column has."""
    own = data.columns.tolist()
    names = [str(name) for name in own]
    columns = dict(zip(names, own, strict=True))
    levels = {str(name): name for name in data.index.names if name is not None}
    if levels:
        lacking = set(map(key, wanted)).difference(map(key, names))
        names += [name for name in levels if key(name) in lacking]

    def get(name: str) -> Any:
        return data[columns[name]] if name in columns else data.index.get_level_values(levels[name]).to_series()

    frame = Frame(names, get, from_pandas, len(data), label)
    frame.index = data.index
    return frame


def _mapping_frame(data: Mapping[Any, Any], label: str) -> Frame:
    """A single value among the columns stands for every row, so that one case needs no brackets."""
    key_of = {str(own): own for own in data}
    sizes = {name: len(data[own]) for name, own in key_of.items() if _is_column(data[own])}
    size = max(sizes.values(), default=1)
    for name, length in sizes.items():
        if length != size:
            longest = max(sizes, key=lambda other: sizes[other])
            raise DataError(f"The columns differ in length: {name!r} has {length:,} values, {longest!r} has {size:,}.")

    def get(name: str) -> Any:
        return data[key_of[name]] if name in sizes else [data[key_of[name]]] * size

    return Frame(list(key_of), get, from_values, size, label)


def _is_column(values: Any) -> bool:
    return hasattr(values, "__len__") and not isinstance(values, str | bytes) and getattr(values, "ndim", 1) > 0
