"""`betahat compare`"""

from __future__ import annotations

import os
from itertools import pairwise

import click

from betahat.api.comparing import compare, side_by_side
from betahat.api.fit import Fit
from betahat.cli.common import json_option, load_fit, show, with_fit
from betahat.estimation.covariance import with_covariance
from betahat.estimation.refitting import refit
from betahat.note import worded
from betahat.render.summary import rows_used
from betahat.table import Facts, Page, plain


@click.command("compare")
@click.argument("smaller")
@with_fit
@click.option("--and", "further", multiple=True, metavar="FORMULA", help="One more model, to come last. Repeatable.")
@click.option("--no-test", is_flag=True, help="Only set the models side by side; they need not be nested.")
@click.option("--stars", is_flag=True, help="Mark p-values under 0.05, 0.01 and 0.001.")
@click.option("-o", "--output", metavar="FILE", help="Write the side-by-side table: tex, docx, md, html, xlsx or csv.")
@json_option
def command(
    fit: Fit, smaller: str, further: tuple[str, ...], no_test: bool, stars: bool, output: str | None, as_json: bool
) -> None:
    """Set models side by side, and test each against the next.

    All formulas are fitted on the rows that are complete for every one of them. Saved models may stand in for them.

    \b
    Examples:
      betahat compare "log(price) ~ age + type" "log(price) ~ age * type" example:houses
      betahat compare "price ~ age" "price ~ poly(age, 2)" example:houses --and "price ~ poly(age, 4)"
      betahat compare "price ~ bedrooms" "price ~ area" example:houses --no-test -o models.tex
    """
    first, *rest = _on_common_rows(fit, [smaller, *further])
    models = [rest[0], first, *rest[1:]]
    tests = [] if no_test else [compare(*pair) for pair in pairwise(models)]
    table = side_by_side(models, stars=stars)
    if output:
        table.save(output)
    rows = [Facts({"Rows": rows_used(first._model.estimate)})] if first.dropped else []
    whole = [compare(*models)] if len(tests) > 1 else tests
    page = Page("", [table, *rows, *(test.page() for test in whole), *worded(fit._model.reading)])
    show(page, as_json, (plain(whole[0]) if whole else {}) | {"tests": tests, "side_by_side": table})


def _on_common_rows(fit: Fit, others: list[str]) -> list[Fit]:
    """`fit`, and then each of the others: loaded if it is a path, and otherwise fitted as `fit` was."""
    latest = fit._model
    models = {0: latest}
    for place, text in enumerate(others, 1):
        if not os.path.isfile(text):
            models[place] = latest = refit(latest, text)
    cov = click.get_current_context().params["cov"]
    for place, model in models.items():
        if model.estimate.n != latest.estimate.n:
            model = refit(latest, model.estimate.design.formula.text)
        models[place] = model if model is fit._model else with_covariance(model, cov)
    return [Fit(models[place]) if place in models else load_fit(text) for place, text in enumerate(["", *others])]
