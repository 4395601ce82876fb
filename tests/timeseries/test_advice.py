"""What is said of an autoregression is true, and its advice can be followed."""

from dataclasses import replace

import numpy as np
import pandas as pd
import pytest
from scipy.signal import lfilter

import betahat as bh
from betahat.diagnostics.statistics import ljung_box
from betahat.timeseries import process, remedies
from betahat.timeseries.notes import NoRemedy, Refit
from betahat.timeseries.stationarity import dickey_fuller, judge_stationarity

MONTHS = np.arange(144)


def seasonal(seed):
    """The yearly wave has a variance of 2 and the half-yearly one of 1/2, of 2.75 in all."""
    noise = np.random.default_rng(seed).normal(0, 0.5, len(MONTHS))
    return 2 * np.sin(2 * np.pi * MONTHS / 12) + np.sin(2 * np.pi * MONTHS / 6) + noise


@pytest.mark.parametrize("seed", range(8))
@pytest.mark.parametrize("series", ["y", "y ~ trend"])
def test_the_main_cycle_has_the_most_variance(seed, series):
    model = bh.ar(series, {"y": seasonal(seed) + 0.3 * MONTHS * ("trend" in series)}, order=13)
    cycles = model.cycles(draws=5)
    assert cycles["period"][:2] == pytest.approx([12, 6], rel=0.03)
    assert cycles["share"][:2] == pytest.approx([2 / 2.75, 0.5 / 2.75], abs=0.08)


def test_two_roots_under_one_peak_are_one_cycle():
    t, shocks = np.arange(600), np.random.default_rng(0).normal(size=598)
    yearly = np.append([0, 0], lfilter([1], [1, -1.9 * np.cos(np.pi / 6), 0.95**2], shocks))
    model = bh.ar("y", {"y": yearly + np.sin(np.pi * t / 2)}, order=8)
    main, second = model.cycles(draws=200).rows()[:2]
    assert np.count_nonzero(np.abs(model.roots()["period"] - 12) < 2) == 4
    assert main["period_lower"] < 12 < main["period_upper"] < 13.5
    assert second["period"] == pytest.approx(4, rel=0.01)
    assert model.peaks()["period"][0] == pytest.approx(12, rel=0.1)


def test_a_saved_model_keeps_its_cycles_and_one_without_shares_finds_them(tmp_path):
    model, path = bh.ar("y", {"y": seasonal(0)}, order=8), tmp_path / "model.json"
    model.save(path)
    assert bh.load(path).cycles(draws=5).rows() == model.cycles(draws=5).rows()
    older = replace(bh.load(path).process, saved_shares=None)
    assert process.cycles(older, draws=5)["period"][0] == pytest.approx(12, rel=0.03)


def test_random_walks_are_seldom_called_stationary_and_short_memory_is(simulate):
    def verdicts(phi):
        models = (bh.ar("y", {"y": simulate([phi], 100, seed)}, order=1) for seed in range(60))
        return np.mean([judge_stationarity(model.process).verdict == "yes" for model in models])

    assert verdicts(1.0) < 0.2
    assert verdicts(0.5) == 1


@pytest.mark.filterwarnings("ignore::FutureWarning")
@pytest.mark.parametrize(("series", "regression"), [("y ~ 0", "n"), ("y", "c"), ("y ~ trend", "ct"), ("y ~ t", "ct")])
def test_dickey_fuller_equals_statsmodels(simulate, series, regression):
    adfuller = pytest.importorskip("statsmodels.tsa.stattools").adfuller
    y = simulate([0.7, 0.25], 80)
    t, *_, limits = adfuller(y, 2, regression, autolag=None)
    model = bh.ar(series, {"y": y, "t": 1900 + np.arange(80)}, order=3)
    assert dickey_fuller(model.process) == pytest.approx((t, limits["10%"]), abs=1e-4)


def test_ljung_box_by_hand():
    q, p = ljung_box(np.array([1, 0.5, -0.2]), np.array([10.0, 9, 8]))
    assert q[1:] == pytest.approx(120 * np.cumsum([0.25 / 9, 0.04 / 8]))
    assert p[2] == pytest.approx(np.exp(-q[2] / 2))


def planted(kind, seed):
    noise = lfilter([1], [1, -0.5], np.random.default_rng(seed).normal(size=len(MONTHS)))
    y = {
        "growth and season": np.exp(0.02 * MONTHS + 0.1 * seasonal(seed)),
        "season": seasonal(seed) + noise,
        "trend": 0.05 * MONTHS + noise,
        "unit root": np.cumsum(noise + 0.5),
        "none": noise,
    }
    return pd.DataFrame(
        {"y": y[kind], "date": pd.date_range("1990-01-01", periods=144, freq="MS"), "year": 1990 + MONTHS / 12}
    )


@pytest.mark.parametrize("time", ["date", "year", False])
@pytest.mark.parametrize(
    ("kind", "named"),
    [("growth and season", "log(y)"), ("season", "~"), ("trend", "~ trend"), ("unit root", "diff(y)")],
)
def test_advice_names_the_model_that_ends_the_alarm(kind, named, time):
    data = planted(kind, 2)
    model = bh.ar("y", data, time=time)
    found = remedies.misspecification(model.process)
    assert named in found.advice.series
    assert found.fault.seasons == ((12,) if "season" in kind else ())
    assert found.advice.series in " ".join(model.notes)
    mended = bh.ar(found.advice.series, data, time=time)
    assert remedies.misspecification(mended.process) is None
    assert len(mended.forecast(13, draws=5)) == 13
    assert model.fit.diagnose().follow().coef == mended.fit.coef


def test_a_column_named_trend_is_not_taken_for_one():
    data = planted("trend", 2).assign(trend=np.arange(144) % 5)
    assert remedies.misspecification(bh.ar("y", data).process).advice.series == "diff(y)"


def test_sound_series_seldom_raise_it():
    assert sum(bool(remedies.misspecification(bh.ar("y", planted("none", seed)).process)) for seed in range(40)) <= 2


@pytest.mark.parametrize("series", ["y", "y ~ trend"])
@pytest.mark.parametrize("indexed", [False, True])
def test_the_commands_of_a_diagnosis_run(series, indexed):
    data = planted("growth and season", 0)[["date", "y"]]
    data = data.set_index("date") if indexed else data
    found = bh.ar(series, data, order=1).fit.diagnose()
    commands = {row["check"]: row["command"] for row in found.to_dict()["checks"] if row["command"]}
    assert commands
    for check, command in commands.items():
        assert eval(command, {"bh": bh, "data": data}).sse == pytest.approx(found.follow(check).sse)  # noqa: S307


@pytest.mark.parametrize(
    ("term", "has_trend"),
    [("trend", True), ("t", True), ("count", True), ("log(trend)", True), ("ns(t, df=3)", True), ("sin(t)", False),
     ("C(trend %% 4)", False), ("I(t > 1980)", False), ("fourier(t, 7, 1)", False)],
)  # fmt: skip
def test_a_model_with_a_trend_is_not_told_to_add_one(simulate, term, has_trend):
    data = {"y": simulate([1.05], 60), "t": 1950 + np.arange(60), "count": np.arange(60)}
    assert bh.ar(f"y ~ {term}", data, order=1, time="t").process.has_trend == has_trend


def test_advice_on_autocorrelation_ends_it(sunspots):
    refit = remedies.for_autocorrelation(bh.ar("sunspots ~ trend", sunspots, order=1).process)
    assert bh.ar(refit.series, sunspots, refit.order).residual_acf()["p_value"][-1] > 0.05


def test_no_log_of_zero_is_advised(sunspots):
    model = bh.ar("sunspots ~ trend + lag(sunspots, 11)", sunspots, order=2)
    expected = Refit("sqrt(sunspots) ~ trend + lag(sqrt(sunspots),11)", 2)
    assert remedies.another_scale(model.process, lambda _: True) == expected
    assert remedies.another_scale(model.process, lambda _: False) == NoRemedy("scale")


def test_the_fit_can_be_changed_like_any_other(sunspots):
    fit = bh.ar("sunspots ~ trend", sunspots, order=1).fit
    assert fit.update(". ~ . + I(trend^2)").aic == pytest.approx(
        bh.ar("sunspots ~ trend + I(trend^2)", sunspots, 1).fit.aic
    )


def test_an_effect_that_does_not_linger_needs_the_predictors_lag(simulate):
    deal = np.random.default_rng(1).random(600) < 0.2
    model = bh.ar("y ~ deal", {"y": 4 * deal + simulate([0.8], 600), "deal": 1.0 * deal}, order=1)
    assert remedies.for_autocorrelation(model.process) == Refit("y ~ deal + lag(deal)", 1)
