"""Coefficients with their intervals."""

from __future__ import annotations

from collections.abc import Sequence

import numpy as np
from matplotlib.axes import Axes

from betahat.errors import ModelError
from betahat.estimation.estimate import Estimate
from betahat.inference.distributions import percent
from betahat.inference.statistics import coefficient_table, t_values
from betahat.plotting.partial import natural_steps
from betahat.render.figures import marks
from betahat.render.figures.style import BLUE, GREY, Panel, label_axes

MOST_COEFFICIENTS = 40


def slopes_of(estimate: Estimate) -> list[int]:
    """The columns that have a coefficient, less the intercept."""
    return [int(j) for j in estimate.kept if j or not estimate.design.formula.intercept]


def strongest(estimate: Estimate, columns: Sequence[int], most: int) -> list[int]:
    """Those with the largest t, still in their order."""
    sizes = np.nan_to_num(np.abs(t_values(estimate)[list(columns)]))
    return [columns[place] for place in np.sort(np.argsort(-sizes, kind="stable")[:most])]


def forest(estimate: Estimate, columns: Sequence[int], level: float, scaled: bool) -> Panel:
    shown = strongest(estimate, columns, MOST_COEFFICIENTS)
    if not shown:
        raise ModelError("The model has no coefficient to draw.")
    table = coefficient_table(estimate, level).take(shown)
    steps = natural_steps(estimate)[shown] if scaled else 1.0
    curve = np.array([table[name] * steps for name in ("estimate", "lower", "upper")])
    clear = (curve[1] > 0) | (curve[2] < 0)

    def draw(axes: Axes) -> None:
        marks.reference_line(axes, upright=True)
        marks.intervals(axes, np.flatnonzero(clear), list(curve[:, clear]), BLUE)
        marks.intervals(axes, np.flatnonzero(~clear), list(curve[:, ~clear]), GREY, "s")
        marks.name_rows(axes, table["term"].tolist())
        cut = f"the {len(shown)} with the largest t" if len(shown) < len(columns) else ""
        label_axes(axes, "Per SD, or per level" if scaled else "Estimate", cut)

    return Panel(
        f"Coefficients, with {percent(level)} intervals",
        draw,
        marks.size_for_rows(len(shown), least=min(1.2 + 0.3 * len(shown), 3.2)),
    )
