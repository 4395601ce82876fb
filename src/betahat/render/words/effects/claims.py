"""The sentences of `effects` and `explain`."""

from __future__ import annotations

import math
from collections.abc import Callable, Sequence
from typing import TypeVar

import numpy as np

from betahat.effects import claims
from betahat.effects.claims import Case, ClaimContext, Conditions, Contrast, FStatistic, Increment, Interval, Variation
from betahat.errors import counted, listing
from betahat.inference.distributions import percent
from betahat.note import words
from betahat.table import number, with_limits
from betahat.table.cells import p_clause

Told = TypeVar("Told", bound=claims.Claim)

_CHANCE = ", which could be chance"
_NO_MEANING = {
    "aliased": "It has no value: its column is empty, or duplicates others.",
    "reference": "It is the reference, with which the rest of its term is compared.",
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


def _change(found: Interval, level: float, unit: str = "", remark: str = "") -> str:
    """ "2 higher (95% interval 1 to 3)", or with limits on both sides of 0, "(... 1 lower to 5 higher)"."""
    value, lower, upper = found
    size, low, high = (f"{text.removeprefix('-')}{unit}" for text in with_limits(*found))
    change = f"{size} {'lower' if value < 0 else 'higher'}" if value else "no different"
    if math.isnan(lower) or lower == upper:
        return change + f" ({remark})" * bool(remark)
    limits = (
        f"{low} lower to {high} higher" if found.spans_zero else f"{high} to {low}" if value < 0 else f"{low} to {high}"
    )
    return f"{change} ({percent(level)} interval {limits}{remark and f', {remark}'})"


def _changes(
    outcome: ClaimContext,
    found: Sequence[Interval],
    of: Increment | Contrast | None,
    further: Sequence[ClaimContext] = (),
) -> tuple[str, list[str]]:
    """What changes, and by how much. `further` has the outcome for each change after the first, if it has its own."""
    length = of.length if isinstance(of, Increment) else 1
    changes = [Interval(*(x * length for x in one)) for one in found]
    texts = list(map(_in_own_unit, [outcome, *(further or [outcome] * len(found))], changes))
    return (outcome.own_name, texts) if all(texts) else (outcome.name, [_change(one, outcome.level) for one in changes])


def _in_own_unit(outcome: ClaimContext, change: Interval) -> str:
    """A change in percent, or with the response's scale undone. Empty if there is none, or that would be absurd."""
    scale, values, unit, remark = outcome.scale, np.array(change), "", ""
    if outcome.gap:
        return _change(outcome.gap, outcome.level, remark="between the medians")
    if scale and scale.proportional and not (np.abs(values * scale.log_of_base) > 7).any():
        values, unit = 100 * np.expm1(values * scale.log_of_base), "%"
    elif scale and not scale.proportional and not scale.beyond(outcome.start + np.append(values, 0)).any():
        start = float(scale.undo(outcome.start))
        values = scale.undo(outcome.start + values) - start
        remark = f"from a median of {number(start, 3)}" * outcome.needs_start
    else:
        return ""
    value, *limits = values.tolist()
    return _change(Interval(value, *sorted(limits)), outcome.level, unit, remark)


def _without_start(outcome: ClaimContext) -> ClaimContext:
    """For a change that no one median goes with, and that is therefore told on the model's scale."""
    return outcome._replace(scale=None) if outcome.needs_start else outcome


def _within(kind: type[Told]) -> Callable[[Callable[[Told], str]], Callable[[Told], str]]:
    """As `words`, for a comparison: with absorbed factors, it begins by saying that it is within their levels."""

    def register(wording: Callable[[Told], str]) -> Callable[[Told], str]:
        def sentence(claim: Told) -> str:
            text, outcome = wording(claim), claim.outcome
            if not outcome.within:
                return text
            first = text[0] if text.startswith((f"{outcome.name} is ", f"{outcome.own_name} is ")) else text[0].lower()
            return f"Within the levels of {listing(outcome.within)}, {first}{text[1:]}"

        return words(kind)(sentence)

    return register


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


def _test(test: FStatistic, variation: Variation) -> str:
    df = f"{test.df:,} and {round(test.df_resid, 1):,} df{', interactions included' * _averaged(variation)}"
    return f" (F = {number(test.f, 3)} on {df}, {p_clause(test.p)})" * math.isfinite(test.f)


def _varies(variation: Variation) -> str:
    """ "varies with g (p = 0.002)". A p-value of 0, as in an exact fit, is left out."""
    return "varies with " + listing((key + f" ({p_clause(p)})" * bool(p) for key, p in variation.clear), 3)


def _variation(variation: Variation, subject: str) -> str:
    if variation.clear:
        return f" {subject[0].upper()}{subject[1:]} {_varies(variation)}."
    if not variation.unclear or variation.repeated:
        return ""
    keys, p_values = zip(*variation.unclear, strict=True)
    evidence = f" ({p_clause(p_values[0])})" * (len(keys) == 1)
    return f" There is no clear sign that {subject} depends on {listing(keys, 4, 'or')}{evidence}."


def _averaged(variation: Variation) -> bool:
    return bool(variation.clear or variation.unclear)


def _places(changes: Sequence[str], ends: Sequence[tuple[Case, Interval]]) -> str:
    return ", and ".join(f"{change} where {_case(case)}" for change, (case, _) in zip(changes, ends, strict=True))


@_within(claims.AverageEffect)
def _effect(claim: claims.AverageEffect) -> str:
    of, variation, ends = claim.of, claim.variation, claim.variation.ends
    further = (*variation.outcomes, *claim.outcomes)
    response, (average, *others) = _changes(
        claim.outcome, [claim.average, *(one for _, one in (*ends, *claim.along))], of, further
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
        response, (change,) = _changes(_without_start(claim.outcome), [jump], None)
        where = f"just above {claim.predictors[0]} = {place} than just below"
        text += f" Apart from that, {response} is {change} {where}{_CHANCE * jump.spans_zero}."
    return text + _variation(claim.variation, "the curve")


def _gap(outcome: ClaimContext, gap: tuple[Contrast, Interval]) -> str:
    response, (change,) = _changes(outcome, [gap[1]], gap[0])
    return _statement(gap[0], response, change)


@_within(claims.FactorEffect)
def _levels(claim: claims.FactorEffect) -> str:
    response, names = claim.outcome.own_name, listing(claim.predictors, 4)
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


@_within(claims.Turns)
def _turns(claim: claims.Turns) -> str:
    verbs = ("rises", "falls") if claim.rises_first == claim.outcome.rising else ("falls", "rises")
    level = percent(claim.outcome.level)
    places = [
        place + f" ({level} interval {' to '.join(limits)})" * bool(limits)
        for place, limits in zip(claim.places, claim.limits, strict=True)
    ]
    if len(places) > 1:
        stretches = ", ".join(f"{verbs[i % 2]} until about {place}" for i, place in enumerate(places))
        course = f"{stretches}, and then {verbs[len(places) % 2]} again"
    else:
        extreme = f"{'maximum' if verbs[0] == 'rises' else 'minimum'} {'near' if claim.rough else 'at'} {places[0]}"
        course = f"{verbs[0]} and then {verbs[1]}, with its {extreme}"
    response = claim.outcome.own_name + " on average" * _averaged(claim.variation)
    others = f" The fitted curve has {counted(claim.others, 'more turn')}, which the rows do not clearly bear out."
    end = others * bool(claim.others) + _variation(claim.variation, "the curve")
    return f"As {claim.predictors[0]} increases, {response} {course}.{end}"


@_within(claims.EventPath)
def _event_path(claim: claims.EventPath) -> str:
    of, (time,), reference, later = claim.of, claim.reference.columns, claim.reference.value, claim.later
    changes = [claim.average, *(one for _, one in claim.ends)]
    response, (average, *ends) = _changes(_without_start(claim.outcome), changes, of)
    periods = f"the average of {time} = {later[0]} to {later[-1]}" if ends else f"{time} = {later[0]}"
    text = (
        f"From {time} = {reference} to {periods}, the change in {response} is {average} {_step(of)}"
        if of
        else f"At {periods}, {response} is {average} than at {time} = {reference}"
    )
    text += f"{_CHANCE * claim.average.spans_zero}." + f" It is {_places(ends, claim.ends)}." * bool(ends)
    text += " That takes units treated early and late to have the same effects." * (not of)
    test, before = _test(claim.earlier, Variation()), f"before {time} = {reference}"
    if not claim.earlier.df:
        return f"{text} There is no estimate {before}, so earlier trends cannot be compared."
    if math.isnan(claim.earlier.p):
        return f"{text} The trends {before} cannot be compared with this fit's standard errors."
    if claim.earlier.p < 1 - claim.outcome.level:
        return f"{text} But the trends already differed {before}{test}, so this need not be the treatment's doing."
    return f"{text} There is no clear sign that the trends differed {before}{test}."


@words(claims.CurveTerm)
def _curve_term(claim: claims.CurveTerm) -> str:
    job = (
        f"let the curve in {claim.predictors[0]} vary with {listing(claim.others)}"
        if claim.others
        else f"draw a curve in {claim.predictors[0]}"
    )
    if claim.count == 1:
        return f"Its coefficient serves to {job}{_test(claim.test, Variation())}."
    return f"Its {claim.count} coefficients mean nothing singly; together they {job}{_test(claim.test, Variation())}."


@_within(claims.Extremes)
def _extremes(claim: claims.Extremes) -> str:
    how = f"through each cycle of {claim.cycle} in" if claim.cycle else "with"
    changes, test = f"{claim.outcome.name} changes {how} {claim.predictors[0]}", _test(claim.test, claim.variation)
    if claim.test.p >= 1 - claim.outcome.level:
        return f"There is no clear sign that {changes}{test}."
    extremes = f"At its highest against its lowest, {_gap(claim.outcome, claim.gap)}."
    if claim.cycle:
        extremes = f"By that cycle alone, a{extremes[1:]}"
    steadily = ", but not steadily" * (not claim.cycle)
    opening = f"The mean of {changes}{steadily}{test}." if claim.test.p >= 0 else f"In the model, {changes}."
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
        f", including any effect of {listing(conditions.including, 3)}" * bool(conditions.including),
        f"{link} data do not reach {unreached}" * bool(unreached),
    ]
    return "".join(parts)


@_within(claims.Coefficient)
def _coefficient(claim: claims.Coefficient) -> str:
    first, *others = claim.of
    end = f"{_conditions(claim.conditions)}.{' That could be chance.' * (claim.judged and claim.change.spans_zero)}"
    if not others:
        outcome = _without_start(claim.outcome) if claim.conditions.fixed else claim.outcome
        response, (change,) = _changes(outcome, [claim.change], first)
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
    if (scale := claim.outcome.scale) and not np.any(scale.beyond(np.array(claim.mean))):
        undone = scale.undo(claim.mean.value), *scale.limits(claim.mean.lower, claim.mean.upper)
        median = interval_words(Interval(*map(float, undone)), claim.outcome.level)
        mean += f", and so the {'mean' if scale.linear else 'median'} of {scale.name} is {median}"
    return f"The mean of {claim.outcome.name} is {mean}{_conditions(claim.conditions, '; the')}."


@_within(claims.CurveCoefficient)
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
    if claim.reason == "aliased" and claim.others:
        return f"It has no value: within {listing(claim.others)}, its column is constant or duplicates others."
    others = listing(claim.others, 3) or "the other terms"
    return _NO_MEANING[claim.reason].format(predictor=listing(claim.predictors), others=others)
