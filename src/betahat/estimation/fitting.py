"""Fit a plan to a source: look at a sample, pass over the rows, and pass again only if the first did not suffice."""

from __future__ import annotations

from functools import partial
from typing import TYPE_CHECKING, Any

import numpy as np

from betahat.arrays import Floats
from betahat.design.blocks import usable_rows, with_excluded
from betahat.design.design import Design
from betahat.design.evaluate import RowError, State
from betahat.design.frequencies import Repeated
from betahat.design.levels import Tally, check_levels, factor_levels
from betahat.design.plan import Plan
from betahat.errors import DataError
from betahat.estimation.estimate import Estimate
from betahat.estimation.passes import Passes
from betahat.estimation.solver.solving import dropped_phrase, first_recipe, solve
from betahat.estimation.solver.summary import Recipe, Summary, summarise
from betahat.linalg.threads import blas_for
from betahat.sources.base import Batch, Source

if TYPE_CHECKING:
    from betahat.design.calendar import Clock

_SAMPLE_ROWS = 2048


def least_squares(
    plan: Plan, source: Source, clock: Clock | None = None, executor: Any = None, saturated: bool = False
) -> tuple[Estimate, Recipe, Summary]:
    """`source` has the plan's lags. `saturated` allows more columns than rows."""
    passes = Passes(source, plan.columns, executor)
    state: State = {}
    if plan.calls and plan.learning_rounds:
        from betahat.estimation.state import learn_state

        repeated = plan.weights and plan.by_frequency and Passes(Repeated(source, plan.weights), plan.columns)
        state = learn_state(plan, repeated or passes)
    start = passes.first(partial(_start, plan, state, clock, not passes.remote))
    if start is None:
        raise DataError(f"There are no rows in {source.label}.")
    recipe, first = start
    earlier: Summary | None = None
    while True:
        summary = passes.over(_Reusing(recipe, first) if first else partial(summarise, recipe))
        assert summary is not None
        first = None
        if plan.excluded:
            summary.dropped = with_excluded(plan, summary.dropped)
        if not summary.n:
            if not summary.dropped:
                raise DataError(f"There are no rows in {source.label}.")
            raise DataError(f"No row of {source.label} can be used{dropped_phrase(summary)}.")
        source.check_ranges(plan.numeric, summary.lows, summary.highs)
        levels = tuple(tally.levels(variable) for variable, tally in summary.tallies.items())
        for variable, labels in zip(plan.factors, levels, strict=True):
            check_levels(plan, variable, labels)
        if levels != recipe.design.levels:  # the sample missed a level
            design = Design(plan, levels, state, clock)
            recipe = Recipe(design, _carried_shifts(recipe, summary, design))
            continue
        absorbed = None
        if plan.formula.absorbed:
            from betahat.estimation.absorbed.sweep import swept

            absorbed, summary = swept(recipe, summary, earlier)
            earlier = summary
        with blas_for(len(recipe.design.names)):
            outcome = solve(recipe, summary, saturated, absorbed)
        if isinstance(outcome, Estimate):
            return outcome, recipe, summary
        recipe = Recipe(recipe.design, recipe.shifts if absorbed else _centre(recipe, summary), None, outcome, absorbed)


class _Reusing:
    """`summarise`, but for a first batch that was small enough to be its own sample."""

    def __init__(self, recipe: Recipe, first: Summary) -> None:
        self._recipe = recipe
        self._first: Summary | None = first

    def __call__(self, batch: Batch) -> Summary:
        first, self._first = self._first, None
        return first or summarise(self._recipe, batch)


def _start(plan: Plan, state: State, clock: Clock | None, reuse: bool, batch: Batch) -> tuple[Recipe, Summary | None]:
    """Levels, an origin and perhaps a rough fit from evenly spaced rows; and their summary if they were all of them."""
    factors = [factor_levels(plan, variable, batch, state) for variable in plan.factors]
    stride = batch.size // _SAMPLE_ROWS | 1 if batch.size > 4 * _SAMPLE_ROWS else 1
    sample = batch if stride == 1 else batch[::stride]
    levels: tuple[tuple[str, ...], ...] = ()
    if factors:
        tallies = _tallies(plan, state, sample)
        if stride > 1 and any(
            sum(map(bool, tally.counts.values())) < len(factor.labels)
            for tally, factor in zip(tallies, factors, strict=True)
        ):
            tallies = _tallies(plan, state, batch)
        levels = tuple(tally.levels(variable) for tally, variable in zip(tallies, plan.factors, strict=True))
    design = Design(plan, levels, state, clock)
    recipe = Recipe(design, None)
    try:
        summary = summarise(recipe, sample)
    except RowError:
        if stride == 1:
            raise
        return Recipe(design, np.zeros(len(design.layout.shifted))), None  # the pass will meet the first such row
    if summary.gram is None:
        return Recipe(design, np.zeros(len(design.layout.shifted))), None
    if plan.formula.absorbed:
        return Recipe(design, _centre(recipe, summary)), None
    if stride == 1 and reuse:
        return Recipe(design, summary.shifts), summary
    with blas_for(len(design.names)):
        return first_recipe(design, _centre(recipe, summary), summary), None


def _tallies(plan: Plan, state: State, batch: Batch) -> list[Tally]:
    kept, _ = usable_rows(plan, batch, plan.columns)
    tallies = []
    for variable in plan.factors:
        column = factor_levels(plan, variable, batch, state)
        codes = (column.codes if kept is None else column.codes[kept]).astype(np.intp, copy=False)
        tallies.append(Tally.of(variable, column, np.bincount(codes[codes >= 0], minlength=len(column.labels))))
    return tallies


def _centre(recipe: Recipe, summary: Summary) -> Floats:
    """The means, rounded to a small part of the spread, so that whole numbers stay short and multiply exactly."""
    layout = recipe.design.layout
    with np.errstate(all="ignore"):
        means, squares = summary.moments[:, : len(layout.shifted)] / summary.moments[0, 0]
        if recipe.guess is not None:  # the response's moments are then those of its residual
            means[layout.response_row] = 0.0
        centre = summary.shifts + means
        step = np.ldexp(1.0, np.frexp(np.sqrt(np.maximum(squares - means**2, 0)))[1] - 7)
        short = np.where(squares > means**2, np.rint(centre / step) * step, centre)
    result: Floats = np.where(np.isfinite(short), short, 0.0) * layout.shifted
    return result


def _carried_shifts(recipe: Recipe, summary: Summary, design: Design) -> Floats:
    """The shifts for a design with other levels, whose numeric rows are mostly the same."""
    old, new = recipe.design.layout, design.layout
    shifts = np.zeros(len(new.shifted))
    if summary.gram is not None:
        known = _centre(recipe, summary)
        shifts[: new.response_row + 1] = known[: old.response_row + 1]
        for product, row in new.products.items():
            shifts[row] = known[old.products[product]] if product in old.products else 0.0
    return shifts
