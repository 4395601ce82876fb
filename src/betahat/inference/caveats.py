"""Which notes a fit needs: its aliased columns, an exact fit, its lags and its covariance."""

from __future__ import annotations

from collections.abc import Iterator
from typing import TYPE_CHECKING

import numpy as np

from betahat.estimation.covariance.hac import lag_of
from betahat.estimation.estimate import Estimate, Robust
from betahat.estimation.notes import ClusteredBy, OwnEffects, SerialErrors
from betahat.inference import notes
from betahat.note import Note

if TYPE_CHECKING:
    from betahat.estimation.absorbed.sweep import Absorbed

_MOST_ALIASED = 8


def fit_notes(estimate: Estimate) -> Iterator[Note]:
    design = estimate.design
    yield from aliasing_notes(estimate)
    if estimate.exact and not estimate.ssr:
        yield notes.ExactFit("constant response")
    elif estimate.exact or not estimate.df_resid:
        yield notes.ExactFit("no residuals" if estimate.df_resid else "saturated")
    if not estimate.centred:
        yield notes.Uncentred("fit")
    if estimate.absorbed:
        yield from _absorbed_notes(estimate.absorbed)
    if design.plan.lags:
        yield notes.LagOrder(design.plan.time, design.clock.described if design.clock else "", design.plan.unit)
    if estimate.robust:
        yield from _covariance_notes(estimate, estimate.robust)


def aliasing_notes(estimate: Estimate) -> Iterator[notes.Aliased | notes.AlsoAliased]:
    """What the first few aliased columns duplicate, and then the names of the rest."""
    design, aliased = estimate.design, np.flatnonzero(estimate.aliased)
    for j, combination in zip(aliased[:_MOST_ALIASED], estimate.null_space.T, strict=False):
        column, others = design.layout.columns[j], np.flatnonzero(combination[:j]).tolist()
        if estimate.absorbed:
            yield notes.Aliased(column.name, "absorbed", tuple(design.names[i] for i in others if i))
        elif others == [0] and design.formula.intercept:
            yield notes.Aliased(column.name, "constant")
        elif others or not estimate.is_empty(j):
            yield notes.Aliased(column.name, "combination", tuple(design.names[i] for i in others))
        else:
            yield notes.Aliased(column.name, "empty cell" if column.cell and not column.product else "zero")
    if len(aliased) > _MOST_ALIASED:
        yield notes.AlsoAliased(tuple(design.names[j] for j in aliased[_MOST_ALIASED:]))


def _absorbed_notes(absorbed: Absorbed) -> Iterator[Note]:
    names = [term.name for term in absorbed.design.formula.absorbed]
    alone = [(name, int(np.count_nonzero(counts == 1))) for name, counts in zip(names, absorbed.counts, strict=True)]
    if any(count for _, count in alone):
        yield notes.Singletons(tuple(pair for pair in alone if pair[1]))
    for other in range(1, len(names)):
        if (pieces := absorbed.indicators.piece_count(0, other)) > 1:
            yield notes.Disconnected((names[0], names[other]), pieces)
    if not absorbed.df_is_exact:
        yield notes.ConservativeDf()


def _covariance_notes(estimate: Estimate, robust: Robust) -> Iterator[Note]:
    design, plan, clusters = estimate.design, estimate.design.plan, robust.clusters
    if clusters and plan.clusters:
        ways = tuple(zip(plan.clusters, clusters.counts, strict=True))
        yield ClusteredBy(ways, bool(robust.satterthwaite), clusters.singletons, clusters.repaired)
    elif (lag := lag_of(robust.name, estimate.n)) is not None:
        yield SerialErrors(lag, plan.time, plan.unit, clusters.counts[0] if clusters else None)
    else:
        yield notes.RobustErrors(robust.name)
        if robust.undefined is not None and robust.name in ("HC2", "HC3"):
            yield notes.LeverageOne(robust.name, robust.undefined.shape[1])
    unexplained = np.isnan(estimate.std_errors) & ~np.isnan(estimate.coef)
    unexplained[: design.shown.start] = False
    own = set(clusters.own if clusters else ()).intersection(np.flatnonzero(unexplained).tolist())
    if own:
        terms = [term.name for term, span in design.terms.items() if not own.isdisjoint(range(span.start, span.stop))]
        intercept = ["the intercept"] * (design.formula.intercept and 0 in own)
        yield OwnEffects((*intercept, *terms), " or ".join(plan.clusters) or str(plan.time))
        unexplained[list(own)] = False
    undefined = estimate.inverse_factor[unexplained]
    classical = estimate.sigma * np.linalg.norm(undefined, axis=1)
    if cancelled := np.count_nonzero(np.linalg.norm(undefined @ robust.middle, axis=1) < 1e-9 * classical):
        yield notes.UndefinedErrors(robust.name, int(cancelled))
