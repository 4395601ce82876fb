"""Extra sums of squares: what some columns add to others, as a subspace of the fitted space.

In the coordinates of `Estimate.effects`, the rows of the inverse factor that belong to some columns are orthogonal to
all the other columns. So what those columns add is found from them alone, at a cost that does not grow with the rest.
"""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Iterable, Sequence
from dataclasses import replace
from typing import Any, NamedTuple

import numpy as np
import scipy  # which imports scipy.linalg only when it is first used

from betahat.arrays import Floats, Indices, Mask
from betahat.estimation.estimate import Estimate
from betahat.linalg.doubled import Doubled, hstack, rounded
from betahat.linalg.factor import orthonormalised, users_basis
from betahat.linalg.sliced import matmul


class Extra(NamedTuple):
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


def extra_sum_of_squares(estimate: Estimate, added: Any, given: Any = None) -> Extra:
    """What the columns `added` explain beyond the columns `given`, which by default are all the others.

    Each is a slice, a mask or a list of places among the design's columns. The intercept, column 0, counts as given
    only if it is listed. Aliased columns count for whatever they add, so `df` is a difference of ranks.
    """
    larger, smaller = np.zeros((2, len(estimate.dependent)), bool)
    larger[added] = True
    smaller[~larger if given is None else given] = True
    larger |= smaller
    # The factor is triangular, so its leading block is that of the model without the later columns.
    stop = int(np.flatnonzero(larger).max(initial=-1)) + 1
    left_out = ~smaller[estimate.pivots] & (estimate.pivots < stop)
    if not left_out.any():
        return Extra(np.zeros((0, estimate.rank)), np.zeros(0))
    first, last = int(left_out.argmax()), int(np.searchsorted(estimate.pivots, stop))
    window = estimate.pivots[first:last]
    later = window[0] + np.flatnonzero(smaller[window[0] :])
    if larger[window].all() and not len(later):
        return Extra.of(estimate, np.eye(len(window), estimate.rank, first))
    few = 4 * len(later) < len(window) and not estimate.ill_conditioned  # far fewer columns than the inverse has rows
    if few and larger[window].all() and not estimate.dependent[later].any():
        found = complement(_columns(estimate, later, smaller)[first:last])
    else:
        found = _from_inverse(estimate, window, smaller, larger)
    directions = np.zeros((len(found), estimate.rank))
    directions[:, first:last] = found
    return Extra.of(estimate, directions)


def _columns(estimate: Estimate, columns: Indices, subset: Mask) -> Floats:
    """Columns of the factor, about the working origin wherever that leaves the subset's span as it is."""
    working = estimate._solved.factor[np.ix_(estimate.pivots, columns)]
    return np.where(estimate._coordinates.origin.anchored_in(subset)[columns], working, estimate.factor[:, columns])


def _from_inverse(estimate: Estimate, window: Indices, smaller: Mask, larger: Mask) -> Floats:
    """What is orthogonal to the smaller set of columns but not to the larger, in the coordinates of `window`."""
    basis = _basis(estimate, smaller, larger)

    def orthogonal_to(columns: Mask) -> Any:
        rows = window[~columns[window]]
        aliased = np.flatnonzero(columns & estimate.dependent)
        return _estimable(estimate, basis[rows[:, None], window], rounded(basis)[rows[:, None], aliased], aliased)

    outside, rows = orthogonal_to(larger), orthogonal_to(smaller)
    if (larger & estimate.dependent).any() and len(outside):
        outside, rows = orthonormalised(outside, len(window)), orthonormalised(rows, len(window))
        found: Floats = complement(rows @ outside.T) @ rows
        return found
    if not len(outside):
        return orthonormalised(rows, len(window))
    added = basis[np.ix_(window[(larger & ~smaller)[window]], window)]
    return orthonormalised(hstack(outside.T, added.T).T, len(window))[len(outside) :]


def estimable_part(estimate: Estimate, weights: Floats) -> Extra:
    """For as much as the data can say of the hypothesis that some independent combinations are all zero."""
    rows, aliased = estimate._coordinates.exact_rows(weights), np.flatnonzero(estimate.dependent)
    whitened = _estimable(estimate, rows[:, estimate.pivots], rounded(rows)[:, aliased], aliased)
    return Extra.of(estimate, orthonormalised(whitened, estimate.rank))


def equations(estimate: Estimate, weights: Floats, values: Floats, dropped: Sequence[int], extra: Extra) -> Extra:
    """For the hypothesis that the columns `dropped` add nothing, and that independent estimable equations hold.

    Each row of `weights` ends in a constant, with which it comes to zero; `values` are its estimates. `extra` is for
    the columns alone.
    """
    if estimate.ill_conditioned and not estimate.exact:
        if not estimate.dependent.any():  # an equation may be nearly one of these, so they too need every digit
            weights = np.vstack([np.eye(weights.shape[1])[list(dropped)], weights])
            extra = extra_sum_of_squares(estimate, [])
        whitened = estimate._coordinates.exact_rows(weights[:, :-1])[:, estimate.pivots]
        rows = hstack(whitened, matmul(whitened, estimate.effects[:, None]) + weights[:, -1:])
    else:
        rows = np.column_stack([estimate.whiten(estimate.as_rows(weights)), values])
    found = orthonormalised(hstack(np.vstack([extra.directions.T, extra.departures]), rows.T).T, estimate.rank)
    return Extra.of(estimate, found[:, :-1], found[:, -1])


def _basis(estimate: Estimate, *subsets: Mask) -> Any:
    """The inverse factor about the working origin, but for columns whose shift would change the span of a subset."""
    origin, solved = estimate._coordinates.origin, estimate._solved
    working = estimate._coordinates.exact_inverse if estimate.ill_conditioned else solved.working
    unshifted = np.any([subset & ~origin.anchored_in(subset) for subset in subsets], axis=0)
    shift = origin.shift * np.append(unshifted, False)
    return users_basis(working, replace(origin, shift=shift), solved.aliased) if shift.any() else working


def _estimable(estimate: Estimate, whitened: Any, leftovers: Floats, aliased: Indices) -> Any:
    """The combinations of the rows that leave nothing over on the null combinations of the `aliased` columns."""
    if not leftovers.any():
        return whitened
    used = leftovers.any(axis=0)
    solved, aliased = estimate._solved, aliased[used]
    lengths = np.linalg.norm(rounded(whitened), axis=1, keepdims=True)
    lengths[lengths == 0] = lengths.max() or 1.0
    leftovers = leftovers[:, used] / lengths
    sizes = estimate._coordinates.norms @ np.abs(solved.working[:, aliased])
    leftovers /= 30 * solved.noise[aliased] + 1e-13 * sizes + 1e-10 * np.abs(leftovers).max(axis=0)
    order = np.argsort(-np.abs(leftovers).max(axis=1), kind="stable")  # so that QR leaves the estimable rows unmixed
    turned, triangle, _ = scipy.linalg.qr(leftovers[order], pivoting=True, check_finite=False)
    return matmul(turned.T[np.count_nonzero(np.abs(triangle.diagonal()) > 1) :], (whitened / lengths)[order])


def complement(columns: Floats) -> Floats:
    """Orthonormal rows that span all that is orthogonal to some independent columns."""
    result: Floats = np.linalg.qr(columns, mode="complete")[0].T[columns.shape[1] :]
    return result


def subset_factor(estimate: Estimate, needs: Sequence[Iterable[int]]) -> tuple[Floats, float]:
    """A stand-in for `Estimate.factor` in fitting submodels, and its condition number once the intercept is out.

    `needs` has, for each term, the terms that are in every submodel with it. A column may have multiples of theirs
    taken off it, which changes no such submodel's fit and saves digits.
    """
    slices, intercept = estimate.design.layout.slices, estimate.design.formula.intercept
    needed, shift = [list(others) for others in needs], estimate._coordinates.origin.shift.copy()
    for columns, others in zip(slices, needed, strict=True):
        if others and estimate.design.levels:  # a slope within cells keeps its origin if their indicators are needed
            present = np.arange(len(estimate.dependent)) < intercept
            present[np.r_[tuple(slices[other] for other in others)]] = True
            shift[columns] *= ~estimate._coordinates.origin.anchored_in(present)[columns]
    origin = replace(estimate._coordinates.origin, shift=shift)
    if estimate.ill_conditioned:
        factor = _less_needed(estimate, origin.from_working(_exact_factor(estimate)), needed)
        norms, inverse = (
            np.linalg.norm(factor[intercept:, estimate.pivots], axis=0),
            np.linalg.inv(factor[:, estimate.pivots]),
        )
    else:
        factor = origin.from_working(estimate._solved.factor[estimate.pivots, :-1])
        inverse = users_basis(estimate._solved.working, origin, estimate._solved.aliased)[:-1, estimate.pivots]
        norms = np.linalg.norm(factor[intercept:], axis=0)
    return factor, float((norms * np.linalg.norm(inverse, axis=1)).max(initial=0))


def _exact_factor(estimate: Estimate) -> Doubled:
    """R of the working columns, refined by Newton's steps R + (I - RT)R into the inverse of the exact T."""
    factor, identity = Doubled(estimate._solved.factor[estimate.pivots, :-1]), np.eye(estimate.rank)
    for _ in range(4 if estimate._coordinates.extended else 0):
        factor -= rounded(matmul(factor, estimate._coordinates.whitener) - identity) @ factor.high
    return factor


def _less_needed(estimate: Estimate, factor: Doubled, needed: list[list[int]]) -> Floats:
    """Each numeric column that is not aliased, less its fit on the needed terms and its own term's earlier columns."""
    layout, places = estimate.design.layout, np.arange(len(estimate.dependent))
    kept = [places[columns][~estimate.dependent[columns]] for columns in layout.slices]
    constant = places[: estimate.design.formula.intercept]
    for term in sorted(range(len(needed)), key=lambda term: len(needed[term])):
        given = np.concatenate([constant, *(kept[other] for other in needed[term])])
        by_product = defaultdict(list)  # a term's columns for different levels are never nearly dependent
        for j in kept[term]:
            by_product[layout.columns[j].product].append(j)
        by_product.pop((), None)
        for columns in by_product.values():
            if len(given):
                q, r = scipy.linalg.qr(factor.high[:, given], mode="economic", check_finite=False)
                for _ in range(2):  # the second round takes off what the first left by rounding
                    slopes = scipy.linalg.solve_triangular(r, q.T @ factor.high[:, columns])
                    factor[:, columns] -= matmul(factor[:, given], slopes)
            given = np.append(given, columns)
    return factor.high
