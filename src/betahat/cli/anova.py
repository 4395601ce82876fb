"""`betahat anova`"""

from __future__ import annotations

import click

from betahat.api.fit import Fit
from betahat.cli.common import json_option, output_option, show, with_fit
from betahat.note import worded
from betahat.render.summary import rows_used
from betahat.table import Facts, Page


@click.command("anova")
@with_fit
@click.option("--type", "kind", default="2", show_default=True, metavar="1|2|3", help="What each term is adjusted for.")
@click.option("--overall", is_flag=True, help="Only the regression, error and total sums of squares.")
@output_option
@json_option
def command(fit: Fit, kind: str, overall: bool, output: str | None, as_json: bool) -> None:
    """Split the variation among the terms, and test each.

    Type 1 takes the terms in order; type 2 takes each after all that do not contain it; type 3 takes each after all
    others, on sum-to-zero coding.

    \b
    Examples:
      betahat anova "body_mass_g ~ species * sex" example:penguins
      betahat anova "log(price) ~ type * central_air + log(area)" example:houses --type 3 -o anova.tex
      betahat anova "price ~ area + age" example:houses --overall --json
    """
    table = fit.sums_of_squares() if overall else fit.anova(kind)
    if output:
        table.save(output)
    facts = Facts({"Rows": rows_used(fit._model.estimate)})
    show(Page("", [table, facts, *worded((*fit._model.remarks, *fit._model.reading))]), as_json, table)
