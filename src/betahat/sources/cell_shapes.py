"""What a cell looks like, before its column is known: a value, a word, or the start of a remark."""

from __future__ import annotations

import re
from collections.abc import Sequence

from betahat.sources.numbers import FLAGGED, LOOSE, is_missing

Row = Sequence[str]

MOMENT = re.compile(r"\d+[-/.:T]\d+[-+/.:\dTZ ]*|\d{4}[- ]?[QM]\d\d?")
UNIT_SIGN = re.compile("[%$€£°]")
NO_VALUE = re.compile(r"(?i)n[./]?[dr]\.?|bdl|lo[dq]|none|nil|unknown|pending|refused|absent|error|tbd|x+|[-–—<>].*")
REMARK = re.compile(
    r"(?i)[*©†]|```|#\s|\(\d+ rows?\)|(sources?|notes?|quelle|fuente|updated|generated|exported)\b.*[: ]"
)


def is_value(cell: str) -> bool:
    return bool(LOOSE.fullmatch(cell := cell.strip()) or MOMENT.fullmatch(cell) or FLAGGED.fullmatch(cell))


def filled(row: Row) -> list[str]:
    return [text for cell in row if (text := cell.strip())]


def values_and_words(row: Row, numeric: Sequence[int]) -> tuple[list[str], list[str]]:
    """What a row has in the columns that should hold numbers, missing values aside."""
    values: list[str] = []
    words: list[str] = []
    for place in numeric:
        if place < len(row) and (not is_missing(cell := row[place].strip()) or UNIT_SIGN.search(cell)):
            (values if is_value(cell) else words).append(cell)
    return values, words
