"""Pages and tables as LaTeX that fits the page of the article class, in any of its three sizes of type."""

from __future__ import annotations

import math
import re
from collections.abc import Iterator

from betahat.errors import BetahatError
from betahat.table import latex_text
from betahat.table.cells import Excerpt, code_terms, excerpt
from betahat.table.latex_text import escaped
from betahat.table.page import Block, Code, Facts, Page, Tabular
from betahat.table.paper import GUTTER, SetColumn, set_table

# For each size of type: the ems in a line and the lines on a page, at the least.
_SIZES = {"normalsize": (32.3, 35), "small": (35.0, 37), "footnotesize": (38.3, 42), "scriptsize": (41.7, 52)}
_LONGEST_WORD = 12.0


def to_latex(block: Block, label: str | None = None) -> str:
    """A lone table is numbered, and those of a page are not. Each is a float, unless it must run over pages."""
    if label is not None and not re.fullmatch(r"[-\w:./]+", str(label), re.ASCII):
        raise BetahatError(f"A LaTeX label is made of letters, digits and -_:./, as tab:wages is; not {label!r:.60}.")
    body = "\n".join(_table(block, label, numbered=True) if isinstance(block, Tabular) else _block(block, 0))
    packages = "booktabs,longtable" if r"\begin{longtable}" in body else "booktabs"
    lines = [rf"% Needs \usepackage{{{packages}}}", r"\begingroup", *latex_text.declarations(body), body, r"\endgroup"]
    return "\n".join(lines) + "\n"


def _paragraph(text: str, style: str = "") -> str:
    return rf"{{\raggedright\noindent{style} {escaped(text, _LONGEST_WORD)}\par}}"


def _block(block: Block, depth: int) -> Iterator[str]:
    if isinstance(block, str):
        yield from [rf"\par\smallskip{_paragraph(block)}"] * bool(block)
    elif isinstance(block, Code):
        for terms in code_terms(block):
            text = " ".join(re.sub(r"^([-+]) ", r"\1~", escaped(term, _LONGEST_WORD)) for term in terms)
            yield rf"\par\smallskip{{\raggedright\noindent\hangindent=2em\small\ttfamily {text}\par}}"
    elif isinstance(block, Facts):
        yield r"\par\smallskip"
        for name, text in block.pairs:
            name, text = escaped(name.strip(), _LONGEST_WORD), escaped(text, _LONGEST_WORD)
            yield rf"{{\raggedright\noindent\hangindent=2em\textbf{{{name}}}\quad {text}\par}}"
    elif isinstance(block, Page):
        if block.title:
            yield rf"\par\bigskip{_paragraph(block.title, _heading(depth))}\nobreak"
        for inner in block.blocks:
            yield from _block(inner, depth + bool(block.title))
    else:
        yield from _table(block, None, numbered=False)


def _heading(depth: int) -> str:
    return r"\bfseries" if depth else r"\large\bfseries"


def _table(table: Tabular, label: str | None, numbered: bool) -> Iterator[str]:
    seen = excerpt(table, whole=True)
    setting = set_table(seen, [line for line, _ in _SIZES.values()], latex_text.width)
    size, (_, page) = list(_SIZES.items())[setting.size]
    notes = [_paragraph(note, r"\footnotesize") for note in table.notes]
    title = escaped(table.title, _LONGEST_WORD)
    caption = rf"\textbf{{{title}}}" if title else ""
    if numbered and (title or label):
        # The list of tables is out of the reach of the declarations.
        listed = "" if title.isascii() else "[{" + re.sub(r"[^\0-\x7f]", _code, title) + "}]"
        caption = rf"\caption{listed}{{{title}}}" + (rf"\label{{{label}}}" if label else "")
    style = rf"\{size}\setlength{{\tabcolsep}}{{{GUTTER / 2}em}}"
    height = sum(map(_height, setting.parts)) / page
    height += (1 + _lines(table.title, 30)) / 35 + sum(_lines(note, 36) for note in table.notes) / 42
    if height <= 1:
        yield r"\begin{table}[!htbp]"
        yield from (r"\centering\sloppy", *[caption] * bool(caption), rf"\par\smallskip{style}")
        for part in setting.parts:
            yield from (rf"\begin{{tabular}}{_columns(part)}", _head(part), *_rows(part, seen), r"\bottomrule")
            yield r"\end{tabular}\par\medskip"
        yield from notes
        yield r"\end{table}"
        return
    # A float that is still waiting for its place would push rows of a longtable off the page.
    yield r"\par\expandafter\ifx\csname @deferlist\endcsname\empty\else\clearpage\fi"
    yield rf"{{{style}\sloppy\setlength{{\LTcapwidth}}{{\linewidth}}\setlength{{\LTpost}}{{\medskipamount}}%"
    for place, part in enumerate(setting.parts):
        counted = caption.startswith(r"\caption") and not place
        yield rf"\begin{{longtable}}{_columns(part)}"
        if caption and not place:
            yield rf"{caption} \\" if counted else rf"\caption*{{{caption}}} \\"
        yield rf"{_head(part)}\endfirsthead"
        yield rf"{_head(part)}\endhead"
        yield rf"\midrule\multicolumn{{{len(part)}}}{{@{{}}r@{{}}}}{{\llap{{\itshape continued}}}}\endfoot"
        yield r"\bottomrule\endlastfoot"
        yield from _rows(part, seen, breaks=True)
        yield r"\end{longtable}" + r"\addtocounter{table}{-1}" * (not counted)  # each longtable takes a number
    yield "}"
    yield from notes


def _code(found: re.Match[str]) -> str:
    return rf"U+{ord(found[0]):04X}\hskip0pt plus 1em\relax "


def _lines(text: str, room: float) -> int:
    """At the most, since a ragged line may lose a word's room."""
    width = latex_text.width(text)
    return 1 if width <= room else math.ceil(width / max(room - 5, room / 2))


def _height(part: list[SetColumn]) -> int:
    """In lines, with two for the rules."""
    wrapping = [column for column in part if column.width < column.natural]
    heights = [[_lines(text, one.width) for text in (one.cells.name, *one.cells.texts)] for one in wrapping]
    return 2 + (sum(map(max, zip(*heights, strict=True))) if wrapping else 1 + len(part[0].cells.texts))


def _columns(part: list[SetColumn]) -> str:
    return f"{{@{{}}{''.join(column.cells.side[0] for column in part)}@{{}}}}"


def _head(part: list[SetColumn]) -> str:
    return "\\toprule\n" + " & ".join(_text(column, column.cells.name, "b") for column in part) + " \\\\\n\\midrule"


def _rows(part: list[SetColumn], seen: Excerpt, breaks: bool = False) -> Iterator[str]:
    for row in range(len(part[0].cells.texts)):
        if row in seen.rules:
            yield r"\midrule"
        yield " & ".join(_cell(column, row) for column in part) + r" \\" + "*" * (breaks and row in seen.with_next)


def _cell(column: SetColumn, row: int) -> str:
    text, shift = column.cells.texts[row], column.shifts[row]
    figures = [latex_text.number(word) for word in text.split()] if column.cells.side != "left" else []
    cell = "~".join(filter(None, figures)) if figures and all(figures) else _text(column, text, "t")
    space = rf"\kern{abs(shift):.2f}em"
    return cell if abs(shift) < 0.005 else cell + space if shift > 0 else f"{space} {cell}"


def _text(column: SetColumn, text: str, line: str) -> str:
    """A text that is too wide for its column is a paragraph, whose top or bottom `line` stands in the row."""
    if latex_text.width(text) <= column.width:
        return "{}" * text.startswith("(") + escaped(text)  # after a longtable's rule, ( would start its argument
    side = {"left": r"raggedright\hangindent=1em", "centre": "centering", "right": "raggedleft"}[column.cells.side]
    return rf"\parbox[{line}]{{{column.width:.1f}em}}{{\{side}\strut {escaped(text, column.width * 0.95 - 1)}\strut}}"
