"""Typed hypotheses, comparisons of fits, and fits side by side."""

import json
from pathlib import Path

import numpy as np
import pandas as pd
import pytest

import betahat as bh

TESTS = Path(__file__).parents[1]
MIXED = pd.read_csv(TESTS / "reference/mixed.csv")
R = json.loads((TESTS / "reference/questions.json").read_text())


def close(value, rel=1e-8):
    return pytest.approx(value, rel=rel, abs=0)


@pytest.mark.parametrize("cov", ["classical", "HC3"])
@pytest.mark.parametrize("case", R["hypotheses"], ids=lambda case: "; ".join(case["hypotheses"]))
def test_hypotheses_against_car(case, cov):
    test = bh.fit(case["formula"], MIXED, weights=case["weights"], cov=cov).test(*case["hypotheses"])
    assert (test.df, test.sum_sq, [test.f, test.p_value]) == (case["df"], close(case["sum_sq"]), close(case[cov]))


def test_one_coefficient_is_its_t_test():
    fit = bh.fit("y ~ x * b + log(z) + I(u^2) + poly(m, 2)", MIXED)
    for row in fit.coefficients(0.9).rows():
        test = fit.test(f"{row['term']} = 0", level=0.9)
        assert (test.f, test.p_value, fit.test(row["term"]).f) == close((row["t"] ** 2, row["p_value"], test.f))
        assert (test.table["lower"][0], test.table["upper"][0]) == close((row["lower"], row["upper"]))


def test_odd_names():
    data = MIXED.rename(columns={"x": "sale price", "z": "a-b", "u": "2019", "m": "sale"})
    data["b"] = data["b"].replace({"north": "<= 5, or so", "west": "x + y"})
    fit = bh.fit("y ~ `sale price` + `a-b` + `2019` + sale + C(b, baseline='east')", data)
    plain = bh.fit("y ~ x + z + u + m + b", MIXED)
    assert fit.test("sale price = 2*a-b - `2019` + sale").f == close(plain.test("x = 2*z - u + m").f)
    assert fit.test("b[T.<= 5, or so] = b[x + y], a-b").f == close(plain.test("b[T.north] = b[T.west]", "z").f)


def test_equations_that_follow_from_others_add_nothing():
    fit = bh.fit("y ~ x + z + u + b", MIXED)
    test = fit.test("x = z", "z = u + 1", "x - u = 1", "b", "b[T.west] = b[T.north]")
    assert (test.df, test.f) == (4, close(fit.test(["x = z = u + 1", "b"]).f))


def test_only_what_is_estimable_is_tested():
    fit = bh.fit("y ~ x + z + total", MIXED)
    assert fit.test("x + total = 1").f == close(bh.fit("y ~ x + z", MIXED).test("x = 1").f)
    assert (fit.test("x", "z", "total").df, fit.test("x", "total").df) == (2, 1)
    for typed in ("x = 1", "total = 0", "x"):
        with pytest.raises(bh.BetahatError, match=f"'{typed}' cannot be"):
            fit.test(typed)


@pytest.mark.parametrize(
    ("typed", "words"),
    [
        ("zz", "no term 'zz'"),
        ("x = zz", "no coefficient 'zz'"),
        ("b[T.south] = 0", r"no coefficient 'b\[T.south\]'"),
        ("x:z = 0", "no coefficient 'x:z'"),
        ("b = 1", "several coefficients"),
        ("x * z = 1", "not linear"),
        ("log(x) = 1", "not linear"),
        ("x = ", "the text ends"),
        ("= 0", "Expected"),
        ("x = 1/0", "not a finite number"),
        ("x/0 = 1", "divides by zero"),
        ("x = 'a'", "'a'"),
        ("x > 0", "inequality"),
        ("x - z", "'= 0' missing"),
        ("x = x", "says nothing"),
        ("x = 1, x = 2", "contradicts"),
        ("x, x = 2", "contradicts"),
        ("__import__('os') = 0", "no function"),
        (" ", "is text"),
        (3, "is text"),
        ([], "at least one"),
    ],
)
def test_a_bad_hypothesis_is_named(typed, words):
    with pytest.raises(bh.BetahatError, match=words):
        bh.fit("y ~ x + z + b", MIXED).test(typed)


def test_a_main_effect_under_an_interaction_is_explained():
    assert "keeps x:b" in bh.fit("y ~ x * b", MIXED).test("b").notes[0]


def test_in_an_exact_fit_a_true_equation_is_undefined():
    x = np.array([0.1, 0.7, 1.3, 2.9, 3.3])
    fit = bh.fit("y ~ x", {"x": x, "y": 0.7 + 0.3 * x})
    assert np.isnan(fit.test("x = 0.3").f)
    assert fit.test("x = 0.31").p_value == 0


@pytest.mark.parametrize("case", R["comparisons"], ids=lambda case: f"{case['small']} in {case['big']}")
def test_comparisons_against_r(case):
    rows = MIXED.dropna(subset="m") if case["big"].endswith("m") else MIXED
    small, big = (bh.fit(case[which], rows, weights=case["weights"]) for which in ("small", "big"))
    whole = bh.fit(case["big"], MIXED, weights=case["weights"])
    for test in (bh.compare(small, big), bh.compare(big, small), bh.compare(case["small"], whole)):
        assert [test.df, test.sum_sq, test.f, test.p_value] == close(
            [case[k] for k in ("df", "sum_sq", "f", "p_value")]
        )


@pytest.mark.parametrize(
    ("small", "big", "words"),
    [
        ("y ~ u", "y ~ x + z", "column u is not a combination"),
        ("y ~ x", "y ~ z", "not nested"),
        ("y ~ log(z)", "y ~ poly(z, 6)", r"column log\(z\)"),
        ("y ~ x", "y ~ 0 + x + z + u", "column Intercept"),
        ("y ~ x + offset(u)", "y ~ x + z", "offsets differ"),
        ("y ~ x", "log(y) ~ x + z", "responses differ"),
        ("y ~ x", "y ~ x + m", "different rows, 198 and 187.*missing m"),
        ("y ~ z + I(z^2)", "y ~ poly(z, 2)", "the same model"),
        ("y ~ x + z", "y ~ x + z + total", "the same model"),
    ],
)
def test_a_comparison_is_refused_with_its_cause(small, big, words):
    with pytest.raises(bh.BetahatError, match=words):
        bh.compare(bh.fit(small, MIXED), bh.fit(big, MIXED))


def test_other_weights_or_values_are_refused():
    big = bh.fit("y ~ x + z", MIXED, weights="w")
    shuffled = MIXED.assign(x=MIXED["x"].where(MIXED["y"].isna(), MIXED["x"][MIXED["y"].notna()].shift(-1)))
    for data, weights, words in [
        (MIXED, None, "weights differ"),
        (MIXED.assign(w=MIXED["w"] * 2), "w", "'w' differ"),
        (MIXED.assign(y=MIXED["y"] + 1), "w", "'y' differ"),
        (shuffled.fillna({"x": 10}), "w", "'x' differ"),
    ]:
        with pytest.raises(bh.BetahatError, match=words):
            bh.compare(bh.fit("y ~ x", data, weights=weights), big)
    complete = MIXED.dropna(subset="y")
    paired_otherwise = complete.assign(x=complete["x"].to_numpy()[::-1])
    with pytest.raises(bh.BetahatError, match="not the same ones"):
        bh.compare(bh.fit("y ~ x", paired_otherwise), bh.fit("y ~ x + z", complete))
    with pytest.raises(bh.BetahatError, match="takes least-squares fits"):
        bh.compare(big, "y ~ x")


def test_the_case_of_different_rows():
    cases = json.loads((TESTS / "cases/cases.json").read_text())
    case = next(case for case in cases if case["id"] == "compare-different-rows")
    path, expect = TESTS / "cases" / case["file"], case["expect"]["compare"]
    big = bh.fit(case["formula"], path)
    with pytest.raises(bh.BetahatError, match=" and ".join(expect["either_error_mentions"])):
        bh.compare(bh.fit(expect["smaller"], path), big)
    test = bh.compare(expect["smaller"], big)
    assert {"df": test.df, "sum_sq": test.sum_sq, "F": test.f, "p": test.p_value} == close(expect["or_on_common_rows"])


def test_nesting_is_found_in_badly_conditioned_columns():
    rng = np.random.default_rng(5)
    data = {"year": np.repeat(np.arange(1990, 2020), 2), "y": rng.normal(size=60)}
    raw = ["year", "I(year^2)", "I(year^3)", "I(year^4)"]
    expected = bh.fit("y ~ poly(year, 4)", data).test("poly(year, 4)[4]").f
    for small, big in [(" + ".join(raw[:3]), "poly(year, 4)"), ("poly(year, 3)", " + ".join(raw))]:
        assert bh.compare(bh.fit(f"y ~ {small}", data), bh.fit(f"y ~ {big}", data)).f == close(expected, 1e-5)
    with pytest.raises(bh.BetahatError, match="not nested"):
        bh.compare(bh.fit("y ~ log(year)", data), bh.fit("y ~ year + sin(year)", data))


def test_robust_comparisons_are_wald_tests_in_any_spelling():
    big = bh.fit("y ~ z + I(z^2) + b", MIXED, cov="HC3")
    assert bh.compare(bh.fit("y ~ poly(z, 2)", MIXED), big).f == close(big.test("b").f)
    assert bh.compare("y ~ z", big).f == close(big.test("b", "I(z**2)").f)


def test_lags_and_files(tmp_path):
    big = bh.fit("y ~ lag(y, 1) + lag(y, 2) + C(k)", TESTS / "reference/mixed.csv")
    numeric = bh.fit("y ~ lag(y, 1) + lag(y, 2) + k", TESTS / "reference/mixed.csv")
    assert bh.compare(numeric, big).sum_sq == close(numeric.sse - big.sse)
    assert bh.compare(numeric.formula, big).sum_sq == close(numeric.sse - big.sse)
    assert bh.compare("y ~ lag(y, 1) + C(k)", big).f == close(big.test("lag(y,2)").f)


def test_loaded_models_compare_where_their_summaries_suffice(tmp_path):
    def loaded(formula):
        bh.fit(formula, MIXED).save(tmp_path / "model.json")
        return bh.load(tmp_path / "model.json")

    assert bh.compare(loaded("y ~ b + x"), loaded("y ~ x * b")).f == close(bh.fit("y ~ x * b", MIXED).test("x:b").f)
    with pytest.raises(bh.BetahatError, match="needs the fitted rows"):
        bh.compare(loaded("y ~ k"), loaded("y ~ C(k)"))


def test_side_by_side(tmp_path):
    line = {"x": [1, 2, 3, 4], "y": [1, 3, 2, 6], "z": [0, 0, 1, None]}
    table = bh.side_by_side({"mean": bh.fit("y ~ 1", line), "line": bh.fit("y ~ x", line)})
    assert table.rows()[1] == {"term": "x", "mean": "", "line": "1.40 (0.65)"}
    assert table.rows()[3] == {"term": "R²", "mean": "0.0000", "line": "0.7000"}
    table.save(tmp_path / "models.tex")
    assert "$(0.65)$" in (tmp_path / "models.tex").read_text()
    assert "different rows, 4 and 3" in bh.side_by_side(bh.fit("y ~ x", line), bh.fit("y ~ z", line)).notes[-1]
    crossed = bh.side_by_side(bh.fit("y ~ x * a", MIXED), bh.fit("y ~ a * x", MIXED), stars=True)
    assert crossed["(1)"].tolist() == crossed["(2)"].tolist()
    assert crossed["(1)"][0].endswith(")***")
    with pytest.raises(bh.BetahatError, match="all different"):
        bh.side_by_side(bh.fit("y ~ x", line), names=["a", "b"])


def test_common_or_separate_depreciation(reference_data):
    cars = pd.read_csv(reference_data / "worked/used_mercedes.csv")
    cars["logged"] = np.log(cars["price"])
    centred = cars[["age", "logged"]] - cars.groupby("model")[["age", "logged"]].transform("mean")
    sums = (
        pd.DataFrame({"xx": centred["age"] ** 2, "xy": centred["age"] * centred["logged"]}).groupby(cars["model"]).sum()
    )
    pooled = sums["xy"].sum() / sums["xx"].sum()
    explained = (sums["xy"] ** 2 / sums["xx"]).sum()
    f = (explained - pooled * sums["xy"].sum()) / 4 / (((centred["logged"] ** 2).sum() - explained) / 390)
    common, separate = bh.fit("log(price) ~ age + model", cars), bh.fit("log(price) ~ age * model", cars)
    assert [bh.compare(common, separate).f, separate.test("age:model").f] == close([f, f])
    assert np.median(common.posterior(seed=1).derive("1 - exp(age)")) == close(1 - np.exp(pooled), 2e-3)
    last = separate.posterior(seed=1).derive(f"1 - exp(age + age:model[T.{sums.index[-1]}])")
    assert np.median(last) == close(1 - np.exp(sums["xy"].iloc[-1] / sums["xx"].iloc[-1]), 1e-2)


def test_latitude_by_longitude(reference_data):
    data = pd.read_csv(reference_data / "worked/us_march_temperature.csv").dropna()
    columns = np.column_stack([np.ones(len(data)), data["latitude"], data["longitude"]])
    crossed = np.column_stack([columns, data["latitude"] * data["longitude"]])
    before, after = (np.linalg.lstsq(own, data["tmax"])[1][0] for own in (columns, crossed))
    test = bh.fit("tmax ~ latitude * longitude", data).test("longitude:latitude")
    assert test.f == close((before - after) / after * (len(data) - 4))


def test_a_contrast_is_never_taken_for_a_mean():
    with pytest.raises(bh.BetahatError, match=r"no coefficient 'species\[T.Gentoo\]'"):
        bh.fit("body_mass_g ~ 0 + species", bh.example("penguins")).test("species[T.Gentoo] = 0")


def test_names_may_come_as_a_column_of_a_table_but_not_as_a_mapping():
    fit = bh.fit("price ~ area + age", bh.example("houses"))
    assert fit.test(fit.coefficients()["term"][1:]).f == pytest.approx(fit.f)
    with pytest.raises(bh.BetahatError, match="A hypothesis is text"):
        fit.test({"age": 1})
