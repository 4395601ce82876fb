"""A polynomial in a timestamp or a year answers as the same polynomial does in the time since the start."""

import numpy as np
import pytest

import betahat as bh

QUADRATIC, CUBIC = "(t + I(t^2))", "(t + I(t^2) + I(t^3))"


def answers(curve, sign, origin, span):
    rng = np.random.default_rng(1)
    time, g, z = rng.integers(0, span, 150), rng.choice(list("abc"), 150), rng.normal(size=150)
    y = 3 * (time / span - 0.4) ** 2 + (g == "b") * time / span + 0.1 * z + rng.normal(0, 0.05, 150)
    data, formula = {"y": y, "t": origin + time, "g": g, "z": z}, f"y ~ z + {curve} {sign} g"
    fit = bh.fit(formula, data)
    one, other = ({"t": origin + span // part + 1, "g": "b", "z": 0} for part in (2, 4))
    means = fit.means("g", at={"t": one["t"]})
    forecast = bh.ar(f"y ~ {curve}", data, order=1).forecast(future={"t": [one["t"]]}, draws=200)
    return {
        "mean": means["mean"],
        "std_error": means["std_error"],
        "pairwise": fit.pairwise("g")["t"],
        "slope": fit.slopes("t")["t"],
        "difference": fit.difference(one, other)["t"],
        "difference of rows": fit.difference([one], [other])["t"],
        "vertex": fit.vertex("t")["height"] if curve == QUADRATIC else 0,
        "draws": fit.posterior(20, seed=0).predict(one, mean=True).std(),
        "standardized": fit.standardized()["estimate"],
        "importance": fit.importance()["lmg"],
        "aic": bh.submodels(formula, data)["aic"],
        "forecast": [forecast[name][0] for name in ("prediction", "lower", "upper")],
    }


@pytest.mark.parametrize("sign", "+*")
@pytest.mark.parametrize(
    ("curve", "origin", "span"), [(QUADRATIC, 1_700_000_000, 200), (CUBIC, 1_700_000_000, 86_400), (CUBIC, 2000, 20)]
)
def test_no_answer_depends_on_the_origin(curve, sign, origin, span):
    expected = answers(curve, sign, 0, span)
    for name, found in answers(curve, sign, origin, span).items():
        assert found == pytest.approx(expected[name], rel=1e-5, abs=1e-5), name


def test_standardized_coefficients_leave_out_an_aliased_factor_that_has_slopes():
    rng = np.random.default_rng(2)
    x, y, g = rng.normal(50, 3, 40), rng.normal(size=40), np.tile(list("ab"), 20)
    data = {"x": x, "y": y, "g": g, "twin": g}
    fit = bh.fit("y ~ twin + x * g", data)
    found = dict(zip(*(fit.standardized()[name] for name in ("term", "estimate")), strict=True))
    for name, column in (("x", x), ("x:g[T.b]", x)):
        assert found[name] == pytest.approx(fit.coef[name] * column.std() / y.std())
    assert np.isnan(found["g[T.b]"])


def test_two_times_are_averaged_alike_at_any_origin():
    late, g = np.arange(30) < 7, list("ab" * 15)
    y = late + np.random.default_rng(3).normal(size=30)
    near, far = (bh.fit("y ~ t + g", {"y": y, "g": g, "t": origin + late}).means("g") for origin in (0, 1.7e9))
    assert far["mean"] == pytest.approx(near["mean"], abs=1e-6)
