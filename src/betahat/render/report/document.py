"""What a report is made of, and its setting as one HTML file. All text in it is plain text, never markup."""

from __future__ import annotations

import itertools
import os
import re
from collections.abc import Sequence
from dataclasses import dataclass
from importlib.resources import files
from typing import TypeAlias

import jinja2
from markupsafe import Markup, escape

from betahat.atomic import output_path, write_text
from betahat.errors import BetahatError, counted
from betahat.render.figures.style import Panel
from betahat.render.report.svg import inline_svg, isolated
from betahat.spelling import for_shell
from betahat.table import STYLE, Block, Table, printable, to_html
from betahat.table.html import inline_html, isolated_html
from betahat.version import __version__

_ESTIMATE = re.compile(r"(?<= )(-?\d[\d.,e+-]*%?(?: [a-z]+)?) (\([\d.]+% [^()]*\))")
"""A figure, perhaps with one word, before a bracket that opens with a level of confidence."""
_ENGLISH = """
    action alone change chosen delta density estimate fitted frequency gain high label last leverage low lower mean
    meaning median modulus observed order overlaps peak period prediction rank residual response row share sigma size
    slope step studentized term terms time trough upper verdict with without
"""
"""The columns that are headed by their own names. Any other may be named by the user, and stays as it is."""
_HEADINGS = {
    "std_error": "Std. error",
    "short_run": "Short run",
    "p_value": "p",
    "t": "t",
    "df": "df",
    "df_resid": "Denominator df",
    "f": "F",
    "sum_sq": "Sum of squares",
    "mean_sq": "Mean square",
    "r_squared": "R²",
    "adj_r_squared": "Adjusted R²",
    "cooks_distance": "Cook's distance",
    "aicc": "AICc",
    "aic_change": "Change in AIC",
    "aic_fooled": "AIC fooled",
    "noise_predictors": "Noise predictors",
    "vif_per_df": "VIF per df",
    "se_factor": "SE factor",
    "percent_change": "Change, %",
    "percent_lower": "Lower, %",
    "percent_upper": "Upper, %",
    **{f"{name}_{end}": end.capitalize() for name in ("median", "period", "modulus") for end in ("lower", "upper")},
    "half_life": "Half-life",
    "peak_by": "Peak by then",
    "trough_by": "Trough by then",
    "lmg": "LMG",
    "lmg_error": "Its error",
    **{name: name.upper() for name in ("aic", "bic", "vif", "gvif", "acf", "pacf")},
    **{name: name.capitalize() for name in _ENGLISH.split()},
}


@dataclass(frozen=True)
class Pictures:
    """Panels side by side, or one under another on a phone, with a line on how to read them."""

    panels: Sequence[Panel]
    caption: str = ""
    title: str = ""


@dataclass(frozen=True)
class Gallery:
    """Pictures side by side, each with a caption of its own."""

    pictures: Sequence[Pictures]
    title: str = ""
    caption: str = ""


@dataclass(frozen=True)
class Points:
    """Sentences as a list, with a picture beside them if there is room."""

    sentences: Sequence[str]
    beside: Pictures | None = None
    title: str = ""
    note: str = ""


@dataclass(frozen=True)
class Card:
    """One check's verdict."""

    check: str
    verdict: str
    sentence: str
    advice: str = ""
    command: str = ""
    """The whole command or call that carries out the advice."""
    table: Table | None = None


@dataclass(frozen=True)
class Cards:
    cards: Sequence[Card]
    title: str = ""


@dataclass(frozen=True)
class Listing:
    """A command or a program, to be copied exactly."""

    text: str
    title: str = ""


Part: TypeAlias = Block | Pictures | Gallery | Points | Cards | Listing


@dataclass(frozen=True)
class Section:
    title: str
    blocks: Sequence[Part]


@dataclass(frozen=True)
class Report:
    title: str
    subtitle: str
    highlights: Sequence[tuple[str, str]]
    """A few figures for the head of the page, each with its label."""
    sections: Sequence[Section]
    in_shell: bool
    """Whether it ends with a command rather than a program. Options are spelt to match."""
    kind: str = "Regression report"

    @property
    def checked(self) -> list[Card]:
        """The checks that could be made."""
        groups = (part for section in self.sections for part in section.blocks if isinstance(part, Cards))
        return [card for group in groups for card in group.cards if card.verdict != "not checked"]


def _stressed(sentence: str) -> Markup:
    """An estimate stands out and its interval steps back, so that a sentence can be read at a glance."""
    pieces = map(inline_html, _ESTIMATE.split(sentence))
    forms = itertools.cycle(("{}", "<b>{}</b> ", '<span class="interval">{}</span>'))
    return Markup("".join(map(str.format, forms, pieces)))


def report_html(report: Report) -> str:
    numbers = itertools.count(1)
    environment = jinja2.Environment(autoescape=True, undefined=jinja2.StrictUndefined, trim_blocks=True)
    environment.finalize = lambda value: value if isinstance(value, Markup) else Markup(inline_html(str(value)))
    environment.filters.update(
        kind=lambda part: type(part).__name__,
        anchor=lambda title: re.sub(r"\W+", "-", title.lower()),
        block=lambda block: Markup(to_html(block, whole=True, headings=_HEADINGS)),
        counted=counted,
        stressed=_stressed,
        exact=lambda text: Markup("\n".join(map(isolated_html, text.split("\n")))),
        unmarked=lambda text: escape(isolated(printable(text))),
        svg=lambda panel: Markup(inline_svg(panel, f"p{next(numbers)}")),
    )
    template, style = (files(__package__).joinpath(name).read_text("utf-8") for name in ("report.html", "report.css"))
    sections = [section for section in report.sections if section.blocks]
    with for_shell(report.in_shell):  # tables word their notes as they are drawn
        return environment.from_string(template).render(
            report=report, sections=sections, style=Markup(STYLE + style), version=__version__
        )


def check_path(path: str | os.PathLike[str]) -> None:
    """A name with another suffix promises another format, or is the data's own."""
    if output_path(path).suffix.lower() not in (".html", ".htm", ""):
        raise BetahatError(
            f"A report is an HTML file, so its name must end in .html, unlike {os.fspath(path)!r}. "
            "For a PDF, print it from a browser."
        )


def write_report(path: str | os.PathLike[str], report: Report) -> None:
    check_path(path)
    write_text(path, report_html(report) + "\n")
