"""`betahat rows`"""

from __future__ import annotations

import click
import numpy as np

from betahat.api.fit import Fit
from betahat.cli.common import json_option, show, show_notes, with_fit
from betahat.diagnostics.influence import RowTables
from betahat.note import worded
from betahat.table import Table, save_batches


@click.command("rows")
@with_fit
@click.option("--dfbetas", is_flag=True, help="Add how far each row moves each coefficient, in standard errors.")
@click.option("--top", type=click.IntRange(1), metavar="N", help="Only the N rows with the largest Cook's distance.")
@click.option("-o", "--output", metavar="FILE", help="Write to a file; csv, parquet, json and jsonl take any size.")
@json_option
def command(fit: Fit, dfbetas: bool, top: int | None, output: str | None, as_json: bool) -> None:
    """List each row's residual, leverage and influence.

    \b
    Examples:
      betahat rows "log(price) ~ log(area) + age" example:houses --top 10
      betahat rows "log(price) ~ log(area) + age" example:houses --dfbetas -o rows.csv
    """
    tables = RowTables(fit._model, dfbetas)
    if output is None:
        show(tables.whole() if top is None else _most_influential(tables, top), as_json)
        return
    save_batches(tables if top is None else [_most_influential(tables, top)], output)
    show_notes(worded(tables.notes))


def _most_influential(tables: RowTables, count: int) -> Table:
    best: dict[str, np.ndarray] = {}
    for table in tables:
        both = {name: np.concatenate([best.get(name, table[name][:0]), table[name]]) for name in table}
        kept = np.argsort(-both["cooks_distance"], kind="stable")[:count]
        best = {name: values[kept] for name, values in both.items()}
    return Table(best, "The most influential rows", tables.notes)
