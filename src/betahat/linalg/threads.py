"""Who gets the cores: our own threads, BLAS's, or an executor's workers, but never two of them at once."""

from __future__ import annotations

import os
import threading
from collections.abc import Callable, Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor
from contextlib import AbstractContextManager, contextmanager, nullcontext
from functools import cache
from typing import Any, TypeVar

Result = TypeVar("Result")
Item = TypeVar("Item")

_MOST_THREADS = 8
_BLAS_THREADS_START = 100_000  # multiplications
_BLAS_THREADS_PAY = 600  # columns

_this_thread = threading.local()
_blas_lock = threading.Lock()


def cores() -> int:
    """How many threads a job may start."""
    if getattr(_this_thread, "is_worker", False):
        return 1
    return min(len(os.sched_getaffinity(0)) if hasattr(os, "sched_getaffinity") else os.cpu_count() or 1, _MOST_THREADS)


@contextmanager
def one_core() -> Iterator[None]:
    """For a worker, whose executor already shares out the cores."""
    _this_thread.is_worker = True
    try:
        yield
    finally:
        _this_thread.is_worker = False


def in_threads(function: Callable[[Item], Result], items: Sequence[Item]) -> Iterator[Result]:
    """`map`, on all cores. NumPy releases the GIL, and BLAS is held to one thread meanwhile."""
    threads = min(cores(), len(items))
    if threads < 2:
        yield from map(function, items)
        return
    with single_threaded_blas():
        pool = ThreadPoolExecutor(threads)
        try:
            yield from pool.map(function, items)
        finally:
            pool.shutdown(cancel_futures=True)


def blas_for(columns: int, rows: int = 0) -> AbstractContextManager[None]:
    """Hold BLAS to one thread for matrices large enough that it would start more, and too small to gain by them.

    Its threads spin for a while after each call, and NumPy and SciPy each have their own, so they get in the way of
    whatever comes next.
    """
    wasteful = columns < _BLAS_THREADS_PAY and columns**2 * max(rows, columns) > _BLAS_THREADS_START
    return single_threaded_blas() if wasteful else nullcontext()


@cache
def _blas() -> Any:
    """NumPy's and SciPy's. Only those that are loaded can be found, and `scipy.special` loads SciPy's."""
    import scipy.special  # noqa: F401
    from threadpoolctl import ThreadpoolController

    return ThreadpoolController().select(user_api="blas")


@contextmanager
def single_threaded_blas() -> Iterator[None]:
    """The setting is the whole process's, so only the first of several callers changes and restores it."""
    if not _blas_lock.acquire(blocking=False):
        yield
        return
    try:
        with _blas().limit(limits=1):
            yield
    finally:
        _blas_lock.release()
