"""A predictor's effect: its curves with their bands, over the partial residuals."""

from __future__ import annotations

from collections.abc import Callable, Mapping, Sequence
from contextlib import suppress
from dataclasses import dataclass, replace
from typing import Any, NamedTuple

import numpy as np
from matplotlib.axes import Axes
from matplotlib.lines import Line2D

from betahat.arrays import Floats
from betahat.design.design import Design
from betahat.effects.grid import ReferenceGrid
from betahat.errors import ModelError
from betahat.estimation.estimate import Estimate
from betahat.inference.distributions import percent
from betahat.plotting.partial_residuals import Effect, case_margins, cases_along, commonest, effect
from betahat.plotting.response import own_unit
from betahat.plotting.scatters import Scatters
from betahat.render.figures import marks
from betahat.render.figures.labels import short
from betahat.render.figures.style import (
    BLUE,
    COLOURS,
    DASHES,
    GREY,
    INK,
    MARKERS,
    SIZE,
    VERMILION,
    Panel,
    label_axes,
    legend,
)

_MOST_LEVELS = 40


@dataclass(frozen=True)
class _Line:
    """A curve on the scale that is drawn, with the rows that belong to it."""

    label: str
    x: Floats
    curve: Floats
    """Centre, lower and upper; and then perhaps the two limits for a single case."""
    dots: tuple[Floats, Floats]


class Stated(NamedTuple):
    """A population: its design, and what gives the means of cases."""

    design: Design
    means: Callable[[Mapping[str, Any]], Floats]


class EffectPanel(NamedTuple):
    panel: Panel
    held: str
    """A sentence on the other predictors."""
    remarks: tuple[str, ...]
    """Sentences on the bands, and on rows that are drawn at the edge."""


def _lines(found: Effect, undo: Callable[[Any], Any], prefix: str = "", margins: Floats | None = None) -> list[_Line]:
    """A group's curve goes no further than its rows do. `margins` are those of a single case."""
    curve, lines = found.curve, []
    for group, label in enumerate(found.groups.labels):
        x = np.arange(len(curve.x), dtype=float) if found.input.discrete else curve.x
        values = np.array([curve.mean[group], curve.lower[group], curve.upper[group]])
        if margins is not None:
            values = np.vstack([values, values[0] - margins[group], values[0] + margins[group]])
        dots = np.empty(0), np.empty(0)
        if found.x is not None and found.y is not None:
            members = (found.groups.of_rows == group) & ~np.isnan(found.y)
            dots = found.x[members], undo(found.y[members])
            if not found.input.discrete and members.any() and np.ptp(dots[0]):
                inner = np.union1d(x[(x > dots[0].min()) & (x < dots[0].max())], [dots[0].min(), dots[0].max()])
                x, values = inner, np.array([np.interp(inner, x, row) for row in values])
        lines.append(_Line(", ".join(filter(None, (prefix, label))), x, undo(values), dots))
    return lines


def _view(lines: Sequence[_Line]) -> tuple[float, float]:
    """Limits for the points, so that a few wild rows do not flatten the curves. Those rows are drawn at the edge."""
    values = np.concatenate([line.dots[1] for line in lines])
    curves = np.concatenate([line.curve.ravel() for line in lines])
    if np.isinf(every := np.append(values, curves)).any():  # past the end of a scale such as 1/y
        finite = np.append(values, [line.curve[0].max() for line in lines])
        low, high = np.quantile(finite[np.isfinite(finite)], [0, 0.98])
        return min(every[np.isfinite(every)].min(), low), high + 0.4 * (high - low)
    if len(values) < 200:
        return -np.inf, np.inf
    marked = np.append(np.quantile(values, [0.02, 0.98]), curves)
    low, high = np.nanmin(marked), np.nanmax(marked)
    if np.ptp(values) <= 3 * (high - low) or high == low:
        return -np.inf, np.inf
    return low - 0.4 * (high - low), high + 0.4 * (high - low)


def effect_panel(
    estimate: Estimate,
    rows: Scatters | None,
    predictor: str,
    by: str | None = None,
    at: Mapping[str, Any] | None = None,
    level: float = 0.95,
    others: Sequence[Estimate | Stated] = (),
    cases: bool | None = None,
) -> EffectPanel:
    """The curves of `others` are laid over the first model's.

    `cases` asks for the prediction band. By default, a fit to one number has it wherever it holds for every row.
    """
    known, (response, undo, _) = estimate.design.plan.columns, own_unit(estimate)
    theirs = {name for one in others if isinstance(one, Stated) for name in one.design.plan.columns}.difference(known)
    extra = {name: at[name] for name in theirs if name in at} if isinstance(at, Mapping) else {}
    at = {name: value for name, value in at.items() if name not in extra} if at and extra else at
    found = effect(estimate, rows, predictor, by, at, level)
    key, margins, at_mean_weight = found.curve.predictor, None, False
    if cases:
        margins, at_mean_weight = case_margins(found, level)
    elif cases is None and len(found.grid.inputs) == 1 and not found.input.discrete and not others:
        with suppress(ModelError):
            margins, unknown = case_margins(found, level)
            margins = None if unknown else margins
    fits = [one for one in others if isinstance(one, Estimate)]
    populations = [one for one in others if isinstance(one, Stated)]
    names = _model_names([estimate, *fits]) if fits else ["fit" * bool(others)]
    lines = _lines(found, undo, names[0], margins)
    for other, name in zip(fits, names[1:], strict=True):
        lines += _overlaid(found, response, other, name, level)
    for place, stated in enumerate(populations, 1):
        lines += _stated(found, response, stated, "population" + f" {place}" * (len(populations) > 1), extra)
    dates = found.input.kind == "date"
    count = sum(len(line.dots[0]) for line in lines)
    colours = [COLOURS[place % len(COLOURS)] for place in range(len(lines))] if len(lines) > 1 else [VERMILION]
    dot_colours = [BLUE] if len(lines) == 1 else [GREY] * len(lines) if others and not by else colours
    if len(lines) == 2 and populations:
        colours[1] = INK
    levels = commonest(found.input, _MOST_LEVELS) if found.input.discrete else []

    low, high = _view(lines)
    endless = any(np.isinf(line.curve).any() for line in lines)
    if endless:  # such a curve runs out of the picture
        lines = [replace(line, curve=np.clip(line.curve, 2 * low - high, 2 * high - low)) for line in lines]
    beyond = sum(np.count_nonzero((line.dots[1] < low) | (line.dots[1] > high)) for line in lines)

    def points(axes: Axes, place: int, along: Any, values: Floats) -> None:
        def flipped(first: Any, second: Any) -> tuple[Any, Any]:
            return (second, first) if levels else (first, second)

        inside = (values >= low) & (values <= high)
        marks.dots(axes, *flipped(along[inside], values[inside]), dot_colours[place], count, faint=True)
        for edge, outside, marker in zip(
            (low, high), (values < low, values > high), "<>" if levels else "v^", strict=True
        ):
            if outside.any():
                at_edge = flipped(along[outside], np.full(np.count_nonzero(outside), edge))
                axes.plot(*at_edge, marker, color=dot_colours[place], markersize=3.5, mew=0, alpha=0.6)

    def curves(axes: Axes) -> list[Line2D]:
        along = marks.as_dates if dates else np.asarray
        for place in np.argsort([-len(line.dots[0]) for line in lines], kind="stable"):
            points(axes, int(place), along(lines[place].dots[0]), lines[place].dots[1])
        label_axes(axes, short(key, 44, known), response)
        for line, colour in zip(lines, colours, strict=True):
            for limit in line.curve[3:]:
                axes.plot(along(line.x), limit, color=colour, linewidth=0.9, linestyle=(0, (3, 2)), zorder=2.5)
        return [
            marks.band(axes, along(line.x), list(line.curve[:3]), colours[place], DASHES[place % len(DASHES)])
            for place, line in enumerate(lines)
        ]

    def by_level(axes: Axes) -> list[Line2D]:
        row_of = np.full(len(found.curve.x), np.nan)
        row_of[levels] = np.arange(len(levels))
        handles, step = [], 0.8 / len(lines)
        for place, line in enumerate(lines):
            heights = row_of + (place - (len(lines) - 1) / 2) * step
            x = marks.jittered(heights[line.dots[0].astype(int)], 0.33 * step)
            points(axes, place, x[~np.isnan(x)], line.dots[1][~np.isnan(x)])
            marker = MARKERS[place % len(MARKERS)]
            if len(line.curve) > 3:
                axes.hlines(
                    heights[levels], *line.curve[3:, levels], color=colours[place], lw=0.9, linestyle=(0, (3, 2))
                )
            handles.append(marks.intervals(axes, heights[levels], list(line.curve[:3, levels]), colours[place], marker))
        marks.name_rows(axes, [found.input.text(found.input.values[place]) for place in levels])
        label_axes(axes, response, marks.cut_note(len(levels), len(row_of)))
        return handles

    def draw(axes: Axes) -> None:
        handles = by_level(axes) if levels else curves(axes)
        if endless:
            (axes.set_xlim if levels else axes.set_ylim)(low - 0.03 * (high - low), high + 0.03 * (high - low))
        if len(lines) > 1:
            legend(axes, handles, [line.label for line in lines], found.groups.title)

    width, height = marks.size_for_rows(round(len(levels) * (1 + 0.5 * (len(lines) - 1)))) if levels else SIZE
    panel = Panel(
        f"Effect of {short(key, 32, known)}", draw, (width, height + (0.2 + 0.08 * len(lines)) * (len(lines) > 1))
    )
    start = "first level" if levels else "mean"
    remarks = (
        f"Dashes mark the {percent(level)} prediction band, for one case{' of mean weight' * at_mean_weight}."
        * (margins is not None),
        f"The interval is that of the difference from the predictor's {start}." * found.relative,
        "Triangles mark rows that lie beyond the edge." * bool(beyond),
    )
    held = others_held(estimate) if estimate.absorbed and not at else found.curve.held
    return EffectPanel(panel, held, tuple(filter(None, remarks)))


def others_held(estimate: Estimate) -> str:
    """A sentence for several pictures at once."""
    if estimate.own_dummies.any():
        return "The other numbers are held at their means, and the factors' levels are averaged."
    absorbed = ", and the absorbed factors at their average" * bool(estimate.absorbed)
    return f"{'Any' if absorbed else 'The'} other predictors are held at their means or commonest levels{absorbed}."


def _undoing(model: Estimate | Design, response: str) -> Callable[[Any], Any]:
    theirs, undo, _ = own_unit(model)
    if theirs != response:
        raise ModelError(f"Models that are drawn together need one response, but these have {response} and {theirs}.")
    return undo


def _stated(first: Effect, response: str, stated: Stated, name: str, extra: Mapping[str, Any]) -> list[_Line]:
    """A population's mean is known exactly, so its band has no width."""
    undo, needed = _undoing(stated.design, response), [one.key for one in stated.design.formula.predictors]
    mean = stated.means(cases_along(first, needed, extra)).reshape(first.curve.mean.shape)
    return _lines(replace(first, curve=replace(first.curve, mean=mean, lower=mean, upper=mean), x=None), undo, name)


def _overlaid(first: Effect, response: str, other: Estimate, name: str, level: float) -> list[_Line]:
    undo = _undoing(other, response)
    at = {key: value for key, value in first.held.items() if key in ReferenceGrid(other).inputs}
    found = effect(other, None, first.curve.predictor, None, at, level, first.groups)
    if (found.input.discrete or first.input.discrete) and found.input.values != first.input.values:
        raise ModelError(
            f"The two models do not take {first.curve.predictor} with the same levels, or both as a number."
        )
    return _lines(found, undo, name)


def _model_names(estimates: Sequence[Estimate]) -> list[str]:
    """The first model's formula, and how each other one differs from it."""
    first, *others = (estimate.design.formula for estimate in estimates)
    names = [" ".join(first.text.split())]
    for other in others:
        changes = [f"+ {term.name}" for term in other.terms if term.key not in {known.key for known in first.terms}]
        changes += [f"− {term.name}" for term in first.terms if term.key not in {known.key for known in other.terms}]
        text = " ".join(other.text.split())
        names.append(
            f"… {' '.join(changes)}" if changes and other.response == first.response and len(text) > 36 else text
        )
    return names if len(set(names)) == len(names) else [f"{place}: {name}" for place, name in enumerate(names, 1)]
