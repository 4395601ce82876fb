"""`betahat diagnose`"""

from __future__ import annotations

import re

import click

from betahat.api.fit import Fit
from betahat.cli.common import json_option, seed_option, show, with_fit


@click.command("diagnose")
@with_fit
@click.option(
    "--coordinates", metavar="X,Y", help="Two columns that place rows on a map.  [default: longitude, latitude]"
)
@click.option("--tests", is_flag=True, help="Print the test statistics too.")
@seed_option
@click.option("-o", "--output", metavar="FILE", help="Write the table of checks: csv, xlsx, json, md, tex or html.")
@json_option
def command(fit: Fit, coordinates: str | None, tests: bool, seed: int, output: str | None, as_json: bool) -> None:
    """Check a model against its rows, and name the remedy for each fault.

    \b
    Examples:
      betahat diagnose "price ~ area + age" example:houses
      betahat diagnose "log(price) ~ log(area) + age" example:houses --coordinates longitude,latitude --tests
    """
    found = fit.diagnose(None if coordinates is None else coordinates.split(","), seed)
    if output:
        found.save(output)
    show(found.page(_as_options), as_json, found.to_dict())
    if tests and not as_json:
        click.echo()
        show(found.tests)


def _as_options(advice: str) -> str:
    advice = re.sub(r'\bcov="(HAC\(\d+\))"', r'--cov "\1"', advice)
    return re.sub(r"\bcluster=$", "--cluster", re.sub(r'\bcov="(\w+)"', r"--cov \1", advice))
