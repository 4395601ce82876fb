import io
import re
import subprocess
import sys
from dataclasses import dataclass
from xml.etree import ElementTree

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from rich.cells import cell_len

from betahat.table import Code, Facts, Page, Shown, Table, number, to_html, to_text

quickly = settings(max_examples=150, deadline=None, derandomize=True)


def cells(columns):
    """The words of each row under the rule."""
    return [line.split() for line in to_text(Table(columns), width=500, whole=True).splitlines()[2:]]


def value(text):
    return float(text.replace(",", ""))


def everywhere(text):
    return Page(text, [text, Code(text), Facts({text: text}), Table({text: [text], "n ": [1.5]}, text, [text])])


@pytest.mark.parametrize(
    ("name", "values", "shown"),
    [
        ("df", [1.0, 1205.0, np.nan], ["1", "1205", "–"]),
        ("n", [5, 1_000_000], ["5", "1,000,000"]),
        ("p_value", [0.0321, 1.234e-34, 0.0, np.nan], ["0.032", "1.2e-34", "<1e-300", "–"]),
        ("t", [-91.9207, 0.0001, -0.0001, np.inf], ["-91.92", "0.00", "0.00", "∞"]),
        ("x", [0.25, 0.5], ["0.25", "0.50"]),
        ("x", [1987.2531, 1987.5012], ["1987.253", "1987.501"]),
        ("r_squared", [0.5, 0.9999987], ["0.5000000", "0.9999987"]),
        ("flag", [True, False], ["yes", "no"]),
        ("day", np.array(["2024-02-29", "NaT"], "datetime64[ns]"), ["2024-02-29", "–"]),
    ],
)
def test_digits_suit_the_column(name, values, shown):
    assert [word for (word,) in cells({name: values})] == shown


@quickly
@given(st.lists(st.floats(-1e300, 1e300, allow_subnormal=False), min_size=1, max_size=6))
def test_every_term_keeps_three_digits_whatever_its_neighbours(estimates):
    rows = cells({"term": ["x"] * len(estimates), "estimate": estimates})
    assert [value(text) for _, text in rows] == pytest.approx(estimates, rel=5.1e-3, abs=0)


@quickly
@given(st.floats(-1e300, 1e300, allow_subnormal=False), st.integers(1, 10))
def test_number_keeps_the_digits_asked_for(x, digits):
    assert value(number(x, digits)) == pytest.approx(x, rel=5.1 * 10.0**-digits, abs=0)


@quickly
@given(st.lists(st.tuples(st.floats(), st.floats(), st.floats()), max_size=4), st.sampled_from(["t", "estimate"]))
def test_any_floats_can_be_shown(rows, name):
    columns = dict(zip([name, "lower", "upper"], np.array(rows).reshape(-1, 3).T, strict=True))
    assert len(cells(columns)) == max(len(rows), 1)


def test_an_interval_is_rounded_so_that_its_ends_differ():
    columns = {"prediction": [25000.5123], "lower": [25000.1234], "upper": [25000.9012]}
    assert cells(columns) == [["25,000.512", "25,000.123", "25,000.901"]]


def test_a_long_table_shows_its_ends_unless_asked_for_whole():
    table = Table({"row": np.arange(1, 1001)})
    lines = [line.strip() for line in repr(table).splitlines()]
    assert lines[11:14] == ["10", "… 980 more rows, 1,000 in all", "991"]
    assert table._repr_html_().count("<tr>") == 22
    assert table.to_text().split()[2:] == [str(row) for row in range(1, 1001)]
    assert to_html(table, whole=True).count("<tr>") == 1001


def test_wide_characters_line_up():
    lines = to_text(Table({"city": ["東京", "Zürich", "e\u0301"], "n": [1, 22, 333]})).splitlines()
    assert set(map(cell_len, lines)) == {11}


@pytest.mark.parametrize("width", [40, 60, 80, 120])
def test_a_narrow_terminal_loses_nothing(width):
    numbers = {f"column{place}": [1000 + place] for place in range(12)}
    words = [f"word{place}" for place in range(30)]
    table = Table({"term": ["x"], "advice": [" ".join(words)], **numbers}, notes=["東" * 90])
    text = to_text(Page("Title", [table, Facts({"label": "text " * 40}), Code("y = 1" + " + 2.5 x" * 30)]), width=width)
    assert max(map(cell_len, text.splitlines())) <= width
    assert {*words, *numbers, *(str(n) for (n,) in numbers.values())} <= set(text.split())
    assert (text.count("東"), text.count("+ 2.5 x")) == (90, 30)


@quickly
@given(st.text(st.sampled_from("a <>&\"'$\x1b\x9b\x07\r\n\t\x00\u202e\ud800東"), max_size=30))
def test_text_cannot_steer_a_terminal_or_a_browser(text):
    assert all(line.isprintable() for line in to_text(everywhere(text), width=40).split("\n"))
    tags = {element.tag for element in ElementTree.fromstring(to_html(everywhere(f"<i>{text}"))).iter()}
    assert "i" not in tags
    assert "table" in tags


@pytest.mark.parametrize("between", [", ", " - ", "-", "/", ":", " ~ ", ". ", " = 3 + 2 "])
def test_right_to_left_names_are_isolated_one_by_one(between):
    names = ["دخل 2020 سنوي", "الوزن (كغ)", "גיל_2"]
    assert re.findall("<bdi>(.*?)</bdi>", to_html(between.join(names))) == names


def test_a_command_stays_on_one_line():
    command = "betahat fit 'y ~ 1" + " + x" * 40 + "' data.csv"
    assert to_text(Code(command, unbroken=True), width=40).strip() == command


def test_colour_adds_only_escape_codes():
    page = everywhere("some text")
    coloured = to_text(page, colour=True)
    assert "\x1b[1m" in coloured
    assert re.sub(r"\x1b\[\d+m", "", coloured) == to_text(page)


def test_a_frozen_dataclass_shows_its_page():
    @dataclass(frozen=True, repr=False)
    class Answer(Shown):
        f: float

        def page(self):
            return Page("Test", ["", Facts({"F": number(self.f)}), Page("Why", ["Because."])])

    assert repr(Answer(2.5)) == str(Answer(2.5)) == "Test\n\nF  2.5\n\nWhy\n\nBecause."
    assert '<h4 class="bh-title">Why</h4>' in Answer(2.5)._repr_html_()


def test_a_console_that_lacks_a_sign_gets_ascii(monkeypatch):
    monkeypatch.setattr(sys, "stdout", io.TextIOWrapper(io.BytesIO(), "cp1252"))
    assert str(Table({"R²": [np.inf]})).split() == ["R²", "--", "inf"]


def test_printing_loads_no_heavy_library():
    code = "import sys; from betahat.table import Table; repr(Table({'x': [1.5]})); print(*sys.modules)"
    loaded = subprocess.check_output([sys.executable, "-c", code], text=True).split()
    assert "betahat.table" in loaded
    assert not {"polars", "pandas", "rich.console", "xlsxwriter"} & set(loaded)


def test_sentences_that_would_be_cramped_go_under_their_row():
    verdict = "The residuals bend with age, so a straight line misses part of the pattern."
    table = Table({"check": ["curvature", "outliers"], "verdict": [verdict, "None."], "p_value": [0.001, 0.5]})
    assert to_text(table, width=50).splitlines()[2:] == [
        "curvature   0.0010",
        "  verdict: The residuals bend with age, so a",
        "    straight line misses part of the pattern.",
        "outliers     0.500",
        "  verdict: None.",
    ]
    assert to_text(table, width=120).splitlines()[2].split("  ")[1] == verdict
    assert 'data-name="p_value"' in to_html(table)
