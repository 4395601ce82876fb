"""Checks on the residuals' shape and on single rows: normality, outliers and influence."""

from __future__ import annotations

import math
from dataclasses import replace

import numpy as np
from scipy.special import ndtri

from betahat.arrays import Floats, Indices
from betahat.diagnostics.evidence import Evidence
from betahat.diagnostics.finding import FORM, Finding, Remedy, Statistic, bic_gain, named_rows, not_checked
from betahat.diagnostics.sums import outlier_limit
from betahat.errors import counted
from betahat.inference.distributions import t_p_value
from betahat.table import number

_LEAST_SKEWNESS, _LEAST_KURTOSIS = 0.5, 1.0
_LEAST_COOKS = 0.5
_MOST_SHAPIRO = 5000
_ROW_CHECKS = ("outliers", "influence")


def normality(evidence: Evidence) -> list[Finding]:
    """Shapiro and Wilk's test on the standardized residuals, weighed by their skewness and kurtosis."""
    from scipy.stats import shapiro

    residuals = evidence.scaled[evidence.rows.measures.leverage < 1]
    if evidence.estimate.df_resid < 5 or len(residuals) < 5 or np.ptp(residuals) < 1e-9:
        return not_checked("There are too few residuals to judge their shape.")
    tested = np.random.default_rng(evidence.seed).permutation(residuals)[:_MOST_SHAPIRO]
    w, p = shapiro(tested)
    skewness, kurtosis = evidence.sums.shape
    statistics = (
        Statistic("Shapiro-Wilk", w, p_value=p),
        Statistic("skewness", skewness),
        Statistic("excess kurtosis", kurtosis),
    )
    if p >= evidence.alpha:
        return [Finding("ok", "No sign that the residuals are not normal.", "", statistics)]
    if abs(skewness) < _LEAST_SKEWNESS and abs(kurtosis) < _LEAST_KURTOSIS:
        return [Finding("ok", "The residuals are not quite normal, but too close to matter.", "", statistics)]
    if abs(skewness) >= max(_LEAST_SKEWNESS, kurtosis / 5):
        shape = f"are skewed to the {'right' if skewness > 0 else 'left'} (skewness {skewness:.1f})"
    else:
        shape = f"have {'heavy' if kurtosis > 0 else 'short'} tails (excess kurtosis {kurtosis:.1f})"
    advice = "do not rely on intervals or probabilities for single cases; " + (
        "with this many rows, those for coefficients hold"
        if evidence.estimate.df_resid >= 100
        else "with so few rows, take p-values as rough too"
    )
    text = f"The residuals are not normal: they {shape}."
    if len(np.unique(evidence.response)) == 2:
        text = "The response takes only two values, so the residuals cannot be normal."
        advice = 'read the fit as a rough probability, with cov="HC3"; logistic regression would suit it better'
    elif evidence.sums.outliers:
        text += f" {_furthest(evidence)}."
    return [Finding("problem", text, advice, statistics, remedy=_made_normal(evidence), later=True)]


def _made_normal(evidence: Evidence) -> Remedy:
    """Normal scores in place of the residuals. The gain is 2n times their gap in entropy, by Vasicek's spacings.

    Only half of it is claimed: nearly every fault bends the residuals' shape, and this remedy mends none of them.
    """
    residuals, estimate = evidence.scaled, evidence.estimate
    n, order = len(residuals), np.argsort(residuals)
    scores = ndtri((np.arange(n) + 0.5) / n)
    half = max(round(n**0.4), 2)
    above, below = np.minimum(np.arange(n) + half, n - 1), np.maximum(np.arange(n) - half, 0)
    ratios = (residuals[order[above]] - residuals[order[below]]) / (scores[above] - scores[below])
    gain = -np.log(np.maximum(ratios * scores.std() / residuals.std(), 0.05)).sum() - 3 * math.log(n)
    values = evidence.rows.measures.fitted.copy()
    values[order] += estimate.sigma * scores / np.sqrt(evidence.weights[order])
    gross = np.nanmax(np.abs(evidence.sample.measures.studentized)) > 3 * outlier_limit(estimate, evidence.alpha)
    spared = (*FORM, "unequal variance", "autocorrelation", "regional clustering", "influence")
    return Remedy(float(gain), values=values, spares=(*spared, "outliers") if gross else spared)


def outliers(evidence: Evidence) -> list[Finding]:
    """The largest studentized residual against Student's t, with Bonferroni's allowance for the n rows."""
    estimate, measures = evidence.estimate, evidence.sample.measures
    sizes = np.nan_to_num(np.abs(measures.studentized), posinf=np.inf)
    order, count = np.argsort(-sizes, kind="stable"), evidence.sums.outliers
    worst, df = order[0], estimate.df_resid - 1
    p = min(1.0, evidence.sums.powers[0] * t_p_value(sizes[worst], df))
    statistics = (Statistic("Bonferroni", measures.studentized[worst], df, p),)
    furthest = _furthest(evidence)
    if not count:
        return [Finding("ok", f"{furthest}: the furthest, and within what chance allows.", "", statistics)]
    rows = measures.row[order[:count]]
    text = f"{furthest}, further than chance allows."
    if count > 1:
        text += f" So {'does' if count == 2 else 'do'} {counted(count - 1, 'other row')}."
    advice = (
        f"check {named_rows(rows[:6])}{' first' * (count > 6)} for errors; correct what is wrong, and keep the rest"
    )
    return [Finding("problem", text, advice, statistics, remedy=_without(evidence, rows, 2))]


def _furthest(evidence: Evidence) -> str:
    measures = evidence.sample.measures
    worst = np.nanargmax(np.abs(measures.studentized))
    row, size = measures.row[worst], abs(measures.studentized[worst])
    side = "above" if measures.residual[worst] > 0 else "below"
    if np.isinf(size):
        return f"Row {row} lies {side} an exact fit of all the others"
    return f"Row {row} lies {number(size, 2)} standard deviations {side} the fit"


def influence(evidence: Evidence) -> list[Finding]:
    """The largest Cook's distance, against the chance that rows of these leverages would give one as large."""
    estimate, measures = evidence.estimate, evidence.sample.measures
    if not estimate.rank:
        return not_checked("The model has no coefficient for a row to move.")
    distances = np.nan_to_num(measures.cooks_distance)
    order = np.argsort(-distances, kind="stable")
    large = order[distances[order] >= _LEAST_COOKS]
    leverages = measures.leverage[(measures.leverage > 0) & (measures.leverage < 1)]
    chances = np.array([_chance(own, leverages, estimate.rank, estimate.df_resid) for own in distances[large[:20]]])
    statistics = (Statistic("Cook's distance", distances[order[0]], p_value=chances[0] if len(large) else math.nan),)
    largest = f"Cook's distance {number(distances[order[0]], 2)}, in row {measures.row[order[0]]}"
    if stray := _stray_value(evidence):
        return [replace(stray, statistics=statistics)]
    alone = ""
    if count := estimate.n - int(evidence.sums.powers[0]):
        rows = measures.row[measures.leverage == 1]
        named = named_rows(rows) if count == len(rows) else counted(count, "row")
        alone = f" Leverage is 1 in {named}: the fit follows such a row exactly, and cannot check it."
    rows = measures.row[large[:20][chances < evidence.alpha]]
    if len(rows):
        text = f"The fit leans on {named_rows(rows)}, which the other rows contradict ({largest})."
        advice = f"check {named_rows(rows)} for errors; if all is right, report the fit both with and without"
        advice += " it" if len(rows) == 1 else " them"
        return [Finding("problem", text + alone, advice, statistics, remedy=_without(evidence, rows, 0))]
    if len(large):
        text = f"One row has much pull ({largest}), but no more than its place among the predictors explains."
    else:
        text = f"No single row moves the fit much (the most is {largest})."
    return [Finding("ok", text + alone, "", statistics)]


def _stray_value(evidence: Evidence) -> Finding | None:
    """A value so wild, such as 999999999 for "unknown", that its row has leverage 1 and so no Cook's distance."""
    sample = evidence.sample
    alone = sample.measures.leverage == 1
    for name in evidence.estimate.design.formula.predictors if alone.any() and not alone.all() else ():
        if name.key in evidence.estimate.spreads:
            values = np.asarray(sample.batch.columns[name.key], np.float64)
            width = np.ptp(values[~alone])
            wild = alone & (np.abs(values - values[~alone].mean()) > 1000 * width)
            if width and wild.any():
                rows = sample.measures.row[wild]
                text = (
                    f"{name.key} is {number(values[wild][0])} in row {rows[0]}, so far out that it alone sets a slope."
                )
                advice = f"check {named_rows(rows)} for errors, such as a code that stands for a missing value"
                remedy = replace(_without(evidence, rows, 0), gain=math.inf)
                return Finding("problem", text, advice, remedy=remedy)
    return None


def _chance(distance: float, leverages: Floats, k: int, df: int) -> float:
    """Bonferroni's bound: row i reaches this distance when r² = D k (1 - h)/h, which gives its t."""
    squares = distance * k * (1 - leverages) / leverages
    squares = squares[squares < df]
    return min(1.0, float(t_p_value(np.sqrt(squares * (df - 1) / (df - squares)), df - 1).sum()))


def _without(evidence: Evidence, rows: Indices, cost: float) -> Remedy:
    """Leave rows out. Each costs so many parameters: an outlier must pay for having been picked among n."""
    estimate, dropped = evidence.estimate, np.isin(evidence.rows.measures.row, rows)
    left = 1 - np.square(evidence.scaled[dropped]).sum() / estimate.df_resid
    return Remedy(bic_gain(estimate.n, left, cost * len(rows)), weights=np.where(dropped, 0.0, 1.0), spares=_ROW_CHECKS)
