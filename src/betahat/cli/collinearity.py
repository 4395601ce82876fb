"""`betahat collinearity`"""

from __future__ import annotations

import click

from betahat.api.fit import Fit
from betahat.cli.common import json_option, output_option, show, with_fit


@click.command("collinearity")
@with_fit
@output_option
@json_option
def command(fit: Fit, output: str | None, as_json: bool) -> None:
    """Show how far the predictors stand in for one another.

    \b
    Examples:
      betahat collinearity "price ~ area + bedrooms + bathrooms + type" example:houses
      betahat collinearity "price ~ area + I(area^2)" example:houses --json
    """
    found = fit.collinearity()
    if output:
        found.save(output)
    show(found.page(), as_json, found.to_dict() if as_json else None)
