"""The seasons that a calendar has, each with the term that would allow for it."""

from __future__ import annotations

from typing import NamedTuple

from betahat.arrays import Floats
from betahat.design.calendar import Clock

USUAL_PERIODS = (4, 7, 12, 24)
"""Those to try where steps are only counted."""
_MOST_LEVELS = 24


class Season(NamedTuple):
    period: int
    """In steps, to the nearest."""
    term: str

    def is_held_by(self, steps: float) -> bool:
        """Whether a series of so many steps goes through it three times."""
        return 2 <= self.period <= steps / 3


def date_seasons(clock: Clock, time: str) -> list[Season]:
    """The shortest first. `time` is the column of dates, as a formula spells it."""
    yearly = Season(round(clock.per_year), f'fourier({time}, "year", {3 if clock.per_year > 20 else 2})')
    if clock.unit == "month":
        term = f"quarter({time})" if clock.step == 3 else f"month({time})"
        return [Season(yearly.period, term)] if 12 % clock.step == 0 else []
    if clock.unit == "weekday":
        return [Season(clock.week.count("1"), f"weekday({time})"), yearly]
    if clock.step > 1.01:
        return [yearly]
    return [Season(round(1 / clock.step), f"hour({time})"), Season(round(7 / clock.step), f"weekday({time})"), yearly]


def counted_season(period: int, count: str) -> Season:
    """`count` is an expression that rises by 1 with each step."""
    return Season(period, f"C({count} %% {period})" if period <= _MOST_LEVELS else f"fourier({count}, {period}, 3)")


def are_years(times: Floats) -> bool:
    """Whether numbers in rising order look like years, perhaps with fractions."""
    return bool(times[0] > 1000 and times[-1] < 2200)
