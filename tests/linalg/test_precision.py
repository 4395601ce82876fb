from fractions import Fraction

import numpy as np
import pytest

from betahat.linalg import sliced
from betahat.linalg.doubled import Doubled


def exactly(values):
    fractions = np.vectorize(Fraction, [object])
    return fractions(values.high) + fractions(values.low)


def spread_out(rng, *shape):
    return Doubled(rng.normal(size=shape) * 10.0 ** rng.integers(-3, 3, shape)) / 3.0


def test_arithmetic_keeps_thirty_digits():
    rng = np.random.default_rng(0)
    a, b = spread_out(rng, 50), spread_out(rng, 50)
    x, y = exactly(a), exactly(b)
    for found, true in ((a * b, x * y), (a / b, x / y), ((a * a).sqrt(), abs(x))):
        assert max(abs(exactly(found) / true - 1)) < 1e-30
    assert max(abs(exactly(a - b) - (x - y)) / (abs(x) + abs(y))) < 1e-30


@pytest.mark.parametrize("slices", [2, 3, 4])
def test_products_meet_their_stated_error(slices):
    rng = np.random.default_rng(slices)
    rows = spread_out(rng, 3, 2000)
    true = exactly(rows) @ exactly(rows).T
    norms = np.linalg.norm(rows.high, axis=1)
    allowed = 4 * sliced.unit_roundoff(slices) * np.outer(norms, norms)
    for found in (sliced.gram(rows, slices), sliced.product(rows, rows.T, slices)):
        assert (abs(exactly(found) - true) <= allowed).all()
    cells = rng.integers(0, 3, 2000)
    sums = exactly(sliced.sums_by_cell(cells, rows[0], 3, slices))
    for cell in range(3):
        assert abs(sums[cell] - exactly(rows[0])[cells == cell].sum()) <= 4 * sliced.unit_roundoff(slices) * norms[0]
