"""The group lasso, by Newton's method: minimise b'Gb/2 - c'b + the sum over groups of bound * |b|.

Since |b| is the least value over t >= 0 of (|b|²/t + t)/2, this is ridge regression with a variance t for each group,
b = (G + 1/t)⁻¹c, at the t that minimises the smooth and convex f(t) = (sum of t * bound² - c'b)/2. With r = c - Gb,
f has the gradient (bound² - |r|²)/2. So a group is either out, with t = 0 and |r| <= bound, or has |r| = bound.

The first axis of every array runs over problems with the same groups. They step together, which spares NumPy's calls.
"""

from __future__ import annotations

from typing import NamedTuple

import numpy as np

from betahat.arrays import Floats, Indices, Mask

ROUNDING = 2e-14
"""What it may put into r, as a share of the sum of |b|."""
_MOST_STEPS = 200
_MOST_ENTERING = 16
_DAMPING = 1e-11


def group_norms(values: Floats, groups: Indices) -> Floats:
    """Along the last axis. `groups` numbers each column's group, from 0 and in order."""
    if not len(groups) or groups[-1] == len(groups) - 1:
        return np.abs(values)
    return np.sqrt(np.add.reduceat(values**2, _starts(groups), axis=-1))


def _starts(groups: Indices) -> Indices:
    return np.flatnonzero(groups != np.concatenate([[-1], groups[:-1]]))


class _Stack(NamedTuple):
    grams: Floats
    products: Floats
    bounds: Floats
    tolerances: Floats


class _Ridge(NamedTuple):
    t: Floats
    b: Floats
    r: Floats


def group_paths(
    grams: Floats, products: Floats, groups: Indices, start: Floats, bounds: Floats, tolerances: Floats
) -> Floats:
    """Each problem's solutions for each of its rows of `bounds`. `start` is that for bounds near the first."""
    solutions = []
    norms = earlier = group_norms(start, groups)
    for row in bounds.swapaxes(0, 1):
        stack = _Stack(grams, products, row, tolerances[:, None])
        solutions.append(_solve(stack, groups, np.maximum(2 * norms - earlier, 0) / stack.bounds))
        earlier, norms = norms, group_norms(solutions[-1], groups)
    return np.stack(solutions, axis=1)


def _solved_among(matrices: Floats, inside: Mask, diagonal: Floats, right: Floats) -> Floats:
    """(matrix + diagonal)⁻¹ right, on the rows and columns that are `inside`; 0 on the others."""
    systems = matrices.copy() if inside.all() else matrices * (inside[:, :, None] & inside[:, None])
    np.einsum("fii->fi", systems)[...] += np.where(inside, diagonal, 1.0)
    return np.linalg.solve(systems, right * inside[:, :, None]).astype(np.float64, copy=False)


def _penalised_solve(grams: Floats, variances: Floats, right: Floats) -> Floats:
    """(G + 1/t)⁻¹ right. Columns that are out of every problem are spared."""
    active, result = np.flatnonzero(variances.any(axis=0)), np.zeros(right.shape)
    if len(active) < variances.shape[1]:
        grams, variances = grams.take(active, 1).take(active, 2), variances[:, active]
    inside = variances > 0
    result[:, active] = _solved_among(grams, inside, 1 / np.where(inside, variances, 1.0), right[:, active])
    return result


def _ridge(stack: _Stack, groups: Indices, t: Floats) -> _Ridge:
    variances = t[:, groups]
    b = _penalised_solve(stack.grams, variances, stack.products[:, :, None])
    r = stack.products - (stack.grams @ b)[:, :, 0]
    np.divide(b[:, :, 0], variances, out=r, where=variances > 0)  # the same, but free of cancellation
    return _Ridge(t, b[:, :, 0], r)


def _solve(stack: _Stack, groups: Indices, t: Floats) -> Floats:
    now, starts = _ridge(stack, groups, t), _starts(groups)
    result, places, moved = now.b.copy(), np.arange(len(t)), np.ones(len(t), bool)
    for _ in range(_MOST_STEPS):
        squares = np.add.reduceat(now.r**2, starts, axis=1)
        excess = np.sqrt(squares) / stack.bounds - 1
        allowed = stack.tolerances + ROUNDING * np.abs(now.b).sum(axis=1, keepdims=True) / stack.bounds
        going = moved & (np.where(now.t > 0, np.abs(excess), excess) > allowed).any(axis=1)
        if not going.any():
            break
        if not going.all():
            stack, now = _Stack(*(part[going] for part in stack)), _Ridge(*(part[going] for part in now))
            places, squares, excess, allowed = places[going], squares[going], excess[going], allowed[going]
        entering = (now.t == 0) & (excess > allowed)
        if entering.sum(axis=1).max() > _MOST_ENTERING:
            entering &= np.argsort(-excess * entering, kind="stable").argsort() < _MOST_ENTERING
        descent = (squares - stack.bounds**2) / 2
        step = _newton_step(stack.grams, groups, now, (now.t > 0) | entering, squares, excess, descent)
        now, moved = _line_search(stack, groups, now, step, np.vecdot(step, descent))
        result[places] = now.b
    return result


def _newton_step(
    grams: Floats, groups: Indices, now: _Ridge, free: Mask, squares: Floats, excess: Floats, descent: Floats
) -> Floats:
    """The Hessian is R'(G - G(G + 1/t)⁻¹G)R, where each column of R has one group's part of r."""
    used, step = np.logical_or.reduce(free), np.zeros(free.shape)
    columns = np.flatnonzero(used[groups])
    if not used.all():
        grams = grams.take(columns, 1).take(columns, 2)
    starts, parts = _starts(groups[columns]), now.r[:, columns]
    across = np.add.reduceat(grams * parts[:, None], starts, axis=2)
    hessians = np.add.reduceat(across * parts[:, :, None], starts, axis=1)
    hessians -= across.mT @ _penalised_solve(grams, now.t[:, groups[columns]], across)
    t, squares, excess, descent = (one[:, used] for one in (now.t, squares, excess, descent))
    free = free[:, used]
    np.einsum("fii->fi", hessians)[...] += _DAMPING * squares
    # 1/|r| is nearly linear in t, so Newton's step for 1/|r| = 1/bound is the better one where it leads downhill.
    found = _bounded_step(hessians, squares * excess, t, free)
    if (uphill := np.vecdot(found, descent) <= 0).any():
        found[uphill] = _bounded_step(hessians[uphill], descent[uphill], t[uphill], free[uphill])
    step[:, used] = found
    return step


def _line_search(stack: _Stack, groups: Indices, now: _Ridge, step: Floats, slope: Floats) -> tuple[_Ridge, Mask]:
    """Halve each step until f falls enough. Also says which problems moved; in the others only rounding is left."""
    for _ in range(20):
        trial = _ridge(stack, groups, now.t + step)
        # Exactly, f(t) - f(trial) is the sum of step * (r'r_trial - bound²)/2.
        products = np.add.reduceat(now.r * trial.r, _starts(groups), axis=1)
        fell = np.vecdot(step, products - stack.bounds**2) / 2 > 1e-4 * slope
        if fell.all():
            return trial, fell
        step[~fell] /= 2
        slope[~fell] /= 2
    return _Ridge(*(np.where(fell[:, None], new, old) for new, old in zip(trial, now, strict=True))), fell


def _bounded_step(hessians: Floats, descent: Floats, t: Floats, free: Mask) -> Floats:
    """Towards the least of s'Hs/2 - descent's; a group that reaches t + s = 0 stays there, and the rest go on."""
    step, going = np.zeros(t.shape), np.arange(len(t))
    while len(going):
        so_far, matrices = step[going], hessians[going]
        left = descent[going, :, None] - matrices @ so_far[:, :, None]
        move = _solved_among(matrices, free, np.zeros(1), left)[:, :, 0]
        room = np.divide(t[going] + so_far, -move, out=np.full(move.shape, np.inf), where=move < 0)
        share = np.minimum(room.min(axis=1, keepdims=True), 1.0)
        stopped = (room <= share) & (share < 1)
        step[going] = np.where(stopped, -t[going], so_far + share * move)
        again = stopped.any(axis=1)
        going, free = going[again], (free & ~stopped)[again]
    return np.maximum(step, -t)
