"""Units, such as people or firms: whether their rows' residuals agree, and whether they suffice as clusters."""

from __future__ import annotations

import re
from contextlib import suppress
from dataclasses import replace

import numpy as np
from scipy.special import stdtrit

from betahat.arrays import Floats, Indices
from betahat.design.transforms import lone_column
from betahat.diagnostics.evidence import Evidence, moves
from betahat.diagnostics.finding import Finding, Statistic, not_checked, strength, verdict_of
from betahat.diagnostics.notes import Absorbing, ClusterSizes, RepeatedUnits
from betahat.diagnostics.remedy import Remedy
from betahat.diagnostics.statistics import intraclass_correlation
from betahat.errors import BetahatError
from betahat.estimation.covariance import with_covariance
from betahat.formula.syntax import backticked
from betahat.inference.distributions import ratio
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
_FEWEST_CLUSTERS, _FEW_CLUSTERS, _MANY_CLUSTERS = 10, 30, 200
_LEAST_WIDENING = 1.2
_LEAST_CORRELATION = 0.1


def is_time(evidence: Evidence, name: str) -> bool:
    plan = evidence.plan
    return name == plan.time or evidence.model.source.kind(name) == "date" or bool(_TIME.fullmatch(name))


def _is_named(name: str) -> bool:
    return bool(IDENTIFIER.fullmatch(name) or _UNIT.fullmatch(name))


def panel_unit(evidence: Evidence) -> str | None:
    """The column named as the unit; or else the absorbed one with most levels that is no time, if times repeat."""
    plan, absorbed = evidence.plan, evidence.estimate.absorbed
    if plan.unit or not absorbed or (plan.time and len(np.unique(evidence.numbers(plan.time))) == len(evidence.rows)):
        return plan.unit
    sizes = {
        name.key: len(counts)
        for term, counts in zip(plan.formula.absorbed, absorbed.counts, strict=True)
        if len(term.variables) == 1 and (name := lone_column(term.variables[0].expression))
        if not name.lag and not is_time(evidence, name.key)
    }
    return max(sizes, key=sizes.__getitem__, default=None)


def unit_columns(evidence: Evidence) -> dict[str, tuple[Indices, Indices]]:
    """The columns that look like units' names, each with the places in `rows` that share a unit, and their units.

    A few levels are a factor, and repeated numbers a measurement, unless the name or the design says otherwise.
    """
    plan, found = evidence.plan, {}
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
        labels = text or _are_labels(evidence.standardized[present], groups, counts)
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
    units, clusters = evidence.once(unit_columns), evidence.plan.clusters
    if not units:
        return not_checked("no unit")
    residuals, found = np.clip(evidence.standardized, -3, 3), []  # one wild row must not speak for its unit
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
    first_found = min(found, key=lambda finding: (order.index(finding.verdict), -finding.gain))
    return _with_absorbing(evidence, first_found) if first_found.verdict == "problem" else first_found


def _with_absorbing(evidence: Evidence, finding: Finding) -> Finding:
    """Clusters mend the errors alone. If a slope within units differs much from the present one, offer it as well."""
    if (remedy := finding.remedy) and remedy.cluster and not evidence.original:
        with suppress(BetahatError):
            absorbing = replace(remedy, absorbed=(backticked(remedy.cluster),))
            within = evidence.whole_fit(absorbing).estimate
            moved = moves(evidence.estimate, within, lost=False)
            if moved and moved[0].distance >= 2 and within.df_model:
                lost = (term.name for term, span in within.design.terms.items() if within.aliased[span].all())
                advice = Absorbing(remedy.cluster, remedy.cov, moved, tuple(lost))
                return replace(finding, alternative=absorbing, advice=advice)
    return finding


def _remedy(evidence: Evidence, name: str, units: int) -> Remedy | None:
    """Clustered errors or, for too few units, a level for each, unless that would swallow a predictor."""
    levels = Remedy(added=(f"C({backticked(name)})",))
    if units < _FEWEST_CLUSTERS and evidence.after(levels).estimate.aliased.sum() <= evidence.estimate.aliased.sum():
        return levels
    return clustering(evidence, name, fewest=2)


def clustering(evidence: Evidence, name: str, fewest: int = _FEWEST_CLUSTERS) -> Remedy | None:
    """Errors clustered by a column, with the correction that few or uneven clusters need; None if they are too few."""
    if len(np.unique(evidence.numbers(name))) < fewest:
        return None
    return Remedy(cluster=name, cov="CR2" if _effective_count(evidence, name) < _FEW_CLUSTERS else None)


def _effective_count(evidence: Evidence, name: str) -> float:
    """So many equal clusters would give two rows the same chance of sharing one."""
    sizes = np.bincount(np.unique(evidence.numbers(name), return_inverse=True)[1], evidence.weights)
    return float(sizes.sum() ** 2 / (sizes @ sizes)) + 1e-9


def few_clusters(evidence: Evidence) -> Finding:
    """The usual clustered errors are too small where clusters are few or uneven, or a predictor varies in few."""
    estimate, ways = evidence.estimate, evidence.plan.clusters
    if not ways or not estimate.robust or not estimate.robust.clusters:
        return not_checked("no clusters")
    effective, count, way = min(
        (_effective_count(evidence, way), count, way)
        for count, way in zip(estimate.robust.clusters.counts, ways, strict=True)
    )
    corrected, term, widening = bool(estimate.robust.satterthwaite), "", 1.0
    if effective < _MANY_CLUSTERS and len(ways) == 1 and not corrected:
        with suppress(BetahatError):
            both = with_covariance(evidence.model, "CR2").estimate, estimate
            ratios = np.nan_to_num(ratio(*(one.std_errors * stdtrit(one.coef_df, 0.975) for one in both)))
            ratios[: estimate.design.formula.intercept and bool(estimate.rank > 1 or estimate.absorbed)] = 0
            term, widening = estimate.design.names[int(np.argmax(ratios))] * bool(ratios.any()), float(ratios.max())
    few = effective < _FEW_CLUSTERS or widening >= _LEAST_WIDENING
    note = ClusterSizes(way, count, effective if evidence.complete or few else count, few, corrected, term, widening)
    statistics = (Statistic("effective number of clusters", effective),)
    if few and term:
        return Finding("problem", note, statistics, Remedy(cov="CR2"), (way,))
    return Finding("ok" if not few else "handled" if corrected else "doubtful", note, statistics)


def share_of_pairs(evidence: Evidence, first: Indices, second: Indices) -> float:
    """The share of these pairs of rows that lie within one of the fit's clusters; 0 if it has none."""
    together = np.zeros(len(first), bool)
    for groups in map(evidence.numbers, evidence.plan.clusters):
        together |= groups[first] == groups[second]
    return float(together.mean())
