"""Sums and matrix products past float64, at the speed of BLAS.

Numbers are cut into slices so short that their products add up without any rounding (Ozaki, Ogita, Oishi and Rump).
Only the last slice, which takes whatever is left, is rounded; so each slice after the first adds about 20 bits.
"""

from __future__ import annotations

import math
import operator
from functools import reduce
from typing import Any

import numpy as np

from betahat.arrays import EPS, Floats, Indices
from betahat.linalg.doubled import Doubled, rounded

MAX_SLICES = 4


def unit_roundoff(slices: int) -> float:
    """The error of a product, relative to the norms of its two sides."""
    return max(EPS * 2.0 ** (-18 * (slices - 1)), EPS**2)


def _spare_bits(terms: int) -> int:
    """The bits that each of this many numbers may have if their sum is to be exact."""
    return 53 - math.ceil(math.log2(max(terms, 8)))


def _exponents(values: Floats) -> Any:
    """Along the last axis, that of the least power of two above all the values."""
    largest = np.maximum(values.max(axis=-1, keepdims=True, initial=0), -values.min(axis=-1, keepdims=True, initial=0))
    return np.frexp(largest)[1]


def cut(values: Doubled | Floats, count: int, bits: int, exponents: Any = None) -> Floats:
    """`count` arrays that add up to `values`; along the last axis, all but the last have `bits` bits on one grid."""
    rest: Floats = rounded(values)
    # Adding a number whose last bit is the grid's step rounds to the grid.
    rounder = np.ldexp(1.5, (_exponents(rest) if exponents is None else exponents) + 52 - bits)
    slices = np.empty((count, *rest.shape))
    for piece in slices[:-1]:
        np.add(rest, rounder, out=piece)
        piece -= rounder
        rest = np.subtract(rest, piece, out=slices[-1])
        rounder = rounder * 2.0**-bits
    if isinstance(values, Doubled):
        slices[-1] += values.low
    return slices


def total(parts: Floats) -> Doubled:
    """The sum over the first axis, by halving."""
    result = Doubled(parts)
    while len(result) > 1:
        half = len(result) // 2
        result[:half] = result[:half] + result[len(result) - half :]
        result = result[: len(result) - half]
    return result[0]


def gram(rows: Doubled, slices: int) -> Doubled:
    """rows @ rows.T"""
    count, length = rows.high.shape
    stacked = cut(rows, slices, _spare_bits(2 * length) // 2).reshape(slices * count, length)
    products = np.dot(stacked, stacked.T).reshape(slices, count, slices, count)
    # The products of slices i and j lie on a grid set by i + j, where the bit to spare lets them add exactly.
    orders = np.zeros((slices, count, count))
    for i, j in np.ndindex(slices, slices):
        orders[min(i + j, slices - 1)] += products[i, :, j]
    return reduce(operator.add, orders[-2::-1], Doubled(orders[-1]))


def product(left: Doubled | Floats, right: Doubled | Floats, slices: int) -> Doubled:
    """left @ right"""
    bits = _spare_bits(len(right)) // 2
    rows, columns = cut(left, slices, bits), cut(right.T, slices, bits)
    # Products of two small slices need no exactness, so they are taken together.
    small = np.zeros((rows.shape[1], columns.shape[1]))
    tail = np.zeros_like(columns[0])
    for i in range(slices):
        tail += columns[slices - 1 - i]
        small += rows[i] @ tail.T
    result = Doubled(small)
    for order in reversed(range(slices - 1)):
        for i in range(order + 1):
            result = result + rows[i] @ columns[order - i].T
    return result


def combinations(left: Floats, rows: Doubled) -> Floats:
    """left @ rows, with about 22 bits more than float64 would leave of it. For a short `left` and long `rows`."""
    bits, exponents = _spare_bits(len(rows)) // 2, _exponents(rows.high)
    leading, rest = cut(rows, 2, bits, exponents)
    # On the scale of the rows, the leading bits of `left` share a grid, so their products add up exactly.
    parts = np.ldexp(cut(np.ldexp(left, exponents.T), 2, bits), -exponents.T)
    exact, small = np.dot(parts.reshape(-1, len(rows)), leading).reshape(2, len(left), -1)
    small += np.dot(left, rest)
    result: Floats = exact + small
    return result


def sums_by_cell(cells: Indices, values: Doubled, size: int, slices: int) -> Doubled:
    """The sum of the values in each of `size` cells."""
    pieces = cut(values, 2 if slices == 2 else 3, _spare_bits(len(cells)))
    return total(np.array([np.bincount(cells, piece, size) for piece in pieces]))


def matmul(left: Any, right: Any, slices: int = 3) -> Any:
    """left @ right for a matrix on the left: in float64 if both are, and otherwise in double-double."""
    if not isinstance(left, Doubled) and not isinstance(right, Doubled):
        return left @ right
    if rounded(right).ndim == 1:
        return matmul(left, right[:, None], slices)[:, 0]
    # Slices share one grid along a row of `left`, so first put the rows of `right` on one scale.
    scale = np.ldexp(1.0, np.frexp(np.abs(rounded(right)).max(axis=1, initial=0))[1])
    return product(_scaled(left, scale), _scaled(right, 1 / scale[:, None]), slices)


def _scaled(values: Any, powers_of_two: Floats) -> Any:
    if isinstance(values, Doubled):
        return Doubled(values.high * powers_of_two, values.low * powers_of_two)
    return values * powers_of_two
