"""Checks on the model's form, each by the F tests of terms that it lacks: curvature, interactions, left-out columns."""

from __future__ import annotations

import math
import re
from collections import defaultdict
from collections.abc import Iterator
from contextlib import suppress
from dataclasses import dataclass
from typing import NamedTuple

from betahat.diagnostics.columns import unsuitable
from betahat.diagnostics.evidence import Evidence
from betahat.diagnostics.finding import FORM, LEAST_SHARE, SHAPE, Finding, Remedy, Statistic, bic_gain, not_checked
from betahat.errors import BetahatError, counted, listing
from betahat.formula.syntax import Call, Name, backticked, degrees, names_in
from betahat.selection import candidates
from betahat.selection.additions import Addition, score_additions

_MOST_PAIRS = 300
_WIDEST = 200
_MOST_FINDINGS = 6


class _Offer(NamedTuple):
    check: str
    subject: str
    candidate: candidates.Candidate
    plain: bool = True
    """False for an alternative, advised only if it does twice as much, or removes a quarter of what is left."""


@dataclass(frozen=True)
class _Scores:
    scored: list[tuple[_Offer, Addition]]
    """Best first."""
    tried: list[_Offer]
    passed_over: dict[str, list[str]]
    """Left-out columns, by the reason."""


def curvature(evidence: Evidence) -> list[Finding]:
    """The square of each numeric predictor or, where that does much more, its cube or its log."""
    found = _findings(evidence, "curvature", "The effect is curved for", "curvature in {}", "predictor")
    return found or not_checked("No numeric predictor has a curve left to try.")


def interactions(evidence: Evidence) -> list[Finding]:
    """The product of each pair of predictors."""
    found = _findings(evidence, "interactions", "The model lacks the interaction", "an interaction in {}", "pair")
    return found or not_checked("No pair of predictors is left to try.")


def left_out_columns(evidence: Evidence) -> list[Finding]:
    """Each other column of the data that could be a predictor."""
    found = _findings(
        evidence, "left-out columns", "The residuals show a pattern by", "a pattern in {}", "other column"
    )
    return found or not_checked("The data has no other column that could be a predictor.")


def passed_over(evidence: Evidence) -> Iterator[str]:
    """Notes on the columns that were not tried."""
    for reason, names in evidence.once(_scores).passed_over.items():
        yield f"Not tried as predictors ({reason}): {listing(names)}."


def _findings(evidence: Evidence, check: str, fault: str, absence: str, unit: str) -> list[Finding]:
    scores = evidence.once(_scores)
    scored = [(offer, addition) for offer, addition in scores.scored if offer.check == check]
    if not scored:
        return []
    tried = [offer for offer in scores.tried if offer.check == check]
    real = [pair for pair in scored if pair[1].p_value < evidence.alpha / len(tried)]
    large: dict[str, tuple[_Offer, Addition]] = {}
    for offer, addition in sorted(real, key=lambda pair: not pair[0].plain):
        rival = _share(large[offer.subject][1]) if offer.subject in large else 0.0
        if _share(addition) >= max(LEAST_SHARE, min(2 * rival, rival + (1 - rival) / 4)):
            large[offer.subject] = offer, addition
    if not large:
        offer, addition = (real or scored)[0]
        text = f"No sign of {absence.format(counted(len({own.subject for own in tried}), unit))}."
        if real:
            text = f"The best further term, {addition.code}, is real but too small to matter ({_rise(addition)})."
        return [Finding("ok", text, "", (_statistic(addition),))]
    findings = []
    for offer, addition in large.values():
        gain = bic_gain(addition.n, addition.sse / addition.sse_before, addition.df)
        # A further column can mimic a curve or a region without making either less true of the model as written.
        spared = (*SHAPE, "response scale", "regional clustering") if check == FORM[-1] else ()
        text = f"{fault} {offer.subject}."
        advice = f"add {addition.code}: {_rise(addition)}"
        if addition.n < evidence.estimate.n:
            advice += f" on the {addition.n:,} rows that have it"
        if check == FORM[-1] and _named_after_response(evidence, offer.subject):
            advice += ", unless it is made from the response"
        remedy = Remedy(gain, term=addition.code, spares=spared)
        findings.append((gain, Finding("problem", text, advice, (_statistic(addition),), offer.subject, remedy)))
    return [finding for _, finding in sorted(findings, key=lambda pair: -pair[0])[:_MOST_FINDINGS]]


def _named_after_response(evidence: Evidence, column: str) -> bool:
    """As max_price is after price."""
    response = evidence.estimate.design.formula.response
    assert response is not None
    names = (re.escape(name.name) for name in names_in(response.expression))
    return any(re.search(rf"(?<![a-z]){name}(?![a-z])", column, re.IGNORECASE) for name in names)


def _share(addition: Addition) -> float:
    """Of the residual variance, so that degrees of freedom earn nothing by themselves."""
    return 1 - addition.sse / addition.sse_before * (addition.df_resid + addition.df) / addition.df_resid


def _rise(addition: Addition) -> str:
    before, after = addition.r_squared - addition.gain, addition.r_squared
    places = min(max(3, math.ceil(-math.log10(max(addition.gain, 1e-12)))), 12)
    return f"R² {before:z.{places}f} to {after:z.{places}f}"


def _statistic(addition: Addition) -> Statistic:
    return Statistic(f"F for {addition.code}", addition.f, addition.df, addition.p_value)


def _scores(evidence: Evidence) -> _Scores:
    """One pass scores all three checks. Where rows are many, only what shows on the sample is taken to that pass."""
    left_out: dict[str, list[str]] = defaultdict(list)
    offers = tried = [
        offer
        for offer in _offers(evidence, left_out)
        if evidence.suspects is None or offer.subject in evidence.suspects
    ]

    def score(on: Evidence) -> list[tuple[_Offer, Addition]]:
        by_candidate = {offer.candidate: offer for offer in offers}
        found = score_additions(on.model, list(by_candidate), _WIDEST)
        for offer in offers:
            if on is evidence and offer.plain and offer.check == FORM[-1] and offer.candidate.code in found.skipped:
                left_out[found.skipped[offer.candidate.code]].append(offer.subject)
        return [(by_candidate[addition.candidate], addition) for addition in found.scored]

    if not evidence.complete:
        with suppress(BetahatError):  # the sample may lack a level that the model needs
            screened = score(evidence.on_sample)
            leaders = {offer.check: offer for offer, _ in reversed(screened)}.values()
            offers = [offer for offer, own in screened if offer in leaders or _share(own) >= LEAST_SHARE / 4]
    scored = score(evidence)
    identities = {offer.subject for offer, own in scored if offer.check == FORM[-1] and own.sse < 1e-9 * own.sse_before}
    if identities:
        left_out["an exact function of the response and the predictors"] += sorted(identities)
    scored = [pair for pair in scored if pair[0].check != FORM[-1] or pair[0].subject not in identities]
    return _Scores(scored, tried, left_out)


def _curves(evidence: Evidence) -> Iterator[_Offer]:
    model, estimate = evidence.model, evidence.estimate
    lacking = {candidate.variables[0]: candidate for candidate in candidates.squares(estimate)}
    present = [degrees(variable.expression) for variable in estimate.design.formula.variables]
    for variable in estimate.design.formula.variables:
        code, node = variable.code, variable.expression
        if variable in lacking:
            yield _Offer(FORM[0], variable.name, lacking[variable])
            yield _Offer(FORM[0], variable.name, candidates.written(model, f"I({code}^2) + I({code}^3)"), False)
            spread = estimate.spreads.get(node.key) if isinstance(node, Name) else None
            if spread and 0 < spread.low < spread.high / 10:
                yield _Offer(FORM[0], variable.name, candidates.written(model, f"log({code})"), False)
        elif {node: 2} in present and {node: 3} not in present:
            yield _Offer(FORM[0], variable.name, candidates.written(model, f"I({code}^3)"))
        elif isinstance(node, Call) and node.function.endswith("poly") and isinstance(inner := node.arguments[0], Name):
            higher = getattr(node.arguments[1], "value", 0) + 1
            if higher <= 3 and not inner.lag:
                yield _Offer(FORM[0], inner.name, candidates.written(model, f"I({backticked(inner.name)}^{higher:g})"))


def _offers(evidence: Evidence, left_out: dict[str, list[str]]) -> Iterator[_Offer]:
    model = evidence.model
    yield from _curves(evidence)
    for candidate in candidates.interactions(model.estimate, _MOST_PAIRS):
        yield _Offer(FORM[1], ":".join(variable.name for variable in candidate.variables), candidate)
    for candidate in candidates.unused_columns(model):
        name, code = candidate.columns[0], candidate.code
        if evidence.suspects is not None and name not in evidence.suspects:
            continue
        if name not in evidence.rows.batch.columns:
            left_out["unreadable, or past the first 200"].append(name)
        elif evidence.suspects is None and (reason := unsuitable(evidence, name)):
            left_out[reason].append(name)
        else:
            yield _Offer(FORM[2], name, candidate)
            if model.source.kind(name) == "number" and len(set(evidence.numbers(name)[:1000].tolist())) > 2:
                yield _Offer(FORM[2], name, candidates.written(model, f"{code} + I({code}^2)"), False)
