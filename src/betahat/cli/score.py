"""`betahat score`"""

from __future__ import annotations

from typing import Any

import click

from betahat.cli.common import json_option, load_fits, output_option, show
from betahat.cli.data_options import data_options
from betahat.errors import ModelError


@click.command("score")
@click.argument("model")
@data_options
@click.option("--level", type=float, help="What the prediction intervals are to cover.  [default: 0.95]")
@output_option
@json_option
def command(model: str, data: Any, level: float | None, output: str | None, as_json: bool) -> None:
    """Score a saved model's predictions on new rows.

    The rows must have the response too.

    \b
    Examples:
      betahat fit "log(price) ~ age + log(area)" example:houses --save model.json
      betahat score model.json example:houses
    """
    if data is None:
        raise click.UsageError("Give a saved MODEL, and the DATA to score it on.")
    loaded = load_fits(model)
    if not hasattr(loaded, "score"):
        raise ModelError(f"{model!r} holds many fits, and a score is that of one. Use 'betahat predict'.")
    result = loaded.score(data) if level is None else loaded.score(data, level)
    if output:
        result.table.save(output)
    show(result, as_json, result.to_dict())
