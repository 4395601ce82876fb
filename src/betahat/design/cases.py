"""New cases for a fitted design: opened, matched to its columns, and brought to the kinds that it was fitted on."""

from __future__ import annotations

from collections.abc import Iterator, Sequence
from typing import Any

import numpy as np

from betahat.arrays import Floats
from betahat.design.design import Design
from betahat.design.evaluate import numbers_as_levels
from betahat.design.plan import NUMERIC, holds
from betahat.design.timeline import Lagged
from betahat.errors import DataError
from betahat.formula.syntax import Call, Name
from betahat.note import Note
from betahat.sources.base import AS_DAYS, IN_UTC, Batch, Column, Kind, Levels, Source, number_label
from betahat.sources.opening import open_source

_TRUTH = {"0": "False", "1": "True", "false": "False", "true": "True"}


class Cases:
    """Rows to predict. A lag is taken along these rows themselves, or from a column named like "lag(y,1)"."""

    def __init__(self, design: Design, data: Any, reading: Sequence[Note | str] = ()) -> None:
        """`reading` has the notes on how the fitted rows were read."""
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
        for new, fitted in self._found.values():
            if any(IN_UTC in str(note) and repr(fitted) in str(note) for note in reading):
                self._refuse_days(new)
        self._levels: dict[str, Sequence[str]] = {}
        for variable, levels in zip(plan.factors, design.levels, strict=True):
            node = variable.expression
            node = node.arguments[0] if isinstance(node, Call) and node.function == "C" else node
            if isinstance(node, Name):
                self._levels[node.key] = levels

    def _find(self, name: str) -> str:
        try:
            return self.source.find(name)
        except DataError as error:
            raise DataError(f"The model needs {name!r} in the new data. {error}") from None

    def _refuse_days(self, name: str) -> None:
        if self._rows.kind(name) == "date" and any(AS_DAYS in str(note) for note in self._rows.notes([name])):
            raise DataError(f"In the new data {name!r} {AS_DAYS}, but the fitted times were in UTC. Convert it to UTC.")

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
            for key, levels in self._levels.items():
                if isinstance(column := columns[key], Levels):
                    columns[key] = _respelt(column, levels)
            yield Batch(batch.size, columns)

    def notes(self) -> tuple[Note | str, ...]:
        """On how the rows so far were read."""
        return self._rows.notes([own for own, _ in self._found.values()])


def _respelt(column: Levels, levels: Sequence[str]) -> Levels:
    """A few new rows may be read as numbers, dates or booleans where the fitted ones were words: 1.0, 2024Q1, true."""
    unknown = set(column.labels).difference(levels)
    if not unknown:
        return column
    meant: dict[str, list[str]] = {}
    for level, meaning in zip(levels, _meanings(levels), strict=True):
        meant.setdefault(meaning, []).append(level)
    found = zip(column.labels, (meant.get(meaning, []) for meaning in _meanings(column.labels)), strict=True)
    return column.relabelled([same[0] if label in unknown and len(same) == 1 else label for label, same in found])


def _meanings(labels: Sequence[str]) -> Iterator[str]:
    for label, days in zip(labels, _days(labels), strict=True):
        try:
            yield number_label(float(label))
        except (ValueError, OverflowError):
            yield _TRUTH.get(label.lower(), label) if np.isnan(days) else f"day {days}"


def _days(labels: Sequence[str]) -> Floats:
    import polars as pl

    from betahat.sources import dates

    offsets = not all(map(dates.MIDNIGHT.fullmatch, labels))
    return dates.to_days(pl.Series(labels, dtype=pl.String), None, offsets)


def conformed(name: str, column: Column, kind: Kind, fitted: Kind) -> Column:
    """A column of one kind as the kind that was fitted: a level typed as a number, a date typed as text."""
    mismatch = f"Column {name!r} held {holds(fitted)} when the model was fitted, but"
    if isinstance(column, Levels) and fitted in NUMERIC:
        values = [np.nan] * (len(column.labels) + 1)
        days = _days(column.labels) if fitted == "date" else None
        for code in np.unique(column.codes[column.codes >= 0]):
            label = column.labels[code]
            try:
                values[code] = float({"False": 0, "True": 1}.get(label, label)) if days is None else _day(days[code])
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


def _day(days: float) -> float:
    if np.isnan(days):
        raise ValueError("not a date")
    return days
