"""The interaction plot: the means of one factor's levels, with a line for each level of another."""

from __future__ import annotations

import numpy as np
from matplotlib.axes import Axes

from betahat.inference.distributions import percent
from betahat.plotting.interactions import CellMeans
from betahat.render.figures import marks
from betahat.render.figures.labels import short, shortened
from betahat.render.figures.style import COLOURS, DASHES, MARKERS, SIZE, Panel, label_axes, legend
from betahat.table.cells import cell_width

_CELLS_ACROSS = 50


def interaction_panel(means: CellMeans) -> Panel:
    (across, lines), (levels, labels) = means.factors, means.levels

    def draw(axes: Axes) -> None:
        handles, step = [], min(0.07, 0.4 / len(labels))
        for place, curve in enumerate(means.curves):
            x = np.arange(len(levels)) + (place - (len(labels) - 1) / 2) * step
            colour, marker = COLOURS[place], MARKERS[place]
            marks.intervals(axes, x, list(curve), colour, marker, upright=True, width=1.1)
            style = {"color": colour, "linestyle": DASHES[place % len(DASHES)], "marker": marker, "markersize": 4}
            handles += axes.plot(x, curve[0], zorder=3, linewidth=1.5, **style)  # type: ignore[arg-type]
        slanted = len(levels) * (max(map(cell_width, levels)) + 1) > _CELLS_ACROSS and len(levels) > 4
        room = 10 if slanted else _CELLS_ACROSS // len(levels) - 1
        axes.set_xticks(range(len(levels)), shortened(levels, room), rotation=40 * slanted)
        axes.set_xlim(-0.4, len(levels) - 0.6)
        axes.grid(False, axis="x")
        label_axes(axes, across, f"{means.response.centre.capitalize()} {means.response.name}")
        legend(axes, handles, labels, lines, lower=22 * slanted)

    return Panel(f"Interaction of {short(across, 12)} and {short(lines, 11)}", draw, (SIZE[0], SIZE[1] + 0.5))


def interaction_caption(means: CellMeans, level: float) -> str:
    scale = " on the fitted scale, though not in this unit" * (means.response.centre == "median")
    bars = f"Bars are {percent(level)} intervals. " * bool(np.isfinite(means.curves[:, 1:]).any())
    return (
        f"{bars}Without an interaction the lines would be parallel{scale}. "
        f"{'Only the commonest levels are drawn. ' * means.cut}{means.held}"
    ).strip()
