"""An event study: the effect in each period, along time."""

from __future__ import annotations

import numpy as np
from matplotlib.axes import Axes
from matplotlib.ticker import MaxNLocator

from betahat.effects.events import EventStudy
from betahat.effects.quantities import response_name
from betahat.inference.distributions import checked_level, percent
from betahat.render.figures import marks
from betahat.render.figures.labels import short
from betahat.render.figures.style import BLUE, GREY, INK, SIZE, Panel, label_axes, legend


def event_panel(study: EventStudy, level: float) -> Panel:
    estimate, values = study.effects.estimate, study.effects.values
    margins = study.effects.margins(checked_level(level))
    dates = estimate.design.plan.kinds.get(study.time) == "date"
    times, others = marks.as_dates(study.times) if dates else study.times, np.arange(len(values)) != study.reference

    def draw(axes: Axes) -> None:
        marks.reference_line(axes)
        axes.axvline(times[study.reference], color=GREY, linewidth=0.9, linestyle=":")
        axes.plot(times, values, color=BLUE, linewidth=0.8, alpha=0.5, zorder=3)
        curve = [part[others] for part in (values, values - margins, values + margins)]
        effects = marks.intervals(axes, times[others], curve, BLUE, upright=True)
        (reference,) = axes.plot(times[study.reference], 0, "o", color=INK, mfc="white", markersize=5.5, zorder=4)
        if not dates and not (study.times % 1).any():
            axes.xaxis.set_major_locator(MaxNLocator(8, integer=True, steps=[1, 2, 5, 10]))
        label_axes(axes, study.time, f"Effect on {response_name(estimate)}")
        labels = [f"{percent(level)} interval", f"reference, {study.periods[study.reference]}"]
        legend(axes, [effects, reference], labels)

    title = f"Effect of {short(study.treatment, 20)} along time" if study.treatment else "Effect along time"
    return Panel(title, draw, (SIZE[0], SIZE[1] + 0.2))


def event_caption(study: EventStudy) -> str:
    unknown = int(np.count_nonzero(~study.effects.estimable))
    return (
        f"Each effect is measured against {study.time} = {study.periods[study.reference]}, where it is 0 by "
        "definition. Before the treatment, effects far from 0 suggest that the groups were already drifting apart."
        + f" The data give no effect for {unknown:,} of the periods."
        * bool(unknown)
    )
