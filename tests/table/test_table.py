import datetime
import json
import pickle
from dataclasses import dataclass

import numpy as np
import polars as pl
import pytest

from betahat.errors import BetahatError
from betahat.table import Table, plain

TABLE = Table(
    {
        "term": ["a", "b", None],
        "estimate": [0.5, np.nan, np.inf],
        "df": [1, 2, 3],
        "flag": [True, False, True],
        "day": np.array(["2024-02", "2024-03", "NaT"], "datetime64[M]"),
    },
    "Title",
    ["A note."],
)


def test_columns_share_memory_but_cannot_be_changed():
    values = np.arange(3.0)
    table = Table({"x": values})
    assert np.shares_memory(table["x"], values)
    assert values.flags.writeable
    with pytest.raises(ValueError, match="read-only"):
        table["x"][0] = 1
    with pytest.raises(AttributeError):
        table.title = "other"


def test_an_unknown_column_is_a_key_error_with_a_suggestion():
    with pytest.raises(KeyError, match=r"^The table has no column 'estimat'\. Did you mean 'estimate'") as caught:
        TABLE["estimat"]
    assert isinstance(caught.value, BetahatError)
    with pytest.raises(BetahatError, match="take"):
        TABLE[0]


@pytest.mark.parametrize("columns", [{"a": [1], "b": [1, 2]}, {"a": np.ones((2, 2))}, {"a": 1.0}])
def test_columns_must_be_of_one_length(columns):
    with pytest.raises(BetahatError, match="'a' has shape"):
        Table(columns)


def test_rows_hold_python_values():
    first = TABLE.rows()[0]
    assert first == {"term": "a", "estimate": 0.5, "df": 1, "flag": True, "day": datetime.date(2024, 2, 1)}
    assert list(map(type, first.values())) == [str, float, int, bool, datetime.date]
    moment = Table({"at": np.array(["2024-01-01T12:30"], "datetime64[ns]")})
    assert moment.rows() == [{"at": datetime.datetime(2024, 1, 1, 12, 30)}]


def test_mixed_values_and_tuples_are_kept_as_they_are():
    table = Table({"at": [1.5, "b"], "terms": [("x", "z"), ("u", "v")], "x": [None, 2]})
    assert table.rows()[0] | {"x": None} == {"at": 1.5, "terms": ("x", "z"), "x": None}
    np.testing.assert_array_equal(table["x"], [np.nan, 2])
    assert table.to_polars().rows() == [("1.5", "x, z", None), ("b", "u, v", 2.0)]


@pytest.mark.parametrize(
    ("rows", "df"), [([2, 0], [3, 1]), ([True, False, True], [1, 3]), (slice(1, None), [2, 3]), ([], []), (-1, [3])]
)
def test_take(rows, df):
    taken = TABLE.take(rows)
    assert taken["df"].tolist() == df
    assert (len(taken), taken.title, taken.notes) == (len(df), "Title", ("A note.",))


@pytest.mark.parametrize("rows", [[3], [True], "a", [0.5], None, slice("a")])
def test_take_refuses_what_is_not_rows(rows):
    with pytest.raises(BetahatError, match="3 rows"):
        TABLE.take(rows)


def test_frames_keep_the_types():
    assert TABLE.to_polars().dtypes == [pl.String, pl.Float64, pl.Int64, pl.Boolean, pl.Date]
    frame = TABLE.to_pandas()
    assert [dtype.kind for dtype in frame.dtypes] == list("OfibM")
    frame.loc[0, "df"] = 9
    assert TABLE["df"][0] == 1


def test_a_table_can_be_sent_to_another_process():
    assert plain(pickle.loads(pickle.dumps(TABLE))) == plain(TABLE)  # noqa: S301


def test_plain_gives_strict_json():
    @dataclass
    class Result:
        table: Table
        draws: np.ndarray
        more: dict
        _hidden: object = None

    more = {"p": np.float32(0.5), "f": float("inf"), "on": np.datetime64("2024-01-01"), "ok": np.True_}
    result = Result(TABLE.take([2]), np.array([[1.0, np.nan]]), more)
    assert json.loads(json.dumps(plain(result), allow_nan=False)) == {
        "table": [{"term": None, "estimate": None, "df": 3, "flag": True, "day": None}],
        "draws": [[1.0, None]],
        "more": {"p": 0.5, "f": None, "on": "2024-01-01", "ok": True},
    }
