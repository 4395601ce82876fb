"""The commands that question a fit give the library's answers."""

import json
from pathlib import Path

import pytest
from click.testing import CliRunner

import betahat as bh
from betahat.cli import main
from betahat.table import plain

MIXED = str(Path(__file__).parents[1] / "reference/mixed.csv")


def run(*words, status=0):
    result = CliRunner().invoke(main, list(map(str, words)), catch_exceptions=False)
    assert result.exit_code == status, result.output
    return result


def answer(*words):
    assert run(*words).stdout
    return json.loads(run(*words, "--json").stdout)


def test_anova_and_test_from_data_or_a_saved_model(tmp_path):
    fit = bh.fit("y ~ x * b", MIXED)
    fit.save(tmp_path / "model.json")
    for source in (["y ~ x * b", MIXED], [tmp_path / "model.json"]):
        assert answer("anova", *source, "--type", 3) == plain(fit.anova(3))
        assert answer("anova", *source, "--overall") == plain(fit.sums_of_squares())
        assert answer("test", *source, "-H", "x:b", "-H", "x = 1") == plain(fit.test("x:b", "x = 1"))
    assert "no term 'q'" in run("test", "y ~ x", MIXED, "-H", "q", status=2).stderr


def test_compare_uses_the_rows_that_all_models_have(tmp_path):
    expected = bh.fit("y ~ x + m", MIXED, cov="HC1").test("m").f
    for pair in (["y ~ x", "y ~ x + m"], ["y ~ x + m", "y ~ x"]):
        assert answer("compare", *pair, MIXED, "--cov", "HC1")["f"] == pytest.approx(expected)
    three = answer("compare", "y ~ 1", "y ~ x", MIXED, "--and", "y ~ x + m")
    assert [test["df_resid"] for test in three["tests"]] == [185, 184]
    assert "not nested" in run("compare", "y ~ u", "y ~ x + z", MIXED, status=2).stderr
    run("compare", "y ~ u", "y ~ x + z", MIXED, "--no-test", "-o", tmp_path / "models.md")
    assert "Adjusted R²" in (tmp_path / "models.md").read_text()
    for name, formula in (("small", "y ~ x"), ("big", "y ~ x + b")):
        bh.fit(formula, MIXED).save(tmp_path / name)
    assert answer("compare", tmp_path / "small", tmp_path / "big")["df"] == 2


def test_posterior_is_reproducible(tmp_path):
    asked = ["--derive", "exp(x)", "--probability", "z > 0", "--region", "x", "--region", "z", "--correlations"]
    found = answer("posterior", "log(y) ~ x + z", MIXED, *asked, "--case", "x=1, z=2", "-o", tmp_path / "draws.csv")
    posterior = bh.fit("log(y) ~ x + z", MIXED).posterior(seed=0)
    assert found["derive"] == plain(posterior.derive("exp(x)").summary())
    assert found["region"]["outside_zero"] == posterior.contour_probability("x", "z")
    assert [row["quantity"] for row in found["predict"]] == ["log(y), case 1", "y, case 1"]
    assert len((tmp_path / "draws.csv").read_text().splitlines()) == 10_001


def test_probability():
    expected = plain(bh.fit("log(y) ~ x", MIXED).probability("y > 30", {"x": 9}))
    assert answer("probability", "log(y) ~ x", MIXED, "--event", "y > 30", "--case", "x=9") == expected
    assert len(answer("probability", "y ~ x", MIXED, "--event", "y > 30", "--new", MIXED)) == 200


def test_population(tmp_path):
    stated = ["population", "income ~ school + work + female", "--coef", "15, 0.8, 0.5, -3", "--sigma", 9]
    case = ["--case", "school=16, work=0, female=1"]
    assert answer(*stated, *case)[0]["prediction"] == pytest.approx(24.8)
    assert answer(*stated, *case, "--event", "income > 40")[0]["probability"] == pytest.approx(0.04562, abs=5e-6)
    assert [row["school"] for row in answer(*stated, *case, "--simulate", 2)] == [16, 16]
    named = ["population", "y ~ b", MIXED, "--coef", "Intercept=1, b[T.east]=2, b[T.west]=0", "--sigma", 0.01]
    run(*named, "--levels", "b=north,east,west", "--simulate", 1, "-o", tmp_path / "made.csv")
    assert bh.fit("y ~ b", tmp_path / "made.csv").coef["Intercept"] == pytest.approx(3, abs=0.01)
    assert "--coef" in run("population", "y ~ x", "--coef", "1, x=2", "--sigma", 1, "--case", "x=1", status=2).stderr
