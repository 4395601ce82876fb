"""Sandwich covariances. In whitened coordinates the bread is the identity, so only the meat is added up."""

from __future__ import annotations

import itertools
import re
from dataclasses import dataclass, replace
from functools import partial

import numpy as np

from betahat.arrays import EPS, Floats
from betahat.errors import ModelError, counted
from betahat.estimation.estimate import Estimate, Robust
from betahat.estimation.hat import in_time_order, leverages, pieces, scaled_gram, whitened
from betahat.estimation.model import FittedBlock, Model
from betahat.sources.base import Column, Levels, joined

_SPELLING = re.compile(r"(classical|HC[0-3]|HAC)|HAC *\( *(?:lags? *= *)?([0-9]{1,9}) *\)", re.IGNORECASE)
_FEW_CLUSTERS = 30


def parse_covariance(cov: object, clustered: bool) -> tuple[str, int | None]:
    """The kind of covariance that `cov` names, and the lag chosen for HAC."""
    found = _SPELLING.fullmatch(cov.strip()) if isinstance(cov, str) else None
    if not found:
        hint = " For clustered errors, name the column of groups with cluster=." if "clu" in str(cov).lower() else ""
        raise ModelError(
            f"cov must be 'classical', 'HC0', 'HC1', 'HC2', 'HC3', 'HAC' or, with a chosen lag, 'HAC(4)'; "
            f"not {cov!r:.40}.{hint}"
        )
    kind = (found[1] or "HAC").upper()
    if clustered and kind in ("HC2", "HC3", "HAC"):
        raise ModelError(
            f"cov={cov!r} cannot be combined with cluster=. Clustered errors already allow for unequal variance, "
            "and for any correlation within a cluster: leave cov out."
        )
    return kind, int(found[2]) if found[2] else None


def with_covariance(model: Model, cov: str = "classical") -> Model:
    """The model with the covariance that `cov` and its plan's cluster column ask for, at the cost of one pass."""
    estimate = model.estimate
    cluster = estimate.design.plan.cluster
    kind, lag = parse_covariance(cov, cluster is not None)
    if cluster is not None:
        robust = _clustered(model, cluster, corrected=kind != "HC0")
    elif kind == "HAC":
        robust = _newey_west(model, lag)
    elif kind != "CLASSICAL":
        robust = _white(model, kind)
    else:
        return model
    if not estimate.df_resid:
        robust = replace(robust, undefined=np.eye(estimate.rank))
    blind = np.linalg.norm(estimate.root @ robust.middle, axis=1) < 1e-9 * estimate.std_errors
    if blind.any():
        note = (
            f"The {robust.name} standard error is undefined for {counted(int(blind.sum()), 'coefficient')}: "
            "the residuals that it rests on cancel exactly, and so say nothing of the variance."
        )
        robust = replace(robust, notes=(*robust.notes, note))
    return replace(model, estimate=replace(estimate, robust=robust))


def _scales(fitted: FittedBlock) -> Floats:
    """What multiplies a row of the design to give its score: w e."""
    weights = fitted.block.weights
    return fitted.residuals if weights is None else fitted.residuals * weights


def _root(meat: Floats) -> Floats:
    """A square M with M M' = meat, in which directions that hold only rounding are exactly 0."""
    sizes = np.sqrt(np.maximum(meat.diagonal(), 0))
    divisors = np.where(sizes > 0, sizes, 1.0)
    values, vectors = np.linalg.eigh(meat / divisors / divisors[:, None])
    values[values < 8 * len(values) * EPS * values.max(initial=0)] = 0.0
    root: Floats = sizes[:, None] * vectors * np.sqrt(values)
    return root


@dataclass(frozen=True)
class _WhiteSums:
    meat: Floats
    alone: Floats
    """The whitened rows that have leverage 1."""

    def __add__(self, other: _WhiteSums) -> _WhiteSums:
        return _WhiteSums(self.meat + other.meat, np.vstack([self.alone, other.alone]))


def _white_sums(estimate: Estimate, power: float, fitted: FittedBlock) -> _WhiteSums:
    block, scales, alone = fitted.block, _scales(fitted), np.empty((0, estimate.rank))
    if power:
        left = 1 - leverages(estimate, block)
        alone = whitened(estimate, block, np.flatnonzero(left == 0))
        scales = scales / np.where(left == 0, np.inf, left) ** power
    return _WhiteSums(scaled_gram(estimate, block, scales), alone)


def _white(model: Model, kind: str) -> Robust:
    """Σ ω z z', where ω is e² (HC0), e² n/(n - k) (HC1), e²/(1 - h) (HC2) or e²/(1 - h)² (HC3)."""
    estimate = model.estimate
    sums = model.sum_blocks(partial(_white_sums, estimate, {"HC2": 0.5, "HC3": 1.0}.get(kind, 0.0)))
    middle = _root(sums.meat * (estimate.n / max(estimate.df_resid, 1) if kind == "HC1" else 1))
    notes = (f"Standard errors are {kind}, which allows for unequal variance.",)
    if not len(sums.alone):
        return Robust(kind, middle, estimate.df_resid, notes)
    note = (
        f"With leverage 1 in {counted(len(sums.alone), 'row')} (such as the only row of a level), {kind} is 0/0, and "
        "undefined, for whatever depends on such a row. Merge rare levels, or leave those rows out."
    )
    directions = sums.alone.T / np.linalg.norm(sums.alone, axis=1)
    return Robust(kind, middle, estimate.df_resid, (*notes, note), directions)


@dataclass(frozen=True)
class _ClusterSums:
    """Scores summed by cluster, in parts that are merged only once they have doubled, so the work stays linear."""

    parts: tuple[tuple[Column, Floats], ...]

    def __add__(self, other: _ClusterSums) -> _ClusterSums:
        both = _ClusterSums(self.parts + other.parts)
        return both.merged() if sum(len(sums) for _, sums in both.parts) > 3 * len(self.parts[0][1]) else both

    def merged(self) -> _ClusterSums:
        from scipy.sparse import csc_array

        keys, scores = _joined_keys([keys for keys, _ in self.parts]), np.vstack([sums for _, sums in self.parts])
        _, first, places = np.unique(keys.codes if isinstance(keys, Levels) else keys, True, True)
        indicators = csc_array((np.ones(len(places)), places, np.arange(len(places) + 1)))
        return _ClusterSums(((keys[first], indicators @ scores),))


def _joined_keys(columns: list[Column]) -> Column:
    """`joined`, without matching up the labels of blocks that share them."""
    runs = []
    for _, group in itertools.groupby(columns, lambda column: id(getattr(column, "labels", None))):
        run = list(group)
        factors = [column for column in run if isinstance(column, Levels)]
        runs.append(
            Levels(np.concatenate([own.codes for own in factors]), factors[0].labels) if factors else joined(run)
        )
    return joined(runs)


def _cluster_sums(estimate: Estimate, cluster: str, fitted: FittedBlock) -> _ClusterSums:
    block, scales = fitted.block, _scales(fitted)
    keys, total = block.column(cluster), _ClusterSums(())
    for rows in pieces(estimate, len(block)):
        part = _ClusterSums(((keys[rows], whitened(estimate, block, rows) * scales[rows, None]),)).merged()
        total = total + part if total.parts else part
    return total


def _clustered(model: Model, cluster: str, corrected: bool) -> Robust:
    """G/(G - 1) Σ s s' over the G clusters' summed scores s, by default times (n - 1)/(n - k); t is on G - 1."""
    estimate = model.estimate
    _, sums = model.sum_blocks(partial(_cluster_sums, estimate, cluster)).merged().parts[0]
    groups = len(sums)
    if groups < 2:
        raise ModelError(f"The cluster column {cluster!r} has only one value in the rows used. It needs many groups.")
    factor = groups / (groups - 1) * ((estimate.n - 1) / max(estimate.df_resid, 1) if corrected else 1)
    note = f"Standard errors are clustered by {cluster}: {groups:,} clusters, so t and F have {groups - 1:,} df."
    if groups < _FEW_CLUSTERS:
        note += f" With fewer than {_FEW_CLUSTERS} clusters they tend to be too small."
    return Robust("clustered" if corrected else "clustered HC0", _root(factor * sums.T @ sums), groups - 1, (note,))


def default_lag(n: int) -> int:
    """Newey and West's rule of thumb, 4 (n/100)^(2/9) rounded down."""
    return min(int(4 * (n / 100) ** (2 / 9)), n - 1)


def _newey_west(model: Model, chosen: int | None) -> Robust:
    """Bartlett's weights 1 - j/(L + 1) count the windows of L + 1 rows that hold two rows j apart.

    So the meat is Σ s s'/(L + 1) over every window's summed scores s, at a cost that does not grow with L.
    """
    estimate = model.estimate
    lag = default_lag(estimate.n) if chosen is None else chosen
    if lag >= estimate.n:
        raise ModelError(f"The lag in cov='HAC({lag})' must be less than the number of rows, {estimate.n:,}.")
    meat, earlier = np.zeros((estimate.rank, estimate.rank)), np.zeros((lag + 1, estimate.rank))
    scores = (z * e[:, None] for z, e in in_time_order(model))
    for block in itertools.chain(scores, [earlier[1:]]):
        rows = np.vstack([earlier, block])
        running = rows.cumsum(axis=0)
        windows = running[lag + 1 :] - running[: len(block)]
        meat += windows.T @ windows
        earlier = rows[len(block) :]
    order = estimate.design.plan.time or "the rows"
    note = f"Standard errors are Newey and West's, for autocorrelation up to lag {lag:,} in the order of {order}."
    return Robust(f"HAC({lag})" if chosen is not None else "HAC", _root(meat / (lag + 1)), estimate.df_resid, (note,))
