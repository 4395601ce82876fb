"""The scatter matrix."""

from __future__ import annotations

from collections.abc import Sequence

import numpy as np
from matplotlib.axes import Axes
from matplotlib.ticker import MaxNLocator

from betahat.errors import DataError, LimitError, ModelError
from betahat.plotting.scatters import Scatters, Variate
from betahat.render.figures import marks
from betahat.render.figures.labels import short
from betahat.render.figures.style import BLUE, GREY, INK, SMALL_TYPE, Panel, WholeTicks

MOST_VARIATES = 8


def scatter_matrix(rows: Scatters, variates: Sequence[Variate]) -> Panel:
    """Scatters under the diagonal, histograms on it, and correlations over it."""
    count = len(variates)
    if count < 2:
        raise ModelError("A scatter matrix needs two columns of numbers. Name them after the kind of picture.")
    if count > MOST_VARIATES:
        raise LimitError(f"A scatter matrix shows at most {MOST_VARIATES} columns, not {count}. Name the ones to show.")
    for variate in variates:
        if variate.labels or np.isnan(variate.values).all():
            raise DataError(f"A scatter matrix needs columns of numbers, but {variate.name!r} has none.")

    def draw(frame: Axes) -> None:
        frame.set_axis_off()
        side = 1 / count
        for down, y in enumerate(variates):
            for across, x in enumerate(variates):
                left, bottom = across * side, 1 - (down + 1) * side
                if across <= down:
                    axes = frame.inset_axes((left, bottom, 0.93 * side, 0.93 * side))
                    _cell(axes, rows, x, y, across == 0, down == count - 1)
                elif not np.isnan(r := rows.correlation(x, y)):
                    text = frame.text(left + side / 2, bottom + side / 2, f"{r:z.2f}".replace("-", "−"))
                    colour = INK if abs(r) > 0.5 else GREY
                    text.set(size=SMALL_TYPE + 5 * abs(r), color=colour, ha="center", va="center")

    inches = max(4.4, 0.6 + 1.2 * count)
    return Panel("Scatter matrix, with correlations", draw, (inches, 0.95 * inches))


def _cell(axes: Axes, rows: Scatters, x: Variate, y: Variate, leftmost: bool, lowest: bool) -> None:
    shown = ~np.isnan(x.values + y.values)
    if x is y:
        axes.stairs(*marks.histogram(x.values[shown & rows.sample.random], 20), fill=True, color=BLUE, alpha=0.45)
    else:
        marks.dots(axes, x.values[shown], y.values[shown], scale=0.7)
    axes.grid(False)
    for axis, variate, outer, ticked in (
        (axes.xaxis, x, lowest, lowest),
        (axes.yaxis, y, leftmost, leftmost and x is not y),
    ):
        axis.set_label_text(short(variate.name, 14, rows.names) if outer else "", size=SMALL_TYPE)
        if ticked and not variate.dates:
            axis.set_major_locator(MaxNLocator(3, steps=[1, 2, 5, 10], prune="upper"))
            axis.set_major_formatter(WholeTicks())
        else:
            axis.set_ticks([])
