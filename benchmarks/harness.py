"""What the groups of benchmarks share: a line of results, and fair ways to time and weigh work.

A group is a module benchmarks/<group>.py with a function `run(quick: bool) -> Iterator[Result]`:

    def run(quick):
        data = ...
        peers = {"statsmodels": lambda: smf.ols("y ~ x", data).fit(), "R": r_seconds("lm(y ~ x, d)", {"d": data})}
        yield compare("1,000 x 1", lambda: bh.fit("y ~ x", data), peers, target=2)

Times are in seconds and memory is in bytes. A peer that cannot be loaded has the time None.
"""

from __future__ import annotations

import gc
import os
import shutil
import statistics
import subprocess
import sys
import tempfile
import threading
import time
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any, TypeAlias

Call: TypeAlias = Callable[[], object]

_SAMPLE_SECONDS = 0.02  # a quicker call is repeated within one sample, to rise above the clock's noise
_BUDGET_SECONDS = 2.0  # roughly what the samples of one contender may take
_ONCE_SECONDS = 5.0  # a slower call is timed once only
_MOST_SAMPLES = 15
_R_LACKS_PACKAGE = 3


@dataclass(frozen=True)
class Result:
    """One line of the table."""

    work: str
    seconds: float
    peers: Mapping[str, float | None] = field(default_factory=dict)
    target: float | None = None
    """How many times as fast as the fastest peer betahat should be."""
    most_seconds: float | None = None
    memory: int | None = None
    most_memory: int | None = None
    remark: str = ""

    @property
    def ratio(self) -> float | None:
        """The fastest peer's time over betahat's."""
        return min((peer / self.seconds for peer in self.peers.values() if peer is not None), default=None)

    @property
    def met(self) -> bool | None:
        """Whether every target is met. None if there is none, or if one rests on something that was not measured."""
        checks: list[bool | None] = []
        if self.target is not None:
            missed = self.ratio is not None and self.ratio < self.target
            checks.append(False if missed else None if not self.peers or None in self.peers.values() else True)
        if self.most_seconds is not None:
            checks.append(self.seconds <= self.most_seconds)
        if self.most_memory is not None:
            checks.append(None if self.memory is None else self.memory <= self.most_memory)
        return False if False in checks else None if None in checks or not checks else True


def compare(
    work: str,
    ours: Call,
    peers: Mapping[str, Call | float | None] | None = None,
    budget: float = _BUDGET_SECONDS,
    **fields: Any,
) -> Result:
    """Time `ours` beside each peer, which is a call or a time already measured. `fields` go to the `Result`."""
    peers = peers or {}
    times = side_by_side({"betahat": ours, **{name: peer for name, peer in peers.items() if callable(peer)}}, budget)
    seconds = times["betahat"]
    if seconds is None:
        raise ImportError(f"betahat lacks a library that it needs for: {work}")
    measured = {name: times[name] if callable(peer) else peer for name, peer in peers.items()}
    return Result(work, seconds, measured, **fields)


def side_by_side(calls: Mapping[str, Call], budget: float = _BUDGET_SECONDS) -> dict[str, float | None]:
    """Each call's median time after a warm-up. They take turns, so that a drift in the machine's speed hits all."""
    gc.collect()
    gc.freeze()  # or each sample's collection would search all the libraries again
    samples: dict[str, list[float]] = {name: [] for name in calls}
    plans: dict[str, tuple[int, int]] = {}
    for name, call in calls.items():
        try:
            seconds = _sample(call, 1)
        except ImportError:
            continue
        if seconds < 4 * _ONCE_SECONDS:
            seconds = _sample(call, 1)
        if seconds > _SAMPLE_SECONDS:
            samples[name].append(seconds)
        count = 0 if seconds > _ONCE_SECONDS else min(_MOST_SAMPLES, max(2, int(budget / seconds)))
        plans[name] = max(1, int(_SAMPLE_SECONDS / seconds)), count
    for turn in range(_MOST_SAMPLES):
        for name, (loops, count) in plans.items():
            if turn < count:
                samples[name].append(_sample(calls[name], loops))
    gc.unfreeze()
    return {name: statistics.median(times) if times else None for name, times in samples.items()}


def _sample(call: Call, loops: int) -> float:
    gc.collect()  # so that no call pays for another's garbage
    start = time.perf_counter()
    for _ in range(loops):
        call()
    return max(time.perf_counter() - start, 1e-9) / loops


def r_seconds(
    code: str,
    data: Mapping[str, Any] | None = None,
    *,
    setup: str = "",
    packages: Sequence[str] = (),
    variable: str = "BETAHAT_RSCRIPT",
    patience: float | None = None,
) -> float | None:
    """The median time of `code`, measured inside R after loading `packages` and running `setup`.

    Each frame or mapping of arrays in `data` becomes a data frame of that name, with text as factors. R is the
    Rscript that the environment `variable` names, or else the one on PATH. If it has no answer after `patience`
    seconds it is stopped, and that is the time.
    """
    import polars as pl

    rscript = shutil.which(os.environ.get(variable, "Rscript"))
    if rscript is None:
        return None
    lines = [f'if (!require("{package}", quietly = TRUE)) quit(status = {_R_LACKS_PACKAGE})' for package in packages]
    lines.append('.read <- if (requireNamespace("data.table", quietly = TRUE)) data.table::fread else read.csv')
    with tempfile.TemporaryDirectory() as folder:
        for name, frame in (data or {}).items():
            pl.DataFrame(frame).write_csv(Path(folder, f"{name}.csv"), null_value="NA")
            lines.append(f'{name} <- as.data.frame(.read("{name}.csv", stringsAsFactors = TRUE))')
        Path(folder, "timed.R").write_text("\n".join([*lines, setup, f".work <- function() {{ {code} }}", _R_TIMER]))
        try:
            finished = subprocess.run(
                [rscript, "timed.R"], cwd=folder, capture_output=True, text=True, timeout=patience
            )
        except subprocess.TimeoutExpired:
            return patience
    if finished.returncode == _R_LACKS_PACKAGE:
        return None
    if finished.returncode:
        raise RuntimeError(f"R failed on {code}:\n{finished.stderr}")
    return float(finished.stdout.split()[-1])


_R_TIMER = f"""
.sample <- function(loops) {{
  gc()
  start <- Sys.time()
  for (loop in seq_len(loops)) .work()
  max(as.numeric(Sys.time() - start, units = "secs"), 1e-6) / loops
}}
.seconds <- .sample(1)
if (.seconds <= {_ONCE_SECONDS}) {{
  .seconds <- .sample(1)
  .count <- min({_MOST_SAMPLES}, max(3, {_BUDGET_SECONDS} %/% .seconds))
  .seconds <- median(replicate(.count, .sample(max(1, {_SAMPLE_SECONDS} %/% .seconds))))
}}
cat("\\n", .seconds, "\\n")
"""

# A child's peak counts the memory of the process that started it, so a small one in between starts and times it.
_LAUNCHER = """
import resource, subprocess, sys, time
start = time.perf_counter()
subprocess.run(sys.argv[1:], stdout=subprocess.DEVNULL, check=True)
print(time.perf_counter() - start, resource.getrusage(resource.RUSAGE_CHILDREN).ru_maxrss)
"""


@dataclass(frozen=True)
class Process:
    """A whole process's time from start to exit, and its peak resident memory."""

    seconds: float
    memory: int


def whole_process(command: Sequence[str | Path], repeats: int = 3) -> Process:
    """The median time and the largest peak of `command`, which must succeed. Unix only."""
    runs = []
    for _ in range(repeats):
        finished = subprocess.run([sys.executable, "-S", "-c", _LAUNCHER, *command], capture_output=True, text=True)
        if finished.returncode:
            raise RuntimeError(f"{command} failed:\n{finished.stderr}")
        runs.append(finished.stdout.split())
    peak = max(int(memory) for _, memory in runs) * (1 if sys.platform == "darwin" else 1024)
    return Process(statistics.median(float(seconds) for seconds, _ in runs), peak)


def extra_memory(call: Call) -> int:
    """The most memory that `call` adds: the larger of two measures, since each misses something.

    Resident memory, sampled every millisecond, misses what is reused from earlier work. Python's own tracing sees
    that, but not what polars, BLAS and Numba allocate.
    """
    import tracemalloc

    import psutil

    gc.collect()
    memory = psutil.Process().memory_info
    resident = [memory().rss]
    finished = threading.Event()

    def watch() -> None:
        while not finished.wait(0.001):
            resident.append(memory().rss)

    watcher = threading.Thread(target=watch)
    watcher.start()
    try:
        call()
    finally:
        finished.set()
        watcher.join()
    tracemalloc.start()  # in a run of its own, because tracing takes memory too
    try:
        call()
        return int(max(max(resident) - resident[0], tracemalloc.get_traced_memory()[1]))
    finally:
        tracemalloc.stop()
