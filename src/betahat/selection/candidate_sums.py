"""One pass over a model's rows for the cross-products of candidate columns Z with themselves, X and the residuals.

Candidates are never crossed with each other, so the cost grows with their number and not with its square.
"""

from __future__ import annotations

import math
import operator
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from itertools import product
from typing import Any

import numpy as np

from betahat.arrays import Floats, Mask
from betahat.design.blocks import has_value
from betahat.design.evaluate import Evaluator
from betahat.design.levels import factor_levels
from betahat.design.sparse import sparse_rows
from betahat.errors import DataError
from betahat.estimation import hat
from betahat.estimation.estimate import Estimate
from betahat.estimation.model import FittedBlock
from betahat.formula.terms import Variable
from betahat.selection.candidates import Candidate
from betahat.sources.base import Levels

_STACKED_NUMBERS = 1 << 18
_MOST_DOWNDATED = 300
"""Past this rank, taking a candidate's incomplete rows out of the fit costs more than fitting again."""

Shape = tuple[tuple[int, tuple[tuple[str, ...], ...]], ...]
"""For each term, its number of numeric columns and the labels of its factors."""


@dataclass(frozen=True)
class Job:
    """A candidate as the pass sees it."""

    candidate: Candidate
    centred: tuple[bool, ...]
    """For each term, whether the model's span allows its numeric variables to be shifted."""
    further: tuple[str, ...]
    """Its columns that the model does not read, and that so may have gaps."""


@dataclass(frozen=True)
class NoSums:
    """The pass cannot serve a candidate: it has too many columns, or else needs a fit of its own."""

    too_wide: bool = False

    def __add__(self, other: Crossed | NoSums) -> NoSums:
        return other if isinstance(other, NoSums) and other.too_wide else self


@dataclass(frozen=True)
class Crossed:
    """Weighted sums over the rows where a candidate is complete. Each matrix is dense or sparse."""

    shape: Shape
    zz: Any
    """Z'Z"""
    zx: Any
    """Z' times the working columns of a block, with the residual in the response's place."""
    missing: int = 0
    lost: Any = 0.0
    """The cross-products of whitened X and the residual over the `missing` rows."""

    def __add__(self, other: Crossed | NoSums) -> Crossed | NoSums:
        if isinstance(other, NoSums):
            return other
        one, two = self, other
        if one.shape != two.shape:  # another batch brought other labels
            shape = tuple(
                (width, tuple(tuple(dict.fromkeys(a + b)) for a, b in zip(mine, theirs, strict=True)))
                for (width, mine), (_, theirs) in zip(one.shape, two.shape, strict=True)
            )
            one, two = one._within(shape), two._within(shape)
        return Crossed(one.shape, one.zz + two.zz, one.zx + two.zx, one.missing + two.missing, one.lost + two.lost)

    def _within(self, shape: Shape) -> Crossed:
        place = {key: j for j, key in enumerate(column_keys(shape))}
        places = np.array([place[key] for key in column_keys(self.shape)], np.intp)
        moves = sparse_rows(np.ones((len(places), 1)), places[:, None], len(place))
        return replace(self, shape=shape, zz=moves.T @ self.zz @ moves, zx=moves.T @ self.zx)


def column_keys(shape: Shape) -> list[tuple[Any, ...]]:
    """Each column of Z as its term's place, its numeric column's place, and its labels."""
    return [key for term, (width, labels) in enumerate(shape) for key in product([term], range(width), *labels)]


@dataclass(frozen=True)
class CandidateSums:
    """Of a pass: the candidates that are one complete numeric column, stacked, and then the others."""

    zz: Floats
    zx: Floats
    others: list[Crossed | NoSums]

    def __add__(self, other: CandidateSums) -> CandidateSums:
        return CandidateSums(self.zz + other.zz, self.zx + other.zx, list(map(operator.add, self.others, other.others)))


@dataclass(frozen=True)
class Crossing:
    """The function of a block that `Model.sum_blocks` adds up."""

    estimate: Estimate
    stacked: Sequence[Job]
    others: Sequence[Job]
    shifts: Mapping[Variable, float]
    widest: int

    def __call__(self, fitted: FittedBlock) -> CandidateSums:
        rows = _Rows(self, fitted)
        zz = np.empty(len(self.stacked))
        zx = np.empty((len(self.stacked), rows.structure.size))
        buffer = np.empty((max(min(_STACKED_NUMBERS // rows.size, len(self.stacked)), 32), rows.size))
        with np.errstate(all="ignore"):  # overflow shows in the sums
            for start in range(0, len(self.stacked), len(buffer)):
                jobs = self.stacked[start : start + len(buffer)]
                z = buffer[: len(jobs)]
                for job, row in zip(jobs, z, strict=True):
                    first, second = (rows.values(one, job.centred[0])[0] for one in job.candidate.products[0])
                    np.multiply(first, second, out=row)
                if fitted.block.weights is not None:
                    z *= rows.roots
                zz[start : start + len(z)], zx[start : start + len(z)] = np.einsum("ij,ij->i", z, z), rows.cross(z)
            return CandidateSums(zz, zx, [rows.crossed(job) for job in self.others])


class _Rows:
    """One block. Its matrices are multiplied by the root of the weights."""

    def __init__(self, crossing: Crossing, fitted: FittedBlock) -> None:
        self.crossing, self.fitted, self.block = crossing, fitted, fitted.block
        self.design = crossing.estimate.design
        self.structure = self.design.layout.structure
        self.size = len(self.block)
        self.roots = hat.weighted(self.block, np.ones(self.size))
        self._values: dict[tuple[str, bool], list[Floats]] = {}

    @cached_property
    def dense(self) -> Floats:
        """The written-out columns, with the residual for the response."""
        dense = self.block.numbers[self.structure.rows]
        dense[self.structure.columns == len(self.design.names)] = self.fitted.residuals
        result: Floats = np.multiply(dense.T, self.roots[:, None], order="C")
        return result

    @cached_property
    def coded(self) -> Any:
        """The columns of the large factors, as a sparse matrix with the structure's width."""
        rows, columns, present = self.block.entries(written=False)
        return sparse_rows((self.block.numbers[rows] * self.roots).T * present, columns, self.structure.size)

    def values(self, variable: Variable, centred: bool) -> list[Floats]:
        if (variable.key, centred) not in self._values:
            columns = Evaluator(self.block.column, "", self.design.state).values(variable.expression)
            shift = self.crossing.shifts.get(variable, 0.0) if centred else 0.0
            self._values[variable.key, centred] = [column - shift for column in columns]
        return self._values[variable.key, centred]

    def cross(self, z: Floats) -> Floats:
        """Z'[X e] for rows of z."""
        result: Floats = (self.coded.T @ z.T).T if self.structure.coded else np.zeros((len(z), self.structure.size))
        result[:, self.structure.columns] = z @ self.dense
        return result

    def crossed(self, job: Job) -> Crossed | NoSums:
        missing = np.zeros(self.size, bool)
        for column in map(self.block.column, job.further):
            missing |= ~has_value(column)
        try:
            terms = [self._term(job, place) for place in range(len(job.centred))]
        except DataError:
            return NoSums()
        shape = tuple((len(numbers), tuple(factor.labels for factor in factors)) for numbers, factors in terms)
        if sum(width * math.prod(map(len, labels)) for width, labels in shape) > self.crossing.widest:
            return NoSums(too_wide=True)
        count = np.count_nonzero(missing)
        if count and self.crossing.estimate.rank > _MOST_DOWNDATED:
            return NoSums()
        lost = self._lost(missing) if count else 0.0
        z = np.array([column * self.roots for numbers, _ in terms for column in numbers])
        z[:, missing] = 0.0
        if any(factors for _, factors in terms):
            return Crossed(shape, *self._by_cell(z, terms), int(count), lost)
        return Crossed(shape, z @ z.T, self.cross(z), int(count), lost)

    def _term(self, job: Job, place: int) -> tuple[list[Any], list[Levels]]:
        """A term's numeric columns, and the factors into whose cells they are split."""
        plan, factors = job.candidate.plan, []
        numbers: list[Any] = [1.0]
        for variable in job.candidate.products[place]:
            if plan.is_factor(variable.expression):
                levels = self.block.take(factor_levels(plan, variable, self.block.batch, self.design.state))
                factors.append(levels if levels.labels else Levels(levels.codes, ("",)))
            else:
                numbers = [a * b for a in numbers for b in self.values(variable, job.centred[place])]
        return numbers, factors

    def _by_cell(self, values: Floats, terms: list[tuple[list[Any], list[Levels]]]) -> tuple[Any, Any]:
        places, width = [], 0
        for numbers, factors in terms:
            sizes = [len(factor.labels) for factor in factors]
            cells = np.ravel_multi_index([factor.codes for factor in factors], sizes, "clip") if factors else 0
            for _ in numbers:
                places.append(np.broadcast_to(width + cells, self.size))
                width += math.prod(sizes)
        z = sparse_rows(values.T, np.column_stack(places), width)
        beside = z.T @ self.dense
        if not self.structure.coded:
            zx = np.zeros((width, self.structure.size))
            zx[:, self.structure.columns] = beside
        else:
            zx = sparse_rows(beside, np.tile(self.structure.columns, (width, 1)), self.structure.size)
            zx = zx + z.T.tocsr() @ self.coded
        if len(places) > 1:
            return z.T @ z, zx
        squares = np.bincount(places[0], np.square(values[0]), width)
        return sparse_rows(squares[:, None], np.arange(width)[:, None], width), zx

    def _lost(self, missing: Mask) -> Floats:
        whitened = hat.whitened(self.crossing.estimate, self.block, missing)
        rows = np.column_stack([whitened, self.fitted.residuals[missing]]) * self.roots[missing, None]
        result: Floats = rows.T @ rows
        return result
