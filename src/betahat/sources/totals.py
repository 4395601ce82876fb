"""Rows that sum up other rows. They are refused, since as data they would be the fit's most influential rows."""

from __future__ import annotations

import re
from collections.abc import Sequence

import numpy as np
import polars as pl
from numpy.typing import NDArray

from betahat.errors import DataError
from betahat.sources import numbers
from betahat.sources.layout import JUDGED_COLUMNS, Layout, Row, is_value, shown
from betahat.sources.options import override

_TOTAL = re.compile(
    r"(?i)((grand|overall|(?P<sub>sub|sous|zwischen))[- ]?)?"
    r"(totals?|totaal|totale|totalt|sum|summe|suma|gesamt(summe|ergebnis)?|insgesamt|итого|合计|合計)( .*)?:?"
    r"|(?P<group>.+) ((sub)?total|ergebnis)"
)
_AVERAGE = re.compile(r"(?i)(average|avg\.?|mean|median|mittelwert|moyenne|promedio|overall|all):?")
_STATISTIC = re.compile(r"(?i)(s\.?[de]\.?|sem|st(an)?d.*|var(iance)?|cv|(min|max)(\.|imum)?|range|n|count):?")
_IF_DATA = f"or, if every row is data, use {override('footer', 0)}."


class TotalsError(DataError):
    """A fault of the whole table, though it may show in the sums of a few columns."""

    @classmethod
    def at_end(cls, label: str, what: str, rows: int) -> TotalsError:
        return cls(
            f"{label} ends with what looks like a totals row: {what}. Leave it out with {override('footer', rows)}; "
            "or, if it is data, give 0 as the footer."
        )


def check_first_row(rows: Sequence[Row], footer: int | None, label: str) -> None:
    """Refuse a first row that alone calls itself a total, and has the greatest value of some column."""
    place = _label_place(rows[0]) if footer != 0 and len(rows) > 3 else None
    if place is None or not _TOTAL.fullmatch(rows[0][place].strip()):
        return
    if not any(map(_TOTAL.fullmatch, _column(rows[1:], place))) and any(
        column[0] > np.fmax.reduce(column[1:]) for column in _amounts(rows)
    ):
        raise TotalsError(f"{label} starts with what looks like a totals row: {shown(rows[0])}. Delete it; {_IF_DATA}")


def check_last_rows(rows: Sequence[Row], layout: Layout, footer: int | None, label: str) -> None:
    """Refuse totals or statistics under the data; and a last subtotal, which stands for those inside the table."""
    if footer == 0 or len(rows) < 3:
        return
    found, only_statistics = None, True
    from_end = (index for index in reversed(range(len(rows))) if not layout.is_empty(rows[index]))
    for count, index in enumerate(from_end, 1):
        word = rows[index][_label_place(rows[index]) or 0].strip()
        is_statistic = _STATISTIC.fullmatch(word) or _AVERAGE.fullmatch(word)
        if count > 2 and not (only_statistics and is_statistic):
            break
        set_apart = (count > 1 and only_statistics) or layout.is_empty(rows[index - 1])
        if _sums_up(rows[:index], rows[index], set_apart, label):
            found = count, rows[index]
        only_statistics = only_statistics and bool(is_statistic)
    if found:
        raise TotalsError.at_end(label, f"the row {shown(found[1])}", (footer or 0) + found[0])


def _sums_up(above: Sequence[Row], row: Row, set_apart: bool, label: str) -> bool:
    """Whether the row calls itself a total. If rows above do too, the word is a level, or they are subtotals."""
    first = _label_place(row) or 0
    for place, cell in enumerate(row[: first + JUDGED_COLUMNS]):
        total = _TOTAL.fullmatch(word := cell.strip())
        if not (total or (place == first and _AVERAGE.fullmatch(word))) or not any(map(is_value, row)):
            continue
        words = _column(above, place)
        alike = [index for index, other in enumerate(words) if other.split()[:1] == word.split()[:1]]
        others = list(filter(None, words))
        if total and total["group"]:
            is_subtotal = others[-1:] == [total["group"]] or _adds_up(_since_last_total(above, words), row)
        else:
            is_subtotal = bool(total and alike and (total["sub"] or _adds_up(above[alike[-1] + 1 :], row)))
        if is_subtotal:
            raise TotalsError(f"{label} has what look like subtotals, as in {shown(row)}. Delete them; {_IF_DATA}")
        identifies = len(others) > 5 and (len(set(others)) == len(others) or all(map(is_value, others)))
        if not alike and (not total["group"] if total else identifies or set_apart):
            return True
    return False


def _since_last_total(rows: Sequence[Row], words: Sequence[str]) -> Sequence[Row]:
    return rows[max((index + 1 for index, word in enumerate(words) if _TOTAL.fullmatch(word)), default=0) :]


def _adds_up(parts: Sequence[Row], row: Row) -> bool:
    """Whether the row is the sum of the parts in two columns, or in the only one that has numbers."""
    columns = [column for column in _amounts([*parts, row]) if np.isfinite(column[-1]) and column[-1]]
    with np.errstate(all="ignore"):
        sums = sum(np.isclose(np.nansum(column[:-1]), column[-1], rtol=1e-5, atol=0) for column in columns)
    return len(parts) > 1 and bool(sums >= min(max(len(columns), 1), 2))


def _amounts(rows: Sequence[Row]) -> list[NDArray[np.float64]]:
    """Each column as numbers, with NaN for any other cell."""
    cells = (pl.Series(_column(rows, place)) for place in range(min(max(map(len, rows)), JUDGED_COLUMNS)))
    bare = (numbers.undressed(column)[0] for column in cells)
    return [numbers.parse(column, numbers.evidence(column).decimal or ".").to_numpy() for column in bare]


def _column(rows: Sequence[Row], place: int) -> list[str]:
    return [row[place].strip() if place < len(row) else "" for row in rows]


def _label_place(row: Row) -> int | None:
    return next((place for place, cell in enumerate(row) if cell.strip()), None)
