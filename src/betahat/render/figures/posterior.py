"""Pictures of the posterior: histograms of draws, and the contours of two coefficients."""

from __future__ import annotations

from collections.abc import Sequence
from functools import partial
from typing import Any

import numpy as np
from matplotlib.axes import Axes
from matplotlib.colors import to_rgb

from betahat.errors import ModelError
from betahat.inference.distributions import percent
from betahat.plotting.regions import through_zero
from betahat.posterior.draws import Draws
from betahat.posterior.sampling import Region
from betahat.render.figures import marks
from betahat.render.figures.style import BLUE, INK, SIZE, VERMILION, Panel, label_axes, legend
from betahat.table import number, p_value

_WIDEST_TOGETHER = 4
_TAIL = 0.001
"""Left off each end, where a heavy tail would squeeze the rest into one bar."""


def draws_histogram(draws: Draws, title: str, name: str, level: float) -> Panel:
    if not np.isfinite(draws.draws).all():
        raise ModelError(f"{title} cannot be drawn: it rests on a missing value, or cannot be estimated.")
    (lower, upper), (low, high) = draws.hpd(level), draws.interval(max(1 - 2 * _TAIL, level))
    median = float(np.median(draws.draws))
    counts, edges = marks.histogram(draws.draws[(draws.draws >= low) & (draws.draws <= high)], 50)
    density = counts / (len(draws) * np.diff(edges))
    digits = (
        min(12, max(3, 2 + int(np.log10(max(abs(lower), abs(upper)) / (upper - lower) + 1)) + 1))
        if upper > lower
        else 3
    )

    def draw(axes: Axes) -> None:
        axes.stairs(density, edges, fill=True, color=BLUE, alpha=0.25)
        inner = np.clip(edges, lower, upper)
        within = axes.stairs(density, inner, fill=True, color=BLUE, alpha=0.55)
        line = axes.axvline(median, color=VERMILION)
        if edges[0] < 0 < edges[-1]:
            marks.reference_line(axes, upright=True)
        axes.set_yticks([])
        label_axes(axes, name, "Density")
        interval = f"{percent(level)} HPD: {number(lower, digits)} to {number(upper, digits)}"
        legend(axes, [line, within], [f"median {number(median, digits)}", interval])

    return Panel(title, draw, (SIZE[0], SIZE[1] + 0.2))


def contours(regions: Sequence[Region]) -> list[Panel]:
    """Regions of the same two coefficients, the widest first. A far contour through zero has a panel of its own."""
    first = regions[0]
    ellipse, width = through_zero(first)

    def draw(with_zero: bool, axes: Axes) -> None:
        handles: list[Any] = []
        for place, region in enumerate(regions):
            x, y = region.boundary_points().T
            shade = 0.16 + 0.5 * place / len(regions)
            handles += axes.fill(x, y, facecolor=_tint(shade), edgecolor=BLUE, linewidth=0.8)
        axes.plot(*first.centre, "+", color=INK, markersize=8)
        handles, labels = handles[::-1], [percent(region.level) for region in regions[::-1]]
        if with_zero:
            handles += axes.plot(*ellipse.T, color=VERMILION, linewidth=1.3, linestyle="--")
            axes.plot(0, 0, "o", color=VERMILION, markersize=4, zorder=4)
            labels.append("through 0")
        for (low, high), upright in ((axes.get_xlim(), True), (axes.get_ylim(), False)):
            if low - 0.25 * (high - low) < 0 < high + 0.25 * (high - low):
                marks.reference_line(axes, upright=upright)
        label_axes(axes, *first.names)
        legend(axes, handles, labels, columns=4)

    near, size = width <= _WIDEST_TOGETHER, (SIZE[0], 4.0)
    panel = Panel("Regions of highest posterior density", partial(draw, near), size)
    return [panel] if near else [panel, Panel("The contour through zero", partial(draw, True), size)]


def contours_caption(region: Region) -> str:
    return (
        f"The posterior probability outside the contour through 0 is {p_value(region.outside_zero)}. "
        "That is the p-value of the F test that both coefficients are 0."
    )


def _tint(strength: float) -> tuple[float, ...]:
    return tuple(1 - strength * (1 - channel) for channel in to_rgb(BLUE))
