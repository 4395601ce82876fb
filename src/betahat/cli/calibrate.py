"""`betahat calibrate`"""

from __future__ import annotations

import click

from betahat.api.fit import Fit
from betahat.cli.common import json_option, level_option, output_option, parse_case, show, with_fit


@click.command("calibrate")
@with_fit
@click.option("-y", "--y", "--reading", "y", type=float, multiple=True, required=True, help="A reading. Repeatable.")
@click.option(
    "--replicates", metavar="COUNT", default=1.0, help="How many measurements each is the mean of; inf if exact."
)
@click.option("--at", metavar="NAME=VALUE,...", multiple=True, help="The other predictors, or the weight.")
@level_option
@output_option
@json_option
def command(
    fit: Fit,
    y: tuple[float, ...],
    replicates: float,
    at: tuple[str, ...],
    level: float,
    output: str | None,
    as_json: bool,
) -> None:
    """Find the x that gives an observed y.

    The interval inverts the prediction band of the fitted standards.

    \b
    Examples:
      betahat calibrate "body_mass_g ~ flipper_length_mm" example:penguins --y 4000 --y 5000
      betahat calibrate "body_mass_g ~ flipper_length_mm + sex" example:penguins --y 4000 --at sex=male
    """
    values: dict[str, list[str]] = {}
    for name, value in (pair for text in at for pair in parse_case(text).items()):
        values.setdefault(name, []).append(value)
    table = fit.calibrate(y, replicates, values, level)
    if output:
        table.save(output)
    show(table, as_json)
