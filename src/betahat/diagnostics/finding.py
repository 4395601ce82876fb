"""What a check hands back."""

from __future__ import annotations

import math
from dataclasses import dataclass
from typing import Literal, NamedTuple

from betahat.arrays import Floats, Indices
from betahat.errors import listing

Verdict = Literal["problem", "side effect", "handled", "ok", "not checked"]

LEAST_SHARE = 0.01
"""A change to the model matters if it removes this share of the residual variance."""
SHAPE = ("curvature", "interactions")
"""The checks on how the predictors that the model has should enter it."""
FORM = (*SHAPE, "left-out columns")
"""The checks that advise a further term."""


class Statistic(NamedTuple):
    """A textbook statistic, with no allowance for the number of checks."""

    test: str
    statistic: float
    df: float = math.nan
    p_value: float = math.nan


@dataclass(frozen=True, eq=False)
class Remedy:
    """A change that mends a fault, tried out to see which other alarms it ends. Arrays follow `Evidence.rows`."""

    gain: float
    """The fall in BIC. Remedies are tried in this order."""
    term: str | None = None
    response: str | None = None
    """Formula text, to add or to put on the left."""
    weights: Floats | None = None
    """To multiply the weights by; 0 leaves a row out."""
    predictor: Floats | None = None
    values: Floats | None = None
    """Values for a further predictor, or for the response."""
    spares: tuple[str, ...] = ()
    """Checks whose alarm stands even if this remedy ends it."""


@dataclass(frozen=True, eq=False)
class Finding:
    verdict: Verdict
    text: str
    advice: str = ""
    statistics: tuple[Statistic, ...] = ()
    subject: str = ""
    """The term or column concerned. Where a check has several findings, each one's text ends in its subject."""
    remedy: Remedy | None = None
    later: bool = False
    """Whether it comes after the other problems, since it rests on a guess or has no remedy."""


def not_checked(reason: str) -> list[Finding]:
    return [Finding("not checked", reason)]


def bic_gain(n: int, share_left: float, parameters: float) -> float:
    """The fall in BIC when so many further parameters leave this share of SSE."""
    return -n * math.log(max(share_left, 1e-30)) - parameters * math.log(n)


def named_rows(rows: Indices) -> str:
    return f"row{'s' * (len(rows) > 1)} {listing(rows.tolist(), 6)}"
