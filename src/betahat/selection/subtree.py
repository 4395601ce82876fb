"""Run the kernel on one well-conditioned part of the search, in slices and on several threads.

The threads work in rounds of a fixed amount of work and share what they found only between rounds, so a search takes
the same course on every run.
"""

from __future__ import annotations

from collections.abc import Callable, Iterator
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass
from itertools import compress

import numpy as np
from scipy.linalg.lapack import dgeqrf, dtrtri

from betahat.arrays import EPS, Floats, Indices
from betahat.linalg.threads import cores
from betahat.selection import kernel
from betahat.selection.best_so_far import BestSoFar
from betahat.selection.compiler import COMPILER
from betahat.selection.kernel import FREE, IN, NODES, TOP, WORK, Stack
from betahat.selection.problem import members
from betahat.selection.projection import Projection, score

_ROUND = 4_000_000  # in multiplications, roughly: a few milliseconds
_LONGEST_ROUND = 60_000_000
_WORK_ALONE = 20_000_000
_PLAIN_ROUND = 30_000


@dataclass(frozen=True, eq=False)
class Subtree:
    """The models that have the terms of `base` and any of `terms`. Each term's columns are made orthonormal."""

    base: Projection
    terms: list[int]
    widths: Indices
    inverse: Floats
    coefficients: Floats
    sse: float
    """With all of `terms`, as a share of the base's SSE; the coefficients are on the same scale."""

    @staticmethod
    def of(base: Projection, free: int) -> Subtree:
        """The free terms must be independent of one another, given the base."""
        terms = members(free)
        vectors = base.residuals[[*base.problem.first_columns[terms], -1]]
        blocks = list((vectors / np.sqrt(np.square(vectors).sum(axis=1, keepdims=True) + 1e-300))[:, None])
        for place, term in enumerate(terms):
            if base.problem.widths[term] != 1:
                bases = base.including(1 << term).bases[len(base.bases) :]
                blocks[place] = np.concatenate([basis.q.T for basis, _ in bases])
        widths = np.array([len(block) for block in blocks[:-1]], np.intp)
        p = int(widths.sum())
        packed = dgeqrf(np.concatenate(blocks).T)[0]
        root = np.triu(dtrtri(packed[:p, :p])[0])
        return Subtree(base, terms, widths, root @ root.T, root @ packed[:p, p], float(packed[p, p]) ** 2)

    @property
    def inflation(self) -> Floats:
        """The sum of each term's variance inflation factors."""
        return np.add.reduceat(self.inverse.diagonal(), np.cumsum(self.widths) - self.widths)


class _Lane:
    """One thread's stack and working space."""

    def __init__(self, terms: int, p: int) -> None:
        depth = terms + 2
        self.stack = Stack(
            np.empty((depth, p, p)),
            np.empty((depth, p)),
            np.empty((depth, p)),
            np.empty((depth, p), np.intp),
            np.empty((depth, terms), np.int8),
            np.empty((depth, 5), np.intp),
            np.empty(depth),
        )
        self.counters = np.array([-1, 0, 0], np.intp)
        self.scratch = np.empty((3, p + 2))

    @property
    def depth(self) -> int:
        return int(self.counters[TOP]) + 1

    def start(self, subtree: Subtree) -> None:
        stack, b, terms = self.stack, subtree.coefficients, len(subtree.terms)
        stack.inverse[0], stack.coefficients[0], stack.sse[0] = subtree.inverse, b, subtree.sse
        stack.weights[0] = np.abs(b) / subtree.inverse.diagonal() + 1e-30
        stack.owners[0] = np.repeat(np.arange(terms), subtree.widths)
        stack.states[0], stack.counts[0] = FREE, (len(b), terms, len(b), 0, terms)
        self.counters[TOP] = 0

    def take_from(self, busy: _Lane) -> None:
        """Take over the node that has waited longest, which has the most work under it."""
        for field in Stack._fields:
            mine, theirs = getattr(self.stack, field), getattr(busy.stack, field)
            mine[0] = theirs[0]
            theirs[: busy.depth - 1] = theirs[1 : busy.depth]
        self.counters[TOP] = 0
        busy.counters[TOP] -= 1


class SubtreeSearch:
    """The search of one subtree. Iterating runs it, and yields the number of nodes that each slice examined."""

    def __init__(self, subtree: Subtree, so_far: BestSoFar) -> None:
        self.subtree, self.so_far, self.problem = subtree, so_far, so_far.problem
        terms, base = subtree.terms, subtree.base.score
        self.sizes = base.model.bit_count() + np.arange(len(terms) + 1)
        self.ranks = base.k + np.arange(len(subtree.coefficients) + 1)
        self.unit = max(base.sse, self.problem.floor, 1e-300)
        # V carries rounding errors in proportion to its size. The limits are eased by as much, and whatever passes
        # is scored again by projection.
        self.slack = 32 * EPS * float(subtree.inverse.trace())
        self.bits = [1 << term for term in terms]
        free = sum(self.bits)
        linked = terms if any(self.problem.needs[term] & free for term in terms) else []
        needs = [[self.problem.needs[term] >> other & 1 for other in linked] for term in linked]
        self.needs = np.array(needs, np.bool_).reshape(len(linked), len(linked))
        self.limits, self.changes = np.empty((0, 0)), -1

    def __iter__(self) -> Iterator[int]:
        lane = self._lane()
        lane.start(self.subtree)
        while lane.depth and COMPILER.stays_plain(len(self.problem.columns), len(self.subtree.coefficients)):
            before = int(lane.counters[WORK])
            yield self._alone(kernel.search, lane, before + _PLAIN_ROUND)
            COMPILER.plain_work += int(lane.counters[WORK]) - before
        while lane.depth and not COMPILER.is_loaded(wait=0.02):
            yield 0
        if lane.depth:
            yield self._alone(COMPILER.compiled, lane, _WORK_ALONE)
        if lane.depth:
            yield from self._together(lane)

    def _lane(self) -> _Lane:
        return _Lane(len(self.subtree.terms), len(self.subtree.coefficients))

    def _alone(self, search: Callable[..., bool], lane: _Lane, work: int) -> int:
        lane.counters[NODES] = 0
        while lane.depth and lane.counters[WORK] < work:
            self._refresh_limits()
            if self._advance(search, lane, work):
                self._offer(self._found(lane))
        return int(lane.counters[NODES])

    def _together(self, first: _Lane) -> Iterator[int]:
        lanes = [first, *(self._lane() for _ in range(1, cores()))]
        work = _ROUND
        with ThreadPoolExecutor(len(lanes)) as pool:
            while any(lane.depth for lane in lanes):
                for lane in lanes:
                    lane.counters[[NODES, WORK]] = 0
                    busiest = max(lanes, key=lambda other: other.stack.counts[0, kernel.COLUMNS] * (other.depth > 1))
                    if not lane.depth and busiest.depth > 1:
                        lane.take_from(busiest)
                self._refresh_limits()
                others = [pool.submit(self._round, lane, work) for lane in lanes[1:] if lane.depth]
                for models in [self._round(first, work), *(other.result() for other in others)]:
                    for model in models:
                        self._offer(model)
                # Long rounds cost less to coordinate, and short ones leave a thread idle for less long.
                all_busy = all(lane.depth for lane in lanes)
                work = min(work + work // 4, _LONGEST_ROUND) if all_busy else max(work // 2, _ROUND)
                yield sum(int(lane.counters[NODES]) for lane in lanes)

    def _round(self, lane: _Lane, work: int) -> list[int]:
        """The models that one lane finds in a round. It stops after a few, so that the limits can tighten."""
        models: list[int] = []
        while len(models) < 8 and self._advance(COMPILER.compiled, lane, work):
            models.append(self._found(lane))
        return models

    def _advance(self, search: Callable[..., bool], lane: _Lane, work: int) -> bool:
        widths = self.subtree.widths
        return search(*lane.stack, lane.counters, lane.scratch, widths, self.needs, self.limits, self.slack, work)

    def _found(self, lane: _Lane) -> int:
        chosen = (lane.stack.states[lane.depth] == IN).tolist()
        return self.subtree.base.model | sum(compress(self.bits, chosen))

    def _offer(self, model: int) -> None:
        if model not in self.so_far.seen:
            self.so_far.offer(score(self.problem, model))

    def _refresh_limits(self) -> None:
        if self.changes != self.so_far.changes:
            limits = self.so_far.limits(self.sizes, self.ranks) / self.unit
            self.limits = np.where(limits < 0, -1.0, np.square(np.sqrt(np.abs(limits)) + self.slack))
            self.changes = self.so_far.changes
