"""The terms' effects, and the cross-validated error, along the penalty."""

from __future__ import annotations

import numpy as np
from matplotlib.axes import Axes
from matplotlib.figure import Figure
from matplotlib.lines import Line2D
from matplotlib.ticker import FuncFormatter, NullLocator

from betahat.errors import ModelError, choose
from betahat.render.figures import marks
from betahat.render.figures.style import BLUE, COLOURS, DASHES, GREY, INK, Panel, figure_of, label_axes, legend
from betahat.shrinkage.penalised import Penalised
from betahat.spelling import option

_MOST_NAMED = 6
_MOST_DRAWN = 300
_SIZE = (4.4, 3.8)


def shrinkage_figure(fit: Penalised, kind: str) -> Figure:
    kind, validated = choose(kind, ("both", "path", "error"), "The kind of picture"), not np.isnan(fit.error)
    if kind == "error" and not validated:
        raise ModelError(f"This fit was not cross-validated, so it has no errors. Fit with {option('folds', 10)}.")
    panels = [effects(fit)] * (kind != "error") + [errors(fit)] * (kind != "path" and validated)
    return figure_of(panels, f"{fit.method.capitalize()}: {fit.design.formula.text}")


def effects(fit: Penalised) -> Panel:
    """The terms that are largest at the chosen penalty have colours and names."""
    shown, terms = fit.path.penalties > 0, fit.design.formula.terms
    penalties, values = fit.path.penalties[shown], fit.path.effects[shown]
    order = np.lexsort((-np.count_nonzero(values, axis=0), -np.abs(fit.path.effects[fit.place])))
    order = order[values[:, order].any(axis=0)]

    def draw(axes: Axes) -> None:
        axes.plot(penalties, values[:, order[_MOST_NAMED:_MOST_DRAWN]], color=GREY, linewidth=0.6, alpha=0.45)
        named = order[:_MOST_NAMED]
        lines = [
            axes.plot(penalties, values[:, term], color=COLOURS[i], linestyle=DASHES[i % 4], linewidth=1.5)[0]
            for i, term in enumerate(named)
        ]
        _along_penalty(axes, fit, f"Standardised effect on {fit.design.formula.response_name}")
        legend(axes, lines, [terms[term].name for term in named])

    return Panel("Each term's effect", draw, _SIZE)


def errors(fit: Penalised) -> Panel:
    path, shown = fit.path, fit.path.penalties > 0
    rmse, margin = path.rmse[shown], path.rmse_std_errors[shown]

    def draw(axes: Axes) -> None:
        curve = marks.band(axes, path.penalties[shown], (rmse, rmse - margin, rmse + margin), BLUE)
        lines = {"± one standard error": curve}
        lines["chosen" if fit.rule else "given"] = _along_penalty(axes, fit, "RMSE")
        rule, name = ("1se", "within one SE") if path.chosen("min") == fit.place else ("min", "least error")
        if path.penalties[place := path.chosen(rule)] > 0 and place != fit.place:
            lines[name] = axes.axvline(path.penalties[place], color=GREY, linewidth=1, linestyle=DASHES[2])
        legend(axes, list(lines.values()), list(lines))

    return Panel("Cross-validated error", draw, _SIZE)


def _along_penalty(axes: Axes, fit: Penalised, label: str) -> Line2D:
    """The penalty falls to the right, so that the model grows. Returns the line at the fit's own."""
    penalties = fit.path.penalties[fit.path.penalties > 0]
    axes.set_xscale("log")
    axes.xaxis.set_major_formatter(
        FuncFormatter(lambda value, _: f"{value:,g}".replace("e-0", "e-").replace("e+0", "e"))
    )
    axes.xaxis.set_minor_locator(NullLocator())
    axes.invert_xaxis()
    label_axes(axes, "Penalty", label)
    return axes.axvline(max(fit.path.penalties[fit.place], penalties[-1]), color=INK, linewidth=1, linestyle=DASHES[1])
