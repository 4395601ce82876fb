"""A predictor's average effect, and the evidence on whether it varies with the others."""

from __future__ import annotations

import copy
import math
from typing import Any

import numpy as np

from betahat.arrays import Floats
from betahat.effects.averaging import grid_rows
from betahat.effects.claims import Case, Claim, ClaimContext, Interval, Variation
from betahat.effects.coefficients import CoefficientReader
from betahat.effects.dependence import dependence, f_statistic
from betahat.effects.grid import Points, picked, point_count
from betahat.effects.nesting import estimable_rows
from betahat.effects.own_unit import median_contrasts
from betahat.effects.quantities import Quantities
from betahat.effects.slopes import SlopeScale, scales
from betahat.inference.distributions import ratio
from betahat.table import Table

MOST_GROUPS = 8
"""Among more groups than this, the extreme effects are mostly noise."""
MOST_TABULATED = 30

Told = tuple[Claim, Table | None]
"""A claim, and the table behind it if it needs one."""


class MarginalEffects:
    """What the claims about one fit share: its grid, and the pairs of predictors whose interaction has been told."""

    def __init__(self, reader: CoefficientReader) -> None:
        self.reader, self.grid, self.estimate = reader, reader.grid, reader.estimate
        self.outcome, self.level = reader.outcome, reader.outcome.level
        self._tested: set[frozenset[str]] = set()

    def narrowed(self, key: str, places: list[int]) -> MarginalEffects:
        """With an input acting through only some of its terms."""
        effects = copy.copy(self)
        effects.grid = self.grid.narrowed(key, places)
        return effects

    def starting_at(self, point: Points) -> ClaimContext:
        """The outcome for a change from the mean at one point."""
        if not self.outcome.needs_start:
            return self.outcome
        return self.outcome._replace(start=float(self.estimate.values(grid_rows(self.reader.grid, point))[0]))

    def between(self, pair: Points, gap: Interval) -> ClaimContext:
        """The outcome for a gap from the first of two points to the second, whose interval may allow for a search."""
        if not self.outcome.scale or not self.outcome.needs_start:
            return self.outcome
        rows, signs = grid_rows(self.reader.grid, pair), np.array([[-1.0, 1.0]])
        multiple = ratio(gap.upper - gap.value, Quantities.of(self.estimate, signs @ rows).errors)
        found = median_contrasts(self.estimate, self.outcome.scale, rows, signs, multiple, "gap")
        medians = Interval(*(float(column[0]) for column in found.values()))
        return self.outcome if math.isnan(medians.lower) else self.outcome._replace(gap=medians)

    def intervals(self, rows: Floats) -> list[Interval]:
        found = Quantities.of(self.estimate, rows).columns("value", self.level)
        return [Interval(*map(float, row)) for row in zip(found["value"], found["lower"], found["upper"], strict=True)]

    def duplicates(self, key: str, besides: tuple[str, ...] = ()) -> tuple[str, ...]:
        """The other terms in the exact dependences that this input takes part in, but for terms of only `besides`."""
        design, null = self.estimate.design, self.estimate.null_space != 0
        involved = np.array([null[columns].any(axis=0) for columns in design.layout.slices])
        places = [place for place in self.grid.terms_with[key] if place < len(involved)]
        shared = involved @ involved[places].any(axis=0)
        others = (term for i, term in enumerate(design.formula.terms) if shared[i] and i not in places)
        names = [term.name for term in others if not set(self.grid.keys_of(term.variables)) <= set(besides)]
        return (*names, *self.outcome.within * bool(involved[places].any()))

    def values(self, key: str) -> tuple[dict[str, list[Any]], list[Case]]:
        """Points that stand for an input, and their names. A dummy's are its own group and the group without one."""
        known, (dummies, exhaustive) = self.grid.inputs[key], self.reader.hand_made.dummies.get(key, ((), False))
        if dummies and not exhaustive:
            points = {other: [0.0, float(other == key)] for other in dummies}
            return points, list(self.reader.contrast(key))[::-1]
        if dummies:
            ones = np.eye(len(dummies)).tolist()
            return dict(zip(dummies, ones, strict=True)), [Case((other,), "1") for other in dummies]
        values = list(known.values)
        if not known.discrete:
            values = _low_and_high(*self.estimate.spreads[key])
        return {key: values}, [Case((key,), known.text(value)) for value in values]

    def effect_rows(self, key: str, scale: SlopeScale | None, points: Points) -> Floats:
        """At each point, the slope on a scale; or without one, the second of an input's two values less the first."""
        if scale:
            return estimable_rows(self.grid, points, scale.node)[0]
        size, sides = point_count(points), self.values(key)[0]
        both = {other: [*values, *values] for other, values in points.items()}
        both |= {other: [low] * size + [high] * size for other, (low, high) in sides.items()}
        rows = grid_rows(self.grid, both, changing=list(sides))
        return rows[size:] - rows[:size]

    def variation(self, key: str, scale: SlopeScale | None = None, ends: bool = False) -> Variation:
        """Each partner is tested at Bonferroni's share of the level, so that one of many is not picked by chance."""
        tests = [
            (other, f_statistic(self.estimate, dependence(self.grid, [key, other])).p)
            for other in self.grid.partners(key)
        ]
        tested = sorted((test for test in tests if not math.isnan(test[1])), key=lambda test: test[1])
        clear = tuple(test for test in tested if test[1] * len(tested) < 1 - self.level)
        pairs = {frozenset((key, other)) for other, _ in tested}
        variation = Variation(clear, tuple(tested[len(clear) :]), repeated=pairs <= self._tested)
        self._tested |= pairs
        if not clear or not ends or len(self.grid.inputs[clear[0][0]].values) > MOST_GROUPS:
            return variation
        points, cases = self.values(clear[0][0])
        if key in points:
            return variation
        found = self.intervals(self.effect_rows(key, scale, points))
        known = [i for i, one in enumerate(found) if not math.isnan(one.value)]
        if len(known) < 2:
            return variation
        # The most surely low and the most surely high, which a small group's wild estimate is not.
        low = min(known, key=lambda i: found[i].upper)
        high = max((i for i in known if i != low), key=lambda i: found[i].lower)
        outcomes = []
        for i in (chosen := sorted((low, high))):
            pair = picked(points, [i, i]) | self.values(key)[0]
            outcomes.append(self.starting_at(picked(points, [i])) if scale else self.between(pair, found[i]))
        return variation._replace(ends=tuple((cases[i], found[i]) for i in chosen), outcomes=tuple(outcomes))

    def straight(self, key: str) -> SlopeScale | None:
        """The scale on which the mean is a straight line, if there is one."""
        return next((scale for scale in scales(self.grid, key) if scale.smooth and scale.degree == 1), None)


def _low_and_high(low: float, high: float, mean: float, sd: float) -> list[float]:
    """Two round values of a number: one standard deviation to each side of its mean, within its range."""
    pair, steps = [mean - sd, mean + sd], [sd / 2] * 2
    if mean - sd < low and 0 < 10 * low < high:  # skewed, so the same is done for a lognormal of that mean and sd
        variance = math.log1p((sd / mean) ** 2)
        pair = [mean * math.exp(side * math.sqrt(variance) - variance / 2) for side in (-1, 1)]
        steps = [value / 4 for value in pair]
    whole = not (low % 1 or high % 1) and sd >= 0.55
    digits = [-math.floor(math.log10(max(step, whole) or 1)) for step in steps]
    return [min(max(round(value, places), low), high) for value, places in zip(pair, digits, strict=True)]
