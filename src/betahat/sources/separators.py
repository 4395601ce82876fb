"""Which separator a text file has: the one with which its first lines make the best table."""

from __future__ import annotations

import re
from collections.abc import Iterator, Sequence

from betahat.sources.header import SEARCHED_ROWS, TableLayout, find_layout
from betahat.sources.numbers import PLAIN, WHOLE
from betahat.sources.options import ALIGNED, NO_SEPARATOR, SEPARATORS, Options
from betahat.sources.records import Record, split
from betahat.sources.table_end import find_end

_DECLARED = re.compile(r'"?sep=(.)"?\s*')
FIRST_LINES = 130


def choose_separator(lines: Sequence[str], options: Options) -> tuple[str, TableLayout, int]:
    """The separator that makes the best table, that table's layout, and the lines to skip before its data."""
    declared = _DECLARED.fullmatch(lines[0]) if lines else None
    lines = ["\n", *lines[1:]] if declared else lines
    lines = lines[: (options.header or 0) + SEARCHED_ROWS]
    text = "".join(lines)
    given = options.separator or (declared and declared[1])
    candidates = [given] if given else [sign for sign in SEPARATORS.values() if sign in text or sign == NO_SEPARATOR]
    if not given and " " not in candidates and "\t\t" in text:
        candidates.insert(-1, " ")
    best: tuple[float, str, TableLayout, int] | None = None
    for separator in candidates:
        if best and best[0] > 0.97 and separator in (ALIGNED, " ", NO_SEPARATOR):
            break
        counts = {line.count(separator) for line in lines[:FIRST_LINES:40]}
        is_even = len(counts) == 1 and 0 not in counts and not options.header  # so there is no long preamble
        records = list(split_head(lines[:FIRST_LINES] if is_even else lines, separator, options.quotes))
        rows = [record.cells for record in records]
        row_names = text.lstrip().startswith('"') or (separator != "," and len(rows[0] if rows else ()) > 1)
        numbers = [record.line + 1 for record in records]
        layout = find_layout(rows, numbers, "line", options.header, row_names, separator == " ")
        score = _score(layout, rows, separator) - 0.005 * min(layout.top or 0, 4)
        if best is None or score > best[0]:
            best = score, separator, layout, records[layout.start].line if rows[layout.start :] else len(lines)
    assert best is not None
    return best[1:]


def split_head(lines: Sequence[str], separator: str, quotes: bool) -> Iterator[Record]:
    """A stray quote in a title must not swallow the header, so the splitting starts again after it."""
    start = 0
    while start < len(lines):
        offset, start = start, len(lines)
        for line, cells, broken in split(lines[offset:], separator, quotes):
            yield Record(offset + line, lines[offset + line].split(separator) if broken else cells)
            if broken:
                start = offset + line + 1
                break


def _score(layout: TableLayout, rows: Sequence[Sequence[str]], separator: str) -> float:
    """The share of rows as wide as the table. Spaces also occur in text, and a true separator lays numbers bare."""
    if separator == NO_SEPARATOR:
        return 0.25  # any text is one column
    rows = rows[layout.start : layout.start + SEARCHED_ROWS // 4]
    end = find_end(rows, layout, None, bool(layout.numeric)) if layout.names and len(set(map(len, rows))) > 1 else None
    body = [row for row in rows[: end.stop if end else None] if row]
    unnamed = layout.top is None and layout.start > 0
    if layout.width < 2:
        return 0.0
    if unnamed and separator in ", ":
        is_one_number = layout.width == 2 and all(WHOLE.fullmatch(row[0]) for row in body)
        if is_one_number or (layout.start == 1 and len(layout.numeric) < max(layout.width, 3)):
            return 0.0  # as for "y" above 1,5 and 2,5, or "month" above Jan 2024
    share = sum(len(row) == layout.width for row in body) / len(body) if body else 0.9
    if separator == " " and not layout.numeric and (share < 1 or layout.top):
        return 0.0  # a column of phrases
    fit = 0.9 * share if separator in (" ", ALIGNED) else 1 - 0.69 * (1 - share)
    fit *= 0.6 if unnamed else 0.96 if any(PLAIN.fullmatch(name) and len(name) != 4 for name in layout.names) else 1
    return fit - 0.001 * (separator == ",") + 0.08 * len(layout.numeric) / min(layout.width, 100)
