"""How rows fall into folds, what is refused, scores on awkward rows, and the commands."""

import json

import numpy as np
import pandas as pd
import pytest
from click.testing import CliRunner
from hypothesis import given, settings
from hypothesis import strategies as st
from numpy.testing import assert_allclose, assert_array_equal

import betahat as bh
from betahat.cli import main
from betahat.estimation import fold_sums
from betahat.validation.folds import FOLD, Folds

RNG = np.random.default_rng(0)
D = pd.DataFrame({"x": RNG.normal(size=203), "firm": RNG.integers(1, 15, 203), "t": np.arange(203)})
D = D.assign(g=RNG.choice(list("abc"), 203), y=9 + D.x + RNG.normal(size=203), w=RNG.integers(1, 4, 203))
D.loc[[5, 77, 78], "x"] = np.nan


def dealt(fit, *options):
    model = fit._model
    folds = Folds.of(model.estimate.design.plan, model.source, *options)
    return folds, np.concatenate([batch.columns[FOLD] for batch in folds.dealt(model.source).batches([])])


@settings(max_examples=25, deadline=None, derandomize=True)
@given(st.integers(2, 200), st.integers(0, 2**40), st.integers(0, 200))
def test_random_folds_are_even_wherever_the_rows_are_cut(count, seed, cut):
    folds, codes = dealt(bh.fit("y ~ x", D), count, seed)
    assert np.ptp(np.bincount(codes[codes >= 0], minlength=count)) <= 1
    assert_array_equal(np.append(folds._shuffled(0, cut), folds._shuffled(cut, 200 - cut)), codes[codes >= 0])


def test_the_seed_decides_and_clusters_stay_whole():
    fit = bh.fit("y ~ x", D, cluster="firm")
    assert fit.cross_validate(5).rmse == fit.cross_validate(5, 0).rmse != fit.cross_validate(5, 1).rmse
    codes = dealt(fit, 5)[1]
    assert set(D.assign(fold=codes).dropna().groupby("firm").fold.nunique()) == {1}
    assert len(bh.fit("y ~ x", D[D.firm < 5], cluster="firm").cross_validate().table) == 4


@pytest.mark.parametrize("options", [{}, {"cluster": "firm"}, {"time": "t"}])
def test_a_frame_a_file_and_partitions_agree(options, tmp_path, monkeypatch):
    expected = bh.fit("log(y) ~ x + g", D, **options).cross_validate().table
    D.to_csv(tmp_path / "d.csv", index=False)
    parts = pytest.importorskip("dask.dataframe").from_pandas(D, npartitions=7)
    monkeypatch.setattr(fold_sums, "_LEAST_RUN", 3)
    monkeypatch.setattr(fold_sums, "_SORTED_NUMBERS", 1)
    for data in (D, D.dropna(), tmp_path / "d.csv", parts):
        found = bh.fit("log(y) ~ x + g", data, **options).cross_validate().table
        assert_array_equal(found["fold"], expected["fold"])
        assert_allclose([found["rmse"], found["y_rmse"]], [expected["rmse"], expected["y_rmse"]], rtol=1e-11)


def test_frequencies_are_repeated_rows_and_other_weights_have_no_unit():
    repeated, counted = D.loc[D.index.repeat(D.w)], bh.fit("y ~ x", D, weights="w", weighting="frequency")
    plain = bh.fit("y ~ x", repeated)
    assert counted.cross_validate().rmse == pytest.approx(plain.cross_validate().rmse)
    for name in ("rmse", "r_squared", "mae", "coverage", "n"):
        assert getattr(counted.score(D), name) == pytest.approx(getattr(plain.score(repeated), name))
    one, other = (bh.fit("log(y) ~ x", D, weights=weights) for weights in ("w", "1000 * w"))
    assert one.cross_validate().own_unit.rmse == pytest.approx(other.cross_validate().own_unit.rmse)
    assert one.score(D).coverage == other.score(D).coverage


def test_one_pass_serves_every_fold(monkeypatch):
    fit, seen, summarise = bh.fit("y ~ x + g", D), [], fold_sums.summarise
    monkeypatch.setattr(fold_sums, "summarise", lambda recipe, rows: seen.append(rows.size) or summarise(recipe, rows))
    fit.cross_validate()
    assert sum(seen) == fit.n


@pytest.mark.parametrize(
    ("formula", "options", "asked", "message"),
    [
        ("y ~ x", {}, {"folds": 1}, "from 2"),
        ("y ~ x", {}, {"folds": 201}, "folds=200"),
        ("y ~ x", {}, {"folds": [1, 2]}, "as a column"),
        ("y ~ x", {}, {"folds": "frim"}, "firm"),
        ("y ~ g", {}, {"folds": "x"}, "'x' has no value in row 6"),
        ("y ~ x", {}, {"split": "time"}, "time="),
        ("y ~ x + g", {}, {"folds": "g"}, "No held-out row.*a number of folds"),
        ("y ~ poly(x, 2) + fourier(t, 203, 60)", {}, {"folds": 2}, "100 rows for 123 coefficients.*folds=3 or more"),
        ("y ~ x | firm", {"cluster": "firm"}, {}, 'split="rows"'),
        ("y ~ x", {"time": "t", "errors": "AR(1)"}, {"split": "rows"}, "forward in time"),
        ("scale(y) ~ ns(x, 3)", {"time": "t"}, {}, "another scale"),
    ],
)
def test_refusals(formula, options, asked, message):
    with pytest.raises(bh.BetahatError, match=message):
        bh.fit(formula, D, **options).cross_validate(**asked)


def test_rows_that_have_changed_or_are_gone(tmp_path):
    data = {"x": np.arange(30.0), "y": RNG.normal(size=30)}
    fit = bh.fit("y ~ x", data)
    fit.save(tmp_path / "model.json")
    with pytest.raises(bh.ModelError, match="loaded model"):
        bh.load(tmp_path / "model.json").cross_validate()
    data["y"][3] = 9
    with pytest.raises(bh.DataError, match="changed"):
        fit.cross_validate()


@pytest.mark.parametrize("formula", ["log(y) ~ x + g", "log(y) ~ x | g"])
def test_a_score_counts_the_rows_that_it_leaves_out(formula):
    fit = bh.fit(formula, D[D.g != "c"])
    found, known = fit.score(D), fit.score(D[D.g != "c"].dropna())
    assert (found.rmse, found.n, found.unpredicted) == (known.rmse, fit.n, (D.dropna().g == "c").sum())
    assert "3 rows" in found.notes[1]
    with pytest.raises(bh.DataError, match="No row"):
        fit.score(D[D.g == "c"])
    with pytest.raises(bh.DataError, match="needs 'y'"):
        fit.score(D.drop(columns="y"))
    with pytest.raises(bh.DataError, match="row 91"):
        fit.score(D.assign(y=D.y.mask(D.t == 90, 0)))


def test_the_commands(tmp_path):
    def run(*arguments):
        result = CliRunner().invoke(main, list(map(str, arguments)), catch_exceptions=False)
        return json.loads(result.stdout)

    path, model, picture = (tmp_path / name for name in ("d.csv", "model.json", "folds.png"))
    D.to_csv(path, index=False)
    found = run("cross-validate", "y ~ x", path, "--folds", "g", "--plot", picture, "--json")
    assert found["rmse"] == pytest.approx(bh.fit("y ~ x", D).cross_validate("g").rmse)
    assert picture.read_bytes().startswith(b"\x89PNG")
    chosen = bh.select("y ~ x + g + t", D)
    found = run("select", "y ~ x + g + t", path, "--folds", 4, "--seed", 2, "--save", model, "--json")
    assert found["cross_validation"]["rmse"] == pytest.approx(chosen.cross_validate(4, 2).rmse)
    assert len(chosen.cross_validate().plot().axes) == 2
    assert run("score", model, path, "--level", 0.5, "--json")["coverage"] == chosen.score(D, 0.5).coverage
