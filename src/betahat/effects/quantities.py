"""Rows of the reference grid as estimates, and the columns and notes that every table of effects shares."""

from __future__ import annotations

from collections.abc import Iterable
from dataclasses import dataclass
from functools import cached_property
from typing import TYPE_CHECKING, Any

import numpy as np

from betahat.arrays import Floats, Mask
from betahat.effects.notes import NotEstimable
from betahat.errors import ModelError, listing
from betahat.estimation.estimate import Estimate
from betahat.inference.distributions import t_columns, t_quantile
from betahat.note import Note
from betahat.spelling import option
from betahat.table import Table

if TYPE_CHECKING:
    from betahat.effects.grid import Points, ReferenceGrid


@dataclass(frozen=True, eq=False)
class Quantities:
    """Linear combinations of the coefficients; NaN where they are not estimable."""

    values: Floats
    vcov_root: Floats
    """S, with covariance S S'."""
    estimate: Estimate
    whitened: Floats

    @classmethod
    def of(cls, estimate: Estimate, rows: Floats) -> Quantities:
        finite = np.asarray(np.isfinite(rows).all(axis=1))
        values, whitened, estimable = estimate.combine(np.where(finite[:, None], rows, 0.0))
        values[np.abs(values) <= estimate.noise * np.linalg.norm(whitened, axis=1)] = 0.0
        root = estimate.vcov_root(whitened)
        root[~(finite & estimable)] = np.nan
        return cls(np.where(finite, values, np.nan), root, estimate, whitened)

    @cached_property
    def df(self) -> Any:
        """One number, or under CR2 one for each."""
        return self.estimate.df_of(self.whitened)

    def multiples(self, level: float) -> Any:
        """The half-widths of the intervals, in standard errors."""
        return t_quantile(level, self.df)

    def margins(self, level: float) -> Floats:
        margins: Floats = self.multiples(level) * self.errors
        return margins

    @property
    def estimable(self) -> Mask:
        return ~np.isnan(self.values)

    @property
    def errors(self) -> Floats:
        return np.where(self.estimable, np.linalg.norm(self.vcov_root, axis=1), np.nan)

    def columns(self, name: str, level: float, tested: bool = True) -> dict[str, Any]:
        """The estimates under `name`, with their standard errors, t tests and intervals."""
        columns = {name: self.values} | t_columns(self.values, self.errors, self.df, level)
        return {key: values for key, values in columns.items() if tested or key not in ("t", "p_value")}


def response_name(estimate: Estimate) -> str:
    return estimate.design.formula.response_name


def not_estimable(estimate: Estimate, what: str) -> ModelError:
    aliased = listing((estimate.design.names[j] for j in np.flatnonzero(estimate.aliased)), 4)
    if not aliased:
        return ModelError(f"{what} is undefined there. Choose another value with {option('at')}.")
    return ModelError(
        f"{what} cannot be estimated: it needs combinations of predictors that the data never had (aliased: "
        f"{aliased}). Ask within groups with {option('by')} or {option('at')}, or leave out the term that duplicates "
        "another."
    )


def grid_table(
    grid: ReferenceGrid, points: Points, columns: dict[str, Any], title: str, notes: Iterable[Note]
) -> Table:
    """The points beside their answers, which are the first of `columns`."""
    unknown = np.flatnonzero(np.isnan(next(iter(columns.values())))).tolist()
    blank = [NotEstimable(len(unknown), "row", tuple(grid.label(points, i) for i in unknown))] if unknown else []
    return Table(grid.columns(points, columns) | columns, title, [*notes, *grid.beyond(points), *blank])
