"""A pass over the rows: one function mapped over the batches, here or on an executor, and merged in order."""

from __future__ import annotations

import operator
import pickle
import sys
from collections.abc import Callable, Iterable, Iterator, Sequence
from concurrent.futures import Executor
from contextlib import suppress
from functools import partial
from itertools import chain
from typing import Any, TypeVar

from betahat import forking
from betahat.design.evaluate import RowError
from betahat.errors import ModelError
from betahat.linalg.threads import one_core
from betahat.sources.base import Batch, Held, Part, Source

Result = TypeVar("Result")


class Passes:
    """Passes over some columns of a source. A pass's results are merged with +, always in the order of the rows."""

    def __init__(self, source: Source, columns: Sequence[str], executor: Any = None) -> None:
        self._source = source
        self._columns = columns
        self._executor = _as_executor(executor)
        self._begun: tuple[Batch, Iterator[Batch]] | None = None
        self._only: Batch | None = None
        self.remote = self._executor is not None or hasattr(source, "map_parts")

    def first(self, function: Callable[[Batch], Result]) -> Result | None:
        """The function of the first batch, which the next pass does not read again; None if there is none."""
        if self.remote:
            return _merged(self._outcomes(partial(_on_part, function, 1), first_only=True))
        batches = self._batches()
        batch = next(batches, None)
        if batch is None:
            return None
        self._begun = batch, batches
        return function(batch)

    def over(self, function: Callable[[Batch], Result]) -> Result | None:
        """The sum of the function over all batches; None if there are none."""
        if self.remote:
            return _merged(self._outcomes(partial(_on_part, function, None)))
        return _merged(_outcome(function, batch) for batch in self._remembered(self._batches()))

    def _batches(self) -> Iterator[Batch]:
        begun, self._begun = self._begun, None
        if begun:
            return chain(begun[:1], begun[1])
        return iter([self._only] if self._only else self._source.batches(self._columns))

    def _remembered(self, batches: Iterator[Batch]) -> Iterator[Batch]:
        """Keep the batch of a source that has only one, so that a small file is read once."""
        only = None
        for count, batch in enumerate(batches):
            only = None if count else batch
            yield batch
        self._only = only

    def _outcomes(self, function: Callable[[Part], Any], first_only: bool = False) -> Iterable[Any]:
        if hasattr(self._source, "map_parts"):
            outcomes: Iterable[Any] = self._source.map_parts(function, self._columns, first_only=first_only)
            return outcomes
        assert self._executor is not None
        parts = self._source.parts(self._columns)[: 1 if first_only else None]
        return self._executor.map(function, [part if isinstance(part, Held) else _Sealed(part) for part in parts])


def _as_executor(executor: Any) -> Executor | None:
    """None too for one that has been shut down, or was inherited by a fork: a fit then reads its rows here."""
    if executor is None:
        return None
    if not isinstance(executor, Executor) and not hasattr(executor, "get_executor"):
        raise ModelError(
            f"executor must be a Dask client or a concurrent.futures Executor, not a {type(executor).__name__}."
        )
    if forking.forked or getattr(getattr(executor, "_client", executor), "status", "running") != "running":
        return None
    found: Executor = executor if isinstance(executor, Executor) else executor.get_executor(pure=False)
    try:
        with suppress(NotImplementedError):
            found.submit(int)
    except RuntimeError:
        return None
    return found


class _Sealed:
    """A part that a worker unpickles only as it runs it. If Dask itself cannot unpickle a task, it waits for ever."""

    def __init__(self, part: Part | bytes) -> None:
        self._part = part

    def __reduce__(self) -> tuple[Any, ...]:
        dumps = sys.modules.get("cloudpickle", pickle).dumps  # which Dask uses
        return _Sealed, (self._part if isinstance(self._part, bytes) else dumps(self._part),)

    def __call__(self) -> Iterator[Batch]:
        forking.require_polars()
        try:
            part = pickle.loads(self._part) if isinstance(self._part, bytes) else self._part  # noqa: S301 (our own)
        except Exception as error:
            raise ModelError(
                f"A worker cannot take up its part of the data ({error!s:.150}). Install the same versions of betahat "
                "and polars on the workers as here."
            ) from None
        return part()


def _outcome(function: Callable[[Batch], Result], batch: Batch) -> tuple[int, Result | RowError]:
    try:
        return batch.size, function(batch)
    except RowError as error:
        return batch.size, error


def _on_part(function: Callable[[Batch], Result], most: int | None, part: Part) -> tuple[int, Result | RowError | None]:
    """What a worker runs. It keeps to one thread, since the executor already shares out the cores."""
    sizes: list[int] = []

    def outcomes() -> Iterator[tuple[int, Result | RowError]]:
        for batch in part():
            sizes.append(batch.size)
            yield _outcome(function, batch)
            if len(sizes) == most:
                return

    try:
        with one_core():
            result = _merged(outcomes())
    except RowError as error:
        return 0, error
    return sum(sizes), result


def _merged(outcomes: Iterable[tuple[int, Result | RowError | None]]) -> Result | None:
    total: Result | None = None
    start = 0
    for size, result in outcomes:
        if isinstance(result, RowError):
            raise result.at(start + result.row)
        if result is not None:
            total = result if total is None else operator.add(total, result)
        start += size
    return total
