"""Pictures of the rows: their residuals, their influence, and where they lie."""

from __future__ import annotations

import math
from typing import Any

import numpy as np
from matplotlib.axes import Axes

from betahat.diagnostics.influence import has_leverage
from betahat.errors import DataError, ModelError, counted
from betahat.estimation.estimate import Estimate
from betahat.estimation.model import Model
from betahat.inference.statistics import t_values, typical_error
from betahat.plotting.autocorrelation import correlograms
from betahat.plotting.quantiles import envelope, normal_plot
from betahat.plotting.scatters import Scatters, Variate
from betahat.render.figures import marks
from betahat.render.figures.labels import short
from betahat.render.figures.series import correlogram_panels
from betahat.render.figures.style import (
    DIVERGING,
    GREY,
    INK,
    SIZE,
    SMALL_TYPE,
    VERMILION,
    WIDE,
    Panel,
    WholeTicks,
    label_axes,
)
from betahat.table import number

MOST_LEVELS = 40
_MOST_DOTS_ON_MAP = 250


def require_residuals(rows: Scatters | Model) -> None:
    if rows.estimate.exact or not rows.estimate.df_resid:
        raise ModelError("The fit is exact, so its residuals are all 0 and there is nothing in them to draw.")


def _plural(rows: Scatters) -> str:
    return "Innovations" if rows.estimate.errors else "Residuals"


def _require_values(variate: Variate) -> None:
    if np.isnan(variate.values).all():
        raise DataError(f"Column {variate.name!r} has no value in the rows drawn.")


def _cloud(axes: Axes, rows: Scatters, x: Variate, y: Variate) -> None:
    """Points with their smooth."""
    shown = ~np.isnan(x.values + y.values)
    along = marks.as_dates if x.dates else np.asarray
    marks.dots(axes, along(x.values[shown]), y.values[shown])
    if (trend := rows.trend(x, y.values)) and trend.separate:
        margins = trend.upper - trend.centre
        axes.errorbar(along(trend.x), trend.centre, margins, fmt="D-", color=VERMILION, markersize=4, linewidth=1.2)
    elif trend:
        axes.autoscale_view()
        axes.set_ylim(axes.get_ylim())  # a band that flares at a lone point must not squeeze the cloud
        marks.band(axes, along(trend.x), trend[1:4], VERMILION)
    label_axes(axes, short(x.name, 44, rows.names), y.name)


def against(rows: Scatters, x: Variate, title: str = "") -> Panel:
    require_residuals(rows)
    _require_values(x)
    residuals = rows.residuals
    if x.labels:
        return _by_level(rows, x)

    def draw(axes: Axes) -> None:
        marks.reference_line(axes)
        _cloud(axes, rows, x, residuals)

    return Panel(title or f"{_plural(rows)} against {short(x.name, 24, rows.names)}", draw)


def _by_level(rows: Scatters, factor: Variate) -> Panel:
    groups, residuals = factor.commonest(MOST_LEVELS), rows.residuals
    shown, means = ~np.isnan(groups.values), rows.trend(groups, residuals.values)

    def draw(axes: Axes) -> None:
        marks.reference_line(axes, upright=True)
        marks.dots(axes, residuals.values[shown], marks.jittered(groups.values[shown]))
        if means:
            marks.intervals(axes, means.x, means[1:4], VERMILION, "D")
        marks.name_rows(axes, groups.labels)
        label_axes(axes, residuals.name, marks.cut_note(len(groups.labels), len(factor.labels)))

    return Panel(
        f"{_plural(rows)} by {short(factor.name, 29, rows.names)}", draw, marks.size_for_rows(len(groups.labels))
    )


def against_fitted(rows: Scatters) -> Panel:
    return against(rows, rows.fitted, f"{_plural(rows)} against fitted values")


def observed(rows: Scatters) -> Panel:
    fitted, response = rows.regression, rows.response

    def draw(axes: Axes) -> None:
        marks.dots(axes, fitted.values, response.values)
        ends = [fitted.values.min(), fitted.values.max()]
        axes.plot(ends, ends, color=VERMILION, linewidth=1.4)
        label_axes(axes, fitted.name, f"Observed {response.name}")

    return Panel("Observed against fitted", draw)


def scale_location(rows: Scatters) -> Panel:
    require_residuals(rows)
    spread = Variate(f"√|{rows.standardized.name.lower()}|", np.sqrt(np.abs(rows.standardized.values)))

    def draw(axes: Axes) -> None:
        _cloud(axes, rows, rows.fitted, spread)
        axes.set_ylim(bottom=0)

    return Panel("Scale-location", draw)


def normal_quantiles(rows: Scatters) -> Panel:
    require_residuals(rows)
    points = normal_plot(rows)
    scores, lower, upper = envelope(points.n)
    outside = (points.observed < np.interp(points.expected, scores, lower)) | (
        points.observed > np.interp(points.expected, scores, upper)
    )

    def draw(axes: Axes) -> None:
        axes.fill_between(scores, lower, upper, color=GREY, alpha=0.2, linewidth=0)
        axes.plot(scores[[0, -1]], scores[[0, -1]], color=GREY, linewidth=0.9, zorder=1.5)
        marks.dots(axes, points.expected, points.observed)
        far = outside & (np.abs(points.observed) > np.abs(points.expected))
        observed = points.observed[far]
        marks.name_points(axes, points.expected[far], observed, rows.row_names(points.rows[far]), np.abs(observed))
        label_axes(axes, "Expected if normal", rows.standardized.name)

    return Panel("Normal QQ", draw)


def influence(rows: Scatters) -> Panel:
    require_residuals(rows)
    measures = rows.measures
    shown = ~np.isnan(measures.standardized)
    h, r, cooks = (values[shown] for values in (measures.leverage, measures.standardized, measures.cooks_distance))

    def draw(axes: Axes) -> None:
        marks.reference_line(axes)
        marks.dots(axes, h, r)
        height = 1.15 * max(np.abs(r).max(), 2)
        axes.set(xlim=(0, 1.12 * h.max() or 1), ylim=(-height, height))
        grid = np.linspace(0, min(axes.get_xlim()[1], 0.999), 120)[1:]
        for distance in (0.5, 1) * rows.has_cooks_contours:
            contour = rows.cooks_contour(distance, grid)
            if contour[-1] < 0.95 * height:
                axes.plot(grid, np.minimum(contour, 9 * height).reshape(-1, 1) * [1, -1], "--", color=VERMILION, lw=0.9)
                label = axes.text(grid[-1], -contour[-1], f"{distance:g}", ha="right", va="bottom")
                label.set(color=VERMILION, size=SMALL_TYPE)
        marks.name_points(axes, h, r, rows.row_names(measures.row[shown]), cooks)
        alone = int(np.count_nonzero(~shown))
        name = "Leverage" if has_leverage(rows.estimate) else "Rough leverage"
        label_axes(axes, name + f" ({counted(alone, 'row')} at 1 not shown)" * bool(alone), rows.standardized.name)

    return Panel("Leverage and influence", draw)


def added_variable(rows: Scatters, j: int) -> Panel:
    estimate = rows.estimate
    names = estimate.design.names
    name, slope, t = names[j], estimate.solution[j], t_values(estimate)[j]
    x, y = rows.added_variable(j)

    def draw(axes: Axes) -> None:
        marks.dots(axes, x, y)
        ends = np.array([x.min(), x.max()])
        axes.plot(ends, slope * ends, color=VERMILION)
        if not estimate.exact:
            marks.name_points(axes, x, y, rows.row_names(rows.measures.row), np.abs(x * (y - slope * x)), 2)
        across, up = short(name, 28, names), short(rows.response.name, 17)
        label_axes(axes, f"{across}, others removed", f"{up}, others removed")

    title = f"{short(name, 18, names)}: slope {number(slope, 3)}"
    return Panel(title + f", t = {t:.1f}" * bool(abs(t) < 1e4), draw)


def autocorrelation(model: Model, level: float) -> list[Panel]:
    require_residuals(model)
    return [
        correlogram_panels(table, level, f" of the {name}")[0] for name, table in correlograms(model, level).items()
    ]


def autocorrelation_caption(estimate: Estimate) -> str:
    plan = estimate.design.plan
    order = f"A lag is a step of {plan.time}" if plan.time else "A lag is one row, in the order of the data"
    text = f"{order}{f', within each {plan.unit}' * bool(plan.unit)}. "
    if estimate.errors:
        return f"{text}If {estimate.errors.name} errors account for the memory, the innovations keep to the band."
    if plan.unit and (estimate.absorbed or estimate.own_dummies.any()):
        return f"{text}Fitting each unit's own effect pulls these below 0, by about 1 over its number of periods."
    return f"{text}With independent errors, few stems leave the band, and none by much."


def residual_map(rows: Scatters, east: Variate, north: Variate) -> Panel:
    require_residuals(rows)
    for variate in (east, north):
        _require_values(variate)
        if variate.labels:
            raise DataError(f"A map needs two columns of numbers, but {variate.name!r} is a factor.")
    residuals = rows.residuals
    shown = np.flatnonzero(~np.isnan(east.values + north.values))
    if not len(shown):
        raise DataError(f"No row drawn has both {east.name!r} and {north.name!r}.")
    shown = shown[np.argsort(np.abs(residuals.values[shown]), kind="stable")]  # the largest on top
    sampled = rows.estimate.design.plan.weighting == "sampling"
    x, y = east.values[shown], north.values[shown]
    limit = 2.5 * (typical_error(rows.estimate) if sampled else rows.estimate.sigma)
    degrees = "lat" in north.name.casefold() and np.abs(y).max() < 89
    stretch = 1 / math.cos(math.radians((y.min() + y.max()) / 2)) if degrees else None
    wide = stretch is not None and np.ptp(x) > 1.5 * stretch * np.ptp(y)

    def draw(axes: Axes) -> None:
        style: dict[str, Any] = {"cmap": DIVERGING, "vmin": -limit, "vmax": limit, "edgecolors": f"{INK}30"}
        size, dense = (marks.dot_size(len(x)) + 1.4) ** 2, len(x) > _MOST_DOTS_ON_MAP
        drawn = axes.scatter(x, y, size, residuals.values[shown], linewidths=0.3, rasterized=dense, **style)
        bar = axes.figure.colorbar(drawn, ax=axes, label=residuals.name, extend="both", aspect=28, pad=0.02)
        bar.formatter = WholeTicks()
        bar.outline.set_visible(False)
        if stretch:
            axes.set_aspect(stretch, adjustable="datalim")
        label_axes(axes, east.name, north.name)

    return Panel("Map of residuals", draw, (WIDE[0], 4.0) if wide else (SIZE[0], 3.6))
