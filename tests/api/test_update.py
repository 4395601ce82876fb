"""update(), without(), exclude= and label= against fits to frames that were cut by hand."""

from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pandas as pd
import pytest
from click.testing import CliRunner
from numpy.testing import assert_allclose

import betahat as bh
from betahat.cli import main


@pytest.fixture
def data():
    rng = np.random.default_rng(0)
    frame = pd.DataFrame(rng.uniform(1, 2, (30, 4)), columns=list("yxzw"))
    return frame.assign(g=list("abc") * 10, name=[f"p{i}" for i in range(30)], code=range(30, 0, -1))


def assert_same(fit, other):
    assert fit.n == other.n
    assert_allclose(fit.coefficients()["std_error"], other.coefficients()["std_error"], rtol=1e-9)
    assert_allclose(fit.residuals, other.residuals, atol=1e-12)


@pytest.mark.parametrize(
    ("old", "change", "new"),
    [
        ("y ~ x", ". ~ . + z", "y ~ x + z"),
        ("y ~ x * g", "~ . - x:g", "y ~ x + g"),
        ("y ~ x + z", "log(.) ~ . * g", "log(y) ~ x + z + g + x:g + z:g"),
        ("y - z ~ x", "./w ~ .", "(y - z)/w ~ x"),
        ("y ~ 0 + x + offset(w)", ". ~ . + z", "y ~ 0 + x + z + offset(w)"),
        ("y ~ 0 + x", ". ~ . + 1", "y ~ x"),
        ("y ~ 1", ". ~ . + x", "y ~ x"),
        ("y ~ . - code", ". ~ . - w", "y ~ x + z + g"),
        ("y ~ x", "z ~ x*g", "z ~ x*g"),
    ],
)
def test_a_dot_stands_for_what_the_fit_had(data, old, change, new):
    fit = bh.fit(old, data).update(change)
    assert fit.formula == new
    assert_same(fit, bh.fit(new, data))


def test_options_stay_until_they_are_changed(data):
    fit = bh.fit("y ~ x", data, weights="w", cov="HC3", exclude=4)
    rest = data.drop(3)
    assert_same(fit.update(". ~ . + z"), bh.fit("y ~ x + z", rest, weights="w", cov="HC3"))
    assert_same(fit.update(cluster="g"), bh.fit("y ~ x", rest, weights="w", cluster="g"))
    assert_same(fit.update(weights=None, cov=None, exclude=None), bh.fit("y ~ x", data))
    assert_same(fit.update(cov="HAC(2)").without(5), bh.fit("y ~ x", rest.drop(4), weights="w", cov="HAC(2)"))
    with pytest.raises(bh.BetahatError, match="'weights'"):
        fit.update(weight="w")


@pytest.mark.parametrize("formula", ["y ~ poly(x, 2) + g", "log(y) ~ scale(x)", "I(g == 'a') ~ x"])
def test_excluded_rows_are_gone_and_the_others_keep_their_numbers(data, formula, tmp_path):
    data.loc[[6, 20], "y"] = np.nan
    data.to_csv(tmp_path / "d.csv", index=False)
    expected = bh.fit(formula, data.drop([6, 17]))
    with ThreadPoolExecutor(2) as executor:
        fits = [bh.fit(formula, tmp_path / "d.csv", executor=executor, exclude=[7, 18])]
    fits += [bh.fit(formula, data, label="name").without("p6").without(np.array([18]))]
    fits += [bh.fit(formula, data.set_index("name"), exclude=["p6", "p17"])]
    for fit in fits:
        assert_same(fit, expected)
        assert fit.dropped == {"excluded": 2} | ({"missing y": 1} if "y" in formula else {})
        assert {19, 30} <= set(fit.rows()["row"]) and 18 not in fit.rows()["row"]
        assert bh.compare(formula.split("~")[0] + "~ 1", fit).p_value == pytest.approx(expected.f_p_value)


def test_an_excluded_row_is_still_the_lag_of_the_next(data):
    by_hand = bh.fit("y ~ before", data.assign(before=data.y.shift()).drop(9))
    assert_same(bh.fit("y ~ lag(y)", data, exclude=10), by_hand)


def test_a_number_that_is_also_a_label_is_asked_about(data):
    with pytest.raises(bh.ModelError, match=r'exclude="row 3" or exclude="code=3"'):
        bh.fit("y ~ x", data, label="code", exclude=3)
    assert_same(bh.fit("y ~ x", data, label="code", exclude="row 3"), bh.fit("y ~ x", data.drop(2)))
    assert_same(bh.fit("y ~ x", data, label="code", exclude="code=3"), bh.fit("y ~ x", data.drop(27)))
    assert_same(bh.fit("y ~ x", data, label="g", exclude="a"), bh.fit("y ~ x", data[data.g != "a"]))


@pytest.mark.parametrize(
    ("options", "words"),
    [
        ({"exclude": 0}, "counted from 1"),
        ({"exclude": [31]}, "30 rows"),
        ({"exclude": "p3"}, "label="),
        ({"exclude": "q13", "label": "name"}, "No row has the label"),
        ({"exclude": [True, False]}, "numbers"),
    ],
)
def test_a_row_that_is_not_there_is_refused(data, options, words):
    with pytest.raises(bh.BetahatError, match=words):
        bh.fit("y ~ x", data, **options)


def test_the_command_excludes_and_a_saved_model_holds_no_label(data, tmp_path):
    data.assign(name=data.name + "secret").to_csv(tmp_path / "d.csv", index=False)
    words = ["fit", "y ~ x", str(tmp_path / "d.csv"), "--label", "name", "--exclude", "p6secret", "--exclude", "18"]
    result = CliRunner().invoke(main, [*words, "--save", str(tmp_path / "m.json")])
    assert "rows 7 and 18" in result.output
    assert "secret" not in (tmp_path / "m.json").read_text()
    assert bh.load(tmp_path / "m.json").coef["x"] == pytest.approx(bh.fit("y ~ x", data.drop([6, 17])).coef["x"])
