"""Event studies: a treatment's effect in each period, against the reference period."""

from __future__ import annotations

from dataclasses import dataclass

import numpy as np

from betahat.arrays import Floats
from betahat.design.design import Design
from betahat.design.levels import baseline
from betahat.design.transforms import lone_column
from betahat.effects.averaging import grid_rows
from betahat.effects.grid import ReferenceGrid
from betahat.effects.quantities import Quantities
from betahat.estimation.estimate import Estimate
from betahat.formula.terms import Term, Variable
from betahat.sources.values import days_of


@dataclass(frozen=True, eq=False)
class EventStudy:
    term: Term
    time: str
    treatment: str | None
    """The input that is crossed with the periods. None where these count the time since each unit's treatment."""
    periods: tuple[str, ...]
    """In the order of time, the reference included."""
    times: Floats
    """The same as numbers; days, for dates."""
    reference: int
    """Its place among the periods."""
    rows: Floats
    effects: Quantities
    """For the higher of the treatment's two values against the lower, or else per unit. Exactly 0 at the reference."""


def event_studies(estimate: Estimate) -> list[EventStudy]:
    """One for each term that traces a treatment along time."""
    design, grid, found = estimate.design, ReferenceGrid(estimate), []
    for place, term in enumerate(design.formula.terms):
        factor = factor_of_periods(design, term)
        if factor is None or (time := grid.lone_key(factor)) is None:
            continue
        others = [key for key in grid.keys_of(term.variables) if key != time]
        if len(others) > 1 or any(len(grid.inputs[key].values) > 2 for key in others):
            continue
        times = _as_times(design, factor)
        assert times is not None
        periods = [grid.levels[factor][i] for i in np.argsort(times)]
        reference = periods.index(grid.levels[factor][0])
        if others and not grid.inputs[others[0]].discrete:
            rows = grid_rows(grid, {time: periods}, grid.inputs[others[0]].name)
        elif others:
            points = grid.points(others, first={time: periods})
            rows = np.diff(np.split(grid_rows(grid, points, changing=others), 2), axis=0)[0]
        else:
            rows = grid_rows(grid.narrowed(time, [place]), {time: periods}, changing=[time])
        rows, treatment = rows - rows[reference], next(iter(others), None)
        effects = Quantities.of(estimate, rows)
        found.append(EventStudy(term, time, treatment, tuple(periods), np.sort(times), reference, rows, effects))
    return found


def _as_times(design: Design, factor: Variable) -> Floats | None:
    """The levels as numbers or days, if they are such. A file's column that is only a factor is read as text."""
    levels = design.factors[factor]
    try:
        times = np.array(levels, np.float64)
    except ValueError:
        times = days_of(levels, local=True)
    return times if np.isfinite(times).all() else None


def factor_of_periods(design: Design, term: Term) -> Variable | None:
    """The term's factor of periods, if it traces a treatment's effect along them beside the units' own effects."""
    plan, formula = design.plan, design.formula
    pure = (other for other in formula.terms if other != term and set(other.variables) <= set(plan.factors))
    effects = [{lone_column(one.expression) for one in other.variables} for other in (*pure, *formula.absorbed)]
    inside = {lone_column(one.expression) for one in term.variables}
    outside = sum(columns.isdisjoint(inside) for columns in effects)
    for factor in (one for one in term.variables if one in plan.factors):
        column, chosen = lone_column(factor.expression), baseline(factor) is not None
        if column is None or _as_times(design, factor) is None:
            continue
        treatment = tuple(one for one in term.variables if one != factor)
        if not treatment and chosen and outside >= 2 and min(design.factors[factor]).startswith("-"):
            return factor  # the time since each unit's treatment
        swallowed = bool(formula.absorbed) or all(other.variables != treatment for other in formula.terms)
        timed = column.key == plan.time or ({column} in effects and (chosen or swallowed))
        if len(treatment) == 1 and outside and timed:
            return factor
    return None
