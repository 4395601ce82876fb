import datetime

import numpy as np
import pandas as pd
import pytest
from many.panels import assert_same, panel
from numpy.testing import assert_allclose, assert_array_equal

import betahat as bh


def numbers(many):
    return np.array([*many.coef.values(), *many.se.values()])


@pytest.mark.parametrize("column", ["x", "y"])
@pytest.mark.parametrize("spike", [1e9, -1e100])
def test_a_spike_leaves_no_trace(column, spike):
    d = panel(1, 900)
    spiked = d.assign(**{column: d[column].mask(d.index == 300, spike)})
    calm, wild = (bh.fit_many("y ~ x + z", data, window=100) for data in (d, spiked))
    clear = ~np.isin(calm.keys, range(301, 401))
    assert_array_equal(numbers(wild)[:, clear], numbers(calm)[:, clear])
    assert_same(wild, lambda row: bh.fit("y ~ x + z", spiked[row - 100 : row]), 37, 1e-9)


@pytest.mark.parametrize("window", [25, "all"])
@pytest.mark.parametrize("formula", ["y ~ x + f", "y ~ scale(x) + poly(z, 2)"])
def test_a_window_sees_nothing_later(formula, window):
    d = panel(1, 90)
    other = d.copy()
    other.loc[60:, ["x", "z", "y"]] *= 1e6
    before, after = (bh.fit_many(formula, data, window=window) for data in (d, other))
    early = np.array(before.keys) <= 60
    assert_array_equal(numbers(after)[:, early], numbers(before)[:, early])


@pytest.mark.parametrize(
    ("window", "offset"), [("30d", {"days": 30}), ("2mo", {"months": 2}), ("100h", {"hours": 100})]
)
def test_spans_of_time_on_uneven_dates(window, offset):
    d = panel(2, 150)
    days = pd.date_range("2020-01-01", "2020-12-27")
    days = days[days.day < 28]
    d["day"] = [
        days[np.sort(np.random.default_rng(g).choice(len(days), 150, False))][t - 1950]
        for g, t in zip(d.g, d.t, strict=True)
    ]
    many = bh.fit_many("y ~ x", d, by="g", window=window, time="day")

    def single(key):
        end = pd.Timestamp(key[1])
        return bh.fit(
            "y ~ x", d[(d.g == key[0]) & (d.day > end - pd.DateOffset(**offset)) & (d.day <= end)], time="day"
        )

    assert_same(many, single, 9)
    assert many.keys[-1] == (1, d.day[d.g == 1].max().date())


@pytest.mark.parametrize(
    ("every", "window", "rows"),
    [
        ("D", "12d", 12),
        ("ME", "1y", 12),
        ("MS", "12 months", 12),
        ("QE", "3y", 12),
        ("10min", datetime.timedelta(hours=2), 12),
    ],
)
def test_a_span_on_a_regular_grid_is_a_count(every, window, rows):
    d = panel(1, 60).assign(day=pd.date_range("2019-01-01", periods=60, freq=every))
    span, count = (bh.fit_many("y ~ x", d, window=size, time="day") for size in (window, rows))
    assert span.keys == count.keys
    assert_allclose(numbers(span), numbers(count), rtol=1e-12)
    assert span[str(d.day[30])].coef == span[d.day[30]].coef == span[span.keys[19]].coef


def test_rows_of_one_time_share_a_span_and_are_refused_a_count():
    d = panel(3, 20).assign(day=lambda d: pd.Timestamp("2020-01-01") + pd.to_timedelta(d.t - 1950, "D"))
    many = bh.fit_many("y ~ x", d, window="5d", time="day")
    assert (len(many), set(many.statistics()["n"])) == (16, {15})
    with pytest.raises(bh.DataError, match=r"2020-01-01 is repeated .* by="):
        bh.fit_many("y ~ x", d, window=5, time="day")


def test_lags_reach_before_the_window_and_not_into_another_group():
    d = panel(2, 30, shuffled=False)
    lagged = d.assign(before=d.groupby("g").y.shift())
    many = bh.fit_many("y ~ lag(y)", d, by="g", window=10, time="t")
    plain = bh.fit_many("y ~ before", lagged, by="g", window=10, time="t")
    assert_allclose(numbers(many), numbers(plain), rtol=1e-12)
    assert_allclose(many[1, 1970].residuals, plain[1, 1970].residuals, atol=1e-12)


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"window": 0}, "whole number"),
        ({"window": "3m"}, "min, h, d, w, mo"),
        ({"window": "9d"}, "Name a column of dates"),
        ({"window": "9d", "time": "t"}, "needs dates"),
        ({"window": 31}, "No window of 31 is full: there are 30 rows"),
        ({"by": "f", "step": 2}, "needs window="),
        ({}, "For one fit"),
        ({"by": "f", "errors": "AR(1)"}, "take no errors="),
        ({"by": "f", "exclude": [1]}, "take no exclude="),
        ({"by": "f", "unit": "g"}, "take no unit="),
        ({"by": "f", "cluster": "c", "cov": "CR2"}, "take no cov="),
        ({"by": [1, 2]}, "must name columns"),
    ],
)
def test_bad_requests(options, message):
    with pytest.raises(bh.BetahatError, match=message):
        bh.fit_many("y ~ x", panel(1), **options)


def test_an_answer_too_large_for_memory_is_refused(monkeypatch):
    monkeypatch.setattr("betahat.many.results._memory", lambda: 1e8)
    data = {"y": np.arange(200_000.0), "f": np.arange(200_000) % 500}
    with pytest.raises(bh.LimitError, match="199,001 fits of 500 coefficients would take"):
        bh.fit_many("y ~ C(f)", data, window=1000)
