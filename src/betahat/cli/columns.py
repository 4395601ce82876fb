"""`betahat columns`"""

from __future__ import annotations

from typing import Any

import click

from betahat.api.reading import columns
from betahat.cli.common import json_option, show
from betahat.cli.data_options import data_options


@click.command("columns")
@data_options
@json_option
def command(data: Any, as_json: bool) -> None:
    """Show how a file is read, column by column.

    Each column has its type, its count of missing values, and its range or levels.

    \b
    Examples:
      betahat columns example:penguins
      betahat columns sales.xlsx --sheet 2024
      betahat columns survey.csv --missing -999 --dates day-first
    """
    if data is None:
        raise click.UsageError("Give the DATA to look at, such as a file.")
    show(columns(data), as_json)
