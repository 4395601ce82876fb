"""The frozen result of least squares. Every answer that is not per row is a function of this alone."""

from __future__ import annotations

import math
from collections.abc import Mapping
from dataclasses import dataclass, field
from functools import cached_property
from typing import TYPE_CHECKING, Any, NamedTuple

import numpy as np

from betahat.arrays import EPS, Floats, Indices, Mask
from betahat.design.design import Design
from betahat.design.transforms import lone_column
from betahat.estimation import combinations, rowwise
from betahat.estimation.coordinates import Coordinates, coefficients, of_pivots
from betahat.estimation.covariance import classical, sandwich
from betahat.estimation.covariance.sandwich import Robust
from betahat.estimation.identification import Identification, identify
from betahat.linalg.factor import Factorisation

if TYPE_CHECKING:
    from betahat.estimation.absorbed.sweep import Absorbed
    from betahat.estimation.autoregressive.errors import ArErrors


class Spread(NamedTuple):
    """A numeric input over the rows used; the mean and the standard deviation are weighted."""

    low: float
    high: float
    mean: float
    sd: float


class Sample(NamedTuple):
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
    dependent: Mask = field(init=False)
    """The columns that earlier ones span. They are as many as the aliased ones, and often the same."""
    pivots: Indices = field(init=False)
    """The other columns, in which `factor` is triangular."""
    rank: int = field(init=False)

    def __post_init__(self) -> None:
        dependent = self._solved.aliased[:-1]
        pivots = (~dependent).nonzero()[0]
        vars(self).update(dependent=dependent, pivots=pivots, rank=len(pivots))

    @property
    def ordinary(self) -> Estimate:
        """Least squares on the rows as they are, for what describes the rows and not their errors, such as a mean."""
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
        return self._reported(coefficients(self._solved.basis))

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
        return sandwich.vcov_root(self, whitened) if self.robust else classical.vcov_root(self, whitened)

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
        return sandwich.standard_errors(self, whitened) if self.robust else classical.standard_errors(self, whitened)

    def df_of(self, whitened: Floats) -> Any:
        """The t test's degrees of freedom for each combination whose row is `whitened`; one number if they share it."""
        rule = self.robust and self.robust.satterthwaite
        return np.where(np.isnan(self.std_errors_of(whitened)), np.nan, rule.df(whitened)) if rule else self.df

    @cached_property
    def coef_df(self) -> Any:
        """`df_of` the coefficients."""
        return self.df_of(self.inverse_factor) if self.robust else self.df_resid

    def joint_df(self, whitened: Floats) -> tuple[float, float]:
        """For a joint test of q independent combinations, c and d such that c times Wald's F is on q and d df."""
        rule = self.robust and self.robust.satterthwaite
        return rule.joint(whitened, self.df + 1) if rule else (1.0, self.df)

    # The decomposition √W X = QR. A vector "in the coordinates of `effects`" is Q' times a weighted column.

    @cached_property
    def factor(self) -> Floats:
        """R: rank by k, aliased columns too. With an intercept, rows 1 on are those of the centred X."""
        factor: Floats = self._coordinates.origin.from_working(of_pivots(self._solved.factor[:, :-1].T, self.pivots).T)
        return factor

    @cached_property
    def inverse_factor(self) -> Floats:
        """R⁻¹: k by rank, and 0 in aliased rows. Times its transpose, it is (X'WX)⁻¹."""
        return self._reported(of_pivots(self._solved.basis[:-1], self.pivots))

    @cached_property
    def effects(self) -> Floats:
        """Q'y. Least squares on any columns of `factor` for this, with `sse` added, is that submodel's fit."""
        factor = self._solved.factor
        effects = (factor[:, -1] + factor[:, 0] * self._coordinates.origin.shift[-1]).take(self.pivots)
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
        return identify(self.design, self.dependent, null, self._coordinates.norms[:-1])

    def _reported(self, values: Floats) -> Floats:
        """Coefficients, or columns of them, moved along the null space until they are 0 where aliased."""
        if self.rank == len(self.dependent) or (self.aliased == self.dependent).all():
            return values
        moved: Floats = values - self.null_space @ values[self.aliased]
        return moved

    def is_empty(self, column: int) -> bool:
        """Whether an aliased column that duplicates no others is 0 in every row, and not just too small to tell."""
        return not self._coordinates.norms[column]

    @property
    def column_noise(self) -> Floats:
        """For each dependent column, the largest norm that rounding could leave in its null combination; else 0."""
        return self._solved.noise[:-1]

    @property
    def condition(self) -> float:
        """Roughly the condition number of a block's columns: the root of their largest variance inflation."""
        return self._coordinates.condition

    @property
    def ill_conditioned(self) -> bool:
        """Whether float64 would lose what matters of a row of the design, as it does of a timestamp's square."""
        return self._coordinates.ill_conditioned

    @property
    def residual_rounding(self) -> float:
        """The norm that rounding can put into the residuals, when they are computed row by row."""
        norms = self._coordinates.norms + (self.absorbed.rounding if self.absorbed else 0)
        return float(64 * EPS * (np.abs(self._coordinates.solution) @ norms[:-1] + norms[-1]) + 2 * self.noise)

    @property
    def span_rounding(self) -> float:
        """The angle by which rounding of the columns can turn their span."""
        sizes = np.linalg.norm(self.factor, axis=0) * self.design.layout.does_arithmetic + self._coordinates.norms[:-1]
        return min(EPS * float(np.linalg.norm(sizes[:, None] * self._coordinates.root, axis=0).max(initial=0)), 1e-3)

    # Questions that have a module of their own.

    design_rows = combinations.design_rows
    as_rows = combinations.as_rows
    values = combinations.values
    whiten = combinations.whiten
    combine = combinations.combine
    linear_combination = combinations.linear_combination

    blocks = rowwise.blocks
    residuals = rowwise.residuals
    predicted = rowwise.predicted
    variance_factor = rowwise.variance_factor
    level_variance_factor = rowwise.level_variance_factor
    estimable = rowwise.estimable
    whiten_products = rowwise.whiten_products

    require_independent = classical.require_independent
    require_classical = classical.require_classical

    _undefined = cached_property(sandwich.undefined_directions)

    @cached_property
    def _coordinates(self) -> Coordinates:
        return Coordinates(self.design, self._shifts, self._solved, self.pivots)
