"""Least squares on the indicator columns D of some factors, from D'WD alone: each level's weight, and the tables.

The factor with most levels has a diagonal block, and so is swept out exactly. What remains is the Schur complement S,
with a row for each level of the other factors, however many rows the data have. S is singular; any solution will do.
"""

from __future__ import annotations

from collections.abc import Callable, Mapping, Sequence
from functools import cached_property
from itertools import pairwise
from typing import Any, NamedTuple

import numpy as np
from scipy import sparse
from scipy.linalg.lapack import dpstrf, dtrtri

from betahat.arrays import EPS, Floats, Indices, Mask
from betahat.errors import ModelError
from betahat.linalg.tables import CrossTable, pieces
from betahat.linalg.threads import cores, in_threads, single_threaded_blas

MOST_INVERTED = 5000
"""The most levels, beside the largest factor's, for which S is inverted."""
_MOST_DIRECT = 1200
_MOST_PRODUCTS = 300_000_000  # in forming S
_MOST_ELIMINATIONS = 3e9  # in factoring S as a band
_QUICK_STEPS = 16
_MOST_STEPS = 20_000
_RIDGE = 1e-9
_NULL_PIVOT = 1e-11

_Operator = Callable[[Floats], Floats]


class LevelSums(NamedTuple):
    sums: Sequence[Floats]
    """D'WZ, for each factor."""
    squares: Floats | float
    """The diagonal of Z'WZ."""


class Indicators:
    """`tables[f, g]`, for f < g, has a row for each level of factor f."""

    def __init__(self, weights: Sequence[Floats], tables: Mapping[tuple[int, int], CrossTable]) -> None:
        self.weights, self.tables = weights, tables
        self._largest, *self._others = sorted(range(len(weights)), key=lambda factor: -len(weights[factor]))
        ends = np.cumsum([0, *(len(weights[factor]) for factor in self._others)]).tolist()
        self._places = {factor: slice(*span) for factor, span in zip(self._others, pairwise(ends), strict=True)}
        self._size: int = ends[-1]
        self._diagonal = np.concatenate([np.empty(0), *(weights[factor] for factor in self._others)])
        self._pieces: dict[tuple[int, int], tuple[int, Indices]] = {}
        self._reciprocals = 1 / weights[self._largest]

    def __reduce__(self) -> tuple[object, ...]:
        return Indicators, (self.weights, self.tables)

    def table(self, one: int, other: int) -> CrossTable:
        return self.tables[one, other] if one < other else self.tables[other, one].T

    def explained(self, totals: LevelSums) -> Floats:
        """Z'WD (D'WD)⁻ D'WZ, the part of Z's cross-products that the factors explain."""
        means, right, sizes = self._reduce(totals)
        explained: Floats = totals.sums[self._largest].T @ means
        if self._others:
            solution, residuals = self._solve_reduced(right, EPS * sizes, 1e-4 * EPS * sizes)
            further = solution.T @ (right + residuals)  # 2 z'r - z'Sz, whose error is the square of that in z
            explained += (further + further.T) / 2
        return explained

    def effects(self, totals: LevelSums) -> list[Floats]:
        """For each factor, its part of an A with D'WD A = D'WZ."""
        means, right, sizes = self._reduce(totals)
        if not self._others:
            return [means]
        solution, _ = self._solve_reduced(right, 1e-24 * sizes, 1e-26 * sizes, EPS * sizes)
        effects = {factor: solution[place] for factor, place in self._places.items()}
        effects[self._largest] = means - self._through_largest(solution)
        return [effects[factor] for factor in sorted(effects)]

    def _reduce(self, totals: LevelSums) -> tuple[Floats, Any, Any]:
        """The largest factor's means, the sums that they leave for the others, and each column's size."""
        sums, squares = totals
        means = sums[self._largest] * self._reciprocals[:, None]
        if not self._others:
            return means, None, None
        right = np.vstack([sums[factor] - self.table(factor, self._largest) @ means for factor in self._others])
        between = sum(np.einsum("ij,ij,i->j", part, part, 1 / w) for part, w in zip(sums, self.weights, strict=True))
        return means, right, between + 1e4 * EPS * squares  # sums that are only rounding need not agree

    @cached_property
    def rank(self) -> tuple[int, bool]:
        """The rank of D, and whether that is exact; if not, it is an upper bound."""
        order = [self._largest, *self._others]
        if len(order) > 2 and self._is_direct:
            return len(self._reciprocals) + self._inverse_root.shape[1], True
        # Within a connected piece of two factors, each one's indicators add up to the same column.
        lost = sum(max(self.piece_count(one, f) for one in order[:place]) for place, f in enumerate(order) if place)
        return sum(map(len, self.weights)) - lost, len(order) <= 2

    def piece_count(self, one: int, other: int) -> int:
        return self.pieces(*sorted((one, other), key=lambda factor: -len(self.weights[factor])))[0]

    def pieces(self, one: int, other: int) -> tuple[int, Indices]:
        """The number of connected pieces of two factors, and the piece of each level of the `other`."""
        if (one, other) not in self._pieces:
            self._pieces[one, other] = pieces(self.table(one, other))
        return self._pieces[one, other]

    def is_estimable(self, codes: Sequence[Indices]) -> Mask:
        """Whether the sum of these levels' effects is the same in every solution."""
        if self.rank == (sum(map(len, self.weights)) - len(self._others), True):
            return np.ones(len(codes[0]), bool)
        parts = [null.take(levels, 0) for null, levels in zip(self.null_effects, codes, strict=True)]
        return np.asarray(np.abs(sum(parts)).max(axis=1) < 1e-4)

    @cached_property
    def null_effects(self) -> list[Floats]:
        """Random effects, of size about 1, that add up to zero in every row: what solving fails to recover of some."""
        rng = np.random.default_rng(0)
        drawn = [rng.normal(size=(len(weights), 2)) for weights in self.weights]
        sums = [
            sum((self.table(f, g) @ drawn[g] for g in range(len(drawn)) if g != f), weights[:, None] * drawn[f])
            for f, weights in enumerate(self.weights)
        ]
        return [one - found for one, found in zip(drawn, self.effects(LevelSums(sums, 0.0)), strict=True)]

    def covariance(self, codes: Sequence[Indices]) -> Floats:
        """d'(D'WD)⁻e for each pair of rows d and e with these levels. The sums of their effects must be estimable."""
        rows = [
            np.asarray(np.arange(len(w))[:, None] == levels, np.float64)
            for w, levels in zip(self.weights, codes, strict=True)
        ]
        rows = [part * self.is_estimable(codes) for part in rows]
        return self.explained(LevelSums(rows, 0.0))

    @property
    def is_invertible(self) -> bool:
        return self._size <= MOST_INVERTED

    def variance_factor(self, codes: Sequence[Indices]) -> Floats:
        """d'(D'WD)⁻d for the rows d with these levels; NaN unless `is_invertible`.

        It is 1/w + (e - m)'S⁻(e - m), for the weight w of the row's level of the largest factor, the row's other
        indicators e, and their means m at that level.
        """
        result: Floats = self._reciprocals.take(codes[self._largest])
        if not self._others or not self.is_invertible:
            return result * (np.nan if self._others else 1)
        inverse, ones = self._inverse, [codes[factor] + place.start for factor, place in self._places.items()]
        result += sum(inverse[one, other] for one in ones for other in ones)
        for rows, through, quadratic, places in self._means_through_inverse(codes[self._largest]):
            result[rows] += quadratic[places] - 2 * sum(through[places, one[rows]] for one in ones)
        return result

    def _means_through_inverse(self, codes: Indices) -> Any:
        """For some rows at a time: m'S⁻ and m'S⁻m at each of their levels, and each row's place among those."""
        order = np.argsort(codes, kind="stable")
        levels, starts, places = np.unique(codes[order], return_index=True, return_inverse=True)
        starts, step = np.append(starts, len(codes)), max((1 << 21) // self._size, 1)
        for first in range(0, len(levels), step):
            means, rows = (
                self._means[levels[first : first + step]],
                slice(*starts[[first, min(first + step, len(levels))]]),
            )
            through = means @ self._inverse
            yield order[rows], through, (means * through).sum(axis=1), places[rows] - first

    @cached_property
    def _means(self) -> Any:
        tables = [sparse.csr_array(self.table(self._largest, factor)) for factor in self._others]
        return sparse.diags_array(self._reciprocals) @ sparse.hstack(tables, "csr")

    def _through_largest(self, effects: Floats) -> Floats:
        """At each level of the largest factor, the mean of the other factors' effects."""
        first, *rest = (self.table(self._largest, factor) @ effects[place] for factor, place in self._places.items())
        for more in rest:
            first += more
        first *= self._reciprocals[:, None]
        means: Floats = first
        return means

    def _times_reduced(self, effects: Floats) -> Floats:
        """S times effects, without S."""
        result, means = effects * self._diagonal[:, None], self._through_largest(effects)
        for factor, place in self._places.items():
            result[place] -= self.table(factor, self._largest) @ means
            for other, other_place in self._places.items():
                if other != factor:
                    result[place] += self.table(factor, other) @ effects[other_place]
        return result

    @cached_property
    def _products(self) -> float:
        """The multiplications that it takes to form S, but for those that BLAS does."""
        tables = [self.table(self._largest, factor) for factor in self._others]
        filled = [np.diff(table.tocsr().indptr) for table in tables if not isinstance(table, np.ndarray)]
        return float(np.square(sum(filled), dtype=np.float64).sum())

    @property
    def _is_direct(self) -> bool:
        return self._size <= _MOST_DIRECT and self._products <= _MOST_PRODUCTS

    @cached_property
    def _reduced(self) -> Any:
        """S, as a sparse matrix."""
        tables = [self.table(self._largest, factor) for factor in self._others]
        blocks: dict[tuple[int, int], Any] = {}
        for j, (other, table) in enumerate(zip(self._others, tables, strict=True)):
            dense = isinstance(table, np.ndarray)
            means = table * self._reciprocals[:, None] if dense else sparse.diags_array(self._reciprocals) @ table
            for i, factor in enumerate(self._others[: j + 1]):
                direct = self.table(factor, other) if i < j else sparse.diags_array(self.weights[factor])
                blocks[i, j] = sparse.csr_array(direct) - sparse.csr_array(tables[i].T @ means)
        order = range(len(tables))
        return sparse.block_array(
            [[blocks[i, j] if i <= j else blocks[j, i].T for j in order] for i in order], format="csr"
        )

    @cached_property
    def _inverse_root(self) -> Floats:
        """T with TT' a generalised inverse of S, from Cholesky's factorisation with pivoting."""
        scale = 1 / np.sqrt(self._diagonal)
        matrix = self._reduced.toarray() * scale * scale[:, None]
        if matrix.diagonal().max() <= _NULL_PIVOT:
            return np.zeros((self._size, 0))
        factor, pivots, rank, _ = dpstrf(matrix.T, _NULL_PIVOT, overwrite_a=True)
        root = np.zeros((self._size, rank))
        root[pivots[:rank] - 1] = np.triu(dtrtri(factor[:rank, :rank])[0])
        root *= scale[:, None]
        return root

    @cached_property
    def _inverse(self) -> Floats:
        return self._inverse_root @ self._inverse_root.T

    def _solve_reduced(
        self, right: Floats, quick: Floats, slow: Floats, enough: Floats | None = None
    ) -> tuple[Floats, Floats]:
        """The solutions of Sz = right, and their residuals.

        The limits are on each column's squared residual. Slow progress means that it understates the error, so there is
        a stricter limit for that. If rounding stops the progress first, `enough` (by default, `quick`) must be met.
        """
        if self._is_direct:
            root, reduced = self._inverse_root, self._reduced
            solution = root @ (root.T @ right)
            solution += root @ (root.T @ (right - reduced @ solution))
            return solution, right - reduced @ solution
        # Where the levels mix well, a few steps are enough, and S would be dense. Where they do not, S is sparse.
        found = self._products > 8 * len(self._reciprocals) and self._quickly(right, quick)
        if not found:
            formed = self._products <= _MOST_PRODUCTS
            times = self._reduced.__matmul__ if formed else self._times_reduced
            scale = self._preconditioner if formed else self._by_weight
            found = conjugate_gradients(times, scale, right, slow, quick if enough is None else enough, _MOST_STEPS)
        if not found:
            raise ModelError(
                f"The absorbed effects have not converged in {_MOST_STEPS:,} steps, since the factors' levels are so "
                "weakly connected. Keep to the largest connected group of them, or absorb fewer factors."
            )
        return found

    def _by_weight(self, residuals: Floats) -> Floats:
        return residuals / self._diagonal[:, None]

    def _quickly(self, right: Floats, allowed: Floats) -> tuple[Floats, Floats] | None:
        def solved(columns: Indices) -> tuple[Floats, Floats] | None:
            part = right.take(columns, 1)
            return conjugate_gradients(self._times_reduced, self._by_weight, part, allowed[columns], 0, _QUICK_STEPS)

        threads = min(cores(), 1 + len(allowed) // 12)  # a sparse product costs much the same for 2 columns as for 6
        with single_threaded_blas():
            parts = list(in_threads(solved, np.array_split(np.arange(len(allowed)), threads)))
        found = [part for part in parts if part]
        return (np.hstack([z for z, _ in found]), np.hstack([r for _, r in found])) if all(parts) else None

    @cached_property
    def _preconditioner(self) -> _Operator:
        """The LU factors of S, made regular, if they are sure to stay sparse; and otherwise its diagonal."""
        from scipy.sparse.csgraph import reverse_cuthill_mckee
        from scipy.sparse.linalg import splu

        ridge = np.full(self._size, _RIDGE)
        for factor, place in self._places.items():  # one level of each piece is free, and so can be held at zero
            ridge[place][np.unique(self.pieces(self._largest, factor)[1], return_index=True)[1]] = 1.0
        matrix = (self._reduced + sparse.diags_array(ridge * self._diagonal)).tocsr()
        hub = np.diff(matrix.indptr) > max(self._size // 10, 100)  # such as a year, which meets every firm
        plain = np.flatnonzero(~hub)
        order = plain[reverse_cuthill_mckee(matrix[plain][:, plain], symmetric_mode=True)] if len(plain) else plain
        order = np.append(order, np.flatnonzero(hub))
        banded = matrix[order][:, order].tocsc()
        widths = np.arange(self._size) - np.minimum.reduceat(banded.indices, banded.indptr[:-1])
        if (
            np.square(np.minimum(widths, widths[: len(plain)].max(initial=0)) + hub.sum(), dtype=float).sum()
            > _MOST_ELIMINATIONS
        ):
            diagonal = matrix.diagonal()[:, None]
            return lambda residuals: residuals / diagonal
        factors, back = splu(banded, "NATURAL", diag_pivot_thresh=0.0), np.argsort(order)
        return lambda residuals: factors.solve(residuals[order])[back]


def conjugate_gradients(
    times: _Operator, scaled: _Operator, right: Floats, wanted: Floats, enough: Floats | float, steps: int
) -> tuple[Floats, Floats] | None:
    """Solutions and residuals r, once r'M⁻¹r is within what is `wanted` of each column, where `scaled` applies M⁻¹.

    A column that is within `enough` also stops when it has long made no progress. The result is None if the `steps`
    run out, or as soon as their pace shows that a few will not do.
    """
    solution, residuals = np.zeros(right.shape), right.copy()
    direction = scaled(residuals)
    sizes = np.einsum("ij,ij->j", residuals, direction)
    best, least, since = [solution.copy(), right.copy()], sizes, np.zeros(len(sizes))
    for step in range(steps):
        going = (least > wanted) & ((least > enough) | (since < 10 + step / 4))
        if not going.any():
            return best[0], best[1]
        image = times(direction)
        curvature = np.einsum("ij,ij->j", direction, image)
        going &= (curvature > 0) & (sizes > 0) & (sizes < 1e12 * least)  # past the floor of rounding, it diverges
        if not going.any() and (least > np.maximum(wanted, enough)).any():
            return None
        length = np.divide(sizes, curvature, out=np.zeros(len(sizes)), where=going)
        solution += direction * length
        residuals -= image * length
        descent, before = scaled(residuals), sizes
        sizes = np.einsum("ij,ij->j", residuals, descent)
        progress = np.divide(sizes, before, out=np.zeros(len(sizes)), where=going)
        if steps <= _QUICK_STEPS and step > 1 and (progress > 0.3).any():
            return None
        direction = descent + direction * progress
        for kept, latest in zip(best, (solution, residuals), strict=True):
            np.copyto(kept, latest, where=sizes < least)
        least, since = np.minimum(least, sizes), np.where(sizes < least, 0, since + 1)
    return None
