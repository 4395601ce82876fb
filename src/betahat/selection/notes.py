"""What a reader must be told of a search, of the terms that could be added, and of the terms' importance."""

from __future__ import annotations

from collections.abc import Iterable
from typing import Literal

from betahat.note import Note

Stop = Literal["", "time limit", "interrupted"]


class Headline(Note):
    method: str
    criterion: str
    stopped: Stop
    chosen: int
    candidates: int


class Selected(Note):
    """For the chosen model's own printout."""

    search: Headline


def is_selected(remarks: Iterable[Note | str]) -> bool:
    return any(isinstance(remark, Selected) for remark in remarks)


class Extent(Note):
    """How far a search went. `can_be_exact` says that the exact search would take these candidates on."""

    method: str
    stopped: Stop
    examined: int
    can_be_exact: bool


class Caution(Note):
    """`details` are the names and numbers that the topic speaks of."""

    topic: Literal[
        "slowed by aliasing", "kept", "max size", "saturated", "few rows", "exact", "flattered", "same rows", "aliased",
        "uncentred", "rough", "gain", "cut short", "padding", "as it stands", "no offers", "fewer rows", "robust",
        "many tests", "importance", "precedence", "sampled",
    ]  # fmt: skip
    details: tuple[object, ...] = ()


class NoiseVerdict(Note):
    """The shares of the runs in noise that selected something, and in which the F test called that significant."""

    fooled: float
    significant: float
    runs: int
    as_good: int
    p_value: float
    chose_any: bool


class Unscorable(Note):
    """Why a candidate has no score. The detail is the limit on its width, or what the column is."""

    cause: Literal["exact", "few rows", "identifier", "duplicate", "wide", "missing", "unusable", "error"]
    detail: object = None


class NotScored(Note):
    terms: tuple[str, ...]
    reason: Unscorable
