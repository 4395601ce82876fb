"""Why a fit among many is missing or differs from the others, and what to know of them all."""

from __future__ import annotations

from typing import Literal

from betahat.note import Note


class TooFewRows(Note):
    rows: int
    coefficients: int


class OneLevel(Note):
    factor: str
    level: str


class NoBaseline(Note):
    factor: str
    level: str


class Refused(Note):
    """The error that a single fit on these rows raises."""

    message: str


class Caveats(Note):
    """What sets one fit apart."""

    baselines: tuple[tuple[str, str], ...]
    """Each factor whose baseline is not the usual one, with this fit's."""
    lacking: tuple[str, ...]
    aliased: tuple[str, ...]
    exact: bool


class Some(Note):
    """So many of the fits have this trait, and the first few have these keys."""

    trait: Literal["missing", "baseline", "lacking", "aliased", "exact"]
    count: int
    keys: tuple[str, ...]
    reason: Note | str | None = None


class RowsWithoutKey(Note):
    rows: int
    columns: tuple[str, ...]


class OwnConstants(Note):
    calls: tuple[str, ...]


class LagsWithin(Note):
    by: tuple[str, ...]
    time: str | None
    windows: bool


class OwnErrors(Note):
    covariance: str


class Overlapping(Note):
    """Windows share rows."""


class AdjustedAcrossFits(Note):
    method: str


class Unrouted(Note):
    rows: int
    by: tuple[str, ...]
    windows: bool


class OutsideOwnRange(Note):
    rows: int


class LatestWindow(Note):
    time: str | None


class UnequalSigmas(Note):
    low: float
    high: float
    p_value: float


class Compared(Note):
    """How a coefficient is compared across the groups."""

    left_out: int
    """The fits that are left out of some rows, for another baseline or an aliased column."""


class LeftOutOfTest(Note):
    groups: int
