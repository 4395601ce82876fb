"""Stata, SPSS and SAS files, with their value labels and missing codes."""

from __future__ import annotations

import os
from collections.abc import Collection, Iterator, Sequence
from typing import Any

import numpy as np
import polars as pl

from betahat.errors import DataError, listing, missing_extra
from betahat.sources.base import Batch, Column, Kind, Levels, find_column, key, number_label, tidy
from betahat.sources.frames import Frame
from betahat.sources.harmony import as_kind, without
from betahat.sources.options import Options
from betahat.sources.paths import File
from betahat.sources.values import from_polars

_READERS = {"stata": "read_dta", "spss": "read_sav", "sas": "read_sas7bdat", "xport": "read_xport"}


class Statistical(Frame):
    """The columns in use are held in memory. pyreadstat turns each package's missing codes into nulls."""

    def __init__(self, file: File, form: str, options: Options, wanted: Collection[str]) -> None:
        self._original, self._file, self._form, self._options = file, file.unpacked(), form, options
        _, about = self._read(metadataonly=True)
        names, self._storage = about.column_names, about.readstat_variable_types
        self._labels = about.variable_value_labels | self._catalogue(about) if options.labels else {}
        self._verbatim = {find_column(name, names) for name in options.text}
        keys = set(map(key, wanted))
        self._held = self._read(usecols=[name for name in names if key(name) in keys] or None)[0]
        super().__init__(names, str, self._fetched, self._held.height, file.label)

    def _read(self, **arguments: Any) -> Any:
        return self._call(_READERS[self._form], self._file.path, **arguments)

    def _call(self, reader: str, path: str, **arguments: Any) -> Any:
        label = self._file.label
        try:
            import pyreadstat
        except ImportError:
            raise missing_extra(f"Reading {label}", "stats") from None
        try:
            return getattr(pyreadstat, reader)(
                path, output_format="polars", encoding=self._options.encoding, **arguments
            )
        except (pyreadstat.ReadstatError, pyreadstat.PyreadstatError, UnicodeError, OverflowError) as error:
            raise DataError(f"Cannot read {label} as a {self._form} file: {error}") from None

    def _catalogue(self, about: Any) -> dict[str, dict[Any, str]]:
        """SAS keeps value labels in a second file."""
        stem, _ = os.path.splitext(self._file.path)
        for path in (f"{stem}.sas7bcat", os.path.join(os.path.dirname(stem), "formats.sas7bcat")):
            if self._form == "sas" and os.path.isfile(path):
                formats = self._call("read_sas7bcat", path)[1].value_labels
                return {name: formats[form] for name, form in about.variable_to_label.items() if form in formats}
        return {}

    def _fetched(self, name: str) -> tuple[Kind, Column]:
        if name not in self._held.columns:
            self._held = self._read()[0]
        series = self._held.get_column(name)
        if self._storage.get(name) == "float":  # so that 0.1 is the level 0.1, and its rounding is known
            series = series.cast(pl.Float32) if series.dtype == pl.Float64 else series
        kind, column = from_polars(series)
        column = column if kind == "date" else without(column, self._options.missing)
        if kind in ("number", "text") and self._labels.get(name):
            kind, column = self._labelled(name, kind, column)
        if name in self._verbatim:
            return "text", as_kind("text", kind, column, f"In {self.label}, column {name!r}")
        return kind, column

    def _labelled(self, name: str, kind: Kind, column: Column) -> tuple[Kind, Column]:
        """A factor in the order of its codes, if every value has a label. A few labelled numbers stay numbers."""
        labels = {
            tidy(code) if isinstance(code, str) else number_label(code): tidy(text)
            for code, text in self._labels[name].items()
        }
        coded = as_kind("text", kind, column, f"In {self.label}, column {name!r}")
        assert isinstance(coded, Levels)
        used = [coded.labels[code] for code in np.unique(coded.codes) if code >= 0]
        known = [code for code in used if code in labels]
        if len(known) < len(used) and kind == "number":
            if known:
                shown = listing((f"{code} = {labels[code]!r}" for code in known), 4)
                self._notes[name] = f"{name!r} is read as numbers, since only some values have labels: {shown}."
            return kind, column
        ordered = used if kind == "number" else sorted(used)
        places = {label: place for place, label in enumerate(dict.fromkeys(labels.get(code, code) for code in ordered))}
        codes = [places.get(labels.get(code, code), -1) for code in coded.labels]
        return "category", Levels(np.array([*codes, -1], np.int32)[coded.codes], tuple(places), True)

    def batches(self, names: Sequence[str]) -> Iterator[Batch]:
        self.check_unchanged()
        return super().batches(names)

    def check_unchanged(self) -> None:
        self._original.check_unchanged()
