"""The command, or the Python program, that makes a report."""

from __future__ import annotations

import os
import re
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import Any

from betahat.estimation.model import Absent, Model
from betahat.estimation.refitting import fit_options
from betahat.render.commands import (
    files_of,
    has_given_weights,
    needs_ar,
    python_call,
    python_data,
    python_fit,
    shell_command,
)
from betahat.sources.base import Source
from betahat.sources.options import Files, Options
from betahat.spelling import literal


@dataclass(frozen=True)
class Invocation:
    """Options that are None are left out."""

    model: Model
    command: str
    """report, select or ar."""
    subject: str
    """The first argument: a formula, or a series."""
    options: Mapping[str, Any]
    """The keywords of `bh.fit`, `bh.select` or `bh.ar`."""
    report_options: Mapping[str, Any] = field(default_factory=dict)
    future: Any = None
    """An autoregression's other predictors, at the steps to come."""

    @classmethod
    def of_fit(cls, model: Model, report_options: Mapping[str, Any]) -> Invocation:
        return cls(model, "report", model.estimate.design.formula.text, fit_options(model), report_options)

    def _files(self) -> list[Files | None]:
        """Those of the data and of the future, with the paths that a page may show."""
        saved = self.model.source.saved_at if isinstance(self.model.source, Absent) else None
        future = self.future.origin if isinstance(self.future, Source) else self.future
        future = Files((future,)) if isinstance(future, str | os.PathLike) else future
        found = [Files((saved,)) if saved else files_of(self.model), future if isinstance(future, Files) else None]
        paths = iter(_shown_paths([os.fspath(path) for files in found if files for path in files.paths]))
        return [files and replace(files, paths=tuple(next(paths) for _ in files.paths)) for files in found]

    @property
    def _needs_weights(self) -> bool:
        return self.model.has_rows and has_given_weights(self.model)

    @property
    def in_shell(self) -> bool:
        """Whether a command can do it. What is only in memory needs Python."""
        data, future = self._files()
        one_plain_file = future and len(future.paths) == 1 and future.options == Options()
        if self.command == "report" and needs_ar(self.model, self.subject):
            return False
        return bool(data and not self._needs_weights and (self.future is None or one_plain_file))

    def text(self, output: str) -> str:
        (data, future), saved = self._files(), not self.model.has_rows
        if data and self.in_shell:
            last = {"future": future and future.paths[0], "output" if self.command == "report" else "report": output}
            if saved:
                return shell_command(self.command, data.paths[0], Files(()), {**self.report_options, **last})
            return shell_command(self.command, self.subject, data, {**self.options, **self.report_options, **last})
        if saved:
            made = f"bh.load({python_data(data)})" if data else "model"
        elif self.command == "report":
            made = python_fit(self.model, self.subject, python_data(data), self.options)
        else:
            made = python_call(f"bh.{self.command}", [literal(self.subject), python_data(data)], self.options)
        ahead = [f"future={python_data(future) if future else 'future'}"] if self.future is not None else []
        return made + python_call(".report", [literal(output), *ahead], self.report_options)

    def mended(self, subject: str, options: Mapping[str, Any]) -> str:
        """What makes the report of another model on the same data."""
        return replace(self, subject=subject, options=options).text("mended.html")

    def explanations(self) -> Iterator[str]:
        data, future = self._files()
        paths = [path for files in (data, future) if files for path in files.paths]
        if not data:
            yield f"Here {'data is the fitted table' if self.model.has_rows else 'model is the loaded model'}."
        if self._needs_weights:
            yield "The weights were given as an array, which cannot be printed: here weights is that array."
        if self.future is not None and not future:
            yield "Here future is the table of the other predictors' values at the steps to come."
        if "-" in paths:
            yield "The - stands for standard input."
        if any(map(_is_file, paths)):
            yield "Run it in the folder from which that path leads to the data."


def _is_file(path: str) -> bool:
    return path != "-" and not path.startswith("example:")


def _shown_paths(paths: Sequence[str]) -> list[str]:
    """Paths from the working folder or else, so as not to give away where they are kept, from their own."""
    whole = {path: Path(os.path.abspath(os.path.expanduser(path))) for path in paths if _is_file(path)}
    here = Path.cwd()
    if whole and (here == here.parent or not all(path.is_relative_to(here) for path in whole.values())):
        here = Path(os.path.commonpath([path.parent for path in whole.values()]))
        while re.search(r"[*?[]", str(here)) and not here.is_dir():
            here = here.parent
    shown = {given: path.relative_to(here).as_posix() for given, path in whole.items()}
    shown = {given: f"./{path}" if path.startswith(("-", "~")) else path for given, path in shown.items()}
    return [shown.get(path, path) for path in paths]
