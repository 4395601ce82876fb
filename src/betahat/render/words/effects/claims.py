"""The sentences of `effects` and `explain`."""

from __future__ import annotations

import math
from collections.abc import Sequence

from betahat.effects import claims
from betahat.effects.claims import Case, Conditions, Contrast, FStatistic, Increment, Interval, ResponseScale, Variation
from betahat.errors import listing
from betahat.inference.distributions import percent
from betahat.note import words
from betahat.table import number, p_value, with_limits

_CHANCE = ", which could be chance"
_NO_MEANING = {
    "aliased": "It has no value: its column is empty, or duplicates others.",
    "tangled": "It has no meaning alone, since the data cannot tell it apart from {others}.",
    "never zero": "It has no meaning alone, since it holds only where several functions of one predictor are all 0.",
    "height": "It sets the height of the whole surface, and is the mean of no particular case.",
    "moves with": "It has no meaning alone, since other columns change with {others} too. See the slopes or the means.",
    "inseparable": "The effect of {predictor} cannot be estimated apart from {others}.",
    "sparse": "The average effect of {predictor} cannot be estimated: the data lack some combinations with {others}.",
    "constant": "{predictor} is the same in every row used, so its effect cannot be estimated.",
    "empty": "The model has no predictors.",
}


def interval_words(found: tuple[float, float, float], level: float) -> str:
    value, lower, upper = with_limits(*found)
    return f"{value} ({percent(level)} interval {lower} to {upper})" if found[1] < found[2] else value


def _change(found: Interval, level: float, unit: str = "") -> str:
    """ "2 higher (95% interval 1 to 3)", or with limits on both sides of 0, "(... 1 lower to 5 higher)"."""
    value, lower, upper = found
    size, low, high = (f"{text.removeprefix('-')}{unit}" for text in with_limits(*found))
    change = f"{size} {'lower' if value < 0 else 'higher'}" if value else "no different"
    if math.isnan(lower) or lower == upper:
        return change
    limits = (
        f"{low} lower to {high} higher" if found.spans_zero else f"{high} to {low}" if value < 0 else f"{low} to {high}"
    )
    return f"{change} ({percent(level)} interval {limits})"


def _changes(
    outcome: ResponseScale, found: Sequence[Interval], of: Increment | Contrast | None
) -> tuple[str, list[str]]:
    """What changes, and by how much: in percent if the response is a logarithm, unless that would be absurd."""
    found = [Interval(*(x * (of.length if isinstance(of, Increment) else 1) for x in one)) for one in found]
    base = outcome.log_of_base
    if not base or any(abs(x) * base > 7 for one in found for x in one):
        return outcome.name, [_change(one, outcome.level) for one in found]
    percents = (Interval(*(100 * math.expm1(x * base) for x in one)) for one in found)
    return outcome.unlogged, [_change(one, outcome.level, "%") for one in percents]


def _case(case: Case) -> str:
    if (count := len(case.columns)) > 4:
        return f"all {count} dummies from {case.columns[0]} to {case.columns[-1]} are {case.value}"
    return f"{listing(case.columns, 4)} {'is' if count == 1 else 'are both' if count == 2 else 'are all'} {case.value}"


def _step(of: Increment | Contrast) -> str:
    if isinstance(of, Contrast):
        if not of.against.columns:
            return f"where {_case(of.case)} than elsewhere"
        against = f"it is {of.against.value}" if of.against.columns == of.case.columns else _case(of.against)
        return f"where {_case(of.case)} than where {against}"
    if of.unit == "percent":
        return f"with {number(of.size)}% more {of.name}"
    return f"for each further {of.unit if of.size == 1 else f'{number(of.size)} {of.unit}s'} of {of.name}"


def _from_to(of: Increment | Contrast) -> str:
    if isinstance(of, Increment):
        return f"with {of.name}"
    start, end = (f"{listing(case.columns, 5)} = {case.value}" for case in (of.against, of.case))
    return f"from {start} to {end}"


def _statement(of: Increment | Contrast, response: str, change: str, opening: str = "") -> str:
    """A step opens its sentence, and a contrast closes it."""
    if isinstance(of, Contrast):
        return f"{opening}{response} is {change} {_step(of)}"
    step = _step(of)
    return f"{step[0].upper()}{step[1:]}, {response} is {change}"


def _p(p: float) -> str:
    text = p_value(p)
    return f"p {text[0]} {text[1:].strip()}" if text[0] in "<>" else f"p = {text}"


def _test(test: FStatistic, variation: Variation) -> str:
    df = f"{test.df:,} and {test.df_resid:,} df{', interactions included' * _averaged(variation)}"
    return f" (F = {number(test.f, 3)} on {df}, {_p(test.p)})" * math.isfinite(test.f)


def _varies(variation: Variation) -> str:
    """ "varies with g (p = 0.002)". A p-value of 0, as in an exact fit, is left out."""
    return "varies with " + listing((key + f" ({_p(p)})" * bool(p) for key, p in variation.clear), 3)


def _variation(variation: Variation, subject: str) -> str:
    if variation.clear:
        return f" {subject[0].upper()}{subject[1:]} {_varies(variation)}."
    if not variation.unclear or variation.repeated:
        return ""
    keys, p_values = zip(*variation.unclear, strict=True)
    evidence = f" ({_p(p_values[0])})" * (len(keys) == 1)
    return f" There is no clear sign that {subject} depends on {listing(keys, 4, 'or')}{evidence}."


def _averaged(variation: Variation) -> bool:
    return bool(variation.clear or variation.unclear)


def _places(changes: Sequence[str], ends: Sequence[tuple[Case, Interval]]) -> str:
    return ", and ".join(f"{change} where {_case(case)}" for change, (case, _) in zip(changes, ends, strict=True))


@words(claims.AverageEffect)
def _effect(claim: claims.AverageEffect) -> str:
    of, variation, ends = claim.of, claim.variation, claim.variation.ends
    response, (average, *others) = _changes(
        claim.outcome, [claim.average, *(one for _, one in (*ends, *claim.along))], of
    )
    at_ends, along = _places(others[: len(ends)], ends), _places(others[len(ends) :], claim.along)
    typical = "at the means of the predictors" if claim.at_means else "on average"
    chance = _CHANCE * (claim.average.spans_zero and not variation.clear and not claim.along)
    if isinstance(of, Contrast):
        sentence = f"{_statement(of, response, average, f'{typical.capitalize()}, ')}{chance}."
        return sentence + (f" The gap {_varies(variation)}: {at_ends}." if ends else _variation(variation, "the gap"))
    if claim.curved:
        return f"{_statement(of, response, average)} {typical}{chance}.{_of_curve(claim, along)}"
    if math.isnan(claim.average.value):
        lacking = "There is no average over all rows, since some groups have no slope of their own."
        return f"{_statement(of, response, at_ends)}. {lacking}{_variation(variation, 'the slope')}"
    if ends:
        exact = claim.average.lower == claim.average.upper
        evidence = f" The slope {_varies(variation)}; {typical}, {response} is {average}."
        return f"{_statement(of, response, at_ends)}.{evidence * (not exact)}"
    if variation.clear and not claim.at_means:
        return f"{_statement(of, response, average)}. That is an average, and {_varies(variation)}."
    averaged = f" {typical}" * (claim.at_means or _averaged(variation))
    return f"{_statement(of, response, average)}{averaged}{chance}.{_variation(variation, 'the slope')}"


def _of_curve(claim: claims.AverageEffect, along: str) -> str:
    """What follows an average slope along a curve."""
    text = f" The slope changes along the fitted curve: {along}." * bool(along)
    if turn := claim.doubtful_turn:
        doubt = "the rows do not clearly bear that out" if turn.checked else "that cannot be checked without the rows"
        text += f" The curve turns near {turn.place}, but {doubt}."
    for place, jump in claim.jumps:
        response, (change,) = _changes(claim.outcome, [jump], None)
        where = f"just above {claim.predictors[0]} = {place} than just below"
        text += f" Apart from that, {response} is {change} {where}{_CHANCE * jump.spans_zero}."
    return text + _variation(claim.variation, "the curve")


def _gap(outcome: ResponseScale, gap: tuple[Contrast, Interval]) -> str:
    response, (change,) = _changes(outcome, [gap[1]], gap[0])
    return _statement(gap[0], response, change)


@words(claims.FactorEffect)
def _levels(claim: claims.FactorEffect) -> str:
    response, names = claim.outcome.unlogged, listing(claim.predictors, 4)
    levels = f"the {claim.count:,} {'levels of' if len(claim.predictors) == 1 else 'groups marked by'} {names}"
    levels += f", beyond what {listing(claim.within, 3)} can account for" * bool(claim.within)
    if math.isnan(claim.test.p):
        sentence = f"Whether {response} differs among {levels} cannot be tested with this fit's standard errors."
    elif claim.clear:
        sentence = f"The mean of {claim.outcome.name} differs among {levels}{_test(claim.test, claim.variation)}."
    else:
        sentence = f"There is no clear sign that {response} differs among {levels}{_test(claim.test, claim.variation)}."
    if claim.gap:
        averaged = "on average " * _averaged(claim.variation)
        among = "" if claim.all_compared else " among those that could be compared"
        sentence += f" The clearest gap{among}: {averaged}{_gap(claim.outcome, claim.gap)}."
    return sentence + _variation(claim.variation, "the pattern") * bool(claim.clear or claim.variation.clear)


@words(claims.Turns)
def _turns(claim: claims.Turns) -> str:
    first, second = ("rises", "falls") if claim.rises_first else ("falls", "rises")
    place, *more = claim.places
    if more:
        course = f"{first} until about {place}, {second} until about {more[0]}, and then {first} again"
    else:
        limits = f" ({percent(claim.outcome.level)} interval {' to '.join(claim.limits)})" * bool(claim.limits)
        extreme = f"{'maximum' if claim.rises_first else 'minimum'} {'near' if claim.rough else 'at'} {place}"
        course = f"{first} and then {second}, with its {extreme}{limits}"
    response = claim.outcome.unlogged + " on average" * _averaged(claim.variation)
    return f"As {claim.predictors[0]} increases, {response} {course}.{_variation(claim.variation, 'the curve')}"


@words(claims.Extremes)
def _extremes(claim: claims.Extremes) -> str:
    changes, test = f"{claim.outcome.name} changes with {claim.predictors[0]}", _test(claim.test, claim.variation)
    if claim.test.p >= 1 - claim.outcome.level:
        return f"There is no clear sign that {changes}{test}."
    extremes = f"At its highest against its lowest, {_gap(claim.outcome, claim.gap)}."
    opening = f"The mean of {changes}, but not steadily{test}." if claim.test.p >= 0 else f"In the model, {changes}."
    return f"{opening} {extremes}{_variation(claim.variation, 'the pattern')}"


def _conditions(conditions: Conditions, link: str = ". The") -> str:
    """The end of a sentence."""
    unreached = listing((f"{case.columns[0]} = {case.value}" for case in conditions.unreached), 3, "or")
    parts = [
        f", when {listing(map(_case, conditions.fixed), 6)}" * bool(conditions.fixed),
        f", averaged{' without weights' * conditions.unweighted} over the data's {listing(conditions.averaged)}"
        * bool(conditions.averaged),
        f", beyond what {listing(conditions.beyond, 3)} add{'s' * (len(conditions.beyond) == 1)}"
        * bool(conditions.beyond),
        f"{link} data do not reach {unreached}" * bool(unreached),
    ]
    return "".join(parts)


@words(claims.Coefficient)
def _coefficient(claim: claims.Coefficient) -> str:
    first, *others = claim.of
    end = f"{_conditions(claim.conditions)}.{' That could be chance.' * (claim.judged and claim.change.spans_zero)}"
    if not others:
        response, (change,) = _changes(claim.outcome, [claim.change], first)
        return _statement(first, response, change, "" if claim.conditions.fixed else "On average, ") + end
    if isinstance(first, Increment):
        per = "per standard deviation of" if first.unit == "standard deviation" else "in"
        effect = f"slope of {claim.outcome.name} {per} {first.name}"
    else:
        effect = f"gap in {claim.outcome.name} {_from_to(first)}"
    effect += "".join(f" changes {_from_to(one)}, and that change" for one in others[:-1])
    return f"The {effect} is {_change(claim.change, claim.outcome.level)} {_step(others[-1])}{end}"


@words(claims.MeanAt)
def _mean(claim: claims.MeanAt) -> str:
    mean = interval_words(claim.mean, claim.outcome.level)
    return f"The mean of {claim.outcome.name} is {mean}{_conditions(claim.conditions, '; the')}."


@words(claims.CurveCoefficient)
def _curve_coefficient(claim: claims.CurveCoefficient) -> str:
    slope, found, level = f"slope of {claim.outcome.name} in {claim.base}", claim.derivative, claim.outcome.level
    end = _conditions(claim.conditions)
    if claim.order == 1:
        return f"The {slope} is {interval_words(found, level)} at {claim.base} = 0, and changes along the curve{end}."
    near = f" near {claim.base} = 0" * claim.higher_powers
    if not found.value:
        return f"The curve does not bend{near}{end}."
    bend = "does not clearly bend" if found.spans_zero else "bends down" if found.value < 0 else "bends up"
    return f"The curve {bend}{near}: the {slope} is {_change(found, level)} for each further unit{end}."


@words(claims.NoMeaning)
def _no_meaning(claim: claims.NoMeaning) -> str:
    others = listing(claim.others, 3) or "the other terms"
    return _NO_MEANING[claim.reason].format(predictor=listing(claim.predictors), others=others)
