"""`betahat importance`"""

from __future__ import annotations

import click

from betahat.api.fit import Fit
from betahat.cli.common import json_option, output_option, seed_option, show, with_fit


@click.command("importance")
@with_fit
@click.option("--hierarchy/--no-hierarchy", default=True, help="Whether a term must follow those it is built on.")
@seed_option
@output_option
@json_option
def command(fit: Fit, hierarchy: bool, seed: int, output: str | None, as_json: bool) -> None:
    """Share out R² among the terms.

    \b
    Examples:
      betahat importance "log(price) ~ log(area) + age + type + neighborhood" example:houses
    """
    table = fit.importance(hierarchy, seed)
    if output:
        table.save(output)
    show(table, as_json)
