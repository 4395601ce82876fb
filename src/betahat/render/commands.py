"""The shell command, or the Python call, that makes a result from a model's data, ready to be pasted."""

from __future__ import annotations

import os
import re
import shlex
from collections.abc import Mapping, Sequence
from dataclasses import asdict
from typing import Any

from betahat.design.weights import ARRAY_NAME
from betahat.estimation.exclusion import as_opened, exclusions
from betahat.estimation.model import Model
from betahat.estimation.refitting import fit_options
from betahat.formula.syntax import backticked
from betahat.sources.options import SEPARATORS, Files, Options
from betahat.spelling import in_shell, literal
from betahat.table import printable

_NEGATED = ("quotes", "labels", "hierarchy", "time")
"""The options that have a --no- form."""


def fit_command(model: Model, formula: str | None = None, command: str = "fit", **changes: Any) -> str:
    """What fits the model again, perhaps with another formula and other options, as `changed_options` takes them.

    While a command runs it is `betahat <command> ...`, and otherwise a call of `bh.fit`.
    """
    formula = model.estimate.design.formula.text if formula is None else formula
    files, options = files_of(model), changed_options(model, changes)
    if in_shell() and files and not needs_ar(model, formula):
        return shell_command(command, formula, files, options)
    return python_fit(model, formula, python_data(files), options)


def needs_ar(model: Model, formula: str) -> bool:
    """Whether the model is an autoregression's, and the formula reads a column that only `ar` makes."""
    makes_columns = getattr(as_opened(model.source), "makes_columns", None)
    return bool(makes_columns and makes_columns(formula))


def python_fit(model: Model, formula: str, data: str, options: Mapping[str, Any]) -> str:
    """`data` is source text already."""
    if not needs_ar(model, formula):
        return python_call("bh.fit", [literal(formula), data], options)
    plan = model.estimate.design.plan
    series = literal(f"{backticked(plan.inputs[0].name)} ~ trend")
    made = python_call("bh.ar", [series, data], {"order": 0, "time": plan.time or False})
    return made + python_call(".fit.update", [literal(formula)], {**options, "time": None})


def changed_options(model: Model, changes: Mapping[str, Any]) -> dict[str, Any]:
    """The keywords of `bh.fit` after some changes, in which `exclude` has the numbers of further rows."""
    options = fit_options(model)
    if changes.get("cluster") or changes.get("errors"):
        options.pop("cov", None)
    rows = sorted({*model.estimate.design.plan.excluded, *changes.get("exclude", ())})
    return options | dict(changes) | {"exclude": exclusions(model, rows) or None}


def has_given_weights(model: Model) -> bool:
    """Whether the weights were an array, which no command can spell."""
    return model.estimate.design.plan.weights == ARRAY_NAME


def files_of(model: Model) -> Files | None:
    """None for a frame, and for a loaded model."""
    return as_opened(model.source).origin


def shell_command(command: str, subject: str, files: Files, options: Mapping[str, Any]) -> str:
    """`subject` is the first argument, usually a formula. Options that are None are left out."""
    reading = {name: value for name, value in asdict(files.options).items() if value != getattr(Options, name)}
    if "separator" in reading:
        names = {sign: name for name, sign in SEPARATORS.items()}
        reading["separator"] = names.get(reading["separator"], reading["separator"])
    flags = [word for name, value in {**reading, **options}.items() for word in _flag(name, value)]
    paths = [f"./{path}" if path != "-" and path.startswith("-") else path for path in map(os.fspath, files.paths)]
    subject = f" {subject}" if subject.startswith("-") else subject  # or it would be taken for an option
    return " ".join(["betahat", *map(shell_word, [command, subject, *paths, *flags])])


def _flag(name: str, value: Any) -> list[str]:
    flag = "-o" if name == "output" else f"--{name.replace('_', '-')}"
    if value is None:
        return []
    if isinstance(value, bool):
        return [flag] if value else [f"--no-{name}"] * (name in _NEGATED)
    if name == "coordinates":
        return [flag, ",".join(value)]
    return [word for item in (value if isinstance(value, list | tuple) else [value]) for word in (flag, str(item))]


def shell_word(text: str) -> str:
    """Quoted for a POSIX shell; in double quotes where that is safe, since Windows takes those too.

    >>> print(shell_word("y ~ x"), shell_word("y ~ `HS Grad`"), shell_word("data.csv"))
    "y ~ x" 'y ~ `HS Grad`' data.csv
    """
    if printable(text) != text:
        escaped = (char if printable(char) == char else _octal(char) for char in re.sub(r"(['\\])", r"\\\1", text))
        return f"$'{''.join(escaped)}'"
    if shlex.quote(text) == text or re.search(r'["$`\\!]', text):
        return shlex.quote(text)
    return f'"{text}"'


def _octal(char: str) -> str:
    return "".join(f"\\{byte:03o}" for byte in char.encode("utf-8", "surrogatepass"))


def python_data(files: Files | None) -> str:
    """The argument that stands for the data."""
    if files is None:
        return "data"
    if len(files.paths) == 1 and files.options == Options():
        return literal(os.fspath(files.paths[0]))
    return f"bh.{files!r}"


def python_call(function: str, arguments: Sequence[str], keywords: Mapping[str, Any]) -> str:
    """`arguments` are source text already. Keywords that are None are left out."""
    texts = {name: literal(value) for name, value in keywords.items() if value is not None}
    named = (
        f"{name}={'weights' if (name, text) == ('weights', literal(ARRAY_NAME)) else text}"
        for name, text in texts.items()
    )
    return f"{function}({', '.join([*arguments, *named])})"
