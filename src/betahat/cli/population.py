"""`betahat population`"""

from __future__ import annotations

from typing import Any

import click

from betahat.api.population import population
from betahat.cli.common import json_option, level_option, parse_case, seed_option, show
from betahat.cli.data_options import data_options
from betahat.errors import BetahatError
from betahat.inference.hypotheses import split_outside_brackets
from betahat.table import Page


@click.command("population")
@click.argument("formula")
@data_options
@click.option("--coef", required=True, metavar="VALUES", help="In order, as '1, 2'; or by name, as 'Intercept=1, x=2'.")
@click.option("--sigma", required=True, type=float, help="The standard deviation of the errors.")
@click.option("--levels", multiple=True, metavar="LIST", help="A factor's levels, baseline first: 'g=a,b,c'.")
@click.option("--case", "cases", multiple=True, metavar="VALUES", help="A case, as 'school=12, work=10'. Repeatable.")
@click.option("--event", metavar="TEXT", help="Give its probability, as for 'income > 40', instead of the mean.")
@click.option("--simulate", type=int, metavar="TIMES", help="Simulate each case's response so many times instead.")
@seed_option
@level_option
@click.option("-o", "--output", metavar="FILE", help="Write to a file instead of printing.")
@json_option
def command(
    formula: str,
    data: Any,
    coef: str,
    sigma: float,
    levels: tuple[str, ...],
    cases: tuple[str, ...],
    event: str | None,
    simulate: int | None,
    seed: int,
    level: float,
    output: str | None,
    as_json: bool,
) -> None:
    """Predict or simulate from a model whose numbers you state.

    The cases are the rows of DATA, or are typed with --case.

    \b
    Examples:
      betahat population "income ~ school + work" --coef "15, 0.8, 0.5" --sigma 9 --case "school=12, work=10"
      betahat population "y ~ x" --coef "Intercept=1, x=2" --sigma 3 --case x=2 --event "y > 8"
      betahat population "log(price) ~ age" example:houses --coef "12, -0.01" --sigma 0.3 --simulate 1 -o made.csv
    """
    if (data is None) == (not cases):
        raise click.UsageError("Give the cases either as DATA or with --case.")
    if event is not None and simulate is not None:
        raise click.UsageError("Give either --event or --simulate.")
    factors = {
        name: split_outside_brackets(listed, ",") for text in levels for name, listed in parse_case(text).items()
    }
    model, new = (
        population(formula, stated_coefficients(coef), sigma, factors),
        data or [parse_case(case) for case in cases],
    )
    if simulate is not None:
        table = model.simulate(new, seed, simulate)
    else:
        table = model.predict(new, level) if event is None else model.probability(event, new)
    if output:
        table.save(output)
    if as_json or not output:
        show(Page("", [model.page(), table]), as_json, table)


def stated_coefficients(text: str) -> dict[str, float] | list[float]:
    pairs = [piece.rpartition("=")[::2] for piece in split_outside_brackets(text, ",")]
    names = [name.strip() for name, _ in pairs]
    try:
        values = [float(value) for _, value in pairs]
    except ValueError:
        values = []
    if not values or (any(names) and len(set(names) - {""}) < len(names)):
        raise BetahatError(f"Write --coef as '1, 2', or name each once as in 'Intercept=1, x=2'; not {text!r}.")
    return dict(zip(names, values, strict=True)) if any(names) else values
