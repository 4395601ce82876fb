"""A forked process inherits its parent's thread pools without their threads, and would wait for them for ever."""

from __future__ import annotations

import io
import os
import sys
import threading
from functools import cache

from betahat.errors import BetahatError

_PATIENCE = 3.0  # seconds, for a query that takes milliseconds

_processes = sys.modules.get("multiprocessing")  # to tell of a fork that came before this import
forked = bool(_processes and _processes.parent_process() and _processes.get_start_method(True) == "fork")
_inherits_polars = forked and "polars" in sys.modules


def _after_fork() -> None:
    global forked, _inherits_polars
    forked, _inherits_polars = True, "polars" in sys.modules
    _polars_answers.cache_clear()


if sys.platform != "win32":
    os.register_at_fork(after_in_child=_after_fork)


def require_polars() -> None:
    """Call this before work that polars does on its own threads."""
    if _inherits_polars and not _polars_answers():
        raise BetahatError(
            "This process was forked from one that had used polars, which would hang here. Start workers afresh, as "
            "multiprocessing.get_context('spawn').Pool() and ProcessPoolExecutor(mp_context=that context) do."
        )


@cache
def _polars_answers() -> bool:
    """Its pools start on first use, so only trying tells whether they had started before the fork."""
    import polars as pl

    def use_every_pool() -> None:
        file = io.BytesIO()
        pl.read_csv(b"a\n1\n").write_parquet(file)
        pl.scan_parquet(file.getvalue()).collect()

    trial = threading.Thread(target=use_every_pool, daemon=True)
    trial.start()
    trial.join(_PATIENCE)
    return not trial.is_alive()
