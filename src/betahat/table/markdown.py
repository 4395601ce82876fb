"""Pages and tables as Markdown."""

from __future__ import annotations

import re

from betahat.table.cells import cell_width, code_terms, excerpt, padded, printable
from betahat.table.page import Block, Code, Facts, Page, Tabular

_SPECIAL = re.compile(r"[\\`*\[\]<>|&$~#!]|(?<![^\W_])_|_(?![^\W_])")
_LIST_MARK = re.compile(r"^(\d*)((?:[-+]|(?<=\d)[.)])(?: |$))")


def to_markdown(block: Block, level: int = 2) -> str:
    """A table is a pipe table, with its title above it and its notes below."""
    if isinstance(block, str):
        parts = [_LIST_MARK.sub(r"\1\\\2", _escaped(block))]
    elif isinstance(block, Code):
        text = "\n".join(map(" ".join, code_terms(block)))
        fence = "`" * (3 + max(map(len, re.findall("`{3,}", text)), default=0))
        parts = [text and f"{fence}text\n{text}\n{fence}"]
    elif isinstance(block, Facts):
        parts = ["\n".join(f"- {_bold(label)} {_escaped(text)}" for label, text in block.pairs)]
    elif isinstance(block, Page):
        title = block.title and f"{'#' * min(level, 6)} {_escaped(block.title)}"
        parts = [title, *(to_markdown(inner, level + bool(title)) for inner in block.blocks)]
    else:
        parts = [_bold(block.title), _pipe_table(block), *map(to_markdown, block.notes)]
    return "\n".join(part.rstrip("\n") + "\n" for part in parts if part)


def _pipe_table(table: Tabular) -> str:
    columns = []
    for column in excerpt(table, whole=True).columns:
        name, *texts = map(_escaped, (column.name, *column.texts))
        width = max(3, *map(cell_width, (name, *texts)))
        rule = "-:"[column.side != "right"] + "-" * (width - 2) + "-:"[column.side != "left"]
        columns.append([padded(text, width, column.side) for text in (name, rule, *texts)])
    return "\n".join(f"| {' | '.join(cells)} |" for cells in zip(*columns, strict=True))


def _bold(text: str) -> str:
    return f"**{_escaped(text)}**" if text.strip() else ""


def _escaped(text: str) -> str:
    return _SPECIAL.sub(r"\\\g<0>", printable(text).strip())
