"""Forecasts in the original unit, known futures of the calendar, and long-run effects."""

import pickle

import numpy as np
import pandas as pd
import pytest
from scipy import stats

import betahat as bh


@pytest.fixture(scope="module")
def sales(simulate):
    y = np.exp(3 + np.cumsum(0.01 + 0.02 * simulate([0.4], 120)))
    return pd.DataFrame({"date": pd.date_range("2001-01-01", periods=120, freq="MS"), "y": y})


@pytest.mark.parametrize(
    ("series", "next_value"),
    [
        ("sqrt(y)", lambda y, p: p**2),
        ("I(1/y)", lambda y, p: 1 / p),
        ("log(y + 1)", lambda y, p: np.exp(p) - 1),
        ("diff(y)", lambda y, p: y[-1] + p),
        ("I(y - lag(y, 3))", lambda y, p: y[-3] + p),
        ("I(100 * diff(log(y)))", lambda y, p: y[-1] * np.exp(p / 100)),
        ("log(y / lag(y))", lambda y, p: y[-1] * np.exp(p)),
        ("I(y / lag(y) - 1)", lambda y, p: y[-1] * (1 + p)),
        ("I((y - lag(y)) / lag(y))", lambda y, p: y[-1] * (1 + p)),
        ("diff(y, differences=2)", lambda y, p: 2 * y[-1] - y[-2] + p),
        ("diff(diff(log(y)), 12)", lambda y, p: y[-1] * y[-12] / y[-13] * np.exp(p)),
    ],
)
def test_every_scale_and_difference_comes_back(sales, series, next_value, tmp_path):
    model, y = bh.ar(series, sales, order=2), sales.y.tolist()
    table = model.forecast(15, draws=2000)
    limits = sorted(next_value(y, table[end][0]) for end in ("lower", "upper"))
    assert [table["y_lower"][0], table["y_upper"][0]] == pytest.approx(limits, rel=1e-6)
    for prediction in table["prediction"]:
        y.append(next_value(y, prediction))
    assert table["y_median"] == pytest.approx(y[-15:])
    model.save(tmp_path / "model.json")
    for same in (pickle.loads(pickle.dumps(model)), bh.load(tmp_path / "model.json")):  # noqa: S301
        assert same.forecast(15, draws=2000)["y_upper"] == pytest.approx(table["y_upper"])
    axes = same.plot("forecast", 15).axes[0]
    assert (axes.get_ylabel(), axes.lines[-1].get_ydata().tolist()) == ("y", pytest.approx(y[-16:]))


def test_a_random_walk_with_drift_has_its_textbook_interval(sales):
    changes, h = np.diff(sales.y), np.arange(1, 13)
    margin = stats.t.ppf(0.975, len(changes) - 1) * changes.std(ddof=1) * np.sqrt(h + h**2 / len(changes))
    table = bh.ar("diff(y)", sales, order=0).forecast(12, draws=50_000)
    assert table["y_upper"] - sales.y.iloc[-1] - h * changes.mean() == pytest.approx(margin, rel=0.02)


def test_a_change_from_a_missing_value_is_left_out(sales):
    table = bh.ar("diff(y, 4)", sales.drop(117), order=1).forecast(7, draws=10)
    assert np.isnan(table["y_median"]).nonzero()[0].tolist() == [1, 5]


@pytest.mark.parametrize("term", ["month(date)", "C(trend %% 12)", "fourier(trend, 12, 6)"])
def test_the_calendar_needs_no_future_values(sales, term):
    by_hand = bh.ar("log(y) ~ trend + C(m)", sales.assign(m=sales.date.dt.month), order=2)
    expected = by_hand.forecast(future={"m": np.arange(14) % 12 + 1}, draws=2)["y_median"]
    assert bh.ar(f"log(y) ~ trend + {term}", sales, order=2).forecast(14, draws=2)["y_median"] == pytest.approx(
        expected
    )


def test_a_lead_needs_one_more_future_value(simulate):
    data = {"y": simulate([0.5], 50), "x": simulate([], 50, seed=1)}
    model = bh.ar("y ~ lead(x)", data, order=1)
    c, phi, slope = model.fit.coef.values()
    table = model.forecast(future={"x": [7.0, 2.0]})
    assert table["prediction"] == pytest.approx([c + phi * data["y"][-1] + slope * 2])


def test_future_dates_may_skip_a_holiday(simulate):
    days = pd.bdate_range("2024-01-01", periods=60).delete([10, 35])
    model = bh.ar("y ~ x", {"day": days, "y": simulate([0.5], 58), "x": simulate([], 58, seed=1)}, order=1)
    future = {"day": pd.to_datetime(["2024-03-25", "2024-03-27"]), "x": [0, 1]}
    assert list(map(str, model.forecast(future=future)["time"])) == ["2024-03-25", "2024-03-27"]


def test_long_run_effects_equal_r(sunspots, r):
    data = sunspots.assign(x=np.cos(sunspots.year / 2) + sunspots.year % 3)
    table = bh.ar("sunspots ~ trend + x + lag(x) + C(trend %% 4)", data, order=2).long_run()
    assert table["term"].tolist() == ["trend", "x"]
    for name, expected in r["long_run"].items():
        assert table[name] == pytest.approx(expected, rel=1e-7)


def test_what_has_no_long_run_is_refused(sales):
    with pytest.raises(bh.ModelError, match="no other predictor"):
        bh.ar("y ~ month(date)", sales, order=1).long_run()
    with pytest.raises(bh.ModelError, match="Only a stationary"):
        bh.ar(
            "y ~ x", {"y": 1.1 ** np.arange(40) + np.arange(40) % 3 / 9, "x": np.sin(np.arange(40))}, order=1
        ).long_run()
    with pytest.raises(bh.ModelError, match="absorbs no factor"):
        bh.ar("y ~ trend | g", sales.assign(g=sales.index % 3))


@pytest.mark.parametrize("series", ["log(y)", "sqrt(y)", "diff(log(y))"])
def test_the_mean_is_that_of_the_undone_normal(simulate, series):
    x = simulate([0.5], 3000)
    y = {"log(y)": np.exp(x), "sqrt(y)": (9 + x) ** 2, "diff(log(y))": np.exp(np.cumsum(0.3 * x))}[series]
    model = bh.ar(series, {"y": y}, order=1)
    table, weights = model.forecast(3), model.phi ** np.arange(3)
    variance = model.sigma**2 * np.cumsum((np.cumsum(weights) if "diff" in series else weights) ** 2)
    median, mean = table["y_median"], table["y_mean"]
    assert (mean - median if "sqrt" in series else 2 * np.log(mean / median)) == pytest.approx(variance, rel=0.04)


@pytest.mark.parametrize("series", ["I(1/y)", "diff(y)"])
def test_no_mean_where_there_is_none_or_it_is_the_median(sales, series):
    assert bh.ar(series, sales, order=1).forecast(1, draws=9).columns[-3:] == ("y_median", "y_lower", "y_upper")
