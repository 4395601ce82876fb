"""A design: everything that turns a row of data into a row of the model's matrix."""

from __future__ import annotations

from collections.abc import Mapping
from dataclasses import dataclass, field
from typing import TYPE_CHECKING

from betahat.design.evaluate import State
from betahat.design.layout import Layout, layout_of
from betahat.design.plan import Plan
from betahat.formula.terms import Formula, Term, Variable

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
