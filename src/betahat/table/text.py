"""Pages and tables as text for a terminal."""

from __future__ import annotations

import shutil
from collections.abc import Iterable
from dataclasses import dataclass, replace

from betahat.table.cells import Cells, cell_width, code_terms, column_groups, excerpt, naming_columns, padded, printable
from betahat.table.page import Block, Code, Facts, Page, Paged, Tabular, as_block

_BOLD, _DIM, _CYAN = "1", "2", "36"
_PROSE_WIDTH = 100  # longer lines are hard to read, however wide the terminal
_NARROWEST_TEXT = 24  # a text column is wrapped down to this before a table is split
_NARROWEST_SENTENCES = 40  # sentences that would get less than this go under their row instead
_GUTTER = "  "


def to_text(shown: Block | Paged, *, width: int | None = None, colour: bool = False, whole: bool = False) -> str:
    """A result as lines of at most `width` cells (by default the terminal's). Long tables are cut unless `whole`.

    >>> from betahat.table import Table
    >>> print(to_text(Table({"term": ["age", "area"], "p_value": [0.0321, 1.2e-34]})))
    term  p_value
    ─────────────
    age     0.032
    area  1.2e-34
    """
    width = width or shutil.get_terminal_size((120, 24)).columns
    return "\n".join(_Writer(max(width, 20), colour, whole).block(as_block(shown)))


@dataclass(frozen=True)
class _Writer:
    width: int
    colour: bool
    whole: bool

    def block(self, block: Block) -> list[str]:
        if isinstance(block, str):
            return self.prose(block)
        if isinstance(block, Code):
            return self.code(block)
        if isinstance(block, Facts):
            return self.facts(block)
        if isinstance(block, Page):
            return _spaced([self.prose(block.title, _BOLD), *map(self.block, block.blocks)])
        return self.table(block)

    def styled(self, text: str, style: str) -> str:
        return f"\x1b[{style}m{text}\x1b[0m" if self.colour and style else text

    def prose(self, text: str, style: str = "") -> list[str]:
        lines = _wrapped(printable(text), min(self.width, _PROSE_WIDTH)) if text else []
        return [self.styled(line, style) for line in lines]

    def code(self, code: Code) -> list[str]:
        lines = []
        for terms in code_terms(code):
            first, *rest = _filled(terms, min(self.width, _PROSE_WIDTH) - 6)
            lines += [f"  {first}", *(f"      {more}" for more in rest)]
        return [self.styled(line, _CYAN) for line in lines]

    def facts(self, facts: Facts) -> list[str]:
        labels = [printable(label) for label, _ in facts.pairs]
        left = min(max(map(cell_width, labels), default=0), self.width // 2)
        right = min(self.width, _PROSE_WIDTH + left) - left - len(_GUTTER)
        lines = []
        for label, (_, text) in zip(labels, facts.pairs, strict=True):
            for head, tail in _side_by_side([_wrapped(label, left), _wrapped(printable(text), right)]):
                lines.append(f"{self.styled(padded(head, left), _DIM)}{_GUTTER}{tail}".rstrip())
        return lines

    def table(self, table: Tabular) -> list[str]:
        seen = excerpt(table, self.whole)
        beside, under = _parted(list(map(_lined_up, seen.columns)), self.width)
        widths = _fitted(beside, self.width)
        leading = 2 if naming_columns(beside) == 2 and _span(widths[:2]) <= self.width // 2 else 1
        panels: list[list[str]] = []
        for places in column_groups(widths, self.width, len(_GUTTER), leading):
            columns, room = [beside[place] for place in places], [widths[place] for place in places]
            head, *rows = _rows(columns, room)
            if under and not panels:
                rows = ["\n".join([row, *self.sentences(under, place)]) for place, row in enumerate(rows)]
            if seen.hidden or not rows:
                rows.insert(seen.gap, self.styled(seen.remark, _DIM))
            rule = self.styled("─" * _span(room), _DIM)
            for row in reversed(seen.rules):
                rows.insert(row, rule)
            panels.append([*(self.styled(line, _BOLD) for line in head.split("\n")), rule, *rows])
        notes = [line for note in table.notes for line in self.prose(note, _DIM)]
        return _spaced([self.prose(table.title, _BOLD) + _spaced(panels), notes])

    def sentences(self, columns: list[Cells], row: int) -> list[str]:
        texts = (f"{column.name}: {column.texts[row]}" for column in columns if column.texts[row])
        filled = [_wrapped(text, min(self.width, _PROSE_WIDTH) - 4) for text in texts]
        return [f"{'    ' if more else '  '}{line}" for lines in filled for more, line in enumerate(lines)]


def _lined_up(column: Cells) -> Cells:
    shifted = zip(column.texts, map(int, column.shifts(cell_width)), strict=True)
    return replace(column, texts=[" " * -shift + text + " " * shift for text, shift in shifted])


def _parted(columns: list[Cells], room: int) -> tuple[list[Cells], list[Cells]]:
    """The columns to set side by side, and those of sentences that would be too cramped there."""
    widths = _fitted(columns, room)
    long = [column for column in columns[1:] if column.sentences]
    narrowest = min((width for column, width in zip(columns, widths, strict=True) if column in long), default=room)
    if _span(widths) <= room and narrowest >= min(_NARROWEST_SENTENCES, room):
        return columns, []
    return [column for column in columns if column not in long], long


def _rows(columns: list[Cells], widths: list[int]) -> list[str]:
    """The header and then each row, which takes several lines if one of its cells has to wrap."""
    sides = [column.side for column in columns]

    def line(cells: Iterable[str]) -> str:
        return _GUTTER.join(map(padded, cells, widths, sides)).rstrip()

    rows = []
    for cells in zip(*([column.name, *column.texts] for column in columns), strict=True):
        if all(map(int.__le__, map(cell_width, cells), widths)):
            rows.append(line(cells))
        else:
            rows.append("\n".join(map(line, _side_by_side(list(map(_wrapped, cells, widths))))))
    return rows


def _fitted(columns: list[Cells], room: int) -> list[int]:
    """Each column's width, with the widest text columns narrowed as far as `room` demands."""
    natural = [max(map(cell_width, [column.name, *column.texts])) for column in columns]

    def capped(most: int) -> list[int]:
        return [width if column.numeric else min(width, most) for column, width in zip(columns, natural, strict=True)]

    fitting = (widths for widths in map(capped, range(room, _NARROWEST_TEXT - 1, -1)) if _span(widths) <= room)
    return next(fitting, None) or capped(room // 2 - 1)


def _span(widths: list[int]) -> int:
    return sum(widths) + len(_GUTTER) * (len(widths) - 1)


def _wrapped(text: str, width: int) -> list[str]:
    """`textwrap` counts characters, and a terminal counts cells: 東 takes two."""
    if cell_width(text) <= width:
        return [text]
    from rich.cells import chop_cells

    words = text.split(" ")
    pieces = (chop_cells(word, width) if cell_width(word) > width else [word] for word in words)
    return _filled([piece for word in pieces for piece in word], width)


def _filled(pieces: list[str], width: int) -> list[str]:
    lines = pieces[:1]
    for piece in pieces[1:]:
        if cell_width(lines[-1]) + 1 + cell_width(piece) <= width:
            lines[-1] += f" {piece}"
        else:
            lines.append(piece)
    return lines


def _side_by_side(columns: list[list[str]]) -> list[list[str]]:
    return [[lines[row] if row < len(lines) else "" for lines in columns] for row in range(max(map(len, columns)))]


def _spaced(groups: Iterable[list[str]]) -> list[str]:
    """Groups of lines with a blank line between those that are not empty."""
    return [line for group in groups if group for line in ("", *group)][1:]
