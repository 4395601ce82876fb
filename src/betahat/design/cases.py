"""New cases for a fitted design: opened, matched to its columns, and brought to the kinds that it was fitted on."""

from __future__ import annotations

from collections.abc import Iterator, Mapping, Sequence
from contextlib import suppress
from typing import Any

import numpy as np

from betahat.design.design import Design
from betahat.design.evaluate import Evaluator, numbers_as_levels
from betahat.design.lagged import Lagged
from betahat.design.notes import ByLocalClock
from betahat.design.plan import NUMERIC, holds
from betahat.design.transforms import lone_column
from betahat.design.weights import weight_expression
from betahat.errors import BetahatError, DataError
from betahat.formula.syntax import Expression, Name, names_in
from betahat.note import Note
from betahat.sources.base import Batch, Column, Kind, Levels, Overlay, Source, key, number_label
from betahat.sources.notes import MidnightsRefused, PercentAsWritten, ZonedTimes
from betahat.sources.opening import open_source
from betahat.sources.values import days_of
from betahat.sources.zones import on_clock_of

_TRUTH = {"0": "False", "1": "True", "false": "False", "true": "True"}


def open_new_rows(data: Any, kinds: Mapping[str, Kind], conventions: Sequence[Note | str] = ()) -> Source:
    """`data`, with the columns that were fitted as these `kinds` read just as they were then."""
    if getattr(data, "ndim", 2) == 1 and hasattr(data, "iloc") and key(str(data.name)) not in map(key, kinds):
        data = data.to_frame().T  # one row of a pandas frame
    source = open_source(data, list(kinds), [name for name, kind in kinds.items() if kind in ("text", "category")])
    source.screens_totals = False
    zones = {}
    for name, kind in kinds.items():
        if kind == "date" or (conventions and PercentAsWritten(name) in conventions):
            try:
                column = source.find(name)
            except DataError:  # whoever needs the column will say so
                continue
            if kind != "date":
                source.keep_percent(column)
            elif zone := _set_clock(source, column, name, conventions):
                zones[column] = zone
    return _Rezoned(source, zones) if zones else source


def _fitted_zone(name: str, conventions: Sequence[Note | str]) -> ZonedTimes:
    """Fitted times without a zone count as local."""
    found = (zoned for zoned in conventions if isinstance(zoned, ZonedTimes) and zoned.column == name)
    return next(found, ZonedTimes(name, "", True))


def _set_clock(source: Source, column: str, name: str, conventions: Sequence[Note | str]) -> str | None:
    """Let the fit, and not the other new rows, decide how zoned times are read. Returns a zone to convert them to."""
    new, fitted = source.zoned(column), _fitted_zone(name, conventions)
    if new is None:
        return None
    if new.local and MidnightsRefused(name) in conventions:
        raise DataError(f"{MidnightsRefused(column)} Convert it to UTC.")
    elsewhere = fitted.local and fitted.zone not in ("", new.zone)
    source.set_clock(column, fitted.local and not elsewhere)
    return fitted.zone if elsewhere else None


class _Rezoned(Overlay):
    def __init__(self, source: Source, zones: Mapping[str, str]) -> None:
        super().__init__(source)
        self.zones = zones

    def batches(self, names: Sequence[str]) -> Iterator[Batch]:
        for batch in self.source.batches(names):
            zones = {name: zone for name, zone in self.zones.items() if name in names}
            moved = {name: on_clock_of(zone, np.asarray(batch.columns[name])) for name, zone in zones.items()}
            yield Batch(batch.size, batch.columns | moved)


class Cases:
    """Rows to predict. A lag is taken along these rows themselves, or from a column named like "lag(y,1)"."""

    def __init__(
        self,
        design: Design,
        data: Any,
        conventions: Sequence[Note | str] = (),
        levels: Mapping[str, Sequence[str]] | None = None,
        observed: bool = False,
    ) -> None:
        """`conventions` are the fitted model's, and `levels` those of the columns of text that it absorbed.

        Rows that are `observed` have the response too, and their weights are read whatever their kind.
        """
        plan = self._plan = design.plan
        self._conventions = conventions
        predictors = plan.formula.inputs if observed else plan.formula.predictors + plan.formula.absorbed_inputs
        wanted = [name.name for name in predictors] + ([plan.weights] if plan.weights else [])
        wanted += filter(None, [plan.time, plan.unit] if plan.lags or plan.errors else [])
        source = self.source = open_new_rows(data, {name: plan.kinds[name] for name in wanted}, conventions)
        """Without the lags."""
        self._found: dict[str, tuple[str, str]] = {}
        """By key: the column of the new data, and the column of the fit."""
        lags = []
        for name in predictors:
            if (given := name.key) in source.names:
                self._found[given] = given, name.name
            else:
                new = Name(self._find(name.name), name.lag)
                self._found[given] = new.key, name.name
                lags += [new] if new.lag else []
        self._rows = source
        if lags:
            time, unit = (name and self._find(name) for name in (plan.time, plan.unit))
            self._rows = Lagged(source, lags, time, design.clock, unit)
        for role in filter(None, [plan.time, plan.unit] if plan.errors else []):
            self._include(role)  # a case without them is predicted by the regression alone
        self._weight: Expression | None = None
        self.weights = (
            plan.weights is not None and (observed or plan.weighting == "precision") and self._weigh(plan.weights)
        )
        """Whether the new rows have weights of their own."""
        self._levels = {
            column.key: labels
            for variable, labels in zip(plan.factors, design.levels, strict=True)
            if (column := lone_column(variable.expression))
        } | dict(levels or {})

    def _find(self, name: str) -> str:
        try:
            return self.source.find(name)
        except DataError as error:
            raise DataError(f"The model needs {name!r} in the new data. {error}") from None

    def _weigh(self, weights: str) -> bool:
        """Find the column of weights, or else those that the weights are worked out from."""
        if self._include(weights):
            return True
        fitted = {key(name): name for name in self._plan.kinds}
        with suppress(BetahatError):
            self._weight = weight_expression(weights, lambda name: fitted.get(key(name), name))
        if not self._weight or not all(self._include(name.name) for name in names_in(self._weight)):
            self._weight = None
        return self._weight is not None

    def _include(self, name: str) -> bool:
        try:
            self._found[name] = self.source.find(name), name
        except DataError:
            return False
        return True

    def batches(self) -> Iterator[Batch]:
        """Under the design's own keys."""
        names = list(dict(self._found.values())) or list(self.source.names[:1])
        for batch in self._rows.batches(names):
            columns = {name: self._conformed(batch, *found) for name, found in self._found.items()}
            for name, levels in self._levels.items():
                if isinstance(column := columns[name], Levels):
                    columns[name] = _respelt(column, levels)
            if self._weight and (text := self._plan.weights):
                (columns[text],) = Evaluator(columns.__getitem__, text, {}).values(self._weight)
            yield Batch(batch.size, columns)

    def _conformed(self, batch: Batch, new: str, fitted: str) -> Column:
        column, kind = batch.columns[new], self._plan.kinds.get(fitted, "number")
        if isinstance(column, Levels) and PercentAsWritten(fitted) in self._conventions:
            column = column.relabelled([label.removesuffix("%") for label in column.labels])
        local = kind != "date" or _fitted_zone(fitted, self._conventions).local
        return conformed(new, column, self._rows.kind(new), kind, local)

    def notes(self) -> tuple[Note | str, ...]:
        """On how the rows so far were read."""
        zones = self.source.zones if isinstance(self.source, _Rezoned) else {}
        return tuple(
            ByLocalClock(note.column, zones.get(note.column, ""))
            if isinstance(note, ZonedTimes) and (note.local or note.column in zones)
            else note
            for note in self._rows.notes([new for new, _ in self._found.values()])
        )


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
    for label, days in zip(labels, days_of(labels, local=True), strict=True):
        try:
            yield number_label(float(label))
        except (ValueError, OverflowError):
            yield _TRUTH.get(label.lower(), label) if np.isnan(days) else f"day {days}"


def conformed(name: str, column: Column, kind: Kind, fitted: Kind, local: bool = True) -> Column:
    """A column of one kind as the kind that was fitted: a level typed as a number, a date typed as text."""
    if kind == fitted and fitted in NUMERIC and not isinstance(column, Levels):
        return column
    mismatch = f"Column {name!r} held {holds(fitted)} when the model was fitted, but"
    if isinstance(column, Levels) and fitted in NUMERIC:
        values = [np.nan] * (len(column.labels) + 1)
        days = days_of(column.labels, local) if fitted == "date" else None
        for code in np.unique(column.codes[column.codes >= 0]):
            label = column.labels[code]
            try:
                values[code] = _number(label) if days is None else _day(days[code])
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


def _number(label: str) -> float:
    if label.endswith("%"):
        return float(f"{label[:-1].strip()}e-2")
    return float({"False": 0, "True": 1}.get(label, label))


def _day(days: float) -> float:
    if np.isnan(days):
        raise ValueError("not a date")
    return days
