"""The frozen result of least squares. Every answer that is not per row is a function of this alone."""

from __future__ import annotations

import math
from collections.abc import Mapping
from dataclasses import dataclass
from functools import cached_property
from typing import Any, NamedTuple

import numpy as np

from betahat.arrays import EPS, Floats, Indices, Mask
from betahat.design.blocks import Block, Blocks
from betahat.design.design import Design
from betahat.errors import ModelError
from betahat.linalg.doubled import Doubled, rounded
from betahat.linalg.factor import Factorisation
from betahat.linalg.origin import Origin
from betahat.sources.base import Batch
from betahat.spelling import either, option


class Spread(NamedTuple):
    """A numeric input over the rows used; the mean and the standard deviation are weighted."""

    low: float
    high: float
    mean: float
    sd: float


class Combinations(NamedTuple):
    """Linear combinations of the coefficients, one to a row."""

    values: Floats
    whitened: Floats
    """W, with classical covariance sigma² W W'."""
    estimable: Mask


@dataclass(frozen=True, eq=False)
class Sample:
    """What is remembered of the rows."""

    n: int
    dropped: Mapping[str, int]
    """By cause, such as "missing age"; a row counts under its first cause."""
    lows: Floats
    highs: Floats
    moments: Floats
    """The weighted sums, and sums of squares, of a block's rows of numbers."""
    counts: tuple[tuple[int, ...], ...]
    """The rows at each level of each factor."""
    log_weights: float


@dataclass(frozen=True, eq=False)
class Robust:
    """A covariance other than the classical one: root @ middle @ middle.T @ root.T, with t on `df`."""

    name: str
    middle: Floats
    df: int
    notes: tuple[str, ...] = ()
    undefined: Floats | None = None
    """Whitened directions, as columns, along which the variance is 0/0: those of rows with leverage 1."""


@dataclass(frozen=True, eq=False)
class Estimate:
    design: Design
    sample: Sample
    shifts: Floats
    """The working origin, for `Blocks`."""
    solved: Factorisation
    constant: Floats | None
    """The constant column in the coordinates of `effects`, where the columns span it."""
    robust: Robust | None = None
    df_resid: int = -1

    def __post_init__(self) -> None:
        if self.df_resid < 0:
            object.__setattr__(self, "df_resid", self.n - self.rank)

    @property
    def n(self) -> int:
        return self.sample.n

    @cached_property
    def kept(self) -> Indices:
        """The columns that are not aliased."""
        return (~self.solved.aliased[:-1]).nonzero()[0]

    @property
    def aliased(self) -> Mask:
        return self.solved.aliased[:-1]

    @property
    def rank(self) -> int:
        return len(self.kept)

    @property
    def df(self) -> int:
        """The degrees of freedom for tests and intervals, under the chosen covariance."""
        return self.robust.df if self.robust else self.df_resid

    @cached_property
    def origin(self) -> Origin:
        return self.design.layout.origin(self.shifts)

    @cached_property
    def solution(self) -> Floats:
        """The coefficients, with 0 where aliased."""
        return _coefficients(self.solved.basis)

    @property
    def coef(self) -> Floats:
        """The coefficients, with NaN where aliased."""
        return np.where(self.aliased, np.nan, self.solution)

    @cached_property
    def root(self) -> Floats:
        """k by rank, with root @ root.T the inverse of X'WX on the kept columns; aliased rows are 0."""
        return self.solved.basis[:-1].take(self.kept, 1)

    @cached_property
    def working_solution(self) -> Floats:
        """As `solution`, for the working columns of a Block and the response less its shift."""
        return _coefficients(self.solved.working)

    @cached_property
    def working_root(self) -> Floats:
        return self.solved.working[:-1].take(self.kept, 1)

    @cached_property
    def _triangle(self) -> Floats:
        return self.origin.from_working(self.solved.factor.take(self.kept, 0))

    @property
    def factor(self) -> Floats:
        """R of X = QR, weighted: rank by k, aliased columns too. With an intercept, rows 1 on are centred X's."""
        return self._triangle[:, :-1]

    @cached_property
    def effects(self) -> Floats:
        """Q'y. Least squares on any columns of `factor` for this, with `sse` added, is that submodel's fit."""
        effects = self._triangle[:, -1]
        return np.where(np.abs(effects) <= self.noise, 0.0, effects)

    @property
    def noise(self) -> float:
        """For an exact fit, the largest norm that is only rounding and so counts as 0; otherwise 0."""
        return float(self.solved.noise[-1])

    @property
    def exact(self) -> bool:
        """Whether the response is, up to rounding, a combination of the columns."""
        return bool(self.solved.aliased[-1])

    @property
    def centred(self) -> bool:
        return self.constant is not None

    @property
    def sse(self) -> float:
        return float(self.solved.factor[-1, -1]) ** 2

    @cached_property
    def ssr(self) -> float:
        norm = float(np.linalg.norm(self.centre(self.effects)))
        return norm**2 if norm > self.noise and self.df_model else 0.0

    @property
    def sst(self) -> float:
        return self.ssr + self.sse

    @property
    def df_model(self) -> int:
        return self.rank - self.centred

    @property
    def sigma(self) -> float:
        df = self.df_resid
        return abs(float(self.solved.factor[-1, -1])) / math.sqrt(df) if df else math.nan

    @property
    def total_weight(self) -> float:
        return float(self.sample.moments[0, 0])

    @cached_property
    def spreads(self) -> Mapping[str, Spread]:
        """By numeric input, such as "area" for a model in log(area)."""
        sample, rows = self.sample, slice(1, 1 + len(self.design.plan.numeric))
        with np.errstate(all="ignore"):
            means, squares = sample.moments[:, rows] / self.total_weight
            sds = np.sqrt(np.maximum(squares - means**2, 0) * self.n / max(self.n - 1, 1))
        columns = (sample.lows, sample.highs, means + self.shifts[rows], sds)
        return {key: Spread(*map(float, row)) for key, *row in zip(self.design.plan.numeric, *columns, strict=True)}

    @property
    def null_combinations(self) -> Floats:
        """For each aliased column, the combination of working columns that is zero in every fitted row."""
        return self.solved.working[:-1, :-1][:, self.aliased]

    def is_estimable(self, leftovers: Floats, sizes: Floats, reach: Floats) -> Mask:
        """Whether the null combinations come to zero in new rows, up to their own noise and the sums' rounding."""
        allowed = 30 * np.outer(reach, self.solved.noise[:-1][self.aliased]) + 64 * EPS * sizes
        return np.asarray((np.abs(leftovers) <= allowed).all(axis=1))

    def blocks(self, batch: Batch, fitting: bool = True) -> Blocks:
        """Rows in this estimate's working form; with `fitting` false, rows that have only the predictors."""
        return Blocks(self.design, batch, self.shifts, fitting=fitting, precise=self._delicate)

    @cached_property
    def _delicate(self) -> bool:
        """Whether float64 would lose what matters of a power or a product, as it does of a timestamp's square."""
        solved = self.solved
        distance = self.origin.distance(solved.working.take(self.kept, 1), np.linalg.norm(solved.factor, axis=0))
        return self.design.layout.does_arithmetic and distance > 1e5

    def reach(self, block: Block) -> Floats:
        """x'(X'WX)⁻¹x for each row of a block. Times its weight, that is a fitted row's leverage."""
        if self._padded_inverse is not None:
            return self.design.layout.structure.quadratic(block.numbers, block.cells, self._padded_inverse)
        total = np.zeros(len(block))
        for start in range(0, self.rank, 256):
            whitened = block.times(self.working_root[:, start : start + 256])
            total += np.einsum("ij,ij->i", whitened, whitened)
        return total

    @cached_property
    def inflation(self) -> float:
        """The largest variance inflation of a working column: roughly the square of their condition number."""
        norms = np.square(self.solved.factor[:, :-1]).sum(axis=0)
        return float((np.square(self.working_root).sum(axis=1) * norms).max(initial=1))

    @cached_property
    def _padded_inverse(self) -> Floats | None:
        """With large factors a few entries of the inverse are quicker than a row of its root, but lose more digits."""
        structure, root = self.design.layout.structure, self.working_root
        if not structure.coded or self.inflation > 1e5:
            return None
        inverse: Floats = np.pad(root @ root.T, (0, structure.size + 1 - len(root)))
        return inverse

    def scatter(self, whitened: Floats) -> Floats:
        """S with S S' the covariance, classical or robust, of the combinations whose rows are `whitened`."""
        if self.robust is None:
            return whitened * self.sigma
        result: Floats = whitened @ self.robust.middle
        sizes = np.linalg.norm(whitened, axis=1)
        # Only rounding is left where the residuals must add up to zero, as in y ~ g clustered by g.
        result[np.linalg.norm(result, axis=1) < 1e-9 * self.sigma * sizes] = np.nan
        if self.robust.undefined is not None:
            result[np.abs(whitened @ self.robust.undefined).max(axis=1, initial=0) > 1e-7 * sizes] = np.nan
        return result

    @cached_property
    def std_errors(self) -> Floats:
        scatter = self.scatter(self.root)
        errors: Floats = np.sqrt(np.vecdot(scatter, scatter))
        if self.rank < len(errors):
            errors[self.aliased] = np.nan
        return errors

    def mean_of(self, columns: Floats) -> Any:
        """The weighted means of columns in the coordinates of `effects`, in a model that spans the constant."""
        assert self.constant is not None
        return self.constant @ columns / (self.constant @ self.constant)

    def centre(self, columns: Floats) -> Floats:
        """Columns in the coordinates of `effects`, less their means; as they are if the model has no constant."""
        if self.constant is None:
            return columns
        centred: Floats = columns - np.multiply.outer(self.constant, self.mean_of(columns))
        if self.design.formula.intercept:
            centred[0] = 0.0
        return centred

    @property
    def inverse_factor(self) -> Floats:
        return self.root

    @property
    def null_space(self) -> Floats:
        """k by the number of aliased columns: for each, the combination of columns that is 0 in every fitted row."""
        return self.solved.basis[:-1, :-1][:, self.aliased]

    @property
    def column_noise(self) -> Floats:
        """For each aliased column, the largest norm that rounding could leave in its null combination; otherwise 0."""
        return self.solved.noise[:-1]

    @property
    def condition(self) -> float:
        """Roughly the condition number of a block's columns: sums of their products lose that factor in precision."""
        return math.sqrt(self.inflation)

    @property
    def ill_conditioned(self) -> bool:
        return self._delicate

    @property
    def residual_rounding(self) -> float:
        """The norm that rounding can put into the residuals, when they are computed row by row."""
        sizes = np.linalg.norm(self.solved.factor, axis=0) + np.abs(self.origin.shift) * self.total_weight**0.5
        return float(64 * EPS * (np.abs(self.working_solution) @ sizes[:-1] + sizes[-1]) + 2 * self.noise)

    def design_rows(self, batch: Batch) -> Floats:
        """Each case's row for `combine`, ending in its offset; NaN where the case lacks a value."""
        rows = np.full((batch.size, len(self.design.names) + 1), np.nan)
        for block in Blocks(self.design, batch, self.shifts, fitting=False, precise=True):
            if len(block):
                rows[block.rows, :-1], rows[block.rows, -1] = block.matrix(), block.offset
        return rows

    def as_rows(self, weights: Floats | Doubled) -> Floats:
        """Weights on the coefficients, perhaps followed by a known part, as rows for `combine`."""
        k = len(self.design.names)
        rows: Floats = rounded(weights).copy()
        rows[..., :k] = rounded(weights[..., :k] - weights[..., self.origin.anchor[:k]] * self.origin.shift[:k])
        return rows

    def values(self, rows: Floats) -> Floats:
        """The values of `combine` alone, whether or not they are estimable."""
        k = len(self.design.names)
        values: Floats = rows[..., :k] @ self.working_solution + rows[..., k:].sum(axis=-1)
        return values + rows[..., 0] * self.origin.shift[-1] if self.design.formula.intercept else values

    def whiten(self, rows: Floats) -> Floats:
        """The `whitened` of `combine` alone."""
        return rows[..., : len(self.design.names)] @ self.working_root

    def combine(self, rows: Floats) -> Combinations:
        """Rows from `design_rows` or `as_rows`, or sums and multiples of them, as estimates; NaN if not estimable."""
        whitened, null, working = self.whiten(rows), self.null_combinations, rows[:, : len(self.design.names)]
        sizes = np.abs(self.origin.from_working(working)) @ np.abs(null)
        estimable = self.is_estimable(working @ null, sizes, np.linalg.norm(whitened, axis=1))
        return Combinations(np.where(estimable, self.values(rows), np.nan), whitened, estimable)

    def linear_combination(self, weights: Floats | Doubled, without_aliased: bool = False) -> Combinations:
        """c'b for each row c of weights. `without_aliased` takes aliased coefficients as 0, so all is estimable."""
        rows = self.as_rows(weights)
        if not without_aliased:
            return self.combine(rows)
        excess = np.zeros(rows.shape)
        excess[:, np.flatnonzero(self.aliased)] = rounded(weights)[:, : len(self.aliased)] @ self.null_space
        rows -= self.as_rows(excess)
        return Combinations(self.values(rows), self.whiten(rows), np.ones(len(rows), bool))

    def residuals(self, block: Block) -> Floats:
        """y - Xb for the rows of a block, not weighted."""
        residuals: Floats = block.numbers[self.design.layout.response_row] - block.times(self.working_solution)
        return residuals

    def predicted(self, block: Block) -> Floats:
        """x'b, with any offset, for the rows of a block."""
        predicted: Floats = block.times(self.working_solution) + (block.offset + self.origin.shift[-1])
        return predicted

    def estimable(self, block: Block, variance_factors: Floats) -> Mask:
        """Whether each row of a block keeps to the dependences among the columns that the fitted rows had."""
        null = self.null_combinations
        largest = np.abs(block.numbers) + np.abs(np.resize(block.shifts, len(block.numbers)))[:, None]
        sizes = self.design.layout.structure.times(largest, block.cells, np.abs(null))
        return self.is_estimable(block.times(null), sizes, np.sqrt(variance_factors))

    def whiten_products(self, products: Floats) -> Floats:
        """Sums of some values times each column of the blocks, as sums of those values times each column of Q."""
        return products @ self.working_root

    def variance_factor(self, block: Block) -> Floats:
        return self.reach(block)

    def vcov_root(self, whitened: Floats) -> Floats:
        return self.scatter(whitened)

    def std_errors_of(self, whitened: Floats) -> Floats:
        """The standard errors, classical or robust, of the combinations whose rows are `whitened`."""
        errors: Floats = np.linalg.norm(self.vcov_root(whitened), axis=1)
        return errors

    @property
    def vcov(self) -> Floats:
        """The covariance of the coefficients: s² (X'WX)⁻¹, or the robust sandwich. NaN where aliased."""
        root = self.vcov_root(self.inverse_factor)
        root[self.aliased] = np.nan
        return root @ root.T

    @property
    def coef_correlations(self) -> Floats:
        """(X'WX)⁻¹ scaled to a unit diagonal: the correlations of the estimates, and of the posterior."""
        with np.errstate(invalid="ignore"):
            unit = self.inverse_factor / np.linalg.norm(self.inverse_factor, axis=1, keepdims=True)
        matrix: Floats = np.clip(unit @ unit.T, -1, 1)
        matrix[self.kept, self.kept] = 1.0
        return matrix

    def require_classical(self, what: str) -> None:
        if self.robust:
            test, classical = either("test()", "'betahat test'"), option("cov", "classical")
            raise ModelError(
                f"{what} holds only for the classical model, with independent errors of equal variance, and this fit "
                f"uses {self.robust.name} standard errors. Use {test} for hypotheses, or refit with {classical}."
            )


def _coefficients(basis: Floats) -> Floats:
    result: Floats = 0.0 - basis[:-1, -1] / basis.item(-1, -1)
    return result
