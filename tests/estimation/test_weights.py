"""The three kinds of weight, and weights that are expressions or arrays."""

import pickle

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose

import betahat as bh

RNG = np.random.default_rng(0)
DATA = pd.DataFrame({"x": RNG.uniform(1, 5, 40), "g": list("abcd") * 10, "w": RNG.integers(0, 5, 40)})
DATA = DATA.assign(y=DATA.x**2 + RNG.normal(size=40), unit=np.arange(40) // 4)
CASE = {"x": 2.0, "g": "b", "unit": 3}


def answers(fit):
    tables = [fit.coefficients(), fit.anova(), fit.predict(CASE), fit.rows()]
    numbers = [table[name] for table in tables for name in table if table[name].dtype.kind == "f"]
    return np.hstack([fit.n, fit.df_resid, fit.adj_r_squared, fit.aic, fit.log_likelihood, fit.press, *numbers])


@pytest.mark.parametrize("formula", ["y ~ poly(x, 2) + g", "y ~ scale(x) | g"])
@pytest.mark.parametrize("options", [{}, {"cov": "HC1"}, {"cov": "HC3"}, {"cov": "HAC"}, {"cluster": "unit"}])
def test_frequency_weights_equal_repeated_rows(formula, options):
    fit = bh.fit(formula, DATA, weights="w", weighting="frequency", **options)
    assert_allclose(answers(fit), answers(bh.fit(formula, DATA.loc[DATA.index.repeat(DATA.w)], **options)), atol=1e-10)
    assert fit.rows()["row"].tolist() == (DATA.index.repeat(DATA.w) + 1).tolist()


def test_huge_frequencies_are_fitted_without_being_repeated():
    small, huge = (bh.fit("y ~ x", DATA, weights=f"w * {k}", weighting="frequency") for k in (1, 10**9))
    assert huge.n == small.n * 10**9
    assert huge.se["x"] == pytest.approx(small.se["x"] * np.sqrt(small.df_resid / huge.df_resid))
    with pytest.raises(bh.LimitError, match="one by one"):
        huge.rows()


def test_a_frequency_is_a_whole_number():
    with pytest.raises(bh.DataError, match='weighting="sampling"'):
        bh.fit("y ~ x", DATA, weights="x", weighting="frequency")


def test_sampling_weights_take_robust_errors_and_no_part_in_a_case():
    fit, used = bh.fit("y ~ x", DATA, weights="w", weighting="sampling"), DATA[DATA.w > 0]
    x, w, n = np.column_stack([np.ones(len(used)), used.x]), used.w.to_numpy(), len(used)
    bread, scores = np.linalg.inv(x.T * w @ x), x * (w * fit.residuals)[:, None]
    assert_allclose(fit.covariance, bread @ scores.T @ scores @ bread * n / (n - 2))
    light, heavy = (fit.predict({"x": 2, "w": weight})["upper"] for weight in (1, 1000))
    assert light == heavy > fit.predict({"x": 2})["prediction"] + fit.residuals.std()


@pytest.mark.parametrize("weighting", ["precision", "sampling"])
def test_the_unit_of_the_weights_changes_nothing(weighting):
    one, other = (bh.fit("y ~ x + g", DATA.assign(w=DATA.w * k), weights="w", weighting=weighting) for k in (1, 1e6))
    for name in ("lower", "mean_upper"):
        assert_allclose(one.predict(CASE)[name], other.predict(CASE)[name])


def test_weights_may_be_an_expression_or_an_array(tmp_path):
    dask = pytest.importorskip("dask.dataframe")
    DATA.to_csv(tmp_path / "d.csv", index=False)
    expected = bh.fit("y ~ x + g", DATA.assign(v=1 / DATA.x**2), weights="v")
    fits = [
        bh.fit("y ~ x + g", data, weights="1/X^2") for data in (DATA, tmp_path / "d.csv", dask.from_pandas(DATA, 3))
    ]
    fits[0].save(tmp_path / "m.json")
    for fit in (*fits, bh.load(tmp_path / "m.json")):
        assert_allclose(fit.predict(CASE)["upper"], expected.predict(CASE | {"v": 1 / 4})["upper"])
    fits += [bh.fit("y ~ x + g", DATA, weights=given) for given in ((1 / DATA.x**2)[::-1], list(1 / DATA.x**2))]
    for fit in (*fits, *(pickle.loads(pickle.dumps(fit)) for fit in fits)):  # noqa: S301
        assert_allclose(fit.update(". ~ . - g").residuals, expected.update(". ~ . - g").residuals)
    assert bh.fit("y ~ .", DATA[["y", "x"]], weights="1/x").update(weights=None).terms == ("x",)


@pytest.mark.parametrize(
    ("weights", "words"),
    [
        ([1, 2], "2 weights"),
        ("1/z", "no column 'z'"),
        ("1/w", "no finite value in row"),
        ("scale(x)", "alone"),
        (3, "each"),
    ],
)
def test_weights_that_cannot_be_used(weights, words):
    with pytest.raises(bh.BetahatError, match=words):
        bh.fit("y ~ x", DATA, weights=weights)
