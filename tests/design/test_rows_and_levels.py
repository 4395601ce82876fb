import datetime

import numpy as np
import pandas as pd
import polars as pl
import pytest

import betahat as bh

Y = [2.0, 1, 4, 3, 7, 5, 8, 9]
X = [1.0, 2, 3, 4, 5, 6, 7, 9]


def test_dropped_rows_are_counted_by_their_first_cause():
    data = {"y": [None, *Y[1:]], "x": [np.nan, np.nan, *X[2:]], "w": [1, 1, 0, None, 1, 1, 1, 1], "unused": [None] * 8}
    fit = bh.fit("y ~ x", data, weights="w")
    assert fit.dropped == {"missing y": 1, "missing x": 1, "missing w": 1, "zero weight": 1}
    assert (fit.n, len(fit.residuals)) == (4, 4)
    assert "4 rows dropped: 1 with missing y" in str(fit)


def test_a_dropped_row_gives_no_level_no_state_and_no_error():
    data = {"y": [None, *Y[1:]], "x": [-1, *X[1:]], "g": list("abcbcbcb")}
    fit = bh.fit("y ~ center(log(x)) + g", data)
    assert fit.coef == pytest.approx(bh.fit("y ~ center(log(x)) + g", {k: v[1:] for k, v in data.items()}).coef)


@pytest.mark.parametrize(
    ("g", "levels"),
    [
        (["b", "A", "c", "B2"], ["b", "B2", "c"]),
        (["x10", "x2", "x1", "x1"], ["x2", "x10"]),
        (pd.Categorical(["lo", "hi", "mid", "lo"], ["none", "lo", "mid", "hi"]), ["mid", "hi"]),
        ([True, False, True, False], ["True"]),
        ([10, -2, 1.5, -10], ["-2", "1.5", "10"]),
        (np.array([0.1, 0.3, 0.1, 2], np.float32), ["0.3", "2"]),
        ([datetime.date(2024, 1, d) for d in (9, 2, 2, 9)], ["2024-01-09"]),
    ],
)
def test_the_order_of_levels(g, levels):
    fit = bh.fit("y ~ C(g)", {"y": Y, "g": g.take(np.arange(8) % 4) if hasattr(g, "take") else g * 2})
    assert list(fit.coef)[1:] == [f"C(g)[T.{level}]" for level in levels]


def test_levels_that_differ_in_case():
    data = {"y": Y, "g": ["North", "north ", "south", "south"] * 2}
    with pytest.raises(bh.DataError, match=r"'North' and 'north'.*lower\(g\).*C\(g\)"):
        bh.fit("y ~ g", data)
    assert (len(bh.fit("y ~ lower(g)", data).coef), len(bh.fit("y ~ C(g)", data).coef)) == (2, 3)


def test_comparisons_give_0_and_1():
    data = {"y": Y, "x": X, "g": list("abababcc"), "on": [True, False] * 4}
    by_hand = {"y": Y, "u": [0, 0, 1, 0, 1, 0, 1, 1], "v": [1, 0, 3, 0, 5, 0, 7, 0]}
    found = bh.fit('y ~ I(x > 2 & g != "b") + I(on * x)', data).coef
    assert list(found.values()) == pytest.approx(list(bh.fit("y ~ u + v", by_hand).coef.values()))


@pytest.mark.parametrize(
    "days",
    [
        pd.date_range("2024-01-01", periods=8),
        pd.date_range("2024-01-01", periods=8, tz="Asia/Tokyo"),
        pd.period_range("2024-01-01", periods=8),
        pl.date_range(datetime.date(2024, 1, 1), datetime.date(2024, 1, 8), eager=True),
        [datetime.date(2024, 1, d) for d in range(1, 9)],
        [f"2024-01-0{d}" for d in range(1, 9)],
    ],
)
def test_dates_are_days_since_1970(days):
    fit = bh.fit("y ~ day", {"y": Y, "day": days})
    assert list(fit.coef.values()) == pytest.approx(np.polyfit(19723 + np.arange(8), Y, 1)[::-1])
    assert fit.predict({"day": "2024-01-02"})["prediction"] == pytest.approx(fit.fitted[1])


@pytest.mark.parametrize(
    ("formula", "column", "weights", "words"),
    [
        ("y ~ log(c)", [1, 2, None, 0, 1, 2, 3, 4], None, r"log\(c\) has no finite value in row 4, where c is 0"),
        ("y ~ I(1 / (c - 3))", X, None, "row 3, where c is 3.*divides by zero"),
        ("y ~ I(log(c - 1) > 0)", X, None, "row 1"),
        ("y ~ exp(c * 100)", X, None, "row 8, where c is 9"),
        ("y ~ scale(sqrt(2 - c))", X, None, "row 3"),
        ("y ~ c", [1, 2, np.inf, 0, 1, 2, 3, 4], None, "'c' is inf in row 3"),
        ("y ~ c", np.array(X) * 1e200, None, "c are too large"),
        ("y ~ c", np.array(X) * 1e-200, None, "c are too small"),
        ("y ~ 1", [1, 2, -1, 0, 1, 2, 3, 4], "c", "'c' is -1 in row 3"),
        ("y ~ 1", list("abababab"), "c", "weights column 'c' must hold numbers"),
        ("y ~ c", ["1", "2.5", "3", "4", "5.O", "6", "7", "8"], None, "'c' holds numbers, except for '5.O'"),
        ("y ~ log(c)", [1, 2, 3, 4, "n.a", 6, 7, 8], None, "except for 'n.a'"),
        ("y ~ c", ["1.5", "2.5"] * 4, None, "numbers stored as text"),
        ("y ~ c", ["01/02/2024", "02/02/2024"] * 4, None, "dates stored as text"),
        ("c ~ y", list("abababab"), None, "A number is needed"),
        ("y ~ c", [[1]] * 8, None, "neither numbers"),
        ("y ~ c", [None] * 8, None, "No row .* 8 with missing c"),
        ("y ~ c", [1, 2], None, "differ in length"),
        ("y ~ c", list("abcdefgh"), None, None),
        ("y ~ c + I(y > 3)", list("abcdefgh"), None, "9 coefficients but only 8 usable rows.*identifier"),
        ('y ~ C(c, baseline="bb")', ["aa", "bbb"] * 4, None, "Did you mean 'bbb'"),
        ("y ~ poly(c, 2)", [1, 2] * 4, None, "allow degree 1"),
        ("y ~ scale(c)", [0.1] * 8, None, "constant"),
    ],
)
def test_bad_values(formula, column, weights, words):
    if words is None:
        assert bh.fit(formula, {"y": Y, "c": column}).df_resid == 0
        return
    with pytest.raises(bh.BetahatError, match=words):
        bh.fit(formula, {"y": Y, "c": column}, weights)


def test_the_row_of_a_fault_deep_in_a_large_frame():
    x = np.ones(600_000)
    x[[5, 400_000, 500_000]] = np.nan, -3, -4
    with pytest.raises(bh.DataError, match="row 400,001, where x is -3"):
        bh.fit("x ~ log(x)", {"x": x})


def test_an_identifier_as_a_factor_is_named():
    n = 50_000
    data = pl.DataFrame({"y": np.arange(n), "customer": [f"c{i}" for i in range(n)], "a": np.arange(n) % 211})
    with pytest.raises(bh.LimitError, match=r"customer has .* identifier"):
        bh.fit("y ~ customer", data)
    with pytest.raises(bh.LimitError, match=r"C\(a\):C\(b\)"):
        bh.fit("y ~ C(a) * C(b)", data.with_columns(b=pl.col("y") % 199))


def test_no_rows():
    with pytest.raises(bh.DataError, match="no rows"):
        bh.fit("y ~ x + g", pl.DataFrame(schema={"y": float, "x": float, "g": str}))


@pytest.mark.parametrize("other", ["New  York", "New\tYork", "Ｎew York", "New York\x00", "New\u200d york"])
def test_levels_that_look_alike(other):
    with pytest.raises(bh.DataError, match=r"differ only in spacing.*C\(g\)"):
        bh.fit("y ~ g", {"y": Y, "g": ["New York", other, "Lima", "Lima"] * 2})


@pytest.mark.parametrize("form", ["{}.5K", "{}.5±0.1", "'{}.25", "{}.5D+02"])
def test_numbers_with_marks_are_not_taken_for_levels(form):
    with pytest.raises(bh.DataError, match=r"numbers with other marks.*C\(g\)"):
        bh.fit("y ~ g", {"y": np.arange(60), "g": [form.format(n % 30) for n in range(60)]})


def test_ranges_are_levels():
    assert len(bh.fit("y ~ g", {"y": np.arange(60), "g": [f"{n % 30}.0-{n % 30}.9" for n in range(60)]}).coef) == 30
