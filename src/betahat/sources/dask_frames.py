"""A Dask DataFrame, whose partitions stay where they are."""

from __future__ import annotations

from collections.abc import Callable, Iterator, Sequence
from functools import partial
from typing import Any

import dask
import pandas as pd

from betahat.progress import Progress
from betahat.sources.base import Batch, Held, Kind, Levels, Part, Source
from betahat.sources.harmony import as_kind
from betahat.sources.values import dates_from_text, from_pandas, has_only_midnights, without_zone, zone_note, zone_of


class Partitioned(Source):
    def __init__(self, frame: Any) -> None:
        self._frame = frame
        self._keys = {str(key): key for key in frame.columns}
        self.names = tuple(map(str, frame.columns))
        self._kinds: dict[str, Kind] = {}
        self._local: dict[str, bool] = {}
        """For each column with a time zone, whether it is read in local time. No one partition can tell."""

    def kind(self, name: str) -> Kind:
        if name not in self._kinds:
            column = self._frame[self._keys[name]]
            if column.dtype.kind in "OU" and column.dtype.name != "category":
                # Objects and text may be anything. The first partition with a value decides, where it lies.
                found = (dask.delayed(_kind_of)(partition).compute() for partition in column.to_delayed())
                self._kinds[name] = next(filter(None, found), "text")
            else:
                self._kinds[name] = from_pandas(pd.Series(dtype=column.dtype))[0]
            if zone_of(column.dtype):
                self._local[name] = all(dask.compute(*map(dask.delayed(has_only_midnights), column.to_delayed())))
        return self._kinds[name]

    def notes(self, names: Sequence[str]) -> tuple[str, ...]:
        return tuple(zone_note(name, self._local[name]) for name in names if name in self._local)

    def _delayed_batches(self, names: Sequence[str]) -> list[Any]:
        keys = {name: self._keys[name] for name in names}
        unordered = {name for name in names if self.kind(name) == "category" and not self._frame[keys[name]].cat.known}
        convert = partial(_batch, keys, {name: self.kind(name) for name in names}, unordered, dict(self._local))
        return [dask.delayed(convert)(partition) for partition in self._frame[list(keys.values())].to_delayed()]

    def batches(self, names: Sequence[str]) -> Iterator[Batch]:
        """For answers with a value in each row, which must come to this process: a partition at a time."""
        batches = self._delayed_batches(names)
        with Progress("Reading partitions", len(batches)) as progress:
            for done, delayed in enumerate(batches):
                progress.update(done)
                if (batch := delayed.compute()).size:
                    yield batch

    def map_parts(self, function: Callable[[Part], Any], names: Sequence[str], first_only: bool = False) -> list[Any]:
        """The function of each partition, in order, run by the frame's own scheduler.

        With `first_only`, of the partitions up to the first that has rows.
        """
        call = partial(_call, function)
        tasks = [dask.delayed(call)(batch) for batch in self._delayed_batches(names)]
        if not first_only:
            return [result for _, result in dask.compute(*tasks)]
        results = []
        for task in tasks:
            size, result = task.compute()
            results.append(result)
            if size:
                break
        return results


def _kind_of(series: Any) -> Kind | None:
    present = series.dropna()
    return dates_from_text(*from_pandas(present))[0] if len(present) else None


def _batch(
    keys: dict[str, Any], kinds: dict[str, Kind], unordered: set[str], local: dict[str, bool], frame: Any
) -> Batch:
    """Where Dask does not know the categories, each partition has its own, and their order means nothing."""
    batch = Batch(len(frame), {})
    for name, key in keys.items():
        series = without_zone(frame[key], local[name]) if name in local else frame[key]
        column = as_kind(kinds[name], *from_pandas(series), f"Column {name!r}")
        if isinstance(column, Levels) and name in unordered:
            column = Levels(column.codes, column.labels)
        batch.columns[name] = column
    return batch


def _call(function: Callable[[Part], Any], batch: Batch) -> tuple[int, Any]:
    return batch.size, function(Held(batch) if batch.size else partial(iter, ()))
