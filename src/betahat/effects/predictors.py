"""The claim that suits one predictor, given how it enters the model."""

from __future__ import annotations

import math
from collections import defaultdict
from contextlib import suppress

import numpy as np

from betahat.design.transforms import transform_of
from betahat.effects.claims import Case, Claim, Coefficient, EventPath, Increment, NoMeaning
from betahat.effects.coefficients import is_periodic
from betahat.effects.dependence import NO_TEST, differences, f_statistic
from betahat.effects.events import EventStudy
from betahat.effects.factor_claims import factor_claim
from betahat.effects.marginal import MarginalEffects, Told
from betahat.effects.number_claims import cycle_claim, number_claim
from betahat.effects.quantities import Quantities
from betahat.effects.slopes import scales
from betahat.errors import BetahatError
from betahat.formula.syntax import Call
from betahat.inference.statistics import with_intervals
from betahat.table import Table


def tell(effects: MarginalEffects, key: str) -> list[Told]:
    """One claim; or one on each ratio that it is in; or, for a time in waves, one on its trend and on each cycle."""
    if terms := _of_compound_terms(effects, key):
        return terms
    grid, cycles = effects.grid, defaultdict(list)
    for place in grid.terms_with[key]:
        nodes = [one.expression for one in grid.products[place] if key in grid.keys[one]]
        waves = [node for node in nodes if isinstance(node, Call) and is_periodic(node)]
        if waves and (len(nodes) > 1 or waves[0].arguments[0] != grid.inputs[key].name):
            return [_single_claim(effects, key)]
        cycles[transform_of(waves[0]).period(waves[0]) if waves else 0.0].append(place)
    trend = cycles.pop(0.0, None)
    if not cycles:
        return [_single_claim(effects, key)]
    told: list[Told] = [(_single_claim(effects.narrowed(key, trend), key)[0], None)] if trend else []
    for period, places in cycles.items():
        with suppress(BetahatError):
            told.append((cycle_claim(effects.narrowed(key, places), key, period), None))
    return told or [_single_claim(effects, key)]


def tell_event(effects: MarginalEffects, study: EventStudy) -> Told | None:
    estimate, time, key, at = effects.estimate, study.time, study.treatment, study.reference
    known = np.flatnonzero(study.effects.estimable)
    earlier, later = known[known < at], known[known > at]
    if not len(later):
        return None
    average, *found = effects.intervals(np.vstack([study.rows[later].mean(axis=0), study.rows[later]]))
    ends = tuple((Case((time,), study.periods[later[i]]), found[i]) for i in (0, -1)) if len(later) > 1 else ()
    of = key and (effects.reader.contrast(key) if effects.grid.inputs[key].discrete else Increment(key))
    test = f_statistic(estimate, differences(estimate, study.rows[[at, *earlier]])) if len(earlier) else NO_TEST
    periods, reference = tuple(study.periods[i] for i in later), Case((time,), study.periods[at])
    claim = EventPath((key or time,), effects.outcome, of or None, reference, periods, average, ends, test)
    columns = Quantities.of(estimate, np.delete(study.rows, at, 0)).columns("effect", effects.level)
    title = with_intervals(f"Effects along {time}, against {reference.value}", estimate, effects.level)
    first = effects.grid.columns({time: np.delete(study.periods, at).tolist()}, columns)
    return claim, Table(first | columns, title)


def _single_claim(effects: MarginalEffects, key: str) -> Told:
    grid = effects.grid
    known, grid.row_means.lacking = grid.inputs[key], False
    if not known.labelled and not known.span:
        return NoMeaning((key,), effects.outcome, "constant"), None
    if claim := _as_a_term(effects, key):
        return claim, None
    with suppress(BetahatError):
        if told := factor_claim(effects, key) if known.discrete else number_claim(effects, key):
            return told
    partners = tuple(grid.partners(key))
    duplicates = effects.duplicates(key, partners)
    if partners and not duplicates:
        return NoMeaning((key,), effects.outcome, "sparse", partners), None
    return _interaction(effects, key) or NoMeaning((key,), effects.outcome, "inseparable", duplicates), None


def _as_a_term(effects: MarginalEffects, key: str) -> Claim | None:
    """A predictor that is only part of one column, as in treated:post or I(x > 10), is told by that coefficient."""
    grid, slices = effects.grid, effects.estimate.design.layout.slices
    place, *more = grid.terms_with[key]
    if more or slices[place].stop - slices[place].start > 1:
        return None
    known = grid.inputs[key]
    if not grid.partners(key) and known.counted and (known.discrete or scales(grid, key)[0].smooth):
        return None
    return _coefficient(effects, slices[place].start)


def _of_compound_terms(effects: MarginalEffects, key: str) -> list[Told]:
    """An input of terms such as log(price/cpi) or diff(x) is told by their coefficients, if each can change alone."""
    grid, slices = effects.grid, effects.estimate.design.layout.slices
    places = grid.terms_with[key]
    variables = [one for place in places for one in grid.products[place]]
    compound = [len(grid.keys[one]) > 1 for one in variables]
    if not any(compound) or len(variables) > len(places) or not effects.reader.independent.issuperset(variables):
        return []
    if any(one in grid.levels for one in variables) or (grid.partners(key) and not all(compound)):
        return []  # x + I(x/z) is an interaction, and is told as one
    claims = [_coefficient(effects, slices[place].start) for place in places]
    return [(claim, None) for claim in claims if claim] if all(claims) else []


def _coefficient(effects: MarginalEffects, column: int) -> Claim | None:
    claim = effects.reader.claim(column)
    if not isinstance(claim, Coefficient):
        return None
    return Coefficient(claim.predictors, claim.outcome, claim.of, claim.change, claim.conditions, judged=True)


def _interaction(effects: MarginalEffects, key: str) -> Claim | None:
    """Where fixed effects absorb a group and a period, the difference in differences can still be estimated."""
    grid = effects.grid
    order = sorted(grid.inputs, key=lambda one: grid.inputs[one].discrete)
    for first, second in (sorted((key, other), key=order.index) for other in grid.partners(key)):
        one, two = grid.inputs[first], grid.inputs[second]
        straight = None if one.discrete else effects.straight(first)
        if len(two.values) != 2 or not (straight or len(one.values) == 2):
            continue
        with suppress(BetahatError):
            (found,) = effects.intervals(np.diff(effects.effect_rows(first, straight, {second: two.values}), axis=0))
            of = Increment(straight.text) if straight else effects.reader.contrast(first)
            if not math.isnan(found.value):
                steps = of, effects.reader.contrast(second)
                return Coefficient((first, second), effects.outcome, steps, found, judged=True)
    return None
