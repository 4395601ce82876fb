"""The other calls that take a fit's options, with those of every kind."""

import numpy as np
import pytest
from kinds.questions import answer, core
from kinds.table import (
    DATA,
    FORMULA,
    FROM_DATA,
    KINDS,
    NEW,
    REFUSED,
    TWINS,
    agree,
    entry,
    fitted,
    formula_of,
    refusal,
    twin,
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
def test_an_average_of_one_model_with_a_wide_prior_is_the_fit(kind):
    fit = fitted(kind)
    with refusal(kind, "average"):
        found = bh.average(formula_of(kind), DATA, keep=fit.terms[1:], g=1e12, **KINDS[kind][1])
        agree([found.coef["z"], found.n], [fit.coef["z"], fit.n])
        agree(found.predict(NEW)["prediction"], fit.predict(NEW)["prediction"])


@pytest.mark.parametrize("kind", [kind for kind in FROM_DATA if kind not in ("absorbed", "absorbed robust")])
def test_no_penalty_gives_the_fit(kind):
    fit, options = fitted(kind), KINDS[kind][1]
    if {"cov", "errors"} & set(options):  # it has no standard errors, and so takes neither
        with pytest.raises(TypeError, match="cov|errors"):
            bh.shrink(formula_of(kind), DATA, **options)
        return
    found = bh.shrink(formula_of(kind), DATA, "ridge", 0, folds="fold", **options)
    agree([found.coef["z"], found.n, found.cv_rmse], [fit.coef["z"], fit.n, answer(fit, "cross_validate")[0]])
    agree(found.predict(NEW)["prediction"], fit.predict(NEW)["prediction"])


@pytest.mark.parametrize("kind", ["precision", "frequency", "sampling", "expression", "panel", "excluded"])
def test_ridge_keeps_the_weights_and_the_rows(kind):
    formula, data, options = TWINS.get(kind, (FORMULA, DATA, {"weights": "w"}))
    names = ["x", "z", *["before"] * (kind == "panel")]
    data = data.drop_nulls(names)
    X, y = data[names].to_numpy(), data["y"].to_numpy()
    w = data[options["weights"]].to_numpy() if options else np.ones(len(y))
    covariance = np.cov(X.T, y, aweights=w, ddof=0)
    slopes = np.linalg.solve(covariance[:-1, :-1] * (1 + 0.3 * np.eye(len(names))), covariance[:-1, -1])
    found = bh.shrink(f"y ~ x + z {KINDS[kind][0]}", DATA, "ridge", 0.3, **KINDS[kind][1])
    agree(list(found.coef.values())[1:], slopes)


@pytest.mark.parametrize("kind", [kind for kind in FROM_DATA if kind in TWINS and not entry(REFUSED, kind, "average")])
def test_an_average_weighs_the_models_as_its_twin_does(kind):
    if kind in ("aliased", "unidentified"):
        return
    formula, data, options = TWINS[kind]
    found, other = (
        bh.average(one, rows, keep=[term for term in fit.terms if term not in ("x", "g")], **chosen)
        for one, rows, chosen, fit in (
            (formula_of(kind), DATA, KINDS[kind][1], fitted(kind)),
            (formula, data, options, twin(kind)),
        )
    )
    print(found.inclusion, other.inclusion, found.coef["z"], other.coef["z"])
    agree([found.inclusion["g"], found.coef["z"]], [other.inclusion["g"], other.coef["z"]])
