"""Checks on the response: whether it is a measurement at all, and whether it wants another scale."""

from __future__ import annotations

import math

import numpy as np
from scipy.special import chdtrc

from betahat.arrays import Floats
from betahat.diagnostics.evidence import Evidence
from betahat.diagnostics.finding import Finding, Statistic, not_checked, strength, verdict_of
from betahat.diagnostics.notes import KindOfResponse, ScaleOfResponse, Strength
from betahat.diagnostics.scales import PARABOLA, POWERS, ScaleSearch
from betahat.diagnostics.variance import robust_errors

_FEW_VALUES = 5
_PILE = 0.2


def kind_of_response(evidence: Evidence) -> Finding:
    """Two values, a handful of them, or a pile of rows at a floor or a ceiling."""
    name, robust = evidence.left_side.name, evidence.covariance
    values, counts = np.unique(evidence.response, return_counts=True)
    n, end = counts.sum(), 0 if counts[0] >= counts[-1] else -1
    if evidence.binary:
        note = KindOfResponse("two values", name, tuple(values), counts[-1] / n, robust)
        return Finding("handled", note) if robust else Finding("problem", note, remedy=robust_errors(evidence))
    if len(values) <= _FEW_VALUES and n >= 4 * _FEW_VALUES:
        return Finding("doubtful", KindOfResponse("few values", name, tuple(values), math.nan, robust))
    if counts[end] >= max(_PILE * n, 8, 2 * counts[1:-1].max()):
        return Finding("doubtful", KindOfResponse("pile", name, (values[end],), counts[end] / n, robust))
    return Finding("ok", KindOfResponse("measurement", name, (), math.nan, robust))


def response_scale(evidence: Evidence) -> Finding:
    """The best other scale of the response against the present one, each with the predictors' scales that suit it."""
    if evidence.binary:
        return not_checked("two values")
    search = evidence.once(ScaleSearch)
    if search.obstacle or search.response is None:
        return not_checked(search.obstacle or "compound response", search.response.name.key if search.response else "")
    as_it_is, (kept, *others) = search.choice(search.current, {}), search.choices()
    other = min(others, key=lambda choice: choice.score, default=kept)
    gain = as_it_is.deviance - other.deviance
    p_value = float(chdtrc(1 + len(other.predictors), max(gain, 0)))
    found: Strength = strength(p_value, 2 * evidence.alpha, True) if other.score < kept.score else "none"
    # Over a narrow range a scale can only straighten, which is no gain if the predictors must change as well.
    if search.narrow and (other.predictors or search.nonadditivity() > 0.01):
        found = "none"
    if other.deviance > kept.deviance - 2 and PARABOLA not in kept.predictors.values():
        found = "none"  # the predictors' scales do it all

    count, n = len(search.responses), len(evidence.rows)
    profile, statistics = search.deviances({})[count:], []
    if len(profile):
        df = evidence.on_sample.estimate.df_resid - 1
        ratio = max(as_it_is.deviance - profile.min(), 0) * n / df
        statistics = [
            Statistic("Box-Cox", ratio, 1, chdtrc(1, ratio)),
            Statistic("Box-Cox power", _best_power(profile)),
        ]
    chosen = other if found != "none" else kept
    power = _best_power(search.deviances(chosen.predictors)[count:]) if len(profile) else math.nan
    assumed = search.remedy(chosen.response, chosen.predictors)
    predictors = (*(new for _, new in assumed.replaced), *assumed.added)
    note = ScaleOfResponse(found, p_value, evidence.left_side.code, assumed.response or "", predictors, power)
    if found != "none" or not statistics:
        statistics.insert(0, Statistic("likelihood ratio of scales", max(gain, 0), 1 + len(other.predictors), p_value))
    remedy = assumed if verdict_of(found) != "ok" else None
    subjects = (assumed.response,) if assumed.response else ()
    gain -= (1 + len(other.predictors)) * math.log(n) / 2
    return Finding(verdict_of(found), note, tuple(statistics), remedy, subjects, gain=gain)


def _best_power(deviances: Floats) -> float:
    """The lowest point of the parabola through the grid's lowest point and its neighbours."""
    place = int(np.argmin(deviances))
    if place in (0, len(deviances) - 1):
        return float(POWERS[place])
    before, at, after = deviances[place - 1 : place + 2]
    return float(POWERS[place] + 0.05 * (before - after) / max(before - 2 * at + after, 1e-300))
