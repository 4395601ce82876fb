"""A predictor's effect: its curves with their bands, over the partial residuals."""

from __future__ import annotations

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass
from typing import Any, NamedTuple

import numpy as np
from matplotlib.axes import Axes
from matplotlib.lines import Line2D

from betahat.arrays import Floats
from betahat.effects.grid import ReferenceGrid
from betahat.errors import ModelError
from betahat.estimation.estimate import Estimate
from betahat.inference.prediction import log_response
from betahat.plotting.partial_residuals import Effect, commonest, effect
from betahat.plotting.scatters import Scatters
from betahat.render.figures import marks
from betahat.render.figures.labels import short
from betahat.render.figures.style import BLUE, COLOURS, DASHES, GREY, SIZE, VERMILION, Panel, label_axes, legend

_MARKERS = "osD^vP"
_MOST_LEVELS = 40


@dataclass(frozen=True)
class _Line:
    """A curve on the scale that is drawn, with the rows that belong to it."""

    label: str
    x: Floats
    curve: Floats
    """Centre, lower and upper."""
    dots: tuple[Floats, Floats]


class EffectPanel(NamedTuple):
    panel: Panel
    held: str
    """A sentence on the other predictors."""
    beyond: str
    """A sentence on the rows that are drawn at the edge, if any are."""


def response_scale(estimate: Estimate) -> tuple[str, Callable[[Any], Any]]:
    """A logged response is drawn in its own unit."""
    logged, response = log_response(estimate.design), estimate.design.formula.response
    return (logged.name, logged.undo) if logged else (response.name if response else "", np.asarray)


def _lines(found: Effect, undo: Callable[[Any], Any], prefix: str = "") -> list[_Line]:
    """A group's curve goes no further than its rows do."""
    curve, lines = found.curve, []
    for group, label in enumerate(found.groups.labels):
        x = np.arange(len(curve.x), dtype=float) if found.input.discrete else curve.x
        values = np.array([curve.mean[group], curve.lower[group], curve.upper[group]])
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
    if len(values) < 200:
        return -np.inf, np.inf
    marked = np.concatenate([np.quantile(values, [0.02, 0.98]), *(line.curve.ravel() for line in lines)])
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
    others: Sequence[Estimate] = (),
) -> EffectPanel:
    """The curves of `others` are laid over the first model's."""
    found, (response, undo) = effect(estimate, rows, predictor, by, at, level), response_scale(estimate)
    key, known = found.curve.predictor, estimate.design.plan.columns
    names = _model_names([estimate, *others]) if others else [""]
    lines = _lines(found, undo, names[0])
    for other, name in zip(others, names[1:], strict=True):
        lines += _overlaid(found, response, other, name, ReferenceGrid(estimate).points(at=at), level)
    dates = found.input.kind == "date"
    count = sum(len(line.dots[0]) for line in lines)
    colours = [COLOURS[place % len(COLOURS)] for place in range(len(lines))] if len(lines) > 1 else [VERMILION]
    dot_colours = [BLUE] if len(lines) == 1 else [GREY] * len(lines) if others and not by else colours
    levels = commonest(found.input, _MOST_LEVELS) if found.input.discrete else []

    low, high = _view(lines)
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
        return [
            marks.band(axes, along(line.x), list(line.curve), colours[place], DASHES[place % len(DASHES)])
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
            marker = _MARKERS[place % len(_MARKERS)]
            handles.append(marks.intervals(axes, heights[levels], list(line.curve[:, levels]), colours[place], marker))
        marks.name_rows(axes, [found.input.text(found.input.values[place]) for place in levels])
        label_axes(axes, response, marks.cut_note(len(levels), len(row_of)))
        return handles

    def draw(axes: Axes) -> None:
        handles = by_level(axes) if levels else curves(axes)
        if len(lines) > 1:
            legend(axes, handles, [line.label for line in lines], found.groups.title)

    width, height = marks.size_for_rows(round(len(levels) * (1 + 0.5 * (len(lines) - 1)))) if levels else SIZE
    panel = Panel(
        f"Effect of {short(key, 32, known)}", draw, (width, height + (0.2 + 0.08 * len(lines)) * (len(lines) > 1))
    )
    return EffectPanel(panel, found.curve.held, "Triangles mark rows that lie beyond the edge." * bool(beyond))


def _overlaid(
    first: Effect, response: str, other: Estimate, name: str, at: Mapping[str, Any], level: float
) -> list[_Line]:
    theirs, undo = response_scale(other)
    if theirs != response:
        raise ModelError(f"Models that are drawn together need one response, but these have {response} and {theirs}.")
    at = {key: value for key, value in at.items() if key in ReferenceGrid(other).inputs}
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
