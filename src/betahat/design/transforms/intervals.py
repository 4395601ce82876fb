"""cut(): a number as a factor of intervals, with R's breaks."""

from __future__ import annotations

import math
from itertools import pairwise
from typing import Any, NamedTuple

import numpy as np

from betahat.design.transforms.base import Learnt, Quantiles, Test, Transform
from betahat.design.transforms.factors import spelt
from betahat.design.transforms.settings import label, numbers
from betahat.errors import ModelError
from betahat.formula.functions import Arguments
from betahat.formula.syntax import Call, Expression, Text, listed
from betahat.sources.base import Levels

MAX_INTERVALS = 1000


class CutSettings(NamedTuple):
    intervals: int
    breaks: tuple[float, ...]
    """Empty if they divide the range of the rows evenly."""
    right: bool
    closed: bool
    """Whether the outermost open end is closed too."""
    labels: tuple[str, ...]
    """Empty if they follow from learnt breaks."""


class Cut(Transform):
    name = "cut"
    aliases = ("pd.cut",)
    parameters = ("x", "breaks", "labels", "include.lowest", "right")
    synonyms = {"bins": "breaks", "include_lowest": "include.lowest"}  # noqa: RUF012
    gives_factor = stepwise = needs_column = True
    way_out = "Widen the breaks, to -Inf and Inf if need be. For a value on the outermost, add include.lowest=TRUE."

    def bind(self, arguments: Arguments) -> Expression:
        (stated,) = arguments.require("breaks", example="cut(x, 4) or cut(x, c(0, 18, 65, Inf))")
        breaks = numbers(arguments, "breaks") if len(listed(stated)) > 1 else ()
        intervals = len(breaks) - 1 if breaks else arguments.whole_number("breaks", 2, MAX_INTERVALS)
        if len(set(breaks)) < len(breaks) or intervals > MAX_INTERVALS:
            raise arguments.error(f"The breaks must all differ, and make at most {MAX_INTERVALS:,} intervals.")
        given = listed(arguments["labels"]) if "labels" in arguments else ()
        labels = tuple(spelt(label(arguments, one)) for one in given)
        if labels and (len(labels) != intervals or len(set(labels) - {""}) != intervals):
            raise arguments.error(f"These {intervals} intervals need as many different labels, or none.")
        settings = CutSettings(
            intervals, breaks, arguments.flag("right", True), arguments.flag("include.lowest"), labels
        )
        if breaks and not labels:  # in full, where R would print 1995 as 2e+03
            dates = {one.days: one.value for one in listed(stated) if isinstance(one, Text)}
            settings = settings._replace(labels=_labels(settings, [dates.get(end, _short(end, 15)) for end in breaks]))
        return arguments.call(self.name, arguments["x"], settings=settings)

    def misuse(self, call: Call, as_number: bool, is_factor: Test, is_date: Test) -> str | None:
        wrong = as_number or is_factor(call.arguments[0])
        return "cut() takes numbers, and gives a factor." if wrong else None

    def _breaks(self, call: Call, learnt: Learnt) -> tuple[float, ...]:
        """Learnt breaks reach a thousandth of the range past its ends."""
        settings: CutSettings = call.settings
        if settings.breaks:
            return settings.breaks
        low, high = learnt
        margin, width = (high - low) / 1000, (high - low) / settings.intervals
        return low - margin, *(low + place * width for place in range(1, settings.intervals)), high + margin

    def knots(self, call: Call, learnt: Learnt) -> Learnt:
        return self._breaks(call, learnt)[1:-1]

    def levels(self, call: Call, argument: Any, learnt: Learnt) -> Levels:
        """A value past learnt breaks is in the nearest interval, but one past stated breaks is in none."""
        settings: CutSettings = call.settings
        breaks = self._breaks(call, learnt)
        codes = np.searchsorted(breaks[1:-1], argument, "left" if settings.right else "right")
        inside = ~np.isnan(argument)
        if settings.breaks:
            open_end = math.nan if settings.closed else breaks[0 if settings.right else -1]
            inside = (argument >= breaks[0]) & (argument <= breaks[-1]) & (argument != open_end)
        for digits in range(3, 18):  # the fewest that tell the breaks apart
            if len(set(ends := [_short(end, digits) for end in breaks])) == len(breaks):
                break
        return Levels(np.where(inside, codes, -1), settings.labels or _labels(settings, ends), True)

    def quantiles(self, call: Call) -> Quantiles | None:
        return None if call.settings.breaks else Quantiles((0.0, 1.0))

    def conclude(self, call: Call, total: Learnt, learnt: Learnt, written: str) -> Learnt:
        if not all(-math.inf < low < high < math.inf for low, high in pairwise(self._breaks(call, total))):
            raise ModelError(f"{written} has no range to divide: its values run from {total[0]:g} to {total[1]:g}.")
        return total


def _short(end: float, digits: int) -> str:
    return f"{end + 0.0:.{digits}g}".replace("inf", "Inf")


def _labels(settings: CutSettings, ends: list[str]) -> tuple[str, ...]:
    labels = [f"({low},{high}]" if settings.right else f"[{low},{high})" for low, high in pairwise(ends)]
    if settings.closed:
        outermost = 0 if settings.right else -1
        labels[outermost] = f"[{labels[outermost][1:-1]}]"
    return tuple(labels)


FUNCTIONS = (Cut(),)
