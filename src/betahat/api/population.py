"""`population`, and the `Population` that it returns."""

from __future__ import annotations

import math
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np

from betahat.api.named import ByName
from betahat.arguments import entropy, finite_number, whole_number
from betahat.arrays import Floats
from betahat.design.cases import Cases
from betahat.design.design import Design
from betahat.errors import BetahatError, ModelError
from betahat.formula.syntax import names_in
from betahat.inference.distributions import percent, t_quantile
from betahat.inference.response import ResponseScale
from betahat.note import Note
from betahat.numerics import entry_point
from betahat.posterior.draws import check_size
from betahat.posterior.population import (
    case_columns,
    response_column,
    stated_coefficients,
    stated_design,
    stated_means,
)
from betahat.posterior.probability import read_event
from betahat.render.summary import linear_text
from betahat.table import Code, Facts, Page, Shown, Table, number, with_index


@entry_point
def population(
    formula: str,
    coef: Mapping[str, float] | Sequence[float],
    sigma: float,
    levels: Mapping[str, Sequence[Any]] | None = None,
) -> Population:
    """A model whose coefficients and sigma are stated, not estimated, and whose errors are normal.

    Args:
        formula: The model, as for `fit`.
        coef: Every coefficient, by name or in design order with the intercept first.
        sigma: The standard deviation of the errors.
        levels: Each factor's levels, the baseline first, where the formula and the names do not give them all.

    >>> model = bh.population("income ~ school + work + female", coef=[15, 0.8, 0.5, -3], sigma=9)
    >>> model.predict({"school": [12, 16], "work": [10, 5], "female": [1, 0]})["prediction"]
    array([26.6, 30.3])
    """
    if hasattr(coef, "items"):  # a pandas Series is named too, though it is no Mapping
        coef = dict(coef.items())
    names = [str(name) for name in coef] if isinstance(coef, Mapping) else []
    design = stated_design(formula, names, {} if levels is None else levels)
    if finite_number(sigma, "sigma") < 0:
        raise BetahatError(f"sigma is a standard deviation, and cannot be {sigma!r}.")
    values = stated_coefficients(design, coef).tolist()
    return Population(formula, ByName(zip(design.names, values, strict=True)), float(sigma), design)


@dataclass(frozen=True, eq=False, repr=False)
class Population(Shown):
    """A stated linear model. Printing it gives its equation.

    >>> print(bh.population("y ~ x", coef={"Intercept": 1, "x": 2}, sigma=3))
    A stated model
    <BLANKLINE>
      y = 1 + 2 x + error
    <BLANKLINE>
    Error  normal, with mean 0 and standard deviation 3
    """

    formula: str
    coef: ByName[float]
    sigma: float
    _design: Design

    @property
    def _response(self) -> str:
        response = self._design.formula.response
        return response.name if response else ""

    def _means(self, cases: Cases) -> tuple[Floats, list[Note]]:
        return stated_means(self._design, np.array(list(self.coef.values())), cases)

    def predict(self, new: Any, level: float = 0.95) -> Table:
        """Each case's mean, which is known exactly, and the interval that holds `level` of such cases.

        >>> bh.population("y ~ x", coef=[1, 2], sigma=3).predict({"x": 2})["upper"].round(2)
        array([10.88])
        """
        margin, cases = t_quantile(level, math.inf) * self.sigma, Cases(self._design, new)
        means, notes = self._means(cases)
        columns = {"prediction": means, "lower": means - margin, "upper": means + margin}
        if scale := ResponseScale.of(self._design, None):
            columns |= scale.columns(columns, self.sigma**2)
        title = f"Mean {self._response}, and the middle {percent(level)} of cases"
        return with_index(Table(columns, title, notes), cases.source.index)

    def probability(self, event: str, new: Any) -> Table:
        """For each case, the normal probability of an event such as "income > 40".

        >>> model = bh.population("income ~ school + work + female", coef=[15, 0.8, 0.5, -3], sigma=9)
        >>> model.probability("income > 40", {"school": 16, "work": 0, "female": 1})["probability"].round(5)
        array([0.04562])
        """
        asked, cases = read_event(self._design, event), Cases(self._design, new)
        means, notes = self._means(cases)
        columns = {"probability": asked.probability(means, self.sigma, math.inf), "prediction": means}
        return with_index(Table(columns, f"Probability that {asked.text}", notes), cases.source.index)

    def simulate(self, new: Any, seed: Any = None, repeat: int = 1) -> Table:
        """The cases, each `repeat` times, with a simulated response: data that `fit` takes with the same formula.

        >>> model = bh.population("log(y) ~ x", coef=[1, 0.2], sigma=0.1)
        >>> data = model.simulate({"x": range(10)}, seed=1, repeat=100)
        >>> data.columns, round(bh.fit("log(y) ~ x", data).coef["x"], 2)
        (('x', 'y'), 0.2)
        """
        design, times = self._design, whole_number(repeat, "repeat", 1)
        assert design.formula.response is not None
        outcomes = {name.name for name in names_in(design.formula.response.expression)}
        if any(name.name in outcomes for name in design.formula.predictors):
            raise ModelError(
                "The response's own column is among the predictors, so it cannot be simulated case by case."
            )
        cases = Cases(design, new)
        means, notes = self._means(cases)
        check_size(len(means) * times, len(cases.source.names) + 1, "Simulate fewer rows at a time.")
        errors = np.random.default_rng(entropy(seed)).normal(0, self.sigma, len(means) * times)
        name, values = response_column(design, np.tile(means, times) + errors)
        columns = {key: np.tile(column, times) for key, column in case_columns(design, cases).items()}
        table = Table(columns | {name: values}, f"Simulated from {' '.join(self.formula.split())}", notes)
        return with_index(table, cases.source.index if times == 1 else None)

    def page(self) -> Page:
        """The equation, before it is set as text or HTML."""
        formula = self._design.formula
        names = ["" if formula.intercept and not place else name for place, name in enumerate(self.coef)]
        parts = [linear_text(names, list(self.coef.values()), 8), *(offset.name for offset in formula.offsets), "error"]
        facts = Facts({"Error": f"normal, with mean 0 and standard deviation {number(self.sigma, 8)}"})
        return Page("A stated model", [Code(f"{self._response} = {' + '.join(parts)}"), facts])
