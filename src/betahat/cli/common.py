"""What the commands share: the options of a fit, and the way a result is printed."""

from __future__ import annotations

import functools
import json
import os
import re
import sys
from collections.abc import Callable, Iterable
from contextlib import ExitStack
from typing import Any

import click

import betahat
from betahat.api.fit import Fit, fit
from betahat.cli.data_options import data_options
from betahat.errors import BetahatError, ModelError, missing_extra
from betahat.table import Table, plain, printable, to_text
from betahat.table.shown import for_console

Command = Callable[..., Any]

output_option = click.option(
    "-o", "--output", metavar="FILE", help="Write the table: csv, xlsx, json, md, tex, html or docx."
)
coordinates_option = click.option(
    "--coordinates",
    metavar="X,Y",
    callback=lambda context, option, text: None if text is None else text.split(","),
    help="Two columns that place rows on a map.  [default: longitude, latitude]",
)
json_option = click.option("--json", "as_json", is_flag=True, help="Print the whole result as JSON.")
level_option = click.option("--level", default=0.95, show_default=True, help="The coverage of intervals.")
seed_option = click.option("--seed", default=0, show_default=True, help="The seed of simulations.")
weights_option = click.option("--weights", metavar="COLUMN", help='A column of weights, or an expression: "1/x^2".')
weighting_option = click.option(
    "--weighting", default="precision", metavar="KIND", help="What the weights are: precision, frequency or sampling."
)
time_option = click.option("--time", metavar="COLUMN", help="The numbers or dates that put the rows in order.")
cov_option = click.option(
    "--cov", default="classical", metavar="KIND", help="Robust errors: HC0 to HC3, HAC(8), CR2, DK."
)
errors_option = click.option("--errors", metavar="AR(P)", help="Autoregressive errors; AR alone chooses the order.")
unit_option = click.option("--unit", metavar="COLUMN", help="A panel's units, inside which lags stay.")
cluster_option = click.option(
    "--cluster",
    multiple=True,
    metavar="COLUMN",
    callback=lambda context, option, names: list(names) if len(names) > 1 else next(iter(names), None),
    help="Errors robust to correlation within its groups. Repeatable.",
)
exclude_option = click.option("--exclude", multiple=True, metavar="ROW", help="A row's number or label. Repeatable.")
label_option = click.option("--label", metavar="COLUMN", help="The column that names the rows.")


def scheduler_option(command: Command) -> Command:
    """Add --scheduler; the command receives a Dask client, or None, as `executor`."""

    @click.option("--scheduler", metavar="ADDRESS", help="A Dask scheduler whose workers read the files.")
    @functools.wraps(command)
    def connected(*arguments: Any, scheduler: str | None, **keywords: Any) -> Any:
        with ExitStack() as stack:
            return command(
                *arguments, executor=stack.enter_context(_client(scheduler)) if scheduler else None, **keywords
            )

    return connected


def _client(address: str) -> Any:
    try:
        from distributed import Client
    except ImportError:
        raise missing_extra("--scheduler", "dask") from None
    try:
        return Client(address, timeout=10)
    except (OSError, ValueError):
        raise BetahatError(f"No Dask scheduler answers at {address!r}. Start one with 'dask scheduler'.") from None


def fit_options(command: Command, further: tuple[str, ...] = ()) -> Command:
    """Add DATA... and the options of a fit; the command receives these, and the `further`, as `options`."""

    @data_options
    @weights_option
    @weighting_option
    @time_option
    @unit_option
    @cov_option
    @cluster_option
    @errors_option
    @exclude_option
    @label_option
    @scheduler_option
    @functools.wraps(command)
    def gathered(**keywords: Any) -> Any:
        names = ("weights", "weighting", "time", "unit", "cov", "cluster", "errors", "exclude", "label", "executor")
        options = {name: keywords.pop(name) for name in (*names, *further)}
        if keywords["data"] is None and not os.path.exists(keywords["formula"]):
            raise click.UsageError("Give a FORMULA and its DATA, or the path of a saved model.")
        return command(options=options, **keywords)

    return gathered


def refuse_fit_options(options: dict[str, Any]) -> None:
    if any(value not in (None, (), "classical", "precision") for value in options.values()):
        raise click.UsageError("A saved model is already fitted, and takes no options for fitting.")


def with_fit(
    command: Command, fitting: Command = fit, further: tuple[str, ...] = (), loading: Command | None = None
) -> Command:
    """Add FORMULA, DATA... and the options of a fit; the command receives the `Fit` as its first argument.

    A saved model's path may stand in place of both FORMULA and DATA. `fitting` also takes the `further` options.
    """

    @functools.wraps(command)
    def fitted(formula: str, data: Any, options: dict[str, Any], **keywords: Any) -> Any:
        if data is not None:
            return command(fitting(whole_formula(formula), data, **options), **keywords)
        refuse_fit_options(options)
        return command((loading or load_fit)(formula), **keywords)

    return click.argument("formula")(fit_options(fitted, further))


def whole_formula(text: str) -> str:
    """A first argument with no ~ is a file out of its place, or a formula that the shell has split."""
    if "~" not in text:
        raise click.UsageError(
            f"{text!r:.60} is no formula, as it has no ~. The FORMULA comes before the DATA, "
            'in quotes: "y ~ x + z" data.csv'
        )
    return text


def load_fits(path: str) -> Any:
    """A saved `Fit`, an autoregression's, or `ManyFits`."""
    model = betahat.load(path)
    return getattr(model, "fit", model)


def load_least_squares(path: str) -> Any:
    """A saved `Fit` or `ManyFits`."""
    found = load_fits(path)
    if hasattr(found, "_prediction_tables"):
        takers = "'betahat predict' or 'betahat score'"
        raise ModelError(
            f"{path!r} holds a penalised or an averaged fit, which this command does not take. Use {takers}."
        )
    return found


def load_fit(path: str) -> Fit:
    found = load_least_squares(path)
    if not isinstance(found, Fit):
        raise ModelError(f"{path!r} holds many fits, which only 'betahat fit' and 'betahat predict' take.")
    return found


def show(shown: Any, as_json: bool = False, data: Any = None) -> None:
    """Print a result whole: as text, or as JSON of `data` (by default, of the result itself)."""
    if as_json:
        data = shown if data is None else data
        click.echo(json.dumps(plain(data), indent=2, allow_nan=False))
        if isinstance(data, Table):
            show_notes(data.notes)
        return
    colour = sys.stdout.isatty() and not os.environ.get("NO_COLOR") and os.environ.get("TERM") != "dumb"
    text = to_text(shown, colour=colour, whole=True)
    click.echo(for_console(text), color=colour)


def show_notes(notes: Iterable[str]) -> None:
    """On standard error, for rows that go to a file or a JSON list, where notes have no place."""
    for note in notes:
        click.echo(printable(note), err=True)


def parse_case(text: str) -> dict[str, Any]:
    """One case typed as "age=20, type=detached". Values stay text, which the model reads as its columns require."""
    case: dict[str, Any] = {}
    name = ""
    for piece in re.split(r",(?![^()=]*\)[^,]*=)", text):  # but not inside a name, as in lag(x, 2)=5
        if "=" in piece:
            name, _, value = (part.strip() for part in piece.partition("="))
            name = name.strip("`")
            case[name] = value
        elif name:
            case[name] += f",{piece}"
        else:
            raise BetahatError(f"Write a case as 'age=20, type=detached', not {text!r}.")
    return case
