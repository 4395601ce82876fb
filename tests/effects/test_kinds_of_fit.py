"""Each question on each kind of fit, against an equivalent plain fit or a closed form."""

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose
from scipy import stats

import betahat as bh
from betahat.effects.events import event_studies


@pytest.fixture(scope="module")
def panel():
    rng = np.random.default_rng(0)
    d = pd.DataFrame({"id": np.repeat(range(24), 8), "year": np.tile(range(1, 9), 24)})
    d = d.assign(x=rng.uniform(1, 5, 192) + d.id / 12, z=rng.normal(size=192), g=rng.choice(list("abc"), 192))
    d = d.assign(w=rng.integers(1, 4, 192), school=8 + d.id % 5, treat=d.id % 2, x2=d.x**2)
    noise = rng.normal(size=24)[d.id] + rng.normal(0, 0.3, 192)
    y = 30 - (d.x - 4) ** 2 - d.z**2 + d.x * (d.g == "b") / 2 + noise
    return d.assign(y=y, jump=noise + 2 * d.treat * (d.year > 4)).sample(frac=0.85, random_state=0)


QUESTIONS = {
    "slopes": lambda fit: fit.slopes("x", by="g"),
    "means": lambda fit: fit.means("g"),
    "proportional": lambda fit: fit.means("g", average="proportional"),
    "rows": lambda fit: fit.means("g", average="rows"),
    "pairwise": lambda fit: fit.pairwise("g"),
    "dunnett": lambda fit: fit.pairwise("g", control="a"),
    "contrast": lambda fit: fit.contrast("g", {"a": 1, "b": -0.5, "c": -0.5}),
    "difference": lambda fit: fit.difference({"x": 2}, {"x": 3}),
    "vertex": lambda fit: fit.vertex("x"),
    "stationary": lambda fit: fit.vertex(["x", "z"]),
    "equations": lambda fit: fit.equations(by="g", at={"z": 1}).table,
    "standardized": lambda fit: fit.standardized(),
}
TERMS = "x * g + I(x^2) + z + I(z^2)"
OPTIONS = [{}, {"cov": "HC3"}, {"cluster": "id"}, {"cluster": "id", "cov": "CR2"}]
OPTIONS += [{"weights": "w", "weighting": kind} for kind in ("precision", "frequency", "sampling")]


def assert_same(ours, theirs, blank=False):
    """With `blank`, a mean's robust error may be missing from either."""
    ours, theirs = ours.to_pandas(), theirs.to_pandas()
    if "term" in theirs:
        theirs = theirs[~theirs.term.str.startswith("C(")]
    for name in ours.select_dtypes("number"):
        known = ours[name].notna().values & theirs[name].notna().values if blank else slice(None)
        assert_allclose(ours[name].values[known], theirs[name].values[known], rtol=1e-6, atol=1e-9, err_msg=name)
    assert ours.select_dtypes("number").iloc[:, 0].notna().all()


@pytest.mark.parametrize("options", OPTIONS, ids=str)
@pytest.mark.parametrize("response", ["y", "sqrt(y)"])
def test_absorbed_factors_answer_as_dummies_do(response, options, panel):
    absorbed = bh.fit(f"{response} ~ {TERMS} | id + year", panel, **options)
    dummies = bh.fit(f"{response} ~ {TERMS} + C(id) + C(year)", panel, **options)
    robust = absorbed._model.estimate.robust is not None
    for name, ask in QUESTIONS.items():
        of_means = name in ("means", "proportional", "rows", "stationary", "equations") or response != "y"
        if response == "y" or name in ("slopes", "means", "rows", "difference"):
            assert_same(ask(absorbed), ask(dummies), robust and of_means)
    meanings = dict(zip(*(dummies.explain()[name] for name in ("term", "meaning")), strict=True))
    cases = [{"x": x, "id": 3, "year": 2} for x in (2, 3)]
    assert absorbed.difference(*cases)["difference"] == pytest.approx(dummies.difference(*cases)["difference"])
    for row in absorbed.explain().rows():
        assert row["term"] != "Intercept"
        assert (
            row["meaning"].removeprefix("Within the levels of id and year, ").lower() == meanings[row["term"]].lower()
        )


def test_frequencies_and_loaded_models_answer_as_the_rows_do(panel, tmp_path):
    fit = bh.fit(f"y ~ {TERMS}", panel, weights="w", weighting="frequency")
    repeated = bh.fit(f"y ~ {TERMS}", panel.loc[panel.index.repeat(panel.w)])
    fit.save(tmp_path / "m.json")
    for one in (fit, bh.load(tmp_path / "m.json")):
        for ask in QUESTIONS.values():
            assert_same(ask(one), ask(repeated))
        assert one.effects().sentences == repeated.effects().sentences
        assert_same(
            *(
                each.calibrate(25, at={"g": "a", "z": 0})
                for each in (fit.update(". ~ x + z + g"), repeated.update(". ~ x + z + g"))
            )
        )


def test_each_combination_has_its_own_degrees_of_freedom(panel):
    fit = bh.fit("y ~ x + g | id", panel, cluster="id", cov="CR2")
    table = fit.coefficients()
    for name in ("df", "lower", "p_value"):
        assert_allclose(fit.slopes("x")[name], table[name][:1])
        assert_allclose(fit.pairwise("g", control="a", adjust="none")[name], table[name][1:])
    slope = next(claim for claim in fit.effects().claims if claim.predictors == ("x",))
    assert slope.average.lower == pytest.approx(table["lower"][0])
    assert len(set(table["df"])) == 3


def test_autoregressive_errors_give_effects_of_the_regression(panel):
    series = panel.assign(t=np.arange(len(panel)))
    fit = bh.fit("y ~ x * g + z", series, time="t", errors="AR(2)")
    shares = np.array([0, 0, 0, 0, 0, 0, 0.0])
    names = list(fit.coef)
    shares[[names.index(name) for name in ("x", "x:g[T.b]", "x:g[T.c]")]] = 1, *((series.g == g).mean() for g in "bc")
    assert fit.slopes("x")["slope"][0] == pytest.approx(shares @ list(fit.coef.values()))
    assert fit.slopes("x")["std_error"][0] ** 2 == pytest.approx(shares @ fit._model.estimate.vcov @ shares)
    assert fit.standardized()["estimate"][names.index("z") - 1] == pytest.approx(
        fit.coef["z"] * series.z.std() / series.y.std()
    )
    curved = bh.fit(f"y ~ {TERMS}", series, time="t", errors="AR(2)")
    assert all(len(ask(curved)) for ask in QUESTIONS.values())
    assert "rises and then falls" in " ".join(curved.effects().sentences)
    with pytest.raises(bh.BetahatError, match="AR"):
        fit.calibrate(25, at={"g": "a", "z": 0})


@pytest.mark.parametrize("units", ["| id", "+ C(id)"])
def test_what_is_not_identified_gets_only_its_reason(units, panel):
    found = bh.fit(f"y ~ school + x + x2 {units}", panel, cluster="id").effects()
    assert [claim.predictors for claim in found.claims] == [("x",), ("school",)]
    assert found.sentences[1].startswith("The effect of school cannot be estimated apart from")
    assert "x2 is x squared" in " ".join(found.notes)


@pytest.mark.parametrize("units", ["| id + year", "+ C(id) + C(year)"])
def test_an_event_study_is_told_along_time(units, panel):
    fit = bh.fit(f"jump ~ treat:C(year, baseline=4) {units}", panel, cluster="id")
    columns = {f"d{year}": panel.treat * (panel.year == year) for year in (1, 2, 3, 5, 6, 7, 8)}
    by_hand = bh.fit(f"jump ~ {' + '.join(columns)} | id + year", panel.assign(**columns), cluster="id")
    (study,) = event_studies(fit._model.estimate)
    assert_allclose(study.effects.values, np.insert(list(by_hand.coef.values()), 3, 0), atol=1e-10)
    found = fit.effects()
    assert found.claims[0].average.value == pytest.approx(np.mean(list(by_hand.coef.values())[3:]))
    assert found.claims[0].earlier.p == pytest.approx(by_hand.test("d1", "d2", "d3").p_value)
    assert len(found.sentences) == 1 and "rom year = 4 to the average of year = 5 to 8" in found.sentences[0]
    told = dict(zip(*(fit.explain()[name] for name in ("term", "meaning")), strict=True))
    assert "where year is 6 than where it is 4" in told["treat:C(year, baseline=4)[6]"]
    assert_allclose(found.tables[0]["std_error"], list(by_hand.se.values()))


@pytest.mark.parametrize(("response", "undo"), [("1/y", lambda v: 1 / v), ("log(y + 1)", np.expm1), ("y^2", np.sqrt)])
def test_answers_come_back_in_the_unit_of_the_response(response, undo, panel):
    fit = bh.fit(f"{response} ~ z + g", panel.assign(y=panel.y + 3 * panel.z))
    means = fit.means("g")
    assert_allclose(means["median"], undo(means["mean"]))
    assert (means["median_lower"] < means["median"]).all()
    assert fit.pairwise("g")["median_difference"][0] == pytest.approx(means["median"][0] - means["median"][1])
    b, point = np.array(list(fit.coef.values())), np.array([1, 0.5, 0, 0])
    slope = lambda b: (undo(point @ b + 1e-5 * b[1]) - undo(point @ b - 1e-5 * b[1])) / 2e-5  # noqa: E731
    gradient = [(slope(b + step) - slope(b - step)) / (2 * step.sum()) for step in np.diag(list(fit.se.values())) / 100]
    margin = stats.t.ppf(0.975, fit.df_resid) * np.sqrt(gradient @ fit._model.estimate.vcov @ gradient)
    (row,) = fit.slopes("z", at={"z": 0.5, "g": "a"}).rows()
    assert_allclose([row["median_slope"], row["median_upper"]], [slope(b), slope(b) + margin], rtol=1e-4)
    assert fit.effects().sentences[0].startswith("For each further unit of z, y is ")
    assert " higher (" in fit.effects().sentences[0]


def test_a_spline_is_told_as_a_curve(panel):
    fit = bh.fit("y ~ ns(x, df=4) * g + bs(z, df=5)", panel)
    told = dict(zip(*(fit.explain()[name] for name in ("term", "meaning")), strict=True))
    assert [name for name in told if "s(" in name] == [
        term.name for term in fit._model.estimate.design.formula.terms if "s(" in term.name
    ]
    turn = next(claim for claim in fit.effects().claims if claim.predictors == ("z",))
    assert float(turn.limits[0][0]) < 0.1 and float(turn.limits[0][1]) > -0.1
    gap = fit.difference({"g": "b", "x": panel.x.min()}, {"g": "a", "x": panel.x.min()})["difference"][0]
    assert gap == pytest.approx(fit.coef["g[T.b]"]) and f"when x is {panel.x.min():.4g}" in told["g[T.b]"]


def test_seasons_are_told_apart_from_the_trend():
    dates = pd.date_range("2001-01-01", periods=96, freq="MS")
    d = pd.DataFrame({"date": dates, "t": np.arange(96), "m": dates.strftime("%b")})
    d["y"] = d.t / 4 + 3 * np.cos(2 * np.pi * (d.t - 5) / 12) + np.random.default_rng(0).normal(0, 0.1, 96)
    trend, cycle = bh.fit("y ~ t + fourier(t, 12, 1)", d).effects().claims
    assert trend.average.lower < 0.25 < trend.average.upper
    assert [case.value for case in cycle.gap[0]] == ["5", "11"] and cycle.gap[1].lower < 6 < cycle.gap[1].upper
    ours, by_hand = bh.fit("y ~ date + month(date)", d), bh.fit("y ~ date + m", d)
    assert [one.replace("month(date)", "m") for one in ours.effects().sentences] == list(by_hand.effects().sentences)
    assert_allclose(np.sort(ours.means("month(date)")["upper"]), np.sort(by_hand.means("m")["upper"]))
    cases = {"date": "2003-06-01"}, {"date": "2003-12-01"}
    predicted = [ours.predict(case)["prediction"][0] for case in cases]
    assert ours.difference(*cases)["difference"][0] == pytest.approx(predicted[0] - predicted[1])
