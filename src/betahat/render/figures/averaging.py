"""Pictures of an average over models."""

from __future__ import annotations

import numpy as np
from matplotlib.axes import Axes
from matplotlib.figure import Figure

from betahat.averaging.averaged import Averaged
from betahat.averaging.mixture import membership
from betahat.errors import choose
from betahat.render.figures import marks
from betahat.render.figures.style import BLUE, GREY, PALE, Panel, figure_of, label_axes, legend

_MOST_TERMS = 40
_MOST_MODELS = 12


def average_figure(result: Averaged, kind: str) -> Figure:
    panel = {"inclusion": inclusion, "models": models}[choose(kind, ("inclusion", "models"), "The kind of picture")]
    return figure_of([panel(result)])


def _name_terms(axes: Axes, result: Averaged, across: str) -> list[int]:
    """Give the most probable terms a row each, and return their places in the formula."""
    terms = result.design.formula.terms
    shown: list[int] = np.argsort(-result.inclusion.posterior.round(12), kind="stable")[:_MOST_TERMS].tolist()
    marks.name_rows(axes, [terms[term].name for term in shown])
    label_axes(axes, across, f"{len(shown)} of {len(terms):,} terms" * (len(shown) < len(terms)))
    return shown


def _size(result: Averaged) -> tuple[float, float]:
    return marks.size_for_rows(min(len(result.design.terms), _MOST_TERMS) + 2)


def inclusion(result: Averaged) -> Panel:
    def draw(axes: Axes) -> None:
        shown = _name_terms(axes, result, "Probability")
        (prior, posterior, error), rows = (part[shown] for part in result.inclusion), np.arange(len(shown))
        axes.hlines(rows, prior, posterior, color=PALE, linewidth=1.2)
        (before,) = axes.plot(prior, rows, "o", color=GREY, markerfacecolor="white", markersize=5)
        after = marks.intervals(
            axes, rows, [posterior, *np.clip([posterior - 2 * error, posterior + 2 * error], 0, 1)], BLUE
        )
        axes.set_xlim(-0.03, 1.03)
        legend(axes, [before, after], ["prior", "posterior" + ", ± 2 simulation errors" * bool(result.draws)])

    return Panel("Inclusion of each term", draw, _size(result))


def models(result: Averaged) -> Panel:
    leading = result.leading[:_MOST_MODELS]
    has = membership([leader.model for leader in leading], len(result.design.terms))
    labels = [f"{leader.probability:.2g}".replace("nan", "?") for leader in leading]

    def draw(axes: Axes) -> None:
        shown = _name_terms(axes, result, "Each model's probability")
        for present, colour, size in ((False, PALE, 4), (True, BLUE, 8)):
            axes.plot(*np.nonzero(has[:, shown] == present), "s", color=colour, markersize=size)
        axes.set_xticks(range(len(leading)), labels, rotation=90 * (len("".join(labels)) > 26))
        axes.set_xlim(-0.6, len(leading) - 0.4)
        axes.grid(False)

    return Panel("Terms of the leading models", draw, _size(result))
