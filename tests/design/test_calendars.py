"""Working calendars, against those of pandas."""

import numpy as np
import pandas as pd
import pytest
from pandas.tseries import holiday
from pandas.tseries.offsets import CustomBusinessDay, CustomBusinessMonthBegin

import betahat as bh


class Exchange(holiday.AbstractHolidayCalendar):
    rules = (
        holiday.Holiday("New Year", month=1, day=1, observance=holiday.sunday_to_monday),
        holiday.GoodFriday,
        holiday.USMemorialDay,
        holiday.Holiday("Fourth", month=7, day=4, observance=holiday.nearest_workday),
        holiday.USLaborDay,
        holiday.USThanksgivingDay,
        holiday.Holiday("Christmas", month=12, day=25, observance=holiday.nearest_workday),
    )


def series(times):
    return pd.DataFrame({"t": times, "y": np.random.default_rng(0).normal(size=len(times))})


def trading(start, end):
    days = pd.bdate_range(start, end)
    return days[~days.isin(Exchange().holidays(start, end))]


def moved_fridays():
    fridays = pd.date_range("2022-01-07", periods=60, freq="7D")
    return fridays - pd.to_timedelta(np.isin(range(60), (0, 14, 39)) * 1, "D")


def local(frequency, start="2023-03-01"):
    return pd.date_range(start, "2023-11-20", freq=frequency).tz_localize("America/New_York")


def wall(frequency, zone):
    return pd.date_range("2023-03-01", "2023-11-20", freq=frequency, tz=zone).tz_localize(None)


# The times, how many of the last are forecast, and what the summary says.
CALENDARS = {
    "trading days": (trading("1990-01-01", "2024-12-31"), 700, "trading day"),
    "six days": (pd.date_range("2024-01-01", periods=70, freq=CustomBusinessDay(weekmask="1111110")), 20, "no Sundays"),
    "from Sunday": (pd.date_range("2024-01-01", periods=70, freq=CustomBusinessDay(weekmask="1111001")), 20, "Fridays"),
    "last working day": (pd.date_range("2019-01-01", periods=70, freq="BME"), 30, "last working day"),
    "last of a quarter": (pd.date_range("2009-01-01", periods=70, freq="BQE"), 30, "last working day"),
    "first working day": (pd.date_range("2019-01-01", periods=70, freq="BMS"), 30, "first working day"),
    "but for New Year": (
        pd.date_range(
            "2019-01-01", periods=70, freq=CustomBusinessMonthBegin(holidays=[f"{y}-01-01" for y in range(2019, 2026)])
        ),
        30,
        "first working day",
    ),
    "moved weeks": (moved_fridays(), 20, "on Fridays"),
    "six local hours": (local("6h"), 100, "America/New_York"),
    "local mornings": (local("D", "2023-03-01 09:00"), 30, "America/New_York"),
    "six hours in UTC": (local("6h").tz_convert("UTC"), 10, "local time"),
    "hours of a wall clock": (wall("h", "America/Chicago"), 500, "daylight saving"),
    "quarters of a wall clock": (wall("15min", "Europe/Paris"), 10, "daylight saving"),
}


@pytest.mark.parametrize("name", CALENDARS)
def test_no_row_is_lost_and_forecasts_keep_the_calendar(name, tmp_path):
    times, ahead, said = CALENDARS[name]
    data = series(times[:-ahead])
    model = bh.ar("y", data[::-1], order=2)
    assert model.fit.n == len(data) - 2
    assert model.phi == pytest.approx(bh.ar("y", data, order=2, time=False).phi)
    assert said in model.notes[0]
    model.save(tmp_path / "model.json")
    expected = (times if times.tz is None else times.tz_convert(None))[-ahead:]
    for same in (model, bh.load(tmp_path / "model.json")):
        assert pd.DatetimeIndex(same.forecast(ahead, draws=50)["time"]).tolist() == expected.tolist()


def test_a_longer_hole_is_still_a_gap():
    days = trading("2020-01-01", "2021-12-31")
    days = days[(days < "2020-08-03") | (days > "2020-08-07")]
    assert bh.ar("y", series(days), order=3).fit.n == len(days) - 6


def test_an_odd_saturday_is_a_trading_day():
    days = trading("2020-01-01", "2021-12-31").union([pd.Timestamp("2020-02-01")])
    assert bh.ar("y", series(days), order=7).fit.n == len(days) - 7


def test_saturdays_that_were_given_up_are_no_gaps():
    early = pd.date_range("2015-01-01", "2018-12-31", freq=CustomBusinessDay(weekmask="1111110"))
    days = early.union(trading("2019-01-01", "2021-12-31"))
    assert bh.ar("y", series(days), order=7).fit.n == len(days) - 7


def test_a_week_cut_short_to_its_monday_is_still_that_week():
    weeks = pd.date_range("2001-06-01", periods=30, freq="7D")
    assert bh.ar("y", series(weeks.where(weeks != "2001-09-14", pd.Timestamp("2001-09-10"))), order=1).fit.n == 29


def test_scattered_days_missing_from_whole_weeks_are_gaps():
    days = pd.date_range("2020-01-01", periods=300).delete([20, 100, 222])
    assert bh.ar("y", series(days), order=1).fit.n == 297 - 4


def test_another_missing_hour_is_a_gap_and_shuffled_rows_cannot_repeat_one():
    hours = pd.date_range("2023-03-01", "2023-04-01", freq="h")
    assert bh.ar("y", series(hours[hours != "2023-03-19 02:00"]), order=1).fit.n == len(hours) - 3
    with pytest.raises(bh.DataError, match="2023-11-05T01:00 is repeated"):
        bh.ar("y", series(wall("h", "America/Chicago")).sample(frac=1, random_state=0), order=1)


def test_new_rows_know_the_fitted_holidays_from_rows_that_were_left_out():
    fit = bh.fit("y ~ lag(y)", series(trading("2020-01-01", "2021-12-31")), time="t")
    new = series(pd.to_datetime(["2020-11-23", "2020-11-25", "2020-11-27", "2022-11-23", "2022-11-25"]))
    assert np.isnan(fit.predict(new)["prediction"]).tolist() == [True, True, False, True, False]
