"""What a reader must know of a posterior, a probability or a stated model. The sentences are in render/words/."""

from __future__ import annotations

from betahat.note import Note


class ReferencePrior(Note):
    df: int


class WithoutAliased(Note):
    names: tuple[str, ...]


class NoMean(Note):
    """A quantity that is not linear in the coefficients may have no posterior mean."""


class PredictiveT(Note):
    df: int


class AssumedBaseline(Note):
    factor: str
    level: str
