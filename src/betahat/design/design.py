"""A design: everything that turns a row of data into a row of the model's matrix."""

from __future__ import annotations

from collections.abc import Mapping
from dataclasses import dataclass, field
from typing import TYPE_CHECKING

import numpy as np

from betahat.arrays import Floats
from betahat.design.evaluate import State
from betahat.design.layout import Layout, layout_of
from betahat.design.levels import baseline
from betahat.design.plan import Plan
from betahat.design.transforms import lone_column
from betahat.formula.terms import Formula, Term, Variable
from betahat.sources.values import days_of

if TYPE_CHECKING:
    from betahat.design.calendar import Clock


@dataclass(frozen=True, eq=False)
class Design:
    plan: Plan
    levels: tuple[tuple[str, ...], ...]
    """For each of the plan's factors, its levels, the baseline first."""
    state: State
    clock: Clock | None = None
    """The step of the time column, where lags follow one."""
    layout: Layout = field(init=False, repr=False)
    formula: Formula = field(init=False, repr=False)
    names: tuple[str, ...] = field(init=False, repr=False)
    """The coefficients' names."""

    def __post_init__(self) -> None:
        layout = layout_of(self.plan, self.levels)
        vars(self).update(layout=layout, formula=self.plan.formula, names=layout.names)

    def __reduce__(self) -> tuple[object, ...]:
        """A worker lays the design out for itself, which is less to send."""
        return Design, (self.plan, self.levels, self.state, self.clock)

    @property
    def shown(self) -> slice:
        """The coefficients that users see: all but the intercept of a model with absorbed factors."""
        return slice(int(bool(self.formula.absorbed)), None)

    @property
    def terms(self) -> Mapping[Term, slice]:
        """Each term's columns. The intercept, where there is one, is column 0 and no term."""
        return dict(zip(self.formula.terms, self.layout.slices, strict=True))

    @property
    def factors(self) -> Mapping[Variable, tuple[str, ...]]:
        return dict(zip(self.plan.factors, self.levels, strict=True))

    def as_times(self, factor: Variable) -> Floats | None:
        """The levels as numbers or days, if they are such. A file's column that is only a factor is read as text."""
        levels = self.factors[factor]
        try:
            times = np.array(levels, np.float64)
        except ValueError:
            times = days_of(levels, local=True)
        return times if np.isfinite(times).all() else None

    def event_study(self, term: Term) -> Variable | None:
        """The term's factor of periods, if it traces a treatment's effect along them beside the units' own effects."""
        plan, formula = self.plan, self.formula
        pure = (other for other in formula.terms if other != term and set(other.variables) <= set(plan.factors))
        effects = [{lone_column(one.expression) for one in other.variables} for other in (*pure, *formula.absorbed)]
        inside = {lone_column(one.expression) for one in term.variables}
        outside = sum(columns.isdisjoint(inside) for columns in effects)
        for factor in (one for one in term.variables if one in plan.factors):
            column, chosen = lone_column(factor.expression), baseline(factor) is not None
            if column is None or self.as_times(factor) is None:
                continue
            treatment = tuple(one for one in term.variables if one != factor)
            if not treatment and chosen and outside >= 2 and min(self.factors[factor]).startswith("-"):
                return factor  # the time since each unit's treatment
            swallowed = bool(formula.absorbed) or all(other.variables != treatment for other in formula.terms)
            timed = column.key == plan.time or ({column} in effects and (chosen or swallowed))
            if len(treatment) == 1 and outside and timed:
                return factor
        return None
