"""Sums of squares and ANOVA against R, exact arithmetic, and what must not change them."""

import json
from fractions import Fraction
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from exact import digits

import betahat as bh

TESTS = Path(__file__).parents[1]
MIXED = pd.read_csv(TESTS / "reference/mixed.csv")
R = json.loads((TESTS / "reference/questions.json").read_text())


def assert_agrees(table, expected):
    """R leaves out a term that has no degrees of freedom, or gives it none."""
    df = np.nan_to_num(np.array(expected["df"], float))
    assert table["df"][:-1].tolist() == df.tolist()
    for name in ("sum_sq", "f", "p_value"):
        if expected[name]:
            assert table[name][:-1][df > 0] == pytest.approx(np.array(expected[name], float)[df > 0], rel=1e-8, abs=0)
    assert np.isnan(table["f"][:-1][df == 0]).all()
    assert all(term in " ".join(table.notes) for term in table["term"][:-1][df == 0])


@pytest.mark.parametrize("case", R["analyses"], ids=lambda case: f"{case['formula']} {case['weights']}")
def test_against_r(case):
    fit = bh.fit(case["formula"], MIXED, weights=case["weights"])
    for kind, expected in enumerate(case["classical"], 1):
        assert_agrees(fit.anova(kind), expected)
    assert fit.anova(1)["share"].sum() == pytest.approx(1)
    robust = bh.fit(case["formula"], MIXED, weights=case["weights"], cov="HC3")
    for kind, expected in enumerate(case["HC3"] or [], 2):
        assert_agrees(robust.anova(kind), expected)
        assert "Wald" in " ".join(robust.anova(kind).notes)


@pytest.mark.parametrize("case", R["marginal"], ids=lambda case: case["formula"])
def test_type_3_tests_the_marginal_means_as_emmeans_does(case):
    rows = {row["term"]: row for row in bh.fit(case["formula"], MIXED).anova(3).rows()}
    assert [rows[term]["df"] for term in case["term"]] == case["df"]
    assert [rows[term]["f"] for term in case["term"]] == pytest.approx(case["f"], abs=6e-4)  # it rounds them


@pytest.mark.parametrize("right", ["b * g * a", "x * b * g", "b / g + x", "0 + b * g", "b:g + b:a", "b:g + x:g"])
def test_type_3_is_the_same_for_any_baseline(right):
    data = MIXED.dropna(subset="g")
    turned = data.assign(
        b=pd.Categorical(data["b"], ["west", "east", "north"]),
        g=pd.Categorical(data["g"], list("srqp")),
        a=pd.Categorical(data["a"], ["lo", "hi"]),
    )
    one, other = (bh.fit(f"y ~ {right}", own).anova(3) for own in (data, turned))
    assert one["df"].tolist() == other["df"].tolist()
    assert one["sum_sq"] == pytest.approx(other["sum_sq"], rel=1e-9)


def test_what_empty_cells_and_nesting_leave_untested_is_named():
    assert "b (1 of 2 df), g (2 of 3 df) and b:g (5 of 6 df)" in bh.fit("y ~ b * g", MIXED).anova(3).notes[0]
    nested = MIXED.assign(site=MIXED["b"] + MIXED["a"])
    assert "No test is possible of b:" in bh.fit("y ~ b + site", nested).anova().notes[0]
    by_label, by_number = bh.fit("y ~ b / site", nested).anova(), bh.fit("y ~ b / a", nested).anova()
    assert by_label["f"] == pytest.approx(by_number["f"], nan_ok=True)


def test_the_order_of_the_formula_is_the_order_of_type_1():
    case = next(case for case in json.loads((TESTS / "cases/cases.json").read_text()) if case["id"] == "type1-order")
    rows = bh.fit(case["formula"], TESTS / "cases" / case["file"]).anova(1).rows()
    assert [row["term"] for row in rows] == ["x", "g", "Residuals"]
    for row, expected in zip(rows, case["expect"]["anova_type1"].values(), strict=False):
        found = {"df": row["df"], "sum_sq": row["sum_sq"], "F": row["f"], "p": row["p_value"]}
        assert found == pytest.approx(expected, rel=1e-9, abs=0)


def exact_f(y, groups):
    def squares(values):
        values = list(map(Fraction, values))
        return sum(value**2 for value in values) - sum(values) ** 2 / len(values)

    labels = np.unique(groups)
    within = sum(squares(y[groups == label]) for label in labels)
    return float((squares(y) - within) / (len(labels) - 1) / (within / (len(y) - len(labels))))


def assert_13_digits(data):
    fit, true = bh.fit("y ~ C(group)", data), exact_f(data["y"], data["group"])
    found = [fit.sums_of_squares()["f"][0], fit.test("group").f, bh.compare("y ~ 1", fit).f]
    assert digits([*found, *(fit.anova(kind)["f"][0] for kind in (1, 2, 3))], [true] * 6) >= 13


@pytest.mark.parametrize("name", ["SiRstv", "AtmWtAg", *(f"SmLs0{i}" for i in range(1, 10))])
def test_nist(reference_data, name):
    y, group = np.loadtxt(reference_data / f"nist-anova/{name}.csv", delimiter=",", skiprows=1).T
    assert_13_digits({"y": y, "group": group})


def test_twelve_constant_leading_digits_cost_none():
    rng = np.random.default_rng(0)
    group = rng.integers(0, 9, 500)
    assert_13_digits({"y": 1e12 + group / 10 + rng.normal(0, 0.1, 500), "group": group})


def test_a_large_mean_changes_no_table():
    data = MIXED.assign(y=(MIXED["y"] * 1000).round())
    for kind in (1, 2, 3):
        near, far = (bh.fit("y ~ b * g + x * a", own).anova(kind) for own in (data, data.assign(y=data["y"] + 2.0**48)))
        assert far["f"] == pytest.approx(near["f"], rel=1e-11, nan_ok=True)


def test_sums_of_squares():
    table = bh.fit("y ~ x", {"x": [1, 2, 3, 4], "y": [1, 3, 2, 6]}).sums_of_squares()
    assert table["df"].tolist() == [1, 2, 3]
    assert table["sum_sq"] == pytest.approx([9.8, 4.2, 14])
    assert (table["f"][0], table["share"][0]) == pytest.approx((9.8 / 2.1, 0.7))
    uncentred = bh.fit("y ~ 0 + x", {"x": [1, 2, 3, 4], "y": [1, 3, 2, 6]}).sums_of_squares()
    assert (uncentred["df"][2], uncentred["sum_sq"][2]) == (4, pytest.approx(50))
    assert "uncentred" in uncentred.notes[0]


def test_what_is_undefined_is_not_noise():
    x, z = np.array([0.1, 0.7, 1.3, 2.9, 3.3]), np.array([0.3, 0.1, 0.9, 0.2, 0.5])
    exact = bh.fit("y ~ z + x", {"x": x, "z": z, "y": 0.7 + 0.3 * x}).anova()
    assert (exact["sum_sq"][0], exact["p_value"][1]) == (0, 0)
    assert np.isnan(exact["f"][0])
    saturated = bh.fit("y ~ x", {"x": [1, 2], "y": [3, 5]}).anova()
    assert np.isnan(saturated["f"]).all()
    assert "as many coefficients as rows" in saturated.notes[0]
    assert bh.fit("y ~ 1", MIXED).anova(3)["term"].tolist() == ["Residuals"]
    with pytest.raises(bh.BetahatError, match="1, 2 or 3"):
        bh.fit("y ~ 1", MIXED).anova(4)


def test_a_loaded_model_answers(tmp_path):
    fit = bh.fit("y ~ b * g + x", MIXED, weights="w")
    fit.save(tmp_path / "model.json")
    assert str(bh.load(tmp_path / "model.json").anova(3)) == str(fit.anova(3))


def test_salaries_cross_classified(reference_data):
    data = pd.read_csv(reference_data / "worked/salary.csv")
    e, m = pd.get_dummies(data["E"]).to_numpy(float), data[["M"]].to_numpy(float)
    x = np.column_stack([np.ones(46), data["X"]])

    def sse(*parts):
        return np.linalg.lstsq(np.hstack([x, *parts]), data["S"])[1][0]

    e = e[:, 1:]
    by_hand = [sse(m) - sse(e, m), sse(e) - sse(e, m), sse(e, m) - sse(e, m, e * m), sse(e, m, e * m)]
    assert bh.fit("S ~ X + C(E) * C(M)", data).anova()["sum_sq"][1:] == pytest.approx(by_hand, rel=1e-10)
