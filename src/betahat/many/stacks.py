"""Solve a stack of summaries at once, and say which of the solutions the single solver's rules would accept."""

from __future__ import annotations

from dataclasses import dataclass
from itertools import pairwise
from typing import Any

import numpy as np

from betahat.arrays import Floats, Indices, Mask
from betahat.design import rounding
from betahat.estimation.solver import solving
from betahat.inference.terms import contrasted_factors
from betahat.linalg import sliced
from betahat.linalg.doubled import Doubled, rounded, zeros_like
from betahat.linalg.factor import Sensitivity, sum_rounding
from betahat.linalg.origin import Origin
from betahat.many.sums import Columns, Sums

_DOUBLED_ROUNDING = sum_rounding(sliced.MAX_SLICES)


@dataclass(frozen=True)
class StackedFits:
    """Solutions in the terms of `linalg.factor`. Columns of the bases are zero where they are aliased."""

    factor: Floats
    """R, with the constant's column after the response's if the model has no intercept."""
    working: Floats
    basis: Floats
    working_solution: Floats
    solution: Floats
    variances: Floats
    """The diagonal of (X'WX)⁻¹."""
    aliased: Mask
    """The last row says that the fit is exact."""
    lacking: Mask
    """The columns that a fit on these rows alone would not have, for want of a level."""
    filled: Indices
    """The number of working columns that are not all zero."""
    noise: Any
    """For an exact fit, the largest norm that is only rounding."""
    accepted: Mask

    @property
    def sse(self) -> Floats:
        k = len(self.solution)
        return np.asarray(np.square(self.factor[k, k]))

    @property
    def inflation(self) -> Floats:
        """The largest variance inflation of a working column: roughly the square of their condition number."""
        k = len(self.solution)
        largest: Floats = (np.square(self.working[:k, :k]).sum(1) * np.square(self.factor[:k, :k]).sum(0)).max(0)
        return largest


def baselines(columns: Columns, counts: Indices) -> list[Indices]:
    """For each factor, each fit's first level that has rows."""
    return [(counts[start:stop] > 0).argmax(0) for start, stop in pairwise(columns.first_level)]


def lacking_columns(columns: Columns, counts: Indices) -> Mask:
    """Those of a level that has no rows, and the contrasts of the level that is a fit's own baseline."""
    lacking = np.zeros((columns.k, counts.shape[1]), bool)
    if len(counts):
        first = baselines(columns, counts)
        for row, cell, coded in zip(lacking, columns.cells, contrasted_factors(columns.design), strict=False):
            for factor, level in cell:
                row |= counts[columns.first_level[factor] + level] == 0
                if columns.design.plan.factors[factor] in coded:
                    row |= first[factor] == level
    return lacking


@np.errstate(all="ignore")
def solve_stack(columns: Columns, sums: Sums, single: bool = False) -> StackedFits:
    """In float64 only an empty column is found aliased; in double-double, any that rounding surely explains.

    `single` says that some input is in single precision.
    """
    design, k, gram, size = columns.design, columns.k, sums.gram, len(sums)
    precise, width = isinstance(gram, Doubled), max(k, columns.constant) + 1
    lacking = lacking_columns(columns, sums.counts)
    squares = rounded(gram)[columns.at.diagonal()[: k + 1]]
    empty = squares == 0
    empty[:k] |= lacking
    origin = Origin(columns.column_shifts(sums.shifts)[: k + 1], columns.anchor[: k + 1])
    if precise:
        raw = columns.moved(gram.high, sums.shifts)[: k + 1, : k + 1]
        input_noise = rounding.input_noise(design, rounding.least_units(design), raw)
    triangle = zeros_like(gram, k + 1, width, size)
    working = zeros_like(gram, k + 1, k + 1, size)
    aliased, noise = empty.copy(), np.zeros(size)
    for j in range(k + 1):
        # Row j of Cholesky's factor R, and the combination that is left of column j once the earlier ones are out.
        row, combination = gram[columns.at[j, j] : columns.at[j, width - 1] + 1], working[: j + 1, j]
        combination[j] = 1.0
        for i in range(j):
            row = row - triangle[i, j] * triangle[i, j:]
            combination[: i + 1] -= working[: i + 1, i] * triangle[i, j]
        if precise:
            users = _for_users(working[:, j], origin)
            noise = input_noise(users) + _DOUBLED_ROUNDING * _dot(squares[: j + 1], combination.high**2)
            aliased[j] |= row.high[0] <= noise
        if j == k:
            solution, in_working = 0.0 - _for_users(combination, origin)[:k], 0.0 - rounded(combination)[:k]
        scale = 1.0 / (row[0].sqrt() if precise else np.sqrt(row[0]))
        if aliased[j].any():
            scale[aliased[j]] = 0.0
        triangle[j, j:] = row * scale
        working[: j + 1, j] *= scale
    basis = _for_users(working, origin)
    triangle, working, norms = rounded(triangle), rounded(working), np.sqrt(squares)
    variances = np.einsum("ijf,ijf->if", basis[:k, :k], basis[:k, :k])
    sensitivity, distance = Sensitivity.of(basis, working, norms), origin.distance(working, norms)
    noise = np.sqrt(noise) * aliased[k]
    if precise:
        solution[np.abs(solution) < np.sqrt(variances) * noise] = 0.0  # of an exact fit
        accepted = solving.magnification(sensitivity, sums.n) * _DOUBLED_ROUNDING <= solving.TOLERANCE
    else:
        accepted = solving.float64_suffices(design, sensitivity, sums.n, distance) & ~aliased[k]
    accepted &= solving.clear_of_rounding(distance, single) & _squarable(squares, origin.shift)
    if not design.layout.adding_to_one:  # whether such columns span the constant is for the single solver to say
        accepted &= np.square(triangle[:k, -1]).sum(0) <= 0.99 * rounded(gram)[columns.at[k + 1, k + 1]]
    filled = k - empty[:k].sum(0, np.int16)
    return StackedFits(
        triangle, working, basis, in_working, solution, variances, aliased, lacking, filled, noise, accepted
    )


def _dot(a: Floats, b: Floats) -> Floats:
    result: Floats = np.einsum("if,if->f", a, b)
    return result


def _for_users(working: Any, origin: Origin) -> Floats:
    """Coefficients on the working columns, along the first axis, as coefficients on the user's."""
    result = working.copy()
    for j, anchor in enumerate(origin.anchor[1:].tolist(), 1):
        result[anchor] -= working[j] * origin.shift[j]
    users: Floats = rounded(result)
    return users


def _squarable(squares: Floats, shifts: Floats) -> Mask:
    """Far from overflow and underflow. Squares that vanish altogether show in a shift that is tiny too."""
    sizes = np.abs(shifts)
    if squares.max() < 1e280 and squares.min() > 1e-280 and sizes.max() < 1e140:
        return np.ones(squares.shape[1], bool)
    vanished = (squares < 1e-280) & ((squares > 0) | ((sizes > 0) & (sizes < 1e-120)))
    return np.asarray(((squares < 1e280) & (sizes < 1e140) & ~vanished).all(0))


def explained(columns: Columns, stack: StackedFits) -> Floats:
    """Q'y less its part along the constant, where the columns span that. Its sum of squares is SSR."""
    k, design = columns.k, columns.design
    effects = stack.factor[:k, k].copy()
    if design.formula.intercept:
        effects[0] = 0.0
    elif design.layout.adding_to_one:
        constant = stack.factor[:k, -1]
        effects -= constant * (_dot(constant, effects) / _dot(constant, constant))
    return effects
