"""Whether the kernel runs as plain Python or as machine code, and the loading of the machine code."""

from __future__ import annotations

import os
import sys
from collections.abc import Callable
from concurrent import futures

from betahat.selection import kernel

HANDFUL = 12
"""A search over this many terms never waits for Numba."""
PLAIN_COLUMNS = 48
_PLAIN_TERMS = 20
_PLAIN_WORK = 1_500_000  # plain Python does this much in about the time that Numba takes to load

_SIGNATURE = (
    "boolean(float64[:, :, ::1], float64[:, ::1], float64[:, ::1], intp[:, ::1], int8[:, ::1], intp[:, ::1], "
    "float64[::1], intp[::1], float64[:, ::1], intp[::1], boolean[:, ::1], float64[:, ::1], float64, int64)"
)


class Compiler:
    """Compiling takes seconds, once, so it has a thread of its own: a time limit or Ctrl-C need not wait for it."""

    def __init__(self) -> None:
        self.plain_work = 0
        self._loading: futures.Future[Callable[..., bool]] | None = None

    def stays_plain(self, terms: int, columns: int) -> bool:
        """Whether the next slice of a search of this size should run uncompiled."""
        if (self._loading and self._loading.done()) or columns > PLAIN_COLUMNS:
            return False
        return terms <= HANDFUL or (terms <= _PLAIN_TERMS and self.plain_work < _PLAIN_WORK)

    def is_loaded(self, wait: float) -> bool:
        """Start loading, if that has not begun, and wait for it at most `wait` seconds."""
        return bool(futures.wait([self._started()], wait).done)

    def finish(self) -> None:
        """Wait for any loading that has begun. A child that is forked meanwhile would wait for ever on its locks."""
        if self._loading:
            futures.wait([self._loading])

    @property
    def compiled(self) -> Callable[..., bool]:
        return self._started().result()

    def _started(self) -> futures.Future[Callable[..., bool]]:
        if self._loading is None:
            pool = futures.ThreadPoolExecutor(1)
            self._loading = pool.submit(_compile)
            pool.shutdown(wait=False)
        return self._loading


def _compile() -> Callable[..., bool]:
    """The kernel as machine code, from the cache on disk if it is there."""
    import numba
    from numba.extending import register_jitable

    options = kernel.OPTIONS
    for helper in kernel.HELPERS:
        register_jitable(**options, forceinline=True)(helper)
    search: Callable[..., bool]
    try:
        search = numba.njit(_SIGNATURE, nogil=True, cache=True, **options)(kernel.search)
    except RuntimeError:  # no folder can be written to
        search = numba.njit(_SIGNATURE, nogil=True, **options)(kernel.search)
    return search


COMPILER = Compiler()
if sys.platform != "win32":
    os.register_at_fork(before=COMPILER.finish)
