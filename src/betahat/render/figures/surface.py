"""A response surface as contours, with its stationary point."""

from __future__ import annotations

import numpy as np
from matplotlib.axes import Axes
from matplotlib.ticker import MaxNLocator

from betahat.effects.surface import Surface
from betahat.errors import ModelError, listing
from betahat.estimation.estimate import Estimate
from betahat.plotting.response import own_unit
from betahat.plotting.scatters import Scatters
from betahat.render.figures import marks
from betahat.render.figures.labels import short
from betahat.render.figures.style import INK, SEQUENTIAL, SIZE, VERMILION, Panel, WholeTicks, label_axes, legend
from betahat.table import number


def contour_panel(estimate: Estimate, surface: Surface, rows: Scatters | None) -> Panel:
    response, kinds = own_unit(estimate), estimate.design.plan.kinds
    heights, point = np.ma.masked_invalid(response.undo(surface.mean)), surface.stationary
    if not heights.count() or not np.ptp(heights.compressed()):
        raise ModelError(
            f"The fit gives no surface over {listing(surface.predictors)}: it is flat or cannot be estimated."
        )
    levels = MaxNLocator(10, steps=[1, 2, 5, 10]).tick_values(heights.min(), heights.max())
    across, up = (marks.as_dates if kinds.get(key) == "date" else np.asarray for key in surface.predictors)

    def draw(axes: Axes) -> None:
        filled = axes.contourf(across(surface.x), up(surface.y), heights, levels, cmap=SEQUENTIAL)
        axes.contour(across(surface.x), up(surface.y), heights, levels, colors="white", linewidths=0.6, linestyles="-")
        bar = axes.figure.colorbar(filled, ax=axes, label=short(response.name, 30), aspect=28, pad=0.02)
        bar.formatter = WholeTicks()
        bar.outline.set_visible(False)
        axes.use_sticky_edges = False
        axes.margins(0.025)
        axes.grid(False)
        if rows:
            x, y = (rows.column(key).values for key in surface.predictors)
            marks.dots(axes, across(x), up(y), INK, faint=len(x) > 100, scale=0.8)
        if point and _in_view(surface):
            x, y = point.place[:, None]
            star = axes.plot(across(x), up(y), "*", color=VERMILION, markersize=13, mec="white", mew=0.7, zorder=4)
            legend(axes, star, ["stationary point, of doubtful kind" if point.ridge else point.kind])
        label_axes(axes, *surface.predictors)

    return Panel(f"Fitted {response.centre} of {short(response.name, 24)}", draw, (SIZE[0], 3.8))


def _in_view(surface: Surface) -> bool:
    assert surface.stationary is not None
    return all(
        ends[0] <= at <= ends[-1] for at, ends in zip(surface.stationary.place, (surface.x, surface.y), strict=True)
    )


def contour_caption(estimate: Estimate, surface: Surface) -> str:
    point, response = surface.stationary, own_unit(estimate)
    if point is None or not np.isfinite(point.place).all():
        return surface.held
    place = " and ".join(f"{key} = {number(at)}" for key, at in zip(surface.predictors, point.place, strict=True))
    name = "saddle point" if point.fitted_kind == "saddle" else point.fitted_kind
    text = f"The fitted {name} is at {place}"
    height = float(response.undo(point.height.values)[0])
    if not point.inside:
        text += ", which is outside the data and so no more than a guess"
    elif np.isfinite(height):
        text += f", where {response.name} is {number(height)}"
    ridge = " The curvature is not clear in every direction, so the surface may be a ridge." * bool(point.ridge)
    return f"{text}.{ridge} {surface.held}".strip()
