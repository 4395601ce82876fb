"""What the sandwich covariances share. With X = QR the bread is R⁻¹, so only the meat of Q's rows is added up."""

from __future__ import annotations

from dataclasses import dataclass
from typing import TYPE_CHECKING, NamedTuple

import numpy as np

from betahat.arrays import EPS, Floats

if TYPE_CHECKING:
    from betahat.estimation.covariance.satterthwaite import Satterthwaite
    from betahat.estimation.estimate import Estimate
    from betahat.estimation.model import FittedBlock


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


def vcov_root(estimate: Estimate, whitened: Floats) -> Floats:
    """S = c'R⁻¹M, with S S' the covariance. NaN for a combination of whose variance the residuals say nothing."""
    assert estimate.robust is not None
    result: Floats = whitened @ estimate.robust.middle
    sizes = np.linalg.norm(whitened, axis=1)
    # Only rounding is left where the residuals must add up to zero, as in y ~ g clustered by g.
    result = result if result.shape[1] else np.zeros((len(result), 1))
    result[np.linalg.norm(result, axis=1) < 1e-9 * estimate.sigma * sizes] = np.nan
    result[np.abs(whitened @ estimate._undefined).max(axis=1, initial=0) > 1e-7 * sizes] = np.nan
    return result


def standard_errors(estimate: Estimate, whitened: Floats) -> Floats:
    """‖c'R⁻¹M‖"""
    root = vcov_root(estimate, whitened)
    errors: Floats = np.sqrt(np.vecdot(root, root))
    return errors


def undefined_directions(estimate: Estimate) -> Floats:
    """Unit columns, in whitened coordinates, along which the robust variance is not known."""
    robust = estimate.robust
    assert robust is not None
    columns = list(robust.clusters.own if robust.clusters else ())
    own = estimate.factor[:, columns]
    if estimate.constant is not None and not all(estimate.design.layout.columns[j].product for j in columns):
        own = np.column_stack([own, estimate.constant])  # the baseline's effect, also where there is no intercept
    own = own[:, own.any(axis=0)]
    alone = [] if robust.undefined is None else [robust.undefined]
    return np.hstack([own / np.linalg.norm(own, axis=0), *alone])


def score_scales(fitted: FittedBlock) -> Floats:
    """What multiplies a row of the design to give its score: w e."""
    weights = fitted.block.weights
    return fitted.residuals if weights is None else fitted.residuals * weights


def meat_root(meat: Floats) -> Floats:
    """A square M with M M' = meat, in which directions that hold only rounding are exactly 0."""
    sizes = np.sqrt(np.maximum(meat.diagonal(), 0))
    divisors = np.where(sizes > 0, sizes, 1.0)
    values, vectors = np.linalg.eigh(meat / divisors / divisors[:, None])
    values[values < 8 * len(values) * EPS * values.max(initial=0)] = 0.0
    root: Floats = sizes[:, None] * vectors * np.sqrt(values)
    return root
