"""The other calls that take a fit's options, with those of every kind."""

import numpy as np
import pytest
from kinds.questions import answer, core
from kinds.table import (
    ABSORBED,
    DATA,
    FORMULA,
    FROM_DATA,
    KINDS,
    NEW,
    TWINS,
    agree,
    fitted,
    formula_of,
    refusal,
)

import betahat as bh


@pytest.mark.parametrize("kind", FROM_DATA)
def test_other_ways_to_the_same_fit_keep_every_role(kind):
    fit, formula, options = fitted(kind), formula_of(kind), KINDS[kind][1]
    agree(answer(fit, "update"), core(bh.fit(formula.replace(" + g", ""), DATA, **options)))
    without = options | {"exclude": [2, *options.get("exclude", ())]}
    agree(answer(fit, "without"), core(bh.fit(formula, DATA, **without)))
    with refusal(kind, "select"):
        agree(core(bh.select(formula, DATA, keep=fit.terms, **options).fit), core(fit))
    with refusal(kind, "fit_many"):
        many = bh.fit_many(formula, DATA, by="all", **options)
        agree(np.ravel([core(many)]), core(fit))
        agree(list(many["all"].coef.values()), list(fit.coef.values()))


@pytest.mark.parametrize("kind", FROM_DATA)
def test_an_average_of_two_models_has_their_bayes_factor(kind):
    """Under Zellner's prior a model's evidence is (1 + g)^(-k/2) (1 + g SSE/SST)^(-df/2), for the null model's df."""
    fit, g = fitted(kind), 3
    with refusal(kind, "average"):
        found = bh.average(formula_of(kind), DATA, [term for term in fit.terms if term != "g"], g=g, **KINDS[kind][1])
        small = fit.update(". ~ . - g")
        null, df = (
            (fit.sse / (1 - fit.within_r_squared), fit.df_resid + 5) if kind in ABSORBED else (fit.sst, fit.n - 1)
        )
        odds = ((null + g * small.sse) / (null + g * fit.sse)) ** (df / 2) / (1 + g)
        mean = (odds * fit.coef["z"] + small.coef["z"]) / (1 + odds) * g / (1 + g)
        agree([1 / found.inclusion["g"] - 1, found.coef["z"], found.n], [1 / odds, mean, fit.n])


@pytest.mark.parametrize("kind", FROM_DATA)
def test_no_penalty_gives_the_fit(kind):
    fit, options = fitted(kind), KINDS[kind][1]
    if {"cov", "errors"} & set(options):  # it has no standard errors, and so takes neither
        with pytest.raises(TypeError, match=r"cov|errors"):
            bh.shrink(formula_of(kind), DATA, **options)
        return
    with refusal(kind, "shrink"):
        found = bh.shrink(formula_of(kind), DATA, "ridge", 0, folds="fold", **options)
        agree([found.coef["z"], found.n, found.cv_rmse], [fit.coef["z"], fit.n, answer(fit, "cross_validate")[0]])
        agree(found.predict(NEW)["prediction"], fit.predict(NEW)["prediction"])


@pytest.mark.parametrize("kind", ["precision", "frequency", "sampling", "expression", "panel", "excluded"])
def test_ridge_keeps_the_weights_and_the_rows(kind):
    _, data, options = TWINS.get(kind, (FORMULA, DATA, {"weights": "w"}))
    names = ["x", "z", *["before"] * (kind == "panel")]
    data = data.drop_nulls(names)
    X, y = data[names].to_numpy(), data["y"].to_numpy()
    w = data[options["weights"]].to_numpy() if options else np.ones(len(y))
    covariance = np.cov(X.T, y, aweights=w, ddof=0)
    slopes = np.linalg.solve(covariance[:-1, :-1] * (1 + 0.3 * np.eye(len(names))), covariance[:-1, -1])
    found = bh.shrink(f"y ~ x + z {KINDS[kind][0]}", DATA, "ridge", 0.3, **KINDS[kind][1])
    agree(list(found.coef.values())[1:], slopes)
