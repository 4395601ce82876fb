"""The three decisions: where the names are, where the table ends, and what a cell is. Every way out is followed."""

import ast
import datetime
import re
import shlex
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import numpy as np
import pytest
import xlsxwriter
from click.testing import CliRunner

import betahat as bh
from betahat.cli import main
from betahat.sources.delimited import Delimited

X = [7.2, 6.7, 2.6, 2.1, 3.6, 7.1, 4.9, 8.4, 6.3, 6.0, 7.3, 7.0]
Y = [7.65, 7.14, 4.12, 3.2, 4.97, 7.74, 5.86, 8.54, 7.26, 6.13, 7.86, 7.7]
TABLE = {"x": X, "y": Y}


def rows(form="{x},{y}", start=0, stop=12):
    return "".join(form.format(x=X[n], y=Y[n], n=n + 1, year=2000 + n) + "\n" for n in range(start, stop))


def ways_out(message):
    """The overrides that a message offers, as keywords."""
    offers = re.findall(r"bh\.read\(\.\.\., (\w+)=(.*?)\)(?=[.;,]| or| reads|$)", str(message))
    return [{name: ast.literal_eval(value)} for name, value in offers]


def as_workbook(text, path):
    with xlsxwriter.Workbook(path, {"strings_to_numbers": True}) as book:
        sheet = book.add_worksheet()
        for number, line in enumerate(text.splitlines()):
            sheet.write_row(number, 0, [cell.strip() for cell in line.split(",")])
    return path


IN_COMMAS = {
    "questions under the names": "id,x,y\nWho are you?,How long did you study?,What did you get?\n"
    + rows("P{n},{x},{y}"),
    "a survey": "day,x,y\nDay,Hours of study,Your score\n{day},{QID1},{QID2}\n" + rows("2024-02-{n:02},{x},{y}"),
    "a ticker": "Price,x,y\nTicker,ABC,ABC\nDate,,\n" + rows("2024-02-{n:02},{x},{y}"),
    "a logger": "Station 4,,\ntime,x,y\nTS,W/m2,degC\n,Avg,Avg\n" + rows("{n},{x},{y}"),
    "words stacked over the names": "Market,,\n,Real,Real\n,net,gross\nyear,x,y\n" + rows("{year},{x},{y}"),
    "groups over the names": ",input,\nyear,x,y\n" + rows("{year},{x},{y}"),
    "a detail over two columns": "Station,Oxford\nx,y\n" + rows(),
    "details with numbers": "Scans,5\nGain,2\nSlit,0.5\nx,y\n" + rows(),
    "a table of one row above": "lat,lon,height\n52.5,13.4,38\n\nx,y\n" + rows(),
    "a long preamble": "".join(f"# remark {n}\n" for n in range(250)) + "x,y\n" + rows(),
    "the same table again": "x,y\n" + rows() + "\nAnnual\nx,y\n55,31\n61,90\n48,64\n\nCopyright nobody\n",
    "a wider, longer table after": "x,y\n" + rows() + "\na,b,c,d\n" + "1,2,3,4\n" * 90,
    "a narrower table after": "id,x,y\n" + rows("P{n},{x},{y}") + "\nTable 2\nyear,rate\n2001,3\n2002,4\n",
    "a titled table after": "id,x,y\n" + rows("P{n},{x},{y}") + "Table 2\nteam,wins,\nA,3,\nB,4,\n",
    "a sentence cut into cells": "Missing,days,are,marked,with,dashes\nSun,is,from,a,sensor\nx,y\nmm,degC\n" + rows(),
    "an end mark": "x,y\n" + rows() + "<<< End of data >>>\nChecksum,77\n",
    "END": "x,y\n" + rows() + "END\n",
    "footnotes in the columns": "year,x,y\n" + rows("{year},{x},{y}") + ",Last x is from mid-month,Last y is a guess\n",
    "numbered footnotes": "id,x,y\n" + rows("P{n},{x},{y}") + "####,,\n1) Less the islands,,\n(p) Not yet final,,\n",
    "a hundred footnotes": "x,y\n" + rows() + "\n" + "Some words on the method\n" * 100,
    "flags": "x,y\n"
    + rows(stop=4)
    + rows("{x} p,{y}*", 4, 8)
    + rows("{x} (est.),{y} [1]", 8, 10)
    + rows("{x}e,{y} revised", 10),
}
OTHERS = {
    "remarks after rows": "Station\n x    y\n mm   degC\n"
    + rows(" {x}  {y}", stop=10)
    + rows(" {x}  {y}  Provisional", 10),
    "remarks after a column of gaps": "x y z\n" + rows("{x} {y} ---", stop=11) + rows("{x} {y} 3# Provisional", 11),
    "commas in a key": "unit,geo\\time\tx \ty \n" + rows("EUR,C{n}\t{x} \t{y} e"),
    "tabs and spaces": "rank name y x\n" + rows('{n} \t"Place {n}" \t{y} {x}'),
    "a sentence of as many words": "Rainfall measurements\nx y\n" + rows("{x} {y}"),
    "a comment for a header": "#x y\n#mm degC\n" + rows("{x} {y}"),
}


@pytest.mark.parametrize("way", [*IN_COMMAS, *OTHERS, *(f"{way}.xlsx" for way in IN_COMMAS)])
def test_the_same_table_is_found_with_or_without_a_formula(way, write, values, tmp_path):
    text = (IN_COMMAS | OTHERS)[way.removesuffix(".xlsx")]
    path = as_workbook(text, tmp_path / "book.xlsx") if way.endswith(".xlsx") else write(text)
    assert values(path, "x", "y") == TABLE
    assert {name: values(path)[name] for name in TABLE} == TABLE


@pytest.mark.parametrize(
    ("text", "names"),
    [
        ("Price,x,y\nTicker,A,A\nDate,,\n" + rows("2024-02-{n:02},{x},{y}"), ["Date", "x", "y"]),
        ("Price,Close,Close\nTicker,A,B\nDate,,\n" + rows("2024-02-{n:02},{x},{y}"), ["Date", "A", "B"]),
        ("place,2019,,2020,\n,men,women,men,women\n" + rows("P{n},{x},{y},{y},{x}"), None),
        (
            '"Source","Bank",\n\n"Updated","2024-01-01",\n\nland,2019,2020,\n' + rows("P{n},{x},{y},"),
            ["land", "2019", "2020"],
        ),
        ("unit,geo\\time\t2019 \t2020 \n" + rows("EUR,C{n}\t: c\t{y} e"), ["unit,geo\\time", "2019", "2020"]),
        ("2019,2020\n" + rows(), ["2019", "2020"]),
        ("0,1,2\n" + rows("{x},{y},{x}"), ["0", "1", "2"]),
        ("Spectrum\nScans: 5\n>>>Begin Data<<<\n" + rows("{x}\t{y}") + ">>>End Data<<<\n", ["V1", "V2"]),
        (rows("{x},{y},setosa"), ["V1", "V2", "V3"]),
        (
            "Title,Output of all\nCDID,ABMI\nPreUnit,£\nUnit,m\nImportant notes,\n" + rows("{year},{y}"),
            ["CDID", "ABMI"],
        ),
    ],
)
def test_the_names(text, names, write):
    table = bh.columns(write(text))
    assert list(table["column"]) == (names or ["place", "2019 men", "2019 women", "2020 men", "2020 women"])
    assert table.title.startswith("12 rows")


def test_names_from_two_rows_of_a_heading_are_not_paired(write, values):
    path = write(",Profit,Price,Excess\n,Earnings,or,RATIO\nyear,E,RATIO,Yield\n" + rows("{year},{y},{x},{n}"))
    with pytest.raises(bh.BetahatError, match="'Earnings' stands over 'E'") as error:
        bh.fit("Earnings ~ RATIO", path)
    assert not ways_out(error.value)
    assert values(path, "E", "RATIO") == {"E": Y, "RATIO": X}


@pytest.mark.parametrize("size", [1, 400])
def test_each_table_leads_to_the_next(size, write, values, small_blocks):
    path = write("Returns\n\n" + "\nMore\n".join(f"x,y\n{rows(stop=stop) * size}" for stop in (12, 7, 5)))
    options = {}
    for stop in (12, 7, 5):
        assert values(path, **options) == {"x": X[:stop] * size, "y": Y[:stop] * size}
        offers = ways_out(" ".join(bh.columns(bh.read(path, **options)).notes))
        options = offers[0] if offers else None
    assert options is None


@pytest.mark.parametrize("row", ["P0,absent,absent", "P0,n.d.,bdl", "P0,lost,lost", "Europe,,"])
def test_a_gap_before_a_row_of_words_does_not_end_the_table(row, write, values):
    path = write("id,x,y\n" + rows("P{n},{x},{y}", stop=6) + f"\n{row}\n" + rows("P{n},{x},{y}", 6))
    assert len(values(path, "id")["id"]) == 13


@pytest.mark.parametrize("form", ["P{n},{x}", "P{n},{x},{y}"])
@pytest.mark.parametrize("strays", [[1], [5], [1, 2], [3, 9, 10], [0, 1]])
def test_words_among_the_first_values_do_not_move_the_header(form, strays, write, values):
    lines = rows(form).splitlines()
    for at in strays:
        lines[at] = form.format(n=at + 1, x="lost", y="lost" if 0 in strays else "broken")
    path = write("\n".join([form.format(n="", x="x", y="y"), *lines]))
    assert values(path, "P") == {"P": [f"P{n + 1}" for n in range(12)]}


def test_marks_are_missing_among_numbers_and_levels_alone(write, values):
    path = write("y,stars,grade\n1,*,+\n***,**,++\n:,*,0\n: c,***,+\n--,*,0\n2,*,+++\n")
    assert values(path, "y", "stars", "grade", factors=["grade"]) == {
        "y": [1, None, None, None, None, 2],
        "stars": ["*", "**", "*", "***", "*", "*"],
        "grade": ["+", "++", "0", "+", "0", "+++"],
    }


@pytest.mark.parametrize(
    "cell", ["-", "–", "$ -", "2 million", "5k", "3 bn", "4 weeks", "12 kg", "5 (m)", "3b", "<5", "4+"]
)
def test_what_may_change_a_number_is_no_flag(cell, write, values):
    with pytest.raises(bh.DataError, match="in line 14"):
        values(write("x,y\n" + rows() + f"1,{cell}\n"))


def test_codes_that_are_mostly_digits_are_text(write, values):
    tickets = [f"A/{n} 2117" if n % 4 == 0 else str(17000 + n) for n in range(100)]
    assert values(write("y,ticket\n" + "".join(f"1,{ticket}\n" for ticket in tickets)))["ticket"] == tickets


FAULTS = {
    "a code": "x,y\n" + rows() + "9.1,-99.99\n9.4,-99.99\n",
    "two codes": "x,y\n" + rows() + "9999,1\n-999,2\n",
    "codes and words": "x,y\n" + rows() + "9.1,-999\n9.4,lost\n3,-\n",
    "a total": "id,x,y\n" + rows("P{n},{x},{y}") + f"Total,{sum(X):.1f},{sum(Y):.2f}\nSource: ours\n",
    "a total without a label": "x,y\n" + rows() + f"{sum(X):.1f},{sum(Y):.2f}\n",
    "statistics": "id,x,y\n" + rows("P{n},{x},{y}") + f"Sum,{sum(X):.1f},{sum(Y):.2f}\nMean,5.8,6.5\nSD,2,1.7\n",
    "a ragged row": "x,y\n" + rows(stop=6) + "1,2,3\n" + rows(start=6),
    "a later table": "a,b\n1,2\n3,5\n4,4\n\nx,y\n" + rows(),
    "a stray quote": "x,y,size\n" + rows("{x},{y},a", stop=6) + rows('{x},{y},"b', 6, 7) + rows("{x},{y},a", 7),
}


@pytest.mark.parametrize("fault", FAULTS)
def test_the_first_way_out_leads_to_the_right_fit(fault, write):
    path, options = write(FAULTS[fault]), {}
    for _ in range(4):
        try:
            fit = bh.fit("y ~ x", bh.read(path, **options))
            break
        except bh.BetahatError as error:
            options |= ways_out(error)[0]
    assert options
    assert (fit.n, fit.coef["x"]) == (12, pytest.approx(np.polyfit(X, Y, 1)[0]))


@pytest.mark.parametrize("fault", ["a code", "a total", "a total without a label"])
def test_the_last_way_out_keeps_every_row(fault, write):
    path = write(FAULTS[fault])
    with pytest.raises(bh.DataError) as error:
        bh.fit("y ~ x", path)
    assert bh.fit("y ~ x", bh.read(path, **ways_out(error.value)[-1])).n == (14 if fault == "a code" else 13)


@pytest.mark.parametrize(
    ("cells", "meanings"),
    [(["1,234", "2,345"], [[1234, 2345], [1.234, 2.345]]), (["01/02/1970", "03/01/1970"], [[31, 2], [1, 59]])],
)
def test_each_answer_to_an_ambiguous_column_gives_its_meaning(cells, meanings, write, values):
    path = write("id\tv\n" + "".join(f"a\t{cell}\n" for cell in cells))
    with pytest.raises(bh.DataError, match="ambiguous") as error:
        values(path)
    assert [values(path, **way)["v"] for way in ways_out(error.value)] == meanings


def test_the_way_out_is_spelt_for_the_shell(write):
    command = ["fit", "y ~ x", str(write(FAULTS["two codes"]))]
    offer = re.search("for missing, use (.*?);", CliRunner().invoke(main, command).output)[1]
    assert offer == "--missing -999 --missing 9999"
    assert CliRunner().invoke(main, [*command, *shlex.split(offer)]).exit_code == 0


@pytest.mark.parametrize(
    "cell", ["20141013T063000", "20141013T0630", "20141013 06:30:00", "2014-10-13T063000Z", "20141013T083000+0200"]
)
def test_compact_times(cell, write, values):
    day = (datetime.date(2014, 10, 13) - datetime.date(1970, 1, 1)).days
    assert values(write(f"t,y\n{cell},1\n"))["t"] == [pytest.approx(day + 6.5 / 24, abs=1e-9, rel=0)]


def test_a_percentage_is_the_number_that_its_fraction_is(write, values):
    path = write("text,plain\n" + "".join(f"{n / 10}%,0.{n:03}\n" for n in range(1, 1000)))
    assert values(path)["text"] == values(path)["plain"]


def test_a_zoned_time_is_predicted_alike_whatever_its_neighbours(write):
    fit = bh.fit("y ~ t", write("t,y\n" + rows("2024-01-{n:02}T00:00+09:00,{y}")))
    new = write("t\n2024-01-06T00:00+09:00\n2024-01-06T12:00+09:00\n", "new.csv")
    assert fit.predict(new)["prediction"][0] == pytest.approx(fit.fitted[5])


@pytest.mark.parametrize("workbook", [False, True])
def test_nothing_that_is_skipped_is_saved_or_reported(workbook, write, tmp_path):
    text = "SECRET payroll,,\n\n,x,y\n,SECRET hours,SECRET pay\n" + rows("1999-07-{n:02},{x},{y}", stop=11)
    text += "1999-07-12,7,7.7 (SECRET)\nSECRET Roe,64,51\n\n,SECRET note,\n"
    path = as_workbook(text, tmp_path / "book.xlsx") if workbook else write(text)
    fit = bh.fit("y ~ x", bh.read(path, footer=1))
    fit.save(tmp_path / "model.json")
    fit.report(tmp_path / "report.html")
    assert fit.n == 12
    for shown in (str(fit), (tmp_path / "model.json").read_text(), (tmp_path / "report.html").read_text()):
        assert "SECRET" not in shown
        assert "1999-07" not in shown
    assert f"Skipped {'rows' if workbook else 'lines'} 17 to 19, under the data." in fit.notes


def test_workers_do_not_read_on_into_a_second_table(write, small_blocks):
    short, long = (write("x,y\n" + rows() * size + "\nMore\nx,y\n" + rows() * 300, f"{size}.csv") for size in (1, 300))
    with ThreadPoolExecutor(1) as executor:
        for path, size in ((short, 12), (long, 3600)):
            assert bh.fit("y ~ x", path).n == size
            with pytest.raises(bh.DataError, match="fit without an executor"):
                bh.fit("y ~ x", path, executor=executor)


SECOND_TABLES = {
    "other numbers": "a,120,3400\nb,135,3900\nc,150,4100\n",
    "under a title": "Costs,,\na,120,3400\nb,135,3900\n",
    "fewer columns": "a,3.1,\nb,5.5,\n",
    "numbers for words": "1,3.1,4\n2,5.5,6\n",
}


@pytest.mark.parametrize("in_sheet", [False, True])
@pytest.mark.parametrize("second", SECOND_TABLES.values(), ids=SECOND_TABLES)
def test_a_second_table_without_names_is_refused(second, in_sheet, write, values, tmp_path):
    text = "id,x,y\n" + rows("P{n},{x},{y}") + "\n" + second
    path = as_workbook(text, tmp_path / "book.xlsx") if in_sheet else write(text)
    with pytest.raises(bh.DataError, match=r"without names seems to start in (line|row) 1[56]") as refusal:
        bh.fit("y ~ x", path)
    assert len(values(path, "x", **ways_out(refusal.value)[0])["x"]) > 12


def test_a_second_table_far_down_is_refused_too(write, small_blocks):
    with pytest.raises(bh.DataError, match="line 1203"):
        bh.fit("y ~ x", write("x,y\n" + rows() * 100 + "\n120,3400\n135,3900\n150,4100\n"))


def test_groups_parted_by_gaps_are_one_table(write):
    groups = rows("10{n},1,{x},{y}", stop=6), rows("90{n},500,{x},{y}", stop=9)
    assert bh.fit("y ~ x", write("id,dose,x,y\n" + "\n".join(groups))).n == 15


def test_a_wide_file_is_not_read_again_for_each_column(write, monkeypatch):
    """The first rows leave every column open: it is empty there, or its dates could be in either order."""
    width, reads, cells = 600, [], Delimited.cells
    lines = [[f"c{n}" for n in range(width)], *[["1", *["", "01/02/2024"] * width][:width]] * 60]
    lines.append(["1", *["2.5", "13/02/2024"] * width][:width])
    monkeypatch.setattr(Delimited, "cells", lambda *given: reads.append(1) or cells(*given))
    table = bh.columns(write("".join(",".join(line) + "\n" for line in lines)))
    assert list(table["type"][-2:]) == ["date", "number"]
    assert len(reads) < 12
    reads.clear()
    lines[1:] = [["1", *[cell] * (width - 1)] for cell in ("2", "3", "4", "5", "-999", "6")]
    assert set(bh.columns(write("".join(",".join(line) + "\n" for line in lines)))["type"][1:]) == {"unreadable"}
    assert len(reads) < 15


class TestWorkbooks:
    @pytest.mark.parametrize("from_1904", [False, True])
    def test_long_durations_and_day_numbers(self, from_1904, tmp_path, values):
        with xlsxwriter.Workbook(tmp_path / "book.xlsx", {"date_1904": from_1904}) as book:
            sheet = book.add_worksheet()
            sheet.write_row(0, 0, ["took", "date", "born"])
            sheet.write_column(1, 0, [70, "n/a", 400.25], book.add_format({"num_format": "[h]:mm"}))
            sheet.write_column(1, 1, [45292 - 1462 * from_1904] * 3)
            sheet.write_column(1, 2, [datetime.date(1905, 1, 1)] * 3, book.add_format({"num_format": "yyyy-mm-dd"}))
        found = values(tmp_path / "book.xlsx", dates="excel")
        assert found == {"took": [70, None, 400.25], "date": [19723] * 3, "born": [-23741] * 3}

    @pytest.mark.parametrize("name", ["arranged.xls", "arranged.ods"])
    def test_hidden_rows_and_merged_cells_in_other_formats(self, name, values):
        path = Path(__file__).with_name(name)
        assert values(path, "g", "y") == {"g": ["a", "a", "a", "b", "b"], "y": [1, 2, 3, 4, 5]}
        assert "The table has 1 hidden row, read like the others." in bh.fit("y ~ g", path).notes

    @pytest.mark.parametrize("value", [0, ""])
    def test_formulas_without_values_are_refused(self, value, tmp_path):
        with xlsxwriter.Workbook(tmp_path / "book.xlsx") as book:
            sheet = book.add_worksheet()
            for place, column in enumerate((["x", *X], ["y", *Y], ["z", *X])):
                sheet.write_column(0, place, column)
            sheet.write_formula("C5", "=A5*2", None, value)
        assert bh.fit("y ~ x", tmp_path / "book.xlsx").n == 12
        with pytest.raises(bh.DataError, match=r"'z' has formulas .* row 5"):
            bh.fit("y ~ z", tmp_path / "book.xlsx")
        assert list(bh.columns(tmp_path / "book.xlsx")["type"]) == ["number", "number", "unreadable"]

    def test_other_sheets_stop_nothing_and_hidden_rows_are_noted(self, tmp_path, capfd):
        with xlsxwriter.Workbook(tmp_path / "book.xlsx") as book:
            chart = book.add_chart({"type": "line"})
            chart.add_series({"values": "=Data!$A$2:$A$4"})
            book.add_chartsheet().set_chart(chart)
            book.add_worksheet("Stray").write("XFD1048576", "x")
            sheet = book.add_worksheet("Data")
            sheet.write_column(0, 0, ["x", *X])
            sheet.write_column(0, 1, ["y", *Y])
            for row in (3, 4, 40):
                sheet.set_row(row, None, None, {"hidden": True})
        fit = bh.fit("y ~ x", tmp_path / "book.xlsx")
        assert fit.n == 12
        assert "The table has 2 hidden rows, read like the others." in fit.notes
        assert not capfd.readouterr().err
