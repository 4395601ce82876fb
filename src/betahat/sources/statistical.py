"""Stata, SPSS and SAS files, with their value labels and missing codes."""

from __future__ import annotations

import os
import re
from collections.abc import Collection, Iterator, Sequence
from typing import Any

import numpy as np
import polars as pl

from betahat.errors import DataError, missing_extra
from betahat.sources.base import Batch, Column, Levels, key, number_label, tidy
from betahat.sources.frames import Frame
from betahat.sources.kinds import as_kind
from betahat.sources.notes import PartlyLabelled
from betahat.sources.options import Options
from betahat.sources.paths import File

_READERS = {"stata": "read_dta", "spss": "read_sav", "sas": "read_sas7bdat", "xport": "read_xport"}
_DAY = 86_400_000
_FROM_1960, _FROM_1582 = -3653 * _DAY, -141_428 * _DAY
_DATE_FORMATS = {
    r"%-?(td|d).*": (_FROM_1960, _DAY),
    r"%-?t[cC].*": (_FROM_1960, 1),
    r"(MOYR|QYR|WKYR|YMDHMS)[\d.]*": (_FROM_1582, 1000),
    r"(DATETIME|DATEAMPM|DTDATE|MDYAMPM|NLDATM|(E|B|IS)8601D[TN])[\d.]*": (_FROM_1960, 1000),
    r"(DATE|(DDMMYY|MMDDYY|YYMMDD|MMYY|YYMM|YYQ)\w?|MONYY|YYMON|(WORD|WEEK|NL)DAT[EX]|(E|B|IS)8601DA)[\d.]*": (
        _FROM_1960,
        _DAY,
    ),
}
"""Stata's, SPSS's and SAS's display formats that pyreadstat may leave as numbers: origin and unit, in milliseconds."""
_PERIODS_IN_YEAR = {"h": 2, "q": 4, "m": 12, "w": 52}


class StatisticalFile(Frame):
    """The columns in use are held in memory. pyreadstat turns each package's missing codes into nulls."""

    def __init__(self, file: File, form: str, options: Options, wanted: Collection[str]) -> None:
        self._original, self._file, self._form, self._encoding = file, file.unpacked(), form, options.encoding
        _, about = self._read(metadataonly=True)
        names, self._storage = about.column_names, about.readstat_variable_types
        self._formats = about.original_variable_types
        self._labels = about.variable_value_labels | self._catalogue(about) if options.labels else {}
        keys = set(map(key, wanted))
        self._held = self._read(usecols=[name for name in names if key(name) in keys] or None)[0]
        super().__init__(names, self._series, self._held.height, file.label)

    def _read(self, **arguments: Any) -> Any:
        return self._call(_READERS[self._form], self._file.path, **arguments)

    def _call(self, reader: str, path: str, **arguments: Any) -> Any:
        label = self._file.label
        try:
            import pyreadstat
        except ImportError:
            raise missing_extra(f"Reading {label}", "stats") from None
        try:
            return getattr(pyreadstat, reader)(path, output_format="polars", encoding=self._encoding, **arguments)
        except (pyreadstat.ReadstatError, pyreadstat.PyreadstatError, UnicodeError, OverflowError) as error:
            raise DataError(f"Cannot read {label} as a {self._form} file: {error}") from None

    def _catalogue(self, about: Any) -> dict[str, dict[Any, str]]:
        """SAS keeps value labels in a second file."""
        stem = re.sub(r"(?i)(\.sas7bdat)?(\.\w+)?$", "", self._original.path)
        for path in (f"{stem}.sas7bcat", os.path.join(os.path.dirname(stem), "formats.sas7bcat")):
            if self._form == "sas" and os.path.isfile(path):
                formats = self._call("read_sas7bcat", path)[1].value_labels
                return {name: formats[form] for name, form in about.variable_to_label.items() if form in formats}
        return {}

    def _series(self, name: str) -> pl.Series:
        if name not in self._held.columns:
            self._held = self._read()[0]
        series: pl.Series = self._held.get_column(name)
        if series.dtype.is_numeric() and (dates := _dates(series, self._formats.get(name) or "")) is not None:
            return dates
        single = self._storage.get(name) == "float" and series.dtype == pl.Float64
        return series.cast(pl.Float32) if single else series  # so that 0.1 is the level 0.1, and its rounding is known

    def _fetched(self, name: str) -> Column:
        """A factor in the order of its codes, if every value has a label. A few labelled numbers stay numbers."""
        column = super()._fetched(name)
        kind = self._kinds[name]
        if kind not in ("number", "text") or not self._labels.get(name):
            return column
        labels = {
            tidy(code) if isinstance(code, str) else number_label(code): tidy(text)
            for code, text in self._labels[name].items()
            if isinstance(code, str) or not re.fullmatch(rf"\+?0*{number_label(code)}([.,]0*)?", tidy(text))
        }
        coded = as_kind("text", kind, column, f"In {self.label}, column {name!r}")
        assert isinstance(coded, Levels)
        used = [coded.labels[code] for code in np.unique(coded.codes) if code >= 0]
        known = tuple((code, labels[code]) for code in used if code in labels)
        if len(known) < len(used) and kind == "number":
            if known:
                self._notes[name] = PartlyLabelled(name, known)
            return column
        ordered = used if self._series(name).dtype.is_numeric() else sorted(used)
        places = {label: place for place, label in enumerate(dict.fromkeys(labels.get(code, code) for code in ordered))}
        codes = [places.get(labels.get(code, code), -1) for code in coded.labels]
        self._kinds[name] = "category"
        return Levels(np.array([*codes, -1], np.int32)[coded.codes], tuple(places), True)

    def batches(self, names: Sequence[str]) -> Iterator[Batch]:
        self.check_unchanged()
        return super().batches(names)

    def check_unchanged(self) -> None:
        self._original.check_unchanged()


def _dates(counts: pl.Series, form: str) -> pl.Series | None:
    """The moments that these numbers stand for under a display format; a week, month or quarter is its first day."""
    if period := re.match(r"%-?t([hqmw])", form):
        parts, whole = _PERIODS_IN_YEAR[period[1]], pl.lit(counts).floor().cast(pl.Int32)
        year, part = 1960 + whole // parts, whole % parts
        weeks = pl.date(year, 1, 1) + pl.duration(weeks=part)
        return pl.select(weeks if parts == 52 else pl.date(year, 1 + part * (12 // parts), 1)).to_series()
    for pattern, (origin, unit) in _DATE_FORMATS.items():
        if re.fullmatch(pattern, form):
            return (counts.cast(pl.Float64) * unit + origin).round().cast(pl.Int64).cast(pl.Datetime("ms"))
    return None
