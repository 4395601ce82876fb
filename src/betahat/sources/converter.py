"""A column's cells as numbers, dates or levels, once it is known what the column holds."""

from __future__ import annotations

import re
from collections.abc import Callable, Collection
from dataclasses import dataclass
from typing import Any

import numpy as np
import polars as pl
from numpy.typing import NDArray

from betahat.sources import numbers
from betahat.sources.base import Column, Levels, number_label
from betahat.sources.column_types import MANY, TRUTH, Reading
from betahat.sources.kinds import without
from betahat.sources.numbers import MISSING, is_missing
from betahat.sources.options import Options, override
from betahat.sources.values import from_polars

_MISSING_TEXT = frozenset(("NA", "<NA>", "NaN", "nan", "\\N", *numbers.NOT_AVAILABLE))
UNREMARKABLE = frozenset(("", "NA", "NaN", "nan"))
_FRACTION = re.compile(r"-?(0|[1-9][0-9]*)(\.[0-9]+(e0)?|(\.[0-9]+)?e[-+][0-9]{1,2})")


class BadCellsError(Exception):
    """Cells that do not fit their column. The source words the message, as it knows the column and the line."""

    def __init__(self, cells: pl.Series, rows: NDArray[Any], problem: str, way_out: str) -> None:
        self.row = int(rows[0])
        self.values: list[str] = cells.gather(rows[:1000]).unique(maintain_order=True).to_list()
        self.problem, self.way_out = problem, way_out


@dataclass(frozen=True)
class Converter:
    """Turns one column's cells into values. `note` takes a trait of the column, and any detail."""

    name: str
    reading: Reading
    options: Options
    note: Callable[..., None]
    settle: Callable[[str], str]
    """The decimal mark, given a value such as 1,234 that the cells at hand do not settle."""

    def __call__(self, cells: pl.Series) -> Column:
        kind = self.reading.kind
        if kind == "number":
            values = self._numbers(self._without_missing(cells)) if cells.dtype == pl.String else cells
            return without(values.to_numpy(), self.options.missing)
        if kind == "date":
            return self._dates(self._without_missing(cells))
        return self._levels(cells)

    def _without_missing(self, cells: pl.Series) -> pl.Series:
        cells = cells.str.strip_chars()
        short = cells.filter(~cells.str.contains("[1-9]")).drop_nulls().unique().to_list()
        spelt = [cell for cell in short if is_missing(cell)]
        self._note_missing(spelt)
        missing = [*spelt, *self.options.missing]
        return cells.set(cells.is_in(missing).fill_null(False), None) if missing else cells

    def _note_missing(self, spellings: Collection[str]) -> None:
        for spelling in sorted(set(spellings) - UNREMARKABLE - set(self.options.missing)):
            self.note("missing", spelling)

    def _numbers(self, cells: pl.Series) -> pl.Series:
        reading = self.reading
        if reading.unit != "%":
            plain = cells.cast(pl.Float64 if reading.decimal == "." else pl.Int64, strict=False)
            if plain.null_count() == cells.null_count():
                return plain
        cells = self._without_flags(cells)
        bare, signs = numbers.without_signs(cells, reading.unit)
        decimal = reading.decimal
        if decimal is None:
            found = numbers.evidence(bare)
            decimal = found.decimal or (self.settle(found.either) if found.either else ".")
        values = numbers.parse(bare, decimal)
        if values.null_count() > cells.null_count():
            self._refuse_strays(cells, bare, values.is_null() & cells.is_not_null(), decimal)
        if decimal == "," and not self.options.decimal:
            self.note("decimal", ",")
        if signs is not None or reading.unit == "%":
            self._check_signs(cells, values, signs)
        if reading.unit == "%" and reading.fractions:
            # Moving the point in the digits gives just the number that 0.123 is read as, which 12.3 / 100 is not.
            return (values.cast(pl.String) + "e-2").cast(pl.Float64, strict=False).fill_null(values / 100)
        return values

    def _without_flags(self, cells: pl.Series) -> pl.Series:
        unit = self.reading.unit
        suspects = cells.filter(cells.str.contains(r"[0-9].*[^0-9%€.]$|[a-z]\.$")).unique().to_list()
        bare = {cell: numbers.unflagged(cell) for cell in suspects if not (unit and cell.endswith(unit))}
        if bare := {cell: number for cell, number in bare.items() if number != cell}:
            self.note("flags")
            return cells.replace(bare)
        return cells

    def _refuse_strays(self, cells: pl.Series, bare: pl.Series, strays: pl.Series, decimal: str) -> None:
        words = strays & ~numbers.is_number(bare)
        if words.any():
            way_out = f"{self._as_missing(cells.filter(words))}; for levels, write C({_in_formula(self.name)})"
            raise BadCellsError(cells, _rows(words), "holds numbers, but also", way_out)
        mark, other = ("point", ",") if decimal == "." else ("comma", ".")
        way_out = "Write all its numbers one way"
        if numbers.parse(bare, other).null_count() == cells.null_count():
            way_out += f", or choose the other decimal mark with {override('decimal', other)}"
        raise BadCellsError(cells, _rows(strays), f"is read with a decimal {mark}, but has", way_out)

    def _check_signs(self, cells: pl.Series, values: pl.Series, signs: pl.Series | None) -> None:
        """A bare amount among dollars is in dollars, but 0.12 among percentages may be either 0.12% or 12%."""
        signs = pl.Series([None] * len(cells), dtype=pl.String) if signs is None else signs
        first = signs.drop_nulls().head(1).to_list()
        unit = self.reading.unit or (first[0] if first != ["%"] and first else "")
        odd = (signs != unit).fill_null(unit == "%") & (values != 0).fill_null(False)
        if odd.any():
            problem = f"holds numbers in {unit!r}, but also" if unit else "holds plain numbers, but also"
            raise BadCellsError(
                cells, _rows(odd), problem, f"All must be in one unit. {self._as_missing(cells.filter(odd))}"
            )
        if unit not in ("", "%"):
            self.note("unit", unit)

    def _dates(self, cells: pl.Series) -> NDArray[np.float64]:
        from betahat.sources import dates

        days = dates.to_days(cells, self.reading.order, self.reading.offsets)
        strays = np.flatnonzero(np.isnan(days) & cells.is_not_null().to_numpy())
        if len(strays):
            way_out = self._as_missing(cells.gather(strays))
            if numbers.are_serials(cells.gather(strays[:100]).to_list()):
                way_out = f"If those are a spreadsheet's day numbers, use {override('dates', 'excel')}"
            way_out += f"; to read the dates as levels, use {override('text', [*self.options.text, self.name])}"
            raise BadCellsError(
                cells, strays, f"holds {self.reading.order or ''} dates, but also".replace("  ", " "), way_out
            )
        return days

    def _as_missing(self, strays: pl.Series) -> str:
        spellings = [*self.options.missing, *strays.str.strip_chars().unique(maintain_order=True).head(4)]
        return f"Correct it; or, if it means missing, use {override('missing', [one[:80] for one in spellings])}"

    def _levels(self, cells: pl.Series) -> Levels:
        written = from_polars(cells)[1]
        assert isinstance(written, Levels)
        labels = [self._label(label) for label in written.labels]
        if self.reading.kind == "boolean":
            truths = [-1 if label is None else TRUTH.get(label.lower(), 2) for label in labels]
            codes = np.array([*truths, -1], np.int8)[written.codes]
            if 2 in truths:
                rows = np.flatnonzero(codes == 2)
                way_out = f"{self._as_missing(cells.gather(rows))}; for levels, use {override('text', self.name)}"
                raise BadCellsError(cells, rows, "holds True and False, but also", way_out)
            return Levels(codes, ("False", "True"), True)
        self._refuse_late_numbers(cells, written)
        return written if tuple(labels) == written.labels else written.relabelled(labels)

    def _label(self, text: str) -> str | None:
        reading = self.reading
        if text in self.options.missing:
            return None
        if reading.verbatim:
            return text
        if text in _MISSING_TEXT or ((reading.coded or reading.kind == "boolean") and is_missing(text)):
            self._note_missing([text])
            if text == "NA" and reading.kind == "text" and not reading.coded:
                self.note("missing level", text)
            return None
        if text.lower() in MISSING:
            self.note("level", text)
        # Among words 1.10 is a name, unless it is a workbook's number, which is spelt with an exponent.
        number = text.replace(",", ".") if reading.decimal == "," else text
        is_number = (reading.coded or text.endswith("e0")) and _FRACTION.fullmatch(number)
        return number_label(float(number)) if is_number and np.isfinite(float(number)) else text

    def _refuse_late_numbers(self, cells: pl.Series, written: Levels) -> None:
        """Sorted rows can put all the words of a numeric column first."""
        if self.reading.factor or self.reading.verbatim or len(written.labels) <= 2 * MANY:
            return
        numeric = [bool(numbers.PLAIN.fullmatch(label)) for label in written.labels]
        if sum(numeric) > max(2 * MANY, 0.9 * len(numeric)):
            is_number = np.array([*numeric, False])[written.codes]
            words = pl.Series(
                [label for label in written.labels if not numbers.PLAIN.fullmatch(label)], dtype=pl.String
            )
            way_out = f"{self._as_missing(words)}; for levels, write C({_in_formula(self.name)})"
            raise BadCellsError(cells, np.flatnonzero(is_number), "starts with words, but goes on with", way_out)


def _rows(mask: pl.Series) -> NDArray[Any]:
    return mask.arg_true().to_numpy()


def _in_formula(name: str) -> str:
    return name if name.replace(".", "_").isidentifier() else f"`{name}`"
