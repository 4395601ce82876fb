"""Normal priors, against brute-force integration, a Gibbs sampler, limits in closed form, and simulated coverage."""

import json
import math
import pickle

import numpy as np
import pytest
from click.testing import CliRunner
from scipy import integrate, stats

import betahat as bh
from betahat.cli import main

RNG = np.random.default_rng(4)
X = np.linspace(0, 3, 9)
LINE = {"x": X, "y": 1 + 2 * X + RNG.normal(size=9)}
HOUSES = bh.example("houses")
PRIORS = {
    "mild": {"x": (1.0, 0.5)},
    "both": {"x": (3.0, 0.7), "Intercept": (-1.0, 2.0)},
    "two peaks": {"x": (14.0, 1.85)},
}


def numbers(posterior, columns="median sd lower upper"):
    table = posterior.summary()
    return np.array([table[name] for name in columns.split()])


def on_a_grid(prior):
    """With sigma integrated out, the density of the intercept and slope is the prior times SSE^(-n/2)."""
    a, b = np.meshgrid(np.sinh(np.linspace(-6, 6, 900)), np.sinh(np.linspace(-4, 5, 900)) + 2, indexing="ij")
    squares = sum((y - a - b * x) ** 2 for x, y in zip(*LINE.values(), strict=True))
    density = squares ** (-len(X) / 2)
    for name, values in (("Intercept", a), ("x", b)):
        density *= stats.norm(*prior[name]).pdf(values) if name in prior else 1
    mass = density * np.gradient(a, axis=0) * np.gradient(b, axis=1)
    return a, b, squares, density, mass / mass.sum()


@pytest.mark.parametrize("case", PRIORS)
def test_every_answer_is_that_of_brute_force(case):
    posterior = bh.fit("y ~ x", LINE).posterior(100_000, 1, prior=PRIORS[case])
    a, b, squares, density, mass = on_a_grid(PRIORS[case])
    median, sd, lower, upper = numbers(posterior)
    for place, (name, values) in enumerate({"Intercept": a[:, 0], "x": b[0]}.items()):
        shares, exact = mass.sum(axis=1 - place), posterior.marginal(name)
        limits = [lower[place], median[place], upper[place]]
        assert np.interp(limits, values, shares.cumsum() - shares / 2) == pytest.approx([0.025, 0.5, 0.975], abs=2e-4)
        assert exact.mean() == pytest.approx(shares @ values, rel=1e-5)
        assert [sd[place], exact.std()] == pytest.approx([np.cov(values, aweights=shares, ddof=0) ** 0.5] * 2, rel=1e-4)
        assert exact.pdf(values) == pytest.approx(shares / np.gradient(values), abs=1e-4)
        assert exact.ppf([0.025, 0.5, 0.975]) == pytest.approx(limits)
        assert stats.kstest(posterior.coef[name][:5000], exact.cdf).pvalue > 0.001

    for limit, share in ((lower[-1], 0.025), (upper[-1], 0.975)):  # given the line, SSE/sigma² is chi-squared on n
        assert np.sum(mass * stats.chi2.sf(squares / limit**2, 9)) == pytest.approx(share, abs=1e-5)
        assert posterior.sigma.below(limit) == pytest.approx(share, abs=0.002)
    sigma = posterior.marginal("sigma")
    assert sd[-1] ** 2 + sigma.mean() ** 2 == pytest.approx(np.sum(mass * squares) / 7, rel=1e-4)
    assert integrate.quad(sigma.pdf, lower[-1], upper[-1])[0] == pytest.approx(0.95)

    covariance = np.cov(a.ravel(), b.ravel(), aweights=mass.ravel())
    assert posterior.correlations()["x"][0] == pytest.approx(covariance[0, 1] / covariance.diagonal().prod() ** 0.5)
    assert posterior.probability("Intercept + 2*x < 5") == pytest.approx(mass[a + 2 * b < 5].sum(), abs=1e-3)
    assert posterior.probability("Intercept * x < 1") == pytest.approx(mass[a * b < 1].sum(), abs=0.006)
    assert posterior.derive("2*x - Intercept + 1").draws == pytest.approx(
        2 * posterior.coef["x"] - posterior.coef["Intercept"] + 1, abs=1e-10
    )
    new_case = np.sum(mass * stats.t.cdf((10 - a - 4 * b) / np.sqrt(squares / 9), 9))
    assert posterior.predict({"x": 4}).below(10) == pytest.approx(new_case, abs=0.006)

    region, order = posterior.region("Intercept", "x", level=0.9), np.argsort(-density.ravel())
    inside = order[: np.searchsorted(mass.ravel()[order].cumsum(), 0.9)]
    points = np.c_[a.ravel(), b.ravel()]
    extent = np.array([region.extent()["lower"], region.extent()["upper"]])
    assert np.abs((extent - [points[inside].min(axis=0), points[inside].max(axis=0)]) / sd[:2]).max() < 0.1  # the grid
    assert np.abs((region.centre - points[order[0]]) / sd[:2]).max() < 0.05
    for place in order[[3000, 20_000, 50_000]]:
        assert region.outside(points[place]) == pytest.approx(mass[density < density.flat[place]].sum(), abs=0.002)
    edge = region.boundary_points(40)
    assert [region.outside(point) for point in edge if np.isfinite(point).all()][:39] == pytest.approx(
        [0.1] * np.isfinite(edge[:, 0]).sum().clip(max=39), abs=0.003
    )
    assert ("more than one peak" in str(posterior)) == (case == "two peaks")


def test_a_region_in_two_pieces_has_two_boundaries():
    region = bh.fit("y ~ x", LINE).posterior(prior={"x": (40, 4.7)}).region("Intercept", "x", level=0.8)
    slopes = region.boundary()["x"]
    (gap,) = np.flatnonzero(np.isnan(slopes))
    near, far = sorted([slopes[:gap], slopes[gap + 1 :]], key=np.mean)
    assert near.min() < 2 < near.max() < 10 < far.min()


def test_real_houses_against_a_gibbs_sampler():
    data, prior = HOUSES.head(40), {"age": (-0.002, 0.001), "log(area)": (1.0, 0.1), "bathrooms": (0.0, 0.05)}
    fit = bh.fit("log(price) ~ age + log(area) + bathrooms", data, weights="1/area")
    root = data["area"].to_numpy() ** -0.5
    design = np.c_[np.ones(40), data["age"], np.log(data["area"]), data["bathrooms"]] * root[:, None]
    y, (means, sds) = np.log(data["price"].to_numpy()) * root, np.transpose([(0, np.inf), *prior.values()])
    rng, variance, chain = np.random.default_rng(0), fit.sigma**2, []
    for _ in range(10_000):
        covariance = np.linalg.inv(design.T @ design / variance + np.diag(sds**-2))
        b = covariance @ (design.T @ y / variance + means / sds**2) + np.linalg.cholesky(covariance) @ rng.normal(
            size=4
        )
        variance = np.sum((y - design @ b) ** 2) / rng.chisquare(40)
        chain.append([*b, variance**0.5])
    posterior = fit.posterior(prior=prior)
    expected = [np.median(chain, axis=0), np.std(chain, axis=0), *np.quantile(chain, [0.025, 0.975], axis=0)]
    assert np.abs((numbers(posterior) - expected) / expected[1]).max() < 0.1
    table = posterior.correlations()
    assert np.array([table[name] for name in fit.coef]) == pytest.approx(
        np.corrcoef(chain, rowvar=False)[:4, :4], abs=0.03
    )


@pytest.mark.parametrize("rows", [7, 2930])
@pytest.mark.parametrize("tight", [1e-9, 1e-14, 1e-50])
@pytest.mark.parametrize("wide", [None, (0, 1e14), (1e25, 1e50)])
def test_a_tight_prior_is_an_offset_and_a_wide_one_is_none(rows, tight, wide):
    data, prior = HOUSES.head(rows), {"area": (0, tight), "age": (-900, 1e-7)} | ({"bathrooms": wide} if wide else {})
    posterior = bh.fit("price ~ bathrooms + area + age", data).posterior(prior=prior, seed=0)
    known = bh.fit("price ~ bathrooms + offset(-900 * age)", data).posterior()
    assert numbers(posterior)[:, [0, 1, 4]] == pytest.approx(numbers(known), rel=1e-7)
    assert numbers(posterior)[:, 2] / tight == pytest.approx([0, 1, -1.959964, 1.959964], abs=1e-6)
    assert posterior.probability(f"area > {tight}") == pytest.approx(stats.norm.sf(1))
    assert posterior.derive("area").std() / tight == pytest.approx(1, abs=0.03)


@pytest.mark.parametrize("rows", [4, 5, 30])
def test_wide_priors_give_the_reference_posterior(rows):
    fit = bh.fit("price ~ area + age", HOUSES.head(rows))
    posterior, reference = fit.posterior(prior={"age": (0, 1e20), "area": (0, 1e20)}), fit.posterior()
    columns = "median lower upper above_zero"
    assert numbers(posterior, columns) == pytest.approx(numbers(reference, columns), rel=1e-7)
    assert posterior.contour_probability() == pytest.approx(fit.f_p_value, abs=0.001)
    assert posterior.region(level=0.8).extent()["upper"] == pytest.approx(
        reference.region(level=0.8).extent()["upper"], rel=0.01
    )
    assert str(fit.posterior(prior={})) == str(reference)


def test_with_one_spare_row_only_a_coefficient_with_a_prior_has_a_variance():
    sds = bh.fit("y ~ x", {"x": [1, 2, 4], "y": [1, 3, 2]}).posterior(prior={"x": (0, 1)}).summary()["sd"]
    assert np.isinf(sds).tolist() == [True, False, True]


def test_with_a_billion_rows_sigma_is_known():
    fit = bh.fit("y ~ x", LINE | {"w": [2e8] * 9}, weights="w", weighting="frequency")
    b, error = fit.coef["x"], fit.se["x"]
    median, sd = numbers(fit.posterior(prior={"x": (b + 2 * error, error)}), "median sd")
    assert [(median[1] - b) / error, sd[1] / error] == pytest.approx([1, 0.5**0.5], rel=1e-6)
    assert sd[2] == pytest.approx(fit.sigma / math.sqrt(2 * fit.df_resid), rel=1e-5)


def test_the_check_of_tight_priors_is_the_f_test():
    fit = bh.fit("price ~ area + age", HOUSES.head(12))
    table = fit.posterior(prior={"area": (40, 1e-8), "age": (-3000, 1e-8)}).priors()
    assert table["p_value"] == pytest.approx([fit.test(one).p_value for one in ("area = 40", "age = -3000")], rel=1e-6)


def test_priors_that_each_pass_can_conflict_together():
    rng = np.random.default_rng(1)
    u = rng.normal(size=40)
    v = u + 0.05 * rng.normal(size=40)
    fit = bh.fit("y ~ u + v", {"u": u, "v": v, "y": u + v + rng.normal(size=40)})
    posterior = fit.posterior(prior={name: (fit.coef[name] + 1, 0.1) for name in "uv"})
    assert not posterior.priors()["conflict"].any()
    for shown in (
        posterior.summary(),
        posterior.coef["u"],
        posterior.derive("u/v"),
        posterior.predict({"u": 0, "v": 0}),
    ):
        assert "conflict, though no one prior stands out" in " ".join(shown.notes)


@pytest.mark.parametrize("count", [1, 3])
def test_priors_that_are_right_cover_and_are_seldom_accused(count):
    rng, runs, alarms, covered = np.random.default_rng(count), 200, 0, 0
    for _ in range(runs):
        columns, truth = rng.normal(size=(3, 12)) + rng.normal(size=12), rng.normal(1, 0.5, 3)
        fit = bh.fit("y ~ a + b + c", dict(zip("abc", columns, strict=True), y=truth @ columns + rng.normal(size=12)))
        posterior = fit.posterior(2000, 0, prior=dict.fromkeys("abc"[:count], (1, 0.5)))
        alarms += "data conflict" in " ".join(posterior.sigma.notes)
        covered += 0.1 < posterior.coef["a"].below(truth[0]) < 0.9
    assert 0.008 <= alarms / runs <= 0.07
    assert covered / runs == pytest.approx(0.8, abs=0.06)


@pytest.mark.parametrize(
    ("prior", "message"),
    [
        ({"aera": (0, 1)}, "no coefficient 'aera'. Did you mean 'area'"),
        ({"type": (0, 1)}, "several coefficients"),
        ({"sigma": (1, 1)}, "Only coefficients"),
        ({"age": (0, 1)}, "cannot be estimated"),
        ({"I(2*age)": (0, 1)}, "cannot be estimated"),
        ({"area": (0, 1), "Area": (0, 2)}, "two priors"),
        ({0: (0, 1)}, "named by text"),
        ([("area", 0, 1)], "A prior gives"),
        *(
            ({"area": pair}, "its mean and standard deviation")
            for pair in (1, "01", (1, 2, 3), {1, 2}, None, np.ones(()))
        ),
        *(({"area": pair}, "finite number") for pair in ((math.nan, 1), (0, math.nan), ("0", 1), (0, True), (0, None))),
        *(({"area": (0, sd)}, "must be above") for sd in (0, -1, 1e-200)),
        *(({"area": (0, sd)}, "leave it out") for sd in (math.inf, 1e200)),
        ({"area": (1e200, 1)}, "standard errors from its estimate"),
    ],
)
def test_a_bad_prior_is_refused_with_its_reason(prior, message):
    with pytest.raises(bh.BetahatError, match=message):
        bh.fit("price ~ area + age + I(2*age) + type", HOUSES.head(300)).posterior(prior=prior)


def test_absorbed_levels_have_flat_priors_as_their_dummies_do():
    data, prior, new = HOUSES.head(60), {"area": (150, 10)}, {"area": 3000, "type": "townhouse"}
    absorbed, dummies = (bh.fit(f"price ~ area {sign} type", data).posterior(50_000, 1, prior=prior) for sign in "|+")
    assert numbers(absorbed) == pytest.approx(numbers(dummies)[:, [1, -1]])
    assert np.ravel(absorbed.predict(new).interval()) == pytest.approx(
        np.ravel(dummies.predict(new).interval()), rel=0.01
    )
    with pytest.raises(bh.BetahatError, match="take the place of the intercept"):
        bh.fit("price ~ area | type", data).posterior(prior={"Intercept": (0, 1)})


def test_a_posterior_travels_between_processes():
    posterior = bh.fit("y ~ x", LINE).posterior(100, 1, prior=PRIORS["both"])
    assert np.array_equal(pickle.loads(pickle.dumps(posterior)).coef["x"], posterior.coef["x"])  # noqa: S301


def test_the_picture_has_the_prior_and_the_data_alone():
    fit = bh.fit("y ~ x", LINE)
    for figure in (fit.posterior(prior=PRIORS["mild"]).plot("x"), fit.plot("posterior", prior=PRIORS["mild"])):
        *_, alone, prior = [line.get_xydata() for line in figure.axes[0].lines if len(line.get_xydata()) > 2]
        assert prior[:, 1] == pytest.approx(stats.norm.pdf(prior[:, 0], 1, 0.5))
        assert alone[:, 1] == pytest.approx(stats.t.pdf(alone[:, 0], 7, fit.coef["x"], fit.se["x"]))
        assert [text.get_text() for text in figure.axes[0].get_legend().texts][2:] == ["data alone", "prior"]


def test_the_command_takes_priors():
    start = ["posterior", "log(price) ~ log(area) + I(age >= 50)", "example:houses", "--prior"]
    fit = bh.fit(start[1], HOUSES)
    prior = {"log(area)": (0.5, 0.01), "I(age >= 50)": (-0.3, 1)}
    result = CliRunner().invoke(main, [*start, "log(area)=0.5,0.01", "--prior", "I(age >= 50) = (-0.3, 1)", "--json"])
    found = json.loads(result.stdout)
    assert [row["median"] for row in found["summary"]] == pytest.approx(fit.posterior(prior=prior).summary()["median"])
    assert [row["conflict"] for row in found["priors"]] == [True, False]
    assert "data conflict" in found["notes"][1]
    for text in ("log(area)", "log(area)=1", "=1,2", "log(area)=1,000,2"):
        assert "a mean and an sd" in CliRunner().invoke(main, [*start, text]).output
