"""A report's last section: how the data was read, which rows were dropped, and how to make the report again."""

from __future__ import annotations

from betahat.design.evaluate import date_label
from betahat.design.plan import holds
from betahat.design.transforms import lone_column
from betahat.errors import listing
from betahat.estimation.migration import without_quoted_lines
from betahat.estimation.model import Model
from betahat.render.report.document import Listing, Part, Section
from betahat.render.report.invocation import Invocation
from betahat.render.summary import rows_used, setting
from betahat.selection.notes import is_selected
from betahat.table import Facts, Table, number

_MOST_COLUMNS = 40


def provenance(invocation: Invocation) -> Section:
    model, again = invocation.model, invocation.text("report.html")
    blocks: list[Part] = [
        Facts({"Source": model.source.label, "Rows": rows_used(model.estimate)}),
        *(without_quoted_lines(note) if isinstance(note, str) else str(note) for note in model.reading),
        _columns(model),
        Listing(again if invocation.in_shell else f"import betahat as bh\n\n{again}", "To make this report again"),
        " ".join(invocation.explanations()),
    ]
    plan = model.estimate.design.plan
    others = [name.key for name in plan.also if name not in plan.formula.inputs]
    if invocation.command == "report" and others and model.has_rows:
        blocks.append(f"This model was held to the rows that also have {listing(others)}. Leave any others out first.")
    if invocation.command == "report" and model.has_rows and is_selected(model.remarks):
        blocks.append("That fits the chosen model alone. The selection's own report repeats the search too.")
    return Section("The data", blocks)


def _columns(model: Model) -> Table:
    estimate = model.estimate
    plan = estimate.design.plan
    levels = {
        name.key: labels
        for factor, labels in estimate.design.factors.items()
        if (name := lone_column(factor.expression))
    }

    counts = setting(estimate).get("absorbed", {})

    def values(name: str) -> str:
        if name in counts:
            return f"{counts[name]:,} levels"
        if name in levels:
            return f"{len(levels[name]):,} levels: {listing(levels[name], 6)}"
        if name not in estimate.spreads:
            return ""
        low, high, mean, _ = estimate.spreads[name]
        if plan.kinds[name] == "date":
            return f"{date_label(low)} to {date_label(high)}"
        return f"{number(low, 6)} to {number(high, 6)}, mean {number(mean)}"

    names = list(plan.kinds)[:_MOST_COLUMNS]
    columns = {
        "Column": names,
        "Read as": [
            "an absorbed factor" if name in counts else "a factor" if name in levels else holds(plan.kinds[name])
            for name in names
        ],
        "In the rows used": list(map(values, names)),
    }
    more = len(plan.kinds) - len(names)
    return Table(columns, notes=[f"And {more:,} more columns."] if more else [])
