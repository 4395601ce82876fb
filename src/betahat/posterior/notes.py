"""What a reader must know of a posterior, a probability or a stated model. The sentences are in render/words/."""

from __future__ import annotations

from betahat.note import Note


class ReferencePrior(Note):
    df: int


class NormalPriors(Note):
    names: tuple[str, ...]


class PriorsAgree(Note):
    count: int
    p_value: float


class PriorConflict(Note):
    """The coefficient whose estimate is least likely under its prior, and the `others` that conflict too."""

    name: str
    estimate: float
    std_error: float
    mean: float
    sd: float
    p_value: float
    others: tuple[str, ...]


class JointConflict(Note):
    """No one prior conflicts with the data, but together they do."""

    names: tuple[str, ...]
    p_value: float


class SeveralPeaks(Note):
    names: tuple[str, ...]


class WithoutAliased(Note):
    names: tuple[str, ...]


class NoMean(Note):
    """A quantity that is not linear in the coefficients may have no posterior mean."""

    informed: bool = False


class PredictiveT(Note):
    df: int


class AssumedBaseline(Note):
    factor: str
    level: str
