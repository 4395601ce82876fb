"""What a reader must be told of a series or an autoregression."""

from __future__ import annotations

from typing import Literal

from betahat.note import Note


class TimeSpan(Note):
    """What stands for time, and what is missing from it. `column` is None for the order of the rows."""

    column: str | None
    first: str
    last: str
    step: str
    absent: int
    missing: int
    untimed: int


class Legend(Note):
    """How to read a table or a forecast. `detail` is the name, unit, count or level that the topic speaks of."""

    topic: Literal[
        "time", "bands", "ljung-box", "pairs", "pacf limit", "pacf undefined", "paths", "median", "overflow",
        "trailing rows", "bridged", "future certain", "future unused", "turning point", "turning shares", "cycles",
        "spectrum", "highest order",
    ]  # fmt: skip
    detail: object = None


class OrderChosen(Note):
    criterion: str


class OtherOrder(Note):
    criterion: str
    order: int


class StationaryDraws(Note):
    kept: int
    drawn: int
    has_predictors: bool


class Instability(Note):
    """A root on the unit circle (modulus 1) or outside it, and other series to fit instead, by what each allows for."""

    modulus: float
    alternatives: tuple[tuple[str, str], ...]


class Stationarity(Note):
    verdict: Literal["yes", "in doubt", "no"]
    modulus: float
    probability: float
    unit_root_t: float | None
    """Dickey and Fuller's t, if it fails to reject a unit root."""


class LjungBox(Note):
    lags: int
    p_value: float

    @property
    def left(self) -> bool:
        return self.p_value < 0.05


class Refit(Note):
    """An autoregression that was tried, and is free of the fault. With no order, that is chosen again."""

    series: str
    order: int | None


class NoRemedy(Note):
    fault: Literal["instability", "autocorrelation", "scale"]
    better_order: int | None = None
