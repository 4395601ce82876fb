"""The marks that many pictures share: clouds of points, curves with their bands, and rows of intervals."""

from __future__ import annotations

from collections.abc import Sequence
from typing import Any

import numpy as np
from matplotlib.axes import Axes
from matplotlib.lines import Line2D

from betahat.arrays import Floats
from betahat.render.figures.labels import shortened
from betahat.render.figures.style import BLUE, GREY, SIZE, SMALL_TYPE
from betahat.table.cells import cell_width

ROW_LABEL = 32
"""The widest label of a row, in cells."""
_MOST_AS_SHAPES = 250
"""In a vector file, a larger cloud is one image."""
_LONE_CELLS = 36


def dot_size(count: int) -> float:
    """The diameter, in points, of each of so many dots."""
    return float(np.interp(np.log10(max(count, 1)), [1.5, 2.5, 3.7], [5.0, 3.6, 2.2]))


def dots(axes: Axes, x: Any, y: Any, colour: str = BLUE, among: int = 0, faint: bool = False, scale: float = 1) -> None:
    """A cloud, paler the more points there are (`among`, if it is one of several). Lone points stay easy to see."""
    count = among or len(x)
    opacity = float(np.interp(np.log10(max(count, 1)), [1.5, 2.5, 3.7], [0.75, 0.5, 0.24])) * (0.7 if faint else 1)
    style: dict[str, Any] = {
        "color": colour,
        "markeredgewidth": 0,
        "rasterized": count > _MOST_AS_SHAPES,
        "zorder": 1.6,
    }
    lone = _lone(x, y) if len(x) > 1000 else np.zeros(len(x), bool)
    axes.plot(x[~lone], y[~lone], "o", markersize=scale * dot_size(count), alpha=opacity, **style)
    if lone.any():
        axes.plot(
            x[lone], y[lone], "o", markersize=scale * dot_size(count) + 0.4, alpha=0.45 if faint else 0.6, **style
        )


def _lone(x: Any, y: Any) -> Any:
    cell = 0
    for values in (x.astype(float), y.astype(float)):
        cell = cell * (_LONE_CELLS + 1) + ((values - values.min()) / (np.ptp(values) or 1) * _LONE_CELLS).astype(int)
    return np.bincount(cell)[cell] == 1


def band(axes: Axes, x: Any, curve: Sequence[Floats], colour: str, dashes: Any = "-", opacity: float = 0.18) -> Line2D:
    """A curve between its limits, given as (centre, lower, upper)."""
    centre, lower, upper = curve
    axes.fill_between(x, lower, upper, color=colour, alpha=opacity, linewidth=0, zorder=2)
    return axes.plot(x, centre, color=colour, linestyle=dashes, zorder=3)[0]


def intervals(
    axes: Axes,
    places: Any,
    curve: Sequence[Floats],
    colour: str,
    marker: str = "o",
    upright: bool = False,
    width: float = 1.8,
) -> Line2D:
    """Estimates with their limits, one to a row, or if `upright` one to a column."""
    centre, lower, upper = curve
    (axes.vlines if upright else axes.hlines)(places, lower, upper, color=colour, linewidth=width, zorder=3)
    x, y = (places, centre) if upright else (centre, places)
    return axes.plot(x, y, marker, color=colour, markersize=5.5, markeredgecolor="white", mew=0.6, zorder=4)[0]


def forest(axes: Axes, curve: Floats, labels: Sequence[str]) -> None:
    """A named row for each estimate and its limits. Those whose interval spans 0 are grey squares."""
    clear = (curve[1] > 0) | (curve[2] < 0)
    reference_line(axes, upright=True)
    intervals(axes, np.flatnonzero(clear), list(curve[:, clear]), BLUE)
    intervals(axes, np.flatnonzero(~clear), list(curve[:, ~clear]), GREY, "s")
    name_rows(axes, labels)


def name_rows(axes: Axes, labels: Sequence[str]) -> None:
    axes.set_yticks(range(len(labels)), shortened(labels, ROW_LABEL))
    axes.set_ylim(len(labels) - 0.4, -0.6)
    axes.grid(False, axis="y")


def cut_note(shown: int, levels: int) -> str:
    return f"the {shown} commonest" if shown < levels else ""


def size_for_rows(count: int, least: float = SIZE[1]) -> tuple[float, float]:
    return SIZE[0], max(least, 0.9 + 0.17 * count)


def jittered(places: Any, width: float = 0.28) -> Floats:
    """Spread by the golden ratio's sequence, which is even and needs no seed."""
    result: Floats = places + width * (2 * (np.arange(len(places)) * 0.6180339887 % 1) - 1)
    return result


def reference_line(axes: Axes, value: float = 0.0, upright: bool = False) -> None:
    (axes.axvline if upright else axes.axhline)(value, color=GREY, linewidth=0.9, zorder=1.8)


def name_points(axes: Axes, x: Floats, y: Floats, names: Sequence[str], weight: Floats, most: int = 3) -> None:
    """Write the names of the points of greatest `weight`, on whichever side of each is still free."""
    if not len(x):
        return
    axes.autoscale_view()
    across, up = axes.transLimits.transform(np.column_stack([x, y])).T
    taken: list[tuple[float, float, float]] = []
    places = np.unique(np.column_stack([x, y]), axis=0, return_index=True)[1]  # a row's copies are named once
    chosen = places[np.argsort(-weight[places], kind="stable")[:most]]
    for i, name in zip(chosen, shortened([names[i] for i in chosen], 18), strict=True):
        length = 0.025 + 0.021 * cell_width(name)  # as a share of the axes' width
        for side in (-1, 1) if across[i] > 0.5 else (1, -1):
            left, right = sorted((across[i], across[i] + length * side))
            if left > 0 and right < 1 and all(left >= b or right <= a or abs(up[i] - c) > 0.06 for a, b, c in taken):
                taken.append((left, right, up[i]))
                text = axes.annotate(name, (x[i], y[i]), (4 * side, 0), textcoords="offset points")
                text.set(ha="left" if side > 0 else "right", va="center", fontsize=SMALL_TYPE, in_layout=False)
                break


def as_dates(days: Floats) -> Any:
    return np.datetime64(0, "s") + np.round(days * 86_400).astype("m8[s]")


def histogram(values: Floats, bins: int) -> tuple[Floats, Floats]:
    """Counts and edges, also where the values are too alike to be cut into so many bins."""
    low, high = (values.min(), values.max()) if len(values) else (0.0, 0.0)
    room = 0.0 if high - low > 1e-11 * abs(high) else max(1e-9 * abs(high), 0.5)
    counts, edges = np.histogram(values, bins, (low - room, high + room))
    return counts.astype(float), edges
