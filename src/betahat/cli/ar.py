"""`betahat ar`"""

from __future__ import annotations

import os
from pathlib import Path
from typing import Any

import click

from betahat.api.loading import load
from betahat.api.pictures import save_figure
from betahat.api.series import Autoregression, ar
from betahat.cli.common import json_option, level_option, seed_option, show
from betahat.cli.data_options import data_options
from betahat.cli.series_options import plot_option, time_options
from betahat.errors import ModelError
from betahat.sources.opening import open_source
from betahat.spelling import for_shell
from betahat.table import Page, Table, printable


@click.command("ar")
@click.argument("series")
@data_options
@time_options
@click.option("--order", type=int, help="The number of lags. By default it is chosen.")
@click.option("--max-order", type=int, help="The highest order to try.")
@click.option("--criterion", metavar="NAME", help="aic (the default) or bic, to choose the order by.")
@click.option("--steps", "--forecast", "steps", type=int, metavar="N", help="Forecast so many steps.")
@click.option("--future", metavar="FILE", help="The other predictors' values at those steps.")
@click.option("--backtest", is_flag=True, help="Add the errors of past forecasts, beside those of naive ones.")
@click.option("--origins", type=int, metavar="N", help="Backtest from each of the last N steps.")
@click.option("--season", type=int, metavar="N", help="The period of the backtest's seasonal naive forecast.")
@click.option("--turning-points", is_flag=True, help="Add the probabilities of the next peak and trough.")
@click.option("--window", default=2, show_default=True, help="A peak is higher than so many values to either side.")
@click.option("--spectrum", is_flag=True, help="Add the spectrum's peaks; with --json, the spectrum too.")
@click.option("--share", nargs=2, type=float, metavar="LOW HIGH", help="Add the variance's share at these frequencies.")
@level_option
@seed_option
@plot_option
@click.option("--save", metavar="MODEL.json", help="Save the model, to forecast from later.")
@click.option("-o", "--output", "--report", metavar="FILE", help="The report (html), or the forecast (csv, xlsx, ...).")
@json_option
def command(series: str, data: Any, steps: int | None, future: Any, as_json: bool, **options: Any) -> None:
    """Fit an autoregression, and forecast from it.

    SERIES is a column, an expression, or a formula with other predictors. A saved model's path may stand in place of
    both SERIES and DATA. The kinds of --plot are forecast, series, acf, lags, residuals, orders, roots, spectrum,
    turning_points and backtest.

    \b
    Examples:
      betahat ar sunspots example:sunspots --time year --steps 12 --turning-points
      betahat ar "sqrt(sunspots) ~ trend" example:sunspots --order 9 --save model.json
      betahat ar "sqrt(sunspots)" example:sunspots --backtest
      betahat ar model.json --steps 5 --json
      betahat ar sunspots example:sunspots --time year --spectrum -o sunspots.html
    """
    given = {name: options[name] for name in ("time", "order", "max_order", "criterion") if options[name] is not None}
    model = ar(series, data, **given) if data is not None else _loaded(series, given)
    output, level, seed, window = (options[name] for name in ("output", "level", "seed", "window"))
    reports = output is not None and Path(output).suffix.lower() in (".html", ".htm")
    tested = {name: options[name] for name in ("origins", "season") if options[name] is not None}
    backtests = options["backtest"] or bool(tested)
    # Where the other predictors' future is unknown, --steps can be meant only for the backtest.
    only_past = backtests and bool(model.process.origin.columns) and not model.process.origin.trailing
    forecasts = (steps is not None and not only_past) or future is not None or (output is not None and not reports)
    future = future and open_source(future)  # once, since standard input cannot be read again
    tables: dict[str, Table] = {}
    if forecasts:
        tables["forecast"] = model.forecast(steps, future, level, seed=seed)
    if backtests:
        tables["backtest"] = model.backtest(steps, level=level, seed=seed, **tested)
    if options["turning_points"]:
        tables["turning_points"] = model.turning_points(steps, future, window, seed=seed)
    if options["spectrum"]:
        tables["peaks"] = model.peaks()
        tables |= {"spectrum": model.spectrum(level=level, seed=seed)} if as_json else {}
    if options["share"]:
        low, high = options["share"]
        tables["variance_share"] = model.variance_share(low, high, level, seed=seed)
    with for_shell(not as_json):  # JSON is the same data as the library gives
        shown = model.to_dict(level, seed) | tables if as_json else _page(model.page(level, seed), tables)
    for kind, path in options["plots"]:
        save_figure(model.plot(kind, steps, future, level=level, window=window, seed=seed, **tested), path)
    if options["save"]:
        model.save(options["save"])
    if reports:
        model.report(output, steps, future, level=level, window=window, seed=seed, **tested)
    elif output is not None:
        tables["forecast"].save(output)
    show(shown, as_json)
    if reports:
        click.echo(printable(f"Wrote {output}"), err=as_json)


def _page(summary: Page, tables: dict[str, Table]) -> Page:
    return Page(summary.title, [*summary.blocks, *tables.values()])


def _loaded(path: str, given: dict[str, Any]) -> Autoregression:
    if not os.path.exists(path):
        raise click.UsageError("Give a SERIES and its DATA, or the path of a saved autoregression.")
    if given:
        raise click.UsageError("A saved model is already fitted, and takes no options for fitting.")
    model = load(path)
    if not isinstance(model, Autoregression):
        raise ModelError(f"{path!r} is an ordinary fit, not an autoregression. Use 'betahat predict' with it.")
    return model
