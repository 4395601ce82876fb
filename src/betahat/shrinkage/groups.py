"""The group lasso, by Newton's method: minimise b'Gb/2 - c'b + the sum over groups of bound * |b|.

Since |b| is the least value over t >= 0 of (|b|²/t + t)/2, this is ridge regression with a variance t for each group,
b = (G + 1/t)⁻¹c, at the t that minimises the smooth and convex f(t) = (sum of t * bound² - c'b)/2. With r = c - Gb,
f has the gradient (bound² - |r|²)/2. So a group is either out, with t = 0 and |r| <= bound, or has |r| = bound.
"""

from __future__ import annotations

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
    return np.sqrt(np.add.reduceat(values**2, np.flatnonzero(np.diff(groups, prepend=-1)), axis=-1))


def group_path(
    gram: Floats, products: Floats, groups: Indices, start: Floats, penalties: Floats, tolerance: float
) -> Floats:
    """The solution at each penalty, times the root of a group's size. `start` is that at a penalty near the first."""
    roots, solutions = np.sqrt(np.bincount(groups)), [start]
    norms = earlier = group_norms(start, groups)
    for penalty in penalties:
        guess = np.maximum(2 * norms - earlier, 0) / (penalty * roots)
        solutions.append(_solve(gram, products, groups, penalty * roots, guess, tolerance))
        earlier, norms = norms, group_norms(solutions[-1], groups)
    return np.array(solutions[1:])


def _ridge(gram: Floats, products: Floats, variances: Floats) -> tuple[Floats, Floats, Floats]:
    """b, r, and G + 1/t on the columns that are in."""
    active = np.flatnonzero(variances)
    system = gram.take(active, 0).take(active, 1)
    system.flat[:: len(active) + 1] += 1 / variances[active]
    b = np.zeros(len(products))
    b[active] = np.linalg.solve(system, products[active])
    r = products - gram @ b
    r[active] = b[active] / variances[active]  # the same, but free of cancellation
    return b, r, system


def _solve(gram: Floats, products: Floats, groups: Indices, bounds: Floats, t: Floats, tolerance: float) -> Floats:
    b, r, system = _ridge(gram, products, t[groups])
    for _ in range(_MOST_STEPS):
        squares = np.bincount(groups, r * r)
        excess = np.sqrt(squares) / bounds - 1
        allowed = tolerance + ROUNDING * np.abs(b).sum() / bounds
        if (np.where(t > 0, np.abs(excess), excess) <= allowed).all():
            break
        entering = np.where((t == 0) & (excess > allowed), excess, 0.0)
        entering[np.argsort(-entering, kind="stable")[_MOST_ENTERING:]] = 0.0
        free = np.flatnonzero(t + entering)
        hessian = _hessian(gram, r, system, groups, t, t + entering > 0)
        hessian.flat[:: len(free) + 1] += _DAMPING * squares[free]
        descent = (squares - bounds**2)[free] / 2
        # 1/|r| is nearly linear in t, so Newton's step for 1/|r| = 1/bound is the better one where it leads downhill.
        step = _bounded_step(hessian, (squares * excess)[free], t[free])
        if step @ descent <= 0:
            step = _bounded_step(hessian, descent, t[free])
        for _ in range(20):
            trial = t.copy()
            trial[free] += step
            found = _ridge(gram, products, trial[groups])
            # Exactly, f(t) - f(trial) is the sum of step * (r'r_trial - bound²)/2.
            if step @ (np.bincount(groups, r * found[1]) - bounds**2)[free] / 2 > 1e-4 * (step @ descent):
                break
            step /= 2
        else:
            break  # only rounding is left
        t, (b, r, system) = trial, found
    return b


def _hessian(gram: Floats, r: Floats, system: Floats, groups: Indices, t: Floats, free: Mask) -> Floats:
    """R'(G - G(G + 1/t)⁻¹G)R, where each column of R has one free group's part of r."""
    columns = np.flatnonzero(free[groups])
    starts, parts = np.flatnonzero(np.diff(groups[columns], prepend=-1)), r[columns, None]
    across = np.add.reduceat(gram.take(columns, 0).take(columns, 1) * parts, starts).T
    inside = across[t[groups[columns]] > 0]
    result: Floats = np.add.reduceat(across * parts, starts) - inside.T @ np.linalg.solve(system, inside)
    return result


def _bounded_step(hessian: Floats, descent: Floats, t: Floats) -> Floats:
    """Towards the least of s'Hs/2 - descent's; a group that reaches t + s = 0 stays there, and the rest go on."""
    step, free = np.zeros(len(t)), np.arange(len(t))
    while len(free):
        move = np.linalg.solve(hessian.take(free, 0).take(free, 1), (descent - hessian @ step)[free])
        room = np.divide((t + step)[free], -move, out=np.full(len(free), np.inf), where=move < 0)
        share = min(room.min(), 1.0)
        step[free] += share * move
        if share == 1:
            break
        stopped = room <= share
        step[free[stopped]], free = -t[free[stopped]], free[~stopped]
    return np.maximum(step, -t)
