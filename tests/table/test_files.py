import csv
import datetime
import json
import weakref

import numpy as np
import openpyxl
import polars as pl
import pytest

from betahat.errors import BetahatError, LimitError
from betahat.table import Table, save_batches

FORMATS = ["csv", "xlsx", "parquet", "json", "jsonl", "md", "tex", "html", "docx"]
AWKWARD = ["<b>&amp;", "$x$ | \\y", 'say "a", b', "two\nlines", "東京", "^a$", "*", "<r><t>x</t></r>", "http://a.b"]
FORMULAS = ["=1+1", "+A1", "-A1", "@SUM(A1)", " =1", "\t=1", "{=1}"]


def read(path):
    """The rows of a file, header first, through a reader other than the one that wrote it."""
    if path.suffix == ".csv":
        with path.open(newline="", encoding="utf-8") as file:
            return list(csv.reader(file))
    if path.suffix == ".xlsx":
        return [list(row) for row in openpyxl.load_workbook(path).active.values]
    if path.suffix == ".parquet":
        import pyarrow.parquet

        rows = pyarrow.parquet.read_table(path).to_pylist()
    else:
        text = path.read_text("utf-8")
        strict = json.JSONDecoder(parse_constant=pytest.fail).decode
        rows = strict(text) if path.suffix == ".json" else list(map(strict, text.splitlines()))
    return [list(rows[0]), *(list(row.values()) for row in rows)]


@pytest.mark.parametrize("suffix", FORMATS[:5])
def test_every_digit_is_kept(tmp_path, suffix):
    rng = np.random.default_rng(1)
    values = rng.normal(size=300) * 10.0 ** rng.integers(-300, 300, 300)
    Table({"x": values}).save(path := tmp_path / f"out.{suffix}")
    assert [float(value) for (value,) in read(path)[1:]] == values.tolist()


@pytest.mark.parametrize("suffix", FORMATS[:5])
def test_awkward_names_and_cells_come_back(tmp_path, suffix):
    Table({text: [text] for text in AWKWARD}).save(path := tmp_path / f"out[1].{suffix}")
    assert read(path) == [AWKWARD, AWKWARD]


@pytest.mark.parametrize(
    ("suffix", "infinity", "missing"), [("csv", "inf", ""), ("xlsx", "∞", None), ("json", None, None)]
)
def test_values_that_are_not_finite(tmp_path, suffix, infinity, missing):
    Table({"a": [np.nan], "b": [np.inf]}).save(path := tmp_path / f"out.{suffix}")
    assert read(path)[1] == [missing, infinity]


def test_no_cell_becomes_a_formula(tmp_path):
    table = Table({text: [text] for text in FORMULAS})
    table.save(tmp_path / "out.xlsx")
    cells = [cell for row in openpyxl.load_workbook(tmp_path / "out.xlsx").active for cell in row]
    assert [(cell.value, cell.data_type) for cell in cells] == [(text, "s") for text in FORMULAS * 2]
    table.save(tmp_path / "out.csv")
    assert read(tmp_path / "out.csv") == [[*(f"'{text}" for text in FORMULAS[:-1]), "{=1}"]] * 2


def test_negative_numbers_are_left_alone_in_csv(tmp_path):
    Table({"x": [-1.5], "level": ["-2"]}).save(tmp_path / "out.csv")
    assert read(tmp_path / "out.csv")[1] == ["-1.5", "-2"]


def test_dates(tmp_path):
    table = Table({"day": np.array(["2024-02-29", "1700-01-01"], "datetime64[D]")}, "Days", ["=A note"])
    for suffix in ("csv", "json", "xlsx"):
        table.save(tmp_path / f"out.{suffix}")
    assert read(tmp_path / "out.csv") == read(tmp_path / "out.json") == [["day"], ["2024-02-29"], ["1700-01-01"]]
    assert read(tmp_path / "out.xlsx")[1:] == [[datetime.datetime(2024, 2, 29)], ["1700-01-01"]]
    assert list(openpyxl.load_workbook(tmp_path / "out.xlsx")["Notes"].values) == [("Days",), ("=A note",)]


def test_markdown_renders_as_the_same_text(tmp_path):
    from markdown_it import MarkdownIt

    texts = ["<b>&amp;", "$x$ | \\y", "*a* _b_ `c` ~~d~~", "[a](b)", "std_error"]
    Table({"name": texts}).save(tmp_path / "out.md")
    tokens = MarkdownIt("commonmark").enable(["table", "strikethrough"]).parse((tmp_path / "out.md").read_text())
    cells = [[(child.type, child.content) for child in token.children] for token in tokens if token.type == "inline"]
    assert cells == [[("text", text)] for text in ["name", *texts]]


def test_latex(tmp_path):
    table = Table({"term": ["[a]_1 & 5%", r"\input{x}"], "n": [-12000, 3], "p_value": [1.2e-34, np.nan]}, "R² in $")
    table.save(tmp_path / "out.tex")
    lines = [line.strip() for line in (tmp_path / "out.tex").read_text().splitlines()]
    assert r"\caption{R\textsuperscript{2} in \$}" in lines
    assert lines[6:13] == [
        r"\begin{tabular}{@{}lrr@{}}",
        r"\toprule",
        r"term & n & p\_value \\",
        r"\midrule",
        r"{[}a{]}\_1 \& 5\% & $-12{,}000$ & $1.2{\times}10^{-34}$ \\",
        r"\textbackslash{}input\{x\} & $3$ & -- \\",
        r"\bottomrule",
    ]


@pytest.mark.parametrize("suffix", FORMATS)
def test_batches_give_the_same_file_as_the_whole(tmp_path, suffix):
    table = Table({"x": np.arange(100) / 7, "g": [None] * 10 + ["a"] * 90}, "Title", ["A note."])
    whole, pieces = tmp_path / f"whole.{suffix}", tmp_path / f"pieces.{suffix}"
    table.save(whole)
    save_batches((table.take(slice(*ends)) for ends in [(0, 0), (0, 10), (10, 10), (10, 100)]), pieces)
    content = read if suffix in ("xlsx", "parquet") else lambda path: path.read_bytes()
    assert content(pieces) == content(whole)


@pytest.mark.parametrize("suffix", ["csv", "parquet", "json", "jsonl"])
def test_streaming_lets_go_of_earlier_batches(tmp_path, suffix):
    held = []

    def batches():
        for _ in range(6):
            values = np.ones(10)
            held.append(weakref.ref(values))
            assert sum(reference() is not None for reference in held) <= 2
            yield Table({"x": values})

    save_batches(batches(), path := tmp_path / f"out.{suffix}")
    assert len(read(path)) == 61


@pytest.mark.parametrize("suffix", FORMATS)
def test_an_error_part_way_leaves_no_file(tmp_path, suffix):
    def batches():
        yield Table({"x": [1.0]})
        raise BetahatError("An unseen level.")

    with pytest.raises(BetahatError, match="unseen"):
        save_batches(batches(), tmp_path / f"out.{suffix}")
    assert list(tmp_path.iterdir()) == []


@pytest.mark.parametrize("suffix", FORMATS)
def test_empty_tables_can_be_saved(tmp_path, suffix):
    Table({"x": []}).save(tmp_path / f"rowless.{suffix}")
    Table({}).save(tmp_path / f"bare.{suffix}")
    save_batches([], tmp_path / f"none.{suffix}")
    assert len(list(tmp_path.iterdir())) == 3
    if suffix in ("csv", "parquet"):
        assert getattr(pl, f"read_{suffix}")(tmp_path / f"rowless.{suffix}").columns == ["x"]


@pytest.mark.parametrize("columns", [{"x": np.zeros(1_048_576)}, {"x": ["a" * 40_000]}])
def test_excel_refuses_rather_than_cuts(tmp_path, columns):
    with pytest.raises(LimitError, match=r"\.csv"):
        Table(columns).save(tmp_path / "out.xlsx")
    assert list(tmp_path.iterdir()) == []


def test_an_unknown_suffix_lists_the_known(tmp_path):
    with pytest.raises(BetahatError, match=r"\.csv, \.xlsx"):
        Table({"x": [1]}).save(tmp_path / "out.doc")


@pytest.mark.parametrize("suffix", FORMATS)
def test_running_out_of_room_is_a_clear_error(tmp_path, suffix):
    resource = pytest.importorskip("resource")
    rng = np.random.default_rng(2)
    tables = [Table({"x": rng.random(500)}) for _ in range(1 if suffix == "docx" else 20)]
    usual = resource.getrlimit(resource.RLIMIT_FSIZE)
    resource.setrlimit(resource.RLIMIT_FSIZE, (30_000, usual[1]))
    try:
        with pytest.raises(BetahatError, match=r"Cannot write .*out"):
            save_batches(tables, tmp_path / f"out.{suffix}")
    finally:
        resource.setrlimit(resource.RLIMIT_FSIZE, usual)
    assert list(tmp_path.iterdir()) == []
