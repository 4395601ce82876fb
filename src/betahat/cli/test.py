"""`betahat test`"""

from __future__ import annotations

import click

from betahat.api.fit import Fit
from betahat.cli.common import json_option, level_option, show, with_fit


@click.command("test")
@with_fit
@click.option(
    "-H",
    "--hypothesis",
    "hypotheses",
    multiple=True,
    required=True,
    metavar="TEXT",
    help="Terms to drop, or a linear equation in the coefficients. Repeat it to test several at once.",
)
@level_option
@json_option
def command(fit: Fit, hypotheses: tuple[str, ...], level: float, as_json: bool) -> None:
    """Test some terms, or equations in the coefficients, by F.

    \b
    Examples:
      betahat test "log(price) ~ age * type" example:houses -H age:type
      betahat test "price ~ area + basement + age" example:houses -H "area = basement" -H "age = -1000"
      betahat test "price ~ area + bedrooms + bathrooms" example:houses -H "bedrooms + bathrooms" --cov HC3
    """
    show(fit.test(*hypotheses, level=level), as_json)
