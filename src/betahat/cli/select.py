"""`betahat select`"""

from __future__ import annotations

from typing import Any

import click

from betahat.api.selection import select, submodels
from betahat.cli.common import (
    cluster_option,
    coordinates_option,
    cov_option,
    errors_option,
    exclude_option,
    json_option,
    label_option,
    level_option,
    scheduler_option,
    seed_option,
    show,
    time_option,
    unit_option,
    weighting_option,
    weights_option,
    whole_formula,
)
from betahat.cli.cross_validate import fold_options
from betahat.cli.data_options import data_options
from betahat.inference.distributions import checked_level
from betahat.spelling import for_shell
from betahat.table import Page, printable

_ONLY_FOR_A_SEARCH = (
    "method", "top", "each_size", "time_limit", "trace", "noise_check", "cov", "cluster", "save", "report", "title",
    "coordinates", "level", "errors", "cross_validate", "folds", "split",
)  # fmt: skip
_EXIT_INTERRUPTED = 130
_DEFAULT = click.core.ParameterSource.DEFAULT


@click.command("select")
@click.argument("formula")
@data_options
@click.option("--method", default="best", show_default=True, help="best, forward, backward or stepwise.")
@click.option("--criterion", default="aic", show_default=True, help="aic, aicc, bic, cp or adj_r_squared.")
@click.option("--keep", multiple=True, metavar="TERM", help="A term that every model has. Repeat it, or write 'a + b'.")
@click.option("--max-size", type=int, help="The most terms in a model, kept ones included.")
@click.option(
    "--hierarchy/--no-hierarchy", default=True, help="Interactions and powers need their lower terms, or not."
)
@click.option("--top", default=5, show_default=True, help="How many of the best models to list.")
@click.option("--each-size", is_flag=True, help="Also find the best model of each number of terms.")
@click.option("--all", "every", is_flag=True, help="List every submodel, and do not search.")
@click.option(
    "--time-limit", default=600.0, show_default=True, metavar="SECONDS", help="Then settle for the best so far."
)
@click.option("--trace", is_flag=True, help="Show everything that each step tried.")
@click.option("--noise-check", is_flag=True, help="Show what the same search finds in pure noise.")
@click.option("--cross-validate", is_flag=True, help="Repeat the search in each fold, for its error on unseen rows.")
@fold_options
@seed_option
@weights_option
@weighting_option
@time_option
@unit_option
@cov_option
@cluster_option
@errors_option
@exclude_option
@label_option
@scheduler_option
@click.option("--save", metavar="MODEL.json", help="Save the chosen model, for 'betahat predict' and other commands.")
@click.option("--report", metavar="FILE.html", help="Write a report on the search and the chosen model.")
@click.option("--title", help="The report's heading, in place of the formula.")
@coordinates_option
@level_option
@click.option("-o", "--output", metavar="FILE", help="Write the table of models: csv, xlsx, json, md, tex or html.")
@json_option
def command(formula: str, data: Any, every: bool, seed: int, output: str | None, as_json: bool, **options: Any) -> None:
    """Choose the best of a formula's terms.

    By default that is the proven best subset by AIC. Ctrl-C ends a long search and prints the best model so far.

    \b
    Examples:
      betahat select "log(price) ~ (age + log(area) + garage)^2 + type" example:houses
      betahat select "price ~ ." example:houses --method forward --criterion bic --keep area
      betahat select "body_mass_g ~ species * sex + island" example:penguins --all
      betahat select "body_mass_g ~ ." example:penguins --each-size --noise-check --save model.json
      betahat select "body_mass_g ~ ." example:penguins --cross-validate
    """
    context = click.get_current_context()
    if data is None:
        raise click.UsageError("Give a FORMULA and its DATA.")
    formula = whole_formula(formula)
    if every:
        for name in _ONLY_FOR_A_SEARCH:
            if context.get_parameter_source(name) is not _DEFAULT:
                raise click.UsageError(f"--all runs no search, so it does not go with --{name.replace('_', '-')}.")
            del options[name]
        table = submodels(formula, data, **options)
        if output:
            table.save(output)
        show(table, as_json)
        return

    trace, with_noise, save, report = (options.pop(name) for name in ("trace", "noise_check", "save", "report"))
    settings = {name: options.pop(name) for name in ("title", "coordinates", "level")}
    level = checked_level(settings["level"])
    folds, split = options.pop("folds"), options.pop("split")
    validating = options.pop("cross_validate") or split or context.get_parameter_source("folds") is not _DEFAULT
    chosen = select(formula, data, **options)
    checks: dict[str, Any] = {}
    written = None
    try:
        if save:
            chosen.fit.save(save)
        if output:
            (chosen.sizes if options["each_size"] else chosen.table).save(output)
        if report and not chosen.interrupted:
            chosen.report(report, seed=seed, **settings)
            written = report
        if with_noise and not chosen.interrupted:
            checks["noise_check"] = chosen.noise_check(seed=seed, time_limit=options["time_limit"])
        if validating and not chosen.interrupted:
            checks["cross_validation"] = chosen.cross_validate(folds, seed, split, options["time_limit"])
    finally:  # a long search is not to be lost to a mistyped path
        if as_json:
            with for_shell(False):  # the same data as the library gives
                show(None, as_json, chosen.to_dict() | {name: one.to_dict() for name, one in checks.items()})
        else:
            show(
                Page("", [chosen.page(trace), chosen.fit.coefficients(level), *(one.page() for one in checks.values())])
            )
        if written:
            click.echo(printable(f"Wrote {written}"), err=as_json)
    if chosen.interrupted:
        context.exit(_EXIT_INTERRUPTED)
