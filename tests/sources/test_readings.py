import datetime

import numpy as np
import pytest

from betahat import DataError
from betahat.sources.opening import open_source
from betahat.sources.values import days_of


@pytest.fixture
def column(write, values):
    def read(*cells, separator="\t", **options):
        rows = [f"{number}{separator}{cell}\n" for number, cell in enumerate(cells, 11)]
        return values(write(f"id{separator}v\n" + "".join(rows)), "id", "v", **options)["v"]

    return read


def days(*parts):
    return (datetime.datetime(*parts) - datetime.datetime(1970, 1, 1)) / datetime.timedelta(days=1)


@pytest.mark.parametrize(
    ("cells", "expected"),
    [
        (["1,234.5", "2,000", "7"], [1234.5, 2000, 7]),
        (["1.234,5", "2.000", "7"], [1234.5, 2000, 7]),
        (["1,234,567", "1,234"], [1234567, 1234]),
        (["0,125", "1,234"], [0.125, 1.234]),
        (["1.234", "2.345"], [1.234, 2.345]),
        (["1\u00a0234,5", "12 345"], [1234.5, 12345]),
        (["1'234.5", "12,34,567"], [1234.5, 1234567]),
        (["$1,200.50", "-$3", "$-4", "($5.25)", "$ (6)", "7"], [1200.5, -3, -4, -5.25, -6, 7]),
        (["12,5 €", "-3 €"], [12.5, -3]),
        (["12.5%", "3 %", "0"], [0.125, 0.03, 0]),
        (["−1.5", "2.5-", "１２"], [-1.5, -2.5, 12]),
        (["1,5E-3", "2,5"], [0.0015, 2.5]),
        (["1e-3", "+2", " 3 ", ".5"], [0.001, 2, 3, 0.5]),
        (["1", "NA", "n/a", ".", "?", "#N/A", "", "NULL", "2"], [1, *[None] * 7, 2]),
        ([f"{n} kg" for n in range(12)], list(range(12))),
        (["5mg", "10mg"], ["5mg", "10mg"]),
        (["None", "NA", "", " b ", "n/a"], ["None", None, None, "b", "n/a"]),
        (["TRUE", "false", "NA", "True"], ["True", "False", None, "True"]),
        (["1.10", "1.1", "a", "b", "\\N", "c"], ["1.10", "1.1", "a", "b", None, "c"]),
        (["1,5", "#WERT!", "#N/D", "2"], [1.5, None, None, 2]),
        (["2010-11", "2011-12"], ["2010-11", "2011-12"]),
    ],
)
def test_cells_as_people_write_them(cells, expected, column):
    assert column(*cells) == expected


@pytest.mark.parametrize(
    ("cells", "message"),
    [
        (["1", "2", "5.O", "4"], r"'v' holds numbers, but also '5.O' \(in line 4\).*missing=.5.O.*C\(v\)"),
        (["1", "-", "3"], "also '-'"),
        (["1", "None", "3"], "also 'None'"),
        (["1,234", "2,345", "12"], r"'1,234', which is ambiguous.*decimal="),
        (["1.5", "2.5", "3,5"], "decimal point, but has '3,5'"),
        (["1,5", "2,5", "3.5"], "decimal comma, but has '3.5'"),
        (["$1", "$2", "€3"], "€3"),
        (["10%", "20%", "0.3"], "'0.3'"),
        (["01/02/2024", "03/04/2024"], r"'01/02/2024'.*day-first or month-first"),
        (["13/02/2024", "02/13/2024", "14/02/2024"], "day-first dates, but also '02/13/2024'"),
        (["2024-01-01", "2024-02-30", "2024-03-01"], "also '2024-02-30'"),
        (["2024-01-01", "soon", "2024-03-01"], "also 'soon'"),
    ],
)
def test_what_would_be_a_guess_is_refused(cells, message, column):
    with pytest.raises(DataError, match=message):
        column(*cells)


def test_other_columns_settle_the_decimal_mark(write, values):
    assert values(write('y,x\n"1,234",0.5\n"2,345",1.5\n'), "y")["y"] == [1234, 2345]
    assert values(write("y;x\n1,234;0,5\n2,345;1,5\n"), "y")["y"] == [1.234, 2.345]
    assert values(write("y;x\n1.234;0,5\n2.345;1,5\n"), "y")["y"] == [1234, 2345]
    with pytest.raises(DataError, match="ambiguous"):
        values(write("y;x\n1.234;5\n2.345;1\n"), "y")


def test_overrides_of_values(column):
    assert column("1,234", "2,345", decimal=".") == [1234, 2345]
    assert column("1,234", "2.345", decimal=",") == [1.234, 2345]
    assert column("1", "-", "-999.0", "NA", missing=["-", -999]) == [1, None, None, None]
    assert column("1.10", "1.1", "NA", text="v") == ["1.10", "1.1", "NA"]
    assert column("01/02/2024", dates="day-first") == [days(2024, 2, 1)]
    assert column("01/02/2024", dates="month-first") == [days(2024, 1, 2)]
    assert column("20240201", "20240315", dates="%Y%m%d") == [days(2024, 2, 1), days(2024, 3, 15)]


@pytest.mark.parametrize(
    "form",
    [
        "%Y-%m-%d",
        "%Y/%m/%d",
        "%d/%m/%Y",
        "%m/%d/%Y",
        "%d.%m.%Y",
        "%m/%d/%y",
        "%d %B %Y",
        "%d-%b-%y",
        "%d%b%Y",
        "%B %d, %Y",
        "%a, %d %b %Y",
        "%Y-%m-%d %H:%M:%S",
        "%Y-%m-%dT%H:%M:%S.%fZ",
        "%m/%d/%Y %I:%M %p",
        "%d.%m.%Y %H:%M",
        "%d. %m. %Y",
        "%Y. %m. %d.",
        "%d%b%Y:%H:%M:%S",
        "%a %b %d %H:%M:%S %Y",
    ],
)
def test_spellings_of_dates(form, column):
    moments = [datetime.datetime(1999, 12, 31) + datetime.timedelta(days=61 * n, minutes=371 * n) for n in range(30)]
    cells = [moment.strftime(form) for moment in moments]
    expected = [days(*datetime.datetime.strptime(cell, form).timetuple()[:6]) for cell in cells]
    assert column(*cells) == pytest.approx(expected, abs=1e-9, rel=0)


def test_months_quarters_and_time_zones(column):
    assert column("2024-04", "Apr 2024", "2024Q2", "2024M04") == [days(2024, 4, 1)] * 4
    assert column("2024-03-10T01:00-05:00", "2024-03-10T03:00-04:00") == pytest.approx(
        [days(2024, 3, 10, 6), days(2024, 3, 10, 7)], abs=1e-9, rel=0
    )
    assert column("2024-03-10 00:00:00-05:00", "2024-03-11 00:00:00-04:00") == [days(2024, 3, 10), days(2024, 3, 11)]


def test_the_day_numbers_of_a_spreadsheet(write, values):
    path = write("date,income,due\n45292,45000,2024-01-01\n45293.5,52000,45293\n45294,38000,2024-01-03\n")
    source = open_source(path)
    assert (source.kind("date"), source.kind("income")) == ("number", "number")
    assert ['dates="excel"' in str(note) for note in source.notes(["date", "income"])] == [True]
    with pytest.raises(DataError, match='dates="excel"'):
        values(path, "due")
    first = days(2024, 1, 1)
    assert values(path, dates="excel") == {
        "date": [first, first + 1.5, first + 2],
        "income": [45000, 52000, 38000],
        "due": [first, first + 1, first + 2],
    }


def test_a_level_that_may_mean_missing_is_noted(write):
    source = open_source(write("y,g\n1,a\n2,NULL\n3,b\n"))
    list(source.batches(["g"]))
    assert 'missing="NULL"' in str(source.notes(["g"])[0])


def test_a_factor_may_mix_numbers_and_words(column):
    assert column("3.0", "3", "2.50", "4+", "?", "007", factors=["v"]) == ["3", "3", "2.5", "4+", None, "007"]
    assert column("1,5", "2", factors=["v"]) == ["1.5", "2"]


@pytest.mark.usefixtures("small_blocks")
class TestLateSurprises:
    """All of these come well after the rows from which a column is judged."""

    @pytest.mark.parametrize(
        ("usual", "late", "separator", "expected"),
        [
            ("2", "2.6", ",", [2, 2.6]),
            ("2", "2,6", ";", [2, 2.6]),
            ("2", '"1,234.5"', ",", [2, 1234.5]),
            ("2,5", "1.234", ";", [2.5, 1234]),
            ("1,234", "1,5", "\t", [1.234, 1.5]),
            ("2.5", "?", ",", [2.5, None]),
            ("2", "1e30", ",", [2, 1e30]),
            ("", "word", ",", [None, "word"]),
            ("NA", "2024-01-02", ",", [None, days(2024, 1, 2)]),
            ("a", "7", ",", ["a", "7"]),
            ("01/02/2024", "13/02/2024", ",", [days(2024, 2, 1), days(2024, 2, 13)]),
        ],
    )
    def test_are_read(self, usual, late, separator, expected, column):
        found = column(*[usual] * 2000, late, *[usual] * 2000, separator=separator)
        assert found == [expected[0]] * 2000 + [expected[1]] + [expected[0]] * 2000

    @pytest.mark.parametrize(
        ("usual", "late", "separator", "message"),
        [
            ("2", "n.d.", ",", "'n.d.' .in line 2002"),
            ("2", '"1,234"', ",", "ambiguous"),
            ("2", "1.234", ";", "ambiguous"),
            ("2", "5%", ",", "'5%'"),
            ("2", "1,234", ",", "line 2002 has 3 fields"),
            ("True", "maybe", ",", "'maybe'"),
        ],
    )
    def test_are_refused(self, usual, late, separator, message, column):
        with pytest.raises(DataError, match=message):
            column(*[usual] * 2000, late, *[usual] * 2000, separator=separator)

    def test_zoned_hours_after_midnights(self, column):
        found = column(*["2024-01-02 00:00+03:00"] * 2000, "2024-01-02 03:00+03:00")
        assert [found[0], found[-1]] == [days(2024, 1, 1, 21), days(2024, 1, 2)]

    def test_numbers_after_words(self, column):
        with pytest.raises(DataError, match="starts with words"):
            column(*["pending"] * 700, *range(2000))

    def test_an_accent_in_another_encoding(self, write, values):
        path = write(("y,g\n" + "1,a\n" * 20_000 + "2,café\n").encode("cp1252"))
        assert values(path)["g"][-1] == "café"

    def test_an_unlabelled_total(self, write, values):
        with pytest.raises(DataError, match=r"line 5002 looks like a totals row.*footer=1"):
            values(write("y,x\n" + "1.5,2\n" * 5000 + "7500,\n"))


def test_a_fault_in_another_column_does_not_matter(write, values):
    assert values(write("y,a,b\n1,01/02/2024,1\n2,03/04/2024,x\n4,01/01/2024,3\n"), "y") == {"y": [1, 2, 4]}


def test_notes_say_what_was_decided(write):
    source = open_source(write("Title\ny;x;d\n1,5;?;13.01.2024\n2,5;3;01.02.2024\n"), ["y", "x", "d"])
    list(source.batches(source.names))
    notes = " ".join(map(str, source.notes(source.names)))
    for words in ("semicolons", "line 1, above the table", "'y' has a decimal comma", "'x' has '?'", "day-first"):
        assert words in notes
    assert open_source(write("y,x\n1.5,NA\n2,3\n")).notes(["y", "x"]) == ()


def test_iso_weeks_can_be_asked_for_as_days():
    mondays = np.array(["1991-02-04", "2020-12-28", "2019-12-30", "NaT"], "M8[D]")
    found = days_of(["1991 W06", "2020-W53", "2020W01", "2021-W60"], False)
    np.testing.assert_array_equal(found, (mondays - np.datetime64(0, "D")) / np.timedelta64(1, "D"))
