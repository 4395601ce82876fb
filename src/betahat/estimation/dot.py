"""The columns that "." in a formula leaves out."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass
from functools import partial

from betahat.design.plan import Unusable
from betahat.design.unusable import Census, why_unusable
from betahat.estimation.passes import Passes
from betahat.sources.base import Batch, Kind, Levels, Source

_MANY_LEVELS = 1000


def unusable_columns(source: Source, names: Sequence[str]) -> dict[str, Unusable]:
    """The first batch clears most columns. Only the others are then read to the end."""
    kinds = {name: source.kind(name) for name in names}
    readable: dict[str, Kind] = {name: kind for name, kind in kinds.items() if kind != "other"}
    faults: dict[str, Unusable | None] = dict.fromkeys(kinds.keys() - readable.keys(), "no values")
    if readable:
        faults |= Passes(source, list(readable)).first(partial(_suspects, readable)) or {}
    # Codes are told by the column's name, so more rows would not change that verdict.
    doubtful = [name for name in readable if name in faults and (faults[name], kinds[name]) != ("identifier", "number")]
    if doubtful and (found := Passes(source, doubtful).over(partial(_censuses, doubtful))):
        faults |= {name: census.fault(name) for name, census in zip(doubtful, found.by_column, strict=True)}
    return {name: fault for name in names if (fault := faults.get(name))}


def _suspects(kinds: dict[str, Kind], batch: Batch) -> dict[str, Unusable | None]:
    suspects = {}
    for name, kind in kinds.items():
        column = batch.columns[name]
        fault = why_unusable(name, kind, column)
        if fault or (isinstance(column, Levels) and len(column.labels) > _MANY_LEVELS):
            suspects[name] = fault
    return suspects


@dataclass(frozen=True)
class _Censuses:
    by_column: list[Census]

    def __add__(self, other: _Censuses) -> _Censuses:
        return _Censuses([one + two for one, two in zip(self.by_column, other.by_column, strict=True)])


def _censuses(names: Sequence[str], batch: Batch) -> _Censuses:
    return _Censuses([Census.of(batch.columns[name]) for name in names])
