"""What a reader must know to take a fit, a test or a prediction rightly. The sentences are in render/words/."""

from __future__ import annotations

from typing import Literal

from betahat.note import Note


class Aliased(Note):
    name: str
    cause: Literal["constant", "absorbed", "combination", "empty cell", "zero"]
    others: tuple[str, ...] = ()
    """The columns that it is a combination of."""


class AlsoAliased(Note):
    names: tuple[str, ...]


class ExactFit(Note):
    cause: Literal["constant response", "saturated", "no residuals"]


class Uncentred(Note):
    what: Literal["fit", "total", "shares", "shares and means"]


class Singletons(Note):
    levels: tuple[tuple[str, int], ...]
    """Each absorbed factor that has levels with a single row, and how many."""


class Disconnected(Note):
    factors: tuple[str, str]
    pieces: int


class ConservativeDf(Note):
    """The absorbed levels may take fewer degrees of freedom than were counted."""


class LevelsNormalised(Note):
    factors: tuple[str, ...]
    which: int
    first_level: str
    pieces: int
    identified: bool
    aliased: bool


class LevelsInPrediction(Note):
    cause: Literal["robust", "too many levels"]


class LagOrder(Note):
    time: str | None
    step: str
    unit: str | None = None


class RobustErrors(Note):
    name: str


class LeverageOne(Note):
    covariance: str
    rows: int


class UndefinedErrors(Note):
    covariance: str
    coefficients: int


class ExactF(Note):
    saturated: bool


class WaldF(Note):
    covariance: str
    df: int | None
    """None if each test has its own."""


class SingularCovariance(Note):
    """A robust covariance has too low a rank for the hypothesis."""


class LargerModelsCovariance(Note):
    """The smaller model is robust, but the test uses the larger's classical errors."""


class RedundantEquations(Note):
    """Some equations follow from the others."""


class AliasedInTest(Note):
    terms: tuple[str, ...]
    df: int
    columns: int


class InteractionsKept(Note):
    terms: tuple[str, ...]


class LessOffsets(Note):
    offsets: tuple[str, ...]


class FilteredRows(Note):
    """Sums of squares are of the rows filtered for their autoregressive errors."""


class Untested(Note):
    terms: tuple[str, ...]
    anova_type: int
    main_effect: bool
    absorbed: bool


class AbsorbedRow(Note):
    name: str
    how: Literal["in regression", "tested", "first"]
    robust: bool


class PartlyTested(Note):
    terms: tuple[tuple[str, int, int], ...]
    """Each name, with its degrees of freedom as tested and with nothing aliased."""
    anova_type: int


class TestedAtZero(Note):
    variables: tuple[str, ...]


class SharesOverlap(Note):
    """The terms' shares do not add up to 1."""


class StepsTested(Note):
    robust: bool


class PureError(Note):
    settings: int


class DeltaMethod(Note):
    covariance: str | None


class UncertainDivisor(Note):
    divisor: str


class MatrixOfFit(Note):
    cause: str
    of_rows: bool
    """Whether the matrix is X itself."""


class PredictionIntervals(Note):
    covariance: str | None
    """The name of a robust one."""
    for_a_case: bool = False
    """Whether a single case has its interval although the covariance is robust."""


class ScaleUndone(Note):
    name: str
    mean: Literal["median", "lognormal", "normal", "smearing", "none"]


class CarriedForward(Note):
    """Which cases have what is left of the last residuals of autoregressive errors."""

    time: str | None
    unit: str | None
    later: int
    others: int


class PastEndOfScale(Note):
    name: str
    rows: int


class CaseWeights(Note):
    weights: str
    given: bool
    weighting: str = "precision"


class Unanswered(Note):
    answer: Literal["prediction", "probability", "draws", "answer"]
    rows: int
    cause: Literal["missing", "refused", "not estimable", "either"]


class ExtrapolatedRows(Note):
    rows: int
    cause: Literal["range", "knots", "combination", "either"]


class OnlyRangesChecked(Note):
    """Without the fitted rows, an unusual combination of values goes unmarked."""


class Incomparable(Note):
    """Two fits differ in their response, weights or rows."""

    what: Literal["responses", "weights", "rows", "values"]
    names: tuple[str | None, ...]
    """The two responses or weights, the causes of dropped rows, or the columns that differ."""
    rows: tuple[int, int]
