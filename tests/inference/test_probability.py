"""Probabilities of events, from a fit and from a stated model."""

from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from scipy import stats

import betahat as bh

DATA = pd.read_csv(Path(__file__).parents[1] / "reference/mixed.csv").head(15)
NEW = {"x": [10.0, 14.0]}


def predictive(values):
    """The textbook distribution of a new case in simple regression."""
    x, line = DATA["x"], stats.linregress(DATA["x"], values)
    s = np.sqrt(np.sum((values - line.intercept - line.slope * x) ** 2) / 13)
    scale = s * np.sqrt(1 + 1 / 15 + (np.array(NEW["x"]) - x.mean()) ** 2 / np.sum((x - x.mean()) ** 2))
    return stats.t(13, line.intercept + line.slope * np.array(NEW["x"]), scale)


def chance(model, event, new=NEW):
    return model.probability(event, new)["probability"]


@pytest.mark.parametrize(
    ("response", "transform"),
    [
        ("y", lambda y: y),
        ("log(y)", np.log),
        ("log10(y + 1)", lambda y: np.log10(y + 1)),
        ("log1p(y)", np.log1p),
        ("sqrt(y)", np.sqrt),
        ("I(y^2)", np.square),
        ("I(100 - y/4)", lambda y: 100 - y / 4),
        ("I(1/y)", lambda y: 1 / y),
        ("I(-2/sqrt(y))", lambda y: -2 / np.sqrt(y)),
        ("scale(log(y))", lambda y: (np.log(y) - np.log(DATA["y"]).mean()) / np.log(DATA["y"]).std()),
    ],
)
def test_any_monotone_response(response, transform):
    fit, exact = bh.fit(f"{response} ~ x", DATA), predictive(transform(DATA["y"]))
    above = exact.sf if transform(31.0) > transform(30.0) else exact.cdf
    high, low = above(transform(35.0)), above(transform(30.0))
    assert chance(fit, "y > 35") == pytest.approx(high)
    assert chance(fit, "5 * 7 >= Y") == pytest.approx(1 - high)
    assert chance(fit, "log(y) > log(35)") == pytest.approx(high)
    assert chance(fit, "30 < y < 35") == pytest.approx(low - high)
    assert chance(fit, "y < 30 or y > 35") == pytest.approx(1 - low + high)
    assert chance(fit, f"{response} < {transform(35.0)}") == pytest.approx(exact.cdf(transform(35.0)))
    assert not chance(fit, "y > 35 & y < 30").any()


@pytest.mark.parametrize("response", ["log(y)", "sqrt(y)", "I(1/y)", "I(-2/sqrt(y))"])
def test_a_positive_response_is_above_any_negative_limit(response):
    fit = bh.fit(f"{response} ~ x", DATA)
    assert (chance(fit, "y > -1").tolist(), chance(fit, "y < -1").tolist()) == ([1, 1], [0, 0])


def test_a_tiny_tail_keeps_its_digits():
    fit, exact = bh.fit("y ~ x", DATA), predictive(DATA["y"])
    assert chance(fit, "y > 1e4") == pytest.approx(exact.sf(1e4), rel=1e-9, abs=0)
    assert chance(fit, "y < -1e4") == pytest.approx(exact.cdf(-1e4), rel=1e-9, abs=0)


def test_weights_offsets_and_missing_rows_follow_the_prediction_interval():
    fit, new = bh.fit("y ~ x + offset(z)", DATA, weights="w"), {"x": [30, None], "z": 2, "w": 5}
    table = fit.probability(f"y > {fit.predict(new)['upper'][0]}", new)
    assert table["probability"] == pytest.approx([0.025, np.nan], nan_ok=True)
    assert table["extrapolated"].tolist() == [True, False]


@pytest.mark.parametrize(
    ("formula", "event", "words"),
    [
        ("y ~ x", "x > 3", "'x' is not the response"),
        ("y ~ x", "y == 3", "probability 0"),
        ("y ~ x", "y", "not a comparison"),
        ("y ~ x", "1 > 0", "does not give"),
        ("y ~ x", "y > 'a'", "not a finite number"),
        ("y ~ x", "y > 20,000", "Expected"),
        ("y ~ x", 3, "Expected text"),
        ("abs(u) ~ x", "u > 1", "does not give"),
        ("I(u^2) ~ x", "u > 1", "monotone"),
        ("log(y/z) ~ x", "y > 1", "compares y/z"),
    ],
)
def test_a_bad_event_is_named(formula, event, words):
    with pytest.raises(bh.BetahatError, match=words):
        chance(bh.fit(formula, DATA), event)


def test_a_robust_fit_gives_no_probability():
    with pytest.raises(bh.BetahatError, match="only for the classical model"):
        chance(bh.fit("y ~ x", DATA, cov="HC3"), "y > 30")


def test_a_stated_model():
    coef = {"school": 0.8, "Intercept": 15, "work": 0.5, "female": -3}
    model = bh.population("income ~ school + work + female", coef=coef, sigma=9)
    new = {"school": [12, 16, 16], "work": [10, 5, 0], "female": [True, False, True]}
    assert model.predict(new)["prediction"] == pytest.approx([26.6, 30.3, 24.8])
    assert model.predict(new, 0.9)["upper"][0] == pytest.approx(stats.norm.ppf(0.95, 26.6, 9))
    assert chance(model, "income > 40", new)[2] == pytest.approx(0.04562, abs=5e-6)
    assert chance(model, "income > 200", new)[2] == pytest.approx(stats.norm.sf(200, 24.8, 9), rel=1e-9, abs=0)


@pytest.mark.parametrize(
    ("formula", "coef", "levels"),
    [
        ("y ~ g", [1, 2, 4], {"g": ["c", "a", "b"]}),
        ("y ~ C(g, baseline='c')", {"Intercept": 1, "g[T.a]": 2, "g[T.b]": 4}, None),
        ("y ~ 0 + g", {"g[b]": 5, "g[c]": 1, "g[a]": 3}, None),
    ],
)
def test_stated_factors(formula, coef, levels):
    model = bh.population(formula, coef, 1, levels)
    assert model.predict({"g": ["a", "b", "c"]})["prediction"].tolist() == [3, 5, 1]
    with pytest.raises(bh.BetahatError, match="'d'"):
        model.predict({"g": ["a", "c", "d"]})


def test_a_fit_to_simulated_data_finds_the_stated_model():
    formula = "log(y) ~ x * flag + I(x^2) + offset(z)"
    coef = {"Intercept": 1, "x": 0.2, "flag[T.True]": -1, "I(x^2)": 0.01, "x:flag[T.True]": 0.1}
    model = bh.population(formula, coef, 0.5)
    data = model.simulate(DATA, seed=1, repeat=400)
    fit = bh.fit(formula, data)
    assert fit.test(*(f"{name} = {value}" for name, value in coef.items())).p_value > 0.01
    assert (fit.n, fit.sigma) == (6000, pytest.approx(0.5, rel=0.03))
    assert np.array_equal(data["y"], model.simulate(DATA, seed=1, repeat=400)["y"])
    assert np.mean(data["y"] > 500) == pytest.approx(chance(model, "y > 500", DATA).mean(), abs=0.015)


@pytest.mark.parametrize(
    ("formula", "coef", "sigma", "words"),
    [
        ("y ~ x", [1], 1, "2 numbers"),
        ("y ~ x", {"x": 1}, 1, "No value is given for 'Intercept'"),
        ("y ~ x", {"Intercept": 0, "xx": 1}, 1, "no coefficient 'xx'"),
        ("y ~ x", {"Intercept": 0, "x": 1, "X": 2}, 1, "twice"),
        ("y ~ x", [1, "2"], 1, "finite number"),
        ("y ~ x", [1, 2], -1, "standard deviation"),
        ("y ~ poly(x, 2)", [1, 2, 3], 1, "raw=True"),
        ("y ~ C(g)", [1, 2], 1, "levels="),
        ("~ x", [1, 2], 1, "needs a response"),
    ],
)
def test_a_badly_stated_model_is_named(formula, coef, sigma, words):
    with pytest.raises(bh.BetahatError, match=words):
        bh.population(formula, coef, sigma)


def test_an_unnamed_baseline_is_only_one_that_a_fit_would_have():
    model = bh.population("y ~ g", {"Intercept": 1, "g[T.b]": 2, "g[T.c]": 4}, 1)
    table = model.predict({"g": ["a", "b", "c"]})
    assert (table["prediction"].tolist(), "taken to be 'a'" in table.notes[0]) == ([1, 3, 5], True)
    for levels in (["B"], ["cc"], ["a", "A"]):
        with pytest.raises(bh.BetahatError, match="baseline was not named"):
            model.predict({"g": levels})


def test_a_stated_response_that_can_be_negative_has_no_monotone_square():
    with pytest.raises(bh.BetahatError, match="monotone only"):
        bh.population("y ~ x", [0, 0], 1).probability("y^2 > 4", {"x": 1})
    logged = bh.population("log(y) ~ x", [0, 0], 1)
    assert logged.probability("y^2 > 1", {"x": 1})["probability"] == pytest.approx([0.5])


def test_a_limit_too_many_standard_errors_away_to_count_has_probability_zero():
    assert bh.population("y ~ x", [0, 0], 0.01).probability("y > 1e308", {"x": 1})["probability"][0] == 0


def test_answers_for_each_row_can_be_assigned_back_to_a_frame():
    import pandas as pd

    rng = np.random.default_rng(0)
    frame = pd.DataFrame({"x": rng.normal(size=30)}, index=rng.permutation(30) + 5)
    frame["y"] = 2 * frame["x"] + rng.normal(size=30)
    fit, stated = bh.fit("y ~ x", frame), bh.population("y ~ x", [0, 2], 1)
    fitted = fit.coef["Intercept"] + fit.coef["x"] * frame["x"]
    for model, true in ((fit, fitted), (stated, 2 * frame["x"])):
        for table in (model.predict(frame), model.probability("y > 0", frame)):
            assert frame.assign(found=table.to_pandas()["prediction"])["found"].tolist() == pytest.approx(list(true))
    assert stated.simulate(frame, seed=0).to_pandas().index.equals(frame.index)
