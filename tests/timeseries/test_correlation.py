import numpy as np
import pytest

import betahat as bh
from betahat.timeseries.correlation import lagged_products


def test_equals_r(r, sunspots):
    table = bh.acf("sunspots", sunspots, lags=30, correlation=True)
    assert table["lag"].tolist() == list(range(31))
    assert table["acf"] == pytest.approx(r["whole"]["acf"], abs=1e-13)
    for name in ("pacf", "correlation"):
        assert table[name][1:] == pytest.approx(r["whole"][name], abs=1e-12)
    assert table["ljung_box"][1:] == pytest.approx(r["ljung_box"], rel=1e-12)
    assert table["p_value"][2] == pytest.approx(np.exp(-r["ljung_box"][1] / 2), rel=1e-9, abs=0)
    assert table["band"][1:] == pytest.approx(1.959963984540054 / np.sqrt(309))
    assert table["bartlett_band"][3] == pytest.approx(
        table["band"][3] * (1 + 2 * (table["acf"][1:3] ** 2).sum()) ** 0.5
    )
    assert len(bh.acf("sunspots", sunspots)) == 25


def test_gaps_equal_r(r, gappy):
    table = bh.acf("sunspots", gappy, lags=30, time="year", correlation=True)
    assert table["acf"] == pytest.approx(r["gappy"]["acf"], abs=1e-13)
    for name in ("pacf", "correlation"):
        assert table[name][1:] == pytest.approx(r["gappy"][name], abs=1e-11)
    assert bh.acf("sunspots", gappy, lags=3, time="year")["acf"] == pytest.approx(r["gappy"]["acf"][:4], abs=1e-13)


@pytest.mark.parametrize(
    ("n", "lags"), [(2, 1), (65, 64), (66, 65), (500, 499), (70_000, 3), (140_001, 64), (300_000, 20_000)]
)
def test_lagged_products_equal_their_definition(n, lags):
    x, z = np.random.default_rng(n).normal(size=(2, n))
    some = np.unique(np.linspace(0, lags, 40).astype(int))
    for earlier in (x, z):
        expected = [x[j:] @ earlier[: n - j] for j in some]
        assert lagged_products(x, earlier, lags)[some] == pytest.approx(expected, abs=1e-13 * n)


@pytest.mark.parametrize(("scale", "origin"), [(1e-300, 0), (1e300, 0), (1, 2.0**45), (-3, 7)])
def test_unit_and_origin_do_not_matter(scale, origin):
    y = np.random.default_rng(0).integers(0, 100, 200).astype(float)
    expected = bh.acf("y", {"y": y})["acf"]
    assert bh.acf("y", {"y": y * scale + origin})["acf"] == pytest.approx(expected, abs=1e-12)


def test_ljung_box_keeps_its_size_when_values_are_missing():
    rng = np.random.default_rng(1)
    series = np.where(rng.random((400, 150)) < 0.3, np.nan, rng.normal(size=(400, 150)))
    rejected = np.mean([bh.acf("y", {"y": y}, lags=8)["p_value"][8] < 0.1 for y in series])
    assert 0.06 < rejected < 0.14


def test_a_lag_with_no_pairs_is_undefined():
    y = np.random.default_rng(0).normal(size=40)
    y[1::2] = np.nan
    table = bh.acf("y", {"y": y}, lags=4, correlation=True)
    assert (
        np.isnan(table["acf"]).tolist() == np.isnan(table["correlation"]).tolist() == [False, True, False, True, False]
    )
    assert "pacf is undefined from lag 1" in table.notes[-1]


def test_a_long_gap_costs_no_memory():
    y = np.random.default_rng(0).normal(size=40)
    far, near = ({"y": y, "t": np.arange(40) + gap * (np.arange(40) >= 20)} for gap in (10**11, 6))
    assert bh.acf("y", far, 5, "t")["acf"] == pytest.approx(bh.acf("y", near, 5, "t")["acf"])


@pytest.mark.parametrize(
    ("series", "options", "cause"),
    [
        ("y", {"lags": 6}, "too short for 6 lags"),
        ("y", {"lags": 0}, "lags must be a whole number"),
        ("y", {"lags": 2.5}, "lags must be a whole number"),
        ("y", {"level": 95}, "level must lie"),
        ("y ~ x", {}, "no predictors"),
    ],
)
def test_refused(series, options, cause):
    with pytest.raises(bh.BetahatError, match=cause):
        bh.acf(series, {"y": [1, 3, 2, 5, 4, 4], "x": range(6)}, **options)
