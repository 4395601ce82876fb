"""Pictures and reports of panels, weights, splines and other kinds of fit, against the plain fits that they equal."""

import shlex

import numpy as np
import polars as pl
import pytest
from render.test_figures import curves, points
from render.test_report import listing, prose, run, section
from scipy import signal, stats
from statsmodels.tsa.stattools import acf

import betahat as bh
from betahat.api.picture_kinds import KINDS

EVENT = "y ~ treat:C(t, baseline=5)"


def panel(firms=12, periods=10):
    random, n = np.random.default_rng(1), firms * periods
    firm, t = np.divmod(np.arange(n), periods)
    x, z, treat = random.normal(size=n) + firm / 4, random.uniform(1, 3, n), firm % 2
    noise = signal.lfilter([1], [1, -0.6], random.normal(size=n))
    columns = {"y": 20 + firm / 2 + x - (z - 2) ** 2 + treat * (t > 5) + noise, "x": x, "z": z, "firm": firm, "t": t}
    columns |= {"treat": treat, "w": random.integers(1, 4, n), "g": random.choice(list("abc"), n), "i": np.arange(n)}
    return pl.DataFrame(
        columns | {"h": random.choice(["u", "v"], n), "day": np.datetime64("2020-03-01") + np.arange(n)}
    )


def bars(axes, place=0):
    return np.array(axes.collections[place].get_segments())


def band(axes, x):
    vertices = axes.collections[0].get_paths()[0].vertices
    return np.array([[end(vertices[vertices[:, 0] == at, 1]) for at in x] for end in (min, max)])


FITS = {
    "absorbed": ("y ~ x + z + treat + g * h | firm + t", {"cluster": ["firm", "t"]}),
    "only absorbed": ("y ~ 1 | firm", {}),
    "dummies": ("y ~ treat + x + z + C(firm)", {"cluster": "firm", "cov": "CR2"}),
    "panel": ("y ~ lag(x, 1) + z | firm", {"unit": "firm", "time": "t", "cov": "DK"}),
    "event": (f"{EVENT} + x | firm + t", {"cluster": "firm"}),
    "frequency": ("sqrt(y) ~ x * z + I(z^2)", {"weights": "w", "weighting": "frequency"}),
    "sampling": ("1/y ~ ns(x, df=3) + cut(z, 3) + month(day)", {"weights": "w", "weighting": "sampling"}),
    "autoregressive": ("log(y) ~ x + z", {"time": "i", "errors": "AR(1)"}),
}


@pytest.mark.parametrize("name", FITS)
def test_every_picture_is_drawn_or_refused_with_a_reason(name):
    formula, options = FITS[name]
    fit, drawn = bh.fit(formula, panel(), **options), set()
    for kind in KINDS:
        try:
            figure = fit.plot(kind)
        except bh.BetahatError:
            continue
        drawn.add(kind)
        names = [label.get_text() for axes in figure.axes for label in axes.get_yticklabels()]
        assert "Intercept" not in names and not any("firm" in text for text in names)
    assert drawn >= {"diagnostics", "fitted"} | ({"effect", "coefficients"} if "x" in formula else set())


@pytest.mark.parametrize("name", ["absorbed", "panel", "event", "sampling", "autoregressive"])
def test_the_printed_command_makes_the_page_again(name, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    panel().write_csv("panel.csv")
    formula, options = FITS[name]
    bh.fit(formula, "panel.csv", **options).report(first := tmp_path / "first.html")
    run(*shlex.split(listing(first))[1:])
    assert (tmp_path / "report.html").read_bytes() == first.read_bytes()
    assert ("Effect of treat along time" in first.read_text("utf-8")) == (name == "event")


def test_weights_from_an_array_are_not_printed_as_a_column(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    panel().write_csv("panel.csv")
    weights = panel()["w"].to_numpy()
    bh.fit("y ~ x", "panel.csv", weights=weights).report(first := tmp_path / "first.html")
    assert "cannot be printed" in prose(first) and 'bh.fit("y ~ x", "panel.csv", weights=weights)' in listing(first)


def test_only_the_within_share_is_judged_against_chance(tmp_path):
    data = panel().with_columns(noise=np.random.default_rng(2).normal(size=120), y=pl.col("y") + pl.col("firm"))
    full, levels = bh.fit("y ~ noise + C(firm)", data), bh.fit("y ~ C(firm)", data)
    bh.fit("y ~ noise | firm", data).report(path := tmp_path / "page.html")
    within = 1 - (1 - full.r_squared) / (1 - levels.r_squared)
    assert f"explains {full.r_squared:.1%} of the variation in y. " in section(path, "what-was-found")
    assert f"predictors explain {within:.1%}" in section(path, "what-was-found")
    assert "far more than chance" not in prose(path) and "firm (12 levels)" in prose(path)


def test_the_typical_error_is_in_the_responses_unit(tmp_path):
    fit = bh.fit("sqrt(y) ~ x", panel())
    fit.report(path := tmp_path / "page.html")
    centre = np.sqrt(panel()["y"].to_numpy()).mean()
    assert f"{2 * centre * fit.sigma:.3g}typicalerroriny,near{centre**2:.3g}" in "".join(prose(path).split())


@pytest.mark.parametrize("call", [("added-variable", "x"), ("residuals", "z"), ("qq",), ("fitted",), ("effect", "x")])
@pytest.mark.parametrize("options", [{}, {"cluster": "firm"}])
def test_absorbed_factors_are_drawn_as_their_dummies_are(call, options):
    absorbed, dummies = (
        bh.fit(formula, panel(), unit="firm", **options).plot(*call).axes[0]
        for formula in ("y ~ x + z | firm", "y ~ x + z + C(firm)")
    )
    np.testing.assert_allclose(points(absorbed), points(dummies), atol=1e-9)
    if call[0] == "effect":
        x = curves(absorbed)[0][0]
        np.testing.assert_allclose(band(absorbed, x), band(dummies, x))


def test_with_clustered_units_the_band_is_that_of_a_difference():
    fit = bh.fit("y ~ x | firm", panel(), cluster="firm", cov="CR2")
    (axes,), row = fit.plot("effect").axes, fit.coefficients().rows()[0]
    ((x, y),) = curves(axes)
    np.testing.assert_allclose(band(axes, x)[1] - y, np.abs(x - panel()["x"].mean()) * (row["upper"] - row["estimate"]))
    np.testing.assert_allclose(bars(fit.plot("coefficients").axes[0])[0, :, 0], [row["lower"], row["upper"]])


@pytest.mark.parametrize("call", [("residuals",), ("qq",), ("influence",), ("effect", "x")])
def test_frequencies_are_drawn_as_repeated_rows(call):
    repeated = panel()[np.repeat(np.arange(120), panel()["w"])]
    fits = bh.fit("y ~ x + z", panel(), weights="w", weighting="frequency"), bh.fit("y ~ x + z", repeated)
    np.testing.assert_allclose(*(points(fit.plot(*call).axes[0]) for fit in fits), atol=1e-9)


@pytest.mark.parametrize(
    ("formula", "options"),
    [("y ~ x + cut(x, 4)", {}), ("1/y ~ ns(x, df=4)", {}), ("y ~ x", {"time": "i", "errors": "AR(1)"})],
)
def test_the_points_about_a_lone_curve_are_the_data(formula, options):
    (axes,) = bh.fit(formula, panel(), **options).plot("effect").axes
    np.testing.assert_allclose(points(axes), panel()["x", "y"].to_numpy().T, 1e-4)  # the curve is drawn as chords


@pytest.mark.parametrize("call", [("event-study",), ("coefficients",), ("effect", "treat"), (EVENT[4:],)])
def test_an_event_study_is_the_difference_in_differences_along_time(call):
    fit = bh.fit(f"{EVENT} | firm + t", panel(), cluster="firm")
    (axes,), y = fit.plot(*call).axes, panel()["y"].to_numpy().reshape(12, 10)
    gaps = y[1::2].mean(0) - y[::2].mean(0)
    np.testing.assert_allclose(curves(axes)[0], [range(10), gaps - gaps[5]], atol=1e-10)
    table = fit.coefficients()
    np.testing.assert_allclose(bars(axes)[:, 1, 1], table["upper"][~np.isnan(table["upper"])])


def test_an_interaction_plot_joins_the_cells_means():
    means = panel().group_by("h", "g").agg(pl.col("y").mean()).sort("h", "g")["y"].to_numpy().reshape(2, 3)
    (axes,) = bh.fit("y ~ h * g", panel()).plot("interaction").axes
    np.testing.assert_allclose([y for _, y in curves(axes)], means)
    assert [label.get_text() for label in axes.get_xticklabels()] == list("abc")
    with pytest.raises(bh.ModelError, match="x is a number"):
        bh.fit("y ~ x * g", panel()).plot("interaction", "g", "x")


def test_contours_are_level_and_the_star_is_at_the_top():
    data = panel().with_columns(y=pl.col("y") / 100 - (pl.col("x") - 1) ** 2 - 3 * (pl.col("z") - 2) ** 2)
    fit = bh.fit("y ~ x * z + I(x^2) + I(z^2)", data)
    axes, b = fit.plot("contour").axes[0], fit.coef
    top = np.linalg.solve([[2 * b["I(x^2)"], b["x:z"]], [b["x:z"], 2 * b["I(z^2)"]]], [-b["x"], -b["z"]])
    np.testing.assert_allclose(axes.lines[-1].get_xydata(), [top])
    lines = axes.collections[1]
    x, z = lines.get_paths()[4].vertices.T
    np.testing.assert_allclose(fit.predict({"x": x, "z": z})["prediction"], lines.levels[4], atol=0.01)


@pytest.mark.parametrize("options", [{}, {"weights": "1/z^2"}, {"weights": "w", "weighting": "sampling"}])
def test_the_prediction_band_is_that_of_predict(options):
    fit = bh.fit("sqrt(y) ~ z", panel(), **options)
    lower, upper = (line.get_xydata().T for line in fit.plot("effect").axes[0].lines if line.get_zorder() == 2.5)
    predicted = fit.predict({"z": lower[0]})
    np.testing.assert_allclose([lower[1], upper[1]], [predicted["y_lower"], predicted["y_upper"]])
    with pytest.raises(bh.ModelError, match="HC3"):
        bh.fit("y ~ z", panel(), cov="HC3").plot("fitted-line")


def test_a_population_is_laid_over_the_fit(tmp_path):
    fit, stated = bh.fit("y ~ x + z", panel()), bh.population("log(y) ~ x + z + q", [3, 0.1, 0.02, -1], 1)
    x, y = curves(fit.plot("effect", "x", at={"q": 0.5}, compare=stated).axes[0])[1]
    np.testing.assert_allclose(np.log(y), 2.5 + 0.1 * x + 0.02 * panel()["z"].mean())
    with pytest.raises(bh.ModelError, match="also needs a value of q"):
        fit.plot("effect", "x", compare=stated)
    panel().write_csv(data := tmp_path / "panel.csv")
    run("plot", "y ~ x + h", str(data), "-k", "effect", "--coef", "20, 1, 2", "-o", str(path := tmp_path / "p.svg"))
    assert "population" in path.read_text("utf-8")


@pytest.mark.parametrize("formula", ["y ~ z + w", "y ~ x + firm"])
def test_the_contour_through_zero_is_where_f_is_the_fits(formula):
    fit = bh.fit(formula, panel())
    figure, b = fit.plot("hpd"), np.array(list(fit.coef.values()))[1:]
    contour = next(line for line in figure.axes[-1].lines if line.get_linestyle() == "--").get_xydata() - b
    precision = np.linalg.inv(fit.covariance[1:, 1:])
    np.testing.assert_allclose((contour @ precision * contour).sum(1), b @ precision @ b)
    p = stats.f.sf(b @ precision @ b / 2, 2, fit.df_resid)
    assert (f"{p:.3f}" if p > 0.01 else f"{p:.1e}") in figure.get_supxlabel()


def test_autocorrelations_follow_time_and_stay_within_units():
    shuffled, residuals = panel().sample(fraction=1, shuffle=True, seed=0), bh.fit("y ~ x", panel()).rows()["residual"]
    drawn = bars(bh.fit("y ~ x", shuffled, time="i").plot("acf").axes[0], 1)[:, 1, 1]
    np.testing.assert_allclose(drawn, acf(residuals, nlags=20)[1:])
    drawn = bars(bh.fit("y ~ x", shuffled, time="t", unit="firm").plot("acf").axes[0], 1)[:, 1, 1]
    e = residuals.reshape(12, 10)
    expected = [(e[:, j:] * e[:, :-j]).sum() / (12 * (10 - j) + j) / np.mean(e**2) for j in range(1, 10)]
    np.testing.assert_allclose(drawn, np.minimum(expected, 1))
