"""Searches and autoregressions pickle, outlive their executor, and mind neither NumPy's error state nor a fork."""

# ruff: noqa: S301

import multiprocessing
import pickle
import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pandas as pd
import polars as pl
import pytest
from subsets import weak_signal

import betahat as bh


@pytest.fixture(params=["pandas", "polars", "csv"])
def data(request, tmp_path):
    frame = pd.DataFrame(weak_signal(0, 60, 4)).assign(email=[f"someone{i}@example.org" for i in range(60)])
    frame.to_csv(tmp_path / "data.csv", index=False)
    return {"pandas": frame, "polars": pl.read_csv(tmp_path / "data.csv"), "csv": tmp_path / "data.csv"}[request.param]


def test_a_search_pickles_after_its_executor_is_gone(data):
    with ThreadPoolExecutor(2) as executor:
        chosen = bh.select("y ~ .", data, executor=executor)
    packed = pickle.dumps(chosen)
    assert b"example.org" not in packed
    assert any("email" in note for note in chosen.notes)
    again = pickle.loads(packed)
    assert again.to_dict() == chosen.to_dict()
    assert again.fit.residuals == pytest.approx(chosen.fit.residuals)
    assert pickle.loads(pickle.dumps(again.noise_check(runs=3))).p_value == chosen.noise_check(runs=3).p_value


def test_an_autoregression_and_a_correlogram_pickle(data):
    model, table = bh.ar("y ~ trend + x0", data, order=3), bh.acf("y", data)
    model.fit.extensions(unused=True)
    packed = pickle.dumps((model, table))
    assert b"example.org" not in packed
    again, same = pickle.loads(packed)
    assert str(again) == str(model)
    assert again.forecast(future={"x0": [1]}).rows() == model.forecast(future={"x0": [1]}).rows()
    assert again.fit.residuals == pytest.approx(model.fit.residuals, nan_ok=True)
    assert str(same) == str(table)
    assert len(same.plot("lags", 2).axes) == 2


def test_under_a_strict_error_state():
    data, wide = weak_signal(0, 80, 14), weak_signal(0, 30, 210)
    exact = data | {"y": data["x0"] - data["x1"], "twin": data["x2"], "g": np.array(list("abcd") * 20)}
    sunspots = bh.example("sunspots")

    def answers():
        searches = [bh.select("y ~ .", one, method) for one in (data, exact) for method in ("best", "backward")]
        searches.append(bh.select("y ~ .", wide, "stepwise"))
        fit = bh.fit("y ~ x3 + x2 + twin + g", exact)
        models = [bh.ar("sunspots", sunspots), bh.ar("y", {"y": np.sin(np.arange(50.0))})]
        tables = [
            *(table for one in searches for table in (one, one.trace, one.fit)),
            *(searches[0].noise_check(runs=3), bh.submodels("y ~ x0 * x1 + x2 + twin", exact)),
            *(fit.importance(), fit.extensions(unused=True), bh.acf("sunspots", sunspots, 100, correlation=True)),
            *(table for one in models for table in (one, one.roots(), one.forecast(3000, draws=5))),
            *(models[0].spectrum(draws=9), models[0].peaks(), models[0].variance_share(0, 0.1, draws=9)),
        ]
        return list(map(str, tables))

    expected = answers()
    with np.errstate(all="raise"):
        assert answers() == expected


FORKING = """
import multiprocessing, numpy as np, betahat as bh
from betahat.selection.compiler import COMPILER
x = np.random.default_rng(0).normal(size=(31, 200))
data = {"y": x[30] + x[:15].sum(axis=0) / 6} | {f"x{j}": x[j] for j in range(30)}
def search(_): return bh.select("y ~ .", data, time_limit=60)
COMPILER.is_loaded(wait=0)
with multiprocessing.get_context("fork").Pool(1) as pool:
    (found,) = pool.map_async(search, [0]).get(100)
print(found.exact and found.terms == search(0).terms)
"""


@pytest.mark.skipif("fork" not in multiprocessing.get_all_start_methods(), reason="there is no fork here")
def test_in_a_pool_that_was_forked_while_the_kernel_loaded():
    assert subprocess.check_output([sys.executable, "-W", "ignore", "-c", FORKING], text=True).split() == ["True"]
