"""How a series and its time are found in the data."""

import numpy as np
import pandas as pd
import polars as pl
import pytest

import betahat as bh


@pytest.fixture
def monthly(simulate):
    return pd.DataFrame({"when": pd.date_range("2010-01-31", periods=80, freq="ME"), "y": simulate([0.6], 80, mean=9)})


def test_the_only_date_column_is_time(monthly, tmp_path):
    expected = bh.ar("y", {"y": monthly.y.mask(monthly.index == 30)}, order=2)
    assert "the order of the rows; 1 value missing" in str(expected)
    kept = monthly.drop(30)[::-1]
    kept.to_csv(tmp_path / "y.csv", index=False)
    indexed = kept.set_index("when")
    for data in (kept, pl.from_pandas(kept), tmp_path / "y.csv", indexed, indexed.y, indexed.to_period("M")):
        model = bh.ar("y", data, order=2)
        assert model.phi == pytest.approx(expected.phi, rel=1e-12)
        assert "in steps of 1 month; 1 time without a row" in model.notes[0]
        assert model.forecast(2)["time"].astype("M8[M]").astype(str).tolist() == ["2016-09", "2016-10"]
    assert bh.ar("y", kept, order=2).forecast(2)["time"].astype(str).tolist() == ["2016-09-30", "2016-10-31"]


def test_row_order_is_time_with_two_date_columns_or_on_request(monthly):
    backwards = monthly[::-1]
    expected = bh.ar("y", backwards[["y"]], order=1).phi
    for model in (bh.ar("y", backwards.assign(paid=backwards.when), order=1), bh.ar("y", backwards, 1, time=False)):
        assert (model.phi, model.notes[0]) == (expected, "Time is the order of the rows.")


@pytest.mark.parametrize(
    ("frequency", "expected"),
    [("B", ["2024-02-26", "2024-02-27"]), ("90min", ["2024-01-03T12:00:00.000", "2024-01-03T13:30:00.000"])],
)
def test_forecasts_carry_their_dates(simulate, frequency, expected):
    data = {"t": pd.date_range("2024-01-01", periods=40, freq=frequency), "y": simulate([0.5], 40)}
    assert bh.ar("y", data, order=6).forecast(2)["time"].astype(str).tolist() == expected


@pytest.mark.parametrize("name", ["sea level", "sales (USD)", "a-b", "a~b", "x`y", "2020", "trend", "$x^{"])
def test_any_column_name_is_a_series(simulate, name):
    y = simulate([0.5], 50)
    model = bh.ar(name, {name: y}, order=2)
    assert model.forecast(2)["prediction"] == pytest.approx(bh.ar("y", {"y": y}, order=2).forecast(2)["prediction"])
    assert name in str(model)


def test_trend_counts_steps_across_gaps_unless_it_is_a_column(monthly):
    kept = monthly.assign(count=np.arange(1.0, 81)).drop([10, 11]).sample(frac=1, random_state=0)
    counted, own = (
        bh.ar("y ~ trend", kept, order=1),
        bh.ar("y ~ trend", kept.rename(columns={"count": "trend"}), order=1),
    )
    assert dict(counted.fit.coef) == pytest.approx(dict(own.fit.coef))
    assert counted.forecast(2)["prediction"] == pytest.approx(own.forecast(2, {"trend": [81, 82]})["prediction"])
    with pytest.raises(bh.DataError, match="future values of 'trend'"):
        own.forecast(2)


def test_changes_are_a_series(monthly):
    model = bh.ar("I(y - lag(y))", monthly[::-1], order=2)
    expected = bh.ar("y", {"y": np.diff(monthly.y)}, order=2)
    assert model.forecast(3)["prediction"] == pytest.approx(expected.forecast(3)["prediction"])


Y = [1.0, 3, 2, 5, 4, 4, 7, 5, 6, 9]
DAYS = np.datetime64("2020-01-01") + np.arange(10)


@pytest.mark.parametrize("function", [bh.acf, bh.ar])
@pytest.mark.parametrize(
    ("series", "data", "time", "cause"),
    [
        ("y", {"y": [2.5] * 30}, None, "constant, at 2.5"),
        ("y", {"y": [0.3, 0.1 + 0.2] * 15}, None, "constant"),
        ("y", {"y": [1.0]}, None, "too short: it has 1 value"),
        ("y", {"y": [np.nan] * 5}, None, "too short: it has 0 values"),
        ("y", {"y": np.zeros(0)}, None, "no rows"),
        ("y", {"y": [*Y, np.inf]}, None, "'y' is inf in row 11"),
        ("log(y - 1)", {"y": Y}, None, "no finite value in row 1"),
        ("scale(y)", {"y": Y}, None, "Leave it out"),
        ("z", {"y": Y}, None, "no column 'z'"),
        ("sea levl", {"sea level": Y}, None, "Did you mean 'sea level'"),
        ("y", {"y": list("abcdefghij")}, None, "holds text"),
        ("y", {"y": Y, "t": [1, 2, 3, 3, 4, 5, 6, 7, 8, 9]}, "t", "3 is repeated"),
        ("y", {"y": Y, "t": [1, 2, 3, 3.5, 4, 5, 6, 7, 8, 9]}, "t", "irregular"),
        ("y", {"y": Y, "t": DAYS[[0, 0, 1, 2, 3, 4, 5, 6, 7, 8]]}, None, "repeated.*time=False"),
        ("y", {"y": Y, "t": [np.nan] * 10}, "t", "missing in every row"),
        ("y", {"y": Y, "t": list("abcdefghij")}, "t", "must hold numbers or dates"),
        ("y", {"y": Y}, DAYS, "time must name a column"),
        (Y, {"y": Y}, None, "Name the series first"),
    ],
)
def test_refused(function, series, data, time, cause):
    with pytest.raises(bh.BetahatError, match=cause):
        function(series, data, time=time)


def test_a_model_outlives_changes_to_its_data(simulate):
    data = {"y": simulate([0.5], 50)}
    model = bh.ar("y", data, order=1)
    before = str(model), model.fit.residuals.tolist()
    data["y"][:] = 0
    assert (str(model), model.fit.residuals.tolist()) == before


@pytest.mark.parametrize("kept", ["B", "D"])
@pytest.mark.parametrize("series", ["y", "diff(y) ~ trend"])
def test_days_off_kept_as_empty_rows_count_as_absent(simulate, kept, series):
    days = pd.bdate_range("2021-01-04", periods=300).delete([9, 40, 41, 133, 250, *range(200, 207)])
    traded = pd.DataFrame({"day": days, "y": simulate([0.6], len(days))})
    expected, model = (bh.ar(series, d, order=3) for d in (traded, traded.set_index("day").asfreq(kept)))
    assert (model.fit.n, model.phi) == (expected.fit.n, pytest.approx(expected.phi))
    assert "5 other days without a value, as holidays" in model.notes[0]
    assert "values missing" in model.notes[0], "a hole of over a week is still a gap"
    assert "left out" not in model.notes[0]


def test_a_series_of_all_seven_days_keeps_its_gaps(simulate):
    y = pd.Series(simulate([0.6], 100), pd.date_range("2021-01-04", periods=100), name="y")
    assert bh.ar("y", y.mask(np.arange(100) == 50), order=2).fit.n == 95


@pytest.mark.parametrize("call", [bh.ar, bh.acf])
def test_a_code_for_missing_is_found_anywhere_in_a_long_series(simulate, call):
    y = simulate([0.6], 300_000, mean=50)
    y[123_457] = -9999
    with pytest.raises(bh.DataError, match=r"-9999 \(first in row 123,458\)"):
        call("y", {"y": y})


@pytest.mark.parametrize(("step", "spelling"), [("W-MON", "{0:%G} W{0:%V}"), ("QS", "{0.year} Q{0.quarter}")])
def test_weeks_and_quarters_in_words_are_times(simulate, step, spelling):
    days = pd.date_range("2019-04-01", periods=100, freq=step)
    dated = pd.DataFrame({"when": days, "x": np.arange(100) % 3, "y": simulate([0.6], 100)}).drop(40)
    worded = dated.assign(when=dated.when.map(spelling.format))
    expected, found = (
        bh.ar("y ~ x", d[:-2][::-1], order=1, time="when").forecast(future=d[-2:][::-1], draws=9)
        for d in (dated, worded)
    )
    assert found.rows() == expected.rows()
