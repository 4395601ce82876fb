"""Factor the cross-products of [X y], find the aliased columns, and estimate the error of the result.

Both routes end in a triangular basis T with T'GT = I. The last column of T is then the residual of y, from which
the coefficients are read off, and the other columns are a square root of the inverse of X'X.
"""

from __future__ import annotations

from collections.abc import Callable
from dataclasses import dataclass
from typing import Any, NamedTuple

import numpy as np

from betahat.arrays import EPS, Floats, Mask
from betahat.linalg import sliced
from betahat.linalg.doubled import Doubled, rounded
from betahat.linalg.origin import Origin
from betahat.linalg.triangular import cholesky, inverse

ILL_CONDITIONED = 1e6
"""Past this condition number, T is kept in double-double, since XT in float64 would have fewer than 10 digits."""
_WEAK_PIVOT = 1e-11
_MAX_ROUNDS = 12


@dataclass(frozen=True, eq=False)
class Factorisation:
    """Where column j is `aliased`, column j of a basis is instead the combination, with 1 at j, that comes to zero."""

    factor: Floats
    """Upper triangular R with R'R = G for the working columns; the rows of aliased columns are zero."""
    working: Floats
    """T for the working columns."""
    basis: Floats
    """T for the user's columns."""
    aliased: Mask
    noise: Floats
    """For each aliased column, the largest norm that rounding could leave in its combination."""
    working_low: Floats | None = None
    """What rounding to float64 took off `working`, kept where the columns are so near to dependent that it matters."""


def plain(gram: Floats, origin: Origin) -> Factorisation | None:
    """Cholesky's factorisation in float64, or None if it breaks down. Only empty columns are found aliased."""
    factor = cholesky(gram)
    aliased = gram.diagonal() == 0
    patched = factor is None and aliased[:-1].any() and not aliased[-1]
    if patched:
        factor = cholesky(gram + np.diag(aliased))
    if factor is None:
        return None
    working = inverse(factor)
    if patched:
        factor[aliased] = 0.0
    return Factorisation(factor, working, users_basis(working, origin, aliased), aliased, np.zeros(len(gram)))


def users_basis(working: Any, origin: Origin, aliased: Mask) -> Any:
    """T for the user's columns, from T for the working ones."""
    basis = origin.coefficients(working)
    _clear_aliased_rows(basis, aliased)
    return basis


def sum_rounding(slices: int) -> float:
    """The share of a column's sum of squares that could be left of it by the rounding of cross-products alone."""
    return 64 * sliced.unit_roundoff(slices)


def precise(gram: Doubled, origin: Origin, slices: int, input_noise: Callable[[Floats], Floats]) -> Factorisation:
    """The factorisation of cross-products that are known past float64.

    T is any float64 matrix, and so exact; only T'GT needs long products. Factoring that in float64 gives a better T,
    and a few rounds bring T'GT to the identity (after Ogita and Oishi). `input_noise` gives, for each column of
    coefficients on the user's columns, the squared norm that rounding of the inputs could leave in that combination.
    """
    scale = np.ldexp(1.0, -np.frexp(np.sqrt(gram.high.diagonal()))[1])  # a power of two scales exactly
    scales = np.outer(scale, scale)
    unit = Doubled(gram.high * scales, gram.low * scales)
    sum_noise = sum_rounding(slices) * unit.high.diagonal()
    basis, image, inner = np.eye(len(gram)), unit, unit.high
    for turn in range(_MAX_ROUNDS):
        noise = input_noise(origin.coefficients(basis * scale[:, None])) + sum_noise @ basis**2
        found = inner.diagonal() <= noise
        norms = np.sqrt(np.where(found, 1.0, inner.diagonal()))
        floor = np.where(found, np.inf, np.maximum(_WEAK_PIVOT, noise / norms**2))
        step, skipped = _cholesky_skipping(inner / np.outer(norms, norms), floor)
        change = inverse(step) / norms[:, None]
        change[:, skipped] /= (basis.diagonal() * change.diagonal())[skipped]
        kept = np.flatnonzero(~skipped)
        distance = np.abs(step[kept][:, kept] - np.eye(len(kept))).max(initial=0)
        settled = distance < (1e-3 if turn < 3 else 0.3) and (skipped == found).all()
        if (turn and settled and not basis[found][:, kept].any()) or turn == _MAX_ROUNDS - 1:
            break
        basis = basis @ change
        _clear_aliased_rows(basis, found)
        image = sliced.product(unit, basis, slices)
        inner = sliced.product(basis.T, image, slices).high
    # T = basis @ change, and `change` is near the identity. Products that cancel are therefore taken with `basis`,
    # in long arithmetic, and only then multiplied by `change` in float64.
    change[:, skipped] /= scale[skipped]
    factor = np.triu(change.T @ image.high.T) / scale  # R = T'G
    factor[skipped] = 0.0
    unscaled = basis * scale[:, None]
    result = origin.coefficients(unscaled, slices) @ change
    _clear_aliased_rows(result, skipped)
    noise = np.where(skipped, np.sqrt(noise) * change.diagonal(), 0.0)
    # A coefficient of a null combination that its noise could explain is zero.
    explained = np.outer(np.linalg.norm(result[:, kept[kept < len(gram) - 1]], axis=1), noise)
    result[np.abs(result) < explained] = 0.0
    working, columns = unscaled @ change, kept[kept < len(gram) - 1]
    if (np.linalg.norm(working[:, columns], axis=1) * np.sqrt(gram.high.diagonal())).max() < ILL_CONDITIONED:
        return Factorisation(factor, working, result, skipped, noise)
    exact = sliced.matmul(Doubled(unscaled), change)
    return Factorisation(factor, exact.high, result, skipped, noise, exact.low)


def _clear_aliased_rows(basis: Any, aliased: Mask) -> None:
    """Add multiples of the null combinations so that no other column of `basis` uses an aliased column."""
    for j in aliased.nonzero()[0].tolist():
        if rounded(basis)[j, j + 1 :].any():
            basis[: j + 1, j + 1 :] -= (basis[: j + 1, j] / basis[j, j])[:, None] * basis[j, j + 1 :]
            basis[j, j + 1 :] = 0.0


def _cholesky_skipping(matrix: Floats, floor: Floats) -> tuple[Floats, Mask]:
    """Cholesky's factor in the given order; a column whose pivot is under its floor gets a row of the identity."""
    size = len(matrix)
    if (matrix.diagonal() <= floor).all():
        return np.eye(size), np.ones(size, bool)
    factor = cholesky(matrix)
    if factor is not None and (factor.diagonal() ** 2 > floor).all():
        return factor, np.zeros(size, bool)
    if size == 1:
        return np.eye(1), np.ones(1, bool)
    half = size // 2
    top, skipped = _cholesky_skipping(matrix[:half, :half], floor[:half])
    corner = inverse(top).T @ matrix[:half, half:]
    corner[skipped] = 0.0
    bottom, later = _cholesky_skipping(matrix[half:, half:] - corner.T @ corner, floor[half:])
    factor = np.zeros((size, size))
    factor[:half, :half], factor[:half, half:], factor[half:, half:] = top, corner, bottom
    return factor, np.concatenate([skipped, later])


class Sensitivity(NamedTuple):
    """The worst relative error in a coefficient, a standard error or sigma, per unit of error in the cross-products.

    An error E in G moves a coefficient by V E b and a variance by V E V, with V = TT' and b the residual's combination.
    Entries of E are taken as independent, each in proportion to the norms of its two columns.
    """

    spread: Any
    """Of the standard errors and sigma."""
    moves: Floats
    sizes: Floats
    """Each coefficient's error and its size, both squared and in units of SSE times its variance factor."""

    @classmethod
    def of(cls, basis: Floats, working: Floats, norms: Floats) -> Sensitivity:
        """A last axis beyond those of a matrix runs over a stack of fits."""
        root, scaled = basis[:-1, :-1], working * norms[:, None]
        moved = root @ scaled[:, :-1].T if root.ndim == 2 else np.einsum("ijf,kjf->ikf", root, scaled[:, :-1])
        variance = np.einsum("ij...,ij...->i...", root, root) + 1e-300
        magnified = np.einsum("ij...,ij...->i...", moved, moved) / variance
        residual = np.einsum("i...,i...->...", scaled[:, -1], scaled[:, -1])
        spread = np.maximum(residual, np.maximum.reduce(magnified, initial=0)) / 2
        return cls(spread, magnified * residual, np.square(basis[:-1, -1]) / variance)

    def worst(self, floor: Any) -> Any:
        """A coefficient under `floor` (the root of a size) is judged against that instead of itself."""
        return np.maximum(self.spread, np.sqrt(np.maximum.reduce(self.moves / (self.sizes + floor**2), initial=0)))


def orthonormalised(rows: Any, width: int) -> Floats:
    """L @ rows, with L the lower triangle that makes their first `width` columns orthonormal (Gram and Schmidt).

    Rows in double-double keep their digits though they are nearly dependent: L is refined until it changes little.
    """
    from scipy.linalg.lapack import dtrtri, dtrtrs  # slow to import, and a plain fit does not come here

    for _ in range(_MAX_ROUNDS if len(rows) else 0):
        high = rounded(rows)
        first = int(high[:, :width].any(axis=0).argmax())  # columns of zeros stay exactly zero
        q, r = np.linalg.qr(high[:, first:width].T)
        if not isinstance(rows, Doubled) or (np.abs(r.diagonal()) > 1e-2 * np.linalg.norm(r, axis=0)).all():
            rest = dtrtrs(r, high[:, width:], trans=1)[0] if high.shape[1] > width else high[:, width:]
            return np.concatenate([high[:, :first], q.T, rest], axis=1)
        np.fill_diagonal(r, np.where(r.diagonal() == 0, EPS * np.linalg.norm(r, axis=0), r.diagonal()))
        rows = sliced.matmul(dtrtri(r)[0].T, rows, sliced.MAX_SLICES)
    result: Floats = rounded(rows)
    return result
