"""Every public name of a Fit with autoregressive errors agrees with GLS by brute force, or is refused."""

import json
import pickle
from types import SimpleNamespace

import numpy as np
import pandas as pd
import pytest
from click.testing import CliRunner
from numpy.testing import assert_allclose
from scipy import stats

import betahat as bh
from betahat.cli import main

FORMULA = "y ~ x + I(x^2) + z + g"
CASE = {"x": 5.0, "z": 0.0, "g": "a", "t": 120, "y": 9.0}


@pytest.fixture(scope="module")
def data(simulate):
    rng, n = np.random.default_rng(1), 120
    rows = pd.DataFrame({"t": range(n), "x": simulate([0.5], n, 2, 5), "z": rng.normal(size=n)})
    rows["g"] = rng.choice(list("abc"), n)
    y = 3 * rows.x - 0.3 * rows.x**2 + rows.z + (rows.g == "b") + simulate([0.8], n, 3)
    return rows.assign(y=y.mask(rows.t.isin([5, 50, 51])))


@pytest.fixture(scope="module")
def fit(data):
    return bh.fit(FORMULA, data, time="t", errors="AR(1)")


@pytest.fixture(scope="module")
def gls(data, fit):
    rows, (phi,) = data.dropna(), fit.errors.phi
    design = np.column_stack([rows.t * 0 + 1, rows.x, rows.x**2, rows.z, rows.g == "b", rows.g == "c"]).astype(float)
    root = np.linalg.cholesky(phi ** np.abs(np.subtract.outer(rows.t.values, rows.t.values)) / (1 - phi**2))
    x, y = np.linalg.solve(root, design), np.linalg.solve(root, rows.y)
    b, (sse,), *_ = np.linalg.lstsq(x, y)
    df, inverse = len(y) - 6, np.linalg.inv(x.T @ x)
    vcov, sst = inverse * sse / df, np.linalg.lstsq(x[:, :1], y)[1][0]
    return SimpleNamespace(
        rows=rows,
        design=design,
        b=b,
        vcov=vcov,
        sse=sse,
        sst=sst,
        df=df,
        e=y - x @ b,
        leverage=np.diag(x @ inverse @ x.T),
        of=lambda *weights: [np.dot(weights, b), np.sqrt(weights @ vcov @ weights)],
        f=lambda *at: b[list(at)] @ np.linalg.solve(vcov[np.ix_(at, at)], b[list(at)]) / len(at),
    )


def pair(table, name, row=0):
    return [table[name][row], table["std_error"][row]]


def inflation(gls, j):
    correlations = gls.vcov[1:, 1:] / np.sqrt(np.outer(*[gls.vcov.diagonal()[1:]] * 2))
    return np.linalg.inv(correlations)[j - 1, j - 1]


# Each gives what the fit says, and what it should.
ANSWERS = {
    "coef": lambda f, g: (list(f.coef.values()), g.b),
    "se": lambda f, g: (list(f.se.values()), np.sqrt(g.vcov.diagonal())),
    "covariance": lambda f, g: (f.covariance, g.vcov),
    "p_values": lambda f, g: (f.p_values["z"], stats.f.sf(g.f(3), 1, g.df)),
    "coefficients": lambda f, g: (pair(f.coefficients(), "estimate", 3), g.of(0, 0, 0, 1, 0, 0)),
    "df_resid": lambda f, g: (f.df_resid, g.df),
    "sigma": lambda f, g: (f.sigma**2, g.sse / g.df),
    "sse": lambda f, g: (f.sse, g.sse),
    "ssr": lambda f, g: (f.ssr, g.sst - g.sse),
    "sst": lambda f, g: (f.sst, g.sst),
    "r_squared": lambda f, g: (f.r_squared, 1 - g.sse / g.sst),
    "adj_r_squared": lambda f, g: (f.adj_r_squared, 1 - g.sse / g.df / (g.sst / (g.df + 5))),
    "within_r_squared": lambda f, g: (f.within_r_squared, np.nan),
    "f": lambda f, g: (f.f, g.f(1, 2, 3, 4, 5)),
    "f_p_value": lambda f, g: (f.f_p_value, stats.f.sf(g.f(1, 2, 3, 4, 5), 5, g.df)),
    "bic": lambda f, g: (f.bic - f.aic, 7 * (np.log(117) - 2)),
    "residuals": lambda f, g: (f.residuals, g.rows.y - g.design @ g.b),
    "anova": lambda f, g: (f.anova()["f"][2:4], [g.f(3), g.f(4, 5)]),
    "sums_of_squares": lambda f, g: (f.sums_of_squares()["sum_sq"], [g.sst - g.sse, g.sse, g.sst]),
    "test": lambda f, g: (f.test("z = 0, x = 0").f, g.f(1, 3)),
    "derive": lambda f, g: (pair(f.derive("x + 2 * z"), "estimate"), g.of(0, 1, 0, 2, 0, 0)),
    "design": lambda f, g: (f.design()["I(x^2)"], g.design[:, 2]),
    "slopes": lambda f, g: (pair(f.slopes("x"), "slope"), g.of(0, 1, 2 * g.rows.x.mean(), 0, 0, 0)),
    "difference": lambda f, g: (pair(f.difference({"x": 5}, {"x": 4}), "difference"), g.of(0, 1, 9, 0, 0, 0)),
    "means": lambda f, g: (
        pair(f.means("g"), "mean", 1),
        g.of(1, g.rows.x.mean(), g.rows.x.mean() ** 2, g.rows.z.mean(), 1, 0),
    ),
    "pairwise": lambda f, g: (pair(f.pairwise("g"), "difference", 2), g.of(0, 0, 0, 0, 1, -1)),
    "contrast": lambda f, g: (pair(f.contrast("g", {"b": 1, "c": -1}), "estimate"), g.of(0, 0, 0, 0, 1, -1)),
    "equations": lambda f, g: (pair(f.equations("g").table, "estimate", 4), g.of(1, 0, 0, 0, 1, 0)),
    "vertex": lambda f, g: (f.vertex("x")["vertex"], -g.b[1] / (2 * g.b[2])),
    "standardized": lambda f, g: (
        pair(f.standardized(), "estimate", 2),
        g.of(0, 0, 0, g.rows.z.std() / g.rows.y.std(), 0, 0),
    ),
    "collinearity": lambda f, g: (f.collinearity()["vif"][2], inflation(g, 3)),
    "rows": lambda f, g: (
        [f.rows()[name] for name in ("residual", "leverage", "standardized")],
        [g.e, g.leverage, g.e / np.sqrt(g.sse / g.df * (1 - g.leverage))],
    ),
}
REFUSED = {
    "absorbed": (),
    "calibrate": (9,),
    "extensions": (),
    "importance": (),
    "lack_of_fit": (),
    "posterior": (),
    "predicted_r_squared": (),
    "press": (),
    "probability": ("y > 3", CASE),
}


@pytest.mark.parametrize("name", ANSWERS)
def test_agrees_with_gls(fit, gls, name):
    assert_allclose(*ANSWERS[name](fit, gls), rtol=1e-7)


@pytest.mark.parametrize("name", REFUSED)
def test_is_refused(fit, name):
    with pytest.raises(bh.ModelError, match=r"independent|absorbs no"):
        getattr(fit, name)(*REFUSED[name])


def test_sentences_give_the_intervals_of_gls(fit, gls):
    value, error = gls.of(0, 0, 0, 1, 0, 0)
    margin = stats.t.ppf(0.975, gls.df) * error
    for shown in (fit.effects(), fit.explain()):
        assert f"{value - margin:.2f} to {value + margin:.2f}" in " ".join(str(shown).split())


def test_other_fits_keep_or_drop_the_errors(fit, data):
    assert fit.update(". ~ . - z").errors.order == 1
    assert fit.update(errors=None).coef == bh.fit(FORMULA, data).coef
    assert bh.fit(FORMULA, data, time="t", cov="HAC").update(errors="AR(1)").se == fit.se
    with pytest.raises(bh.ModelError, match="autoregressive errors"):
        bh.compare(fit.update(". ~ . - z"), fit)
    assert "by AIC" in " ".join(bh.side_by_side(fit.update(errors=None), fit).notes)


def test_a_loaded_or_pickled_fit_says_the_same(fit, tmp_path):
    fit.save(tmp_path / "model.json")
    for again in (bh.load(tmp_path / "model.json"), pickle.loads(pickle.dumps(fit))):  # noqa: S301
        for shown in (str, bh.Fit.effects, lambda one: one.errors, lambda one: one.predict(CASE)):
            assert str(shown(again)) == str(shown(fit))
        assert again.to_dict()["error_process"] == fit.errors.to_dict()


def test_following_the_advice_ends_the_alarm(fit):
    def verdict(one):
        found = one.diagnose()
        return dict(zip(found["check"], found["verdict"], strict=True))["autocorrelation"]

    plain = fit.update(errors=None)
    assert verdict(plain) == "problem"
    assert 'errors="AR"' in str(plain.diagnose())
    assert verdict(fit) == "ok"


def test_the_report_and_the_plots_show_the_innovations(fit, tmp_path):
    fit.report(tmp_path / "report.html")
    page = (tmp_path / "report.html").read_text(encoding="utf-8")
    assert "AR(1)" in page
    assert f"{fit.errors.phi[0]:.4f}" in page
    assert any("nnovation" in axes.get_ylabel() for axes in fit.plot().axes)


def test_the_command_is_the_calls_twin(fit, data, tmp_path):
    data.to_csv(tmp_path / "rows.csv", index=False)
    words = ["fit", FORMULA, str(tmp_path / "rows.csv"), "--time", "t", "--errors", "AR(1)", "--json"]
    found = json.loads(CliRunner().invoke(main, words).stdout)
    assert found["error_process"]["coefficients"][0]["estimate"] == pytest.approx(fit.errors.phi[0])
    assert found["aic"] == pytest.approx(fit.aic)
