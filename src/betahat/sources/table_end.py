"""Where a table ends: at a second table, an end mark or footnotes. And whether its rows include totals."""

from __future__ import annotations

import re
from collections.abc import Sequence
from itertools import islice, pairwise, zip_longest
from typing import NamedTuple

import numpy as np
import polars as pl

from betahat.sources import numbers
from betahat.sources.base import name_of
from betahat.sources.cell_shapes import NO_VALUE, REMARK, Row, filled, is_value, values_and_words
from betahat.sources.header import TableLayout, has_numbers_for_names
from betahat.sources.screening import AVERAGE, TOTAL, Screen
from betahat.sources.sums import Numbers, outlined

TAIL_ROWS = 60
_SUMMED_COLUMNS = 40
_MOST_GAPS = 4
"""More gaps than this part the groups of one table."""
_END_MARK = re.compile(r"(?i)\W*(end( of)?([ _]\w+){0,2}|eof)\W*|-{3}")
_STATISTIC = re.compile(
    r"(?i)(s\.?[de]\.?|sem|st(an)?d.*|var(iance)?|cv|(min|max)(\.|imum)?|range|n|count|iqr|mode|skew(ness)?|kurtosis"
    r"|slope|intercept|r\^?[2²]|r.squared|correl(ation)?|[27]5%|50%):?"
)


class End(NamedTuple):
    stop: int
    """How many of the rows are the table's."""
    next_header: int | None = None


def find_end(rows: Sequence[Row], layout: TableLayout, footer: int | None, last: bool) -> End | None:
    """Where the table ends among `rows`, if it does. `last` says that no rows follow them."""
    stop, header = _first_break(rows, layout)
    if stop == len(rows) and not last:
        return None
    used = [index for index in range(stop) if not layout.is_empty(rows[index])]
    end = len(used)
    while end > 1 and _is_note(rows[used[end - 1]], rows[used[0]], layout):
        end -= 1
    while end < len(used) and _is_row(rows[used[end]], used[end] == used[end - 1] + 1, layout, footer):
        end += 1
    end = max(end - (footer or 0), 0)
    return End(used[end - 1] + 1 if end else 0, header)


def _first_break(rows: Sequence[Row], layout: TableLayout) -> tuple[int, int | None]:
    """The first row of the gap before another table, and that table's header; or the row of an end mark."""
    gap = None
    for index, row in enumerate(rows):
        if gap is None and len(row) > 1 and row[0].strip() and (row[1].strip() or row[-1].strip()):
            continue
        cells = filled(row)
        may_be_label = len(row) == layout.width and 0 not in layout.numeric and "".join(cells).isalpha()
        if len(cells) == 1 and index and layout.width > 1 and not may_be_label and _END_MARK.fullmatch(cells[0]):
            return index, None
        if (
            gap is not None
            and len(cells) > 1
            and _is_header(row, rows[index + 1 : index + 5], layout, any(map(filled, rows[gap:index])))
        ):
            return gap + (gap < index and any(map(is_value, rows[gap]))), index
        is_gap = len(cells) < min(layout.width, 2) or (gap is not None and not any(map(is_value, cells)))
        gap = (index if gap is None else gap) if is_gap else None
    return len(rows), None


def unnamed_table(rows: Sequence[Row], layout: TableLayout) -> int | None:
    """The first row after a gap, if the rows from there on are unlike those before it.

    Groups of one table are also parted by gaps, but they fill the same columns with values of the same sort.
    """
    gaps = [at for at, row in enumerate(rows) if layout.is_empty(row) and at and not layout.is_empty(rows[at - 1])]
    if not gaps or len(gaps) > _MOST_GAPS or len(layout.names) < 2:
        return None
    edges = pairwise([0, *gaps, len(rows)])
    runs = [[at for at in range(*ends) if len(filled(rows[at])) > 1] for ends in edges]
    for above, below in pairwise(filter(None, runs)):
        if len(above) > 4 and len(below) > 1:
            for place in layout.positions[:_SUMMED_COLUMNS]:
                cells = ["".join(rows[at][place : place + 1]).strip() for at in above[-TAIL_ROWS:] + below[:TAIL_ROWS]]
                cut = min(len(above), TAIL_ROWS)
                if _are_unlike(cells[:cut], cells[cut:], place == layout.positions[-1]):
                    return below[0]
    return None


def _are_unlike(above: Sequence[str], below: Sequence[str], is_last: bool) -> bool:
    """Whether values give way to words or words to values, the last column stops, or numbers lie far apart."""
    if not all(map(is_value, above)):
        return not any(map(is_value, above)) and all(map(is_value, below)) and len(set(below)) > 1 and all(above)
    if not any(below):
        return is_last
    if not any(is_value(cell) or numbers.is_missing(cell) or NO_VALUE.fullmatch(cell) for cell in below):
        return True
    first, second = (np.unique(part[np.isfinite(part)]) for part in map(_amounts, (above, below)))
    if len(first) < 5 or len(second) < 2 or all((np.diff(part) == 1).all() for part in (first, second)):
        return False  # a group's dose, or its own series of numbers such as 101, 102 and 201, 202
    return bool(max(second[0] - first[-1], first[0] - second[-1]) > 10 * np.ptp(first))


def _is_header(row: Row, below: Sequence[Row], layout: TableLayout, titled: bool) -> bool:
    """Whether it has the table's own names again, or several words where numbers belong and values under them."""
    names = [name_of(row[place]) for place in layout.positions if place < len(row)]
    if names == list(layout.names) and below:
        return True
    if not below or REMARK.match(row[0].strip()):
        return False
    if has_numbers_for_names(row, below[0]) and any(map(is_value, layout.names)):
        return True
    values, words = values_and_words(row, layout.numeric)
    is_other_shape = len(filled(row)) != len(layout.names) and len(filled(row)) == len(filled(below[0]))
    if values or len(set(words)) < 2 - (is_other_shape or titled) or all(map(NO_VALUE.fullmatch, words)):
        return False
    return any(len(under) == len(row) and 2 * sum(map(is_value, under)) >= len(filled(under)) > 1 for under in below)


def _is_note(row: Row, data: Row, layout: TableLayout) -> bool:
    """Whether it could be a note: it starts as one, unless the data do too, or has words where numbers belong."""
    cells = filled(row)
    if cells[0].lower() in numbers.MISSING or (is_value(cells[0]) and len(cells) == 1):
        return False
    starts_as_note = REMARK.match(cells[0]) and (":" in cells[0] or len(row) != layout.width or len(cells) == 1)
    if starts_as_note or (cells[0].endswith(":") and len(layout.names) > 1):
        return ":" not in filled(data)[0] or is_value(filled(data)[0]) or len(cells) < len(filled(data))
    values, words = values_and_words(row, layout.numeric)
    if len(row) == layout.width:
        return len(layout.names) > 1 and not values and (len(cells) == 1 or bool(words))
    return not values or len(words) > len(values) or (len(row) > layout.width and bool(words))


def _is_row(row: Row, touches: bool, layout: TableLayout, footer: int | None) -> bool:
    """Whether what could be a note is rather a row: one with missing values, stray words, or its end cut off."""
    cells = filled(row)
    if REMARK.match(" ".join(cells)) or not any(map(str.isalnum, "".join(cells))):
        return False
    if not layout.numeric:
        return footer == 0 or (touches and not cells[0].endswith(".") and ": " not in cells[0])
    words = values_and_words(row, layout.numeric)[1]
    is_prose = all(cell.count(" ") >= 2 or ": " in cell for cell in words or cells)
    return touches and not is_prose and (len(row) >= layout.width or not words)


def refuse_totals(rows: Sequence[Row], layout: TableLayout, screen: Screen, last: bool) -> None:
    """Look through all the columns of a table's first or last rows, whichever of them a formula uses."""
    if len(rows) < 3 or not layout.numeric:
        return
    cells = list(islice(zip_longest(*rows, fillvalue=""), _SUMMED_COLUMNS))
    for place in set(range(len(cells))).difference(layout.numeric[1:]):
        cells[place] = tuple(map(str.strip, cells[place]))
    # A total of rates is no sum. At the end of a file its label is enough, if no row above shares it.
    stop = len(rows)
    for row in reversed(range(1, len(rows)) if last else ()):
        label = filled(rows[row])[0]
        if len(rows) - row > 2 and not any(words.fullmatch(label) for words in (_STATISTIC, AVERAGE, TOTAL)):
            break
        if _is_summary(cells, row) and any(map(is_value, rows[row])):
            stop = row
    labelled = np.zeros(stop, bool)
    for place, column in enumerate(cells):
        words = (cell for cell in set(column) if not cell[:1].isdigit() or " " in cell)
        if place not in layout.numeric[1:] and (totals := set(filter(TOTAL.fullmatch, words))):
            labelled |= [cell in totals for cell in column[:stop]]
    columns = [_amounts(cells[place]) for place in layout.numeric if place < len(cells)]
    if stop > 3 and columns:
        above = [column[:stop] for column in columns]
        screen.refuse_totals(above, outlined(above), labelled, last and stop == len(rows))
    if stop < len(rows):
        with np.errstate(all="ignore"):
            times = [np.nansum(column[:stop]) / column[stop] for column in columns]
        is_doubled = stop > 3 and sum(np.isclose(times, 2)) > sum(np.isclose(times, 1))
        if is_doubled and TOTAL.fullmatch(filled(rows[stop])[0]):
            raise screen.subtotal(stop, "is a grand total, and the rows above it add up to twice as much")
        raise screen.total(stop, "is labelled as one", len(rows) - stop)


def _is_summary(columns: Sequence[Sequence[str]], row: int) -> bool:
    """Whether a row is the first in some column to be called a total or an average, or starts a block of statistics."""
    for column in columns:
        total, average = TOTAL.fullmatch(label := column[row].strip()), AVERAGE.fullmatch(label)
        # "Average" is also a grade, so it must stand among the names of rows, or above other statistics.
        more = set(filter(_STATISTIC.fullmatch, column[row + 1 :]))
        if total or average or (_STATISTIC.fullmatch(label) and label[0].isalpha()):
            above = filled(column[:row])
            if any(cell.split()[0] == label.split()[0] or cell in more for cell in above):
                continue
            names_rows = len(above) > 5 and (len(set(above)) == len(above) or all(map(is_value, above)))
            if average:
                return names_rows or bool(more)
            if total:
                return not total["group"]
            below = column[row + 1 :]
            if len(above) > 3 and more - {label} and all(cell in more or AVERAGE.fullmatch(cell) for cell in below):
                return not any(map(_STATISTIC.fullmatch, above))
    return False


def _amounts(cells: Sequence[str]) -> Numbers:
    try:
        return np.array([cell or "nan" for cell in cells], np.float64)
    except ValueError:
        bare = numbers.without_signs(pl.Series(cells).str.strip_chars())[0]
        return numbers.parse(bare, numbers.evidence(bare).decimal or ".").to_numpy()
