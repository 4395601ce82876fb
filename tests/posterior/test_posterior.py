"""The posterior against closed forms and its own draws, and the coverage of its intervals."""

from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from scipy import stats

import betahat as bh

MIXED = pd.read_csv(Path(__file__).parents[1] / "reference/mixed.csv")
SMALL = MIXED.head(12)


@pytest.fixture(scope="module")
def fit():
    return bh.fit("y ~ x + z + u", SMALL, weights="w")


@pytest.fixture(scope="module")
def posterior(fit):
    return fit.posterior(draws=200_000, seed=1)


def test_marginals_are_t_and_inverse_chi_squared(fit, posterior):
    table = posterior.summary(0.9)
    for row in table.rows():
        name = row["term"]
        exact, draws = posterior.marginal(name), posterior.sigma if name == "sigma" else posterior.coef[name]
        found = [row[key] for key in ("median", "sd", "lower", "upper", "above_zero")]
        assert found == pytest.approx([exact.median(), exact.std(), *exact.interval(0.9), exact.sf(0)])
        assert stats.kstest(draws[:50_000], exact.cdf).pvalue > 0.001
    assert table["lower"][:-1] == pytest.approx(fit.coefficients(0.9)["lower"])
    assert table["upper"][-1] == pytest.approx(np.sqrt(fit.sse / stats.chi2.ppf(0.05, 8)))


def test_draws_are_jointly_right(fit, posterior):
    draws = np.array(list(posterior.coef.values()))
    standard = np.linalg.solve(np.linalg.cholesky(fit.covariance), draws - np.c_[list(fit.coef.values())])
    standard *= fit.sigma / posterior.sigma
    assert np.cov(standard) == pytest.approx(np.eye(4), abs=0.015)
    assert abs(np.corrcoef(standard[0] ** 2, posterior.sigma)[0, 1]) < 0.01
    table = posterior.correlations()
    assert np.array([table[name] for name in fit.coef]) == pytest.approx(np.corrcoef(draws), abs=0.015)


def test_a_seed_fixes_every_draw_whatever_is_asked_first(fit):
    one, other = fit.posterior(500, seed=3), fit.posterior(500, seed=3)
    new = {"x": 10, "z": 2, "u": 0}
    assert np.array_equal(one.predict(new), other.predict(new))
    assert one.derive("x - 2*z + 1") == pytest.approx(other.coef["x"] - 2 * other.coef["z"] + 1)
    assert one.predict(new, mean=True)[:, 0] == pytest.approx(other.derive("Intercept + 10*x + 2*z").draws)
    assert not np.array_equal(fit.posterior(500).sigma, fit.posterior(500).sigma)


@pytest.mark.parametrize("names", [["x"], ["x", "u"], ["b", "x:b"], ["b:g"], ["Intercept", "b[T.west]"]])
def test_the_contour_through_zero_is_the_subset_f_test(names):
    fit = bh.fit("y ~ x * b + u + b * g", MIXED, weights="w")
    assert fit.posterior().contour_probability(*names) == pytest.approx(fit.test(*names).p_value, rel=1e-9, abs=0)


def test_a_region_holds_its_share_of_the_draws(fit, posterior):
    region = posterior.region("x", "z", level=0.8)
    edge = region.boundary(2000)
    angles = np.arctan2(edge["z"][1:] - region.centre[1], edge["x"][1:] - region.centre[0])
    radii = np.hypot(edge["z"][1:] - region.centre[1], edge["x"][1:] - region.centre[0])
    across, up = posterior.coef["x"] - region.centre[0], posterior.coef["z"] - region.centre[1]
    inside = np.hypot(across, up) < np.interp(np.arctan2(up, across), angles, radii, period=2 * np.pi)
    assert inside.mean() == pytest.approx(0.8, abs=0.004)
    assert [region.contains([posterior.coef["x"][i], posterior.coef["z"][i]]) for i in range(50)] == list(inside[:50])
    assert region.extent()["upper"] == pytest.approx([edge["x"].max(), edge["z"].max()], rel=1e-4)
    assert region.outside({"z": 1, "x": 2}) == pytest.approx(fit.test("x = 2", "z = 1").p_value)


def test_derived_quantities(fit, posterior):
    grown = posterior.derive("exp(x)")
    assert np.array_equal(grown, np.exp(posterior.coef["x"]))
    assert grown.interval() == pytest.approx(np.exp(posterior.marginal("x").interval(0.95)), rel=0.02)
    lower, upper = posterior.derive("sigma").hpd(0.9)
    exact = posterior.marginal("sigma")
    assert exact.cdf(upper) - exact.cdf(lower) == pytest.approx(0.9, abs=0.003)
    assert exact.pdf(lower) == pytest.approx(exact.pdf(upper), rel=0.15)
    assert posterior.probability("x > 1") == pytest.approx(posterior.marginal("x").sf(1), rel=1e-10)
    assert grown.above(np.e) == pytest.approx(posterior.probability("x > 1"), abs=0.004)
    between = np.diff(posterior.marginal("x").cdf([1, 2]))[0]
    assert posterior.probability("1 < x < 2") == pytest.approx(between, abs=0.004)
    assert posterior.probability("x < 1 or x > 2") == pytest.approx(1 - between, abs=0.004)
    assert "exp(x)" in str(grown)
    assert type(grown * 2) is type(grown[:5]) is np.ndarray
    assert all(isinstance(value, float) for value in (grown.mean(), np.median(grown), np.std(grown), grown.max()))


def test_predictive_draws_match_the_exact_intervals(fit, posterior):
    new = {"x": [10, 20, None], "z": [2, 1, 1], "u": [0, 3, 0], "w": [4, 0.5, 1]}
    exact, cases, means = fit.predict(new), posterior.predict(new), posterior.predict(new, mean=True)
    assert cases.shape == (200_000, 3)
    for draws, prefix in ((cases, ""), (means, "mean_")):
        shares = [(draws < exact[prefix + limit]).mean(axis=0)[:2] for limit in ("lower", "upper")]
        assert np.ravel(shares) == pytest.approx([0.025, 0.025, 0.975, 0.975], abs=0.0015)
    assert np.isnan(cases[:, 2]).all()
    assert "No draws for 1 case" in str(cases)


def test_intervals_cover_as_stated_at_ten_rows():
    truth = bh.population("y ~ x + z", [1, 2, -1], 3)
    rng, trials = np.random.default_rng(7), 600
    cases = {"x": rng.normal(size=11), "z": rng.normal(size=11)}
    hits = []
    for y in truth.simulate(cases, seed=rng, repeat=trials)["y"].reshape(trials, 11):
        fit = bh.fit("y ~ x + z", {"y": y[:10], "x": cases["x"][:10], "z": cases["z"][:10]})
        posterior, new = fit.posterior(500, seed=rng), {"x": cases["x"][10], "z": cases["z"][10]}
        table = posterior.summary(0.8)
        limits = [(table["lower"][j], table["upper"][j]) for j in (1, 3)]
        limits += [posterior.derive("exp(x + z)").interval(0.8), np.ravel(posterior.predict(new).hpd(0.8))]
        hits.append([low < true < high for (low, high), true in zip(limits, (2, 3, np.e, y[10]), strict=True)])
        hits[-1] += [posterior.region(level=0.8).contains([2, -1]), fit.test("x = 2", "z = -1").p_value > 0.2]
        hits[-1].append(0.1 < fit.probability(f"y > {y[10]}", new)["probability"][0] < 0.9)
    assert np.mean(hits, axis=0) == pytest.approx([0.8] * 7, abs=3 * np.sqrt(0.16 / trials))


def test_aliased_columns():
    posterior = bh.fit("y ~ x + z + total + u", MIXED).posterior(100, seed=0)
    assert np.isnan(posterior.coef["total"]).all()
    assert posterior.derive("x + total") == pytest.approx(posterior.coef["x"].draws)
    assert np.isfinite(posterior.derive("exp(u)")).all()
    for ask in (posterior.derive, posterior.region, posterior.marginal, lambda name: posterior.derive(f"exp({name})")):
        with pytest.raises(bh.BetahatError, match="'x' cannot be estimated"):
            ask("x")


@pytest.mark.parametrize(
    ("ask", "words"),
    [
        (lambda fit: fit.posterior(draws=0), "whole number"),
        (lambda fit: fit.posterior(draws=float("inf")), "whole number"),
        (lambda fit: fit.posterior(draws=10**12), "limit"),
        (lambda fit: fit.posterior(seed="a"), "seed"),
        (lambda fit: fit.posterior().derive("exp(xx)"), "no coefficient 'xx'"),
        (lambda fit: fit.posterior().derive("log(u)"), r"log\(u\) has no finite value in draw"),
        (lambda fit: fit.posterior().derive("center(x)"), r"center\(x\)"),
        (lambda fit: fit.posterior().derive("2"), "no coefficient"),
        (lambda fit: fit.posterior().derive(np.exp), "Expected text"),
        (lambda fit: fit.posterior().probability("x"), "inequality"),
        (lambda fit: fit.posterior().region("x", "z").outside([1]), "2 values"),
        (lambda fit: fit.posterior().region("x").boundary(), "two coefficients"),
        (lambda fit: fit.posterior().predict(SMALL, original=True), "logarithm"),
        (lambda fit: bh.fit("y ~ x", SMALL, cov="HC1").posterior(), "only for the classical model"),
        (lambda fit: bh.fit("total ~ x + z", SMALL).posterior(), "exact"),
    ],
)
def test_refusals(fit, ask, words):
    with pytest.raises(bh.BetahatError, match=words):
        ask(fit)


def test_new_cases_have_errors_of_their_own_in_separate_calls_too():
    x = np.arange(400.0)
    fit = bh.fit("y ~ x", {"x": x, "y": x + np.random.default_rng(0).normal(size=400)})
    posterior = fit.posterior(seed=1)
    apart = posterior.predict({"x": 200}) - posterior.predict({"x": 201})
    alike = np.diff(posterior.predict({"x": [200, 200]}))
    assert (apart.std(), alike.std()) == pytest.approx([2**0.5 * fit.sigma] * 2, rel=0.03)
