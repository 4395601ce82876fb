"""Pictures of the posterior: histograms of draws, and the contours of two coefficients."""

from __future__ import annotations

from collections.abc import Sequence

import numpy as np
from matplotlib.axes import Axes
from matplotlib.colors import to_rgb

from betahat.errors import ModelError
from betahat.inference.distributions import percent
from betahat.posterior.draws import Draws
from betahat.posterior.sampling import Region
from betahat.render.figures import marks
from betahat.render.figures.style import BLUE, INK, SIZE, VERMILION, Panel, label_axes, legend
from betahat.table import number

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


def contours(regions: Sequence[Region]) -> Panel:
    """Regions of the same two coefficients, the widest first."""
    first = regions[0]

    def draw(axes: Axes) -> None:
        handles = []
        for place, region in enumerate(regions):
            x, y = region.boundary_points().T
            shade = 0.16 + 0.5 * place / len(regions)
            handles += axes.fill(x, y, facecolor=_tint(shade), edgecolor=BLUE, linewidth=0.8)
        axes.plot(*first.centre, "+", color=INK, markersize=8)
        for (low, high), upright in ((axes.get_xlim(), True), (axes.get_ylim(), False)):
            if low - 0.25 * (high - low) < 0 < high + 0.25 * (high - low):
                marks.reference_line(axes, upright=upright)
        label_axes(axes, *first.names)
        legend(axes, handles[::-1], [percent(region.level) for region in regions[::-1]])

    return Panel("Regions of highest posterior density", draw, (SIZE[0], 4.0))


def _tint(strength: float) -> tuple[float, ...]:
    return tuple(1 - strength * (1 - channel) for channel in to_rgb(BLUE))
