"""Clocks against pandas' calendars, and lags against a dictionary from time to value."""

import numpy as np
import pandas as pd
import pytest

import betahat as bh
from betahat.design.calendar import Clock
from betahat.design.lagged import Lagged
from betahat.design.timeline import ticks
from betahat.formula.syntax import Name
from betahat.sources.base import collect
from betahat.sources.opening import open_source

CALENDARS = {
    "D": "1 day",
    "3D": "3 days",
    "B": "1 weekday",
    "W": "1 week",
    "28D": "4 weeks",
    "30D": "30 days",
    "MS": "1 month",
    "ME": "1 month",
    "QS": "3 months",
    "QE": "3 months",
    "6MS": "6 months",
    "YS": "1 year",
    "YE": "1 year",
    "h": "1 hour",
    "15min": "15 minutes",
    "s": "1 second",
    "20ms": "0.02 seconds",
}


def days(index):
    return ((index - pd.Timestamp(0)) / pd.Timedelta(days=1)).to_numpy()


def with_gaps(size, seed):
    return np.flatnonzero((np.random.default_rng(seed).random(size) > 0.2) | (np.arange(size) == 0))


@pytest.mark.parametrize("frequency", CALENDARS)
@pytest.mark.parametrize("start", ["1899-11-17", "2023-12-31 09:30"])
def test_calendars_with_gaps_and_their_next_dates(frequency, start):
    every = days(pd.date_range(start, periods=90, freq=frequency))
    for seed in range(5):
        kept = with_gaps(60, seed)
        kept = kept[kept % 11 != 7] if frequency == "B" else kept  # too many to be holidays
        clock, found = ticks("t", every[kept], dates=True)
        assert (str(clock), found.tolist()) == (CALENDARS[frequency], kept.tolist())
        later = clock.after(every[kept][-12:], np.arange(1, 25))
        assert later == pytest.approx(every[kept[-1] + 1 :][:24], abs=1e-10, rel=0)


@pytest.mark.parametrize("frequency", ["BMS", "BME", "BQE", "WOM-3FRI"])
def test_months_marked_by_a_working_day(frequency):
    kept = with_gaps(200, 0)
    clock, found = ticks("t", days(pd.date_range("2001-01-01", periods=200, freq=frequency))[kept], dates=True)
    assert (clock.unit, found.tolist()) == ("month", kept.tolist())


@pytest.mark.parametrize(("day", "march"), [(15, "2023-03-15"), (28, "2023-03-28"), (30, "2023-03-30")])
def test_the_day_of_the_month_survives_february(day, march):
    times = days(pd.to_datetime([f"2022-12-{day}", f"2023-01-{day}", f"2023-02-{min(day, 28)}"]))
    clock, _ = ticks("t", times, dates=True)
    assert clock.after(times, np.array([1])) == days(pd.to_datetime([march]))


def test_local_midnights_written_in_universal_time():
    for frequency, step in (("D", "1 day"), ("MS", "1 month")):
        local = pd.date_range("2020-01-01", periods=400, freq=frequency, tz="Europe/London")[:150]
        clock, found = ticks("t", days(local.tz_convert(None)), dates=True)
        assert (str(clock), found.tolist()) == (step, list(range(150)))


@pytest.mark.parametrize(
    ("start", "step", "decimals"),
    [(1700, 1, 0), (-40, 5, 0), (0, 0.1, 1), (0, 0.3, 1), (2000, 0.25, 2), (1951, 1 / 12, 2), (1951, 1 / 52, 3),
     (0, 1 / 256, 6), (0, 0.004, 3), (0, 2.5, 1), (1.7e9, 60, 0), (1.7e18, 1e9, 0), (0, 1e-6, 9), (0, 0.07, 2)],
)  # fmt: skip
def test_numbers(start, step, decimals):
    kept = np.append(with_gaps(300, 1), [420, 421])
    clock, found = ticks("t", np.round(start + step * kept, decimals), dates=False)
    assert clock.step == pytest.approx(step, rel=1e-9)
    assert found.tolist() == kept.tolist()


@pytest.mark.parametrize(
    "times",
    [
        [1, 2, 3, 3.5, 4, 5, 6, 7, 8, 9],
        [1, 2, 3, 4.1, 5, 6],
        [0, 10, 20, 31, 40, 50],
        [0, 2, 4, 6, 9, 11, 13],
        np.cumsum(np.random.default_rng(0).uniform(0.5, 1.5, 50)),
        np.cumsum(np.random.default_rng(0).uniform(0.8, 1.2, 50)),
        np.cumsum(np.random.default_rng(0).integers(1, 6, 50)),
        2.0 ** np.arange(20),
    ],
)
@pytest.mark.parametrize("dates", [False, True])
def test_irregular_times(times, dates):
    with pytest.raises(bh.DataError, match=r"'when' are irregular.* from .* to "):
        ticks("when", np.array(times, float), dates)


@pytest.mark.parametrize("form", ["%Y%m", "%Y%m%d"])
def test_dates_packed_into_numbers_are_not_taken_for_gaps(form):
    packed = pd.date_range("2001-01-01", periods=90, freq="MS" if form == "%Y%m" else "D").strftime(form)
    with pytest.raises(bh.DataError, match=f"dates='{form}'"):
        ticks("t", packed.to_numpy(float), dates=False)
    assert ticks("t", np.delete(np.arange(200_101.0, 200_200), 5), dates=False)[0] == Clock("number", 1)


def test_repeated_times_name_their_rows():
    data = {"t": np.array(["2020-01-02", "2020-01-01", "2020-01-02"], "M8[D]"), "y": [1.0, 2, 3]}
    with pytest.raises(bh.DataError, match="2020-01-02 is repeated in column 't', in rows 1 and 3"):
        bh.fit("y ~ lag(y)", data, time="t")


@pytest.mark.parametrize("order", ["forwards", "backwards", "shuffled"])
@pytest.mark.parametrize("holes", ["none", "gaps", "missing times"])
@pytest.mark.parametrize("size", [1, 2, 9000])
def test_lags_are_looked_up_by_time(order, holes, size, monkeypatch):
    monkeypatch.setattr("betahat.design.lagged._GATHERED_NUMBERS", 1)
    rng = np.random.default_rng(size)
    t = (with_gaps(size, 2) if holes == "gaps" else np.arange(size)).astype(float)
    t = {"forwards": t, "backwards": t[::-1], "shuffled": rng.permutation(t)}[order].copy()
    if holes == "missing times":
        t[::7] = np.nan
    data = {"t": t, "y": rng.integers(0, 200, len(t)).astype(np.uint8), "g": rng.choice(["a", "b"], len(t))}
    lags = [Name("y", 1), Name("y", 5), Name("y", 20_000), Name("g", 2)]
    found = collect(Lagged(open_source(data), lags, "t"), [*(lag.key for lag in lags), "y"]).columns
    for lag in lags:
        at = dict(zip(t.tolist(), data[lag.name].tolist(), strict=True))
        column = found[lag.key]
        if lag.name == "g":
            values = [column.labels[code] if code >= 0 else None for code in column.codes]
        else:
            values = [value if value == value else None for value in column.tolist()]
        assert values == [at.get(time - lag.lag) for time in t.tolist()]
    assert (found["y"] == data["y"]).all()


@pytest.fixture
def monthly():
    rng = np.random.default_rng(3)
    whole = pd.DataFrame(
        {
            "month": pd.date_range("2001-01-31", periods=120, freq="ME"),
            "y": rng.lognormal(size=120),
            "x": rng.normal(size=120),
            "g": rng.choice(["a", "b", "c"], 120),
        }
    )
    whole.loc[[30, 31, 77], ["y", "x", "g"]] = None
    by_hand = whole.assign(y1=whole.y.shift(1), x2=whole.x.shift(2), g1=whole.g.shift(1))
    return whole.dropna().sample(frac=1, random_state=0), by_hand


def test_lags_of_transforms_and_factors_equal_shifted_columns(monthly):
    shuffled, by_hand = monthly
    fit = bh.fit("log(y) ~ lag(log(y)) + lag(lag(x)) * lag(g) + x", shuffled, time="month")
    expected = bh.fit("log(y) ~ log(y1) + x2 * g1 + x", by_hand)
    assert list(fit.coef.values()) == pytest.approx(list(expected.coef.values()), rel=1e-10)
    assert fit.n == expected.n
    assert "in steps of 1 month" in " ".join(fit.notes)
    predicted = expected.predict(by_hand)["prediction"][shuffled.index]
    assert fit.predict(shuffled)["prediction"] == pytest.approx(predicted, nan_ok=True)


def test_new_rows_follow_the_fitted_clock(monthly):
    fit = bh.fit("y ~ lag(y)", monthly[0], time="month")
    intercept, slope = fit.coef.values()
    new = {"month": np.array(["2030-06-30", "2030-02-28", "2030-03-31"], "M8[D]"), "y": [1.0, 2.0, 3.0]}
    assert fit.predict(new)["prediction"] == pytest.approx([np.nan, np.nan, intercept + 2 * slope], nan_ok=True)
    assert fit.predict({"lag(y,1)": 2.0})["prediction"] == pytest.approx([intercept + 2 * slope])
    assert len(fit.predict({"month": new["month"][:0], "y": np.zeros(0)})) == 0
    for month, cause in [
        (np.array(["2030-01-31", "2030-02-10"], "M8[D]"), "the model steps by 1 month"),
        ([1, 2], "held dates"),
        (["early", "late"], "must hold numbers or dates"),
    ]:
        with pytest.raises(bh.DataError, match=cause):
            fit.predict({"month": month, "y": [1.0, 2.0]})
