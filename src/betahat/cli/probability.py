"""`betahat probability`"""

from __future__ import annotations

import click

from betahat.api.fit import Fit
from betahat.cli.common import json_option, parse_case, show, with_fit


@click.command("probability")
@with_fit
@click.option("--event", required=True, metavar="TEXT", help="Such as 'price > 20000' or '10 < price < 20'.")
@click.option("--case", "cases", multiple=True, metavar="VALUES", help="A case, as 'age=20, area=1500'. Repeatable.")
@click.option("--new", metavar="FILE", help="The new cases, one to a row.")
@click.option("-o", "--output", metavar="FILE", help="Write to a file instead of printing.")
@json_option
def command(fit: Fit, event: str, cases: tuple[str, ...], new: str | None, output: str | None, as_json: bool) -> None:
    """Give the probability of an event for new cases.

    \b
    Examples:
      betahat probability "log(price) ~ age + log(area)" example:houses --event "price > 2e5" --case "age=20, area=1500"
      betahat fit "price ~ age + area" example:houses --save model.json
      betahat probability model.json --event "1e5 < price < 2e5" --new example:houses -o chances.csv
    """
    if (new is None) == (not cases):
        raise click.UsageError("Give the new cases either with --case or with --new.")
    table = fit.probability(event, new or [parse_case(case) for case in cases])
    if output:
        table.save(output)
    if as_json or not output:
        show(table, as_json)
