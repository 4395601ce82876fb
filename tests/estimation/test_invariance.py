"""Row order, batch size, units, origin, baseline and the kind of frame change only what they should."""

from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pandas as pd
import polars as pl
import pyarrow as pa
import pytest

import betahat as bh
from betahat.inference.statistics import typical_error
from betahat.sources.base import Held, Source
from betahat.sources.frames import open_frame

FORMULAS = ["y ~ x * g + z", "y ~ poly(x, 3) + g * h + scale(z)", "y ~ 0 + h/x + center(z):g", "y ~ x * z + I(x^2) + h"]


def table(seed, n=300):
    rng = np.random.default_rng(seed)
    x, z = rng.normal(size=(2, n))
    g, h = rng.choice(list("abc"), n), rng.choice([f"h{i}" for i in range(11)], n)
    y = 1 + x * (g == "b") + z + rng.normal(size=n)
    z[rng.random(n) < 0.05] = np.nan
    return {"y": y, "x": x, "z": z, "g": g, "h": h, "w": rng.uniform(0, 2, n).round(1)}


def assert_same(one, other):
    assert list(one.coef) == list(other.coef)
    assert (one.n, one.dropped) == (other.n, other.dropped)
    for name in ("coef", "se"):
        assert getattr(one, name) == pytest.approx(getattr(other, name), rel=1e-9, abs=1e-12, nan_ok=True)
    assert one.r_squared == pytest.approx(other.r_squared, rel=1e-11)


class Chunks(Source):
    """Each batch has its own labels, as a file's do."""

    def __init__(self, data, rows):
        self.names, self.passes = tuple(data), 0
        size = len(data["y"])
        self.frames = [open_frame({k: v[i : i + rows] for k, v in data.items()}) for i in range(0, size, rows)]

    def kind(self, name):
        return self.frames[0].kind(name)

    def batches(self, names):
        self.passes += 1
        return (next(frame.batches(names)) for frame in self.frames)

    def parts(self, names):
        return [Held(batch) for batch in self.batches(names)]


@pytest.mark.parametrize("weights", [None, "w"])
@pytest.mark.parametrize("formula", FORMULAS)
def test_order_batches_and_executors(formula, weights):
    data = table(1)
    whole = bh.fit(formula, data, weights)
    by_level = {name: values[np.argsort(data["h"])] for name, values in data.items()}
    for other in (by_level, Chunks(data, 1), Chunks(data, 70), Chunks(by_level, 23)):
        assert_same(bh.fit(formula, other, weights), whole)
    assert bh.fit(formula, Chunks(data, 70), weights).residuals == pytest.approx(whole.residuals)
    with ThreadPoolExecutor(2) as executor:
        assert_same(bh.fit(formula, Chunks(by_level, 50), weights, executor=executor), whole)


@pytest.mark.parametrize("weights", [None, "w"])
def test_a_large_frame_against_a_dense_solve(weights):
    data = table(2, 300_000)
    data["y"] += 300 * data["x"]
    data["h"][123_456] = "new"
    fit = bh.fit("y ~ x * h + z + g", data, weights)
    frame = pd.DataFrame(data).dropna().query("w > 0" if weights else "w == w")
    h, g = (pd.get_dummies(frame[name]) for name in "hg")
    columns = {"Intercept": 1.0, "x": frame.x, "z": frame.z} | {f"g[T.{level}]": g[level] for level in g}
    columns |= {f"h[T.{level}]": h[level] for level in h} | {f"x:h[T.{level}]": frame.x * h[level] for level in h}
    assert fit.aliased == ("x:h[T.new]",)
    matrix = pd.DataFrame({name: columns[name] for name in list(fit.coef)[:-1]}, index=frame.index).to_numpy(float)
    root = np.sqrt(frame.w.to_numpy()) if weights else np.ones(len(frame))
    true = np.linalg.lstsq(matrix * root[:, None], frame.y * root)[0]
    assert list(fit.coef.values())[:-1] == pytest.approx(true, abs=1e-8)
    assert np.abs(fit.fitted - matrix @ true).max() < 1e-8


def test_ordinary_data_takes_one_pass():
    data = table(3, 40_000)
    data["y"] += 100 * data["x"]
    data["x"] += 20
    source = Chunks(data, 20_000)
    bh.fit("y ~ x * g + z + h", source)
    assert source.passes == 1


@pytest.mark.parametrize(("unit", "origin"), [(1e-60, 0), (1e60, 0), (1, 1e9), (1e-3, 2000), (2.0**-20, 2.0**10)])
@pytest.mark.parametrize("formula", ["y ~ x * g + z", "y ~ x + I(x^2) + z", "y ~ 0 + g + x"])
def test_units_and_origin(formula, unit, origin):
    data = table(4)
    moved = data["x"] * unit + origin
    one, other = (bh.fit(formula, data | {"x": x}) for x in ((moved - origin) / unit, moved))
    assert not other.aliased
    assert (other.sigma, other.r_squared, other.f) == pytest.approx((one.sigma, one.r_squared, one.f), rel=1e-6)
    assert other.predict(data | {"x": moved})["upper"] == pytest.approx(
        one.predict(data | {"x": (moved - origin) / unit})["upper"], rel=1e-5, abs=1e-5, nan_ok=True
    )


@pytest.mark.parametrize("formula", ["y ~ x * {}", "y ~ x:z + x:{}", "y ~ 0 + x + h + {}", "y ~ h/{}"])
def test_baseline(formula):
    data = table(5, 600)
    one, other = (bh.fit(formula.format(factor), data) for factor in ("g", 'C(g, baseline="c")'))
    assert other.fitted == pytest.approx(one.fitted)
    assert (other.f, other.aic) == pytest.approx((one.f, one.aic))


def test_every_kind_of_frame():
    data = table(6)
    pandas, polars = pd.DataFrame(data), pl.DataFrame(data)
    frames = [
        pandas,
        pandas.astype({"g": "category", "h": object}).set_index(pandas.x),
        pandas.convert_dtypes(),
        pandas.convert_dtypes(dtype_backend="pyarrow"),
        pandas.to_records(),
        pandas.to_dict("records"),
        pandas.to_dict("list"),
        dict(pandas.items()),
        polars,
        polars.fill_nan(None).cast({"g": pl.Enum(list("abcd")), "h": pl.Categorical}),
        pl.concat([polars[:100], polars[100:]], rechunk=False),
        pa.table(data),
        pa.record_batch(data),
        data | {"z": np.ma.masked_invalid(data["z"])},
    ]
    for frame in frames:
        assert_same(bh.fit("y ~ x * g + z + h", frame), bh.fit("y ~ x * g + z + h", data))


@pytest.mark.parametrize("levels", [(3, 4, 5), (2, 9, 13), (60, 50, 3)])
@pytest.mark.parametrize("formula", ["y ~ x * g + h * m", "y ~ 0 + x:h:m + g + z:m", "y ~ g + h + m + x + z"])
def test_factors_summed_by_joint_level_equal_their_columns_written_out(formula, levels):
    rng, n = np.random.default_rng(0), 4000
    data = {
        name: np.char.add("l", rng.integers(size, size=n).astype(str)) for name, size in zip("ghm", levels, strict=True)
    }
    data |= {"x": rng.normal(5, 1, n), "z": rng.normal(size=n), "y": rng.normal(size=n), "w": rng.uniform(1, 3, n)}
    fit = bh.fit(formula, data, "w")

    def part(name):
        return data[name[0]] == name[2:-1].removeprefix("T.") if "[" in name else data.get(name, np.ones(n))

    matrix = np.column_stack([np.prod([part(own) for own in name.split(":")], axis=0) for name in fit.coef])
    roots = np.sqrt(data["w"])
    expected = np.linalg.lstsq(matrix * roots[:, None], data["y"] * roots)[0]
    assert list(fit.coef.values()) == pytest.approx(expected, abs=1e-10)


def test_near_twins_seen_in_the_sample_take_one_pass():
    data = table(5, 40_000)
    data["twin"] = data["z"] + 1e-6 * np.random.default_rng(0).normal(size=40_000)
    source = Chunks(data, 20_000)
    assert bh.fit("y ~ z + twin", source).coef == pytest.approx(
        bh.fit("y ~ z + twin", Chunks(data, 5000)).coef, rel=1e-12
    )
    assert source.passes == 1


@pytest.mark.parametrize("unit", [1e-3, 1, 250])
def test_the_typical_error_does_not_depend_on_the_unit_of_the_weights(unit):
    rng = np.random.default_rng(0)
    x, y, w = rng.normal(size=40), rng.normal(size=40), rng.uniform(1, 5, 40)
    residuals = y - np.polyval(np.polyfit(x, y, 1, w=np.sqrt(w)), x)
    true = np.sqrt(np.average(residuals**2, weights=w) * 40 / 38)
    fit = bh.fit("y ~ x", {"x": x, "y": y, "w": w * unit}, weights="w")
    assert typical_error(fit._model.estimate) == pytest.approx(true)
    assert f"{true:.4g} for a row of mean weight" in str(fit)
