"""Which columns outside a model would be silly to advise: identifiers, free text, and the response in disguise."""

from __future__ import annotations

import re
from itertools import takewhile

import numpy as np

from betahat.arrays import Floats
from betahat.diagnostics.evidence import Evidence
from betahat.formula.syntax import names_in
from betahat.sources.base import Levels

_IDENTIFIER = re.compile(
    r"(?i:(.*[\W_])?(id|uid|key|no|nr|num|row|obs|index|idx)\W*|id[\W_].*|unnamed.*)|.*[a-z]I[Dd]|\W*"
)
_TIME = re.compile(r"t|(.*[\W_])?(time|trend|date|day|week|month|quarter|year|hour|period)s?([\W_].*)?", re.IGNORECASE)


def unsuitable(evidence: Evidence, name: str) -> str | None:
    """What the column is instead of a predictor, judged on the sample; None if it may be one."""
    plan, column = evidence.estimate.design.plan, evidence.rows.batch.columns[name]
    factor = isinstance(column, Levels)
    values = np.where(column.codes < 0, np.nan, column.codes) if isinstance(column, Levels) else evidence.numbers(name)
    present = np.isfinite(values)
    values = values[present]
    distinct = len(np.unique(values))
    if distinct < 2:
        return "constant or empty"
    if factor and distinct > max(len(values) / 3, 2):
        return "identifiers or free text"
    timelike = name == plan.time or evidence.model.source.kind(name) == "date" or _TIME.fullmatch(name)
    if not factor and not timelike and distinct > 0.95 * len(values) and not (values % 1).any():
        counter = abs(np.ptp(values) / (evidence.estimate.n + sum(evidence.estimate.sample.dropped.values())) - 1) < 0.1
        if _IDENTIFIER.fullmatch(name) or (counter and (np.diff(values) > 0).all()):
            return "identifiers or free text"
    assert plan.formula.response is not None
    own = [evidence.numbers(one.key) for one in names_in(plan.formula.response.expression) if one.key in plan.numeric]
    responses = [response[present] for response in (evidence.response, *own[:1])]
    if not timelike and any(_follows(values, response, factor) for response in responses):
        return "made from the response"
    if not factor and any(_is_ratio(values, responses[-1], other[present]) for other in _earlier(evidence, name)):
        return "made from the response"
    return None


def _follows(values: Floats, response: Floats, factor: bool) -> bool:
    """Whether the column is a monotone function of the response, or the response cut into bands."""
    _, groups, counts = np.unique(values, return_inverse=True, return_counts=True)
    means = np.bincount(groups, response) / counts
    ranks = np.argsort(np.argsort(means))[groups] if factor else groups if means[-1] > means[0] else -groups
    order = np.lexsort((response, ranks))
    steps, edges = np.diff(response[order]), np.diff(ranks[order]) > 0
    if (steps < 0).any() or len(values) < 8 or counts.max() > len(values) - 3:
        return False
    # A strong factor also parts the responses, but leaves gaps between its groups.
    spread = np.sqrt(np.mean(np.square(response - means[groups])))
    widest = spread * (0.5 if len(counts) <= 5 else 3)
    return bool(len(counts) > len(values) / 3 or np.median(steps[edges]) <= widest or not spread)


def _earlier(evidence: Evidence, name: str) -> list[Floats]:
    """The model's numeric columns, then the others up to this one: a derived column follows its parts."""
    columns = takewhile(lambda pair: pair[0] != name, evidence.rows.batch.columns.items())
    return [own for _, own in columns if not isinstance(own, Levels)]


def _is_ratio(values: Floats, response: Floats, other: Floats) -> bool:
    """Whether the column is the response over, or times, a third, up to its unit and rounding: a price per area."""
    triples = np.abs(np.array([values[:200], response[:200], other[:200]], np.float64))
    logs = np.log(triples[:, (np.isfinite(triples) & (triples > 0)).all(axis=0)])
    if logs.shape[1] < 8:
        return False
    own, theirs, third = logs
    return bool(min((own - theirs + third).std(), (own - theirs - third).std()) < 0.01 * logs.std(axis=1).min())
