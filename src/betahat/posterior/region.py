"""Joint regions of highest posterior density."""

from __future__ import annotations

import math
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from typing import TYPE_CHECKING, Any

import numpy as np
from scipy.linalg import qr, solve_triangular
from scipy.special import fdtri

from betahat.arguments import finite_number, whole_number
from betahat.arrays import Floats
from betahat.errors import BetahatError, LimitError, ModelError, counted, quoted
from betahat.estimation.subsets import extra_sum_of_squares
from betahat.inference.distributions import checked_level, f_p_value, percent
from betahat.inference.f_tests import f_ratio
from betahat.inference.lookup import find_columns, flattened
from betahat.posterior.contours import HIGHEST_LEVEL, MOST_COEFFICIENTS, Contours
from betahat.posterior.draws import check_size
from betahat.table import Facts, Page, Shown, Table, number, p_value

if TYPE_CHECKING:
    from betahat.posterior.sampling import Sampler


@dataclass(frozen=True, eq=False, repr=False)
class Region(Shown):
    """The joint region of highest posterior density of some coefficients. Under the reference prior, an ellipsoid.

    >>> region = bh.fit("price ~ area + age", bh.example("houses")).posterior().region("area", "age")
    >>> region.contains([96, -1080]), region.contains([0, 0])
    (True, False)
    """

    names: tuple[str, ...]
    centre: Floats
    level: float
    df_resid: int
    outside_zero: float
    """The posterior probability outside the contour through zero, which under the reference prior is the F test's."""
    _root: Floats = field(repr=False)
    """Lower triangular, with root @ root.T the scale matrix of the multivariate t."""
    _contours: Contours | None = field(default=None, repr=False)
    """In its place, under normal priors."""

    @property
    def radius(self) -> float:
        """In standard errors: the root of q times the quantile of F on q and n - k df. NaN if it is no ellipsoid."""
        if self._contours:
            return math.nan
        return math.sqrt(len(self.names) * fdtri(len(self.names), self.df_resid, self.level))

    def outside(self, point: Any = 0.0) -> float:
        """The posterior probability outside the contour through a point: a list in order, or a mapping by name.

        >>> region = bh.fit("price ~ area + age", bh.example("houses")).posterior().region("area", "age")
        >>> round(region.outside(region.boundary_points()[7]), 6)
        0.05
        """
        if isinstance(point, Mapping):
            if set(point) != set(self.names):
                raise BetahatError(f"The point needs a value for each of {quoted(self.names)}, and no others.")
            point = [point[name] for name in self.names]
        values = [finite_number(value, "Each value of the point") for value in np.ravel(np.array(point, object))]
        if np.ndim(point) and len(values) != len(self.names):
            raise BetahatError(f"The point needs {counted(len(self.names), 'value')}, for {quoted(self.names)}.")
        if self._contours:
            return self._contours.outside(np.array(values))
        if not any(values):  # the F test keeps its digits even where the coefficients are all but perfectly correlated
            return self.outside_zero
        # The quadratic form of a multivariate t, over its dimension q, is F on q and n - k df.
        distances = solve_triangular(self._root, np.array(values) - self.centre, lower=True)
        return float(f_p_value(np.square(distances).mean(), len(distances), self.df_resid))

    def contains(self, point: Any) -> bool:
        """Whether a point, given as for `outside`, is in the region.

        >>> bh.fit("price ~ area + age", bh.example("houses")).posterior().region("area").contains({"area": 96})
        True
        """
        return self.outside(point) >= 1 - self.level

    def boundary_points(self, points: int = 200) -> Floats:
        """The rows of `boundary` as an array.

        >>> bh.fit("price ~ area + age", bh.example("houses")).posterior().region("area", "age").boundary_points().shape
        (200, 2)
        """
        if len(self.names) != 2:
            raise ModelError(f"Only two coefficients have a boundary to draw, and this region has {len(self.names):,}.")
        check_size(whole_number(points, "points", 1), 2, "Ask for fewer points.")
        if self._contours:
            return self._contours.boundary(self.level, int(points))
        angles = np.linspace(0, 2 * np.pi, int(points))
        circle = np.column_stack([np.cos(angles), np.sin(angles)])
        result: Floats = self.centre + self.radius * circle @ self._root.T
        return result

    def boundary(self, points: int = 200) -> Table:
        """The closed curve round two coefficients, with a column for each. A row of NaN parts any separate pieces.

        >>> bh.fit("price ~ area + age", bh.example("houses")).posterior().region("area", "age").boundary().columns
        ('area', 'age')
        """
        columns = dict(zip(self.names, self.boundary_points(points).T, strict=True))
        return Table(columns, f"Boundary of the {percent(self.level)} region of highest posterior density")

    def extent(self) -> Table:
        """How far the region reaches along each coefficient. For an ellipsoid, Scheffé's simultaneous intervals.

        >>> bh.fit("price ~ area + age", bh.example("houses")).posterior().region("area", "age").extent().columns
        ('term', 'estimate', 'lower', 'upper')
        """
        margin = self.radius * np.linalg.norm(self._root, axis=1)
        lower, upper = (
            self._contours.extent(self.level) if self._contours else (self.centre - margin, self.centre + margin)
        )
        columns = {"term": self.names, "estimate": self.centre, "lower": lower, "upper": upper}
        return Table(columns, "Its extent along each coefficient")

    def page(self) -> Page:
        """The region's extent, and where zero stands."""
        place = "inside" if self.outside_zero >= 1 - self.level else "outside"
        outside = "<0.001" if self._contours and self.outside_zero < 0.001 else p_value(self.outside_zero)
        facts = {} if self._contours else {"Radius": f"{number(self.radius)} standard errors"}
        facts["Zero"] = f"{place}; the probability outside the contour through it is {outside}"
        return Page(f"Joint {percent(self.level)} region of highest posterior density", [self.extent(), Facts(facts)])


def joint_region(sampler: Sampler, names: Sequence[Any], level: float) -> Region:
    estimate, design, level = sampler.estimate, sampler.estimate.design, checked_level(level)
    flat = flattened(names)
    named = list(dict.fromkeys(j for name in flat for j in find_columns(design, name)))
    named = named if flat else list(range(design.formula.intercept, len(design.names)))
    columns = [j for j in named if not estimate.aliased[j]]
    if not named:
        raise ModelError("Name the coefficients or terms of the region.")
    extra = extra_sum_of_squares(estimate, named)
    if not columns or extra.df != len(columns):
        raise ModelError(
            f"{quoted(design.names[j] for j in named)} cannot be estimated apart from the other columns, for an "
            "aliased column or an empty cell; the fit's notes say which. Leave the duplicate out of the model."
        )
    labels = tuple(design.names[j] for j in columns)
    if mixture := sampler.mixture:
        if len(columns) > MOST_COEFFICIENTS or level > HIGHEST_LEVEL:
            raise LimitError(
                f"With a prior, a region has at most {MOST_COEFFICIENTS} coefficients and a level of at most "
                f"{HIGHEST_LEVEL}. This one has {len(columns):,}, and the level {level}."
            )
        found = Contours.of(mixture, mixture.coefficients.take(columns))
        return Region(
            labels, found.mode(), level, estimate.df_resid, found.outside(0 * found.origin), found.root, found
        )
    root, centre = (
        qr(estimate.vcov_root(estimate.inverse_factor[columns]).T, mode="economic")[1].T,
        estimate.solution[columns],
    )
    outside_zero = float(f_p_value(f_ratio(estimate, extra), extra.df, estimate.df_resid))
    return Region(labels, centre, level, estimate.df_resid, outside_zero, root)
