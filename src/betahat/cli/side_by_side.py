"""`betahat side-by-side`"""

from __future__ import annotations

import os
from dataclasses import replace
from typing import Any

import click

from betahat.api.comparing import side_by_side
from betahat.api.fit import fit
from betahat.cli.common import fit_options, json_option, load_fits, refuse_fit_options, show, show_notes
from betahat.note import worded
from betahat.sources.options import Files


def _pairs(context: click.Context, option: click.Parameter, texts: tuple[str, ...]) -> dict[str, str]:
    """A name may have an = inside its brackets, as ns(age,df=3) has."""
    pairs = {}
    for text in texts:
        signs = (j for j, sign in enumerate(text) if sign == "=")
        closed = (j for j in signs if sum(map(text[:j].count, "([")) <= sum(map(text[:j].count, ")]")))
        if (cut := next(closed, None)) is None:
            raise click.BadParameter(f'Write it as "educ=Years of school", not {text!r}.')
        pairs[text[:cut].strip()] = text[cut + 1 :].strip()
    return pairs


def _levels(context: click.Context, option: click.Parameter, text: str | None) -> bool | list[float]:
    try:
        return False if text is None else [float(level) for level in text.split(",")]
    except ValueError:
        raise click.BadParameter(f"Give levels such as 0.1,0.05,0.01, or put it last; not {text!r:.60}.") from None


@click.command("side-by-side")
@click.option(
    "--keep", multiple=True, metavar="TERM", help="Show only these, in this order; * is any text. Repeatable."
)
@click.option("--drop", multiple=True, metavar="TERM", help="Hide these; a factor gets a row of 'yes'. Repeatable.")
@click.option("--labels", "words", multiple=True, metavar="NAME=TEXT", callback=_pairs, help="Repeatable.")
@click.option("--names", multiple=True, metavar="TEXT", help="A column's title. Repeat it for each model.")
@click.option(
    "--stars",
    is_flag=False,
    flag_value="0.05,0.01,0.001",
    metavar="[LEVELS]",
    callback=_levels,
    help="Mark p-values under these levels; alone, under 0.05,0.01,0.001.",
)
@click.option("--digits", default=3, show_default=True, help="The significant digits of an estimate.")
@click.option("--title", metavar="TEXT", help="The caption.")
@click.option("--notes", multiple=True, metavar="TEXT", help="One more note under the table. Repeatable.")
@click.option("--beneath/--no-beneath", default=True, help="Put standard errors beneath their estimates, or beside.")
@click.option("-o", "--output", metavar="FILE", help="Write the table: tex, docx, md, html, xlsx or csv.")
@json_option
@click.argument("formula", metavar="MODEL...")
@fit_options
def command(
    formula: str, data: Files | None, options: dict[str, Any], output: str | None, as_json: bool, **style: Any
) -> None:
    """Set models side by side, in a table for a paper.

    A MODEL is a formula or a saved model's path. DATA follows the last formula, and each formula is fitted to it
    with the same options, on all the rows that it can use.

    \b
    Examples:
      betahat side-by-side "price ~ area" "price ~ area + type" example:houses --drop type --stars -o models.tex
      betahat side-by-side "price ~ area" "price ~ area | neighborhood" example:houses --labels "area=Floor area"
    """
    given = [formula, *(map(str, data.paths) if data else ())]
    last = max((place for place, text in enumerate(given) if _is_formula(text)), default=len(given) - 1)
    texts, paths = given[: last + 1], tuple(given[last + 1 :])
    if _is_formula(texts[-1]) and not paths:
        raise click.UsageError("Give the DATA after the last formula.")
    if not paths:
        refuse_fit_options(options)
    rows = data and _held(replace(data, paths=paths))
    models = [fit(text, rows, **options) if _is_formula(text) else load_fits(text) for text in texts]
    style |= {"labels": style.pop("words"), "keep": style["keep"] or None, "names": style["names"] or None}
    table = side_by_side(*models, **style)
    if output:
        table.save(output)
    show(table, as_json)
    show_notes(dict.fromkeys(note for one in models if hasattr(one, "_model") for note in worded(one._model.reading)))


def _is_formula(text: str) -> bool:
    return "~" in text[1:] and not os.path.exists(text)


def _held(files: Files) -> Any:
    """Standard input and pipes can be read only once."""
    from betahat.sources.opening import open_source

    once = any(path == "-" or (os.path.exists(path) and not os.path.isfile(path)) for path in files.paths)
    return open_source(files) if once else files
