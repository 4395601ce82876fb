"""`betahat design`"""

from __future__ import annotations

import click

from betahat.api.fit import Fit
from betahat.cli.common import json_option, show, with_fit
from betahat.inference.matrices import checked_matrix, design_tables
from betahat.table import save_batches


@click.command("design")
@with_fit
@click.option("--matrix", default="X", show_default=True, metavar="NAME", help="X, XtX, Xty, inverse or covariance.")
@click.option("-o", "--output", metavar="FILE", help="Write to a file; csv, parquet, json and jsonl take any size.")
@json_option
def command(fit: Fit, matrix: str, output: str | None, as_json: bool) -> None:
    """Show the design matrix X, or X'X, X'y or the covariance.

    \b
    Examples:
      betahat design "body_mass_g ~ species * sex" example:penguins -o x.csv
      betahat design "body_mass_g ~ species + sex" example:penguins --matrix XtX
      betahat design "price ~ area + age" example:houses --matrix covariance --cov HC3
    """
    if output:
        save_batches(design_tables(fit._model) if checked_matrix(matrix) == "X" else [fit.design(matrix)], output)
    else:
        show(fit.design(matrix), as_json)
