"""`betahat plot`"""

from __future__ import annotations

from typing import Any

import click

from betahat.api.fit import Fit
from betahat.api.pictures import plot, save_figure
from betahat.cli.common import json_option, parse_case, show, with_fit
from betahat.estimation.refitting import refit


@click.command("plot")
@with_fit
@click.option("-k", "--kind", default="diagnostics", show_default=True, help="What to draw; see above.")
@click.option("--of", "names", multiple=True, metavar="NAME", help="A column or coefficient to show. Repeatable.")
@click.option("--by", metavar="PREDICTOR", help="effect: a line for each level, or each side of the median.")
@click.option("--at", metavar="VALUES", help="effect: where to hold other predictors, as 'area=1500, type=duplex'.")
@click.option("--compare", multiple=True, metavar="FORMULA", help="effect: another model to lay over it. Repeatable.")
@click.option("--case", metavar="VALUES", help="predictive: the new case, as 'age=20, type=detached'.")
@click.option("--scaled", is_flag=True, default=None, help="coefficients: per standard deviation.")
@click.option("--level", type=float, help="The coverage of intervals and bands.  [default: 0.95]")
@click.option("--draws", type=int, help="posterior, predictive: how many.  [default: 10000]")
@click.option("--seed", type=int, help="The seed of draws, and of the sample of large data.  [default: 0]")
@click.option("-o", "--output", required=True, metavar="FILE", help="The picture: png, svg, pdf or jpg.")
@json_option
def command(fit: Fit, kind: str, names: tuple[str, ...], output: str, as_json: bool, **given: Any) -> None:
    """Draw one picture of a model.

    \b
    Kinds:
      diagnostics     residuals, qq, scale-location and influence together
      residuals       against the fitted values, or --of any columns
      predictors      residuals against each predictor
      fitted          the response against the fitted values
      qq, scale-location, influence
      added-variable  what each coefficient rests on
      map             residuals over longitude and latitude, or --of two columns
      pairs           the scatter matrix
      coefficients    with their intervals
      effect          a predictor's curve and its band
      posterior       histograms of coefficients, or --of expressions in them
      predictive      the histogram for a new --case
      hpd             the joint posterior --of two coefficients

    \b
    Examples:
      betahat plot "log(price) ~ age + log(area)" example:houses -o checks.png
      betahat plot "log(price) ~ age * type" example:houses --kind effect --of age --by type -o age.svg
      betahat plot "price ~ age" example:houses --kind effect --compare "price ~ age + I(age^2)" -o curve.pdf
    """
    at, case, formulas = (given.pop(name) for name in ("at", "case", "compare"))
    given |= {"at": at and parse_case(at), "new": case and parse_case(case)}
    given["compare"] = [Fit(refit(fit._model, formula)) for formula in formulas] or None
    figure = plot(fit, kind, *names, **{name: value for name, value in given.items() if value is not None})
    save_figure(figure, output)
    show(f"Wrote {output}", as_json, {"path": output, "kind": kind})
