"""Effects, importance and extensions of a model that is already fitted, beside emmeans and R's add1."""

from __future__ import annotations

import statistics
import subprocess
import sys
from collections.abc import Iterator
from functools import partial
from pathlib import Path
from typing import Any

import numpy as np

import betahat as bh
from benchmarks.harness import Result, compare, r_seconds

_PROCESSES = 3


def _data(rows: int, predictors: int) -> dict[str, Any]:
    random = np.random.default_rng(0)
    shared = random.normal(size=rows)
    data: dict[str, Any] = {f"x{j}": shared + random.normal(size=rows) for j in range(predictors)}
    data["y"] = sum(data.values()) + random.normal(size=rows) * predictors
    for name, levels in (("g", 20), ("h", 10), ("a", 4)):
        data[name] = np.array([f"{name}{level}" for level in range(levels)])[random.integers(levels, size=rows)]
    return data


def _first_call(call: partial[Any], formula: str, rows: int) -> float:
    """The median over new processes, each timed from just after its fit, so with any imports that the call needs."""
    script = (
        "import time, betahat as bh; from benchmarks.effects import _data\n"
        f"fit = bh.fit({formula!r}, _data({rows}, 2)); start = time.perf_counter()\n"
        f"fit.{call.func.__name__}(*{call.args!r}, **{call.keywords!r}); print(time.perf_counter() - start)"
    )
    command, root = [sys.executable, "-c", script], Path(__file__).parent.parent
    return statistics.median(float(subprocess.check_output(command, cwd=root)) for _ in range(_PROCESSES))


def _first_in_r(code: str, data: dict[str, Any], setup: str) -> float | None:
    """Likewise, but with emmeans already loaded. The script prints its time and ends before any call is repeated."""
    timed = f'{setup}; start <- Sys.time(); invisible({code}); cat(difftime(Sys.time(), start, units = "secs")); quit()'
    times = [r_seconds("", {"d": data}, setup=timed, packages=["emmeans"]) for _ in range(_PROCESSES)]
    return None if None in times else statistics.median(filter(None, times))


def run(quick: bool) -> Iterator[Result]:
    rows = 5_000 if quick else 100_000
    data, formula = _data(rows, 2), "y ~ x0 * g + h * a + x1"
    fit = bh.fit(formula, data)
    questions = {
        "means of 20 levels": (partial(fit.means, "g"), 'summary(emmeans(m, "g"))'),
        "their 190 differences, Tukey": (partial(fit.pairwise, "g"), 'summary(pairs(emmeans(m, "g")), infer = TRUE)'),
        "slopes by 20 levels": (partial(fit.slopes, "x0", by="g"), 'summary(emtrends(m, "g", "x0"))'),
    }
    for work, (ours, code) in questions.items():
        setup = f"m <- lm({formula}, d)"
        first = {"emmeans": _first_in_r(code, data, setup)}
        target = 3 if ours.func == fit.pairwise else None
        yield Result(f"{work}, {rows:,} rows, first call", _first_call(ours, formula, rows), first, target)
        seconds = r_seconds(code, {"d": data}, setup=setup, packages=["emmeans"])
        yield compare(f"{work}, {rows:,} rows, repeated", ours, {"emmeans": seconds})

    data = _data(rows, 10)
    names = [f"x{j}" for j in range(10)]
    squares = " + ".join(f"I({name}^2)" for name in names)
    for work, terms in (("10 predictors", names), ("10 predictors and a factor", [*names, "a"])):
        formula = f"y ~ {' + '.join(terms)}"
        seconds = r_seconds(f'add1(m, ~ .^2 + {squares}, test = "F")', {"d": data}, setup=f"m <- lm({formula}, d)")
        yield compare(f"extensions, {work}, {rows:,} rows", bh.fit(formula, data).extensions, {"add1": seconds})

    for count, how in ((12 if quick else 20, "exact"), (50, "sampled")):
        fit = bh.fit(f"y ~ {' + '.join(f'x{j}' for j in range(count))}", _data(2_000, count))
        yield compare(f"importance of {count} terms, {how}", fit.importance)
