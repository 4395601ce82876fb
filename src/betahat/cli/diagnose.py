"""`betahat diagnose`"""

from __future__ import annotations

import click

from betahat.api.fit import Fit
from betahat.cli.common import coordinates_option, json_option, output_option, seed_option, show, with_fit
from betahat.spelling import for_shell


@click.command("diagnose")
@with_fit
@coordinates_option
@click.option("--tests", is_flag=True, help="Print the test statistics too.")
@seed_option
@output_option
@json_option
def command(fit: Fit, coordinates: list[str] | None, tests: bool, seed: int, output: str | None, as_json: bool) -> None:
    """Check a model, and print the command that mends each fault.

    \b
    Examples:
      betahat diagnose "price ~ area + age" example:houses
      betahat diagnose "log(price) ~ log(area) + age" example:houses --coordinates longitude,latitude --tests
    """
    with for_shell(not as_json):  # JSON is the same data as the library gives
        found = fit.diagnose(coordinates, seed)
        if output:
            found.save(output)
        show(found.page(), as_json, found.to_dict() if as_json else None)
    if tests and not as_json:
        click.echo()
        show(found.tests)
