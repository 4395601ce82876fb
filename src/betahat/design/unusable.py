"""Columns that are no predictors: the empty, the constant, identifiers and free text."""

from __future__ import annotations

import re
from dataclasses import dataclass

import numpy as np

from betahat.design.levels import is_number
from betahat.design.plan import Unusable
from betahat.formula.terms import MAX_COLUMNS
from betahat.sources.base import Column, Kind, Levels

_NAMES_AN_ID = re.compile(r"(?i:(.*[\W_])?(id|uid|uuid|guid)\W*|id[\W_].*|row\W?names?|unnamed\W*\d*)|.*[a-z]I[Dd]|\W*")
_MAY_NAME_AN_ID = re.compile(
    r"(?i:(.*[\W_])?(key|no|nr|num|number|row|obs|observation|index|idx|case|order|serial|seqn?)\W*)|[A-Z]+ID"
)


@dataclass(frozen=True)
class Census:
    """How many rows of a column have a value, and the different values, as far as it takes to judge it."""

    present: int
    values: frozenset[str | float]
    """A factor's levels, up to the limit on columns; of numbers, the least and the greatest."""

    @classmethod
    def of(cls, column: Column) -> Census:
        if isinstance(column, Levels):
            counts = np.bincount(column.codes.astype(np.intp) + 1, minlength=1)[1:]
            used = np.flatnonzero(counts)[: MAX_COLUMNS + 1]
            return cls(int(counts.sum()), frozenset(column.labels[code] for code in used))
        values = column[column == column]
        return cls(len(values), frozenset((values.min(), values.max()) if len(values) else ()))

    def __add__(self, other: Census) -> Census:
        enough = len(self.values) > MAX_COLUMNS
        return Census(self.present + other.present, self.values if enough else self.values | other.values)

    def fault(self, name: str) -> Unusable | None:
        count = len(self.values)
        if count < 2:
            return "constant" if count else "empty"
        labels = [value for value in self.values if isinstance(value, str)]
        if not labels or not (count > MAX_COLUMNS or count == self.present or count > max(self.present / 2, 2)):
            return None
        # Numbers with a stray word among them are a predictor that needs mending, and the fit will say so.
        if sum(not is_number(label) for label in labels) < count / 10 and not _NAMES_AN_ID.fullmatch(name):
            return None
        return "free text" if sum(label.count(" ") > 2 for label in labels) > count / 2 else "identifier"


def why_unusable(name: str, kind: Kind, column: Column) -> Unusable | None:
    """What a column is instead of a predictor, judged on these rows; None if it may be one."""
    if not isinstance(column, Levels):
        if kind == "number" and _numbers_rows(name, column):
            return "identifier"
        if len(column) and (column[0] < column[-1] or column[0] > column[-1]):
            return None
        spaced = column[:: len(column) // 64 + 1]
        if len(spaced) and np.fmin.reduce(spaced) < np.fmax.reduce(spaced):
            return None
    return Census.of(column).fault(name)


def _numbers_rows(name: str, column: np.ndarray) -> bool:
    """Whether whole numbers are codes. Only the name can tell: 1, 2, 3... may as well be a time or a dose."""
    if len(column) and column.item(0) % 1 > 0:
        return False
    surely = _NAMES_AN_ID.fullmatch(name)
    if not surely and not _MAY_NAME_AN_ID.fullmatch(name):
        return False
    values = column[:20_000].astype(np.float64)
    values = values[np.isfinite(values)]
    distinct = np.unique(values)
    if len(distinct) < 3 or (distinct % 1).any():
        return False
    if surely:
        return True
    counts_rows = distinct[0] in (0, 1) and (np.diff(values) == 1).mean() > 0.9
    long_codes = distinct[0] > 1e6 and name.endswith("ID")
    return len(distinct) == len(values) and bool(counts_rows or long_codes)
