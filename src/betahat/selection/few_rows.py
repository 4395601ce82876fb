"""With more candidates than rows, the design matrix is smaller than its cross-products, so a search holds that."""

from __future__ import annotations

import math
from dataclasses import replace
from typing import NamedTuple

import numpy as np

from betahat.arrays import Floats, Mask
from betahat.design.blocks import Block, Blocks, usable_rows
from betahat.design.design import Design
from betahat.design.levels import Tally, check_levels, factor_levels
from betahat.design.plan import Plan, make_plan
from betahat.design.powers import column_monomial
from betahat.design.rounding import SINGLE_UNIT, UNIT
from betahat.estimation.exclusion import Excluding
from betahat.estimation.hat import weighted
from betahat.estimation.model import Model
from betahat.estimation.passes import Passes
from betahat.estimation.planning import with_time
from betahat.estimation.refitting import fit_model, plan_notes
from betahat.estimation.state import learn_state
from betahat.selection.problem import Problem
from betahat.selection.projection import Projection
from betahat.sources.base import Batch, Source, joined

_LEAST_TERMS = 200
"""With fewer, the cross-products are small whatever the rows."""


class FewRows(NamedTuple):
    base: Model
    """The model with no terms, on the rows that have every candidate."""
    design: Design
    matrix: Floats
    """X, the constant and y, side by side."""
    roots: Floats
    """Of the rows' weights, as a column."""
    unit: float
    """The relative rounding error of the inputs."""
    lows: Floats
    highs: Floats
    """The range of each numeric input, over all rows that were read."""

    def on(self, rows: Mask) -> FewRows:
        return self._replace(matrix=self.matrix[rows], roots=self.roots[rows])

    @property
    def columns(self) -> Floats:
        """Those of `matrix`, one to a row: weighted, and turned so that the first coordinate is the constant's."""
        # Taking off the first row is exact for values far from 0, as taking off their mean is not.
        matrix = self.matrix - self.matrix[0] if self.design.formula.intercept else self.matrix
        turned: Floats = (matrix * self.roots).T @ np.linalg.qr(self.roots, mode="complete")[0]
        return turned

    @property
    def means(self) -> Floats:
        """Of the columns of X, and of y."""
        return np.delete(np.average(self.matrix, 0, np.square(self.roots[:, 0])), -2)

    @property
    def noise(self) -> Floats:
        """For each column, the norm of what rounding of the inputs may have put into it."""
        with np.errstate(over="ignore"):
            norms: Floats = np.linalg.norm(self.matrix * self.roots, axis=0)
        return norms * self.unit


def few_rows(plan: Plan, source: Source) -> FewRows | None:
    """None unless the terms are many, and the usable rows fewer."""
    terms, n = len(plan.formula.terms), 0
    if terms < _LEAST_TERMS or plan.formula.absorbed or plan.by_frequency:
        return None
    rows, clock = with_time(plan, source)
    if plan.excluded:
        rows = Excluding(rows, plan.columns[0], plan.excluded)
    batches = []
    for batch in rows.batches(plan.columns):
        kept, _ = usable_rows(plan, batch, plan.columns)
        batches.append(batch)
        if (n := n + (batch.size if kept is None else len(kept))) >= terms:
            return None
    batch = Batch(
        sum(one.size for one in batches), {key: joined([one.columns[key] for one in batches]) for key in plan.columns}
    )
    used, gappy = np.ones(batch.size, bool), []
    for name in plan.inputs:  # each further column in `also` would widen the cross-products
        kept, _ = usable_rows(plan, batch, [name.key])
        if kept is not None and used[kept].sum() < used.sum():
            used &= np.isin(np.arange(batch.size), kept)
            gappy.append(name)
    empty = make_plan(plan.formula.rewritten([]), source, also=gappy, **plan.roles)
    base = fit_model(replace(empty, label=plan.label, excluded=plan.excluded), source)
    state, levels = learn_state(plan, Passes(rows, plan.columns)), []
    for variable in plan.factors:
        column = factor_levels(plan, variable, batch, state)
        counts = np.bincount(column.codes[used], minlength=len(column.labels))
        levels.append(Tally.of(variable, column, counts).levels(variable))
        check_levels(plan, variable, levels[-1])
    design = Design(plan, tuple(levels), state, clock)
    (block,) = Blocks(design, batch, np.zeros(len(design.layout.shifted))).between(0, batch.size, batch.size)
    matrix = np.column_stack([block.matrix(), np.ones(n), block.response - block.offset])
    single = any(getattr(column, "dtype", None) == np.float32 for column in batch.columns.values())
    base = replace(base, reading=(*rows.notes(plan.columns), *plan_notes(plan)))
    few = FewRows(
        base, design, matrix, weighted(block, np.ones((n, 1))), SINGLE_UNIT if single else UNIT, block.lows, block.highs
    )
    # Otherwise a fit works in more digits, and names a column that is too large.
    return few if np.isfinite(few.noise).all() and not _has_far_powers(design, block) else None


def _has_far_powers(design: Design, block: Block) -> bool:
    """Whether float64 loses what a power or a product adds to its factors, as with the square of a timestamp."""
    ranges = zip(design.plan.numeric, block.lows.tolist(), block.highs.tolist(), strict=True)
    lost = {key: math.log10(max(abs(high), abs(low)) / (high - low)) for key, low, high in ranges if high > low}
    powers = (column_monomial(column.product).powers for column in design.layout.columns)
    digits = (
        sum(power * lost.get(getattr(atom.expression, "key", ""), 0) for atom, power in one.items())
        for one in powers
        if sum(one.values()) > 1
    )
    return max(digits, default=0) > 6


def within_span(problem: Problem) -> tuple[Problem, Projection]:
    """The problem in a basis of its columns, with a last coordinate for what they leave of the response; and the
    projection on them all."""
    whole = Projection.of(problem, problem.everything)
    rounding = 16 * whole.noise([-1]).item()
    exact = whole.score.k == problem.n or whole.score.sse <= rounding
    basis = np.column_stack([*(basis.q for basis, _ in whole.bases), np.zeros(problem.vectors.shape[1])])
    vectors = problem.vectors @ basis
    vectors[-1, -1] = 0.0 if exact else whole.score.sse**0.5
    return replace(problem, vectors=vectors, floor=rounding * exact), whole
