"""What a reader must be told of a series or an autoregression."""

from __future__ import annotations

import math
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
        "spectrum", "highest order", "holidays", "added up", "no base", "long run", "long run in doubt",
        "cycle probability", "no cycle", "roots", "peaks", "flat spectrum", "no mean",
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
    """A root on the unit circle (modulus 1) or outside it."""

    modulus: float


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
    drops_order: bool = False
    """Whether the user gave an order, which must now be left out."""


class Lacking(Note):
    """What the series has and the model lacks."""

    root: str
    """Empty, or "explosive" or "unit root"."""
    trend: bool
    seasons: tuple[int, ...]
    """Their periods."""

    @property
    def check(self) -> str:
        return " and ".join(["trend"] * self.trend + ["season"] * bool(self.seasons))


class Contest(Note):
    """The model against a simple forecast, in a backtest."""

    rival: str
    ratio: float
    """Of their root mean squared errors, over all steps."""
    p_value: float
    lost: tuple[int, ...]
    """The steps at which the model is no better."""

    @property
    def outcome(self) -> Literal["won", "unclear", "lost"]:
        return "lost" if not self.ratio < 1 else "won" if self.p_value < 0.05 else "unclear"


class Coverage(Note):
    level: float
    held: float
    cases: float
    """About how many independent ones: forecasts from near origins miss together."""

    @property
    def narrow(self) -> bool:
        """By two standard errors, and with half as many misses again as promised."""
        missed, promised = 1 - self.held, 1 - self.level
        return missed > promised + max(promised / 2, 2 * math.sqrt(self.level * promised / self.cases))


class BacktestDesign(Note):
    origins: int
    orders: tuple[int, int] | None
    """The least and the greatest that were chosen; None if the order was given."""
    season: int
    has_mean: bool
    has_predictors: bool


class NoRemedy(Note):
    fault: Literal["lacking", "autocorrelation", "scale"]
    better_order: int | None = None


class Advised(Note):
    fault: Lacking
    advice: Refit | NoRemedy


class Drifting(Note):
    """The errors of a regression can hardly be told from a random walk."""

    total: float
    rows: int


class LastingErrors(Note):
    """In a panel, an error keeps half of its size through all the rows of its unit."""

    unit: str
    total: float
    rows: float


class Undamped(Note):
    """A large cycle keeps nine tenths of its size over a turn."""

    period: float


class ShortUnits(Note):
    unit: str
    rows: float


class FlatLikelihood(Note):
    pass


class ErrorCycles(Note):
    step: str
    with_intervals: bool
