"""Notes on which rows and columns a fit was given, what they identify, and its covariance."""

from __future__ import annotations

from betahat.design.plan import Unusable
from betahat.note import Note


class LeftOutOfDot(Note):
    columns: tuple[tuple[str, Unusable], ...]


class RowsExcluded(Note):
    rows: tuple[int, ...]


class ClusteredBy(Note):
    ways: tuple[tuple[str, int], ...]
    """Each column, with its number of clusters."""
    bias_reduced: bool
    singletons: int
    repaired: bool


class SerialErrors(Note):
    """Newey and West's errors or, with the number of `periods`, Driscoll and Kraay's."""

    lag: int
    time: str | None
    unit: str | None
    periods: int | None


class OwnEffects(Note):
    terms: tuple[str, ...]
    group: str
    """The column within whose values they are nested."""


class ConstantWithin(Note):
    terms: tuple[str, ...]
    factor: str


class Reference(Note):
    """Aliased columns at a factor's baseline, from which the rest of their term are differences."""

    columns: tuple[str, ...]
    term: str


class Unidentified(Note):
    columns: tuple[str, ...]
