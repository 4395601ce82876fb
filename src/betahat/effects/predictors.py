"""The claim that suits one predictor, given how it enters the model."""

from __future__ import annotations

import math
from contextlib import suppress

import numpy as np

from betahat.effects.claims import (
    Claim,
    Coefficient,
    Increment,
    NoMeaning,
)
from betahat.effects.factor_claims import factor_claim
from betahat.effects.marginal import MarginalEffects, Told
from betahat.effects.number_claims import number_claim
from betahat.effects.slopes import scales
from betahat.errors import BetahatError


def tell(effects: MarginalEffects, key: str) -> Told:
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
    claim = effects.reader.claim(slices[place].start)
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
