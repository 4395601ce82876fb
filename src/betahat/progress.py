"""A progress bar on standard error, shown only on a terminal and only once the work has proved long."""

from __future__ import annotations

import sys
import time
from types import TracebackType
from typing import TYPE_CHECKING, Self

if TYPE_CHECKING:
    import rich.progress

_QUIET_SECONDS = 1.0


class Progress:
    """Use as a context manager, and call `update` with the work done so far."""

    def __init__(self, description: str, total: float | None = None) -> None:
        self._description = description
        self._total = total
        self._started = time.monotonic()
        self._bar: rich.progress.Progress | None = None

    def update(self, done: float, detail: str = "") -> None:
        if self._bar is None:
            if time.monotonic() - self._started < _QUIET_SECONDS or not (sys.stderr and sys.stderr.isatty()):
                return
            self._bar = self._open()
        self._bar.update(self._bar.task_ids[0], completed=done, description=f"{self._description} {detail}".strip())

    def _open(self) -> rich.progress.Progress:
        from rich import console, progress

        bar = progress.Progress(
            progress.TextColumn("{task.description}", markup=False),
            progress.BarColumn(),
            progress.TaskProgressColumn(),
            progress.TimeElapsedColumn(),
            console=console.Console(stderr=True),
            transient=True,
            redirect_stdout=False,
        )
        bar.add_task(self._description, total=self._total)
        bar.start()
        return bar

    def __enter__(self) -> Self:
        return self

    def __exit__(
        self, kind: type[BaseException] | None, error: BaseException | None, trace: TracebackType | None
    ) -> None:
        if self._bar is not None:
            self._bar.stop()
