"""Extra sums of squares: what some columns add to others, as a subspace of the fitted space.

In the coordinates of `Estimate.effects`, the rows of the inverse factor that belong to some columns are orthogonal to
all the other columns. So what those columns add is found from them alone, at a cost that does not grow with the rest.
"""

from __future__ import annotations

from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np
from scipy.linalg import qr, solve_triangular

from betahat.arrays import Floats, Indices, Mask
from betahat.estimation.estimate import Estimate
from betahat.linalg.factor import users_basis
from betahat.linalg.origin import Origin


@dataclass(frozen=True, eq=False)
class Extra:
    """The subspace that a hypothesis is about, and how far the fit is from the hypothesis within it."""

    directions: Floats
    """Orthonormal rows, in the coordinates of `effects`."""
    departures: Floats
    """One for each direction. If the hypothesis holds they are independent, with mean 0 and variance sigma²."""

    @property
    def df(self) -> int:
        return len(self.departures)

    @property
    def sum_sq(self) -> float:
        return float(self.departures @ self.departures)

    @classmethod
    def of(cls, estimate: Estimate, directions: Floats, departures: Floats | None = None) -> Extra:
        """By default the hypothesis is that the mean has no part along `directions`."""
        departures = directions @ estimate.effects if departures is None else departures
        return cls(directions, departures * (np.linalg.norm(departures) > estimate.noise))

    @classmethod
    def of_combinations(cls, estimate: Estimate, whitened: Floats, values: Floats) -> Extra:
        """For the hypothesis that independent combinations, estimated as `values`, are all zero."""
        if not len(values):
            return cls(whitened, values)
        directions, triangle = qr(whitened.T, mode="economic", check_finite=False)
        return cls.of(estimate, directions.T, solve_triangular(triangle, values, trans="T", check_finite=False))


def extra_sum_of_squares(estimate: Estimate, added: Any, given: Any = None) -> Extra:
    """What the columns `added` explain beyond the columns `given`, which by default are all the others.

    Each is a slice, a mask or a list of places among the design's columns. The intercept, column 0, counts as given
    only if it is listed. Aliased columns count for whatever they add, so `df` is a difference of ranks.
    """
    larger, smaller = np.zeros((2, len(estimate.aliased)), bool)
    larger[added] = True
    smaller[~larger if given is None else given] = True
    larger |= smaller
    # The factor is triangular, so its leading block is that of the model without the later columns.
    stop = int(np.flatnonzero(larger).max(initial=-1)) + 1
    left_out = ~smaller[estimate.kept] & (estimate.kept < stop)
    if not left_out.any():
        return Extra(np.zeros((0, estimate.rank)), np.zeros(0))
    first, last = int(left_out.argmax()), int(np.searchsorted(estimate.kept, stop))
    window = estimate.kept[first:last]
    later = window[0] + np.flatnonzero(smaller[window[0] :])
    if larger[window].all() and not len(later):
        return Extra.of(estimate, np.eye(len(window), estimate.rank, first))
    if larger[window].all() and 4 * len(later) < len(window) and not estimate.aliased[later].any():
        found = complement(
            _columns(estimate, later, smaller)[first:last]
        )  # far fewer columns than the inverse has rows
    else:
        found = _from_inverse(estimate, window, smaller, larger)
    directions = np.zeros((len(found), estimate.rank))
    directions[:, first:last] = found
    return Extra.of(estimate, directions)


def _columns(estimate: Estimate, columns: Indices, subset: Mask) -> Floats:
    """Columns of the factor, about the working origin wherever that leaves the subset's span as it is."""
    working = estimate.solved.factor[np.ix_(estimate.kept, columns)]
    return np.where(subset[estimate.origin.anchor[columns]], working, estimate.factor[:, columns])


def _from_inverse(estimate: Estimate, window: Indices, smaller: Mask, larger: Mask) -> Floats:
    """What is orthogonal to the smaller set of columns but not to the larger, in the coordinates of `window`."""
    basis = _basis(estimate, smaller, larger)

    def orthogonal_to(columns: Mask) -> Floats:
        rows = window[~columns[window]]
        aliased = np.flatnonzero(columns & estimate.aliased)
        return _estimable(estimate, basis[np.ix_(rows, window)], basis[np.ix_(rows, aliased)], aliased)

    outside, rows = orthogonal_to(larger), orthogonal_to(smaller)
    if (larger & estimate.aliased).any() and len(outside):
        outside, rows = _orthonormal(outside), _orthonormal(rows)
        return complement(rows @ outside.T) @ rows
    own = basis[np.ix_(window[(larger & ~smaller)[window]], window)] if len(outside) else rows
    return _orthonormal(np.vstack([outside, own]))[len(outside) :]


def estimable_part(estimate: Estimate, rows: Floats) -> Extra:
    """For as much as the data can say of the hypothesis that some independent combinations are all zero."""
    working = estimate.origin.to_working(rows)
    leftovers = working @ estimate.null_combinations
    whitened = _estimable(estimate, working @ estimate.working_root, leftovers, np.flatnonzero(estimate.aliased))
    first = int(whitened.any(axis=0).argmax())  # the mean, which may be huge, must not leak in by rounding
    directions = np.zeros(whitened.shape)
    directions[:, first:] = _orthonormal(whitened[:, first:])
    return Extra.of(estimate, directions)


def _basis(estimate: Estimate, *subsets: Mask) -> Floats:
    """The inverse factor about the working origin, but for columns whose shift would change the span of a subset."""
    origin, solved = estimate.origin, estimate.solved
    unshifted = np.any([subset & ~subset[origin.anchor[:-1]] for subset in subsets], axis=0)
    shift = origin.shift * np.append(unshifted, False)
    return users_basis(solved.working, Origin(shift, origin.anchor), solved.aliased) if shift.any() else solved.working


def _estimable(estimate: Estimate, whitened: Floats, leftovers: Floats, aliased: Any) -> Floats:
    """The combinations of the rows that leave nothing over on the null combinations of the `aliased` columns."""
    if not leftovers.any():
        return whitened
    used = leftovers.any(axis=0)
    solved, aliased = estimate.solved, aliased[used]
    reach = np.linalg.norm(whitened, axis=1, keepdims=True)
    reach[reach == 0] = reach.max() or 1.0
    leftovers = leftovers[:, used] / reach
    sizes = np.sqrt(np.einsum("ij,ij->j", solved.factor, solved.factor)) @ np.abs(solved.working[:, aliased])
    rounding = 30 * solved.noise[aliased] + 1e-13 * sizes + 1e-10 * np.abs(leftovers).max(axis=0)
    turned, triangle, _ = qr(leftovers / rounding, pivoting=True, check_finite=False)
    result: Floats = turned.T[np.count_nonzero(np.abs(triangle.diagonal()) > 1) :] @ (whitened / reach)
    return result


def _orthonormal(rows: Floats) -> Floats:
    """Independent rows made orthonormal, in order."""
    result: Floats = np.linalg.qr(rows.T)[0].T
    return result


def complement(columns: Floats) -> Floats:
    """Orthonormal rows that span all that is orthogonal to some independent columns."""
    result: Floats = np.linalg.qr(columns, mode="complete")[0].T[columns.shape[1] :]
    return result


def subset_factor(estimate: Estimate, needs: Sequence[Iterable[int]]) -> tuple[Floats, float]:
    """A stand-in for `Estimate.factor` in fitting submodels, and its condition number once the intercept is out.

    `needs` has, for each term, the terms that are in every submodel with it. A column may have multiples of theirs
    taken off it, which changes no such submodel's fit and saves digits.
    """
    slices, anchor, shift = estimate.design.layout.slices, estimate.origin.anchor, estimate.origin.shift.copy()
    for columns, others in zip(slices, needs, strict=True):
        if any(anchor[columns.start] == slices[other].start for other in others):
            shift[columns] = 0.0
    origin = Origin(shift, anchor)
    factor = origin.from_working(estimate.solved.factor[estimate.kept, :-1])
    inverse = users_basis(estimate.solved.working, origin, estimate.solved.aliased)[:-1, estimate.kept]
    norms = np.linalg.norm(factor[estimate.design.formula.intercept :], axis=0)
    return factor, float((norms * np.linalg.norm(inverse, axis=1)).max(initial=0))
