"""The posterior under the reference prior 1/sigma², exactly and by simulation.

Given the data, SSE/sigma² is chi-squared on n - k df, and given sigma the coefficients are normal about their estimate
with covariance sigma² (X'WX)⁻¹. So they are multivariate t with scale s² (X'WX)⁻¹.
"""

from __future__ import annotations

import math
from collections import Counter
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, field
from functools import cached_property
from hashlib import blake2b
from typing import Any

import numpy as np
from scipy.linalg import qr, solve_triangular
from scipy.special import chdtri, fdtri, poch, stdtr

from betahat.arguments import finite_number, whole_number
from betahat.arrays import Floats
from betahat.errors import BetahatError, ModelError, counted, quoted
from betahat.estimation.estimate import Estimate
from betahat.estimation.subsets import extra_sum_of_squares
from betahat.inference.distributions import checked_level, f_p_value, percent, t_quantile
from betahat.inference.expressions import require_estimable
from betahat.inference.f_tests import f_ratio
from betahat.inference.lookup import find_coefficient, find_columns, flattened
from betahat.inference.statistics import t_values
from betahat.linalg.threads import in_threads
from betahat.note import Note
from betahat.posterior.draws import check_size
from betahat.posterior.notes import ReferencePrior, WithoutAliased
from betahat.table import Facts, Page, Shown, Table, number, p_value

_TASK_NUMBERS = 1 << 16


def require_posterior(estimate: Estimate) -> None:
    estimate.require_classical("The posterior")
    if not estimate.df_resid or estimate.exact:
        cause = "The fit is exact" if estimate.df_resid else "There are as many coefficients as rows"
        raise ModelError(f"{cause}, so the data say nothing of sigma's size, and the posterior is improper.")


def marginal_table(estimate: Estimate, level: float, remarks: Sequence[Note | str] = ()) -> Table:
    """Each coefficient's t distribution, and last sigma's."""
    df, scale, tail = estimate.df_resid, estimate.std_errors, (1 - checked_level(level)) / 2
    margin = t_quantile(level, df) * scale
    lower, median, upper = np.sqrt(estimate.sse / chdtri(df, [tail, 0.5, 1 - tail]))
    spread, sigma_sd = math.inf, math.inf
    if df > 2:
        mean = math.sqrt(estimate.sse / 2) / poch((df - 1) / 2, 0.5)
        spread = math.sqrt(df / (df - 2))
        # With so many rows the difference of the moments is all rounding, and the limit is right to 5 digits.
        sigma_sd = math.sqrt(estimate.sse / (df - 2) - mean**2) if df < 1e6 else estimate.sigma / math.sqrt(2 * df)
    columns: dict[str, Any] = {
        "term": [*estimate.design.names, "sigma"],
        "median": np.append(estimate.coef, median),
        "sd": np.append(scale * spread, sigma_sd),
        "lower": np.append(estimate.coef - margin, lower),
        "upper": np.append(estimate.coef + margin, upper),
        "above_zero": np.append(stdtr(df, t_values(estimate)), 1.0),
    }
    columns = {name: column[estimate.design.shown] for name, column in columns.items()}
    notes: list[Note | str] = [ReferencePrior(df)]
    if estimate.aliased.any():
        notes.append(WithoutAliased(tuple(estimate.design.names[j] for j in np.flatnonzero(estimate.aliased))))
    return Table(columns, f"Posterior, with {percent(level)} intervals", (*notes, *remarks))


def marginal(estimate: Estimate, name: str) -> Any:
    """SciPy's distribution of a coefficient, which is t, or of sigma, whose square is inverse gamma."""
    from scipy import stats

    if name == "sigma" and name not in estimate.design.names:
        return stats.gengamma(estimate.df_resid / 2, -2, scale=(estimate.sse / 2) ** 0.5)
    place = find_coefficient(estimate.design, name)
    require_estimable(estimate, {name: place})
    return stats.t(estimate.df_resid, estimate.solution[place], estimate.std_errors[place])


def correlation_table(estimate: Estimate) -> Table:
    shown = estimate.design.shown
    names, matrix = estimate.design.names[shown], estimate.coef_correlations[shown, shown]
    label = "term" if "term" not in names else "(term)"
    return Table({label: names} | dict(zip(names, matrix, strict=True)), "Posterior correlations of the coefficients")


@dataclass(frozen=True, eq=False, repr=False)
class Region(Shown):
    """The joint region of highest posterior density of some coefficients: an ellipsoid about their estimate.

    >>> region = bh.fit("price ~ area + age", bh.example("houses")).posterior().region("area", "age")
    >>> region.contains([96, -1080]), region.contains([0, 0])
    (True, False)
    """

    names: tuple[str, ...]
    centre: Floats
    level: float
    df_resid: int
    outside_zero: float
    """The posterior probability outside the contour through zero, which equals the p-value of the subset F test."""
    _root: Floats = field(repr=False)
    """Lower triangular, with root @ root.T the scale matrix of the multivariate t."""

    @property
    def radius(self) -> float:
        """In standard errors: the root of q times the quantile of F on q and n - k df."""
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
        angles = np.linspace(0, 2 * np.pi, int(points))
        circle = np.column_stack([np.cos(angles), np.sin(angles)])
        result: Floats = self.centre + self.radius * circle @ self._root.T
        return result

    def boundary(self, points: int = 200) -> Table:
        """The closed ellipse round two coefficients, with a column for each.

        >>> bh.fit("price ~ area + age", bh.example("houses")).posterior().region("area", "age").boundary().columns
        ('area', 'age')
        """
        columns = dict(zip(self.names, self.boundary_points(points).T, strict=True))
        return Table(columns, f"Boundary of the {percent(self.level)} region of highest posterior density")

    def extent(self) -> Table:
        """How far the region reaches along each coefficient: Scheffé's simultaneous intervals.

        >>> bh.fit("price ~ area + age", bh.example("houses")).posterior().region("area", "age").extent().columns
        ('term', 'estimate', 'lower', 'upper')
        """
        margin = self.radius * np.linalg.norm(self._root, axis=1)
        limits = {"lower": self.centre - margin, "upper": self.centre + margin}
        return Table({"term": self.names, "estimate": self.centre, **limits}, "Its extent along each coefficient")

    def page(self) -> Page:
        """The region's extent, and where zero stands."""
        place = "inside" if self.outside_zero >= 1 - self.level else "outside"
        facts = {
            "Radius": f"{number(self.radius)} standard errors",
            "Zero": f"{place}; the probability outside the contour through it is {p_value(self.outside_zero)}",
        }
        return Page(f"Joint {percent(self.level)} region of highest posterior density", [self.extent(), Facts(facts)])


def joint_region(estimate: Estimate, names: Sequence[Any], level: float) -> Region:
    design, level = estimate.design, checked_level(level)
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
    root, centre = (
        qr(estimate.vcov_root(estimate.inverse_factor[columns]).T, mode="economic")[1].T,
        estimate.solution[columns],
    )
    outside_zero = float(f_p_value(f_ratio(estimate, extra), extra.df, estimate.df_resid))
    labels = tuple(design.names[j] for j in columns)
    return Region(labels, centre, level, estimate.df_resid, outside_zero, root)


@dataclass(frozen=True, eq=False)
class Sampler:
    """The same draws of sigma and the coefficients however often it is asked, so it need keep only its seed."""

    estimate: Estimate
    draws: int
    entropy: int

    @cached_property
    def joint(self) -> tuple[Floats, Floats]:
        """The draws of the coefficients, a row for each, and of sigma."""
        return self.combinations(self.estimate.coef, self.estimate.inverse_factor)

    def generator(self, *stream: int) -> np.random.Generator:
        return np.random.Generator(np.random.SFC64(np.random.SeedSequence(self.entropy, spawn_key=stream)))

    def errors(self, cases: Floats) -> Iterator[Floats]:
        """Standard normal draws for each row. Different rows get independent ones, even when asked for separately."""
        seen: Counter[bytes] = Counter()
        for case in cases:
            leading = (case.view(np.uint64) + (1 << 19)) >> 20  # the last bits of a logarithm differ by machine
            key = blake2b(leading.tobytes(), digest_size=16).digest()
            seen[key] += 1
            yield self.generator(1, seen[key], int.from_bytes(key)).standard_normal(self.draws)

    def combinations(self, values: Floats, whitened: Floats) -> tuple[Floats, Floats]:
        """Draws of values + sigma W z, a row for each combination; and the draws of sigma that go with them."""
        check_size(self.draws, len(values) + 1, "Ask for fewer draws, or fewer quantities at a time.")
        estimate, step = self.estimate, max(_TASK_NUMBERS // max(self.estimate.rank, 1), 256)
        result, sigma = np.empty((len(values), self.draws)), np.empty(self.draws)

        def task(start: int) -> None:  # each run of draws has its own stream, so threads change nothing
            run, generator = slice(start, min(start + step, self.draws)), self.generator(0, start)
            sigma[run] = np.sqrt(estimate.sse / generator.chisquare(estimate.df_resid, run.stop - start))
            if len(values):
                normals = generator.standard_normal((estimate.rank, run.stop - start))
                normals *= sigma[run]
                np.add(whitened @ normals, values[:, None], out=result[:, run])

        starts = range(0, self.draws, step)
        list(in_threads(task, starts) if len(starts) > 8 else map(task, starts))
        return result, sigma
