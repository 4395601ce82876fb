"""Event studies: a treatment's effect in each period, against the reference period."""

from __future__ import annotations

from dataclasses import dataclass

import numpy as np

from betahat.arrays import Floats
from betahat.effects.averaging import grid_rows
from betahat.effects.grid import ReferenceGrid
from betahat.effects.quantities import Quantities
from betahat.estimation.estimate import Estimate
from betahat.formula.terms import Term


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
        factor = design.event_study(term)
        if factor is None or (time := grid.lone_key(factor)) is None:
            continue
        others = [key for key in grid.keys_of(term.variables) if key != time]
        if len(others) > 1 or any(len(grid.inputs[key].values) > 2 for key in others):
            continue
        times = design.as_times(factor)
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
