import datetime
import gzip
import io
import json
import pickle
from concurrent.futures import Executor
from pathlib import Path

import numpy as np
import pandas as pd
import polars as pl
import pyreadstat
import pytest
import xlsxwriter
from click.testing import CliRunner

import betahat as bh
from betahat.cli import main
from betahat.sources.base import joined
from betahat.sources.opening import open_source

SIZE = 1500
RNG = np.random.default_rng(3)
FRAME = pl.DataFrame(
    {
        "y": RNG.integers(1, 10**9, SIZE) / 10**13,
        "x": pl.Series(RNG.integers(0, 99, SIZE)).scatter([4], None),
        "g": np.sort(RNG.choice(["None", "a", "b"], SIZE)),
        "day": [datetime.date(2020, 1, 1) + datetime.timedelta(int(n)) for n in RNG.integers(0, 999, SIZE)],
        "flag": RNG.random(SIZE) < 0.5,
    }
)
WRITERS = ["csv", "parquet", "ipc", "ipc_stream", "ndjson", "json", "excel"]


@pytest.mark.parametrize("writer", WRITERS)
def test_every_format_equals_the_frame_whatever_its_name(writer, tmp_path, values, small_blocks):
    getattr(FRAME, f"write_{writer}")(tmp_path / "data.xlsx")
    path = (tmp_path / "data.xlsx").rename(tmp_path / "data [1].bin")
    assert values(path) == values(FRAME)
    path.write_bytes(gzip.compress(path.read_bytes()))
    assert values(path, "x", "G") == values(FRAME, "x", "G")


@pytest.mark.parametrize("writer", WRITERS)
def test_a_cut_off_file_is_refused(writer, tmp_path, values):
    path = tmp_path / "data.xlsx"
    getattr(FRAME, f"write_{writer}")(path)
    path.write_bytes(path.read_bytes()[:-20])
    with pytest.raises(bh.DataError, match=r"data\.xlsx"):
        values(path)


def test_missing_codes_in_a_typed_file(tmp_path, values):
    pl.DataFrame({"y": [1, -999], "g": ["unknown", "a"]}).write_parquet(tmp_path / "data")
    assert values(tmp_path / "data", missing=[-999, "unknown"]) == {"y": [1, None], "g": [None, "a"]}


def test_other_containers_equal_the_frame(values, small_blocks):
    for data in (FRAME.lazy(), FRAME.to_arrow().to_reader(), io.StringIO(FRAME.write_csv())):
        assert values(data) == values(FRAME)
    assert values(bh.Table({"y": [1.0, 2.0]})) == {"y": [1, 2]}


@pytest.mark.parametrize("writer", ["csv", "parquet"])
def test_parts_hold_no_rows_and_make_up_the_file(writer, tmp_path, small_blocks):
    frame = FRAME.with_columns(note=pl.when(pl.col("x") > 97).then(pl.lit('two\n"lines"')).otherwise(pl.lit("one")))
    getattr(frame, f"write_{writer}")(tmp_path / "data")
    parts = [pickle.dumps(part) for part in open_source(tmp_path / "data").parts(["y", "g", "note"])]
    assert len(parts) > 1
    assert max(map(len, parts)) < 4000
    read = joined([batch.columns["y"] for part in parts for batch in pickle.loads(part)()])  # noqa: S301
    assert read.tolist() == FRAME["y"].to_list()


def test_a_part_names_the_line_in_the_whole_file(write, small_blocks):
    parts = open_source(write("Title\ny,x\n" + "1,2\n" * 9000 + "1,oops\n" + "1,2\n" * 9000)).parts(["x"])
    with pytest.raises(bh.DataError, match="in line 9003"):
        [list(part()) for part in parts]


def test_workers_leave_the_notes_that_one_machine_does(write, small_blocks):
    class Elsewhere(Executor):
        def map(self, function, parts):
            return [function(pickle.loads(pickle.dumps(part))) for part in parts]  # noqa: S301

    path = write("y,x\n?,1%\n" + "".join(f"${n % 7},{n}%\n" for n in range(9000)) + "\nSource: our own\n")
    notes = bh.fit("y ~ x", path).notes
    assert len(notes) == 4
    assert bh.fit("y ~ x", path, executor=Elsewhere()).notes == notes


@pytest.mark.parametrize("indent", [None, 2])
@pytest.mark.parametrize("orient", ["columns", "records", "table"])
def test_json_as_pandas_writes_it(orient, indent, write, values):
    frame = pd.DataFrame({"y": [1.5, 2], "g": ["a", "b"]})
    assert values(write(frame.to_json(orient=orient, indent=indent)), "y", "g") == frame.to_dict("list")
    assert values(write(json.dumps(frame.to_dict("list"), indent=indent))) == frame.to_dict("list")


def test_a_changed_file_is_noticed(write):
    source = open_source(write("y\n1\n2\n"))
    write("y\n1\n2\n3\n")
    with pytest.raises(bh.DataError, match="has changed"):
        list(source.batches(["y"]))


class TestSeveralFiles:
    def test_each_is_read_in_its_own_way_and_in_natural_order(self, write, values, tmp_path):
        write("y,g,d\n1.5,,01/02/2024\n", "p1.csv")
        write("Title\nG;d;Y\na;13/02/2024;2,5\n", "p2.csv")
        write("y,g,d\n", "p3.csv")
        write("y,g,d,extra\n3,b,01/01/2024,1\n", "p10.csv")
        found = values(tmp_path / "p*.csv", "y", "g", "d")
        assert found == {"y": [1.5, 2.5, 3], "g": [None, "a", "b"], "d": [19754, 19766, 19723]}

    @pytest.mark.parametrize(
        ("second", "message"),
        [("y,z\n1,2\n", "'x' is in a.csv, but not in 'b.csv'"), ("y,x\n1,k\n", "numbers in a.csv and text in b.csv")],
    )
    def test_columns_that_disagree(self, second, message, write, values):
        with pytest.raises(bh.DataError, match=message):
            values([write("y,x\n1,2\n", "a.csv"), write(second, "b.csv")], "y", "x")

    @pytest.mark.parametrize(("first", "second"), [("$1", "€2"), ("12%", "0.12")])
    def test_units_that_disagree(self, first, second, write, values):
        with pytest.raises(bh.DataError, match=r"in a\.csv and .* in b\.csv.*one unit"):
            values([write(f"y,x\n1,{first}\n", "a.csv"), write(f"y,x\n1,{second}\n", "b.csv")], "y", "x")

    @pytest.mark.parametrize("writer", ["csv", "parquet"])
    def test_the_file_of_the_midnight_hour_is_read_as_the_others(self, writer, tmp_path, values):
        for hour in (0, 3):
            frame = pd.DataFrame({"y": [1], "t": [pd.Timestamp(1970, 1, 2, hour, tz="Etc/GMT-3")]})
            getattr(frame, f"to_{writer}")(tmp_path / f"hour{hour}")
        assert values(tmp_path / "hour*", "t") == {"t": [0.875, 1]}

    def test_a_partitioned_folder(self, tmp_path, values):
        FRAME.write_parquet(tmp_path / "set", partition_by="g")
        found = values(tmp_path / "set", "y", "g")
        assert sorted(zip(*found.values(), strict=True)) == sorted(FRAME.select("y", "g").rows())


class TestWorkbooks:
    @pytest.fixture
    def book(self, tmp_path):
        def written(**sheets):
            with xlsxwriter.Workbook(tmp_path / "book.xlsx") as workbook:
                for name, rows in sheets.items():
                    sheet = workbook.add_worksheet(name)
                    for number, row in enumerate(rows):
                        sheet.write_row(number, 1, row)
            return tmp_path / "book.xlsx"

        return written

    def test_the_table_is_found_among_notes(self, book, values):
        rows = [
            ["Survey"],
            [],
            ["y", "x", None, "Remarks"],
            [1.234, 2, None, "check"],
            ["2,5", "n/a"],
            [],
            [1e-12, "4"],
        ]
        path = book(About=[["Read me"]], Data=[*rows, [7, 1], [8, 1], [], ["Source: our own"]])
        assert values(path) == values(path, "y", "x") == {"y": [1.234, 2.5, 1e-12, 7, 8], "x": [2, None, 4, 1, 1]}

    def test_two_sheets_with_the_columns_need_a_choice(self, book, values):
        path = book(First=[["y"], [1]], Second=[["y"], [2]])
        with pytest.raises(bh.DataError, match="'First' and 'Second' all have"):
            values(path, "y")
        assert values(path, sheet="second") == values(path, sheet=2) == {"y": [2]}
        with pytest.raises(bh.DataError, match="Did you mean 'Second'"):
            values(path, sheet="Secnod")

    def test_a_merged_cell_stands_for_each_of_its_rows(self, tmp_path, values):
        frame = pd.DataFrame({"g": list("aaabb"), "x": [1 / 3] * 3 + [2.5] * 2, "k": [1, 2, 3, 1, 2], "y": 1})
        frame.set_index(["g", "x", "k"]).to_excel(tmp_path / "book.xlsx", sheet_name="R&D", startrow=2, startcol=27)
        assert values(tmp_path / "book.xlsx") == frame.to_dict("list")

    @pytest.mark.parametrize("from_1904", [False, True])
    def test_times_and_durations_are_days(self, from_1904, tmp_path, values):
        with xlsxwriter.Workbook(tmp_path / "book.xlsx", {"date_1904": from_1904}) as book:
            sheet = book.add_worksheet()
            sheet.write_row(0, 0, ["at", "took"])
            sheet.write_column(1, 0, [0.25, 0], book.add_format({"num_format": "hh:mm"}))
            sheet.write_column(1, 1, [1.5, 3], book.add_format({"num_format": "[h]:mm"}))
        assert values(tmp_path / "book.xlsx") == {"at": [0.25, 0], "took": [1.5, 3]}

    @pytest.mark.parametrize("suffix", ["xls", "ods"])
    def test_other_formats(self, suffix, values):
        assert values(Path(__file__).with_name(f"book.{suffix}")) == {
            "y": [1 / 3, 1e-12, None],
            "g": ["a", "None", "é"],
            "day": [19723, 19724.5, 19725],
            "flag": ["True", "False", "True"],
            "at": [0.25, 0.5, 0.75],
        }

    def test_a_stray_cell_in_the_far_corner(self, tmp_path, values):
        with xlsxwriter.Workbook(tmp_path / "book.xlsx") as book:
            for value in ("x", None):
                sheet = book.add_worksheet()
                sheet.write_column(0, 0, ["y", 1])
                sheet.write("XFD1048576", value, book.add_format({"bold": True}))
        with pytest.raises(bh.DataError, match="column XFD and row 1,048,576"):
            values(tmp_path / "book.xlsx")
        assert values(tmp_path / "book.xlsx", sheet=2) == {"y": [1]}

    def test_a_stray_word_is_named_with_its_row(self, book, values):
        with pytest.raises(bh.DataError, match=r"'two' \(in row 5"):
            values(book(Data=[[], ["y", "x"], [1, 1], [], ["two", 2], [3, 3]]), "y")


@pytest.mark.parametrize("suffix", ["sav", "dta"])
def test_value_labels_and_missing_codes(suffix, tmp_path, values):
    path, stata = tmp_path / f"survey.{suffix}", suffix == "dta"
    frame = pd.DataFrame({"level": [2, 1, 2], "age": [30.0, "a" if stata else -9.0, 90.0], "name": ["a", "", "b"]})
    codes = {"missing_user_values": {"age": ["a"]}} if stata else {"missing_ranges": {"age": [-9]}}
    labels = {"level": {1: "low", 2: "high"}, "age": {90: "90 or more"}}
    getattr(pyreadstat, f"write_{suffix}")(frame, path, variable_value_labels=labels, **codes)
    assert values(path) == {"level": ["high", "low", "high"], "age": [30, None, 90], "name": ["a", None, "b"]}
    assert bh.columns(path)["values"][0] == "2 levels: low and high"
    assert values(path, labels=False)["level"] == [2, 1, 2]


def test_sas_transport(tmp_path, values):
    pyreadstat.write_xport(pd.DataFrame({"y": [1.5, None, 3.0], "g": ["a", "b", "c"]}), tmp_path / "data.xpt")
    assert values(tmp_path / "data.xpt") == {"y": [1.5, None, 3], "g": ["a", "b", "c"]}


def test_json_keys_and_missing_values_may_come_late(write, values, small_blocks):
    path = write('{"y": 1}\n' * 900 + '{"y": NaN, "x": 2.5}\n{"y": "NA"}\n', "data.jsonl")
    assert values(path, "y", "x") == {"y": [1] * 900 + [None] * 2, "x": [None] * 900 + [2.5, None]}


@pytest.mark.parametrize(
    ("data", "message"),
    [
        ("dta.csv", "Did you mean 'data.csv'"),
        ("*.tsv", "No file matches"),
        (".", "is a folder"),
        ("https://example.invalid/data.csv", "local files only"),
        ("y,x\n1,2\n", "StringIO"),
        (io.BytesIO(b""), "is empty"),
        (io.BytesIO(bytes(range(256)) * 9), "not a table"),
        (None, "No data"),
        (3, "cannot be used as data"),
    ],
)
def test_what_is_not_data(data, message, write, monkeypatch):
    monkeypatch.chdir(write("y\n1\n").parent)
    with pytest.raises(bh.DataError, match=message):
        open_source(data)


@pytest.mark.parametrize(
    "option",
    [{"separator": "ab"}, {"decimal": ";"}, {"header": -1}, {"sheet": 0}, {"dates": "dmy"}, {"encoding": "hex"}],
)
def test_a_bad_override_is_named(option):
    with pytest.raises(bh.BetahatError, match=next(iter(option))):
        bh.read("data.csv", **option)


def test_the_columns_command_reads_standard_input_and_lists_faults():
    text = "y;d;g;bad\n1,5;2024-01-02;b;1\n-9;2024-03-04;a;x\n3;;b;3\n"
    result = CliRunner().invoke(main, ["columns", "-", "--missing", "-9"], input=text)
    lines = [" ".join(line.split()) for line in result.output.splitlines()]
    assert lines[0] == "3 rows and 4 columns in standard input"
    assert {"y number 1 1.5 to 3", "d date 1 2024-01-02 to 2024-03-04", "g text 0 2 levels: a and b"} <= set(lines)
    assert "'bad' holds numbers, but also 'x' (in line 3)" in " ".join(lines)


def test_published_files_give_the_answers_of_r(reference_data):
    folder = reference_data / "as-published"
    for name, expected in json.loads((folder / "expected.json").read_text()).items():
        fit = bh.fit(expected["formula"], folder / name)
        assert fit.n == expected["n"], name
        assert [*fit.coef.values(), fit.sigma] == pytest.approx(
            [*expected["coefficients"], expected["sigma"]], rel=1e-9
        )
        assert "unreadable" not in bh.columns(folder / name)["type"], name
