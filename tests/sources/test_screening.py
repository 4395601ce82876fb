"""Totals and codes for missing are refused in every container, and honest data is not."""

import numpy as np
import pandas as pd
import polars as pl
import pytest

import betahat as bh
from betahat.sources.options import Options
from betahat.sources.screening import Screen


def shops(size=36):
    rng = np.random.default_rng(0)
    x, y = rng.normal([[30], [300]], [[1], [3]], (2, size)).round(1)
    return pd.DataFrame({"label": [f"shop {n}" for n in range(size)], "x": x, "y": y})


def total(label, rows):
    return pd.DataFrame([{"label": label, "x": round(rows.x.sum(), 1), "y": round(rows.y.sum(), 1)}])


def arranged(way, size=36):
    rows = shops(size)
    groups = [rows[start : start + size // 3] for start in range(0, size, size // 3)]
    above = [part for group in groups for part in (total("East", group), group)]
    below = [part for group in groups for part in (group, total("", group))]
    parts = {
        "last": [rows, total("", rows)],
        "first": [total("World", rows), rows],
        "middle": [rows[:20], total("World", rows), rows[20:]],
        "above": above,
        "below": below,
        "pivot": [*above, total("Grand Total", rows)],
        "total, then subtotals below": [total("Europe", rows), *below],
    }
    return pd.concat(parts[way], ignore_index=True)


@pytest.fixture(params=["pandas", "polars", "csv", "parquet", "excel"])
def container(request, tmp_path):
    def held(frame):
        if request.param in ("pandas", "polars"):
            return frame if request.param == "pandas" else pl.from_pandas(frame)
        getattr(frame, f"to_{request.param}")(tmp_path / "data.xlsx", index=False)
        return tmp_path / "data.xlsx"

    return held


@pytest.mark.parametrize("way", ["last", "first", "middle", "above", "below", "pivot", "total, then subtotals below"])
def test_totals_are_refused_wherever_they_stand(way, container):
    frame = arranged(way)
    data = container(frame)
    with pytest.raises(bh.DataError, match="totals row" if way in ("last", "first", "middle") else "subtotal") as error:
        bh.fit("y ~ x", data)
    assert way == "last" or "footer=1" not in str(error.value)
    assert bh.fit("y ~ x", bh.read(data, footer=0)).n == len(frame)


def test_no_footer_is_offered_for_subtotals_too_small_to_prove_themselves(write):
    rows = "East,6,60\na,1,10\nb,2,20\nc,3,30\nWest,15,41\nd,4,11\ne,5,17\nf,6,13\nGrand Total,21,101\n"
    with pytest.raises(bh.DataError, match="subtotals"):
        bh.fit("y ~ x", write("label,x,y\n" + rows))


def test_a_footer_does_not_hide_subtotals(tmp_path):
    arranged("pivot").to_csv(tmp_path / "pivot.csv", index=False)
    with pytest.raises(bh.DataError, match="subtotals: line 2 "):
        bh.fit("y ~ x", bh.read(tmp_path / "pivot.csv", footer=1))


@pytest.mark.parametrize("way", ["last", "first", "above", "below"])
@pytest.mark.parametrize("in_file", [False, True])
def test_totals_of_many_rows(way, in_file, tmp_path):
    frame = arranged(way, 30_000)
    if in_file:
        frame.to_csv(tmp_path / "data.csv", index=False)
    with pytest.raises(bh.DataError, match="total"):
        bh.fit("y ~ x", tmp_path / "data.csv" if in_file else frame)


def test_a_level_that_sums_the_others(container):
    parts = shops().assign(sex=["f", "m"] * 18, year=np.arange(36) // 2)
    totals = parts.groupby("year", as_index=False)[["x", "y"]].sum().assign(sex="Total")
    with pytest.raises(bh.DataError, match="subtotal"):
        bh.fit("y ~ x + sex", container(pd.concat([parts, totals]).drop(columns="label")))


def test_the_margin_of_a_table_of_means():
    with pytest.raises(bh.DataError, match="row 37 looks like a totals row"):
        bh.fit("y ~ x", shops().pivot_table(["x", "y"], "label", margins=True))


def test_a_level_called_total_that_is_no_sum(container):
    assert bh.fit("y ~ x + label", container(shops().assign(label=["none", "partial", "total"] * 12))).n == 36


@pytest.mark.parametrize("code", [-99, -99.99, -999, -9999, 999, 9999.9, -32768])
def test_a_code_for_missing(code, container):
    frame = shops()
    frame.loc[[3, 17], "x"] = code
    data = container(frame)
    with pytest.raises(bh.DataError, match=rf"'x' has {code} .*missing={code}\).*valid={code}\)"):
        bh.fit("y ~ x", data)
    assert [bh.fit("y ~ x", bh.read(data, **{way: code})).n for way in ("missing", "valid")] == [34, 36]


@pytest.mark.parametrize(
    "column",
    [
        [4.99, 9.99, 19.99, 14.99, 99.99],
        [40, 75, 99, 62, 88],
        [-99, -60, 20, 110, 5],
        2.0 ** np.arange(30),
        [1, 1, 2, 3, 5, 8, 13, 21, 34, 55, 89, 144, 233, 377, 610, 987, 1597, 2584, 4181, 6765, 10946, 17711, 28657],
        [10, 20, 30, 60],
        [1, 2, 3, 4, 5, 1e5],
    ],
)
def test_values_that_only_resemble_codes_or_totals(column):
    assert bh.fit("y ~ x", {"y": column, "x": range(len(column))}).n == len(column)


def test_honest_rows_are_not_taken_for_totals():
    rng = np.random.default_rng(1)
    draws = [
        lambda size: rng.integers(0, 6, size),
        lambda size: rng.integers(0, 90, size),
        lambda size: rng.normal(size=size).round(1),
        lambda size: np.sort(rng.lognormal(3, 2, size).round(), axis=1),
        lambda size: (rng.pareto(1, size[1]) * rng.uniform(0.9, 1.1, size)).round(2),
    ]
    refused = 0
    for draw in draws * 600:
        columns = dict(enumerate(draw((rng.integers(1, 6), rng.integers(4, 40))) + 0.0))
        try:
            Screen("the data", Options()).check(columns)
        except bh.DataError as error:
            refused += "total" in str(error)
    assert refused <= 1


def test_series_in_which_every_value_is_a_sum():
    fibonacci, lucas = [1, 1], [1, 3]
    for _ in range(30):
        fibonacci, lucas = [*fibonacci, sum(fibonacci[-2:])], [*lucas, sum(lucas[-2:])]
    halves = 0.5 ** np.arange(39)
    assert bh.fit("y ~ x", {"y": fibonacci, "x": lucas}).n == 32
    assert bh.fit("log(y) ~ x", {"y": 2.0**38 * halves, "x": 100 * halves}).n == 39


def test_prices_that_end_in_nine(container):
    assert bh.fit("y ~ x", container(shops().assign(x=[49, 99, 149, 199, 249, 999] * 6))).n == 36


@pytest.mark.parametrize("code", [-999.25, 9.96921e36, -3.4028235e38])
@pytest.mark.parametrize("dtype", ["f4", "f8"])
def test_the_fill_values_of_grids(code, dtype):
    frame = shops()
    frame.loc[3, "x"] = code
    frame = frame.astype({"x": dtype})
    with pytest.raises(bh.DataError, match="code for missing") as error:
        bh.fit("y ~ x", frame)
    offered = float(str(error.value).partition("missing=")[2].partition(")")[0])
    assert [bh.fit("y ~ x", bh.read(frame, **{way: offered})).n for way in ("missing", "valid")] == [35, 36]


@pytest.mark.parametrize("form", ["parquet", "csv"])
def test_a_code_is_judged_against_the_whole_column(form, tmp_path, monkeypatch):
    monkeypatch.setattr("betahat.sources.typed.SLICE_CELLS", 50_000)
    monkeypatch.setattr("betahat.sources.text_file.BLOCK_BYTES", 100_000)
    rng = np.random.default_rng(0)
    frame = pd.DataFrame({"x": rng.integers(0, 9, 50_002), "y": rng.normal(size=50_002).round(3)})

    def fitted(row, value):
        frame.loc[row, "x"] = value
        getattr(frame, f"to_{form}")(tmp_path / "data", index=False)
        return bh.fit("y ~ x", tmp_path / "data").n

    with pytest.raises(bh.DataError, match="has 99 "):
        fitted(7, 99)
    assert fitted(40_000, 80) == 50_002
    with pytest.raises(bh.DataError, match="has -9999 "):
        fitted(50_001, -9999)


@pytest.mark.parametrize(
    "labels", [["N", "Min", "Max"], ["count", "mean", "std", "min", "25%", "50%", "75%", "max"], ["slope", "r2"]]
)
def test_a_block_of_statistics_under_the_data(labels, write):
    path = write(shops().to_csv(index=False) + "".join(f"{label},{n}.5,36\n" for n, label in enumerate(labels)))
    with pytest.raises(bh.DataError, match=f"line 38 .*footer={len(labels)}"):
        bh.fit("y ~ x", path)
    assert bh.fit("y ~ x", bh.read(path, footer=len(labels))).r_squared == bh.fit("y ~ x", shops()).r_squared


def test_a_second_table_with_no_gap_above_it(write):
    first, second = shops().to_csv(index=False), "town,rent,size\na,1,2\nb,3,5\nc,4,4\n"
    with pytest.raises(bh.DataError, match=r"line 38.* put an empty row above it"):
        bh.fit("y ~ x", write(first + second))
    assert bh.fit("y ~ x", write(first + "\n" + second)).n == 36


@pytest.mark.parametrize("cell", ["5 grand", "5 (lbs)", "3 quarter"])
def test_a_unit_or_a_multiple_is_no_remark(cell, write):
    with pytest.raises(bh.DataError, match="holds numbers, but also"):
        bh.fit("y ~ x", write(shops().to_csv(index=False) + f"z,30,{cell}\nw,31,300\n"))


def test_open_classes_are_no_negative_numbers(write):
    rows = shops().assign(age=["50-", "55-", "60-"] * 12, balance=["50-", "55", "60"] * 12)
    found = bh.columns(write(rows.to_csv(index=False)))
    assert list(found["values"][-2:]) == ["3 levels: 50-, 55- and 60-", "-50 to 60"]


@pytest.mark.parametrize("formula", ["y ~ x", "x ~ y", "y ~ lag(y) + x"])
def test_one_code_in_a_long_frame(formula):
    frame = shops(30_000)
    frame.loc[12_346, "x"] = -9999
    with pytest.raises(bh.DataError, match=r"-9999 \(first in row 12,347\)"):
        bh.fit(formula, frame)
    assert bh.fit("y ~ x", bh.read(frame, valid=-9999)).n == 30_000


def test_a_total_that_other_rows_follow(container):
    rows = shops()
    after = pd.DataFrame({"label": list("abcd"), "x": [1990.5, 61.2, 700.1, 3.3], "y": [19000.2, 80.1, 7000.7, 2.2]})
    with pytest.raises(bh.DataError, match="is the sum of the 36 rows above it"):
        bh.fit("y ~ x", container(pd.concat([rows, total("World", rows), after])))


def test_a_total_in_json(tmp_path):
    arranged("last").to_json(tmp_path / "data.json", orient="records")
    with pytest.raises(bh.DataError, match=r"object 37 looks like a totals row.* Delete it"):
        bh.fit("y ~ x", tmp_path / "data.json")


@pytest.mark.parametrize("appended", ["describe", "mean", "polars"])
def test_statistics_appended_to_a_frame(appended):
    frame = bh.example("penguins").to_pandas()[["body_mass_g", "bill_length_mm", "flipper_length_mm"]]
    block = {
        "describe": frame.describe(),
        "mean": frame.mean().to_frame().T,
        "polars": pl.from_pandas(frame).describe().drop("statistic").to_pandas(),
    }[appended]
    with pytest.raises(bh.DataError, match=f"mean of the first 344 rows. Delete (it|the last {len(block)} rows);"):
        bh.fit("body_mass_g ~ .", pd.concat([frame, block], ignore_index=True))


def test_the_way_out_of_an_unlabelled_row_of_means(write):
    x, y = np.random.default_rng(0).normal(size=(2, 20)).round(2)
    path = write("y,x\n" + "".join(f"{b},{a}\n" for a, b in [*zip(x, y, strict=True), (x.mean(), y.mean())]))
    with pytest.raises(bh.DataError, match="footer=1"):
        bh.fit("y ~ x", path)
    assert bh.fit("y ~ x", bh.read(path, footer=1)).n == 20


def test_a_centre_point_is_no_row_of_means():
    a, b = np.array([[-1, -1, 1, 1] * 2 + [0], [-1, 1, -1, 1] * 2 + [0]])
    assert bh.fit("y ~ a + b", {"a": a, "b": b, "y": 5 + a + 2 * b}).n == 9


def test_minus_nine_is_a_code_only_among_many_values_that_are_never_negative():
    rng = np.random.default_rng(0)
    x, y = np.append(rng.integers(1, 6, 30), -9), rng.normal(size=31)
    with pytest.raises(bh.DataError, match=r"missing=.?-9"):
        bh.fit("y ~ x", {"x": x, "y": y})
    assert bh.fit("y ~ x", bh.read({"x": x, "y": y}, missing=-9)).n == 30
    assert bh.fit("y ~ x", {"x": np.where(x == 1, -1, x), "y": y}).n == 31
    assert bh.fit("y ~ x", {"x": x[-8:], "y": y[-8:]}).n == 8
