"""The posterior under the reference prior 1/sigma², exactly and by simulation.

Given the data, SSE/sigma² is chi-squared on n - k df, and given sigma the coefficients are normal about their estimate
with covariance sigma² (X'WX)⁻¹. So they are multivariate t with scale s² (X'WX)⁻¹. With normal priors on some
coefficients, each question goes to a `Mixture` instead.
"""

from __future__ import annotations

import math
from collections import Counter
from collections.abc import Callable, Iterator, Mapping, Sequence
from contextlib import suppress
from dataclasses import dataclass, field, replace
from functools import cached_property, partial
from hashlib import blake2b
from typing import Any

import numpy as np
from scipy.linalg import qr, solve_triangular
from scipy.special import chdtri, fdtri, poch, stdtr

from betahat.arguments import finite_number, whole_number
from betahat.arrays import Floats
from betahat.errors import BetahatError, LimitError, ModelError, counted, quoted
from betahat.estimation.estimate import Estimate
from betahat.estimation.subsets import extra_sum_of_squares
from betahat.inference.distributions import checked_level, f_p_value, percent, t_quantile
from betahat.inference.expressions import require_estimable
from betahat.inference.f_tests import f_ratio
from betahat.inference.lookup import find_coefficient, find_columns, flattened, match_coefficient
from betahat.inference.statistics import t_values
from betahat.linalg.threads import in_threads
from betahat.note import Note
from betahat.posterior.conflict import Conflict
from betahat.posterior.contours import HIGHEST_LEVEL, MOST_COEFFICIENTS, Contours
from betahat.posterior.draws import check_size
from betahat.posterior.marginals import mixture_columns, mixture_marginal
from betahat.posterior.mixture import Linear, Mixture
from betahat.posterior.notes import NormalPriors, ReferencePrior, WithoutAliased
from betahat.table import Facts, Page, Shown, Table, number, p_value

_TASK_NUMBERS = 1 << 16


def require_posterior(estimate: Estimate) -> None:
    estimate.require_classical("The posterior")
    if not estimate.df_resid or estimate.exact:
        cause = "The fit is exact" if estimate.df_resid else "There are as many coefficients as rows"
        raise ModelError(f"{cause}, so the data say nothing of sigma's size, and the posterior is improper.")


def marginal_table(sampler: Sampler, level: float, remarks: Sequence[Note | str] = ()) -> Table:
    """Each coefficient's distribution, and last sigma's."""
    estimate, mixture, level = sampler.estimate, sampler.mixture, checked_level(level)
    names = estimate.design.names
    numbers = mixture_columns(mixture, level) if mixture else _reference_columns(estimate, level)
    columns: dict[str, Any] = {"term": [*names, "sigma"], **numbers}
    columns = {name: column[estimate.design.shown] for name, column in columns.items()}
    prior = (
        NormalPriors(tuple(names[j] for j in mixture.prior.columns)) if mixture else ReferencePrior(estimate.df_resid)
    )
    notes = [prior, *sampler.warnings]
    if estimate.aliased.any():
        notes.append(WithoutAliased(tuple(names[j] for j in np.flatnonzero(estimate.aliased))))
    return Table(columns, f"Posterior, with {percent(level)} intervals", (*notes, *remarks))


def _reference_columns(estimate: Estimate, level: float) -> dict[str, Floats]:
    df, scale, tail = estimate.df_resid, estimate.std_errors, (1 - level) / 2
    margin = t_quantile(level, df) * scale
    lower, median, upper = np.sqrt(estimate.sse / chdtri(df, [tail, 0.5, 1 - tail]))
    spread, sigma_sd = math.inf, math.inf
    if df > 2:
        mean = math.sqrt(estimate.sse / 2) / poch((df - 1) / 2, 0.5)
        spread = math.sqrt(df / (df - 2))
        # With so many rows the difference of the moments is all rounding, and the limit is right to 5 digits.
        sigma_sd = math.sqrt(estimate.sse / (df - 2) - mean**2) if df < 1e6 else estimate.sigma / math.sqrt(2 * df)
    return {
        "median": np.append(estimate.coef, median),
        "sd": np.append(scale * spread, sigma_sd),
        "lower": np.append(estimate.coef - margin, lower),
        "upper": np.append(estimate.coef + margin, upper),
        "above_zero": np.append(stdtr(df, t_values(estimate)), 1.0),
    }


def marginal(sampler: Sampler, name: str) -> Any:
    """SciPy's distribution. Under the reference prior a coefficient is t, and sigma's square is inverse gamma."""
    from scipy import stats

    estimate, mixture = sampler.estimate, sampler.mixture
    if name == "sigma" and name not in estimate.design.names:
        if mixture:
            return mixture_marginal(mixture, None)
        return stats.gengamma(estimate.df_resid / 2, -2, scale=(estimate.sse / 2) ** 0.5)
    place = find_coefficient(estimate.design, name)
    require_estimable(estimate, {name: place})
    if mixture:
        return mixture_marginal(mixture, place)
    return stats.t(estimate.df_resid, estimate.solution[place], estimate.std_errors[place])


def sources_of(sampler: Sampler, name: str) -> dict[str, Any]:
    """Behind a coefficient's or sigma's posterior: the distributions of the "data alone" and of any "prior"."""
    from scipy import stats

    mixture, column = sampler.mixture, match_coefficient(sampler.estimate.design, name)
    if not mixture or (column is None and name != "sigma"):
        return {}
    sources, prior = {}, mixture.prior
    with suppress(ModelError):  # where it is tied to an aliased column
        sources["data alone"] = marginal(replace(sampler, mixture=None), name)
    for place in np.flatnonzero(prior.columns == column):
        sources["prior"] = stats.norm(prior.means[place], prior.sds[place])
    return sources


def correlation_table(sampler: Sampler) -> Table:
    estimate, mixture, shown = sampler.estimate, sampler.mixture, sampler.estimate.design.shown
    names, matrix = estimate.design.names[shown], (mixture or estimate).coef_correlations[shown, shown]
    label = "term" if "term" not in names else "(term)"
    return Table({label: names} | dict(zip(names, matrix, strict=True)), "Posterior correlations of the coefficients")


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


@dataclass(frozen=True, eq=False)
class Sampler:
    """The same draws of sigma and the coefficients however often it is asked, so it need keep only its seed."""

    estimate: Estimate
    draws: int
    entropy: int
    mixture: Mixture | None = None

    @cached_property
    def conflict(self) -> Conflict | None:
        return Conflict.of(self.mixture) if self.mixture else None

    @property
    def warnings(self) -> list[Note]:
        """What goes with every answer where the prior and the data conflict."""
        return self.conflict.notes if self.conflict else []

    @cached_property
    def joint(self) -> tuple[Floats, Floats]:
        """The draws of the coefficients, a row for each, and of sigma."""
        if self.mixture:
            return self.of_mixture(self.mixture.coefficients)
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
        """Draws of the combinations with these estimates and whitened rows, a row for each; and those of sigma."""
        estimate = self.estimate
        if self.mixture:
            return self.of_mixture(self.mixture.of_whitened(values, whitened))

        def draw(generator: np.random.Generator, out: Floats) -> Floats:  # values + sigma W z
            sigma: Floats = np.sqrt(estimate.sse / generator.chisquare(estimate.df_resid, out.shape[1]))
            if len(values):
                normals = generator.standard_normal((estimate.rank, len(sigma)))
                normals *= sigma
                np.add(whitened @ normals, values[:, None], out=out)
            return sigma

        return self._in_runs(len(values), draw)

    def of_mixture(self, linear: Linear) -> tuple[Floats, Floats]:
        assert self.mixture is not None
        return self._in_runs(len(linear.centres), partial(self.mixture.draw, linear))

    def _in_runs(self, rows: int, draw: Callable[[np.random.Generator, Floats], Floats]) -> tuple[Floats, Floats]:
        """`draw` fills in a run of draws, and returns their sigmas."""
        check_size(self.draws, rows + 1, "Ask for fewer draws, or fewer quantities at a time.")
        step = max(_TASK_NUMBERS // max(self.estimate.rank, 1), 256)
        result, sigma = np.empty((rows, self.draws)), np.empty(self.draws)

        def task(start: int) -> None:  # each run of draws has its own stream, so threads change nothing
            sigma[start : start + step] = draw(self.generator(0, start), result[:, start : start + step])

        starts = range(0, self.draws, step)
        list(in_threads(task, starts) if len(starts) > 8 else map(task, starts))
        return result, sigma
