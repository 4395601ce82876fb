"""Against R (tests/reference/many.R), SciPy and simulation."""

import json
from pathlib import Path

import numpy as np
import pytest
from numpy.testing import assert_allclose
from scipy import stats

import betahat as bh
from betahat.inference.distributions import adjusted_p_values
from betahat.many.differences import bartlett

R = json.loads((Path(__file__).parent.parent / "reference/many.json").read_text())
FORMULA = "body_mass_g ~ flipper_length_mm + bill_depth_mm"


@pytest.mark.parametrize(("cov", "name"), [("classical", "se"), ("HC3", "HC3"), ("HAC(3)", "HAC")])
def test_groups_agree_with_lmlist(cov, name):
    many = bh.fit_many(FORMULA, bh.example("penguins"), by="species", cov=cov)
    assert_allclose(np.array(list(many.coef.values())).T, R["coef"], rtol=1e-11)
    assert_allclose(np.array(list(many.se.values())).T, R[name], rtol=1e-9)


def test_the_test_of_groups_is_anova():
    many = bh.fit_many(FORMULA, bh.example("penguins"), by="species")
    test, table = many.test(), many.statistics()
    assert_allclose([test.f, test.df, test.df_resid, test.p_value], R["chow"], rtol=1e-9)
    assert_allclose(bartlett(table["sigma"] ** 2 * table["df_resid"], table["df_resid"]), R["bartlett"], rtol=1e-9)


@pytest.mark.parametrize("method", ["holm", "BH", "bonferroni"])
def test_adjustments_are_p_adjust(method):
    formula = "cbind(bill_length_mm, bill_depth_mm, flipper_length_mm, body_mass_g) ~ island"
    many = bh.fit_many(formula, bh.example("penguins"))
    assert_allclose(many.coefficients(adjust=method)["adjusted_p_value"][2::3], R["adjusted"][method], rtol=1e-8)


def test_a_missing_fit_is_no_test():
    assert_allclose(adjusted_p_values(np.array([0.02, np.nan, 0.01]), "holm"), [0.02, np.nan, 0.02])


def test_means_are_compared_as_by_alexander_and_govern():
    rng = np.random.default_rng(0)
    samples = [rng.normal(0.3 * g, 1 + g, 15 + 5 * g) for g in range(4)]
    data = {"y": np.concatenate(samples), "g": np.repeat(range(4), list(map(len, samples)))}
    table = bh.fit_many("y ~ 1", data, by="g").heterogeneity()
    assert table["chi_squared"][0] == pytest.approx(stats.alexandergovern(*samples).statistic, rel=1e-4)


def test_heterogeneity_keeps_its_level_in_many_small_groups_with_unequal_sigmas():
    rng, groups = np.random.default_rng(0), np.repeat(np.arange(100), 8)
    p = []
    for _ in range(200):
        x = rng.normal(size=800)
        data = {"g": groups, "x": x, "y": x + rng.normal(size=800) * (1 + groups % 5)}
        p.append(bh.fit_many("y ~ x", data, by="g").heterogeneity()["p_value"][1])
    assert 0.01 <= np.mean(np.array(p) < 0.05) <= 0.10
