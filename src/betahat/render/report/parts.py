"""What the reports share in putting their parts together."""

from __future__ import annotations

import math
from collections.abc import Iterable

from betahat.errors import LimitError, ModelError, counted
from betahat.estimation.estimate import Estimate
from betahat.estimation.model import Model
from betahat.formula.syntax import Name
from betahat.inference import statistics
from betahat.inference.response import response_scale
from betahat.plotting.response import error_at_centre
from betahat.render.commands import files_of
from betahat.render.figures.labels import short
from betahat.render.report.document import Part
from betahat.table import Table, notes_of, number

NO_ROWS = "This needs the rows, which a saved model does not hold. Fit the model to its data to see it."
_MOST_ROWS = 300


def as_far_as_applies(parts: Iterable[Part]) -> list[Part]:
    """The parts, up to one that the model cannot give; the reason stands in its place. Any other error is a fault."""
    made: list[Part] = []
    try:
        for part in parts:
            made.append(part)  # one by one, to keep those before an error
    except (ModelError, LimitError) as reason:
        made.append(str(reason))
    return made


def without(table: Table, *names: str) -> Table:
    """A table less some columns, the notes on those columns, and hints that only a programmer could use."""
    notes = [
        note
        for note in notes_of(table)
        if getattr(note, "column", None) not in names and not getattr(note, "hint", False)
    ]
    return Table({name: table[name] for name in table if name not in names}, table.title, notes)


def first_rows(table: Table, most: int = _MOST_ROWS) -> Table:
    if len(table) <= most:
        return table
    note = f"These are the first {most:,} of {len(table):,} rows."
    return Table({name: table[name][:most] for name in table}, table.title, (note, *notes_of(table)))


def rows_of(model: Model) -> str:
    """How many rows, and of which file."""
    rows = counted(model.estimate.n, "case" if model.estimate.design.plan.by_frequency else "row")
    return f"{rows} of {model.source.label}" if files_of(model) else rows


def typical_error(estimate: Estimate, label: str) -> tuple[str, str]:
    """Sigma at the mean weight, with its label. For a transformed response, it is what this stands for in its unit."""
    sigma, scale = statistics.typical_error(estimate), response_scale(estimate)
    response = estimate.design.formula.response
    if scale and scale.proportional and 0 < (spread := sigma * abs(scale.log_of_base)) < 12:
        factor = math.exp(spread)
        return f"{number(100 * (factor - 1), 2)}%" if factor < 1.5 else f"× {number(factor, 2)}", label
    error, centre = error_at_centre(estimate)
    if scale and math.isfinite(error):
        return number(error, 3), f"{label} in {short(scale.name, 24)}" + f", near {number(centre, 3)}" * (
            not scale.linear
        )
    plain = response is None or isinstance(response.expression, Name)
    return number(sigma, 3), label if plain else f"{label}, on the fitted scale"


def share_words(value: float) -> str:
    """Never 100% for what falls short of it."""
    if math.isnan(value):
        return "undefined"
    decimals = 1 if value <= 0.999 or value >= 1 else min(-math.floor(math.log10(1 - value)) - 2, 9)
    return f"{100 * value:.{decimals}f}%".replace("100.0%", "100%")
