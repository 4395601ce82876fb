"""A report's last section: how the data was read, which rows were dropped, and how to make the report again."""

from __future__ import annotations

import os
import re
from collections.abc import Iterator, Mapping, Sequence
from pathlib import Path
from typing import Any

from betahat.design.evaluate import date_label
from betahat.design.plan import holds
from betahat.effects.sentences import lone_column
from betahat.errors import listing
from betahat.estimation.model import Model
from betahat.render.report.document import Listing, Part, Section
from betahat.render.summary import rows_used
from betahat.render.words.report_commands import files_of, fit_options, python_call, python_data, shell_command
from betahat.sources.options import Files
from betahat.spelling import literal
from betahat.table import Facts, Table, number

_OUTPUT = "report.html"
_MOST_COLUMNS = 40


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
    title, files = "To make this report again", files_of(model)
    paths = _shown_paths(files.paths) if files else []
    files = files and Files(tuple(paths), files.options)
    if files and (command != "select" or set(own) <= {"seed"}):  # that command has no other options for its report
        output = {"output" if command == "report" else "report": _OUTPUT}
        yield Listing(shell_command(command, subject, files, {**options, **own, **output}), title, command=True)
        if "-" in paths:
            yield "The data goes to the command's standard input."
        elif not paths[0].startswith("example:"):
            yield "Run it in the folder from which that path leads to the data."
    else:
        call = python_call(
            f"bh.{'fit' if command == 'report' else command}", [literal(subject), python_data(files)], options
        )
        yield Listing(f"import betahat as bh\n\n{call}{python_call('.report', [literal(_OUTPUT)], own)}", title)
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
