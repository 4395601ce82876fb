"""The checks on absorbed factors, panels, clusters, kinds of weight, splines and series."""

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose
from statsmodels.stats.diagnostic import acorr_ljungbox

import betahat as bh
from betahat.diagnostics.sample import sample_rows
from betahat.linalg import indicators


def by_check(fit):
    return {row["check"]: row for row in fit.diagnose().rows()}


def alarms(fit):
    return [name for name, row in by_check(fit).items() if row["alarm"]]


def assert_mends(fit, check, advice):
    found = fit.diagnose()
    assert found["check"][0] == check
    assert advice in found["advice"][0]
    assert check not in alarms(found.follow())


def autoregressive(rng, shape, phi):
    e = rng.normal(size=shape)
    for t in range(1, shape[-1]):
        e[..., t] += phi * e[..., t - 1]
    return e.ravel()


def panel(units=40, periods=8, phi=0.0, seed=0):
    rng, n = np.random.default_rng(seed), units * periods
    firm, year = np.divmod(np.arange(n), periods)
    effect = rng.normal(size=units)[firm]
    x, z = effect + rng.normal(size=n), rng.uniform(1, 9, n)
    y = 30 + x + z / 2 + 2 * effect + autoregressive(rng, (units, periods), phi)
    data = pd.DataFrame({"firm": firm, "year": year, "x": x, "z": z, "y": y, "w": rng.uniform(0.5, 2, n)})
    return data.sample(frac=1, random_state=seed).reset_index(drop=True)


@pytest.mark.parametrize("weights", [None, "w"])
@pytest.mark.parametrize("factors", [["firm"], ["firm", "year"]])
def test_absorbed_factors_answer_as_their_dummies(factors, weights):
    data = panel().iloc[20:].assign(y=lambda d: d.y + 0.1 * d.x**2)
    options = {"weights": weights, "unit": "firm", "time": "year"}
    absorbed = bh.fit(f"y ~ x + z | {' + '.join(factors)}", data, **options)
    dummies = bh.fit(f"y ~ x + z + {' + '.join(f'C({name})' for name in factors)}", data, **options)
    rows, expected = absorbed.rows(dfbetas=True), dummies.rows(dfbetas=True)
    assert rows.columns[-3:] == ("cooks_distance", "dfbetas_x", "dfbetas_z")
    for name in rows.columns:
        assert_allclose(rows[name], expected[name], atol=1e-9)
    assert_allclose([absorbed.press, absorbed.predicted_r_squared], [dummies.press, dummies.predicted_r_squared])
    assert "Intercept" not in str(absorbed.collinearity()) + str(absorbed.diagnose())
    ours, theirs = (
        {row["test"]: row["statistic"] for row in fit.diagnose().tests.rows()} for fit in (absorbed, dummies)
    )
    for test in ("Box-Cox", "Bonferroni", "Shapiro-Wilk", "Breusch-Godfrey, order 1", "F for I(x^2)"):
        assert ours[test] == pytest.approx(theirs[test], rel=1e-6)


@pytest.mark.parametrize("periods", [2, 3, 8])
def test_sound_panels_with_singletons_raise_few_alarms(periods):
    fits = (bh.fit("y ~ x + z | firm", panel(60, periods, seed=seed).iloc[25:]) for seed in range(15))
    assert sum(bool(alarms(fit)) for fit in fits) <= 2


def test_a_wrong_value_in_an_absorbed_fit_is_named():
    data = panel(100)
    data.loc[6, "x"] = 60
    found = bh.fit("y ~ x + z | firm", data).diagnose()
    assert (found["rows"][0], found.follow().n) == ("7", 799)


def test_a_large_panel_is_sampled_by_whole_units():
    data = panel(15_000, 4).assign(y=lambda d: d.y + 0.3 * d.x**2)
    fit = bh.fit("y ~ x + z | firm", data)
    sample = sample_rows(fit._model)
    assert set(np.unique(sample.batch.columns["firm"][sample.random], return_counts=True)[1]) == {4}
    assert alarms(fit) == ["curvature"]


def test_without_leverage_rows_say_why_and_the_checks_go_on(monkeypatch):
    monkeypatch.setattr(indicators, "MOST_INVERTED", 3)
    data = panel(80)
    data.loc[6, "y"] += 15
    fit = bh.fit("y ~ x + z | firm + year", data)
    assert np.isnan(fit.rows()["leverage"]).all()
    assert "too many levels" in fit.rows().notes[0]
    with pytest.raises(bh.BetahatError, match="leverage"):
        _ = fit.press
    assert fit.diagnose()["rows"][0] == "7"


@pytest.mark.parametrize(
    ("formula", "options"), [("y ~ x + z | firm", {}), ("y ~ x + z + C(firm)", {"unit": "firm", "time": "year"})]
)
def test_autocorrelation_follows_the_units_in_any_row_order(formula, options):
    assert_mends(bh.fit(formula, panel(phi=0.7), **options), "autocorrelation", 'cluster="firm"')
    assert by_check(bh.fit(formula, panel(), **options))["autocorrelation"]["verdict"] == "ok"


def test_absorbing_is_offered_where_it_moves_a_slope():
    data = panel()
    assert_mends(bh.fit("y ~ x + z", data), "repeated units", "| firm: the coefficient of x")
    assert "absorb" not in by_check(bh.fit("y ~ z", data))["repeated units"]["advice"]


def test_few_or_uneven_clusters_get_cr2():
    data = panel(60).assign(big=lambda d: np.maximum(d.firm, 25), few=lambda d: d.firm % 8)
    for column in ("big", "few"):
        assert_mends(bh.fit("y ~ x + z", data, cluster=column), "few clusters", 'cov="CR2"')
    assert by_check(bh.fit("y ~ x + z", data, cluster="firm"))["few clusters"]["verdict"] == "ok"


def test_frequencies_are_sampled_as_the_repeated_rows():
    x, e = np.random.default_rng(0).normal(size=(2, 50))
    data = {"x": x, "y": x + e, "count": np.full(50, 600)}
    counted = by_check(bh.fit("y ~ x", data, weights="count", weighting="frequency"))
    repeated = by_check(bh.fit("y ~ x", {name: np.repeat(data[name], 600) for name in "xy"}))
    for check in ("unequal variance", "normality"):
        assert counted[check]["statistic"] == pytest.approx(repeated[check]["statistic"])


def test_sampling_weights_are_no_fault():
    x, e, w = np.random.default_rng(0).normal(size=(3, 1000))
    fit = bh.fit("y ~ x", {"x": x, "y": 10 + x + e, "w": np.exp(w)}, weights="w", weighting="sampling")
    found = by_check(fit)
    assert [found[check]["verdict"] for check in ("unequal variance", "normality", "outliers")] == ["ok"] * 3


@pytest.mark.parametrize("formula", ["y ~ x", "y ~ x + I(x^2)", "y ~ ns(x, df=3)"])
@pytest.mark.parametrize("speed", [1, 2.5])
def test_a_wave_gets_a_spline(formula, speed):
    rng = np.random.default_rng(1)
    x = rng.uniform(0, 10, 300)
    assert_mends(
        bh.fit(formula, {"x": x, "y": np.sin(speed * x) + rng.normal(0, 0.3, 300)}), "curvature", "use ns(x, df="
    )


@pytest.mark.parametrize(
    ("step", "n", "period", "term"),
    [("MS", 96, 12, "month"), ("QS", 60, 4, "quarter"), ("D", 140, 7, "weekday"), ("W", 260, 365.25 / 7, "fourier")],
)
def test_a_season_is_named_by_the_calendar(step, n, period, term):
    t = np.arange(n)
    y = t / 10 + 3 * np.sin(2 * np.pi * t / period) + np.random.default_rng(0).normal(size=n)
    data = pd.DataFrame({"date": pd.date_range("2001-01-01", periods=n, freq=step), "y": y})
    assert_mends(bh.fit("y ~ date", data, time="date"), "trend and season", f"add {term}(date")


def test_a_trend_is_told_from_a_random_walk():
    e, t = np.random.default_rng(0).normal(size=200), np.arange(200)
    assert_mends(bh.fit("y ~ 1", {"y": e + t / 20, "t": t}, time="t"), "trend and season", "add t")
    assert_mends(bh.fit("y ~ 1", {"y": e.cumsum(), "t": t}, time="t"), "unit root", "diff(y)")


def test_autoregressive_errors_are_offered_and_checked_on_their_innovations():
    rng = np.random.default_rng(1)
    x = rng.normal(size=300)
    data = {"x": x, "y": x + autoregressive(rng, (300,), 0.6), "t": np.arange(300)}
    assert_mends(bh.fit("y ~ x", data, time="t"), "autocorrelation", 'or use errors="AR"')
    fit = bh.fit("y ~ x", data, time="t", errors="AR(1)")
    expected = acorr_ljungbox(fit.rows()["residual"], [13], model_df=1)["lb_stat"].item()
    assert by_check(fit)["autocorrelation"]["statistic"] == pytest.approx(expected, rel=0.01)
    assert not alarms(fit)
    assert "whiten" in str(fit.collinearity())
    with pytest.raises(bh.BetahatError, match="PRESS"):
        _ = fit.press
    data = {"x": x, "y": x + autoregressive(rng, (4, 75), 0.6).reshape(4, 75).T.ravel()}  # a memory of 4 steps
    assert_mends(bh.fit("y ~ x", data, errors="AR(1)"), "autocorrelation", 'errors="AR')
