"""The one style of every picture, and the making of a Figure from panels, without pyplot."""

from __future__ import annotations

import io
import math
import textwrap
import threading
import warnings
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass
from functools import cache
from typing import Any, Literal

import matplotlib as mpl
from matplotlib.artist import Artist
from matplotlib.axes import Axes
from matplotlib.figure import Figure
from matplotlib.font_manager import fontManager
from matplotlib.layout_engine import TightLayoutEngine
from matplotlib.rcsetup import cycler
from matplotlib.ticker import FixedLocator, Formatter, MaxNLocator

from betahat.render.figures.labels import short, shortened
from betahat.table import number, printable
from betahat.table.cells import cell_width

# Okabe and Ito's colours, which stay distinct under each kind of colour blindness. Groups differ in dashes too.
BLUE, VERMILION, GREEN, ORANGE, PURPLE, SKY = "#0072B2", "#D55E00", "#009E73", "#E69F00", "#CC79A7", "#56B4E9"
INK, GREY, PALE = "#1F2933", "#6B7683", "#E6E9ED"
COLOURS = (BLUE, VERMILION, GREEN, ORANGE, PURPLE, SKY, INK, GREY)
DASHES = ("-", (0, (5, 1.5)), (0, (1.2, 1.2)), (0, (5, 1.5, 1.2, 1.5)))
MARKERS = "osD^vP"
SEQUENTIAL = mpl.colors.LinearSegmentedColormap.from_list("betahat", ["#F1F7FB", SKY, BLUE])
DIVERGING = mpl.colors.LinearSegmentedColormap.from_list("betahat", ["#00456B", BLUE, "#EEEEEE", VERMILION, "#7F3800"])

SIZE = (4.4, 3.2)
"""A panel in inches."""
WIDE = (7.0, 3.2)
SMALL_TYPE = 8.5
"""In points. On a phone 375 pixels wide, a panel of the usual size shows it at 9 pixels."""

_OTHER_SCRIPTS = ("Noto Sans", "Noto Sans CJK JP", "Arial Unicode MS", "Microsoft YaHei", "Malgun Gothic", "Nirmala UI")
_SETTINGS: dict[Any, Any] = {
    "font.size": 9.5,
    "text.color": INK,
    "text.parse_math": False,
    "figure.dpi": 110,
    "figure.titlesize": 11,
    "axes.prop_cycle": cycler(color=COLOURS),
    "axes.edgecolor": "#AEB6BF",
    "axes.labelcolor": INK,
    "axes.titlesize": 10,
    "axes.titleweight": "bold",
    "axes.titlelocation": "left",
    "axes.titley": 1.0,
    "axes.spines.top": False,
    "axes.spines.right": False,
    "axes.grid": True,
    "axes.axisbelow": True,
    "grid.color": PALE,
    "grid.linewidth": 0.6,
    "lines.linewidth": 1.8,
    "legend.fontsize": SMALL_TYPE,
    "legend.title_fontsize": SMALL_TYPE,
    "legend.frameon": False,
    "date.converter": "concise",
    "svg.fonttype": "none",
    "svg.hashsalt": "betahat",
    **{f"{axis}tick.{key}": value for axis in "xy" for key, value in (("major.size", 0), ("labelsize", SMALL_TYPE))},
    **{f"{axis}tick.color": "#4A5561" for axis in "xy"},
}
_LOCK = threading.RLock()


@dataclass(frozen=True)
class Panel:
    """One pair of axes: its title, the function that draws on it, and its size in inches."""

    title: str
    draw: Callable[[Axes], object]
    size: tuple[float, float] = SIZE


@cache
def _settings() -> dict[Any, Any]:
    """Matplotlib's defaults and then ours, so that a user's own matplotlibrc changes no report."""
    drawn = ("axes.", "font.", "text.", "lines.", "patch.", "grid.", "legend.", "xtick.", "ytick.", "svg.", "image.")
    defaults = {key: value for key, value in mpl.rcParamsDefault.items() if key.startswith((*drawn, "figure."))}
    installed = {font.name for font in fontManager.ttflist}
    return defaults | _SETTINGS | {"font.family": ["DejaVu Sans", *(f for f in _OTHER_SCRIPTS if f in installed)]}


@contextmanager
def styled() -> Iterator[None]:
    """Our settings, for as long as a figure is being made or drawn. They are global, hence the lock."""
    with _LOCK, mpl.rc_context(_settings()), warnings.catch_warnings():
        warnings.filterwarnings("ignore", "Glyph .* missing from|Matplotlib currently does not support")
        yield


class StyledFigure(Figure):
    """Matplotlib makes ticks only as it draws, so the style must be in force then too."""

    def draw(self, renderer: Any) -> None:
        with styled():
            super().draw(renderer)

    def savefig(self, *arguments: Any, **keywords: Any) -> None:
        with styled():
            super().savefig(*arguments, **keywords)

    def _repr_png_(self) -> tuple[bytes, dict[str, int]]:
        image = io.BytesIO()
        self.savefig(image, format="png", dpi=2 * self.dpi)
        return image.getvalue(), {"width": round(self.get_figwidth() * self.dpi)}


class _Roomy(MaxNLocator):
    """As many ticks along the bottom as their labels have room for."""

    def __call__(self) -> Any:
        axis: Any = self.axis
        inches = axis.axes.get_position().width * axis.axes.figure.get_figwidth()
        for bins in range(7, 1, -1):
            self.set_params(nbins=bins)
            ticks = super().__call__()
            if bins * (0.075 * max(map(len, tick_labels(ticks))) + 0.15) <= inches:
                break
        return ticks


class WholeTicks(Formatter):
    """Each tick can be read by itself, with no multiplier such as 1e9 in the picture's corner."""

    def __call__(self, x: float, pos: int | None = None) -> str:
        return number(x, 6)

    def format_ticks(self, values: Any) -> list[str]:
        return tick_labels(values)


def tick_labels(ticks: Sequence[float]) -> list[str]:
    """Evenly spaced numbers, with the digits that tell them apart. Years stay years.

    >>> tick_labels([1990, 2000]), tick_labels([0, 25_000]), tick_labels([0, 5e8, 1e9]), tick_labels([0, 2e-7])
    (['1990', '2000'], ['0', '25,000'], ['0', '0.5B', '1.0B'], ['0', '2e−7'])
    """
    largest = max(map(abs, ticks), default=0) or 1
    step = abs(ticks[1] - ticks[0]) if len(ticks) > 1 else largest
    power, last_digit = (math.floor(math.log10(value or largest) + 1e-3) for value in (largest, step))
    if not -5 < power < 15:
        unit, suffix = power, f"e{power}"
    elif power > 6 and power - last_digit < 4:
        unit, suffix = power - power % 3, "MBT"[power // 3 - 2]
    else:
        unit, suffix = 0, ""
    form = f"z{',' * (power > 3)}.{max(unit - last_digit, 0)}f"
    texts = ("0" if suffix and abs(tick) < step / 2 else f"{tick / 10.0**unit:{form}}{suffix}" for tick in ticks)
    return [text.replace("-", "−") for text in texts]


def figure_of(
    panels: Sequence[Panel],
    title: str = "",
    columns: int | None = None,
    note: str = "",
    layout: Literal["constrained", "tight"] = "constrained",
) -> Figure:
    """The panels in a grid, by default up to three across, with a note in small type under them."""
    columns = columns or (2 if len(panels) == 4 else min(len(panels), 3))
    rows = math.ceil(len(panels) / columns)
    width, height = (max(panel.size[side] for panel in panels) for side in (0, 1))
    lines = textwrap.wrap(printable(note), round(15 * width * columns))
    with styled():
        inches = width * columns, height * rows + 0.3 * bool(title) + 0.15 * len(lines)
        figure = StyledFigure(figsize=inches, layout=_one_pass_layout() if layout == "tight" else layout)
        for place, panel in enumerate(panels, 1):
            axes = figure.add_subplot(rows, columns, place)
            for axis, locator in ((axes.xaxis, _Roomy), (axes.yaxis, MaxNLocator)):
                axis.set_major_locator(locator(7, steps=[1, 2, 5, 10]))
                axis.set_major_formatter(WholeTicks())
                axis.isDefault_majloc = axis.isDefault_majfmt = True  # dates may replace them
            panel.draw(axes)
            _set_title(axes, panel.title, round(9.5 * width))
        if title:
            figure.suptitle(short(title, round(9 * width * columns)), x=0.01, ha="left")
        if lines:
            figure.supxlabel("\n".join(lines), x=0.01, ha="left", size=7.5, color=GREY)
    return figure


def _set_title(axes: Axes, title: str, room: int) -> None:
    """Where rows have long names the axes are narrow, and the title and the label run leftwards over those names."""
    title, named = short(title, room), isinstance(axes.yaxis.get_major_locator(), FixedLocator)
    margin = max((cell_width(label.get_text()) for label in axes.get_yticklabels()), default=0) if named else 0
    axes.set_title(title, loc="right" if cell_width(title) + 0.8 * margin > room + 2 else "left")
    if cell_width(axes.get_xlabel()) + margin > room + 12:
        axes.set_xlabel(axes.get_xlabel(), loc="right")


def _one_pass_layout() -> TightLayoutEngine:
    """With any padding the engine measures everything twice, so the margin comes from its rectangle."""
    return TightLayoutEngine(pad=0, rect=(0.01, 0.01, 0.985, 0.99))


def label_axes(axes: Axes, x: str, y: str) -> None:
    axes.set_xlabel(short(x, 44))
    axes.set_ylabel(short(y, 34))


def legend(
    axes: Axes, handles: Sequence[Artist], labels: Sequence[str], title: str = "", lower: float = 0, columns: int = 0
) -> None:
    """A legend under the axes, where it hides no data; `lower` by so many points if the ticks' labels are tall."""
    texts = shortened(labels, 44)
    columns = columns or max(1, min(len(texts), 4, 52 // (max(map(cell_width, texts), default=0) + 7)))
    below = mpl.transforms.offset_copy(axes.transAxes, axes.get_figure(), y=-27 - lower, units="points")  # type: ignore[arg-type]
    drawn = axes.legend(
        handles,
        [" "] * len(texts),  # a label that starts with an underscore would be left out
        title=short(title) or None,
        ncols=columns,
        loc="upper center",
        bbox_to_anchor=(0.5, 0),
        bbox_transform=below,
        columnspacing=1.2,
        handletextpad=0.5,
        labelspacing=0.3,
        borderpad=0,
    )
    for artist, text in zip(drawn.get_texts(), texts, strict=True):
        artist.set_text(text)
