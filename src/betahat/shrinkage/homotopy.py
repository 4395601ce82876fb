"""The lasso's exact path, for a stack of problems at once (Osborne, Presnell and Turlach; Efron and others).

A problem is to minimise b'Gb/2 - c'b + penalty * sum|b|. While the same columns are active, with the same signs, the
solution is linear in the penalty. So the path is followed from one knot, where a column enters or leaves, to the next.
Each knot is one step of the sweep operator on G. The problems take their steps together, which spares NumPy's calls.
"""

from __future__ import annotations

import numpy as np

from betahat.arrays import Floats
from betahat.linalg import triangular

_LEAST_PIVOT = 1e-12
_ROUNDING = 1e-13
_MOST_KNOTS = 50
"""For each column. A path has far fewer, unless rounding has sent it in a circle."""


def swept(gram: Floats, products: Floats, signs: Floats) -> Floats:
    """Sweep `gram` in place on its first columns, which have these signs; return the lines on which `follow` starts."""
    lines, a = np.array([products, np.zeros(len(products))]), len(signs)
    if a:
        root = triangular.inverse(np.linalg.cholesky(gram[:a, :a], upper=True).astype(np.float64, copy=False))
        across, right = root.T @ gram[:a, a:], np.array([products[:a], signs])
        solved = right @ root @ root.T
        solved += (right - solved @ gram[:a, :a]) @ root @ root.T  # what an inverse loses, one refinement regains
        lines[:, :a], lines[:, a:] = solved, lines[:, a:] - solved @ gram[:a, a:]
        gram[a:, a:] -= across.T @ across
        gram[:a, :a], gram[:a, a:] = -(root @ root.T), root @ across
        gram[a:, :a] = gram[:a, a:].T
    return lines


def follow(tableau: Floats, lines: Floats, signs: Floats, penalties: Floats, noise: float) -> Floats:
    """The solutions at each problem's row of falling `penalties`. The first three arguments are used up.

    A column's line u - penalty * d is its coefficient if it is active, and else its product with the residual.
    A u within `noise` is 0.
    """
    count, size = signs.shape
    each, (u, d) = np.arange(count), lines.transpose(1, 0, 2)
    solutions = np.zeros((count, penalties.shape[1], size))
    # A sweep takes w w'/pivot off the tableau. Only one row is read at a step, so these are applied in batches.
    pending, scaled = np.empty((2, count, max(32, size // 4), size))
    earliest_first = 1 - _ROUNDING * np.arange(size)  # of columns that are the same but for rounding
    now, waiting = np.full(count, np.inf), 0
    for _ in range(_MOST_KNOTS * size + 1):
        idle, heading = signs == 0, np.sign(u)
        with np.errstate(divide="ignore", invalid="ignore"):
            knots = np.where((heading != signs) & (np.abs(u) > noise), u / (d + heading * idle), 0.0)
        j = (knots * earliest_first).argmax(axis=1)
        knot = np.minimum(knots[each, j], now)
        which, places = np.nonzero((penalties < now[:, None]) & (penalties >= knot[:, None]))
        solutions[which, places] = np.where(idle[which], 0.0, u[which] - penalties[which, places, None] * d[which])
        now, going = knot, knot > penalties[:, -1]
        if not going.any():
            break

        w = tableau[each, j] - (scaled[each, :waiting, j][:, None] @ pending[:, :waiting])[:, 0]
        pivot, entering, old = w[each, j], idle[each, j], signs[each, j]
        spanned = entering & (pivot < _LEAST_PIVOT)  # the active columns span this one, so its line is only rounding
        if spanned.any():
            u[spanned, j[spanned]] = 0.0
            going &= ~spanned
        turn = np.where(entering, 1.0, -1.0) * going
        signs[each, j] = new = np.where(going, heading[each, j] * entering, old)
        w[each, j] -= turn
        tableau[each, j, j] -= 2 * turn
        pending[:, waiting] = w
        scaled[:, waiting] = w = w / np.where(going, pivot, np.inf)[:, None]
        d[each, j] += new * going
        lines -= lines[each, :, j][:, :, None] * w[:, None]
        d[each, j] -= old * going
        if (waiting := waiting + 1) == pending.shape[1]:
            for one, left, right in zip(tableau, scaled, pending, strict=True):
                one -= left.T @ right
            waiting = 0
    return solutions
