"""Extra sums of squares against least squares on the written-out columns, and names in all their spellings."""

import numpy as np
import pytest

import betahat as bh
from betahat.design.blocks import Blocks
from betahat.design.cases import Cases
from betahat.estimation.subsets import extra_sum_of_squares
from betahat.inference.lookup import find_coefficient, find_columns, find_terms


def sample(rng, n=60):
    data = {name: rng.integers(-40, 90, n) / 4 for name in ("x", "z")}
    data |= {"g": rng.choice(list("abc"), n), "h": rng.choice(list("pqrs"), n), "w": rng.uniform(0.5, 2, n)}
    data["h"][(data["g"] == "a") & (data["h"] == "p")] = "q"
    data["h"][(data["g"] == "c") & (data["h"] == "s")] = "r"
    return data | {"t": data["x"] + 2 * data["z"], "d": 1.0 * (data["g"] == "b"), "y": rng.normal(30, 2, n)}


def by_brute_force(matrix, y, columns):
    part = matrix[:, columns]
    coef, _, rank, _ = np.linalg.lstsq(part, y, rcond=1e-10)
    return np.sum((y - part @ coef) ** 2), rank


@pytest.mark.parametrize(
    "right", ["x * g + z", "x + z + t + g", "g * h + x", "d + g * x", "0 + g:h + x + t + z", "g:h"]
)
def test_any_two_sets_of_columns(right):
    rng = np.random.default_rng(1)
    data = sample(rng)
    estimate = bh.fit(f"y ~ {right}", data, weights="w")._model.estimate
    root = np.sqrt(data["w"])
    (batch,) = Cases(estimate.design, data).batches()
    (block,) = Blocks(estimate.design, batch, np.zeros(len(estimate.design.layout.shifted)), fitting=False)
    matrix, y = block.matrix() * root[:, None], data["y"] * root
    for _ in range(150):
        role = rng.choice(3, matrix.shape[1], p=rng.dirichlet([2, 2, 2]))
        extra = extra_sum_of_squares(estimate, role == 1, role == 0)
        (before, low), (after, high) = by_brute_force(matrix, y, role == 0), by_brute_force(matrix, y, role < 2)
        assert (extra.df, extra.sum_sq) == (high - low, pytest.approx(before - after, rel=1e-8, abs=1e-8))


def test_neither_unit_nor_origin_matters():
    data = sample(np.random.default_rng(2))
    moved = data | {"x": data["x"] + 2.0**33, "z": data["z"] * 2.0**-70, "t": data["t"] * 2.0**60}
    one, other = (bh.fit("y ~ x * g + z + t", own)._model.estimate for own in (data, moved))
    for added, given in [([2, 3], [0, 1]), ([1], [0, 4, 5]), ([5], [0, 1, 2, 3]), ([2, 3, 6, 7], None), ([4, 5], None)]:
        expected, found = (extra_sum_of_squares(estimate, added, given) for estimate in (one, other))
        assert (found.df, found.sum_sq) == (expected.df, pytest.approx(expected.sum_sq, rel=1e-10))


@pytest.fixture(scope="module")
def design():
    data = sample(np.random.default_rng(3))
    data |= {"sale price": abs(data["t"]) + 1, "two": data["z"] > 5}
    return bh.fit("y ~ x * C(g, baseline='b') + poly(z, 2) + log(`sale price`) + two", data)._model.estimate.design


@pytest.mark.parametrize(
    ("typed", "place"),
    [("X", 0), ("g", 1), ("factor(g)", 1), ("z", 2), ("poly(z,degree=2)", 2), ("np.log(sale price)", 3), ("g : x", 5)],
)
def test_terms_in_any_spelling(design, typed, place):
    assert find_terms(design.formula, typed) == [design.formula.terms[place]]


def test_several_terms_and_coefficients(design):
    assert [term.name for term in find_terms(design.formula, "two + x")] == ["two", "x"]
    assert len(find_terms(design.formula, "x * g")) == 3
    assert design.names[find_coefficient(design, "g[a]:x")] == "x:C(g, baseline='b')[T.a]"
    assert design.names[find_coefficient(design, "two")] == "two[T.True]"
    assert find_columns(design, "(Intercept)") == [0]
    assert find_columns(design, "g") == [2, 3]


@pytest.mark.parametrize(
    ("find", "typed", "words"),
    [
        (find_columns, "tow", "no term 'tow'"),
        (find_columns, "x + q", "no term 'q'"),
        (find_columns, "sale price", "enters through"),
        (find_columns, "x:two", "no term 'x:two'"),
        (find_columns, 3, "named by text"),
        (find_coefficient, "g", "several coefficients"),
        (find_coefficient, "g[T.b]", "baseline"),
        (find_columns, "g[T.k]", "no coefficient"),
    ],
)
def test_an_unknown_name_is_named(design, find, typed, words):
    with pytest.raises(bh.BetahatError, match=words):
        find(design, typed)
