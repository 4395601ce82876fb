"""The solver's coordinates, for estimation/ alone. Its working columns are the user's less a rough centre.

linalg/origin.py moves between the two. T is the inverse of the triangular factor of the working columns and the
response, so that a row of them times T is whitened, and ends in its residual.
"""

from __future__ import annotations

import math
from functools import cached_property
from typing import Any

import numpy as np

from betahat.arrays import EPS, Floats, Indices, Mask
from betahat.design.blocks import Block
from betahat.design.design import Design
from betahat.linalg.doubled import Doubled, rounded
from betahat.linalg.factor import Factorisation
from betahat.linalg.sliced import matmul
from betahat.linalg.structure import Entries

WELL_CONDITIONED = 300.0
"""Under this condition number, the quicker formulas that lose its square in precision are used."""


def coefficients(inverse: Floats) -> Floats:
    """b, from an inverse factor of [X y], whose last column is in proportion to (-b, 1)."""
    result: Floats = 0.0 - inverse[:-1, -1] / inverse.item(-1, -1)
    return result


def of_pivots(matrix: Floats, pivots: Indices) -> Floats:
    """These columns; with no copy if they are the first ones, since a copy can be a gigabyte."""
    return matrix[:, : len(pivots)] if not len(pivots) or pivots[-1] < len(pivots) else matrix[:, pivots]


class Coordinates:
    def __init__(self, design: Design, shifts: Floats, solved: Factorisation, pivots: Indices) -> None:
        self._design, self._solved, self._pivots = design, solved, pivots
        self.origin = design.layout.origin(shifts)
        self.solution = coefficients(solved.working)
        self.norms: Floats = np.sqrt(np.einsum("ij,ij->j", solved.factor, solved.factor))
        """Of the columns, and last of the response."""
        self.extended = solved.working_low is not None
        """Whether even the working columns are so nearly dependent that products with them need double-double.

        A row is then x'T: whitened, and with what is left over in the aliased columns.
        """

    @cached_property
    def root(self) -> Floats:
        """T's columns for the pivots. Times its transpose, it is (X'WX)⁻¹."""
        return of_pivots(self._solved.working[:-1], self._pivots)

    @property
    def null_space(self) -> Floats:
        return self._solved.working[:-1, :-1][:, self._solved.aliased[:-1]]

    @cached_property
    def exact_inverse(self) -> Doubled:
        """T in double-double."""
        return Doubled(self._solved.working, self._solved.working_low)

    @cached_property
    def whitener(self) -> Any:
        """`root`, in the precision that products with it need."""
        return self.exact_inverse[:-1][:, self._pivots] if self.extended else self.root

    @cached_property
    def condition(self) -> float:
        """Roughly the columns' condition number: the root of their largest variance inflation."""
        variances = np.einsum("ij,ij->i", self.root, self.root)
        return math.sqrt((variances * self.norms[:-1] ** 2).max(initial=1))

    @cached_property
    def ill_conditioned(self) -> bool:
        return self.extended or self.origin.distance(of_pivots(self._solved.working, self._pivots), self.norms) > 1e5

    @cached_property
    def inverse_entries(self) -> Entries | None:
        """With large factors a few entries of the inverse are quicker than a row of its root, but lose more digits."""
        structure = self._design.layout.structure
        return structure.entries_of(self.root) if structure.coded and self.condition < WELL_CONDITIONED else None

    def shifted(self, weights: Any) -> Any:
        """Weights on the user's coefficients as weights on the working ones."""
        lift = self.ill_conditioned and not isinstance(weights, Doubled)
        return self.origin.to_working(Doubled(weights) if lift else weights)

    def exact_rows(self, weights: Any) -> Any:
        """Weights times T: in double-double if the fit is ill-conditioned."""
        shape = rounded(weights).shape
        inverse = self.exact_inverse if self.extended else self._solved.working
        rows = self.shifted(weights).reshape(math.prod(shape[:-1]), shape[-1])
        return matmul(rows, inverse[:-1, :-1]).reshape(*shape)

    def times(self, block: Block, right: Any, rows: Any = slice(None)) -> Floats:
        """Some rows of a block times a vector or a matrix, in the precision of that."""
        numbers = Doubled(block.numbers, block.low) if isinstance(right, Doubled) else block.numbers
        cells = [cell[rows] for cell in block.cells] if block.cells else ()
        product: Floats = rounded(self._design.layout.structure.times(numbers[:, rows], cells, right))
        return product

    def vanish(self, leftovers: Floats, sizes: Floats, lengths: Floats) -> Mask:
        """Whether the null combinations come to zero in some rows, up to their own noise and the sums' rounding."""
        noise = self._solved.noise[:-1][self._solved.aliased[:-1]]
        return np.asarray((np.abs(leftovers) <= 30 * np.outer(lengths, noise) + 64 * EPS * sizes).all(axis=1))
