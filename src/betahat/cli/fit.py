"""`betahat fit`"""

from __future__ import annotations

import click

from betahat.api.fit import Fit
from betahat.cli.common import json_option, level_option, show, with_fit


@click.command("fit")
@with_fit
@level_option
@click.option("--save", metavar="MODEL.json", help="Save the model, for 'betahat predict' and the other commands.")
@click.option("-o", "--output", metavar="FILE", help="Write the coefficient table: csv, xlsx, json, md, tex or html.")
@click.option("--absorbed", metavar="FACTOR", help="Give the effects of this absorbed factor, in place of the summary.")
@json_option
def command(fit: Fit, level: float, save: str | None, output: str | None, absorbed: str | None, as_json: bool) -> None:
    """Fit a model and print its summary.

    \b
    Examples:
      betahat fit "log(price) ~ age * type + log(area)" example:houses
      betahat fit "price ~ area + age" example:houses --cov HC3 --save model.json
      betahat fit "sunspots ~ lag(sunspots, 1) + lag(sunspots, 2)" example:sunspots --time year --json
    """
    table = fit.coefficients(level) if absorbed is None else fit.absorbed(absorbed)
    if save:
        fit.save(save)
    if output:
        table.save(output)
    if absorbed is None:
        show(fit.page(level), as_json, fit.to_dict(level) if as_json else None)
    else:
        show(table, as_json)
