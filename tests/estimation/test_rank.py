"""A column is aliased when the rounding of the inputs can explain what is left of it, and only then."""

import numpy as np
import pytest

import betahat as bh


@pytest.mark.parametrize("seed", range(40))
def test_planted_dependencies(seed):
    rng = np.random.default_rng(seed)
    n, k = int(rng.choice([30, 500])), int(rng.integers(3, 14))
    columns, planted = [], []
    for j in range(k):
        if j > 1 and rng.random() < 0.35:
            one, other = rng.choice(j, 2, replace=False)
            sizes = [np.abs(columns[i]).max() for i in (one, other)]
            columns.append((columns[one] / sizes[0] + rng.uniform(0.3, 2) * columns[other] / sizes[1]) * 7.3)
            planted.append(f"x{j}")
        else:
            columns.append((rng.normal(size=n) + 10 ** rng.uniform(-1, 3)) * 10.0 ** rng.integers(-8, 8))
    data = {"y": rng.normal(size=n), **{f"x{j}": column for j, column in enumerate(columns)}}
    fit = bh.fit("y ~ .", data)
    assert list(fit.aliased) == planted
    without = bh.fit("y ~ .", {name: values for name, values in data.items() if name not in planted})
    assert {name: fit.coef[name] for name in without.coef} == pytest.approx(without.coef, rel=1e-9)
    assert fit.predict(data)["upper"] == pytest.approx(without.predict(data)["upper"], abs=1e-6)
    if planted:
        assert np.isnan(fit.predict(data | {planted[0]: data[planted[0]] * 1.001})["prediction"]).all()


@pytest.mark.parametrize(
    ("formula", "kind"),
    [
        ("y ~ a + b + total", np.float64),
        ("y ~ a + b + total", np.float32),
        ("y ~ center(a) + center(b) + center(total)", np.float64),
        ("y ~ b + I(total - a)", np.float64),
        ("y ~ log(a) + log(b) + log(a * b)", np.float64),
        ("y ~ poly(b, 2) + I(b^2)", np.float64),
    ],
)
def test_sums_that_hold_in_decimals(formula, kind):
    rng = np.random.default_rng(0)
    a, b = (1e4 + rng.normal(size=200)).round(2), rng.uniform(1, 9, 200).round(2)
    data = {"a": a.astype(kind), "b": b.astype(kind), "total": (a + b).round(2).astype(kind), "y": rng.normal(size=200)}
    fit = bh.fit(formula, data)
    assert fit.aliased == (list(fit.coef)[-1],)


def test_a_copy_written_to_fifteen_digits():
    rng = np.random.default_rng(1)
    miles = rng.uniform(100, 200, 50)
    km = np.array([float(f"{value:.15g}") for value in miles * 1.609344])
    assert bh.fit("y ~ miles + km", {"miles": miles, "km": km, "y": rng.normal(size=50)}).aliased == ("km",)


def test_nested_factors_with_a_slope_in_each_cell():
    rng = np.random.default_rng(2)
    room = np.arange(240) % 12
    data = {"school": room // 3, "room": room, "x": rng.normal(50, 5, 240), "y": rng.normal(size=240)}
    fit, plain = bh.fit("y ~ C(school) + C(room) * x", data), bh.fit("y ~ C(room) * x", data)
    assert (len(fit.aliased), fit.df_resid) == (3, 216)
    assert fit.predict(data)["lower"] == pytest.approx(plain.predict(data)["lower"])
    by_hand = [
        sum(np.nan_to_num(fit.coef.get(name, 0)) for name in ("Intercept", f"C(school)[T.{s}]", f"C(room)[T.{r}]"))
        + x * (fit.coef["x"] + fit.coef.get(f"C(room)[T.{r}]:x", 0))
        for s, r, x in zip(data["school"], room, data["x"], strict=True)
    ]
    assert by_hand == pytest.approx(plain.fitted)
    assert np.isnan(fit.predict({"school": 0, "room": 11, "x": 50})["prediction"][0])


def test_hand_made_indicators_span_the_constant():
    rng = np.random.default_rng(3)
    p = rng.uniform(size=40).round(3)
    data = {"p": p, "q": 1 - p, "t": 1.7e9 + np.arange(40), "y": 5 + p + rng.normal(size=40)}
    assert bh.fit("y ~ 0 + p + q", data).r_squared == pytest.approx(bh.fit("y ~ p", data).r_squared)
    assert "uncentred" in str(bh.fit("y ~ 0 + t", data))


def test_as_many_coefficients_as_rows():
    fit = bh.fit("y ~ x + I(x^2)", {"x": [1, 2, 4], "y": [1.0, 3, 2]})
    assert list(fit.coef.values()) == pytest.approx([-8 / 3, 4.5, -5 / 6])
    assert np.isnan([fit.sigma, fit.f, *fit.se.values()]).all()
    assert "as many coefficients as rows" in str(fit)


@pytest.mark.parametrize("n", [20, 50_000])
def test_a_constant_response_and_an_exact_fit_at_any_size(n):
    x, z = np.random.default_rng(4).normal(100, 1, (2, n))
    assert np.isnan(bh.fit("y ~ x", {"x": x, "y": np.full(n, 0.1)}).r_squared)
    assert np.isnan(bh.fit("y ~ x", {"x": x, "y": np.zeros(n)}).r_squared)
    exact = bh.fit("y ~ x + z", {"x": x, "z": z, "y": 0.1 * x})
    assert (exact.sigma, exact.r_squared, exact.coef["z"], exact.coef["Intercept"]) == (0, 1, 0, 0)
