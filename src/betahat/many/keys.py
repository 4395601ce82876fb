"""What each fit is called: its response, its group, and the time or the row that ends its window."""

from __future__ import annotations

import datetime
import re
from collections.abc import Sequence
from contextlib import suppress
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any

import numpy as np
from numpy.typing import NDArray

from betahat.arrays import Indices
from betahat.design.calendar import Clock
from betahat.design.cases import conformed
from betahat.design.groups import Groups
from betahat.errors import BetahatError, listing, suggestion
from betahat.sources.base import Column, Kind, Levels, Source, collect
from betahat.sources.opening import open_source
from betahat.table.values import python_values

_WHOLE = re.compile(r"0|-?[1-9][0-9]{0,14}")


class UnknownKeyError(BetahatError, KeyError):
    __str__ = BetahatError.__str__  # KeyError would put the sentence in quotes


@dataclass(frozen=True, eq=False)
class Keys:
    """The fits run through all of `columns` for the first response, then for the second, and so on."""

    responses: tuple[str, ...]
    names: tuple[str, ...]
    kinds: tuple[Kind, ...]
    columns: tuple[Column, ...]

    @property
    def per_response(self) -> int:
        return len(self.columns[0]) if self.columns else 1

    def __len__(self) -> int:
        return self.per_response * max(len(self.responses), 1)

    def with_numbers(self, source: Source) -> Keys:
        """A file's keys are read as they are spelt, so that 007 is not 7. Plain whole numbers become numbers again."""
        kinds, columns = list(self.kinds), list(self.columns)
        for place, (name, column) in enumerate(zip(self.names, self.columns, strict=True)):
            if isinstance(column, Levels) and all(map(_WHOLE.fullmatch, column.labels)):
                with suppress(BetahatError):
                    if source.as_they_are([name]).kind(name) == "number":
                        kinds[place], columns[place] = "number", np.array(column.labels, np.int64)[column.codes]
        return replace(self, kinds=tuple(kinds), columns=tuple(columns))

    @property
    def headings(self) -> tuple[str, ...]:
        return ("response",) * bool(self.responses) + self.names

    def arrays(self, fits: Indices) -> list[NDArray[Any]]:
        """A column of a table for each of the `headings`."""
        response, place = np.divmod(fits, self.per_response)
        first = [np.array(self.responses, object)[response]] if self.responses else []
        return first + [values[place] for values in self._shown]

    @cached_property
    def _shown(self) -> list[NDArray[Any]]:
        return list(map(_shown, self.columns, self.kinds))

    def values(self, fits: Indices) -> list[Any]:
        """In Python's own types; tuples if a key has several parts."""
        parts = list(map(python_values, self.arrays(fits)))
        return parts[0] if len(parts) == 1 else list(zip(*parts, strict=True))

    def labels(self, fits: Any) -> list[str]:
        values = self.values(np.asarray(fits, np.intp))
        return [", ".join(map(str, value)) if isinstance(value, tuple) else str(value) for value in values]

    @cached_property
    def _groups(self) -> Groups:
        return Groups(self.columns)

    def find(self, key: Any) -> int:
        """The fit with this key, in which a number or a date may be text."""
        parts = list(key) if isinstance(key, tuple | list) else [key]
        if len(parts) != len(self.headings):
            example = self.values(np.zeros(1, np.intp))[0]
            raise UnknownKeyError(f"A fit's key is its {listing(self.headings)}, such as {example!r}; not {key!r:.60}.")
        response = 0
        if self.responses:
            name = str(parts.pop(0))
            if name not in self.responses:
                raise UnknownKeyError(f"There is no response {name!r}. {suggestion(name, self.responses, 'responses')}")
            response = self.responses.index(name)
        place = 0
        if parts:
            given = open_source({name: [part] for name, part in zip(self.names, parts, strict=True)})
            given.screens_totals = False
            try:
                columns = collect(given, self.names).columns
                place = int(self._groups.find(self.matched(columns, list(map(given.kind, self.names))))[0])
            except BetahatError:
                place = -1
        if place < 0:
            raise UnknownKeyError(f"There is no fit for {key!r:.80}. {self._hint(parts)}")
        return response * self.per_response + place

    def _hint(self, parts: Sequence[Any]) -> str:
        if len(parts) == 1 and isinstance(column := self.columns[0], Levels):
            return suggestion(str(parts[0]), [column.labels[code] for code in column.codes[:10_000].tolist()], "keys")
        first, last = self.labels([0, len(self) - 1])
        return f"The keys, of {listing(self.headings)}, run from {first} to {last}."

    def matched(self, columns: dict[str, Column], kinds: Sequence[Kind]) -> list[Column]:
        """The first few key columns of other rows, in the kinds and the precision that the keys have."""
        result = []
        for (name, column), kind, fitted, known in zip(columns.items(), kinds, self.kinds, self.columns, strict=False):
            column = conformed(name, column, kind, fitted)
            narrow = isinstance(known, np.ndarray) and known.dtype.kind == "f" and known.itemsize < 8
            result.append(column.astype(known.dtype) if narrow else column)  # type: ignore[union-attr]
        return result


def _shown(column: Column, kind: Kind) -> NDArray[Any]:
    if isinstance(column, Levels):
        labels = np.array(column.labels, object)
        return np.asarray((labels == "True" if kind == "boolean" else labels)[column.codes])
    if kind == "date" and not (np.abs(column) < (datetime.date.max - datetime.date(1970, 1, 1)).days).all():
        return column
    if column.dtype.kind == "f" and column.itemsize < 8:
        column = column.astype(str).astype(np.float64)  # 0.3, as it was typed
    if column.dtype.kind != "f" and kind != "date":
        return column
    fine = kind == "date" and np.abs(column * 86_400e3 - np.rint(column * 86_400e3)).max(initial=0) > 7e-4
    return Clock("day" if kind == "date" else "number", 1 / 86_400e6 if fine else 1.0).shown(column.astype(np.float64))
