"""What `effects` and `explain` say, as data: each claim has the numbers that it rests on.

Changes are on the scale of the model's left-hand side. The values of inputs are text, rounded to suit their columns.
"""

from __future__ import annotations

from typing import Literal, NamedTuple

from betahat.inference.response import ResponseScale
from betahat.note import Note


class Interval(NamedTuple):
    value: float
    lower: float
    upper: float

    @classmethod
    def about(cls, value: float, margin: float) -> Interval:
        return cls(float(value), float(value - margin), float(value + margin))

    @property
    def spans_zero(self) -> bool:
        return bool(self.lower < 0 < self.upper)


class FStatistic(NamedTuple):
    """An F test under the fit's own covariance. `p` is NaN where that is undefined."""

    f: float
    df: int
    df_resid: float
    p: float


class ClaimContext(NamedTuple):
    """The response, and the level of the intervals."""

    name: str
    level: float
    scale: ResponseScale | None = None
    start: float = 0.0
    """The value of the response from which changes are told, where their size in its own unit depends on that."""
    within: tuple[str, ...] = ()
    """The absorbed factors."""
    gap: Interval | None = None
    """The gap as that between two medians. Its interval allows for the error of both."""

    @property
    def own_name(self) -> str:
        return self.scale.name if self.scale else self.name

    @property
    def rising(self) -> bool:
        return self.scale is None or self.scale.rising

    @property
    def needs_start(self) -> bool:
        return self.scale is not None and not (self.scale.linear or self.scale.proportional)


class Increment(NamedTuple):
    """A rise in something by `size` of a unit. A slope times `length` is the change that goes with it."""

    name: str
    unit: Literal["unit", "percent", "day", "year", "standard deviation"] = "unit"
    size: float = 1.0
    length: float = 1.0


class Case(NamedTuple):
    """Where some columns all have one value."""

    columns: tuple[str, ...]
    value: str


class Contrast(NamedTuple):
    case: Case
    against: Case


class Variation(NamedTuple):
    """The evidence on whether an effect varies with the predictors that the model lets it vary with."""

    clear: tuple[tuple[str, float], ...] = ()
    """Each with its p-value, the least first."""
    unclear: tuple[tuple[str, float], ...] = ()
    ends: tuple[tuple[Case, Interval], ...] = ()
    """The effect at two values of the first."""
    repeated: bool = False
    """Whether earlier claims have given all this evidence."""
    outcomes: tuple[ClaimContext, ...] = ()
    """As it stands at each of the ends."""


class DoubtfulTurn(NamedTuple):
    """Where the fitted curve turns, although the rows do not show it, or are gone and so were not `checked`."""

    place: str
    checked: bool


class Conditions(NamedTuple):
    """Where a coefficient holds."""

    fixed: tuple[Case, ...] = ()
    averaged: tuple[str, ...] = ()
    unweighted: bool = False
    """Whether that average ignores the weights of the fit."""
    beyond: tuple[str, ...] = ()
    """Offsets and terms that add a change of their own."""
    unreached: tuple[Case, ...] = ()
    """Those of `fixed` that lie outside the data."""
    including: tuple[str, ...] = ()
    """Terms that are constant within the levels compared, and so are part of their difference."""


class Claim(Note):
    predictors: tuple[str, ...]
    """The inputs that it tells of."""
    outcome: ClaimContext


class AverageEffect(Claim):
    """The mean over the rows of a slope, or of the difference between two cases."""

    of: Increment | Contrast
    average: Interval
    variation: Variation = Variation()
    along: tuple[tuple[Case, Interval], ...] = ()
    """The slope at a lower and a higher point, where the two clearly differ."""
    curved: bool = False
    at_means: bool = False
    """Whether it is taken at the means, because the rows are gone."""
    doubtful_turn: DoubtfulTurn | None = None
    jumps: tuple[tuple[str, Interval], ...] = ()
    """Each threshold, and the mean just above it less that just below."""
    outcomes: tuple[ClaimContext, ...] = ()
    """As it stands at each point of `along`."""


class FactorEffect(Claim):
    """Whether the mean differs among a factor's levels, and the gap between two of them that has the largest t."""

    count: int
    test: FStatistic
    clear: bool
    gap: tuple[Contrast, Interval] | None
    """With Tukey's interval, since the pair was chosen from all."""
    variation: Variation
    within: tuple[str, ...] = ()
    """The terms that account for some of its differences, as a factor that it is nested in does."""
    all_compared: bool = True


class Turns(Claim):
    """A curve that changes direction, where both the fit and the rows show each stretch."""

    rises_first: bool
    places: tuple[str, ...]
    limits: tuple[tuple[str, ...], ...]
    """For each place, its interval if that is bounded."""
    variation: Variation
    rough: bool
    others: int = 0
    """The further turns of the fitted curve, which the rows do not bear out."""


class Extremes(Claim):
    """Steps or waves: the test that the mean is flat, and its highest point against its lowest."""

    test: FStatistic
    gap: tuple[Contrast, Interval]
    variation: Variation
    cycle: str = ""
    """For waves that repeat, their period."""


class EventPath(Claim):
    """A treatment's effect along time, against a reference period."""

    of: Increment | Contrast | None
    """None where time is counted from each unit's own treatment."""
    reference: Case
    later: tuple[str, ...]
    """The periods after the reference that have an estimate."""
    average: Interval
    ends: tuple[tuple[Case, Interval], ...]
    """The first and the last of those."""
    earlier: FStatistic
    """The test that the periods before the reference are all like it."""


class CurveTerm(Claim):
    """A term whose coefficients only draw a curve together, and the test of them all."""

    count: int
    others: tuple[str, ...]
    """What the curve is crossed with."""
    test: FStatistic


class Coefficient(Claim):
    """One coefficient as a difference in each of several things in turn, under some conditions."""

    of: tuple[Increment | Contrast, ...]
    change: Interval
    conditions: Conditions = Conditions()
    judged: bool = False
    """Whether to say if it could be chance."""


class MeanAt(Claim):
    mean: Interval
    conditions: Conditions


class CurveCoefficient(Claim):
    """The slope of a polynomial where its `base` is 0 (order 1), or its second derivative there (order 2)."""

    base: str
    order: int
    derivative: Interval
    higher_powers: bool
    conditions: Conditions


class NoMeaning(Claim):
    """Why there is nothing to say, and the columns or terms that are the cause."""

    reason: Literal[
        "aliased",
        "reference",
        "tangled",
        "inseparable",
        "sparse",
        "constant",
        "never zero",
        "height",
        "moves with",
        "empty",
    ]
    others: tuple[str, ...] = ()
