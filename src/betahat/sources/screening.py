"""Numbers that are no observations, in any container: rows of totals, and codes for missing such as -9999.

Either would be the most influential row of a fit, so both are refused.
"""

from __future__ import annotations

import math
import re
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np
from numpy.typing import NDArray

from betahat.errors import DataError, listing
from betahat.sources.base import Levels
from betahat.sources.options import Options, override

Numbers = NDArray[Any]

TOTAL = re.compile(
    r"(?i)((grand|overall|sub|sous|zwischen)[- ]?)?"
    r"(totals?|totaal|totale|totalt|sum|summe|suma|gesamt(summe|ergebnis)?|insgesamt|итого|合计|合計)( .*)?:?"
    r"|all|(?P<group>.+) ((sub)?total|ergebnis)"
)
AVERAGE = re.compile(r"(?i)(average|avg\.?|mean|median|mittelwert|moyenne|promedio|overall|all):?")
_NINES = [float("9" * whole + "." + "9" * decimals) for whole in range(2, 10) for decimals in range(5)]
_CODES = frozenset(
    float(kind(code))
    for code in (*_NINES, *(-nines for nines in _NINES), -9.99, -9.999, -32767, -32768, 97, 98, 997, 998, 9997, 9998)
    for kind in (np.float32, np.float64)
)
_LONG = 20_000
"""More rows than this are not searched one by one, unless they are being parsed anyway."""
_SUMMED_COLUMNS = 24


class TotalsError(DataError):
    """A fault of the whole table, though it may show in the sums of a few columns."""


@dataclass(frozen=True, slots=True)
class Screen:
    """The checks on one run of consecutive rows. The callables are used only once something is suspected."""

    label: str
    options: Options
    place: Callable[[int], str] = lambda row: f"row {row + 1:,}"
    cells: Callable[[int], Iterable[object]] = lambda row: ()
    """All that a row holds, in unused columns too."""
    everything: Callable[[], Iterable[Mapping[str, Numbers]]] | None = None
    """The same columns in all the runs, if there are several."""
    has_footer: bool = False
    """Whether the rows end a file from which `footer` can cut some."""

    def check(self, columns: Mapping[str, Any], every_row: bool = False, last: bool = True) -> None:
        """`columns` are numbers or levels, not dates. Unless `every_row`, long ones are sampled for codes.

        `last` says that the rows end the table.
        """
        numbers, amounts, labelled = {}, [], None
        for name, column in columns.items():
            if len(column) < 4:
                return
            if isinstance(column, Levels):
                if len(column.labels) < 200 and any(map(TOTAL.fullmatch, column.labels)):
                    labelled = np.array([*map(TOTAL.fullmatch, column.labels), None], bool)[column.codes]
                continue
            sample = column if every_row or len(column) <= _LONG else column[:: len(column) // 1024].copy()
            low, high = float(np.fmin.reduce(sample)), float(np.fmax.reduce(sample))
            if low in _CODES or high in _CODES:
                self._refuse_codes(name, column)
            numbers[name] = column
            amounts.append(low >= 0)
        if self.options.footer != 0 and numbers:
            self.refuse_totals(list(numbers.values()), amounts, labelled, last)
            if self.everything:
                self._refuse_total_of_everything(numbers, self.everything)

    def _refuse_codes(self, name: str, column: Numbers) -> None:
        is_code = np.isin(column, list(_CODES))
        others = column[~is_code & ~np.isnan(column)].astype(np.float64)
        if len(others) < 3:
            return
        # 99.99 is also a price, and 99 a percentage, so a positive code must stand further off.
        low, high = min(2 * others.min(), 0), 4 * np.abs(others).max()
        high = high if np.mean(np.round(others % 1, 2) == 0.99) < 0.25 else math.inf
        kept = {float(column.dtype.type(code)) for code in self.options.valid} if column.dtype == np.float32 else set()
        is_code &= ((column < low) | (column > high)) & ~np.isin(column, [*self.options.valid, *kept])
        if is_code.any():
            texts = [str(code).removesuffix(".0") for code in np.unique(column[is_code])]
            codes = [float(text) if "." in text else int(text) for text in texts]
            raise DataError(
                f"In {self.label}, column {name!r} has {listing(texts)} (first in {self.place(int(is_code.argmax()))}),"
                f" far from its other values, which run from {others.min():.6g} to {others.max():.6g}. If that is a "
                f"code for missing, use {override('missing', [*self.options.missing, *codes])}; if it is a true "
                f"value, use {override('valid', [*self.options.valid, *codes])}."
            )

    def refuse_totals(
        self, columns: Sequence[Numbers], amounts: Sequence[bool], labelled: NDArray[np.bool_] | None, last: bool
    ) -> None:
        """`amounts` tells which columns are never negative, and `labelled` which rows are called totals.

        Subtotals are looked for first, since no footer would cure them.
        """
        columns, size = columns[:_SUMMED_COLUMNS], len(columns[0])
        with np.errstate(all="ignore"):
            for column, is_amount in zip(columns, amounts, strict=False):
                for row, parts in _runs(column) if is_amount else ():
                    if len(parts) < size - 1 and self._is_total(columns, row, parts, labelled):
                        side = "under" if parts[0] > row else "above"
                        raise self._subtotal(row, f"is the sum of the {len(parts):,} rows {side} it")
            for row in dict.fromkeys(row for column in columns for row in _halves(column)):
                if self._is_total(columns, row, np.delete(np.arange(size), row), labelled):
                    raise self.total(row, "is the sum of all the others", int(last and row == size - 1))
            if labelled is not None and 0 < (count := int(labelled.sum())) < size - 1:
                row = int(labelled.argmax())
                for column in columns:
                    # With a grand total besides the subtotals, or the other way round, all is counted twice.
                    ratio = np.nansum(column[labelled], dtype=float) / np.nansum(column[~labelled], dtype=float)
                    if count > 1 and size > 1.9 * count and min(abs(ratio - 1), abs(ratio - 2)) < 1e-3 < column.std():
                        raise self._subtotal(row, "is labelled as one, and such rows add up to the others")
                    if count == 1 and ratio > 0.99 and np.nanmin(column) >= 0 and np.count_nonzero(column) > 3:
                        raise self.total(row, "outweighs all the others", int(last and row == size - 1))
            is_mean = len(columns) > 1 and size <= _LONG and _ends_in_mean(columns[0]) and _ends_in_mean(columns[1])
            if is_mean and self._is_called(size - 1, AVERAGE):
                raise self.total(size - 1, "is the mean of all the others", int(last))

    def _is_called(self, row: int, label: re.Pattern[str]) -> bool:
        return any(isinstance(cell, str) and label.fullmatch(cell.strip()) for cell in self.cells(row))

    def _subtotal(self, row: int, reason: str) -> TotalsError:
        return TotalsError(
            f"In {self.label}, {self.place(row)} looks like a subtotal: it {reason}. Delete all the subtotals and "
            f"totals; or, if every row is data, use {override('footer', 0)}."
        )

    def total(self, row: int, reason: str, from_end: int) -> TotalsError:
        footer = override("footer", (self.options.footer or 0) + from_end)
        way_out = f"Leave it out with {footer}" if from_end and self.has_footer else "Delete it"
        return TotalsError(
            f"In {self.label}, {self.place(row)} looks like a totals row: it {reason}. {way_out}; or, if every row is "
            f"data, use {override('footer', 0)}."
        )

    def _is_total(
        self, columns: Sequence[Numbers], row: int, parts: NDArray[np.intp], labelled: NDArray[np.bool_] | None
    ) -> bool:
        """Whether the parts add up to the row more closely than chance explains; or at all, if it is so labelled."""
        sums = {match[0]: match[1:] for column in columns if (match := _match(float(column[row]), column[parts]))}
        if not sums:
            return False
        chance = math.prod(min((len(columns) - len(sums) + 1) * chance, 1) for chance, _ in sums.values())
        ratio = max(ratio for _, ratio in sums.values())
        tries = 1 if len(parts) == len(columns[0]) - 1 else len(parts)
        # In one column alone, a series that doubles would pass: each value is the sum of those before it.
        if chance * tries < 1e-4 * ratio and (len(sums) > 1 or ratio > 2.5):
            return True
        return chance < 0.1 and ((labelled is not None and bool(labelled[row])) or self._is_called(row, TOTAL))

    def _refuse_total_of_everything(
        self, columns: Mapping[str, Numbers], everything: Callable[[], Iterable[Mapping[str, Numbers]]]
    ) -> None:
        with np.errstate(all="ignore"):
            for name, column in columns.items():
                for row in (0, len(column) - 1):
                    value = float(column[row])
                    if _towers(column, row) and _towers(column, row, len(column)):
                        total = sum(np.nansum(run[name], dtype=np.float64) for run in everything())
                        if abs(total - 2 * value) < 1e-5 * abs(value):
                            raise self.total(row, "is the sum of all the others", int(row > 0))


def _ends_in_mean(column: Numbers) -> bool:
    """Whether the last value is the mean of the others."""
    return math.isclose(np.add.reduce(column, dtype=np.float64) / len(column), column[-1], rel_tol=1e-4)


def _towers(column: Numbers, row: int, reach: int = 50) -> bool:
    """Whether the first or the last value is several times any within reach of it."""
    near = column[1:reach] if row == 0 else column[-reach:-1]
    return bool(abs(float(column[row])) / 4 > np.fmax.reduce(np.abs(near)))


def _halves(column: Numbers) -> Iterator[int]:
    """The rows that hold about half of a column's sum, as a grand total does."""
    rows = [len(column) - 1, 0]
    if len(column) > _LONG and not any(_towers(column, row) for row in rows):
        return
    total = float(np.add.reduce(column, dtype=np.float64))
    if math.isnan(total):
        column = np.where(np.isnan(column), 0, column)
        total = float(np.add.reduce(column, dtype=np.float64))
    for row in (*rows, int(column.argmax())):
        if abs(total - 2 * float(column[row])) < 0.005 * abs(total):
            yield row


def _runs(column: Numbers) -> Iterator[tuple[int, NDArray[np.intp]]]:
    """Rows that are about the sum of the run of rows next to them. Where there are subtotals, one is near an end."""
    for step in (1, -1):
        values = column[::step]
        first = values[:6].tolist()
        for row, (value, second, third) in enumerate(zip(first, first[1:], first[2:], strict=False)):
            if value > 0 and not value < 0.995 * (second + third):
                reach = 20 * value / (second + third) if second + third > 0 else _LONG
                sums = np.nancumsum(values[row + 1 : row + 100 + int(min(reach, len(values)))], dtype=np.float64)
                gaps = np.abs(sums - value)
                if gaps[last := int(gaps.argmin())] < 0.01 * value and last:
                    places = np.arange(row, row + last + 2)
                    places = places if step == 1 else len(column) - 1 - places
                    yield int(places[0]), places[1:]


def _match(total: float, parts: Numbers) -> tuple[bytes, float, float] | None:
    """If the parts add up to the total, but for rounding: their proportions, the chance of so near a miss, and the
    ratio of the total to the largest part."""
    digits = 6 if parts.dtype == np.float32 else 12
    parts = parts[np.isfinite(parts) & (parts != 0)].astype(np.float64)
    if len(parts) < 2 or not abs(parts.sum() - total) < 0.01 * abs(total):
        return None
    largest = float(np.abs(parts).max())
    scale = np.float64(10) ** (digits - math.ceil(math.log10(max(largest, abs(total)))))
    steps = np.rint(np.append(parts, total) * scale).astype(np.int64)
    steps //= max(np.gcd.reduce(steps), 1)  # in units of the last digit shown
    miss = abs(int(steps[:-1].sum() - steps[-1]))
    if miss > math.sqrt(len(parts)) or not steps[-1]:
        return None
    return steps.tobytes(), (2 * miss + 1) / abs(int(steps[-1])), abs(total) / largest
