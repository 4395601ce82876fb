"""`betahat average`"""

from __future__ import annotations

from functools import partial
from typing import Any

import click

import betahat
from betahat.api.averaging import Average, average
from betahat.api.pictures import save_figure
from betahat.cli.common import json_option, level_option, show, with_fit
from betahat.errors import ModelError
from betahat.spelling import for_shell

_OPTIONS = ("keep", "max_size", "hierarchy", "g", "top", "method", "draws", "seed")


def _averaged(formula: str, data: Any, **options: Any) -> Average:
    return average(formula, data, **{name: value for name, value in options.items() if value is not None})


def _loaded(path: str) -> Average:
    found = betahat.load(path)
    if not isinstance(found, Average):
        raise ModelError(f"{path!r} holds no average over models. Give a FORMULA and its DATA.")
    return found


@click.command("average")
@partial(with_fit, fitting=_averaged, further=_OPTIONS, loading=_loaded)
@click.option("--keep", multiple=True, metavar="TERM", help="A term that every model has. Repeat it, or write 'a + b'.")
@click.option("--max-size", type=int, help="The most terms in a model, kept ones included.")
@click.option(
    "--hierarchy/--no-hierarchy", default=None, help="Interactions and powers need their lower terms, or not."
)
@click.option("--g", type=float, help="Zellner's g; a larger one shrinks less.  [default: the number of rows]")
@click.option("--top", type=int, help="How many of the most probable models to list.  [default: 5]")
@click.option("--method", help="exact or sample.  [default: exact up to 2^25 models]")
@click.option("--draws", type=int, help="The steps of all chains together, if it samples.")
@click.option("--seed", type=int, help="The seed of the sampling.  [default: 0]")
@level_option
@click.option("--plot", metavar="FILE", help="Draw a picture: png, svg or pdf.")
@click.option("--kind", type=click.Choice(["inclusion", "models"]), default="inclusion", help="What --plot shows.")
@click.option("--save", metavar="MODEL.json", help="Save the average, for 'betahat predict' and 'betahat score'.")
@click.option("-o", "--output", metavar="FILE", help="Write the coefficient table: csv, xlsx, json, md, tex or html.")
@json_option
def command(
    result: Average, level: float, plot: str | None, kind: str, save: str | None, output: str | None, as_json: bool
) -> None:
    """Average all submodels by their probabilities.

    It gives each term's probability of inclusion, and intervals that include the doubt about the model. A saved
    average's path may stand in place of both FORMULA and DATA.

    \b
    Examples:
      betahat average "body_mass_g ~ species * sex + island + flipper_length_mm" example:penguins
      betahat average "log(price) ~ . - neighborhood" example:houses --keep area --plot terms.png
      betahat average "price ~ area + age + longitude" example:houses --save average.json
    """
    with for_shell(not as_json):  # JSON is the same data as the library gives
        shown = result.to_dict(level) if as_json else result.page(level)
    show(shown, as_json)  # first, so that a long run is not lost to a mistyped path
    if save:
        result.save(save)
    if output:
        result.coefficients(level).save(output)
    if plot:
        save_figure(result.plot(kind), plot)
