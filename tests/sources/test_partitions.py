import numpy as np
import pandas as pd
import pytest

import betahat as bh

ROWS = pd.DataFrame({"y": [1.0, 2, 4, 3, 5, 9.5], "x": [1.0, 3, 2, 5, 4, 7]})


def put(folder, *names):
    for name in names:
        (folder / name).parent.mkdir(parents=True, exist_ok=True)
        ROWS.to_parquet(folder / name)


@pytest.mark.parametrize("given", ["", "*/*.parquet", "**/*.parquet"])
def test_only_folders_below_the_one_named_are_columns(given, tmp_path, values):
    put(tmp_path / "x=1" / "run=7", "k=1/a.parquet", "k=2/a.parquet")
    assert values(tmp_path / "x=1" / "run=7" / given) == {
        "y": [*ROWS.y] * 2,
        "x": [*ROWS.x] * 2,
        "k": [1] * 6 + [2] * 6,
    }


@pytest.mark.parametrize(
    ("names", "expected"),
    [
        (["3.1", "3.10"], ["3.1", "3.10"]),
        (["a%2Fb", "__HIVE_DEFAULT_PARTITION__"], ["a/b", None]),
        (["2024-01-01", "2024-01-02"], [19723, 19724]),
        (["1", "many"], ["1", "many"]),
        (["only"], ["only"]),
    ],
)
def test_values_keep_their_spelling(names, expected, tmp_path, values):
    put(tmp_path, *(f"k={name}/a.parquet" for name in names))
    assert set(values(tmp_path, "k")["k"]) == set(expected)


def test_a_number_is_spelt_as_it_stands_where_it_is_a_level(tmp_path):
    put(tmp_path, "month=01/a.parquet", "month=02/a.parquet")
    fit = bh.fit("y ~ x + C(month)", tmp_path)
    assert list(fit.coef)[-1] == "C(month)[T.02]"
    assert np.isfinite(fit.predict({"x": 1, "month": 2})["prediction"]).all()
    assert list(fit.update("y ~ month").coef) == ["Intercept", "month"]


@pytest.mark.parametrize("given", ["", "**/*.parquet"])
def test_what_spark_leaves_behind(given, tmp_path):
    put(tmp_path / "_out", "part-0.parquet", "_temporary/0/part-0.parquet", ".part-1.parquet", "_common_metadata")
    (tmp_path / "_out" / "_SUCCESS").touch()
    assert bh.fit("y ~ x", tmp_path / "_out" / given).n == 6


def test_files_of_hive_have_no_suffix(tmp_path):
    put(tmp_path, "000000_0", "000001_0")
    assert bh.fit("y ~ x", tmp_path).n == 12


@pytest.mark.parametrize("given", ["", "data", "data/*.parquet", ".."])
@pytest.mark.parametrize(("log", "kind"), [("_delta_log/0.json", "Delta"), ("metadata/v1.metadata.json", "Iceberg")])
def test_a_table_with_a_log_is_refused(log, kind, given, tmp_path):
    put(tmp_path / "table", "data/old.parquet", "data/new.parquet", log)
    with pytest.raises(bh.DataError, match=f"{kind} table"):
        bh.fit("y ~ x", tmp_path / "table" / given)
