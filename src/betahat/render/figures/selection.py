"""How a search arrived at its model."""

from __future__ import annotations

import numpy as np
from matplotlib.axes import Axes
from matplotlib.figure import Figure
from matplotlib.ticker import MaxNLocator

from betahat.errors import choose
from betahat.render.figures import marks
from betahat.render.figures.style import BLUE, GREY, PALE, VERMILION, Panel, figure_of, label_axes, legend
from betahat.selection import tables
from betahat.selection.full_model import Candidates
from betahat.selection.search import Outcome

_MOST_NAMED = 40
_MOST_MODELS = 8


def selection_figure(candidates: Candidates, outcome: Outcome, kind: str) -> Figure:
    panel = {"path": path, "models": membership}[choose(kind, ("path", "models"), "The kind of picture")]
    return figure_of([panel(candidates, outcome)])


def path(candidates: Candidates, outcome: Outcome) -> Panel:
    """The criterion after each step. The exact search takes none, so there the best models stand by their size."""
    criterion = outcome.criterion
    if not outcome.steps:
        return _by_size(outcome)
    steps = tables.path_table(candidates, outcome)
    values = _finite(steps[criterion.name])
    signs = {"add": "+ ", "drop": "− "}
    names = [signs.get(action, "Start") + term for action, term in zip(steps["action"], steps["term"], strict=True)]

    def draw(axes: Axes) -> None:
        axes.plot(values, steps["step"], "o-", color=BLUE, markersize=5 if len(steps) <= _MOST_NAMED else 2, lw=1.2)
        axes.plot(values[-1:], steps["step"][-1:], "D", color=VERMILION, markersize=7)
        if len(steps) <= _MOST_NAMED:
            marks.name_rows(axes, names)
        else:
            axes.invert_yaxis()
        label_axes(axes, _axis_name(criterion.label, values), "Step" * (len(steps) > _MOST_NAMED))

    return Panel("Selection path", draw, marks.size_for_rows(min(len(steps), _MOST_NAMED)))


def _by_size(outcome: Outcome) -> Panel:
    groups = {
        "best of its size": (outcome.by_size, {"marker": "o", "color": BLUE, "markersize": 4.5, "linewidth": 1.2}),
        "runners-up": (outcome.best[1:], {"marker": "o", "color": GREY, "fillstyle": "none", "linestyle": ""}),
        "chosen": (outcome.best[:1], {"marker": "D", "color": VERMILION, "markersize": 7, "linestyle": ""}),
    }

    def draw(axes: Axes) -> None:
        lines = {}
        for name, (scores, style) in groups.items():
            if scores:
                values = _finite(tables.values(outcome.criterion, scores))
                (lines[name],) = axes.plot([score.model.bit_count() for score in scores], values, **style)  # type: ignore[arg-type]
        axes.xaxis.set_major_locator(MaxNLocator(8, integer=True, min_n_ticks=1))
        label_axes(axes, "Number of terms", _axis_name(outcome.criterion.label, values))
        legend(axes, list(lines.values()), list(lines))

    return Panel("The best models, by size", draw)


def membership(candidates: Candidates, outcome: Outcome) -> Panel:
    """Which terms each of the leading models has."""
    scores = tables.leading(outcome, _MOST_MODELS)
    values = tables.values(outcome.criterion, scores)
    behind = np.abs(tables.difference(values, values[0]))
    names = [term.name for term in candidates.formula.terms]
    has = np.array([[score.model >> place & 1 for score in scores] for place in range(len(names))], bool, ndmin=2)
    disputed = has.any(axis=1) & ~has.all(axis=1)
    shown = np.sort(np.argsort(-(has.any(axis=1) + 2 * disputed), kind="stable")[: min(_MOST_NAMED, len(names))])

    def draw(axes: Axes) -> None:
        for place in range(len(scores)):
            for present, colour in ((False, PALE), (True, BLUE if place else VERMILION)):
                rows = np.flatnonzero(has[shown, place] == present) if len(shown) else shown
                axes.plot(np.full(len(rows), place), rows, "s", color=colour, markersize=8 if present else 4)
        marks.name_rows(axes, [names[place] for place in shown])
        labels = [f"{gap:.2g}" if gap < 100 else f"{gap:.0f}" for gap in behind]
        axes.set_xticks(range(len(scores)), labels, rotation=90 * (len("".join(labels)) > 26))
        axes.set_xlim(-0.6, len(scores) - 0.4)
        axes.grid(False)
        cut = f"{len(shown)} of {len(names):,} terms" if len(shown) < len(names) else ""
        label_axes(axes, f"{outcome.criterion.label}: distance from the chosen", cut)

    return Panel("Terms of the leading models", draw, marks.size_for_rows(len(shown)))


def _finite(values: np.ndarray) -> np.ndarray:
    return np.where(np.isfinite(values), values, np.nan)


def _axis_name(criterion: str, values: np.ndarray) -> str:
    return f"{criterion} (−∞ at an exact fit)" if np.isnan(values).any() else criterion
