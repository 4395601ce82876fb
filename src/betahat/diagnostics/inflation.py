"""Variance inflation and condition indices. They come from the fit's triangular factor, without the rows."""

from __future__ import annotations

from collections.abc import Iterator, Mapping, Sequence
from typing import Generic, TypeVar

import numpy as np
from scipy.linalg import solve_triangular

from betahat.arrays import Floats, Indices
from betahat.diagnostics import notes
from betahat.diagnostics.centring import centring
from betahat.diagnostics.statistics import variance_inflation
from betahat.estimation.estimate import Estimate
from betahat.formula.terms import Term
from betahat.inference.caveats import aliasing_notes
from betahat.note import Note

MODERATE, HIGH, SEVERE = 5.0, 10.0, 100.0
"""Variance inflation, per degree of freedom."""

Group = TypeVar("Group")


class Inflation(Generic[Group]):
    """Of groups of the design's columns, each by the others. Columns that are in no group play no part."""

    def __init__(self, estimate: Estimate, groups: Mapping[Group, Sequence[int]]) -> None:
        kept = np.intersect1d(_independent(estimate), [j for columns in groups.values() for j in columns]).astype(int)
        columns = estimate.centre(estimate.factor[:, kept])
        self.kept: Indices = kept
        self.unit: Floats = columns / np.linalg.norm(columns, axis=0)
        """Vectors of length 1 whose inner products are the correlations of the `kept` columns."""
        triangle = np.linalg.qr(self.unit, mode="r")
        self._root: Floats = solve_triangular(triangle, np.eye(len(triangle)))
        """root root' is the inverse of the correlation matrix."""
        self._places = {group: np.flatnonzero(np.isin(kept, columns)) for group, columns in groups.items()}
        self.df = np.array([len(places) for places in self._places.values()], int)
        logs = [
            variance_inflation(self.unit[:, at], self._root[at]) if len(at) else np.inf for at in self._places.values()
        ]
        with np.errstate(over="ignore"):
            self.vif: Floats = np.exp(logs)
            self.per_df: Floats = np.exp(logs / np.maximum(self.df, 1))

    def partners(self, group: Group) -> list[Group]:
        """The groups whose partial correlation with this one, given all the others, is strongest."""
        unit = self._root / np.linalg.norm(self._root, axis=1, keepdims=True)
        partial = np.abs(unit[self._places[group]] @ unit.T).max(axis=0)
        sizes = {other: partial[places].max(initial=0) for other, places in self._places.items() if other != group}
        ranked = sorted(sizes, key=sizes.__getitem__, reverse=True)
        return [other for other in ranked[:5] if sizes[other] >= 0.6 * sizes[ranked[0]]]

    def by_one(self, group: Group, other: Group) -> float:
        """The worst inflation that `other` alone causes: 1/(1 - r²) for the first canonical correlation."""
        both = self._places[group], self._places[other]
        if not all(map(len, both)):
            return 1.0
        first, second = (np.linalg.qr(self.unit[:, places])[0] for places in both)
        return float(1 / max(1 - np.linalg.norm(first.T @ second, 2) ** 2, 1e-16))


def _independent(estimate: Estimate) -> Indices:
    """The kept columns less the intercept or, if there is none, less one of those that add up to the constant."""
    kept = estimate.kept
    if estimate.constant is None:
        return kept
    parts = np.abs(estimate.inverse_factor[kept] @ estimate.constant) * np.linalg.norm(estimate.factor[:, kept], axis=0)
    return np.delete(kept, 0 if estimate.design.formula.intercept else np.argmax(parts > 1e-3 * parts.max()))


def term_inflation(estimate: Estimate) -> Inflation[Term]:
    return Inflation(estimate, {term: range(span.start, span.stop) for term, span in estimate.design.terms.items()})


def inflation_notes(estimate: Estimate, inflation: Inflation[Term]) -> Iterator[Note]:
    inflated = [
        term for term, vif in zip(estimate.design.terms, inflation.per_df, strict=True) if MODERATE <= vif < np.inf
    ]
    yield from aliasing_notes(estimate)
    remedy = centring(estimate, inflated, inflation.by_one, MODERATE)
    if remedy:
        yield notes.CentringEases(tuple(term.name for term in remedy.terms), remedy.formula)
    others = tuple(term.name for term in inflated if not remedy or term not in remedy.terms)
    if others or not (inflated or estimate.aliased.any()):
        yield notes.Inflated(others)
    if any(span.stop - span.start > 1 for span in estimate.design.terms.values()):
        yield notes.InflationCaveat("wide terms")
    if not estimate.centred:
        yield notes.InflationCaveat("uncentred")
    if estimate.absorbed or estimate.errors:
        yield notes.InflationCaveat("within" if estimate.absorbed else "whitened")
    if estimate.robust:
        yield notes.InflationCaveat("robust")


def shown(estimate: Estimate) -> Indices:
    """The kept columns, less the intercept that stands for absorbed factors."""
    return estimate.kept[estimate.design.shown]


def condition_indices(estimate: Estimate) -> tuple[Floats, Floats]:
    """Belsley's indices, largest first, each with its share of the variance of every coefficient that is `shown`."""
    columns = (estimate.centre(estimate.factor) if estimate.absorbed else estimate.factor)[:, shown(estimate)]
    _, singular, right = np.linalg.svd(columns / np.linalg.norm(columns, axis=0))
    singular = np.maximum(singular, 1e-150)
    shares = np.square(right / singular[:, None])
    return (singular.max(initial=0) / singular)[::-1], (shares / shares.sum(axis=0))[::-1]
