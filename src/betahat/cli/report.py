"""`betahat report`"""

from __future__ import annotations

import click

from betahat.api.fit import Fit
from betahat.cli.common import coordinates_option, json_option, level_option, seed_option, show, with_fit


@click.command("report")
@with_fit
@click.option("-o", "--output", default="report.html", show_default=True, metavar="FILE", help="The page to write.")
@click.option("--title", help="The heading, in place of the formula.")
@coordinates_option
@level_option
@seed_option
@json_option
def command(
    fit: Fit, output: str, title: str | None, coordinates: list[str] | None, level: float, seed: int, as_json: bool
) -> None:
    """Fit a model, check it, and write it all up as one HTML page.

    The page says what was found and what is wrong, and then shows the tables and pictures behind that. It loads
    nothing from outside, so it can be sent on as it is.

    \b
    Examples:
      betahat report "log(price) ~ age * type + log(area)" example:houses -o houses.html
      betahat report "body_mass_g ~ species * sex" example:penguins --cov HC3 --title "Penguin weights"
    """
    fit.report(output, title=title, level=level, coordinates=coordinates, seed=seed)
    show(f"Wrote {output}", as_json, {"path": output} | fit.to_dict(level) if as_json else None)
