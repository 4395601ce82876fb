"""What enumeration and sampling both give: the terms' probabilities, and a few models that stand for all."""

from __future__ import annotations

from dataclasses import dataclass
from typing import Any

import numpy as np
from numpy.typing import NDArray

from betahat.arrays import Floats, Indices

_LEAST_SHARE = 1e-7


@dataclass(frozen=True, eq=False)
class Weighing:
    inclusion: Floats
    leading: dict[int, float]
    """The most probable models, in order, with their probabilities."""
    models: NDArray[Any]
    weights: Floats
    """With these, the `models` have the posterior's distribution."""
    moments: tuple[Floats, Floats, float] | None = None
    """From enumeration: the mean and the covariance of the coefficients, and the mean of sigma²."""
    draws: int = 0
    chains: Indices | None = None
    """From sampling: the chain that gave each of the `models`."""
    errors: Floats | None = None
    """From sampling: the standard errors of `inclusion`."""


def thinned(weights: Floats, most: int) -> tuple[Indices, Floats]:
    """The places of at most `most` items, and new weights with which they stand for all (Fearnhead and Clifford).

    Heavy items keep their weights. Those under a threshold are sampled systematically, and each then weighs that much.
    """
    threshold = weights.sum() * _LEAST_SHARE
    if len(weights) > most:
        ascending = np.sort(weights)
        thresholds = ascending.cumsum()[-most:] / np.arange(1, most + 1)  # if this item is the heaviest to be sampled
        threshold = max(threshold, thresholds[np.flatnonzero(thresholds >= ascending[-most:])[-1]])
    return sampled_under(weights, threshold)


def sampled_under(weights: Floats, threshold: float) -> tuple[Indices, Floats]:
    light = weights < threshold
    marks = np.floor(np.cumsum(weights * light) / threshold + 0.5)
    places = np.flatnonzero(~light | (np.diff(marks, prepend=0) > 0))
    return places, np.maximum(weights[places], threshold)
