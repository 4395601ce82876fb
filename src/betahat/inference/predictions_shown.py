"""A table of predictions that prints each one beside its case."""

from __future__ import annotations

from collections.abc import Sequence
from typing import Any

import numpy as np

from betahat.design.evaluate import numbers_as_levels
from betahat.design.plan import Plan
from betahat.sources.base import Batch, Column, Levels, joined
from betahat.table import Page, Table, notes_of

MOST_SHOWN = 200_000
"""The most values of cases that are copied for printing."""
_MOST_BESIDE = 12


class Predictions(Table):
    """The cases are in its page alone, and not among its columns."""

    __slots__ = ("_cases",)
    _cases: dict[str, tuple[Column, bool]]
    """Each input's values, and whether they are dates. Too many are not kept."""

    def page(self) -> Page:
        if not hasattr(self, "_cases"):
            return super().page()
        cases = {f"{key} " if key in self else key: _printed(*column) for key, column in self._cases.items()}
        if len(cases) > _MOST_BESIDE:
            return Page("", (Table(cases, "Cases"), self))
        return Page("", (Table(cases | dict(self.items()), self.title, notes_of(self)),))


def with_cases(table: Table, plan: Plan, batches: Sequence[Batch]) -> Predictions:
    """The cases are copied, since a batch may share its memory with the user's frame."""
    if not isinstance(table, Predictions):
        table = Predictions(dict(table.items()), table.title, notes_of(table))
    dates = {name.key for name in plan.inputs if plan.kinds[name.name] == "date"}
    rows, table._cases = np.arange(len(table)), {}
    for key in batches[0].columns:
        if key[0] != "\0":
            table._cases[key] = joined([batch.columns[key] for batch in batches])[rows], key in dates
    return table


def _printed(column: Column, dates: bool) -> Any:
    if not isinstance(column, Levels):
        if not dates:
            return column.astype(np.int64) if ((abs(column) < 1e15) & (np.floor(column) == column)).all() else column
        column = numbers_as_levels(column, dates)
    return np.array([*column.labels, None], object)[column.codes]
