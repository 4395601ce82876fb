"""The delta method, lack of fit, the matrices and chains of models."""

import json
from pathlib import Path

import numpy as np
import polars as pl
import pytest
from click.testing import CliRunner
from scipy import stats

import betahat as bh
from betahat.cli import main
from betahat.inference import matrices

MIXED = Path(__file__).parent.parent / "reference/mixed.csv"
R = json.loads(MIXED.with_name("inference.json").read_text())


@pytest.mark.parametrize("cov", R["delta"])
def test_the_delta_method_against_r(cov):
    fit, expected = bh.fit("y ~ x + z + u", MIXED, cov=cov), R["delta"][cov]
    table = fit.derive(expected["expression"], level=0.9)
    for name in ("estimate", "std_error"):
        assert table[name] == pytest.approx(expected[name], rel=1e-9)
    assert table["upper"] == pytest.approx(table["estimate"] + stats.t.ppf(0.95, fit.df_resid) * table["std_error"])


def test_a_divisor_that_may_be_zero_is_named():
    fit = bh.fit("y ~ x + z", {"y": [1, 3, 2, 5, 4, 7, 7], "x": range(7), "z": [1, 1, 0, 0, 1, 0, 1]})
    assert fit.p_values["z"] > 0.05 > fit.p_values["x"]
    assert [len(fit.derive(text).notes) for text in ("x / z", "x * z^-1", "z / x")] == [2, 2, 1]


@pytest.mark.parametrize(
    ("text", "words"),
    [
        ("x > 0", "smooth"),
        ("2", "no coefficient"),
        ("log(-x)", "no finite value at the estimates"),
        ("exp(x - x)", "needs a slope"),
        ("exp(total)", "cannot be estimated"),
        ("sigma", "no coefficient 'sigma'"),
        (3, "Expected text"),
        ([], "at least one"),
    ],
)
def test_what_cannot_be_derived(text, words):
    with pytest.raises(bh.BetahatError, match=words):
        bh.fit("y ~ x + z + u + total" if "total" in str(text) else "y ~ x", MIXED).derive(text)


def test_a_robust_fit_is_not_sent_to_the_posterior():
    for text in ("x / z = 2", "x > 0"):
        with pytest.raises(bh.FormulaError) as error:
            bh.fit("y ~ x + z", MIXED, cov="HC3").test(text)
        assert "posterior" not in str(error.value)


@pytest.mark.parametrize("case", R["lack_of_fit"], ids=lambda case: case["formula"])
def test_lack_of_fit_against_r(case):
    test = bh.fit(case["formula"], MIXED, weights="w" if case["weighted"] else None).lack_of_fit()
    assert [test.f, test.df, test.df_resid, test.p_value] == pytest.approx(case["test"], rel=1e-9)


def test_a_small_pure_error_keeps_its_digits_over_many_blocks():
    rng = np.random.default_rng(0)
    x = rng.integers(0, 5000, 200_000)
    y = (x / 1000) ** 2 + rng.normal(0, 1e-6, len(x))
    pure = np.square(y - (np.bincount(x, y) / np.bincount(x))[x]).sum()
    test = bh.fit("y ~ x", {"x": x, "y": y}).lack_of_fit()
    assert (test.table["sum_sq"][1], test.df) == (pytest.approx(pure, rel=1e-7), 4998)


@pytest.mark.parametrize(
    ("formula", "words"),
    [("y ~ z", "needs replicates"), ("y ~ C(x)", "meets every mean"), ("y ~ 1", "no predictors"), ("v ~ x", "exactly")],
)
def test_where_there_is_no_test_of_lack_of_fit(formula, words):
    data = {"x": [1, 1, 2, 2, 3, 3], "z": range(6), "y": [1, 2, 4, 3, 9, 7], "v": [0.1, 0.1, 0.7, 0.7, 0.3, 0.3]}
    with pytest.raises(bh.ModelError, match=words):
        bh.fit(formula, data).lack_of_fit()


@pytest.mark.parametrize("case", R["matrices"], ids=lambda case: case["formula"])
def test_the_matrices_against_r(case):
    fit = bh.fit(case["formula"], MIXED)
    x, xtx, xty, inverse, covariance = (
        np.column_stack([column for name, column in fit.design(matrix).items() if name != "term"])
        for matrix in ("X", "X'X", "xty", "inverse", "covariance")
    )
    assert (fit.design().columns, len(x)) == (tuple(fit.coef), case["rows"])
    assert x[:4] == pytest.approx(np.array(case["first_rows"]), rel=1e-9)
    assert xtx == pytest.approx(np.array(case["XtX"]), rel=1e-9, abs=1e-9)
    assert (inverse @ xty)[:, 0] == pytest.approx(list(fit.coef.values()))
    assert covariance == pytest.approx(fit.sigma**2 * np.linalg.inv(xtx), rel=1e-8, abs=1e-10)


def test_x_is_exact_for_many_levels_and_keeps_the_frames_index():
    houses = bh.example("houses").to_pandas().iloc[::-1]
    fit = bh.fit("price ~ neighborhood + latitude * type", houses)
    x = fit.design().to_pandas()
    assert x["latitude:type[T.duplex]"].equals(houses["latitude"] * (houses["type"] == "duplex"))
    assert x.to_numpy() @ list(fit.coef.values()) == pytest.approx(fit.fitted)
    assert fit.design("XtX")["Intercept"][:28].tolist() == x.sum()[:28].tolist()


def test_an_x_too_large_for_memory_still_goes_to_a_file(monkeypatch, tmp_path):
    monkeypatch.setattr(matrices, "MOST_NUMBERS", 100)
    monkeypatch.setattr(matrices, "_PIECE_NUMBERS", 1000)
    with pytest.raises(bh.LimitError, match="betahat design"):
        bh.fit("price ~ area", bh.example("houses")).design()
    CliRunner().invoke(main, ["design", "price ~ area", "example:houses", "-o", str(tmp_path / "x.csv")])
    assert pl.read_csv(tmp_path / "x.csv")["area"].to_list() == bh.example("houses")["area"].to_list()


def test_a_chain_of_models_against_r():
    largest = bh.fit("y ~ x + z + u", MIXED)
    for test in (bh.compare("y ~ 1", "y ~ x", largest), bh.compare(["y ~ x", "y ~ 1", largest])):
        assert test.table["f"][1:] == pytest.approx(R["chain"]["f"])
        assert [*test.table["p_value"][1:], test.f] == pytest.approx([*R["chain"]["p"], R["chain"]["f"][1]])
    robust = bh.compare("y ~ 1", "y ~ x", largest.update(cov="HC3"))
    assert robust.table["f"][1] == pytest.approx(largest.update("y ~ x", cov="HC3").f)
    with pytest.raises(bh.BetahatError, match="at least two"):
        bh.compare(largest)


def test_each_test_has_its_own_df_under_cr2():
    data = pl.read_csv(MIXED).with_columns(cluster=pl.int_range(pl.len()).sqrt().floor())
    fit, expected = bh.fit("y ~ x + b", data, cluster="cluster", cov="CR2"), R["cr2"]
    for row in fit.anova().rows()[:2]:
        for found in (row, vars(fit.test(row["term"]))):
            assert [found["f"], found["df_resid"], found["p_value"]] == pytest.approx(expected[row["term"]])
    compared = bh.compare("y ~ 1", fit)
    assert [fit.f, compared.df_resid, fit.f_p_value] == pytest.approx(expected["overall"])
    case, derived = fit.predict({"x": 9, "b": "west"}), fit.derive("Intercept + 9*x + b[T.west]")
    assert [*case["mean_lower"], *case["mean_upper"]] == pytest.approx(expected["limits"])
    assert [*derived["lower"], *derived["upper"]] == pytest.approx(expected["limits"])


def test_the_commands_give_the_librarys_answers():
    def run(command, *options):
        return json.loads(CliRunner().invoke(main, [command, "y ~ k + b", str(MIXED), "--json", *options]).stdout)

    fit = bh.fit("y ~ k + b", MIXED)
    assert run("derive", "-e", "exp(k)", "-e", "1/k") == fit.derive("exp(k)", "1/k").rows()
    assert run("design", "--matrix", "XtX") == fit.design("XtX").rows()
    assert run("anova", "--lack-of-fit")["f"] == fit.lack_of_fit().f
    assert str(fit.summary()) == str(fit)
