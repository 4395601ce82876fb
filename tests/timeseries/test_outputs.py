"""Pictures, reports and commands."""

import html
import json
import re
import shlex

import numpy as np
import pandas as pd
import pytest
from click.testing import CliRunner

import betahat as bh
from betahat.cli import main


def run(*words, status=0):
    result = CliRunner().invoke(main, list(map(str, words)), catch_exceptions=False)
    assert result.exit_code == status, result.output
    return result.stdout if status == 0 else result.output


def test_pictures_show_the_answers(sunspots):
    model = bh.ar("sunspots", sunspots.drop([100, 101]), time="year")
    table = bh.acf("sunspots", sunspots, lags=8)
    assert table.plot().axes[1].lines[-1].get_ydata() == pytest.approx(table["pacf"][1:])
    assert table.plot("lags", 2).axes[1].lines[0].get_xdata().tolist() == sunspots.sunspots[:-2].tolist()
    assert np.isnan(model.plot("series").axes[0].lines[-1].get_ydata()).nonzero()[0].tolist() == [100]
    times, values = model.plot("forecast", 5).axes[0].lines[-1].get_data()
    assert (times[-1], values[1:].tolist()) == (2013, model.forecast(5)["prediction"].tolist())
    bars = [bar.get_height() for bar in model.plot("turning_points", 6).axes[0].patches]
    assert bars[:6] == model.turning_points(6)["peak"].tolist()
    assert model.plot("spectrum").axes[0].lines[0].get_ydata().max() == pytest.approx(model.peaks()["density"][0])
    assert model.plot("orders").axes[0].lines[0].get_ydata().argmin() == model.order
    assert model.plot("backtest", 3).axes[0].lines[0].get_ydata().tolist() == model.backtest(3)["rmse"].tolist()
    with pytest.raises(bh.BetahatError, match="kind must be"):
        model.plot("pie")


def test_a_long_series_is_drawn_with_its_extremes():
    y = np.random.default_rng(0).normal(size=100_000)
    drawn = bh.acf("y", {"y": y}).plot("series").axes[0].lines[-1].get_ydata()
    assert (len(drawn), drawn.min(), drawn.max()) == (4000, y.min(), y.max())


@pytest.mark.parametrize("case", ["noise", "exact", "explosive", "predictors"])
def test_every_kind_of_model_has_a_report(case, simulate, tmp_path):
    name = "<b>$y^{$"
    y = {"exact": np.sin(np.arange(60.0)), "explosive": simulate([1.02], 60)}.get(case, simulate([], 60))
    data = {name: y, "x": simulate([], 60, seed=1), "day": pd.date_range("2020-01-01", periods=60)}
    model = bh.ar(f"`{name}` ~ x" if case == "predictors" else name, data, criterion="bic")
    if case in ("explosive", "predictors"):  # and loaded
        model.save(tmp_path / "model.json")
        model = bh.load(tmp_path / "model.json")
    model.report(tmp_path / "report.html")
    text = (tmp_path / "report.html").read_text()
    assert name not in text
    assert html.escape(name) in text
    expected = {"exact": "unit root", "explosive": "explosive", "predictors": "needs the future values"}
    assert expected.get(case, "2020-03-01") in text


def test_the_command_equals_the_library(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    model = bh.ar("sunspots", bh.example("sunspots"), max_order=3, time="year")
    words = ["ar", "sunspots", "example:sunspots", "--time", "year", "--max-order", 3, "--steps", 4]
    found = json.loads(
        run(*words, "--backtest", "--turning-points", "--spectrum", "--share", 0, 0.1, "--save", "m.json", "--json")
    )
    assert found["forecast"] == model.forecast(4).rows()
    assert found["backtest"] == model.backtest(4).rows()
    assert found["turning_points"] == model.turning_points(4).rows()
    assert found["variance_share"] == model.variance_share(0, 0.1).rows()
    assert (found["order"], found["mean"], len(found["spectrum"])) == (3, model.mean, 501)
    assert "Process mean" in run("ar", "m.json", "--forecast", 4, "-o", "f.csv", "--plot", "roots", "roots.svg")
    assert pd.read_csv("f.csv").prediction.tolist() == pytest.approx(model.forecast(4)["prediction"])
    assert (tmp_path / "roots.svg").exists()
    rows = json.loads(run("acf", "sunspots", "example:sunspots", "--lags", 2, "--json"))
    assert [row["acf"] for row in rows] == bh.acf("sunspots", bh.example("sunspots"), 2)["acf"].tolist()


def test_the_command_in_a_report_makes_that_report(tmp_path, monkeypatch, simulate):
    monkeypatch.chdir(tmp_path)
    pd.DataFrame({"day": pd.date_range("2020-01-01", periods=40), "y": simulate([0.5], 40)}).to_csv(
        "y.csv", index=False
    )
    run("ar", "y ~ trend", "y.csv", "--no-time", "--level", 0.9, "--steps", 3, "-o", "first.html")
    first = (tmp_path / "first.html").read_text()
    run(*shlex.split(html.unescape(re.search(r"betahat (ar [^<]*)", first)[1])))
    assert (tmp_path / "report.html").read_text() == first


def test_future_values_come_from_a_file(tmp_path, monkeypatch, simulate):
    monkeypatch.chdir(tmp_path)
    data = pd.DataFrame({"y": simulate([0.5], 40), "x": simulate([], 40, seed=1)})
    data.to_csv("y.csv", index=False)
    (tmp_path / "next.csv").write_text("x\n1.5\n-2\n")
    assert "--future" in run("ar", "y ~ x", "y.csv", "--steps", 2, status=2)
    assert len(json.loads(run("ar", "y ~ x", "y.csv", "--steps", 2, "--origins", 5, "--json"))["backtest"]) == 2
    found = json.loads(run("ar", "y ~ x", "y.csv", "--future", "next.csv", "--steps", 2, "--json"))["forecast"]
    expected = bh.ar("y ~ x", data).forecast(2, {"x": [1.5, -2]})["prediction"]
    assert [row["prediction"] for row in found] == pytest.approx(expected)


@pytest.mark.parametrize(("name", "frequencies"), [("soi", (0, 0.05)), ("eeg", (1 / 14, 1 / 11))])
def test_worked_series(reference_data, name, frequencies):
    path = reference_data / "worked" / f"{name}.csv"
    found = json.loads(run("ar", name, path, "--steps", 12, "--turning-points", "--spectrum", "--json"))
    assert found["stationary"]
    assert frequencies[0] <= found["peaks"][0]["frequency"] < frequencies[1]
