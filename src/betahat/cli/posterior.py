"""`betahat posterior`"""

from __future__ import annotations

from typing import Any

import click

from betahat.api.fit import Fit
from betahat.cli.common import json_option, level_option, parse_case, seed_option, show, with_fit
from betahat.inference.prediction import joined_tables
from betahat.inference.response import response_scale
from betahat.table import Page, Table, notes_of, plain


def _priors(context: click.Context, option: click.Parameter, texts: tuple[str, ...]) -> dict[str, Any] | None:
    priors: dict[str, Any] = {}
    for text in texts:
        name, _, pair = (part.strip() for part in text.rpartition("="))
        try:
            mean, sd = map(float, pair.strip("()[]").split(","))
        except ValueError:
            name = ""
        if not name:
            raise click.BadParameter(f"Write a name, a mean and an sd as 'age=-1000, 200', not {text!r:.60}.")
        if name in priors:
            raise click.BadParameter(f"{name!r} has two priors. Give it one.")
        priors[name] = mean, sd
    return priors or None


prior_option = click.option(
    "--prior", multiple=True, metavar="NAME=MEAN,SD", callback=_priors, help="A coefficient's normal prior. Repeatable."
)


@click.command("posterior")
@with_fit
@prior_option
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
    prior: dict[str, Any] | None,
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
    """Give the posterior, with any priors.

    \b
    Examples:
      betahat posterior "log(price) ~ age + log(area)" example:houses --derive "1 - exp(age)"
      betahat posterior "price ~ area + age" example:houses --region area --region age --correlations
      betahat posterior "price ~ area + age" example:houses --probability "area > 95" --case "area=1500, age=20"
      betahat posterior "price ~ area + age" example:houses --prior "area=100, 5" --prior "age=-1000, 200"
    """
    posterior = fit.posterior(draws, seed, prior=prior)
    parts: dict[str, Any] = {"summary": posterior.summary(level)}
    said = parts["summary"].notes
    if prior:
        parts["priors"] = posterior.priors()
    if correlations:
        parts["correlations"] = posterior.correlations()
    if region:
        parts["region"] = posterior.region(*region, level=level)
    if derive:
        parts["derive"] = _stacked([posterior.derive(text).summary(level) for text in derive], said)
    if probability:
        values = [posterior.probability(text) for text in probability]
        parts["probability"] = Table({"condition": probability, "probability": values}, "Posterior probabilities")
    if cases:
        new = [parse_case(case) for case in cases]
        units = (False, True) if response_scale(fit._model.estimate) else (False,)
        parts["predict"] = _stacked([posterior.predict(new, original=unit).summary(level) for unit in units], said)
    if output:
        posterior.to_table().save(output)
    data = plain(parts)
    if region:
        data["region"] |= {"radius": parts["region"].radius, "extent": parts["region"].extent()}
    if prior:
        data["notes"] = said
    further = [part.page() for name, part in parts.items() if name not in ("summary", "priors")]
    show(Page("", [posterior.page(level), *further]), as_json, data)


def _stacked(tables: list[Table], said: tuple[str, ...]) -> Table:
    """One table, without the notes that are already `said`."""
    whole = joined_tables(tables)
    notes = dict.fromkeys(note for table in tables for note in notes_of(table) if note not in said)
    return Table({name: whole[name] for name in whole}, whole.title, notes)
