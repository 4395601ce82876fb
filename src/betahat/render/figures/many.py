"""Many fits: a forest plot of the groups, and a coefficient's path over the windows."""

from __future__ import annotations

from collections.abc import Sequence

import numpy as np
from matplotlib.axes import Axes
from matplotlib.figure import Figure

from betahat.arrays import Floats, Indices
from betahat.errors import ModelError, counted
from betahat.inference.distributions import percent
from betahat.many import notes
from betahat.many.fits import Fits
from betahat.many.tables import intervals
from betahat.render.figures import marks
from betahat.render.figures.labels import short
from betahat.render.figures.style import COLOURS, DASHES, WIDE, Panel, figure_of, label_axes, legend

MOST_PANELS = 6
_MOST_NAMED = 50
_MOST_PATHS = 8
_MOST_POINTS = 2000


def figure(fits: Fits, columns: Sequence[int], level: float) -> Figure:
    shown = columns[:MOST_PANELS]
    curves = [intervals(fits, j, level) for j in shown]
    if all(np.isnan(curve[0]).all() for curve in curves):
        raise ModelError("No fit has a coefficient to draw.")
    remarks = [f"Only the first {MOST_PANELS} of {len(columns)} coefficients are drawn."] * (len(columns) > len(shown))
    if rebased := int(fits.rebased[list(shown)].any(0).sum()):
        remarks.append(f"Left out: {counted(rebased, 'fit')} with another baseline.")
    names = [fits.names[j] for j in shown]
    if fits.window:
        series = fits.series_of(np.arange(len(fits.keys)))
        runs = np.split(np.arange(len(series)), np.flatnonzero(np.diff(series)) + 1)
        remarks += [f"Only the first {_MOST_PATHS} of {len(runs):,} paths are drawn."] * (len(runs) > _MOST_PATHS)
        remarks += [str(notes.Overlapping())] * fits.window.overlaps
        panels = [
            _paths(fits, name, curve, runs[:_MOST_PATHS], level) for name, curve in zip(names, curves, strict=True)
        ]
        return figure_of(panels, columns=1, note=" ".join(remarks))
    panels = [_forest(fits, name, curve, level) for name, curve in zip(names, curves, strict=True)]
    return figure_of(panels, note=" ".join(remarks))


def _forest(fits: Fits, name: str, curve: Floats, level: float) -> Panel:
    """In order of size. Of very many, evenly spaced ranks stand for the rest."""
    order = np.argsort(-curve[0], kind="stable")[: np.count_nonzero(~np.isnan(curve[0]))]
    chosen = order[_spaced(len(order), _MOST_NAMED)]

    def draw(axes: Axes) -> None:
        marks.forest(axes, curve[:, chosen], fits.keys.labels(chosen))
        what = ", ".join(fits.keys.headings)
        cut = f"{len(chosen)} of {len(order):,}, evenly spaced in rank" if len(chosen) < len(order) else what
        label_axes(axes, f"Estimate, with {percent(level)} interval", cut)

    return Panel(name, draw, marks.size_for_rows(len(chosen), least=min(1.4 + 0.3 * len(chosen), 3.2)))


def _spaced(count: int, most: int) -> Indices:
    return np.rint(np.linspace(0, count - 1, min(count, most))).astype(np.intp)


def _paths(fits: Fits, name: str, curve: Floats, runs: Sequence[Indices], level: float) -> Panel:
    keys = fits.keys
    ends = np.asarray(keys.columns[-1], np.float64)

    def draw(axes: Axes) -> None:
        lines = []
        for place, run in enumerate(runs):
            run = _thinned(run, curve[0])
            x = ends[run % len(ends)]
            x = marks.as_dates(x) if keys.kinds[-1] == "date" else x
            opacity = 0.18 if len(runs) < 4 else 0.08
            lines.append(marks.band(axes, x, list(curve[:, run]), COLOURS[place], DASHES[place % 4], opacity))
            lines[-1].set(linewidth=1.4, marker="o" if len(run) < 30 else "", markersize=3)
        _frame(axes, curve[:, np.concatenate(runs)], fits)
        label_axes(axes, f"End of the window ({keys.names[-1]})", "Coefficient")
        if len(runs) > 1:
            labels = zip(*(part.tolist() for part in keys.arrays(np.array([run[0] for run in runs]))[:-1]), strict=True)
            legend(axes, lines, [", ".join(map(str, parts)) for parts in labels])

    return Panel(f"{short(name)}, with its {percent(level)} band", draw, WIDE)


def _thinned(run: Indices, values: Floats) -> Indices:
    """The lowest and the highest of each stretch, so that no swing is lost."""
    if len(run) <= _MOST_POINTS:
        return run
    stretches = np.array_split(run, _MOST_POINTS // 2)
    return np.unique([part[pick(values[part])] for part in stretches for pick in (np.argmin, np.argmax)])


def _frame(axes: Axes, curve: Floats, fits: Fits) -> None:
    """The first few of expanding windows have bands so wide that they would flatten the rest."""
    low, high = axes.get_ylim()
    finite = curve[:, np.isfinite(curve).all(0)]
    if fits.window and fits.window.unit == "all" and finite.shape[1] > 10:
        bottom, top = np.quantile(finite[1], 0.05), np.quantile(finite[2], 0.95)
        low, high = max(low, bottom - (top - bottom) / 2), min(high, top + (top - bottom) / 2)
    marks.reference_line(axes)
    if high > low:
        axes.set_ylim(low, high)
