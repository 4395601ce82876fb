"""Outliers, which fit badly, and influential rows, which move the fit: singly, and in small sets."""

from __future__ import annotations

import math
from collections.abc import Iterator
from contextlib import suppress

import numpy as np

from betahat.arrays import Floats, Indices
from betahat.diagnostics.evidence import Evidence, moves
from betahat.diagnostics.finding import DOUBT, Finding, Statistic, Verdict, bic_gain, not_checked, verdict_of
from betahat.diagnostics.masking import NONE_MASKED, Masked, masked_rows, subset_fit
from betahat.diagnostics.notes import InfluentialRows, Move, NoInfluence, Outliers, Strength
from betahat.diagnostics.remedy import Remedy
from betahat.diagnostics.residual_sums import outlier_limit
from betahat.diagnostics.sample import RowSample
from betahat.diagnostics.statistics import cooks_distance
from betahat.errors import BetahatError
from betahat.inference.distributions import f_p_value, t_p_value

FEW_ROWS, MOST_ROWS = 5, 50
"""More rows than the most are a feature of the data, and nobody is told to leave them out."""
_LEAST_COOKS, _LEAST_DFBETAS = 0.5, 1.0
_WIDEST = 60


def _dense_fit(evidence: Evidence) -> tuple[Floats, Floats] | None:
    """Q and the weighted residuals over s, for a model that is small enough to hold them."""
    estimate = evidence.estimate
    if not evidence.complete or not 0 < estimate.n - estimate.df_resid <= _WIDEST:
        return None
    roots, q = np.sqrt(evidence.weights), evidence.orthonormal(evidence.rows)
    if estimate.absorbed:
        dummies = np.hstack([np.eye(codes.max() + 1)[codes] for codes in evidence.levels(evidence.rows)])
        dummies *= roots[:, None]
        basis = np.linalg.svd(dummies - q @ (q.T @ dummies), full_matrices=False)[0]
        q = np.hstack([q, basis[:, : estimate.absorbed.df]])
    return q, evidence.rows.measures.residual * roots / estimate.sigma


def _is_survey(evidence: Evidence) -> bool:
    """A row's weight then says how much it counts, and not how closely it should fit."""
    return evidence.plan.weighting == "sampling"


def _before_gap(sizes: Floats) -> int:
    """How many of these falling sizes come before the last gap. In any tail the gaps narrow with the rank."""
    ranks = np.arange(1, len(sizes))
    least = np.where(ranks <= FEW_ROWS, 1 + ranks**-0.5, 2)  # many rows must be a group of their own
    return int(np.flatnonzero(sizes[:-1] / least > sizes[1:]).max(initial=-1)) + 1


def _masked(evidence: Evidence) -> Masked:
    """Rows that only a resistant fit shows. More than a few with no gap among them are just a long tail."""
    dense = evidence.once(_dense_fit)
    if dense is None or evidence.estimate.df_resid < 12 or _is_survey(evidence):
        return NONE_MASKED
    counts = np.unique(evidence.response, return_counts=True)[1]
    if len(counts) < 6 or counts.max() > counts.sum() / 4:  # a resistant fit would only pass through the ties
        return NONE_MASKED
    found = masked_rows(*dense, evidence.seed)
    if len(found.places) > max((apart := _before_gap(found.sizes)) + 2, min(FEW_ROWS, evidence.estimate.n // 5)):
        found = found._replace(places=found.places[:apart])
    return found if len(found.places) > 1 else NONE_MASKED


def outliers(evidence: Evidence) -> Finding:
    """The largest studentized residual, with Bonferroni's allowance for n rows; and the same for a masked set."""
    if evidence.binary:
        return not_checked("two values")
    estimate, measures, masked = evidence.estimate, evidence.sample.measures, evidence.once(_masked)
    sizes = np.nan_to_num(np.abs(measures.studentized), posinf=np.inf)
    order, df = np.argsort(-sizes, kind="stable"), estimate.df_resid - 1
    p_value = min(1.0, evidence.sums.powers[0] * float(t_p_value(sizes[order[0]], df)))
    statistics = [Statistic("Bonferroni", measures.studentized[order[0]], df, p_value)]
    count = max(evidence.sums.outliers, 1)
    apart = _before_gap(sizes[order[: min(count, MOST_ROWS) + 1]])
    if evidence.sums.outliers and not evidence.complete:  # without the worst rows s is smaller, and the next stand out
        left = 1 - np.square(np.nan_to_num(measures.standardized[order])).cumsum() / estimate.df_resid
        beyond = sizes[order[1:]] > 0.99 * outlier_limit(estimate, evidence.alpha) * np.sqrt(np.maximum(left[:-1], 0))
        count = max(count, 1 + int(np.argmin(np.append(beyond, False))))
    count = apart if apart and count > apart + FEW_ROWS else count
    places = order[:count]
    hidden = len(masked.places) > count and masked.chance < max(evidence.alpha, min(p_value, DOUBT))
    if hidden:
        places, count, p_value, apart = masked.places, len(masked.places), masked.chance, _before_gap(masked.sizes)
        statistics.append(Statistic("Bonferroni for a set of rows", count, p_value=p_value))
    judged: Strength = "clear" if p_value < evidence.alpha else "doubtful" if p_value < 2 * DOUBT else "none"
    rows = list(dict.fromkeys(measures.row[places[:MOST_ROWS]].tolist()))
    size = measures.residual[places[0]], measures.studentized[places[0]]
    note = Outliers(judged, p_value, evidence.labelled(rows), count, *size, hidden, bool(apart))
    if judged == "none":
        return Finding("ok", note, tuple(statistics))
    verdict = verdict_of(judged) if apart or count <= FEW_ROWS else "doubtful"
    remedy = Remedy(exclude=tuple(sorted(rows))) if count <= MOST_ROWS and (apart or count <= FEW_ROWS) else None
    return Finding(verdict, note, tuple(statistics), remedy, rows=tuple(sorted(rows)), gain=_gain(evidence, places))


def influence(evidence: Evidence) -> Finding:
    """Name the rows that move a coefficient by much. They are a problem where the other rows contradict them, too."""
    estimate, measures = evidence.estimate, evidence.sample.measures
    if estimate.rank <= bool(estimate.absorbed):
        return not_checked("no predictor")
    distances = np.nan_to_num(measures.cooks_distance)
    top = int(np.argmax(distances))
    of_slopes = bool(estimate.absorbed)
    statistics = (Statistic("Cook's distance" + " of the slopes" * of_slopes, distances[top]),)
    for places, grave, contradicted in _suspects(evidence, distances):
        rows = np.unique(measures.row[places]).tolist()
        remedy = Remedy(exclude=tuple(rows))
        moved: tuple[Move, ...] = ()
        with suppress(BetahatError):  # the other rows may be too few for a fit
            moved = moves(estimate, evidence.whole_fit(remedy).estimate)
        alone, distance = (measures.leverage[places] == 1).any(), moved[0].distance if moved else 0.0
        if alone or distance >= _LEAST_DFBETAS / 2:
            pull, gain = (
                (math.nan, math.inf) if alone else (_joint_cooks_distance(evidence, places), _gain(evidence, places))
            )
            decisive = distance >= 2 * _LEAST_DFBETAS and not alone and _are_at_odds(evidence, places)
            found = InfluentialRows(evidence.labelled(rows), pull, moved, contradicted or decisive, of_slopes)
            verdict: Verdict = "problem" if alone or decisive or (grave and distance >= _LEAST_DFBETAS) else "doubtful"
            return Finding(verdict, found, statistics, remedy if moved else None, rows=tuple(rows), gain=gain)
    (row,) = evidence.labelled([int(measures.row[top])])
    note = NoInfluence(row, distances[top], estimate.n - int(evidence.sums.powers[0]), of_slopes)
    return Finding("ok", note, statistics)


def _suspects(evidence: Evidence, distances: Floats) -> Iterator[tuple[Indices, bool, bool]]:
    """Sets of rows to try the fit without; for each, whether it is grave, and whether the other rows contradict it."""
    estimate = evidence.estimate
    if len(alone := _setting_a_slope(evidence)):
        yield alone, True, False
    large = np.argsort(-distances, kind="stable")[: min(np.count_nonzero(distances >= _LEAST_COOKS), FEW_ROWS)]
    chance = _chance_of_distance(distances, evidence) if len(large) else 1.0
    contradicted = chance < DOUBT and not evidence.binary
    grave = contradicted and chance < evidence.alpha * (1 if distances.max() < 1 else 3)
    masked = evidence.once(_masked)
    if (
        0 < len(masked.places) <= MOST_ROWS
        and masked.chance < 1
        and (pull := _joint_cooks_distance(evidence, masked.places)) >= 1
    ):
        clear = masked.chance < 3 * evidence.alpha or (pull >= 10 and estimate.df_resid >= 20)
        yield np.union1d(masked.places, large[: 0 if clear else None]), clear or grave, True
    if len(places := _one_after_another(evidence, large)):
        yield places, grave, contradicted
    if len(large) and len(places) > 1:  # their pulls may have cancelled
        yield large[:1], grave, contradicted


def _one_after_another(evidence: Evidence, large: Indices) -> Indices:
    """These rows, and the few that move the fit or a slope by much once those before them are out."""
    dense, estimate = evidence.once(_dense_fit), evidence.estimate
    if dense is None:
        return large
    (q, e), kept = dense, np.ones(estimate.n, bool)
    kept[large] = False
    k = q.shape[1]
    slopes = np.pad(estimate.inverse_factor[_slopes(evidence)], ((0, 0), (0, k - estimate.rank)))
    for _ in range(min(4, max(estimate.df_resid // 10, 1)) - len(large)):
        fit, df = subset_fit(q, e, kept), kept.sum() - k
        h = np.where(kept & (fit.leverage < 1 - 1e-6), fit.leverage, 0.0)
        r = np.where(h > 0, fit.residuals, 0.0) / np.sqrt(fit.sse / df * (1 - h))
        t = r * np.sqrt((df - 1) / np.maximum(df - r * r, 1e-12))
        errors = np.sqrt(np.einsum("ij,ij->i", slopes @ fit.inverse, slopes))
        dfbetas = np.abs(q @ (fit.inverse @ slopes.T / errors)).max(axis=1, initial=0) * np.abs(t) / np.sqrt(1 - h)
        sizes = np.maximum(np.sqrt(cooks_distance(r, h, k) / _LEAST_COOKS), dfbetas / _LEAST_DFBETAS)
        if sizes.max() < 1:
            break
        kept[np.argmax(sizes)] = False
    return np.flatnonzero(~kept)


def _slopes(evidence: Evidence) -> list[int]:
    """The columns that are numbers, and belong to no level of a factor."""
    columns = evidence.design.layout.columns
    return [j for j in evidence.estimate.kept if columns[j].product and not columns[j].cell]


def _setting_a_slope(evidence: Evidence) -> Indices:
    """Rows of leverage 1, other than the only row of a level or of a 0/1 column, which was meant to be fitted alone."""
    estimate, sample = evidence.estimate, evidence.sample
    alone = np.flatnonzero(sample.measures.leverage == 1)[:MOST_ROWS]
    if not len(alone):
        return alone
    columns = estimate.design.layout.columns
    measured = [
        j
        for j in _slopes(evidence)
        if not all(np.isin(evidence.values(one)[which], (0, 1)).all() for one, which in columns[j].product)
    ]
    slopes = estimate.inverse_factor[measured]
    shares = evidence.orthonormal(sample.take(alone)) @ slopes.T / np.linalg.norm(slopes, axis=1)
    return np.compress(np.abs(shares).max(axis=1, initial=0) > 0.5, alone)


def _deleted(evidence: Evidence, places: Indices) -> tuple[Floats, float]:
    """Without these rows: the change in Q'y's coefficients, and the fall in SSE, both in units of s."""
    rows, weights = evidence.sample.take(places), evidence.plan.weights
    q, e = evidence.orthonormal(rows), rows.measures.residual / evidence.estimate.sigma
    roots = np.ones(len(e)) if weights is None else np.sqrt(np.asarray(rows.batch.columns[weights]))
    hat = q @ q.T + _between_levels(evidence, rows) * np.outer(roots, roots)
    errors = np.linalg.lstsq(np.eye(len(e)) - hat, e * roots, 1e-10)[0]
    return (q.T @ errors)[bool(evidence.estimate.absorbed) :], float(e * roots @ errors)


def _between_levels(evidence: Evidence, rows: RowSample) -> Floats | float:
    """What absorbed factors add to the hat matrix of a few rows; in large data, the largest factor alone."""
    if not (absorbed := evidence.estimate.absorbed):
        return 0.0
    levels = evidence.levels(rows)
    codes, totals = max(zip(levels, absorbed.indicators.weights, strict=True), key=lambda pair: len(pair[1]))
    part = absorbed.indicators.covariance(levels) if evidence.complete else (codes == codes[:, None]) / totals[codes]
    return part - 1 / evidence.estimate.total_weight


def _joint_cooks_distance(evidence: Evidence, places: Indices) -> float:
    """Cook's distance of several rows together: |Δŷ|² / (k s²)."""
    return float(np.square(_deleted(evidence, places)[0]).mean())


def _are_at_odds(evidence: Evidence, places: Indices) -> bool:
    """Whether the F test of a term for each of a few rows, chosen for their pull, shows that the others miss them."""
    count, df = len(places), evidence.estimate.df_resid
    if evidence.binary or count > 2 or df < 30 or _is_survey(evidence):
        return False
    fall = _deleted(evidence, places)[1]
    return bool(f_p_value(fall / count / max(df - fall, 1e-9) * (df - count), count, df - count) < evidence.alpha / 2)


def _gain(evidence: Evidence, places: Indices) -> float:
    """Each row costs a parameter, and the set must also pay for having been picked among so many."""
    estimate, count = evidence.estimate, min(len(places), MOST_ROWS)
    left = 1 - _deleted(evidence, places[:count])[1] / estimate.df_resid
    return bic_gain(estimate.n, left, 0) - 2 * math.log(math.comb(estimate.n, count)) - 2 * count


def _chance_of_distance(distances: Floats, evidence: Evidence) -> float:
    """Bonferroni's bound on the largest Cook's distance. Each row's is a multiple of its r², which gives its t."""
    df, pulling = evidence.estimate.df_resid, distances > 0
    squares = distances.max() * np.square(evidence.sample.measures.standardized[pulling]) / distances[pulling]
    squares = squares[squares < df]
    return min(1.0, float(t_p_value(np.sqrt(squares * (df - 1) / (df - squares)), df - 1).sum()))
