"""Numbers that are no observations, in any container: rows of totals, and codes for missing such as -9999.

Either would be the most influential row of a fit, so both are refused.
"""

from __future__ import annotations

import math
import re
from collections.abc import Callable, Iterable, Mapping, Sequence
from dataclasses import dataclass, field
from typing import Any

import numpy as np
from numpy.typing import NDArray

from betahat.errors import DataError, listing
from betahat.sources import sums
from betahat.sources.base import Levels
from betahat.sources.missing_codes import CODES, are_codes, are_far, uncoded
from betahat.sources.options import Options, override
from betahat.sources.sums import LONG, Numbers, Outline, outlined

TOTAL = re.compile(
    r"(?i)((grand|overall|sub|sous|zwischen)[- ]?)?"
    r"(totals?|totaal|totale|totalt|sum|summe|suma|gesamt(summe|ergebnis)?|insgesamt|итого|合计|合計)( .*)?:?"
    r"|all|(?P<group>.+) ((sub)?total|ergebnis)"
)
AVERAGE = re.compile(r"(?i)(average|avg\.?|mean|median|mittelwert|moyenne|promedio|overall|all):?")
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
        few = uncoded(column[:: len(column) // 1024 + 1])
        if len(few) and not are_far(ends, few).any():
            return
        others = uncoded(column)
        is_code = are_far(column, others) & ~np.isin(column, np.array(self.options.valid, np.result_type(ends, "f")))
        if self.everything and is_code.any():
            if name not in self.extremes:
                runs = (uncoded(run[name]) for run in self.everything())
                self.extremes[name] = np.ravel([(run.min(), run.max()) for run in runs if len(run)])
            others = np.append(others, self.extremes[name])
            is_code &= are_far(column, others)
        found = np.unique(column[is_code])
        if are_codes(found, others):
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
            may_have_runs = low >= 0 and (sums.may_be_sum(top) or sums.may_be_sum(bottom))
            runs = [*sums.runs(column, top, 1), *sums.runs(column, bottom, -1)] if may_have_runs else []
            if low >= 0 and 6 * high > total > 2 * high and size > 12:  # other rows may follow a total
                runs += sums.running_totals(column)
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
        if found := sums.appended_mean(columns, outlines):
            raise self.total(found[0], f"is the mean of the first {found[1]:,} rows", last * (size - found[1]))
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
        rows = f"the last {from_end} rows" if from_end > 1 else "it"
        way_out = f"Leave {rows} out with {footer}" if from_end and self.has_footer else f"Delete {rows}"
        return TotalsError(
            f"In {self.label}, {self.place(row)} looks like a totals row: it {reason}. {way_out}; or, if every row is "
            f"data, use {override('footer', 0)}."
        )

    def _is_total(
        self, columns: Sequence[Numbers], row: int, parts: NDArray[np.intp], labelled: NDArray[np.bool_] | None
    ) -> bool:
        """Whether the parts add up to the row more closely than chance explains; or at all, if it is so labelled."""
        matches = (
            sums.match(float(one[row]), one[parts]) for one in columns if not sums.is_geometric(one, row, parts[0])
        )
        proportions = {match[0]: match[1:] for match in matches if match}
        if not proportions:
            return False
        chance = math.prod(min((len(columns) - len(proportions) + 1) * chance, 1) for chance, _ in proportions.values())
        ratio = max(ratio for _, ratio in proportions.values())
        tries = 1 if len(parts) == len(columns[0]) - 1 else len(parts)
        # One column alone proves little if one part is most of the sum.
        if chance * tries < 1e-4 * ratio and (len(proportions) > 1 or ratio > 2.5):
            return True
        return chance < 0.1 and ((labelled is not None and bool(labelled[row])) or self._is_called(row, TOTAL))

    @np.errstate(all="ignore")
    def _refuse_total_of_everything(
        self, columns: Mapping[str, Numbers], everything: Callable[[], Iterable[Mapping[str, Numbers]]]
    ) -> None:
        for name, column in columns.items():
            for row in (0, len(column) - 1):
                if sums.towers(column, row) and sums.towers(column, row, len(column)):
                    total, value = sum(np.nansum(run[name], dtype=float) for run in everything()), float(column[row])
                    if abs(total - 2 * value) < 1e-5 * abs(value):
                        raise self.total(row, "is the sum of all the others", int(row > 0))
