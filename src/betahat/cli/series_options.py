"""The options that `betahat acf` and `betahat ar` share."""

from __future__ import annotations

import functools
from typing import Any

import click

from betahat.cli.common import Command


def time_options(command: Command) -> Command:
    """Add --time and --no-time; the command receives them as the one keyword `time`."""

    @click.option("--time", metavar="COLUMN", help="The column of times. By default, the only date column.")
    @click.option("--no-time", is_flag=True, help="Let the order of the rows be time, even if there are dates.")
    @functools.wraps(command)
    def timed(*arguments: Any, time: str | None, no_time: bool, **keywords: Any) -> Any:
        if no_time and time is not None:
            raise click.UsageError("Give --time or --no-time, but not both.")
        return command(*arguments, time=False if no_time else time, **keywords)

    return timed


plot_option = click.option(
    "--plot", "plots", nargs=2, multiple=True, metavar="KIND FILE", help="Draw a picture: png, svg or pdf. Repeatable."
)
