"""`betahat derive`"""

from __future__ import annotations

import click

from betahat.api.fit import Fit
from betahat.cli.common import json_option, level_option, output_option, show, with_fit


@click.command("derive")
@with_fit
@click.option(
    "-e",
    "--expression",
    "expressions",
    multiple=True,
    required=True,
    metavar="TEXT",
    help="Arithmetic on the coefficients, named as they are printed. Repeatable.",
)
@level_option
@output_option
@json_option
def command(fit: Fit, expressions: tuple[str, ...], level: float, output: str | None, as_json: bool) -> None:
    """Estimate functions of the coefficients, by the delta method.

    \b
    Examples:
      betahat derive "log(price) ~ age + log(area)" example:houses -e "100 * (exp(10 * age) - 1)" --cov HC3
      betahat derive "price ~ area + basement + age" example:houses -e "basement / area" -e "age / area"
    """
    table = fit.derive(*expressions, level=level)
    if output:
        table.save(output)
    show(table, as_json)
