"""Sources, predictions, saving, printing and the command."""

import json
import pickle
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pandas as pd
import pytest
from click.testing import CliRunner
from many.panels import assert_same, close, panel
from numpy.testing import assert_allclose

import betahat as bh
from betahat.cli import main
from betahat.sources.base import Overlay
from betahat.sources.opening import open_source


class InPieces(Overlay):
    """Stands for a large file."""

    passes = 0

    def __init__(self, data):
        super().__init__(open_source(data))
        self.source, self._whole = None, self.source
        self.kind, self.zoned, self.notes = self._whole.kind, self._whole.zoned, self._whole.notes
        self.check_unchanged, self.check_ranges = self._whole.check_unchanged, self._whole.check_ranges

    def batches(self, names):
        self.passes += 1
        (whole,) = self._whole.batches(names)
        return (whole[start : start + 37] for start in range(0, whole.size, 37))


def assert_tables_equal(found, expected, tolerance=1e-9):
    assert found.columns == expected.columns
    for name in found:
        if found[name].dtype.kind == "f":
            close(found[name], expected[name], tolerance, 1e-3)
        else:
            assert list(found[name]) == list(expected[name])


@pytest.mark.parametrize("options", [{}, {"weights": "w0", "cov": "HC2"}, {"cov": "HAC", "time": "t"}])
@pytest.mark.parametrize(
    "formula", ["holey ~ f * x", "y ~ far + I(far^2) + flat", "y ~ 0 + f + t", "y ~ poly(x, 2)", "cbind(y, holey) ~ x"]
)
def test_a_streamed_source_gives_the_frames_answer(formula, options):
    d = panel(9, 25).assign(name=lambda d: ("store " + (d.g * 3).astype(str)).mask(d.index % 17 == 0))
    source = InPieces(d)
    streamed, held = (bh.fit_many(formula, data, by="name", **options) for data in (source, d))
    assert source.passes <= 6
    assert_tables_equal(streamed.coefficients(), held.coefficients(), 1e-7)
    assert_tables_equal(streamed.statistics(), held.statistics(), 1e-7)
    assert streamed.notes == held.notes
    assert_allclose(streamed[held.keys[4]].residuals, held[held.keys[4]].residuals, atol=1e-7)


def test_streamed_responses():
    d = panel(5)
    assert_same(bh.fit_many("cbind(y, holey, sharp) ~ x + f", InPieces(d)), lambda y: bh.fit(f"{y} ~ x + f", d))


def test_files_workers_and_dask(tmp_path):
    d, formula = panel(), "holey ~ x + f + twice"
    d.to_csv(tmp_path / "d.csv", index=False)
    expected = bh.fit_many(formula, d, by="g", cov="HC1")
    with ThreadPoolExecutor(2) as pool:
        found = [bh.fit_many(formula, tmp_path / "d.csv", by="g", cov="HC1", executor=one) for one in (None, pool)]
    parts = pytest.importorskip("dask.dataframe").from_pandas(d, npartitions=3)
    for many in (*found, bh.fit_many(formula, parts, by="g", cov="HC1")):
        assert many.keys == expected.keys
        assert_tables_equal(many.coefficients(), expected.coefficients())


@pytest.mark.parametrize("options", [{"by": "g"}, {"window": 9}, {"by": "g", "window": 9, "time": "t"}])
@pytest.mark.parametrize("formula", ["y ~ log(z)", "y ~ scale(log(z))"])
@pytest.mark.parametrize("opened", [dict, InPieces])
def test_a_bad_value_is_named_by_its_own_row(opened, formula, options):
    d = panel(4)
    d.loc[77, "z"] = 0
    with pytest.raises(bh.DataError, match="in row 78,"):
        bh.fit_many(formula, opened(d), **options)


@pytest.mark.parametrize("options", [{}, {"weights": "w"}, {"cov": "HC3"}, {"weights": "1/z", "weighting": "sampling"}])
@pytest.mark.parametrize(
    "formula", ["log(y) ~ x + f + offset(z / 9)", "y ~ 0 + t + I(t^2)", "y ~ flat + x", "y ~ poly(x, 2) + f", "y ~ 1"]
)
def test_predictions_are_each_groups_own(formula, options):
    d, new = panel(6, 12), panel(7, 5, seed=3).set_index(np.arange(35) * 2)
    new.iloc[0, new.columns.get_loc("x")] = np.nan
    found = bh.fit_many(formula, d, by="g", **options).predict(new).to_pandas()
    assert found.index.equals(new.index)
    assert found.prediction[new.g == 6].isna().all()
    for g in range(6):
        rows = new[new.g == g]
        seen = rows.f.isin(d.f[d.g == g]) | ("+ f" not in formula)
        expected = bh.fit(formula, d[d.g == g], **options).predict(rows[seen]).to_pandas()
        assert found.prediction[rows.index[~seen]].isna().all()
        for name in expected.columns.drop(
            ["extrapolated", *["y_mean"] * ("y_mean" in expected and "y_mean" not in found)]
        ):
            close(found.loc[expected.index, name], expected[name], 1e-8)
        assert not (found.extrapolated[expected.index] & ~expected.extrapolated).any()


def test_predictions_by_window_and_with_lags():
    d = panel(3, 30, shuffled=False)
    many = bh.fit_many("y ~ lag(y) + x", d, by="g", window=10, time="t")
    found = many.predict(d)["prediction"]
    assert np.isnan(found[d.t < 1959]).all()
    for g, t in [(0, 1959), (2, 1970), (1, 1979)]:
        assert found[(d.g == g) & (d.t == t)] == pytest.approx([many[g, t].fitted[-1]])
    case = {"g": 1, "x": 0.5, "lag(y,1)": 30.0}
    assert many.predict(case)["prediction"] == pytest.approx(many[1, 1979].predict(case)["prediction"])


def test_predictions_of_several_responses():
    d = panel(2)
    table = bh.fit_many("cbind(y, holey) ~ x", d).predict({"x": [0, 1]})
    assert list(table["response"]) == ["y", "y", "holey", "holey"]
    assert_allclose(table["upper"][2:], bh.fit("holey ~ x", d).predict({"x": [0, 1]})["upper"])


KINDS = [
    ("holey ~ f + t + I(t^2)", {"by": "g", "weights": "w0"}),
    ("y ~ x + lag(y)", {"by": "g", "time": "t", "cov": "HAC"}),
    ("y ~ x", {"by": ["odd", "f"], "cluster": "c"}),
    ("y ~ x + flat", {"by": "g", "window": 8, "time": "day", "cov": "HC3"}),
    ("y ~ scale(x)", {"window": "all", "step": 7, "weights": "c", "weighting": "frequency"}),
    ("cbind(y, holey, sharp) ~ x", {"weights": "1/z"}),
    ("cbind(log(y), holey) ~ x + f", {"by": "g"}),
]


@pytest.mark.parametrize(("formula", "options"), KINDS)
def test_saved_and_pickled_fits_answer_alike(formula, options, tmp_path):
    d = panel(4, 12).assign(odd=lambda d: d.g % 2 == 1, day=lambda d: pd.to_datetime(d.t.astype(str)), secret="private")
    many = bh.fit_many(formula, d, **options)
    many.save(tmp_path / "many.json")
    assert b"private" not in pickle.dumps(many)
    loaded, key = bh.load(tmp_path / "many.json"), many.keys[-1]
    for other in (loaded, pickle.loads(pickle.dumps(many)), pickle.loads(pickle.dumps(loaded))):  # noqa: S301
        assert (other.keys, str(other)) == (many.keys, str(many))
        assert_tables_equal(other.statistics(), many.statistics())
        assert_tables_equal(other.predict(d), many.predict(d))
        assert_tables_equal(other[key].coefficients(), many[key].coefficients())
    assert_allclose(pickle.loads(pickle.dumps(many))[key].residuals, many[key].residuals)  # noqa: S301
    assert_allclose(pickle.loads(pickle.dumps(many[key])).residuals, many[key].residuals)  # noqa: S301
    assert many[key].update(". ~ . + w").n <= many[key].n
    with pytest.raises(bh.ModelError, match="needs the fitted rows"):
        loaded[key].rows()
    assert many.plot().axes
    json.dumps(many.to_dict(), allow_nan=False)


def test_windows_on_rows_that_were_written_over_are_refused():
    data = {name: values.to_numpy(copy=True) for name, values in panel(1)[["x", "y"]].items()}
    many = bh.fit_many("y ~ x", data, window=10)
    data["y"][15] += 1
    with pytest.raises(bh.DataError, match="changed"):
        many[20]


def test_another_baseline_is_told_and_not_compared():
    d = panel(4, 40)
    d = d[(d.g != 2) | (d.f != "a")]
    many = bh.fit_many("y ~ x + f", d, by="g")
    assert many.statistics()["note"][2] == "The baseline of f is 'b'. Has no f[T.b]."
    assert "1 fit (2) has no rows at a factor's usual baseline" in many.notes[0]
    assert list(many.heterogeneity()["groups"]) == [3, 4, 3, 3, 3]
    assert many.test().f == pytest.approx(bh.compare("y ~ x + f", bh.fit("y ~ C(g) * (x + f)", d)).f)


def test_keys():
    d = panel(12, 5).assign(name=lambda d: "s" + d.g.astype(str))
    many = bh.fit_many("y ~ x", d, by="name")
    assert list(many)[1:4] == ["s1", "s2", "s3"]
    assert ("s11" in many, "s12" in many, 3 in many) == (True, False, False)
    with pytest.raises(KeyError, match="Did you mean"):
        many["S11"]
    assert bh.fit_many("y ~ x", d, by="t").coefficients().columns[:5] == ("t_key", "term", "estimate", "std_error", "t")


@pytest.mark.parametrize(
    ("formula", "message"),
    [
        ("y ~ x | f", "absorb no factors"),
        ("cbind(y, y) ~ x", "twice"),
        ("cbind(y,) ~ x", "missing"),
        ("cbind(y, f) ~ x", "number"),
    ],
)
def test_bad_formulas(formula, message):
    with pytest.raises(bh.FormulaError, match=message):
        bh.fit_many(formula, panel(2), by="g")


def test_the_command(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    d = panel(3)
    d.to_csv("d.csv", index=False)

    def run(*words):
        result = CliRunner().invoke(main, words)
        assert result.exit_code == 0, result.output
        return result.stdout

    many = bh.fit_many("y ~ x", d, by="g")
    assert "Chow" in run(
        "fit", "y ~ x", "d.csv", "--by", "g", "--save", "m.json", "-o", "c.csv", "--statistics", "s.csv"
    )
    assert_allclose(pd.read_csv("c.csv").estimate, many.coefficients()["estimate"])
    assert_allclose(pd.read_csv("s.csv").sigma, many.statistics()["sigma"])
    (row,) = json.loads(run("predict", "m.json", "--case", "g=2, x=1", "--json"))
    assert row["prediction"] == pytest.approx(many[2].predict({"x": 1})["prediction"][0])
    assert len(json.loads(run("fit", "y ~ x", "d.csv", "--window", "30", "--step", "30", "--json"))["statistics"]) == 3
    assert "adjusted_p_value" in run("fit", "cbind(y, z) ~ x", "d.csv", "--adjust", "BH")
