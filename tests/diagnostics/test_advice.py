"""Made-up data of the kinds that textbooks treat: the advice is theirs, and it can be followed."""

import re
import shlex

import numpy as np
import pandas as pd
import pytest
from click.testing import CliRunner
from scipy.stats import shapiro

import betahat as bh
from betahat.cli import main

POWER = r"\^2|\^3|poly\("


def made(kind, seed=0):
    """A formula, its data and its options."""
    rng = np.random.default_rng(seed)
    n = 60
    x, z, e = rng.normal(size=(3, n))
    g = np.arange(n) % 6
    match kind:
        case "power law":
            return "y ~ x", {"x": np.exp(2 * x), "y": np.exp(1.5 * x + 0.5 * e)}, {}
        case "log predictor":
            return "y ~ x + z", {"x": np.exp(x), "z": z, "y": 20 + 3 * x + z + e}, {}
        case "parabola":
            return "y ~ x", {"x": 10 + x, "y": 20 + x - 2 * x**2 + e / 2}, {}
        case "counts":
            return (
                "y ~ g",
                {"g": np.array(list("abcdef"))[g], "y": rng.poisson(np.array([0.7, 2, 4, 15, 25, 40])[g])},
                {},
            )
        case "rates":
            return "y ~ C(g) + z", {"g": g, "z": z > 0, "y": 1 / (1 + g + 2 * (z > 0) + 0.2 * e)}, {}
        case "labels":
            return "y ~ g", {"g": g + 1, "y": np.array([3, -2, 4, 0, 5, -1])[g] + e}, {}
        case "masked":
            x[:4], e[:4] = 4 + x[:4] / 5, e[:4] - 18
            return "y ~ x", {"x": x, "y": 2 * x + e / 2}, {}
        case "one point":
            return "y ~ x", {"x": [8.0] * 10 + [19], "y": [*(7 + e[:10]), 12.5]}, {}
        case "yes or no":
            return "y ~ x", {"x": x, "y": 1.0 * (x + e > 1)}, {}
        case "parts of a whole":
            parts = {"a": x, "b": z, "c": rng.normal(size=n) / 50 - x - z}
            return "y ~ a + b + c", parts | {"y": x + 2 * z + e}, {}
        case "panel":
            unit = rng.permutation(400) % 50
            x, e = rng.normal(size=(2, 400))
            return "y ~ x", {"x": x, "y": x + e + rng.normal(size=50)[unit], "pupil": 7 * unit + 100}, {}
        case "random walks":
            x, y = rng.normal(size=(2, 200)).cumsum(axis=1)
            return "y ~ x", {"x": x, "y": y, "t": np.arange(200)}, {"time": "t", "cov": "HAC"}
    raise AssertionError(kind)


def fitted(kind, seed=0, **more):
    formula, data, options = made(kind, seed)
    return bh.fit(formula, data, **options | more)


def by_check(fit):
    return {row["check"]: row for row in fit.diagnose().rows()}


EXPECTED = {
    "power law": ("response scale", r"use log\(y\) as the response and log\(x\) in place of x$"),
    "log predictor": ("curvature", r"use log\(x\) in place of x"),
    "parabola": ("curvature", r"add I\(x\^2\)"),
    "counts": ("response scale", r"use (sqrt|log1p)\(y\)"),
    "rates": ("response scale", r"use I\(1/y\)"),
    "labels": ("lack of fit", r"use C\(g\) in place of g"),
    "masked": ("influence|outliers", r"check rows 1, 2, 3 and 4 "),
    "one point": ("influence", r"check row 11 "),
    "yes or no": ("kind of response", "logistic regression"),
    "parts of a whole": ("collinearity", "leave out [abc],"),
    "panel": ("repeated units", 'use cluster="pupil"'),
    "random walks": ("unit root", r"diff\(y\) as the response and diff\(x\)"),
}


@pytest.mark.parametrize("kind", EXPECTED)
def test_the_textbook_advice_leads(kind):
    check, advice = EXPECTED[kind]
    right = 0
    for seed in range(10):
        found = fitted(kind, seed).diagnose()
        leads = found["alarm"][0] and re.fullmatch(check, found["check"][0]) and re.search(advice, found["advice"][0])
        right += bool(leads) and (kind == "parabola" or not re.search(POWER, " ".join(found["advice"])))
    assert right >= 8


def assert_advice_can_be_followed(fit):
    for _ in range(8):
        found = fit.diagnose()
        checks = [row for row in found.to_dict()["checks"] if row["command"]]
        for row in checks:
            assert by_check(found.follow(row["check"]))[row["check"]]["verdict"] != "problem" or not row["alarm"]
        if not any(row["alarm"] for row in checks):
            with pytest.raises(bh.BetahatError, match=r"no advice to follow|No change to the model"):
                found.follow()
            return
        fit = found.follow()
    pytest.fail(f"The advice goes on past {fit.formula}")


@pytest.mark.parametrize("seed", [10, 11])
@pytest.mark.parametrize("kind", EXPECTED)
def test_advice_runs_ends_its_alarm_and_stops(kind, seed):
    assert_advice_can_be_followed(fitted(kind, seed))


@pytest.mark.parametrize(
    ("formula", "example", "options"),
    [
        ("price ~ area + age", "houses", {}),
        ("body_mass_g ~ flipper_length_mm + bill_depth_mm + species", "penguins", {}),
        ("sunspots ~ year", "sunspots", {"time": "year"}),
        ("sunspots ~ lag(sunspots, 1) + lag(sunspots, 2)", "sunspots", {"time": "year"}),
    ],
)
def test_advice_on_the_examples_runs_ends_its_alarm_and_stops(formula, example, options):
    assert_advice_can_be_followed(bh.fit(formula, bh.example(example), **options))


def test_a_lag_of_the_response_changes_scale_with_it():
    fit = bh.fit("sunspots ~ lag(sunspots, 1) + lag(sunspots, 2)", bh.example("sunspots"), time="year")
    mended = fit.diagnose().follow("response scale")
    assert mended.formula == "sqrt(sunspots) ~ sqrt(lag(sunspots, 1)) + sqrt(lag(sunspots, 2))"


def test_the_printed_command_can_be_pasted(tmp_path):
    x, z, e = np.random.default_rng(0).normal(size=(3, 100))
    path = tmp_path / "my data.csv"
    pd.DataFrame({"y": x + z + e, "x": x, "HS Grad $": z}).to_csv(path, index=False)
    printed = CliRunner().invoke(main, ["diagnose", "y ~ x", str(path), "--cov", "HC1"]).stdout
    (command,) = (line.strip() for line in printed.splitlines() if line.strip().startswith("betahat fit"))
    assert shlex.split(command) == ["betahat", "fit", "y ~ x + `HS Grad $`", str(path), "--cov", "HC1"]
    assert "'y ~ x + `HS Grad $`'" in command
    assert CliRunner().invoke(main, shlex.split(command)[1:]).exit_code == 0


def test_influential_rows_are_named_by_label_with_the_coefficients_both_ways():
    formula, data, _ = made("masked")
    data["name"] = [f"case {i}" for i in range(60)]
    fit = bh.fit(formula, data, label="name", exclude=[30])
    found = by_check(fit)["influence"]
    kept = ~np.isin(np.arange(60), [0, 1, 2, 3, 29])
    slope = np.polyfit(data["x"][kept], data["y"][kept], 1)[0]
    assert found["rows"] == "1, 2, 3, 4"
    assert "1 (case 0), 2 (case 1)" in found["finding"]
    assert f"from {fit.coef['x']:.3g} to {slope:.3g}" in found["finding"]
    assert fit.diagnose().follow("influence").coef["x"] == pytest.approx(slope)
    assert fit.rows()["label"][29] == "case 30"


def test_unrelated_random_walks_are_not_called_handled():
    verdicts = [by_check(fitted("random walks", seed)) for seed in range(30)]
    assert sum(found["unit root"]["alarm"] for found in verdicts) >= 26
    assert sum(found["autocorrelation"]["verdict"] == "handled" for found in verdicts) <= 1


def test_series_that_wander_together_have_no_unit_root_in_their_residuals():
    for seed in range(10):
        steps, e = np.random.default_rng(seed).normal(size=(2, 300))
        for t in range(1, 300):
            e[t] += 0.6 * e[t - 1]
        fit = bh.fit("y ~ x", {"x": steps.cumsum(), "y": steps.cumsum() + e}, cov="HAC")
        assert by_check(fit)["unit root"]["verdict"] == "ok"


def test_clustering_by_the_unit_handles_it():
    assert by_check(fitted("panel", cluster="pupil"))["repeated units"]["verdict"] == "handled"


def test_no_sign_is_never_claimed_at_a_small_p_value():
    verdicts = set()
    for seed in range(40):
        x, z, e = np.random.default_rng(seed).normal(size=(3, 80))
        for row in bh.fit("y ~ x + z", {"x": x, "z": z, "y": x + z + 0.2 * x * z + 0.15 * x**2 + e}).diagnose().rows():
            if row["check"] != "autocorrelation" and row["p_value"] < 0.05:
                assert "No sign" not in row["finding"]
                assert row["verdict"] != "doubtful" or (not row["alarm"] and "p = " in row["finding"])
                verdicts.add(row["verdict"])
    assert {"doubtful", "problem"} <= verdicts


@pytest.mark.parametrize("options", [{"cov": "HC3"}, {"cov": "HAC"}, {"cluster": "c"}])
def test_further_terms_are_tested_under_the_fits_own_covariance(options):
    x, z, e = np.random.default_rng(1).normal(size=(3, 200))
    data = {"x": x, "z": z, "y": x + z + 0.4 * x * z + e * np.exp(x / 2), "c": np.arange(200) % 40}
    found = by_check(bh.fit("y ~ x + z", data, **options))["interactions"]
    assert found["p_value"] == pytest.approx(bh.fit("y ~ x * z", data, **options).p_values["x:z"])
    assert found["p_value"] != pytest.approx(bh.fit("y ~ x * z", data).p_values["x:z"], rel=0.1)


def test_a_left_out_column_is_a_suggestion_that_says_what_it_would_do():
    x, z, e = np.random.default_rng(0).normal(size=(3, 200))
    data = {"x": x, "z": z + x, "y": 2 * x + z + e}
    fit = bh.fit("y ~ x", data)
    found = by_check(fit)["left-out columns"]
    assert (found["verdict"], found["alarm"]) == ("suggestion", False)
    assert f"from {fit.coef['x']:.3g} to {bh.fit('y ~ x + z', data).coef['x']:.3g}" in found["finding"]
    assert "consequence of the response" in found["advice"]
    with pytest.raises(bh.BetahatError, match="left-out columns"):
        fit.diagnose().follow()
    assert fit.diagnose().follow("left-out columns").terms == ("x", "z")


def test_the_response_in_disguise_is_never_suggested():
    rng = np.random.default_rng(0)
    x, tips, wage = rng.normal(size=300), rng.lognormal(size=300), rng.lognormal(0.5, 1, 300)
    pay = np.where(rng.random(300) < 0.3, 0, wage)
    for formula, data in (
        ("pay ~ x", {"pay": pay, "other": np.log(np.where(pay > 0, pay, 1)), "idle": 1.0 * (pay == 0)}),
        ("total ~ x", {"total": wage + tips, "wage": wage, "tips": tips}),
        ("poor ~ x", {"poor": 1.0 * (wage < 1), "wage": wage}),
    ):
        assert by_check(bh.fit(formula, data | {"x": x}))["left-out columns"]["verdict"] == "not checked"


def test_a_trend_is_not_suggested_to_a_model_that_has_one():
    t, e = np.arange(100.0), np.random.default_rng(0).normal(size=100)
    found = by_check(bh.fit("y ~ t", {"t": t, "year": t + 1900, "y": t + (t - 50) ** 2 / 100 + e}))
    assert not found["left-out columns"]["advice"]


def test_a_log_is_never_squared():
    x, e = np.random.default_rng(0).normal(size=(2, 300))
    advice = by_check(bh.fit("y ~ log(x)", {"x": np.exp(x), "y": x + x**2 / 2 + e / 3}))["curvature"]["advice"]
    assert advice
    assert not re.search(r"log\(x\)\^", advice)


def test_a_name_does_not_turn_a_note_on_clusters_into_one_on_collinearity():
    x, z, e = np.random.default_rng(0).normal(size=(3, 100))
    fit = bh.fit("y ~ x + z", {"x": x, "z": z, "y": e, "aliased_id": np.arange(100) % 20}, cluster="aliased_id")
    assert "aliased_id" not in " ".join(fit.collinearity().notes)


def test_rows_keep_a_frames_index():
    frame = pd.DataFrame({"x": [1, 2, None, 4, 5, 7], "y": [2, 1, 4, 3, 6, 9]}, index=[9, 7, 5, 3, 1, 0])
    assert bh.fit("y ~ x", frame).rows().to_pandas().index.tolist() == [9, 7, 3, 1, 0]


def test_checks_that_do_not_hold_for_a_kind_of_fit_say_so():
    x, e = np.random.default_rng(0).normal(size=(2, 120))
    data = {"x": x, "y": x + e, "g": np.arange(120) % 10, "count": 1 + np.arange(120) % 4}
    counted = by_check(bh.fit("y ~ x", data, weights="count", weighting="frequency"))
    repeated = by_check(bh.fit("y ~ x", {name: np.repeat(data[name], data["count"]) for name in "xy"}))
    assert counted["autocorrelation"]["verdict"] == "not checked"
    assert counted["curvature"]["p_value"] == pytest.approx(repeated["curvature"]["p_value"])


def test_statistics_are_the_fitted_models_even_where_a_finding_is_for_the_mended_one():
    fit = bh.fit("price ~ area + age", bh.example("houses"))
    found = by_check(fit)["normality"]
    assert found["finding"].startswith("Once the scales are changed")
    assert found["statistic"] == pytest.approx(shapiro(fit.rows()["standardized"]).statistic)


def test_no_spline_is_threaded_through_residuals_that_wander():
    splines = 0
    for seed in range(12):
        rng = np.random.default_rng(seed)
        x = np.cumsum(1 + 0.7 * rng.normal(size=200))
        found = bh.fit("y ~ x", {"x": x, "y": x + np.cumsum(rng.normal(size=200))}).diagnose()
        splines += "ns(" in " ".join(found["advice"])
    assert splines == 0
