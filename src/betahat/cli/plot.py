"""`betahat plot`"""

from __future__ import annotations

from typing import Any

import click

from betahat.api.fit import Fit
from betahat.api.pictures import plot, save_figure
from betahat.api.population import Population, population
from betahat.cli.common import json_option, parse_case, show, with_fit
from betahat.cli.population import stated_coefficients
from betahat.cli.posterior import prior_option
from betahat.design.transforms import FUNCTIONS, lone_column
from betahat.estimation.refitting import refit
from betahat.formula.terms import mentions


@click.command("plot")
@with_fit
@click.option("-k", "--kind", default="diagnostics", show_default=True, help="What to draw; see above.")
@click.option("--of", "names", multiple=True, metavar="NAME", help="A column or coefficient to show. Repeatable.")
@click.option("--by", metavar="PREDICTOR", help="effect: a line for each level, or each side of the median.")
@click.option("--at", metavar="VALUES", help="Where to hold other predictors, as 'area=1500, type=duplex'.")
@click.option("--compare", multiple=True, metavar="FORMULA", help="effect: another model to lay over it. Repeatable.")
@click.option("--coef", metavar="VALUES", help="effect: lay a population with these coefficients over it, as '1, 2'.")
@click.option("--population", metavar="FORMULA", help="effect: that population's formula.  [default: the model's]")
@click.option("--case", metavar="VALUES", help="predictive: the new case, as 'age=20, type=detached'.")
@click.option("--scaled", is_flag=True, default=None, help="coefficients: per standard deviation.")
@click.option("--level", type=float, help="The coverage of intervals and bands.  [default: 0.95]")
@prior_option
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
      acf             the residuals' autocorrelation
      added-variable  what each coefficient rests on
      map             residuals over longitude and latitude, or --of two columns
      pairs           the scatter matrix
      coefficients    with their intervals
      effect          a predictor's curve and its band
      fitted-line     the same, with the prediction band
      interaction     the means --of two factors, as lines
      contour         the surface --of two numbers, with its stationary point
      event-study     a treatment's effect along time
      posterior       histograms of coefficients, or --of expressions in them
      predictive      the histogram for a new --case
      hpd             the joint posterior --of two coefficients

    \b
    Examples:
      betahat plot "log(price) ~ age + log(area)" example:houses -o checks.png
      betahat plot "log(price) ~ age * type" example:houses --kind effect --of age --by type -o age.svg
      betahat plot "price ~ age" example:houses --kind effect --compare "price ~ age + I(age^2)" -o curve.pdf
      betahat plot "price ~ area" example:houses --kind effect --coef "0, 120" -o stated.png
    """
    at, case, formulas = (given.pop(name) for name in ("at", "case", "compare"))
    given |= {"at": at and parse_case(at), "new": case and parse_case(case)}
    stated = _population(fit, given.pop("population"), given.pop("coef"))
    given["compare"] = [*(Fit(refit(fit._model, formula)) for formula in formulas), *stated] or None
    figure = plot(fit, kind, *names, **{name: value for name, value in given.items() if value is not None})
    save_figure(figure, output)
    show(f"Wrote {output}", as_json, {"path": output, "kind": kind})


def _population(fit: Fit, formula: str | None, coef: str | None) -> list[Population]:
    """Its factors have the fit's levels. Only its mean is drawn, so it needs no sigma."""
    if coef is None:
        if formula is not None:
            raise click.UsageError("Give the population's coefficients with --coef.")
        return []
    design = fit._model.estimate.design
    formula = formula or design.formula.text
    columns = mentions(formula, functions=FUNCTIONS)[0]
    factors = ((lone_column(factor.expression), levels) for factor, levels in design.factors.items())
    levels = {name.key: levels for name, levels in factors if name and name.key in columns}
    return [population(formula, stated_coefficients(coef), 0.0, levels)]
