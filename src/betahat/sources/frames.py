"""Data in memory: pandas and polars frames, Arrow tables and mappings of arrays."""

from __future__ import annotations

from collections.abc import Callable, Collection, Iterable, Iterator, Mapping, Sequence
from contextlib import suppress
from typing import Any

import numpy as np

from betahat.errors import BetahatError, DataError
from betahat.sources.base import Batch, Column, Held, Kind, Levels, Part, key
from betahat.sources.missing_codes import CODES
from betahat.sources.screening import Screen
from betahat.sources.sums import LONG
from betahat.sources.typed import Typed
from betahat.sources.values import value_at

_PART_ROWS = 250_000
_LABEL_COLUMNS = 100


class Frame(Typed):
    """Named columns in memory. Each is converted when first asked for, and kept."""

    _searches_every_row = False

    def __init__(
        self, names: Sequence[str], get: Callable[[str], Any], size: int, label: str, index: Any = None
    ) -> None:
        super().__init__(names, label)
        self.size, self.index = size, index
        self._get = get
        self._columns: dict[str, Column] = {}
        self._stamps: dict[str, object] = {}

    def _column(self, name: str) -> Column:
        if name not in self._columns:
            try:
                column = self._fetched(name)
            except Exception as error:  # each library has its own error for a column that is gone
                if name in self._stamps and type(error) is not BetahatError:
                    raise _changed(name) from error
                raise _unreadable(name, error) from None
            stamp = _stamp(column)
            if self._stamps.setdefault(name, stamp) != stamp or len(column) != self.size:
                raise _changed(name)
            self._columns[name] = column
        return self._columns[name]

    def _fetched(self, name: str) -> Column:
        values = self._get(name)
        if name not in self._kinds:
            kind, column = self._settle(name, values, [values])
            if name not in self._zones:
                return self._conformed(name, kind, column) if self.options.missing else column
        return self._converted(name, values)

    def check_unchanged(self) -> None:
        """Each column is fetched afresh when it is next needed, and is checked then."""
        self._columns = {}

    def set_clock(self, name: str, local: bool) -> None:
        super().set_clock(name, local)
        self._columns.pop(name, None)
        self._stamps.pop(name, None)

    def kind(self, name: str) -> Kind:
        if name not in self._kinds:
            self._column(name)
        return self._kinds[name]

    def holds_dates(self, name: str) -> bool:
        """A column that starts with a word need not be converted to tell."""
        with suppress(Exception):  # whatever is wrong with the column, converting it will say
            first = value_at(self._get(name), 0)
            if isinstance(first, str) and first[:1].isalpha():
                return False
        return super().holds_dates(name)

    def batches(self, names: Sequence[str]) -> Iterator[Batch]:
        batch = self._screen(Batch(self.size, {name: self._column(name) for name in names}), cells=self._cells)
        self._screened.update(names)
        yield batch

    def check_ranges(self, names: Sequence[str], lows: Iterable[float], highs: Iterable[float]) -> None:
        """Of a long frame only a sample was searched, since a search of all would add much to the time of a fit."""
        if self.size > LONG and self.screens_totals:
            suspects = [name for name, *ends in zip(names, lows, highs, strict=True) if not CODES.isdisjoint(ends)]
            columns = {name: self._column(name) for name in suspects if name in self._kinds}
            for name, column in self._amounts(Batch(self.size, columns)).items():
                Screen(self.label, self.options).refuse_codes(name, column)

    def _cells(self, row: int) -> Iterator[object]:
        if self.index is not None:
            yield from label if isinstance(label := self.index[row], tuple) else [label]
        for name in self.names[:_LABEL_COLUMNS]:
            with suppress(Exception):  # an unused column may be unreadable
                yield value_at(self._get(name), row)

    def parts(self, names: Sequence[str]) -> Sequence[Part]:
        whole = next(self.batches(names))
        return [Held(whole[start : start + _PART_ROWS]) for start in range(0, max(self.size, 1), _PART_ROWS)]


def _changed(name: str) -> DataError:
    return DataError(f"Column {name!r} has changed since the fit. Fit the model again.")


def _unreadable(name: str, error: Exception) -> BetahatError:
    if isinstance(error, BetahatError):
        return type(error)(f"Column {name!r}: {error}")
    return DataError(f"Column {name!r} cannot be read ({error!s:.100}). Convert it to numbers, dates or text.")


def _stamp(column: Column) -> object:
    """A thousand or so evenly spaced values, which show a reordering. Readers check the rest by their sums."""
    sample = column if len(column) < 2048 else column[:: len(column) // 1024]
    if isinstance(sample, Levels):
        return [sample.labels[code] if code >= 0 else None for code in sample.codes[:: len(sample) // 64 + 1].tolist()]
    return sample.tobytes()


def open_frame(data: Any, label: str = "the data", wanted: Collection[str] = ()) -> Frame | None:
    """The source for an in-memory frame of any kind, or None if `data` is not one."""
    if type(data) is dict:
        return _mapping_frame(data, label, wanted)
    libraries = {kind.__module__.partition(".")[0] for kind in type(data).__mro__ if kind.__name__ == "DataFrame"}
    if "polars" in libraries:
        return Frame(data.columns, data.get_column, data.height, label)
    if "pandas" in libraries:
        return _pandas_frame(data, label, wanted)
    if isinstance(data, Mapping):
        return _mapping_frame(data, label, wanted)
    if isinstance(data, np.ndarray) and data.dtype.names:
        return _mapping_frame({name: data[name] for name in data.dtype.names}, label)
    if isinstance(data, list | tuple) and data and all(hasattr(row, "keys") for row in data):
        names = dict.fromkeys(name for row in data for name in row.keys())  # noqa: SIM118 (a pandas row iterates its values)
        return _mapping_frame({name: [row.get(name) for row in data] for name in names}, label)
    if hasattr(data, "column_names") and hasattr(data, "num_rows"):
        return Frame(data.column_names, data.column, data.num_rows, label)
    return None


def _pandas_frame(data: Any, label: str, wanted: Collection[str]) -> Frame:
    """A level of the index is a column too, if it is asked for by a name that no column has."""
    keys = data.columns.tolist()
    names = [str(name) for name in keys]
    columns = dict(zip(names, keys, strict=True))
    levels = {str(name): name for name in data.index.names if name is not None}
    if levels:
        lacking = set(map(key, wanted)).difference(map(key, names))
        names += [name for name in levels if key(name) in lacking]

    def get(name: str) -> Any:
        return data[columns[name]] if name in columns else data.index.get_level_values(levels[name]).to_series()

    return Frame(names, get, len(data), label, data.index)


def _mapping_frame(data: Mapping[Any, Any], label: str, wanted: Collection[str] = ()) -> Frame:
    """A single value among the columns stands for every row. Series are matched by index, and all else by position."""
    key_of = {str(name): name for name in data.keys()}  # noqa: SIM118 (a Table's keys bring its index)
    sizes, indexes = {}, {}
    for name, item in key_of.items():
        if _is_column(values := data[item]):
            sizes[name] = len(values)
            if hasattr(values, "iloc"):
                indexes[name] = values.index
    size = max(sizes.values(), default=1)
    for name, length in sizes.items():
        if length != size:
            longest = max(sizes, key=lambda other: sizes[other])
            raise DataError(f"The columns differ in length: {name!r} has {length:,} values, {longest!r} has {size:,}.")
    first = next((name for name in (*wanted, *indexes) if name in indexes), "")
    index = indexes.get(first)

    def get(name: str) -> Any:
        values = data[key_of[name]]
        if name in indexes and not values.index.equals(index):
            same_labels = values.index.is_unique and values.index.isin(index).all()
            if not same_labels or len(indexes) < len(sizes):
                raise DataError(
                    f"The series {name!r} and {first!r} have different indexes. To match rows by index, pass "
                    "pd.DataFrame(data); to match them by position, pass each series as .to_numpy()."
                )
            return values.reindex(index)
        return values if name in sizes else [values] * size

    return Frame(list(key_of), get, size, label, index)


def _is_column(values: Any) -> bool:
    return hasattr(values, "__len__") and not isinstance(values, (str, bytes)) and getattr(values, "ndim", 1) > 0
