"""Where the names are, among the first rows of a text file or a sheet. No formula has a say in it.

The columns that hold numbers show which rows are data. The rows of words just above the data are the heading, and the
one among them that tells most columns apart has the names.
"""

from __future__ import annotations

import re
from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property
from itertools import pairwise, takewhile

from betahat.note import Note
from betahat.sources import notes
from betahat.sources.base import name_of
from betahat.sources.cell_shapes import MOMENT, NO_VALUE, REMARK, UNIT_SIGN, Row, filled, is_value, values_and_words
from betahat.sources.numbers import PLAIN, WHOLE

SEARCHED_ROWS = 400
_SAMPLED_ROWS = 100
_JUDGED_COLUMNS = 100
_MOST_HEADING_ROWS = 8
_TIME = re.compile(r"(1[89]|2[01])\d\d(?![\d.,]).*|\d+/\d+/\d+")
_FRACTION = re.compile(r"[-+]?\d*[.,]\d+")
_RULE = re.compile(r"(?=.*(---|===))[-=+:_ ]*")
_UNIT = re.compile(
    r"(?i)[(\[{#].*|.*[%$€£°].*|\w+/\w+|[cdkmnµ]?[gmslv]|deg.*|(day|hour|year|lb)s|units?|yr|sec|ppm|avg|smp"
)
_PROSE = re.compile(r"[^\w\s(\[]{3}.*|.*[:,]")


@dataclass(frozen=True)
class TableLayout:
    names: tuple[str, ...] = ()
    positions: tuple[int, ...] = ()
    """Where each named column stands in a row."""
    numeric: tuple[int, ...] = ()
    """Where the first rows have numbers or dates."""
    width: int = 0
    start: int = 0
    """The first row of data."""
    top: int | None = None
    """The first row of the heading, if there is one."""
    notes: tuple[Note, ...] = ()

    @cached_property
    def position(self) -> dict[str, int]:
        return dict(zip(self.names, self.positions, strict=True))

    def is_empty(self, row: Row) -> bool:
        for place in self.positions:  # noqa: SIM110 (a generator costs more than the test, which most rows fail at once)
            if place < len(row) and row[place].strip():
                return False
        return True


def has_numbers_for_names(row: Row, under: Row, fewest: int = 2) -> bool:
    """Whether its values are years or dates, as those under them are not; or 0, 1, 2 and so on, above fractions."""
    pairs = [(cell.strip(), below.strip()) for cell, below in zip(row[:_JUDGED_COLUMNS], under, strict=False)]
    pairs = [pair for pair in pairs if is_value(pair[0])]
    names = [name for name, _ in pairs]
    if len(names) > 2 and names == list(map(str, range(len(names)))):
        return any(_FRACTION.fullmatch(below) for _, below in pairs)
    are_times = all(map(_TIME.fullmatch, names)) and len(set(names)) == len(names) >= fewest
    return are_times and 2 * sum(bool(_TIME.fullmatch(below)) for _, below in pairs) < len(pairs)


class _FirstRows:
    """The rows that are not empty, and what a row of data looks like among them."""

    def __init__(self, rows: Sequence[Row], row_names: bool, spaced: bool) -> None:
        self.indices = [index for index, row in enumerate(rows) if any(map(str.strip, row))]
        self.rows = [rows[index] for index in self.indices]
        self.row_names, self.spaced = row_names, spaced
        typical = self._typical()
        self.body = typical[:: len(typical) // 7 + 1]
        self.filled = sorted([len(filled(row)) for row in self.body] or [0])[len(self.body) // 2]  # the median
        self.width = Counter(map(len, self.body)).most_common(1)[0][0] if self.body else 0
        columns = range(min(self.width, _JUDGED_COLUMNS))
        cells = (values_and_words([row[at] for row in self.body if at < len(row)], range(8)) for at in columns)
        self.numeric = tuple(place for place, (values, words) in enumerate(cells) if len(values) > len(words))

    def _typical(self) -> list[Row]:
        """The first rows that have several values in the same places under a full row of words, up to an empty one.
        Failing that, the later ones of the first rows with any value."""

        def shape(row: Row) -> list[bool]:
            return list(map(is_value, row[:_JUDGED_COLUMNS]))

        valued: list[Row] = []
        for at, row in enumerate(self.rows):
            below = self.rows[at + 1 : at + 4]
            if row[0].startswith("#") and not (below and any(shape(below[0])) and below[0][0][:1] != "#"):
                continue
            if any(map(is_value, row[:_JUDGED_COLUMNS])):
                valued.append(row)
            elif len(below) == 3 and len(filled(row)) >= len(filled(below[0])) - 1:
                first = shape(below[0])
                if sum(first) > 1 and first == shape(below[1]) == shape(below[2]):
                    run = takewhile(self.touches, range(at + 2, len(self.rows)))
                    return self.rows[at + 1 : 1 + max(at + 3, 0, *run)]
            if len(valued) == _SAMPLED_ROWS:
                break
        rows = valued if len(valued) > 2 or valued[-1:] == self.rows[-1:] else self.rows
        return rows[len(rows) // 2 :]

    def touches(self, at: int) -> bool:
        """Whether no empty row parts a row from the one above it."""
        return at > 0 and self.indices[at] == self.indices[at - 1] + 1

    def is_full(self, row: Row) -> bool:
        """Whether it could name the columns. That of the rows' own names often has none."""
        count, unnamed = len(filled(row)), not row[0].strip() or self.lacks_row_name(row)
        return count + unnamed >= 0.6 * self.filled and not _RULE.fullmatch("".join(row))

    def lacks_row_name(self, header: Row) -> bool:
        """An extra cell in every row can also be a decimal comma, so without other signs the rows must be numbered."""
        if len(header) != self.width - 1 or not _any_at(self.body, self.width - 1):
            return False
        rows = [row for row in self.rows if len(row) == self.width and row is not header][-30:]
        firsts = [row[0] for row in rows]
        if len(set(firsts)) < len(firsts) or all(map(_FRACTION.fullmatch, firsts)):
            return False
        numbered = len(firsts) > 2 and all(map(WHOLE.fullmatch, firsts))
        return self.row_names or (numbered and all(int(b) == int(a) + 1 for a, b in pairwise(firsts)))

    def is_data(self, at: int) -> bool:
        """Words where numbers belong are a heading, unless they may stand in for a value, to be refused later."""
        row = self.rows[at]
        values, words = values_and_words(row, self.numeric)
        if _RULE.fullmatch("".join(row)) or has_numbers_for_names(row, self.rows[at:][:2][-1], 1 if words else 2):
            return False
        if len(values) >= len(words) or (
            self.touches(at) and self.has_values(self.rows[at - 1]) and self.is_data(at - 1)
        ):
            return True
        strays = {word for word in words if not NO_VALUE.fullmatch(word)}
        if strays and (len(set(words)) > 1 or any(map(_UNIT.fullmatch, strays)) or len(filled(row)) == 1):
            return False
        above = self.rows[at - 1]
        is_header = len(above) == len(row) and len(filled(above)) >= len(filled(row)) and not any(map(is_value, above))
        return self.touches(at) and is_header

    def has_values(self, row: Row) -> bool:
        values, words = values_and_words(row, self.numeric)
        return len(values) > len(words) and len(row) >= self.width

    def start(self) -> int:
        """The first row of data: go up from the first few that have mostly values, for as long as rows are data."""
        # Details such as "Scans,5" above a table have one value each, so it takes more such rows to tell.
        count, lengths = len(self.rows), (2, 1) if len(self.numeric) > 1 else (8, 3, 1) if self.numeric else ()
        runs = (
            at for length in lengths for at in range(count) if all(map(self.has_values, self.rows[at : at + length]))
        )
        if (at := next(runs, None)) is None:
            return 1 + next((at for at, row in enumerate(self.rows) if self.is_full(row)), 0)
        if not self.is_data(at):
            return at + 1
        while at and self.is_data(at - 1) and (self.touches(at) or len(self.rows[at - 1]) == self.width):
            at -= 1
        return at

    def heading(self, start: int) -> list[int]:
        """The rows of the heading. One that is too short to be the names is in it only under them, as units are."""
        found: list[int] = []
        for at in reversed(range(max(start - _MOST_HEADING_ROWS, 0), start)):
            row = self.rows[at]
            named = any(self.could_name(self.rows[other]) for other in found)
            if named and (not self.touches(at + 1) or self.width == 1 or len(filled(row)) < 2):
                break
            if named and [bool(PLAIN.fullmatch(cell)) for cell in filled(row)] == [False, True]:
                break  # a detail such as "Year,2024"
            if self.spaced and row[0] != "#" and not _RULE.fullmatch("".join(row)) and any(map(_PROSE.fullmatch, row)):
                break  # any sentence may have as many words as there are columns
            found.insert(0, at)
        return found

    def fits(self, at: int, heading: Sequence[int]) -> bool:
        """Whether a row is as wide as the table. A sentence that was cut into cells runs on past the names under it."""
        row = _uncommented(self.rows[at], self.width)
        reach = 1 + max((place for data in self.body for place, cell in enumerate(data) if cell.strip()), default=0)
        under = (self.rows[other] for other in heading if other > at and self.could_name(self.rows[other]))
        overhangs = any(len(filled(row[reach:])) > len(filled(names[reach:])) + 1 for names in under)
        return not overhangs and not any(row[self.width :])

    def could_name(self, row: Row) -> bool:
        return self.is_full(row) and not _are_units(row)

    def header(self, heading: Sequence[int]) -> int | None:
        """The row that tells most columns apart. Among equals the first, since units and questions come under it."""

        def merit(at: int) -> tuple[int, ...]:
            names = filled(_uncommented(self.rows[at], self.width))
            words = {name for name in names if not is_value(name) or _TIME.fullmatch(name)}
            # Above two columns, a line such as "Station,Oxford" is as full as the names are, but longer.
            is_close = (self.spaced or self.width <= 2) and not _are_units(names)
            brevity = -len("".join(names)) if is_close else -1000
            return self.fits(at, heading), len(words), not _is_title(self.rows[at]), brevity

        rows = [at for at in heading if self.is_full(self.rows[at])]
        last = max((at for at in rows if self.could_name(self.rows[at])), default=0)
        prose = [at for at in rows if at < last and not self.fits(at, heading)]
        rows = [at for at in rows if at > max(prose, default=-1)]
        at = max(rows, key=merit, default=None)
        if at is not None and self.rows[at][0].startswith("#"):
            names = _uncommented(self.rows[at], self.width)
            is_last = all(_are_units(self.rows[other]) for other in rows if other > at)
            return at if len(names) == self.width and (not self.spaced or (is_last and names[0] != "#")) else None
        return at


def _is_title(row: Row) -> bool:
    return bool(REMARK.match(first := filled(row)[0]) or _PROSE.fullmatch(first))


def _are_units(row: Row) -> bool:
    """Whether most cells are plainly units; or half are, more than a letter long, and the others are short."""
    cells = filled(row)
    units = list(filter(_UNIT.fullmatch, cells))
    is_terse = all(len(cell) <= 3 for cell in cells) and any(len(unit) > 1 for unit in units)
    return 2 * len(units) + (is_terse or any(map(UNIT_SIGN.fullmatch, cells))) > len(cells)


def _uncommented(row: Row, width: int) -> Row:
    """Without the '#' that NumPy and gnuplot put before a header. "# of cars" is a name."""
    if row[0] == "#":
        return row[1:] if len(row) > width else row
    return [row[0][1:], *row[1:]] if re.fullmatch(r"#(?! ?of ) ?\w.*", row[0]) else row


def find_layout(
    rows: Sequence[Row],
    lines: Sequence[int],
    unit: str,
    header: int | None,
    row_names: bool = False,
    spaced: bool = False,
) -> TableLayout:
    """`lines` numbers the rows, and `header` is the number of the one with the names: 0 if none has, None to find it.

    `row_names` says that the header may well be one cell short, as R writes it; `spaced`, that blanks part cells.
    """
    skipped = max(sum(line <= header for line in lines) - 1, 0) if header else 0
    sample = _FirstRows(rows[skipped:], row_names, spaced)
    if not sample.rows or (header and (sample.indices[0] or header > lines[-1])):
        return TableLayout(start=len(rows))
    start = 0 if header == 0 else sample.start()
    heading = sample.heading(start)
    at = None if header == 0 else sample.header(heading)
    if header:
        at, heading, start = 0, [0], start if 1 < start <= _MOST_HEADING_ROWS and not sample.is_data(1) else 1
    elif at is None and header is None:
        # No words stand above the data, but its first full row may be the names, with numbers among them.
        start = next((at for at in range(start, len(sample.rows)) if sample.is_full(sample.rows[at])), start)
        if sample.rows[start:] and _names_itself(sample.rows[start], sample.rows[start:][:2][-1], sample.numeric):
            at, heading, start = start, [start], start + 1
    if at is not None:  # whatever stands between, a row with values is never taken for a part of the heading
        start = next((row for row in range(at + 1, start) if sample.has_values(sample.rows[row])), start)
        heading = [row for row in heading if row < start]
    line = [lines[skipped + index] for index in sample.indices]
    found: list[Note] = [] if at is not None else [notes.Found("no header")]
    if not header and (above := start if at is None else at):
        found.append(notes.SkippedLines("above", line[0], line[above - 1], unit))
    if at is not None and not all(_RULE.fullmatch("".join(row)) for row in sample.rows[at + 1 : start]):
        found.append(notes.SkippedLines("heading", line[at + 1], line[start - 1], unit))
    width, body = sample.width, sample.rows[start : start + _SAMPLED_ROWS]
    names = [f"V{place + 1}" for place in range(width)]
    if at is not None:
        names = [name_of(cell) for cell in _uncommented(sample.rows[at], width)]
        if sample.lacks_row_name(names):
            names.insert(0, "")
            found.append(notes.Found("row names"))
        others = [sample.rows[other] for other in heading if other == at or sample.fits(other, heading)]
        others = [row for row in others if len(row) == len(names) and (row is sample.rows[at] or not _is_title(row))]
        given, names = len(names), _completed(names, others, body)
        while names and not names[-1]:
            names.pop()
        if width < len(names) or (width > given and any(filled(row[len(names) :]) for row in body)):
            width = len(names)
    positions = _table_columns(names, body)
    if names and not names[0] and body and MOMENT.fullmatch(body[0][0]):
        found.append(notes.Found("unnamed dates"))
    if left_out := sum(_any_at(body, place) for place in set(range(1, len(names))).difference(positions)):
        found.append(notes.UnnamedColumns(left_out))
    first = skipped + (sample.indices[start] if at is None and sample.rows[start:] else sample.indices[start - 1] + 1)
    numeric = tuple(place for place in sample.numeric if place < width and place <= max(positions, default=0))
    top = None if at is None else skipped + sample.indices[heading[0]]
    return TableLayout(tuple(names[place] for place in positions), positions, numeric, width, first, top, tuple(found))


def _names_itself(row: Row, under: Row, numeric: Sequence[int]) -> bool:
    """Whether a first row with values is a header all the same: it has a word in their place, or they are a scale."""

    def rises(cells: Row) -> bool:
        scale = [float(cell) for cell in values_and_words(cells, numeric)[0] if PLAIN.fullmatch(cell)]
        return len(scale) > 2 and scale == sorted(set(scale))

    values, words = values_and_words(row, numeric)
    if words or not values or (0 in numeric and not row[0].strip()) or has_numbers_for_names(row, under, 1):
        return True
    return not all(map(is_value, filled(row))) and rises(row) and not rises(under)


def _completed(names: list[str], heading: Sequence[Row], body: Sequence[Row]) -> list[str]:
    """Where a name is absent or repeated, all that the heading says over that column, as in "2019 men"."""
    if len(heading) < 2:
        return names
    if len(heading) in (3, 4) and len(filled(heading[-1])) == 1 and heading[-1][0].strip():
        names[0] = name_of(heading[-1][0])  # pandas names the index in a row of its own
    said = [[name_of(cell) for cell in row] for row in heading if not _RULE.fullmatch("".join(row))]
    counts = Counter(names)
    unclear = {place for place, name in enumerate(names) if counts[name] > 1 or not name}
    unclear = {at for at in unclear if names[at] or (_any_at(body, at) and any(row[at] for row in said))}
    if len(said) == 2 and not _are_units(said[1]):
        for place in range(1, len(names)):  # the name of a group of columns stands over the first of them
            if place in unclear and not said[0][place] and said[1][place - 1]:
                said[0][place] = said[0][place - 1]
                unclear.add(place - 1)
    joined = {place: " ".join(filter(None, dict.fromkeys(row[place] for row in said))) for place in unclear}
    return [joined.get(place, name) for place, name in enumerate(names)]


def _any_at(rows: Sequence[Row], place: int) -> bool:
    return any(place < len(row) and row[place].strip() for row in rows)


def _table_columns(names: Sequence[str], body: Sequence[Row]) -> tuple[int, ...]:
    """The named columns, less any that an empty column sets apart and that have only a few words: those are notes."""
    groups: list[list[int]] = [[]]
    for place, name in enumerate(names):
        if name:
            groups[-1].append(place)
        elif not _any_at(body, place):
            groups.append([])

    def is_table(group: Sequence[int]) -> bool:
        rows = [cells for row in body if (cells := filled(row[group[0] : group[-1] + 1]))]
        return 2 * len(rows) >= len(body) or len(rows) > 2 or any(is_value(cell) for row in rows for cell in row)

    groups = [group for group in groups if group]
    groups = [group for group in groups if len(groups) == 1 or is_table(group)] or groups
    return tuple(place for group in groups for place in group)
