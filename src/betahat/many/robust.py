"""Sandwich covariances for a stack of fits, by the formulas of `estimation.covariance`."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np

from betahat.arrays import EPS, Floats, Indices, Mask
from betahat.estimation.covariance import default_lag
from betahat.estimation.covariance.hc import BY_LEVERAGE
from betahat.estimation.covariance.sandwich import Robust, meat_root
from betahat.linalg.doubled import rounded
from betahat.many.spans import Spans
from betahat.many.stacks import StackedFits, explained
from betahat.many.sums import Chunk, Columns, cross_products

_DELICATE = 1e-6
"""A variance that cancels to this share, or a leverage this near to 1, is left to the single solver."""
"""The power of 1 - h that divides a residual."""


@dataclass(frozen=True)
class Whitening:
    """What turns the rows of some fits, which are in order, into rows of Q and residuals."""

    fits: Indices
    shifts: Floats
    inverse_factor: Floats
    solution: Floats


@dataclass(frozen=True)
class Meats:
    """Each fit's sum of squared scores, Σ ω z z', as a triangle. For HC2 and HC3 `Sandwiches.alone` follows."""

    fits: Indices
    sums: Floats

    def __len__(self) -> int:
        return len(self.fits)

    @classmethod
    def merged(cls, parts: Sequence[Meats]) -> Meats:
        fits, sums = np.concatenate([part.fits for part in parts]), np.hstack([part.sums for part in parts])
        order = np.argsort(fits, kind="stable")
        starts = np.flatnonzero(np.diff(fits[order], prepend=-1))
        return cls(fits[order[starts]], np.add.reduceat(sums[:, order], starts, 1))


@np.errstate(all="ignore")
def meats(columns: Columns, kind: str, lag: int | None, whitening: Whitening, precise: bool, spans: Spans) -> Meats:
    """For HAC, each fit's rows must all be here, in order of time."""
    chunk, k = Chunk.of(columns, spans, precise and columns.design.layout.does_arithmetic, False), columns.k
    full = chunk.stops > chunk.starts
    starts, lengths, weights = chunk.starts[full], (chunk.stops - chunk.starts)[full], chunk.numbers.weights
    places = np.searchsorted(whitening.fits, spans.fits[full])

    def by_row(values: Floats) -> Floats:
        return np.repeat(values[..., places], lengths, -1)

    x = rounded(chunk.numbers.working(columns, lambda row: by_row(whitening.shifts[row])))
    scores = np.empty((k, x.shape[1]))
    for j in range(k):
        np.einsum("in,in->n", x[: j + 1], by_row(whitening.inverse_factor[: j + 1, j]), out=scores[j])
    scales = (x[k] - np.einsum("in,in->n", x[:k], by_row(whitening.solution))) * (1.0 if weights is None else weights)
    further = []
    if kind in BY_LEVERAGE:
        h = np.einsum("in,in->n", scores, scores) * (1.0 if weights is None else weights)
        alone = np.abs(1 - h) < 64 * EPS
        further = [cross_products(scores, alone * (1.0 if weights is None else weights), starts)]
        scales = BY_LEVERAGE[kind](scales, np.select([alone, 1 - h > 1000 * _DELICATE], [-np.inf, h], np.nan))
    scores *= scales
    meat = _newey_west(scores, starts, lengths, lag) if kind == "HAC" else cross_products(scores, None, starts)
    sums = np.zeros((meat_rows(kind, k), len(spans)))
    sums[:, full] = np.vstack([meat, *further])
    return Meats(spans.fits, sums)


def meat_rows(kind: str, k: int) -> int:
    return 0 if kind == "CLASSICAL" else k * (k + 1) // (1 if kind in BY_LEVERAGE else 2)


def _newey_west(scores: Floats, starts: Indices, lengths: Indices, lag: int | None) -> Floats:
    """Σ s s'/(L + 1) over the summed scores s of every run of L + 1 rows that meets the fit's rows."""
    sizes, places = np.unique(lengths, return_inverse=True)
    lags = np.array([default_lag(n) if lag is None else min(lag, n) for n in sizes.tolist()], np.intp)[places]
    runs = lengths + lags
    firsts, owner = runs.cumsum() - runs, np.repeat(np.arange(len(starts)), runs)
    ends = np.arange(len(owner)) - firsts[owner] + 1
    # Each fit's scores add up to zero, so on a common scale the running sum brings nothing from one fit to the next.
    scale = np.add.reduceat(np.abs(scores).sum(0), starts)
    scale = np.where((scale > 0) & (scale < np.inf), scale, np.nan)
    running = np.pad(np.nan_to_num(scores / np.repeat(scale, lengths)), ((0, 0), (1, 0))).cumsum(1)
    last, first = np.minimum(ends, lengths[owner]), np.maximum(ends - lags[owner] - 1, 0)
    summed = running[:, starts[owner] + last] - running[:, starts[owner] + first]
    meat: Floats = cross_products(summed, None, firsts) * (scale**2 / (lags + 1))
    return np.where(lags < lengths, meat, np.nan)


@dataclass(frozen=True)
class Sandwiches:
    """k by k matrices for each fit, in the coordinates of Q."""

    meat: Floats
    alone: Floats
    """The projection on the rows of leverage 1, along which the variance is 0/0."""

    @classmethod
    def of(cls, sums: Floats, k: int, kind: str, n: Indices, rank: Any) -> Sandwiches:
        rows, columns = np.triu_indices(k)
        both = np.zeros((2, k, k, sums.shape[1]))
        for matrix, upper in zip(both, sums.reshape(-1, len(rows), sums.shape[1]), strict=False):
            matrix[rows, columns] = matrix[columns, rows] = upper
        return cls(both[0] * (n / np.maximum(n - rank, 1) if kind == "HC1" else 1.0), both[1])

    def variances(self, whitened: Floats, fits: Any = slice(None)) -> tuple[Floats, Mask]:
        """Of some combinations of the coefficients for each of the `fits`, and which of them are undefined."""
        variances, along = (
            np.einsum("ijf,ijf->if", np.einsum("ijf,jlf->ilf", whitened, matrix[..., fits]), whitened)
            for matrix in (self.meat, self.alone)
        )
        return variances, along > 1e-14 * np.einsum("ijf,ijf->if", whitened, whitened)

    def of_one(self, name: str, kept: Indices, df: int) -> Robust:
        """The first fit's covariance, for an Estimate that has only these columns."""
        if not df:
            return Robust(name, np.zeros((len(kept), len(kept))), df, undefined=np.eye(len(kept)))
        values, vectors = np.linalg.eigh(self.alone[kept[:, None], kept, 0])
        undefined = vectors[:, values > 0.5] if values.max(initial=0) > 0.5 else None
        return Robust(name, meat_root(self.meat[kept[:, None], kept, 0]), df, undefined=undefined)


@np.errstate(all="ignore")
def robust_variances(
    columns: Columns, stack: StackedFits, found: Sandwiches, df_resid: Indices
) -> tuple[Floats, Floats, Mask]:
    """The coefficients' variances, Wald's statistic for the whole model, and whether both can be trusted."""
    k, kept, meat, sigma_squared = columns.k, ~stack.aliased[:-1], found.meat, stack.sse / df_resid
    variances, undefined = found.variances(stack.basis[:k, :k])
    # The hypothesis is about the directions of Q other than the constant's. The others get a variance of their own.
    tested = np.eye(k) * kept.T[:, None]
    if columns.design.layout.adding_to_one:
        constant = stack.factor[:k, 0 if columns.constant == 0 else -1].T
        tested -= constant[:, :, None] * constant[:, None] / np.square(constant).sum(1)[:, None, None]
    relative = np.moveaxis(meat / sigma_squared, -1, 0)
    trusted = np.isfinite(relative).all((1, 2)) & np.isfinite(tested).all((1, 2)) & (stack.inflation < 1e8)
    trusted &= np.square(stack.factor[:k, k]).sum(0) < 1e10 * stack.sse  # else the residuals are much rounded
    trusted &= ((variances > _DELICATE * sigma_squared * stack.variances) | ~kept | undefined).all(0)
    middle = np.where(trusted[:, None, None], tested @ relative @ tested + (np.eye(k) - tested), np.eye(k))
    least = np.linalg.eigvalsh(middle)[:, 0]
    singular = (least < 16 * EPS) | (np.einsum("fij,ijf->f", tested, found.alone) > _DELICATE)
    trusted &= singular | (least > _DELICATE)
    middle[singular | ~trusted] = np.eye(k)
    effects = explained(columns, stack).T
    wald = np.einsum("fi,fi->f", effects, np.linalg.solve(middle, effects[:, :, None])[:, :, 0]) / sigma_squared
    saturated = df_resid == 0
    variances[undefined | saturated] = wald[singular | saturated] = np.nan
    return variances, wald, trusted | saturated
