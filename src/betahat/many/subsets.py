"""Some of a source's rows as a source of their own, for the single solver and for one fit's diagnostics."""

from __future__ import annotations

import re
from collections.abc import Iterator, Mapping, Sequence

import numpy as np

from betahat.arrays import Indices
from betahat.design.groups import Groups
from betahat.note import Note
from betahat.sources.base import Batch, Column, Copy, Kind, Overlay, Source
from betahat.sources.notes import ZonedTimes


class InMemory(Overlay):
    """Some rows of a source, already read. Columns beyond the source's own are lags, named as in "lag(y,1)"."""

    def __init__(self, source: Source, batch: Batch) -> None:
        super().__init__(source)
        self._batch = batch

    def kind(self, name: str) -> Kind:
        return self.source.kind(_lagged(name, self.source))

    def find(self, name: str) -> str:
        return self.source.find(name)

    def zoned(self, name: str) -> ZonedTimes | None:
        return self.source.zoned(_lagged(name, self.source))

    def check_unchanged(self) -> None:
        pass

    def notes(self, names: Sequence[str]) -> tuple[Note | str, ...]:
        return self.source.notes(list(dict.fromkeys(_lagged(name, self.source) for name in names)))

    def batches(self, names: Sequence[str]) -> Iterator[Batch]:
        yield Batch(self._batch.size, {name: self._batch.columns[name] for name in names})


def _lagged(key: str, source: Source) -> str:
    found = key not in source.names and re.fullmatch(r"(?:lag|lead)\((.*),\d+\)", key, re.DOTALL)
    return source.find(found[1]) if found else key


class ChosenRows(InMemory):
    """The rows at some places, which rise. Their lags are given, since those may reach other rows."""

    def __init__(self, source: Source, rows: Indices, lags: Mapping[str, Column]) -> None:
        super().__init__(source, Batch(len(rows), dict(lags)))
        self._rows, self.origin = rows, None
        self.index = None if source.index is None else source.index[rows]

    def check_unchanged(self) -> None:
        self.source.check_unchanged()

    def only(self, names: Sequence[str]) -> Source:
        return Copy(self, [*names, *self._batch.columns])

    def batches(self, names: Sequence[str]) -> Iterator[Batch]:
        lags, start = self._batch.columns, 0
        for batch in self.source.batches([name for name in names if name not in lags] or self.names[:1]):
            first, stop = np.searchsorted(self._rows, [start, start + batch.size])
            if stop > first:
                found = batch[self._rows[first:stop] - start]
                yield Batch(
                    found.size, found.columns | {name: lags[name][first:stop] for name in names if name in lags}
                )
            start += batch.size


class Matching(Overlay):
    """The rows of some groups, found as the source is read."""

    def __init__(self, source: Source, by: Sequence[str], group: Groups) -> None:
        super().__init__(source)
        self._by, self._group, self.origin, self.index = by, group, None, None

    def find(self, name: str) -> str:
        return self.source.find(name)

    def only(self, names: Sequence[str]) -> Source:
        return Copy(self, names)

    def batches(self, names: Sequence[str]) -> Iterator[Batch]:
        for batch in self.source.batches(list(dict.fromkeys((*names, *self._by)))):
            if len(rows := np.flatnonzero(self._group.find([batch.columns[name] for name in self._by]) >= 0)):
                yield batch[rows]
