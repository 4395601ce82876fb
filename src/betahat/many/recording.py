"""From solutions to the arrays of results, and to the reasons why some fits have none."""

from __future__ import annotations

from typing import Any

import numpy as np

from betahat.arrays import Indices
from betahat.design.design import Design
from betahat.design.levels import baseline
from betahat.estimation.estimate import Estimate
from betahat.inference.statistics import overall_f
from betahat.many import notes
from betahat.many.results import FLOAT64, SINGLE, Results
from betahat.many.robust import Sandwiches, robust_variances
from betahat.many.stacks import StackedFits, baselines, explained
from betahat.many.summaries import Summaries
from betahat.many.sums import Columns, Sums
from betahat.note import Note


def record_estimate(results: Results, design: Design, fit: int, estimate: Estimate) -> None:
    places = {name: j for j, name in enumerate(design.names)}
    columns = [places[name] for name in estimate.design.names]
    results.coef[:, fit], results.se[:, fit], results.aliased[:, fit] = np.nan, np.nan, False
    results.coef[columns, fit], results.se[columns, fit] = estimate.coef, estimate.std_errors
    results.aliased[columns, fit], results.route[fit] = estimate.aliased, SINGLE
    results.n[fit], results.rank[fit], results.centred[fit] = estimate.n, estimate.rank, estimate.centred
    results.sse[fit], results.ssr[fit] = estimate.sse, estimate.ssr
    for row, every, some in zip(results.baselines, design.levels, estimate.design.levels, strict=True):
        row[fit] = every.index(some[0])
    if estimate.robust:
        results.wald[0, fit], results.df[0, fit] = overall_f(estimate), estimate.df


@np.errstate(all="ignore")
def record_stack(
    results: Results, columns: Columns, route: int, found: Summaries, stack: StackedFits, cov: str
) -> Indices:
    """Returns the fits that need a more careful route."""
    sums, fits, k = found.sums, found.sums.fits, columns.k
    where: Any = slice(fits[0], fits[-1] + 1) if fits[-1] - fits[0] == len(fits) - 1 else fits
    absent, sse, accepted = stack.aliased[:k], stack.sse, stack.accepted
    rank = k - absent.sum(0, np.int32)
    centred, df_resid, effects = bool(columns.design.layout.adding_to_one), sums.n - rank, explained(columns, stack)
    ssr = np.einsum("if,if->f", effects, effects)
    ssr[(ssr <= stack.noise**2) | (rank == centred)] = 0.0
    if len(found.meat):
        meat = Sandwiches.of(found.meat, k, cov, sums.n, rank)
        variances, wald, trusted = robust_variances(columns, stack, meat, df_resid)
        results.wald[0, where], results.df[0, where] = wald / (rank - centred), df_resid
        accepted = accepted & trusted
    else:
        variances = stack.variances * (sse / df_resid)
    coef, se = stack.solution, np.sqrt(variances, out=variances)
    if absent.any():
        coef[absent] = se[absent] = np.nan
        results.aliased[:, where] = absent & ~stack.lacking
        # Where a level's column is aliased, which coefficients are reported is for the single solver to choose.
        accepted = accepted & ~(absent & ~stack.lacking)[[bool(cell) for cell in columns.cells[:k]]].any(0)
    elif route != FLOAT64:
        results.aliased[:, where] = False
    results.coef[:, where], results.se[:, where], results.route[where] = coef, se, route
    results.n[where], results.rank[where], results.centred[where] = sums.n, rank, centred
    results.sse[where], results.ssr[where] = sse, ssr
    for row, first in zip(results.baselines, baselines(columns, sums.counts), strict=True):
        row[where] = first
    if reasons := _reasons(columns, sums, stack, rank):
        results.refuse({int(fits[i]): reason for i, reason in reasons.items()})
        accepted[list(reasons)] = True
    return fits[~accepted]


def _reasons(columns: Columns, sums: Sums, stack: StackedFits, rank: Any) -> dict[int, Note | str]:
    """For the fits of a stack that do not exist, why not; by their places in it."""
    design, n = columns.design, sums.n
    reasons: dict[int, Note | str] = {}
    for (variable, levels), first in zip(design.factors.items(), columns.first_level, strict=False):
        present = sums.counts[first : first + len(levels)] > 0
        if baseline(variable) is not None:
            reasons |= dict.fromkeys(np.flatnonzero(~present[0]).tolist(), notes.NoBaseline(variable.name, levels[0]))
        for i in np.flatnonzero(present.sum(0) == 1).tolist():
            reasons[i] = notes.OneLevel(variable.name, levels[present[:, i].argmax()])
    if n.min() < columns.k:
        width = columns.k - stack.lacking.sum(0)
        # With factors, some columns may be aliased whatever the rows, and fewer rows than columns may then do.
        # The single solver centres the x of f/x within each level, and so may find fewer columns than a stack does.
        few = (n < stack.filled) & (stack.accepted & (rank >= n) & (not columns.has_nested) if design.levels else True)
        for i in np.flatnonzero(few | (n <= (columns.k > 1))).tolist():
            reasons[i] = notes.TooFewRows(int(n[i]), int(width[i]) if n[i] > 1 else columns.k)
    return reasons
