"""The inner loop of the exact search: depth-first deletion on the inverse V of the cross-products.

A node is a model whose terms are each in, out or still free. It holds V and the coefficients b of its free columns.
Deleting a set S of them raises SSE by b_S' V_SS⁻¹ b_S, which is the maximum of 2u'b - u'Vu over u that are zero
outside S. Take u with the signs of b: then only the entries P_ij = max(0, V_ij sign(b_i b_j)) count against it, and
for any positive weights w, the diagonal D_i = (Pw)_i / w_i dominates P. So deleting S costs at least the sum of
b_i² / D_i over S. Each node takes one step towards the best weights, Pw = |b|, and hands them on.

The functions are plain Python that Numba can compile. They allocate nothing, and know nothing of criteria: a table
gives the largest SSE that is of interest for each number of terms and of columns. All are in one file because Numba
renews its cache only when the file of the outermost function changes.
"""

from __future__ import annotations

from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from betahat.arrays import Floats, Indices

FREE, IN, OUT = 0, 1, 2
COLUMNS, SIZE, RANK, SMALLEST, LARGEST = range(5)
"""A node's counts: its free columns; its terms and columns that are not out; the sizes that may still be of use."""
TOP, NODES, WORK = range(3)
"""A stack's counters."""

OPTIONS: dict[str, Any] = {"fastmath": {"reassoc", "contract", "arcp", "nsz", "nnan"}, "error_model": "numpy"}
"""Numba's, which its cache also ignores unless this file changes. "nnan" holds since V is well conditioned, the weights
are positive and the limits finite."""

_HUGE = 1e300
_MOST_SUBSETS = 300  # of all but the last column; trying more outright costs more than the nodes that it saves


class Stack(NamedTuple):
    """The nodes that wait to be searched: the first axis of each array is the depth."""

    inverse: Floats
    coefficients: Floats
    weights: Floats
    owners: Indices
    """The term of each free column."""
    states: NDArray[np.int8]
    counts: Indices
    sse: Floats


def search(
    inverse: Floats,
    coefficients: Floats,
    weights: Floats,
    owners: Indices,
    states: NDArray[np.int8],
    counts: Indices,
    sse: Floats,
    counters: Indices,
    scratch: Floats,
    widths: Indices,
    needs: NDArray[np.bool_],
    limits: Floats,
    slack: float,
    work_limit: int,
) -> bool:
    """Search until a model is within its limit (True; it lies just above the top), or the stack or the work runs out.

    `needs[t, s]` says that term t needs term s; it is empty if no term needs another.
    """
    costs, ordered, spare = scratch[0], scratch[1], scratch[2]
    top = counters[TOP]
    found = False
    while top >= 0 and counters[WORK] < work_limit and not found:
        v, b, w = inverse[top], coefficients[top], weights[top]
        owner, state, count = owners[top], states[top], counts[top]
        p, size, rank = count[COLUMNS], count[SIZE], count[RANK]
        counters[NODES] += 1
        counters[WORK] += 64 + 3 * p * p
        if p == 0:
            found = sse[top] <= limits[size, rank]
            top -= 1
            continue

        free = _deletion_costs(v, b, w, owner, state, p, costs, spare)
        price = _column_price(limits, count, free) if p > free else 0.0
        _sort_costs(costs, state, widths, price, ordered)
        keep_above, drop_below = _narrow_sizes(limits, count, sse[top], ordered, free)
        possible = count[SMALLEST] <= count[LARGEST]
        decided = False
        for term in range(len(state)):
            if possible and costs[term] > -_HUGE and not drop_below <= costs[term] <= keep_above:
                possible, decided = _decide(state, needs, count, term, IN if costs[term] > keep_above else OUT), True
        if not possible:
            top -= 1
            continue
        if decided:
            sse[top] += _settle(v, b, w, owner, state, count, spare)
            counters[WORK] += p * p * (rank - count[RANK])
            continue

        room = count[LARGEST] - (size - free)
        if p == free and len(needs) == 0 and _few_subsets(p, room):
            counters[WORK] += p * p * p
            reached = _any_subset_reaches(
                inverse[top:], coefficients[top:], owners[top + 1], scratch, count, sse[top], limits, slack
            )
            if not reached:
                top -= 1
                continue

        term = _dearest(v, b, owner, p, costs)
        child = top + 1
        _copy_node(inverse, coefficients, weights, owners, states, counts, top)
        _decide(states[child], needs, counts[child], term, OUT)
        sse[child] = sse[top] + _settle(
            inverse[child], coefficients[child], weights[child], owners[child], states[child], counts[child], spare
        )
        _decide(state, needs, count, term, IN)
        _settle(v, b, w, owner, state, count, spare)
        top = child
    counters[TOP] = top
    return found


def _deletion_costs(
    v: Floats, b: Floats, w: Floats, owner: Indices, state: NDArray[np.int8], p: int, costs: Floats, signed: Floats
) -> int:
    """Set each free term's cost, the sum of b²/D over its columns, and improve the weights. Counts the free terms."""
    free = 0
    for term in range(len(state)):
        free += state[term] == FREE
        costs[term] = 0.0 if state[term] == FREE else -_HUGE
    for i in range(p):
        signed[i] = w[i] if b[i] > 0 else -w[i]
    for i in range(p):
        plain = absolute = 0.0
        for j in range(p):
            entry = v[i, j] * signed[j]
            plain += entry
            absolute += abs(entry)
        step = 2 * abs(b[i]) * w[i] / (absolute + (plain if b[i] > 0 else -plain) + 1e-14 * absolute)
        costs[owner[i]] += step * abs(b[i])
        # A weight that has shrunk to nothing would take many nodes to recover.
        w[i] = max(step, 0.15 * abs(b[i]) / v[i, i]) + 1e-30
    return free


def _column_price(limits: Floats, count: Indices, free: int) -> float:
    """The most by which a limit rises for each column deleted beyond the first of its term."""
    price = 0.0
    for deleted in range(max(1, count[SIZE] - count[LARGEST]), min(free, count[SIZE] - count[SMALLEST]) + 1):
        size, rank = count[SIZE] - deleted, count[RANK] - deleted
        for further in range(1, count[COLUMNS] - free + 1):
            price = max(price, (limits[size, rank - further] - limits[size, rank]) / further)
    return price


def _sort_costs(costs: Floats, state: NDArray[np.int8], widths: Indices, price: float, ordered: Floats) -> None:
    """Credit each free term for its further columns, so that it counts as one column, and sort by insertion."""
    done = 0
    for term in range(len(state)):
        if state[term] == FREE:
            cost = costs[term] = costs[term] - price * (widths[term] - 1)
            place = done
            while place > 0 and ordered[place - 1] > cost:
                ordered[place] = ordered[place - 1]
                place -= 1
            ordered[place] = cost
            done += 1
    ordered[done] = _HUGE


def _narrow_sizes(limits: Floats, count: Indices, sse: float, ordered: Floats, free: int) -> tuple[float, float]:
    """Give up the sizes that even the cheapest deletions cannot reach.

    Returns the cost above which a term is in every model of interest, and that below which it is in none.
    """
    size, rank, further = count[SIZE], count[RANK], count[COLUMNS] - free
    fewest, most = size - count[LARGEST], min(free, size - count[SMALLEST])
    count[SMALLEST], count[LARGEST] = size + 1, -1
    keep_above, drop_below, spent = -_HUGE, _HUGE, 0.0
    for deleted in range(most + 1):
        gap = limits[size - deleted, rank - deleted] - sse - spent
        if deleted >= fewest and gap >= 0 and sse <= limits[size - deleted, rank - deleted - further]:
            count[SMALLEST], count[LARGEST] = size - deleted, max(count[LARGEST], size - deleted)
            if deleted > 0:
                keep_above = max(keep_above, ordered[deleted - 1] + gap)
            drop_below = min(drop_below, ordered[deleted] - gap)
        spent += ordered[deleted]
    return keep_above, drop_below


def _decide(state: NDArray[np.int8], needs: NDArray[np.bool_], count: Indices, term: int, verdict: int) -> bool:
    """Put a term in with those it needs, or out with those that need it. False if that contradicts a decision."""
    for other in range(term if len(needs) == 0 else 0, term + 1 if len(needs) == 0 else len(state)):
        if other == term or (needs[term, other] if verdict == IN else needs[other, term]):
            if state[other] == FREE:
                state[other] = verdict
                count[SIZE] -= verdict == OUT
            elif state[other] != verdict:
                return False
    return True


def _settle(
    v: Floats, b: Floats, w: Floats, owner: Indices, state: NDArray[np.int8], count: Indices, row: Floats
) -> float:
    """Take the columns of decided terms out of the node, sweeping out the deleted ones. Returns the rise in SSE."""
    rise = 0.0
    for verdict in (IN, OUT):
        for i in range(count[COLUMNS] - 1, -1, -1):
            if state[owner[i]] != verdict:
                continue
            last = count[COLUMNS] = count[COLUMNS] - 1
            pivot, coefficient = v[i, i], b[i]
            for j in range(last + 1):
                row[j] = v[i, j]
                v[i, j] = v[last, j]
            for j in range(last):
                v[j, i] = v[j, last]
            row[i], b[i], w[i], owner[i] = row[last], b[last], w[last], owner[last]
            if verdict == OUT:
                rise += coefficient * coefficient / pivot
                count[RANK] -= 1
                for other in range(last):
                    share = row[other] / pivot
                    b[other] -= share * coefficient
                    for j in range(last):
                        v[other, j] -= share * row[j]
    return rise


def _dearest(v: Floats, b: Floats, owner: Indices, p: int, costs: Floats) -> int:
    """The term to branch on: without it the bound rises most, and with it the others' bounds are tighter."""
    for i in range(p):
        costs[owner[i]] = 0.0
    dearest = owner[0]
    for i in range(p):
        costs[owner[i]] += b[i] * b[i] / v[i, i]
        if costs[owner[i]] > costs[dearest]:
            dearest = owner[i]
    return int(dearest)


def _copy_node(
    inverse: Floats,
    coefficients: Floats,
    weights: Floats,
    owners: Indices,
    states: NDArray[np.int8],
    counts: Indices,
    top: int,
) -> None:
    p, child = counts[top, COLUMNS], top + 1
    source, target = inverse[top], inverse[child]
    for i in range(p):
        coefficients[child, i], weights[child, i] = coefficients[top, i], weights[top, i]
        owners[child, i] = owners[top, i]
        for j in range(p):
            target[i, j] = source[i, j]
    for term in range(states.shape[1]):
        states[child, term] = states[top, term]
    for field in range(counts.shape[1]):
        counts[child, field] = counts[top, field]


def _few_subsets(p: int, room: int) -> bool:
    """Whether so few of the free columns can stay that building up is sooner than deleting."""
    subsets = 1.0
    for taken in range(room - 1):
        subsets *= (p - taken) / (taken + 1)
    return 2 * room < p - 1 and subsets <= _MOST_SUBSETS


def _any_subset_reaches(
    matrices: Floats,
    vectors: Floats,
    cursor: Indices,
    scratch: Floats,
    count: Indices,
    sse: float,
    limits: Floats,
    slack: float,
) -> bool:
    """Whether any small subset of the free columns is within its limit, by trying each on the cross-products G = V⁻¹.

    The node is at depth 0 of `matrices` and `vectors`, and the depths above it are working space. A subset's SSE is a
    difference here, so the limits are eased by `slack` times the SSE from which it is taken.
    """
    p, size, rank = count[COLUMNS], count[SIZE] - count[COLUMNS], count[RANK] - count[COLUMNS]
    room = count[LARGEST] - size
    left, diagonal = scratch[0], scratch[1]
    _invert(matrices[0], matrices[1], p, diagonal)
    for i in range(p):
        inner = 0.0
        for j in range(p):
            inner += matrices[1, i, j] * vectors[0, j]
        vectors[1, i] = inner
        sse += inner * vectors[0, i]
    left[1] = sse * (1 - slack)
    if left[1] <= limits[size, rank] and count[SMALLEST] <= size:
        return True
    depth, cursor[1] = min(1, room), 0
    while depth > 0:
        g, z = matrices[depth], vectors[depth]
        start = cursor[depth]
        for j in range(start, p):
            diagonal[j] = g[j, j]
        descended = False
        for i in range(start, p):
            remaining = left[depth] - z[i] * z[i] / g[i, i]
            if remaining <= limits[size + depth, rank + depth] and count[SMALLEST] <= size + depth:
                return True
            if depth + 1 == room:
                wanted = remaining - limits[size + room, rank + room]
                if _any_partner(g[i, i:p], z[i:p], diagonal[i:p], wanted):
                    return True
            elif depth < room and i + 1 < p:
                _regress_out(g, z, i, p, matrices[depth + 1], vectors[depth + 1])
                cursor[depth], cursor[depth + 1], left[depth + 1] = i + 1, i + 1, remaining
                descended = True
                break
        depth += 1 if descended else -1
    return False


def _invert(matrix: Floats, inverse: Floats, p: int, row: Floats) -> None:
    """Invert a positive definite matrix by bordering: grow the inverse of its leading block a row at a time."""
    for last in range(p):
        pivot = matrix[last, last]
        for i in range(last):
            inner = 0.0
            for j in range(last):
                inner += inverse[i, j] * matrix[last, j]
            row[i] = inner
            pivot -= inner * matrix[last, i]
        for i in range(last):
            share = row[i] / pivot
            for j in range(last):
                inverse[i, j] += share * row[j]
            inverse[i, last] = inverse[last, i] = -share
        inverse[last, last] = 1 / pivot


def _regress_out(g: Floats, z: Floats, i: int, p: int, next_g: Floats, next_z: Floats) -> None:
    """The upper triangle of the cross-products of the columns after i, given column i."""
    for j in range(i + 1, p):
        share = g[i, j] / g[i, i]
        next_z[j] = z[j] - share * z[i]
        target, source, pivot_row = next_g[j, j:p], g[j, j:p], g[i, j:p]
        for other in range(p - j):
            target[other] = source[other] - share * pivot_row[other]


def _any_partner(row: Floats, z: Floats, diagonal: Floats, wanted: float) -> bool:
    """Whether any later column, given the first, lowers SSE by `wanted`."""
    partners = 0
    slope, reciprocal = z[0] / row[0], 1 / row[0]
    for j in range(1, len(row)):
        inner = z[j] - slope * row[j]
        partners += inner * inner >= wanted * (diagonal[j] - row[j] * row[j] * reciprocal)
    return partners > 0


HELPERS = (
    _any_partner,
    _any_subset_reaches,
    _column_price,
    _copy_node,
    _dearest,
    _decide,
    _deletion_costs,
    _few_subsets,
    _invert,
    _narrow_sizes,
    _regress_out,
    _settle,
    _sort_costs,
)
