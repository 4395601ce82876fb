"""What a column of text holds, judged from its first values."""

from __future__ import annotations

import re
from collections.abc import Sequence
from dataclasses import dataclass, field

import numpy as np
import polars as pl

from betahat.sources import numbers
from betahat.sources.base import UNSEEN, Kind
from betahat.sources.numbers import DecimalEvidence, is_missing
from betahat.sources.options import Options

TRUTH = {"false": 0, "true": 1}
_CLASS = re.compile(r"[0-9]+-|\([0-9]{1,2}\)")
"""An open class such as "50-", or a label such as "(3)". Among other numbers, either is an accountant's negative."""
MANY = 10
"""With more distinct values than this, numbers in a column are hardly the names of levels."""


@dataclass(frozen=True)
class Reading:
    kind: Kind
    blank: bool = False
    """The column has no values at all."""
    evidence: DecimalEvidence = field(default_factory=DecimalEvidence)
    decimal: str | None = None
    """None while only whole numbers have been seen."""
    unit: str = ""
    order: str | None = None
    any_order: bool = False
    """Its dates read the same in every order, as 01/01/2024 does."""
    offsets: bool = True
    """Its times are brought to UTC by their offsets."""
    fractions: bool = True
    """12% is 0.12."""
    verbatim: bool = False
    factor: bool = False
    """Its text may hold any mix of numbers and words."""
    coded: bool = False
    """Its levels are numbers, so missing is spelt as among numbers."""


def present(cells: Sequence[str], options: Options) -> list[str]:
    """The cells that spell a value."""
    return [
        cell
        for cell in map(str.strip, cells)
        if (cell[-1:].isdigit() or not is_missing(cell)) and cell not in options.missing
    ]


def column_type(values: Sequence[str], factor: bool, options: Options) -> Reading:
    """A column is what most of its values are. The others are refused when they are read, with their lines."""
    if not values:
        return Reading("text" if factor else "number", blank=True, factor=factor)
    if options.dates and "%" in options.dates and 2 * _count_dates(values, options.dates) > len(values):
        return Reading("date", order=options.dates)
    reading = _as_numbers(values, factor)
    if reading:
        if factor:
            return Reading("text", decimal=options.decimal or reading.evidence.decimal, factor=True, coded=True)
        return reading
    distinct = list(dict.fromkeys(values))
    truths = sum(value.lower() in TRUTH for value in values)
    if truths == len(values) or (not factor and 2 * truths > len(values) and len(distinct) > MANY):
        return Reading("boolean")
    from betahat.sources import dates  # which a file of numbers never needs

    if dates.are_dates(distinct[:50]) and not (factor and not all(dates.are_dates([one]) for one in distinct)):
        return Reading("date")
    return Reading("text", factor=factor)


def _count_dates(values: Sequence[str], form: str) -> int:
    from betahat.sources.dates import by_format

    return int(np.isfinite(by_format(pl.Series(values), form)).sum())


def _as_numbers(values: Sequence[str], factor: bool) -> Reading | None:
    if all(map(numbers.PLAIN.fullmatch, values)):
        if point := next(filter(numbers.POINTED.fullmatch, values), None):
            return Reading("number", evidence=DecimalEvidence(point))
        either = next((value for value in values if "." in value and "e" not in value.lower()), None)
        return Reading("number", evidence=DecimalEvidence(either=either))
    if all(map(_CLASS.fullmatch, values)) and len(set(values)) <= 2 * MANY:
        return None
    unit = "" if factor else _shared_unit(values)
    if not unit and not factor:
        unflagged = [numbers.unflagged(value) if numbers.FLAGGED.fullmatch(value) else value for value in values]
        values = unflagged if len(set(unflagged)) > MANY // 2 else values
    if not unit and not any(numbers.LOOSE.fullmatch(value.strip(UNSEEN)) for value in values):
        return None
    cells = pl.Series(values)
    bare, signs = numbers.without_signs(cells, unit)
    fits = numbers.is_number(bare)
    count, variety = int(fits.sum()), cells.filter(fits).n_unique()
    if 2 * count <= len(values) and (variety <= MANY // 2 or 2 * variety <= cells.n_unique()):
        return None
    words = cells.filter(~fits & cells.str.contains(r"^\p{L}")).n_unique()
    if words > max(MANY, variety / 10):
        return None  # codes, such as those of tickets, of which many happen to be all digits
    used = [] if signs is None else sorted(signs.filter(fits).drop_nulls().mode())
    return Reading("number", evidence=numbers.evidence(bare), unit=used[0] if len(used) else "")


def _shared_unit(values: Sequence[str]) -> str:
    """The unit of measurements such as "12.5 kg". A few values such as "10mg" and "20mg" stay levels."""
    if not numbers.MEASURED.fullmatch(values[0]) and not numbers.MEASURED.fullmatch(values[-1]):
        return ""
    matches = [match for match in map(numbers.MEASURED.fullmatch, set(values)) if match]
    units = [match[1] or match[2] for match in matches]
    unit = max(sorted(set(units)), key=units.count)
    return unit if units.count(unit) > max(MANY, len(set(values)) / 2) and unit != "th" else ""
