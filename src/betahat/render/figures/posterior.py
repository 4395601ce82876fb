"""Pictures of the posterior: histograms of draws, and the contours of two coefficients."""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from functools import partial
from typing import Any

import numpy as np
from matplotlib.axes import Axes
from matplotlib.colors import to_rgb

from betahat.errors import ModelError
from betahat.inference.distributions import percent
from betahat.plotting.regions import through_zero
from betahat.posterior.draws import Draws
from betahat.posterior.region import Region
from betahat.render.figures import marks
from betahat.render.figures.style import BLUE, GREEN, INK, SIZE, VERMILION, Panel, label_axes, legend
from betahat.table import number, p_value

_WIDEST_TOGETHER = 4
_CURVES: dict[str, dict[str, Any]] = {
    "data alone": {"color": INK, "linestyle": ":", "linewidth": 1.4},
    "prior": {"color": GREEN, "linestyle": "--"},
}
_TAIL = 0.001
"""Left off each end, where a heavy tail would squeeze the rest into one bar."""


def draws_histogram(
    draws: Draws, title: str, name: str, level: float, beside: Mapping[str, Any] | None = None
) -> Panel:
    """`beside` has SciPy's distributions to draw over it: the "prior", and that of the "data alone"."""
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
        curves = _curves(axes, beside or {}, edges[0], edges[-1])
        if axes.dataLim.x0 < 0 < axes.dataLim.x1:
            marks.reference_line(axes, upright=True)
        axes.set_yticks([])
        label_axes(axes, name, "Density")
        interval = f"{percent(level)} HPD: {number(lower, digits)} to {number(upper, digits)}"
        legend(
            axes,
            [line, within, *curves],
            [f"median {number(median, digits)}", interval, *(beside or ())],
            columns=2 * bool(curves),
        )

    return Panel(title, draw, (SIZE[0], SIZE[1] + 0.2 + 0.2 * bool(beside)))


def _curves(axes: Axes, distributions: Mapping[str, Any], low: float, high: float) -> list[Any]:
    """The axis grows to hold each density, unless that one already covers it and is many times as wide."""
    spans = [one.interval(0.99) for one in distributions.values()]
    for start, stop in spans:
        if stop - start < 6 * (high - low) or not start < low < high < stop:
            low, high = min(low, start), max(high, stop)
    x = np.unique(np.clip([np.linspace(start, stop, 200) for start, stop in [(low, high), *spans]], low, high))
    return [axes.plot(x, one.pdf(x), **_CURVES[name])[0] for name, one in distributions.items()]


def contours(regions: Sequence[Region], data_alone: Region | None = None) -> list[Panel]:
    """Regions of the same two coefficients, the widest first. A far contour through zero has a panel of its own.

    With a prior, the region of the `data_alone` is drawn in place of that contour.
    """
    first = regions[0]
    ellipse, width = (data_alone.boundary_points(), 0.0) if data_alone else through_zero(first)

    def draw(with_zero: bool, axes: Axes) -> None:
        handles: list[Any] = []
        for place, region in enumerate(regions):
            points, shade = region.boundary_points(), 0.16 + 0.5 * place / len(regions)
            for piece in np.split(points, np.flatnonzero(np.isnan(points[:, 0]))):
                x, y = piece[~np.isnan(piece[:, 0])].T
                (patch,) = axes.fill(x, y, facecolor=_tint(shade), edgecolor=BLUE, linewidth=0.8)
            handles.append(patch)
        axes.plot(*first.centre, "+", color=INK, markersize=8)
        handles, labels = handles[::-1], [percent(region.level) for region in regions[::-1]]
        if data_alone:
            handles += axes.plot(*ellipse.T, **_CURVES["data alone"])
            labels.append("data alone")
        elif with_zero:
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
