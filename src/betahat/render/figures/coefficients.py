"""Coefficients with their intervals."""

from __future__ import annotations

from collections.abc import Sequence

from matplotlib.axes import Axes

from betahat.design.design import Design
from betahat.errors import ModelError
from betahat.estimation.estimate import Estimate
from betahat.inference.distributions import checked_level, percent
from betahat.plotting.coefficients import MOST_COEFFICIENTS, intervals, strongest
from betahat.render.figures import marks
from betahat.render.figures.labels import short
from betahat.render.figures.style import Panel, label_axes
from betahat.table.cells import cell_width


def _label(design: Design, j: int) -> str:
    """A name that is too long is told by its parts, and a level by itself where that leaves no doubt of its factor."""
    column = design.layout.columns[j]
    if cell_width(column.name) <= marks.ROW_LABEL or any(which for _, which in column.product):
        return column.name
    names = [variable.name for variable in design.formula.variables]
    room = (marks.ROW_LABEL + 1) // (len(column.product) + len(column.cell)) - 1
    parts = [short(variable.name, room, names) for variable, _ in column.product]
    for factor, level in column.cell:
        plain = cell_width(level) > 3 and sum(level in levels for levels in design.factors.values()) == 1
        name = "" if plain else short(factor.name, max(room - cell_width(level) - 2, room // 2), names)
        text = short(level, max(room - (0 if plain else cell_width(name) + 2), 4), design.factors[factor])
        parts.append(text if plain else f"{name}[{text}]")
    return ":".join(parts)


def forest(estimate: Estimate, columns: Sequence[int], level: float, scaled: bool) -> Panel:
    shown = strongest(estimate, columns, MOST_COEFFICIENTS)
    if not shown:
        raise ModelError("The model has no coefficient to draw.")
    curve = intervals(estimate, shown, checked_level(level), scaled)

    def draw(axes: Axes) -> None:
        marks.forest(axes, curve, [_label(estimate.design, j) for j in shown])
        cut = f"the {len(shown)} with the largest t" if len(shown) < len(columns) else ""
        label_axes(axes, "Per SD, or per level" if scaled else "Estimate", cut)

    return Panel(
        f"Coefficients, with {percent(level)} intervals",
        draw,
        marks.size_for_rows(len(shown), least=min(1.2 + 0.3 * len(shown), 3.2)),
    )
