"""`betahat anova`"""

from __future__ import annotations

import click

from betahat.api.fit import Fit
from betahat.cli.common import json_option, output_option, show, with_fit
from betahat.note import worded
from betahat.render.summary import rows_used
from betahat.table import Facts, Page, Table


@click.command("anova")
@with_fit
@click.option("--type", "kind", default="2", show_default=True, metavar="1|2|3", help="What each term is adjusted for.")
@click.option("--overall", is_flag=True, help="Only the regression, error and total sums of squares.")
@click.option("--lack-of-fit", is_flag=True, help="Only the test of the model against the pure error of replicates.")
@output_option
@json_option
def command(fit: Fit, kind: str, overall: bool, lack_of_fit: bool, output: str | None, as_json: bool) -> None:
    """Split the variation among the terms, and test each.

    Type 1 takes the terms in order; type 2 takes each after all that do not contain it; type 3 takes each after all
    others, on sum-to-zero coding.

    \b
    Examples:
      betahat anova "body_mass_g ~ species * sex" example:penguins
      betahat anova "log(price) ~ type * central_air + log(area)" example:houses --type 3 -o anova.tex
      betahat anova "price ~ area + age" example:houses --overall --json
      betahat anova "log(price) ~ condition" example:houses --lack-of-fit
    """
    if overall + lack_of_fit + (kind != "2") > 1:
        raise click.UsageError("Give only one of --type, --overall and --lack-of-fit.")
    result = fit.lack_of_fit() if lack_of_fit else fit.sums_of_squares() if overall else fit.anova(kind)
    table = result if isinstance(result, Table) else result.table
    if output and table is not None:
        table.save(output)
    facts = Facts({"Rows": rows_used(fit._model.estimate)})
    show(Page("", [result.page(), facts, *worded((*fit._model.remarks, *fit._model.reading))]), as_json, result)
