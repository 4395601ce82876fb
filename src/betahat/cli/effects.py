"""`betahat effects`"""

from __future__ import annotations

import re
from collections.abc import Callable
from fractions import Fraction
from typing import Any

import click

from betahat.api.fit import Fit
from betahat.cli.common import json_option, level_option, output_option, parse_case, show, with_fit
from betahat.table import Table

_TAKEN = {
    "slopes": ("by", "at", "average"),
    "vertex": ("by", "at", "average"),
    "means": ("by", "at", "average"),
    "pairwise": ("by", "at", "average", "slopes", "adjust", "control"),
    "contrast": ("by", "at", "average", "slopes", "adjust"),
    "difference": ("average",),
    "equations": ("by", "at"),
    "explain": (),
    "standardized": (),
}
"""Each question, and the options that go with it."""


@click.command("effects")
@with_fit
@click.option("--slopes", metavar="PREDICTOR", help="The slope in a predictor; for a log response, in percent too.")
@click.option("--vertex", metavar="PREDICTOR", multiple=True, help="Where a curve turns. Repeat for a surface.")
@click.option("--means", metavar="FACTOR", multiple=True, help="The marginal mean at each level.")
@click.option("--pairwise", metavar="FACTOR", multiple=True, help="Differences among those means, or among --slopes.")
@click.option("--control", metavar="LEVEL", help="For --pairwise: compare each level with this one, as Dunnett does.")
@click.option("--contrast", metavar="FACTOR WEIGHTS", nargs=2, multiple=True, help='A sum of means: g "a=1, b=-1".')
@click.option("--difference", metavar="CASE CASE", nargs=2, help="The mean for one case less that for another.")
@click.option("--equations", is_flag=True, help="Each group's own intercept, slopes and equation.")
@click.option("--explain", is_flag=True, help="One sentence on each coefficient.")
@click.option("--standardized", is_flag=True, help="The coefficients in standard deviations.")
@click.option("--by", metavar="PREDICTOR", multiple=True, help="Answer for each level of this. Repeat for more.")
@click.option("--at", metavar="NAME=VALUE,...", multiple=True, help="Answer at these values. Repeat for more.")
@click.option("--average", metavar="HOW", help="rows; or over levels, equal (for means and pairs) or proportional.")
@click.option("--adjust", metavar="HOW", help="For many comparisons: tukey, dunnett, holm, bonferroni or none.")
@level_option
@output_option
@json_option
def command(fit: Fit, level: float, output: str | None, as_json: bool, **options: Any) -> None:
    """Tell a model's effects in plain terms.

    By default these are the strongest ones; an option asks for another.

    \b
    Examples:
      betahat effects "log(price) ~ age * type + log(area)" example:houses
      betahat effects "log(price) ~ age * type" example:houses --slopes age --by type
      betahat effects "price ~ age * area" example:houses --slopes age --at area=1000,2000
      betahat effects "log(price) ~ poly(age, 2)" example:houses --vertex age
      betahat effects "body_mass_g ~ species + sex" example:penguins --pairwise species
      betahat effects "body_mass_g ~ species" example:penguins --pairwise species --control Adelie
      betahat effects "body_mass_g ~ species" example:penguins --contrast species "Gentoo=1, Adelie=-1"
      betahat effects "price ~ age + area" example:houses --difference "age=5, area=1500" "age=50, area=2000"
    """
    given = {name: value for name, value in options.items() if value}
    question = next((name for name in ("pairwise", "contrast", *_TAKEN) if name in given), None)
    if stray := [name for name in given if name != question and name not in _TAKEN.get(question or "", ())]:
        partner = f"does not go with --{question}" if question else "needs a question, such as --slopes or --means"
        raise click.UsageError(f"--{stray[0]} {partner}.")
    if output and not question:
        raise click.UsageError("-o writes one table, so it needs a question, such as --slopes or --means.")
    subject = given.pop(question or "", True)
    subjects = [*map(parse_case, subject)] if question == "difference" else [] if subject is True else [subject]
    if question == "contrast":
        subjects = _contrasts(subject)
    if "at" in given:
        given["at"] = _values(fit, given["at"])
    if "slopes" in given:
        given["slope"] = given.pop("slopes")
    method: Callable[..., Any] = getattr(fit, question or "effects")
    result = method(*subjects, level=level, **given)
    if output:
        (result if isinstance(result, Table) else result.table).save(output)
    show(result, as_json, result if isinstance(result, Table) else result.to_dict())


def _contrasts(given: tuple[tuple[str, str], ...]) -> list[Any]:
    """The factor, and the weights: by level as in "a=1, b=-1", or in the levels' order as in "1,-1,0"."""
    if len({factor for factor, _ in given}) > 1:
        raise click.UsageError("The contrasts of one table are all of one factor. Run it for each.")
    found: dict[str, Any] = {}
    for _, text in given:
        pairs = re.findall(r"\s*(.+?)\s*=\s*([^=,]+)(?:,|$)", text)
        try:
            weights = [float(Fraction(one.strip())) for one in [weight for _, weight in pairs] or text.split(",")]
        except (ValueError, ZeroDivisionError):
            raise click.UsageError(f'Write a contrast as "a=1, b=-1/2, c=-1/2", not {text!r}.') from None
        if len(dict(pairs)) < len(pairs):
            raise click.UsageError(f"The contrast {text!r} names a level twice.")
        found[text] = dict(zip(dict(pairs), weights, strict=True)) if pairs else weights
    return [given[0][0], found if len(found) > 1 else found[text]]


def _values(fit: Fit, texts: tuple[str, ...]) -> dict[str, list[str]]:
    """A comma parts two values, unless it is within the name of a level."""
    levels = set().union(*fit._model.estimate.design.levels)
    values: dict[str, list[str]] = {}
    cases = (case for text in texts for case in re.split(r",(?=[^,=]*=)", text))  # so that a name may come twice
    for name, text in (pair for case in cases for pair in parse_case(case).items()):
        values.setdefault(name, []).extend([text] if text in levels else map(str.strip, text.split(",")))
    return values
