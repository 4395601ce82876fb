"""What a reader of a cross-validation or a score must be told."""

from __future__ import annotations

from typing import Literal

from betahat.note import Note

Split = Literal["rows", "clusters", "time", "column"]


class HowSplit(Note):
    split: Split
    folds: int
    column: str | None
    seed: int


class Unpredicted(Note):
    """Rows that count in no figure, since their level, or their combination of values, was not among those fitted."""

    rows: int
    of: int
    in_folds: bool


class Incomplete(Note):
    rows: int
    lags: bool
    weights: bool


class ErrorsInOwnUnit(Note):
    name: str
    by_mean: bool
    """Whether the prediction in that unit is the mean, and not the median."""
    undefined: int
    """Rows whose prediction lies past the end of the response's scale."""


class SharedState(Note):
    calls: tuple[str, ...]


class Caveat(Note):
    kind: Literal["selected", "weighted", "uncentred", "no intervals", "lags", "forecasts", "offset", "stopped"]


class OneFoldDominates(Note):
    label: str
    share: float
    rmse_of_others: float


class NeverChosen(Note):
    terms: tuple[str, ...]
