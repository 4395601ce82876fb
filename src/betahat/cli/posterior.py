"""`betahat posterior`"""

from __future__ import annotations

from typing import Any

import click

from betahat.api.fit import Fit
from betahat.cli.common import json_option, level_option, parse_case, seed_option, show, with_fit
from betahat.inference.prediction import joined_tables
from betahat.inference.response import response_scale
from betahat.table import Page, Table, notes_of, plain


@click.command("posterior")
@with_fit
@click.option("--derive", multiple=True, metavar="EXPRESSION", help="Arithmetic on the coefficients. Repeatable.")
@click.option("--probability", multiple=True, metavar="CONDITION", help="Such as 'age < 0'. Repeatable.")
@click.option("--region", multiple=True, metavar="NAME", help="A coefficient or term of the joint region. Repeatable.")
@click.option("--correlations", is_flag=True, help="Show the correlations of the coefficients.")
@click.option("--case", "cases", multiple=True, metavar="VALUES", help="Simulate a case, as 'age=20, area=1500'.")
@click.option("--draws", default=10_000, show_default=True, help="The number of draws.")
@seed_option
@level_option
@click.option("-o", "--output", metavar="FILE", help="Write the draws of the coefficients and sigma.")
@json_option
def command(
    fit: Fit,
    derive: tuple[str, ...],
    probability: tuple[str, ...],
    region: tuple[str, ...],
    correlations: bool,
    cases: tuple[str, ...],
    draws: int,
    seed: int,
    level: float,
    output: str | None,
    as_json: bool,
) -> None:
    """Give the reference posterior, and what follows from it.

    \b
    Examples:
      betahat posterior "log(price) ~ age + log(area)" example:houses --derive "1 - exp(age)"
      betahat posterior "price ~ area + age" example:houses --region area --region age --correlations
      betahat posterior "price ~ area + age" example:houses --probability "area > 95" --case "area=1500, age=20"
    """
    posterior = fit.posterior(draws, seed)
    parts: dict[str, Any] = {"summary": posterior.summary(level)}
    if correlations:
        parts["correlations"] = posterior.correlations()
    if region:
        parts["region"] = posterior.region(*region, level=level)
    if derive:
        parts["derive"] = _stacked([posterior.derive(text).summary(level) for text in derive])
    if probability:
        values = [posterior.probability(text) for text in probability]
        parts["probability"] = Table({"condition": probability, "probability": values}, "Posterior probabilities")
    if cases:
        new = [parse_case(case) for case in cases]
        units = (False, True) if response_scale(fit._model.estimate) else (False,)
        parts["predict"] = _stacked([posterior.predict(new, original=unit).summary(level) for unit in units])
    if output:
        posterior.to_table().save(output)
    data = plain(parts)
    if region:
        data["region"] |= {"radius": parts["region"].radius, "extent": parts["region"].extent()}
    show(Page("", [part.page() for part in parts.values()]), as_json, data)


def _stacked(tables: list[Table]) -> Table:
    whole = joined_tables(tables)
    notes = dict.fromkeys(note for table in tables for note in notes_of(table))
    return Table({name: whole[name] for name in whole}, whole.title, notes)
