"""Pages and tables as HTML, for notebooks, saved tables and the report."""

from __future__ import annotations

import re
from collections.abc import Mapping
from html import escape

from betahat.table.cells import Cells, cell_width, code_terms, excerpt, printable
from betahat.table.page import Block, Code, Facts, Page, Paged, Tabular, as_block

# Colours are the page's own or a translucent grey, so that one style suits light and dark themes.
STYLE = """\
.bh { line-height: 1.45; }
.bh .bh-title { font-size: 1.15em; font-weight: 600; margin: 1em 0 .4em; overflow-wrap: anywhere; }
.bh .bh-page .bh-page .bh-title { font-size: 1em; }
.bh .bh-text, .bh .bh-note { max-width: 46rem; margin: .5em 0; text-align: left; overflow-wrap: anywhere; }
.bh .bh-note { font-size: .9em; margin: .25em 0; opacity: .75; }
.bh .bh-code { font-family: ui-monospace, Menlo, Consolas, monospace; font-size: .92em; margin: .7em 0;
  padding: .6em .8em; border-radius: 4px; background: #8881; white-space: pre-wrap; overflow-wrap: anywhere; }
.bh .bh-code span { display: inline-block; }
.bh .bh-facts { display: grid; grid-template-columns: fit-content(40%) 1fr; gap: .15em 1.2em; margin: .8em 0; }
.bh .bh-facts dt, .bh .bh-facts dd { float: none; width: auto; margin: 0; padding: 0; overflow-wrap: anywhere; }
.bh .bh-facts dt { font-weight: normal; opacity: .75; }
.bh .bh-table { margin: .9em 0; }
.bh .bh-caption { font-weight: 600; margin-bottom: .3em; overflow-wrap: anywhere; }
.bh .bh-scroll { overflow-x: auto; margin-bottom: .4em; }
.bh-figure { white-space: nowrap; }
.bh .bh-table table { border-collapse: collapse; table-layout: auto; margin: 0; color: inherit; font-size: .95em;
  border-top: 1.5px solid #888; border-bottom: 1.5px solid #888; font-variant-numeric: tabular-nums; }
.bh .bh-table th, .bh .bh-table td { padding: .25em .7em; border: 0; text-align: left; vertical-align: baseline; }
.bh .bh-table th { font-weight: 600; border-bottom: 1px solid #8889; white-space: nowrap; }
.bh .bh-table tbody tr:nth-child(odd) { background: none; }
.bh .bh-table tbody tr:nth-child(even) { background: #8881; }
.bh .bh-table .bh-number { text-align: right; white-space: nowrap; }
.bh .bh-table .bh-model { text-align: center; }
.bh .bh-table td.bh-model span { white-space: nowrap; }
.bh .bh-table .bh-paper tbody tr:nth-child(n) { background: none; }
.bh .bh-table .bh-paper td { padding-top: .1em; padding-bottom: .1em; }
.bh .bh-table .bh-rule td { border-top: 1px solid #8889; }
.bh .bh-table .bh-short { white-space: nowrap; }
.bh .bh-table .bh-long { min-width: 16em; }
.bh .bh-table .bh-gap { text-align: center; font-style: italic; opacity: .75; }
@media screen and (max-width: 600px) {
  .bh .bh-table .bh-prose thead { display: none; }
  .bh .bh-table .bh-prose tr, .bh .bh-table .bh-prose td { display: block; min-width: 0; text-align: left; }
  .bh .bh-table .bh-prose td:first-child { font-weight: 600; }
  .bh .bh-table .bh-prose td + td:not(:nth-child(2):last-child)::before { content: attr(data-name) ": "; opacity: .75; }
  .bh .bh-table .bh-prose td:empty { display: none; }
}
@media print {
  .bh .bh-scroll { overflow: visible; }
  .bh .bh-table .bh-scroll table { font-size: min(.9em, 145vw / var(--cells)); }
  .bh .bh-table td:not(.bh-number) { min-width: 0; white-space: normal; overflow-wrap: anywhere; }
  .bh .bh-table td.bh-short { overflow-wrap: normal; }
  .bh .bh-table thead tr th:nth-child(n) { min-width: 0; white-space: normal; }
  .bh tr { break-inside: avoid; }
}
"""

# A name in Arabic, Hebrew or another script that runs leftwards, with the spaces, digits and bracketed unit in it.
_LETTER = "[\u0590-\u08ff\ufb1d-\ufdff\ufe70-\ufefc]"
_WORDS = f"{_LETTER}(?:(?:[_.0-9\u200c\u200d…]*| (?:[0-9]+ )?){_LETTER})*(?:[_0-9]*[0-9])?"
RIGHT_TO_LEFT = re.compile(rf"{_WORDS}(?: ?\({_WORDS}\))?")
_FIGURE = re.compile(r"(?<![\w.])(?:p (?:=|&lt;) (?:&lt;)?[\d.]*\d(?:e-\d+)?|[\d.]*\de[-+]\d+)")
_NARROWEST_IN_PRINT = 24


def inline_html(text: str) -> str:
    """Plain text as HTML that keeps its order and its numbers whole.

    Two right-to-left names with only punctuation between them would swap places, unless each is isolated.

    >>> print(inline_html("p = 2e-05 for גיל"))
    <span class="bh-figure">p = 2e-05</span> for <bdi>גיל</bdi>
    """
    return _FIGURE.sub(r'<span class="bh-figure">\g<0></span>', isolated_html(text))


def isolated_html(text: str) -> str:
    escaped = escape(printable(text))
    return escaped if escaped.isascii() else RIGHT_TO_LEFT.sub(r"<bdi>\g<0></bdi>", escaped)


def to_html(shown: Block | Paged, *, whole: bool = False, level: int = 3, headings: Mapping[str, str] = {}) -> str:
    """A result as an HTML fragment that `STYLE` styles. A page's title is a heading of the given `level`.

    `headings` gives what to write over a column in place of its name.

    >>> print(to_html("a < b"))
    <div class="bh tex2jax_ignore mathjax_ignore"><p class="bh-text">a &lt; b</p></div>
    """
    # The two further classes keep a notebook from reading the text between two dollar signs as mathematics.
    return f'<div class="bh tex2jax_ignore mathjax_ignore">{_block(as_block(shown), whole, level, headings)}</div>'


def document(table: Tabular | Page) -> str:
    """A whole table or page as a file of its own."""
    return (
        '<!DOCTYPE html>\n<html lang="en">\n<head>\n<meta charset="utf-8">\n'
        '<meta name="viewport" content="width=device-width, initial-scale=1">\n'
        f"<title>{escape(printable(table.title or 'Table'))}</title>\n"
        f"<style>\nhtml {{ color-scheme: light dark; font-family: system-ui, sans-serif; }}\n{STYLE}</style>\n"
        f"</head>\n<body>\n{to_html(Page('', [table]), whole=True)}\n</body>\n</html>\n"
    )


def _element(tag: str, kind: str, content: str) -> str:
    return f'<{tag} class="bh-{kind}">{content}</{tag}>' if content else ""


def _block(block: Block, whole: bool, level: int, headings: Mapping[str, str]) -> str:
    if isinstance(block, str):
        return _element("p", "text", inline_html(block))
    if isinstance(block, Code):
        lines = (" ".join(f"<span>{inline_html(term)}</span>" for term in terms) for terms in code_terms(block))
        return _element("div", "code", "\n".join(lines))
    if isinstance(block, Facts):
        return _element(
            "dl", "facts", "".join(f"<dt>{inline_html(a)}</dt><dd>{inline_html(b)}</dd>" for a, b in block.pairs)
        )
    if isinstance(block, Page):
        title = _element(f"h{min(level, 6)}", "title", inline_html(block.title))
        parts = [title, *(_block(inner, whole, level + bool(title), headings) for inner in block.blocks)]
        return _element("section", "page", "\n".join(filter(None, parts)))
    return _table(block, whole, headings)


def _table(table: Tabular, whole: bool, headings: Mapping[str, str]) -> str:
    seen = excerpt(table, whole)
    head = "".join(
        f'<th scope="col"{_class(c)}>{isolated_html(headings.get(c.name, c.name))}</th>' for c in seen.columns
    )
    prose = any(column.sentences for column in seen.columns)  # on a phone, each such row is stacked
    rows = [
        f"""<tr{' class="bh-rule"' * (row in seen.rules)}>{"".join(cells)}</tr>"""
        for row, cells in enumerate(zip(*(_cells(c, prose) for c in seen.columns), strict=True))
    ]
    if seen.hidden or not rows:
        rows.insert(seen.gap, f'<tr><td class="bh-gap" colspan="{len(seen.columns)}">{seen.remark}</td></tr>')
    body = "\n".join(rows)
    kind = ' class="bh-paper"' if seen.rules else ' class="bh-prose"' * prose
    start = f'<table{kind} style="--cells: {_least_width(seen.columns, headings)}">'
    name = escape(printable(table.title or "Table"))
    parts = [
        _element("div", "caption", inline_html(table.title)),
        f'<div class="bh-scroll" tabindex="0" role="group" aria-label="{name}">',  # a keyboard can then scroll it
        f"{start}\n<thead><tr>{head}</tr></thead>\n<tbody>\n{body}\n</tbody>\n</table></div>",
        *(_element("p", "note", inline_html(note)) for note in table.notes),
    ]
    return _element("div", "table", "".join(parts))


def _least_width(columns: list[Cells], headings: Mapping[str, str]) -> int:
    """In digits, with text wrapped. Paper does not scroll, so in print the type shrinks until this fits."""

    def least(column: Cells) -> int:
        widest = max(map(cell_width, column.texts), default=0)
        words = headings.get(column.name, column.name).split()
        return max([widest if column.numeric else min(widest, _NARROWEST_IN_PRINT), *map(cell_width, words)])

    return sum(least(column) + 2 for column in columns) or 1


def _class(column: Cells) -> str:
    if column.numeric:
        return ' class="bh-number"'
    if column.centred:
        return ' class="bh-model"'
    longest = max(map(len, column.texts), default=0)
    return ' class="bh-long"' if longest > 40 else ' class="bh-short"' if longest <= 24 else ""


def _cells(column: Cells, named: bool) -> list[str]:
    start = f'<td{_class(column)} data-name="{escape(column.name)}">' if named else f"<td{_class(column)}>"
    contents = list(map(_number if column.numeric else inline_html, column.texts))
    if column.centred:
        from betahat.table.paper import text_width

        for row, shift in enumerate(column.shifts(text_width)):
            if shift:  # a digit is half an em of that measure, and one ch in any font
                side = "right" if shift > 0 else "left"
                contents[row] = f'<span style="margin-{side}: {2 * abs(shift):.2f}ch">{contents[row]}</span>'
    return [f"{start}{content}</td>" for content in contents]


def _number(text: str) -> str:
    """Figure spaces, each as wide as a digit, line up the points; a punctuation space stands for an absent point."""
    figure = text.rstrip()
    padding = "\u2007" * (len(text) - len(figure))
    return escape(figure) + (padding if "." in figure or not padding else f"\u2008{padding[1:]}")
