"""The frozen result of least squares. Every answer that is not per row is a function of this alone."""

from __future__ import annotations

import math
from collections.abc import Mapping
from dataclasses import dataclass, field
from functools import cached_property
from typing import TYPE_CHECKING, Any, NamedTuple

import numpy as np

from betahat.arrays import EPS, Floats, Indices, Mask
from betahat.design.blocks import Block, Blocks
from betahat.design.design import Design
from betahat.design.transforms import lone_column
from betahat.errors import ModelError
from betahat.estimation.identification import Identification, identify
from betahat.linalg.doubled import Doubled, rounded
from betahat.linalg.factor import Factorisation
from betahat.linalg.origin import Origin
from betahat.linalg.sliced import matmul
from betahat.linalg.structure import Entries
from betahat.sources.base import Batch
from betahat.spelling import either, option

if TYPE_CHECKING:
    from betahat.estimation.absorbed.sweep import Absorbed
    from betahat.estimation.autoregressive.errors import ArErrors
    from betahat.estimation.covariance.satterthwaite import Satterthwaite

WELL_CONDITIONED = 300.0
"""Under this condition number, the quicker formulas that lose its square in precision are used."""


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


class Clusters(NamedTuple):
    """The groups within which scores were added up: clusters, or for Driscoll and Kraay's covariance the periods."""

    counts: tuple[int, ...]
    """For each way."""
    own: tuple[int, ...] = ()
    """The columns that give single clusters their own effects, of whose variance the residuals say nothing."""
    singletons: int = 0
    repaired: bool = False
    """Whether several ways gave negative eigenvalues, which were taken as 0."""


@dataclass(frozen=True, eq=False)
class Robust:
    """A sandwich covariance, R⁻¹ M M' R⁻ᵀ with M the `middle`, whose tests use t on `df`."""

    name: str
    middle: Floats
    df: int
    undefined: Floats | None = None
    """Whitened directions, as columns, along which the variance is 0/0: those of rows with leverage 1."""
    clusters: Clusters | None = None
    satterthwaite: Satterthwaite | None = None
    """With this, each test has its own degrees of freedom, and `df` is only their upper bound."""


@dataclass(frozen=True, eq=False)
class Estimate:
    """A fitted linear model. Names with an underscore are in the solver's coordinates, and for estimation/ alone."""

    design: Design
    sample: Sample
    _shifts: Floats
    """The rough centre that is taken off each of a block's rows of numbers."""
    _solved: Factorisation
    constant: Floats | None
    """The constant column in the coordinates of `effects`, where the columns span it."""
    robust: Robust | None = None
    df_resid: int = field(kw_only=True)
    absorbed: Absorbed | None = field(default=None, kw_only=True)
    """The factors that are swept out of the columns. Sums of squares are then those within their levels, and the
    intercept, which users do not see, stands for their average level."""
    aliases_last: bool = field(default=False, kw_only=True)
    """Whether the aliased columns are simply the `dependent` ones, as in a model saved in format 1."""
    errors: ArErrors | None = field(default=None, kw_only=True)
    """Autoregressive errors. The factor, the sums of squares and sigma are then those of the whitened rows."""

    @property
    def ordinary(self) -> Estimate:
        """Least squares on the rows as they are, for what describes the rows and not the errors: means, reach."""
        return self.errors.ordinary if self.errors else self

    @property
    def n(self) -> int:
        return self.sample.n

    @property
    def aliased(self) -> Mask:
        """The columns that others duplicate, and that have no coefficient. identification.py says which those are."""
        return self._identification.aliased if self.rank < len(self.dependent) else self.dependent

    @property
    def unidentified(self) -> Mask:
        """Further columns without a coefficient, since it would change if a factor's levels were renamed."""
        return self._identification.unidentified if self.rank < len(self.dependent) else self.dependent

    @cached_property
    def kept(self) -> Indices:
        """The columns that are not aliased."""
        return (~self.aliased).nonzero()[0]

    @property
    def rank(self) -> int:
        return len(self.pivots)

    @property
    def parameters(self) -> int:
        """The k of AIC: the rank, the absorbed factors' degrees of freedom, and the errors' coefficients."""
        return self.n - self.df_resid + (self.errors.order if self.errors else 0)

    @property
    def df(self) -> int:
        """The degrees of freedom for tests and intervals, under the chosen covariance."""
        return self.robust.df if self.robust else self.df_resid

    @property
    def noise(self) -> float:
        """For an exact fit, the largest norm that is only rounding and so counts as 0; otherwise 0."""
        return float(self._solved.noise[-1])

    @property
    def exact(self) -> bool:
        """Whether the response is, up to rounding, a combination of the columns."""
        return bool(self._solved.aliased[-1])

    @property
    def centred(self) -> bool:
        return self.constant is not None

    @property
    def sse(self) -> float:
        return float(self._solved.factor[-1, -1]) ** 2

    @cached_property
    def ssr(self) -> float:
        norm = float(np.linalg.norm(self.centre(self.effects)))
        return norm**2 if norm > self.noise and self.df_model else 0.0

    @property
    def sst(self) -> float:
        return self.ssr + self.sse

    @property
    def absorbed_ss(self) -> float:
        """What the absorbed factors explain by themselves. With `sst`, it makes up the response's whole variation."""
        return float(self.absorbed.explained[-1, -1]) if self.absorbed else 0.0

    @property
    def df_model(self) -> int:
        return self.rank - self.centred

    @property
    def sigma(self) -> float:
        df = self.df_resid
        return abs(float(self._solved.factor[-1, -1])) / math.sqrt(df) if df else math.nan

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
        columns = (sample.lows, sample.highs, means + self._shifts[rows], sds)
        return {key: Spread(*map(float, row)) for key, *row in zip(self.design.plan.numeric, *columns, strict=True)}

    # The coefficients and their covariance.

    @cached_property
    def solution(self) -> Floats:
        """The coefficients, with 0 where aliased."""
        return self._reported(_coefficients(self._solved.basis))

    @property
    def coef(self) -> Floats:
        """The coefficients, with NaN where aliased or unidentified."""
        return np.where(self.aliased | self.unidentified, np.nan, self.solution)

    @property
    def vcov(self) -> Floats:
        """The covariance of the coefficients: s² (X'WX)⁻¹, or the robust sandwich. NaN where aliased."""
        root = self.vcov_root(self.inverse_factor)
        root[self.aliased | self.unidentified] = np.nan
        return root @ root.T

    @cached_property
    def std_errors(self) -> Floats:
        errors = self.std_errors_of(self.inverse_factor)
        if self.rank < len(errors):
            errors[self.aliased | self.unidentified] = np.nan
        return errors

    @property
    def coef_correlations(self) -> Floats:
        """(X'WX)⁻¹ scaled to a unit diagonal: the correlations of the estimates, and of the posterior."""
        with np.errstate(invalid="ignore"):
            unit = self.inverse_factor / np.linalg.norm(self.inverse_factor, axis=1, keepdims=True)
        matrix: Floats = np.clip(unit @ unit.T, -1, 1)
        matrix[self.kept, self.kept] = 1.0
        return matrix

    def vcov_root(self, whitened: Floats) -> Floats:
        """S with S S' the covariance, classical or robust, of the combinations whose rows are `whitened`."""
        if self.robust is None:
            return whitened * self.sigma
        result: Floats = whitened @ self.robust.middle
        sizes = np.linalg.norm(whitened, axis=1)
        # Only rounding is left where the residuals must add up to zero, as in y ~ g clustered by g.
        result = result if result.shape[1] else np.zeros((len(result), 1))
        result[np.linalg.norm(result, axis=1) < 1e-9 * self.sigma * sizes] = np.nan
        result[np.abs(whitened @ self._undefined).max(axis=1, initial=0) > 1e-7 * sizes] = np.nan
        return result

    @cached_property
    def _undefined(self) -> Floats:
        """Unit columns, in whitened coordinates, along which the robust variance is not known."""
        assert self.robust is not None
        columns = list(self.robust.clusters.own if self.robust.clusters else ())
        own = self.factor[:, columns]
        if self.constant is not None and not all(self.design.layout.columns[j].product for j in columns):
            own = np.column_stack([own, self.constant])  # the baseline's effect, also where there is no intercept
        own = own[:, own.any(axis=0)]
        alone = [] if self.robust.undefined is None else [self.robust.undefined]
        return np.hstack([own / np.linalg.norm(own, axis=0), *alone])

    @cached_property
    def own_dummies(self) -> Mask:
        """The columns that give each unit, or each cluster, an effect of its own."""
        plan, columns = self.design.plan, self.design.layout.columns
        units = {one for one in plan.factors if (name := lone_column(one.expression)) and name.key == plan.unit}
        own = np.array([any(factor in units for factor, _ in column.cell) for column in columns], bool)
        if self.robust and self.robust.clusters and plan.clusters:
            own[[j for j in self.robust.clusters.own if columns[j].cell]] = True
        return own

    def std_errors_of(self, whitened: Floats) -> Floats:
        """The standard errors, classical or robust, of the combinations whose rows are `whitened`."""
        root, scale = (self.vcov_root(whitened), 1.0) if self.robust else (whitened, self.sigma)
        errors: Floats = scale * np.sqrt(np.vecdot(root, root))
        return errors

    def df_of(self, whitened: Floats) -> Any:
        """The t test's degrees of freedom for each combination whose row is `whitened`; one number if they share it."""
        rule = self.robust and self.robust.satterthwaite
        return np.where(np.isnan(self.std_errors_of(whitened)), np.nan, rule.df(whitened)) if rule else self.df

    @cached_property
    def coef_df(self) -> Any:
        """`df_of` the coefficients."""
        return self.df_of(self.inverse_factor)

    def joint_df(self, whitened: Floats) -> tuple[float, float]:
        """For a joint test of q independent combinations, c and d such that c times Wald's F is on q and d df."""
        rule = self.robust and self.robust.satterthwaite
        return rule.joint(whitened, self.df + 1) if rule else (1.0, self.df)

    def require_independent(self, what: str) -> None:
        if self.errors:
            raise ModelError(
                f"{what} takes the rows as independent, and this fit has {self.errors.name} errors. "
                f"Ask it of a fit without {option('errors')}, knowing that it then ignores their correlation."
            )

    def require_classical(self, what: str) -> None:
        self.require_independent(what)
        if self.robust:
            test, derive = either("test()", "'betahat test'"), either("derive()", "'betahat derive'")
            plan = self.design.plan
            classical = f"without {option('cluster')}" if plan.clusters else f"with {option('cov', 'classical')}"
            if plan.weighting == "sampling":
                classical = f"without the sampling weights{f' and {classical}' * bool(plan.clusters)}"
            raise ModelError(
                f"{what} holds only for the classical model, with independent errors of equal variance, and this fit "
                f"uses {self.robust.name} standard errors. For a function of the coefficients, use {derive}. "
                f"Use {test} for hypotheses, or refit {classical}."
            )

    # The decomposition √W X = QR. A vector "in the coordinates of `effects`" is Q' times a weighted column.

    @property
    def dependent(self) -> Mask:
        """The columns that earlier ones span. They are as many as the aliased ones, and often the same."""
        return self._solved.aliased[:-1]

    @cached_property
    def pivots(self) -> Indices:
        """The other columns, in which `factor` is triangular."""
        return (~self.dependent).nonzero()[0]

    @cached_property
    def factor(self) -> Floats:
        """R: rank by k, aliased columns too. With an intercept, rows 1 on are those of the centred X."""
        factor: Floats = self._origin.from_working(self._of_pivots(self._solved.factor[:, :-1].T).T)
        return factor

    @cached_property
    def inverse_factor(self) -> Floats:
        """R⁻¹: k by rank, and 0 in aliased rows. Times its transpose, it is (X'WX)⁻¹."""
        return self._reported(self._of_pivots(self._solved.basis[:-1]))

    @cached_property
    def effects(self) -> Floats:
        """Q'y. Least squares on any columns of `factor` for this, with `sse` added, is that submodel's fit."""
        factor = self._solved.factor
        effects = (factor[:, -1] + factor[:, 0] * self._origin.shift[-1]).take(self.pivots)
        return np.where(np.abs(effects) <= self.noise, 0.0, effects)

    def mean_of(self, columns: Floats) -> Any:
        """The weighted means of columns in the coordinates of `effects`, in a model that spans the constant."""
        self.require_independent("That average")
        return self._on_constant(columns)

    def _on_constant(self, columns: Floats) -> Any:
        assert self.constant is not None
        return self.constant @ columns / (self.constant @ self.constant)

    def centre(self, columns: Floats) -> Floats:
        """Columns in the coordinates of `effects`, less their means; as they are if the model has no constant."""
        if self.constant is None:
            return columns
        centred: Floats = columns - np.multiply.outer(self.constant, self._on_constant(columns))
        if self.design.formula.intercept:
            centred[0] = 0.0
        return centred

    @property
    def null_space(self) -> Floats:
        """k by the number of aliased columns: for each, the combination of columns that is 0 in every fitted row."""
        return self._identification.null_space

    @cached_property
    def _identification(self) -> Identification:
        null = self._solved.basis[:-1, :-1][:, self.dependent]
        if self.aliases_last or not self.design.levels:
            return Identification(self.dependent, null, np.zeros(len(null), bool))
        return identify(self.design, self.dependent, null, self._norms[:-1])

    def _reported(self, coefficients: Floats) -> Floats:
        """Coefficients, or columns of them, moved along the null space until they are 0 where aliased."""
        if self.rank == len(self.dependent) or (self.aliased == self.dependent).all():
            return coefficients
        moved: Floats = coefficients - self.null_space @ coefficients[self.aliased]
        return moved

    def is_empty(self, column: int) -> bool:
        """Whether an aliased column that duplicates no others is 0 in every row, and not just too small to tell."""
        return not self._norms[column]

    @property
    def column_noise(self) -> Floats:
        """For each dependent column, the largest norm that rounding could leave in its null combination; else 0."""
        return self._solved.noise[:-1]

    @cached_property
    def condition(self) -> float:
        """Roughly the condition number of a block's columns: the root of their largest variance inflation."""
        variances = np.einsum("ij,ij->i", self._working_root, self._working_root)
        return math.sqrt((variances * self._norms[:-1] ** 2).max(initial=1))

    @cached_property
    def ill_conditioned(self) -> bool:
        """Whether float64 would lose what matters of a row of the design, as it does of a timestamp's square."""
        return self._extended or self._origin.distance(self._of_pivots(self._solved.working), self._norms) > 1e5

    @property
    def residual_rounding(self) -> float:
        """The norm that rounding can put into the residuals, when they are computed row by row."""
        norms = self._norms + (self.absorbed.rounding if self.absorbed else 0)
        return float(64 * EPS * (np.abs(self._working_solution) @ norms[:-1] + norms[-1]) + 2 * self.noise)

    @property
    def span_rounding(self) -> float:
        """The angle by which rounding of the columns can turn their span."""
        sizes = np.linalg.norm(self.factor, axis=0) * self.design.layout.does_arithmetic + self._norms[:-1]
        return min(EPS * float(np.linalg.norm(sizes[:, None] * self._working_root, axis=0).max(initial=0)), 1e-3)

    # Linear combinations. "Weights" multiply the coefficients as the user knows them. "Rows" are the same in
    # coordinates that lose no digits: add, scale and average them, but read no single column. Either may end in one
    # more column, a known part such as an offset.

    def design_rows(self, batch: Batch) -> Floats:
        """Each case's row, ending in its offset; NaN where the case lacks a value."""
        rows = np.full((batch.size, len(self.design.names) + 1), np.nan)
        for block in Blocks(self.design, batch, self._shifts, fitting=False, precise=True):
            if len(block):
                found = self._times(block, self._exact_inverse[:-1, :-1]) if self._extended else block.matrix()
                rows[block.rows, :-1], rows[block.rows, -1] = found, block.offset
        return rows

    def as_rows(self, weights: Floats | Doubled) -> Floats:
        """Weights as rows. If the fit is `ill_conditioned`, work out powers and products in double-double."""
        k = len(self.design.names)
        rows: Floats = rounded(weights).copy()
        rows[..., :k] = rounded(
            self._exact_rows(weights[..., :k]) if self._extended else self._shifted(weights[..., :k])
        )
        return rows

    def values(self, rows: Floats) -> Floats:
        """The values of `combine` alone, whether or not they are estimable."""
        k = len(self.design.names)
        values: Floats = rows[..., k:].sum(axis=-1)
        values += self.whiten(rows) @ self.effects if self._extended else rows[..., :k] @ self._working_solution
        if self.design.formula.intercept and not self._extended:
            values += rows[..., 0] * self._origin.shift[-1]
        return values

    def whiten(self, rows: Floats) -> Floats:
        """The `whitened` of `combine` alone."""
        return rows[..., self.pivots] if self._extended else rows[..., : len(self.design.names)] @ self._working_root

    def combine(self, rows: Floats) -> Combinations:
        """Rows as estimates, with NaN for the value of one that is not estimable."""
        whitened, estimable = self.whiten(rows), np.ones(len(rows), bool)
        if self.dependent.any():
            null, rows_alone = self._working_null_space, rows[:, : len(self.design.names)]
            if self._extended:
                weights, leftovers = whitened @ self.factor, rows_alone[:, self.dependent]
            else:
                weights, leftovers = self._origin.from_working(rows_alone), rows_alone @ null
            estimable = self._vanish(leftovers, np.abs(weights) @ np.abs(null), np.linalg.norm(whitened, axis=1))
        return Combinations(np.where(estimable, self.values(rows), np.nan), whitened, estimable)

    def linear_combination(self, weights: Floats | Doubled, without_aliased: bool = False) -> Combinations:
        """c'b for each row c of weights. `without_aliased` takes aliased coefficients as 0, so all is estimable."""
        rows = self.as_rows(weights)
        if not without_aliased:
            return self.combine(rows)
        if self.dependent.any():
            excess = np.zeros(rows.shape)
            excess[:, np.flatnonzero(self.aliased)] = rounded(weights)[:, : len(self.dependent)] @ self.null_space
            rows -= self.as_rows(excess)
        return Combinations(self.values(rows), self.whiten(rows), np.ones(len(rows), bool))

    # Blocks of rows. estimation/hat.py has their leverage, and their rows of Q.

    def blocks(self, batch: Batch, fitting: bool = True) -> Blocks:
        """A batch's rows of the design; with `fitting` false, from the predictors alone."""
        correction: Any = self.absorbed.sweep(batch, fitting) if self.absorbed else None
        if self.errors and fitting and not (correction := self.errors.whitening):
            self.require_independent("That")  # see Model.ordinary, and autoregressive/rows.py for the innovations
        precise = self._extended or (self.design.layout.does_arithmetic and self.ill_conditioned)
        return Blocks(self.design, batch, self._shifts, fitting=fitting, precise=precise, correction=correction)

    def residuals(self, block: Block) -> Floats:
        """y - x'b for fitted rows, not weighted."""
        if self._extended:
            return self._times(block, self._exact_inverse[:, -1]) / self._solved.working.item(-1, -1)
        residuals: Floats = block.numbers[self.design.layout.response_row] - block.times(self._working_solution)
        return residuals

    def predicted(self, block: Block) -> Floats:
        """x'b, with any offset."""
        column = self._exact_inverse[:, -1] if self._extended else None
        explained = self._times(block, self._working_solution if column is None else -column[:-1] / column[-1])
        predicted: Floats = explained + (block.offset + self._origin.shift[-1])
        return predicted

    def variance_factor(self, block: Block) -> Floats:
        """x'(X'WX)⁻¹x. Times its weight, that is a fitted row's leverage."""
        if self._inverse_entries is not None:
            return self.design.layout.structure.quadratic(block.numbers, block.cells, self._inverse_entries)
        total = np.zeros(len(block))
        for start in range(0, self.rank, 256):
            whitened = self._times(block, self._whitener[:, start : start + 256])
            total += np.einsum("ij,ij->i", whitened, whitened)
        return total

    def level_variance_factor(self, block: Block) -> Floats | float:
        """What the effects of the rows' absorbed levels add to `variance_factor`; NaN past `absorbed.has_leverage`."""
        if not self.absorbed or not block.levels:
            return 0.0
        return self.absorbed.indicators.variance_factor(block.levels) - 1 / self.total_weight

    def estimable(self, block: Block, variance_factors: Floats) -> Mask:
        """Whether each row keeps to the dependences among the columns that the fitted rows had."""
        null = self._working_null_space
        largest = np.abs(block.numbers) + np.abs(np.resize(block.shifts, len(block.numbers)))[:, None]
        sizes = self.design.layout.structure.times(largest, block.cells, np.abs(null))
        return self._vanish(block.times(null), sizes, np.sqrt(variance_factors))

    def whiten_products(self, products: Floats) -> Floats:
        """Sums of some values times each column of the blocks, as sums of those values times each column of Q."""
        return products @ self._working_root

    # The solver's coordinates. Its working columns are the user's less a rough centre (see linalg/origin.py).

    @cached_property
    def _origin(self) -> Origin:
        return self.design.layout.origin(self._shifts)

    @cached_property
    def _working_solution(self) -> Floats:
        return _coefficients(self._solved.working)

    @cached_property
    def _working_root(self) -> Floats:
        return self._of_pivots(self._solved.working[:-1])

    @property
    def _working_null_space(self) -> Floats:
        return self._solved.working[:-1, :-1][:, self.dependent]

    @cached_property
    def _norms(self) -> Floats:
        norms: Floats = np.sqrt(np.einsum("ij,ij->j", self._solved.factor, self._solved.factor))
        return norms

    @property
    def _extended(self) -> bool:
        """Whether even the working columns are so nearly dependent that products with them need double-double.

        A row is then x'T, for the inverse factor T: whitened, and with what is left over in the aliased columns.
        """
        return self._solved.working_low is not None

    @cached_property
    def _exact_inverse(self) -> Doubled:
        return Doubled(self._solved.working, self._solved.working_low)

    @cached_property
    def _whitener(self) -> Any:
        """`_working_root`, in the precision that products with it need."""
        return self._exact_inverse[:-1][:, self.pivots] if self._extended else self._working_root

    @cached_property
    def _inverse_entries(self) -> Entries | None:
        """With large factors a few entries of the inverse are quicker than a row of its root, but lose more digits."""
        structure = self.design.layout.structure
        return (
            structure.entries_of(self._working_root) if structure.coded and self.condition < WELL_CONDITIONED else None
        )

    def _of_pivots(self, matrix: Floats) -> Floats:
        """The columns of the `pivots`; with no copy if that is all, since a copy can be a gigabyte."""
        return matrix[:, : self.rank] if self.rank == len(self.dependent) else matrix[:, self.pivots]

    def _shifted(self, weights: Any) -> Any:
        return self._origin.to_working(
            Doubled(weights) if self.ill_conditioned and not isinstance(weights, Doubled) else weights
        )

    def _exact_rows(self, weights: Any) -> Any:
        """Weights times T: in double-double if the fit is ill-conditioned."""
        shape = rounded(weights).shape
        inverse = self._exact_inverse if self._extended else self._solved.working
        return matmul(self._shifted(weights).reshape(math.prod(shape[:-1]), shape[-1]), inverse[:-1, :-1]).reshape(
            *shape
        )

    def _times(self, block: Block, right: Any, rows: Any = slice(None)) -> Floats:
        """Some rows of a block times a vector or a matrix, in the precision of that."""
        numbers = Doubled(block.numbers, block.low) if isinstance(right, Doubled) else block.numbers
        cells = [cell[rows] for cell in block.cells]
        product: Floats = rounded(self.design.layout.structure.times(numbers[:, rows], cells, right))
        return product

    def _vanish(self, leftovers: Floats, sizes: Floats, lengths: Floats) -> Mask:
        """Whether the null combinations come to zero in some rows, up to their own noise and the sums' rounding."""
        allowed = 30 * np.outer(lengths, self.column_noise[self.dependent]) + 64 * EPS * sizes
        return np.asarray((np.abs(leftovers) <= allowed).all(axis=1))


def _coefficients(basis: Floats) -> Floats:
    result: Floats = 0.0 - basis[:-1, -1] / basis.item(-1, -1)
    return result
