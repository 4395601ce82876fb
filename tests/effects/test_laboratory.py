import json
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from click.testing import CliRunner
from numpy.testing import assert_allclose
from scipy import stats

import betahat as bh
from betahat.cli import main
from betahat.effects.dunnett import GreatestT
from betahat.effects.surface import surface

REFERENCE = Path(__file__).parent.parent / "reference"
R = json.loads((REFERENCE / "laboratory.json").read_text())


@pytest.fixture(scope="module")
def mixed():
    d = pd.read_csv(REFERENCE / "mixed.csv")
    signal = 2 + 3 * d.x + 0.05 * d.x**2 + (d.u - 0.5) * d.x / 4
    surface = 10 - (d.x - 9) ** 2 / 4 - (d.z - 3) ** 2 + 0.3 * d.x * d.z + d.u
    return d.assign(signal=signal, wave=np.sin(d.x) + d.u, **{"yield": surface})


@pytest.mark.parametrize("entry", R, ids=lambda entry: f"{entry['method']} {entry['formula']}")
def test_agrees_with_r(entry, mixed):
    table = getattr(bh.fit(entry["formula"], mixed, weights=entry["weights"]), entry["method"])(**entry["arguments"])
    for name, values in entry["columns"].items():
        assert_allclose(np.clip(table[name], -1e9, 1e9), values, rtol=entry["tolerance"], atol=entry["tolerance"] / 4)


@pytest.mark.parametrize(("count", "df", "tabled"), [(2, 5, 3.03), (3, 10, 2.76), (5, 20, 2.73), (9, 60, 2.77)])
def test_dunnetts_published_quantiles(count, df, tabled):
    root = np.column_stack([np.eye(count), -np.ones(count)])
    assert GreatestT(root).quantile(0.95, df) == pytest.approx(tabled, abs=0.005)


def test_independent_comparisons_follow_sidak_far_into_the_tail():
    sizes = np.array([0.3, 2, 4, 9])
    expected = -np.expm1(4 * np.log1p(-2 * stats.t.sf(sizes, 1e8)))
    assert_allclose(GreatestT(np.eye(4)).tail(sizes, 1e8), expected, rtol=1e-5)


def test_correlations_of_no_common_factor():
    """Two independent pairs, so the probability is a product."""
    pair, sizes = np.array([[1, 0], [0.8, 0.6]]), np.array([1.0, 2, 3])
    expected = 1 - (1 - GreatestT(pair).tail(sizes, 1e8)) ** 2
    assert_allclose(GreatestT(np.kron(np.eye(2), pair)).tail(sizes, 1e8), expected, rtol=1e-4)


def test_calibration_of_a_line_is_fiellers():
    rng = np.random.default_rng(0)
    for slope in (3, -1, 0.3, 0.01):
        x = np.arange(8.0)
        fit = bh.fit("y ~ x", {"x": x, "y": (y := slope * x + rng.normal(size=8))})
        b, s, gap = fit.coef["x"], fit.sigma * stats.t.ppf(0.975, 6), 1.5 - y.mean()
        leading = b**2 - s**2 / 42
        expected = 3.5 + np.sort(np.roots([leading, -2 * b * gap, gap**2 - s**2 * (1 / 2 + 1 / 8)]).real)
        (row,) = fit.calibrate(1.5, replicates=2).rows()
        assert row["bounded"] == (leading > 0)
        assert row["estimate"] == pytest.approx(3.5 + gap / b)
        assert_allclose([row["lower"], row["upper"]], expected if leading > 0 else [-np.inf, np.inf])


def test_weighted_calibration_covers():
    rng, x, covered = np.random.default_rng(1), np.repeat([1.0, 2, 5, 10, 20, 50], 2), []
    for _ in range(40):
        fit = bh.fit("y ~ x", {"x": x, "y": 1 + 2 * x + 0.1 * x * rng.normal(size=12)}, weights="1/x^2")
        truth = rng.uniform(1, 50, 100)
        found = fit.calibrate(1 + 2 * truth + 0.1 * truth * rng.normal(size=100) / 2, replicates=4, level=0.8)
        covered.append((found["lower"] < truth) & (truth < found["upper"]))
    assert np.mean(covered) == pytest.approx(0.8, abs=0.06)


def test_calibration_says_what_is_amiss(mixed):
    x = np.linspace(1, 4, 12)
    found = bh.fit("y ~ poly(x, 2)", {"x": x, "y": 10 * x - x**2 + np.cos(9 * x) / 20}).calibrate([16, 5, 40, None])
    assert list(found["position"]) == ["within the standards", "below the standards", "", ""]
    assert found["bounded"].tolist() == [True, True, False, False]
    assert "outside the standards" in found.notes[1] and "no estimate" in found.notes[2]
    steep = bh.fit("y ~ exp(x)", {"x": x, "y": np.exp(x) + np.cos(9 * x) / 20}).calibrate([-5, 1e5])
    assert_allclose(steep["estimate"], [np.nan, np.log(1e5)], rtol=1e-3)
    by_column = bh.fit("signal ~ x + b", mixed, weights="w").calibrate(35, at={"b": "west", "w": 4})
    edge = bh.fit("signal ~ x + b", mixed, weights="w").predict({"x": by_column["lower"], "b": ["west"], "w": [4]})
    assert edge["upper"][0] == pytest.approx(35)


@pytest.mark.parametrize(
    ("formula", "options", "ask", "message"),
    [
        ("wave ~ ns(x, df=6)", {}, lambda fit: fit.calibrate(1), "turns near"),
        ("signal ~ x + b", {}, lambda fit: fit.calibrate(30), "These have none: x and b"),
        ("signal ~ b", {}, lambda fit: fit.calibrate(30), "no curve"),
        ("signal ~ x | b", {}, lambda fit: fit.calibrate(30), "absorbs b"),
        ("signal ~ x", {"cov": "HC3"}, lambda fit: fit.calibrate(30), "HC3"),
        ("signal ~ x", {}, lambda fit: fit.calibrate(30, replicates=1.5), "whole number"),
        ("signal ~ x", {}, lambda fit: fit.calibrate("high"), "finite number"),
        ("log(signal) ~ x", {}, lambda fit: fit.calibrate([30, -1]), "signal is -1"),
        ("y ~ b", {}, lambda fit: fit.pairwise("b", control="wets"), "west"),
        ("y ~ b", {}, lambda fit: fit.pairwise("b", adjust="dunnett"), "control="),
        ("y ~ b", {}, lambda fit: fit.contrast("b", [1, -1]), "one number each"),
        ("y ~ x + z + I(x^2)", {}, lambda fit: fit.vertex(["x", "z"]), "second degree"),
        ("y ~ I(x * z) + b", {}, lambda fit: fit.equations(at={"z": 1}), "also needs a value of x"),
    ],
)
def test_refusals(formula, options, ask, message, mixed):
    with pytest.raises(bh.BetahatError, match=message):
        ask(bh.fit(formula, mixed, **options))


@pytest.mark.parametrize(
    ("mean", "kind", "position"),
    [
        ("-(a - 0.3)**2 - b**2", "maximum", "within the data"),
        ("(a - 1.3)**2 + (b - 1.3)**2", "minimum", "outside the data"),  # within each range, but outside the circle
        ("a**2 - b**2", "saddle", "within the data"),
        ("-(a - b)**2", "ridge", None),
    ],
)
def test_kinds_of_stationary_point(mean, kind, position):
    a, b = np.array([[-1, -1, 1, 1, 2**0.5, -(2**0.5), *[0] * 7], [-1, 1, -1, 1, 0, 0, 2**0.5, -(2**0.5), *[0] * 5]])
    data = pd.DataFrame({"a": a, "b": b})
    data["y"] = 20 + data.eval(mean) + np.random.default_rng(0).normal(0, 0.02, 13)
    fit = bh.fit("y ~ a * b + I(a^2) + I(b^2)", data)
    table = fit.vertex(["a", "b"])
    assert (table["kind"][0], table["bounded"][0]) == (kind, kind != "ridge")
    assert position in (None, table["position"][0])
    drawn = surface(fit._model, "a", "b", points=5)
    assert drawn.mean[1, 3] == pytest.approx(fit.predict({"a": drawn.x[3], "b": drawn.y[1]})["prediction"][0])
    if kind == "maximum":
        assert bh.fit("1/y ~ a * b + I(a^2) + I(b^2)", data).vertex(["a", "b"])["kind"][0] == "maximum"


@pytest.mark.parametrize("terms", ["x * z * b", "x * ns(z, df=3) + b + offset(z/2)", "0 + x:log(z) + z + cut(z, 2):b"])
def test_an_equation_at_stated_values_is_the_prediction(terms, mixed):
    fit = bh.fit(f"y ~ {terms}", mixed)
    found = fit.equations(at={"z": [2, 3.5]})
    assert "z = 3.5, b = west" in found.equations
    table = found.table.to_pandas().query("z == 3.5 and b == 'west'")
    predicted = fit.predict({"x": [0, 1], "z": [3.5] * 2, "b": ["west"] * 2})
    assert_allclose(table["estimate"].cumsum(), predicted["prediction"])
    assert table["upper"].iloc[0] == pytest.approx(predicted["mean_upper"][0])


def test_commands_keep_every_repeated_option(mixed, tmp_path):
    mixed.to_csv(path := tmp_path / "d.csv", index=False)

    def run(command, formula, *options):
        result = CliRunner().invoke(main, [command, formula, str(path), *options, "--json"])
        return json.loads(result.stdout) if not result.exit_code else result.stderr

    assert [
        row["predictor"] for row in run("effects", "yield ~ poly(x, 2) + poly(z, 2)", "--vertex", "x", "--vertex", "z")
    ] == ["x", "z"]
    contrasts = run("effects", "y ~ b", "--contrast", "b", "west=1, east=-1", "--contrast", "b", "-1/2,-1/2,1")
    means = bh.fit("y ~ b", mixed).means("b")["mean"]
    assert_allclose([row["estimate"] for row in contrasts], [means[2] - means[0], means[2] - means[:2].mean()])
    assert [row["second"] for row in run("effects", "y ~ b", "--pairwise", "b", "--control", "west")] == ["west"] * 2
    assert len(run("effects", "y ~ x * z", "--equations", "--at", "z=1,2, z=4", "--at", "z=3")["equations"]) == 4
    assert "2 times" in run("effects", "y ~ x * z", "--slopes", "x", "--slopes", "z")
    found = run("calibrate", "signal ~ x", "--y", "30", "--y", "35", "--replicates", "2")
    assert_allclose([row["upper"] for row in found], bh.fit("signal ~ x", mixed).calibrate([30, 35], 2)["upper"])


@pytest.mark.parametrize("cov", ["classical", "HC3"])
def test_an_exact_value_inverts_the_band_of_the_mean(cov):
    fit = bh.fit("log(price) ~ log(area)", bh.example("houses"), cov=cov)
    found = fit.calibrate(150_000, replicates=np.inf)
    at = fit.predict({"area": [found[name][0] for name in ("estimate", "lower", "upper")]})
    assert np.exp([at["prediction"][0], at["mean_upper"][1], at["mean_lower"][2]]) == pytest.approx(150_000)
