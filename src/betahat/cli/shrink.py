"""`betahat shrink`"""

from __future__ import annotations

from typing import Any

import click

from betahat.api.pictures import save_figure
from betahat.api.shrinkage import shrink
from betahat.cli.common import (
    exclude_option,
    json_option,
    label_option,
    seed_option,
    show,
    time_option,
    unit_option,
    weighting_option,
    weights_option,
    whole_formula,
)
from betahat.cli.data_options import data_options
from betahat.spelling import for_shell


def _folds(context: click.Context, option: click.Parameter, text: str) -> int | str | None:
    return int(text) if text.removeprefix("-").isdecimal() else None if text.lower() == "none" else text


@click.command("shrink")
@click.argument("formula")
@data_options
@click.option("--method", default="lasso", show_default=True, help="lasso, which leaves terms out, or ridge.")
@click.option("--penalty", type=float, help="The penalty.  [default: chosen by cross-validation]")
@click.option("--keep", multiple=True, metavar="TERM", help="A term that is not penalised. Repeatable.")
@click.option("--rule", default="min", show_default=True, help="min for the least error, or 1se for a larger penalty.")
@click.option("--folds", default="10", callback=_folds, show_default=True, help="How many, their column, or none.")
@click.option("--split", metavar="KIND", help="Hold out rows, clusters or time.  [default: as the options imply]")
@seed_option
@weights_option
@weighting_option
@time_option
@unit_option
@click.option("--cluster", multiple=True, metavar="COLUMN", help="Hold its groups out whole; of several, the first.")
@exclude_option
@label_option
@click.option("--path", is_flag=True, help="Give the error at each penalty, in place of the coefficients.")
@click.option("--plot", metavar="FILE.png", help="Draw the path and its error: png, svg, pdf or jpg.")
@click.option("--save", metavar="MODEL.json", help="Save the model, for 'betahat predict' and 'betahat score'.")
@click.option("-o", "--output", metavar="FILE", help="Write the table: csv, xlsx, json, md, tex or html.")
@json_option
def command(
    formula: str,
    data: Any,
    path: bool,
    plot: str | None,
    save: str | None,
    output: str | None,
    as_json: bool,
    **options: Any,
) -> None:
    """Ridge or the lasso, for many or overlapping terms.

    \b
    Examples:
      betahat shrink "log(price) ~ ." example:houses --rule 1se --plot path.png
      betahat shrink "price ~ area + bathrooms + bedrooms + type" example:houses --method ridge --save model.json
      betahat shrink "body_mass_g ~ ." example:penguins --keep species --penalty 20
    """
    if data is None:
        raise click.UsageError("Give a FORMULA and its DATA.")
    fit = shrink(whole_formula(formula), data, **options)
    if save:
        fit.save(save)
    if output:
        (fit.path if path else fit.coefficients()).save(output)
    if plot:
        save_figure(fit.plot(), plot)
    with for_shell(not as_json):  # JSON has the same data as the library gives
        show(fit.path if path else fit, as_json, fit.to_dict() if as_json and not path else None)
