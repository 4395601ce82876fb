"""What a reader of a penalised fit must be told. The sentences are in render/words/shrinkage.py."""

from __future__ import annotations

from typing import Literal

from betahat.note import Note


class NoTests(Note):
    method: str


class ErrorOfChoice(Note):
    """The least of many estimates of the error is a little too low."""


class PathEnd(Note):
    end: Literal["largest", "level", "falling"]
    """At the smallest penalty, what the error does there."""
    kept: bool
    """Whether some terms are not penalised."""


class ConstantTerms(Note):
    names: tuple[str, ...]
    kept: bool
    """Whether they may instead be combinations of terms that are not penalised."""


class TiedTerms(Note):
    """Terms that the lasso left out, and that could as well have been in."""

    names: tuple[str, ...]


class DependentTerms(Note):
    """Terms whose columns are not independent, as those of an interaction with an empty cell are not."""

    names: tuple[str, ...]


class NoIntervals(Note):
    rmse: float
    """By cross-validation; NaN without."""


class UndoneScale(Note):
    name: str
    has_mean: bool
