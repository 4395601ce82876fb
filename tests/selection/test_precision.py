"""Scores on powers of years and timestamps equal those of exact arithmetic."""

from fractions import Fraction

import numpy as np
import pytest

import betahat as bh

N = 60
RANDOM = np.random.default_rng(0)
CODES, SECONDS = np.arange(N) % 2, RANDOM.integers(0, 3600, N)
BASE = {"y": RANDOM.normal(size=N) + np.sin(SECONDS / 600) * CODES, "g": np.array(["a", "b"])[CODES]}
BASE["z"] = RANDOM.integers(0, 50, N)
STAMPS, YEARS = BASE | {"x": 1_700_000_000 + SECONDS}, BASE | {"x": 1990 + SECONDS // 120}
QUINTIC = "x + I(x^2) + I(x^3) + I(x^4) + I(x^5)"


def exact_sse(data, terms):
    """By Gram and Schmidt in rational numbers. A term with g has a column for each level."""
    columns = [np.full(N, Fraction(1))]
    for term in terms:
        column = np.full(N, Fraction(1))
        for part in term.split(":"):
            name, _, power = part.removeprefix("I(").removesuffix(")").partition("^")
            column = column if name == "g" else column * data[name].astype(object) ** int(power or 1)
        columns += [column * (level == CODES) for level in (0, 1)] if "g" in term.split(":") else [column]
    columns = np.array([*columns, [Fraction(value) for value in data["y"]]])
    gram = columns @ columns.T
    for j in range(len(gram) - 1):
        if gram[j, j]:
            gram = gram - np.outer(gram[j], gram[j]) / gram[j, j]
    return float(gram[-1, -1])


def assert_exact(table, data):
    for row in table.rows():
        terms = [] if row["terms"] == "(none)" else row["terms"].split(" + ")
        assert row["aic"] == pytest.approx(N * np.log(exact_sse(data, terms) / N) + 2 * row["k"], abs=1e-4), terms


@pytest.mark.parametrize("hierarchy", [True, False])
@pytest.mark.parametrize(
    ("formula", "data"),
    [
        ("y ~ g/(x + I(x^2))", STAMPS),
        ("y ~ z + I(x^2) + g * x + g:I(x^2)", STAMPS),
        (f"y ~ z + g * ({QUINTIC})", YEARS),
    ],
)
def test_searches(formula, data, hierarchy):
    chosen = bh.select(formula, data, hierarchy=hierarchy, each_size=True)
    assert_exact(chosen.table, data)
    assert_exact(chosen.sizes, data)
    assert chosen.exact or not hierarchy
    if data is STAMPS:
        assert_exact(bh.submodels(formula, data, hierarchy=hierarchy), data)


@pytest.mark.parametrize(("formula", "data"), [("y ~ z + g/(x + I(x^2))", STAMPS), (f"y ~ z + {QUINTIC}", YEARS)])
def test_importance(formula, data):
    fit = bh.fit(formula, data)
    chain, total = [term for term in fit.terms if term != "z"], exact_sse(data, [])
    gains = [exact_sse(data, chain[:i]) - exact_sse(data, [*chain[:i], "z"]) for i in range(len(chain) + 1)]
    (row,) = (row for row in fit.importance().rows() if row["term"] == "z")
    assert [row["alone"], row["last"], row["lmg"]] == pytest.approx(
        np.array([gains[0], gains[-1], np.mean(gains)]) / total, abs=1e-7
    )


@pytest.mark.parametrize(
    ("formula", "data"),
    [
        ("y ~ g/(x + I(x^2))", STAMPS),
        ("y ~ g + x + I(x^2)", STAMPS),
        (f"y ~ g * ({QUINTIC})", YEARS),
        (f"y ~ g + {QUINTIC}", YEARS),
    ],
)
def test_extensions(formula, data):
    fit = bh.fit(formula, data)
    table = fit.extensions(unused=True, groups=["z:x", "z + z:g"])
    assert len(table) >= 3
    for row in table.rows():
        sse = exact_sse(data, [*fit.terms, *row["terms"].split(" + ")])
        assert row["aic_change"] == pytest.approx(N * np.log(sse / fit.sse) + 2 * row["df"], abs=1e-4), row["terms"]
