"""A Dask DataFrame, whose partitions stay where they are."""

from __future__ import annotations

import copy
from collections.abc import Callable, Iterator, Sequence
from functools import partial
from typing import Any

import dask
import pandas as pd

from betahat import forking
from betahat.errors import BetahatError, DataError
from betahat.progress import Progress
from betahat.sources.base import Batch, Held, Kind, Levels, Part
from betahat.sources.typed import Typed


class DaskFrame(Typed):
    def __init__(self, frame: Any) -> None:
        super().__init__(map(str, frame.columns), "the data")
        self._given = frame
        self._keys = {str(key): key for key in frame.columns}
        steps = (type(step).__name__ for step in frame.optimize(fuse=False).expr.walk())
        self._shuffles = any("Shuffle" in step or "P2P" in step for step in steps)
        self._persisted: tuple[Any, Any] | None = None

    @property
    def _frame(self) -> Any:
        """A shuffle orders a partition's rows by when they arrive, so it is run once, and kept by its scheduler."""
        if not self._shuffles:
            return self._given
        scheduler = dask.base.get_scheduler(collections=[self._given])
        if self._persisted is None or self._persisted[0] != scheduler:
            self._persisted = scheduler, _run(dask.persist, self._given)[0]
        return self._persisted[1]

    def kind(self, name: str) -> Kind:
        if name not in self._kinds:
            column = self._frame[self._keys[name]]
            sample = pd.Series(dtype=column.dtype)
            if column.dtype.kind in "OU" and column.dtype.name != "category":
                # Objects and text may be anything. The first partition with a value decides.
                firsts = _each(column.map_partitions(_first_values, meta=column._meta))
                sample = next((values for values in firsts if len(values)), pd.Series([""]))
            self._settle(name, sample, _each(column))
        return self._kinds[name]

    def _delayed_batches(self, names: Sequence[str]) -> list[Any]:
        frame, keys = self._frame, {name: self._keys[name] for name in names}
        unordered = {name for name in names if self.kind(name) == "category" and not frame[keys[name]].cat.known}
        reader = copy.copy(self)
        reader._given = reader._persisted = None
        convert = dask.delayed(partial(reader._batch, keys, unordered))
        return [convert(partition) for partition in frame[list(keys.values())].to_delayed()]

    def _batch(self, keys: dict[str, Any], unordered: set[str], frame: Any) -> Batch:
        """Where Dask does not know the categories, each partition has its own, and their order means nothing."""
        batch = Batch(len(frame), {})
        for name, key in keys.items():
            column = self._converted(name, frame[key])
            if isinstance(column, Levels) and name in unordered:
                column = Levels(column.codes, column.labels)
            batch.columns[name] = column
        self.label = "a partition of the data"
        return self._screen(batch, last=False)

    def batches(self, names: Sequence[str]) -> Iterator[Batch]:
        """For answers with a value in each row, which must come to this process: a partition at a time."""
        batches = self._delayed_batches(names)
        with Progress("Reading partitions", len(batches)) as progress:
            for done, delayed in enumerate(batches):
                progress.update(done)
                if (batch := _run(dask.compute, delayed)[0]).size:
                    yield batch

    def map_parts(self, function: Callable[[Part], Any], names: Sequence[str], first_only: bool = False) -> list[Any]:
        """The function of each partition, in order, run by the frame's own scheduler.

        With `first_only`, of the partitions up to the first that has rows.
        """
        call = partial(_call, function)
        tasks = [dask.delayed(call)(batch) for batch in self._delayed_batches(names)]
        if not first_only:
            return [result for _, result in _run(dask.compute, *tasks)]
        results = []
        for task in tasks:
            size, result = _run(dask.compute, task)[0]
            results.append(result)
            if size:
                break
        return results


def _run(how: Callable[..., Any], *work: Any) -> Any:
    try:
        return how(*work, scheduler="synchronous" if forking.forked else None)
    except (BetahatError, MemoryError):
        raise
    except Exception as error:  # the user's own functions may raise anything, and so does a closed cluster
        raise DataError(f"Dask cannot compute the data ({type(error).__name__}: {error!s:.200}).") from error


def _each(column: Any) -> Iterator[Any]:
    for partition in column.to_delayed():
        yield _run(dask.compute, partition)[0]


def _first_values(series: Any) -> Any:
    return series.dropna().head(1000)


def _call(function: Callable[[Part], Any], batch: Batch) -> tuple[int, Any]:
    return batch.size, function(Held(batch) if batch.size else partial(iter, ()))
