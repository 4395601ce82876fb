"""`betahat predict`"""

from __future__ import annotations

from collections.abc import Iterator
from typing import Any

import click

from betahat.api.fit import Fit
from betahat.cli.common import json_option, level_option, load_fits, parse_case, show, show_notes
from betahat.cli.data_options import data_options
from betahat.inference.prediction import prediction_tables
from betahat.table import Table, save_batches


@click.command("predict")
@click.argument("model")
@data_options
@click.option("--case", "cases", multiple=True, metavar="VALUES", help="A case, as 'age=20, area=1500'. Repeatable.")
@level_option
@click.option("-o", "--output", metavar="FILE", help="Write to a file; csv, parquet, json and jsonl take any size.")
@json_option
def command(model: str, data: Any, cases: tuple[str, ...], level: float, output: str | None, as_json: bool) -> None:
    """Predict new cases from a saved model, one row for each.

    \b
    Examples:
      betahat fit "log(price) ~ age + log(area)" example:houses --save model.json
      betahat predict model.json --case "age=20, area=1500"
      betahat predict model.json example:houses -o predictions.csv
    """
    if (data is None) == (not cases):
        raise click.UsageError("Give the new cases either as DATA or with --case.")
    fit, new = load_fits(model), data or [parse_case(case) for case in cases]
    if output is None:
        show(fit.predict(new, level), as_json)
        return
    notes: list[str] = []

    def tables() -> Iterator[Table]:
        for table in prediction_tables(fit._model, new, level) if isinstance(fit, Fit) else [fit.predict(new, level)]:
            notes[:] = table.notes
            yield table

    save_batches(tables(), output)
    show_notes(notes)
