"""The posterior of the coefficients as a mixture: a multivariate t for each of the models that stand for all."""

from __future__ import annotations

from collections.abc import Iterator
from typing import Any, NamedTuple

import numpy as np
from scipy.linalg import orth

from betahat.arrays import Floats, Indices, Mask
from betahat.averaging.space import Space
from betahat.selection.projection import Projection

_PIECE_NUMBERS = 1 << 21
_IGNORED = 1e-3
"""So much probability may lie on models that cannot answer a question, before it goes unanswered."""


class _Group(NamedTuple):
    """Models with equally many columns; the first axis runs over them."""

    places: Indices
    columns: Indices
    rows: Floats
    """The rows of R⁻ᵀ, and last the least-squares coefficients."""


class ModelMixture:
    def __init__(self, space: Space, models: Any, weights: Floats) -> None:
        problem = space.problem
        self.space, self.models, self.weights = space, models, weights / weights.sum()
        self.live = np.repeat(membership(models, len(problem.columns)), problem.widths, axis=1)
        """Each model's columns, less the aliased ones."""
        self.sse = np.zeros(len(models))
        self._groups: list[_Group] = []
        aliased, nulls = self._solve(np.arange(len(models)), space.tolerance), []
        aliased = aliased[np.argsort(self.weights[aliased])]
        for place, mass in zip(aliased, self.weights[aliased].cumsum(), strict=True):
            projection = Projection.of(problem, int(models[place]))
            lost = np.setdiff1d(np.flatnonzero(self.live[place]), projection.live)
            self.live[place, lost] = False
            if mass > _IGNORED:
                null = np.zeros((len(lost), self.live.shape[1]))
                null[:, list(projection.live)], null[np.arange(len(lost)), lost] = -projection.slopes[lost], 1.0
                nulls += list(null / np.linalg.norm(null, axis=1, keepdims=True))
        self._solve(aliased, 0.0)
        self._null = orth(np.transpose(nulls), space.tolerance) if nulls else np.zeros((self.live.shape[1], 0))

    def _solve(self, places: Indices, tolerance: float) -> Indices:
        """Least squares for these models; but those with an aliased column are given back."""
        vectors, counts, aliased = self.space.problem.vectors, self.live[places].sum(axis=1), [places[:0]]
        for count in np.unique(counts):
            alike = places[counts == count]
            if count >= vectors.shape[1]:
                aliased.append(alike)
                continue
            for some in np.array_split(
                alike, min(-(-len(alike) * (count + 1) * vectors.shape[1] // _PIECE_NUMBERS), len(alike))
            ):
                columns = self.live[some].nonzero()[1].reshape(len(some), count)
                stack = vectors[np.column_stack([columns, np.full(len(some), -1)])]
                factors = np.asarray(np.linalg.qr(stack.transpose(0, 2, 1), mode="r"))
                sound = (np.abs(factors.diagonal(0, 1, 2)[:, :-1]) > tolerance).all(axis=1)
                aliased.append(some[~sound])
                some, columns, factors = some[sound], columns[sound], factors[sound]
                inverse = np.linalg.inv(factors[:, :-1, :-1])
                self.sse[some] = np.square(factors[:, -1, -1])
                rows = np.concatenate([inverse, inverse @ factors[:, :-1, -1:]], axis=2).transpose(0, 2, 1)
                self._groups.append(_Group(some, columns, np.ascontiguousarray(rows)))
        return np.concatenate(aliased)

    @property
    def noise(self) -> Floats:
        """Each model's S/df: the squared scale of the error of a case with weight 1."""
        noise: Floats = self.space.squares(self.sse) * (self.space.lengths[-1] ** 2 / self.space.df)
        return noise

    def pieces(self, count: int) -> Iterator[slice]:
        """So many combinations, in runs that are short enough to work out at once."""
        step = max((_PIECE_NUMBERS >> 4) // len(self.weights), 16)
        return (slice(start, start + step) for start in range(0, count, step))

    def along(self, combinations: Floats) -> tuple[Floats, Floats]:
        """For each model (a row) and combination of the slopes (a column): its centre, and its squared scale."""
        space = self.space
        unit = np.ascontiguousarray((combinations / space.lengths[:-1]).T)
        centres, squares = np.empty((2, len(self.weights), len(combinations)))
        for places, columns, rows in self._groups:
            found = rows @ unit[columns]
            centres[places], squares[places] = found[:, -1], np.einsum("ijk,ijk->ik", found[:, :-1], found[:, :-1])
        return centres * (space.shrinkage * space.lengths[-1]), squares * (space.shrinkage * self.noise[:, None])

    def coefficients(self, columns: Indices) -> Iterator[tuple[Indices, Floats, Floats]]:
        """Runs of the design's `columns`, with `along` for their coefficients; both are 0 in a model that lacks one."""
        for piece in self.pieces(len(columns)):
            rows, known, own = self.space.coefficient_rows(columns[piece])
            centres, squares = self.along(rows)
            yield columns[piece], centres + known, squares + np.outer(self.noise, own)

    def undetermined_coefficients(self) -> Mask:
        intercept = self.undetermined(-self.space.means[None, :-1])[: self.space.problem.intercept]
        empty = ~self.space.problem.vectors[:-1].any(axis=1)
        return np.append(intercept, empty | (np.linalg.norm(self._null, axis=1) > self.space.tolerance))

    def undetermined(self, combinations: Floats) -> Mask:
        """Whether each combination is not estimable in the models that have aliased columns."""
        unit = combinations / self.space.lengths[:-1]
        return np.asarray(
            np.linalg.norm(unit @ self._null, axis=1) > self.space.tolerance * np.linalg.norm(unit, axis=1)
        )


def membership(models: Any, terms: int) -> Mask:
    """Whether each model has each term."""
    size = terms // 8 + 1
    packed = np.frombuffer(b"".join(int(model).to_bytes(size, "little") for model in models), np.uint8)
    return np.unpackbits(packed.reshape(-1, size), axis=1, count=terms, bitorder="little").astype(bool)
