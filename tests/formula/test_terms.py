import numpy as np
import pytest

import betahat as bh
from betahat.design.transforms import FUNCTIONS
from betahat.formula.terms import expand, mentions
from betahat.sources.base import find_column

COLUMNS = ("y", "a", "b", "c", "d", "sale price", "lot.area", "Größe", "क्षेत्र", "a`b")


def expanded(text, columns=COLUMNS):
    return expand(text, columns, lambda name: find_column(name, columns), functions=FUNCTIONS)


@pytest.mark.parametrize(
    ("right", "terms"),
    [
        ("a*b*c", "a b c a:b a:c b:c a:b:c"),
        ("b:a + a + b", "a b b:a"),
        ("a/b/c", "a a:b a:b:c"),
        ("(a + b)/c", "a b a:b:c"),
        ("a + b %in% a", "a a:b"),
        ("(a + b + c)^2 - a:c", "a b c a:b b:c"),
        ("(a + b)**9", "a b a:b"),
        ("a:a + a", "a"),
        ("a*b - b:a", "a b"),
        ("I(a^2) + I(a**2) + np.log(b) + log( b )", "I(a^2) np.log(b)"),
        ("lag(log(a), 2) + log(lag(lag(a), k=1))", "lag(log(a),2)"),
        ("lot.area + größe + क्षेत्र + `a``b`", "lot.area größe क्षेत्र a`b"),
        ("a +\n  b", "a b"),
    ],
)
def test_terms(right, terms):
    assert [term.name.replace(" ", "") for term in expanded(f"y ~ {right}").terms] == terms.split()


@pytest.mark.parametrize(
    ("right", "intercept"),
    [("a", True), ("0 + a", False), ("a - 1", False), ("-1 + a", False), ("a + -1", False), ("a - 1 + 1", True)],
)
def test_intercept(right, intercept):
    assert expanded(f"y ~ {right}").intercept == intercept


def test_a_dot_leaves_out_the_response_and_the_columns_with_a_role():
    data = {"y": [1.0, 3, 2, 5, 4], "x": [1, 2, 3, 4, 6], "w": [1, 2, 1, 2, 1]}
    assert list(bh.fit("log(y) ~ .", data, weights="W").coef) == ["Intercept", "x"]


def test_columns_used_only_as_factors_are_known_before_the_data_is_opened():
    assert mentions('y ~ C(a) + lower(b):c + I(d == "x") + C(c)', FUNCTIONS) == (
        ("y", "a", "b", "c", "d"),
        {"a", "b", "d"},
    )


@pytest.mark.parametrize(
    ("text", "words", "marked"),
    [
        ("y ~ a + b^2", "I(b^2)", "b^2"),
        ("y ~ log(a)^2", "I(log(a)^2)", "log(a)^2"),
        ("y ~ a + lgo(b)", "'log'", "lgo"),
        ("y ~ a + lot.aera", "'lot.area'", "lot.aera"),
        ("y ~ sale price", "backticks", "price"),
        ("y ~ a + * b", "a column's name", "*"),
        ("y ~ 2*a", "I()", "2"),
        ("y ~ a + y", "response", "y"),
        ("y ~ a + (1 | b)", "random effects", "|"),
        ("y ~ a | b | c", "one |", "|"),
        ("y ~ a | b ~ c", "instrumental", "~"),
        ("y ~ a + (b ~ c)", "instrumental", "~"),
        ("y ~ a > 1", "I(x > 0)", ">"),
        ("y ~ log(C(a))", "term of its own", "C(a)"),
        ("y ~ poly(a, 2.5)", "whole number", "poly(a, 2.5)"),
        ("y ~ lag(a, -1)", "whole number", "lag(a, -1)"),
        ("y ~ C(a, ref=1)", "C(x, baseline, levels=)", "C(a, ref=1)"),
        ("y ~ a:offset(b)", "offset", "offset(b)"),
        ("y ~ `a + b", "never closed", "`"),
        ("y ~ a.__class__()", "no function", "a.__class__"),
    ],
)
def test_an_error_points_at_its_place(text, words, marked):
    with pytest.raises(bh.FormulaError) as caught:
        expanded(text)
    message, shown, marks = str(caught.value).split("\n")
    assert words in message
    assert shown[marks.index("^") : len(marks)] == marked


LETTERS = [f"x{letter}" for letter in "abcdefghijklmnopqrstuvwxyz"]


@pytest.mark.parametrize(
    "right",
    [
        f"({' + '.join(LETTERS)})^26",
        "*".join(LETTERS),
        " + ".join([f"({' + '.join(LETTERS)})^3"] * 500),
        "(" * 5000 + "xa" + ")" * 5000,
        "I(" + "-" * 5000 + "xa)",
        "I(" + "*".join(["xa"] * 5000) + ")",
        "I(" + "^".join(["xa"] * 5000) + ")",
        "xa + " * 100_000 + "xb",
    ],
    ids=range(8),
)
def test_limits(right):
    with pytest.raises(bh.LimitError):
        expanded(f"y ~ {right}", ("y", *LETTERS))


def test_two_thousand_terms():
    rng = np.random.default_rng(0)
    x = rng.normal(size=(2000, 4000))
    y = x[7] + rng.normal(size=4000)
    fit = bh.fit("y ~ " + " + ".join(f"x{j}" for j in range(2000)), {"y": y, **{f"x{j}": x[j] for j in range(2000)}})
    residuals = y - fit.coef["Intercept"] - np.array(list(fit.coef.values())[1:]) @ x
    assert np.abs(x @ residuals).max() < 1e-8  # the normal equations
    assert fit.sse == pytest.approx(residuals @ residuals)
