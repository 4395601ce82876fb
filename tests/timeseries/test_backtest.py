"""A backtest equals fitting again at each origin."""

import numpy as np
import pandas as pd
import pytest
from scipy import stats

import betahat as bh
from betahat.diagnostics.statistics import diebold_mariano
from betahat.table import notes_of
from betahat.timeseries.notes import Contest, Coverage


@pytest.fixture(scope="module")
def shop(simulate):
    t, x = np.arange(90), simulate([], 90, seed=5)
    y = np.exp(2 + 0.01 * t + 0.2 * np.sin(np.pi * t / 6) + 0.05 * x + 0.05 * simulate([0.5, 0.2], 90))
    return pd.DataFrame({"date": pd.date_range("2001-01-01", periods=90, freq="MS"), "y": y, "x": x})


@pytest.mark.parametrize(
    ("series", "options", "holes"),
    [
        ("y", {}, []),
        ("y", {"max_order": 6, "criterion": "bic"}, [20, 41]),
        ("y ~ 0", {"order": 2}, []),
        ("y", {"order": 0}, []),
        ("log(y) ~ trend + month(date)", {}, [30]),
        ("1/y ~ x + lag(x) + lag(1/y, 12)", {"max_order": 4}, []),
        ("diff(diff(log(y)), 12)", {}, []),
        ("diff(y) ~ offset(x)", {"order": 1}, []),
    ],
)
def test_errors_equal_those_of_fitting_again(shop, series, options, holes):
    series = series.replace("1/y", "I(1/y)")
    data, errors = shop.drop(holes), np.full((8, 3), np.nan)
    for place, origin in enumerate(range(81, 89)):
        steps = min(3, 89 - origin)
        table = bh.ar(series, data.loc[:origin], **options).forecast(steps, data.loc[origin + 1 :], draws=2)
        centre = table["y_median" if "y_median" in table.columns else "prediction"]
        errors[place, :steps] = shop.y[origin + 1 :][:steps] - centre
    tested = bh.ar(series, data, **options).backtest(3, 8)
    assert tested["n"].tolist() == [8, 7, 6]
    assert tested["rmse"] == pytest.approx(np.sqrt(np.nanmean(errors**2, axis=0)), rel=1e-7)
    assert tested["mae"] == pytest.approx(np.nanmean(np.abs(errors), axis=0), rel=1e-7)


def test_errors_and_naive_intervals_equal_r(sunspots, r):
    tested = bh.ar("sunspots", sunspots, order=2).backtest(13, 60, season=11)
    for name, expected in r["backtest"].items():
        assert tested[name] == pytest.approx(expected, rel=1e-8)


def test_a_true_model_covers_and_beats_the_naive_forecast(simulate):
    tested = bh.ar("y", {"y": simulate([0.9, -0.6], 1500)}, order=2).backtest(4, 1000, level=0.8)
    assert tested["coverage"] == pytest.approx(0.8, abs=0.04)
    assert tested["rmse"][:2] == pytest.approx([1, np.hypot(1, 0.9)], rel=0.06)
    assert {note.outcome for note in notes_of(tested) if isinstance(note, Contest)} == {"won"}


def test_a_random_walk_is_seldom_beaten_and_the_report_says_so(simulate, tmp_path):
    models = [bh.ar("y", {"y": simulate([1.0], 90, seed)}, max_order=3) for seed in range(20)]
    outcomes = [notes_of(model.backtest(4))[0].outcome for model in models]
    assert outcomes.count("won") <= 2
    models[outcomes.index("lost")].report(tmp_path / "report.html", steps=4)
    assert "does not beat the naive forecast" in (tmp_path / "report.html").read_text()


def test_intervals_are_called_narrow_when_the_shocks_grow(simulate):
    y = simulate([0.5], 300) * np.where(np.arange(300) > 220, 4, 1)
    assert next(note for note in notes_of(bh.ar("y", {"y": y}).backtest()) if isinstance(note, Coverage)).narrow


def test_a_dummy_that_is_yet_to_be_seen_is_not_forecast(simulate):
    data = {"y": simulate([0.5], 60), "sale": np.isin(np.arange(60), (52, 56)) * 1.0}
    assert bh.ar("y ~ sale", data, order=1).backtest(1, 10)["n"].tolist() == [9]


def test_diebold_mariano_by_hand():
    # The mean is -2 and its variance (14 + 2 * (1/2) * -3) / 16, on 1.5 * 4/2 degrees of freedom.
    assert diebold_mariano(np.array([-1.0, -5, -2, 0]), 1) == pytest.approx(stats.t.cdf(-2 / np.sqrt(11 / 16), 3))


@pytest.mark.parametrize("options", [{"steps": 0}, {"steps": 9, "origins": 4}, {"origins": -1}, {"level": 95}])
def test_bad_requests(shop, options):
    with pytest.raises(bh.BetahatError):
        bh.ar("y", shop, order=1).backtest(**options)
