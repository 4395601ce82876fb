"""Where the table lies among the rows of a text file or a sheet: its header, its columns, and its end."""

from __future__ import annotations

import re
from collections import Counter
from collections.abc import Collection, Iterable, Sequence
from dataclasses import dataclass
from functools import cached_property
from itertools import pairwise
from statistics import median_high

from betahat.errors import counted, quoted
from betahat.sources.base import key, name_of
from betahat.sources.numbers import LOOSE, MISSING, WHOLE

Row = Sequence[str]

SEARCHED_ROWS = 130
TAIL_ROWS = 60
JUDGED_COLUMNS = 40
_MOST_TRIMMINGS = 3
_MOMENT = re.compile(r"\d+[-/.:]\d+[-+/.:\dTZ ]*")
_FRACTION = re.compile(r"[-+]?\d*[.,]\d+")
_RULE = re.compile(r"[-=+:_ ]*")
_UNIT = re.compile(r"[(\[].*[)\]]|[^\d<>\s][^\s]{0,11}( [^\s]+)?")
_NO_VALUE = re.compile(r"(?i)n[./]?[dr]\.?|bdl|lo[dq]|none|nil|unknown|pending|refused|error|tbd|x+|\?+")
_REMARK = re.compile(
    r"(?i)[*©†]|```|#\s|\(\d+ rows?\)|(sources?|notes?|quelle|fuente|updated|generated|exported)\b.*[: ]"
)


@dataclass(frozen=True)
class Layout:
    names: tuple[str, ...]
    positions: tuple[int, ...]
    """Where each named column stands in a row."""
    width: int
    start: int
    """The first row of data."""
    found: int
    """How many of the wanted names it has."""
    notes: tuple[str, ...]
    named: bool = True
    """Whether a row names the columns."""

    def position(self, name: str) -> int:
        return self._position_of[name]

    @cached_property
    def _position_of(self) -> dict[str, int]:
        return dict(zip(self.names, self.positions, strict=True))

    def is_empty(self, row: Row) -> bool:
        for place in self.positions:  # noqa: SIM110 (a generator costs more than the test, which most rows fail at once)
            if place < len(row) and row[place].strip():
                return False
        return True


def is_value(cell: str) -> bool:
    return bool(LOOSE.fullmatch(cell := cell.strip()) or _MOMENT.fullmatch(cell))


def _filled(row: Row) -> list[str]:
    return [text for cell in row if (text := cell.strip())]


class _Sample:
    """The first rows, and what a row of data looks like among them."""

    def __init__(self, rows: Sequence[Row]) -> None:
        self.rows = rows
        self.used = [index for index, row in enumerate(rows[:SEARCHED_ROWS]) if any(map(str.strip, row))]
        later = [rows[index] for index in self.used[len(self.used) // 2 :]]
        later = later[:: len(later) // 7 + 1]
        self.typical = median_high([len(_filled(row)) for row in later]) if later else 0
        columns = range(min(max(map(len, later), default=0), JUDGED_COLUMNS))
        self.numeric = [
            place
            for place in columns
            if 2 * sum(place < len(row) and is_value(row[place]) for row in later) > len(later)
        ]

    def numeric_cells(self, row: Row) -> list[str]:
        return [row[place].strip() for place in self.numeric if place < len(row)]

    def is_data(self, row: Row) -> bool:
        cells = self.numeric_cells(row)
        return any(map(is_value, cells)) or all(cell.lower() in MISSING for cell in cells)

    def is_trimming(self, row: Row) -> bool:
        """A rule under the header, or a row of units."""
        if _RULE.fullmatch(joined := "".join(row)):
            return "---" in joined or "===" in joined
        words = [cell for cell in self.numeric_cells(row) if cell.lower() not in MISSING]
        if not words or any(is_value(word) or _NO_VALUE.fullmatch(word) or not _UNIT.fullmatch(word) for word in words):
            return False
        return len(set(words)) > 1 or words[0][0] in "([" or (len(words) > 1 and len(words[0]) <= 3)

    def following(self, index: int) -> list[int]:
        return [other for other in self.used if other > index]

    def header(self, wanted: Collection[str]) -> int | None:
        """The row with most of the wanted names; among equals, a full row of words that the data follow."""
        hits = {}
        for index in self.used:
            hits[index] = len({key(cell) for cell in self.rows[index]}.intersection(wanted)) if wanted else 0
            if hits[index] == len(wanted) > 1 and len(self.rows[index]) <= len(self.rows[self.used[-1]]):
                return index
        most = max(hits.values())
        equals = [index for index in self.used if hits[index] == most]
        full = [index for index in equals if self._is_full(self.rows[index])] or equals
        for index in full:
            if self.numeric and self._heads_data(index):
                return index
        return full[0] if most or not all(map(is_value, _filled(self.rows[full[0]]))) else None

    def _is_full(self, row: Row) -> bool:
        """A lone series is often written beside an index that has no name."""
        return len(_filled(row)) >= 0.6 * self.typical or (len(row) == 2 and not row[0] and bool(self.numeric))

    def _heads_data(self, index: int) -> bool:
        row, below = self.rows[index], self.following(index)[: _MOST_TRIMMINGS + 1]
        if any(map(is_value, row[:JUDGED_COLUMNS])) or not below:
            return False
        while below and below[0] == (index := index + 1) and self.is_trimming(self.rows[index]):
            under = self.rows[below.pop(0)]
            if len(set(_filled(under))) > len(set(_filled(row))):
                return False  # this row names groups of columns, and the next one the columns
        return all(self.is_data(self.rows[other]) for other in below)


def find_layout(rows: Sequence[Row], wanted: Collection[str], header: int | None, row_names: bool) -> Layout:
    """`header` is the header's index in `rows`, -1 if there is none, and None to find it.

    `row_names` says that the header may well be one cell short, as R writes it.
    """
    keys = {key(name) for name in wanted}
    skipped = max(header or 0, 0)
    sample = _Sample(rows[skipped:])
    if not sample.used:
        return Layout((), (), 0, len(rows), 0, ())
    top = sample.header(keys) if header is None else None if header < 0 else 0
    below = sample.used if top is None else sample.following(top)
    notes = []
    if top is None:
        below = [index for index in below if header == -1 or len(_filled(rows[index])) >= 0.6 * sample.typical]
        notes.append("No row names the columns, so they are V1, V2 and so on.")
    start = below[0] if top is None else top + 1
    if header is None and (above := [rows[index] for index in sample.used if index < (start if top is None else top)]):
        notes.append(f"Skipped {counted(len(above), 'row')} above the table, from {shown(above[0])}.")
    for _ in range(_MOST_TRIMMINGS):
        if top is None or len(below) < 3 or not sample.is_trimming(under := sample.rows[below[0]]):
            break
        start = below.pop(0) + 1
        notes += [] if _RULE.fullmatch("".join(under)) else [f"Skipped the units under the header: {shown(under)}."]
    body = [sample.rows[index] for index in below]
    width = Counter(map(len, body)).most_common(1)[0][0] if body else 0
    names = [f"V{place + 1}" for place in range(width)] if top is None else [name_of(cell) for cell in sample.rows[top]]
    if names and names[0].startswith("#") and key(names[0]) not in keys:  # as NumPy and gnuplot write a header
        if names[0] == "#" and len(names) == width + 1:
            del names[0]
        elif key(names[0][1:]) in keys:
            names[0] = names[0][1:].strip()
    if width == len(names) + 1 and _has_row_names(body, width, row_names):
        names.insert(0, "")
        notes.append("The header is one name short, so the first column is taken for row names, as R writes them.")
    while names and not names[-1]:
        names.pop()
    if width < len(names) or (top is not None and width > len(sample.rows[top]) and _any_from(body, len(names))):
        width = len(names)
    positions = _table_columns(names, body, keys)
    if names and not names[0] and body and body[0] and _MOMENT.fullmatch(body[0][0]):
        notes.append(f"Left out the first column, from {body[0][0]!r}, which has no name. Name it to use it as time.")
    if left_out := [place for place in set(range(1, len(names))).difference(positions) if _any_at(body, place)]:
        notes.append(f"Left out {counted(len(left_out), 'column')} without a name or beside the table.")
    kept = tuple(names[place] for place in positions)
    found = len(keys.intersection(map(key, kept)))
    return Layout(kept, positions, width, skipped + start, found, tuple(notes), top is not None)


def _any_at(rows: Sequence[Row], place: int) -> bool:
    return any(place < len(row) and row[place].strip() for row in rows)


def _any_from(rows: Sequence[Row], place: int) -> bool:
    return any(cell.strip() for row in rows for cell in row[place:])


def _has_row_names(body: Sequence[Row], width: int, likely: bool) -> bool:
    """An extra cell in every row can also be a decimal comma, so without other signs the rows must be numbered."""
    firsts = [row[0] for row in body]
    if not _any_at(body, width - 1) or len(set(firsts)) < len(firsts) or all(map(_FRACTION.fullmatch, firsts)):
        return False
    return likely or (len(firsts) > 2 and all(map(WHOLE.fullmatch, firsts)) and _counts_up(map(int, firsts)))


def _counts_up(numbers: Iterable[int]) -> bool:
    return all(after == before + 1 for before, after in pairwise([0, *numbers]))


def _table_columns(names: Sequence[str], body: Sequence[Row], wanted: Collection[str]) -> tuple[int, ...]:
    """The named columns, less any mostly empty ones that an empty column sets apart: those are notes."""
    groups: list[list[int]] = [[]]
    for place, name in enumerate(names):
        if name:
            groups[-1].append(place)
        elif not _any_at(body, place):
            groups.append([])
    groups = [group for group in groups if group]
    if len(groups) > 1:
        used = [sum(any(_any_at([row], place) for place in group) for row in body) for group in groups]
        groups = [
            group
            for group, count in zip(groups, used, strict=True)
            if 2 * count >= max(used) or any(key(names[place]) in wanted for place in group)
        ]
    return tuple(place for group in groups for place in group)


def data_end(rows: Sequence[Row], layout: Layout, footer: int | None) -> tuple[int, tuple[str, ...]]:
    """How many of a table's last `rows` are data, and notes on those that are not."""
    used = [index for index, row in enumerate(rows) if not layout.is_empty(row)]
    end = len(used)
    if footer != 0:
        while end > 1 and _is_remark(rows[used[end - 1]], layout) and not _is_like(rows[used[end - 1]], rows[used[0]]):
            end -= 1
        while end < len(used) and used[end] == used[end - 1] + 1 and not _is_sentence(rows[used[end]], layout):
            end += 1  # a lone word right under the data is a row with missing values, or a cut-off one
    end = max(end - (footer or 0), 0)
    notes = (
        [f"Skipped {counted(len(used) - end, 'row')} under the data, from {shown(rows[used[end]])}."]
        if used[end:]
        else []
    )
    return used[end - 1] + 1 if end else 0, tuple(notes)


def _is_remark(row: Row, layout: Layout) -> bool:
    cells = _filled(row)
    if is_value(cells[0]) or cells[0].lower() in MISSING:
        return False
    if len(layout.names) == 1:
        return bool(_REMARK.match(cells[0]))
    if len(cells) == 1 or cells[0].endswith(":"):
        return True
    if len(row) == layout.width:
        return ":" in cells[0] and bool(_REMARK.match(cells[0]))
    return bool(_REMARK.match(cells[0])) or 2 * sum(map(is_value, cells)) < len(cells) - 1


def _is_like(row: Row, data: Row) -> bool:
    """Whether it has numbers just where a row of data has, and a colon in its label as that row does."""
    cells, others = _filled(row), _filled(data)
    return ":" in others[0] and not is_value(others[0]) and list(map(is_value, cells)) == list(map(is_value, others))


def _is_sentence(row: Row, layout: Layout) -> bool:
    first, *others = _filled(row)
    if _REMARK.match(" ".join([first, *others])):
        return True
    wordy = first.count(" ") >= 3 or ": " in first
    return wordy and not others and (len(row) >= layout.width or first.endswith("."))


def shown(row: Row) -> str:
    text = ", ".join(_filled(row))
    return quoted([text if len(text) <= 60 else text[:57] + "..."])
