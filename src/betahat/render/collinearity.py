"""The tables of `fit.collinearity()`."""

from __future__ import annotations

from functools import cached_property
from typing import Any

import numpy as np

from betahat.arrays import Floats, Indices
from betahat.diagnostics.inflation import HIGH, MODERATE, condition_indices, inflation_notes, shown, term_inflation
from betahat.estimation.estimate import Estimate
from betahat.table import Block, Page, Table, number, plain

_WIDEST_MATRIX = 6
_STRONGEST = 10


class Collinearity(Table):
    """Each term's variance inflation, with advice in `notes`, and three further tables.

    >>> found = bh.fit("price ~ area + bedrooms + bathrooms", bh.example("houses")).collinearity()
    >>> found.correlations["area"].round(2)
    array([1.  , 0.52, 0.71])
    """

    def __init__(self, estimate: Estimate) -> None:
        self._estimate, terms = estimate, estimate.design.terms
        self._inflation = inflation = term_inflation(estimate)
        columns: dict[str, Any] = {
            "term": [term.name for term in terms],
            "df": inflation.df,
            "vif": inflation.vif,
            "vif_per_df": inflation.per_df,
            "se_factor": np.sqrt(inflation.per_df),
            "verdict": [_verdict(vif) for vif in inflation.per_df],
            "overlaps": [
                ", ".join(other.name for other in inflation.partners(term)) if MODERATE <= vif < np.inf else ""
                for term, vif in zip(terms, inflation.per_df, strict=True)
            ],
        }
        super().__init__(columns, "Variance inflation", inflation_notes(estimate, inflation))

    @cached_property
    def correlations(self) -> Table:
        """The correlations of the design's columns, weighted as the fit is."""
        inflation = term_inflation(self._estimate.ordinary) if self._estimate.errors else self._inflation
        matrix = np.clip(inflation.unit.T @ inflation.unit, -1, 1)
        np.fill_diagonal(matrix, 1.0)
        return self._square(inflation.kept, matrix, "Correlations of the predictors")

    @cached_property
    def posterior_correlations(self) -> Table:
        """The correlations of the coefficients under the reference prior, which are also those of their estimates."""
        estimate = self._estimate
        estimate.require_classical("The posterior")
        matrix = estimate.coef_correlations[np.ix_(shown(estimate), shown(estimate))]
        return self._square(shown(estimate), matrix, "Posterior correlations of the coefficients")

    def _square(self, columns: Indices, matrix: Floats, title: str) -> Table:
        names = [self._estimate.design.names[j] for j in columns]
        return Table({"" if "term" in names else "term": names, **dict(zip(names, matrix, strict=True))}, title)

    @cached_property
    def conditions(self) -> Table:
        """Belsley's condition indices, largest first, each with the terms that owe over half their variance to it."""
        estimate = self._estimate
        indices, shares = condition_indices(estimate)
        owners = {j: term.name for term, span in estimate.design.terms.items() for j in range(span.start, span.stop)}
        terms = [
            ", ".join(dict.fromkeys(owners.get(j, "Intercept") for j in shown(estimate)[row > 0.5])) for row in shares
        ]
        beside = "; with the Intercept and one term, only that the term is far from 0" * (not estimate.absorbed)
        note = f"Over 30 marks a near dependence{beside}."
        return Table({"condition_index": indices, "terms": terms}, "Condition indices", note)

    def _matrices(self) -> dict[str, Table]:
        dependent = self._estimate.robust or self._estimate.errors
        posterior = {} if dependent else {"posterior_correlations": self.posterior_correlations}
        return {"correlations": self.correlations, **posterior}

    def to_dict(self) -> dict[str, Any]:
        """All four tables and the advice as plain data.

        >>> "correlations" in bh.fit("price ~ area + age", bh.example("houses")).collinearity().to_dict()
        True
        """
        result: dict[str, Any] = plain(
            {"terms": self, "conditions": self.conditions, **self._matrices(), "notes": self.notes}
        )
        return result

    def page(self) -> Page:
        """The four tables, with wide ones cut down to their strongest entries."""
        blocks: list[Block] = [self, self.conditions.take(slice(_STRONGEST))]
        return Page("", blocks + [_readable(matrix) for matrix in self._matrices().values() if len(matrix) > 1])


def _verdict(inflation: float) -> str:
    if inflation == np.inf:
        return "aliased"
    return "high" if inflation >= HIGH else "moderate" if inflation >= MODERATE else "low"


def _readable(square: Table) -> Table:
    first, *names = square.columns
    matrix = np.array([square[name] for name in names])
    if len(names) <= _WIDEST_MATRIX:
        return Table({first: names, **dict(zip(names, matrix.round(2), strict=True))}, square.title)
    rows, columns = np.triu_indices(len(names), 1)
    top = np.argsort(-np.abs(matrix[rows, columns]), kind="stable")[:_STRONGEST]
    pairs = {"term": square[first][rows[top]], "with": square[first][columns[top]]}
    title = f"{square.title}: the strongest {len(top)} of {number(len(rows))}"
    return Table({**pairs, "correlation": matrix[rows[top], columns[top]]}, title)
