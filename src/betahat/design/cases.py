"""New cases for a fitted design: opened, matched to its columns, and brought to the kinds that it was fitted on."""

from __future__ import annotations

from collections.abc import Iterator
from typing import Any

import numpy as np

from betahat.design.design import Design
from betahat.design.evaluate import numbers_as_levels
from betahat.design.plan import NUMERIC, holds
from betahat.design.timeline import Lagged
from betahat.errors import DataError
from betahat.formula.syntax import Name
from betahat.sources.base import Batch, Column, Kind, Levels, Source
from betahat.sources.opening import open_source

_TRUTH = {"0": "False", "1": "True", "false": "False", "true": "True"}


class Cases:
    """Rows to predict. A lag is taken along these rows themselves, or from a column named like "lag(y,1)"."""

    def __init__(self, design: Design, data: Any) -> None:
        plan = self._plan = design.plan
        predictors = plan.formula.predictors
        wanted = list(dict.fromkeys(name.name for name in predictors))
        source = open_source(data, wanted, [name for name in wanted if plan.kinds[name] in ("text", "category")])
        self.source: Source = source
        """As it was opened."""
        self._found: dict[str, tuple[str, str]] = {}
        """By key: the column of the new data, and the column of the fit."""
        lags = []
        for name in predictors:
            own = Name(name.key) if name.key in source.names else Name(self._find(name.name), name.lag)
            self._found[name.key] = own.key, name.name
            lags += [own] if own.lag else []
        self._rows = Lagged(source, lags, plan.time and self._find(plan.time), design.clock) if lags else source
        self.weights = plan.weights is not None and self._include(plan.weights)
        """Whether the new rows have weights of their own."""

    def _find(self, name: str) -> str:
        try:
            return self.source.find(name)
        except DataError as error:
            raise DataError(f"The model needs {name!r} in the new data. {error}") from None

    def _include(self, name: str) -> bool:
        try:
            self._found[name] = self.source.find(name), name
        except DataError:
            return False
        return True

    def batches(self) -> Iterator[Batch]:
        """Under the design's own keys."""
        names = list(dict.fromkeys(own for own, _ in self._found.values())) or list(self.source.names[:1])
        for batch in self._rows.batches(names):
            columns = {
                key: conformed(own, batch.columns[own], self._rows.kind(own), self._plan.kinds[fitted])
                for key, (own, fitted) in self._found.items()
            }
            yield Batch(batch.size, columns)


def conformed(name: str, column: Column, kind: Kind, fitted: Kind) -> Column:
    """A column of one kind as the kind that was fitted: a level typed as a number, a date typed as text."""
    mismatch = f"Column {name!r} held {holds(fitted)} when the model was fitted, but"
    if isinstance(column, Levels) and fitted in NUMERIC:
        values = [np.nan] * (len(column.labels) + 1)
        for code in np.unique(column.codes[column.codes >= 0]):
            label = column.labels[code]
            try:
                values[code] = _parsed(label, fitted)
            except ValueError:
                spelling = " Write a date as 2024-12-31." if fitted == "date" else ""
                raise DataError(f"{mismatch} here it has {label!r}.{spelling}") from None
        return np.array(values).take(column.codes)
    if not isinstance(column, Levels):
        if kind == "other" or (kind != fitted and fitted in NUMERIC and not np.isnan(column).all()):
            raise DataError(f"{mismatch} here it holds {holds(kind)}.")
        if fitted in NUMERIC:
            return column
        column = numbers_as_levels(column, kind == "date")
    if fitted == "boolean" and kind != "boolean":
        labels = tuple(_TRUTH.get(label.lower(), label) for label in column.labels)
        if stray := set(labels) - {"False", "True"}:
            raise DataError(f"{mismatch} here it has {min(stray)!r}.")
        return Levels(column.codes, labels)
    return column


def _parsed(label: str, kind: Kind) -> float:
    if kind == "date":
        return float((np.datetime64(label, "us") - np.datetime64(0, "D")) / np.timedelta64(1, "D"))
    return float({"False": 0, "True": 1}.get(label, label))
