import json
import re
from pathlib import Path

import numpy as np
import pandas as pd
import pytest

import betahat as bh
from betahat.estimation import saved
from betahat.estimation.refitting import restrict

HOUSES = bh.example("houses")
FORMULA = "log(price) ~ poly(age, 2) * central_air + scale(area) + type"


@pytest.fixture
def path(tmp_path):
    bh.fit(FORMULA, HOUSES, weights="lot").save(tmp_path / "model.json")
    return tmp_path / "model.json"


def test_a_loaded_model_is_the_same_and_saves_the_same(path, tmp_path):
    fit, loaded = bh.fit(FORMULA, HOUSES, weights="lot"), bh.load(path)
    assert (str(loaded), loaded.to_dict()) == (str(fit), fit.to_dict())
    assert loaded.predict(HOUSES[:50]).rows() == fit.predict(HOUSES[:50]).rows()
    loaded.save(tmp_path / "again.json")
    assert (tmp_path / "again.json").read_text() == path.read_text()
    assert path.stat().st_size < 12_000


def test_a_loaded_model_remembers_its_dropped_rows(tmp_path):
    bh.fit("y ~ x", {"x": [1, 2, None, 4, 5], "y": [1, 3, 2, 5, 4]}).save(tmp_path / "model.json")
    assert "4 used; 1 row dropped: 1 with missing x" in str(bh.load(tmp_path / "model.json"))


def test_a_file_of_format_1_still_opens():
    loaded = bh.load(Path(__file__).parent / "format-1.json")
    fit = bh.fit(FORMULA, HOUSES, weights="lot")
    assert loaded.se == pytest.approx(fit.se)
    assert loaded.predict(HOUSES[:9])["upper"] == pytest.approx(fit.predict(HOUSES[:9])["upper"])


def test_a_loaded_model_has_no_rows(path):
    with pytest.raises(bh.ModelError, match="loaded model holds none"):
        _ = bh.load(path).residuals


@pytest.mark.parametrize(
    ("change", "words"),
    [
        (lambda text: text[: len(text) // 2], "damaged"),
        (lambda text: text.replace('"n": 2930', '"n": 2931'), "damaged: its checksum"),
        (lambda text: text.replace('"version": 2', '"version": 3'), "newer betahat"),
        (lambda text: text.replace('"kind": "fit"', '"kind": []'), "damaged"),
        (lambda text: "[1, 2]", "not a saved model"),
        (lambda text: "[" * 100_000, "damaged"),
    ],
)
def test_a_damaged_file(path, change, words):
    path.write_text(change(path.read_text()))
    with pytest.raises(bh.DataError, match=words):
        bh.load(path)


def test_reformatting_is_no_damage(path):
    path.write_text(json.dumps(json.loads(path.read_text()), indent=4, sort_keys=True, ensure_ascii=False))
    assert bh.load(path).n == 2930


def edit_one(frame):
    frame.loc[4321, "y"] += 1e-3


def swap_two(frame):
    frame.loc[[11, 12], "x"] = frame.loc[[12, 11], "x"].to_numpy()


def relabel(frame):
    frame.loc[4321, "g"] = "new"


CHANGES = [
    edit_one,
    swap_two,
    relabel,
    lambda frame: frame.sort_values("x", inplace=True),
    lambda frame: frame.drop(index=7, inplace=True),
    lambda frame: frame.drop(columns="x", inplace=True),
]


@pytest.mark.filterwarnings("ignore:The inplace keyword")
@pytest.mark.parametrize("change", CHANGES)
def test_a_frame_that_has_changed(change):
    rng = np.random.default_rng(0)
    frame = pd.DataFrame({"x": rng.normal(size=9000), "y": rng.normal(size=9000), "g": rng.choice(["a", "b"], 9000)})
    frame["y"] += frame["x"]
    fit = bh.fit("y ~ x + g", frame)
    frame["unrelated"] = fit.residuals
    assert fit.residuals == pytest.approx(frame["unrelated"])
    change(frame)
    with pytest.raises(bh.DataError, match="changed since the fit"):
        _ = fit.fitted
    assert "only each predictor's range" in fit.predict({"x": 3, "g": "a"}).notes[-1]


@pytest.mark.parametrize("copies", [1, 10])
@pytest.mark.parametrize("kept", [[], [0], [1, 2], [0, 1, 3], [2, 3], [3]])
def test_a_submodel_from_the_summary_equals_its_own_fit(kept, copies):
    data = pd.concat([HOUSES.to_pandas()] * copies, ignore_index=True)
    data.loc[::7, "lot"] = None
    data["price"] += 3000 * data["age"]
    full = bh.fit("price ~ age * type + log(lot)", data)
    small = bh.Fit(restrict(full._model, [full._model.estimate.design.formula.terms[i] for i in kept]))
    direct = bh.fit(small.formula, data.dropna())
    assert small.coef == pytest.approx(direct.coef, rel=1e-11)
    assert small.se == pytest.approx(direct.se, rel=1e-11)
    assert small.residuals == pytest.approx(direct.residuals, abs=1e-6)


def many_levels(levels, rows):
    rng = np.random.default_rng(0)
    codes = np.concatenate([np.arange(levels), rng.integers(0, levels, rows - levels)])
    x = rng.normal(size=rows)
    return pd.DataFrame(
        {"y": x + rng.normal(size=rows), "x": x, "g": [f"g{code}" for code in codes], "half": codes % 2}
    )


@pytest.mark.parametrize(
    ("formula", "cov"), [("y ~ x + g", "classical"), ("y ~ x * g", "HC1"), ("y ~ x + half + g", "classical")]
)
def test_a_wide_model_is_packed_and_the_same(formula, cov, tmp_path):
    data = many_levels(150, 3000)
    fit = bh.fit(formula, data, cov=cov)
    fit.save(tmp_path / "model.json")
    loaded = bh.load(tmp_path / "model.json")
    np.testing.assert_array_equal(list(loaded.coef.values()), list(fit.coef.values()))
    assert loaded.se == pytest.approx(fit.se, rel=1e-12, nan_ok=True)
    assert loaded.predict(data)["mean_upper"] == pytest.approx(fit.predict(data)["mean_upper"], rel=1e-12)
    assert (tmp_path / "model.json").stat().st_size < (10 if cov == "classical" else 20) * len(fit.coef) ** 2


def test_a_packed_matrix_that_is_damaged(tmp_path):
    content = saved.encode(bh.fit("y ~ g", many_levels(120, 400))._model)
    for factor in (content["factor"][:-40], content["factor"][40:], "AAAA"):
        saved.write(tmp_path / "model.json", "fit", content | {"factor": factor})
        with pytest.raises(bh.DataError, match="damaged"):
            bh.load(tmp_path / "model.json")


def test_no_skipped_line_is_quoted(tmp_path):
    rows = "".join(f"P{i},{20 + i},{30000 + i * i}\n" for i in range(20))
    (tmp_path / "d.csv").write_text(f"CONFIDENTIAL payroll\n\nname,age,pay\n{rows}Jane Roe,64,51000\n")
    bh.fit("pay ~ age", bh.read(tmp_path / "d.csv", footer=1)).save(tmp_path / "model.json")
    assert not re.search("Jane|CONFIDENTIAL", (tmp_path / "model.json").read_text())
