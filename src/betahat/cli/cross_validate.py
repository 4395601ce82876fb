"""`betahat cross-validate`"""

from __future__ import annotations

import click

from betahat.api.fit import Fit
from betahat.api.pictures import save_figure
from betahat.cli.common import Command, json_option, output_option, seed_option, show, with_fit


def fold_options(command: Command) -> Command:
    """Add --folds, which the command receives as a number or as a column's name, and --split."""
    folds = click.option(
        "--folds",
        default="10",
        show_default=True,
        metavar="K|COLUMN",
        callback=lambda context, option, text: int(text) if text.removeprefix("-").isdecimal() else text,
        help="How many folds, or the column that gives each row's.",
    )
    split = click.option(
        "--split", metavar="KIND", help="Hold out rows, clusters or time.  [default: time, else clusters, else rows]"
    )
    return folds(split(command))


@click.command("cross-validate")
@with_fit
@fold_options
@seed_option
@click.option("--plot", metavar="FILE", help="Draw the error in each fold: png, svg or pdf.")
@output_option
@json_option
def command(
    fit: Fit, folds: int | str, split: str | None, seed: int, plot: str | None, output: str | None, as_json: bool
) -> None:
    """Find the error on rows that the fit has not seen.

    \b
    Examples:
      betahat cross-validate "log(price) ~ log(area) + age + type" example:houses
      betahat cross-validate "log(price) ~ log(area) + age" example:houses --cluster neighborhood --plot folds.png
      betahat cross-validate "body_mass_g ~ flipper_length_mm" example:penguins --folds island
    """
    result = fit.cross_validate(folds, seed, split)
    if plot:
        save_figure(result.plot(), plot)
    if output:
        result.table.save(output)
    show(result, as_json, result.to_dict())
