"""A real Dask cluster of worker processes, on loopback."""

import json
import os
import pickle
import signal
import sys
from concurrent.futures import ProcessPoolExecutor
from functools import partial
from multiprocessing import get_context

import dask.dataframe as dd
import numpy as np
import polars as pl
import pytest
from click.testing import CliRunner
from distributed import Client, LocalCluster

import betahat as bh
from betahat.cli import main
from betahat.sources.opening import open_source

pytestmark = pytest.mark.xdist_group("cluster")

FORMULA = "y ~ x * g + poly(z, 2) + C(k)"


@pytest.fixture(scope="module")
def client():
    options = {"n_workers": 2, "threads_per_worker": 1, "host": "127.0.0.1", "dashboard_address": None}
    with LocalCluster(**options) as cluster, Client(cluster) as client:
        yield client


@pytest.fixture(scope="module")
def folder(tmp_path_factory):
    """Four files, each with its own levels, origin and scale."""
    folder, rng, n = tmp_path_factory.mktemp("parts"), np.random.default_rng(0), 3000
    for part in range(4):
        x, z = 10.0**part * rng.normal(part, 1, n), np.where(rng.random(n) < 0.02, np.nan, rng.uniform(1, 9, n))
        g = rng.choice(list("zyxwvutsrq")[2 * part : 2 * part + 4], n)
        frame = pl.DataFrame(
            {"y": x + z + rng.normal(size=n), "x": x, "z": z, "g": g, "k": rng.integers(0, 2 + part, n)}
        )
        frame.fill_nan(None).write_csv(folder / f"{part}.csv")
        frame.fill_nan(None).write_parquet(folder / f"{part}.parquet", row_group_size=1000)
    return folder


@pytest.fixture(scope="module")
def whole(folder):
    return pl.read_parquet(folder / "*.parquet")


def assert_same(one, other):
    assert (list(one.coef), one.n, one.dropped) == (list(other.coef), other.n, other.dropped)
    assert one.coef == pytest.approx(other.coef, rel=1e-9)
    assert one.se == pytest.approx(other.se, rel=1e-9)


@pytest.mark.parametrize("cov", ["classical", "HC3"])
@pytest.mark.parametrize("suffix", ["csv", "parquet"])
def test_workers_read_the_files(client, folder, whole, suffix, cov):
    fit = bh.fit(FORMULA, str(folder / f"*.{suffix}"), cov=cov, executor=client)
    assert_same(fit, bh.fit(FORMULA, whole, cov=cov))
    assert fit.coef == bh.fit(FORMULA, str(folder / f"*.{suffix}"), executor=client).coef  # merged in a fixed order


def test_a_dask_frame(client, folder, whole):
    frame = dd.read_parquet(folder / "*.parquet")
    fit, here = bh.fit(FORMULA, frame), bh.fit(FORMULA, whole)
    assert_same(fit, here)
    assert fit.residuals == pytest.approx(here.residuals, abs=1e-8)
    assert bh.select(FORMULA, frame).terms == bh.select(FORMULA, whole).terms


def test_no_rows_pass_through_the_client(client, folder):
    sizes, inner = [], client.get_executor(pure=False)

    class Measured(type(inner)):
        def map(self, function, parts):
            results = list(inner.map(function, parts))
            sizes.extend(len(pickle.dumps(message)) for message in (function, *parts, *results))
            return results

    bh.fit("y ~ x + z", str(folder / "*.csv"), executor=Measured(client))
    assert 0 < max(sizes) < 10_000 < (folder / "0.csv").stat().st_size / 10


def test_the_command_line(client, folder, whole):
    arguments = ["fit", FORMULA, str(folder / "*.parquet"), "--scheduler", client.scheduler.address, "--json"]
    assert json.loads(CliRunner().invoke(main, arguments).stdout)["sigma"] == pytest.approx(
        bh.fit(FORMULA, whole).sigma
    )


def test_an_error_on_a_worker_names_its_row_in_the_whole(client, folder, whole):
    row = int(np.argmax(whole["k"].to_numpy() == 4)) + 1
    with pytest.raises(bh.DataError, match=f"in row {row:,}, where k is 4"):
        bh.fit("y ~ log(4 - k)", str(folder / "*.parquet"), executor=client)


def test_lags_across_partitions_are_refused(client, folder):
    with pytest.raises(bh.ModelError, match="across partitions"):
        bh.fit("y ~ lag(y)", str(folder / "*.csv"), executor=client)
    with pytest.raises(bh.ModelError, match="across partitions"):
        bh.fit("y ~ lag(y)", dd.read_parquet(folder / "*.parquet"))


@pytest.mark.skipif(os.name != "posix", reason="needs SIGKILL")
def test_a_worker_is_killed_in_the_middle(client, folder, whole, tmp_path):
    marker = tmp_path / "killed"

    def fatal(part):
        if not marker.exists():
            marker.touch()
            os.kill(os.getpid(), signal.SIGKILL)
        return part()

    source = open_source(str(folder / "*.csv"))
    parts = source.parts
    source.parts = lambda names: [partial(fatal, part) if i == 2 else part for i, part in enumerate(parts(names))]
    assert_same(bh.fit(FORMULA, source, executor=client), bh.fit(FORMULA, whole))
    assert marker.exists()


@pytest.mark.skipif(sys.platform != "linux", reason="forking is the default only there")
@pytest.mark.filterwarnings("ignore:.*fork")
def test_forked_workers_are_refused_rather_than_left_to_hang(tmp_path):
    bh.example("houses").write_csv(tmp_path / "houses.csv")
    with ProcessPoolExecutor(1, get_context("fork")) as pool, pytest.raises(bh.BetahatError, match="spawn"):
        bh.fit("price ~ area", tmp_path / "houses.csv", executor=pool)
