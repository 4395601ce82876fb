"""Searches and posteriors with absorbed factors against the same on dummies, and with frequencies against repeats."""

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose

import betahat as bh

RNG = np.random.default_rng(0)
DATA = pd.DataFrame(RNG.normal(size=(90, 4)), columns=list("abcy"))
DATA = DATA.assign(firm=RNG.integers(0, 20, 90), year=np.arange(90) % 4, g=list("pqr") * 30, w=RNG.integers(1, 4, 90))
DATA = DATA.assign(y=DATA.y + DATA.a + 0.3 * DATA.b + np.sin(DATA.firm))
DUMMIES = "C(firm) + C(year)"


def assert_same(table, other, names):
    for name in names:
        assert_allclose(table[name], other[name], rtol=1e-9, err_msg=name)


@pytest.mark.parametrize("criterion", ["aic", "aicc", "bic", "cp", "adj_r_squared"])
@pytest.mark.parametrize("method", ["best", "forward", "backward"])
def test_a_search_among_the_other_terms(criterion, method):
    absorbed = bh.select("y ~ a * b + c + g | firm + year", DATA, method, criterion)
    dummies = bh.select(f"y ~ {DUMMIES} + a * b + c + g", DATA, method, criterion, keep=DUMMIES)
    assert absorbed.terms == dummies.terms[2:]
    assert_same(absorbed.table, dummies.table, ["k", "r_squared", "adj_r_squared", "aic", "bic", criterion])
    assert absorbed.fit.se["a"] == pytest.approx(dummies.fit.se["a"])
    assert absorbed.fit.formula.endswith("| firm + year")


def test_the_noise_check_counts_the_absorbed_levels():
    absorbed = bh.select("y ~ a + b + c | firm + year", DATA).noise_check(runs=300)
    dummies = bh.select(f"y ~ {DUMMIES} + a + b + c", DATA, keep=DUMMIES).noise_check(runs=300)
    assert_same(absorbed.padding, dummies.padding, absorbed.padding.columns)
    assert absorbed.runs["gain"].mean() == pytest.approx(dummies.runs["gain"].mean(), abs=0.4)


def test_extensions_and_importance():
    absorbed, dummies = bh.fit("y ~ a + b | firm + year", DATA), bh.fit(f"y ~ a + b + {DUMMIES}", DATA)
    groups = ["a:b", "c", "g", "I(a^2)"]
    tables = (fit.extensions(groups=groups, interactions=False, squares=False) for fit in (absorbed, dummies))
    assert_same(*tables, ["df", "r_squared", "gain", "f", "p_value", "aic"])
    assert "firm" not in absorbed.extensions(unused=True)["terms"]
    assert absorbed.importance()["lmg"].sum() == pytest.approx(absorbed.within_r_squared)


def test_a_search_with_frequencies():
    counted = bh.select("y ~ a * b + c + g", DATA, weights="w", weighting="frequency")
    repeated = bh.select("y ~ a * b + c + g", DATA.loc[DATA.index.repeat(DATA.w)])
    assert_same(counted.table, repeated.table, ["aic", "bic", "adj_r_squared"])
    assert_same(counted.fit.extensions(), repeated.fit.extensions(), ["n", "f", "aic"])


def test_the_posterior_of_an_absorbed_fit():
    absorbed, dummies = bh.fit("y ~ a + b | firm + year", DATA), bh.fit(f"y ~ a + b + {DUMMIES}", DATA)
    one, other = absorbed.posterior(40_000, seed=1), dummies.posterior(40_000, seed=2)
    assert_same(one.summary(), other.summary().take([1, 2, -1]), ["median", "sd", "upper"])
    assert one.to_table().columns == ("a", "b", "sigma") and one.correlations().columns == ("term", "a", "b")
    new = {"a": [0, 1, 2], "b": [0, 0, 1], "firm": [3, 3, 7], "year": [0, 1, 1]}
    for mean in (True, False):
        drawn, expected = (np.asarray(posterior.predict(new, mean)) for posterior in (one, other))
        assert_allclose(drawn.mean(axis=0), expected.mean(axis=0), atol=0.03)
        assert_allclose(np.cov(drawn.T), np.cov(expected.T), rtol=0.05, atol=0.02)
    assert_same(absorbed.probability("y > 1", new), dummies.probability("y > 1", new), ["probability"])


def test_draws_come_back_from_a_root():
    fit = bh.fit("sqrt(y) ~ a", DATA.assign(y=(DATA.y + 9) ** 2))
    posterior, predicted = fit.posterior(40_000, seed=1), fit.predict({"a": 1})
    assert np.median(posterior.predict({"a": 1}, original=True)) == pytest.approx(predicted["y_median"][0], rel=0.01)
    assert posterior.predict({"a": 1}, True, True).mean() == pytest.approx(predicted["y_mean"][0], rel=0.002)
