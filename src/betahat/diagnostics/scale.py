"""Whether the response wants another scale: Box and Cox's profile likelihood."""

from __future__ import annotations

import math

import numpy as np
from scipy.special import chdtrc, exprel

from betahat.arrays import Floats
from betahat.diagnostics.evidence import Evidence
from betahat.diagnostics.finding import LEAST_SHARE, Finding, Remedy, Statistic, bic_gain, not_checked
from betahat.diagnostics.sums import explained
from betahat.estimation.hat import pieces, scaled_gram, weighted, whitened
from betahat.formula.syntax import Call, Name, backticked, degrees

_POWERS = np.arange(-20, 21) / 10
_LADDER = {0.0: "log({})", 1.0: "{}", 0.5: "sqrt({})", -1.0: "I(1/{})", 2.0: "I({}^2)"}
"""The scales worth advising, the easiest to read first."""


def response_scale(evidence: Evidence) -> list[Finding]:
    """Compare the scale in use with the best power of the response, and advise the plainest that is about as good."""
    estimate, formula = evidence.estimate, evidence.estimate.design.formula
    assert formula.response is not None
    match [*degrees(formula.response.expression).items()]:
        case [(Call("log" | "log2" | "log10", (Name() as name,)), 1)]:
            current = 0.0
        case [(Call("sqrt", (Name() as name,)), 1)]:
            current = 0.5
        case [(Name() as name, power)] if power in _LADDER and power:
            current = power
        case _:
            return not_checked("The response is not a power or the log of one column.")
    if formula.offsets or not estimate.centred:
        return not_checked("With an offset, or with no intercept, the model is tied to the response's scale.")
    if name.lag or name.key not in estimate.spreads or estimate.spreads[name.key].low <= 0:
        return not_checked(f"Not every value of {name.key} is a positive number, as a log or a power needs.")
    logs = np.log(evidence.numbers(name.key))
    if len(np.unique(logs)) < 3 or not 1e-9 < np.ptp(logs) < 100:
        return not_checked(f"The values of {name.key} are too few, or too extreme, to compare powers.")

    sse = _profile(evidence, logs - logs.mean())
    n, by_power = len(logs), dict(zip(_POWERS.tolist(), sse.tolist(), strict=True))
    best = _peak(np.log(sse))
    df = n * (estimate.df_resid - 1) / estimate.n  # Bartlett's correction, without which small samples cry wolf

    def worse(power: float, least: float, alpha: float) -> bool:
        return bool(
            least < (1 - LEAST_SHARE) * by_power[power] and chdtrc(1, df * math.log(by_power[power] / least)) < alpha
        )

    ratio = n * math.log(by_power[current] / sse.min())
    statistics = (Statistic("Box-Cox", ratio, 1, chdtrc(1, ratio)), Statistic("Box-Cox power", best))
    power_text = f"the best power is {best:z.2f}, where 0 is the log"
    least = min(by_power[power] for power in _LADDER)
    chosen = next(power for power in _LADDER if not worse(power, least, 0.05))
    if not worse(current, by_power[chosen], evidence.alpha):
        text = f"No other scale of {name.key} is clearly better ({power_text})."
        return [Finding("ok", text, "", statistics)]
    code = _LADDER[chosen].format(backticked(name.name))
    text = f"The model suits {code} better than {formula.response.code} ({power_text})."
    remedy = Remedy(bic_gain(n, by_power[chosen] / by_power[current], 0.5), response=code)
    return [Finding("problem", text, f"use {code} as the response", statistics, code, remedy)]


def _profile(evidence: Evidence, logs: Floats) -> Floats:
    """The SSE of (y^λ - 1)/λ for each power. With y over its geometric mean, these compare as likelihoods do."""
    estimate = evidence.estimate
    gram, across, total = np.zeros((estimate.rank, estimate.rank)), np.zeros((estimate.rank, len(_POWERS))), 0.0
    for block in evidence.blocks():
        own, roots = logs[block.span, None], weighted(block, np.ones(len(block)))
        responses = own * exprel(own * _POWERS) * roots[:, None]
        gram += scaled_gram(estimate, block, roots)
        for rows in pieces(estimate, len(block)):
            across += whitened(estimate, block, rows).T @ (responses[rows] * roots[rows, None])
        total = total + np.square(responses).sum(axis=0)
    sse: Floats = np.maximum(total - explained(gram, across)[0], 1e-14 * total)
    return sse


def _peak(heights: Floats) -> float:
    """The lowest point of the parabola through the grid's lowest point and its neighbours."""
    place = int(np.argmin(heights))
    if place in (0, len(heights) - 1):
        return float(_POWERS[place])
    before, at, after = heights[place - 1 : place + 2]
    return float(_POWERS[place] + 0.05 * (before - after) / max(before - 2 * at + after, 1e-300))
