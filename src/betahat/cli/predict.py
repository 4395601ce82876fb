"""`betahat predict`"""

from __future__ import annotations

from collections.abc import Iterator
from functools import partial
from typing import Any

import click

from betahat.api.fit import Fit
from betahat.cli.common import json_option, level_option, load_fits, parse_case, show, show_notes
from betahat.cli.data_options import data_options
from betahat.inference.prediction import prediction_table, prediction_tables
from betahat.table import Table, save_batches


@click.command("predict")
@click.argument("model")
@data_options
@click.option("--case", "cases", multiple=True, metavar="VALUES", help="A case, as 'age=20, area=1500'. Repeatable.")
@click.option(
    "--on-error",
    type=click.Choice(["raise", "nan"], case_sensitive=False),
    default="raise",
    help="With nan, a row with an unseen level or an impossible value gets no prediction, and the others go on.",
)
@level_option
@click.option("-o", "--output", metavar="FILE", help="Write to a file; csv, parquet, json and jsonl take any size.")
@json_option
def command(
    model: str, data: Any, cases: tuple[str, ...], on_error: str, level: float, output: str | None, as_json: bool
) -> None:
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
    if hasattr(fit, "_prediction_tables"):  # an average, or a penalised fit, which takes no level
        given = click.get_current_context().get_parameter_source("level") is not click.core.ParameterSource.DEFAULT
        options: dict[str, Any] = {"on_error": on_error} | ({"level": level} if given else {})
        whole, in_batches = (partial(method, new, **options) for method in (fit.predict, fit._prediction_tables))
    elif isinstance(fit, Fit):
        whole, in_batches = (
            partial(f, fit._model, new, level, on_error) for f in (prediction_table, prediction_tables)
        )
    elif on_error == "raise":
        whole, in_batches = partial(fit.predict, new, level), partial(map, fit.predict, [new], [level])
    else:
        raise click.UsageError("--on-error is for a single fit.")
    if output is None:
        table = whole()
        show(table.page(), as_json, table)
        return
    notes: list[str] = []

    def tables() -> Iterator[Table]:
        for table in in_batches():
            notes[:] = table.notes
            yield table

    save_batches(tables(), output)
    show_notes(notes)
