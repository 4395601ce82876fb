"""A result outlives what it was made from, and works wherever it is taken."""

import io
import os
import pickle
import subprocess
import sys
from concurrent.futures import Executor, ThreadPoolExecutor

import dask.dataframe as dd
import numpy as np
import pandas as pd
import polars as pl
import pyarrow as pa
import pytest

import betahat as bh
from betahat.sources.lazy import Lazy

RNG = np.random.default_rng(0)
DATA = pd.DataFrame({"x": RNG.normal(size=60), "g": list("abc") * 20, "email": "someone@example.org"})
DATA = DATA.assign(y=DATA.x + RNG.normal(size=60), t=np.arange(60))[["email", "y", "x", "g", "t"]]
CONTAINERS = {
    "pandas": lambda path: DATA,
    "polars": lambda path: pl.from_pandas(DATA),
    "lazy": lambda path: pl.from_pandas(DATA).lazy(),
    "arrow": lambda path: pa.table(DATA),
    "mapping": lambda path: DATA.to_dict("list"),
    "stream": lambda path: io.StringIO(DATA.to_csv(index=False)),
    "dask": lambda path: dd.from_pandas(DATA, 2),
    "csv": lambda path: DATA.to_csv(path, index=False) or path,
    "parquet": lambda path: DATA.to_parquet(path) or path,
    "stata": lambda path: DATA.to_stata(path) or path,
    "excel": lambda path: DATA.to_excel(path.with_suffix(".xlsx"), index=False) or path.with_suffix(".xlsx"),
}


def through_pickle(result):
    packed = pickle.dumps(result)
    assert b"example.org" not in packed
    return pickle.loads(packed)  # noqa: S301


@pytest.mark.parametrize("container", CONTAINERS)
def test_results_pickle_with_only_their_columns(container, tmp_path):
    data = CONTAINERS[container](tmp_path / "data")
    fit = bh.fit("y ~ x + g", data)
    assert through_pickle(through_pickle(fit)).residuals == pytest.approx(fit.residuals)
    assert str(through_pickle(fit)) == str(fit)
    selection, process = bh.select("y ~ x + g + t", data), bh.ar("y ~ trend", data, order=1)
    assert through_pickle(selection).fit.residuals == pytest.approx(selection.fit.residuals)
    assert through_pickle(process).fit.residuals == pytest.approx(process.fit.residuals)


def test_tables_pickle_as_what_they_are():
    fit = bh.fit("y ~ x + g", DATA.drop(columns="email")[::-1])
    for table in (fit.rows(), fit.diagnose(), fit.collinearity()):
        copy = through_pickle(table)
        assert (type(copy), str(copy)) == (type(table), str(table))
        pd.testing.assert_frame_equal(pd.DataFrame(copy), table.to_pandas())


@pytest.mark.parametrize("container", ["pandas", "csv"])
def test_lags_and_exclusions_are_pickled(container, tmp_path):
    fit = bh.fit("y ~ lag(y) + x", CONTAINERS[container](tmp_path / "data"), time="t", exclude=[7])
    copy = through_pickle(fit)
    assert copy.residuals == pytest.approx(fit.residuals)
    assert copy.update(". ~ . - x").coef == pytest.approx(fit.update(". ~ . - x").coef)


def test_a_pickle_needs_its_file_only_for_the_rows(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    DATA.to_csv("data.csv", index=False)
    fit = bh.fit("y ~ x", "data.csv")
    monkeypatch.chdir(tmp_path.parent)
    assert len(through_pickle(fit).residuals) == 60
    (tmp_path / "data.csv").unlink()
    copy = through_pickle(fit)
    assert copy.predict({"x": 0})["prediction"] == pytest.approx([fit.coef["Intercept"]])
    with pytest.raises(bh.DataError, match=r"data\.csv"):
        _ = copy.residuals


def test_a_fit_outlives_its_executor(tmp_path):
    with ThreadPoolExecutor(2) as executor:
        fit = bh.fit("y ~ x", CONTAINERS["parquet"](tmp_path / "data"), executor=executor)
    fit.save(tmp_path / "model.json")
    far = bh.load(tmp_path / "model.json")._model.greatest_reach
    assert far == pytest.approx(fit.rows()["leverage"].max())
    assert through_pickle(fit).update(cov="HC1").se == pytest.approx(bh.fit("y ~ x", DATA, cov="HC1").se)


def test_a_fit_outlives_its_dask_client(tmp_path):
    from distributed import Client

    with Client(processes=False, n_workers=1, dashboard_address=None) as client:
        path, shuffled = CONTAINERS["csv"](tmp_path / "data"), dd.from_pandas(DATA, 2).shuffle("g")
        fits = bh.fit("y ~ x", path, executor=client), bh.fit("y ~ x", shuffled)
    for fit in fits:
        assert fit.update(cov="HC1").se == pytest.approx(bh.fit("y ~ x", DATA, cov="HC1").se)
        assert len(through_pickle(fit).residuals) == 60


def test_a_worker_that_cannot_read_our_queries(tmp_path, monkeypatch):
    class Elsewhere(Executor):
        def map(self, function, parts):
            return [function(pickle.loads(pickle.dumps(part))) for part in parts]  # noqa: S301

    def refuse(self, state):
        raise pl.exceptions.ComputeError("another version")

    monkeypatch.setattr(pl.LazyFrame, "__setstate__", refuse)
    assert bh.fit("y ~ x", CONTAINERS["parquet"](tmp_path / "data"), executor=Elsewhere()).n == 60
    with pytest.raises(bh.ModelError, match="same versions"):
        bh.fit("y ~ x", Lazy(pl.from_pandas(DATA).lazy(), "the data"), executor=Elsewhere())


FORKING = """
import multiprocessing, pandas as pd, polars as pl
{before}
def job(name):
    import betahat as bh
    frame = pd.read_csv("data.csv")
    work = {{
        "file": lambda: bh.fit("y ~ x + g", "data.csv").n,
        "example": lambda: len(bh.example("penguins")),
        "save": lambda: bh.fit("y ~ x", frame).coefficients().save("out.csv"),
        "pandas": lambda: len(bh.fit("y ~ x + g", frame).predict(frame)),
    }}
    try:
        return work[name]()
    except bh.BetahatError as error:
        return "spawn" in str(error) and "refused"
with multiprocessing.get_context("fork").Pool(1) as pool:
    print(*pool.map_async(job, ["file", "example", "save", "pandas"]).get(60))
"""


@pytest.mark.skipif(sys.platform != "linux", reason="forks")
@pytest.mark.parametrize(
    ("before", "expected"),
    [
        ("", "60 344 None 60"),
        ("pl.read_csv('data.csv')", "refused refused refused 60"),
        ("import betahat; betahat.fit('y ~ x', 'data.csv')", "refused refused refused 60"),
    ],
)
def test_a_forked_pool_answers_or_refuses(before, expected, tmp_path):
    DATA.to_csv(tmp_path / "data.csv", index=False)
    command = [sys.executable, "-c", FORKING.format(before=before)]
    assert subprocess.run(command, cwd=tmp_path, capture_output=True, text=True).stdout.strip() == expected


@pytest.mark.skipif(not os.path.exists("/dev/full"), reason="needs a device that is always full")
def test_a_full_disk_on_standard_output():
    with open("/dev/full", "w") as full:
        command = [sys.executable, "-m", "betahat", "fit", "price ~ area", "example:houses"]
        ended = subprocess.run(command, stdout=full, stderr=subprocess.PIPE, text=True)
    assert (ended.returncode, ended.stderr) == (2, "Error: Cannot write the output: No space left on device.\n")


def test_a_console_in_windows_1252(monkeypatch):
    monkeypatch.setattr(sys, "stdout", io.TextIOWrapper(io.BytesIO(), "cp1252", write_through=True))
    fit = bh.fit("y ~ 面积", DATA.rename(columns={"x": "面积"}))
    print(fit, fit.anova(), fit.diagnose())
    assert b"-----" in sys.stdout.buffer.getvalue()


def test_floating_point_errors_set_to_raise():
    def everything():
        fit, process = bh.fit("log(price) ~ area + age + type", "example:houses"), bh.ar("y", DATA, order=2)
        results = fit, fit.diagnose(), fit.effects(), fit.pairwise("type"), fit.posterior(seed=0), fit.rows()
        others = process, process.forecast(3, seed=0), bh.acf("y", DATA), bh.select("y ~ x + g", DATA).fit
        return [*map(str, (*results, *others, bh.compare("log(price) ~ area", fit), bh.columns(DATA)))]

    with np.errstate(all="raise"):
        strict = everything()
        assert np.geterr()["under"] == "raise"
    assert strict == everything()
