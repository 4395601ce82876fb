"""The parts of a date, Fourier's waves, leads and differences, against pandas and exact arithmetic."""

import math
import pickle
from fractions import Fraction

import numpy as np
import pandas as pd
import polars as pl
import pytest
from numpy.testing import assert_allclose

import betahat as bh
from betahat.design.evaluate import Evaluator
from betahat.design.transforms import FUNCTIONS, differenced
from betahat.formula.parser import parse_expression

N = 600
Y = np.random.default_rng(0).normal(size=N)
TIMES = pd.date_range("1968-11-30 23:00", periods=N, freq="53h")


def parsed(text):
    return parse_expression(text, functions=FUNCTIONS)


def group_means(groups):
    return pd.Series(Y).groupby(np.asarray(groups)).transform("mean")


@pytest.mark.parametrize(
    ("part", "levels"),
    [
        ("month", [f"{day:%b}" for day in pd.date_range("2024-01-01", periods=12, freq="MS")]),
        ("quarter", ["Q1", "Q2", "Q3", "Q4"]),
        ("weekday", [f"{day:%a}" for day in pd.date_range("2024-01-01", periods=7)]),
        ("hour", list(range(24))),
    ],
)
def test_a_season_is_a_factor_in_calendar_order(part, levels):
    data = pd.DataFrame({"t": TIMES, "y": Y, "x": np.cos(np.arange(N))})
    fit = bh.fit(f"y ~ 0 + {part}(t)", data)
    assert list(fit.coef) == [f"{part}(t)[{level}]" for level in levels]
    assert_allclose(
        list(fit.coef.values()), data.groupby(getattr(TIMES, part.replace("weekday", "day_of_week"))).y.mean()
    )
    assert bh.fit(f"y ~ x | {part}(t) + year(t)", data).coef["x"] == pytest.approx(
        bh.fit(f"y ~ x + {part}(t) + C(year(t))", data).coef["x"]
    )


@pytest.mark.parametrize("part", ["year", "quarter", "month", "hour"])
def test_in_arithmetic_it_is_the_usual_number(part):
    data = {"t": TIMES.to_numpy(), "y": np.asarray(getattr(TIMES, part))}
    assert_allclose(list(bh.fit(f"y ~ I({part}(t))", data).coef.values()), [0, 1], atol=1e-9)


@pytest.mark.parametrize(
    ("term", "words"),
    [
        ("month(y)", "column of dates"),
        ("I(weekday(t) > 4)", "names"),
        ("fourier(t, 12, 2)", "in days, not rows"),
        ("fourier(t)", "period"),
        ("fourier(x, 'year')", "column of dates"),
        ("fourier(x, 4, 2)", "not whole"),
        ("diff(scale(x))", r"scale\(diff"),
        ("diff(" * 30 + "x" + ")" * 30, "expands"),
    ],
)
def test_refusals(term, words):
    with pytest.raises(bh.BetahatError, match=words):
        bh.fit(f"y ~ {term}", {"t": TIMES.to_numpy(), "y": Y, "x": Y**2})


@pytest.mark.parametrize("origin", [0, 10**15, -(10**15)])
def test_waves_keep_their_digits_and_lose_a_sine_that_is_zero(origin):
    t, node = origin + np.arange(30), parsed("fourier(t, 12, 6)")
    found = Evaluator({"t": t}.get, "", {"fourier less a sine(t,12.0,6,False)": ()}).values(node)
    turns = [[float(Fraction(j * int(one), 12) % 1) for one in t] for j in range(1, 7)]
    expected = [wave(2 * math.pi * np.array(one)) for one in turns for wave in (np.sin, np.cos)]
    assert_allclose(found, expected[:10] + expected[11:], atol=2e-15)
    assert_allclose(
        bh.fit("y ~ fourier(t, 12, 6)", {"t": t, "y": Y[:30]}).fitted,
        bh.fit("y ~ C(t %% 12)", {"t": t, "y": Y[:30]}).fitted,
    )


@pytest.mark.parametrize(("period", "days"), [("365.25", 365.25), ("'year'", 365.2425), ("'6 days'", 6), ("14/2", 7)])
def test_the_period_of_dates(period, days):
    angle = 2 * np.pi * ((TIMES - pd.Timestamp("1970-01-01")) / pd.Timedelta(days=days)).to_numpy()
    fit = bh.fit(f"y ~ fourier(t, {period}, 2)", {"t": TIMES.to_numpy(), "y": np.sin(angle) + 3 * np.cos(2 * angle)})
    assert_allclose(list(fit.coef.values()), [0, 1, 0, 0, 3], atol=1e-8)


def test_leads_and_differences_follow_the_time():
    data = pd.DataFrame({"t": np.arange(N), "y": np.exp(Y), "x": Y[::-1]})
    made = data.assign(a=np.log(data.y).diff(), b=data.x.shift(-2), c=data.x.diff().diff(12))
    fit = bh.fit("diff(log(y)) ~ lead(x, 2) + diff(diff(x), lag=12)", data.sample(frac=1, random_state=0), time="t")
    assert_allclose(list(fit.coef.values()), list(bh.fit("a ~ b + c", made).coef.values()))
    assert fit.dropped["missing lead(x,2)"] == 2
    assert parsed("lead(lag(x, 3), 2)") == parsed("lag(x)")
    assert differenced(parsed("diff(log(y), 12)")) == (parsed("log(y)"), 12)
    assert differenced(parsed("diff(y, differences=2)")) == (parsed("diff(y)"), 1)
    assert differenced(parsed("log(y)")) is None


@pytest.mark.parametrize("form", ["pandas", "polars", "csv", "parquet", "files"])
def test_zoned_times_have_their_local_hours(form, tmp_path):
    times = pd.date_range("2024-10-15", periods=N, freq="h", tz="Europe/Berlin")  # summer time ends on the way
    data = frame = pd.DataFrame({"t": times, "y": Y})
    if form == "polars":
        data = pl.from_pandas(frame)
    elif form == "files":
        frame[:400].to_csv(tmp_path / "a.csv", index=False)
        frame[400:].to_csv(tmp_path / "b.csv", index=False)
        data = str(tmp_path / "*.csv")
    elif form != "pandas":
        getattr(frame, f"to_{form}")(data := tmp_path / f"d.{form}", index=False)
    in_utc = bh.fit("y ~ t", data)
    before = np.array(in_utc.predict(frame)["prediction"])
    fit = in_utc.update("y ~ hour(t)")
    fit.save(tmp_path / "model.json")
    expected = group_means(times.hour)
    for one in (fit, bh.fit("y ~ hour(t)", data, time="t"), pickle.loads(pickle.dumps(fit))):  # noqa: S301
        assert_allclose(one.fitted, expected)
    for one in (fit, bh.load(tmp_path / "model.json")):
        assert_allclose(one.predict(frame)["prediction"], expected)
        assert_allclose(one.predict({"t": "2024-12-01 09:30"})["prediction"], expected[9])
    assert_allclose(in_utc.fitted, before, atol=1e-12)
    assert_allclose(bh.ar("y ~ hour(t)", data, order=0).fit.fitted, expected)
