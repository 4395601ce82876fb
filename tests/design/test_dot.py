"""What "." leaves out, and what it must not."""

import numpy as np
import pandas as pd
import polars as pl
import pytest

import betahat as bh

N = 60
RNG = np.random.default_rng(0)
BASE = pd.DataFrame({"y": RNG.normal(size=N), "x": RNG.normal(size=N)})
UNUSABLE = {
    "blank": [np.nan] * N,
    "one": [3.5] * N,
    "country": ["UK"] * (N - 1) + [None],
    "name": [f"person {i}" for i in range(N)],
    "id": RNG.permutation(N) * 7,
    "CustomerID": np.arange(N) // 2,
    "Unnamed: 0": range(N),
    "obs": range(1, N + 1),
    "comment": ["it was late and cold", "the scale was reset today", *[None] * (N - 2)],
}
USABLE = {
    "t": range(N),
    "year": range(1960, 1960 + N),
    "price_index": 100 + RNG.permutation(N) * 3,
    "paid": RNG.permutation(N),
    "rare": [1] + [0] * (N - 1),
    "pair": [f"s{i // 2}" for i in range(N)],
    "day": pd.date_range("2024-01-01", periods=N),
}


def containers(frame, folder):
    frame.to_csv(folder / "d.csv", index=False)
    frame.to_parquet(folder / "d.parquet")
    return frame, pl.from_pandas(frame), folder / "d.csv", folder / "d.parquet"


def test_unusable_columns_are_left_out_and_named(tmp_path):
    for data in containers(BASE.assign(**UNUSABLE), tmp_path):
        fit = bh.fit("y ~ .", data)
        assert (fit.terms, fit.n) == (("x",), N)
        assert [name for name in UNUSABLE if repr(name) not in " ".join(fit.notes)] == []
        fit.save(tmp_path / "m.json")
        loaded = bh.load(tmp_path / "m.json")
        assert (loaded.coef, loaded.notes) == (fit.coef, fit.notes)


@pytest.mark.parametrize("name", USABLE)
def test_predictors_stay(name, tmp_path):
    for data in containers(BASE.assign(**{name: USABLE[name]}), tmp_path):
        assert bh.fit("y ~ .", data).terms == ("x", name)


def test_a_column_that_is_named_stays_and_a_label_goes():
    frame = BASE.assign(id=UNUSABLE["id"], t=range(N), lists=[[1]] * N)
    assert bh.fit("y ~ . + ID", frame, label="t").terms == ("x", "id")


def test_numbers_with_a_stray_word_are_not_taken_for_an_identifier():
    with pytest.raises(bh.DataError, match="'power'"):
        bh.fit("y ~ .", BASE.assign(power=["none", *map(str, RNG.normal(size=N - 1))]))


def test_a_column_that_varies_only_in_a_later_file_stays(tmp_path):
    BASE.assign(z=0.0, g="a").to_parquet(tmp_path / "1.parquet")
    BASE.assign(z=RNG.normal(size=N), g="b").to_parquet(tmp_path / "2.parquet")
    assert bh.fit("y ~ .", tmp_path / "*.parquet").terms == ("x", "z", "g")


@pytest.mark.parametrize("lacking", ["x", "y"])
def test_a_factor_with_one_level_in_the_complete_rows(lacking):
    frame = BASE.assign(employed=["yes", "no"] * (N // 2))
    frame.loc[frame.employed == "no", lacking] = np.nan
    fit = bh.fit("y ~ .", frame)
    assert fit.r_squared == pytest.approx(frame.x.corr(frame.y) ** 2)
    assert any("'employed' is constant" in note for note in fit.notes)
