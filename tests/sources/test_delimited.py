import bz2
import csv
import gzip
import io
import lzma
import random
import zipfile

import pytest

from betahat import DataError
from betahat.sources import notes
from betahat.sources.opening import open_source
from betahat.sources.records import regular_rows

CLEAN = "y,x,g\n1.5,10,a\n2.25,20,None\n-3.5,35,é\n4,47,a\n5.5,50,b\n"
EXPECTED = {"y": [1.5, 2.25, -3.5, 4, 5.5], "x": [10, 20, 35, 47, 50], "g": ["a", "None", "é", "a", "b"]}
LINES = CLEAN.splitlines()


def each_line(change):
    return "".join(change(number, line) + "\n" for number, line in enumerate(LINES))


def quote_all(line, separator=","):
    return separator.join(f'"{cell}"' for cell in line.split(","))


def zipped(text):
    buffer = io.BytesIO()
    with zipfile.ZipFile(buffer, "w") as archive:
        archive.writestr("data.csv", text)
    return buffer.getvalue()


SAVED = {
    "semicolons": CLEAN.replace(",", ";"),
    "decimal commas": CLEAN.replace(",", ";").replace(".", ","),
    "tabs": CLEAN.replace(",", "\t"),
    "pipes": CLEAN.replace(",", "|"),
    "markdown": each_line(lambda n, line: f"| {line.replace(',', ' | ')} |" + "\n|---|---|---|" * (n == 0)),
    "single spaces": CLEAN.replace(",", " "),
    "aligned": each_line(lambda n, line: "".join(cell.rjust(6) for cell in line.split(","))),
    "space after separator": each_line(lambda n, line: quote_all(line, ", ")),
    "all quoted": each_line(lambda n, line: quote_all(line)),
    "trailing separator": CLEAN.replace("\n", ",\n"),
    "trailing separator in rows": each_line(lambda n, line: line + "," * (n > 0)),
    "trailing separator in header": each_line(lambda n, line: line + "," * (n == 0)),
    "empty columns": each_line(lambda n, line: "," + line.replace(",", ",,", 1)),
    "CRLF": CLEAN.replace("\n", "\r\n"),
    "CR": CLEAN.replace("\n", "\r"),
    "CR CR LF": CLEAN.replace("\n", "\r\r\n"),
    "no last newline": CLEAN.rstrip(),
    "byte-order mark": CLEAN.encode("utf-8-sig"),
    "UTF-16": CLEAN.replace(",", "\t").encode("utf-16"),
    "Windows-1252": CLEAN.encode("cp1252"),
    "Windows-1252 with CR": CLEAN.replace("\n", "\r").encode("cp1252"),
    "decomposed accent": CLEAN.replace("é", "e\u0301"),
    "title": "Sales, by shop\n\n" + CLEAN,
    "padded title": "Sales,,\n,,\n" + CLEAN,
    "title with a quote": '"Sales of 2024\n' + CLEAN,
    "export details": "Source,Survey\nYear,2024\n\n" + CLEAN,
    "comments": "# made by hand\n" + CLEAN.replace("\n4,", "\n# second day\n4,"),
    "sep line": "sep=;\n" + CLEAN.replace(",", ";"),
    "units": each_line(lambda n, line: line + "\nkg,cm," * (n == 0)),
    "groups above": "outcome,inputs,inputs\n" + CLEAN,
    "empty rows": CLEAN.replace("\n4,", "\n\n,,\n4,") + "\n,,\n \n",
    "separator row": CLEAN.replace("\n4,", "\n,,\n4,"),
    "notes below": CLEAN + "\nProvisional\nSource: a survey, 2024\n",
    "prose below": CLEAN + "\nMeasured in May, by two people, twice, at noon\nSource: ours, 2024, draft\n",
    "dated below": CLEAN + "Printed: 1 May,,\n",
    "title with the names": "A table of y and x by g\n" + CLEAN.replace(",", " "),
    "write.csv": each_line(lambda n, line: f'"{n or ""}",{line}'),
    "write.table": each_line(lambda n, line: f'"{n}" {line.replace(",", " ")}' if n else quote_all(line, " ")),
    "one-short header": each_line(lambda n, line: f"{n},{line}" if n else line),
    "savetxt": "# " + CLEAN.replace(",", " "),
    "two rows of units": each_line(lambda n, line: line + "\nkg,cm,\nAvg,Smp," * (n == 0)),
    "unseen marks": CLEAN.replace("x,", "x\u200b,").replace("2.25", "\u200e2.25").replace(",b", ",b\ufeff"),
    "gzip": gzip.compress(CLEAN.encode()),
    "bzip2": bz2.compress(CLEAN.encode()),
    "xz": lzma.compress(CLEAN.encode()),
    "zip": zipped(CLEAN),
}


@pytest.mark.parametrize("names", [(), ("y", "x", "g"), ("g", "y"), ("x",)])
@pytest.mark.parametrize("way", SAVED)
def test_a_file_as_saved_reads_as_the_clean_one(way, names, write, values):
    assert values(write(SAVED[way]), *names) == {name: EXPECTED[name] for name in names or EXPECTED}


def test_names_ignore_case_and_spaces(write, values):
    assert values(write("Report\n Y ,X\n1,2\n3,5\n"), "y", "x") == {"y": [1, 3], "x": [2, 5]}


def test_a_header_may_be_a_comment(write, values):
    assert values(write("# y,x\n1,2\n3,5\n"), "y") == {"y": [1, 3]}
    assert values(write("# of cars,x\n1,2\n3,5\n"), "# of cars") == {"# of cars": [1, 3]}


def test_a_name_in_a_later_table_leads_to_that_table(write, values):
    path = write("a,b\n1,2\n3,4\n\ny,x\n5,6\n7,9\n")
    assert values(path) == {"a": [1, 3], "b": [2, 4]}
    with pytest.raises(DataError, match="header=5"):
        values(path, "y", "x")
    assert values(path, "y", "x", header=5) == {"y": [5, 7], "x": [6, 9]}


@pytest.mark.parametrize(
    ("text", "expected"),
    [
        ("y\n1,5\n2,5\n3,25\n4,5\n7,1\n2,2\n", {"y": [1.5, 2.5, 3.25, 4.5, 7.1, 2.2]}),
        ("sale price\n1\n\n3\n", {"sale price": [1, None, 3]}),
        (",y\n0,1\n1,2\n2,7\n", {"y": [1, 2, 7]}),
        ("1,2\n3,4\n", {"V1": [1, 3], "V2": [2, 4]}),
        ("country,2019,2020\nPeru,1,2\nChad,3,4\n", {"country": ["Peru", "Chad"], "2019": [1, 3], "2020": [2, 4]}),
        ("city name   y\nNew York    1\nLima        2\n", {"city name": ["New York", "Lima"], "y": [1, 2]}),
        ('g,y\n5" disk,1\nb,2\n7" disk,3\n', {"g": ['5" disk', "b", '7" disk'], "y": [1, 2, 3]}),
        ("g,y\nx^2,1\n#N/A,2\n", {"g": ["x^2", None], "y": [1, 2]}),
        ('"two\nlines",y\n"a\nb",1\nc,2\n', {"two lines": ["a\nb", "c"], "y": [1, 2]}),
        ("y,x\nNA,NA\n1,2\n3,4\n5,7\n", {"y": [None, 1, 3, 5], "x": [None, 2, 4, 7]}),
    ],
)
def test_unusual_tables(text, expected, write, values):
    assert values(write(text)) == expected


@pytest.mark.parametrize("names", [("y",), ("y", "x", "g")])
@pytest.mark.parametrize(
    ("rows", "message"),
    [
        ("1,2\n7,8,c\n", "line 7 has 2 fields where the table has 3"),
        ("1,2,b,4\n7,8,c\n", "line 7 has 4 fields"),
        ("1,234,5,\n7,8,c\n", "line 7 has 4 fields"),
        ("1,2,b,4\n7,8\n", "line 7 has 4 fields"),
        ("7,8", "line 7 has 2 fields.*cut off"),
        ("Smith, John Paul,a b,c d\n", "line 7 has 4 fields"),
        ("7", "line 7 has 1 field "),
        ('7,8,"c', "line 7 opens a quotation"),
        ('7,8,"Big\n9,9,c\n1,1,"Small\n', "line 7 opens a quotation"),
    ],
)
def test_a_ragged_row_is_refused_whichever_columns_are_read(rows, message, names, write, values):
    with pytest.raises(DataError, match=message):
        values(write(CLEAN + rows), *names)


def test_unquoted_decimal_commas_are_not_taken_for_row_names(write, values):
    with pytest.raises(DataError, match="3 fields where the table has 2"):
        values(write("y,x\n4,1,5\n9,2,5\n7,3,5\n"), "y", "x")


def test_stray_words_in_the_first_row_are_not_taken_for_units(write, values):
    with pytest.raises(DataError, match="in line 2"):
        values(write("y,x\nn.d.,bdl\n1,2\n3,4\n5,6\n"), "y", "x")


def test_overrides_of_the_layout(write, values):
    ragged = write("y,x\n1,2\n3\n5,6\n8,8\n")
    assert values(ragged, ragged="fill")["x"] == [2, None, 6, 8]
    assert values(ragged, ragged="drop")["y"] == [1, 5, 8]
    assert values(write('g\ty\n"a\t1\nb\t2\n'), quotes=False)["g"] == ['"a', "b"]
    assert values(write("a:b\n1:2\n"), separator=":") == {"a": [1], "b": [2]}
    assert values(write("a,b\n1,2\n3,4\n"), header=2) == {"1": [3], "2": [4]}
    assert values(write("a,1\nb,2\n"), header=0) == {"V1": ["a", "b"], "V2": [1, 2]}
    assert values(write("город,y\nКиев,1\n".encode("cp1251")), encoding="cp1251")["город"] == ["Киев"]


@pytest.mark.parametrize(
    "last", ["9.75,162,Total", "1,1,Total 2024", "9.75,162,", "1.95,32.4,Grand total:", "\n9.75,162,TOTAL\n\nDraft"]
)
def test_a_totals_row_is_refused(last, write, values):
    path = write(CLEAN + last)
    with pytest.raises(DataError, match=r"totals row.*footer=1"):
        values(path, "y", "x")
    assert values(path, footer=1) == EXPECTED


@pytest.mark.parametrize("labels", [("Subtotal", "Subtotal"), ("a Total", "b Total"), ("Total", "Total")])
@pytest.mark.parametrize("end", ["", "Grand Total,16,21\n"])
def test_subtotals_are_refused(labels, end, write, values):
    path = write("g,y,x\na,1,2\na,2,5\na,4,1\n{},7,8\nb,3,3\nb,5,9\nb,1,1\n{},9,13\n".format(*labels) + end)
    with pytest.raises(DataError, match=r"subtotals: line 9 .*footer=0"):
        values(path, "y", "x")
    assert len(values(path, footer=0)["y"]) == 8 + bool(end)


def test_a_total_above_the_data_is_refused(write, values):
    with pytest.raises(DataError, match="line 2 looks like a totals row"):
        values(write("g,y\nTotal,7\na,1\nb,2\nc,4\n"))
    assert values(write("g,y\nTotal,3\nBP,1\nEni,2\nShell,4\n"))["y"] == [3, 1, 2, 4]


@pytest.mark.parametrize("gap", ["", ",,\n"])
def test_statistics_under_the_data_are_refused(gap, write, values):
    path = write(f"g,y,x\na,1,2\na,3,4\nb,5,9\n{gap}Mean,3,5\nSD,2,3.6\nMin,1,2\nN,3,3\n")
    with pytest.raises(DataError, match=r"line [56] looks like a totals row.*footer=4"):
        values(path, "y", "x")
    assert values(path, footer=4)["y"] == [1, 3, 5]


@pytest.mark.parametrize("labels", [["NC", "ND", "SC", "SD"], ["sink: a", "sink: b", "source: a", "source: b"]])
def test_last_rows_that_only_resemble_notes_are_data(labels, write, values):
    assert values(write("g,y\n" + "".join(f"{label},{len(label)}\n" for label in labels)))["g"] == labels


def test_a_column_too_many_is_not_taken_for_row_names_in_silence(write, values):
    with pytest.raises(DataError, match="3 fields where the table has 2"):
        values(write("y\tx\n1.5\t2\t7\n2.5\t3\t8\n7.1\t4\t9\n"), "y", "x")
    assert notes.Found("row names") in open_source(write("y\tx\n1\t2\t7\n2\t3\t8\n7\t4\t9\n")).notes([])


def test_dates_without_a_name_are_noted(write):
    assert open_source(write(",y\n2024-01-02,1\n2024-01-01,2\n")).notes([]) == (notes.Found("unnamed dates"),)


def test_a_repeated_header_is_named(write, values):
    with pytest.raises(DataError, match="header is repeated in line 7"):
        values(write(CLEAN + CLEAN))


def test_total_can_be_a_level(write, values):
    assert values(write("y,g\n1,Total\n2,Partial\n4,None\n3,Total\n"))["y"] == [1, 2, 4, 3]
    assert values(write(CLEAN + "1,1,Total\n"), footer=0)["g"][-1] == "Total"


def test_a_repeated_name_matters_only_when_it_is_used(write, values):
    path = write("y,x,x\n1,2,3\n4,5,6\n")
    assert values(path, "y") == {"y": [1, 4]}
    with pytest.raises(DataError, match="2 columns are named 'x'"):
        values(path, "y", "x")


@pytest.mark.parametrize("seed", range(12))
def test_whatever_the_csv_module_writes_is_read_back(seed, write, values, small_blocks):
    draw = random.Random(seed)
    separator, pieces = draw.choice(",;\t|"), ["a", "b c", ",", ";", '"', "\n", "é", "\n1,2,3\n"][: 2 + seed]
    rows = [[draw.randrange(9999) / 8, f"<{''.join(draw.choices(pieces, k=3))}>", row] for row in range(900)]
    text = io.StringIO()
    csv.writer(text, delimiter=separator, lineterminator=draw.choice(["\n", "\r\n"])).writerows(
        [["y", "g", "x"], *rows]
    )
    content = text.getvalue().encode(draw.choice(["utf-8", "utf-16", "cp1252"]))
    path = write(gzip.compress(content) if seed % 3 == 0 else content)
    expected = dict(zip("ygx", map(list, zip(*rows, strict=True)), strict=True))
    assert values(path, "y", "g", "x") == expected
    assert values(path, "x", "y") == {"x": expected["x"], "y": expected["y"]}


def test_the_proof_of_regularity_agrees_with_the_csv_module():
    draw = random.Random(0)
    cells = ["1", "22", "", '"a,b"', '"a\nb"', '"a""b"', "x" * 70]
    proved = 0
    for _ in range(1500):
        text = "".join(",".join(["7", *draw.choices(cells, k=2)]) + "\n" for _ in range(draw.randrange(1, 9)))
        assert regular_rows(text.encode(), ",", 3, True) == len(list(csv.reader(io.StringIO(text))))
        place = draw.randrange(len(text))
        text = text[:place] + draw.choice(',"\n') + text[place:]
        if (count := regular_rows(text.encode(), ",", 3, True)) is not None:
            proved += 1
            assert [len(row) for row in csv.reader(io.StringIO(text), strict=True)] == [3] * count
    assert 0 < proved < 700
