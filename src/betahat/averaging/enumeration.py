"""The exact average: a tree in which each level takes one term or leaves it, for a whole stack of models at once.

On the way down, a node holds the triangular factor R of the undecided columns and the response, given the terms taken.
On the way up, it gets the posterior mean and covariance of those columns' coefficients by back-substitution, since in
any model the rows of Rb are independent, with mean d Q'y and variance d sigma². Half of all nodes are leaves, with no
column left, so the work for each model does not grow with the number of terms.
"""

from __future__ import annotations

import math
from collections.abc import Callable
from typing import Any, NamedTuple

import numpy as np

from betahat.arrays import Floats, Mask
from betahat.averaging.prior import ModelPrior
from betahat.averaging.space import Space
from betahat.averaging.weighing import Weighing, sampled_under
from betahat.selection.importance import without_leading
from betahat.selection.problem import members
from betahat.selection.projection import Projection

MOST_FREE_TERMS = 62
MOST_TERMS = 200
"""Each is a level of recursion."""
_STACK_NUMBERS = 1 << 16
_HELD = 1 << 16
_NEGLIGIBLE = math.log(1e-10)


class TooMuchWorkError(Exception):
    pass


class _Nodes(NamedTuple):
    """The last axis of each array runs over the nodes."""

    factors: Floats
    models: Any
    """The terms taken, with all that they need."""
    ranks: Any

    def some(self, which: Any) -> _Nodes:
        """Those of a slice or a mask, or all for None. Indexing by a mask would put the nodes' axis first in memory."""
        if which is None:
            return self
        return _Nodes(*(part[..., which] if isinstance(which, slice) else part.compress(which, -1) for part in self))


class _Moments(NamedTuple):
    """Over the models below each node. The weights are in units of exp(`scale`)."""

    scale: float
    weights: Floats
    mean: Floats
    covariance: Floats
    variance: Floats
    """The mean of sigma²."""

    @staticmethod
    def none(columns: int, count: int) -> _Moments:
        return _Moments(-math.inf, *(np.zeros((*[columns] * axes, count)) for axes in (0, 1, 2, 0)))

    def some(self, which: slice) -> _Moments:
        return _Moments(self.scale, *(part[..., which] for part in self[1:]))

    def spread(self, present: Mask | None) -> _Moments:
        """With no weight for the nodes that were not `present`."""
        if present is None:
            return self
        if not len(self.weights):
            return _Moments.none(len(self.mean), len(present))
        places = np.maximum(present.cumsum() - 1, 0)
        weights, *others = (part.take(places, -1) for part in self[1:])
        return _Moments(self.scale, weights * present, *others)


def enumerated(
    space: Space, prior: ModelPrior, top: int, most_work: float, report: Callable[[float], None]
) -> Weighing:
    """Raises TooMuchWorkError past `most_work` operations on numbers, which wide factors can come to."""
    tree, problem = _Tree(space, prior, top, most_work, report), space.problem
    columns = [column for term in tree.order for column in problem.columns[term]]
    factor = np.zeros((len(columns) + 1,) * 2)
    found = np.linalg.qr(problem.vectors[[*columns, -1]].T, mode="r")
    factor[: len(found)] = found
    kept = np.array([problem.kept], np.int64 if len(problem.columns) < 63 else object)
    root = tree.visit(0, _Nodes(factor[..., None], kept, np.zeros(1)))
    log_total, back = tree.log_total, np.argsort(columns)
    models, logs = map(np.concatenate, zip(*tree.held, strict=True))
    return Weighing(
        np.minimum(np.exp(tree.log_inclusion - log_total), 1),
        {int(model): min(math.exp(log - log_total), 1) for model, log in zip(*tree.leading, strict=True)},
        models,
        np.exp(logs - log_total),
        (root.mean[back, 0], root.covariance[..., 0][np.ix_(back, back)], float(root.variance[0])),
    )


class _Tree:
    def __init__(
        self, space: Space, prior: ModelPrior, top: int, most_work: float, report: Callable[[float], None]
    ) -> None:
        self.space, self.problem, self.prior = space, space.problem, prior
        self.top, self.most_work, self.report, self.work, self.done = top, most_work, report, 0.0, 0
        path, self.best = self._forward()
        # Early terms are decided the fewest times, and leaving out a strong one soon ends a branch.
        later = [term for term in range(len(self.problem.columns)) if term not in path]
        self.order = sorted(path + later, key=lambda j: (not self.problem.kept >> j & 1, -self.problem.widths[j]))
        self.log_inclusion = np.full(len(self.order), -np.inf)
        self.log_total = -math.inf
        self.leading: tuple[Any, Floats] = np.zeros(0, np.int64), np.zeros(0)
        self.held: list[tuple[Any, Floats]] = []
        """Models with their log weights. After the first stack, the light ones are only sampled."""

    def _forward(self) -> tuple[list[int], float]:
        """The terms in the order of a forward search, and the greatest log weight on its way."""
        here, path, best = Projection.of(self.problem, self.problem.kept), list[int](), -math.inf
        while True:
            model, sse, k = here.score
            weight = self.space.log_bayes_factor(sse, k - self.problem.intercept)
            best = max(best, weight + self.prior.log_by_size[model.bit_count()])
            if not (terms := self.problem.addable(model)):
                return path, best
            moves = here.additions(terms)
            path.append(terms[self.space.log_bayes_factor(moves.sse, moves.k).argmax()])
            here = here.including(1 << path[-1])

    def visit(self, depth: int, nodes: _Nodes) -> _Moments:
        size, _, count = nodes.factors.shape
        if not count:
            return _Moments.none(size - 1, 0)
        if depth == len(self.order):
            return self._leaves(nodes)
        if size > 4 and depth:
            # No model below a node fits better than all of its columns do, or has a smaller rank. Prior probabilities
            # add up to 1, so all that is ever dropped here weighs less than 1e-10 of the best model.
            bounds = self.space.log_bayes_factor(np.square(nodes.factors[-1, -1]), nodes.ranks)
            alive = bounds > self.best + _NEGLIGIBLE - 1e-9 * abs(self.best)
            if np.count_nonzero(alive) < 0.9 * count:
                return self.visit(depth, nodes.some(alive)).spread(alive)
        if count > 1 and nodes.factors.size > _STACK_NUMBERS:
            halves = slice(count // 2), slice(count // 2, None)
            return _joined([self.visit(depth, nodes.some(half)) for half in halves])
        return self._branch(depth, nodes)

    def _branch(self, depth: int, nodes: _Nodes) -> _Moments:
        term, problem = self.order[depth], self.problem
        width, needs = int(problem.widths[term]), problem.needs[term]
        self.work += nodes.factors.size * max(width, 1)
        if self.work > self.most_work:
            raise TooMuchWorkError
        may_leave = may_take = None
        if problem.kept >> term & 1 or problem.needed_by[term]:
            may_leave = nodes.models >> term & 1 == 0
        if needs or problem.max_size < len(self.order):
            decided = sum(1 << other for other in members(needs) if other in self.order[:depth])
            may_take = nodes.models & decided == decided
            may_take &= np.bitwise_count(nodes.models | (1 << term | needs)) <= problem.max_size
        left = nodes.some(may_leave)
        left = left._replace(factors=without_leading(left.factors, width))
        taken, rows = self._take(nodes.some(may_take), width)
        taken = taken._replace(models=taken.models | (1 << term | needs))
        both = self.visit(depth + 1, _Nodes(*(np.concatenate(pair, -1) for pair in zip(left, taken, strict=True))))
        without, within = both.some(slice(len(left.ranks))), both.some(slice(len(left.ranks), None))
        if total := within.weights.sum():
            self.log_inclusion[term] = np.logaddexp(self.log_inclusion[term], both.scale + math.log(total))
        return _mixed(without.spread(may_leave), self._substitute(within, rows).spread(may_take))

    def _take(self, nodes: _Nodes, width: int) -> tuple[_Nodes, list[Floats]]:
        """The nodes given their leading columns, and those columns' rows of R. An aliased one's pivot is infinite."""
        factors, models, ranks = nodes
        rows = []
        for _ in range(width):
            row, rest = factors[0], factors[1:, 1:]
            ranks = ranks + 1
            if self.space.tolerance and (aliased := np.abs(row[0]) <= self.space.tolerance).any():
                row, rest = row.copy(), rest.copy()
                rest[..., aliased] = without_leading(factors[..., aliased], 1)
                row[0, aliased] = np.inf
                ranks -= aliased
            factors = rest
            rows.append(row)
        return _Nodes(factors, models, ranks), rows

    def _substitute(self, later: _Moments, rows: list[Floats]) -> _Moments:
        """The moments with the coefficients of the columns whose `rows` these are put in front."""
        width, shrinkage = len(rows), self.space.shrinkage
        size, count = width + len(later.mean), len(later.weights)
        mean, covariance = np.empty((size, count)), np.empty((size, size, count))
        mean[width:], covariance[width:, width:] = later.mean, later.covariance
        for j in reversed(range(width)):
            inverse, rest = 1 / rows[j][0], slice(j + 1, None)
            mean[j] = shrinkage * rows[j][-1] * inverse
            covariance[j, j] = shrinkage * later.variance * inverse**2
            if j + 1 < size:
                slopes = rows[j][1:-1] * -inverse
                across = covariance[j, rest] = covariance[rest, j] = np.einsum(
                    "ijk,jk->ik", covariance[rest, rest], slopes
                )
                mean[j] += np.einsum("ik,ik->k", slopes, mean[rest])
                covariance[j, j] += np.einsum("ik,ik->k", slopes, across)
        return later._replace(mean=mean, covariance=covariance)

    def _leaves(self, nodes: _Nodes) -> _Moments:
        sse, count = np.square(nodes.factors[0, 0]), len(nodes.models)
        sizes = np.bitwise_count(nodes.models).astype(np.intp)
        logs = self.space.log_bayes_factor(sse, nodes.ranks) + self.prior.log_by_size.take(sizes)
        scale = float(logs.max())
        weights = np.exp(np.maximum(logs - scale, -600))  # which is slow where it underflows
        self.best = max(self.best, scale)
        self._hold(nodes.models, logs, scale, weights)
        self.done += count
        self.report(self.done)
        variance = self.space.squares(sse) / (self.space.df - 2)
        return _Moments(scale, weights, np.zeros((0, count)), np.zeros((0, 0, count)), variance)

    def _hold(self, models: Any, logs: Floats, scale: float, weights: Floats) -> None:
        good = logs >= (self.leading[1][-1] if len(self.leading[1]) == self.top else self.best + _NEGLIGIBLE)
        if good.any():
            found, found_logs = np.append(self.leading[0], models[good]), np.append(self.leading[1], logs[good])
            best = np.argpartition(-found_logs, min(self.top, len(found)) - 1)[: self.top]
            best = best[np.argsort(-found_logs[best], kind="stable")]
            self.leading = found[best], found_logs[best]
        self.log_total = float(np.logaddexp(self.log_total, scale + math.log(weights.sum())))
        if self.held:
            places, kept = sampled_under(weights, math.exp(min(max(self.log_total, self.best) - scale, 99)) / _HELD)
            models, logs = models[places], np.log(kept) + scale
        self.held.append((models, logs))


def _joined(parts: list[_Moments]) -> _Moments:
    scale = max(part.scale for part in parts)
    scaled = (
        part._replace(weights=part.weights * math.exp(part.scale - scale)) if part.scale < scale else part
        for part in parts
    )
    return _Moments(scale, *(np.concatenate(arrays, -1) for arrays in zip(*(part[1:] for part in scaled), strict=True)))


def _mixed(without: _Moments, within: _Moments) -> _Moments:
    """The law of total variance, for the models without a term, whose coefficients are 0, and those with it."""
    weights, rest = without.weights + within.weights, slice(len(within.mean) - len(without.mean), None)
    inverse = 1 / (weights + 1e-300)
    share, other = within.weights * inverse, without.weights * inverse
    gap, mean, covariance = within.mean, within.mean * share, within.covariance
    gap[rest] -= without.mean
    covariance += gap[:, None] * (gap * other)
    covariance *= share
    mean[rest] += without.mean * other
    covariance[rest, rest] += without.covariance * other
    return _Moments(
        max(without.scale, within.scale), weights, mean, covariance, within.variance * share + without.variance * other
    )
