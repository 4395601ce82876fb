import datetime
import sys
from decimal import Decimal

import dask.dataframe as dd
import numpy as np
import pandas as pd
import polars as pl
import pyarrow as pa
import pytest

import betahat as bh

Y = [1.0, 2, 4, 3, 5, 9.5]


@pytest.fixture(params=["pandas", "arrow-backed", "polars", "lazy", "arrow", "dask", "parquet", "feather", "csv"])
def held(request, tmp_path):
    """A pandas frame in another container."""

    def convert(frame):
        if request.param in ("parquet", "feather", "csv"):
            getattr(frame, f"to_{request.param}")(tmp_path / "data")
            return tmp_path / "data"
        return {
            "pandas": lambda: frame,
            "arrow-backed": lambda: pa.table(frame).to_pandas(types_mapper=pd.ArrowDtype),
            "polars": lambda: pl.from_pandas(frame),
            "lazy": lambda: pl.from_pandas(frame).lazy(),
            "arrow": lambda: pa.table(frame),
            "dask": lambda: dd.from_pandas(frame, chunksize=1),
        }[request.param]()

    convert.name = request.param
    return convert


def test_text_is_spelt_one_way_and_a_blank_is_missing(held, values):
    frame = pd.DataFrame({"y": Y, "g": [" a", "a\u200b", "", "e\u0301", "é", "b\u00a0c"]})
    assert values(held(frame), "g") == {"g": ["a", "a", None, "é", "é", "b c"]}


def test_zoned_hours_stay_an_hour_apart_when_the_clocks_go_back(held, values):
    hours = pd.date_range("2024-10-27", periods=6, freq="h", tz="Europe/Berlin")
    expected = 20023 + (np.arange(6) - 2) / 24
    assert values(held(pd.DataFrame({"y": Y, "t": hours})), "t")["t"] == pytest.approx(expected, abs=1e-9, rel=0)
    assert values({"t": list(hours.to_pydatetime())})["t"] == pytest.approx(expected, abs=1e-9, rel=0)


def test_a_note_says_that_zoned_times_are_in_utc(held):
    frame = pd.DataFrame({"y": Y, "t": pd.date_range("2024-01-01", periods=6, freq="h", tz="Asia/Tokyo")})
    assert "'t' has time zones, and is read in UTC." in bh.fit("y ~ t", held(frame)).notes


def test_zoned_midnights_are_days(held, values):
    days = pd.date_range("2024-10-25", periods=6, tz="Europe/Berlin")
    assert values(held(pd.DataFrame({"y": Y, "t": days})), "t")["t"] == list(range(20021, 20027))


def test_the_order_of_categories_is_kept(held):
    frame = pd.DataFrame({"y": Y, "g": pd.Categorical(["hi", "lo", "mid"] * 2, ["lo", "unused", "mid", "hi"])})
    declared = held.name not in ("polars", "lazy", "csv")
    expected = ["g[T.mid]", "g[T.hi]"] if declared else ["g[T.lo]", "g[T.mid]"]
    assert list(bh.fit("y ~ g", held(frame)).coef)[1:] == expected


def test_a_stored_order_needs_pyarrow(tmp_path, monkeypatch):
    pd.DataFrame({"y": Y, "g": pd.Categorical(["hi", "lo"] * 3, ["lo", "hi"])}).to_parquet(tmp_path / "data")
    monkeypatch.setitem(sys.modules, "pyarrow.dataset", None)
    assert "install pyarrow" in " ".join(bh.fit("y ~ g", tmp_path / "data").notes)


def test_a_categorical_of_polars_has_no_order_in_its_file(tmp_path):
    pl.DataFrame({"y": Y, "g": pl.Series(["z", "a"] * 3, dtype=pl.Categorical)}).write_parquet(tmp_path / "data")
    assert list(bh.fit("y ~ g", tmp_path / "data").coef) == ["Intercept", "g[T.z]"]


def test_categories_that_are_numbers_stay_a_factor(tmp_path):
    frame = pd.DataFrame({"y": Y, "k": pd.Categorical([4, 6, 8] * 2)})
    frame.to_parquet(tmp_path / "data")
    for data in (frame, pa.table(frame), tmp_path / "data"):
        assert bh.fit("y ~ k", data).coef == pytest.approx({"Intercept": 2, "k[T.6]": 1.5, "k[T.8]": 4.75})


@pytest.mark.parametrize(
    ("column", "expected"),
    [
        (pd.array([1, None], "Int64"), [1, None]),
        (pd.array([True, None], "boolean"), ["True", None]),
        (pd.arrays.SparseArray([0, np.nan]), [0, None]),
        (pd.array([datetime.timedelta(1.5), None], "duration[us][pyarrow]"), [1.5, None]),
        (pd.Categorical([1, "1"]), ["1", "1"]),
        (pd.Categorical(pd.to_datetime(["2024-01-01", None])), ["2024-01-01", None]),
        (pd.Series([b"a", None]), ["a", None]),
        ([datetime.time(6), None], [0.25, None]),
        ([datetime.timedelta(hours=6), None], [0.25, None]),
        (["1970-01-02T12:00:00Z", ""], [1.5, None]),
        (pl.Series([datetime.time(6), None]), [0.25, None]),
        (pl.Series([b"a", None]), ["a", None]),
        (pl.Series([2**100, None], dtype=pl.Int128), [2.0**100, None]),
        (pl.Series([Decimal("0.1"), None]), [0.1, None]),
        (pl.Series([np.nan, None]), [None, None]),
        (pa.chunked_array([pa.array([one]).dictionary_encode() for one in "ba"]), ["b", "a"]),
    ],
)
def test_types_of_column(column, expected, values):
    assert values({"c": column}) == {"c": expected}


def test_a_named_index_is_a_column_when_it_is_asked_for():
    frame = pd.DataFrame({"y": Y, "k": [1, 2, 3, 4, 5, 7], "x": [3, 1, 4, 1, 5, 9]})
    assert bh.fit("y ~ k", frame.set_index(["k", "x"])).coef == bh.fit("y ~ k", frame).coef
    assert bh.fit("y ~ k", frame.set_index("k").y).coef == bh.fit("y ~ k", frame).coef
    assert list(bh.fit("y ~ .", frame.set_index("k")).coef) == ["Intercept", "x"]


@pytest.mark.parametrize("column", [dict(enumerate(Y)), set(Y)])
def test_a_column_without_rows_in_order_is_refused(column):
    with pytest.raises(bh.DataError, match=r"'x'.*which row"):
        bh.fit("y ~ x", {"y": Y, "x": column})


def test_a_float_of_stata_names_its_level_as_it_was_typed(tmp_path):
    pd.DataFrame({"y": Y, "dose": np.float32([0.1, 0.3] * 3)}).to_stata(tmp_path / "data.dta")
    assert list(bh.fit("y ~ C(dose)", tmp_path / "data.dta").coef) == ["Intercept", "C(dose)[T.0.3]"]
