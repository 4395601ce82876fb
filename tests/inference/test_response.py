from functools import partial

import numpy as np
import pytest
from scipy import integrate, special, stats

import betahat as bh
from betahat.inference.response import response_scale, with_smearing
from betahat.inference.smearing import Errors

RNG = np.random.default_rng(0)
X = RNG.uniform(0, 4, 300)
Y = np.exp(1 + 0.2 * X + RNG.normal(0, 0.1, 300))
DATA = {"x": X, "y": Y, "w": RNG.integers(1, 4, 300), "minus": -Y, "mixed": Y - 4, "p": Y / 10}
INVERSES = {
    "sqrt(y)": np.square,
    "I(y^2)": np.sqrt,
    "log(y + 1)": np.expm1,
    "log(y/1000)": lambda t: 1000 * np.exp(t),
    "I(100 * log10(y))": lambda t: 10 ** (t / 100),
    "I(-log(y))": lambda t: np.exp(-t),
    "log(20 - y)": lambda t: 20 - np.exp(t),
    "asinh(y)": np.sinh,
    "scale(y)": lambda t: Y.mean() + t * Y.std(ddof=1),
    "I((y^0.3 - 1)/0.3)": lambda t: (1 + 0.3 * t) ** (1 / 0.3),
    "log(1/p - 1)": lambda t: special.expit(-t),
    "I(minus^2)": lambda t: -np.sqrt(t),
}


def undone(fit, case):
    table = fit.predict(case)
    return table.rows()[0], [table[name][0] for name in table.columns[-4:]]


@pytest.mark.parametrize("response", INVERSES)
def test_median_mean_and_limits(response):
    fit, inverse = bh.fit(f"{response} ~ x", DATA), INVERSES[response]
    row, (median, mean, lower, upper) = undone(fit, {"x": 4})
    centre = row["prediction"]
    expected = integrate.quad(lambda z: inverse(centre + fit.sigma * z) * stats.norm.pdf(z), -6.5, 6.5)[0]
    assert [median, mean] == pytest.approx([inverse(centre), expected], rel=1e-8)
    assert [lower, upper] == pytest.approx(sorted(inverse(row[end]) for end in ("lower", "upper")))


@pytest.mark.parametrize("response", INVERSES)
def test_smearing_under_robust_errors(response):
    fit = bh.fit(f"{response} ~ x", DATA, cov="HC3")
    row, (_, mean, _, _) = undone(fit, {"x": 3})
    assert mean == pytest.approx(INVERSES[response](row["prediction"] + fit.residuals).mean(), rel=1e-9)
    assert undone(bh.Fit(with_smearing(fit._model).without_rows()), {"x": 3})[1][1] == mean


def test_smearing_follows_the_kind_of_weight():
    w = DATA["w"]
    for weighting in ("frequency", "sampling", "precision"):
        fit = bh.fit("log(y) ~ x", DATA, weights="w", weighting=weighting, cov="HC1")
        residuals = np.log(Y) - fit.coef["Intercept"] - fit.coef["x"] * X
        factor = np.average(np.exp(residuals), weights=w)
        if weighting == "precision":
            factor = np.exp(residuals * np.sqrt(w / w.mean())).mean()
        median, mean, *_ = undone(fit, {"x": 1})[1]
        assert mean == pytest.approx(median * factor, rel=1e-10)


@pytest.mark.parametrize("values", [RNG.standard_t(2, 5000) / 10, np.repeat([-1.0, 2.0], 50), np.array([0.5])])
def test_condensed_errors_keep_their_means(values):
    first, *rest = (Errors(values, np.ones(len(values))).condensed() for _ in range(3))
    assert sum(rest, first).mean_of(np.exp) == pytest.approx(np.exp(values).mean(), rel=1e-9)


@pytest.mark.parametrize(("name", "sign"), [("y", 1), ("minus", -1)])
def test_a_reciprocal_has_no_mean_and_may_have_no_limit(name, sign):
    fit = bh.fit(f"I(1/{name}) ~ x", DATA)
    table = fit.predict({"x": [2, 6.5, 20]})
    near, far = (f"{name}_lower", f"{name}_upper")[::sign]
    assert table[f"{name}_median"][:2] == pytest.approx(1 / table["prediction"][:2])
    assert table[near][0] == pytest.approx(1 / table["upper" if sign > 0 else "lower"][0])
    assert table[far][1] == sign * np.inf
    assert np.isnan([*table[f"{name}_mean"], table[f"{name}_median"][2], table[near][2], table[far][2]]).all()
    assert "There is no mean" in table.notes[1] and "In 2 rows" in table.notes[2]


def test_powers_of_values_of_both_signs():
    table = bh.fit("I(mixed^3) ~ x", DATA).predict({"x": [0, 4]})
    assert table["mixed_lower"] == pytest.approx(np.cbrt(table["lower"]))
    for response in ("I(mixed^2)", "I(1/mixed)", "abs(y)", "I(y)", "I(y - x)", "y"):
        assert bh.fit(f"{response} ~ x", DATA).predict({"x": 1}).columns[-1] == "extrapolated"


@pytest.mark.parametrize(
    ("response", "ratio_of", "log_of_base"),
    [
        ("log(y/1000)", "y", 1),
        ("log1p(y)", "1 + y", 1),
        ("log(y + 2)", "y + 2", 1),
        ("I(-100 * log2(y))", "y", -np.log(2) / 100),
        ("log(y / w)", "y / w", 1),
        ("sqrt(y)", "", 0),
    ],
)
def test_which_differences_are_ratios(response, ratio_of, log_of_base):
    scale = response_scale(bh.fit(f"{response} ~ x", DATA)._estimate)
    assert (scale.ratio_of, scale.log_of_base) == (ratio_of, pytest.approx(log_of_base))


@pytest.mark.parametrize(
    "fitting", [bh.fit, bh.average, partial(bh.shrink, method="ridge"), partial(bh.fit_many, by="g")]
)
def test_a_later_date_is_extrapolated_only_if_it_counts_as_more_than_a_season(fitting):
    data = {
        "date": np.datetime64("2020-01-01") + np.arange(60),
        "y": np.random.default_rng(0).normal(size=60),
        "g": "a",
    }
    later = {"date": np.array(["2021-01-04"], "M8[D]"), "g": "a"}
    terms = ["weekday(date)", "fourier(date, 7, 2)", "date + weekday(date)"]
    assert [fitting(f"y ~ {term}", data).predict(later)["extrapolated"][0] for term in terms] == [False, False, True]


def test_a_case_of_weight_zero_has_a_mean_on_a_linear_scale():
    data = {"x": [1, 2, 3, 5], "y": [2, 3, 7, 9], "w": [1, 2, 1, 3]}
    found = bh.fit("I(y / 10) ~ x", data, "w").predict({"x": [4, 4], "w": [0, 1]})
    assert found["y_mean"] == pytest.approx(10 * found["prediction"])
