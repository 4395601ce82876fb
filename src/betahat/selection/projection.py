"""Least squares on a set of terms by orthogonal projection, which is right however collinear they are."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from typing import NamedTuple

import numpy as np
from scipy.linalg.blas import dgemm
from scipy.linalg.lapack import dgeqrf, dorgqr, dtrtri

from betahat.arrays import Floats, Indices, Mask
from betahat.selection.problem import Problem, ScoredModel

_CANCELLED = 1e-2  # a difference this small beside its operands is computed again from the residuals


class Moves(NamedTuple):
    """The models one step from `origin`: each has one of `terms` added to it, or taken out."""

    origin: int
    terms: Indices
    sse: Floats
    k: Indices

    def score(self, move: int | np.intp) -> ScoredModel:
        return ScoredModel(self.origin ^ 1 << self.terms.item(move), self.sse.item(move), self.k.item(move))


class Basis(NamedTuple):
    """The QR factorisation of some residual columns, none of them aliased."""

    columns: list[int]
    q: Floats
    inverse_r: Floats


@dataclass(frozen=True, eq=False)
class Projection:
    """Every vector of the problem, regressed on one model."""

    problem: Problem
    model: int
    live: tuple[int, ...]
    """The model's columns, less the aliased ones."""
    residuals: Floats
    slopes: Floats
    """Each vector's coefficients on the live columns."""
    bases: tuple[tuple[Basis, Floats], ...] = ()
    """The blocks in which the live columns came, each with its columns' slopes on the earlier ones."""

    @staticmethod
    def of(problem: Problem, model: int) -> Projection:
        return Projection(problem, 0, (), problem.vectors, np.empty((len(problem.vectors), 0))).including(model)

    @cached_property
    def score(self) -> ScoredModel:
        response = self.residuals[-1]
        return ScoredModel(self.model, float(response @ response), len(self.live) + self.problem.intercept)

    def including(self, terms: int) -> Projection:
        """The projection on this model and `terms`."""
        here = self
        waiting = self.problem.columns_of(terms & ~self.model)
        while waiting := here.unexplained(waiting):
            basis = here.leading_basis(waiting)
            inner = np.dot(here.residuals, basis.q)
            new, earlier = np.dot(inner, basis.inverse_r.T), here.slopes.take(basis.columns, 0)
            residuals = _less_product(here.residuals, inner, basis.q.T)
            slopes = np.concatenate([_less_product(here.slopes, new, earlier), new], axis=1)
            live, bases = (*here.live, *basis.columns), (*here.bases, (basis, earlier))
            here = Projection(self.problem, self.model | terms, live, residuals, slopes, bases)
            waiting = waiting[len(basis.columns) :]
        return replace(self, model=self.model | terms) if here is self else here

    def noise(self, columns: list[int] | Indices) -> Floats:
        """The squared norm that rounding can leave of each of these vectors: its own, and that of its regressors."""
        noise = self.problem.noise
        inherited: Floats = np.square(self.slopes[columns]) @ np.square(noise[list(self.live)])
        return inherited + np.square(noise[columns])

    def unexplained(self, columns: list[int]) -> list[int]:
        """Those of `columns` that the model does not already span."""
        if not columns or self.problem.independent:
            return columns
        left = np.square(self.residuals[columns]).sum(axis=1) > self.noise(columns)
        return [column for column, is_left in zip(columns, left.tolist(), strict=True) if is_left]

    def leading_basis(self, columns: list[int]) -> Basis:
        """A basis of unexplained `columns`, up to the first that is aliased with those before it."""
        if len(columns) == 1:
            residual = self.residuals[columns[0]]
            norm = float(residual @ residual) ** 0.5
            return Basis(columns, (residual / norm)[:, None], np.array([[1 / norm]]))
        noise = self.problem.noise
        columns = columns[: self.residuals.shape[1]]
        packed, reflectors, _, _ = dgeqrf(self.residuals[columns].T)
        count = _leading(np.abs(packed.diagonal()) > noise[columns])
        inverse_r = np.triu(dtrtri(packed[:count, :count])[0])
        if not self.problem.independent:
            # Column j of the inverse is the combination that leaves a residual of norm 1; rounding must leave less.
            with np.errstate(over="ignore", invalid="ignore"):
                on_live = inverse_r.T @ self.slopes[columns[:count]]
                rounding = np.square(inverse_r.T * noise[columns[:count]]).sum(axis=1)
                rounding += np.square(on_live * noise[list(self.live)]).sum(axis=1)
            count = _leading(rounding < 1)
        return Basis(columns[:count], dorgqr(packed[:, :count], reflectors[:count])[0], inverse_r[:count, :count])

    def additions(self, terms: Sequence[int]) -> Moves:
        """The score with each of `terms` added."""
        problem, response, (_, sse, k) = self.problem, self.residuals[-1], self.score
        added = np.array(terms, np.intp)
        columns = problem.first_columns[added]
        residuals = self.residuals.take(columns, 0)
        squares, inner = np.vecdot(residuals, residuals), residuals @ response
        new = squares > (0 if problem.independent else self.noise(columns))
        moves = Moves(self.model, added, sse - np.square(inner / np.sqrt(np.where(new, squares, np.inf))), k + new)
        for move in ((problem.widths[added] != 1) | (moves.sse < _CANCELLED * sse)).nonzero()[0]:
            _, moves.sse[move], moves.k[move] = self.including(1 << terms[move]).score
        return moves

    def removals(self, terms: Sequence[int]) -> Moves:
        """The score with each of `terms` taken out.

        With X = QR, the rows of R⁻¹ that belong to a term span what that term alone brings to the model.
        """
        problem, (_, sse, k) = self.problem, self.score
        inverse_r, effects = self.inverse_r(), self.effects()
        spreads = np.linalg.norm(inverse_r, axis=1)
        costs = np.square(self.slopes[-1] / spreads).tolist()
        place = {column: row for row, column in enumerate(self.live)}
        aliased = [column for column in problem.columns_of(self.model) if column not in place]
        # An aliased column that leans on a live one takes its place when that one leaves.
        leaned_on = (np.square(self.slopes[aliased] / spreads) > self.noise(aliased)[:, None]).any(axis=0).tolist()
        moves = Moves(self.model, np.array(terms, np.intp), np.full(len(terms), sse), np.full(len(terms), k, np.intp))
        for move, term in enumerate(terms):
            rows = [place[column] for column in problem.columns[term] if column in place]
            if aliased and any(leaned_on[row] for row in rows):
                _, moves.sse[move], moves.k[move] = score(problem, self.model ^ 1 << term)
            elif len(rows) == 1:
                moves.sse[move], moves.k[move] = sse + costs[rows[0]], k - 1
            elif rows:
                lost = effects @ np.linalg.qr(inverse_r[rows].T)[0]
                moves.sse[move], moves.k[move] = sse + lost @ lost, k - len(rows)
        return moves

    def inverse_r(self) -> Floats:
        """R⁻¹ of the live columns."""
        inverse = np.zeros((len(self.live), len(self.live)))
        start = 0
        for basis, earlier in self.bases:
            stop = start + len(basis.columns)
            inverse[:start, start:stop] = -earlier.T @ basis.inverse_r
            inverse[start:stop, start:stop] = basis.inverse_r
            start = stop
        return inverse

    def effects(self) -> Floats:
        """Q'y of the live columns."""
        response, effects = self.problem.vectors[-1], [np.empty(0)]
        for basis, _ in self.bases:
            effects.append(response @ basis.q)
            response = response - basis.q @ effects[-1]
        return np.concatenate(effects)


def score(problem: Problem, model: int) -> ScoredModel:
    """The score of one model."""
    if not problem.independent:
        return Projection.of(problem, model).score
    columns = problem.columns_of(model)
    corner = dgeqrf(problem.vectors.take([*columns, -1], 0).T)[0][len(columns), -1]
    return ScoredModel(model, float(corner) ** 2, len(columns) + problem.intercept)


def _less_product(matrix: Floats, left: Floats, right: Floats) -> Floats:
    """matrix - left @ right in one call of BLAS, which for a single column is several times as fast."""
    return dgemm(-1.0, right.T, left.T, 1.0, matrix.T).T if matrix.size else matrix


def _leading(passed: Mask) -> int:
    """How many pass before the first that fails. The first column is known to pass."""
    return len(passed) if passed.all() else max(1, int(passed.argmin()))
