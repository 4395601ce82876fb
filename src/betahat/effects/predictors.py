"""The claim that suits one predictor, given how it enters the model and what the evidence supports."""

from __future__ import annotations

import math
from contextlib import suppress
from typing import Any

import numpy as np

from betahat.arrays import Floats
from betahat.effects.averaging import grid_rows
from betahat.effects.claims import (
    AverageEffect,
    Case,
    Claim,
    Coefficient,
    Contrast,
    Extremes,
    FactorEffect,
    Increment,
    Interval,
    NoMeaning,
    Turns,
    Variation,
)
from betahat.effects.coefficients import CoefficientReader, step_along
from betahat.effects.dependence import dependence, differences, f_test
from betahat.effects.grid import Points
from betahat.effects.means import mean_table
from betahat.effects.multiplicity import adjusted, scheffe
from betahat.effects.nesting import estimable_rows
from betahat.effects.quantities import Quantities
from betahat.effects.shape import Course, jumps, shape
from betahat.effects.slopes import SlopeScale, scales, slope_table
from betahat.effects.vertex import quadratic_scale, vertex_table
from betahat.errors import BetahatError
from betahat.table import Table

_MOST_GROUPS = 8
"""Among more groups than this, the extreme effects are mostly noise."""
_MOST_COMPARED = 200
_MOST_TABULATED = 30
_MOST_TURNS = 2

Told = tuple[Claim, Table | None]


class PredictorReader:
    def __init__(self, reader: CoefficientReader) -> None:
        self._reader, self._grid, self._estimate = reader, reader.grid, reader.estimate
        self._outcome, self._level = reader.outcome, reader.outcome.level
        self.covered: set[str] = set()
        """Predictors that have been told along with another."""
        self._tested: set[frozenset[str]] = set()

    def tell(self, key: str) -> Told:
        grid = self._grid
        known, grid.row_means.lacking = grid.inputs[key], False
        if not known.labelled and not known.span:
            return NoMeaning((key,), self._outcome, "constant"), None
        if claim := self._as_a_term(key):
            return claim, None
        with suppress(BetahatError):
            if told := self._of_levels(key) if known.discrete else self._of_number(key):
                return told
        partners = tuple(grid.partners(key))
        duplicates = self._duplicates(key, partners)
        if partners and not duplicates:
            return NoMeaning((key,), self._outcome, "sparse", partners), None
        return self._interaction(key) or NoMeaning((key,), self._outcome, "inseparable", duplicates), None

    def _intervals(self, rows: Floats) -> list[Interval]:
        found = Quantities.of(self._estimate, rows).columns("value", self._level)
        return [Interval(*map(float, row)) for row in zip(found["value"], found["lower"], found["upper"], strict=True)]

    def _as_a_term(self, key: str) -> Claim | None:
        """A predictor that is only part of one column, as in treated:post or I(x > 10), is told by that coefficient."""
        grid, slices = self._grid, self._estimate.design.layout.slices
        place, *more = grid.terms_with[key]
        if more or slices[place].stop - slices[place].start > 1:
            return None
        if (
            not grid.partners(key)
            and grid.inputs[key].counted
            and (grid.inputs[key].discrete or scales(grid, key)[0].smooth)
        ):
            return None
        claim = self._reader.claim(slices[place].start)
        if not isinstance(claim, Coefficient):
            return None
        return Coefficient(claim.predictors, claim.outcome, claim.of, claim.change, claim.conditions, judged=True)

    def _interaction(self, key: str) -> Claim | None:
        """Where fixed effects absorb a group and a period, the difference in differences can still be estimated."""
        grid = self._grid
        for other in grid.partners(key):
            first, second = sorted(
                (key, other), key=lambda one: (grid.inputs[one].discrete, list(grid.inputs).index(one))
            )
            if len(grid.inputs[second].values) == 2 and len(grid.inputs[first].values) <= 2:
                with suppress(BetahatError):
                    straight = None if grid.inputs[first].discrete else self._straight(first)
                    if straight or grid.inputs[first].discrete:
                        rows = self._effect_rows(first, straight, {second: grid.inputs[second].values})
                        (found,) = self._intervals(np.diff(rows, axis=0))
                        of = (
                            Increment(straight.text) if straight else self._reader.contrast(first),
                            self._reader.contrast(second),
                        )
                        if not math.isnan(found.value):
                            return Coefficient((first, second), self._outcome, of, found, judged=True)
        return None

    def _duplicates(self, key: str, besides: tuple[str, ...] = ()) -> tuple[str, ...]:
        """The other terms in the exact dependences that this input takes part in, but for terms of only `besides`."""
        design, null = self._estimate.design, self._estimate.null_space != 0
        involved = np.array([null[columns].any(axis=0) for columns in design.layout.slices])
        places = [place for place in self._grid.terms_with[key] if place < len(involved)]
        shared = involved @ involved[places].any(axis=0)
        others = (term for i, term in enumerate(design.formula.terms) if shared[i] and i not in places)
        return tuple(term.name for term in others if not set(self._grid.keys_of(term.variables)) <= set(besides))

    def _values(self, key: str) -> tuple[dict[str, list[Any]], list[Case]]:
        """Points that stand for an input, and their names. A dummy's are its own group and the group without one."""
        known, (dummies, exhaustive) = self._grid.inputs[key], self._reader.hand_made.dummies.get(key, ((), False))
        if dummies and not exhaustive:
            points = {other: [0.0, float(other == key)] for other in dummies}
            return points, list(self._reader.contrast(key))[::-1]
        if dummies:
            ones = np.eye(len(dummies)).tolist()
            return dict(zip(dummies, ones, strict=True)), [Case((other,), "1") for other in dummies]
        values = list(known.values)
        if not known.discrete:
            low, high, mean, sd = self._estimate.spreads[key]
            digits = -math.floor(math.log10(sd / 2)) if sd else 0
            digits = digits if low % 1 or high % 1 or sd < 0.55 else min(digits, 0)
            values = [min(max(round(mean + side * sd, digits), low), high) for side in (-1, 1)]
        return {key: values}, [Case((key,), known.text(value)) for value in values]

    def _effect_rows(self, key: str, scale: SlopeScale | None, points: Points) -> Floats:
        """At each point, the slope on a scale; or without one, the second of an input's two values less the first."""
        if scale:
            return estimable_rows(self._grid, points, scale.node)[0]
        size, sides = max(map(len, points.values()), default=1), self._values(key)[0]
        both = {other: [*values, *values] for other, values in points.items()}
        both |= {other: [low] * size + [high] * size for other, (low, high) in sides.items()}
        rows = grid_rows(self._grid, both, changing=list(sides))
        return rows[size:] - rows[:size]

    def _variation(self, key: str, scale: SlopeScale | None = None, ends: bool = False) -> Variation:
        """Each partner is tested at Bonferroni's share of the level, so that one of many is not picked by chance."""
        tests = [
            (other, f_test(self._estimate, dependence(self._grid, [key, other])).p)
            for other in self._grid.partners(key)
        ]
        tested = sorted((test for test in tests if not math.isnan(test[1])), key=lambda test: test[1])
        clear = tuple(test for test in tested if test[1] * len(tested) < 1 - self._level)
        pairs = {frozenset((key, other)) for other, _ in tested}
        variation = Variation(clear, tuple(tested[len(clear) :]), repeated=pairs <= self._tested)
        self._tested |= pairs
        if not clear or not ends or len(self._grid.inputs[clear[0][0]].values) > _MOST_GROUPS:
            return variation
        points, cases = self._values(clear[0][0])
        if key in points:
            return variation
        found = self._intervals(self._effect_rows(key, scale, points))
        known = [i for i, one in enumerate(found) if not math.isnan(one.value)]
        if len(known) < 2:
            return variation
        # The most surely low and the most surely high, which a small group's wild estimate is not.
        low = min(known, key=lambda i: found[i].upper)
        high = max((i for i in known if i != low), key=lambda i: found[i].lower)
        return variation._replace(ends=tuple((cases[i], found[i]) for i in sorted((low, high))))

    def _of_levels(self, key: str) -> Told | None:
        grid, estimate, (points, cases) = self._grid, self._estimate, self._values(key)
        self.covered |= set(points) if self._reader.hand_made.dummies.get(key, ((), False))[1] else set()
        table = None
        if len(points) == 1 and len(cases) <= _MOST_TABULATED:
            with suppress(BetahatError):  # differences can be estimable where the means are not
                table = mean_table(grid, key, None, None, self._level)
                table = table if 2 * np.isnan(table["mean"]).sum() < len(table) else None
        grid.row_means.lacking = False
        if len(cases) == 2:
            (found,) = self._intervals(self._effect_rows(key, None, {}))
            of, lacking = Contrast(cases[1], cases[0]), grid.row_means.lacking
            claim = AverageEffect((key,), self._outcome, of, found, self._variation(key, ends=True), at_means=lacking)
            if not math.isnan(found.value):
                return claim, table
            if len(points) > 1:
                return None
        shares = grid.inputs[key].shares if len(points) == 1 else [estimate.spreads[one].mean for one in points]
        chosen = np.argsort(np.negative(shares), kind="stable")[:_MOST_COMPARED]
        commonest = {one: [values[i] for i in chosen] for one, values in points.items()}
        rows = grid_rows(grid, commonest, changing=list(points))
        extra = dependence(grid, [key]) if len(points) == 1 else differences(estimate, rows)
        within = self._duplicates(key) if len(points) == 1 and extra.df < len(cases) - 1 else ()
        # A factor whose own term is absorbed has only its interactions left, which its partners' claims tell.
        if not extra.df or any(
            dependence(grid, [key, other]).df == extra.df for other in grid.partners(key) if self._duplicates(key)
        ):
            return None
        test, gap = f_test(estimate, extra), None
        if (clear := test.p < 1 - self._level) and not grid.row_means.lacking:
            gap = self._clearest_gap(rows, [cases[i] for i in chosen], len(cases))
        compared = len(chosen) == len(cases) and bool(estimate.combine(rows - rows[0]).estimable.all())
        variation = self._variation(key)
        return FactorEffect(
            tuple(points), self._outcome, len(cases), test, clear, gap, variation, within, compared
        ), table

    def _clearest_gap(self, rows: Floats, cases: list[Case], count: int) -> tuple[Contrast, Interval] | None:
        """The pair with the largest t, if that is significant by Tukey's method for all `count` levels."""
        multiple = adjusted(np.empty(0), self._estimate.df, count, self._level, "tukey")[1]
        best, largest, left = None, multiple, np.arange(len(rows))
        while len(left) > 1:  # each set of levels that can be compared with one another
            found = Quantities.of(self._estimate, rows[left] - rows[left[0]])
            first = left == left[0]
            usable = first | ~np.isnan(found.errors)
            values, root = np.nan_to_num(found.values[usable]), np.nan_to_num(found.vcov_root[usable])
            gaps, covariance = np.subtract.outer(values, values), root @ root.T
            errors = np.sqrt(np.maximum(np.add.outer(*[covariance.diagonal()] * 2) - 2 * covariance, 0))
            t = gaps / (errors + (1e-9 * np.ptp(values) or 1.0))  # an exact fit has no errors
            pair = np.unravel_index(t.argmax(), t.shape)
            if t[pair] > largest:
                gap, margin, largest = float(gaps[pair]), float(multiple * errors[pair]), t[pair]
                best = Contrast(*(cases[i] for i in left[usable][list(pair)])), Interval.about(gap, margin)
            left = left[~(first | found.estimable)]
        return best

    def _straight(self, key: str) -> SlopeScale | None:
        """The scale on which the mean is a straight line, if there is one."""
        return next((scale for scale in scales(self._grid, key) if scale.smooth and scale.degree == 1), None)

    def _of_number(self, key: str) -> Told | None:
        grid, plain, straight = self._grid, scales(self._grid, key)[0], self._straight(key)
        if straight and (straight == plain or straight.per_percent(1)):
            return self._of_slope(straight)
        curve, steps = shape(grid, key, self._level), jumps(grid, key)
        if not plain.smooth or steps is None or len(curve.turns) > _MOST_TURNS + 2 * len(steps):
            return self._of_extremes(key, curve.x, curve.rows), None
        if curve.turns and not steps:
            return self._of_turns(plain, curve)
        grid.row_means.lacking = False
        told = self._of_slope(plain, curve._replace(directions=[-1, 1], doubtful_turn=None) if steps else curve, steps)
        if told is None:  # the slope of a root has no average where the data reach 0
            return self._of_slope(straight) if straight else (self._of_extremes(key, curve.x, curve.rows), None)
        claim = told[0]
        flat = claim.average.spans_zero and not (claim.along or claim.variation.clear or steps)
        if (
            flat
            and plain.degree > 2
            and not straight
            and f_test(self._estimate, dependence(grid, [key])).p < 1 - self._level
        ):
            return self._of_extremes(key, curve.x, curve.rows), None
        return told

    def _slope_table(self, scale: SlopeScale, by: str) -> Table | None:
        points = self._values(by)[0]
        with suppress(BetahatError):
            return (
                slope_table(scale, points, self._level)
                if len(points) == 1 and len(points[by]) <= _MOST_TABULATED
                else None
            )
        return None

    def _of_turns(self, scale: SlopeScale, curve: Course) -> Told:
        grid, key = self._grid, scale.name.key
        text, rough = grid.inputs[key].text, not quadratic_scale(grid, key)
        places, limits = tuple(text(grid.inputs[key].rounded(turn)) for turn in curve.turns), tuple[str, ...]()
        if not rough:
            (row,) = vertex_table(grid, key, None, None, self._level).rows()
            places = (text(row["vertex"]),)
            limits = (text(row["lower"]), text(row["upper"])) if row["bounded"] and row["lower"] < row["upper"] else ()
        claim = Turns((key,), self._outcome, curve.directions[0] > 0, places, limits, self._variation(key), rough)
        return claim, self._slope_table(scale, key)

    def _of_extremes(self, key: str, x: Floats, rows: Floats) -> Claim:
        """For waves and jumps: the highest mean against the lowest, with Scheffé's interval, which allows for that."""
        estimate, text = self._estimate, self._grid.inputs[key].text
        test, heights = f_test(estimate, dependence(self._grid, [key])), Quantities.of(estimate, rows - rows[0]).values
        if not test.df or np.isnan(heights).any():
            raise BetahatError
        ends = [self._grid.inputs[key].rounded(x[i]) for i in (heights.argmin(), heights.argmax())]
        ends = np.clip(ends, x[0], x[-1]).tolist()
        found = Quantities.of(estimate, np.diff(grid_rows(self._grid, {key: ends}, changing=[key]), axis=0))
        gap, margin = found.values[0], found.errors[0] * scheffe(self._level, test.df, estimate.df)
        pair = Contrast(*(Case((key,), text(end)) for end in reversed(ends)))
        return Extremes((key,), self._outcome, test, (pair, Interval.about(gap, margin)), self._variation(key))

    def _of_slope(
        self, scale: SlopeScale, curve: Course | None = None, steps: dict[float, Floats] | None = None
    ) -> tuple[AverageEffect, Table | None] | None:
        grid, key, curved = self._grid, scale.name.key, curve is not None
        (average,) = self._intervals(self._effect_rows(key, scale, {}))
        lacking, variation = grid.row_means.lacking, self._variation(key, scale, ends=True)
        if math.isnan(average.value) and (curved or not variation.ends):
            return None if curved else self._of_largest_groups(scale, variation)
        along = self._along(scale, curve.directions) if curve else ()
        by = [key] if curved else [other for other, _ in variation.clear]
        found = [
            (grid.inputs[key].text(at), self._intervals(row[None])[0]) for at, row in sorted((steps or {}).items())
        ]
        jumped = tuple((place, jump) for place, jump in found if not math.isnan(jump.value))
        step, turn = step_along(scale, curved), curve.doubtful_turn if curve else None
        claim = AverageEffect((key,), self._outcome, step, average, variation, along, curved, lacking, turn, jumped)
        return claim, self._slope_table(scale, by[0]) if by else None

    def _along(self, scale: SlopeScale, directions: list[int]) -> tuple[tuple[Case, Interval], ...]:
        """The slope low and high in the data, if the two clearly differ; but none in a direction not borne out."""
        key = scale.name.key
        known, (low, high) = self._grid.inputs[key], self._values(key)[0][key]
        values = [low, low / 2 + high / 2, high]
        rows = self._effect_rows(key, scale, {key: values})
        slopes = self._intervals(rows)
        kept = [i for i, one in enumerate(slopes) if one.spans_zero or np.sign(one.value) in directions]
        if len(kept) < 2:
            return ()
        (bend,) = self._intervals(rows[kept[-1:]] - rows[kept[:1]])
        ends = (kept[0], kept[-1]) if bend.lower > 0 or bend.upper < 0 else ()
        return tuple((Case((key,), known.text(values[i])), slopes[i]) for i in ends)

    def _of_largest_groups(self, scale: SlopeScale, variation: Variation) -> tuple[AverageEffect, None] | None:
        """Where some small groups have no slope of their own there is no average, so the largest groups are told."""
        key = scale.name.key
        factors = [other for other in self._grid.partners(key) if self._grid.inputs[other].discrete]
        if not factors:
            return None
        partner = self._grid.inputs[max(factors, key=lambda other: len(self._grid.inputs[other].values))]
        values = [partner.values[i] for i in np.argsort(np.negative(partner.shares), kind="stable")[:_MOST_GROUPS]]
        found = self._intervals(self._effect_rows(key, scale, {partner.name.key: values}))
        ends = [(Case((partner.name.key,), partner.text(value)), one) for value, one in zip(values, found, strict=True)]
        if not (ends := [end for end in ends if not math.isnan(end[1].value)][:2]):
            return None
        unknown = Interval(math.nan, math.nan, math.nan)
        return AverageEffect(
            (key,), self._outcome, step_along(scale), unknown, variation._replace(ends=tuple(ends))
        ), None
