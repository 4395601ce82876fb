"""A report's last section: how the data was read, which rows were dropped, and how to make the report again."""

from __future__ import annotations

import os
import re
import shlex
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import asdict
from pathlib import Path
from typing import Any

from betahat.design.evaluate import date_label
from betahat.design.plan import holds
from betahat.design.timeline import Lagged
from betahat.effects.sentences import lone_column
from betahat.errors import listing
from betahat.estimation.model import Model
from betahat.render.report.document import Listing, Part, Section
from betahat.render.summary import rows_used
from betahat.sources.options import SEPARATORS, Files, Options
from betahat.table import Facts, Table, number, printable

_OUTPUT = "report.html"
_MOST_COLUMNS = 40
_NEGATED = ("quotes", "labels", "hierarchy", "time")


def provenance(
    model: Model,
    command: str = "report",
    subject: str | None = None,
    options: Mapping[str, Any] | None = None,
    report_options: Mapping[str, Any] | None = None,
) -> Section:
    """`subject` is the command's first argument, by default the formula. Options that are None are left out.

    `options` are those of `bh.fit`, or of the function that `command` names; `report_options` are those of `report`.
    """
    subject = model.estimate.design.formula.text if subject is None else subject
    options = fit_options(model) if options is None else options
    given, own = (
        {name: value for name, value in (each or {}).items() if value is not None} for each in (options, report_options)
    )
    blocks: list[Part] = [
        Facts({"Source": model.source.label, "Rows": rows_used(model.estimate)}),
        *model.reading,
        _columns(model),
        *_reproduction(model, command, subject, given, own),
    ]
    return Section("The data", blocks)


def fit_options(model: Model) -> dict[str, Any]:
    plan, robust = model.estimate.design.plan, model.estimate.robust
    cov = robust and re.search(r"HC\d|HAC(\(\d+\))?", robust.name)
    return {"weights": plan.weights, "time": plan.time, "cov": cov[0] if cov else None, "cluster": plan.cluster}


def _columns(model: Model) -> Table:
    estimate = model.estimate
    plan = estimate.design.plan
    levels = {name: own for variable, own in estimate.design.factors.items() if (name := lone_column(variable))}

    def values(name: str) -> str:
        if name in levels:
            return f"{len(levels[name]):,} levels: {listing(levels[name], 6)}"
        if name not in estimate.spreads:
            return ""
        low, high, mean, _ = estimate.spreads[name]
        if plan.kinds[name] == "date":
            return f"{date_label(low)} to {date_label(high)}"
        return f"{number(low, 6)} to {number(high, 6)}, mean {number(mean)}"

    names = list(plan.kinds)[:_MOST_COLUMNS]
    columns = {
        "Column": names,
        "Read as": ["a factor" if name in levels else holds(plan.kinds[name]) for name in names],
        "In the rows used": list(map(values, names)),
    }
    more = len(plan.kinds) - len(names)
    return Table(columns, notes=[f"And {more:,} more columns."] if more else [])


def _reproduction(
    model: Model, command: str, subject: str, options: Mapping[str, Any], own: Mapping[str, Any]
) -> Iterator[Part]:
    source = model.source.source if isinstance(model.source, Lagged) else model.source
    title, files = "To make this report again", source.origin
    paths = _shown_paths(files.paths) if files else []
    if files and (command != "select" or set(own) <= {"seed"}):  # that command has no other options for its report
        reading = {name: value for name, value in asdict(files.options).items() if value != getattr(Options, name)}
        if "separator" in reading:
            spelt = {sign: name for name, sign in SEPARATORS.items()}
            reading["separator"] = spelt.get(reading["separator"], reading["separator"])
        flags = [word for name, value in {**reading, **options, **own}.items() for word in _flag(name, value)]
        words = [command, subject, *paths, *flags, "-o" if command == "report" else "--report", _OUTPUT]
        yield Listing(" ".join(["betahat", *map(shell_word, words)]), title, command=True)
        if "-" in paths:
            yield "The data goes to the command's standard input."
        elif not paths[0].startswith("example:"):
            yield "Run it in the folder from which that path leads to the data."
    else:
        data = f"bh.{Files(tuple(paths), files.options)!r}" if files else "data"
        call = _call(f"bh.{'fit' if command == 'report' else command}", [repr(subject), data], options)
        yield Listing(f"import betahat as bh\n\n{call}{_call('.report', [repr(_OUTPUT)], own)}", title)
        yield "" if files else "Here data is the table that the model was fitted to."
    plan = model.estimate.design.plan
    if command == "report" and (others := [name.key for name in plan.also if name not in plan.formula.inputs]):
        yield f"This model was held to the rows that also have {listing(others)}. Leave any other rows out first."


def _shown_paths(paths: Sequence[Any]) -> list[str]:
    """Paths from the working folder or else, so as not to give away where they are kept, from their own."""
    texts = [os.fspath(path) for path in paths]
    if texts == ["-"] or texts[0].startswith("example:"):
        return texts
    whole = [Path(os.path.abspath(os.path.expanduser(text))) for text in texts]
    here = Path.cwd()
    if here == here.parent or not all(path.is_relative_to(here) for path in whole):
        here = Path(os.path.commonpath([path.parent for path in whole]))
        while re.search(r"[*?[]", str(here)) and not here.is_dir():
            here = here.parent
    shown = [path.relative_to(here).as_posix() for path in whole]
    return [f"./{text}" if text.startswith(("-", "~")) else text for text in shown]


def _flag(name: str, value: Any) -> list[str]:
    flag = f"--{name.replace('_', '-')}"
    if isinstance(value, bool):
        return [flag] if value else [f"--no-{name}"] * (name in _NEGATED)
    if name == "coordinates":
        return [flag, ",".join(value)]
    return [word for one in (value if isinstance(value, list | tuple) else [value]) for word in (flag, str(one))]


def shell_word(text: str) -> str:
    """Quoted for a POSIX shell; in double quotes where that is safe, since Windows takes those too."""
    if printable(text) != text:
        escaped = (char if printable(char) == char else _octal(char) for char in re.sub(r"(['\\])", r"\\\1", text))
        return f"$'{''.join(escaped)}'"
    if shlex.quote(text) == text or re.search(r'["$`\\!]', text):
        return shlex.quote(text)
    return f'"{text}"'


def _octal(char: str) -> str:
    return "".join(f"\\{byte:03o}" for byte in char.encode("utf-8", "surrogatepass"))


def _call(function: str, arguments: Sequence[str], keywords: Mapping[str, Any]) -> str:
    return f"{function}({', '.join([*arguments, *(f'{name}={value!r}' for name, value in keywords.items())])})"
