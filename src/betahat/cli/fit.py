"""`betahat fit`"""

from __future__ import annotations

from functools import partial
from typing import Any

import click

from betahat.api.fit import Fit
from betahat.cli.common import json_option, level_option, load_least_squares, show, with_fit
from betahat.cli.many import FITTING_OPTIONS, fit_one_or_many, many_options, show_many


@click.command("fit")
@partial(with_fit, fitting=fit_one_or_many, further=FITTING_OPTIONS, loading=load_least_squares)
@many_options
@level_option
@click.option("--save", metavar="MODEL.json", help="Save the model, for 'betahat predict' and the other commands.")
@click.option(
    "-o", "--output", metavar="FILE", help="Write the coefficient table: csv, xlsx, json, md, tex, html or docx."
)
@click.option("--absorbed", metavar="FACTOR", help="Give the effects of this absorbed factor, in place of the summary.")
@json_option
def command(
    fit: Any, level: float, save: str | None, output: str | None, absorbed: str | None, as_json: bool, **for_many: Any
) -> None:
    """Fit a model and print its summary.

    \b
    Examples:
      betahat fit "log(price) ~ age * type + log(area)" example:houses
      betahat fit "price ~ area + age" example:houses --cov HC3 --save model.json
      betahat fit "log(price) ~ log(area) | neighborhood" example:houses --cluster neighborhood
      betahat fit "sunspots ~ lag(sunspots, 1) + lag(sunspots, 2)" example:sunspots --time year --json
      betahat fit "sunspots ~ year" example:sunspots --time year --errors "AR(2)"
      betahat fit "body_mass_g ~ flipper_length_mm" example:penguins --by species
      betahat fit "sunspots ~ lag(sunspots, 1)" example:sunspots --window 50 --time year
    """
    if not isinstance(fit, Fit):
        if absorbed is not None:
            raise click.UsageError("--absorbed is for a single fit.")
        show_many(fit, level, save, output, as_json, **for_many)
        return
    if any(for_many.values()):
        raise click.UsageError("--adjust and --statistics are for many fits: --by, --window or cbind().")
    table = fit.coefficients(level) if absorbed is None else fit.absorbed(absorbed)
    if save:
        fit.save(save)
    if output:
        table.save(output)
    if absorbed is None:
        show(fit.page(level), as_json, fit.to_dict(level) if as_json else None)
    else:
        show(table, as_json)
