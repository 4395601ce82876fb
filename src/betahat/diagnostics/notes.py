"""What the checks have to say, as data."""

from __future__ import annotations

from typing import Literal, NamedTuple

from betahat.note import Note

Strength = Literal["clear", "doubtful", "small", "chance", "none"]
"""Of the evidence for a fault. "small" is too small to matter; "chance" is only the best of many tests."""
Obstacle = Literal[
    "exact", "few rows", "frequencies", "no predictor", "one predictor",
    "two values", "few values", "negative", "compound response", "tied scale",
    "no curve", "no repeats", "no pair", "no column", "no unit", "no clusters",
    "no time", "no season", "repeated times", "sorted", "panel", "short units",
    "no coordinates", "few places", "same places",
]  # fmt: skip
"""Why a check was not made."""
Consequence = Literal["errors", "bias", "handled", "long memory", "innovations", ""]
"""Of autocorrelation: wrong standard errors, biased coefficients, and so on."""
Unsuitable = Literal["constant", "identifier", "disguise", "unread"]


class NotChecked(Note):
    obstacle: Obstacle
    name: str


class Tested(Note):
    """The base of the findings that rest on a test."""

    strength: Strength
    p_value: float


class FurtherTerm(Tested):
    kind: Literal["curve", "lack of fit", "pure error", "pair"]
    subjects: tuple[str, ...]
    """The best first. Only a clear finding has several."""
    tried: int


class Move(NamedTuple):
    """A coefficient in the fit as it is, and after a change. `distance` is in its present standard errors."""

    name: str
    before: float
    after: float
    distance: float
    p_before: float
    p_after: float


class LeftOut(Tested):
    columns: tuple[str, ...]
    tried: int
    moves: tuple[Move, ...]
    """What adding the first column does to the present coefficients."""
    rows_lost: int


class ScaleOfResponse(Tested):
    current: str
    better: str
    predictors: tuple[str, ...]
    """The new scales of predictors that the comparison assumes."""
    power: float
    """Box and Cox's; NaN where the response has zeros."""


class KindOfResponse(Note):
    kind: Literal["two values", "few values", "pile", "measurement"]
    name: str
    values: tuple[float, ...]
    """All of them if they are few, or else the one at which rows pile up."""
    share: float
    covariance: str | None


class RepeatedUnits(Tested):
    column: str
    units: int | None
    correlation: float
    clustered_by: tuple[str, ...]
    handled: bool


class Absorbing(Note):
    """Advice to cluster by a unit, and perhaps to absorb it too."""

    column: str
    covariance: str | None
    within: tuple[Move, ...]
    """What absorbing the units does to the coefficients."""
    between: tuple[str, ...]
    """The terms that would then have no estimate."""


class ClusterSizes(Note):
    column: str
    count: int
    effective: float
    few: bool
    corrected: bool
    term: str
    """The one whose interval CR2 widens most, if CR2 was tried."""
    widening: float


class TrendAndSeason(Tested):
    time: str
    kind: Literal["trend", "season"]


class ShortPanel(Note):
    unit: str
    periods: float


class UnequalSpread(Tested):
    driver: str
    factor: float
    covariance: str | None


class Shape(Tested):
    skewness: float
    kurtosis: float
    many_rows: bool


class Row(NamedTuple):
    number: int
    label: str


class Outliers(Tested):
    rows: tuple[Row, ...]
    """The furthest first."""
    count: int
    residual: float
    studentized: float
    masked: bool
    apart: bool
    """Whether a gap parts some of them from the rest, so that they are not just the end of a long tail."""


class InfluentialRows(Note):
    rows: tuple[Row, ...]
    cooks_distance: float
    """Of the rows together; NaN where their leverage is 1."""
    moves: tuple[Move, ...]
    contradicted: bool
    of_slopes: bool


class NoInfluence(Note):
    row: Row
    cooks_distance: float
    alone: int
    """The number of rows with leverage 1."""
    of_slopes: bool


class Overlap(Note):
    terms: tuple[str, ...]
    """The most inflated first."""
    vif: float
    inflated: bool
    aliased: tuple[str, ...]


class Autocorrelation(Tested):
    time: str | None
    correlation: float
    lag: int
    durbin_watson: float
    consequence: Consequence
    covariance: str | None
    unit: str | None


class UnitRoot(Note):
    strength: Strength
    time: str | None
    correlation: float
    statistic: float
    critical: float


class Regional(Tested):
    coordinates: tuple[str, str]
    morans_i: float
    handled: bool


class NotTried(Note):
    reason: Unsuitable
    columns: tuple[str, ...]


class Sampled(Note):
    rows: int
    n: int


class TestedUnder(Note):
    covariance: str


class PressFigures(Note):
    press: float
    r_squared: float


class RowsOfLeverageOne(Note):
    rows: tuple[int, ...]
    others: int
    press: float


class ScaledMeasures(Note):
    caveat: Literal["exact", "one df", "robust", "no leverage", "rough leverage", "innovations", "checked innovations"]


class CentringEases(Note):
    terms: tuple[str, ...]
    formula: str


class Inflated(Note):
    terms: tuple[str, ...]


class InflationCaveat(Note):
    caveat: Literal["wide terms", "uncentred", "robust", "within", "whitened"]
