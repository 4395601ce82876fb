"""What is kept of the fits of a stack, and the ordinary Estimate that one of them makes."""

from __future__ import annotations

from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import Any

import numpy as np

from betahat.arrays import Floats
from betahat.design import rounding
from betahat.design.calendar import Clock
from betahat.design.design import Design
from betahat.design.levels import Tally
from betahat.design.plan import Plan
from betahat.estimation.estimate import Estimate
from betahat.estimation.solver.solving import solve
from betahat.estimation.solver.summary import Recipe, Summary
from betahat.linalg import sliced
from betahat.linalg.doubled import Doubled, hstack, rounded
from betahat.many.robust import Sandwiches
from betahat.many.sums import Columns, Sums


@dataclass(frozen=True)
class Summaries:
    """Of some fits in order, at one precision."""

    sums: Sums
    meat: Floats
    """As `robust.Meats.sums`. It has no rows under the classical covariance."""

    def __getitem__(self, which: Any) -> Summaries:
        return Summaries(self.sums[which], self.meat[:, which])

    @classmethod
    def joined(cls, parts: Sequence[Summaries]) -> Summaries:
        return cls(Sums.joined([part.sums for part in parts]), hstack(*(part.meat for part in parts)))


def estimate_of(
    found: Summaries, columns: Columns, plan: Plan, clock: Clock | None, cov: tuple[str, int | None]
) -> Estimate:
    """The single solver's answer to one of the stack's summaries, in the design of this fit's own levels."""
    sums, whole = found.sums, columns.design
    counts = [part.tolist() for part in np.split(sums.counts[:, 0], columns.first_level[1:-1])]
    tallies = {
        variable: Tally({level: count for level, count in zip(levels, tally, strict=True) if count}, True)
        for variable, levels, tally in zip(plan.factors, whole.levels, counts, strict=False)
    }
    levels = tuple(tuple(tally.counts) for tally in tallies.values())
    design = Design(plan, levels, {}, clock)
    places = {name: j for j, name in enumerate(whole.names)}
    chosen = np.array([*map(places.get, design.names), *range(columns.k, max(columns.k, columns.constant) + 1)])
    gram = sums.gram[columns.at, 0]
    shifts = np.zeros(len(design.layout.shifted))
    shifts[columns.rows] = sums.shifts[:, 0]
    shifts[design.layout.response_row] = sums.shifts[columns.row_of[columns.k], 0]
    inputs, plain = columns.of_inputs, rounded(gram)
    causes = (cause.replace(f" {whole.plan.columns[0]}", f" {plan.columns[0]}") for cause in columns.causes[:1])
    summary = Summary(
        int(sums.n[0]),
        +Counter(dict(zip([*causes, *columns.causes[1:]], sums.dropped[:, 0].tolist(), strict=True))),
        (gram if isinstance(gram, Doubled) else Doubled(gram))[chosen[:, None], chosen],
        shifts,
        np.array([plain[columns.constant, inputs], plain[inputs, inputs]]),
        sums.lows[: len(plan.numeric), 0],
        sums.highs[: len(plan.numeric), 0],
        float(sums.log_weights[0, 0]),
        tallies,
        rounding.least_units(design),
        False,
    )
    estimate = solve(Recipe(design, shifts, None, sliced.MAX_SLICES), summary)
    assert isinstance(estimate, Estimate)
    if not len(found.meat):
        return estimate
    kind, lag = cov
    sandwich = Sandwiches.of(found.meat, columns.k, kind, sums.n, estimate.rank)
    name = kind if lag is None else f"{kind}({lag})"
    return replace(estimate, robust=sandwich.of_one(name, chosen[estimate.kept], estimate.df_resid))
