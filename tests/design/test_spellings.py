"""The formulas that users of R and patsy type: each fits as it does in R, or is told what to write."""

import json
import re
from pathlib import Path

import numpy as np
import polars as pl
import pytest
from numpy.testing import assert_allclose

import betahat as bh

R = json.loads((Path(__file__).parents[1] / "reference/splines.json").read_text())
DATA = pl.DataFrame(R["data"], strict=False).with_columns(pl.col("date").str.to_date())


@pytest.mark.parametrize("case", R["functions"], ids=lambda case: case["term"])
def test_against_r(case):
    fit = bh.fit(f"y ~ {case['term']}", DATA)
    assert_allclose(list(fit.coef.values()), case["coef"], rtol=1e-9)


@pytest.mark.parametrize(
    ("term", "words"),
    [
        ("df$x", "column alone"),
        ("df['x']", "column alone"),
        ("price [usd]", "backticks"),
        ("s(x)", "ns(x, df=4)"),
        ("cr(x, df=4)", "ns(x, df=4)"),
        ("te(x, z)", "cross two splines"),
        ("interaction(g, k)", "a:b"),
        ("C(g, Sum)", "against a baseline"),
        ("C(g, Sum())", "against a baseline"),
        ("ordered(k)", "against a baseline"),
        ("I(x - mean(x))", "center(x)"),
        ("I(x - x.mean())", "center(x)"),
        ("max(x, 0)", "pmax(x, 0)"),
        ("x.shift(1)", "lag(x, k)"),
        ("g.isin(['p'])", "%in%"),
        ("I(g in ['p'])", "%in%"),
        ("I(x > 1 and z < 3)", "&"),
        ("I(x > 1 && z < 3)", "&"),
        ("I(x if u > 0 else 0)", "ifelse"),
        ("I(g = 'p')", "not the arguments"),
        ("t %% 7", "inside I()"),
        ("c(g)", "with a capital"),
        ("I(x + c(1, 2))", "another call"),
        ("relevel(factor(k), ref=2)", 'write "2"'),
        ("factor(g, levels=c('p', 'q'))", "where g is 'r'"),
        ("as.numeric(g)", "number is needed"),
        ("logit(x)", "between 0 and 1"),
        ("log(x, 1)", "base"),
        ("ifelse(u > 0, 'a', 0)", "two numbers or two quoted"),
        ("ifelse(u < 0, log(u), 0)", "log(u) has no finite value in row 2"),
        ("I(x*scale(pi))", "needs a column"),
        ("ifelse(1, 'a', 'b')", "needs a column"),
        ("x | floor(2)", "Only factors"),
        ("pi", "no column 'pi'"),
    ],
)
def test_the_rest_is_told_what_to_write(term, words):
    with pytest.raises(bh.BetahatError, match=re.escape(words)):
        bh.fit(f"y ~ {term}", DATA)


def test_a_column_named_pi_wins(tmp_path):
    data = DATA.rename({"z": "pi"})
    assert_allclose(bh.fit("y ~ I(pi*x)", data).fitted, bh.fit("y ~ x:z", DATA).fitted)
    assert_allclose(bh.fit("y ~ I(np.pi*x)", data).fitted, bh.fit("y ~ x", DATA).fitted)
    bh.fit("y ~ I(pi*x)", DATA).save(tmp_path / "model.json")
    assert_allclose(bh.load(tmp_path / "model.json").predict(data)["prediction"], bh.fit("y ~ x", DATA).fitted)


def test_a_long_list_of_values():
    fit = bh.fit(f"y ~ I(t %in% {list(range(0, 4000, 2))})", DATA)
    assert_allclose(fit.fitted, bh.fit("y ~ I(t %% 2)", DATA).fitted)


def test_ifelse_has_the_slope_of_the_branch_that_it_takes():
    u = np.linspace(-2, 2, 41)
    fit = bh.fit("y ~ ifelse(u > 0, log(u), 0)", {"u": u, "y": np.cos(7 * u)})
    slopes = [fit.slopes("u", at={"u": at})["slope"][0] for at in (-1, 0.5)]
    assert_allclose(slopes, [0, 2 * list(fit.coef.values())[1]])
