"""Whatever a file holds, it is read or gets a BetahatError."""

import csv
import io
import json
from contextlib import suppress

import xlsxwriter
from generating import generated
from hypothesis import given
from hypothesis import strategies as st

import betahat as bh
from betahat.sources import text_file

KINDS = [
    ["1", "2", "-3", "40", "007", "45292", "99999999999999999999"],
    ["1.5", "2.25", "1.234", ".5", "1e308", "1e-320", "1e999", "-inf", "9" * 400 + ".5"],
    ["1,5", "1,234", "1.234,5", "1 000", "$3", "4 €", "(5)", "6%", "7 kg", "−8", "٣", "１"],
    ["2024-01-31", "01/02/2024", "13/02/24", "Mar 2024", "2024Q1", "0000-00-00", "9999-12-31 24:00:00"],
    ["2024-03-10T00:00+01:00", "2024-03-10 01:00:00Z", "1 ſep 2024", "2024-01-01 10:00-99"],
    ["a", "b", "A", "é", "None", "true", "FALSE", "x^2", "a b", "\u200b"],
    ["", " ", "NA", "#N/A", ".", "-", "Total", "a Total", "Mean", "SD", "Source: x", "# note", "---", "y"],
]
ANY_CELL = st.sampled_from([cell for kind in KINDS for cell in kind] + list("\"',;\t\r\n\0")) | st.text(max_size=3)
NAMES = st.sampled_from(["g", "day", "X", "", "#", "*", "^x$", "1", "a b"])
OPTIONS = st.just({}) | st.fixed_dictionaries(
    {},
    optional={
        "separator": st.sampled_from([",", ";", "space", "aligned", "none", "1"]),
        "decimal": st.sampled_from(".,"),
        "header": st.integers(0, 4),
        "footer": st.sampled_from([0, 1, 2, 99]),
        "missing": st.sampled_from(["-", "1", ""]),
        "dates": st.sampled_from(["day-first", "year-first", "excel", "%Y%m%d", "%", "%Y%z", "%s"]),
        "text": st.just("x"),
        "ragged": st.sampled_from(["fill", "drop"]),
        "quotes": st.booleans(),
        "encoding": st.sampled_from(["utf-8", "utf-16", "cp1251"]),
    },
)


@st.composite
def tables(draw):
    """Columns that are each of one kind, with a few cells and rows out of place."""
    names = ["y", "x", *draw(st.lists(NAMES, max_size=2))][: draw(st.sampled_from([4, 4, 4, 1]))]
    kinds = [KINDS[0][:4], *(draw(st.sampled_from(KINDS)) for _ in names[1:])]
    rows = [names, *map(list, draw(st.lists(st.tuples(*map(st.sampled_from, kinds)), max_size=12)))]
    for _ in range(draw(st.integers(0, 2))):
        draw(st.sampled_from(rows))[draw(st.integers(0, len(names) - 1))] = draw(ANY_CELL)
    for _ in range(draw(st.integers(0, 2))):
        rows.insert(draw(st.integers(0, len(rows))), draw(st.lists(ANY_CELL, max_size=4)))
    return rows


@st.composite
def text_files(draw):
    separator, end = draw(st.sampled_from([*",,;\t| ", "   "])), draw(st.sampled_from(["\n", "\n", "\r\n", "\r"]))
    text = "".join(separator.join(row) + end for row in draw(tables()))
    content = text.encode(draw(st.sampled_from(["utf-8", "utf-8", "utf-8-sig", "utf-16", "cp1252"])), "replace")
    return content[: len(content) - draw(st.sampled_from([0, 0, 0, 1, 3]))]


def use(data):
    model = bh.fit("y ~ x", {"y": [1, 2, 4], "x": [1, 2, 3]})
    for job in (bh.columns, model.predict, lambda data: bh.acf("y", data)):
        with suppress(bh.BetahatError):
            str(job(data))
    for formula in ("y ~ x", "y ~ C(x)", "y ~ ."):
        with suppress(bh.BetahatError):
            fit = bh.fit(formula, data)
            assert len(fit.residuals) == fit.n


@generated
@given(st.lists(text_files() | text_files() | st.binary(max_size=40), min_size=1, max_size=2), OPTIONS, st.booleans())
def test_text_files(write, monkeypatch, contents, options, in_blocks):
    monkeypatch.setattr(text_file, "BLOCK_BYTES", 30 if in_blocks else 1 << 20)
    use(bh.read([write(content, f"{number}.csv") for number, content in enumerate(contents)], **options))


VALUES = st.recursive(
    st.none() | st.booleans() | st.integers() | st.floats() | ANY_CELL,
    lambda parts: st.lists(parts, max_size=4) | st.dictionaries(st.sampled_from(["y", "x", "", "*"]), parts),
    max_leaves=8,
)


@generated
@given(st.lists(st.fixed_dictionaries({"y": VALUES, "x": VALUES}) | VALUES, max_size=5), st.sampled_from([None, 1]))
def test_json_files(write, lines, indent):
    use(write("\n".join(json.dumps(line, indent=indent) for line in lines), "data.json"))


@generated
@given(tables(), st.integers(0, 9), st.sampled_from(["General", "hh:mm", "yyyy-mm-dd"]), OPTIONS)
def test_workbooks(tmp_path, rows, merged, form, options):
    with xlsxwriter.Workbook(tmp_path / "data.xlsx", {"strings_to_numbers": True}) as book:
        sheet, style = book.add_worksheet(), book.add_format({"num_format": form})
        sheet.merge_range(merged, 1, merged + 2, 1, "")
        for number, row in enumerate(rows):
            for place, cell in enumerate(row):
                sheet.write(number, place, cell, style if place else None)
    use(bh.read(tmp_path / "data.xlsx", **options))


FINITE = st.floats(-1e12, 1e12) | st.integers(-(10**6), 10**6)


@generated
@given(st.lists(st.tuples(FINITE, FINITE, st.text('ab ,;"\n', max_size=4)), min_size=1), st.sampled_from(",;\t|"))
def test_what_is_read_is_what_was_written(write, values, rows, separator):
    text, rows = io.StringIO(), [(y, x, f"<{g}>") for y, x, g in rows]
    csv.writer(text, delimiter=separator).writerows([("y", "x", "g"), *rows])
    try:
        found = values(write(text.getvalue()), "y", "x", "g")
    except bh.DataError as error:
        assert any(question in str(error) for question in ("ambiguous", "totals", "code for missing"))
    else:
        assert list(zip(*found.values(), strict=True)) == rows
