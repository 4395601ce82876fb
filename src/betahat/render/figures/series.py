"""Pictures of a series and of its autoregression."""

from __future__ import annotations

import math
from collections.abc import Sequence
from functools import partial
from typing import Any

import numpy as np
from matplotlib.axes import Axes
from matplotlib.patches import Circle, Patch
from matplotlib.ticker import FuncFormatter, MaxNLocator

from betahat.arrays import Floats
from betahat.inference.distributions import percent
from betahat.plotting.series import MOST_POINTS, lagged_pairs, trace
from betahat.render.figures import marks
from betahat.render.figures.style import BLUE, GREY, INK, VERMILION, WIDE, Panel, label_axes, legend
from betahat.table import Table, number
from betahat.timeseries.forecast import Fan
from betahat.timeseries.order import CRITERIA, Scores
from betahat.timeseries.process import Process
from betahat.timeseries.roots import Complexes
from betahat.timeseries.series import Series

_MOST_STEMS = 120
_SMALL = (2.5, 2.3)


def _line(axes: Axes, times: Any, values: Floats, colour: str) -> Any:
    alone = np.isnan(np.append(values[1:], np.nan)) & np.isnan(np.append(np.nan, values[:-1]))
    axes.plot(times[alone], values[alone], ".", color=colour, markersize=2.5)
    return axes.plot(times, values, color=colour, linewidth=1.3 if len(values) < 400 else 0.7)[0]


def _whole_ticks(axes: Axes) -> None:
    axes.xaxis.set_major_locator(MaxNLocator(7, integer=True, steps=[1, 2, 5, 10]))


def series_panel(series: Series) -> Panel:
    def draw(axes: Axes) -> None:
        _line(axes, *trace(series), BLUE)
        label_axes(axes, series.plan.time or "row", series.name)

    return Panel("The series", draw, WIDE)


def correlogram_panels(table: Table, level: float, of: str = "") -> list[Panel]:
    lags, limit = table["lag"][1:], table["band"][1:]

    def draw(column: str, axes: Axes) -> None:
        values = table[column][1:]
        edges = np.column_stack([lags - 0.5, lags + 0.5]).ravel()
        axes.fill_between(edges, -limit.repeat(2), limit.repeat(2), color=GREY, alpha=0.2, linewidth=0)
        marks.reference_line(axes)
        if len(lags) > _MOST_STEMS:
            axes.plot(lags, values, color=BLUE, linewidth=0.9)
        else:
            axes.vlines(lags, 0, values, color=BLUE, linewidth=1.5 if len(lags) < 50 else 0.9)
            axes.plot(lags, values, "o", color=BLUE, markersize=3.5 if len(lags) < 50 else 2)
        _whole_ticks(axes)
        label_axes(axes, "lag", column)
        legend(axes, [Patch(color=GREY, alpha=0.2, linewidth=0)], [f"{percent(level)} band for independent values"])

    titles = {"acf": "Autocorrelation", "pacf": "Partial autocorrelation"}
    return [Panel(title + of, partial(draw, column)) for column, title in titles.items()]


def lag_panels(series: Series, correlations: Table) -> list[Panel]:
    """One for each lag of the table."""
    values = series.spaced(series.values, len(correlations))

    def draw(lag: int, axes: Axes) -> None:
        marks.dots(axes, *lagged_pairs(values, lag), scale=0.8)
        axes.locator_params(nbins=3)
        label_axes(axes, f"at t − {lag}", "at t")

    return [
        Panel(f"Lag {lag}" + f", r = {r:.2f}" * (not math.isnan(r)), partial(draw, lag), _SMALL)
        for lag, r in enumerate(correlations["correlation"].tolist())
        if lag
    ]


def fan_panel(process: Process, fan: Fan, levels: Sequence[float], times: Any) -> Panel:
    """In the original unit. `levels` run from the widest to the narrowest, and `times` from step 0."""
    back, origin, steps = process.back_transform, process.origin, np.arange(len(fan.centre) + 1)
    values = back.scale.undo(origin.values) if origin.original is None else origin.original
    now = len(process.series.values) - origin.trailing if process.series else 0
    ahead, before = now + steps if times is None else times, np.arange(1 - len(values), 1)
    past = (before if times is None else origin.time_at(before)), values
    if process.series:
        past = trace(process.series.part(back.original), min(max(4 * len(fan.centre), 50), MOST_POINTS))

    def draw(axes: Axes) -> None:
        handles = [_line(axes, *past, INK)]
        for lower, upper in np.insert(np.where(np.abs(fan.limits) < 1e290, fan.limits, np.nan), 0, values[-1], axis=2):
            axes.fill_between(ahead, lower, upper, color=BLUE, alpha=0.17, linewidth=0)
        handles += axes.plot(ahead, np.append(values[-1], fan.centre), color=BLUE)
        handles.append(Patch(color=BLUE, alpha=0.3, linewidth=0))
        time = process.model.estimate.design.plan.time or ("row" if process.series else "step")
        label_axes(axes, time, back.scale.name)
        legend(axes, handles, ["observed", "forecast", "/".join(map(percent, levels[::-1])).replace("%/", "/")])

    return Panel("Forecast", draw, WIDE)


def backtest_panels(table: Table, level: float) -> list[Panel]:
    styles = {"": (BLUE, "-"), "naive_": (GREY, "--"), "seasonal_": (VERMILION, "-."), "mean_": (INK, ":")}
    shown = [prefix for prefix in styles if f"{prefix}rmse" in table.columns]

    def draw(column: str, axes: Axes) -> None:
        handles, dot = [], "o" if len(table) <= 30 else ""
        for prefix in shown:
            colour, dashes = styles[prefix]
            style: dict[str, Any] = {"color": colour, "linestyle": dashes, "zorder": 2 if prefix else 3}
            handles += axes.plot(table["step"], table[prefix + column], marker=dot, markersize=3, **style)
        if column == "rmse":
            axes.set_ylim(bottom=0)
        else:
            axes.axhline(level, color=GREY, linewidth=0.8)
            axes.set_ylim(min(axes.get_ylim()[0], level - 0.2), 1.02)
            axes.yaxis.set_major_formatter(FuncFormatter(lambda value, _: f"{value:.0%}"))
        _whole_ticks(axes)
        label_axes(axes, "steps ahead", "root mean squared error" if column == "rmse" else "values held")
        legend(axes, handles, [prefix[:-1] or "model" for prefix in shown])

    titles = {"rmse": "Error of past forecasts", "coverage": f"Coverage of {percent(level)} intervals"}
    return [Panel(title, partial(draw, column)) for column, title in titles.items()]


def spectrum_panel(table: Table, peaks: Table, level: float) -> Panel:
    def draw(axes: Axes) -> None:
        curve = marks.band(axes, table["frequency"], [table[name] for name in ("density", "lower", "upper")], BLUE)
        if table["density"].min() > 0:
            axes.set_yscale("log")
            axes.yaxis.set_major_formatter(FuncFormatter(lambda value, _: number(value, 2)))
            wide = np.ptp(np.log10(axes.get_ylim())) > 1.5
            axes.yaxis.set_minor_formatter(FuncFormatter(lambda value, _: "" if wide else number(value, 2)))
            axes.tick_params(which="minor", length=0)
        axes.margins(x=0, y=0.1)
        named: list[float] = []
        for peak in peaks.rows():  # the one with most variance first
            if peak["frequency"] and len(named) < 3 and all(abs(peak["frequency"] - other) > 0.2 for other in named):
                named.append(peak["frequency"])
                place, side = (peak["frequency"], peak["density"]), 1 if peak["frequency"] < 0.4 else -1
                axes.plot(*place, "o", color=VERMILION, markersize=4, zorder=4, clip_on=False)
                text = axes.annotate(
                    f"period {number(peak['period'], 3)}", place, (5 * side, 3), textcoords="offset points"
                )
                text.set(ha="left" if side > 0 else "right", fontsize=8.5)
        label_axes(axes, "frequency, in cycles a step", "density")
        legend(axes, [curve, Patch(color=BLUE, alpha=0.18, linewidth=0)], ["spectrum", f"{percent(level)} interval"])

    return Panel("Spectrum", draw)


def roots_panel(roots: Complexes, drawn: Complexes) -> Panel:
    def draw(axes: Axes) -> None:
        circle = axes.add_patch(Circle((0, 0), 1, fill=False, color=GREY, linewidth=1))
        cloud = drawn[np.abs(drawn) < 1.5 * max(1.0, np.abs(roots).max(initial=0))][:MOST_POINTS]
        marks.dots(axes, cloud.real, cloud.imag, faint=True, scale=0.8)
        found = axes.plot(roots.real, roots.imag, "o", color=VERMILION, markersize=5, mec="white", mew=0.6, zorder=4)[0]
        axes.set_aspect("equal", adjustable="datalim")
        label_axes(axes, "real part", "imaginary part")
        dot = axes.plot([], [], "o", color=BLUE, alpha=0.4, markersize=3, mew=0)[0]
        edge = axes.plot([], [], color=circle.get_edgecolor(), linewidth=1)[0]
        legend(axes, [found, dot, edge], ["roots", "draws", "modulus 1"])

    return Panel("Roots, and their posterior", draw)


def turning_panel(table: Table) -> Panel:
    def draw(axes: Axes) -> None:
        steps = table["step"]
        handles: list[Any] = []
        for name, colour, side in (("peak", VERMILION, -1), ("trough", BLUE, 1)):
            if len(steps) <= 40:
                handles.append(axes.bar(steps + 0.2 * side, table[name], 0.4, color=colour)[0])
            else:
                handles += axes.plot(steps, table[name], color=colour, linestyle="-" if side < 0 else "--")
        _whole_ticks(axes)
        axes.set_ylim(bottom=0)
        label_axes(axes, "steps ahead", "probability")
        legend(axes, handles, ["next peak", "next trough"])

    return Panel("Turning points", draw)


def orders_panel(scores: Scores) -> Panel:
    def draw(axes: Axes) -> None:
        handles = []
        for name, colour, dashes in zip(CRITERIA, (BLUE, VERMILION), ("-", "--"), strict=True):
            values = scores.by(name)
            best = int(np.argmin(values))
            with np.errstate(invalid="ignore"):  # an exact fit's criterion is infinite
                above = np.where(values == values[best], 0.0, values - values[best])
            handles += axes.plot(above, color=colour, linestyle=dashes)
            axes.plot(best, 0, "o" if name == scores.criterion else "x", color=colour, clip_on=False, zorder=4)
        axes.set_yscale("symlog", linthresh=10)
        axes.set_ylim(bottom=0)
        axes.yaxis.set_major_formatter(FuncFormatter(lambda value, _: number(value)))
        _whole_ticks(axes)
        label_axes(axes, "order", "above its least value")
        legend(axes, handles, [name.upper() for name in CRITERIA])

    return Panel(f"Order {scores.best}, by {scores.criterion.upper()}", draw)
