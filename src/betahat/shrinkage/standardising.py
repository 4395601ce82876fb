"""Terms on the scale on which they are penalised, learnt from a training set alone.

A single column is divided by its standard deviation. A term of several is turned into uncorrelated columns of variance
1, so that the norm of their coefficients is the standard deviation of the term's effect, whatever its baseline or its
basis (Simon and Tibshirani's standardised group lasso). An interaction with a factor is first made uncorrelated with
its lower terms, since another baseline would mix those into it.
"""

from __future__ import annotations

from collections.abc import Iterable, Iterator
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from betahat.arrays import EPS, Floats, Indices, Mask
from betahat.design.design import Design
from betahat.formula.terms import Term
from betahat.shrinkage.paths import PenalisedProblem
from betahat.shrinkage.sample import FoldedRows, Split

_EMPTY_SCALE = 1e150


class Group(NamedTuple):
    columns: Indices
    lower: Indices
    """The columns of the terms whose variables are among its own, if it has a factor."""


@dataclass(frozen=True, eq=False)
class Roles:
    """How each of the design's columns is penalised."""

    single: Mask
    """Over the columns of a `Split`."""
    groups: tuple[Group, ...]
    kept: Indices
    """The columns that are not penalised, the intercept apart."""
    kept_terms: tuple[Term, ...]
    constant: Floats
    """The coefficients that make up the constant, which is never penalised; all 0 if none do."""

    @classmethod
    def of(cls, sample: FoldedRows, whole: Split, keep: Iterable[Term]) -> Roles:
        design = sample.design
        k, spans, keep = len(design.names), design.terms, list(keep)
        kept = {*keep, *(lower for term in keep for lower in _lower_terms(design, term))}

        def columns(terms: Iterable[Term]) -> Indices:
            return np.array([j for term in terms for j in range(k)[spans[term]]], np.intp)

        single, groups = np.zeros(k + 2, bool), []
        for term, span in spans.items():
            if kept and term in kept:
                continue
            if (lower := _lower_terms(design, term)) or span.stop - span.start > 1:
                groups.append(Group(columns([term]), columns(lower)))
            else:
                single[span] = True
        constant = np.zeros(k)
        constant[design.layout.adding_to_one] = 1.0
        if not constant.any():
            x, ones = whole.matrix[:, :k], whole.matrix[:, -1]
            means = ones @ x / (ones @ ones)
            spreads = np.linalg.norm(x - np.outer(ones, means), axis=0)
            for j in np.flatnonzero(spreads < sample.noise * np.linalg.norm(x, axis=0))[:1]:
                constant[j] = 1 / means[j]
        terms = tuple(filter(kept.__contains__, spans)) if kept else ()
        return cls(single, tuple(groups), columns(terms), terms, constant)


def _lower_terms(design: Design, term: Term) -> list[Term]:
    if len(term.variables) == 1 or set(term.variables).isdisjoint(design.plan.factors):
        return []
    return [other for other in design.formula.terms if other.key < term.key]


class _Directions(NamedTuple):
    """Combinations of some columns, one to a column."""

    seen: Floats
    """Orthonormal in the training rows; and, in the others, orthogonal to the `unseen`."""
    unseen: Floats
    """0 in the training rows, as a level that they lack is, and orthonormal in the others."""
    null: Floats
    """0 in all rows, and so scaled that rounding leaves them a norm below 1."""

    @classmethod
    def of(cls, columns: Floats, training: int, noise: Floats) -> _Directions:
        """`noise` is the norm of what rounding may have put into each column."""
        live = np.count_nonzero(columns, axis=0) > 0
        units = np.eye(len(live))[:, live] / noise[live]
        columns = columns[:, live] / noise[live]
        sizes, turn = _singular(columns)
        real = sizes > 1
        whitening = turn[:, real] / sizes[real]
        shares, mixing = _singular(columns[:training] @ whitening)
        whitening = whitening @ mixing
        seen = shares > np.linalg.norm(whitening, axis=0)
        null = np.hstack([units @ turn[:, ~real], np.eye(len(live))[:, ~live] * _EMPTY_SCALE])
        return cls(units @ whitening[:, seen] / shares[seen], units @ whitening[:, ~seen], null)


def _singular(matrix: Floats) -> tuple[Floats, Floats]:
    """All the singular values, zeros too, and the right vectors."""
    _, values, vectors = np.linalg.svd(matrix, full_matrices=len(matrix) < matrix.shape[1])
    return np.append(values, np.zeros(len(vectors) - len(values))), vectors.T


class Standardised:
    """A split as a `PenalisedProblem`, with what is not penalised taken out; and the way back from its solutions."""

    def __init__(self, sample: FoldedRows, roles: Roles, split: Split, tolerance: float) -> None:
        """The split's matrix is used up."""
        matrix, n = split
        self.roles, self._shifts = roles, sample.shifts
        ones = matrix[:, -1].copy()
        weight = float(ones[:n] @ ones[:n])
        row_weight = weight / sample.survey.n
        self._means = ones[:n] @ matrix[:n] / weight
        self.held_out = ones[n:] @ ones[n:], ones[n:] @ matrix[n:, -2], matrix[n:, -2] @ matrix[n:, -2]
        """The held-out rows' total weight, and their weighted sums of the response and its square."""
        raw = None if roles.constant.any() else matrix.copy()
        matrix -= np.outer(ones, self._means)
        squares = np.einsum("ij,ij->j", matrix[:n], matrix[:n])
        sizes = np.sqrt(squares + weight * self._means**2)
        noise = sample.noise * sizes + 8 * EPS * np.abs(sample.shifts) * weight**0.5
        self.varies = squares > noise**2
        self._scales = np.divide(1, np.sqrt(squares), out=np.zeros(len(sizes)), where=self.varies & roles.single)
        self._scales[-2] = weight**-0.5

        if roles.groups or len(roles.kept):
            noise = noise + sample.noise * np.linalg.norm(matrix[n:], axis=0)
        self._maps: list[tuple[Indices, Indices, Floats]] = []
        """Where a group's new columns stand, the columns that they are made of, and the combinations."""
        self._null: list[tuple[Indices, Indices, Floats]] = []
        """A group's columns, those with its lower terms', and the combinations of the latter that are constant."""
        for columns, lower in roles.groups:
            sources, own = np.append(columns, lower), np.eye(len(columns))
            own = np.vstack([own, -_regression(matrix, n, lower, noise, matrix[:, columns])]) if len(lower) else own
            found = _Directions.of(matrix[:, sources] @ own, n, noise[sources] @ np.abs(own))
            self._maps.append((columns[: found.seen.shape[1]], sources, own @ found.seen))
            self._null.append((columns, sources, own @ found.null * row_weight**0.5))

        matrix = matrix if raw is None else raw
        kept, made = matrix[:, roles.kept], [matrix[:, sources] @ mixing for _, sources, mixing in self._maps]
        matrix *= self._scales
        starts, ranks = np.ones(len(sizes), bool), np.ones(len(sizes))
        for (columns, _), (places, _, _), values in zip(roles.groups, self._maps, made, strict=True):
            matrix[:, places], starts[columns[1:]], ranks[columns] = values, False, max(len(places), 1)
        self._on_kept = np.zeros((0, len(sizes)))
        if len(roles.kept):
            found = _Directions.of(kept, n, noise[roles.kept])
            self._null.append((roles.kept, roles.kept, found.null * row_weight**0.5))
            self._on_kept = found.seen @ ((kept[:n] @ found.seen).T @ matrix[:n])
            matrix -= kept @ self._on_kept
            left = np.linalg.norm(matrix[:n], axis=0)
            matrix[:, left <= noise * self._scales + noise[roles.kept] @ np.abs(self._on_kept)] = 0.0
        self._response_scale = self._scales[-2]
        x, y = matrix[:, :-2], matrix[:, -2] * (self.varies[-2] or raw is not None)
        self.problem = PenalisedProblem(
            x[:n], y[:n], np.cumsum(starts[:-2]) - 1, np.sqrt(ranks[starts][:-2]), tolerance
        )
        self._x, self._y = x[n:], matrix[n:, -2]

    def squared_errors(self, solutions: Floats) -> Floats:
        """Each solution's weighted sum of them in the held-out rows."""
        used = np.flatnonzero(solutions.any(axis=0))
        errors = (self._y - solutions[:, used] @ self._x[:, used].T) / self._response_scale
        result: Floats = np.vecdot(errors, errors)
        return result

    def coefficients(self, solutions: Floats) -> Floats:
        """Solutions, one to a row, as coefficients of the design's own columns."""
        roles, result = self.roles, solutions * self._scales[:-2]
        for places, sources, mixing in self._maps:
            result[:, sources] += solutions[:, places] @ mixing.T
        result[:, roles.kept] += self._on_kept[:, -2] - solutions @ self._on_kept[:, :-2].T
        result /= self._response_scale
        means = self._means + self._shifts
        return np.asarray(result + np.outer(means[-2] - result @ means[:-2], roles.constant))

    def dependences(self) -> Iterator[tuple[Indices, Floats]]:
        """For each group whose columns are not independent: those, and the combinations that are 0 in every row.

        A combination is of the design's columns and, last, the constant.
        """
        means = self._means + self._shifts
        for columns, sources, null in self._null:
            if null.shape[1] > self.roles.constant[columns].any():  # columns that make up the constant have one
                combinations = np.zeros((len(means) - 1, null.shape[1]))
                combinations[sources], combinations[-1] = null, -means[sources] @ null
                yield columns, combinations


def _regression(matrix: Floats, n: int, columns: Indices, noise: Floats, others: Floats) -> Floats:
    """The coefficients of `others` on some columns: from the training rows and, where those are silent, the rest."""
    given = matrix[:, columns]
    seen, unseen, _ = _Directions.of(given, n, noise[columns])
    first = seen @ ((given[:n] @ seen).T @ others[:n])
    result: Floats = first + unseen @ ((given @ unseen).T @ (others - given @ first))
    return result
