"""Averages over the rows, against R and against predictions for every row."""

import json
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose

import betahat as bh
from betahat.api.fit import Fit

REFERENCE = Path(__file__).parent.parent / "reference"
R = json.loads((REFERENCE / "effects.json").read_text())


@pytest.fixture(scope="module")
def mixed():
    return pd.read_csv(REFERENCE / "mixed.csv").dropna(subset="y")


@pytest.mark.parametrize("entry", R["averages"], ids=lambda entry: entry["formula"])
def test_average_slopes_agree_with_r(entry, mixed):
    fit = bh.fit(entry["formula"], mixed, weights=entry["weights"], cov=entry["cov"])
    table = fit.slopes(entry["subject"], at=entry["at"] or None)
    assert_allclose([table["slope"][0], table["std_error"][0]], [entry["value"], entry["std_error"]], rtol=1e-6)


def test_a_difference_is_averaged_over_the_rows_jointly(mixed):
    fit = bh.fit("y ~ a * b * log(x) + z", mixed, weights="w")
    high, low = (np.average(fit.predict(mixed.assign(a=a))["prediction"], weights=mixed.w) for a in ("hi", "lo"))
    (row,) = fit.difference({"a": "hi"}, {"a": "lo"}).rows()
    assert_allclose([row["first_mean"], row["difference"]], [high, high - low])
    assert_allclose(fit.means("a", average="rows")["mean"], [high, low])


def test_a_nested_factor_is_averaged_within_its_outer_level(mixed):
    data = mixed.assign(inner=mixed.b + mixed.a)
    fit = bh.fit("y ~ b * x + inner * x", data, weights="w")
    rise = fit.predict(data.assign(x=data.x + 1))["prediction"] - fit.predict(data)["prediction"]
    expected = (data.w * rise).groupby(data.b).sum() / data.w.groupby(data.b).sum()
    assert_allclose(fit.slopes("x", by="b")["slope"], expected)


def test_a_dummy_counts_at_its_mean_among_marginal_means():
    group = np.repeat(np.arange(6), 4)
    data = pd.DataFrame({"arm": list("ab") * 12, "y": 10.0 * group + np.tile([0, 1, 0.5, 2], 6)})
    data = data.assign(**{f"g{level}": 1 * (group == level) for level in range(1, 6)})
    assert_allclose(bh.fit("y ~ arm + g1 + g2 + g3 + g4 + g5", data).means("arm")["mean"], data.groupby("arm").y.mean())


@pytest.mark.parametrize("formula", ["y ~ log(x) * b + poly(z, 3) * a", "y ~ sqrt(x) + I(x / z) + u * a * flag"])
def test_a_saved_model_keeps_its_averages(formula, mixed, tmp_path):
    fit = bh.fit(formula, mixed, weights="w")
    fit.save(tmp_path / "model.json")
    loaded = bh.load(tmp_path / "model.json")
    for ask in (lambda one: one.slopes("x"), lambda one: one.slopes("z", by="a"), Fit.effects):
        assert str(ask(loaded)) == str(ask(fit))


def test_without_rows_the_cross_products_answer_and_the_rest_is_not_called_an_average(mixed):
    fit = bh.fit("y ~ u * a * b + sqrt(x)", mixed, weights="w")
    bare = Fit(fit._model.without_rows())
    assert str(bare.slopes("u")) == str(fit.slopes("u"))
    table = bare.slopes("x")
    assert table["slope"][0] == pytest.approx(fit.coef["sqrt(x)"] / 2 / np.average(mixed.x, weights=mixed.w) ** 0.5)
    assert table.title.startswith("Slope") and "no average over the rows" in " ".join(table.notes)
    (sentence,) = (text for text in bare.effects().sentences if " of x," in text)
    assert "at the means" in sentence and "average" not in sentence


def test_a_root_has_no_average_slope_at_zero_and_both_ways_out_work():
    x = np.arange(20.0)
    fit = bh.fit("y ~ sqrt(x)", {"x": x, "y": 3 * np.sqrt(x)})
    with pytest.raises(bh.ModelError, match=r"no average.*at=.*slope in sqrt\(x\)"):
        fit.slopes("x")
    assert_allclose([fit.slopes("sqrt(x)")["slope"][0], fit.slopes("x", at={"x": 9})["slope"][0]], [3, 0.5])
    assert fit.effects().sentences == ("For each further unit of sqrt(x), y is 3 higher.",)


def test_averages_keep_their_digits_far_from_the_origin(mixed):
    data = mixed.assign(z=(mixed.z * 500).round())
    near, far = (bh.fit("y ~ a * b * (z + I(z^2))", data.assign(z=data.z + shift)) for shift in (0, 1.7e9))
    for name in ("difference", "std_error"):
        assert_allclose(*(one.difference({"a": "hi"}, {"a": "lo"})[name] for one in (far, near)), rtol=1e-7)
    assert_allclose(far.slopes("z")["slope"], near.slopes("z")["slope"], rtol=1e-7)


def test_depreciation_is_given_only_where_something_declines():
    x = np.arange(10.0)
    growing, declining = (bh.fit("log(y) ~ x", {"x": x, "y": rate**x}).slopes("x") for rate in (1.2, 0.8))
    assert not {"retained", "depreciation"} & set(growing.columns)
    assert_allclose([declining["retained"][0], declining["depreciation"][0]], [0.8, 0.2])


def test_an_equation_averages_the_other_factors_over_the_rows(mixed):
    fit = bh.fit("y ~ x * a * b * flag", mixed, weights="w")
    at = [np.average(fit.predict(mixed.assign(a="lo", x=x))["prediction"], weights=mixed.w) for x in (0, 1)]
    assert_allclose(fit.equations(by="a").table["estimate"][2:], [at[0], at[1] - at[0]])
