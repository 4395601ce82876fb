"""Each term's part of R²: alone, last, and averaged over the orders of entry (Lindeman, Merenda and Gold).

A stack of triangular factors of [X y], with the stack as the last axis, stands for many submodels at once. A leading
column enters by striking out its row and column, and leaves by rotating the rest back to a triangle.
"""

from __future__ import annotations

from collections.abc import Sequence
from functools import cached_property
from typing import Any

import numpy as np

from betahat.arguments import seed_number, switch
from betahat.arrays import EPS, Floats, Indices
from betahat.errors import ModelError
from betahat.estimation.estimate import Estimate
from betahat.estimation.subsets import complement, extra_sum_of_squares, subset_factor
from betahat.linalg.threads import single_threaded_blas
from betahat.selection.hierarchy import margins, needs, shared_margins
from betahat.selection.notes import Caution
from betahat.selection.problem import members
from betahat.table import Table

MOST_EXACT_TERMS = 22
_MOST_EXACT_WORK = 4e10
_SAMPLED_WORK = 2e10
_STACK_NUMBERS = 1 << 19
_SWEEPS = 200
_MOST_ERROR = 1e-4


@single_threaded_blas()  # its threads lose more than they gain on many small matrices, and far more beside other work
def importance_table(estimate: Estimate, hierarchy: bool, seed: Any) -> Table:
    terms = estimate.design.formula.terms
    seed = seed_number(seed)
    if not terms or not estimate.sst:
        cause = "the response is constant" if terms else "the model has no terms"
        raise ModelError(f"There is no R² to share out, since {cause}.")
    needed = needs(terms, estimate.design.factors, switch(hierarchy, "hierarchy"))
    decomposition, before = _Decomposition(estimate, needed), _precedence(estimate, needed)
    errors, draws = np.zeros(len(terms)), 0
    if len(terms) <= MOST_EXACT_TERMS and decomposition.exact_work <= _MOST_EXACT_WORK:
        lmg = decomposition.exact(before)
    else:
        draws = int(np.clip(_SAMPLED_WORK / len(decomposition.matrix.T) ** 3, 20, 4000))
        gains = decomposition.along(_random_orders(before, draws, np.random.default_rng(seed)))
        lmg, errors = gains.mean(axis=0), gains.std(axis=0, ddof=1) / draws**0.5
    columns = {
        "term": [term.name for term in terms],
        "alone": [decomposition.gain(j, before[j]) for j in range(len(terms))],
        "last": [decomposition.last(j, ~before[:, j]) for j in range(len(terms))],
        "lmg": lmg,
        "lmg_error": errors,
        "share": lmg / lmg.sum() if estimate.ssr else np.full(len(terms), np.nan),
    }
    notes = [Caution("importance", (estimate.centred, estimate.ssr / estimate.sst, bool(estimate.absorbed)))]
    notes += [Caution("precedence")] * bool(before.any()) + [Caution("sampled", (draws,))] * bool(draws)
    table = Table(columns, f"Relative importance: each term's part of {'within ' * bool(estimate.absorbed)}R²", notes)
    return table.take(np.argsort(-lmg.round(12), kind="stable"))


def _precedence(estimate: Estimate, needed: Sequence[int]) -> Any:
    """[j, i] says that term i must enter before term j."""
    terms, factors = estimate.design.formula.terms, estimate.design.factors
    before = np.zeros((len(terms), len(terms)), bool)
    for j, earlier in enumerate(needed):
        before[j, members(earlier)] = True
    for margin in shared_margins(terms, factors):  # its columns are all with the first term that has it
        first, *others = (
            j for j, term in enumerate(terms) if margin.key in {one.key for one in margins(term, factors)}
        )
        before[[j for j in others if not before[first, j]], first] = True
    for i in np.flatnonzero(before.any(axis=0) & before.any(axis=1)):
        before[before[:, i]] |= before[i]
    return before


class _Decomposition:
    """The terms' columns and the response, free of the constant, each of length 1 (the response with its residual)."""

    def __init__(self, estimate: Estimate, needed: Sequence[int]) -> None:
        self.estimate = estimate
        factor, condition = subset_factor(estimate, [members(terms) for terms in needed])
        if condition * EPS > _MOST_ERROR:
            raise ModelError(
                "Some terms are so nearly collinear that their parts of R² would be rounding error. Centre a variable "
                "before raising it to a power, or leave out one of two near twins."
            )
        matrix = np.column_stack([factor, estimate.effects])
        whole = np.linalg.norm(matrix, axis=0)
        if estimate.design.formula.intercept:
            matrix = matrix[1:]
        elif estimate.constant is not None:
            matrix = complement(estimate.constant[:, None]) @ matrix
        lengths = np.linalg.norm(matrix, axis=0)
        varying = lengths > np.where(np.append(estimate.dependent, False), 1e-13, 0) * whole
        lengths[-1] = estimate.sst**0.5
        places = [np.flatnonzero(varying[span]) + span.start for span in estimate.design.layout.slices]
        used = np.concatenate([*places, [len(lengths) - 1]])
        self.matrix = np.zeros((max(len(matrix), len(used)), len(used)))
        self.matrix[: len(matrix)] = matrix[:, used] / lengths[used]
        self.widths = [len(place) for place in places]
        self.columns = np.split(np.arange(len(used) - 1), np.cumsum(self.widths)[:-1])
        self.least_pivot = 0.0
        """Under this, a column duplicates those before it."""
        if len(used) - 1 > estimate.df_model:
            left = np.abs(estimate.factor[np.arange(estimate.rank), estimate.pivots]) / np.maximum(
                lengths[estimate.pivots], 1e-300
            )
            self.least_pivot = float(np.clip(left.min(initial=1) / 100, 1e-13, 1e-6))

    @property
    def exact_work(self) -> float:
        widths = np.sort(self.widths)[::-1]
        return float((2.0 ** np.arange(len(widths)) * widths * (1.0 + np.cumsum(widths[::-1])[::-1]) ** 2)[1:].sum())

    def _factors(self, orders: Sequence[Sequence[int]]) -> Floats:
        """For each order of the same terms, the triangular factor of their columns and the response."""
        return _triangles(self.matrix[:, self._in_order(orders).T])

    def _in_order(self, orders: Sequence[Sequence[int]]) -> Indices:
        return np.array([np.concatenate([*(self.columns[j] for j in order), [-1]]) for order in orders], np.intp)

    def _enter(self, stack: Floats, count: int) -> tuple[Floats, Floats]:
        """The rise in R² from each of the leading columns in turn, and the factors of what is then left."""
        gains = np.zeros((count, stack.shape[2]))
        if not self.least_pivot:
            return np.square(stack[:count, -1]), stack[count:, count:]
        stack = stack.copy()
        for j in range(count):
            duplicate = np.abs(stack[0, 0]) < self.least_pivot
            gains[j] = np.where(duplicate, 0.0, np.square(stack[0, -1]))
            if duplicate.any():
                stack[1:, 1:, duplicate] = without_leading(stack[:, :, duplicate], 1)
            stack = stack[1:, 1:]
        return gains, stack

    def gain(self, term: int, given: Any) -> float:
        """The rise in R² from a term, after the others of the mask `given`."""
        stack = self._factors([[*(int(j) for j in np.flatnonzero(given) if j != term), term]])
        count = len(stack) - 1
        return float(self._enter(stack, count)[0][count - self.widths[term] :].sum())

    def last(self, term: int, given: Any) -> float:
        estimate, slices = self.estimate, self.estimate.design.layout.slices
        if estimate.centred and not estimate.design.formula.intercept:  # the constant is hidden in the terms
            return self.gain(term, given)
        columns = np.ones(len(estimate.aliased), bool)
        for j in (term, *np.flatnonzero(~given)):
            columns[slices[j]] = False
        return extra_sum_of_squares(estimate, slices[term], columns).sum_sq / estimate.sst

    def along(self, orders: Indices) -> Floats:
        """The rise in R² from each term, in each order."""
        gains = np.zeros(orders.shape)
        step = max(4 * _STACK_NUMBERS // self.matrix.size, 1)
        for start in range(0, len(orders), step):
            some = orders[start : start + step]
            for row, order, by_column in zip(gains[start:], some, self._rises(some), strict=False):
                row[:] = np.bincount(np.repeat(order, np.take(self.widths, order)), by_column, len(order))
        return gains

    def _rises(self, orders: Indices) -> Floats:
        """From each column, in each order. Where no digits are at stake, Cholesky's factor is quicker than QR."""
        if not self._well_conditioned:
            return self._enter(self._factors(orders.tolist()), sum(self.widths))[0].T
        grams = (self._gram.take(columns, 0).take(columns, 1) for columns in self._in_order(orders.tolist()))
        return np.square([np.linalg.cholesky(gram)[-1, :-1] for gram in grams])

    @cached_property
    def _gram(self) -> Floats:
        gram: Floats = self.matrix.T @ self.matrix
        gram[-1, -1] += 1  # which no rise depends on, and which an exact fit needs
        return gram

    @cached_property
    def _well_conditioned(self) -> bool:
        return bool(np.linalg.eigvalsh(self._gram)[0] > 1e-6)

    def exact(self, before: Any) -> Floats:
        """The gain of term j after the set S counts as often as the orders that pass from S to S + j."""
        order = np.argsort([-width for width in self.widths], kind="stable")  # the widest is decided only once
        count = len(order)
        explained = self._all_subsets(self._factors([order.tolist()]), [self.widths[j] for j in order])[:, 0]
        ways_in, ways_out = _orders_through(before[np.ix_(order, order)])
        lmg = np.zeros(count)
        for bit, term in enumerate(order):
            r_squared, into, onward = (one.reshape(-1, 2, 1 << bit) for one in (explained, ways_in, ways_out))
            ways = into[:, 0] * onward[:, 1]
            lmg[term] = (ways * np.maximum(r_squared[:, 1] - r_squared[:, 0], 0)).sum() / ways.sum()
        return lmg

    def _all_subsets(self, stack: Floats, widths: Sequence[int]) -> Floats:
        """The rise in R² from each subset of the remaining terms, whose bits give the row, for each factor."""
        size = stack.shape[2]
        if not widths:
            return np.zeros((1, size))
        if size > 1 and stack.size > _STACK_NUMBERS:
            return np.hstack([self._all_subsets(half, widths) for half in np.array_split(stack, 2, axis=2)])
        gains, entered = self._enter(stack, widths[0])
        if len(widths) == 1:
            return np.array([np.zeros(size), gains.sum(axis=0)])
        later = self._all_subsets(np.concatenate([without_leading(stack, widths[0]), entered], axis=2), widths[1:])
        later[:, size:] += gains.sum(axis=0)
        return later.reshape(-1, size)


def _triangles(stack: Floats) -> Floats:
    return np.asarray(np.linalg.qr(stack.transpose(2, 0, 1), mode="r")).transpose(1, 2, 0)


def without_leading(stack: Floats, count: int) -> Floats:
    """The factors without their leading columns: by LAPACK if they are few, else by Givens rotations on all at once."""
    size = len(stack) - count
    if stack.shape[2] < 128 or size * count > 400:
        return _triangles(stack[:, count:])
    rest = stack[count:, count:].copy()
    for row in stack[:count, count:].copy():
        for j in range(size):
            length = np.sqrt(rest[j, j] ** 2 + row[j] ** 2)
            empty = length == 0
            cosine, sine = rest[j, j] / (length + empty) + empty, row[j] / (length + empty)
            upper = cosine * rest[j, j:] + sine * row[j:]
            row[j + 1 :] = cosine * row[j + 1 :] - sine * rest[j, j + 1 :]
            rest[j, j:] = upper
    return rest


def _orders_through(before: Any) -> tuple[Floats, Floats]:
    """For each set of terms, the number of allowed ways to order it, and to order the rest after it."""
    count = len(before)
    sets = np.arange(1 << count, dtype=np.int32)
    sizes = np.bitwise_count(sets)
    if not before.any():
        factorials = np.cumprod(np.maximum(np.arange(count + 1.0), 1))
        return factorials[sizes], factorials[count - sizes]
    closed = np.ones(len(sets), bool)
    for bit, needed in enumerate(before @ (1 << np.arange(count))):
        closed &= (sets >> bit & 1 == 0) | (sets & needed == needed)
    layers = [sets[closed & (sizes == size)] for size in range(count + 1)]
    ways_in, ways_out = np.zeros((2, len(sets)))
    ways_in[0] = ways_out[-1] = 1.0
    # A set's neighbours in the layer that is not yet filled are still 0, so all of them can be added.
    for ways, rest in ((ways_in, layers[1:]), (ways_out, layers[-2::-1])):
        for layer in rest:
            ways[layer] = sum(ways[layer ^ (1 << bit)] for bit in range(count))
    return ways_in, ways_out


def _random_orders(before: Any, draws: int, random: np.random.Generator) -> Indices:
    """Allowed orders, all equally likely: Gibbs sampling of times of entry, each uniform between its bounds."""
    times = random.random((len(before), draws))
    related = np.flatnonzero(before.any(axis=0) | before.any(axis=1))
    start = related[np.argsort(before[related].sum(axis=1), kind="stable")]
    times[start] = np.sort(times[related], axis=0)
    bounds = [(j, np.flatnonzero(before[j]), np.flatnonzero(before[:, j])) for j in related]
    for _ in range(_SWEEPS):
        for j, earlier, later in bounds:
            low, high = times[earlier].max(axis=0, initial=0), times[later].min(axis=0, initial=1)
            times[j] = low + (high - low) * random.random(draws)
    return np.argsort(times.T, axis=1)
