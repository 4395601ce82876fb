import json
import re

import numpy as np
import pytest
from click.testing import CliRunner
from planted import FAULTS, alarms, named, planted

import betahat as bh
from betahat.cli import collinearity, diagnose, rows


def by_check(fit, **options):
    return {row["check"]: row for row in fit.diagnose(**options).rows()}


def noise(count, n=200, seed=0):
    return np.random.default_rng(seed).normal(size=(count, n))


@pytest.mark.parametrize(("n", "runs"), [(30, 150), (100_000, 3)])
def test_sound_models_seldom_raise_an_alarm(n, runs):
    assert sum(bool(alarms(planted(None, n, seed))) for seed in range(runs)) <= runs / 10


@pytest.mark.parametrize("n", [400, 30_000])
@pytest.mark.parametrize("fault", FAULTS)
def test_a_planted_fault_is_named_without_a_chorus(fault, n):
    fit = planted(fault, n, 0)
    raised = named(fit) if fault == "omitted" else alarms(fit)
    assert FAULTS[fault] in raised
    assert raised <= {FAULTS[fault], *({"outliers"} if fault in ("lever", "heavy tails") else ())}


@pytest.mark.parametrize("fault", ["square", "cube", "slope by group", "omitted"])
def test_advice_can_be_pasted_and_keeps_its_promise(fault):
    fit = planted(fault, 400, 1)
    advice = by_check(fit)[FAULTS[fault]]["advice"]
    term, before, after = re.fullmatch(r"add (.*): R² (\S+) to ([\d.]+).*", advice).groups()
    columns = next(fit._model.source.batches(["y", "a", "b", "spare", "g"])).columns
    mended = bh.fit(f"{fit.formula} + {term}", columns | {"g": columns["g"].codes.astype(str).astype(object) + "g"})
    assert (f"{fit.r_squared:.3f}", f"{mended.r_squared:.3f}") == (before, after)
    assert not alarms(mended)


@pytest.mark.parametrize(("fault", "cov"), [("fan", "HC3"), ("ar", "HAC")])
def test_a_remedy_already_applied_is_recognised(fault, cov):
    assert f'cov="{cov}"' in by_check(planted(fault, 400, 0))[FAULTS[fault]]["advice"]
    mended = planted(fault, 400, 0, cov=cov)
    assert by_check(mended)[FAULTS[fault]]["verdict"] == "handled"
    assert not alarms(mended)


def test_real_but_tiny_faults_raise_no_alarm():
    x, e = noise(2, 100_000)
    found = by_check(bh.fit("y ~ x", {"x": x, "y": x + 0.03 * x**2 + e * (1 + 0.03 * x)}))
    for check in ("curvature", "unequal variance"):
        assert found[check]["p_value"] < 1e-10
        assert found[check]["verdict"] == "ok"


def test_identifiers_text_and_the_response_in_disguise_are_not_advised():
    x, e, size = noise(3)
    y = np.sort(np.exp(3 + 0.3 * x + 0.2 * e))
    data = {"y": y, "x": x[np.argsort(0.3 * x + 0.2 * e)], "area": np.exp(0.2 * size), "id": np.arange(200) * 7}
    data |= {
        "remark": [f"row {i}" for i in range(200)],
        "rounded": y.round(),
        "inverse": 1 / y,
        "unit": y / data["area"],
    }
    data |= {
        "band": np.where(y > 20, "dear", "cheap"),
        "same": [1] * 200,
        "empty": [np.nan] * 200,
        "lists": [[1]] * 200,
    }
    found = bh.fit("log(y) ~ x", data).diagnose()
    assert "add" not in " ".join(found["advice"])
    assert "rounded, inverse, unit and band" in " ".join(found.notes)


def test_a_factor_so_strong_that_it_parts_the_responses_is_still_advised():
    x, e = noise(2)
    data = {"x": x, "y": x + e + 30 * (np.arange(200) % 2), "g": ["p", "q"] * 100}
    assert by_check(bh.fit("y ~ x", data))["left-out columns"]["advice"].startswith("add g:")


def test_time_order_is_followed_whatever_the_order_of_rows():
    x, e = noise(2)
    data = {"x": x, "y": x + e.cumsum(), "t": np.arange(200)}
    order = np.random.default_rng(0).permutation(200)
    ordered, shuffled = (bh.fit("y ~ x", own, time="t") for own in (data, {k: v[order] for k, v in data.items()}))
    assert by_check(shuffled)["autocorrelation"]["statistic"] == pytest.approx(
        by_check(ordered)["autocorrelation"]["statistic"]
    )


def test_morans_i_matches_its_definition():
    from scipy.stats import norm

    x, e, east, north = noise(4, 60)
    fit = bh.fit("y ~ x", {"x": x, "y": x + e + 0.5 * east, "east": east, "north": north})
    distances = np.hypot(east - east[:, None], north - north[:, None])
    w = np.isin(distances.argsort().argsort(), range(1, 9)) / 8
    design = np.column_stack([np.ones(60), x])
    m, r = np.eye(60) - design @ np.linalg.pinv(design), fit.residuals
    moran, mean = r @ w @ r / (r @ r), np.trace(m @ w) / 58
    second = (np.trace(m @ w @ m @ w.T) + np.trace(m @ w @ m @ w) + np.trace(m @ w) ** 2) / (58 * 60)
    found = by_check(fit, coordinates=("east", "north"))["regional clustering"]
    assert found["statistic"] == pytest.approx(moran)
    assert found["p_value"] == pytest.approx(norm.sf(moran, mean, (second - mean**2) ** 0.5))


@pytest.mark.parametrize("formula", ["latitude + longitude", "latitude + longitude + elevation"])
def test_march_temperatures(reference_data, formula):
    found = by_check(bh.fit(f"tmax ~ {formula}", reference_data / "worked" / "us_march_temperature.csv"))
    assert "add latitude:longitude" in found["interactions"]["advice"]
    assert "add I(longitude^2)" in found["curvature"]["advice"]
    assert found["regional clustering"]["alarm"]


@pytest.mark.parametrize("n", [2, 4, 6, 9, 60])
@pytest.mark.parametrize(
    "formula",
    [
        "y ~ 1",
        "y ~ 0 + x",
        "y ~ 0 + offset(x)",
        "y ~ x + I(2 * x) + offset(`odd name`)",
        "log(y) ~ scale(x) + lag(y, 1)",
        "I(y > 3) ~ poly(x, 1) + g",
        "sqrt(y) ~ 0 + g + `odd name` + I(`odd name`^2)",
        "x ~ I(2 * x)",
    ],
)
def test_any_model_gets_a_verdict_for_every_check(formula, n):
    x, odd, e, lat, lon = noise(5, n + 2, n)
    data = {"x": x, "odd name": odd, "y": np.exp(1 + x + odd + e), "g": (["p", "q"] * n)[: n + 2], "w": 1 + e * e}
    fit = bh.fit(formula, data | {"lat": lat.round(), "lon": np.where(lon > 1, np.nan, lon.round())}, "w")
    found = fit.diagnose()
    assert len(set(found["check"])) == 17
    assert [bool(advice) for advice in found["advice"]] == np.isin(found["verdict"], ["problem", "suggestion"]).tolist()
    assert "nan" not in str(found)
    assert max(map(len, found.to_text(80).splitlines())) <= 80
    assert len(fit.rows(dfbetas=True)) == fit.n
    assert len(fit.collinearity().to_dict()["terms"]) == len(fit.terms)


@pytest.mark.parametrize(
    "options",
    [{"coordinates": own} for own in ("a", ("a",), ("a", "a"), ("a", "g"), ("a", "nowhere"), (1, 2))] + [{"seed": -1}],
)
def test_bad_arguments(options):
    with pytest.raises(bh.BetahatError):
        planted(None, 30, 0).diagnose(**options)


def test_commands(tmp_path):
    def run(module, *options):
        result = CliRunner().invoke(module.command, ["price ~ area + age", "example:houses", *options])
        assert result.exit_code == 0, result.output
        return result.stdout

    assert "use --cov HC3" in run(diagnose, "--tests")
    assert len(json.loads(run(diagnose, "--json", "--coordinates", "latitude, longitude"))["checks"]) == 17
    assert json.loads(run(collinearity, "--json"))["terms"][0]["term"] == "area"
    whole = bh.fit("price ~ area + age", bh.example("houses")).rows()
    top = [row["row"] for row in json.loads(run(rows, "--top", "3", "--json"))]
    assert top == whole["row"][np.argsort(-whole["cooks_distance"])[:3]].tolist()
    run(rows, "--dfbetas", "-o", str(tmp_path / "rows.csv"))
    assert len((tmp_path / "rows.csv").read_text().splitlines()) == len(whole) + 1


def test_a_wild_value_is_named_although_its_row_has_leverage_one():
    x, e = noise(2)
    fit = bh.fit("y ~ x", {"x": [*x[1:], 1_234_567_890], "y": [*(x + e)[1:], 0]})
    assert alarms(fit) == {"influence"}
    assert "row 200" in fit.diagnose()["advice"][0]


def test_a_coefficient_for_each_pair_of_rows_is_not_taken_for_a_fault():
    x, e = noise(2, 300, 5)
    assert not alarms(bh.fit("y ~ C(pair) + x", {"pair": np.arange(300) // 2, "x": x, "y": x + e}))


def test_a_log_is_advised_where_a_square_would_not_do():
    x, e = noise(2)
    assert (
        bh.fit("y ~ x", {"x": np.exp(x), "y": x + e / 3})
        .diagnose()["advice"][0]
        .startswith("use log(x) in place of x:")
    )


@pytest.mark.parametrize(("curve", "far", "expected"), [(1, 60, {"curvature", "outliers"}), (0, 3000, {"outliers"})])
def test_a_gross_outlier_outside_the_random_sample_is_no_side_effect(curve, far, expected):
    x, e = noise(2, 200_000)
    x[777], e[777] = 0.5, far
    assert alarms(bh.fit("y ~ x", {"x": x, "y": x + curve * x * x + e})) - {"influence"} == expected


def test_a_column_named_after_the_response_is_offered_only_if_it_is_not_much_the_same():
    x, z, e = np.random.default_rng(0).normal(size=(3, 200))
    price = x + z + e
    for name, values, offered in (
        ("max_price", price + e / 4, False),
        ("caprice", price + e / 4, True),
        ("old_price", z, True),
    ):
        found = by_check(bh.fit("price ~ x", {"price": price, "x": x, name: values}))["left-out columns"]
        assert found["advice"].startswith(f"add {name}") == offered


def test_a_response_of_two_values_is_named_as_such():
    x, e = np.random.default_rng(0).normal(size=(2, 300))
    found = bh.fit("y ~ x", {"y": (0.1 * x + e > 0) * 1.0, "x": x}).diagnose()
    assert "logistic regression" in dict(zip(found["check"], found["advice"], strict=True))["kind of response"]
    assert set(found["check"][found["alarm"]]) == {"kind of response"}


def test_autocorrelation_in_the_mere_order_of_rows_comes_after_other_problems():
    x, e = np.random.default_rng(0).normal(size=(2, 400))
    data = {"y": x + 0.5 * x**2 + e + 2 * np.sin(np.arange(400) / 10), "x": x}
    assert bh.fit("y ~ x", data).diagnose()["check"][:2].tolist() == ["curvature", "autocorrelation"]


def test_a_wrong_scale_of_the_response_is_to_be_mended_first():
    assert bh.fit("price ~ area + age", bh.example("houses")).diagnose()["check"][0] == "response scale"
