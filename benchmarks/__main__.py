"""Run groups of benchmarks, and print their results as Markdown."""

from __future__ import annotations

import argparse
import importlib
import os
import pkgutil
import platform
import re
import shutil
import subprocess
from importlib import metadata
from pathlib import Path

from threadpoolctl import threadpool_info

from benchmarks.harness import Result
from betahat.table import number

_LIBRARIES = ("betahat", "numpy", "scipy", "polars", "numba", "pandas", "statsmodels", "polars-ds")
_COLUMNS = ("work", "betahat", "peers", "fastest peer / betahat", "target", "met", "memory, remarks")


def main() -> None:
    modules = (module.name for module in pkgutil.iter_modules([str(Path(__file__).parent)]))
    groups = [name for name in modules if name != "harness" and not name.startswith("_")]
    parser = argparse.ArgumentParser(prog="python -m benchmarks", description=__doc__)
    parser.add_argument("groups", nargs="*", metavar="GROUP", help=f"any of: {', '.join(groups)} (default: all)")
    parser.add_argument("--quick", action="store_true", help="small inputs, to check that the benchmarks run")
    options = parser.parse_args()
    if unknown := [name for name in options.groups if name not in groups]:
        parser.error(f"there is no group {unknown[0]!r}; choose from {', '.join(groups)}")

    print(f"{_hardware()}\n\n{_versions()}")
    if options.quick:
        print("\nA quick run: the targets are set for the full sizes.")
    for name in options.groups or groups:
        group = importlib.import_module(f"benchmarks.{name}")
        if hasattr(group, "run"):  # other modules hold what groups share
            print(f"\n### {name}\n\n{_line(*_COLUMNS)}\n|---|--:|---|--:|---|---|---|", flush=True)
            for result in group.run(options.quick):
                print(_row(result), flush=True)


def _hardware() -> str:
    import psutil

    described = Path("/proc/cpuinfo")
    model = re.search(r"model name\s*: (.*)", described.read_text()) if described.exists() else None
    cores = len(os.sched_getaffinity(0)) if hasattr(os, "sched_getaffinity") else os.cpu_count()
    memory = psutil.virtual_memory().total / 2**30
    return f"{model[1] if model else platform.machine()}, {cores} cores, {memory:.0f} GiB, {platform.system()}."


def _versions() -> str:
    versions = [f"Python {platform.python_version()}"]
    versions += [f"{name} {found.version}" for name in _LIBRARIES for found in [*metadata.distributions(name=name)][:1]]
    if rscript := shutil.which(os.environ.get("BETAHAT_RSCRIPT", "Rscript")):
        versions.append("R " + subprocess.check_output([rscript, "-e", "cat(format(getRversion()))"], text=True))
    kernels = {f"{own['internal_api']} on its {own.get('architecture')} kernels" for own in threadpool_info()}
    return ", ".join([*versions, *sorted(kernels)]) + "."


def _row(result: Result) -> str:
    targets = [
        result.target and f"{number(result.target, 2)}x",
        result.most_seconds and f"within {_time(result.most_seconds)}",
        result.most_memory and f"within {_size(result.most_memory)}",
    ]
    target = ", ".join(text for text in targets if text)
    return _line(
        result.work,
        _time(result.seconds),
        "; ".join(f"{name} {_time(seconds)}" for name, seconds in result.peers.items()),
        "" if result.ratio is None else f"{number(result.ratio, 3)}x",
        target,
        {True: "yes", False: "**no**", None: "not known" if target else ""}[result.met],
        "; ".join(filter(None, ["" if result.memory is None else _size(result.memory), result.remark])),
    )


def _line(*cells: str) -> str:
    return "| " + " | ".join(cell.replace("|", r"\|") for cell in cells) + " |"


def _time(seconds: float | None) -> str:
    if seconds is None:
        return "not timed"
    return f"{number(seconds, 3)} s" if seconds >= 1 else f"{number(seconds * 1e3, 3)} ms"


def _size(size: int) -> str:
    return f"{number(size / 1e6, 2)} MB"


if __name__ == "__main__":
    main()
