"""Numbers that are no observations, in any container: rows of totals, and codes for missing such as -9999.

Either would be the most influential row of a fit, so both are refused.
"""

from __future__ import annotations

import math
import re
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass, field
from typing import Any

import numpy as np
from numpy.typing import NDArray

from betahat.errors import DataError, listing
from betahat.sources.base import Levels
from betahat.sources.options import Options, override

Numbers = NDArray[Any]
Outline = tuple[float, float, float]
"""A column's least and greatest values, and its sum; which is NaN where it is not worth taking."""

TOTAL = re.compile(
    r"(?i)((grand|overall|sub|sous|zwischen)[- ]?)?"
    r"(totals?|totaal|totale|totalt|sum|summe|suma|gesamt(summe|ergebnis)?|insgesamt|итого|合计|合計)( .*)?:?"
    r"|all|(?P<group>.+) ((sub)?total|ergebnis)"
)
AVERAGE = re.compile(r"(?i)(average|avg\.?|mean|median|mittelwert|moyenne|promedio|overall|all):?")
_NINES = [float("9" * whole + "." + "9" * decimals) for whole in range(2, 10) for decimals in range(4)]
_KIN = (77, 88, 97, 98, 777, 888, 997, 998, 7777, 8888, 9997, 9998, 777.7, 888.8)
_FILLS = (9.96921e36, 9.969209968386869e36, 3.4028235e38, 3.4028234663852886e38)
"""What netCDF files and rasters hold for no value."""
_EXACT = [sign * code for code in (*_NINES, *_KIN, *_FILLS) for sign in (1, -1)]
_EXACT += [-9.99, -9.999, -999.25, -32767, -32768]
CODES = frozenset([*_EXACT, *(float(single) for code in _EXACT if float(str(single := np.float32(code))) == code)])
LONG = 20_000
"""Totals are looked for only near the ends of more rows than this."""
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
    extremes: dict[str, Numbers] = field(default_factory=dict)
    """The least and greatest of each run, codes aside, for the columns in which they have been needed."""

    def check(self, columns: Mapping[str, Any], every_row: bool = True, last: bool = True) -> None:
        """`columns` are numbers or levels, not dates. Unless `every_row`, long ones are sampled for codes.

        `last` says that the rows end the table.
        """
        numbers, labelled = {}, None
        for name, column in columns.items():
            if len(column) < (1 if self.everything else 4):
                return
            if not isinstance(column, Levels):
                numbers[name] = column
            elif len(column.labels) < 200 and any(map(TOTAL.fullmatch, column.labels)):
                labelled = np.array([*map(TOTAL.fullmatch, column.labels), None], bool)[column.codes]
        outlines = outlined(list(numbers.values()), every_row) if numbers else []
        for name, (low, high, _) in zip(numbers, outlines, strict=True):
            if low in CODES or high in CODES:
                self.refuse_codes(name, numbers[name])
        if self.options.footer != 0 and numbers and len(column) > 3:
            self.refuse_totals(list(numbers.values()), outlines, labelled, last)
            if self.everything:
                self._refuse_total_of_everything(numbers, self.everything)

    def refuse_codes(self, name: str, column: Numbers) -> None:
        """More rows can only bring the other values nearer, so a few of them clear most columns."""
        ends = np.array([np.fmin.reduce(column), np.fmax.reduce(column)])
        few = _uncoded(column[:: len(column) // 1024 + 1])
        if len(few) and not _are_far(ends, few).any():
            return
        others = _uncoded(column)
        is_code = _are_far(column, others) & ~np.isin(column, np.array(self.options.valid, np.result_type(ends, "f")))
        if self.everything and is_code.any():
            if name not in self.extremes:
                runs = (_uncoded(run[name]) for run in self.everything())
                self.extremes[name] = np.ravel([(run.min(), run.max()) for run in runs if len(run)])
            others = np.append(others, self.extremes[name])
            is_code &= _are_far(column, others)
        found = np.unique(column[is_code])
        # 77, 88, 97 and 98 count only in the company of other codes.
        if len(others) > 2 and not np.isin(np.abs(found), _KIN[:4]).all() and not _are_prices(others, found):
            texts = [str(code).removesuffix(".0") for code in found]
            codes = [int(text) if text.lstrip("-").isdigit() else float(text) for text in texts]
            raise DataError(
                f"In {self.label}, column {name!r} has {listing(texts)} (first in {self.place(int(is_code.argmax()))}),"
                f" far from its other values, which run from {others.min():.6g} to {others.max():.6g}. If that is a "
                f"code for missing, use {override('missing', [*self.options.missing, *codes])}; if it is a true "
                f"value, use {override('valid', [*self.options.valid, *codes])}."
            )

    def refuse_totals(
        self, columns: Sequence[Numbers], outlines: Sequence[Outline], labelled: NDArray[np.bool_] | None, last: bool
    ) -> None:
        """`labelled` tells which rows are called totals. Subtotals come first, since no footer would cure them."""
        columns, size = columns[:_SUMMED_COLUMNS], len(columns[0])
        halves, means = set(), []
        for column, (low, high, total) in zip(columns, outlines, strict=False):
            top, bottom = column[:12].tolist(), column[:-13:-1].tolist()
            may_have_runs = low >= 0 and (_may_be_sum(top) or _may_be_sum(bottom))
            runs = [*_runs(column, top, 1), *_runs(column, bottom, -1)] if may_have_runs else []
            if low >= 0 and 6 * high > total > 2 * high and size > 12:  # other rows may follow a total
                runs += _running_totals(column)
            for row, parts in runs:
                if 1 < len(parts) < size - 1 and self._is_total(columns, row, parts, labelled):
                    side = "under" if parts[0] > row else "above"
                    raise self.subtotal(row, f"is the sum of the {len(parts):,} rows {side} it")
            is_half = abs(total) < 2.02 * max(high, -low) or size > LONG
            for row, value in ((0, top[0]), (size - 1, bottom[0]), (-1, high)) if is_half else ():
                if abs(total - 2 * value) < 0.005 * abs(total):
                    halves.add(int(np.nanargmax(column)) if row < 0 else row)
            means += [
                row
                for row, value in ((0, top[0]), (size - 1, bottom[0]))
                if abs(total / size - value) < 1e-4 * abs(value)
            ]
        for row in sorted(halves):
            if self._is_total(columns, row, np.delete(np.arange(size), row), labelled):
                raise self.total(row, "is the sum of all the others", int(last and row == size - 1))
        for row in dict.fromkeys(means):
            if means.count(row) > 1 and self._is_called(row, AVERAGE):
                raise self.total(row, "is the mean of all the others", int(last and row > 0))
        if labelled is not None and 0 < labelled.sum() < size - 1:
            self._refuse_labelled(columns, labelled, last)

    @np.errstate(all="ignore")
    def _refuse_labelled(self, columns: Sequence[Numbers], labelled: NDArray[np.bool_], last: bool) -> None:
        """Rows that are called totals need not stand next to their parts."""
        row, count = int(labelled.argmax()), int(labelled.sum())
        for column in columns:
            ratio = np.nansum(column[labelled], dtype=float) / np.nansum(column[~labelled], dtype=float)
            # With a grand total besides the subtotals, everything is counted twice.
            if 1 < count < 0.4 * len(column) and min(abs(ratio - 1), abs(ratio - 2)) < 1e-4 < np.nanstd(column):
                raise self.subtotal(row, "is labelled as a total, and such rows add up to the others")
            if count == 1 and ratio > 0.99 and not (column < 0).any() and (column > 0).sum() > 3:
                raise self.total(row, "outweighs all the others", int(last and row == len(column) - 1))

    def _is_called(self, row: int, label: re.Pattern[str]) -> bool:
        return any(isinstance(cell, str) and label.fullmatch(cell.strip()) for cell in self.cells(row))

    def subtotal(self, row: int, reason: str) -> TotalsError:
        return TotalsError(
            f"In {self.label}, there seem to be subtotals: {self.place(row)} {reason}. Delete them and any "
            f"other rows that sum up; or, if every row is data, use {override('footer', 0)}."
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
        matches = (_match(float(one[row]), one[parts]) for one in columns if not _is_geometric(one, row, parts[0]))
        sums = {match[0]: match[1:] for match in matches if match}
        if not sums:
            return False
        chance = math.prod(min((len(columns) - len(sums) + 1) * chance, 1) for chance, _ in sums.values())
        ratio = max(ratio for _, ratio in sums.values())
        tries = 1 if len(parts) == len(columns[0]) - 1 else len(parts)
        # One column alone proves little if one part is most of the sum.
        if chance * tries < 1e-4 * ratio and (len(sums) > 1 or ratio > 2.5):
            return True
        return chance < 0.1 and ((labelled is not None and bool(labelled[row])) or self._is_called(row, TOTAL))

    @np.errstate(all="ignore")
    def _refuse_total_of_everything(
        self, columns: Mapping[str, Numbers], everything: Callable[[], Iterable[Mapping[str, Numbers]]]
    ) -> None:
        for name, column in columns.items():
            for row in (0, len(column) - 1):
                if _towers(column, row) and _towers(column, row, len(column)):
                    total, value = sum(np.nansum(run[name], dtype=float) for run in everything()), float(column[row])
                    if abs(total - 2 * value) < 1e-5 * abs(value):
                        raise self.total(row, "is the sum of all the others", int(row > 0))


def _uncoded(column: Numbers) -> Numbers:
    return column[~np.isin(column, list(CODES)) & ~np.isnan(column)].astype(np.float64)


@np.errstate(all="ignore")
def _are_far(values: Numbers, others: Numbers) -> Numbers:
    """Which are codes far from the others. 99 is also a percentage, so a positive code must stand further off."""
    low, high = 2 * others.min(initial=0), 4 * np.abs(others).max(initial=0)
    is_far: Numbers = (values < low) | (values > high)
    is_far[is_far] = np.isin(values[is_far], list(CODES))
    return is_far


@np.errstate(all="ignore")
def _are_prices(others: Numbers, codes: Numbers) -> bool:
    """Whether they only end as the others do: 99.99 beside 4.99 and 19.99, or 999 beside 49 and 149."""
    distinct = np.unique(others)
    in_cents, whole = np.mean(np.round(others % 1, 2) == 0.99), np.sum(distinct % 10 == 9)
    return bool(0 < codes[0] <= codes[-1] < 1e9 and (in_cents >= 0.25 or whole > max(len(distinct) / 2, 1)))


@np.errstate(all="ignore")
def _is_geometric(column: Numbers, row: int, towards: int) -> bool:
    """Whether a row carries on a series such as 1, 2, 4, 8 or 3, 5, 8, 13, where every value is such a sum."""
    run = (column[row:] if 0 < towards - row < 2 else column[row::-1])[:5].astype(np.float64)
    ratios = run[:-1] / run[1:]
    return len(run) == 5 and bool(ratios.min() > 1.2 and ratios.max() < 1.05 * ratios.min())


@np.errstate(all="ignore")
def outlined(columns: Sequence[Numbers], every_row: bool = True) -> list[Outline]:
    if len(columns[0]) <= 2000:  # each call to NumPy then costs more than its work
        block = np.array(columns, np.float64)
        sums = np.add.reduce(block, 1).tolist()
        sums = np.nansum(block, 1).tolist() if math.isnan(sum(sums)) else sums
        return list(zip(np.fmin.reduce(block, 1).tolist(), np.fmax.reduce(block, 1).tolist(), sums, strict=True))
    outlines = []
    for column in columns:
        is_long = len(column) > LONG
        sample = column[:: len(column) // 1024].copy() if is_long and not every_row else column
        summed = not is_long or _towers(column, 0) or _towers(column, -1)
        total = np.add.reduce(column, dtype=np.float64) if summed else math.nan
        total = np.nansum(column, dtype=np.float64) if summed and math.isnan(total) else total
        outlines.append((float(np.fmin.reduce(sample)), float(np.fmax.reduce(sample)), float(total)))
    return outlines


def _towers(column: Numbers, row: int, reach: int = 50) -> bool:
    """Whether the first or the last value is several times any within reach of it."""
    near = column[1:reach] if row == 0 else column[-reach:-1]
    return bool(abs(float(column[row])) / 4 > np.fmax.reduce(np.abs(near)))


def _may_be_sum(first: Sequence[float]) -> bool:
    a, b, c, d, e = *first[:4], first[4] if len(first) > 4 else math.inf
    return not (a < 0.995 * (b + c) and b < 0.995 * (c + d) and c < 0.995 * (d + e))


def _runs(column: Numbers, first: Sequence[float], step: int) -> Iterator[tuple[int, NDArray[np.intp]]]:
    """Rows that are about the sum of a run of rows next to them. Where there are subtotals, one is near an end:
    `first` has the values at the top, or with a `step` of -1 those from the bottom up."""
    for row, value in enumerate(first[:3]):
        total, count = 0.0, 0
        for part in first[row + 1 :]:
            total, count = total + (part if part > 0 else 0), count + 1
            if total > 0.995 * value:
                break
        else:
            if not 0 < value < 1e300 or len(first) == len(column):
                continue
            reach = int(min(100 * value / total if total else LONG, len(column)))
            with np.errstate(all="ignore"):
                sums = np.fmax(column[::step][row + 1 : row + reach], 0).cumsum(dtype=np.float64)
            count = int(np.abs(sums - value).argmin()) + 1
            total = float(sums[count - 1])
        if count > 1 and abs(total - value) < (0.005 if round(value, 6) == value else 1e-5) * value:
            places = np.arange(row, row + count + 1)
            places = places if step == 1 else len(column) - 1 - places
            yield int(places[0]), places[1:]


@np.errstate(all="ignore")
def _running_totals(column: Numbers) -> list[tuple[int, NDArray[np.intp]]]:
    """The last row, if any, that is about the sum of all above it."""
    misses = np.abs(np.nancumsum(column, dtype=np.float64) / column - 2)
    return [(row, np.arange(row)) for row in np.flatnonzero(misses < 0.005)[-1:].tolist()]


@np.errstate(all="ignore")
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
