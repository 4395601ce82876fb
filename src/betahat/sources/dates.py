"""Dates as people write them, as days since 1970-01-01."""

from __future__ import annotations

import re
from collections.abc import Sequence

import numpy as np
import polars as pl
from numpy.typing import NDArray

from betahat.errors import DataError
from betahat.sources.values import from_polars

_NAMES = re.findall(r"\w+", "january february march april may june july august september october november december")
_MONTHS = {name[:length]: number for number, name in enumerate(_NAMES, 1) for length in (3, 4, len(name))}
_MONTH = f"(?P<name>{'|'.join(_MONTHS)})[.]?"
_WEEKDAY = "(?:(?:mon|tue|wed|thu|fri|sat|sun)[a-z]*,? )?"
_YEAR = "(?P<year>[12][0-9]{3})"
_ANY_YEAR = "(?P<year>[0-9]{4}|[0-9]{2})"
_DAY = "(?P<day>[0-9]{1,2})(?:st|nd|rd|th)?"
_SECOND = "(?P<second>[0-9]{2}(?:[.][0-9]+)?)"
_ZONE = " ?(?:z|utc|gmt)?(?:(?P<east>[-+][0-9]{2}):?(?P<east_minute>[0-9]{2})?)?"
_TIME = f"(?:(?:[t:]|,? +)(?P<hour>[0-9]{{1,2}}):(?P<minute>[0-9]{{2}})(?::{_SECOND})? ?(?P<half>[ap]m)?{_ZONE})?"
_COMPACT_TIME = f"(?P<hour>[0-9]{{2}})(?::?(?P<minute>[0-9]{{2}})(?::?{_SECOND})?)?{_ZONE}"
_UNORDERED = f"(?P<first>[0-9]{{1,2}})[-/.] ?(?P<middle>[0-9]{{1,2}})[-/.] ?{_ANY_YEAR}[.]?{_TIME}"
_FORMS = (
    f"(?P<year>[0-9]{{4}})[-/.年년] ?(?P<month>[0-9]{{1,2}})[-/.月월] ?{_DAY}[.日일]?{_TIME}",
    f"{_YEAR}(?P<month>[0-9]{{2}})(?P<day>[0-9]{{2}})[t_ ]{_COMPACT_TIME}",
    f"{_YEAR}-(?P<month>[0-9]{{2}})-(?P<day>[0-9]{{2}})t{_COMPACT_TIME}",
    _UNORDERED,
    f"{_WEEKDAY}{_DAY}[-/. ]*{_MONTH}[-/, ]*{_ANY_YEAR}{_TIME}",
    f"{_WEEKDAY}{_MONTH}[- ]{_DAY}[-, ]+{_ANY_YEAR}{_TIME}",
    f"{_WEEKDAY}{_MONTH} +{_DAY}{_TIME} {_YEAR}",
    f"{_YEAR}[- ]?{_MONTH}(?:[- ]{_DAY})?",
    f"{_MONTH}[-, ]*{_YEAR}",
    f"{_YEAR}[-/m](?P<month>0?[1-9]|1[0-2])",
    f"(?P<month>0?[1-9]|1[0-2])[-/]{_YEAR}",
    f"{_YEAR}[- ]?q(?P<quarter>[1-4])",
    f"q(?P<quarter>[1-4])[- ]?{_YEAR}",
)
_ISO_WEEK = "^[0-9]{4}[- ]?W[0-9]{2}$"
"""Such labels are levels unless they are asked for as times."""
_ANY_FORM = re.compile("|".join(re.sub(r"\(\?P<\w+>", "(?:", form) for form in _FORMS), re.IGNORECASE)
_NEEDS_ORDER = re.compile(_UNORDERED, re.IGNORECASE)
_VERSION = re.compile(r"[0-9]\.[0-9]{1,2}\.[0-9]{2}")
_SEASON = re.compile(r"[0-9]{2}([0-9]{2})[-/]([0-9]{2})")
_ISO = {10: "%Y-%m-%d", 19: "%Y-%m-%d %H:%M:%S"}
_SERIAL_OF_1970 = {"excel": 25569, "excel-1904": 24107}
_ZONED = re.compile(r"(?i).*[0-9](?::|[t_ ][0-9]{2})[0-9]{2}[0-9:.]*(?: ?[ap]m)? ?(z|utc|gmt|(?:utc|gmt)?[-+][0-9:]+)")


def are_dates(values: Sequence[str]) -> bool:
    """Whether most have a date's shape. Seasons such as 2010-11, and versions such as 1.2.10, do not count."""
    if all((season := _SEASON.fullmatch(value)) and (int(season[1]) + 1) % 100 == int(season[2]) for value in values):
        return False
    if all(map(_VERSION.fullmatch, values)):
        return False
    return 2 * sum(1 for value in values if _ANY_FORM.fullmatch(value)) > len(values)


def zone_of(values: Sequence[str]) -> str | None:
    """None if these times have no zone, "UTC" if that is the zone of them all, and otherwise empty."""
    zones = {found[1] for found in map(_ZONED.fullmatch, values) if found}
    return ("" if any(re.search("[1-9]", zone) for zone in zones) else "UTC") if zones else None


def possible_orders(values: Sequence[str]) -> tuple[str, ...]:
    """The orders of day, month and year that the shapes of these values leave open; none if no value needs one."""
    unordered = [match for match in map(_NEEDS_ORDER.fullmatch, values) if match]
    if not unordered:
        return ()
    year_first = all(len(match["year"]) == len(match["first"]) == 2 and "-" in match[0][:3] for match in unordered)
    return ("day-first", "month-first", *(["year-first"] if year_first else []))


def has_short_year(value: str) -> bool:
    return not re.search("[0-9]{4}", value)


def to_days(cells: pl.Series, order: str | None, offsets: bool = True) -> NDArray[np.float64]:
    """NaN where a cell is missing or no date. `order` may be a strptime format, which is then tried first."""
    present = cells.drop_nulls()
    known = order if order and "%" in order else _ISO.get(len(present[0])) if len(present) else None
    days = by_format(cells, known) if known else np.full(len(cells), np.nan)
    if known != order and known:
        days[~cells.str.contains("^[0-9]{4}-").fill_null(False).to_numpy()] = np.nan  # %Y also takes a short year
    if order in _SERIAL_OF_1970:
        serials = cells.str.replace(",", ".", literal=True).cast(pl.Float64, strict=False).to_numpy()
        days = np.where(np.isfinite(serials), np.rint((serials - _SERIAL_OF_1970[order]) * 86_400e3) / 86_400e3, days)
    left = np.flatnonzero(np.isnan(days) & cells.is_not_null().to_numpy())
    for form in _FORMS:
        if not len(left):
            break
        texts = cells.gather(left).str.to_lowercase()
        matches = texts.str.contains(f"^{form}$")
        if matches.any():
            pieces = texts.filter(matches).str.extract_groups(f"^{form}$").struct.unnest()
            days[left[matches.to_numpy()]] = _from_pieces(pieces, order, offsets)
            left = left[~matches.to_numpy()]
    if len(left) and (weeks := cells.gather(left)).str.contains(_ISO_WEEK).any():
        days[left] = by_format(weeks.str.replace("[- ]?W", "-W") + "-1", "%G-W%V-%u")
    return days


def by_format(cells: pl.Series, form: str) -> NDArray[np.float64]:
    try:
        moments = cells.str.to_datetime(form, time_unit="us", strict=False)
    except pl.exceptions.PolarsError as error:
        raise DataError(f"The format {form!r} cannot be used for dates: {str(error).splitlines()[0]}") from None
    return np.array(from_polars(moments)[1], np.float64)


def _from_pieces(pieces: pl.DataFrame, order: str | None, offsets: bool) -> NDArray[np.float64]:
    def number(name: str, default: float = 0) -> NDArray[np.float64]:
        if name not in pieces.columns:
            return np.full(pieces.height, default, np.float64)
        return pieces[name].cast(pl.Float64).fill_null(default).to_numpy()

    if "first" in pieces.columns:
        names = {
            "day-first": {"first": "day", "middle": "month"},
            "month-first": {"first": "month", "middle": "day"},
            "year-first": {"first": "year", "middle": "month", "year": "day"},
        }.get(order or "")
        if names is None:
            return np.full(pieces.height, np.nan)
        pieces = pieces.rename(names)
    if "name" in pieces.columns:
        pieces = pieces.with_columns(month=pl.col("name").replace_strict(_MONTHS))
    year, day = number("year"), number("day", 1)
    month = number("month", 1) + 3 * (number("quarter", 1) - 1)
    year = year + pieces["year"].str.len_bytes().le(2).to_numpy() * np.where(year < 69, 2000, 1900)  # as POSIX does
    months = ((year - 1970) * 12 + month - 1).astype(np.int64).astype("M8[M]")
    dates = months.astype("M8[D]") + (day - 1).astype(np.int64).astype("m8[D]")
    hour, minute, second = number("hour"), number("minute"), number("second")
    valid = (month >= 1) & (month <= 12) & (dates.astype("M8[M]") == months) & (hour <= 24)
    valid &= (minute < 60) & (second < 61)
    if "half" in pieces.columns:
        half = pieces["half"].fill_null("").to_numpy()
        hour = np.where(half == "", hour, hour % 12 + 12 * (half == "pm"))
    if offsets:
        east = number("east")
        hour, minute = hour - east, minute - np.copysign(number("east_minute"), east)
    seconds = dates.astype(np.int64) * 86400 + hour * 3600 + minute * 60 + second
    return np.where(valid, seconds / 86400, np.nan)
