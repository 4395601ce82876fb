"""Influence, covariances, inflation and test statistics against lm.influence, sandwich, car, lmtest and MASS."""

import json
from pathlib import Path

import numpy as np
import pytest
from numpy.testing import assert_allclose

import betahat as bh

TESTS = Path(__file__).parent.parent
CASES = json.loads((TESTS / "reference" / "diagnostics.json").read_text())
each_case = pytest.mark.parametrize("case", CASES, ids=lambda case: case["formula"] + " weighted" * case["weighted"])


def fitted(case, **options):
    return bh.fit(case["formula"], TESTS / "reference" / "mixed.csv", "w" if case["weighted"] else None, **options)


@each_case
def test_rows(case):
    fit = fitted(case)
    rows = fit.rows(dfbetas=True)
    rows = rows.take(np.isin(rows["row"], case["row"]))
    for name, expected in case["rows"].items():
        assert_allclose(rows[name], expected, rtol=1e-9)
    assert_allclose(np.transpose([rows[f"dfbetas_{name}"] for name in fit.coef]), case["dfbetas"], atol=1e-10)
    assert_allclose([fit.press, fit.predicted_r_squared], [case["press"], 1 - case["press"] / fit.sst], rtol=1e-10)


@each_case
def test_robust_covariances(case):
    for cov, expected in case["se"].items():
        assert_allclose(list(fitted(case, cov=cov.lower()).se.values()), expected, rtol=1e-9)
    by_b, nested = fitted(case, cluster="b"), 2 * ("* b" in case["formula"])
    known = np.isfinite(by_b.covariance) | (not nested)  # the clusters' own effects have no variance, nor count in k
    expected = np.array(case["clustered"]) * by_b.df_resid / (by_b.df_resid + nested)
    assert known.any()
    assert_allclose(by_b.covariance[known], expected[known], rtol=1e-7, atol=1e-12)
    assert_allclose(fitted(case, cluster="k", cov="HC0").covariance, case["clustered_hc0"], rtol=1e-7, atol=1e-12)


@pytest.mark.parametrize("case", [case for case in CASES if "vif" in case])
def test_collinearity(case):
    found = fitted(case).collinearity()
    assert_allclose(found["vif"], case["vif"], rtol=1e-9)
    assert_allclose(found.posterior_correlations["Intercept"], case["posterior"], atol=1e-10)


@each_case
def test_statistics(case):
    tests = {row["test"]: row for row in fitted(case).diagnose().tests.rows()}
    assert tests["Bonferroni"]["p_value"] == pytest.approx(case["bonferroni"], rel=1e-8)
    assert tests["Shapiro-Wilk"]["statistic"] == pytest.approx(case["shapiro"], rel=1e-7)
    if "box_cox" in case:
        assert tests["Box-Cox power"]["statistic"] == pytest.approx(case["box_cox"], abs=0.003)
    for name, (statistic, p_value) in case.get("tests", {}).items():
        assert tests[name]["statistic"] == pytest.approx(statistic, rel=1e-9)
        assert name == "Durbin-Watson" or tests[name]["p_value"] == pytest.approx(p_value, rel=1e-8)


@pytest.mark.parametrize("name", ["leverage-one", "weighted-influence"])
def test_influence_cases(name):
    cases = json.loads((TESTS / "cases" / "cases.json").read_text())
    case = next(case for case in cases if case["id"] == name)
    rows = bh.fit(case["formula"], TESTS / "cases" / case["file"], case.get("weights")).rows()
    for column in ("leverage", "cooks_distance"):
        assert_allclose(rows[column], np.array(case["expect"][column], float), rtol=1e-9)
