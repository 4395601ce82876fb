"""Repeated units: a column outside the model, such as a person's or a firm's number, whose rows' residuals agree."""

from __future__ import annotations

import re

import numpy as np

from betahat.arrays import Floats, Indices
from betahat.diagnostics.evidence import Evidence
from betahat.diagnostics.finding import Finding, Statistic, not_checked, strength, verdict_of
from betahat.diagnostics.notes import RepeatedUnits
from betahat.diagnostics.remedy import Remedy
from betahat.diagnostics.statistics import intraclass_correlation
from betahat.formula.syntax import backticked
from betahat.sources.base import Levels

IDENTIFIER = re.compile(
    r"(?i:(.*[\W_])?(id|uid|key|no|nr|num|row|obs|index|idx)\W*|id[\W_].*|unnamed.*)|.*[a-z]I[Dd]|\W*"
)
_UNIT = re.compile(
    r"(.*[\W_])?(subj(ect)?|person|patient|participant|individual|child|worker|household|family|firm|company|country"
    r"|state|county|cluster|unit|animal|litter|plant|tree|batch|site|store|(.{2,}|)(id|code))s?",
    re.IGNORECASE,
)
_TIME = re.compile(r"t|(.*[\W_])?(time|trend|date|day|week|month|quarter|year|hour|period)s?([\W_].*)?", re.IGNORECASE)
_FEWEST_CLUSTERS = 10
_LEAST_CORRELATION = 0.1


def is_time(evidence: Evidence, name: str) -> bool:
    plan = evidence.estimate.design.plan
    return name == plan.time or evidence.model.source.kind(name) == "date" or bool(_TIME.fullmatch(name))


def _is_named(name: str) -> bool:
    return bool(IDENTIFIER.fullmatch(name) or _UNIT.fullmatch(name))


def unit_columns(evidence: Evidence) -> dict[str, tuple[Indices, Indices]]:
    """The columns that look like units' names, each with the places in `rows` that share a unit, and their units.

    A few levels are a factor, and repeated numbers a measurement, unless the name or the design says otherwise.
    """
    plan, found = evidence.estimate.design.plan, {}
    modelled = {name.key for name in plan.formula.inputs}
    for name in dict.fromkeys((*evidence.others, *plan.clusters)):
        values = evidence.numbers(name)
        present, text = np.flatnonzero(np.isfinite(values)), isinstance(evidence.rows.batch.columns[name], Levels)
        if name in modelled or len(present) < len(values) / 2 or (values[present] % 1).any():
            continue
        _, groups, counts = np.unique(values[present], return_inverse=True, return_counts=True)
        named = name in (*plan.clusters, plan.unit) or _is_named(name)
        if len(counts) < (5 if named else _FEWEST_CLUSTERS) or (counts > 1).sum() < 4:
            continue
        balanced = counts.std() < 0.2 * counts.mean()
        in_runs = np.count_nonzero(np.diff(groups)) < len(counts) and counts.mean() >= 2
        labels = text or _are_labels(evidence.scaled[present], groups, counts)
        if name in plan.clusters or (
            not is_time(evidence, name) and (named or (labels and (balanced or in_runs or len(counts) >= 30)))
        ):
            shared = counts[groups] > 1
            found[name] = present[shared], np.unique(groups[shared], return_inverse=True)[1]
    return found


def _are_labels(residuals: Floats, groups: Indices, counts: Indices) -> bool:
    """Whether whole numbers are spread evenly, as codes are, and their residuals follow no smooth curve."""
    means = (np.bincount(groups, residuals) / counts)[counts > 1]
    rough = np.mean(np.square(np.diff(means))) > means.var()
    return bool(rough and np.quantile(counts, 0.9) <= 4 * np.quantile(counts, 0.25) and np.median(counts) >= 2)


def repeated_units(evidence: Evidence) -> Finding:
    """The one-way F test of the residuals by each such column, in whatever order the rows are."""
    units, clusters = evidence.once(unit_columns), evidence.estimate.design.plan.clusters
    if not units:
        return not_checked("no unit")
    residuals, found = np.clip(evidence.scaled, -3, 3), []  # one wild row must not speak for its unit
    for name, (places, groups) in units.items():
        correlation, test = intraclass_correlation(residuals[places], groups)
        count, first = int(groups.max()) + 1, places[np.unique(groups, return_index=True)[1]]
        # Moulton's factor: in large units even a slight correlation doubles the variance of a mean.
        moulton = 1 + correlation * (evidence.estimate.n / len(evidence.rows) * len(places) / count - 1)
        large = correlation >= _LEAST_CORRELATION or (correlation >= 0.02 and moulton >= 2)
        # An unnamed column of numbers may only stand for a measurement that the model lacks.
        guessed = not _is_named(name) and not isinstance(evidence.rows.batch.columns[name], Levels)
        judged = strength(test.p_value, evidence.alpha, large, len(units) * (1000 if guessed else 1))
        handled = judged in ("clear", "doubtful") and share_of_pairs(evidence, places, first[groups]) > 0.95
        total = len(np.unique(evidence.numbers(name)[np.isfinite(evidence.numbers(name))]))
        known = total if evidence.complete else None
        note = RepeatedUnits(judged, test.p_value, name, known, correlation, clusters, handled)
        verdict = "handled" if handled else "doubtful" if clusters and judged == "clear" else verdict_of(judged)
        remedy = _remedy(evidence, name, total) if verdict in ("problem", "doubtful") and not clusters else None
        statistics = Statistic(f"F of residuals by {name}", *test), Statistic("intraclass correlation", correlation)
        found.append(Finding(verdict, note, statistics, remedy, (name,), gain=correlation * (1 + (total >= 30))))
    order = ("problem", "handled", "doubtful", "ok")
    return min(found, key=lambda finding: (order.index(finding.verdict), -finding.gain))


def _remedy(evidence: Evidence, name: str, units: int) -> Remedy:
    """Clustered errors or, for too few units, a level for each, unless that would swallow a predictor."""
    levels = Remedy(added=(f"C({backticked(name)})",))
    if units < _FEWEST_CLUSTERS and evidence.after(levels).estimate.aliased.sum() <= evidence.estimate.aliased.sum():
        return levels
    return Remedy(cluster=name)


def share_of_pairs(evidence: Evidence, first: Indices, second: Indices) -> float:
    """The share of these pairs of rows that lie within one of the fit's clusters; 0 if it has none."""
    together = np.zeros(len(first), bool)
    for groups in map(evidence.numbers, evidence.estimate.design.plan.clusters):
        together |= groups[first] == groups[second]
    return float(together.mean())
