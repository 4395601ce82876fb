"""An average as users meet it: predictions, scores, files, pictures, the command, and what is refused."""

import json
import pickle

import numpy as np
import pandas as pd
import pytest
from click.testing import CliRunner

import betahat as bh
from betahat.cli import main
from betahat.estimation import saved

FORMULA = "log(price) ~ log(area) * type + ns(age, df=3) + bedrooms + longitude"


@pytest.fixture(scope="module")
def houses():
    return pd.read_csv(f"{bh.__path__[0]}/data/houses.csv")


@pytest.fixture(scope="module")
def result(houses):
    return bh.average(FORMULA, houses[::10])


def same(first, second):
    assert first.columns == second.columns
    for name in first.columns:
        assert first[name] == pytest.approx(second[name], rel=1e-8, nan_ok=True), name


def test_new_cases_are_handled_as_a_fit_handles_them(houses, result):
    new = houses[1::4].copy()
    new.loc[1, "age"], new.loc[5, "type"], new.loc[9, "area"], new.loc[13, "area"] = np.nan, "tent", -1, 90_000
    fit = bh.fit(FORMULA, houses[::10])
    found, expected = (model.predict(new, on_error="nan") for model in (result, fit))
    assert found.columns == expected.columns
    assert found["extrapolated"].tolist() == expected["extrapolated"].tolist()
    assert np.isnan(found["price_upper"]).tolist() == np.isnan(expected["price_upper"]).tolist()
    assert set(found.notes) - set(expected.notes) == {"Both intervals include the doubt about the model."}
    assert set(expected.notes) < set(found.notes)
    assert found.to_pandas().index.equals(new.index)
    with pytest.raises(bh.DataError, match="on_error"):
        result.predict(new)
    assert len(result.predict(new[:0])) == 0


@pytest.mark.parametrize("response", ["log(price)", "sqrt(price)", "I(1/price)", "I(price/1000)"])
def test_one_model_with_a_huge_g_is_least_squares_in_the_own_unit_too(houses, response):
    formula, d = f"{response} ~ log(area) + type + offset(0 * age)", houses
    one = bh.average(formula, d, "log(area) + type", g=1e15, weights="area")
    found, expected = (model.predict(houses[:3]) for model in (one, bh.fit(formula, d, "area")))
    for name in expected.columns:  # S is over n - 1, and s² over n - k
        assert found[name] == pytest.approx(expected[name], rel=1e-9 if "prediction" in name else 0.02, nan_ok=True)


def test_an_offset_is_taken_off_and_put_back(houses):
    d = houses[::10].assign(rest=lambda d: np.log(d.price / d.area))
    found = bh.average("log(price) ~ age + lot + offset(log(area))", d).predict(d[:3])
    assert found["upper"] == pytest.approx(
        bh.average("rest ~ age + lot", d).predict(d[:3])["upper"] + np.log(d.area[:3])
    )


def test_score(houses, result):
    new = houses[3::10]
    score, found, observed = result.score(new, 0.8), result.predict(new, 0.8), np.log(new.price.to_numpy())
    assert score.rmse == pytest.approx(np.sqrt(np.mean((observed - found["prediction"]) ** 2)))
    assert score.coverage == pytest.approx(np.mean((found["lower"] <= observed) & (observed <= found["upper"])))
    assert score.own_unit.rmse == pytest.approx(np.sqrt(np.mean((new.price - found["price_mean"]) ** 2)))


def test_saved_and_pickled_averages_give_the_same_answers(houses, result, tmp_path):
    result.save(tmp_path / "average.json")
    for copy in (bh.load(tmp_path / "average.json"), pickle.loads(pickle.dumps(result))):  # noqa: S301
        assert str(copy) == str(result)
        same(copy.predict(houses[:300]), result.predict(houses[:300]))


@pytest.mark.parametrize(
    "change", [{"models": ["fffff"]}, {"g": -1}, {"n": "many"}, {"leading": []}, {"lengths": [1]}, {"weights": None}]
)
def test_a_damaged_file_is_named_as_such(result, tmp_path, change):
    path = tmp_path / "average.json"
    result.save(path)
    saved.write(path, "average", json.loads(path.read_text())["content"] | change)
    with pytest.raises(bh.DataError, match="damaged"):
        bh.load(path)


def test_the_picture_shows_prior_and_posterior(result):
    (axes,) = result.plot().axes
    assert [label.get_text() for label in axes.get_yticklabels()] == result.terms["term"].tolist()
    for line, name in zip(axes.lines, ("prior_inclusion", "inclusion"), strict=True):
        assert line.get_xdata() == pytest.approx(result.terms[name])
    assert len(result.plot("models").axes[0].lines[1].get_xdata()) == result.models["size"].sum()


def test_the_command(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)

    def run(*arguments):
        return CliRunner().invoke(main, arguments)

    formula = "body_mass_g ~ species * sex + island"
    printed = run("average", formula, "example:penguins", "--keep", "island", "--json", "--save", "a.json").stdout
    expected = bh.average(formula, bh.example("penguins"), "island")
    assert json.loads(printed) == json.loads(json.dumps(expected.to_dict()))
    assert run("average", "a.json").stdout.split() == str(expected).split()
    assert run("predict", "a.json", "example:penguins", "--level", "0.5", "-o", "p.csv").exit_code == 0
    wanted = expected.predict(bh.example("penguins"), 0.5)["upper"]
    assert pd.read_csv("p.csv")["upper"].to_numpy() == pytest.approx(wanted, nan_ok=True)
    assert "--cluster" in run("average", formula, "example:penguins", "--cluster", "island").stderr
    assert run("anova", "a.json").exit_code == 2


@pytest.mark.parametrize(
    ("formula", "options", "reason"),
    [
        ("price ~ age", {"cov": "HC3"}, "does not go with cov="),
        ("price ~ age", {"cluster": "type"}, "does not go with cluster="),
        ("price ~ age", {"errors": "AR(1)"}, "does not go with errors="),
        ("price ~ age", {"weights": "area", "weighting": "sampling"}, "does not go with weighting="),
        ("price ~ 1", {}, "no terms"),
        ("price ~ 0 + type + age", {}, "Keep the intercept"),
        ("price ~ age:type + age:central_air", {}, "Add age"),
        ("I(0 * price) ~ age", {}, "constant"),
        ("price ~ age", {"exclude": range(4, 294)}, "at least 4"),
        ("price ~ latitude + I(latitude^2) + I(latitude^3) + I(latitude^4)", {}, "Centre"),
        ("price ~ age", {"keep": "lot"}, "lot"),
        ("price ~ age", {"g": 0}, "g must be"),
        ("price ~ age", {"draws": 3}, "draws must be"),
        ("price ~ age", {"method": "exact", "draws": 1000}, "samples nothing"),
        ("price ~ age", {"method": "best"}, "method"),
        ("price ~ (. - neighborhood - type)^2", {"method": "exact"}, "too many models"),
    ],
)
def test_refusals(houses, formula, options, reason):
    with pytest.raises(bh.BetahatError, match=reason):
        bh.average(formula, houses[::10], **options)
