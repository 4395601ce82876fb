"""How far the predictors stand in for one another. All of it comes from the fit's triangle, without the rows."""

from __future__ import annotations

from collections.abc import Iterator
from functools import cached_property
from typing import Any

import numpy as np
from scipy.linalg import solve_triangular

from betahat.arrays import Floats, Indices
from betahat.diagnostics.centring import centring
from betahat.diagnostics.paged import PagedTable
from betahat.errors import listing
from betahat.estimation.estimate import Estimate
from betahat.formula.terms import Term
from betahat.inference.notes import fit_notes
from betahat.table import Block, Page, Table, number, plain

MODERATE, HIGH = 5.0, 10.0
"""Variance inflation, per degree of freedom."""
_WIDEST_MATRIX = 6
_STRONGEST = 10
WHOLE_TERM_NOTE = "A term's vif multiplies over its columns, so compare terms by se_factor: the widening of intervals."


class Collinearity(PagedTable):
    """Each term's variance inflation, with advice in `notes`, and three further tables.

    >>> found = bh.fit("price ~ area + bedrooms + bathrooms", bh.example("houses")).collinearity()
    >>> found.correlations["area"].round(2)
    array([1.  , 0.52, 0.71])
    """

    def __init__(self, estimate: Estimate) -> None:
        self._estimate = estimate
        self._kept, self._unit = _standardised(estimate)
        triangle = np.linalg.qr(self._unit, mode="r")
        self._root: Floats = solve_triangular(triangle, np.eye(len(triangle)))
        """root root' is the inverse of the correlation matrix."""
        self._places = {
            term: np.flatnonzero((self._kept >= own.start) & (self._kept < own.stop))
            for term, own in estimate.design.terms.items()
        }
        df = np.array([len(places) for places in self._places.values()], int)
        log_vif = np.array([self._log_vif(places) for places in self._places.values()])
        with np.errstate(over="ignore"):
            vif, each = np.exp(log_vif), np.exp(log_vif / np.maximum(df, 1))
        self._inflated = [term for term, own in zip(self._places, each, strict=True) if MODERATE <= own < np.inf]
        columns: dict[str, Any] = {
            "term": [term.name for term in self._places],
            "df": df,
            "vif": vif,
            "se_factor": np.sqrt(each),
            "verdict": [_verdict(own) for own in each],
            "overlaps": [
                ", ".join(other.name for other in self._partners(term)) if term in self._inflated else ""
                for term in self._places
            ],
        }
        super().__init__(columns, "Variance inflation", self._advice())

    def _log_vif(self, places: Indices) -> float:
        """Fox and Monette's generalised VIF is det(C₁₁) det((C⁻¹)₁₁) for a term's block of the correlations C."""
        return max(_log_volume(self._unit[:, places]) + _log_volume(self._root[places].T), 0) if len(places) else np.inf

    def _partners(self, term: Term) -> list[Term]:
        """The terms whose partial correlation with this one, given all the others, is strongest."""
        unit = self._root / np.linalg.norm(self._root, axis=1, keepdims=True)
        partial = np.abs(unit[self._places[term]] @ unit.T).max(axis=0)
        sizes = {other: partial[places].max(initial=0) for other, places in self._places.items() if other != term}
        ranked = sorted(sizes, key=sizes.__getitem__, reverse=True)
        return [other for other in ranked[:5] if sizes[other] >= 0.6 * sizes[ranked[0]]]

    def _advice(self) -> Iterator[str]:
        estimate = self._estimate
        yield from (note for note in fit_notes(estimate) if "aliased" in note)
        remedy = centring(estimate, self._inflated, self._overlap, MODERATE)
        if remedy:
            yield (
                f"{listing(term.name for term in remedy.terms)} overlap because they are powers or products of "
                f"values far from 0. Centring eases that, and leaves the fitted values as they are: {remedy.formula}"
            )
        if others := [term.name for term in self._inflated if not remedy or term not in remedy.terms]:
            yield (
                f"The data can hardly tell the effect of {listing(others)} from those of other terms. Predictions "
                "within the data are unharmed, but single coefficients are unsteady: test overlapping terms together, "
                "combine them, or leave one out."
            )
        if not self._inflated and not estimate.aliased.any():
            yield "No term's variance is inflated enough to matter."
        if any(columns.stop - columns.start > 1 for columns in estimate.design.terms.values()):
            yield WHOLE_TERM_NOTE
        if not estimate.centred:
            yield "With no intercept, correlations and inflation are measured about 0, not about the means."
        if estimate.robust:
            yield (
                f"Inflation describes the classical variances, not the {estimate.robust.name} ones. "
                "Posterior correlations hold only for the classical model, and are left out."
            )

    def _overlap(self, term: Term, other: Term) -> float:
        """The worst inflation that `other` alone causes in `term`: 1/(1 - r²) for their first canonical correlation."""
        own, theirs = self._places[term], self._places[other]
        if not len(own) or not len(theirs):
            return 1.0
        first, second = (np.linalg.qr(self._unit[:, places])[0] for places in (own, theirs))
        return float(1 / max(1 - np.linalg.norm(first.T @ second, 2) ** 2, 1e-16))

    @cached_property
    def correlations(self) -> Table:
        """The correlations of the design's columns, weighted as the fit is."""
        return self._square(self._kept, self._unit.T, "Correlations of the predictors")

    @cached_property
    def posterior_correlations(self) -> Table:
        """The correlations of the coefficients under the reference prior, which are also those of their estimates."""
        estimate = self._estimate
        estimate.require_classical("The posterior")
        return self._square(estimate.kept, estimate.root[estimate.kept], "Posterior correlations of the coefficients")

    def _square(self, columns: Indices, root: Floats, title: str) -> Table:
        names = [self._estimate.design.names[j] for j in columns]
        unit = root / np.linalg.norm(root, axis=1, keepdims=True)
        matrix = np.clip(unit @ unit.T, -1, 1)
        np.fill_diagonal(matrix, 1.0)
        return Table({"" if "term" in names else "term": names, **dict(zip(names, matrix, strict=True))}, title)

    @cached_property
    def conditions(self) -> Table:
        """Belsley's condition indices, largest first, each with the terms that owe over half their variance to it."""
        estimate = self._estimate
        columns = estimate.factor[:, estimate.kept]
        _, singular, right = np.linalg.svd(columns / np.linalg.norm(columns, axis=0))
        singular = np.maximum(singular, 1e-150)
        shares = np.square(right / singular[:, None])
        shares /= shares.sum(axis=0)
        owners = {j: term.name for term, own in estimate.design.terms.items() for j in range(own.start, own.stop)}
        terms = [
            ", ".join(dict.fromkeys(owners.get(j, "Intercept") for j in estimate.kept[own > 0.5])) for own in shares
        ]
        note = "Over 30 marks a near dependence; with the Intercept and one term, only that the term is far from 0."
        indices = singular.max(initial=0) / singular
        return Table({"condition_index": indices[::-1], "terms": terms[::-1]}, "Condition indices", note)

    def _matrices(self) -> dict[str, Table]:
        posterior = {} if self._estimate.robust else {"posterior_correlations": self.posterior_correlations}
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


def _standardised(estimate: Estimate) -> tuple[Indices, Floats]:
    """Independent columns of the design, and vectors of length 1 whose inner products are their correlations."""
    kept, constant = estimate.kept, estimate.constant
    columns = estimate.factor[:, kept]
    if estimate.design.formula.intercept:
        kept, columns = kept[1:], columns[1:, 1:]
    elif constant is not None:  # one of the columns that add up to the constant stands in for the intercept
        parts = np.abs(estimate.root[kept] @ constant) * np.linalg.norm(columns, axis=0)
        others = np.arange(len(kept)) != np.argmax(parts > 1e-3 * parts.max())
        kept, columns = kept[others], columns[:, others]
        columns = columns - np.outer(constant, constant @ columns / (constant @ constant))
    return kept, columns / np.linalg.norm(columns, axis=0)


def _log_volume(columns: Floats) -> float:
    """log det(A'A)"""
    return float(2 * np.log(np.abs(np.diagonal(np.linalg.qr(columns, mode="r")))).sum())


def _verdict(inflation: float) -> str:
    return (
        "aliased"
        if inflation == np.inf
        else ("low", "moderate", "high")[int(inflation >= MODERATE) + int(inflation >= HIGH)]
    )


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
