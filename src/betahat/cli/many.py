"""What `betahat fit` does with --by, --window or several responses."""

from __future__ import annotations

from contextlib import suppress
from typing import TYPE_CHECKING, Any

import click

import betahat
from betahat.api.fit import Fit, fit
from betahat.cli.common import Command, show
from betahat.errors import ModelError

if TYPE_CHECKING:
    from betahat.api.many import ManyFits

FITTING_OPTIONS = ("by", "window", "step")


def many_options(command: Command) -> Command:
    options = (
        click.option("--by", multiple=True, metavar="COLUMN", help="A fit for each of its groups. Repeatable."),
        click.option("--window", metavar="SIZE", help="A fit for each window: 250 rows, a span such as 90d, or all."),
        click.option("--step", type=int, metavar="ROWS", help="How far a window moves.  [default: 1]"),
        click.option("--adjust", metavar="METHOD", help="Adjust p-values across many fits: holm, BH or bonferroni."),
        click.option("--statistics", metavar="FILE", help="Write a table with a row for each of many fits."),
    )
    for option in reversed(options):
        command = option(command)
    return command


def fit_one_or_many(formula: str, data: Any, by: Any, window: Any, step: Any, **options: Any) -> Fit | ManyFits:
    if by or window is not None or step is not None or formula.replace(" ", "").startswith("cbind("):
        return betahat.fit_many(formula, data, by, window, step=step, **options)
    return fit(formula, data, **options)


def show_many(
    many: ManyFits,
    level: float,
    save: str | None,
    output: str | None,
    as_json: bool,
    adjust: str | None,
    statistics: str | None,
) -> None:
    from betahat.render.many import summary_page

    test = None
    with suppress(ModelError):  # it is for classical fits by group
        test = many.test()
    shown: Any = (
        many.to_dict(level, adjust) | {"test": test} if as_json else summary_page(many._fits, level, adjust, test)
    )
    if save:
        many.save(save)
    if output:
        many.coefficients(level, adjust).save(output)
    if statistics:
        many.statistics(adjust).save(statistics)
    show(shown, as_json)
