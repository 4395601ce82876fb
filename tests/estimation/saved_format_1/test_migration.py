"""Models that release 0.1.0 saved, against that release's own answers."""

import io
import json
from pathlib import Path

import pandas as pd
import pytest

import betahat as bh

HERE = Path(__file__).parent
ANSWERS = json.loads((HERE / "answers.json").read_text())


@pytest.fixture(params=["as saved", "saved again"])
def load(request, tmp_path):
    def loaded(name):
        model = bh.load(HERE / f"{name}.json")
        if request.param == "as saved":
            return model
        model.save(tmp_path / "again.json")
        assert json.loads((tmp_path / "again.json").read_text())["version"] == 2
        return bh.load(tmp_path / "again.json")

    return loaded


@pytest.mark.parametrize("name", ANSWERS["models"])
def test_the_same_answers(name, load):
    expected, fit = ANSWERS["models"][name], load(name)
    if name == "autoregression":
        assert list(fit.phi) == pytest.approx(expected["phi"])
        assert str(fit.forecast(3, seed=0).rows()[0]["time"]) == expected["forecast"]["time"]
        fit = fit.fit
    assert fit.coef == pytest.approx(expected["coef"], rel=1e-12, nan_ok=True)
    assert fit.se == pytest.approx(expected["se"], rel=1e-12, nan_ok=True)
    table = fit.predict(io.StringIO(ANSWERS["new"]))
    for column in ("prediction", "mean_upper"):
        assert table[column] == pytest.approx(expected[column], rel=1e-9, nan_ok=True)
    assert name == "notes" or set(expected["notes"]) <= set(fit.notes)


def test_quoted_lines_are_shown_but_not_written_again(tmp_path):
    fit = bh.load(HERE / "notes.json")
    assert set(ANSWERS["models"]["notes"]["notes"]) <= set(fit.notes)
    fit.save(tmp_path / "again.json")
    assert "Jane" not in (tmp_path / "again.json").read_text()
    kept = {"Skipped 1 row above the table.", "Skipped 1 row under the data."}
    assert kept <= set(bh.load(tmp_path / "again.json").notes)


def test_a_percentage_is_still_a_whole_number(load):
    fit = load("percent")
    expected = fit.coef["Intercept"] + fit.coef["x"] + 12 * fit.coef["rate"]
    for case in ({"x": 1, "rate": 12}, {"x": 1, "rate": "12%"}, io.StringIO("x,rate\n1,12%\n")):
        assert fit.predict(case)["prediction"] == pytest.approx([expected])


def test_the_guard_on_local_midnights(load):
    midnight = pd.Timestamp("2024-01-02", tz="Asia/Tokyo")
    with pytest.raises(bh.DataError, match="Convert it to UTC"):
        load("hours").predict({"hour": midnight})
    fit = load("hours")
    expected = fit.coef["Intercept"] + fit.coef["hour"] * midnight.timestamp() / 86_400
    assert fit.predict({"hour": midnight.tz_convert("UTC")})["prediction"] == pytest.approx([expected])
