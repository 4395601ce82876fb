"""How a table fits a sheet of paper: the size of its type, its columns' widths, and the parts of one that is too wide.

Lengths are in ems of Computer Modern, LaTeX's usual type. Word's Times is a little narrower.
"""

from __future__ import annotations

import math
import re
import unicodedata
from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from typing import TypeAlias

from betahat.table.cells import Cells, Excerpt, column_groups, naming_columns

Measure: TypeAlias = Callable[[str, bool], float]
"""The width of a text, given whether it is a figure."""

GUTTER = 0.8
_NARROWEST_NAMES, _NARROWEST_SENTENCES = 8.0, 18.0
_WIDTHS = {
    letter: width
    for letters, width in {
        "!',.:;[]il": 0.278,
        " -fj": 0.333,
        "()Irst": 0.39,
        "cez": 0.445,
        '"$*/0123456789?Jago^`\\{|}': 0.5,
        "Sbdhknpquvxy": 0.556,
        "BCEFLPTZw": 0.722,
        "#%Mm": 0.917,
        "W": 1.03,
    }.items()
    for letter in letters
}


def text_width(text: str) -> float:
    return sum(_WIDTHS.get(letter) or _other_width(letter) for letter in text)


def _other_width(letter: str) -> float:
    if letter.isascii():
        return 0.785
    return _WIDTHS.get(unicodedata.normalize("NFD", letter)[0], 1.2 if letter.isupper() or letter > "\u052f" else 0.83)


@dataclass(frozen=True)
class SetColumn:
    cells: Cells
    shifts: list[float]
    """The space after each text, or before it if negative, that lines up the decimal points."""
    width: float
    natural: float
    """The width that would need no cell to wrap."""


@dataclass(frozen=True)
class Setting:
    size: int
    """0 for the usual type, and more for smaller."""
    parts: list[list[SetColumn]]


def set_table(seen: Excerpt, lines: Sequence[float], measure: Measure) -> Setting:
    """`lines` is a line's length in each size of type.

    The type shrinks by one size before names wrap, and to the least size before the table is cut into parts.
    """
    columns = [_natural(column, measure) for column in seen.columns]
    for size, line in enumerate(lines):
        # Smaller type is better than very narrow names.
        spare = 0 if size == len(lines) - 1 else 3
        if _span([_least(one, measure, spare) if size > 1 else one.width for one in columns]) <= line:
            return Setting(size, [_narrowed(columns, line, measure, seen)] if columns else [])
    if not (leading := naming_columns(seen.columns)):
        numbers = [str(row) for row, _ in enumerate(seen.columns[0].texts, 1)]
        columns, leading = [_natural(Cells("#", numbers, True), measure), *columns], 1
    size, least = len(lines) - 2, [_least(one, measure, 2 * (leading == 1)) for one in columns]
    room, groups = lines[size], column_groups(least, lines[size], GUTTER, leading)
    while room > 0 and len(even := column_groups(least, room, GUTTER, leading)) == len(groups):
        room, groups = room - 1, even
    return Setting(size, [_narrowed([columns[j] for j in group], lines[size], measure, seen) for group in groups])


def _narrowed(columns: list[SetColumn], line: float, measure: Measure, seen: Excerpt) -> list[SetColumn]:
    """The widest columns give way first."""
    least = [_least(column, measure) for column in columns]
    for most in range(math.ceil(line) * 4, -1, -1):
        widths = [max(low, min(column.width, most / 4)) for low, column in zip(least, columns, strict=True)]
        if _span(widths) <= line:
            break
    first, *others = (replace(column, width=width) for column, width in zip(columns, widths, strict=True))
    names = list(first.cells.texts)
    for row in seen.with_next:  # a long name runs on beside the standard error, which then stays by its estimate
        if measure(name := names[row], False) > first.width and not names[row + 1]:
            cuts = (found.start() for found in re.finditer(r"(?<=[ :])|(?=\[)", name[:100]))
            if cut := max((cut for cut in cuts if measure(name[:cut], False) <= first.width), default=0):
                names[row : row + 2] = name[:cut].rstrip(), f"  {name[cut:]}"
    return [replace(first, cells=replace(first.cells, texts=names)), *others]


def _natural(cells: Cells, measure: Measure) -> SetColumn:
    texts = [text.strip() for text in cells.texts] if cells.numeric else cells.texts
    if cells.numeric:  # each space of padding stands for a digit, or for the point
        padding = (len(text) - len(text.rstrip()) for text in cells.texts)
        shifts = [
            spaces and spaces / 2 - 0.222 * ("." not in text) for spaces, text in zip(padding, texts, strict=True)
        ]
    else:
        shifts = cells.shifts(lambda text: measure(text, True))
    figures = cells.side != "left"
    widths = [measure(text, figures) + abs(shift) for text, shift in zip(texts, shifts, strict=True)]
    width = max(measure(cells.name, False), *widths, 0.5)
    return SetColumn(cells, shifts, width, width)


def _least(column: SetColumn, measure: Measure, spare: float = 0) -> float:
    """Numbers never wrap, and words are cut only if they are long."""
    cells = column.cells
    if cells.side == "left":
        return min(column.width, _NARROWEST_SENTENCES if cells.sentences else _NARROWEST_NAMES + spare)
    figures = zip(cells.texts, column.shifts, strict=True)
    words = (word for text in (cells.name, *cells.texts) for word in text.split())
    return max(
        *(measure(text.strip(), True) + abs(shift) for text, shift in figures if cells.numeric or shift),
        *(min(measure(word, True), _NARROWEST_NAMES) for word in words),
        min(column.width, 4.0),
        0.5,
    )


def _span(widths: Sequence[float]) -> float:
    return sum(widths) + GUTTER * (len(widths) - 1)
