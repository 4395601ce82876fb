"""What a report is made of, and its setting as one HTML file. All text in it is plain text, never markup."""

from __future__ import annotations

import itertools
import os
import re
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass
from importlib.resources import files
from typing import TypeAlias

import jinja2
from markupsafe import Markup, escape

from betahat.atomic import output_path, write_text
from betahat.errors import BetahatError
from betahat.render.figures.style import Panel
from betahat.render.options import as_options
from betahat.render.report.svg import inline_svg
from betahat.table import STYLE, Block, Table, printable, to_html
from betahat.version import __version__

_ESTIMATE = re.compile(r"(?<= )(-?\d[\d.,e+-]*%?(?: higher| lower| steps)?) (\([\d.]+% interval [^()]*\))")
_TO_PASTE = re.compile(
    r"((?<=^add ).+(?=: R² )|(?<=^use ).+(?= as the response)|(?<=the surface ).+(?=; or )|(?<=add )lag\(.+\)"
    r'|(?:--cov |cov=)(?:"[^"]+"|\w+)|--cluster|cluster=)'
)
_HEADINGS = {
    "std_error": "Std. error",
    "p_value": "p",
    "t": "t",
    "df": "df",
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
    **{
        name: name.capitalize()
        for name in (
            *("term", "terms", "estimate", "lower", "upper", "share", "slope", "mean", "row", "fitted", "residual"),
            *("studentized", "leverage", "step", "action", "size", "rank", "prediction", "period", "modulus"),
            *("observed", "meaning", "verdict", "overlaps", "gain", "alone", "last", "median", "delta", "change"),
            *("response", "order", "sigma", "chosen", "peak", "trough", "time", "frequency", "density"),
        )
    },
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
class Finding:
    check: str
    verdict: str
    advice: str = ""
    status: str = "alarm"
    """One of alarm, aside (worth knowing), fine, and skipped (does not apply)."""


@dataclass(frozen=True)
class Findings:
    findings: Sequence[Finding]
    title: str = ""


@dataclass(frozen=True)
class Listing:
    """A command or a program, to be copied exactly."""

    text: str
    title: str = ""
    command: bool = False


Part: TypeAlias = Block | Pictures | Gallery | Points | Findings | Listing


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
    kind: str = "Regression report"

    @property
    def for_shell(self) -> bool:
        """Whether it ends with a command rather than a program. Its advice is spelt to match."""
        return any(isinstance(part, Listing) and part.command for part in self.sections[-1].blocks)


def _as_headed(block: Block, spelt: Callable[[str], str]) -> Block:
    """A note calls a column what its heading does, where the name starts a sentence or is no English word."""
    if not isinstance(block, Table):
        return spelt(block) if isinstance(block, str) else block

    def heading(name: re.Match[str]) -> str:
        return _HEADINGS.get(name[0], name[0]) if name[0] in block else name[0]

    notes = [re.sub(r"(?:^|(?<=\. ))\w+|\b[a-z]+_\w+", heading, spelt(note)) for note in block.notes]
    return Table({name: block[name] for name in block}, block.title, notes)


def _steps(advice: str) -> Iterator[Markup]:
    """Each piece of advice as a sentence, with what is to be pasted set apart."""
    for step in re.split(r"; (?=add |if they )", printable(advice)):
        pieces = _TO_PASTE.split(f"{step}.")
        yield Markup().join(Markup("<code>%s</code>") % own if i % 2 else own for i, own in enumerate(pieces))


def _stressed(sentence: str) -> Markup:
    """An estimate stands out and its interval steps back, so that a sentence can be read at a glance."""
    escaped = str(escape(printable(sentence)))
    return Markup(_ESTIMATE.sub(r'<b>\1</b> <span class="interval">\2</span>', escaped))


def report_html(report: Report) -> str:
    numbers, spelt = itertools.count(1), as_options if report.for_shell else str
    environment = jinja2.Environment(autoescape=True, undefined=jinja2.StrictUndefined, trim_blocks=True)
    environment.finalize = lambda value: value if isinstance(value, Markup) else printable(str(value))
    environment.filters.update(
        kind=lambda part: type(part).__name__,
        anchor=lambda title: re.sub(r"\W+", "-", title.lower()),
        block=lambda block: Markup(to_html(_as_headed(block, spelt), whole=True, headings=_HEADINGS)),
        stressed=_stressed,
        steps=lambda advice: _steps(spelt(advice)),
        svg=lambda panel: Markup(inline_svg(panel, f"p{next(numbers)}")),
    )
    template, style = (files(__package__).joinpath(name).read_text("utf-8") for name in ("report.html", "report.css"))
    sections = [section for section in report.sections if section.blocks]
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
