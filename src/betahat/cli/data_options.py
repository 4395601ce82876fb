"""The DATA argument and the overrides of how it is read, shared by every command."""

from __future__ import annotations

import functools
from collections.abc import Callable
from dataclasses import fields
from typing import Any

import click

from betahat.sources.options import FORMATS, RAGGED, Files, Options

_PARAMETERS = (
    click.argument("data", nargs=-1),
    click.option("--sheet", metavar="NAME", help="A workbook's sheet, by name or by number from 1."),
    click.option("--separator", metavar="SIGN", help="One character, or tab, space, aligned or none."),
    click.option("--decimal", metavar="SIGN", help="The decimal mark: '.' or ','."),
    click.option("--header", type=int, metavar="LINE", help="The line that names the columns; 0 if none does."),
    click.option("--footer", type=int, metavar="ROWS", help="Rows to leave out at the end; 0 if all are data."),
    click.option("--missing", multiple=True, metavar="VALUE", help="One more spelling of missing. Repeatable."),
    click.option("--valid", multiple=True, metavar="NUMBER", help="A true value that looks like a code. Repeatable."),
    click.option("--dates", metavar="ORDER", help="day-first, month-first, year-first, or a format like %Y%m%d."),
    click.option("--text", multiple=True, metavar="COLUMN", help="Read this column as it is written. Repeatable."),
    click.option("--ragged", type=click.Choice(RAGGED), help="Fill short rows, or drop rows of the wrong length."),
    click.option("--no-quotes", "quotes", flag_value=False, default=True, help="Quotation marks are plain text."),
    click.option("--no-labels", "labels", flag_value=False, default=True, help="Use codes, not their value labels."),
    click.option("--encoding", metavar="NAME", help="The text's encoding, such as cp1251."),
    click.option("--format", type=click.Choice(FORMATS), metavar="KIND", help=f"One of {', '.join(FORMATS)}."),
)


def data_options(command: Callable[..., Any]) -> Callable[..., Any]:
    """Add `DATA...` and the reading overrides to a command, which receives them as the one keyword `data`.

    It is None if no DATA is given, as when a saved model takes its place.
    """

    @functools.wraps(command)
    def with_data(*arguments: Any, data: tuple[str, ...], **keywords: Any) -> Any:
        options = Options.checked(**{field.name: keywords.pop(field.name) for field in fields(Options)})
        return command(*arguments, data=Files(data, options) if data else None, **keywords)

    for parameter in reversed(_PARAMETERS):
        with_data = parameter(with_data)
    return with_data
