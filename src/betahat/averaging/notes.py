"""What a reader must be told of an average over models."""

from __future__ import annotations

from typing import Literal

from betahat.note import Note


class AverageHeadline(Note):
    """`log_count` is that of the allowed models, and `draws` is 0 for the exact average."""

    log_count: float
    terms: int
    draws: int


class Priors(Note):
    """`counted` says that a hierarchy makes some terms less likely than others."""

    g: float
    unit_information: bool
    sizes: tuple[int, int]
    counted: bool


class SimulationError(Note):
    """The largest standard error of a probability of inclusion, and the terms for which it is too large."""

    chains: int
    draws: int
    largest: float
    unmixed: tuple[str, ...]


class TightPrior(Note):
    """The prior widens the leading model's intervals by `factor`; `g` is what the data would choose."""

    factor: float
    g: float


class Undetermined(Note):
    coefficients: tuple[str, ...]


class Remark(Note):
    topic: Literal["intervals", "predictions", "saturated", "absorbed", "constant"]
    details: tuple[object, ...] = ()
