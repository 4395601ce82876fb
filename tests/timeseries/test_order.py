import json
import tracemalloc
from pathlib import Path

import numpy as np
import pytest

import betahat as bh


@pytest.mark.parametrize("order", [1, 2, 9])
def test_equals_ar_ols(r, sunspots, order):
    expected, model = r["ar"][str(order)], bh.ar("sunspots", sunspots, order=order)
    shrink = model.fit.df_resid / model.fit.n  # R divides the SSE by n
    assert (model.fit.n, model.fit.df_resid) == (309 - order, 308 - 2 * order)
    assert list(model.fit.coef) == ["Intercept", *(f"lag(sunspots,{j + 1})" for j in range(order))]
    assert model.phi == pytest.approx(np.ravel(expected["phi"]), rel=1e-9)
    assert model.intercept == pytest.approx(expected["intercept"], rel=1e-10)
    assert model.mean == pytest.approx(expected["intercept"] / (1 - np.sum(expected["phi"])), rel=1e-10)
    assert model.sigma**2 * shrink == pytest.approx(expected["variance"], rel=1e-11)
    assert np.array(list(model.fit.se.values())[1:]) * shrink**0.5 == pytest.approx(np.ravel(expected["se"]), rel=1e-10)
    assert model.forecast(12, draws=10)["prediction"] == pytest.approx(expected["forecast"], rel=1e-10)
    assert model.roots()["modulus"] == pytest.approx(np.ravel(expected["moduli"]), rel=1e-9)
    assert model.spectrum(np.linspace(0, 0.5, 11))["density"] * shrink == pytest.approx(expected["spectrum"], rel=1e-9)
    assert model.residual_acf(20)["p_value"][20] == pytest.approx(expected["ljung_box_p"], abs=1e-10)


def test_the_lag_case():
    folder = Path(__file__).parents[1] / "cases"
    (case,) = (case for case in json.loads((folder / "cases.json").read_text()) if case["id"] == "lag-across-gap")
    fit = bh.ar("y", folder / case["file"], order=1, time="year").fit
    assert dict(fit.coef) == pytest.approx(case["expect"]["coefficients"], rel=1e-9)
    assert dict(fit.se) == pytest.approx(case["expect"]["std_errors"], rel=1e-9)


@pytest.mark.parametrize("criterion", ["aic", "bic"])
def test_orders_are_scored_on_the_same_rows_and_refitted_on_all(r, sunspots, gappy, criterion):
    for key, series, data in (
        ("whole", "sunspots", sunspots),
        ("gappy", "sunspots", gappy),
        ("trend", "sqrt(sunspots) ~ trend", gappy),
    ):
        model, expected = (
            bh.ar(series, data, max_order=12, time="year", criterion=criterion),
            r["orders"][key][criterion],
        )
        assert model.table[criterion] == pytest.approx(expected, abs=1e-8)
        assert model.order == np.argmin(expected) == model.table["chosen"].argmax()
        assert model.fit.n == bh.ar(series, data, order=model.order, time="year").fit.n
        assert "chosen by" in model.fit.notes[0]


def test_scores_with_an_interaction_an_offset_and_a_seasonal_lag_equal_separate_fits(simulate):
    rng = np.random.default_rng(0)
    data = {"y": simulate([0.5, -0.3], 120), "x": rng.normal(size=120), "g": rng.choice(list("abc"), 120)}
    data["x"][[40, 70]] = np.nan
    rest = "x * g + lag(y, 3) + offset(lag(x))"
    table = bh.ar(f"y ~ {rest}", data, max_order=5).table
    data["w"] = (np.arange(120) >= 5) * 1.0
    lags = ["".join(f" + lag(y,{j + 1})" for j in range(order)) for order in range(6)]
    assert table["aic"] == pytest.approx([bh.fit(f"y ~ {rest}{own}", data, weights="w").aic for own in lags], abs=1e-8)


@pytest.mark.parametrize("seed", range(12))
def test_scores_of_a_series_alone_equal_least_squares_by_rows(simulate, seed):
    rng = np.random.default_rng(seed)
    y = simulate([[0.9], [1.0], [1.97, -0.99], [-0.5, 0.3]][seed % 4], 400, seed, mean=10.0 ** (seed % 7))
    y[rng.random(400) < 0.03 * (seed % 3)] = np.nan
    windows = np.lib.stride_tricks.sliding_window_view(y - np.nanmean(y), 7)[:, ::-1]
    rows = windows[~np.isnan(windows).any(axis=1)]
    sse = [np.linalg.lstsq(np.c_[np.ones(len(rows)), rows[:, 1 : p + 1]], rows[:, 0])[1][0] for p in range(7)]
    expected = len(rows) * np.log(np.array(sse) / len(rows)) + 2 * np.arange(1, 8)
    assert bh.ar("y", {"y": y}, max_order=6).table["aic"] == pytest.approx(expected, abs=1e-6)


@pytest.mark.parametrize("noise", [0, 1e-9])
def test_a_sine_wave(noise):
    t = np.arange(200)
    y = 5 + np.sin(2 * np.pi * t / 12.5) + noise * np.random.default_rng(0).normal(size=200)
    model = bh.ar("y", {"y": y})
    if noise:  # errors of measurement make the series an ARMA(2, 2), which more lags really do predict better
        lagged = np.lib.stride_tricks.sliding_window_view(y - 5, len(model.table))[:, ::-1]
        fits = (
            np.linalg.qr(np.c_[np.ones(len(lagged)), lagged[:, 1 : p + 1], lagged[:, 0]], mode="r") for p in range(24)
        )
        aic = [len(lagged) * np.log(r[-1, -1] ** 2 / len(lagged)) + 2 * (len(r) - 1) for r in fits]
        assert model.table["aic"] == pytest.approx(aic, abs=1e-3)
    assert model.order == (np.argmin(aic) if noise else 2)
    assert model.cycles(draws=20)["period"][0] == pytest.approx(12.5)
    assert model.forecast(5)["upper"] == pytest.approx(5 + np.sin(2 * np.pi * np.arange(200, 205) / 12.5), abs=1e-6)
    assert "unit root" in str(model)


def test_short_series_of_noise_seldom_get_a_high_order():
    orders = [bh.ar("y", {"y": y}).order for y in np.random.default_rng(0).normal(size=(100, 20))]
    assert (max(orders), np.median(orders)) == (4, 0)


@pytest.mark.parametrize("series", ["y", "y ~ trend"])
@pytest.mark.parametrize("gaps", [False, True])
def test_no_matrix_of_lags_is_held(simulate, series, gaps):
    n, peaks = 60_000, []
    data = {"y": simulate([0.5, -0.3], n), "t": np.arange(n) + gaps * (np.arange(n) // 1000)}
    for most in (10, 60):
        tracemalloc.start()
        assert bh.ar(series, data, max_order=most, time="t", criterion="bic").order == 2
        peaks.append(tracemalloc.get_traced_memory()[1])
        tracemalloc.stop()
    assert peaks[1] - peaks[0] < 8 * n * 50 / 3


@pytest.mark.parametrize(
    ("series", "options", "cause"),
    [
        ("y", {"order": 5}, "too short for order 5: of its 11 values, 6 can be fitted.*at least 7"),
        ("y", {"max_order": 30}, "too short for order 30"),
        ("z", {"order": 2}, "given its gaps"),
        ("z", {}, "too short to choose"),
        ("y ~ g", {"order": 1}, "too short for order 1"),
        ("y", {"order": -1}, "order must be a whole number"),
        ("y", {"order": "2"}, "order must be a whole number"),
        ("y", {"order": 10**9}, "500"),
        ("y", {"order": 1, "max_order": 2}, "not both"),
        ("y", {"criterion": "cp"}, "'aic' or 'bic'"),
        ("y ~ I(lag(y)^2)", {}, r"only as lag\(y, k\)"),
        ("y ~ lag(y):trend", {}, r"only as lag\(y, k\)"),
        ("log(y) ~ lag(y)", {}, r"only as lag\(log\(y\), k\)"),
    ],
)
def test_refused(series, options, cause):
    y = np.array([1.0, 3, 2, 5, 4, 4, 7, 5, 6, 9, 3])
    with pytest.raises(bh.BetahatError, match=cause):
        bh.ar(series, {"y": y, "z": np.where(np.arange(11) % 3, y, np.nan), "g": list("aabcdefghii")}, **options)


def test_a_straight_line_needs_no_lag_beside_a_trend():
    data = {"y": np.arange(50.0)}
    assert bh.ar("y ~ trend", data).order == 0
    assert bh.ar("y ~ trend", data, order=2).forecast(3)["upper"] == pytest.approx([50, 51, 52])


def test_the_fit_is_an_ordinary_one(gappy):
    fit = bh.ar("sunspots ~ trend", gappy, order=2, time="year").fit
    plain = bh.fit(fit.formula, gappy.assign(trend=gappy.year - 1699), time="year")
    assert fit.anova()["f"] == pytest.approx(plain.anova()["f"], nan_ok=True)
    assert fit.rows()["leverage"] == pytest.approx(plain.rows()["leverage"])
    assert fit.diagnose()["verdict"].tolist() == plain.diagnose()["verdict"].tolist()
