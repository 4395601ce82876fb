import json
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from scipy.signal import lfilter

import betahat as bh


@pytest.fixture(scope="session")
def r():
    return json.loads((Path(__file__).parents[1] / "reference" / "series.json").read_text())


@pytest.fixture
def sunspots():
    return pd.read_csv(Path(bh.__file__).parent / "data" / "sunspots.csv")


@pytest.fixture(params=["missing values", "absent rows", "newest first", "shuffled"])
def gappy(request, sunspots, r):
    """The sunspots with the same holes, kept in four ways."""
    holes = np.array(r["holes"]) - 1
    if request.param == "missing values":
        return sunspots.assign(sunspots=sunspots.sunspots.mask(sunspots.index.isin(holes)))
    rest = sunspots.drop(holes)
    return {"newest first": rest[::-1], "shuffled": rest.sample(frac=1, random_state=0)}.get(request.param, rest)


@pytest.fixture(scope="session")
def simulate():
    def series(phi, n, seed=0, mean=0.0):
        shocks = np.random.default_rng(seed).normal(size=n + 300)
        return mean + lfilter([1.0], np.append(1.0, np.negative(phi)), shocks)[300:]

    return series
