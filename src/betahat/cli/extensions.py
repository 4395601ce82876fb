"""`betahat extensions`"""

from __future__ import annotations

import click

from betahat.api.fit import Fit
from betahat.cli.common import json_option, output_option, show, with_fit


@click.command("extensions")
@with_fit
@click.option("--unused", is_flag=True, help="Also try each column that the model does not use.")
@click.option(
    "--group", "groups", metavar="TERMS", multiple=True, help="Also try these terms together. Repeat for more."
)
@click.option("--interactions/--no-interactions", default=True, help="Whether to try the two-way interactions.")
@click.option("--squares/--no-squares", default=True, help="Whether to try the squares.")
@output_option
@json_option
def command(fit: Fit, output: str | None, as_json: bool, groups: tuple[str, ...], **switches: bool) -> None:
    """Rank the interactions and squares that could be added.

    \b
    Examples:
      betahat extensions "log(price) ~ log(area) + age + type" example:houses
      betahat extensions "log(price) ~ log(area)" example:houses --unused --group "latitude * longitude"
    """
    table = fit.extensions(groups=groups, **switches)
    if output:
        table.save(output)
    show(table, as_json)
