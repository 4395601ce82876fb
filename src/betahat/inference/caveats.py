"""Which notes a fit needs: its aliased columns, an exact fit, its lags and its covariance."""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Iterator
from typing import TYPE_CHECKING

import numpy as np

from betahat.design.design import Design
from betahat.estimation.covariance import lag_of
from betahat.estimation.covariance.sandwich import Robust
from betahat.estimation.estimate import Estimate
from betahat.estimation.notes import ClusteredBy, ConstantWithin, OwnEffects, Reference, SerialErrors, Unidentified
from betahat.formula.terms import Term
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


def aliasing_notes(estimate: Estimate) -> Iterator[Note]:
    """Terms that a factor swallows, and references; what the first few other columns duplicate; the rest by name."""
    design, aliased = estimate.design, np.flatnonzero(estimate.aliased).tolist()
    if not aliased:
        return
    duplicated = {
        j: [i for i in np.flatnonzero(combination).tolist() if i != j]
        for j, combination in zip(aliased, estimate.null_space.T, strict=True)
    }
    owners = {j: term for term, span in design.terms.items() for j in range(span.start, span.stop)}
    swallowed, baselines = defaultdict(list), {(factor, levels[0]) for factor, levels in design.factors.items()}
    for term, span in design.terms.items():
        named = [j for j in range(span.start, span.stop) if j in duplicated]
        others = {owners[i] for j in named for i in duplicated[j] if i in owners}
        if estimate.aliased[span].all() and not estimate.absorbed and (factor := _finest(design, others)):
            swallowed[factor.name].append(term.name)
        else:
            named = [j for j in named if not baselines.isdisjoint(design.layout.columns[j].cell)]
            if named := [j for j in named if any(span.start <= i < span.stop for i in duplicated[j])]:
                yield Reference(tuple(design.names[j] for j in named), term.name)
        for j in named:
            del duplicated[j]
    yield from (ConstantWithin(tuple(terms), name) for name, terms in swallowed.items())
    yield from (_aliased(estimate, *pair) for pair in list(duplicated.items())[:_MOST_ALIASED])
    if len(duplicated) > _MOST_ALIASED:
        yield notes.AlsoAliased(tuple(design.names[j] for j in list(duplicated)[_MOST_ALIASED:]))
    if unknown := [design.names[j] for j in np.flatnonzero(estimate.unidentified) if j >= design.shown.start]:
        yield Unidentified(tuple(unknown))


def _finest(design: Design, terms: set[Term]) -> Term | None:
    """The term of factors alone that has all the others as its margins."""
    variables = {variable for term in terms for variable in term.variables}
    return next((term for term in terms if set(term.variables) == variables <= set(design.factors)), None)


def _aliased(estimate: Estimate, j: int, others: list[int]) -> Note:
    design, column = estimate.design, estimate.design.layout.columns[j]
    if estimate.absorbed:
        return notes.Aliased(column.name, "absorbed", tuple(design.names[i] for i in others if i))
    if others == [0] and design.formula.intercept:
        return notes.Aliased(column.name, "constant")
    if others or not estimate.is_empty(j):
        return notes.Aliased(column.name, "combination", tuple(design.names[i] for i in others))
    return notes.Aliased(column.name, "empty cell" if column.cell and not column.product else "zero")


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
    sizes = np.linalg.norm(estimate.inverse_factor, axis=1)
    cancelled = np.linalg.norm(estimate.inverse_factor @ robust.middle, axis=1) < 1e-9 * estimate.sigma * sizes
    if clusters and clusters.own and estimate.df_resid:
        cancelled[list(clusters.own)] = False
        own = unexplained & ~cancelled
        names = ["the intercept"] if design.formula.intercept and own[0] else []
        if names := names + [term.name for term, span in design.terms.items() if own[span].any()]:
            yield OwnEffects(tuple(names), " or ".join(plan.clusters) or str(plan.time))
    if count := int(np.count_nonzero(unexplained & cancelled)):
        yield notes.UndefinedErrors(robust.name, count)
