"""`betahat acf`"""

from __future__ import annotations

from typing import Any

import click

from betahat.api.correlogram import acf
from betahat.api.pictures import save_figure
from betahat.cli.common import json_option, level_option, output_option, show
from betahat.cli.data_options import data_options
from betahat.cli.series_options import plot_option, time_options
from betahat.timeseries.series import TimeColumn


@click.command("acf")
@click.argument("series")
@data_options
@time_options
@click.option("--lags", type=int, help="The longest lag. By default, 10 log10(n).")
@click.option("--correlation", is_flag=True, help="Add the plain correlation of y(t) with y(t-j).")
@level_option
@plot_option
@output_option
@json_option
def command(
    series: str,
    data: Any,
    time: TimeColumn,
    lags: int | None,
    correlation: bool,
    level: float,
    plots: tuple[tuple[str, str], ...],
    output: str | None,
    as_json: bool,
) -> None:
    """Print the autocorrelation of a series, with Ljung-Box tests.

    The kinds of --plot are acf, series and lags.

    \b
    Examples:
      betahat acf sunspots example:sunspots --time year --lags 24
      betahat acf "sqrt(sunspots)" example:sunspots --plot acf acf.png --plot lags lags.png
    """
    if data is None:
        raise click.UsageError("Give a SERIES and its DATA.")
    table = acf(series, data, lags, time, level=level, correlation=correlation)
    for kind, path in plots:
        save_figure(table.plot(kind), path)
    if output:
        table.save(output)
    show(table, as_json)
