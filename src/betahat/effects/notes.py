"""The notes under tables of effects. The values of inputs are already text, rounded to suit their columns."""

from __future__ import annotations

from typing import Literal

from betahat.note import Note


class OthersAlike(Note):
    """A comparison holds the other predictors alike, and shows no cause."""


class ToldAsMedians(Note):
    """The changes of a response such as sqrt(y) are told as those of the median of y."""

    response: str
    name: str


class UnitsUntold(Note):
    """Factors that only give each unit or period its own level."""

    predictors: tuple[str, ...]


class Untold(Note):
    """The weakest predictors, which get no sentence."""

    predictors: tuple[str, ...]


class ReadAs(Note):
    """Columns that were found to be a square or a product of others, each with those."""

    products: tuple[tuple[str, tuple[str, str]], ...]
    applied: bool
    """Whether they were made to change along with those others."""


class OthersHeld(Note):
    """What became of the inputs that a question left open."""

    fixed: tuple[tuple[str, str], ...]
    averaged: tuple[str, ...]
    average: str
    rows_gone: bool = False
    """Whether this stands in for an average over rows that the model no longer has."""


class Extrapolated(Note):
    """Each input that was taken outside the data, with its least and greatest values there."""

    ranges: tuple[tuple[str, str, str], ...]


class Nested(Note):
    """Each inner factor with its outer one."""

    pairs: tuple[tuple[str, str], ...]


class NotEstimable(Note):
    count: int
    what: str
    points: tuple[str, ...] = ()


class DependsOn(Note):
    """In the model, a slope or a difference is a function of these inputs."""

    hint = True
    what: str
    predictors: tuple[str, ...]


class ColumnMeaning(Note):
    column: str
    response: str
    per: str = ""


class RateAtPoint(Note):
    """A percent change along a curve holds only roughly over a whole step."""


class Adjusted(Note):
    """How the differences among means allow for their number."""

    method: str
    within_groups: bool
    family: Literal["pair", "control", "contrast"]


class NotAContrast(Note):
    """The weights do not add up to 0."""


class LevelsAveraged(Note):
    """How a mean counts the levels of absorbed factors."""

    factors: tuple[str, ...]
    average: str
    error_unknown: bool


class TwoCases(Note):
    alike: tuple[str, ...]


class DataRange(Note):
    predictor: str
    low: str
    high: str
    dates: tuple[str, ...]
    """The answers, if the predictor is a date."""


class Unbounded(Note):
    point: str
    ruled_out: tuple[str, ...]


class NoVertex(Note):
    """The curve would turn only at a value that its scale cannot take."""

    scale: str


class Standardized(Note):
    response: str
    offset: bool
    products: bool


class GroupTooSmall(Note):
    """Some of a group's coefficients are not estimable."""


class TurnIntervals(Note):
    count: int
    some_without: bool
    """Whether some curve does not turn."""


class Stationary(Note):
    point: str
    fitted_kind: str
    ridge: tuple[tuple[str, float], ...]
    bounded: bool


class Calibrated(Note):
    replicates: tuple[int, ...]
    """Empty if the readings are exact values of the mean."""
    scale: str
    """The response, if it is not a plain column."""
    weights: str | None
    weight: str
    """Of a reading: "given", "computed" or "mean"."""


class ReadingTrouble(Note):
    """Some readings are "outside" the standards, "unbounded", or "unreached" by the curve."""

    trouble: str
    count: int
    total: int
    predictor: str
    low: str
    high: str
