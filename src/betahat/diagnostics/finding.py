"""What a check hands back, and the one rule that turns a p-value and a size into a verdict."""

from __future__ import annotations

import math
from dataclasses import dataclass
from typing import Literal, NamedTuple

from betahat.arrays import Floats
from betahat.diagnostics.notes import NotChecked, Obstacle, Strength
from betahat.diagnostics.remedy import Remedy
from betahat.note import Note

Verdict = Literal["problem", "doubtful", "suggestion", "side effect", "handled", "ok", "not checked"]

LEAST_SHARE = 0.01
"""A change to the model matters if it removes this share of the residual variance."""
DOUBT = 0.05
"""A p-value under this is never called "no sign"."""


class Statistic(NamedTuple):
    """A textbook statistic, with no allowance for the number of checks."""

    test: str
    statistic: float
    df: float = math.nan
    p_value: float = math.nan


@dataclass(frozen=True, eq=False)
class Finding:
    verdict: Verdict
    note: Note
    statistics: tuple[Statistic, ...] = ()
    remedy: Remedy | None = None
    subjects: tuple[str, ...] = ()
    """The terms or columns concerned."""
    rows: tuple[int, ...] = ()
    """The rows concerned, counted from 1 in the source."""
    check: str = ""
    cause: str = ""
    """The check whose remedy ends or weakens this alarm, or "others" if it takes several."""
    restated: bool = False
    """Whether this was found after the remedy of `cause`, which `remedy` then includes."""
    alternative: Remedy | None = None
    """Another cure, for the user to weigh against `remedy`."""
    further: Remedy | None = None
    """If it is `restated`, the rest of `remedy`."""
    stages: tuple[Remedy, Remedy] | None = None
    """If `remedy` had to be extended to end the alarm: its part for what was found, and the rest."""
    gain: float = 0.0
    """The fall in BIC that the remedy gives. It decides between rival explanations."""
    r_squared: tuple[float, float] | None = None
    """Before and after the remedy, where the two can be compared."""
    weights: Floats | None = None
    """Weights over `Evidence.rows` that would even out the variance, to try in place of the remedy."""
    advice: Note | None = None
    """In place of the remedy's steps, where those would not say enough."""


def not_checked(obstacle: Obstacle, name: str = "") -> Finding:
    return Finding("not checked", NotChecked(obstacle, name))


def strength(p_value: float, alpha: float, large: bool, tests: float = 1) -> Strength:
    """How far to believe the least p-value of so many tests, by Bonferroni's rule."""
    if not p_value < DOUBT:
        return "none"
    if p_value * tests > 3 * DOUBT:
        return "chance"
    if not large:
        return "small"
    return "clear" if p_value * tests < alpha else "doubtful"


def verdict_of(strength: Strength) -> Verdict:
    return "problem" if strength == "clear" else "doubtful" if strength == "doubtful" else "ok"


def bic_gain(n: int, share_left: float, parameters: float) -> float:
    """The fall in BIC when so many further parameters leave this share of SSE."""
    return -n * math.log(max(share_left, 1e-30)) - parameters * math.log(n)
