"""Seasons: the parts of a date, and Fourier's waves. A date is a number of days since 1970-01-01."""

from __future__ import annotations

import math
import re
from collections.abc import Callable, Sequence
from typing import Any

import numpy as np

from betahat.arrays import Floats
from betahat.design.transforms.base import Learnt, Test, Transform
from betahat.design.transforms.settings import number
from betahat.errors import ModelError
from betahat.formula.functions import Arguments
from betahat.formula.syntax import Call, Expression, Text
from betahat.linalg.doubled import rounded
from betahat.sources.base import Levels

MAX_WAVES = 200

_HOUR, _DAY = 3_600_000, 86_400_000
_DAYS_IN = {"year": 365.2425, "quarter": 365.2425 / 4, "month": 365.2425 / 12, "week": 7, "day": 1, "hour": 1 / 24}
_PERIOD = re.compile(rf"(\d+\.?\d* *)?({'|'.join(_DAYS_IN)})s?")
_COUNTS_OF_ROWS = (4, 5, 12, 24, 48, 52, 96, 168, 252, 260, 336)
"""The usual numbers of quarters, working days, months, hours or weeks in a cycle, which nobody means as days."""


def _milliseconds(days: Any) -> Any:
    """Rounded, since a float64 of days may fall just short of the hour that it stands for."""
    return np.rint(days * _DAY)


def _months(milliseconds: Any) -> Any:
    """Since January 1970."""
    return milliseconds.astype("M8[ms]").astype("M8[M]").astype(np.int64)


class DatePart(Transform):
    """`part` counts from 0. With `labels` it is a factor; in arithmetic it is a number that starts at `first`."""

    calendar = stepwise = needs_column = True
    way_out = "That is too far off to be a date."

    def __init__(self, name: str, part: Callable[[Any], Any], first: int | None, labels: Sequence[str] = ()) -> None:
        self.name, self._part, self._first, self._labels = name, part, first, tuple(labels)
        self.gives_factor = bool(labels)

    def misuse(self, call: Call, as_number: bool, is_factor: Test, is_date: Test) -> str | None:
        if not is_date(call.arguments[0]):
            return f"{self.name}() needs a column of dates. If this one already holds the {self.name}, use it in C()."
        if as_number and self._first is None:
            return f'Days are numbered in several ways, so compare with their names: I({self.name}(date) == "Mon").'
        return None

    def _counted(self, days: Any) -> Any:
        known = np.abs(days) < 1e10
        return np.where(known, self._part(_milliseconds(np.where(known, days, 0)).astype(np.int64)), np.nan)

    def values(self, call: Call, arguments: Sequence[Any], learnt: Learnt) -> list[Any]:
        return [self._counted(rounded(arguments[0])) + (self._first or 0)]

    def levels(self, call: Call, argument: Any, learnt: Learnt) -> Levels:
        return Levels(np.nan_to_num(self._counted(argument), nan=-1).astype(np.intp), self._labels, True)


class Fourier(Transform):
    """sin(2 pi j t/period) and cos(2 pi j t/period), for j = 1, ..., k.

    Its settings are the period, k, and whether the period was given in words, and so is in milliseconds.
    """

    name = "fourier"
    parameters = ("x", "period", "k")
    synonyms = {"t": "x", "K": "k"}  # noqa: RUF012
    calendar = curve = several = whole_term = needs_column = True

    def bind(self, arguments: Arguments) -> Expression:
        (stated,) = arguments.require("period", example='fourier(t, 12, 2) or fourier(date, "year", 2)')
        k = arguments.whole_number("k", 1, MAX_WAVES)
        if not isinstance(stated, Text):
            period = number(arguments, "period")
        elif found := _PERIOD.fullmatch(stated.value.strip().lower()):
            period = float(_milliseconds(float(found[1] or 1) * _DAYS_IN[found[2]]))
        else:
            period = 0.0
        if not 1e-100 < period < 1e100:
            raise arguments.error('The period is a number above 0, or for dates "year", "week", "day" or "12 hours".')
        name = FourierLessSine.name if 2 * k == period else Fourier.name
        return arguments.call(name, arguments["x"], settings=(period, k, isinstance(stated, Text)))

    def misuse(self, call: Call, as_number: bool, is_factor: Test, is_date: Test) -> str | None:
        period, _, in_words = call.settings
        dates = is_date(call.arguments[0])
        if in_words and not dates:
            return "A period in words needs a column of dates. For numbers, give it in their unit: fourier(t, 12, 2)."
        if dates and not in_words and round(period) in _COUNTS_OF_ROWS:
            return (
                f'With dates the period is in days, not rows. Name it, as "year", "week" or "day", or write '
                f'"{period:g} days" if you mean that.'
            )
        return None

    def width(self, call: Call) -> int:
        return int(2 * call.settings[1])

    def period(self, call: Call) -> float:
        period, _, in_words = call.settings
        return float(period / _DAY if in_words else period)

    def _waves(self, call: Call, t: Any) -> list[Any]:
        """Remainders are exact, so no digit is lost far from the origin, and a wave is exactly 0 where it should be."""
        period, k, in_words = call.settings
        phase = np.mod(_milliseconds(t) if in_words else t, period)
        waves = []
        for j in range(1, k + 1):
            half_turns = 2 * np.mod(j * phase, period) / period
            waves += [_sin_pi(half_turns), _sin_pi(half_turns + 0.5)]
        return waves

    def _kept(self, waves: list[Any]) -> list[Any]:
        return waves

    def values(self, call: Call, arguments: Sequence[Any], learnt: Learnt) -> list[Any]:
        return self._kept(self._waves(call, rounded(arguments[0])))

    def derivatives(self, call: Call, arguments: Sequence[Any], place: int, learnt: Learnt) -> list[Any]:
        rate, waves = 2 * math.pi / self.period(call), self._waves(call, arguments[0])
        pairs = enumerate(zip(waves[::2], waves[1::2], strict=True), 1)
        return self._kept([slope for j, (sine, cosine) in pairs for slope in (j * rate * cosine, -j * rate * sine)])


class FourierLessSine(Fourier):
    """With k half the period, the last sine is 0 at every whole t, and has no column. A pass makes sure of that."""

    name = "fourier less a sine"
    stages = 1

    def width(self, call: Call) -> int:
        return super().width(call) - 1

    def _kept(self, waves: list[Any]) -> list[Any]:
        return [*waves[:-2], waves[-1]]

    def measure(self, call: Call, x: Floats, learnt: Learnt) -> int:
        return int(np.count_nonzero(x % 1))

    def conclude(self, call: Call, total: int, learnt: Learnt, written: str) -> Learnt:
        if total:
            raise ModelError(
                f"{written} has no last sine, which is 0 at whole times, but {total:,} of the times are not whole. "
                'Take another k, or measure the time in a smaller unit; for dates, write the period as "2 days".'
            )
        return ()


def _sin_pi(x: Any) -> Any:
    """sin(pi x)."""
    nearest = np.rint(x)
    return np.sin(np.pi * (x - nearest)) * (1 - 2 * (nearest % 2))


FUNCTIONS = (
    DatePart("year", lambda t: _months(t) // 12, 1970),
    DatePart("quarter", lambda t: _months(t) % 12 // 3, 1, ("Q1", "Q2", "Q3", "Q4")),
    DatePart("month", lambda t: _months(t) % 12, 1, "Jan Feb Mar Apr May Jun Jul Aug Sep Oct Nov Dec".split()),  # noqa: SIM905
    DatePart("weekday", lambda t: (t // _DAY + 3) % 7, None, ("Mon", "Tue", "Wed", "Thu", "Fri", "Sat", "Sun")),
    DatePart("hour", lambda t: t // _HOUR % 24, 0, [str(hour) for hour in range(24)]),
    Fourier(),
)
INNER = (FourierLessSine(),)
